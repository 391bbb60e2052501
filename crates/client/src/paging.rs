//! Reads a listing page by page.

use skillet_proto::v1;
use skillet_skill::Problem;

use crate::{client::Client, rpc::Rpc};

/// A request whose response is one page of a list.
pub trait Paged: Rpc<Response: Default> {
    /// Returns the request for up to `size` items that follow those in `listed`.
    fn next_page(&self, listed: &Self::Response, size: u32) -> Self;

    /// Adds a page to `listed`. Returns how many items `listed` now has, or `None` after the last page.
    fn append(listed: &mut Self::Response, page: Self::Response) -> Option<usize>;
}

impl Client {
    /// Returns up to `limit` items as one response. Its `next_page_token` is empty unless there may be more.
    pub async fn list<R: Paged>(&self, request: R, limit: u32) -> Result<R::Response, Problem> {
        let mut listed = R::Response::default();
        let mut wanted = limit;
        while wanted > 0 {
            let page = self.send(request.next_page(&listed, wanted)).await?;
            wanted = R::append(&mut listed, page).map_or(0, |count| limit.saturating_sub(count as u32));
        }
        Ok(listed)
    }

    pub async fn list_all<R: Paged>(&self, request: R) -> Result<R::Response, Problem> {
        self.list(request, u32::MAX).await
    }
}

macro_rules! paged {
    ($($request:ident $(with $page_size:ident)? => $($items:ident),+;)*) => {$(
        impl Paged for v1::$request {
            fn next_page(&self, listed: &Self::Response, _size: u32) -> Self {
                let mut request = self.clone();
                request.page_token.clone_from(&listed.next_page_token);
                $(request.$page_size = _size;)?
                request
            }

            fn append(listed: &mut Self::Response, page: Self::Response) -> Option<usize> {
                $(listed.$items.extend(page.$items);)+
                listed.next_page_token = page.next_page_token;
                (!listed.next_page_token.is_empty()).then(|| [$(listed.$items.len()),+].iter().sum())
            }
        }
    )*};
}

paged! {
    ListSkillsRequest with page_size => skills;
    ListInvocationsRequest with page_size => invocations;
    HistoryRequest with page_size => events;
    ListDeadLettersRequest with page_size => dead_letters;
    ListTicketsRequest with page_size => tickets, confirmations;
    ListLearnedRequest => examples;
    ListSettingsRequest => settings;
    ListSettingChangesRequest => changes;
}
