//! Reads a step's `retry` and `verify`. A `retry` fallback has the same keys as a step's `retry`.

use std::time::Duration;

use serde_json::json;

use super::{StepType, Verify, config::arguments};
use crate::{
    Code, Effects, limits,
    manifest::retry::{ErrorFilter, RetryPolicy, Trigger},
    text::{clip, duration, nearest},
    yaml::{Fields, Invalid, Parser, cannot_be, invalid, seconds, skill, whole_number, words},
};

const DEFAULT_SETTLING_TIME: Duration = Duration::from_secs(30);
const MAX_SETTLING_TIME: Duration = Duration::from_secs(24 * 3600);

/// `effects` are the step's own. [`crate::Plan::check`] judges those of a called skill.
pub(super) fn step_retry(step: &mut Fields, kind: StepType, effects: Option<Effects>) -> Option<RetryPolicy> {
    let about = "Runs the step again if it fails. The step must be safe to repeat.";
    let policy = step.section("retry", about, |section| {
        let on_error = error_filter(section).unwrap_or(ErrorFilter::Transient);
        retry_policy(section, on_error)
    })?;
    if kind.is_group() {
        step.report("retry", "cannot repeat a group of steps", "Put it on the steps inside the group.");
    } else if effects == Some(Effects::Irreversible) {
        let fix =
            "Remove it. If the step is safe to repeat, give it `effects: none` or `effects: idempotent`.";
        step.report("retry", "an irreversible step cannot be retried", fix);
    }
    Some(policy)
}

pub(super) fn verify(step: &mut Fields, kind: StepType, effects: Option<Effects>) -> Option<Verify> {
    let about = "The skill that finds out whether this irreversible step took effect, when that is in doubt.";
    let verify = step.section("verify", about, |section| {
        let about = "A skill with no effects. It returns `{done: true, output: …}` or `{done: false}`.";
        let skill = section.required("skill", "refund_status", skill().about(about));
        let about = "How long the other system may take to finish the work, such as `2m`. By default 30s.";
        let after = section.optional("after", settling_time().about(about)).unwrap_or(DEFAULT_SETTLING_TIME);
        let arguments = section.optional("arguments", arguments()).unwrap_or(json!({}));
        Some(Verify { skill: skill?, after, arguments })
    })??;
    if kind.is_group() {
        step.report("verify", "cannot verify a group of steps", "Put it on the irreversible step inside.");
    } else if kind != StepType::Skill && effects != Some(Effects::Irreversible) {
        let fix = "Remove it, or give the step `effects: irreversible`.";
        step.report("verify", "only an irreversible step can be in doubt", fix);
    }
    Some(verify)
}

/// Reads `on_error`. `None` if it lists nothing.
pub(crate) fn error_filter(entry: &mut Fields) -> Option<ErrorFilter> {
    let triggers = words().and_then(|words| words.iter().map(|word| trigger(word)).collect());
    let listed =
        entry.optional("on_error", triggers.about("The problem codes and step types that it applies to."));
    listed.filter(|triggers: &Vec<Trigger>| !triggers.is_empty()).map(ErrorFilter::Listed)
}

pub(crate) fn retry_policy(entry: &mut Fields, on_error: ErrorFilter) -> RetryPolicy {
    let about = "The number of attempts, including the first. By default 3.";
    let attempts =
        entry.optional("max_attempts", whole_number(1..=limits::RETRY_ATTEMPTS.into()).about(about));
    let about = "The first pause, which doubles after each attempt. By default 0.5.";
    let backoff =
        entry.optional("backoff_seconds", seconds().about(about)).unwrap_or(Duration::from_millis(500));
    let max_backoff =
        entry.optional("max_backoff_seconds", seconds().about("The longest pause. By default 30."));
    let max_backoff = max_backoff.unwrap_or(backoff.max(Duration::from_secs(30)));
    RetryPolicy { max_attempts: attempts.unwrap_or(3), backoff, max_backoff, on_error }
}

fn trigger(word: &str) -> Result<Trigger, Invalid> {
    if let Some((_, kind, _)) = StepType::ALL.iter().find(|(name, ..)| name.eq_ignore_ascii_case(word)) {
        return Ok(Trigger::Step(kind.as_str()));
    }
    if let Some(code) = Code::parse(word).filter(|code| Code::BUILT_IN.contains(&code.as_str())) {
        return Ok(Trigger::Code(code));
    }
    let known = Code::BUILT_IN.iter().copied().chain(StepType::ALL.iter().map(|(name, ..)| *name));
    let fix = match nearest(word, known).first() {
        Some(near) => format!("Did you mean `{near}`?"),
        None => "List Skillet's own problem codes, step types or `network_timeout`.".into(),
    };
    invalid(format!("`{}` is no problem code or step type", clip(word, 60)), fix)
}

fn settling_time() -> Parser<Duration> {
    Parser::new(json!({"type": ["string", "number"]}), |value| {
        let written = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
        let time = duration(&written).ok().filter(|time| *time <= MAX_SETTLING_TIME);
        time.map_or_else(|| cannot_be(&written, "Write a time such as 30s or 5m, up to 24h."), Ok)
    })
}
