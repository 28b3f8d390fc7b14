//! Workspace files, previews and knowledge bases.

pub mod knowledge;
pub mod previews;
pub mod run_files;
pub mod text_files;
pub mod workspace;
