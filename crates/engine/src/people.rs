//! Where a call waits for a person: its confirmation, and its tickets.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::{Confirm, Digest, Effects, Problem};

use crate::{Ending, Kept, Phase, Record, Rung, StepState, TicketId, record::is_default};

const FIRST_NOTICE_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_NOTICE_PAUSE: Duration = Duration::from_secs(300);
/// Past this many, the first and the latest are kept.
const MOST_EARLIER_TICKETS: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confirmation {
    pub by: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cancellation {
    pub by: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub number: u32,
    pub opened_at: Timestamp,
    pub cause: Problem,
    /// Of the attempt that led to it.
    pub logs: String,
    pub notice: Notice,
    pub resolution: Option<Resolution>,
}

/// How the webhook that announces a ticket has fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub attempts: u32,
    pub next_at: Option<Timestamp>,
    pub delivered_at: Option<Timestamp>,
    pub last_error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    /// `output`, `fail`, `rerun`, `step_output`, or `restore` if a restore from backup put another in its place.
    pub action: String,
    /// Tells a repeat of this resolution from another.
    pub fingerprint: Digest,
    /// The step whose output was given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<String>,
    pub note: String,
    pub by: String,
    pub at: Timestamp,
}

pub enum Decision {
    End(Box<Ending>),
    /// Runs what is not done, even irreversible work that may have taken effect.
    Rerun,
    /// Takes one step as done, and runs the rest.
    StepDone {
        path: String,
        output: Kept,
        effects: Effects,
    },
}

impl Record {
    /// `None` unless the call waits for that.
    pub fn confirm(&self, by: &str, now: Timestamp) -> Option<Self> {
        (self.phase == Phase::NeedsConfirmation && now < self.deadline()).then(|| Self {
            phase: Phase::Queued,
            dispatched_at: now,
            confirmation: Some(Confirmation { by: by.into(), at: now }),
            ..self.clone()
        })
    }

    /// Whether it has ever waited for a person.
    pub fn has_waited(&self) -> bool {
        self.ticket.is_some() || self.call.pin.confirm != Confirm::None
    }

    pub fn open_ticket(&self) -> Option<&Ticket> {
        self.ticket.as_deref().filter(|_| self.phase == Phase::AwaitingHuman)
    }

    /// Oldest first.
    pub fn tickets(&self) -> impl Iterator<Item = &Ticket> {
        self.earlier_tickets.iter().chain(self.ticket.as_deref())
    }

    pub fn ticket_id(&self) -> Option<TicketId> {
        Some(TicketId { invocation: self.call.id.clone(), number: self.ticket.as_ref()?.number })
    }

    /// `None` unless the ticket with this number is open.
    pub fn resolve(&self, number: u32, decision: &Decision, resolution: Resolution) -> Option<Self> {
        let (ticket, now) = (self.open_ticket().filter(|ticket| ticket.number == number)?, resolution.at);
        let closed = Ticket { resolution: Some(resolution), ..ticket.clone() };
        let mut next = Self { ticket: Some(closed.into()), ..self.clone() };
        match decision {
            Decision::End(ending) => return Some(next.ended((**ending).clone(), now)),
            Decision::Rerun => {}
            Decision::StepDone { path, output, effects } => {
                next.progress.vouch_for(path, *effects);
                let done = StepState::Done { output: Some(output.clone()), degraded: None };
                next.progress.end(path, done, now);
                // Other work in doubt gets a ticket of its own.
                if let Some(cause) = next.raise_doubt("A person has since settled another step.") {
                    return Some(next.handed_to_a_person(cause, ticket.logs.clone(), now));
                }
            }
        }
        next.progress.start_over();
        // A restore can give a ticket to a call that nobody has confirmed yet.
        let is_unconfirmed = self.call.pin.confirm != Confirm::None && self.confirmation.is_none();
        Some(Self {
            phase: if is_unconfirmed { Phase::NeedsConfirmation } else { Phase::Queued },
            dispatch: self.dispatch + 1,
            dispatched_at: now,
            crashes: 0,
            ..next
        })
    }

    /// Takes the turn to announce the open ticket, for `lease`. Otherwise says how long until it is due.
    pub fn begin_notice(&self, lease: Duration, now: Timestamp) -> Option<Result<Self, Duration>> {
        let ticket = self.open_ticket().filter(|ticket| ticket.notice.delivered_at.is_none())?;
        if let Some(due) = ticket.notice.next_at.filter(|due| *due > now) {
            return Some(Err(due.duration_since(now).unsigned_abs()));
        }
        let notice = Notice {
            attempts: ticket.notice.attempts + 1,
            next_at: now.checked_add(lease).ok(),
            ..ticket.notice.clone()
        };
        Some(Ok(self.with_notice(ticket, notice)))
    }

    pub fn end_notice(&self, number: u32, sent: &Result<(), String>, now: Timestamp) -> Option<Self> {
        let ticket = self
            .open_ticket()
            .filter(|ticket| ticket.number == number && ticket.notice.delivered_at.is_none())?;
        let attempts = ticket.notice.attempts;
        let pause = FIRST_NOTICE_PAUSE
            .saturating_mul(2_u32.saturating_pow(attempts.saturating_sub(1)))
            .min(LONGEST_NOTICE_PAUSE);
        Some(self.with_notice(
            ticket,
            Notice {
                attempts,
                next_at: now.checked_add(pause).ok().filter(|_| sent.is_err()),
                delivered_at: sent.is_ok().then_some(now),
                last_error: sent.clone().err(),
            },
        ))
    }

    fn with_notice(&self, ticket: &Ticket, notice: Notice) -> Self {
        Self { ticket: Some(Ticket { notice, ..ticket.clone() }.into()), ..self.clone() }
    }

    pub(crate) fn handed_to_a_person(mut self, cause: Problem, logs: String, now: Timestamp) -> Self {
        self.progress.note(Rung::Human, "", &cause, now);
        // A person now decides whether anything is sent again.
        self.writes.clear();
        let number = self.ticket.as_ref().map_or(1, |ticket| ticket.number + 1);
        self.earlier_tickets.extend(self.ticket.take().map(|ticket| *ticket));
        if self.earlier_tickets.len() > MOST_EARLIER_TICKETS {
            self.earlier_tickets.remove(1);
        }
        let ticket =
            Ticket { number, opened_at: now, cause, logs, notice: Notice::default(), resolution: None };
        Self { phase: Phase::AwaitingHuman, ticket: Some(ticket.into()), not_before: None, ..self }
    }
}
