//! The transitions of a call that waits for confirmation, before it starts or at one of its steps.

use jiff::Timestamp;
use skillet_skill::{Code, Confirm, Demand, Problem, Retry};

use crate::{Claim, ConfirmationRequest, Ending, Intervention, Phase, Progress, Record, Signature, StepCall};

impl Progress {
    /// Lets the step run, but only with this skill and these arguments.
    pub fn confirm(&mut self, step: &StepCall) {
        self.confirmed.insert(step.path.clone(), step.digest());
    }

    pub(crate) fn is_confirmed(&self, step: &StepCall) -> bool {
        self.confirmed.get(&step.path) == Some(&step.digest())
    }
}

impl Record {
    /// Has a call that is not stored yet wait for confirmation, unless nothing is demanded.
    pub fn demanding(self, demand: Demand) -> Self {
        if demand.is_none() {
            return self;
        }
        let request = ConfirmationRequest::first(demand, self.call.accepted_at);
        Self { phase: Phase::NeedsConfirmation, confirmation_request: Some(request.into()), ..self }
    }

    pub fn open_confirmation(&self) -> Option<&ConfirmationRequest> {
        self.confirmation_request.as_deref().filter(|_| self.phase == Phase::NeedsConfirmation)
    }

    /// Releases the claim, and asks for the confirmation of a step.
    pub fn ask(
        &self,
        claim: &Claim,
        progress: &Progress,
        demand: &Demand,
        step: &StepCall,
        now: Timestamp,
    ) -> Option<Self> {
        let request = ConfirmationRequest {
            number: self.confirmation_request.as_ref().map_or(1, |latest| latest.number + 1),
            step: Some(step.clone()),
            ..ConfirmationRequest::first(demand.clone(), now)
        };
        let confirmation_request = Some(request.into());
        Some(Self { phase: Phase::NeedsConfirmation, confirmation_request, ..self.journal(claim, progress)? })
    }

    /// `None` unless the request with this number is open.
    pub fn confirm(&self, number: u32, signature: Signature) -> Option<Self> {
        let now = signature.at;
        let request = self.open_confirmation().filter(|it| it.number == number && now < self.deadline())?;
        let mut next = Self { phase: Phase::Queued, dispatched_at: now, ..self.clone() };
        next.history.push(Intervention::Confirm(request.answered(signature)));
        next.close_confirmation();
        let Some(step) = &request.step else { return Some(next) };
        next.progress.confirm(step);
        // The worker that asked has acknowledged its job, or is about to.
        Some(next.redispatched(now))
    }

    /// Cancels the call. `None` unless the request with this number is open.
    pub fn decline(&self, number: u32, signature: Signature) -> Option<Self> {
        let request = self.open_confirmation().filter(|request| request.number == number)?;
        let mut declined = self.cancel(signature.clone())?;
        declined.history.truncate(self.history.len());
        declined.history.push(Intervention::Decline(request.answered(signature)));
        Some(declined)
    }

    /// Whether the call was cancelled while it waited for a confirmation.
    pub fn was_declined(&self) -> bool {
        let is_answered = |number| {
            self.history.iter().filter_map(Intervention::confirmation).any(|answer| answer.number == number)
        };
        self.outcome().is_some_and(|outcome| outcome.ending == Ending::Cancelled)
            && self.ticket.is_none()
            && self.confirmation_request.as_ref().is_some_and(|request| !is_answered(request.number))
    }

    /// Whether an operator has ever been asked to confirm the call or one of its steps.
    pub fn has_asked_an_operator(&self) -> bool {
        let answered =
            self.history.iter().filter_map(Intervention::confirmation).map(|answer| answer.asked_of);
        let latest = self.confirmation_request.iter().map(|request| request.demand.by);
        answered.chain(latest).any(|by| by == Confirm::Operator)
    }

    /// A restore can give a ticket to a call that nobody has confirmed yet. Returns whether the request is open again.
    pub(crate) fn ask_again_if_unconfirmed(&mut self, now: Timestamp) -> bool {
        let is_confirmed = self.history.iter().any(|entry| entry.confirmation().is_some());
        let is_needed = self.call.pin.confirm != Confirm::None && !is_confirmed;
        if let Some(request) = self.confirmation_request.as_deref_mut().filter(|_| is_needed) {
            *request = ConfirmationRequest::first(request.demand.clone(), now);
        }
        is_needed
    }

    /// Frees the room that a step's arguments took.
    pub(crate) fn close_confirmation(&mut self) {
        self.confirmation_request.iter_mut().for_each(|request| request.step = None);
    }

    pub(crate) fn confirmation_expired(&self, request: &ConfirmationRequest) -> Problem {
        let allowed = self.deadline().duration_since(request.asked_at);
        let message = match &request.step {
            None => format!("Nobody confirmed the call within {allowed:#}, so nothing was run."),
            Some(StepCall { path, .. }) => {
                format!("Nobody confirmed the step `{path}` within {allowed:#}, so that step was not run.")
            }
        };
        let fix = "If it is still wanted, call again with a new request_id.";
        Problem::new(Code::CONFIRMATION_EXPIRED, message, fix, Retry::NewId)
    }
}

#[cfg(test)]
mod tests;
