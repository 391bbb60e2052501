//! What a skill asks of its worker: `dependencies`, `limits` and `timeout_seconds`.

use std::{collections::BTreeSet, str::FromStr};

use bytesize::ByteSize;
use serde_json::Value;

use super::{
    RunLimits,
    fields::{Fields, Wrong, name, seconds, whole_number, words, wrong},
};
use crate::{Grant, limits, text::clip};

#[derive(Default)]
pub(super) struct Dependencies {
    pub all: BTreeSet<Grant>,
    pub optional: BTreeSet<Grant>,
}

pub(super) fn dependencies(fields: &mut Fields) -> Dependencies {
    let volume = |word: String| match name(word.into())? {
        name if name.as_str() == "tmp" => {
            wrong("`tmp` is every run's own scratch folder", "Remove it, or rename the volume.")
        }
        name => Ok(Grant::Volume(name)),
    };
    let read = |section: &mut Fields| {
        let mut required = origins_and_secrets(section);
        required.extend(each(section, "volumes", volume));
        required.extend(each(section, "databases", |word| name(word.into()).map(Grant::Database)));
        let optional = &section.section("optional", origins_and_secrets).unwrap_or_default() - &required;
        Dependencies { all: &required | &optional, optional }
    };
    fields.section("dependencies", read).unwrap_or_default()
}

fn origins_and_secrets(section: &mut Fields) -> BTreeSet<Grant> {
    let origins = each(section, "http", |word| parsed(&word).map(Grant::Http));
    &origins | &each(section, "secrets", |word| parsed(&word).map(Grant::Secret))
}

fn each(
    section: &mut Fields,
    key: &'static str,
    read: impl Fn(String) -> Result<Grant, Wrong>,
) -> BTreeSet<Grant> {
    section.optional(key, |value| words(value)?.into_iter().map(read).collect()).unwrap_or_default()
}

/// The limits of one run, and the skill's limit on calls at a time.
pub(super) fn limits(fields: &mut Fields) -> (RunLimits, Option<u32>) {
    let usual = RunLimits::default();
    let timeout = fields.optional("timeout_seconds", seconds).unwrap_or(usual.timeout);
    let read = |section: &mut Fields| {
        let mut count = |key, most| section.optional(key, |value| whole_number(&value, 1, most));
        let (fuel, requests) = (count("fuel", i64::MAX), count("http_requests", 10_000));
        let concurrency = count("concurrency", 1024).map(|calls| calls as u32);
        let limits = RunLimits {
            timeout,
            fuel: fuel.map_or(usual.fuel, |fuel| fuel as u64),
            http_requests: requests.map_or(usual.http_requests, |requests| requests as u32),
            memory_bytes: section.optional("memory", |value| size(value, 64)).unwrap_or(usual.memory_bytes),
            scratch_bytes: section.optional("scratch", |value| size(value, 1)).unwrap_or(usual.scratch_bytes),
            http_bytes: section.optional("http_bytes", |value| size(value, 1)).unwrap_or(usual.http_bytes),
            http_timeout: section.optional("http_timeout_seconds", seconds).unwrap_or(usual.http_timeout),
        };
        (limits, concurrency)
    };
    fields.section("limits", read).unwrap_or((RunLimits { timeout, ..usual }, None))
}

fn parsed<T: FromStr<Err = &'static str>>(word: &str) -> Result<T, Wrong> {
    word.parse()
        .or_else(|rule| wrong(format!("cannot hold `{}`", clip(word, 80)), format!("For each, {rule}")))
}

fn size(value: Value, least_kib: u64) -> Result<u64, Wrong> {
    let written = value.as_str().map_or_else(|| value.to_string(), Into::into);
    match written.parse::<ByteSize>() {
        Ok(ByteSize(bytes)) if (least_kib << 10..=limits::MEMORY_BYTES).contains(&bytes) => Ok(bytes),
        _ => wrong(
            format!("cannot be {}", clip(&written, 60)),
            format!("Use a size from {least_kib}KiB to 4GiB, with its unit: `64MiB`."),
        ),
    }
}
