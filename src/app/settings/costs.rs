//! The cost pages: a project's, with its budget, and the administrators', with the prices of models.

use futures::FutureExt;
use leptos::{html::Form, prelude::*};
use leptos_router::hooks::use_query_map;

use super::{
    RefetchPage,
    cost_report::{render_groupings, render_overview},
    render_list, render_page, render_row, render_section, render_settings_breadcrumb, render_text_field, use_settings,
};
use crate::{
    api,
    app::{projects::render_project_breadcrumb, use_id},
    components::form::{ConfirmButton, FormSubmission, RequestState, focus_field, set_field_value},
    model::{
        Budget, BudgetEdit, CostChange, Error, MemberRole, ModelPrice, NewModelPrice, PriceList, ProjectCosts,
        ProjectId, RequestFuture, Result, format_dollars, format_exact_dollars, parse_dollars, text,
    },
};

const PRICE_FIELDS: [&str; 3] = ["input_price", "cached_price", "output_price"];

fn use_month() -> Memo<Option<String>> {
    let query = use_query_map();
    Memo::new(move |_| query.read().get("month"))
}

#[component]
pub fn ProjectCostsPage() -> impl IntoView {
    let project_id = use_id::<ProjectId>("project_id");
    let month = use_month();
    let page = move || {
        let (id, month) = (project_id.get(), month.get());
        render_page("Costs", use_settings(move || api::get_project_costs(id, month.clone())), move |costs| {
            let report = Memo::new(move |_| costs.read().report.clone());
            (render_overview(report), render_budget(id, costs), render_groupings(report)).into_any()
        })
    };
    view! {
        <div class="app-column">{render_project_breadcrumb(project_id)}</div>
        {page}
    }
}

#[component]
pub fn ServerCostsPage() -> impl IntoView {
    let month = use_month();
    let page = move || {
        let month = month.get();
        render_page("Costs and prices", use_settings(move || api::get_server_costs(month.clone())), |costs| {
            let report = Memo::new(move |_| costs.read().report.clone());
            let price_list = Memo::new(move |_| costs.read().price_list.clone());
            (render_overview(report), render_prices(price_list), render_groupings(report)).into_any()
        })
    };
    (render_settings_breadcrumb(), page)
}

/// Returns a callback that submits a change and then refetches the page.
fn use_submit_cost_change() -> Callback<CostChange, RequestFuture> {
    let RefetchPage(refetch) = expect_context();
    Callback::new(move |change| {
        async move {
            api::change_cost_settings(change).await?;
            // The change succeeded, so a failed refetch is not its error. The page reports that.
            if let Some(refetching) = refetch.try_run(()) {
                let _ = refetching.await;
            }
            Ok(())
        }
        .boxed_local()
    })
}

type ToCostChange = Box<dyn Fn(&FormSubmission) -> Result<CostChange> + Send + Sync>;

/// Renders a form with `fields` that submits the change that `to_change` builds.
fn render_form(element: NodeRef<Form>, button: &'static str, fields: AnyView, to_change: ToCostChange) -> AnyView {
    let send = use_submit_cost_change();
    let request = RequestState::new();
    let is_saved = RwSignal::new(false);
    let on_submit = move |event| match to_change(&FormSubmission::from_event(&event)) {
        Ok(change) => request.send(|| send.run(change), move |()| is_saved.set(true)),
        Err(error) => request.error.set(Some(error)),
    };
    let on_input = move |_| {
        request.clear_error();
        is_saved.set(false);
    };
    view! {
        <form method="dialog" class="app-form" node_ref=element on:submit=on_submit on:input=on_input>
            {fields}
            <div class="tw-actions">
                <button class="tw-button" aria-busy=request.aria_busy()>
                    {button}
                </button>
                <span class="tw-hint" role="status">
                    {move || is_saved.get().then_some("Saved.")}
                </span>
            </div>
            {request.render_error()}
        </form>
    }
    .into_any()
}

/// Parses the field `name` of `form` as dollars, and returns `None` if it is blank.
fn parse_optional_dollars(form: &FormSubmission, name: &str) -> Result<Option<u64>> {
    form.get(name).filter(|input| !text::trim(input).is_empty()).map(|input| parse_dollars(name, &input)).transpose()
}

fn render_budget(project: ProjectId, costs: Signal<ProjectCosts>) -> AnyView {
    let saved_amount = costs.read_untracked().budget.monthly_micros.map(format_exact_dollars).unwrap_or_default();
    let field = render_text_field("Monthly budget in US dollars; empty for none", "budget", saved_amount);
    let to_change = move |form: &FormSubmission| {
        // In some locales, "1.000" is a thousand.
        if text::trim(&form.get_text("budget")).split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3) {
            return Err(Error::invalid(
                "budget",
                "must be a number such as 1000 or 12.50, without separators between thousands",
            ));
        }
        let edit = parse_optional_dollars(form, "budget")?.map(|monthly_micros| BudgetEdit { monthly_micros });
        Ok(CostChange::SetBudget(project, edit))
    };
    let body = view! {
        {move || render_budget_use(&costs.read().budget)}
        <div hidden=move || {
            costs.read().role != MemberRole::Owner
        }>{render_form(NodeRef::new(), "Save budget", field, Box::new(to_change))}</div>
    };
    render_section("Budget", "People are notified at 80%. At 100%, work waits. Months are in UTC.", body)
}

fn render_budget_use(budget: &Budget) -> AnyView {
    let Some(monthly_micros) = budget.monthly_micros else {
        return view! { <p>"This project has no budget."</p> }.into_any();
    };
    let percent = budget.spent_micros.saturating_mul(100).checked_div(monthly_micros).unwrap_or(100);
    let [spent, monthly] = [budget.spent_micros, monthly_micros].map(format_dollars);
    let reset_time = budget.resets_at.format_minutes();
    let warning =
        budget.is_reached.then(|| format!("Work waits until an owner raises the budget, or until {reset_time}."));
    view! {
        <p>{format!("{spent} of {monthly} used this month ({percent}%).")}</p>
        <meter aria-label="Budget used" max="100" low="79" high="99" optimum="0" value=percent.to_string()></meter>
        {warning.map(|warning| view! { <p class="tw-warning">{warning}</p> })}
    }
    .into_any()
}

fn read_price(form: &FormSubmission) -> Result<CostChange> {
    let [input, cached, output] = PRICE_FIELDS;
    Ok(CostChange::SetPrice(NewModelPrice {
        model: form.get_text("model"),
        input_micros: parse_dollars(input, &form.get_text(input))?,
        cached_micros: parse_optional_dollars(form, cached)?,
        output_micros: parse_dollars(output, &form.get_text(output))?,
    }))
}

fn render_prices(price_list: Memo<PriceList>) -> AnyView {
    let form = NodeRef::<Form>::new();
    let send = use_submit_cost_change();
    // `amounts` has the values of `PRICE_FIELDS`, or is `None` for a model without a price.
    let to_row = move |model: String, amounts: Option<[String; 3]>| {
        let note = amounts.as_ref().map_or("Unpriced".into(), |[input, cached, output]| {
            format!("${input} input · ${cached} cached · ${output} output")
        });
        let key = format!("{model}:{note}");
        let view =
            move || render_row(model.clone(), note.clone(), render_price_controls(form, send, &model, amounts.clone()));
        (key, ViewFn::from(view))
    };
    let rows = Signal::derive(move || {
        let PriceList { prices, unpriced_models } = price_list.get();
        let to_priced_row = |ModelPrice { model, input_micros, cached_micros, output_micros }| {
            to_row(model, Some([input_micros, cached_micros, output_micros].map(format_exact_dollars)))
        };
        unpriced_models
            .into_iter()
            .map(|model| to_row(model, None))
            .chain(prices.into_iter().map(to_priced_row))
            .collect()
    });
    let [input, cached, output] = PRICE_FIELDS;
    let fields = [
        ("Model, as provider/name", "model"),
        ("Input price", input),
        ("Cached input price; empty for the input price", cached),
        ("Output price", output),
    ]
    .map(|(label, name)| render_text_field(label, name, String::new()));
    render_section(
        "Prices",
        "US dollars for a million tokens. A saved price applies to this month's calls, and to earlier unpriced ones.",
        (render_list("Prices", rows), render_form(form, "Save price", fields.into_any(), Box::new(read_price))),
    )
}

/// Renders the button that copies `model` and its `amounts` into `form`, and the one that removes its price.
fn render_price_controls(
    form: NodeRef<Form>,
    send: Callback<CostChange, RequestFuture>,
    model: &str,
    amounts: Option<[String; 3]>,
) -> AnyView {
    let label = if amounts.is_some() { "Edit" } else { "Enter price" };
    let removal = CostChange::DeletePrice(model.into());
    let remove_button = amounts.is_some().then(|| {
        view! { <ConfirmButton label="Remove" of=model.into() on_confirm=Callback::new(move |()| send.run(removal.clone())) /> }
    });
    let accessible_label = format!("{label}: {model}");
    let model = model.to_string();
    let fill_form = move |_| {
        let Some(form) = form.get_untracked() else { return };
        set_field_value(&form, "model", &model);
        for (name, amount) in PRICE_FIELDS.into_iter().zip(amounts.clone().unwrap_or_default()) {
            set_field_value(&form, name, &amount);
        }
        focus_field(&form, PRICE_FIELDS[0]);
    };
    view! {
        <button type="button" class="tw-link" aria-label=accessible_label on:click=fill_form>
            {label}
        </button>
        {remove_button}
    }
    .into_any()
}
