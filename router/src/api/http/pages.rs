//! Sends a file or an output as one response, with one page of it in memory at a time.

use axum::{
    body::Body,
    http::{
        HeaderValue,
        header::{CONTENT_LENGTH, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::{StreamExt, stream};
use skillet_skill::Problem;

pub(super) struct Page {
    pub data: Bytes,
    pub next_offset: Option<u64>,
    pub total_bytes: u64,
}

/// If a later page cannot be read, the response ends short of its length, which every client reports as an error.
pub(super) fn response<F>(
    media_type: &'static str,
    first: Page,
    mut read: impl FnMut(u64) -> F + Send + 'static,
) -> Response
where
    F: Future<Output = Result<Page, Problem>> + Send + 'static,
{
    let rest = stream::try_unfold(first.next_offset, move |offset| {
        let page = offset.map(&mut read);
        async move {
            let Some(page) = page else { return Ok::<_, Problem>(None) };
            page.await.map(|page| Some((page.data, page.next_offset)))
        }
    });
    let headers =
        [(CONTENT_TYPE, HeaderValue::from_static(media_type)), (CONTENT_LENGTH, first.total_bytes.into())];
    (headers, Body::from_stream(stream::iter([Ok(first.data)]).chain(rest))).into_response()
}
