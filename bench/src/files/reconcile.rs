//! `statement_reconcile` from the upload of its files to the download of its workbook, against pandas.

use std::{path::Path, time::Instant};

use anyhow::{Context, ensure};
use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use skillet_client::FileUpload;
use skillet_proto::v1;
use tokio::process::Command;

use crate::{
    figures::{Figures, median},
    peer::Peer,
    setup::{Setup, own_file},
    stack::Stack,
};

const MAX_ROUNDS: u32 = 3;

#[derive(Deserialize)]
struct Reconciled {
    seconds: f64,
    counts: serde_json::Map<String, Value>,
}

pub async fn measure(setup: &Setup, stack: &Stack, figures: &mut Figures) -> anyhow::Result<()> {
    stack.build_and_publish(setup, &own_file("../skills-wasm/documents/statement_reconcile")).await?;
    let folder = tempfile::tempdir_in(&setup.scratch)?;
    let mut command = Command::new(setup.python.as_ref().context("give --python")?);
    command.arg(own_file("reconcile_peer.py")).current_dir(folder.path());
    let mut pandas = Peer::start(command)?;
    for kind in ["csv", "xlsx"] {
        for rows in [10_000, 100_000] {
            pandas.ask::<Value>(&format!("write {kind} {rows}")).await?;
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            for _ in 0..setup.rounds.min(MAX_ROUNDS) {
                let Reconciled { seconds, counts } = pandas.ask(&format!("reconcile {kind}")).await?;
                theirs.push(seconds);
                let start = Instant::now();
                let output = reconcile(stack, folder.path(), kind).await?;
                ours.push(start.elapsed().as_secs_f64());
                ensure!(
                    counts.iter().all(|(name, count)| output[name] == *count),
                    "pandas found {counts:?}, and Skillet {output}"
                );
            }
            figures.record(format!("reconcile_{kind}_{rows}_seconds"), median(&ours));
            figures.record_ratio(format!("reconcile_{kind}_{rows}_vs_pandas"), &ours, &theirs);
        }
    }
    Ok(())
}

async fn reconcile(stack: &Stack, folder: &Path, kind: &str) -> anyhow::Result<Value> {
    let client = &stack.api.0;
    let upload = |name| client.send_once(FileUpload::of_path(&folder.join(format!("{name}.{kind}"))));
    let (statement, ledger) = tokio::try_join!(upload("statement"), upload("ledger"))?;
    let arguments = json!({"statement": statement.id, "ledger": ledger.id}).to_string();
    let output = stack.api.output("statement_reconcile", fastrand::u128(..).to_string(), arguments).await?;
    let output: Value = serde_json::from_str(&output)?;
    let id = output["workbook"].as_str().unwrap_or_default().into();
    let (_, workbook) = client.send_once(v1::DownloadRequest { id, ..Default::default() }).await?;
    workbook.try_for_each(async |_| Ok(())).await?;
    Ok(output)
}
