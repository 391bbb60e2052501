//! Decides which failed requests are sent again, and for how long.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use skillet_skill::{Code, Problem};
use tokio::time::Instant;
use tonic::Status;

use crate::client::Client;

/// The delay is constant, so that a caller with a timeout of a few seconds never overshoots it by much.
const BACKOFF: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(250)).without_max_times();
/// A connection that is accepted and then closed within this time counts as a hang-up.
const HANG_UP_TIME: Duration = Duration::from_secs(1);
/// This many hang-ups in a row point to wrong settings, such as plain HTTP to a TLS port, and not to an outage.
const MAX_HANG_UPS: u32 = 4;

struct Failure {
    problem: Problem,
    is_hang_up: bool,
}

impl Client {
    /// Repeats `attempt` while it fails with `UNAVAILABLE`. The retry timeout counts from the first failure, since
    /// an attempt may first have waited a long time for a call's result.
    pub(crate) async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Problem>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let timed_attempt = || {
            let started = Instant::now();
            let response = attempt();
            async move { response.await.map_err(|status| self.failure(status, started)) }
        };
        let mut deadline = None;
        let mut hang_ups = 0;
        let is_retryable = |failure: &Failure| {
            let now = Instant::now();
            hang_ups = if failure.is_hang_up { hang_ups + 1 } else { 0 };
            failure.problem.code == Code::UNAVAILABLE
                && hang_ups < MAX_HANG_UPS
                && now < *deadline.get_or_insert(now + self.retry_timeout)
        };
        timed_attempt.retry(BACKOFF).when(is_retryable).await.map_err(|failure| failure.problem)
    }

    fn failure(&self, status: Status, started: Instant) -> Failure {
        // A refused connection and a router's own report of an outage both have the gRPC code `Unavailable`.
        let is_hang_up = status.code() != tonic::Code::Unavailable && started.elapsed() < HANG_UP_TIME;
        Failure { problem: self.problem(status), is_hang_up }
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, future::ready};

    use tonic::transport::Channel;

    use super::*;

    /// Returns the result and the number of attempts, if the first `failures` attempts fail with `status`.
    async fn run(status: Status, failures: u32) -> (Result<(), Code>, u32) {
        // The channel is lazy, and the attempts never use it.
        let url = "http://127.0.0.1:1";
        let client = Client::over(url, Channel::from_static(url).connect_lazy());
        let attempts = Cell::new(0);
        let attempt = || {
            attempts.set(attempts.get() + 1);
            ready(if attempts.get() > failures { Ok(()) } else { Err(status.clone()) })
        };
        (client.retry(attempt).await.map_err(|problem| problem.code), attempts.get())
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_is_retried_until_it_ends_or_ten_seconds_pass() {
        assert_eq!(run(Status::unavailable("refused"), 20).await, (Ok(()), 21));
        assert_eq!(run(Status::unavailable("refused"), u32::MAX).await, (Err(Code::UNAVAILABLE), 41));
    }

    #[tokio::test(start_paused = true)]
    async fn repeated_hang_ups_end_the_retries_early() {
        assert_eq!(run(Status::unknown("closed"), u32::MAX).await, (Err(Code::UNAVAILABLE), MAX_HANG_UPS));
    }

    #[tokio::test(start_paused = true)]
    async fn any_other_failure_is_not_retried() {
        assert_eq!(run(Status::out_of_range("too long"), 1).await, (Err(Code::REQUEST_TOO_LARGE), 1));
    }
}
