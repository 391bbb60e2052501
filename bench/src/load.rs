//! Generates load and times each call. No two calls have the same number, and one wrong answer ends the run.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use skillet_skill::text::clip;
use tokio::{task::JoinSet, time::timeout};

use crate::{
    figures::{median, millis_since},
    setup::Setup,
};

pub const IN_FLIGHT: usize = 64;
pub const PAYLOAD_BYTES: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(120);

/// A system under test.
#[async_trait]
pub trait Target: Send + Sync {
    /// Makes a call under this id, and checks its answer.
    async fn call(&self, number: u64) -> anyhow::Result<()>;
}

pub type SharedTarget = Arc<dyn Target>;

pub struct Sample {
    pub millis: Vec<f64>,
    pub elapsed: Duration,
}

impl Sample {
    pub fn per_second(&self) -> f64 {
        self.millis.len() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn p50(&self) -> f64 {
        median(&self.millis)
    }
}

/// Returns JSON of about this many bytes, made of strings as long as a line of text.
pub fn arguments(number: u64, bytes: usize) -> String {
    const LINE: &str = "\"The quick brown fox jumps over the lazy dog, and then it rests awhile here.\"";
    format!(r#"{{"n":{number},"lines":[{}]}}"#, vec![LINE; bytes / (LINE.len() + 1)].join(","))
}

pub fn check(answer: &[u8], expected: &str) -> anyhow::Result<()> {
    let shown = || clip(&String::from_utf8_lossy(answer), 300).into_owned();
    ensure!(answer == expected.as_bytes(), "the answer was {}, and not {}", shown(), clip(expected, 300));
    Ok(())
}

/// Makes a call, and returns the milliseconds from `start` to its checked answer.
async fn timed(target: &SharedTarget, start: Instant) -> anyhow::Result<f64> {
    static NUMBER: AtomicU64 = AtomicU64::new(1);
    timeout(TIMEOUT, target.call(NUMBER.fetch_add(1, Relaxed))).await.context("a call got no answer")??;
    Ok(millis_since(start))
}

/// Each caller makes its next call when it has its answer.
pub async fn closed_loop(target: &SharedTarget, callers: usize, length: Duration) -> anyhow::Result<Sample> {
    let start = Instant::now();
    let mut tasks = JoinSet::new();
    for _ in 0..callers {
        let target = target.clone();
        tasks.spawn(async move {
            let mut millis = Vec::new();
            while millis.is_empty() || start.elapsed() < length {
                millis.push(timed(&target, Instant::now()).await?);
            }
            anyhow::Ok(millis)
        });
    }
    let millis = tasks.join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    Ok(Sample { millis, elapsed: start.elapsed() })
}

/// Calls arrive as a Poisson process. Each is timed from when it was due, which avoids coordinated omission.
pub async fn open_loop(target: &SharedTarget, per_second: f64, length: Duration) -> anyhow::Result<Sample> {
    let start = Instant::now();
    let mut random = fastrand::Rng::with_seed(1);
    let mut tasks = JoinSet::new();
    let mut due = start;
    while due < start + length {
        tokio::time::sleep_until(due.into()).await;
        let target = target.clone();
        tasks.spawn(async move { timed(&target, due).await });
        due += Duration::from_secs_f64(-(1.0 - random.f64()).ln() / per_second);
    }
    let millis = tasks.join_all().await.into_iter().collect::<Result<_, _>>()?;
    Ok(Sample { millis, elapsed: start.elapsed() })
}

/// Warms each target up, and then measures them one after another in each round. Returns one figure per target and round.
pub async fn interleave<const N: usize>(
    setup: &Setup,
    targets: [&SharedTarget; N],
    callers: usize,
    figure: fn(&Sample) -> f64,
) -> anyhow::Result<[Vec<f64>; N]> {
    let mut figures = [const { Vec::new() }; N];
    for target in targets {
        closed_loop(target, callers, setup.turn / 3).await?;
    }
    for _ in 0..setup.rounds {
        for (target, figures) in targets.iter().zip(&mut figures) {
            figures.push(figure(&closed_loop(target, callers, setup.turn).await?));
            cool_down(setup).await;
        }
    }
    Ok(figures)
}

/// Pauses, so that one target's background work, such as sweeping, does not slow the next target's measurement.
pub async fn cool_down(setup: &Setup) {
    tokio::time::sleep(setup.turn / 5).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives every third call the answer to the one before.
    struct Stale;

    #[async_trait]
    impl Target for Stale {
        async fn call(&self, number: u64) -> anyhow::Result<()> {
            let answered = number - u64::from(number.is_multiple_of(3));
            check(arguments(answered, PAYLOAD_BYTES).as_bytes(), &arguments(number, PAYLOAD_BYTES))
        }
    }

    #[tokio::test]
    async fn one_wrong_answer_ends_either_kind_of_load() {
        let target: SharedTarget = Arc::new(Stale);
        assert!(closed_loop(&target, 3, Duration::ZERO).await.is_err());
        assert!(open_loop(&target, 1e4, Duration::from_millis(10)).await.is_err());
    }
}
