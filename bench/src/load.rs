//! Makes calls, and times them. No two have the same number, and one wrong answer ends the run.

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

use crate::{Setup, figures::median};

pub const IN_FLIGHT: usize = 64;
pub const USUAL_BYTES: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(120);

#[async_trait]
pub trait Callee: Send + Sync {
    /// Makes a call under this id, and checks its answer.
    async fn call(&self, number: u64) -> anyhow::Result<()>;
}

pub type Side = Arc<dyn Callee>;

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

/// JSON of about this many bytes, in fields of a line's length.
pub fn arguments(number: u64, bytes: usize) -> String {
    const LINE: &str = "\"The quick brown fox jumps over the lazy dog, and then it rests awhile here.\"";
    format!(r#"{{"n":{number},"lines":[{}]}}"#, vec![LINE; bytes / (LINE.len() + 1)].join(","))
}

pub fn check(answer: &[u8], expected: &str) -> anyhow::Result<()> {
    let shown = || clip(&String::from_utf8_lossy(answer), 300).into_owned();
    ensure!(answer == expected.as_bytes(), "the answer was {}, and not {}", shown(), clip(expected, 300));
    Ok(())
}

/// Milliseconds from `start` to the right answer.
async fn timed(side: &Side, start: Instant) -> anyhow::Result<f64> {
    static NUMBER: AtomicU64 = AtomicU64::new(1);
    timeout(TIMEOUT, side.call(NUMBER.fetch_add(1, Relaxed))).await.context("a call got no answer")??;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

/// Each caller makes its next call when it has its answer.
pub async fn closed_loop(side: &Side, callers: usize, length: Duration) -> anyhow::Result<Sample> {
    let (start, mut tasks) = (Instant::now(), JoinSet::new());
    for _ in 0..callers {
        let side = side.clone();
        tasks.spawn(async move {
            let mut millis = Vec::new();
            while millis.is_empty() || start.elapsed() < length {
                millis.push(timed(&side, Instant::now()).await?);
            }
            anyhow::Ok(millis)
        });
    }
    let millis = tasks.join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    Ok(Sample { millis, elapsed: start.elapsed() })
}

/// Calls arrive at random, whatever became of earlier ones, and each is timed from when it was due.
pub async fn open_loop(side: &Side, per_second: f64, length: Duration) -> anyhow::Result<Sample> {
    let (start, mut random, mut tasks) = (Instant::now(), fastrand::Rng::with_seed(1), JoinSet::new());
    let mut due = start;
    while due < start + length {
        tokio::time::sleep_until(due.into()).await;
        let side = side.clone();
        tasks.spawn(async move { timed(&side, due).await });
        due += Duration::from_secs_f64(-(1.0 - random.f64()).ln() / per_second);
    }
    let millis = tasks.join_all().await.into_iter().collect::<Result<_, _>>()?;
    Ok(Sample { millis, elapsed: start.elapsed() })
}

/// One figure for each side in each round. The sides take turns, after one turn each to warm up.
pub async fn in_turns<const N: usize>(
    setup: &Setup,
    sides: [&Side; N],
    callers: usize,
    figure: fn(&Sample) -> f64,
) -> anyhow::Result<[Vec<f64>; N]> {
    let mut figures = [const { Vec::new() }; N];
    for side in sides {
        closed_loop(side, callers, setup.turn / 3).await?;
    }
    for _ in 0..setup.rounds {
        for (side, figures) in sides.iter().zip(&mut figures) {
            figures.push(figure(&closed_loop(side, callers, setup.turn).await?));
            settle(setup).await;
        }
    }
    Ok(figures)
}

/// What one side does after its answers, such as sweeping, must not fall into another's turn.
pub async fn settle(setup: &Setup) {
    tokio::time::sleep(setup.turn / 5).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives every third call the answer to the one before.
    struct Stale;

    #[async_trait]
    impl Callee for Stale {
        async fn call(&self, number: u64) -> anyhow::Result<()> {
            let answered = number - u64::from(number.is_multiple_of(3));
            check(arguments(answered, USUAL_BYTES).as_bytes(), &arguments(number, USUAL_BYTES))
        }
    }

    #[tokio::test]
    async fn one_wrong_answer_ends_either_kind_of_load() {
        let side: Side = Arc::new(Stale);
        assert!(closed_loop(&side, 3, Duration::ZERO).await.is_err());
        assert!(open_loop(&side, 1e4, Duration::from_millis(10)).await.is_err());
    }
}
