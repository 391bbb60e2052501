//! Helpers that the black-box tests share: processes, clients, mock servers and guests.

mod calls;
pub mod guests;
pub mod open_meteo;
pub mod openai;
mod postgres;
mod process;
mod proxy;
pub mod raw_http;
mod stack;
mod upstream;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

pub use calls::{Api, InvocationExt, by_query, call, code, ungated};
pub use postgres::Postgres;
pub use process::{Output, Process, binary, isolated, skillet};
pub use proxy::{StallingProxy, ToggleProxy, corrupt_one_request};
pub use serde_json::{Value, json};
pub use skillet_proto::v1::{self, State};
pub use stack::{Stack, free_ports};
pub use upstream::{HeldRequest, ReceivedRequest, Reply, Upstream};

pub const MODEL: &str = "ibm-granite/granite-embedding-97m-multilingual-r2";

/// How long a broken test may hang. A passing test never waits this long.
pub const TIMEOUT: Duration = Duration::from_secs(90);

pub fn repository() -> PathBuf {
    Path::new(&std::env::var("CARGO_MANIFEST_DIR").unwrap()).parent().unwrap().into()
}

/// Returns the cache folder. All tests and runs share it, so the model is downloaded only once.
pub fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

/// Returns an HTTP client for servers on loopback.
pub fn http_client() -> reqwest::Client {
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().build().unwrap()
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Formats each item of a JSON list as one line, with the named fields joined by ` | `.
pub fn lines(items: &Value, fields: &[&str]) -> Vec<String> {
    items
        .as_array()
        .unwrap_or_else(|| panic!("{items} is no list"))
        .iter()
        .map(|item| line(item, fields))
        .collect()
}

pub fn line(item: &Value, fields: &[&str]) -> String {
    let show = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    fields.iter().map(|field| show(&item[field])).collect::<Vec<_>>().join(" | ")
}

/// Asserts that a `--json` document has a problem with this code, whose message or fix contains `words`.
#[track_caller]
pub fn assert_problem(answer: &Value, code: &str, words: &str) {
    let problem = &answer["problem"];
    assert!(
        problem["code"] == code && line(problem, &["message", "fix"]).contains(words),
        "wanted {code} with {words:?}, not {answer}"
    );
}

/// Reports a test that cannot run on this machine. In CI that is a failure.
pub fn not_run(why: &str) {
    assert!(std::env::var_os("CI").is_none(), "{why}");
    // The test harness would hide the output of `eprintln!`.
    std::io::Write::write_all(&mut std::io::stderr(), format!("NOT RUN: {why}\n").as_bytes()).unwrap();
}

/// Polls `check` until it returns a value. `what` names the condition in the panic after [`TIMEOUT`].
pub async fn until<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match check().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    tokio::time::timeout(TIMEOUT, poll).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}
