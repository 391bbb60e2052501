//! A router asks a worker to compile a package and run its cases. Nothing of this is stored: if either
//! side dies, the publish is tried again.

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
const SILENCE: Duration = Duration::from_secs(10);
const WORKERS_TRIED: usize = 3;

#[derive(Clone)]
pub struct PackageChecks {
    bus: Arc<dyn Bus>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackageCheck {
    format: u32,
    /// Its files, and those of the cases, are under [`crate::Blobs::put_for_check`].
    pub pin: Pin,
    pub cases: Option<FileRef>,
    /// The published skills that it calls.
    pub skills: BTreeMap<SkillRef, Pin>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verdict {
    /// Why a component cannot run. No case is then tried.
    pub components: Vec<String>,
    pub failed_cases: Vec<String>,
    pub passed: u32,
    pub skipped: u32,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    format: u32,
    /// An error is the worker's own.
    verdict: Result<Verdict, String>,
}

/// A trial in a worker's hands.
pub struct PackageCheckRequest {
    pub trial: PackageCheck,
    bus: Arc<dyn Bus>,
    reply: Subject,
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

    /// Asks a worker of the skill's pool, or failing that any, since a trial uses no grant. An inner
    /// error says why no worker gave a verdict.
    pub async fn hold(&self, trial: &PackageCheck) -> Result<Result<Verdict, String>, Error> {
        let mut trouble = None;
        for _ in 0..WORKERS_TRIED {
            let answer = match self.ask(layout::package_checks(Some(&trial.pin.pool)), trial).await? {
                None => self.ask(layout::package_checks(None), trial).await?,
                answer => answer,
            };
            match answer {
                Some(Ok(verdict)) => return Ok(Ok(verdict)),
                Some(Err(why)) => trouble = Some(why),
                None => break,
            }
        }
        Ok(Err(trouble.unwrap_or("no worker is running".into())))
    }

    /// `None` if no worker listens.
    async fn ask(
        &self,
        subject: String,
        trial: &PackageCheck,
    ) -> Result<Option<Result<Verdict, String>>, Error> {
        let mut answers = self.bus.request_many(subject, to_json(trial)).await?;
        while let Ok(Some(message)) = timeout(SILENCE, answers.next()).await {
            if message.status == Some(StatusCode::NO_RESPONDERS) {
                return Ok(None);
            }
            if !message.payload.is_empty() {
                return Ok(Some(decode::<Answer>("a verdict", &message.payload, FORMAT)?.verdict));
            }
        }
        Ok(Some(Err("its worker fell silent".into())))
    }

    /// Once this returns, routers can reach the worker.
    pub async fn attend(
        &self,
        pool: &Name,
    ) -> Result<impl Stream<Item = PackageCheckRequest> + use<>, Error> {
        let join = |pool| self.bus.subscribe(layout::package_checks(pool), Some(layout::WORKER_GROUP));
        let messages = stream::select(join(Some(pool)).await?, join(None).await?);
        self.bus.flush().await?;
        let bus = self.bus.clone();
        // One of a newer format gets silence, and goes to another worker.
        Ok(messages.filter_map(move |message| {
            let both = decode(&message.subject, &message.payload, FORMAT).ok().zip(message.reply);
            std::future::ready(both.map(|(trial, reply)| PackageCheckRequest {
                trial,
                bus: bus.clone(),
                reply,
            }))
        }))
    }
}

impl PackageCheckRequest {
    /// Tells the router that the worker is alive, until `work` is done.
    pub async fn answer(&self, work: impl Future<Output = Result<Verdict, String>>) {
        let say =
            async |payload| drop(timeout(HEARTBEAT, self.bus.publish(self.reply.to_string(), payload)).await);
        let heartbeat = async {
            loop {
                sleep(HEARTBEAT).await;
                say(Bytes::new()).await;
            }
        };
        let verdict = tokio::select! {
            verdict = work => verdict,
            never = heartbeat => never,
        };
        say(to_json(&Answer { format: FORMAT, verdict })).await;
    }
}
