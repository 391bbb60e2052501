//! Passes a stream of server-sent events through the inbox, on its way to the SDK.

use std::{
    future::ready,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures::{StreamExt, stream::BoxStream};
use rmcp::model::RequestId;
use skillet_egress::{ByteStream, Error};
use sse_stream::{Sse, SseStream};
use tokio::time::timeout;

use super::refusal;
use crate::{exchange::Exchange, inbox::Inbox};

/// How long the rest of a response is read after its reply, so that its connection can be used again.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

struct Filter {
    events: Events,
    inbox: Arc<Inbox>,
    /// The request to which this stream is the response, if a caller waits for it.
    waiting: Option<(RequestId, Arc<Exchange>)>,
}

pub(super) fn events(
    body: ByteStream,
    inbox: Arc<Inbox>,
    waiting: Option<(RequestId, Arc<Exchange>)>,
) -> Events {
    let abandoned = waiting.as_ref().map(|(_, exchange)| exchange.abandoned.clone()).unwrap_or_default();
    let filter = Filter { events: SseStream::from_bytes_stream(body).boxed(), inbox, waiting };
    let filtered = futures::stream::unfold(Some(filter), |filter| async { filter?.next().await });
    filtered.take_until(abandoned.cancelled_owned()).fuse().boxed()
}

impl Filter {
    /// Gives the next event, and the filter itself if more may follow. After an early end, the SDK resumes the stream if
    /// the server has numbered its events.
    async fn next(mut self) -> Option<(Result<Sse, sse_stream::Error>, Option<Self>)> {
        let mut event = match self.events.next().await {
            _ if self.inbox.broken.initialized() => return None,
            Some(Ok(event)) => event,
            ended => {
                self.note_end(ended.and_then(Result::err));
                return None;
            }
        };
        // An event with no data is charged too. It keeps its id, from which the SDK would resume.
        event.data = self.inbox.receive(event.data.take().unwrap_or_default()).await;
        if self.waiting.as_ref().is_none_or(|(id, _)| self.inbox.awaits(id)) {
            return Some((Ok(event), Some(self)));
        }
        let rest = self.events.take_while(|event| ready(event.is_ok())).take(16).count();
        tokio::spawn(timeout(DRAIN_TIMEOUT, rest));
        Some((Ok(event), None))
    }

    fn note_end(&self, error: Option<sse_stream::Error>) {
        let cause = match &error {
            Some(sse_stream::Error::Body(cause)) => cause.downcast_ref::<Error>(),
            _ => None,
        };
        match (cause, &self.waiting) {
            (Some(limit @ Error::Denied(_)), Some((_, exchange))) => {
                exchange.fail(refusal::cut_short(&self.inbox.server, limit).into());
            }
            (Some(Error::Denied(_)), None) => self.inbox.end_flood(),
            // The server may have restarted, or a notification may have been lost.
            _ => self.inbox.tools_may_have_changed.store(true, Relaxed),
        }
    }
}
