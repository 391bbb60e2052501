//! Page sizes and page tokens, for every listing of every API.

use skillet_skill::Problem;

use crate::problems::invalid;

const MAX_PAGE_SIZE: u32 = 1000;
/// A page ends once it holds this much text, which keeps it under the 4 MiB that gRPC clients accept.
pub(crate) const MAX_PAGE_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(crate) struct PageRequest {
    /// 0 asks for the listing's default size.
    pub size: u32,
    /// Empty for the first page.
    pub token: String,
}

pub(crate) struct Page<T> {
    pub items: Vec<T>,
    /// Empty on the last page.
    pub next_token: String,
}

impl PageRequest {
    pub fn limit(&self, default: usize) -> usize {
        if self.size == 0 { default } else { self.size.min(MAX_PAGE_SIZE) as usize }
    }

    /// Returns the position before which the page starts, in a listing that goes from the newest to the oldest.
    pub fn before(&self) -> Result<u64, Problem> {
        let malformed =
            |_| invalid("`page_token` is not one that was given.", "Copy it whole, or leave it out.");
        if self.token.is_empty() { Ok(u64::MAX) } else { self.token.parse().map_err(malformed) }
    }

    /// Returns the position after which the page starts, in a listing that goes from the oldest to the newest.
    pub fn after(&self) -> Result<u64, Problem> {
        if self.token.is_empty() { Ok(0) } else { Ok(self.before()?.min(u64::MAX - 1)) }
    }
}

impl<T> Page<T> {
    pub fn last(items: Vec<T>) -> Self {
        Self { items, next_token: String::new() }
    }
}
