//! `pools`, `dead-letters` and `faults`.

use anyhow::ensure;
use serde_json::json;
use skillet_proto::v1::{self, discard_dead_letters_request::Which};

use crate::{
    args::{DeadLetters, Faults},
    client::Client,
    network::Server,
    report::Report,
    views,
};

pub async fn pools(server: Server) -> anyhow::Result<Report> {
    let client = Client::connect(&server).await?;
    Ok(views::fleet::pools(
        &client.ask(async || client.fleet().list_pools(v1::ListPoolsRequest {}).await).await?.pools,
    ))
}

pub async fn dead_letters(flags: DeadLetters) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    if let Some(id) = flags.discard {
        let which = Some(if id == "all" { Which::All(true) } else { Which::DeadLetterId(id.clone()) });
        let request = v1::DiscardDeadLettersRequest { which };
        let count =
            client.ask(async || client.fleet().discard_dead_letters(request.clone()).await).await?.discarded;
        ensure!(count > 0 || id == "all", "no dead letter has that id; list them to see their ids");
        return Ok(Report::done(json!({"discarded": count}), format!("discarded {count}")));
    }
    let (letters, more) = client
        .pages(flags.limit, async |page_size, page_token| {
            let page = client
                .fleet()
                .list_dead_letters(v1::ListDeadLettersRequest { page_size, page_token })
                .await?;
            Ok(page.map(|page| (page.dead_letters, page.next_page_token)))
        })
        .await?;
    Ok(views::fleet::dead_letters(&letters, more))
}

pub async fn faults(flags: Faults) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let active =
        async || client.ask(async || client.faults().list_faults(v1::ListFaultsRequest {}).await).await;
    let ending = match flags.end {
        Some(id) if id == "all" => active().await?.faults.into_iter().map(|fault| fault.fault_id).collect(),
        one => Vec::from_iter(one),
    };
    for fault_id in &ending {
        client
            .ask(async || client.faults().end_fault(v1::EndFaultRequest { fault_id: fault_id.clone() }).await)
            .await?;
    }
    Ok(views::fleet::faults(&active().await?.faults, &ending))
}
