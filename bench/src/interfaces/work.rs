//! What each request of a measurement asks for.

use std::sync::Arc;

use serde::Serialize;

#[derive(Clone, Serialize)]
#[serde(tag = "operation", rename_all = "snake_case")]
pub enum Work {
    Invoke { bytes: usize },
    Route { queries: Arc<[String]>, context: String },
}
