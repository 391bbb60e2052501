//! The threads that guests run on. A guest that keeps the processor busy moves to threads of a lower priority, so that
//! quick calls do not wait for that guest's time slices.

use std::{
    future::poll_fn,
    io,
    pin::Pin,
    task::Poll,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{getpriority_process, setpriority_process};
use tokio::runtime::{Builder, Handle};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};
use tracing::Instrument;

/// Poll time after which a guest moves to the low-priority runtime.
const BUSY_AFTER: Duration = Duration::from_millis(20);

/// Guests run apart from the worker's own thread, so that they cannot delay keep-alives or results.
pub(crate) struct GuestThreads {
    pub normal: Handle,
    low_priority: Handle,
    _stop: DropGuard,
}

impl GuestThreads {
    pub fn start() -> io::Result<Self> {
        let stop = CancellationToken::new();
        let start = |builder: &mut Builder| {
            let runtime = builder.enable_all().build()?;
            let stop = stop.clone();
            let handle = runtime.handle().clone();
            // A runtime cannot be dropped inside another, so a plain thread owns this one.
            thread::spawn(move || runtime.block_on(stop.cancelled()));
            io::Result::Ok(handle)
        };
        Ok(Self {
            normal: start(Builder::new_multi_thread().thread_name("guest"))?,
            low_priority: start(
                Builder::new_multi_thread().thread_name("busy-guest").on_thread_start(lower_priority()?),
            )?,
            _stop: stop.drop_guard(),
        })
    }

    /// Runs guests on the test's own runtime, whose clock can be paused.
    #[cfg(test)]
    pub fn current() -> Self {
        let stop = CancellationToken::new().drop_guard();
        Self { normal: Handle::current(), low_priority: Handle::current(), _stop: stop }
    }

    /// Polls `run` on this thread for [`BUSY_AFTER`], and then on the low-priority threads. `None` if it panicked there.
    pub async fn demote_if_busy<T: Send + 'static>(
        &self,
        mut run: Pin<Box<impl Future<Output = T> + Send + 'static>>,
    ) -> Option<T> {
        let mut used = Duration::ZERO;
        let at_normal_priority = poll_fn(|context| {
            let start = Instant::now();
            let polled = run.as_mut().poll(context).map(Some);
            used += start.elapsed();
            if polled.is_pending() && used > BUSY_AFTER { Poll::Ready(None) } else { polled }
        });
        match at_normal_priority.await {
            None => AbortOnDropHandle::new(self.low_priority.spawn(run.in_current_span())).await.ok(),
            done => done,
        }
    }
}

/// Returns a hook that cuts a new thread's share of the processor to a third.
/// Only on Linux does a thread have a priority of its own.
fn lower_priority() -> io::Result<impl Fn()> {
    let niceness = getpriority_process(None)? + 5;
    Ok(move || {
        if cfg!(target_os = "linux") {
            let _ = setpriority_process(None, niceness);
        }
    })
}
