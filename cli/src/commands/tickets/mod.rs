//! `tickets`: listing, showing and resolving.

mod bulk;
mod resolutions;
mod selection;

use anyhow::ensure;
use skillet_client::Client;
use skillet_proto::v1;

use crate::{
    args::{self, TicketCommand, TicketFilter},
    report::Report,
    views,
};

pub async fn tickets(client: Client, flags: args::Tickets) -> anyhow::Result<Report> {
    let has_no_filter = flags.filter == TicketFilter::default();
    ensure!(has_no_filter || flags.command.is_none(), "put the filters after `list` or `resolve`");
    match flags.command.unwrap_or(TicketCommand::List(flags.filter)) {
        TicketCommand::List(filter) => Ok(views::tickets::list(&filter.list(&client).await?)),
        TicketCommand::Show { id } => Ok(views::tickets::show(&client.find_ticket(&id).await?)),
        TicketCommand::Resolve(flags) => match flags.ids.as_slice() {
            [id] if !flags.dry_run => {
                let request = flags.request()?;
                let ticket_id = client.find_ticket(id).await?.ticket_id;
                let resolved = client.send(v1::ResolveTicketRequest { ticket_id, ..request }).await?;
                Ok(views::tickets::resolved(&resolved))
            }
            _ => bulk::resolve(&client, &flags).await,
        },
    }
}
