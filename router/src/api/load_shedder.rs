//! Bounds the requests that this router works on, so that more than it can serve slows none of them.
//!
//! A burst waits its turn. Once someone has waited in vain, the load is no burst, and whoever finds no
//! free turn is refused at once.

use std::time::Duration;

use parking_lot::Mutex;
use skillet_skill::{Code, Problem, Retry};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout},
};

const TIMEOUT: Duration = Duration::from_secs(3);
/// How long after the last refusal it still refuses at once.
const WARY: Duration = Duration::from_secs(1);

pub(crate) struct LoadShedder {
    turns: std::sync::Arc<Semaphore>,
    last_refusal: Mutex<Option<Instant>>,
}

impl LoadShedder {
    pub fn new(turns: usize) -> Self {
        Self { turns: Semaphore::new(turns).into(), last_refusal: Mutex::default() }
    }

    pub async fn pass(&self) -> Result<OwnedSemaphorePermit, Problem> {
        if let Ok(turn) = self.turns.clone().try_acquire_owned() {
            return Ok(turn);
        }
        let is_wary = self.last_refusal.lock().is_some_and(|at| at.elapsed() < WARY);
        if !is_wary && let Ok(Ok(turn)) = timeout(TIMEOUT, self.turns.clone().acquire_owned()).await {
            return Ok(turn);
        }
        *self.last_refusal.lock() = Some(Instant::now());
        Err(Problem::new(
            Code::OVERLOADED,
            "The router has more requests than it can serve, and did not look at this one.",
            "Wait a moment, and send the same request again.",
            Retry::SameId,
        ))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_burst_waits_and_lasting_load_is_refused_at_once() {
        let turnstile = LoadShedder::new(1);
        let first = turnstile.pass().await.unwrap();
        let (second, ()) = tokio::join!(turnstile.pass(), async { drop(first) });
        let second = second.unwrap();

        assert_eq!(turnstile.pass().await.unwrap_err().code, Code::OVERLOADED);
        assert!(turnstile.pass().now_or_never().is_some_and(|passed| passed.is_err()));
        drop(second);
        assert!(turnstile.pass().now_or_never().is_some_and(|passed| passed.is_ok()));
    }
}
