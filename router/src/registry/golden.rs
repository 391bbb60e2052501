//! The registry's golden set: requests with known answers, which each publish replays.

use bytes::Bytes;
use skillet_routing::eval::{self, Case};
use skillet_skill::{Code, FileRef, Problem, Retry, limits};
use skillet_store::{Change, Event, History};

use crate::{
    Router,
    registry::catalogue::{MOST_RACES, Scope, too_many_races},
    router::invalid,
};

impl Router {
    /// Returns how many requests it has.
    pub(crate) async fn set_golden(
        &self,
        by: &str,
        reason: Option<String>,
        lines: String,
    ) -> Result<u64, Problem> {
        self.catalogue.catch_up().await?;
        let requests = lines.lines().filter(|line| !line.trim().is_empty()).count();
        if requests > limits::GOLDEN_REQUESTS || lines.len() > limits::MANIFEST_BYTES {
            let message = format!(
                "The golden set is over the limit of {} requests or of 1 MiB.",
                limits::GOLDEN_REQUESTS
            );
            return Err(Problem::new(
                Code::REQUEST_TOO_LARGE,
                message,
                "Keep those that matter most.",
                Retry::Never,
            ));
        }
        let requests = self.read_golden(&lines)?.len() as u64;
        let file = FileRef::of(lines.as_bytes());
        self.store.blobs.put_file(file, &Bytes::from(lines)).await?;
        let event = Event::new(by, reason, Change::GoldenSet { file, requests });
        for _ in 0..MOST_RACES {
            let basis = self.catalogue.basis(None).await?;
            if current(&basis.history) == Some((file, requests))
                || self.catalogue.append(&event, &basis, Scope::Skill).await?
            {
                return Ok(requests);
            }
        }
        Err(too_many_races())
    }

    pub(crate) async fn golden(&self) -> Result<(String, u64), Problem> {
        let history = self.catalogue.registry.history(None);
        history.check_readable()?;
        let Some((file, requests)) = current(&history) else {
            return Ok(Default::default());
        };
        Ok((String::from_utf8_lossy(&self.store.blobs.get(file).await?).into(), requests))
    }

    pub(crate) async fn golden_cases(&self) -> Result<Vec<Case>, Problem> {
        self.read_golden(&self.golden().await?.0)
    }

    fn read_golden(&self, lines: &str) -> Result<Vec<Case>, Problem> {
        if lines.trim().is_empty() {
            return Ok(Vec::new());
        }
        let names: Vec<_> = self.catalogue.registry.read().skills.keys().cloned().collect();
        eval::cases("", lines, names.iter()).map_err(|mut faults| {
            for fault in &mut faults.0 {
                fault.file = fault.line.take().map_or("the golden set".into(), |line| format!("line {line}"));
            }
            let problem = faults.to_problem();
            invalid(problem.message, &problem.fix)
        })
    }
}

fn current(history: &History) -> Option<(FileRef, u64)> {
    if let Change::GoldenSet { file, requests } = history.events.last()?.1.change {
        Some((file, requests))
    } else {
        None
    }
}
