//! Conversions between Skillet's own types and `skillet.v1` messages that several services share.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use skillet_engine::Pin;
use skillet_proto::v1;
use skillet_skill::{Confirmations, Manifest, Name, Problem, Retry, RunLimits, manifest::Condition};

use crate::registry::ResourcePage;

pub fn problem(problem: Problem) -> v1::Problem {
    let Problem { code, message, fix, .. } = problem;
    v1::Problem { code: code.to_string(), message, fix, retry: retry(problem.retry).into() }
}

pub(crate) fn retry(retry: Retry) -> v1::Retry {
    match retry {
        Retry::SameId => v1::Retry::SameId,
        Retry::NewId => v1::Retry::NewId,
        Retry::Never => v1::Retry::Never,
    }
}

/// Leaves `effects` and `confirm` empty, because a manifest alone does not say what a call would inherit.
pub fn skill(manifest: &Manifest) -> v1::Skill {
    let examples = manifest.examples.iter().map(|example| v1::Example {
        input: example.input.clone(),
        arguments_json: text(example.arguments.as_ref()),
        generated: example.generated,
    });
    v1::Skill {
        input_schema_json: manifest.input_schema.to_standard().to_string(),
        output_schema_json: text(manifest.output_schema.as_ref().map(|schema| schema.as_value())),
        examples: examples.collect(),
        ..skill_summary(manifest)
    }
}

/// A skill without its schemas and examples.
pub(crate) fn skill_summary(manifest: &Manifest) -> v1::Skill {
    let RunLimits { fuel, memory_bytes, timeout, .. } = manifest.limits;
    v1::Skill {
        name: manifest.name.to_string(),
        version: manifest.version.to_string(),
        domain: manifest.domain.clone(),
        description: manifest.description.clone(),
        negative_description: manifest.negative_description.clone().unwrap_or_default(),
        internal: manifest.internal,
        pool: manifest.pool.to_string(),
        author: manifest.author.clone().unwrap_or_default(),
        credentials: manifest.credentials.iter().map(ToString::to_string).collect(),
        once: text(manifest.once.as_ref().map(|once| &once.key)),
        settings: manifest.settings.iter().map(ToString::to_string).collect(),
        confirm_conditions: manifest.confirm_condition.iter().map(confirm_condition).collect(),
        limits: Some(v1::Limits { fuel, memory_bytes, timeout: duration(timeout) }),
        ..Default::default()
    }
}

/// Adds what a manifest alone does not say: the effects and confirmation that it inherits, and its files.
pub(crate) fn as_pinned(skill: v1::Skill, pin: &Pin) -> v1::Skill {
    v1::Skill {
        effects: pin.effects.as_str().into(),
        confirm: pin.confirm.as_str().into(),
        has_instructions: pin.package.has_instructions(),
        ..skill
    }
}

/// The expressions of called skills are left out, since the caller may not be allowed to see those skills.
pub fn confirm_conditions(root: &Name, confirmations: &Confirmations) -> Vec<v1::ConfirmCondition> {
    let shown =
        confirmations.conditions.iter().map(|(skill, condition)| match confirm_condition(condition) {
            own if skill == root => own,
            other => v1::ConfirmCondition { when: String::new(), ..other },
        });
    shown.unique().collect()
}

fn confirm_condition(condition: &Condition) -> v1::ConfirmCondition {
    v1::ConfirmCondition { by: condition.by.as_str().into(), when: condition.when.clone() }
}

pub fn resource_page(page: ResourcePage) -> v1::ReadResourceResponse {
    let ResourcePage { data, next_offset, total_bytes, version, resources } = page;
    v1::ReadResourceResponse { data, next_offset, total_bytes, resources, version: version.to_string() }
}

/// Protobuf sends empty text for an absent value.
pub(crate) fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

/// The reverse of [`given`].
pub(crate) fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(crate) fn duration(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}

pub(crate) fn timestamp(at: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: at.as_second(), nanos: at.subsec_nanosecond() }
}

pub fn file(
    skillet_skill::StoredFile { id, name, bytes, media_type }: skillet_skill::StoredFile,
) -> v1::File {
    v1::File { id: id.to_string(), name, bytes, media_type }
}
