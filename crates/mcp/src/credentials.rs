//! End users' tokens come from whoever runs the MCP client, and never from a tool's arguments, so no model sees one.

use std::{collections::HashMap, sync::Arc};

use axum::http::HeaderMap;
use itertools::Itertools;

/// The rest of the header's name is the credential's name.
const HEADER_PREFIX: &str = "skillet-credential-";

/// Gives the `Invoke.credentials` of a call that is about to be made.
pub type ReadCredentials = Arc<dyn Fn() -> HashMap<String, String> + Send + Sync>;

/// The credentials of one HTTP request. A header that is repeated or is not text gives a token that the backend refuses.
pub fn of_request(headers: &HeaderMap) -> ReadCredentials {
    let credentials = headers.keys().filter_map(|header| {
        let name = header.as_str().strip_prefix(HEADER_PREFIX)?;
        let mut values =
            headers.get_all(header).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        Some((name.to_owned(), values.join(", ")))
    });
    let credentials: HashMap<String, String> = credentials.collect();
    Arc::new(move || credentials.clone())
}
