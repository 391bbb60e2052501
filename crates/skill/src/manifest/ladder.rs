//! `fallback`: what is tried, in order, when a skill fails.

use std::time::Duration;

use serde_json::Value;

use super::{
    Effects, StepType,
    execution::STEP_TYPES,
    fields::{Fields, Wrong, one_of, seconds, skill, text, whole_number, words, wrong},
    steps::arguments,
};
use crate::{
    Code, Failure, FailureKind, SkillRef, limits,
    text::{clip, nearest},
};

#[derive(Debug, Default)]
pub struct Ladder {
    pub retry: Option<Retries>,
    pub degrades: Vec<Degrade>,
    pub human: Option<Filter>,
}

#[derive(Debug)]
pub struct Retries {
    /// The first one included.
    pub max_attempts: u32,
    pub backoff: Duration,
    pub max_backoff: Duration,
    pub on_error: Filter,
}

#[derive(Debug)]
pub struct Degrade {
    pub action: SkillRef,
    pub message: Option<String>,
    /// By default, those of the caller's that the target declares.
    pub arguments: Option<Value>,
    pub on_error: Filter,
}

/// The failures that a rung applies to.
#[derive(Debug)]
pub enum Filter {
    Transient,
    /// All but those that the caller has to mend.
    NotTheCallers,
    Listed(Vec<Trigger>),
}

#[derive(Debug)]
pub enum Trigger {
    Code(Code),
    Step(StepType),
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Rung {
    Retry,
    Degrade,
    Human,
}

impl Filter {
    pub fn applies_to(&self, failure: &Failure) -> bool {
        let callers = matches!(failure.kind, FailureKind::InvalidInput | FailureKind::NeedsInput);
        // A skill's own code cannot be listed, so its failure goes by the code of its kind.
        let own_code = !Code::BUILT_IN.contains(&failure.problem.code.as_str());
        let code = if own_code { failure.kind.defaults().0 } else { failure.problem.code.clone() };
        match self {
            Self::Transient => failure.kind == FailureKind::Transient,
            Self::NotTheCallers => !callers,
            Self::Listed(triggers) => triggers.iter().any(|trigger| match trigger {
                Trigger::Code(listed) => {
                    *listed == code || (*listed == Code::NETWORK_TIMEOUT && failure.network_timeout)
                }
                Trigger::Step(kind) => !callers && failure.within.contains(kind),
            }),
        }
    }
}

impl Retries {
    /// What a manifest or a grant denies, it denies on every attempt.
    pub fn applies_to(&self, failure: &Failure) -> bool {
        failure.problem.code != Code::CAPABILITY_DENIED && self.on_error.applies_to(failure)
    }

    /// The pause after so many failures: it doubles each time, and `chance`, from 0 to 1, takes up to half off.
    pub fn pause(&self, failures: u32, chance: f64) -> Duration {
        let doubled = self.backoff.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.max_backoff).mul_f64(1.0 - chance / 2.0)
    }
}

pub(super) fn read(fields: &mut Fields, effects: Effects) -> Ladder {
    let (mut ladder, mut last) = (Ladder::default(), None);
    fields.each("fallback", |entry| {
        let rungs = [("retry", Rung::Retry), ("degrade", Rung::Degrade), ("human", Rung::Human)];
        let Some(rung) = entry.required("type", "retry", |value| one_of(value, &rungs)) else {
            entry.skip_the_rest();
            return None;
        };
        if last.replace(rung).is_some_and(|last| last > rung || (last == rung && rung != Rung::Degrade)) {
            let fix = "List one `retry`, then each `degrade`, then one `human`.";
            entry.fault("type", Wrong("is out of order, or repeated".into(), fix.into()));
        }
        let listed =
            entry.optional("on_error", |value| words(value)?.iter().map(|word| trigger(word)).collect());
        let listed = listed.filter(|triggers: &Vec<Trigger>| !triggers.is_empty()).map(Filter::Listed);
        match rung {
            Rung::Retry => ladder.retry = Some(retries(entry, effects, listed.unwrap_or(Filter::Transient))),
            Rung::Degrade => {
                let rung = degrade(entry, listed.unwrap_or(Filter::NotTheCallers))?;
                // The two would share one place in the journal.
                if ladder.degrades.iter().any(|earlier| earlier.action == rung.action) {
                    entry.fault(
                        "action",
                        Wrong("is that of an earlier degrade".into(), "Name each skill once.".into()),
                    );
                }
                ladder.degrades.push(rung);
            }
            Rung::Human => ladder.human = Some(listed.unwrap_or(Filter::NotTheCallers)),
        }
        Some(())
    });
    ladder
}

fn retries(entry: &mut Fields, effects: Effects, on_error: Filter) -> Retries {
    if effects == Effects::Irreversible {
        let fix = "Remove the retry, or make the work safe to repeat and use `effects: idempotent`.";
        entry.fault("type", Wrong("irreversible work cannot be retried".into(), fix.into()));
    }
    let attempts =
        entry.optional("max_attempts", |value| whole_number(&value, 1, limits::RETRY_ATTEMPTS.into()));
    let backoff = entry.optional("backoff_seconds", seconds).unwrap_or(Duration::from_millis(500));
    let max_backoff =
        entry.optional("max_backoff_seconds", seconds).unwrap_or(backoff.max(Duration::from_secs(30)));
    Retries { max_attempts: attempts.unwrap_or(3) as u32, backoff, max_backoff, on_error }
}

fn degrade(entry: &mut Fields, on_error: Filter) -> Option<Degrade> {
    let action = entry.required("action", "another_skill", skill);
    let message = entry.optional("message", |value| match text(value)? {
        long if long.chars().count() > 200 => wrong("is over 200 characters", "Say it in one sentence."),
        message => Ok(message),
    });
    let arguments = entry.optional("arguments", arguments);
    Some(Degrade { action: action?, message, arguments, on_error })
}

fn trigger(word: &str) -> Result<Trigger, Wrong> {
    if let Some((_, kind)) = STEP_TYPES.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
        return Ok(Trigger::Step(*kind));
    }
    if let Some(code) = Code::parse(word).filter(|code| Code::BUILT_IN.contains(&code.as_str())) {
        return Ok(Trigger::Code(code));
    }
    let known = Code::BUILT_IN.iter().copied().chain(STEP_TYPES.iter().map(|(name, _)| *name));
    let fix = match nearest(word, known).first() {
        Some(near) => format!("Did you mean `{near}`?"),
        None => "List Skillet's own problem codes, step types or `network_timeout`.".into(),
    };
    wrong(format!("`{}` is no problem code or step type", clip(word, 60)), fix)
}
