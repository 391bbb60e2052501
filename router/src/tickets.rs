//! Finds and resolves tickets. A ticket is part of its call's record, so each change is one write.

use bytes::Bytes;
use jiff::Timestamp;
use skillet_engine::{
    Call, Decision, Ending, InvocationId, Kept, Record, Resolution, StepState, TicketId, skill_behind,
};
use skillet_skill::{Code, Digest, JsonText, Manifest, Problem, Retry, output, text::clip};
use skillet_store::Entry;

use crate::{
    Router,
    access::Caller,
    router::{interrupted, invalid},
};

const NOTE_CHARS: usize = 1000;
const STILL_OPEN: &str = "Correct it. The ticket is still open.";

/// What a person says about a ticket.
pub(crate) enum Answer {
    Output(String),
    Fail(String),
    Rerun,
    StepOutput { path: String, output: String },
}

impl Answer {
    fn fields(&self) -> [&str; 3] {
        match self {
            Self::Output(output) => ["output", output, ""],
            Self::Fail(message) => ["fail", message, ""],
            Self::Rerun => ["rerun", "", ""],
            Self::StepOutput { path, output } => ["step_output", output, path],
        }
    }
}

impl Router {
    /// With no `number`, the call's latest ticket.
    pub(crate) async fn ticket(
        &self,
        caller: &Caller,
        id: &InvocationId,
        number: Option<u32>,
    ) -> Result<Entry, Problem> {
        let is_visible = |entry: &Entry| self.check_reader(caller, &entry.record.call).is_ok();
        let entry = self.store.ledger.get(id).await?.filter(is_visible).ok_or_else(no_ticket)?;
        let latest = entry.record.ticket_id().ok_or_else(|| Problem {
            fix: format!("Get the call, {id}, to see where it stands."),
            ..no_ticket().saying("The call has had no ticket.")
        })?;
        match number.unwrap_or(latest.number) {
            asked if asked == latest.number => Ok(entry),
            asked if (1..latest.number).contains(&asked) => {
                let message = "The ticket was closed by running the call again, which has led to another.";
                Err(Problem::new(Code::TICKET_CLOSED, message, format!("Look at {latest}."), Retry::Never))
            }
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
        let mut entry = self.ticket(by, &id.invocation, Some(id.number)).await?;
        if let Some(ticket) = entry.record.open_ticket() {
            let (action, cause) = (action.to_owned(), ticket.cause.clone());
            let decision = self.decide(&entry.record, &cause, answer).await?;
            let resolution =
                Resolution { action, fingerprint, note, by: by.name.clone(), at: Timestamp::now() };
            let resolve = |record: &Record| record.resolve(id.number, &decision, resolution.clone());
            entry = self.store.ledger.update(entry, resolve).await?.ok_or_else(no_ticket)?;
            self.dispatch(&entry).await;
        }
        let ticket = entry.record.ticket.as_ref().filter(|ticket| ticket.number == id.number);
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

    /// `None` if the step calls no skill.
    async fn skill_called_at(&self, call: &Call, path: &str) -> Result<Option<Manifest>, Problem> {
        let mut skill = self.store.blobs.get_manifest(&call.pin.package).await?;
        for part in path.split('/') {
            let Some(pin) = skill_behind(&skill, part).and_then(|reference| call.skills.get(reference))
            else {
                return Ok(None);
            };
            skill = self.store.blobs.get_manifest(&pin.package).await?;
        }
        Ok(Some(skill))
    }

    /// Also stores an output that is too large for the record.
    async fn decide(&self, record: &Record, cause: &Problem, answer: Answer) -> Result<Decision, Problem> {
        let (call, blobs) = (&record.call, &self.store.blobs);
        let bytes = |json: &JsonText| Bytes::copy_from_slice(json.as_str().as_bytes());
        let refused = |problem: Problem| {
            invalid(format!("That output cannot be used. {}", problem.message), STILL_OPEN)
        };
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
            Answer::Output(text) => {
                let (manifest, arguments) =
                    (blobs.get_manifest(&call.pin.package).await?, call.arguments.clone());
                let checked = tokio::task::spawn_blocking(move || {
                    output::check(&manifest, &arguments, text.as_bytes())
                });
                let (ending, whole) =
                    Ending::with_output(checked.await.map_err(interrupted)?.map_err(refused)?, None);
                blobs.put_output(call, &ending, whole.as_ref()).await?;
                Decision::End(ending.into())
            }
            Answer::StepOutput { path, output } => {
                check_unfinished(record, &path)?;
                let value = output::parse(output.as_bytes()).map_err(refused)?;
                if let Some(skill) = self.skill_called_at(call, &path).await?
                    && let Some(schema) = &skill.output_schema
                {
                    output::conform(schema, &value).map_err(|why| {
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
                Decision::StepDone { path, output }
            }
        })
    }
}

fn check_unfinished(record: &Record, path: &str) -> Result<(), Problem> {
    let steps = record.progress.steps.iter().filter(|step| !step.kind.is_group() && !step.is_degrade());
    let open: Vec<&str> = steps
        .filter(|step| !matches!(step.state, StepState::Done { .. }))
        .map(|step| step.path.as_str())
        .collect();
    match open.as_slice() {
        _ if open.contains(&path) => Ok(()),
        [] => Err(invalid("The call has no unfinished step.", "Give the output of the whole call.")),
        _ => Err(invalid(
            format!("`{}` is not an unfinished step.", clip(path, 80)),
            &format!("Name one of: {}.", open.join(", ")),
        )),
    }
}

pub(crate) fn no_ticket() -> Problem {
    Problem::new(
        Code::TICKET_NOT_FOUND,
        "There is no such ticket.",
        "List the tickets to see those that are open.",
        Retry::Never,
    )
}
