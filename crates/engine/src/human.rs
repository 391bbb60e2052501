//! The transitions of a call that waits for a person: confirming it, and opening, announcing and resolving its tickets.

use std::time::Duration;

use jiff::Timestamp;
use skillet_skill::{Confirm, Effects, Problem};

use crate::{
    Ending, FallbackKind, Intervention, Notification, Outcome, Phase, Record, Resolution, StepOutput,
    StepState, Ticket, TicketId,
};

const FIRST_NOTIFICATION_PAUSE: Duration = Duration::from_secs(1);
const MAX_NOTIFICATION_PAUSE: Duration = Duration::from_secs(300);
/// Beyond this many tickets, a record keeps the first and the most recent.
const MAX_EARLIER_TICKETS: usize = 20;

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

/// What a router does about a ticket's webhook.
pub enum NotificationAction {
    /// Store this record, then send the webhook.
    Send(Box<Record>),
    Wait(Duration),
    /// No ticket is open, or its webhook has been delivered.
    Nothing,
}

impl Record {
    /// `None` unless the call is waiting for confirmation.
    pub fn confirm(&self, by: &str, now: Timestamp) -> Option<Self> {
        (self.phase == Phase::NeedsConfirmation && now < self.deadline()).then(|| Self {
            phase: Phase::Queued,
            dispatched_at: now,
            confirmation: Some(Intervention { by: by.into(), at: now }),
            ..self.clone()
        })
    }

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
        let closed = Ticket { resolution: Some(resolution), ..ticket.clone() };
        let mut next = Self { ticket: Some(closed.into()), ..self.clone() };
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
        // A restore can give a ticket to a call that nobody has confirmed yet.
        let is_unconfirmed = self.call.pin.confirm != Confirm::None && self.confirmation.is_none();
        let phase = if is_unconfirmed { Phase::NeedsConfirmation } else { Phase::Queued };
        Some(Self { phase, crashes: 0, ..next.redispatched(now) })
    }

    /// Takes a lease on sending the open ticket's webhook, if the webhook is due.
    pub fn begin_notification(&self, lease: Duration, now: Timestamp) -> NotificationAction {
        let mut next = self.clone();
        let Some(Ticket { notification, .. }) = next.unannounced_ticket() else {
            return NotificationAction::Nothing;
        };
        if let Some(due) = notification.next_at.filter(|due| *due > now) {
            return NotificationAction::Wait(due.duration_since(now).unsigned_abs());
        }
        notification.attempts += 1;
        notification.next_at = now.checked_add(lease).ok();
        NotificationAction::Send(next.into())
    }

    /// Records the result of sending the webhook, and after a failure schedules the next try.
    pub fn end_notification(&self, number: u32, sent: &Result<(), String>, now: Timestamp) -> Option<Self> {
        let mut next = self.clone();
        let Ticket { notification, .. } =
            next.unannounced_ticket().filter(|ticket| ticket.number == number)?;
        let growth = 2_u32.saturating_pow(notification.attempts.saturating_sub(1));
        let pause = FIRST_NOTIFICATION_PAUSE.saturating_mul(growth).min(MAX_NOTIFICATION_PAUSE);
        notification.next_at = now.checked_add(pause).ok().filter(|_| sent.is_err());
        notification.delivered_at = sent.is_ok().then_some(now);
        notification.last_error = sent.clone().err();
        Some(next)
    }

    /// The open ticket, unless its webhook has been delivered.
    fn unannounced_ticket(&mut self) -> Option<&mut Ticket> {
        let is_open = self.phase == Phase::AwaitingHuman;
        self.ticket.as_deref_mut().filter(|ticket| is_open && ticket.notification.delivered_at.is_none())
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
        if self.earlier_tickets.len() > MAX_EARLIER_TICKETS {
            self.earlier_tickets.remove(1);
        }
        let notification = Notification::default();
        let ticket = Ticket { number, opened_at: now, cause, logs, notification, resolution: None };
        Self { phase: Phase::AwaitingHuman, ticket: Some(ticket.into()), not_before: None, ..self }
    }
}
