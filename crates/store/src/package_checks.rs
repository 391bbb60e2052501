//! The request and reply by which a router has a worker compile a package and run its test cases.
//!
//! Neither message is stored. If a worker dies, the router asks another; if the router dies, the publish is repeated.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_nats::{StatusCode, Subject};
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use skillet_engine::Pin;
use skillet_skill::{FileRef, Name, SkillRef};
use tokio::time::{sleep, timeout};

use crate::{
    Error,
    backend::Bus,
    layout,
    stream::{decode, to_json},
};

const FORMAT: u32 = 1;
const HEARTBEAT: Duration = Duration::from_secs(1);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ATTEMPTS: usize = 3;

#[derive(Clone)]
pub struct PackageChecks {
    bus: Arc<dyn Bus>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackageCheck {
    format: u32,
    /// The package's files, and the file of its cases, were stored with [`crate::Blobs::put_for_check`].
    pub pin: Pin,
    pub cases: Option<FileRef>,
    /// The published skills that the package calls.
    pub skills: BTreeMap<SkillRef, Pin>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PackageReport {
    /// Why each failing component cannot run. If there is any, no case is run.
    pub components: Vec<String>,
    pub failed_cases: Vec<String>,
    pub passed: u32,
    pub skipped: u32,
}

pub enum PackageCheckOutcome {
    Checked(PackageReport),
    /// No worker finished the check, for this reason.
    NotChecked(String),
}

#[derive(Serialize, Deserialize)]
struct Reply {
    format: u32,
    /// An error says why the worker could not finish the check.
    #[serde(rename = "verdict")]
    report: Result<PackageReport, String>,
}

/// A check that a worker has received, and must reply to.
pub struct PackageCheckRequest {
    pub check: PackageCheck,
    bus: Arc<dyn Bus>,
    reply_to: Subject,
}

impl PackageCheck {
    pub fn new(pin: Pin, cases: Option<FileRef>, skills: BTreeMap<SkillRef, Pin>) -> Self {
        Self { format: FORMAT, pin, cases, skills }
    }
}

impl PackageChecks {
    pub(crate) fn new(bus: Arc<dyn Bus>) -> Self {
        Self { bus }
    }

    /// Asks a worker of the skill's pool. If the pool has none, any worker will do, since a check uses no grants.
    pub async fn request(&self, check: &PackageCheck) -> Result<PackageCheckOutcome, Error> {
        let mut outcome = PackageCheckOutcome::NotChecked("no worker is running".into());
        for _ in 0..MAX_ATTEMPTS {
            let attempt = match self.ask(Some(&check.pin.pool), check).await? {
                None => self.ask(None, check).await?,
                attempt => attempt,
            };
            let Some(attempt) = attempt else { break };
            outcome = attempt;
            if matches!(outcome, PackageCheckOutcome::Checked(_)) {
                break;
            }
        }
        Ok(outcome)
    }

    /// Asks one worker of `pool`, or with `None` of any pool. Returns `None` if no such worker is subscribed.
    async fn ask(
        &self,
        pool: Option<&Name>,
        check: &PackageCheck,
    ) -> Result<Option<PackageCheckOutcome>, Error> {
        let mut replies = self.bus.request_many(layout::package_checks(pool), to_json(check)).await?;
        while let Ok(Some(message)) = timeout(HEARTBEAT_TIMEOUT, replies.next()).await {
            if message.status == Some(StatusCode::NO_RESPONDERS) {
                return Ok(None);
            }
            // An empty message is a heartbeat.
            if !message.payload.is_empty() {
                let Reply { report, .. } = decode("a package check's reply", &message.payload, FORMAT)?;
                return Ok(Some(
                    report.map_or_else(PackageCheckOutcome::NotChecked, PackageCheckOutcome::Checked),
                ));
            }
        }
        Ok(Some(PackageCheckOutcome::NotChecked("its worker fell silent".into())))
    }

    /// Subscribes a worker to the checks of its pool, and to those for any pool. Once this returns, routers can reach it.
    pub async fn subscribe(
        &self,
        pool: &Name,
    ) -> Result<impl Stream<Item = PackageCheckRequest> + use<>, Error> {
        let join = |pool| self.bus.subscribe(layout::package_checks(pool), Some(layout::WORKER_GROUP));
        let messages = stream::select(join(Some(pool)).await?, join(None).await?);
        self.bus.flush().await?;
        let bus = self.bus.clone();
        // A check of a newer format gets no reply, so the router times out and asks another worker.
        Ok(messages.filter_map(move |message| {
            let decoded = decode(&message.subject, &message.payload, FORMAT).ok().zip(message.reply);
            std::future::ready(decoded.map(|(check, reply_to)| PackageCheckRequest {
                check,
                bus: bus.clone(),
                reply_to,
            }))
        }))
    }
}

impl PackageCheckRequest {
    /// Sends heartbeats until `work` is done, and then its result.
    pub async fn reply(&self, work: impl Future<Output = Result<PackageReport, String>>) {
        let send = async |payload| {
            drop(timeout(HEARTBEAT, self.bus.publish(self.reply_to.to_string(), payload)).await)
        };
        let heartbeat = async {
            loop {
                sleep(HEARTBEAT).await;
                send(Bytes::new()).await;
            }
        };
        let report = tokio::select! {
            report = work => report,
            never = heartbeat => never,
        };
        send(to_json(&Reply { format: FORMAT, report })).await;
    }
}
