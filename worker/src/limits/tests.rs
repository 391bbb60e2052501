//! The limits one by one, on a paused clock.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, poll};
use skillet_engine::InvocationId;
use skillet_skill::{Code, Digest, Failure, Manifest, Name};
use tokio::{sync::Semaphore, time::advance};

use super::*;

const PAUSE: Duration = Duration::from_secs(10);

fn name() -> Name {
    "skill".parse().unwrap()
}

fn skill(name: &str, rest: &str) -> Manifest {
    Manifest::check(format!("name: {name}\nversion: 1.0.0\ndescription: d\n{rest}").as_bytes()).unwrap()
}

fn all_permits(limiter: &SkillLimiter, skill: &Manifest) -> Vec<SkillPermit> {
    std::iter::from_fn(|| limiter.try_acquire(skill)).collect()
}

async fn occupied(slots: &Slots) -> JobSlot<'_> {
    let mut slot = slots.for_job(Arc::new(Semaphore::new(1)).try_acquire_owned().unwrap());
    slot.acquire().await;
    slot
}

fn circuit(caller: &str) -> Circuit {
    Circuit { package: Digest::of(b""), step: String::new(), caller: caller.into() }
}

/// Breakers that open after two failed calls, and that have seen a transient failure of each of these calls.
fn breakers_after(request_ids: &[&str]) -> CircuitBreakers {
    let breakers = CircuitBreakers::new(BreakerOptions { failures: 2, pause: PAUSE });
    for request_id in request_ids {
        record(&breakers, request_id, Some(Failure::transient(Code::TIMEOUT, "Too slow.")));
    }
    breakers
}

fn record(breakers: &CircuitBreakers, request_id: &str, failure: Option<Failure>) {
    breakers.record(circuit("ann"), &name(), &InvocationId::of("ann", request_id), failure.as_ref());
}

fn admits(breakers: &CircuitBreakers, caller: &str) -> bool {
    breakers.admit(&circuit(caller), &name()).is_ok()
}

#[test]
fn a_circuit_opens_only_for_the_caller_whose_calls_failed() {
    let breakers = breakers_after(&["1", "2"]);
    assert_eq!(breakers.admit(&circuit("ann"), &name()).unwrap_err().problem.code, Code::CIRCUIT_OPEN);
    assert!(admits(&breakers, "bob"));
    assert_eq!(["ann", "bob"].map(|caller| breakers.has_open(Digest::of(b""), caller)), [true, false]);
}

#[test]
fn the_retries_of_one_call_count_as_one_failure() {
    assert!(admits(&breakers_after(&["1", "1", "1"]), "ann"));
}

#[test]
fn a_permanent_failure_ends_the_streak() {
    let breakers = breakers_after(&["1"]);
    record(&breakers, "2", Some(Failure::of_template("it is wrong")));
    record(&breakers, "3", Some(Failure::transient(Code::TIMEOUT, "Too slow.")));
    assert!(admits(&breakers, "ann"));
}

#[tokio::test(start_paused = true)]
async fn an_open_circuit_lets_one_probe_through_after_each_pause_and_closes_when_one_succeeds() {
    let breakers = breakers_after(&["1", "2"]);
    for _ in 0..2 {
        advance(PAUSE).await;
        assert_eq!([admits(&breakers, "ann"), admits(&breakers, "ann")], [true, false]);
    }
    record(&breakers, "3", None);
    assert!(admits(&breakers, "ann"));
}

#[test]
fn each_skill_leaves_a_part_of_the_free_slots_to_the_others() {
    let limiter = SkillLimiter::new(32, 24);
    let held = ["a", "b", "c"].map(|name| all_permits(&limiter, &skill(name, "")));
    assert_eq!(held.each_ref().map(Vec::len), [24, 6, 1]);
    drop(held);
    assert_eq!(all_permits(&limiter, &skill("c", "")).len(), 24);
}

#[test]
fn a_manifest_can_lower_its_share_but_not_raise_it() {
    let limiter = SkillLimiter::new(32, 24);
    assert_eq!(all_permits(&limiter, &skill("a", "limits: {concurrency: 2}")).len(), 2);
    assert_eq!(all_permits(&limiter, &skill("a", "limits: {concurrency: 100}")).len(), 24);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_call_lends_out_its_slot_and_gets_the_next_permit() {
    let limiter = SkillLimiter::new(1, 1);
    let skill = skill("a", "");
    let slots = Slots::new(&name(), 1);
    let held = limiter.try_acquire(&skill).unwrap();
    advance(Duration::from_millis(10)).await;
    let mut slot = occupied(&slots).await;
    assert!(slots.try_acquire().is_none());

    let mut waiting = pin!(limiter.acquire(&skill, &mut slot));
    assert!(poll!(&mut waiting).is_pending());
    assert!(slots.try_acquire().is_some());
    drop(held);
    assert!(limiter.try_acquire(&skill).is_none(), "a newcomer does not overtake");
    assert!(waiting.await.is_some());
    assert!(slots.try_acquire().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_call_does_not_wait_for_a_skill_whose_calls_have_stalled() {
    let limiter = SkillLimiter::new(1, 1);
    let skill = skill("a", "");
    let slots = Slots::new(&name(), 1);
    let _held = limiter.try_acquire(&skill).unwrap();
    advance(Duration::from_secs(1)).await;
    assert!(matches!(limiter.acquire(&skill, &mut occupied(&slots).await).now_or_never(), Some(None)));
}

#[tokio::test(start_paused = true)]
async fn redeliveries_are_spread_out_and_backlogs_share_the_minimum_rate() {
    let limiter = SkillLimiter::new(1, 1);
    let millis = |skill: &str| limiter.schedule_redelivery(&skill.parse().unwrap()).as_millis();
    assert_eq!(["a", "a", "a", "b", "b"].map(millis), [5, 10, 15, 10, 20]);
}
