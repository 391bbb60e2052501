//! The key `fallback`: what is tried, in order, when a skill fails.

use std::time::Duration;

use serde_json::Value;

use super::steps::{StepType, arguments};
use crate::{
    Code, Effects, Failure, FailureKind, SkillRef, limits,
    text::{clip, nearest},
    yaml::{Fields, Invalid, flag, invalid, seconds, skill, text, whole_number, words},
};

#[derive(Debug, Default)]
pub struct FallbackChain {
    pub retry: Option<RetryPolicy>,
    pub degrades: Vec<Degrade>,
    /// The failures for which a ticket is opened.
    pub human: Option<ErrorFilter>,
}

#[derive(Debug)]
pub struct RetryPolicy {
    /// The number of attempts, including the first.
    pub max_attempts: u32,
    pub backoff: Duration,
    pub max_backoff: Duration,
    pub on_error: ErrorFilter,
}

/// Another skill that runs in place of the one that failed.
#[derive(Debug)]
pub struct Degrade {
    pub action: SkillRef,
    pub message: Option<String>,
    /// If this is absent, the other skill gets each of the caller's arguments that it declares.
    pub arguments: Option<Value>,
    pub on_error: ErrorFilter,
}

/// The failures that a fallback applies to.
#[derive(Debug)]
pub enum ErrorFilter {
    Transient,
    /// Every failure except invalid or missing input, which only the caller can correct.
    AllButCallerErrors,
    Listed(Vec<Trigger>),
}

#[derive(Debug)]
pub enum Trigger {
    Code(Code),
    Step(StepType),
}

impl ErrorFilter {
    pub fn applies_to(&self, failure: &Failure) -> bool {
        let is_caller_error = matches!(failure.kind, FailureKind::InvalidInput | FailureKind::NeedsInput);
        // `on_error` cannot list a code that a skill defines, so such a failure matches the default code of its kind.
        let is_built_in = Code::BUILT_IN.contains(&failure.problem.code.as_str());
        let code = if is_built_in { failure.problem.code.clone() } else { failure.kind.defaults().0 };
        match self {
            Self::Transient => failure.kind == FailureKind::Transient,
            Self::AllButCallerErrors => !is_caller_error,
            Self::Listed(triggers) => triggers.iter().any(|trigger| match trigger {
                Trigger::Code(listed) => {
                    *listed == code || (*listed == Code::NETWORK_TIMEOUT && failure.network_timeout)
                }
                Trigger::Step(kind) => !is_caller_error && failure.within.contains(kind),
            }),
        }
    }
}

impl RetryPolicy {
    /// A denied capability is never retried, since it would be denied on every attempt.
    pub fn applies_to(&self, failure: &Failure) -> bool {
        failure.problem.code != Code::CAPABILITY_DENIED && self.on_error.applies_to(failure)
    }

    /// The exponential backoff after `failures` failed attempts. `jitter`, from 0 to 1, takes up to half of it off.
    pub fn pause(&self, failures: u32, jitter: f64) -> Duration {
        let doubled = self.backoff.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.max_backoff).mul_f64(1.0 - jitter / 2.0)
    }
}

/// The variants are in the order in which a manifest must list them.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum FallbackType {
    Retry,
    Degrade,
    Human,
}

const TYPES: [(&str, FallbackType, &str); 3] = [
    ("retry", FallbackType::Retry, "Runs the skill again, with exponential backoff."),
    ("degrade", FallbackType::Degrade, "Runs another skill in its place."),
    ("human", FallbackType::Human, "Opens a ticket for a person."),
];

pub(super) fn read(fields: &mut Fields, effects: Effects) -> FallbackChain {
    let mut chain = FallbackChain::default();
    let mut previous = None;
    let about = "What to do when the skill fails: one `retry`, then each `degrade`, then one `human`.";
    fields.each("fallback", "Fallback", about, |entry| {
        let Some(kind) = entry.tag("type", &TYPES) else {
            entry.ignore_unread();
            return None;
        };
        let may_follow = |last| last < kind || (last == kind && kind == FallbackType::Degrade);
        if !previous.replace(kind).is_none_or(may_follow) {
            let fix = "List one `retry`, then each `degrade`, then one `human`.";
            entry.report("type", "is out of order, or repeated", fix);
        }
        let triggers = words().and_then(|words| words.iter().map(|word| trigger(word)).collect());
        let listed = entry
            .optional("on_error", triggers.about("The problem codes and step types that it applies to."));
        let listed = listed.filter(|triggers: &Vec<Trigger>| !triggers.is_empty()).map(ErrorFilter::Listed);
        match kind {
            FallbackType::Retry => {
                chain.retry = retry(entry, effects, listed.unwrap_or(ErrorFilter::Transient));
            }
            FallbackType::Degrade => {
                let degrade = degrade(entry, listed.unwrap_or(ErrorFilter::AllButCallerErrors))?;
                // The journal names a degrade by its skill, so two with the same skill would share one entry.
                if chain.degrades.iter().any(|earlier| earlier.action == degrade.action) {
                    entry.report("action", "is that of an earlier degrade", "Name each skill once.");
                }
                chain.degrades.push(degrade);
            }
            FallbackType::Human => chain.human = Some(listed.unwrap_or(ErrorFilter::AllButCallerErrors)),
        }
        Some(())
    });
    chain
}

/// Gives `None` for irreversible work, which is never retried.
fn retry(entry: &mut Fields, effects: Effects, on_error: ErrorFilter) -> Option<RetryPolicy> {
    let about = "If true, an irreversible skill may have this entry, and ignores it.";
    let when_safe = entry.optional("when_safe", flag().about(about)).unwrap_or_default();
    if effects == Effects::Irreversible && !when_safe {
        let fix = "Remove the retry, or make the work safe to repeat and use `effects: idempotent`.";
        entry.report("type", "irreversible work cannot be retried", fix);
    }
    let about = "The number of attempts, including the first. By default 3.";
    let attempts =
        entry.optional("max_attempts", whole_number(1..=limits::RETRY_ATTEMPTS.into()).about(about));
    let about = "The first pause, which doubles after each attempt. By default 0.5.";
    let backoff =
        entry.optional("backoff_seconds", seconds().about(about)).unwrap_or(Duration::from_millis(500));
    let max_backoff =
        entry.optional("max_backoff_seconds", seconds().about("The longest pause. By default 30."));
    let max_backoff = max_backoff.unwrap_or(backoff.max(Duration::from_secs(30)));
    let policy = RetryPolicy { max_attempts: attempts.unwrap_or(3), backoff, max_backoff, on_error };
    (effects != Effects::Irreversible).then_some(policy)
}

fn degrade(entry: &mut Fields, on_error: ErrorFilter) -> Option<Degrade> {
    let action =
        entry.required("action", "another_skill", skill().about("The other skill: NAME, or NAME@VERSION."));
    let sentence = text().with("maxLength", 200).ensure(
        |message| message.chars().count() <= 200,
        "is over 200 characters",
        "Say it in one sentence.",
    );
    let message = entry.optional("message", sentence.about("Tells the caller what it got instead."));
    let arguments = entry.optional("arguments", arguments());
    Some(Degrade { action: action?, message, arguments, on_error })
}

fn trigger(word: &str) -> Result<Trigger, Invalid> {
    if let Some((_, kind, _)) = StepType::ALL.iter().find(|(name, ..)| name.eq_ignore_ascii_case(word)) {
        return Ok(Trigger::Step(*kind));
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
