//! The transitions of a call that waits on a ticket: opening the ticket, and resolving it.

use jiff::Timestamp;
use skillet_skill::{Effects, Problem};

use crate::{
    Ending, FallbackKind, Intervention, Notification, Outcome, Phase, Record, Resolution, StepOutput,
    StepState, Ticket, TicketId,
};

/// A person's answer to a ticket.
pub enum TicketDecision {
    End(Box<Ending>),
    /// Runs what is not done, even irreversible work that may have taken effect.
    Rerun,
    /// Takes one step as done, and runs the rest.
    StepDone {
        path: String,
        output: StepOutput,
        effects: Effects,
    },
}

impl Record {
    pub fn open_ticket(&self) -> Option<&Ticket> {
        self.ticket.as_deref().filter(|_| self.phase == Phase::AwaitingHuman)
    }

    /// All the call's tickets, oldest first.
    pub fn tickets(&self) -> impl Iterator<Item = &Ticket> {
        self.earlier_tickets.iter().chain(self.ticket.as_deref())
    }

    pub fn ticket_id(&self) -> Option<TicketId> {
        Some(TicketId { invocation: self.call.id.clone(), number: self.ticket.as_ref()?.number })
    }

    /// `None` unless the ticket with this number is open.
    pub fn resolve(&self, number: u32, decision: &TicketDecision, resolution: Resolution) -> Option<Self> {
        let ticket = self.open_ticket().filter(|ticket| ticket.number == number)?;
        let now = resolution.at;
        let mut next = self.clone();
        next.history.push(Intervention::Resolve { ticket: number, opened_at: ticket.opened_at, resolution });
        match decision {
            TicketDecision::End(ending) => {
                if ending.output().is_some() {
                    next.progress.note_done_by_hand("", self.call.pin.effects, now);
                }
                return Some(next.finished(Outcome::without_a_run(*ending.clone(), now)));
            }
            TicketDecision::Rerun => {}
            TicketDecision::StepDone { path, output, effects } => {
                next.progress.note_done_by_hand(path, *effects, now);
                next.progress.mark_done(path, *effects);
                let done = StepState::Done { output: Some(output.clone()), degraded: None };
                next.progress.finish_step(path, done, now);
                // Other work in doubt gets a ticket of its own.
                if let Some(cause) = next.raise_doubt("A person has since settled another step.", now) {
                    return Some(next.with_new_ticket(cause, ticket.logs.clone(), now));
                }
            }
        }
        next.progress.start_over();
        let phase = if next.ask_again_if_unconfirmed(now) { Phase::NeedsConfirmation } else { Phase::Queued };
        Some(Self { phase, crashes: 0, ..next.redispatched(now) })
    }

    pub(crate) fn with_new_ticket(mut self, cause: Problem, logs: String, now: Timestamp) -> Self {
        self.progress.record_fallback(FallbackKind::Human, "", &cause, now);
        // A person now decides whether anything is sent again, so the write log matters only to a later verification.
        self.writes.0.retain(|path, _| self.progress.doubts.contains_key(path));
        self.progress.verifications.clear();
        self.pending_cancellation = None;
        let logs = std::mem::take(&mut self.logs_of_doubt) + &logs;
        let number = self.ticket.as_ref().map_or(1, |ticket| ticket.number + 1);
        self.earlier_tickets.extend(self.ticket.take().map(|ticket| *ticket));
        self.close_confirmation();
        let notification = Notification::default();
        let ticket = Ticket { number, opened_at: now, cause, logs, notification };
        Self { phase: Phase::AwaitingHuman, ticket: Some(ticket.into()), not_before: None, ..self }
    }
}
