//! Offset pagination.

use super::{Result, Validator, limits, response_types};

pub const DEFAULT_PAGE_ROWS: u32 = 100;

response_types! {
    /// One page of a list.
    #[cfg_attr(feature = "ssr", schemars(rename = "{T}Page"))]
    pub struct Page<T> {
        /// The rows.
        pub data: Vec<T>,
        /// How many rows the whole list has.
        pub total: u32,
        /// The most rows to return.
        pub limit: u32,
        /// How many rows to skip.
        pub offset: u32,
        /// True when more can be loaded.
        pub has_more: bool,
    }
}

/// The range of rows to return from a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pagination {
    pub limit: u32,
    pub offset: u32,
}

impl Pagination {
    /// Validates `limit` and applies the defaults.
    pub fn new(limit: Option<u32>, offset: Option<u32>) -> Result<Self> {
        let mut validator = Validator::default();
        validator.validate_range("limit", limit, 1, limits::MAX_PAGE_ROWS);
        validator.into_result(Self { limit: limit.unwrap_or(DEFAULT_PAGE_ROWS), offset: offset.unwrap_or(0) })
    }

    /// Selects the first `limit` rows.
    pub const fn first(limit: u32) -> Self {
        Self { limit, offset: 0 }
    }

    /// Returns the selected page of `rows`, which is the complete list.
    pub fn paginate<T>(self, rows: Vec<T>) -> Page<T> {
        let total = rows.len() as u32;
        self.to_page(rows.into_iter().skip(self.offset as usize).take(self.limit as usize).collect(), total)
    }

    /// Wraps `data`, the rows that a query already selected out of `total`.
    pub fn to_page<T>(self, data: Vec<T>, total: u32) -> Page<T> {
        let has_more = u64::from(self.offset) + (data.len() as u64) < total.into();
        Page { data, total, limit: self.limit, offset: self.offset, has_more }
    }
}

impl<T> Page<T> {
    pub(crate) fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        let Self { data, total, limit, offset, has_more } = self;
        Page { data: data.into_iter().map(convert).collect(), total, limit, offset, has_more }
    }
}
