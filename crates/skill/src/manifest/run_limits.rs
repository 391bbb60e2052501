//! The keys `timeout_seconds` and `limits`.

use std::time::Duration;

use bytesize::ByteSize;
use serde_json::json;

use crate::{
    limits,
    yaml::{Fields, Parser, cannot_be, seconds, whole_number},
};

/// What one run of a component may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunLimits {
    pub fuel: u64,
    pub memory_bytes: u64,
    pub timeout: Duration,
    /// The bytes that a run may write to `/tmp`.
    pub scratch_bytes: u64,
    pub http_requests: u32,
    /// The total size of the bodies that a run sends and receives.
    pub http_bytes: u64,
    /// The time for one request and its response.
    pub http_timeout: Duration,
}

impl Default for RunLimits {
    fn default() -> Self {
        Self {
            fuel: 2_000_000_000,
            memory_bytes: 64 << 20,
            timeout: Duration::from_secs(10),
            scratch_bytes: 64 << 20,
            http_requests: 100,
            http_bytes: 16 << 20,
            http_timeout: Duration::from_secs(30),
        }
    }
}

/// Gives the limits of one run, and the skill's limit on concurrent calls.
pub(super) fn read(fields: &mut Fields) -> (RunLimits, Option<u32>) {
    let mut limits = RunLimits::default();
    let about = "The time for one attempt. By default 10.";
    fields.set(&mut limits.timeout, "timeout_seconds", seconds().about(about));
    let concurrency = fields.section("limits", "What one run may use.", |section| {
        let about = "About one unit for each instruction. By default 2000000000.";
        section.set(&mut limits.fuel, "fuel", whole_number(1..=i64::MAX).about(about));
        let about = "The HTTP requests that a run may send. By default 100.";
        section.set(&mut limits.http_requests, "http_requests", whole_number(1..=10_000).about(about));
        let about = "The most calls of the skill that one worker runs at a time.";
        let concurrency = section.optional("concurrency", whole_number(1..=1024).about(about));
        let about = "The memory of a run. By default 64MiB.";
        section.set(&mut limits.memory_bytes, "memory", size(64).about(about));
        let about = "What a run may write to /tmp. By default 64MiB.";
        section.set(&mut limits.scratch_bytes, "scratch", size(1).about(about));
        let about = "The total size of the bodies that a run sends and receives. By default 16MiB.";
        section.set(&mut limits.http_bytes, "http_bytes", size(1).about(about));
        let about = "The time for one request and its response. By default 30.";
        section.set(&mut limits.http_timeout, "http_timeout_seconds", seconds().about(about));
        concurrency
    });
    (limits, concurrency.flatten())
}

fn size(least_kib: u64) -> Parser<u64> {
    let fix = format!("Use a size from {least_kib}KiB to 4GiB, with its unit: `64MiB`.");
    Parser::new(json!({"type": ["integer", "string"]}), move |value| {
        let written = value.as_str().map_or_else(|| value.to_string(), Into::into);
        match written.parse::<ByteSize>() {
            Ok(ByteSize(bytes)) if (least_kib << 10..=limits::MEMORY_BYTES).contains(&bytes) => Ok(bytes),
            _ => cannot_be(&written, &fix),
        }
    })
}
