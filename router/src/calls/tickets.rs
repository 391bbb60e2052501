//! Lists, finds and resolves tickets. A ticket is part of its call's record, so each change is one write.

use std::{collections::BTreeMap, sync::Arc};

use skillet_engine::{InvocationId, Phase, Record, Resolution, TicketDecision, TicketId};
use skillet_skill::{Code, Confirm, Plan, Problem, Retry, text::clip};
use skillet_store::{Entry, Listed, Start};
use tokio::sync::Semaphore;

use super::{
    Calls, TicketAction,
    approval::{MAX_REASON_CHARS, check_resolver},
    control::list_candidates,
    resolution::pinned_plan,
    step_outputs::starts_of_blobs,
};
use crate::{
    access::Caller,
    paging::{Page, PageRequest},
    problems::invalid,
};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 200;

pub(crate) struct Tickets {
    pub calls: Arc<Calls>,
    /// Limits the requests that scan the ledger or the registry.
    pub scans: Arc<Semaphore>,
}

/// The ways to name a ticket, as the caller wrote them. A call's id stands for its latest ticket.
pub(crate) enum TicketRef {
    Ticket(String),
    Invocation(String),
    Request(String),
}

/// Which of the calls that wait for an operator are listed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WaitingFor {
    Anything,
    Resolution,
    Confirmation,
}

pub(crate) struct TicketDetails {
    pub record: Record,
    pub number: u32,
    /// The call's plan, which shows the steps still to come. Only an open ticket of a call with steps has it.
    pub plan: Option<Plan>,
    /// The start of each finished step's output that is not in the record, by the step's path.
    pub outputs: BTreeMap<String, String>,
}

impl Tickets {
    /// Lists the calls that have an open ticket or need an operator's confirmation, the longest waiting first.
    pub async fn list(
        &self,
        caller: &Caller,
        only: WaitingFor,
        page: PageRequest,
    ) -> Result<Page<Record>, Problem> {
        let limit = page.limit(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
        let mut position = page.after()?;
        let mut items = Vec::new();
        while let Some((next_position, record)) = self.calls.store.ledger.next_waiting(position).await? {
            let is_wanted = match record.open_ticket() {
                Some(_) => only != WaitingFor::Confirmation,
                None => {
                    only != WaitingFor::Resolution
                        && record.open_confirmation().is_some_and(|it| it.demand.by == Confirm::Operator)
                }
            };
            if is_wanted && self.may_read(caller, &record) {
                if items.len() == limit {
                    return Ok(Page { items, next_token: position.to_string() });
                }
                items.push(record);
            }
            position = next_position;
        }
        Ok(Page::last(items))
    }

    pub async fn get(&self, caller: &Caller, ticket: TicketRef) -> Result<TicketDetails, Problem> {
        let (id, number) = match ticket {
            TicketRef::Ticket(id) => {
                let id = TicketId::parse(&id).ok_or_else(no_ticket)?;
                (id.invocation, Some(id.number))
            }
            TicketRef::Invocation(id) => (InvocationId::parse(&id).ok_or_else(no_ticket)?, None),
            TicketRef::Request(id) => (self.call_by_request_id(caller, &id).await?, None),
        };
        let (entry, number) = self.find(caller, &id, number).await?;
        let outputs = starts_of_blobs(&self.calls.store.blobs, &entry.record).await;
        Ok(TicketDetails { outputs, ..self.details(entry.record, number).await })
    }

    /// Closes an open ticket. Repeating the same action is safe, and any other action is then refused.
    /// A `dry_run` makes the same checks, and stores nothing.
    pub async fn resolve(
        &self,
        caller: &Caller,
        ticket_id: &str,
        action: TicketAction,
        note: String,
        dry_run: bool,
    ) -> Result<TicketDetails, Problem> {
        let id = TicketId::parse(ticket_id).ok_or_else(no_ticket)?;
        let is_too_long = |text: &str| text.chars().count() > MAX_REASON_CHARS;
        if is_too_long(&note) || matches!(&action, TicketAction::Fail(message) if is_too_long(message)) {
            let message = format!("The note or message is over {MAX_REASON_CHARS} characters.");
            return Err(invalid(message, "Shorten it."));
        }
        let store = &self.calls.store;
        let fingerprint = action.fingerprint();
        let (mut entry, _) = self.find(caller, &id.invocation, Some(id.number)).await?;
        // Whoever repeats a rerun that has led to a new ticket must not think that the call ran once more.
        if matches!(action, TicketAction::Rerun)
            && let Some(latest) = entry.record.ticket_id().filter(|latest| *latest != id)
        {
            return Err(superseded(&latest));
        }
        if let Some(ticket) = entry.record.open_ticket().filter(|ticket| ticket.number == id.number) {
            check_resolver(caller, &entry.record, &action, &note)?;
            let name = action.name();
            let decision = action.decide(&store.blobs, &entry.record, &ticket.cause, !dry_run).await?;
            if dry_run {
                return Ok(TicketDetails {
                    record: entry.record,
                    number: id.number,
                    plan: None,
                    outputs: BTreeMap::new(),
                });
            }
            let step =
                if let TicketDecision::StepDone { path, .. } = &decision { Some(path.clone()) } else { None };
            let by = caller.name.clone();
            let resolution = Resolution { action: name.into(), fingerprint, step, note, by, at: store.now() };
            let resolve = |record: &Record| record.resolve(id.number, &decision, resolution.clone());
            entry = store.ledger.update(entry, resolve).await?.ok_or_else(no_ticket)?;
            self.calls.dispatch(&entry).await;
        }
        let stored = entry.record.resolution_of(id.number);
        if stored.is_none_or(|stored| stored.fingerprint != fingerprint) {
            return Err(already_resolved(stored));
        }
        Ok(self.details(entry.record, id.number).await)
    }

    /// Returns the call and the number of its ticket, which with no `number` is its latest.
    async fn find(
        &self,
        caller: &Caller,
        id: &InvocationId,
        number: Option<u32>,
    ) -> Result<(Entry, u32), Problem> {
        let entry = self.calls.store.ledger.get(id).await?;
        let entry = entry.filter(|entry| self.may_read(caller, &entry.record)).ok_or_else(no_ticket)?;
        let latest = entry.record.ticket_id().ok_or_else(|| never_had_a_ticket(&entry.record))?;
        match number.unwrap_or(latest.number) {
            asked if entry.record.tickets().any(|ticket| ticket.number == asked) => Ok((entry, asked)),
            asked if (1..latest.number).contains(&asked) => Err(superseded(&latest)),
            _ => Err(no_ticket()),
        }
    }

    async fn details(&self, record: Record, number: u32) -> TicketDetails {
        let has_steps_left = record.open_ticket().is_some() && !record.progress.steps.is_empty();
        // A ticket must be readable even if its skills' files are not.
        let plan =
            if has_steps_left { pinned_plan(&self.calls.store.blobs, &record.call).await.ok() } else { None };
        TicketDetails { record, number, plan, outputs: BTreeMap::new() }
    }

    /// Finds the one call, of any caller, whose ticket a request id can mean. Calls with an open ticket come first.
    async fn call_by_request_id(&self, caller: &Caller, request_id: &str) -> Result<InvocationId, Problem> {
        let ledger = &self.calls.store.ledger;
        let mut calls = Vec::new();
        let mut position = 0;
        while let Some((next_position, record)) = ledger.next_waiting(position).await? {
            position = next_position;
            if record.call.request_id == request_id
                && record.open_ticket().is_some()
                && self.may_read(caller, &record)
            {
                calls.push(record.summary());
            }
        }
        if calls.is_empty() {
            let own = InvocationId::of(&caller.name, request_id);
            if ledger.get(&own).await?.is_some_and(|entry| entry.record.ticket.is_some()) {
                return Ok(own);
            }
            // The last resort reads the summary of every stored call.
            let _permit = self.scans.acquire().await;
            let last = *ledger.extent().await?.end();
            let mut ids = Vec::new();
            let keep =
                |Listed { summary: call, .. }| ids.extend((call.request_id == request_id).then_some(call.id));
            ledger.summaries(Start::Position(1)).await?.until(last, keep).await?;
            // Only its record shows whether an approver may read a call. Each caller has one such call at most.
            for id in ids {
                let readable = ledger.get(&id).await?.filter(|entry| self.may_read(caller, &entry.record));
                calls.extend(readable.map(|entry| entry.record.summary()));
            }
        }
        match calls.as_slice() {
            [] => Err(no_ticket().saying("No stored call that this caller may read has this id.")),
            [only] => Ok(only.id.clone()),
            several => {
                let id = clip(request_id, 80);
                let message = format!("{} callers have a call with the request id {id:?}.", several.len());
                Err(invalid(message, format!("Name one by its invocation id: {}.", list_candidates(several))))
            }
        }
    }

    fn may_read(&self, caller: &Caller, record: &Record) -> bool {
        self.calls.check_reader(caller, record).is_ok()
    }
}

fn already_resolved(resolution: Option<&Resolution>) -> Problem {
    let how =
        resolution.map(|it| format!(" with `{}`, by {} at {}", it.action, it.by, it.at)).unwrap_or_default();
    let message = format!("The ticket was resolved already{how}.");
    Problem::new(Code::TICKET_CLOSED, message, "Get the call, to see where it stands.", Retry::Never)
}

fn superseded(latest: &TicketId) -> Problem {
    let message = "The ticket was closed, and the call has led to another since.";
    Problem::new(Code::TICKET_CLOSED, message, format!("Look at {latest}."), Retry::Never)
}

fn never_had_a_ticket(record: &Record) -> Problem {
    let id = &record.call.id;
    let (message, fix) = match record.phase {
        Phase::NeedsConfirmation => (
            "The call has no ticket: it waits for confirmation.",
            format!(
                "See what it would do with `skillet get {id}`. Then `skillet confirm` or `skillet cancel` it."
            ),
        ),
        _ => ("The call has had no ticket.", format!("Get the call, {id}, to see where it stands.")),
    };
    Problem { fix, ..no_ticket().saying(message) }
}

fn no_ticket() -> Problem {
    let fix = "List the tickets to see those that are open.";
    Problem::new(Code::TICKET_NOT_FOUND, "There is no such ticket.", fix, Retry::Never)
}
