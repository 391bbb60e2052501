//! One caller's session with one server, from its start to the end of its last process.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use skillet_egress::Connector;
use skillet_skill::Failure;
use tokio::{
    sync::SetOnce,
    task::JoinHandle,
    time::{sleep, timeout, timeout_at},
};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

use crate::{
    connection::{Connection, Deadline},
    handshake::Handshake,
    pool::Reusable,
    server::Server,
    tools::KnownTools,
};

/// A start goes on after the call that caused it has timed out, since `npx` may first have to download the server.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(120);
/// How long an HTTP server has to acknowledge the end of its session.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Sessions belong to the process and not to a client, so that every command can end them in one way.
static EXITING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static RUNNING: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

type Started = SetOnce<Result<Connection, Failure>>;

/// Dropping a session closes it.
pub(crate) struct Session {
    pub server: Arc<Server>,
    pub tools: KnownTools,
    started: Arc<Started>,
    task: JoinHandle<()>,
    _stop: DropGuard,
}

/// Closes every session of this process, which is about to exit. Each session bounds its own time for that.
pub async fn close_all() {
    EXITING.cancel();
    RUNNING.close();
    RUNNING.wait().await;
}

impl Session {
    /// Starts the session in the background.
    pub fn start(server: Arc<Server>, connector: Connector, listens: bool) -> Self {
        let (started, stop) = (Arc::new(Started::new()), EXITING.child_token());
        let handshake = Handshake { server: server.clone(), connector, listens, process: None };
        let task = RUNNING.spawn(run(handshake, started.clone(), stop.clone()));
        Self { server, tools: KnownTools::default(), started, task, _stop: stop.drop_guard() }
    }

    pub fn has_started(&self) -> bool {
        self.started.initialized()
    }

    pub async fn connection(&self, deadline: Deadline) -> Result<&Connection, Failure> {
        let started = timeout_at(deadline.at, self.started.wait()).await.map_err(|_| {
            let mut failure = self.server.timed_out("did not finish starting", deadline.limit);
            failure.problem.fix += " If it always starts this slowly, raise the skill's `timeout_seconds`.";
            failure
        })?;
        started.as_ref().map_err(Clone::clone)
    }

    pub async fn close(self) {
        let Self { task, _stop: stop, .. } = self;
        drop(stop);
        let _ = task.await;
    }
}

impl Reusable for Session {
    fn is_usable(&self) -> bool {
        self.started.get().is_none_or(|started| started.as_ref().is_ok_and(Connection::is_usable))
    }
}

async fn run(mut handshake: Handshake, started: Arc<Started>, stop: CancellationToken) {
    let server = handshake.server.clone();
    let opened = tokio::select! {
        opened = Box::pin(handshake.run()) => opened,
        () = sleep(START_TIMEOUT) => Err(server.timed_out("did not finish starting", START_TIMEOUT)),
        () = stop.cancelled() => Err(server.unavailable("was stopped while it was starting")),
    };
    let service = match opened {
        Ok((service, inbox)) => {
            let _ = started.set(Ok(Connection::new(service.peer().clone(), inbox.clone())));
            if let Some(failure) = stop.run_until_cancelled(inbox.broken.wait()).await {
                // What the server last said may be a caller's data, so it is not logged by default.
                tracing::info!(server = %server.name, "an MCP session has failed, and the next call will start another");
                tracing::debug!("{}", failure.problem.message);
            }
            Some(service)
        }
        Err(failure) => {
            let _ = started.set(Err(failure.doubted(false)));
            None
        }
    };
    if let Some(process) = handshake.process.take() {
        let is_healthy = started.get().is_some_and(|it| it.as_ref().is_ok_and(Connection::is_usable));
        process.stop(is_healthy).await;
    }
    if let Some(mut service) = service {
        let _ = timeout(CLOSE_TIMEOUT, service.close()).await;
    }
}
