//! One statement to run, with its parameters and limits.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use skillet_skill::Lease;

pub struct Query {
    /// The skill that sends the query. Each skill gets only a share of the processes that run SQLite.
    pub skill: String,
    pub sql: String,
    pub params: Vec<Value>,
    pub max_rows: usize,
    pub may_write: bool,
    pub timeout: Duration,
    /// Set for irreversible work, which commits only while the worker holds its lease.
    pub lease: Option<Arc<dyn Lease>>,
}

impl Query {
    /// Returns once this worker may still commit.
    pub(crate) async fn confirm_lease(&self) {
        if let Some(lease) = &self.lease {
            lease.confirm().await;
        }
    }
}
