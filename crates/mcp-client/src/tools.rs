//! Lists a server's tools, and refuses a call to one whose definition has changed.

use std::{collections::HashMap, sync::atomic::Ordering::Relaxed, time::Duration};

use itertools::Itertools;
use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams};
use serde::Deserialize;
use serde_json::Value;
use skillet_egress::{Terms, offload};
use skillet_skill::{
    Code, Digest, Effects, Failure, Problem, Retry, json,
    manifest::McpStep,
    text::{clip, nearest, size},
};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout_at},
};

use crate::{
    connection::{Connection, Deadline},
    exchange::Unanswered,
    reply::{Response, rpc_error},
    server::Server,
};

/// A server need not announce a change, so a call without effects trusts a listing for only this long. A call with effects
/// trusts none that was requested before it arrived.
const LISTING_LIFETIME: Duration = Duration::from_secs(1);
const LISTING_BYTES: usize = 8 << 20;
const PAGES: usize = 1000;
/// Digests are stored in manifests, so this list must not change.
const DIGESTED_KEYS: [&str; 5] = ["name", "description", "inputSchema", "outputSchema", "annotations"];

/// The digests of one session's tools.
#[derive(Default)]
pub(crate) struct KnownTools(Mutex<Option<Listing>>);

struct Listing {
    digests: HashMap<String, Digest>,
    requested_at: Instant,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Value>,
    next_cursor: Option<String>,
}

impl KnownTools {
    /// Fails unless the server has the tool, with its definition if the step gives one.
    pub async fn check(
        &self,
        connection: &Connection,
        McpStep { tool, definition, .. }: &McpStep,
        effects: Effects,
        deadline: Deadline,
    ) -> Result<(), Unanswered> {
        let server = &connection.inbox.server;
        let fits = |listing: &Listing| {
            listing.digests.get(tool).is_some_and(|found| definition.is_none_or(|wanted| wanted == *found))
        };
        let asked_at = Instant::now();
        let known = timeout_at(deadline.at, self.0.lock()).await;
        let mut known = known.map_err(|_| server.timed_out("did not list its tools", deadline.limit))?;
        if connection.inbox.tools_may_have_changed.swap(false, Relaxed) {
            *known = None;
        }
        let may_be_old = effects == Effects::None || definition.is_none();
        // Only a new listing can refuse a call, so that a tool works as soon as it has been imported again.
        let suffices = |it: &Listing| {
            it.requested_at >= asked_at
                || (may_be_old && fits(it) && it.requested_at.elapsed() < LISTING_LIFETIME)
        };
        let listing = match known.take().filter(suffices) {
            Some(listing) => listing,
            None => {
                let requested_at = Instant::now();
                let named = |tool: Value| Some((tool["name"].as_str()?.to_owned(), digest(&tool)));
                Listing {
                    digests: list(connection, deadline, named).await?.into_iter().collect(),
                    requested_at,
                }
            }
        };
        let listing = known.insert(listing);
        if fits(listing) { Ok(()) } else { Err(changed(server, tool, listing).into()) }
    }
}

/// Reads every page, and keeps what `keep` makes of each definition.
pub(crate) async fn list<T: Send + 'static>(
    connection: &Connection,
    deadline: Deadline,
    keep: fn(Value) -> Option<T>,
) -> Result<Vec<T>, Unanswered> {
    let server = &connection.inbox.server;
    let (mut tools, mut cursor, mut bytes) = (Vec::new(), None, 0);
    for _ in 0..PAGES {
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let terms =
            Terms { span: tracing::Span::current(), ..Terms::new(deadline.limit, 2 * LISTING_BYTES as u64) };
        let text =
            connection.request(ClientRequest::ListToolsRequest(request), None, terms, deadline).await?;
        bytes += text.len();
        if bytes > LISTING_BYTES {
            break;
        }
        let server = server.clone();
        let read = move || match serde_json::from_str::<Response<Page>>(&text) {
            Ok(Response { result: Some(page), .. }) => {
                Ok((Vec::from_iter(page.tools.into_iter().filter_map(keep)), page.next_cursor))
            }
            Ok(Response { error: Some(error), .. }) => Err(rpc_error(&server, &error, false)),
            _ => Err(server.misbehaved("sent a list of tools that cannot be read")),
        };
        let (page, next) = offload(bytes, read).await?;
        tools.extend(page);
        cursor = next.filter(|next| !next.is_empty());
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    let what =
        format!("has a list of tools that goes on past {PAGES} pages or {}", size(LISTING_BYTES as u64));
    Err(server.misbehaved(&what).into())
}

/// Ignores the order of keys, and what neither a model nor a call depends on, such as icons.
pub(crate) fn digest(tool: &Value) -> Digest {
    Digest::of_fields(DIGESTED_KEYS.map(|key| json::canonical(&tool[key])))
}

fn changed(server: &Server, tool: &str, listing: &Listing) -> Failure {
    let shown = clip(tool, 128);
    let what = if listing.digests.contains_key(tool) {
        format!("has changed its tool `{shown}` since the tool was imported, so it was not called")
    } else {
        let near = nearest(tool, listing.digests.keys().map(String::as_str)).into_iter().join(", ");
        let hint = if near.is_empty() { near } else { format!(" (it has {})", server.redactor.quote(&near)) };
        format!("has no tool `{shown}`{hint}")
    };
    let fix = format!(
        "Have the skill's author import it again, review the change and publish it: skillet add mcp {} --mcp-config FILE --out DIR",
        server.name
    );
    Failure::permanent(Problem::new(Code::TOOL_CHANGED, server.sentence(&what), fix, Retry::Never))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_digest_follows_the_meaning_of_a_definition_and_not_its_spelling() {
        let tool =
            json!({"name": "a", "description": "b", "inputSchema": {"type": "object", "required": []}});
        let respelt = json!({"inputSchema": {"required": [], "type": "object"}, "annotations": null, "icons": [],
            "description": "b", "name": "a"});
        assert_eq!(digest(&tool), digest(&respelt));
        for key in DIGESTED_KEYS {
            let mut other = tool.clone();
            other[key] = json!({"readOnlyHint": true});
            assert_ne!(digest(&tool), digest(&other), "{key}");
        }
    }
}
