//! File previews.

use super::{SafeHtml, file_name, response_types};

response_types! {
    /// A file's start, ready to show.
    pub struct Preview {
        /// What to show.
        pub content: PreviewContent,
        /// True when only the file's start is shown.
        pub is_partial: bool,
    }

    /// The content of a preview. Kinds without data are shown from the file's `view` URL.
    #[serde(rename_all = "snake_case")]
    pub enum PreviewContent {
        /// Rendered.
        Markdown(SafeHtml),
        /// Text, code or JSON.
        Text(String),
        /// From CSV or TSV.
        Table(Table),
        /// SVG too: a browser runs no script in an image.
        Image,
        /// Played from the file's URL.
        Audio,
        /// Played from the file's URL.
        Video,
        /// Shown in a frame.
        Pdf,
        /// Shown in a sandboxed frame.
        Html,
        /// Why there is nothing to show.
        Unavailable(String),
    }

    /// The first rows of a delimited file.
    pub struct Table {
        /// Lines above the header.
        pub caption: Vec<String>,
        /// The header, then the data. All have one length.
        pub rows: Vec<Vec<String>>,
    }
}

/// The extensions of the images that browsers show.
pub const IMAGE_EXTENSIONS: [&str; 9] = ["png", "jpg", "jpeg", "gif", "webp", "avif", "bmp", "ico", "svg"];
pub const MARKDOWN_EXTENSIONS: [&str; 2] = ["md", "markdown"];

/// Returns the extension of the file at `path` in lower case, or an empty string.
pub fn get_extension(path: &str) -> String {
    file_name(path).rsplit_once('.').map_or(String::new(), |(_, extension)| extension.to_ascii_lowercase())
}
