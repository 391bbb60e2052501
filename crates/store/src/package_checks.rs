//! The request and reply by which a router has a worker compile a package and run its test cases.
//!
//! Neither message is stored. If a worker dies, the router asks another; if the router dies, the publish is repeated.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_nats::{Message, StatusCode, Subject};
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use skillet_engine::Pin;
use skillet_skill::{Digest, FileRef, Name, SkillRef};
use tokio::time::{sleep, timeout};

use crate::{
    Result,
    backend::Bus,
    layout,
    stream::{decode, to_json},
};

/// Format 2 adds `is_published` and `unpublished`. A check has it only if it needs them, and a reply never does.
const FORMAT: u32 = 2;
const FIRST_FORMAT: u32 = 1;
const HEARTBEAT: Duration = Duration::from_secs(1);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ATTEMPTS: usize = 3;

/// The skills that a package calls, by the reference that a manifest uses.
pub type Pins = BTreeMap<SkillRef, Pin>;

#[derive(Clone)]
pub struct PackageChecks(pub(crate) Arc<dyn Bus>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackageCheck {
    format: u32,
    /// Unless it is published, the package's files and cases were stored with [`crate::Blobs::put_for_check`].
    pub pin: Pin,
    pub cases: Option<FileRef>,
    pub skills: Pins,
    /// Whether the package is a caller of the skill that is being released, and so is in the registry.
    #[serde(default)]
    pub is_published: bool,
    /// The digests of the called packages that are being published, and were stored only for the check.
    #[serde(default)]
    pub unpublished: Vec<Digest>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PackageReport {
    /// Why each failing component cannot run. If there is any, no case is run.
    pub components: Vec<String>,
    pub failed_cases: Vec<String>,
    /// For each of `failed_cases`, the case's place in its file, by which two runs are compared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_numbers: Vec<usize>,
    pub passed: u32,
    pub skipped: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum PackageCheckOutcome {
    #[serde(rename = "Ok")]
    Checked(PackageReport),
    /// No worker finished the check, for this reason.
    #[serde(rename = "Err")]
    NotChecked(String),
}

#[derive(Serialize, Deserialize)]
struct Reply {
    format: u32,
    verdict: PackageCheckOutcome,
}

/// A check that a worker has received, and must reply to.
pub struct PackageCheckRequest {
    pub check: PackageCheck,
    bus: Arc<dyn Bus>,
    reply_to: Subject,
}

impl PackageCheck {
    pub fn new(
        pin: Pin,
        cases: Option<FileRef>,
        skills: Pins,
        is_published: bool,
        unpublished: Vec<Digest>,
    ) -> Self {
        let format = if is_published || !unpublished.is_empty() { FORMAT } else { FIRST_FORMAT };
        Self { format, pin, cases, skills, is_published, unpublished }
    }
}

impl PackageChecks {
    /// Asks a worker of the skill's pool. If the pool has none, any worker will do, since a check uses no grants.
    pub async fn request(&self, check: &PackageCheck) -> Result<PackageCheckOutcome> {
        let mut outcome = PackageCheckOutcome::NotChecked("no worker is running".into());
        for _ in 0..MAX_ATTEMPTS {
            let attempt = match self.ask(Some(&check.pin.pool), check).await? {
                None => self.ask(None, check).await?,
                attempt => attempt,
            };
            match attempt {
                Some(checked @ PackageCheckOutcome::Checked(_)) => return Ok(checked),
                Some(unchecked) => outcome = unchecked,
                None => break,
            }
        }
        Ok(outcome)
    }

    /// Asks one worker of `pool`, or with `None` of any pool. Returns `None` if no such worker is subscribed.
    async fn ask(&self, pool: Option<&Name>, check: &PackageCheck) -> Result<Option<PackageCheckOutcome>> {
        let mut replies = self.0.request_many(layout::package_checks(pool), to_json(check)).await?;
        while let Ok(Some(message)) = timeout(HEARTBEAT_TIMEOUT, replies.next()).await {
            if message.status == Some(StatusCode::NO_RESPONDERS) {
                return Ok(None);
            }
            // An empty message is a heartbeat.
            if !message.payload.is_empty() {
                return Ok(Some(
                    decode::<Reply>("a package check's reply", &message.payload, FORMAT)?.verdict,
                ));
            }
        }
        Ok(Some(PackageCheckOutcome::NotChecked("its worker fell silent".into())))
    }

    /// Subscribes a worker to the checks of its pool, and to those for any pool. Once this returns, routers can reach it.
    pub async fn subscribe(&self, pool: &Name) -> Result<impl Stream<Item = PackageCheckRequest> + use<>> {
        let join = |pool| self.0.subscribe(layout::package_checks(pool), Some(layout::WORKER_GROUP));
        let messages = stream::select(join(Some(pool)).await?, join(None).await?);
        self.0.flush().await?;
        let bus = self.0.clone();
        // A check of a newer format gets no reply, so the router times out and asks another worker.
        let read = move |message: Message| {
            let check = decode(&message.subject, &message.payload, FORMAT).ok()?;
            Some(PackageCheckRequest { check, bus: bus.clone(), reply_to: message.reply? })
        };
        Ok(messages.map(read).filter_map(std::future::ready))
    }
}

impl PackageCheckRequest {
    /// Sends heartbeats until `work` is done, and then its result.
    pub async fn reply(&self, work: impl Future<Output = Result<PackageReport, String>>) {
        let send = |payload| timeout(HEARTBEAT, self.bus.publish(self.reply_to.to_string(), payload));
        let heartbeat = async {
            loop {
                sleep(HEARTBEAT).await;
                let _ = send(Bytes::new()).await;
            }
        };
        let report = tokio::select! {
            report = work => report,
            never = heartbeat => never,
        };
        let verdict = report.map_or_else(PackageCheckOutcome::NotChecked, PackageCheckOutcome::Checked);
        let _ = send(to_json(&Reply { format: FIRST_FORMAT, verdict })).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_of_a_reply_is_read_and_written_unchanged() {
        for sent in [
            r#"{"format":1,"verdict":{"Ok":{"components":[],"failed_cases":[],"passed":2,"skipped":0}}}"#,
            r#"{"format":1,"verdict":{"Err":"the package lacks a.wasm"}}"#,
        ] {
            assert_eq!(to_json(&decode::<Reply>("s", sent.as_bytes(), FORMAT).unwrap()), sent);
        }
    }
}
