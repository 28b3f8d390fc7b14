//! The webhook settings and a webhook's delivery log.

use std::time::Duration;

use leptos::prelude::*;

use super::{
    ChangeForm, SecretKind, render_collapsible, render_confirm_button, render_list, render_lost_secret, render_page,
    render_row, render_section, render_text_field,
};
use crate::{
    api,
    app::use_id,
    components::{
        LocalTime, Time,
        form::{FormSubmission, render_dynamic_select, render_select},
    },
    hooks::{PollOptions, Query},
    model::{
        Delivery, NewWebhook, ProjectId, ServerSettings, SettingsChange, StringEnum, Topic, Webhook, WebhookEvent,
        WebhookFormat, WebhookId,
    },
};

const FORMAT_OPTIONS: [(&str, &str); 3] = [("json", "Signed JSON"), ("slack", "Slack"), ("ntfy", "ntfy")];
/// The label of each of `WebhookEvent::ALL`, in the same order.
const EVENT_LABELS: [&str; 4] = ["Questions", "Approvals", "Status changes", "Deliverables"];
const DELIVERY_POLL_INTERVAL: Duration = Duration::from_secs(2);

pub fn render_webhooks(settings: Signal<ServerSettings>) -> AnyView {
    let to_row = move |Webhook {
                           id,
                           target,
                           url_suffix,
                           format,
                           events,
                           project_id,
                           is_secret_lost,
                           disabled_at,
                           created_at,
                           ..
                       }| {
        let target = if is_secret_lost {
            "Unknown target".into()
        } else {
            url_suffix.map_or(target.clone(), |suffix| format!("{target}/…{suffix}"))
        };
        let get_project_name = |project_id: ProjectId| {
            settings
                .read()
                .projects
                .iter()
                .find(|(id, _)| *id == project_id)
                .map_or("an archived project".into(), |(_, name)| name.clone())
        };
        let events = events.iter().map(|event| event.as_str()).collect::<Vec<_>>().join(", ");
        let state = if disabled_at.is_some() {
            " · disabled: its target answered 410; resend a delivery to enable it"
        } else {
            ""
        };
        let note =
            format!("{format} · {} · {events}{state}", project_id.map_or("every project".into(), get_project_name));
        let view = move || {
            let remove = render_confirm_button("Remove", target.clone(), SettingsChange::DeleteWebhook(id));
            render_row(
                view! { <a href=format!("/settings/webhooks/{id}")>{target.clone()}</a> },
                (
                    note.clone(),
                    " · added ",
                    view! { <LocalTime at=created_at.clone() /> },
                    is_secret_lost.then(|| render_lost_secret("Remove it and add it again")),
                ),
                remove,
            )
        };
        (format!("{id}{state}"), view.into())
    };
    let to_change = |form: &FormSubmission| {
        Ok(SettingsChange::CreateWebhook(NewWebhook {
            url: form.get_text("url"),
            format: WebhookFormat::from_str(&form.get_text("format")),
            events: Some(form.get_all("event").iter().filter_map(|event| WebhookEvent::from_str(event)).collect()),
            project_id: form.get_text("project").parse().ok(),
        }))
    };
    let render_checkbox = |(event, label): (WebhookEvent, &'static str)| {
        view! {
            <label class="tw-toggle">
                <input type="checkbox" name="event" value=event.as_str() checked />
                {label}
            </label>
        }
    };
    let scopes = Signal::derive(move || {
        let projects = settings.get().projects.into_iter().map(|(id, name)| (id.to_string(), name));
        [(String::new(), "Every project".into())].into_iter().chain(projects).collect()
    });
    let scope = render_dynamic_select("Project", "project", String::new(), scopes);
    let ntfy_url = format!("https://ntfy.sh/{}", settings.read_untracked().ntfy_topic);
    let form = view! {
        <ChangeForm button="Add webhook" secret_kind=SecretKind::Signing resets=true to_change>
            {render_text_field("Target URL", "url", String::new())}
            <p class="tw-hint">
                "Anyone who knows an ntfy topic can read it, so use a random one: " <code>{ntfy_url}</code>
            </p>
            <label class="tw-field">"Format" {render_select("Format", "format", "json", FORMAT_OPTIONS)}</label>
            <label class="tw-field">"Project" {scope}</label>
            <div>{WebhookEvent::ALL.into_iter().zip(EVENT_LABELS).map(render_checkbox).collect_view()}</div>
        </ChangeForm>
    };
    view! {
        {render_list("Webhooks", Signal::derive(move || settings.get().webhooks.into_iter().map(to_row).collect()))}
        {render_collapsible("Add a webhook", false, form)}
    }
    .into_any()
}

#[component]
pub fn DeliveriesPage() -> impl IntoView {
    let webhook_id = use_id::<WebhookId>("webhook_id");
    let list = move || {
        let webhook = webhook_id.get();
        let query = Query::new_optional(
            Topic::Account,
            PollOptions::default().interval(DELIVERY_POLL_INTERVAL).push(false),
            move || api::list_deliveries(webhook),
        );
        render_page("Webhook deliveries", query, move |deliveries| {
            let rows = Signal::derive(move || {
                deliveries.get().into_iter().map(|delivery| to_delivery_row(webhook, delivery)).collect()
            });
            render_section(
                "The latest 100",
                "A delivery that fails is tried again for about three days.",
                render_list("Deliveries", rows),
            )
        })
    };
    view! {
        {super::render_settings_breadcrumb()}
        {list}
    }
}

/// Returns the key and view of the list row for `delivery`.
fn to_delivery_row(webhook: WebhookId, delivery: Delivery) -> (String, ViewFn) {
    let key = format!("{}:{}:{}", delivery.id, delivery.attempts, delivery.next_attempt_at.is_some());
    let view = move || {
        let Delivery { id, event, subject, attempts, result, next_attempt_at, delivered_at, created_at } =
            delivery.clone();
        let state = match (delivered_at, next_attempt_at) {
            (Some(_), _) => "Delivered".into_any(),
            (_, Some(_)) if attempts == 0 => "Sending".into_any(),
            (_, Some(at)) => view! {
                "Next try "
                <LocalTime at />
            }
            .into_any(),
            _ => "Given up".into_any(),
        };
        let result = result.map(|result| format!(" · attempt {attempts}: {result}"));
        let resend = view! { <ChangeForm button="Resend" resets=true to_change=move |_| Ok(SettingsChange::Resend(webhook, id)) /> };
        render_row(
            subject,
            view! {
                {event.as_str()}
                " · "
                <Time at=created_at />
                <br />
                {state}
                {result}
            },
            resend.into_any(),
        )
    };
    (key, view.into())
}
