//! Views: components that fetch their own data through hooks.

mod chat;
mod load_state;
mod notices;
mod project_board;
pub(crate) mod schedule;
mod site;
mod task_header;
mod task_page;
mod task_panels;
mod task_requests;
mod task_tabs;

pub use chat::Chat;
pub(crate) use load_state::{FetchError, render_after_load, render_skeleton};
pub(crate) use notices::provide_notices;
pub use project_board::{ProjectBoard, ProjectTasks};
pub(crate) use site::{PageMetadata, PageTitle};
pub use task_page::{InitialForm, TaskPage};
#[cfg(feature = "hydrate")]
pub(crate) use task_panels::TASK_PANELS;
#[cfg(feature = "hydrate")]
pub(crate) use task_requests::APPROVAL;
#[cfg(feature = "hydrate")]
pub(crate) use task_requests::QUESTION;
pub(crate) use task_requests::create_arguments_loader;
