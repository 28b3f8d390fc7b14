//! Hooks that give Leptos components reactive access to the board.
//!
//! Call [`provide_taskwatch`] once near the root, and read a hook's signals under `<Suspense>`. The initial load is
//! then rendered on the server and not fetched again on hydration. Timers run only in the browser.

mod cache;
mod initial_load;
mod message_query;
mod mutations;
mod options;
mod poller;
mod query;
mod socket;
mod task_entry;
mod task_state;
mod token;
mod upload;
mod use_agent_thread_conversation;
mod use_notifications;
mod use_project_task_board_item;
mod use_project_task_board_item_comments;
mod use_project_tasks;

pub(crate) use cache::QueryInvalidator;
pub use cache::{provide_taskwatch, provide_taskwatch_with_options};
pub(crate) use message_query::MessageQuery;
pub(crate) use mutations::{Mutations, new_operation_id, then_refetch};
pub use options::*;
pub(crate) use query::{Query, QueryData};
pub use socket::use_push_is_down;
pub use use_agent_thread_conversation::*;
pub use use_notifications::*;
pub use use_project_task_board_item::*;
pub use use_project_task_board_item_comments::*;
pub use use_project_tasks::*;
