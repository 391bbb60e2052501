//! Conversions between Skillet's own types and `skillet.v1` messages that several services share.

use std::time::Duration;

use jiff::Timestamp;
use skillet_proto::v1;
use skillet_skill::{Manifest, Problem, Retry};

use crate::{problems::invalid, registry::ResourcePage};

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
        ..skill_summary(manifest)
    }
}

/// A skill without its schemas and examples.
pub(super) fn skill_summary(manifest: &Manifest) -> v1::Skill {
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

pub fn resource_page(page: ResourcePage) -> v1::ReadResourceResponse {
    let ResourcePage { data, next_offset, total_bytes, version, resources } = page;
    v1::ReadResourceResponse { data, next_offset, total_bytes, resources, version: version.to_string() }
}

/// Protobuf sends empty text for an absent value.
pub(super) fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

/// Reads an optional time from a request.
pub(super) fn moment(
    field: &str,
    at: Option<prost_types::Timestamp>,
    otherwise: Timestamp,
) -> Result<Timestamp, Problem> {
    let out_of_range =
        |_| invalid(format!("`{field}` is out of range."), "Give a time between the years 1 and 9999.");
    at.map_or(Ok(otherwise), |at| Timestamp::new(at.seconds, at.nanos).map_err(out_of_range))
}

pub(super) fn duration(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}

pub(super) fn timestamp(at: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: at.as_second(), nanos: at.subsec_nanosecond() }
}
