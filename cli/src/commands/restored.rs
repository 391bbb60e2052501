use skillet_router::mark_restored;
use skillet_store::Store;

use crate::{network::Nats, report::Report, views};

pub async fn restored(nats: Nats) -> anyhow::Result<Report> {
    let store = Store::connect(&nats.options(), "skillet restored").await?;
    let calls = mark_restored(&store).await?;
    store.close().await;
    Ok(views::tickets::restored(&calls))
}
