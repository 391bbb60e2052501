//! Which workers are live, and what each was granted. An entry expires unless its worker renews it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use skillet_skill::{Grant, Name};

use crate::{
    Result, layout,
    stream::{Stream, document, encode},
};

const FORMAT: u32 = 1;

#[derive(Clone)]
pub struct WorkerDirectory(pub(crate) Stream);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerInfo {
    format: u32,
    /// A name that is never used twice, and is safe in a subject.
    pub name: String,
    pub pool: Name,
    /// The names of the worker's grants, with no path, URL or value.
    grants: BTreeSet<String>,
    /// The ids of the keys with which the worker can decrypt end users' tokens.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub credential_keys: BTreeSet<String>,
}

impl WorkerInfo {
    pub fn new(pool: Name, grants: &BTreeSet<Grant>) -> Self {
        let name =
            format!("{pool}-{}-{}", std::process::id(), &uuid::Uuid::new_v4().simple().to_string()[..8]);
        let grants = grants.iter().map(Grant::to_string).collect();
        Self { format: FORMAT, name, pool, grants, credential_keys: BTreeSet::new() }
    }

    pub fn lacks(&self, needs: &BTreeSet<Grant>) -> Vec<Grant> {
        needs.iter().filter(|grant| !self.grants.contains(&grant.to_string())).cloned().collect()
    }

    fn key(&self) -> String {
        format!("{}.{}", self.pool, self.name)
    }
}

impl WorkerDirectory {
    pub const RENEWAL: Duration = Duration::from_secs(layout::WORKER_INFO_LIFETIME.as_secs() / 3);

    pub async fn renew(&self, worker: &WorkerInfo) -> Result<()> {
        self.0.write(worker.key(), encode(worker)).await.map(drop)
    }

    pub async fn leave(&self, worker: &WorkerInfo) -> Result<()> {
        self.0.purge(worker.key()).await
    }

    /// The live workers of a pool, ordered by name.
    pub async fn of_pool(&self, pool: &Name) -> Result<Vec<WorkerInfo>> {
        let messages = self.0.scan(&format!("{pool}.*"), 0, usize::MAX).await?;
        let workers = messages.iter().flat_map(|message| document::<WorkerInfo>(message, FORMAT));
        // A worker that renews its entry during the scan is read twice.
        Ok(BTreeMap::from_iter(workers.map(|worker| (worker.name.clone(), worker))).into_values().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::decode;

    /// Workers and routers of different versions compare grants by this text.
    const FORMAT_1: &str = include_str!("../formats/presence-1.json");

    #[test]
    fn format_1_is_read_and_names_each_grant_as_before() {
        let worker: WorkerInfo = decode("s", FORMAT_1.as_bytes(), FORMAT).unwrap();
        let needs = [
            Grant::Http("https://Example.com:443/".parse().unwrap()),
            Grant::Volume("docs".parse().unwrap()),
            Grant::Secret("KEY".parse().unwrap()),
            Grant::Database("shop".parse().unwrap()),
            Grant::Llm,
        ];
        assert_eq!(WorkerInfo::new(worker.pool.clone(), &needs.into()).grants, worker.grants);
    }
}
