//! Asks NATS's servers what they do not tell an ordinary client: whether they sync each write, and their storage.

use std::{collections::BTreeMap, time::Duration};

use async_nats::Client;
use bytes::Bytes;
use futures::{StreamExt, future::join_all};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::{bus::NatsBus, raw_stream::Quota};
use crate::{ConnectError, backend::Bus};

const TIMEOUT: Duration = Duration::from_secs(2);
/// Every server answers on this subject, if the account imports the subject from the system account.
const SYSTEM_SUBJECT: &str = "$SYS.REQ.SERVER.PING.JSZ";
/// How long the other servers get once the first has answered.
const OTHER_REPLIES_TIMEOUT: Duration = Duration::from_millis(250);

/// Whether a write that NATS has acknowledged survives a power failure.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Durability {
    Synced,
    /// Names a server that does not sync.
    Unsynced(String),
    /// There is a monitoring port to ask, and it has not answered.
    Unanswered,
    /// There is no way to ask.
    Unknown,
}

pub(super) struct Monitor {
    source: Source,
    /// The latest answer of each server, by its address or name.
    servers: Mutex<BTreeMap<String, Jsz>>,
}

enum Source {
    Http(reqwest::Client, Vec<reqwest::Url>),
    System(NatsBus),
    None,
}

#[derive(Deserialize)]
struct Jsz {
    config: JszConfig,
    storage: u64,
}

#[derive(Deserialize)]
struct JszConfig {
    max_storage: u64,
    #[serde(default)]
    sync_always: bool,
}

#[derive(Deserialize)]
struct SystemReply {
    server: Named,
    data: Jsz,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Monitor {
    /// Takes the first reading. With no `urls`, the monitor tries the system account.
    pub async fn open(urls: &[String], client: &Client) -> Result<Self, ConnectError> {
        let source = if urls.is_empty() {
            Source::System(NatsBus(client.clone()))
        } else {
            let http = reqwest::Client::builder().no_proxy().timeout(TIMEOUT).build();
            let http = http.map_err(|error| ConnectError::Tls(error.to_string()))?;
            let urls: Option<_> = urls.iter().map(|url| jsz_url(url)).collect();
            Source::Http(http, urls.ok_or(ConnectError::MonitorUrl)?)
        };
        let mut monitor = Self { source, servers: Mutex::default() };
        monitor.ask().await;
        if monitor.durability() == Durability::Unknown {
            monitor.source = Source::None;
        }
        Ok(monitor)
    }

    pub async fn ask(&self) {
        let mut answers: Vec<_> = match &self.source {
            Source::Http(http, urls) => {
                join_all(urls.iter().map(|url| ask_port(http, url))).await.into_iter().flatten().collect()
            }
            Source::System(bus) => timeout(TIMEOUT, ask_system(bus)).await.ok().flatten().unwrap_or_default(),
            Source::None => Vec::new(),
        };
        // A server without JetStream stores nothing.
        answers.retain(|(_, server)| server.config.max_storage > 0);
        // A server that is down holds no new writes, and is judged again when it is back.
        if !answers.is_empty() {
            *self.servers.lock() = answers.into_iter().collect();
        }
    }

    pub fn durability(&self) -> Durability {
        let servers = self.servers.lock();
        match servers.iter().find(|(_, server)| !server.config.sync_always) {
            Some((name, _)) => Durability::Unsynced(name.clone()),
            None if !servers.is_empty() => Durability::Synced,
            None if matches!(self.source, Source::Http(..)) => Durability::Unanswered,
            None => Durability::Unknown,
        }
    }

    pub fn quotas(&self) -> Vec<Quota> {
        let quota = |server: &Jsz| Quota::new(server.storage, server.config.max_storage);
        self.servers.lock().values().map(quota).collect()
    }
}

fn jsz_url(text: &str) -> Option<reqwest::Url> {
    let text = text.trim().trim_end_matches('/');
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url: reqwest::Url = format!("{scheme}{text}/jsz").parse().ok()?;
    matches!(url.scheme(), "http" | "https").then_some(url)
}

async fn ask_port(http: &reqwest::Client, url: &reqwest::Url) -> Option<(String, Jsz)> {
    let body = http.get(url.clone()).send().await.ok()?.bytes().await.ok()?;
    Some((url.origin().ascii_serialization(), serde_json::from_slice(&body).ok()?))
}

async fn ask_system(bus: &NatsBus) -> Option<Vec<(String, Jsz)>> {
    let mut answers = bus.request_many(SYSTEM_SUBJECT.into(), Bytes::new()).await.ok()?;
    let first = answers.next().await.filter(|answer| answer.status.is_none())?;
    let others: Vec<_> = answers.take_until(sleep(OTHER_REPLIES_TIMEOUT)).collect().await;
    let replies =
        [first].into_iter().chain(others).flat_map(|answer| serde_json::from_slice(&answer.payload));
    Some(replies.map(|SystemReply { server, data }| (server.name, data)).collect())
}
