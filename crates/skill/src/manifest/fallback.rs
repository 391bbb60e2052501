//! The key `fallback`: what is tried, in order, when a skill fails.

use serde_json::Value;

use super::{
    retry::{ErrorFilter, RetryPolicy, Trigger},
    steps::{arguments, error_filter, retry_policy},
};
use crate::{
    Code, Effects, Failure, FailureKind, SkillRef,
    yaml::{Fields, flag, skill, text},
};

#[derive(Debug, Default)]
pub struct FallbackChain {
    pub retry: Option<RetryPolicy>,
    pub degrades: Vec<Degrade>,
    /// The failures for which a ticket is opened.
    pub human: Option<ErrorFilter>,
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

impl FallbackChain {
    /// Whether the `human` fallback takes this failure. Input that was made from an earlier step's output is not the
    /// caller's to correct, so its refusal counts as any other failure.
    pub fn escalates(&self, failure: &Failure) -> bool {
        let as_any_other = || Failure { kind: FailureKind::Permanent, ..failure.clone() };
        self.human.as_ref().is_some_and(|filter| {
            filter.applies_to(failure)
                || (failure.input_came_from_a_step && filter.applies_to(&as_any_other()))
        })
    }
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
                Trigger::Step(name) => {
                    !is_caller_error && failure.within.iter().any(|kind| kind.as_str() == *name)
                }
            }),
        }
    }
}

impl RetryPolicy {
    /// A denied capability is never retried, since it would be denied on every attempt.
    pub fn applies_to(&self, failure: &Failure) -> bool {
        failure.problem.code != Code::CAPABILITY_DENIED && self.on_error.applies_to(failure)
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
        let listed = error_filter(entry);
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
    let policy = retry_policy(entry, on_error);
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
