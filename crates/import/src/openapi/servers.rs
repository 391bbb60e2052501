//! The URL that an operation's path is appended to.

use anyhow::Context;
use serde_json::Value;
use skillet_skill::json;
use url::Url;

use super::{document::Document, endpoint::Endpoint};

/// Reads `--base-url`. The error does not quote it, since it may hold a password.
pub(super) fn given(text: &str) -> anyhow::Result<Url> {
    let is_bare = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    Url::parse(text).ok().filter(|url| is_usable(url) && is_bare(url)).context(
        "--base-url must be an http:// or https:// URL with no user or query, such as https://api.example.com/v1",
    )
}

/// The first server that has a whole URL, or that gets one from where the document was fetched.
pub(super) fn of(document: &Document, endpoint: &Endpoint) -> Result<Url, String> {
    let parse = |written: &String| Url::options().base_url(document.url.as_ref()).parse(written).ok();
    let server = written(document, endpoint).iter().filter_map(parse).find(is_usable);
    server.ok_or("the document does not give its server's whole URL. Set --base-url".into())
}

/// The path of the first server, even if its URL is relative.
pub(super) fn path(document: &Document, endpoint: &Endpoint) -> Option<String> {
    let anywhere = Url::parse("http://localhost").ok()?;
    Some(anywhere.join(written(document, endpoint).first()?).ok()?.path().into())
}

fn written(document: &Document, endpoint: &Endpoint) -> Vec<String> {
    let root = endpoint.root;
    if endpoint.is_swagger() {
        let schemes = endpoint.definition.get("schemes").unwrap_or(&root["schemes"]);
        let listed =
            ["https", "http"].into_iter().find(|scheme| json::texts(schemes).any(|it| it == *scheme));
        let scheme = listed.or(document.url.as_ref().map(Url::scheme)).unwrap_or("https");
        let origin =
            root["host"].as_str().filter(|host| !host.is_empty()).map(|host| match host.contains("://") {
                true => host.trim_end_matches('/').into(),
                false => format!("{scheme}://{}", host.trim_end_matches('/')),
            });
        let path = root["basePath"].as_str().unwrap_or_default().trim_start_matches('/');
        return vec![format!("{}/{path}", origin.unwrap_or_default())];
    }
    let mut lists = [endpoint.definition, endpoint.path_item, root].into_iter().map(|it| &it["servers"]);
    match lists.find(|servers| servers.get(0).is_some()) {
        Some(servers) => json::items(servers).take(20).filter_map(with_defaults).collect(),
        None => vec!["/".into()],
    }
}

/// Gives `None` if a variable of the URL has no value.
fn with_defaults(server: &Value) -> Option<String> {
    let pieces = server["url"].as_str().filter(|url| url.len() <= 2000)?.split(['{', '}']).enumerate();
    let fill = |(at, piece): (usize, &str)| {
        let variable = &server["variables"][piece];
        match variable.get("default").unwrap_or(&variable["enum"][0]) {
            _ if at % 2 == 0 => Some(piece.to_owned()),
            Value::String(text) if text.len() <= 2000 => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    };
    pieces.map(fill).collect()
}

fn is_usable(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}
