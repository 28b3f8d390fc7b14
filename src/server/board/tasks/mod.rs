//! Commands and queries on tasks.

pub mod actions;
pub mod comments;
pub mod deletion;
pub mod input_responses;
pub mod lists;
pub mod queries;
pub mod schedules;
