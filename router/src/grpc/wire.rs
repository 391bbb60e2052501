//! From Skillet's own types to `skillet.v1` messages.

use std::time::Duration;

use jiff::Timestamp;
use skillet_engine::{Ending, Outcome, Phase, Pin, Record};
use skillet_proto::v1;
use skillet_skill::{Manifest, Problem, Retry, arguments::Repair};

pub(super) fn invocation(record: Record, replayed: bool) -> v1::Invocation {
    let Record { call, attempts, phase, .. } = record;
    let by_phase = match phase {
        Phase::Queued => v1::Invocation { state: v1::State::Queued.into(), ..Default::default() },
        Phase::Running(_) => v1::Invocation { state: v1::State::Running.into(), ..Default::default() },
        Phase::Finished(outcome) => finished(*outcome),
    };
    v1::Invocation {
        invocation_id: call.id.to_string(),
        request_id: call.request_id,
        route_id: call.route_id.unwrap_or_default(),
        skill: call.pin.name.to_string(),
        version: call.pin.version.to_string(),
        repairs: repairs(call.repairs),
        accepted_at: Some(timestamp(call.accepted_at)),
        replayed,
        attempts,
        ..by_phase
    }
}

/// The fields that an outcome decides.
pub fn finished(outcome: Outcome) -> v1::Invocation {
    let state = match &outcome.ending {
        Ending::Succeeded { .. } => v1::State::Succeeded,
        Ending::Failed(_) => v1::State::Failed,
        Ending::NeedsInput(_) => v1::State::NeedsInput,
        Ending::Cancelled => v1::State::Cancelled,
    };
    let mut invocation = v1::Invocation {
        state: state.into(),
        problem: outcome.ending.problem().map(problem),
        finished_at: Some(timestamp(outcome.finished_at)),
        usage: outcome.usage.map(|usage| v1::Usage {
            fuel: usage.fuel,
            peak_memory_bytes: usage.peak_memory_bytes,
            queue_wait: duration(Duration::from_micros(usage.queue_wait_micros)),
            run_time: duration(Duration::from_micros(usage.run_micros)),
        }),
        logs: outcome.logs,
        ..Default::default()
    };
    if let Ending::Succeeded { output, summary } = outcome.ending {
        invocation.output_json = output.json.as_str().into();
        invocation.summary = summary;
        invocation.shortened = output.shortened.map(|shortened| v1::Shortened {
            total_bytes: shortened.whole.bytes,
            cuts: shortened
                .cuts
                .into_iter()
                .map(|cut| v1::Cut { path: cut.path, shown: cut.shown, total: cut.total })
                .collect(),
        });
    }
    invocation
}

pub fn rejected(request_id: String, why: Problem) -> v1::Invocation {
    v1::Invocation {
        request_id,
        state: v1::State::Rejected.into(),
        problem: Some(problem(why)),
        ..Default::default()
    }
}

pub fn repairs(repairs: Vec<Repair>) -> Vec<v1::Repair> {
    repairs.into_iter().map(|Repair { path, change }| v1::Repair { path, change }).collect()
}

fn problem(Problem { code, message, fix, retry }: Problem) -> v1::Problem {
    let retry = match retry {
        Retry::SameId => v1::Retry::SameId,
        Retry::NewId => v1::Retry::NewId,
        Retry::Never => v1::Retry::Never,
    };
    v1::Problem { code: code.to_string(), message, fix, retry: retry.into() }
}

pub(super) fn skill(manifest: &Manifest) -> v1::Skill {
    let examples = manifest.examples.iter().map(|example| v1::Example {
        input: example.input.clone(),
        arguments_json: example.arguments.as_ref().map(ToString::to_string).unwrap_or_default(),
    });
    v1::Skill {
        input_schema_json: manifest.input_schema.as_value().to_string(),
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
        effects: manifest.effects.as_str().into(),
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

pub(super) fn version(pin: &Pin, published_at: Timestamp, live: bool) -> v1::Version {
    v1::Version {
        version: pin.version.to_string(),
        digest: pin.package.digest().to_string(),
        published_at: Some(timestamp(published_at)),
        live,
    }
}

pub fn duration(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}

pub(super) fn timestamp(at: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: at.as_second(), nanos: at.subsec_nanosecond() }
}
