//! A whole `Route` over gRPC, against ONNX Runtime's embedding of the same request alone.

use std::{fs, process::Stdio, time::Instant};

use anyhow::{Context, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use skillet_encoder::{Encoder, dot};
use skillet_proto::v1;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use crate::{
    figures::{Figures, median, millis_since},
    nats::Storage,
    setup::{Setup, own_file},
    stack::Stack,
};

const SKILLS: usize = 200;
/// The similarity of the two embeddings that shows that Skillet and ONNX Runtime run the same model.
const MIN_COSINE: f32 = 0.99;
/// A broken router must not pass for a fast one. The requests are hard and a skill's copies crowd out other
/// candidates, but guessing gets under a tenth.
const MIN_SHARE_FOUND: f64 = 0.5;

#[derive(Deserialize)]
struct Case {
    query: String,
    expect: [String; 1],
}

#[derive(Deserialize)]
struct Embedded {
    millis: f64,
    tokens: f64,
    vector: Vec<f32>,
}

pub async fn measure(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let (python, model) =
        setup.python.as_ref().zip(setup.model.as_ref()).context("give --python and --model")?;
    let stack = Stack::start(setup, Storage::Fsync, &model.display().to_string()).await?;
    for skill in catalogue(&rows("skills")?) {
        stack.api.publish(skill, setup.guest("bench")?).await?;
    }
    let mut peer = Command::new(python);
    peer.arg(own_file("onnx_peer.py")).arg(model).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut peer = peer.kill_on_drop(true).spawn()?;
    let (mut requests, answers) = peer.stdin.take().zip(peer.stdout.take()).context("no pipes")?;
    let mut answers = BufReader::new(answers).lines();
    let mut embed = async |text: &str| -> anyhow::Result<Embedded> {
        requests.write_all(format!("{text}\n").as_bytes()).await?;
        Ok(serde_json::from_str(&answers.next_line().await?.context("ONNX Runtime stopped")?)?)
    };

    let cases = rows::<Case>("queries")?;
    let encoder = Encoder::load(model)?;
    let mut tokens = Vec::new();
    let queries: Vec<&str> = cases.iter().map(|case| &*case.query).collect();
    for (query, ours) in queries.iter().zip(encoder.encode(&queries)?) {
        let theirs = embed(query).await?;
        ensure!(dot(&ours, &theirs.vector) >= MIN_COSINE, "the two encoders disagree on {query:?}");
        tokens.push(theirs.tokens);
    }

    // The requests are divided among the rounds, so the router never sees one twice.
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let mut found = 0;
    for round in 0..setup.rounds as usize {
        let (mut routes, mut embeddings) = (Vec::new(), Vec::new());
        let in_round = || cases.iter().skip(round).step_by(setup.rounds as usize);
        for Case { query, expect: [expected] } in in_round() {
            let request = v1::RouteRequest { query: query.to_string(), ..Default::default() };
            let start = Instant::now();
            let routed = stack.api.0.send_once(request).await?;
            routes.push(millis_since(start));
            let why = routed.keyword_only_reason;
            ensure!(why.is_empty(), "the model took no part: {why}");
            ensure!(!routed.candidates.is_empty(), "no skill was found for {query:?}");
            let mut originals = routed.candidates.iter().filter_map(|copy| copy.name.rsplit_once('_'));
            found += usize::from(originals.any(|(name, _)| name == expected));
        }
        for case in in_round() {
            embeddings.push(embed(&case.query).await?.millis);
        }
        ours.push(median(&routes));
        theirs.push(median(&embeddings));
    }
    let asked = cases.len();
    let share_found = found as f64 / asked as f64;
    ensure!(
        share_found >= MIN_SHARE_FOUND,
        "the right skill was a candidate for {found} of {asked} requests"
    );
    figures.record("route_share_found", share_found);
    figures.record("route_request_tokens", median(&tokens));
    figures.record("onnx_f32_ms", median(&theirs));
    figures.record("route_ms", median(&ours));
    figures.record_ratio("route_vs_onnx_f32", &ours, &theirs);
    Ok(())
}

fn rows<T: DeserializeOwned>(name: &str) -> anyhow::Result<Vec<T>> {
    let mut rows = Vec::new();
    for set in ["confusable", "confusable-held-out"] {
        for line in fs::read_to_string(own_file(&format!("{set}/{name}.jsonl")))?.lines() {
            rows.push(serde_json::from_str(line)?);
        }
    }
    Ok(rows)
}

/// Returns `SKILLS` manifests by copying those of the sets. Each copy's description also gets another skill's, so
/// that no two are the same.
fn catalogue(skills: &[Value]) -> impl Iterator<Item = Value> {
    (0..SKILLS).map(move |number| {
        let text = |index: usize, key: &str| skills[index % skills.len()][key].as_str().unwrap_or_default();
        let (mut skill, copy) = (skills[number % skills.len()].clone(), number / skills.len());
        skill["name"] = format!("{}_{number}", text(number, "name")).into();
        if copy > 0 {
            skill["description"] =
                format!("{} {}", text(number, "description"), text(number * 7 + copy, "description")).into();
        }
        skill
    })
}
