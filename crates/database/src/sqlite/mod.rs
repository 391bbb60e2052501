//! Runs each query on SQLite in a child process, which has a memory limit and is killed when its time is up.

mod arithmetic;
mod child;
mod operands;
mod schema;
mod syntax;
#[cfg(test)]
mod tests;
mod types;
mod values;

use std::{fs::Permissions, io, os::unix::fs::PermissionsExt, path::PathBuf, pin::pin, sync::LazyLock};

use anyhow::ensure;
pub use child::SqliteQuery;
use skillet_isolate::{JobError, Pool};
use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    net::UnixListener,
    time::{Instant, timeout_at},
};

use self::child::COMMIT_GRACE;
use crate::{Query, QueryError, Result, query::Rows};

/// Queries can run for a long time, so they share no processes with templates and schemas.
static PROCESSES: LazyLock<Pool> = LazyLock::new(|| Pool::new(8, 4));

pub(crate) struct File {
    path: PathBuf,
    writable: bool,
}

/// A socket on which the child asks for permission to commit. Until the parent answers, killing the child changes
/// nothing.
struct CommitGate {
    listener: UnixListener,
    path: PathBuf,
    _folder: TempDir,
}

impl File {
    pub fn new(location: &str) -> anyhow::Result<Self> {
        let read_only = location.strip_suffix("?mode=ro");
        let path = PathBuf::from(read_only.unwrap_or(location));
        ensure!(path.is_file(), "there is no file at {}", path.display());
        Ok(Self { path: path.canonicalize()?, writable: read_only.is_none() })
    }

    pub async fn run(&self, mut query: Query) -> Result<Rows> {
        let deadline = Instant::now() + query.timeout;
        let unavailable =
            |error: io::Error| QueryError::Unavailable(format!("a temporary socket failed: {error}"));
        let gate =
            (query.may_write && self.writable).then(CommitGate::new).transpose().map_err(unavailable)?;
        let slot = timeout_at(deadline, PROCESSES.slot(&query.skill)).await?;
        let lease = query.lease.take();
        let mut running = pin!(slot.run(SqliteQuery {
            path: self.path.clone(),
            writable: self.writable,
            query: Query { timeout: deadline.saturating_duration_since(Instant::now()), ..query },
            commit_gate: gate.as_ref().map(|gate| gate.path.clone()),
        }));
        let commit_requested = async {
            let Some(gate) = &gate else { return std::future::pending().await };
            let (child, _) = gate.listener.accept().await?;
            if let Some(lease) = lease {
                lease.confirm().await;
            }
            Ok(child)
        };
        let mut child = tokio::select! {
            ended = &mut running => return ended?,
            () = tokio::time::sleep_until(deadline) => return Err(QueryError::TimedOut),
            child = commit_requested => child.map_err(unavailable)?,
        };
        child.write_u8(1).await.map_err(unavailable)?;
        match timeout_at(deadline + COMMIT_GRACE, running).await {
            Ok(Ok(rows)) => rows,
            Ok(Err(stopped)) => Err(QueryError::Unconfirmed(format!("the commit {stopped}"))),
            Err(_) => Err(QueryError::Unconfirmed("the commit did not end in time".into())),
        }
    }
}

impl CommitGate {
    fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
        let path = folder.path().join("commit");
        Ok(Self { listener: UnixListener::bind(&path)?, path, _folder: folder })
    }
}

impl From<JobError> for QueryError {
    fn from(stopped: JobError) -> Self {
        match stopped {
            JobError::TooSlow => Self::TimedOut,
            JobError::TooLarge => Self::OutOfMemory,
            JobError::Unavailable(error) => Self::Unavailable(error.to_string()),
        }
    }
}
