//! Presentational components, which take data and callbacks and so work without the hooks.

mod approval_card;
mod assignments_list;
mod calendar_fields;
mod calendar_rule;
mod comment_form;
mod comments_thread;
mod deliverables_list;
pub(crate) mod edit_diff;
pub(crate) mod file_picker;
mod file_preview;
mod file_row;
pub(crate) mod form;
mod form_draft;
mod history_list;
mod journal_view;
mod keyed_list;
mod load_more;
mod menu;
mod message_form;
mod message_list;
pub(crate) mod notices;
mod notification_bell;
mod pending_question_card;
mod question_input;
pub(crate) mod rows;
mod schedule_fields;
mod status_badge;
mod status_panel;
mod task_form;
mod task_menu;
mod task_rows;
mod template_files;
mod time;
mod workspace_browser;

pub use approval_card::ApprovalCard;
pub use assignments_list::AssignmentsList;
pub(crate) use comment_form::CommentForm;
pub use comments_thread::{CommentsThread, OwnComments};
pub use deliverables_list::{DeliverableCard, DeliverablesList};
use file_preview::FilePreview;
pub use file_row::FileActions;
pub(crate) use file_row::{FileRow, render_artifact_rows, render_attachment_rows};
pub use history_list::HistoryList;
pub use journal_view::JournalView;
pub(crate) use load_more::LoadMore;
pub use message_form::MessageForm;
pub use message_list::MessageList;
pub use notification_bell::NotificationBell;
pub use pending_question_card::PendingQuestionCard;
pub use status_badge::StatusBadge;
pub use status_panel::StatusPanel;
pub(crate) use task_form::get_edit_draft_key;
pub use task_form::{EditTaskForm, NewTaskForm};
pub(crate) use task_menu::{HasAppPages, TaskMenu};
pub use task_rows::TaskRows;
pub(crate) use task_rows::render_state_tags;
pub(crate) use template_files::TemplateFiles;
pub(crate) use time::{Elapsed, LocalTime, Time, localize_start_time};
pub use workspace_browser::WorkspaceBrowser;

/// Returns the `class` attribute of a public component's root element. `tw-root` styles it without a Taskwatch
/// ancestor.
pub(crate) fn root_classes(component_classes: &str, host_classes: &str) -> String {
    format!("tw-root {component_classes} {host_classes}").trim_end().into()
}
