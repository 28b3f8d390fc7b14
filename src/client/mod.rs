//! Browser-side services that hooks and components share: options, translation, URLs and draft storage.

pub mod double_click;
pub mod draft_storage;
mod i18n;
mod options;
mod urls;

pub use i18n::*;
pub use options::*;
pub use urls::*;
