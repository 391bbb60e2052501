//! One statement to run, and the rows that it returns, within the limits on an output.

use std::{sync::Arc, time::Duration};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillet_skill::{Lease, limits};

use crate::{QueryError, Result};

/// The limit on the rows' JSON, which leaves room in the output for the column names.
const MAX_BYTES: usize = limits::OUTPUT_BYTES - (256 << 10);

#[derive(Deserialize, Serialize)]
pub struct Query {
    /// The skill that sends the query. Each skill gets only a share of the processes that run SQLite.
    pub skill: String,
    pub sql: String,
    pub params: Vec<Value>,
    pub max_rows: usize,
    pub may_write: bool,
    pub timeout: Duration,
    /// Set for irreversible work, which commits only while the worker holds its lease.
    #[serde(skip)]
    pub lease: Option<Arc<dyn Lease>>,
}

/// The answer to a query, gathered as JSON text.
#[derive(Deserialize, Serialize)]
pub struct Rows {
    pub columns: Vec<String>,
    text: String,
    count: usize,
    max_rows: usize,
    truncated: bool,
    pub affected: Option<u64>,
}

impl Rows {
    pub fn new<'a>(columns: impl Iterator<Item = &'a str>, max_rows: usize) -> Result<Self> {
        let columns: Vec<String> = columns.map(Into::into).collect();
        if let Some(twice) = columns.iter().duplicates().next() {
            return Err(QueryError::Refused(format!("two columns are named `{twice}`; rename one with AS")));
        }
        Ok(Self { columns, text: String::new(), count: 0, max_rows, truncated: false, affected: None })
    }

    /// Records that the query has one more row, and returns whether there is room to `push` it.
    pub fn admit(&mut self) -> bool {
        self.truncated = self.count == self.max_rows;
        !self.truncated
    }

    /// Appends a row, given as the text of a JSON object.
    pub fn push(&mut self, row: &str) -> Result<()> {
        if self.text.len() + row.len() > MAX_BYTES
            || (self.count + 1) * (self.columns.len() + 1) > limits::JSON_VALUES * 9 / 10
        {
            return Err(QueryError::TooLarge);
        }
        self.text.extend([if self.count == 0 { "" } else { "," }, row]);
        self.count += 1;
        Ok(())
    }

    pub fn into_json(self) -> Vec<u8> {
        let Self { columns, text, count, max_rows, truncated, affected } = self;
        let (columns, affected) = (json!(columns), json!(affected));
        format!(r#"{{"row_count":{count},"truncated":{truncated},"max_rows":{max_rows},"rows_affected":{affected},"columns":{columns},"rows":[{text}]}}"#).into_bytes()
    }
}
