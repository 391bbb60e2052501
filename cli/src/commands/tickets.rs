//! `tickets`.

use skillet_client::Client;
use skillet_proto::v1::{self, resolve_ticket_request::Resolution};

use super::arguments::json_text;
use crate::{
    args::{Resolve, TicketCommand, Tickets},
    report::Report,
    views,
};

pub async fn tickets(flags: Tickets) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    match flags.command.unwrap_or(TicketCommand::List) {
        TicketCommand::List => {
            Ok(views::tickets::list(&client.list_all(v1::ListTicketsRequest::default()).await?))
        }
        TicketCommand::Show { id } => Ok(views::tickets::show(&client.find_ticket(&id).await?)),
        TicketCommand::Resolve(flags) => resolve(&client, flags).await,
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
    let ticket_id = client.find_ticket(&flags.id).await?.ticket_id;
    let request = v1::ResolveTicketRequest { ticket_id, resolution: Some(resolution), note: flags.note };
    Ok(views::tickets::resolved(&client.send(request).await?))
}
