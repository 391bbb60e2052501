//! Checks what a person says about a ticket, and turns it into a decision for the call's state machine.

use std::sync::Arc;

use bytes::Bytes;
use skillet_engine::{Call, Ending, Record, StepOutput, TicketDecision, step_at};
use skillet_isolate::skills as isolated;
use skillet_skill::{Digest, Effects, JsonText, Plan, Problem, Retry, SkillRef, output, text::clip};
use skillet_store::Blobs;

use crate::problems::invalid;

/// The checks of a person's output have their own share of the child processes, so no caller's backlog delays them.
const CHECK_OWNER: &str = "tickets";
const STILL_OPEN: &str = "Correct it. The ticket is still open.";

pub(crate) enum TicketAction {
    /// Ends the call with this output, unless that would skip steps with effects.
    Output(String),
    /// Ends the call with this output. The person has also done the steps that are still to come.
    WholeOutput(String),
    /// Ends the call as failed, with this message.
    Fail(String),
    Rerun,
    /// Takes one step as done, and runs the rest.
    StepOutput {
        path: String,
        output: String,
    },
}

impl TicketAction {
    /// The name under which the action is stored.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Output(_) | Self::WholeOutput(_) => "output",
            Self::Fail(_) => "fail",
            Self::Rerun => "rerun",
            Self::StepOutput { .. } => "step_output",
        }
    }

    /// A digest that tells a repeat of this action from another action.
    pub(super) fn fingerprint(&self) -> Digest {
        Digest::of_fields(match self {
            Self::Output(text) | Self::WholeOutput(text) | Self::Fail(text) => [self.name(), text, ""],
            Self::Rerun => [self.name(), "", ""],
            Self::StepOutput { path, output } => [self.name(), output, path],
        })
    }

    /// `cause` is the problem that opened the ticket. An output that is too large for the record is stored as a blob,
    /// if the decision `stores` anything.
    pub(super) async fn decide(
        self,
        blobs: &Blobs,
        record: &Record,
        cause: &Problem,
        stores: bool,
    ) -> Result<TicketDecision, Problem> {
        match self {
            Self::Rerun => Ok(TicketDecision::Rerun),
            Self::Fail(message) => {
                let earlier = clip(&cause.message, 900);
                let message = format!("{earlier} A person then ended the call as failed. {message}");
                let fix = "Tell the user. Do not call again unless they ask for it.";
                let problem = Problem::new(cause.code.clone(), message.trim_end(), fix, Retry::Never);
                Ok(TicketDecision::End(Ending::Failed(problem).into()))
            }
            Self::Output(output) => {
                check_nothing_is_skipped(blobs, record).await?;
                end_with(blobs, &record.call, output, stores).await
            }
            Self::WholeOutput(output) => end_with(blobs, &record.call, output, stores).await,
            Self::StepOutput { path, output } => finish_step(blobs, record, path, &output, stores).await,
        }
    }
}

/// Links the exact versions that the call is pinned to.
pub(super) async fn pinned_plan(blobs: &Blobs, call: &Call) -> Result<Plan, Problem> {
    let find = |wanted: SkillRef| async move {
        let pin = call.skills.get(&wanted).unwrap_or(&call.pin);
        Ok::<_, Problem>(Arc::new(blobs.get_manifest(&pin.package).await?))
    };
    Plan::link(blobs.get_manifest(&call.pin.package).await?.into(), find).await
}

async fn end_with(
    blobs: &Blobs,
    call: &Call,
    output: String,
    stores: bool,
) -> Result<TicketDecision, Problem> {
    let manifest = blobs.get_manifest(&call.pin.package).await?.into();
    let checked =
        isolated::check_output(CHECK_OWNER, &manifest, &call.arguments, &call.scope(), output.into_bytes())
            .await;
    let (ending, whole) = Ending::with_output(checked.map_err(unusable_output)?, None);
    blobs.put_output(call, &ending, whole.as_ref().filter(|_| stores)).await?;
    Ok(TicketDecision::End(ending.into()))
}

async fn finish_step(
    blobs: &Blobs,
    record: &Record,
    path: String,
    text: &str,
    stores: bool,
) -> Result<TicketDecision, Problem> {
    check_unfinished(record, &path)?;
    let value = output::parse(text.as_bytes()).map_err(unusable_output)?;
    let plan = pinned_plan(blobs, &record.call).await?;
    let step = step_at(&plan, &path);
    let effects = step.map(|step| plan.effects_of_step(step)).unwrap_or_default();
    if let Some(skill) = step.and_then(|step| step.skill()).map(|called| plan.skill(called))
        && let Some(schema) = &skill.output_schema
    {
        isolated::validate_value(CHECK_OWNER, schema, &value).await.map_err(|why| {
            invalid(format!("That output breaks the `output_schema` of `{}`: {why}.", skill.name), STILL_OPEN)
        })?;
    }
    let json = JsonText::new(&value);
    let output = StepOutput::of(&json);
    if let StepOutput::Blob(file) = output
        && stores
    {
        blobs.put_step(&record.call.id, file, &Bytes::copy_from_slice(json.as_str().as_bytes())).await?;
    }
    Ok(TicketDecision::StepDone { path, output, effects })
}

/// An output that was meant for one step must not end a call whose irreversible work is half done.
async fn check_nothing_is_skipped(blobs: &Blobs, record: &Record) -> Result<(), Problem> {
    let progress = &record.progress;
    let stopped = match progress.steps_in_doubt() {
        in_doubt if !in_doubt.is_empty() => in_doubt,
        _ if progress.has_done_irreversible_work() => progress.stopped_steps(),
        _ => return Ok(()),
    };
    let to_come = progress.steps_to_come(&pinned_plan(blobs, &record.call).await?);
    let with_effects = to_come.iter().filter(|step| step.effects != Effects::None).map(|step| &*step.path);
    let skipped: Vec<&str> = stopped.iter().skip(1).copied().chain(with_effects).collect();
    if skipped.is_empty() {
        return Ok(());
    }
    let instead = match stopped.first() {
        Some(step) => {
            format!("Give it as the output of the step at which the call stopped, with `--step {step}`.")
        }
        None => "Run those steps with `--rerun`.".into(),
    };
    Err(invalid(
        format!("An output for the whole call would end it, and leave out: {}.", skipped.join(", ")),
        format!(
            "{instead} If you have seen to the rest too, use `--whole-call`, or `whole_output_json`. The ticket is \
             still open."
        ),
    ))
}

fn check_unfinished(record: &Record, path: &str) -> Result<(), Problem> {
    let unfinished = record.progress.unfinished_steps();
    match unfinished.as_slice() {
        _ if unfinished.contains(&path) => Ok(()),
        [] => Err(invalid("The call has no unfinished step.", "Give the output of the whole call.")),
        _ => Err(invalid(
            format!("`{}` is not an unfinished step.", clip(path, 80)),
            format!("Name one of: {}.", unfinished.join(", ")),
        )),
    }
}

fn unusable_output(problem: Problem) -> Problem {
    invalid(format!("That output cannot be used. {}", problem.message), STILL_OPEN)
}
