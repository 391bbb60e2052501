//! The faults that a drill injects into a run's requests.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use http::Response;
use http_body_util::BodyExt;

use crate::{Error, error::Reply};

/// An injected fault, as one run meets it.
pub struct InjectedOutage {
    kind: OutageKind,
    was_hit: AtomicBool,
}

#[derive(Clone, Copy)]
pub enum OutageKind {
    /// Each request is answered with this status, and never reaches its server.
    Status(u16),
    /// No request is answered, or reaches its server.
    Silence,
    /// The server gets the request and answers it, but the run sees the connection break. Reads are spared unless
    /// `reads` is set, so that the lookups and verifiers around a write still work.
    DroppedReply { reads: bool },
}

impl InjectedOutage {
    pub fn new(kind: OutageKind) -> Self {
        Self { kind, was_hit: false.into() }
    }

    /// Whether any request has met the fault.
    pub fn was_hit(&self) -> bool {
        self.was_hit.load(Relaxed)
    }

    /// Whether a reply that has arrived must be dropped. If so, the fault counts as hit.
    pub fn drops_reply(&self, is_write: bool) -> bool {
        let drops = matches!(self.kind, OutageKind::DroppedReply { reads } if reads || is_write);
        self.was_hit.fetch_or(drops, Relaxed);
        drops
    }

    /// Gives what the run sees of a request that `send` would deliver.
    pub(crate) async fn intercept(
        &self,
        is_write: bool,
        send: impl Future<Output = Reply<reqwest::Body>>,
    ) -> Reply<reqwest::Body> {
        match self.kind {
            OutageKind::Status(status) => {
                self.was_hit.store(true, Relaxed);
                let response = Response::builder().status(status).body(Bytes::new().into());
                response.map_err(|error| Error::Internal(error.to_string()))
            }
            OutageKind::Silence => {
                self.was_hit.store(true, Relaxed);
                std::future::pending().await
            }
            OutageKind::DroppedReply { .. } => {
                let mut response = send.await?;
                if !self.drops_reply(is_write) {
                    return Ok(response);
                }
                // A server that streams its reply may stop its work if the connection closes early.
                while let Some(Ok(_)) = response.body_mut().frame().await {}
                Err(Error::ConnectionTerminated)
            }
        }
    }
}
