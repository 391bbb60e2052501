//! Seeded runs of one composite, with failures in its work and crashes at every write.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use fastrand::Rng;
use futures::{FutureExt, executor::block_on};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use skillet_skill::{
    Code, Effects, Failure, FileRef, JsonText, Manifest, Name, Plan, Problem, SkillRef,
    manifest::Once,
    output::{self, Output},
    template::Scope,
};

use super::*;
use crate::{
    Ending, Hold, OnceKey, Progress, StepState,
    tests::{at, queued},
};

const ORDER: &str =
    "fallback: [{type: retry, backoff_seconds: 1}, {type: degrade, action: short_order}, {type: human}]
execution:
  steps:
    - {name: check, type: skill, config: {skill: flaky}}
    - name: both
      type: parallel
      config:
        steps:
          - {name: charge, type: skill, config: {skill: pay}}
          - {name: stock, type: skill, config: {skill: flaky}}
    - {name: mail, type: skill, config: {skill: plain}}";
const CHECKOUT: &str = "execution:
  steps:
    - {name: charge, type: skill, config: {skill: pay_otherwise}}
    - {name: stock, type: skill, config: {skill: flaky}}
    - name: how
      type: choice
      config: {cases: [{when: 'input.mail', steps: [{name: send, type: skill, config: {skill: receipt}}]}]}";
const SKILLS: [(&str, &str); 8] = [
    ("checkout", CHECKOUT),
    ("receipt", ""),
    ("order", ORDER),
    (
        "short_order",
        "execution: {steps: [{name: charge, type: skill, config: {skill: pay}}, {name: mail, type: skill, config: {skill: plain}}]}",
    ),
    ("flaky", "fallback: [{type: retry, max_attempts: 2}, {type: degrade, action: plain}]"),
    ("pay", "effects: irreversible\nfallback: [{type: degrade, action: pay_otherwise}]"),
    ("pay_otherwise", "effects: irreversible"),
    ("plain", ""),
];

#[derive(Default)]
struct World {
    rng: Mutex<Rng>,
    stored: Mutex<Progress>,
    /// The attempt has crashed, and does nothing more.
    dead: Mutex<bool>,
    now: Mutex<Timestamp>,
    /// For each path, how often irreversible work began there.
    began: Mutex<BTreeMap<String, u32>>,
    /// Payments that took effect, or may have.
    payments: Mutex<u32>,
    forgets_markers: bool,
    /// The path of a payment in doubt that a person had run again.
    rerun: Mutex<Option<String>>,
    disabled: &'static str,
    /// How long each piece of work takes.
    work_time: jiff::SignedDuration,
}

impl World {
    fn one_in(&self, count: u32) -> bool {
        self.rng.lock().u32(..count) == 0
    }

    fn may_crash(&self) -> Result<(), Interrupted> {
        let mut dead = self.dead.lock();
        *dead |= self.one_in(25);
        if *dead { Err(Interrupted) } else { Ok(()) }
    }
}

#[async_trait]
impl Journal for World {
    async fn save(&self, progress: &Progress) -> Result<(), Interrupted> {
        self.may_crash()?;
        let mut stored = progress.clone();
        stored.markers.retain(|_, _| !self.forgets_markers);
        *self.stored.lock() = stored;
        self.may_crash()
    }

    async fn put(&self, _: FileRef, _: &JsonText) -> Result<(), Interrupted> {
        unreachable!("no output here is large")
    }

    async fn get(&self, _: FileRef) -> Result<Vec<u8>, ReadError> {
        unreachable!("no output here is large")
    }

    fn has_logged_writes(&self, _: &str) -> bool {
        false
    }

    fn live_once(&self, _: &Name) -> Option<&Once> {
        None
    }

    async fn start_key(&self, _: &OnceKey) -> Result<Option<Hold>, Interrupted> {
        Ok(None)
    }
}

#[async_trait]
impl Host for World {
    fn now(&self) -> Timestamp {
        *self.now.lock()
    }

    fn jitter(&self) -> f64 {
        self.rng.lock().f64()
    }

    fn admit_skill(&self, skill: &Manifest) -> Result<(), Failure> {
        let disabled =
            || Problem::new(Code::SKILL_DISABLED, "It is disabled.", "", skillet_skill::Retry::Never);
        if skill.name.as_str() == self.disabled { Err(Failure::permanent(disabled())) } else { Ok(()) }
    }

    fn traces_data(&self) -> bool {
        false
    }

    fn admit_work(&self, _: &Work) -> Result<(), Failure> {
        Ok(())
    }

    async fn prepare<'a>(&'a self, work: &'a Work<'a>) -> Result<Task<'a>, Failure> {
        Ok(async move { self.perform(work) }.boxed())
    }

    async fn check_arguments(
        &self,
        _: &Arc<Manifest>,
        arguments: Map<String, Value>,
    ) -> Result<JsonText, Problem> {
        Ok(JsonText::new(&arguments))
    }

    async fn parse_step_output(&self, returned: Vec<u8>) -> Result<(Value, JsonText), Problem> {
        output::parse_step(&returned)
    }

    async fn check_output(
        &self,
        skill: &Arc<Manifest>,
        arguments: &JsonText,
        returned: Vec<u8>,
    ) -> Result<Output, Problem> {
        output::check(skill, arguments, &returned)
    }

    async fn validate(&self, schema: &skillet_skill::Schema, value: &Value) -> Result<(), String> {
        output::conform(schema, value)
    }

    async fn fill(&self, scope: &Scope, config: &Value) -> Result<Value, Failure> {
        scope.fill(config, skillet_skill::template::Absent::Null).map_err(Failure::of_template)
    }

    async fn holds(&self, scope: &Scope, condition: &str) -> Result<bool, Failure> {
        scope.holds(condition).map_err(Failure::of_template)
    }
}

impl World {
    fn perform(&self, work: &Work) -> Result<Vec<u8>, Failure> {
        let done = self
            .stored
            .lock()
            .step(work.path)
            .is_some_and(|step| matches!(step.state, StepState::Done { output: Some(_), .. }));
        assert!(!done, "{} ran again after it was journalled", work.path);
        *self.now.lock() += self.work_time;
        let (fails, in_doubt) = (self.one_in(3), self.one_in(3));
        if work.effects == Effects::Irreversible && !*self.dead.lock() {
            let is_elsewhere = self.rerun.lock().as_ref().is_some_and(|path| path != work.path);
            assert!(!is_elsewhere, "{} paid in place of a payment in doubt", work.path);
            *self.began.lock().entry(work.path.into()).or_default() += 1;
            *self.payments.lock() += u32::from(!fails || in_doubt);
        }
        if fails {
            Err(Failure::transient(Code::TIMEOUT, "Too slow.").doubted(in_doubt))
        } else {
            Ok(b"{}".into())
        }
    }
}

fn plan(root: &str) -> Plan {
    let skill = |name: &str| {
        let (_, lines) = SKILLS.iter().find(|(known, _)| *known == name).unwrap();
        Arc::new(
            Manifest::check(format!("name: {name}\nversion: 1.0.0\ndescription: d\n{lines}").as_bytes())
                .unwrap(),
        )
    };
    let find = |wanted: SkillRef| std::future::ready(Ok::<_, Problem>(skill(wanted.name.as_str())));
    block_on(Plan::link(skill(root), find)).unwrap()
}

/// How the call ended, or the rule that it broke.
fn simulate(plan: &Plan, seed: u64, forgets_markers: bool) -> Result<&'static str, &'static str> {
    let call = queued().call;
    let world =
        World { rng: Rng::with_seed(seed).into(), now: at(0).into(), forgets_markers, ..World::default() };
    for number in 1..200 {
        let attempt = Attempt {
            id: &call.id,
            globals: &call.scope(),
            conditions: &call.conditions,
            plan,
            arguments: &call.arguments,
            number,
            deadline: call.deadline,
            host: &world,
            journal: &world,
        };
        let progress = world.stored.lock().clone();
        let attempted = block_on(attempt.run(progress));
        if world.began.lock().values().any(|count| *count > 1) || *world.payments.lock() > 1 {
            return Err("paid twice");
        }
        // The write that stores the attempt's outcome can be lost too.
        let lost = world.may_crash().is_err();
        *world.dead.lock() = false;
        match attempted.map(|report| (report.outcome, report.progress)) {
            Ok((AttemptOutcome::RetryAt(due), progress)) if !lost => {
                *world.now.lock() = due;
                *world.stored.lock() = progress;
            }
            Ok((AttemptOutcome::NeedsHuman(cause), mut progress))
                if !lost && cause.code == Code::OUTCOME_UNKNOWN =>
            {
                if world.one_in(2) {
                    return Ok("in doubt");
                }
                // A person has it run again, and so allows that one payment once more.
                let path = progress.doubts()[0].to_owned();
                world.began.lock().clear();
                *world.rerun.lock() = Some(path);
                *world.payments.lock() = 0;
                progress.start_over();
                *world.stored.lock() = progress;
            }
            // A person has it run again, which may also repeat a payment that is known to have failed.
            Ok((AttemptOutcome::NeedsHuman(_), mut progress)) if !lost => {
                progress.start_over();
                world.began.lock().retain(|path, _| progress.markers.contains_key(path));
                *world.stored.lock() = progress;
            }
            Ok((AttemptOutcome::Ended { ending, .. }, _)) if !lost => {
                return match (*ending, *world.payments.lock()) {
                    (Ending::Succeeded { .. }, 1) => Ok("succeeded"),
                    (Ending::Degraded { .. }, 1) => Ok("degraded"),
                    _ => Err("a result hides what became of the payment"),
                };
            }
            _ => {}
        }
    }
    Err("it never ended")
}

#[test]
fn whatever_fails_or_crashes_nothing_done_runs_again_and_nothing_is_paid_twice() {
    let plan = plan("order");
    let mut endings: Vec<_> = (0..3000)
        .map(|seed| simulate(&plan, seed, false).unwrap_or_else(|broken| panic!("seed {seed}: {broken}")))
        .collect();
    endings.sort_unstable();
    endings.dedup();
    assert_eq!(endings, ["degraded", "in doubt", "succeeded"]);
    assert!((0..3000).any(|seed| simulate(&plan, seed, true) == Err("paid twice")), "the check can fail");
}

#[test]
fn nothing_is_paid_when_a_step_that_must_follow_is_known_to_fail() {
    let plan = plan("checkout");
    let call = queued().call;
    let pays = |disabled, mail: bool| {
        (0..20).any(|seed| {
            let world = World { rng: Rng::with_seed(seed).into(), disabled, ..World::default() };
            let attempt = Attempt {
                id: &call.id,
                globals: &call.scope(),
                conditions: &call.conditions,
                plan: &plan,
                arguments: &JsonText::new(&serde_json::json!({"mail": mail})),
                number: 1,
                deadline: call.deadline,
                host: &world,
                journal: &world,
            };
            let _ = block_on(attempt.run(Progress::default()));
            !world.began.lock().is_empty()
        })
    };
    assert!(!pays("receipt", true));
    assert!(pays("receipt", false), "that branch is not taken");
    assert!(pays("flaky", true), "it has a fallback skill");
}

#[test]
fn a_slow_payment_does_not_use_up_the_time_of_the_steps_after_it() {
    let (plan, call) = (plan("short_order"), queued().call);
    let succeeds = |seed| {
        let work_time = jiff::SignedDuration::from_secs(15);
        let world = World { rng: Rng::with_seed(seed).into(), work_time, ..World::default() };
        let attempt = Attempt {
            id: &call.id,
            globals: &call.scope(),
            conditions: &call.conditions,
            plan: &plan,
            arguments: &call.arguments,
            number: 1,
            deadline: call.deadline,
            host: &world,
            journal: &world,
        };
        let outcome = block_on(attempt.run(Progress::default())).map(|report| report.outcome);
        matches!(outcome, Ok(AttemptOutcome::Ended { ending, .. }) if ending.output().is_some())
    };
    assert!((0..50).any(succeeds));
}
