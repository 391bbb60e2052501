//! The delivery of the webhook that announces an open ticket, or a confirmation that is asked of an operator.

use std::time::Duration;

use jiff::Timestamp;
use skillet_skill::Confirm;

use crate::{Notification, Phase, Record};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(300);

/// What a notification announces, with its number in the call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notice {
    Ticket(u32),
    Confirmation(u32),
}

/// What a router does about a call's webhook.
pub enum NotificationAction {
    /// Store this record, then send the webhook.
    Send(Box<Record>),
    Wait(Duration),
    /// Nothing waits to be announced.
    Nothing,
}

impl Record {
    /// What the call waits for, unless its webhook has been delivered. A caller hears of its own confirmation in the
    /// response, so that is not announced.
    pub fn unannounced(&self) -> Option<(Notice, &Notification)> {
        let ticket = self.open_ticket().map(|ticket| (Notice::Ticket(ticket.number), &ticket.notification));
        let request = self.open_confirmation().filter(|request| request.demand.by == Confirm::Operator);
        let request = request.map(|request| (Notice::Confirmation(request.number), &request.notification));
        ticket.or(request).filter(|(_, notification)| notification.delivered_at.is_none())
    }

    /// Takes a lease on sending the webhook, if the webhook is due.
    pub fn begin_notification(&self, lease: Duration, now: Timestamp) -> NotificationAction {
        let Some((_, current)) = self.unannounced() else { return NotificationAction::Nothing };
        if let Some(due) = current.next_at.filter(|due| *due > now) {
            return NotificationAction::Wait(due.duration_since(now).unsigned_abs());
        }
        let leased = Notification {
            attempts: current.attempts + 1,
            next_at: now.checked_add(lease).ok(),
            ..current.clone()
        };
        NotificationAction::Send(self.with_notification(leased).into())
    }

    /// Records the result of sending the webhook, and after a failure schedules the next try.
    pub fn end_notification(
        &self,
        notice: Notice,
        sent: &Result<(), String>,
        now: Timestamp,
    ) -> Option<Self> {
        let (_, current) = self.unannounced().filter(|(open, _)| *open == notice)?;
        let growth = 2_u32.saturating_pow(current.attempts.saturating_sub(1));
        let pause = FIRST_PAUSE.saturating_mul(growth).min(MAX_PAUSE);
        Some(self.with_notification(Notification {
            attempts: current.attempts,
            next_at: now.checked_add(pause).ok().filter(|_| sent.is_err()),
            delivered_at: sent.is_ok().then_some(now),
            last_error: sent.clone().err(),
        }))
    }

    fn with_notification(&self, notification: Notification) -> Self {
        let mut next = self.clone();
        match (&next.phase, &mut next.ticket, &mut next.confirmation_request) {
            (Phase::AwaitingHuman, Some(ticket), _) => ticket.notification = notification,
            (Phase::NeedsConfirmation, _, Some(request)) => request.notification = notification,
            _ => {}
        }
        next
    }
}
