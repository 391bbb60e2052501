//! Collects the rows of a query, within the limits on an output.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillet_skill::limits;

use crate::QueryError;

/// The limit on the rows' JSON, which leaves room in the output for the column names.
const MAX_BYTES: usize = limits::OUTPUT_BYTES - (256 << 10);

/// The answer to a query, gathered as JSON text.
#[derive(Deserialize, Serialize)]
pub struct Rows {
    columns: Vec<String>,
    text: String,
    count: usize,
    max_rows: usize,
    truncated: bool,
    pub affected: Option<u64>,
}

impl Rows {
    pub fn new<'a>(columns: impl Iterator<Item = &'a str>, max_rows: usize) -> Result<Self, QueryError> {
        let columns: Vec<String> = columns.map(Into::into).collect();
        let mut seen = HashSet::new();
        if let Some(twice) = columns.iter().find(|name| !seen.insert(*name)) {
            return Err(QueryError::Refused(format!("two columns are named `{twice}`; rename one with AS")));
        }
        Ok(Self { columns, text: String::new(), count: 0, max_rows, truncated: false, affected: None })
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Records that the query has one more row, and returns whether there is room to `push` it.
    pub fn admit(&mut self) -> bool {
        self.truncated = self.count == self.max_rows;
        !self.truncated
    }

    /// Appends a row, given as the text of a JSON object.
    pub fn push(&mut self, row: &str) -> Result<(), QueryError> {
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
