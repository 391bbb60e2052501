use std::time::Duration;

use skillet_skill::JsonText;

use super::*;
use crate::{
    Delivery, DeliveryAction, Ending, RECORD_BYTES, Resolution, Sweep, TicketDecision,
    tests::{at, queued, resolution, signed},
};

const DAY: i64 = 24 * 3600;

fn for_three_days() -> Demand {
    Demand { by: Confirm::Operator, expires: Some(Duration::from_secs(3 * DAY as u64)), why: String::new() }
}

fn step(path: &str, amount: u32) -> StepCall {
    StepCall { path: path.into(), skill: "pay@1.0.0".parse().unwrap(), arguments: JsonText::new(&amount) }
}

/// Has a worker claim the call, and stop at the step.
fn stopped_at(record: &Record, step: &StepCall, now: Timestamp) -> Record {
    let claim =
        Claim { owner: "w".into(), delivery: Delivery { dispatch: record.dispatch, message: 1, count: 1 } };
    let DeliveryAction::Claim(running) = record.on_delivery(&claim, now) else { panic!("it is not queued") };
    running.ask(&claim, &running.progress, &for_three_days(), step, now).unwrap()
}

#[test]
fn a_confirmation_may_wait_past_the_deadline_and_the_call_then_has_its_whole_time() {
    let waiting = queued().demanding(for_three_days());
    assert_eq!(waiting.clone().with_format().format, 2, "a reader of format 1 would end it at the deadline");
    assert_eq!(waiting.sweep(true, at(DAY)), Sweep::LookAgainIn(Duration::from_secs(2 * DAY as u64)));
    assert_eq!(waiting.confirm(1, signed("ann", at(2 * DAY))).unwrap().deadline(), at(2 * DAY + 3600));

    assert_eq!(waiting.confirm(1, signed("ann", at(3 * DAY))), None);
    let Sweep::Expire(expired) = waiting.sweep(true, at(3 * DAY)) else { panic!("it should expire") };
    assert_eq!(expired.summary().cause, Some(Code::CONFIRMATION_EXPIRED));
}

#[test]
fn an_answer_counts_for_one_request_and_for_the_arguments_that_it_showed() {
    let first = stopped_at(&queued(), &step("a", 70), at(1));
    assert_eq!(first.confirm(2, signed("ann", at(2))), None);
    let confirmed = first.confirm(1, signed("ann", at(2))).unwrap();
    assert_eq!(confirmed.dispatch, first.dispatch + 1);
    let allowed =
        [step("a", 70), step("a", 71), step("b", 70)].map(|it| confirmed.progress.is_confirmed(&it));
    assert_eq!(allowed, [true, false, false]);

    let second = stopped_at(&confirmed, &step("b", 80), at(3));
    assert_eq!(
        (second.confirm(1, signed("ann", at(4))), second.decline(1, signed("ann", at(4)))),
        (None, None)
    );
    let declined = second.decline(2, signed("bob", at(4))).unwrap();
    assert_eq!(declined.outcome().unwrap().ending, Ending::Cancelled);
    assert!(
        matches!(&declined.history[..], [Intervention::Confirm(_), Intervention::Decline(it)] if it.number == 2)
    );
}

#[test]
fn the_history_only_grows_and_a_full_one_still_has_room_to_end_the_call() {
    let reason = "\u{1}".repeat(1000);
    let mut record = queued();
    record.progress.doubt("", "It timed out.");
    let mut reruns = 0;
    loop {
        let before = record.history.clone();
        record = record.cancel(Signature { reason: reason.clone(), ..signed("ann", at(1)) }).unwrap();
        assert_eq!(record.history[..before.len()], before);
        if record.check_room_to_go_on(&reason).is_err() {
            break;
        }
        reruns += 1;
        let rerun = Resolution { note: reason.clone(), ..resolution("rerun", at(2)) };
        record = record.resolve(reruns, &TicketDecision::Rerun, rerun).unwrap();
    }
    let ending = TicketDecision::End(Ending::Cancelled.into());
    let ended = record.resolve(reruns + 1, &ending, resolution("fail", at(3))).unwrap().shortened();
    assert!(reruns > 5 && serde_json::to_vec(&ended).unwrap().len() < RECORD_BYTES / 4, "{reruns}");
    assert_eq!(
        (ended.history.len(), ended.tickets().count()),
        (2 * reruns as usize + 2, reruns as usize + 1)
    );
}
