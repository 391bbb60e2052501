//! `restored`, which runs against NATS while no router does.

use skillet_router::mark_restored;
use skillet_store::Store;

use crate::{network::Nats, report::Report, views};

pub async fn restored(nats: Nats) -> anyhow::Result<Report> {
    let store = Store::connect(&nats.options(), "skillet restored").await?;
    let calls = mark_restored(&store).await?;
    store.close().await;
    let rows = calls.iter().map(|record| {
        let ticket_id = record.ticket_id().map(|id| id.to_string()).unwrap_or_default();
        [
            ticket_id,
            record.call.pin.name.to_string(),
            record.call.caller.clone(),
            record.call.request_id.clone(),
        ]
    });
    Ok(views::tickets::restored(rows.collect()))
}
