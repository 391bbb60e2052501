//! `pools`, `dead-letters` and `faults`.

use anyhow::ensure;
use serde_json::json;
use skillet_proto::v1::{self, discard_dead_letters_request::Which};

use crate::{
    args::{DeadLetters, Faults},
    network::Server,
    report::Report,
    views,
};

pub async fn pools(server: Server) -> anyhow::Result<Report> {
    let client = server.connect().await?;
    Ok(views::fleet::pools(&client.send(v1::ListPoolsRequest {}).await?.pools))
}

pub async fn dead_letters(flags: DeadLetters) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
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

pub async fn faults(flags: Faults) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let active = || client.send(v1::ListFaultsRequest {});
    let ending = match flags.end {
        Some(id) if id == "all" => active().await?.faults.into_iter().map(|fault| fault.fault_id).collect(),
        one => Vec::from_iter(one),
    };
    for fault_id in &ending {
        client.send(v1::EndFaultRequest { fault_id: fault_id.clone() }).await?;
    }
    Ok(views::fleet::faults(&active().await?.faults, &ending))
}
