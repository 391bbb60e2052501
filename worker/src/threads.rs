//! The threads that guests run on. One that keeps the processor busy moves to threads of a lower priority, so that
//! quick calls do not wait for its time slices.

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

/// Of running, not of waiting.
const TIME_IN_FRONT: Duration = Duration::from_millis(20);

/// Apart from the worker's own thread, so busy guests cannot delay keep-alives or results.
pub(crate) struct Threads {
    pub front: Handle,
    back: Handle,
    _stop: DropGuard,
}

impl Threads {
    pub fn start() -> io::Result<Self> {
        let stop = CancellationToken::new();
        let start = |builder: &mut Builder| {
            let (runtime, stop) = (builder.enable_all().build()?, stop.clone());
            let handle = runtime.handle().clone();
            // A runtime cannot be dropped inside another, so a plain thread owns this one.
            thread::spawn(move || runtime.block_on(stop.cancelled()));
            io::Result::Ok(handle)
        };
        Ok(Self {
            front: start(Builder::new_multi_thread().thread_name("guest"))?,
            back: start(Builder::new_multi_thread().thread_name("busy-guest").on_thread_start(step_back()?))?,
            _stop: stop.drop_guard(),
        })
    }

    /// Runs here until it has had its time, and then at the back. `None` if it panicked there.
    pub async fn share<T: Send + 'static>(
        &self,
        mut run: Pin<Box<impl Future<Output = T> + Send + 'static>>,
    ) -> Option<T> {
        let mut used = Duration::ZERO;
        let in_front = poll_fn(|context| {
            let start = Instant::now();
            let polled = run.as_mut().poll(context).map(Some);
            used += start.elapsed();
            if polled.is_pending() && used > TIME_IN_FRONT { Poll::Ready(None) } else { polled }
        });
        match in_front.await {
            None => AbortOnDropHandle::new(self.back.spawn(run.in_current_span())).await.ok(),
            done => done,
        }
    }
}

/// To a third of the share that this thread has. Only on Linux does a thread have a priority of its own.
fn step_back() -> io::Result<impl Fn()> {
    let niceness = getpriority_process(None)? + 5;
    Ok(move || {
        if cfg!(target_os = "linux") {
            let _ = setpriority_process(None, niceness);
        }
    })
}
