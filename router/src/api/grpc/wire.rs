//! From Skillet's own types to `skillet.v1` messages.

use std::time::Duration;

use jiff::Timestamp;
use skillet_engine::Pin;
use skillet_proto::v1;
use skillet_skill::{Grant, Manifest, Plan, Problem, Retry};
use skillet_store::{Canary, History, WorkerInfo};

use crate::router::invalid;

pub(super) fn problem(Problem { code, message, fix, retry }: Problem) -> v1::Problem {
    let retry = match retry {
        Retry::SameId => v1::Retry::SameId,
        Retry::NewId => v1::Retry::NewId,
        Retry::Never => v1::Retry::Never,
    };
    v1::Problem { code: code.to_string(), message, fix, retry: retry.into() }
}

pub fn skill(manifest: &Manifest) -> v1::Skill {
    let examples = manifest.examples.iter().map(|example| v1::Example {
        input: example.input.clone(),
        arguments_json: example.arguments.as_ref().map(ToString::to_string).unwrap_or_default(),
    });
    v1::Skill {
        input_schema_json: manifest.input_schema.to_standard().to_string(),
        output_schema_json: manifest
            .output_schema
            .as_ref()
            .map(|schema| schema.as_value().to_string())
            .unwrap_or_default(),
        examples: examples.collect(),
        ..skill_outline(manifest)
    }
}

/// Without schemas and examples.
pub(super) fn skill_outline(manifest: &Manifest) -> v1::Skill {
    let limits = manifest.limits;
    v1::Skill {
        name: manifest.name.to_string(),
        version: manifest.version.to_string(),
        domain: manifest.domain.clone(),
        description: manifest.description.clone(),
        negative_description: manifest.negative_description.clone().unwrap_or_default(),
        effects: manifest.min_effects().as_str().into(),
        confirm: manifest.min_confirm().as_str().into(),
        internal: manifest.internal,
        pool: manifest.pool.to_string(),
        author: manifest.author.clone().unwrap_or_default(),
        limits: Some(v1::Limits {
            fuel: limits.fuel,
            memory_bytes: limits.memory_bytes,
            timeout: duration(limits.timeout),
        }),
        ..Default::default()
    }
}

pub(super) fn serving(plan: &Plan, workers: &[WorkerInfo]) -> v1::Serving {
    let needs = plan.needs();
    let lacks: Vec<Vec<Grant>> = workers.iter().map(|worker| worker.lacks(&needs)).collect();
    let needed_grants: Vec<String> = needs.iter().map(Grant::to_string).collect();
    let least = lacks.iter().min_by_key(|missing| missing.len());
    v1::Serving {
        workers: workers.len() as u32,
        able_workers: lacks.iter().filter(|missing| missing.is_empty()).count() as u32,
        missing_grants: least
            .map_or_else(|| needed_grants.clone(), |missing| missing.iter().map(Grant::to_string).collect()),
        needed_grants,
    }
}

pub(super) fn version(history: &History, pin: &Pin) -> v1::Version {
    let canary = history.canary.as_ref().filter(|canary| canary.version == pin.version);
    v1::Version {
        version: pin.version.to_string(),
        digest: pin.package.digest().to_string(),
        published_at: history.versions.get(&pin.version).map(|stored| timestamp(stored.published_at)),
        live: history.live.as_ref() == Some(&pin.version),
        canary: canary.map(|Canary { audience, .. }| v1::Audience {
            percent: f64::from(audience.basis_points) / 100.0,
            callers: audience.callers.iter().cloned().collect(),
        }),
        disabled: history.is_disabled(&pin.version),
        rolled_back: history.rolled_back.contains(&pin.version),
        rollback_target: history.rollback_target() == Some(&pin.version),
        effects: pin.effects.as_str().into(),
        confirm: pin.confirm.as_str().into(),
    }
}

pub(super) fn versions(history: &History) -> Vec<v1::Version> {
    history.versions.values().map(|stored| version(history, &stored.pin)).collect()
}

pub(super) fn displaced(history: &History, changed: bool) -> String {
    history.displaced.as_ref().filter(|_| changed).map(ToString::to_string).unwrap_or_default()
}

/// Protobuf sends empty text for an absent value.
pub(super) fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

pub(super) fn page_size(asked: u32, usual: usize) -> usize {
    if asked == 0 { usual } else { asked.min(1000) as usize }
}

/// For pages that go back from the latest position.
pub(super) fn position(page_token: &str) -> Result<u64, Problem> {
    let malformed = |_| invalid("`page_token` is not one that was given.", "Copy it whole, or leave it out.");
    if page_token.is_empty() { Ok(u64::MAX) } else { page_token.parse().map_err(malformed) }
}

/// For pages that go on from the first position.
pub(super) fn start(page_token: &str) -> Result<u64, Problem> {
    if page_token.is_empty() {
        Ok(0)
    } else {
        position(page_token).map(|position| position.min(u64::MAX - 1))
    }
}

pub(super) fn moment(
    field: &str,
    at: Option<prost_types::Timestamp>,
    otherwise: Timestamp,
) -> Result<Timestamp, Problem> {
    let out_of_range =
        |_| invalid(format!("`{field}` is out of range."), "Give a time between the years 1 and 9999.");
    at.map_or(Ok(otherwise), |at| Timestamp::new(at.seconds, at.nanos).map_err(out_of_range))
}

pub fn duration(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}

pub fn timestamp(at: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: at.as_second(), nanos: at.subsec_nanosecond() }
}
