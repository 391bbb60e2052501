//! Finds and resolves tickets. A ticket is part of its call's record, so each change is one write.

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use skillet_engine::{Call, Decision, Ending, InvocationId, Kept, Record, Resolution, TicketId, step_at};
use skillet_isolate::skills as isolated;
use skillet_skill::{Code, Digest, Effects, JsonText, Plan, Problem, Retry, SkillRef, output, text::clip};
use skillet_store::Entry;

use crate::{Router, access::Caller, router::invalid};

const NOTE_CHARS: usize = 1000;
/// Whose share the checks of a person's answer take, so that no caller's backlog holds them up.
const TICKETS: &str = "tickets";
const STILL_OPEN: &str = "Correct it. The ticket is still open.";

/// What a person says about a ticket.
pub(crate) enum Answer {
    Output(String),
    /// The person has also seen to the steps that are still to come.
    WholeOutput(String),
    Fail(String),
    Rerun,
    StepOutput {
        path: String,
        output: String,
    },
}

impl Answer {
    fn fields(&self) -> [&str; 3] {
        match self {
            Self::Output(output) | Self::WholeOutput(output) => ["output", output, ""],
            Self::Fail(message) => ["fail", message, ""],
            Self::Rerun => ["rerun", "", ""],
            Self::StepOutput { path, output } => ["step_output", output, path],
        }
    }
}

impl Router {
    /// The call, and the number of its ticket: with no `number`, its latest.
    pub(crate) async fn ticket(
        &self,
        caller: &Caller,
        id: &InvocationId,
        number: Option<u32>,
    ) -> Result<(Entry, u32), Problem> {
        let is_visible = |entry: &Entry| self.check_reader(caller, &entry.record.call).is_ok();
        let entry = self.store.ledger.get(id).await?.filter(is_visible).ok_or_else(no_ticket)?;
        let latest = entry.record.ticket_id().ok_or_else(|| Problem {
            fix: format!("Get the call, {id}, to see where it stands."),
            ..no_ticket().saying("The call has had no ticket.")
        })?;
        match number.unwrap_or(latest.number) {
            asked if entry.record.tickets().any(|ticket| ticket.number == asked) => Ok((entry, asked)),
            asked if (1..latest.number).contains(&asked) => Err(superseded(&latest)),
            _ => Err(no_ticket()),
        }
    }

    pub(crate) async fn resolve(
        &self,
        id: &TicketId,
        answer: Answer,
        note: String,
        by: &Caller,
    ) -> Result<Record, Problem> {
        let [action, text, _] = answer.fields();
        if note.chars().count() > NOTE_CHARS || (action == "fail" && text.chars().count() > NOTE_CHARS) {
            return Err(invalid(
                format!("The note or message is over {NOTE_CHARS} characters."),
                "Shorten it.",
            ));
        }
        let fingerprint = Digest::of_fields(answer.fields());
        let (mut entry, _) = self.ticket(by, &id.invocation, Some(id.number)).await?;
        // Whoever repeats a rerun must not think that it ran once more.
        if let Some(latest) = entry.record.ticket_id().filter(|latest| latest != id && action == "rerun") {
            return Err(superseded(&latest));
        }
        if let Some(ticket) = entry.record.open_ticket().filter(|ticket| ticket.number == id.number) {
            let (action, cause) = (action.to_owned(), ticket.cause.clone());
            let decision = self.decide(&entry.record, &cause, answer).await?;
            let step =
                if let Decision::StepDone { path, .. } = &decision { Some(path.clone()) } else { None };
            let resolution =
                Resolution { action, fingerprint, step, note, by: by.name.clone(), at: Timestamp::now() };
            let resolve = |record: &Record| record.resolve(id.number, &decision, resolution.clone());
            entry = self.store.ledger.update(entry, resolve).await?.ok_or_else(no_ticket)?;
            self.dispatch(&entry).await;
        }
        let ticket = entry.record.tickets().find(|ticket| ticket.number == id.number);
        match ticket.and_then(|ticket| ticket.resolution.as_ref()) {
            Some(resolution) if resolution.fingerprint == fingerprint => Ok(entry.record),
            other => {
                let how = other
                    .map(|other| format!(" with `{}`, by {} at {}", other.action, other.by, other.at))
                    .unwrap_or_default();
                let message = format!("The ticket was resolved already{how}.");
                Err(Problem::new(
                    Code::TICKET_CLOSED,
                    message,
                    "Get the call, to see where it stands.",
                    Retry::Never,
                ))
            }
        }
    }

    /// The very skills that the call is pinned to.
    pub(crate) async fn plan_of(&self, call: &Call) -> Result<Plan, Problem> {
        let blobs = &self.store.blobs;
        let find = |wanted: SkillRef| async move {
            let pin = call.skills.get(&wanted).unwrap_or(&call.pin);
            Ok::<_, Problem>(Arc::new(blobs.get_manifest(&pin.package).await?))
        };
        Plan::link(blobs.get_manifest(&call.pin.package).await?.into(), find).await
    }

    /// An output that was meant for the step in doubt must not end the call with its work half done.
    async fn check_nothing_is_skipped(&self, record: &Record) -> Result<(), Problem> {
        let Some(&doubted) = record.progress.steps_in_doubt().first() else { return Ok(()) };
        let to_come = record.progress.steps_to_come(&self.plan_of(&record.call).await?);
        let with_effects =
            to_come.iter().filter(|step| step.effects != Effects::None).map(|step| &*step.path);
        let others = record.progress.steps_in_doubt().into_iter().skip(1);
        let skipped: Vec<&str> = others.chain(with_effects).collect();
        if skipped.is_empty() {
            return Ok(());
        }
        Err(invalid(
            format!("An output for the whole call would end it, and leave out: {}.", skipped.join(", ")),
            &format!(
                "Give it as the output of the step in doubt, with `--step {doubted}`. If you have seen to the rest \
                 too, use `--whole-call`, or `whole_output_json`. The ticket is still open."
            ),
        ))
    }

    /// Also stores an output that is too large for the record.
    async fn decide(&self, record: &Record, cause: &Problem, answer: Answer) -> Result<Decision, Problem> {
        let (call, blobs) = (&record.call, &self.store.blobs);
        let bytes = |json: &JsonText| Bytes::copy_from_slice(json.as_str().as_bytes());
        let refused = |problem: Problem| {
            invalid(format!("That output cannot be used. {}", problem.message), STILL_OPEN)
        };
        if matches!(answer, Answer::Output(_)) {
            self.check_nothing_is_skipped(record).await?;
        }
        Ok(match answer {
            Answer::Rerun => Decision::Rerun,
            Answer::Fail(message) => {
                let message = format!(
                    "{} A person then ended the call as failed. {message}",
                    clip(&cause.message, 900)
                );
                let fix = "Tell the user. Do not call again unless they ask for it.";
                Decision::End(
                    Ending::Failed(Problem::new(cause.code.clone(), message.trim_end(), fix, Retry::Never))
                        .into(),
                )
            }
            Answer::Output(text) | Answer::WholeOutput(text) => {
                let manifest = blobs.get_manifest(&call.pin.package).await?.into();
                let checked =
                    isolated::check_output(TICKETS, &manifest, &call.arguments, text.into_bytes()).await;
                let (ending, whole) = Ending::with_output(checked.map_err(refused)?, None);
                blobs.put_output(call, &ending, whole.as_ref()).await?;
                Decision::End(ending.into())
            }
            Answer::StepOutput { path, output } => {
                check_unfinished(record, &path)?;
                let value = output::parse(output.as_bytes()).map_err(refused)?;
                let plan = self.plan_of(call).await?;
                let step = step_at(&plan, &path);
                let effects = step.map(|step| plan.effects_of_step(step)).unwrap_or_default();
                if let Some(skill) = step.and_then(|step| step.skill()).map(|called| plan.skill(called))
                    && let Some(schema) = &skill.output_schema
                {
                    isolated::conform(TICKETS, schema, &value).await.map_err(|why| {
                        invalid(
                            format!("That output breaks the `output_schema` of `{}`: {why}.", skill.name),
                            STILL_OPEN,
                        )
                    })?;
                }
                let json = JsonText::new(&value);
                let output = Kept::of(&json);
                if let Kept::Blob(file) = output {
                    blobs.put_step(&call.id, file, &bytes(&json)).await?;
                }
                Decision::StepDone { path, output, effects }
            }
        })
    }
}

fn check_unfinished(record: &Record, path: &str) -> Result<(), Problem> {
    let open = record.progress.unfinished_steps();
    match open.as_slice() {
        _ if open.contains(&path) => Ok(()),
        [] => Err(invalid("The call has no unfinished step.", "Give the output of the whole call.")),
        _ => Err(invalid(
            format!("`{}` is not an unfinished step.", clip(path, 80)),
            &format!("Name one of: {}.", open.join(", ")),
        )),
    }
}

fn superseded(latest: &TicketId) -> Problem {
    let message = "The ticket was closed, and the call has led to another since.";
    Problem::new(Code::TICKET_CLOSED, message, format!("Look at {latest}."), Retry::Never)
}

pub(crate) fn no_ticket() -> Problem {
    Problem::new(
        Code::TICKET_NOT_FOUND,
        "There is no such ticket.",
        "List the tickets to see those that are open.",
        Retry::Never,
    )
}
