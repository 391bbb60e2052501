//! An operator's commands: `pools`, `dead-letters` and `restored`.

use anyhow::ensure;
use serde_json::json;
use skillet_client::Client;
use skillet_proto::v1::{self, discard_dead_letters_request::Which};
use skillet_store::Store;

use crate::{
    args,
    network::{Nats, Server},
    report::Report,
    views,
};

pub async fn pools(server: Server) -> anyhow::Result<Report> {
    let client = server.connect().await?;
    Ok(views::fleet::pools(&client.send(v1::ListPoolsRequest {}).await?.pools))
}

pub async fn dead_letters(client: Client, flags: args::DeadLetters) -> anyhow::Result<Report> {
    if let Some(id) = flags.discard {
        let which = Some(if id == "all" { Which::All(true) } else { Which::DeadLetterId(id.clone()) });
        let request = v1::DiscardDeadLettersRequest { which };
        let count = client.send(request).await?.discarded;
        ensure!(count > 0 || id == "all", "no dead letter has that id; list them to see their ids");
        return Ok(Report::done(json!({"discarded": count}), format!("discarded {count}")));
    }
    let listed = client.list(v1::ListDeadLettersRequest::default(), flags.limit).await?;
    Ok(views::fleet::dead_letters(&listed.dead_letters, !listed.next_page_token.is_empty()))
}

/// Runs against NATS while no router does.
pub async fn restored(nats: Nats) -> anyhow::Result<Report> {
    let store = Store::connect(&nats.options(), "skillet restored").await?;
    let calls = skillet_router::mark_restored(&store).await?;
    store.close().await;
    let rows = calls.iter().map(|record| {
        let ticket_id = record.ticket_id().map(|id| id.to_string()).unwrap_or_default();
        let call = &record.call;
        [ticket_id, call.pin.name.to_string(), call.caller.clone(), call.request_id.clone()]
    });
    Ok(views::tickets::restored(rows.collect()))
}
