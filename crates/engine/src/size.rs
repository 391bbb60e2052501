//! Keeps a record within one message, so that every change to a call can be stored.
//!
//! A call is accepted only if it leaves room for all that must be kept: its history, and its result or its journal.
//! Texts that only explain, such as causes and logs, get what room is left.

use serde::Serialize;
use skillet_skill::{
    Code, Effects, Manifest, Plan, Problem, Retry,
    call_files::ANY_BYTES,
    limits,
    manifest::Execution,
    text::{clip, size},
};

use crate::{
    Call, Degraded, Ending, Phase, Progress, Record, Signature, StepState, Ticket, is_default,
    progress::{DEGRADE, FallbackState, INLINE_BYTES, Marker, VERIFY, child_path},
};

const KIB: usize = 1024;
/// The smallest `max_payload` that Skillet accepts of NATS is 1 MiB, which must also hold the headers.
pub const RECORD_BYTES: usize = 1024 * KIB - SUMMARY_HEADER_BYTES - 4 * KIB;
/// The limit on a call's summary, which travels in a message header.
pub const SUMMARY_HEADER_BYTES: usize = 28 * KIB;
/// Reserved for the result's summary or problem, and for the entries and tickets that can follow a full history: a
/// cancellation, a restore, and the resolution that ends the call.
const RESERVED_BYTES: usize = 64 * KIB;
/// The least and the most room for a call's history. A call has the most if it then stays within `HISTORY_AND_CALL_BYTES`.
const HISTORY_BYTES: (usize, usize) = (16 * KIB, 128 * KIB);
const HISTORY_AND_CALL_BYTES: usize = 272 * KIB;
/// What a ticket takes once its texts are cut, and what an entry of the history takes apart from its reason.
const TICKET_BYTES: usize = 640;
const ENTRY_BYTES: usize = KIB;
/// Reserved for a step that waits for confirmation, and for the digests of those that were confirmed.
const CONFIRMATION_BYTES: usize = limits::CONFIRMED_ARGUMENT_BYTES + limits::STEPS * 640;
/// Reserved for each step's output, and its entries in the journal once their texts are cut.
const STEP_BYTES: usize = INLINE_BYTES + 1536;
/// Reserved for an idempotent step's write log, whose entries are 24 characters each, in a JSON list.
const WRITE_LOG_BYTES: usize = limits::LOGGED_WRITES * 27;
/// Reserved for each credential, since a repeat of the call may bring the largest token. It is stored in Base64.
const TOKEN_BYTES: usize = limits::CREDENTIAL_BYTES / 3 * 4 + 256;
/// Reserved for each business key, with its path. JSON can double the length of a key.
const KEY_BYTES: usize = 2 * limits::ONCE_KEY_BYTES + 2 * KIB;
/// How much of a file's name is kept where a record has no room for it. The list then fits in `RESERVED_BYTES`.
const FILE_NAME_CHARS: usize = 20;
/// A path can appear among the steps, fallback chains, retries, markers, doubts and fallbacks, and in a resolution.
const PATH_COPIES: usize = 7;
/// How many characters to keep of each cause, and of each log or note. Each pair is tried until the record fits.
const CUTS: [(usize, usize); 4] = [(60, usize::MAX), (20, 4000), (20, 500), (0, 0)];
const TICKET_CAUSE_CHARS: usize = 500;
const MARKERS_KEPT: usize = 8;

impl Call {
    /// Refuses a call that would leave too little room in its record for the journal or the result.
    pub fn check_size(&self, plan: &Plan) -> Result<(), Problem> {
        let confirmations = if is_default(&self.conditions) { 0 } else { CONFIRMATION_BYTES };
        let requests = if plan.effects() == Effects::None { 0 } else { limits::LOGGED_REQUEST_BYTES };
        let while_unfinished = confirmations
            + requests
            + journal_bytes(plan, &plan.root, "")
            + plan.root.credentials.len() * TOKEN_BYTES;
        let room = while_unfinished.max(limits::INLINE_OUTPUT_BYTES) + key_bytes(self, plan, &plan.root);
        let bytes = json_bytes(self);
        let most = RECORD_BYTES.saturating_sub(room + RESERVED_BYTES + history_room(bytes));
        if bytes <= most {
            return Ok(());
        }
        let message = format!(
            "With its arguments, its query and the lists of its skills' files, the call takes {} to store, over the limit of {}.",
            size(bytes as u64),
            size(most as u64)
        );
        let fix = "Send smaller arguments. If they are small already, tell the skill's author.";
        Err(Problem::new(Code::REQUEST_TOO_LARGE, message, fix, Retry::SameId))
    }
}

impl Record {
    /// Refuses to let a call go on if its history is full, since no entry may be dropped. Ending the call needs no check.
    pub fn check_room_to_go_on(&self, reason: &str) -> Result<(), Problem> {
        if self.history_bytes_with(reason) <= history_room(json_bytes(&*self.call)) {
            return Ok(());
        }
        let message =
            format!("The call's history has {} entries, and no room for this one.", self.history.len());
        let fix = "Give a shorter reason. Or end the call: cancel it, or resolve its ticket with --fail or --output.";
        Err(Problem::new(Code::REQUEST_TOO_LARGE, message, fix, Retry::Never))
    }

    /// The first cancellation always has room. Further ones may fill only half of the history, which leaves the rest for
    /// whoever resolves the call's ticket.
    pub fn check_room_to_cancel(&self, signature: &Signature) -> Result<(), Problem> {
        if self.pending_cancellation.is_none()
            || self.repeats_a_cancellation(signature)
            || self.history_bytes_with(&signature.reason) <= history_room(json_bytes(&*self.call)) / 2
        {
            return Ok(());
        }
        let message =
            "The call is already being cancelled, and its history has no room for another cancellation.";
        let fix = "Get the call later. The first cancellation takes effect once its work has been verified.";
        Err(Problem::new(Code::REQUEST_TOO_LARGE, message, fix, Retry::Never))
    }

    /// The same record within [`RECORD_BYTES`]. Each text that was cut says so.
    pub fn shortened(&self) -> Self {
        let mut short = self.clone();
        for (cause_chars, log_chars) in CUTS {
            short = self.clone();
            short.cut_texts(cause_chars, log_chars);
            if json_bytes(&short) <= RECORD_BYTES {
                return short;
            }
        }
        // An ended call needs its result, and a marker to warn of what is done, but no journal.
        if let Phase::Finished(outcome) = &mut short.phase {
            let markers = short.progress.markers.into_iter().take(MARKERS_KEPT).collect();
            let keys = short.progress.keys;
            short.progress =
                Progress { markers, keys, has_blobs: self.progress.has_blobs, ..Progress::default() };
            if let Ending::Succeeded { output, .. } | Ending::Degraded { output, .. } = &mut outcome.ending {
                output.shortened.iter_mut().for_each(|shortened| shortened.cuts.clear());
            }
        }
        if json_bytes(&short) > RECORD_BYTES
            && let Phase::Finished(outcome) = &mut short.phase
        {
            for file in &mut outcome.files {
                cut(&mut file.name, FILE_NAME_CHARS);
                file.media_type = ANY_BYTES.into();
            }
        }
        short
    }

    /// What the history and the tickets would take with one more entry.
    fn history_bytes_with(&self, reason: &str) -> usize {
        json_bytes(&self.history) + self.tickets().count() * TICKET_BYTES + json_bytes(&reason) + ENTRY_BYTES
    }

    fn cut_texts(&mut self, cause_chars: usize, log_chars: usize) {
        self.progress.cut_texts(cause_chars);
        cut(&mut self.logs_of_doubt, log_chars);
        for ticket in &mut self.earlier_tickets {
            cut_ticket(ticket, log_chars, log_chars);
        }
        if let Some(ticket) = &mut self.ticket {
            cut_ticket(ticket, log_chars.max(TICKET_CAUSE_CHARS), log_chars);
        }
        if let Phase::Finished(outcome) = &mut self.phase {
            cut(&mut outcome.logs, log_chars);
        }
    }
}

impl Progress {
    fn cut_texts(&mut self, chars: usize) {
        for step in &mut self.steps {
            match &mut step.state {
                StepState::Failed(cause) => cut_problem(cause, chars),
                StepState::Done { degraded: Some(Degraded { message, cause, .. }), .. } => {
                    cut(message, chars);
                    cut_problem(cause, chars);
                }
                StepState::Started | StepState::Done { .. } => {}
            }
        }
        self.fallbacks.iter_mut().for_each(|taken| cut_problem(&mut taken.cause, chars));
        self.doubts.values_mut().flatten().for_each(|why| cut(why, chars));
        for state in self.chains.values_mut() {
            if let FallbackState::Degrading { cause, .. } = state {
                cut_problem(&mut cause.problem, chars);
            }
        }
        for marker in self.markers.values_mut() {
            if let Marker::Failed(failure) = marker {
                cut_problem(&mut failure.problem, chars);
            }
        }
    }
}

fn history_room(call_bytes: usize) -> usize {
    HISTORY_AND_CALL_BYTES.saturating_sub(call_bytes).clamp(HISTORY_BYTES.0, HISTORY_BYTES.1)
}

/// The most that the journal of `skill` can take, at the path `at`, once its texts are cut.
fn journal_bytes(plan: &Plan, skill: &Manifest, at: &str) -> usize {
    let steps = skill.steps().into_iter().map(|step| (step.name.clone(), step.skill(), step.effects));
    let targets = skill.fallback.degrades.iter().map(|degrade| &degrade.action);
    let degrades = targets.map(|target| (format!("{DEGRADE}{target}"), Some(target), None));
    // A verifier stores no output, so its room holds its arguments.
    let verifiers = skill.steps().into_iter().filter_map(|step| {
        let verifier = &step.verify.as_ref()?.skill;
        Some((format!("{}/{VERIFY}{verifier}", step.name), Some(verifier), None))
    });
    let each = steps.chain(degrades).chain(verifiers).map(|(name, called, effects)| {
        let path = child_path(at, &name);
        let called = called.map(|called| plan.skill(called));
        let within =
            called.map_or(0, |called| called.version.to_string().len() + journal_bytes(plan, called, &path));
        // A called skill that has no steps logs its writes under the path of the step that calls it.
        let logs_writes = match called.map(|called| &called.execution) {
            Some(execution) => matches!(execution, Execution::Component { effects: Effects::Idempotent, .. }),
            None => effects == Some(Effects::Idempotent),
        };
        let writes = if logs_writes { WRITE_LOG_BYTES + path.len() } else { 0 };
        STEP_BYTES + PATH_COPIES * path.len() + within + writes
    });
    each.sum()
}

/// The most that the keys of a run of `skill` can take: its own and its live version's, and those of the skills it calls.
fn key_bytes(call: &Call, plan: &Plan, skill: &Manifest) -> usize {
    if call.once.is_empty() {
        return 0;
    }
    let own = if call.once.contains_key(&skill.name) { 2 * KEY_BYTES } else { 0 };
    own + skill.references().map(|called| key_bytes(call, plan, plan.skill(called))).sum::<usize>()
}

fn cut_ticket(ticket: &mut Ticket, cause_chars: usize, log_chars: usize) {
    cut_problem(&mut ticket.cause, cause_chars);
    cut(&mut ticket.logs, log_chars);
    ticket.notification.last_error.iter_mut().for_each(|error| cut(error, log_chars));
}

fn cut_problem(problem: &mut Problem, chars: usize) {
    cut(&mut problem.message, chars);
    cut(&mut problem.fix, chars);
}

fn cut(text: &mut String, chars: usize) {
    let short = clip(text, chars).into_owned();
    if short.len() < text.len() {
        *text = short;
    }
}

pub(crate) fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |json| json.len())
}

#[cfg(test)]
mod tests;
