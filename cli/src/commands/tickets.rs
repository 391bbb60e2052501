use skillet_engine::{InvocationId, TicketId};
use skillet_proto::v1::{self, get_ticket_request::Id, resolve_ticket_request::Resolution};
use skillet_skill::{Code, Problem};

use super::arguments::json_text;
use crate::{
    args::{Resolve, TicketCommand, Tickets},
    client::Client,
    report::Report,
    views,
};

pub async fn tickets(flags: Tickets) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    match flags.command.unwrap_or(TicketCommand::List) {
        TicketCommand::List => Ok(list(&client).await?),
        TicketCommand::Show { id } => Ok(views::tickets::show(&get(&client, &id).await?)),
        TicketCommand::Resolve(flags) => resolve(&client, flags).await,
    }
}

async fn list(client: &Client) -> Result<Report, Problem> {
    let (mut request, mut all) = (v1::ListTicketsRequest::default(), v1::ListTicketsResponse::default());
    loop {
        let page = client.ask(async || client.tickets().list_tickets(request.clone()).await).await?;
        all.tickets.extend(page.tickets);
        all.confirmations.extend(page.confirmations);
        if page.next_page_token.is_empty() {
            return Ok(views::tickets::list(&all));
        }
        request.page_token = page.next_page_token;
    }
}

async fn get(client: &Client, id: &str) -> Result<v1::Ticket, Problem> {
    let get = async |id: Id| {
        client
            .ask(async || client.tickets().get_ticket(v1::GetTicketRequest { id: Some(id.clone()) }).await)
            .await
    };
    let as_named = match (TicketId::parse(id), InvocationId::parse(id)) {
        (Some(_), _) => get(Id::TicketId(id.into())).await,
        (_, Some(_)) => get(Id::InvocationId(id.into())).await,
        _ => return get(Id::RequestId(id.into())).await,
    };
    match as_named {
        // Any text can be a request id, even one that looks like another kind.
        Err(missing) if missing.code == Code::TICKET_NOT_FOUND => {
            get(Id::RequestId(id.into())).await.map_err(|_| missing)
        }
        found => found,
    }
}

async fn resolve(client: &Client, flags: Resolve) -> anyhow::Result<Report> {
    let resolution = match (flags.output.as_deref().map(json_text).transpose()?, flags.step, flags.fail) {
        (Some(output_json), Some(path), _) => Resolution::StepOutput(v1::StepOutput { path, output_json }),
        (Some(output), None, _) if flags.whole_call => Resolution::WholeOutputJson(output),
        (Some(output), None, _) => Resolution::OutputJson(output),
        (None, _, Some(message)) => Resolution::Fail(message),
        (None, _, None) => Resolution::Rerun(()),
    };
    let ticket_id = get(client, &flags.id).await?.ticket_id;
    let request = v1::ResolveTicketRequest { ticket_id, resolution: Some(resolution), note: flags.note };
    Ok(views::tickets::resolved(
        &client.ask(async || client.tickets().resolve_ticket(request.clone()).await).await?,
    ))
}
