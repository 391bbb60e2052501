//! A request that a skill sends, in the form in which a person may see it: short, and without secrets.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Redactor,
    credential_fields::{HIDDEN, hide_credentials},
    limits,
    text::clip,
};

const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// The length of a URL or of an SQL statement.
const TARGET_CHARS: usize = 1000;
/// The length of a name, a header's value or a key.
const WORD_CHARS: usize = 256;
const MAX_HEADERS: usize = 16;

/// A skill can send a token that it has fetched or a signature that it has made, which no redactor knows. Only the
/// headers that are known to hold neither are therefore shown with their values.
static SAFE_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let names = "^(accept(-.*)?|content-(type|encoding|language)|if-.*|prefer|user-agent|x-.*method.*)$";
    Regex::new(&format!("{names}|idempoten|-version$|(request|correlation)-id$")).expect("a valid pattern")
});

/// Its serde names are part of a call's stored record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SentRequest {
    pub to: Destination,
    pub idempotency_key: Option<String>,
    /// The start of an HTTP body, of a tool's arguments or of a statement's parameters.
    pub body: String,
    /// The size of the whole body.
    pub body_bytes: u64,
    pub body_is_cut: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    Http { method: String, url: String, headers: BTreeMap<String, String> },
    Mcp { server: String, tool: String },
    Database { name: String, query: String },
}

/// How a request ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestResult {
    /// The HTTP status, if a response came.
    pub status: Option<u16>,
    /// A few words, such as `504 Gateway Timeout` or `connection refused`.
    pub summary: String,
}

impl SentRequest {
    /// The names of the `headers` are in lower case.
    pub fn http<'a>(
        method: &str,
        url: &str,
        headers: impl Iterator<Item = (&'a str, &'a [u8])>,
        body: &[u8],
        redactor: &Redactor,
    ) -> Self {
        let word = |text: &[u8]| clip(&redacted_start(text, redactor), WORD_CHARS).into_owned();
        let mut key = None;
        let mut shown = BTreeMap::new();
        for (name, value) in headers {
            if name == IDEMPOTENCY_KEY {
                key = Some(word(value));
            } else if shown.len() < MAX_HEADERS {
                let value = if SAFE_HEADER.is_match(name) { word(value) } else { HIDDEN.into() };
                shown.insert(word(name.as_bytes()), value);
            }
        }
        let url = clip(&hide_credentials(&redacted_start(url.as_bytes(), redactor)), TARGET_CHARS).into();
        let to = Destination::Http { method: word(method.as_bytes()), url, headers: shown };
        Self::new(to, key, body, redactor)
    }

    pub fn mcp(server: &str, tool: &str, arguments: &[u8], key: Option<&str>, redactor: &Redactor) -> Self {
        let to = Destination::Mcp { server: server.into(), tool: clip(tool, WORD_CHARS).into() };
        Self::new(to, key.map(Into::into), arguments, redactor)
    }

    pub fn query(database: &str, sql: &str, params: &[Value], redactor: &Redactor) -> Self {
        let query = clip(&redacted_start(sql.as_bytes(), redactor), TARGET_CHARS).into();
        let to = Destination::Database { name: clip(database, WORD_CHARS).into(), query };
        Self::new(to, None, &serde_json::to_vec(params).unwrap_or_default(), redactor)
    }

    /// Whether the request is a GET or a HEAD, on which few servers act.
    pub fn is_a_read(&self) -> bool {
        matches!(&self.to, Destination::Http { method, .. } if method == "GET" || method == "HEAD")
    }

    pub fn cut_body(&mut self, bytes: usize) {
        self.body_is_cut |= self.body.len() > bytes;
        self.body.truncate(self.body.floor_char_boundary(bytes));
    }

    fn new(to: Destination, idempotency_key: Option<String>, body: &[u8], redactor: &Redactor) -> Self {
        let mut request = Self {
            to,
            idempotency_key,
            body: redacted_start(body, redactor),
            body_bytes: body.len() as u64,
            body_is_cut: body.len() > Redactor::READ_BYTES,
        };
        // The first cut bounds the search for credentials, and the second undoes any growth from hiding them.
        request.cut_body(limits::SHOWN_BODY_BYTES);
        request.body = hide_credentials(&request.body);
        request.cut_body(limits::SHOWN_BODY_BYTES);
        request
    }
}

fn redacted_start(text: &[u8], redactor: &Redactor) -> String {
    redactor.text(&String::from_utf8_lossy(&text[..text.len().min(Redactor::READ_BYTES)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "s3cr3t/of the+shop";

    fn post(url: &str, headers: &[(&str, &str)], body: &str) -> SentRequest {
        let headers = headers.iter().map(|(name, value)| (*name, value.as_bytes()));
        SentRequest::http("POST", url, headers, body.as_bytes(), &Redactor::new([("KEY", SECRET)]))
    }

    #[test]
    fn neither_a_secret_nor_a_credential_that_the_skill_made_is_shown() {
        let headers = [("x-signed", "made-up"), ("content-type", "text/plain"), ("idempotency-key", "k1")];
        let url = "https://shop.test/pay?k=s3cr3t/of%20the+shop&Access_Token=made-up&order=7";
        let body = r#"{"client_secret": "made\"-up", "amount": 19.90, "idempotency_token": "t1"}"#;
        let sent = post(url, &headers, body);
        let Destination::Http { url, headers, .. } = &sent.to else { panic!("{sent:?}") };
        assert_eq!(url, "https://shop.test/pay?k=[secret KEY]&Access_Token=[hidden]&order=7");
        assert_eq!([&headers["x-signed"], &headers["content-type"]], [HIDDEN, "text/plain"]);
        assert_eq!(sent.body, r#"{"client_secret": "[hidden]", "amount": 19.90, "idempotency_token": "t1"}"#);
        assert_eq!((sent.idempotency_key.as_deref(), sent.body_is_cut), (Some("k1"), false));
        assert_eq!(post("", &[], "password=made-up&n=1").body, "password=[hidden]&n=1");
    }

    #[test]
    fn a_long_body_is_cut_and_the_cut_leaves_no_piece_of_a_secret() {
        let padding = "x".repeat(limits::SHOWN_BODY_BYTES - 20);
        for end in [format!("{} {SECRET}", " ".repeat(12)), r#" "token": "s3cr3t-that-was-fetched""#.into()] {
            let body = format!("{padding}{end}");
            let sent = post("", &[], &body);
            assert!(sent.body_is_cut && sent.body.len() <= limits::SHOWN_BODY_BYTES, "{end}");
            assert!(!sent.body.contains("s3") && sent.body_bytes == body.len() as u64, "{end}");
        }
    }
}
