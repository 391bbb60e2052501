//! The requests that a ticket's call has sent.

use itertools::{Itertools, chain};
use serde_json::{Value, json};
use skillet_proto::{
    v1::{SentRequest, Ticket, sent_request::Destination},
    visible_json,
};

use super::format::{clock, optional, time};

pub fn lines(ticket: &Ticket) -> String {
    let left_out = ticket.requests_left_out;
    let left_out = (left_out > 0).then(|| format!("{left_out} more requests were not kept."));
    ticket.requests.iter().map(request_lines).chain(left_out).join("\n")
}

fn request_lines(request: &SentRequest) -> String {
    let step = optional(&request.step).map(|step| format!("{step}: ")).unwrap_or_default();
    let details = chain!(
        [format!("at       {}", clock(request.at))],
        optional(&request.idempotency_key).map(|key| format!("key      {key}")),
        optional(&request.header_lines().join("; ")).map(|headers| format!("headers  {headers}")),
        optional(&visible_json(&request.shown_body())).map(|body| format!("body     {body}")),
        [format!("result   {}", request.shown_result())],
    );
    // Later lines are indented, so that a body cannot be made to look like a result or another request.
    let lines = chain!([format!("{step}{}", request.shown_destination())], details);
    lines.map(|line| line.replace('\n', "\n           ")).join("\n  ")
}

pub fn json(request: &SentRequest) -> Value {
    let mut fields = match &request.destination {
        Some(Destination::Http(to)) => {
            let headers: Value =
                to.headers.iter().sorted().map(|(name, value)| (name.clone(), value.clone())).collect();
            json!({"type": "http", "method": to.method, "url": to.url, "headers": headers})
        }
        Some(Destination::Mcp(to)) => json!({"type": "mcp", "server": to.server, "tool": to.tool}),
        Some(Destination::Database(to)) => {
            json!({"type": "database_query", "database": to.name, "query": to.query})
        }
        None => json!({}),
    };
    fields["step"] = optional(&request.step).into();
    fields["at"] = time(request.at).into();
    fields["idempotency_key"] = optional(&request.idempotency_key).into();
    fields["body"] = request.body.as_str().into();
    fields["body_bytes"] = request.body_bytes.into();
    fields["body_is_cut"] = request.body_is_cut.into();
    fields["status"] = Some(request.status).filter(|status| *status != 0).into();
    fields["result"] = optional(&request.result).into();
    fields
}
