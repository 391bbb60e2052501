//! The registry's golden set: requests with known answers, which the routing gate replays.

use bytes::Bytes;
use skillet_registry::{Change, Event, History, parse_reason};
use skillet_routing::eval::{self, GoldenCase};
use skillet_skill::{Code, FileRef, Problem, Retry, limits};

use super::{
    Registry,
    service::{MAX_APPEND_ATTEMPTS, too_many_conflicts},
};
use crate::{access::Caller, problems::invalid};

#[derive(Default)]
pub(crate) struct GoldenSet {
    /// JSON Lines, with one request on each line.
    pub lines: String,
    pub requests: u64,
}

impl Registry {
    /// Replaces the golden set, and returns how many requests the new one has.
    pub(crate) async fn set_golden_set(
        &self,
        by: &Caller,
        reason: &str,
        lines: String,
    ) -> Result<u64, Problem> {
        let reason = parse_reason(reason)?;
        self.catalogue.catch_up().await?;
        let count = lines.lines().filter(|line| !line.trim().is_empty()).count();
        if count > limits::GOLDEN_REQUESTS || lines.len() > limits::MANIFEST_BYTES {
            let limit = limits::GOLDEN_REQUESTS;
            let message = format!("The golden set is over the limit of {limit} requests or of 1 MiB.");
            let fix = "Keep those that matter most.";
            return Err(Problem::new(Code::REQUEST_TOO_LARGE, message, fix, Retry::Never));
        }
        let requests = self.parse_golden_set(&lines)?.len() as u64;
        let file = FileRef::of(lines.as_bytes());
        self.store.blobs.put_file(file, &Bytes::from(lines)).await?;
        let event = Event::new(self.store.now(), &by.name, reason, Change::GoldenSet { file, requests });
        for _ in 0..MAX_APPEND_ATTEMPTS {
            let basis = self.basis(None).await?;
            if latest(&basis.history) == Some(&event.change) || self.append(&event, &basis, None).await? {
                return Ok(requests);
            }
        }
        Err(too_many_conflicts())
    }

    pub(crate) async fn golden_set(&self) -> Result<GoldenSet, Problem> {
        self.catalogue.catch_up().await?;
        self.read_golden_set().await
    }

    pub(super) async fn golden_cases(&self) -> Result<Vec<GoldenCase>, Problem> {
        self.parse_golden_set(&self.read_golden_set().await?.lines)
    }

    async fn read_golden_set(&self) -> Result<GoldenSet, Problem> {
        let history = self.catalogue.mirror.history(None);
        history.check_readable()?;
        let Some(&Change::GoldenSet { file, requests }) = latest(&history) else {
            return Ok(GoldenSet::default());
        };
        Ok(GoldenSet { lines: String::from_utf8_lossy(&self.store.blobs.get(file).await?).into(), requests })
    }

    fn parse_golden_set(&self, lines: &str) -> Result<Vec<GoldenCase>, Problem> {
        if lines.trim().is_empty() {
            return Ok(Vec::new());
        }
        let names: Vec<_> = self.catalogue.mirror.read().skills.keys().cloned().collect();
        eval::cases("", lines, names.iter()).map_err(|mut errors| {
            for error in &mut errors.0 {
                error.file = error.line.take().map_or("the golden set".into(), |line| format!("line {line}"));
            }
            let problem = errors.to_problem();
            invalid(problem.message, problem.fix)
        })
    }
}

fn latest(history: &History) -> Option<&Change> {
    history.events.last().map(|(_, event)| &event.change)
}
