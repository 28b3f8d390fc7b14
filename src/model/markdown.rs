//! Sanitized HTML that was rendered from Markdown.

super::response_types! {
    /// HTML that the server made from Markdown and sanitized. Only this type is put into a page as markup.
    #[derive(Default)]
    #[serde(transparent)]
    pub struct SafeHtml(String);
}

impl SafeHtml {
    /// Wraps `html`, which the caller must already have sanitized.
    #[cfg(feature = "ssr")]
    pub(crate) fn from_sanitized(html: String) -> Self {
        Self(html)
    }

    #[cfg(feature = "ssr")]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns the markup. Links to a task's files are relative to the board's root.
    pub fn into_string(self) -> String {
        self.0
    }
}
