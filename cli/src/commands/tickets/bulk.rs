//! Resolves the tickets that several ids, a selection or a file name.

use std::collections::HashMap;

use itertools::Itertools;
use skillet_client::Client;
use skillet_engine::TicketId;
use skillet_proto::v1::ResolveTicketRequest;
use skillet_skill::{Code, Problem, Retry};

use super::{resolutions, selection::just_after};
use crate::{
    args::{Resolve, TicketFilter},
    report::{Exit, Report},
    views::{self, resolutions::TicketOutcome},
};

/// What to do about one id that the user gave.
struct Item {
    id: String,
    request: Result<ResolveTicketRequest, Problem>,
}

pub(super) async fn resolve(client: &Client, flags: &Resolve) -> anyhow::Result<Report> {
    if let Some(path) = &flags.file {
        return apply(client, resolutions::read_file(path, &flags.note)?, flags.dry_run).await;
    }
    let request = flags.request()?;
    let for_ticket = |id: &String| ResolveTicketRequest { ticket_id: id.clone(), ..request.clone() };
    if !flags.ids.is_empty() {
        return apply(client, flags.ids.iter().map(for_ticket).collect(), flags.dry_run).await;
    }

    // Tickets keep opening during an outage, so a selection with no end could take some that nobody has looked at.
    let dry_run = flags.dry_run || flags.filter.until.is_none();
    let tickets = flags.filter.list(client).await?.tickets;
    let requests = tickets.iter().map(|ticket| for_ticket(&ticket.ticket_id)).collect();
    let mut report = apply(client, requests, dry_run).await?;
    let Some(until) = just_after(&tickets).filter(|_| dry_run) else { return Ok(report) };
    report.json["until"] = until.to_string().into();
    let instead = if flags.dry_run { " in place of --dry-run" } else { "" };
    let advice = format!("To resolve these, and none that opens later, give --until {until}{instead}");
    if flags.dry_run {
        report.text += &format!("\n{advice}");
        return Ok(report);
    }
    let problem = Problem::new(Code::REQUEST_INVALID, "A selection needs --until.", advice, Retry::SameId);
    Ok(Report { exit: Exit::BadUsage, ..report.and_failure(problem) })
}

async fn apply(
    client: &Client,
    requests: Vec<ResolveTicketRequest>,
    dry_run: bool,
) -> anyhow::Result<Report> {
    let items = without_repeats(with_ticket_ids(client, requests).await?);
    let sendable = items.iter().filter_map(|item| item.request.clone().ok()).collect();
    let mut results = client.resolve_tickets(sendable, dry_run).await.into_iter();
    let outcome = |Item { id, request }| {
        let result = request.map(|_| results.next().unwrap_or_default());
        TicketOutcome {
            id,
            result: result.unwrap_or_else(|problem| skillet_client::failed_resolution("", problem)),
        }
    };
    Ok(views::resolutions::report(&items.into_iter().map(outcome).collect_vec(), dry_run))
}

/// Replaces each call's id with that of its open ticket. One listing serves all, since a router looks through every
/// waiting call to find a request id.
async fn with_ticket_ids(client: &Client, requests: Vec<ResolveTicketRequest>) -> Result<Vec<Item>, Problem> {
    let is_a_ticket = |id: &str| TicketId::parse(id).is_some();
    let open = match requests.iter().all(|request| is_a_ticket(&request.ticket_id)) {
        true => Vec::new(),
        false => TicketFilter::default().list(client).await?.tickets,
    };
    let mut by_call = HashMap::<&str, Vec<&str>>::new();
    for ticket in &open {
        for id in ticket.invocation.iter().flat_map(|call| [&call.invocation_id, &call.request_id]) {
            by_call.entry(id).or_default().push(&ticket.ticket_id);
        }
    }
    let item = |request: ResolveTicketRequest| {
        let id = request.ticket_id.clone();
        let request = match by_call.get(id.as_str()).map(Vec::as_slice) {
            _ if is_a_ticket(&id) => Ok(request),
            Some([only]) => Ok(ResolveTicketRequest { ticket_id: (*only).into(), ..request }),
            Some(several) => {
                let fix = format!("Name one by its ticket id: {}.", several.iter().take(10).join(", "));
                Err(Problem::new(
                    Code::REQUEST_INVALID,
                    "Several open tickets have this id.",
                    fix,
                    Retry::SameId,
                ))
            }
            None => {
                let fix = "It may have been resolved already. List the tickets to see those that are open.";
                Err(Problem::new(Code::TICKET_NOT_FOUND, "No open ticket has this id.", fix, Retry::Never))
            }
        };
        Item { id, request }
    };
    Ok(requests.into_iter().map(item).collect())
}

/// Keeps one item for each ticket. A ticket that is given different resolutions gets neither.
fn without_repeats(items: Vec<Item>) -> Vec<Item> {
    let mut kept: Vec<Item> = Vec::new();
    let mut places = HashMap::new();
    for item in items {
        let place = match &item.request {
            Ok(request) => *places.entry(request.ticket_id.clone()).or_insert(kept.len()),
            Err(_) => kept.len(),
        };
        match kept.get_mut(place) {
            None => kept.push(item),
            Some(first) if first.request == item.request => {}
            Some(first) => {
                let message = "The ticket is given two different resolutions.";
                first.request = Err(Problem::new(Code::REQUEST_INVALID, message, "Keep one.", Retry::SameId));
            }
        }
    }
    kept
}
