//! Load shedding: bounds the requests that a router works on, so that an overload slows none of those that it admits.
//!
//! A burst waits for permits. Once a request has waited in vain, the load is no burst, and a request that finds no
//! free permit is refused at once.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use skillet_skill::{Code, Problem, Retry};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout},
};

const PERMIT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long after a refusal requests are refused without waiting.
const SHEDDING_PERIOD: Duration = Duration::from_secs(1);

pub struct LoadShedder {
    permits: Arc<Semaphore>,
    last_refusal: Mutex<Option<Instant>>,
}

impl LoadShedder {
    pub fn new(permits: usize) -> Self {
        Self { permits: Semaphore::new(permits).into(), last_refusal: Mutex::default() }
    }

    pub async fn admit(&self) -> Result<OwnedSemaphorePermit, Problem> {
        if let Ok(permit) = self.permits.clone().try_acquire_owned() {
            return Ok(permit);
        }
        let is_shedding = self.last_refusal.lock().is_some_and(|at| at.elapsed() < SHEDDING_PERIOD);
        if !is_shedding
            && let Ok(Ok(permit)) = timeout(PERMIT_TIMEOUT, self.permits.clone().acquire_owned()).await
        {
            return Ok(permit);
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

    #[tokio::test(start_paused = true)]
    async fn a_burst_waits_and_lasting_load_is_refused_at_once() {
        let shedder = LoadShedder::new(1);
        let first = shedder.admit().await.unwrap();
        let (second, ()) = tokio::join!(shedder.admit(), async { drop(first) });
        let second = second.unwrap();

        assert_eq!(shedder.admit().await.unwrap_err().code, Code::OVERLOADED);
        assert!(shedder.admit().now_or_never().is_some_and(|admitted| admitted.is_err()));
        drop(second);
        assert!(shedder.admit().now_or_never().is_some_and(|admitted| admitted.is_ok()));
    }
}
