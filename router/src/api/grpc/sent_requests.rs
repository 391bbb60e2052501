//! The requests that a call has sent, as `skillet.v1` messages.

use skillet_engine::LoggedRequest;
use skillet_proto::v1::{self, sent_request};
use skillet_skill::{Destination, SentRequest};

use crate::api::messages::wire;

pub(super) fn of(LoggedRequest { step, at, request, result, .. }: LoggedRequest) -> v1::SentRequest {
    let SentRequest { to, idempotency_key, body, body_bytes, body_is_cut } = request;
    let destination = match to {
        Destination::Http { method, url, headers } => sent_request::Destination::Http(v1::HttpDestination {
            method,
            url,
            headers: headers.into_iter().collect(),
        }),
        Destination::Mcp { server, tool } => {
            sent_request::Destination::Mcp(v1::McpDestination { server, tool })
        }
        Destination::Database { name, query } => {
            sent_request::Destination::Database(v1::DatabaseDestination { name, query })
        }
    };
    v1::SentRequest {
        step,
        at: Some(wire::timestamp(at)),
        destination: Some(destination),
        idempotency_key: idempotency_key.unwrap_or_default(),
        body,
        body_bytes,
        body_is_cut,
        status: result.as_ref().and_then(|result| result.status).unwrap_or(0).into(),
        result: result.map(|result| result.summary).unwrap_or_default(),
    }
}
