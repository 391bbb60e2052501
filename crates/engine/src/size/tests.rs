use std::sync::Arc;

use futures::executor::block_on;
use skillet_skill::{Digest, Failure, FileId, JsonText, SkillRef, StoredFile, manifest::StepType};

use super::*;
use crate::{
    FallbackKind, Outcome, Resolution, StepOutput, StoredOutput, TicketDecision,
    tests::{at, queued},
};

/// A text whose every character takes six bytes in JSON.
fn costly(chars: usize) -> String {
    "\u{1}".repeat(chars)
}

fn json_of(bytes: usize) -> JsonText {
    JsonText::new(&"x".repeat(bytes - 2))
}

/// A plan with the most steps allowed, and the longest names.
fn widest_plan() -> Plan {
    let step = |n| format!("{{name: s{n:063}, type: component, config: {{component: skill.wasm}}}}");
    let steps = Vec::from_iter((0..limits::STEPS).map(step)).join(", ");
    let text = format!("name: wide\nversion: 1.0.0\ndescription: d\nexecution: {{steps: [{steps}]}}");
    let find = |_: SkillRef| std::future::pending::<Result<Arc<Manifest>, Problem>>();
    block_on(Plan::link(Manifest::check(text.as_bytes()).unwrap().into(), find)).unwrap()
}

#[test]
fn the_largest_call_that_is_accepted_fits_with_a_full_journal_tickets_and_a_result() {
    let plan = widest_plan();
    let with_arguments = |bytes| Call { arguments: json_of(bytes), ..(*queued().call).clone() };
    let kibs = Vec::from_iter(1..1024);
    let largest = kibs.partition_point(|kib| with_arguments(kib * KIB).check_size(&plan).is_ok()) * KIB;
    assert!((limits::ARGUMENT_BYTES + 6 * limits::QUERY_BYTES..RECORD_BYTES).contains(&largest), "{largest}");

    let problem =
        Problem::new(Code::parse(&"C".repeat(64)).unwrap(), costly(9000), costly(9000), Retry::Never);
    let why =
        Degraded { skill: "s".repeat(64).parse().unwrap(), message: costly(2600), cause: problem.brief() };
    let mut record = Record::accept(with_arguments(largest));
    while record.check_room_to_go_on(&costly(1000)).is_ok() {
        record = record.with_new_ticket(problem.clone(), costly(limits::LOG_BYTES), at(1));
        let resolution = Resolution {
            action: "rerun".into(),
            fingerprint: Digest::of(b""),
            step: None,
            note: costly(1000),
            by: "b".repeat(64),
            at: at(2),
        };
        record =
            record.resolve(record.ticket_id().unwrap().number, &TicketDecision::Rerun, resolution).unwrap();
    }
    for step in plan.root.steps() {
        let progress = &mut record.progress;
        let path = step.name.as_str();
        let failure = Failure::permanent(problem.clone());
        progress.start(path, StepType::Skill, Some(&plan.root), at(1));
        let output = Some(StepOutput::of(&json_of(INLINE_BYTES)));
        progress.finish_step(path, StepState::Done { output, degraded: Some(why.clone()) }, at(2));
        progress.chains.insert(path.into(), FallbackState::Degrading { index: 0, cause: failure.clone() });
        progress.markers.insert(path.into(), Marker::Failed(failure));
        progress.doubt(path, &costly(2000));
        progress.record_fallback(FallbackKind::Degrade, path, &problem, at(2));
    }
    let waiting = record.clone().with_new_ticket(problem, costly(2 * limits::LOG_BYTES), at(3));
    let output = StoredOutput { json: json_of(limits::INLINE_OUTPUT_BYTES), shortened: None };
    let ending = Ending::Degraded { output: output.clone(), summary: costly(4600), why };
    let file = StoredFile {
        id: FileId::of(Digest::of(b"")),
        name: "\"".repeat(limits::FILE_NAME_BYTES),
        bytes: u64::MAX,
        media_type: "\"".repeat(limits::MEDIA_TYPE_BYTES),
    };
    let (logs, files) = (costly(2 * limits::LOG_BYTES), vec![file; limits::OUTPUT_FILES]);
    let outcome = Outcome { logs, files, ..Outcome::without_a_run(ending, at(4)) };
    let finished = record.finished_on_fast_path(waiting.progress.clone(), outcome);

    for record in [&waiting, &finished] {
        assert!(json_bytes(record) > RECORD_BYTES);
        assert!(json_bytes(&record.shortened()) <= RECORD_BYTES, "{}", json_bytes(&record.shortened()));
    }
    assert_eq!(finished.shortened().outcome().unwrap().ending.output(), Some(&output));
    assert_eq!(finished.shortened().outcome().unwrap().files.len(), limits::OUTPUT_FILES);
    let kept = waiting.shortened().progress;
    assert_eq!(kept.doubts(), waiting.progress.doubts());
    assert!(kept.steps.iter().all(|step| matches!(step.state, StepState::Done { output: Some(_), .. })));
}

#[test]
fn room_is_reserved_for_every_write_log_whatever_the_effects_of_the_skill_around_it() {
    let manifest = |name: &str, rest: &str| {
        let text = format!("name: {name}\nversion: 1.0.0\ndescription: d\n{rest}");
        Arc::new(Manifest::check(text.as_bytes()).unwrap())
    };
    let reserved = |effects: &str| {
        let steps = format!(
            "execution:
  steps:
    - {{name: a, type: component, effects: irreversible, config: {{component: skill.wasm}}}}
    - {{name: b, type: component, effects: {effects}, config: {{component: skill.wasm}}}}
    - {{name: c, type: skill, config: {{skill: called}}}}"
        );
        let called = manifest("called", &format!("effects: {effects}"));
        let find = |_: SkillRef| std::future::ready(Ok::<_, Problem>(called.clone()));
        let plan = block_on(Plan::link(manifest("root", &steps), find)).unwrap();
        journal_bytes(&plan, &plan.root, "")
    };
    assert_eq!(reserved("idempotent") - reserved("none"), 2 * (WRITE_LOG_BYTES + 1));
}
