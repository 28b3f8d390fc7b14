//! The badge for a task's status.

use leptos::prelude::*;

use crate::{client::tr, model::TaskStatus};

/// Shows `status` as a colored badge. A status that this client does not know is gray, with its raw text.
#[component]
pub fn StatusBadge(
    #[prop(into)] status: Signal<TaskStatus>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let label = move || match status.get() {
        TaskStatus::Unknown(text) => text,
        TaskStatus::Pending => tr("Pending").into(),
        TaskStatus::Available => tr("Available").into(),
        TaskStatus::Claimed => tr("Claimed").into(),
        TaskStatus::InProgress => tr("In progress").into(),
        TaskStatus::NeedsClarification => tr("Needs clarification").into(),
        TaskStatus::Completed => tr("Completed").into(),
        TaskStatus::Blocked => tr("Blocked").into(),
        TaskStatus::Rejected => tr("Rejected").into(),
        TaskStatus::Failed => tr("Failed").into(),
        TaskStatus::Cancelled => tr("Cancelled").into(),
    };
    view! {
        <span
            class=move || format!("tw-root tw-badge badge badge-{} {class}", status.read().color())
            data-tone=move || status.read().color()
            data-status=move || status.get().to_string()
        >
            {label}
        </span>
    }
}

#[cfg(all(test, feature = "ssr"))]
mod tests {
    use super::*;

    #[test]
    fn unknown_status_renders_gray_with_raw_text() {
        let status: TaskStatus = serde_json::from_str(r#""on_hold""#).unwrap();
        let html = Owner::new().with(|| view! { <StatusBadge status=status /> }.to_html());
        assert!(html.contains(" badge badge-gray") && html.contains(">on_hold<"), "{html}");
    }
}
