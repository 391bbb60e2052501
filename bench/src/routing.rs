//! A whole `Route` over gRPC, against ONNX Runtime's embedding of the same request alone.

use std::{fs, process::Stdio, time::Instant};

use anyhow::{Context, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use skillet_encoder::{Encoder, dot};
use skillet_proto::v1::{self, skills_client::SkillsClient};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use crate::{
    Setup,
    figures::{Figures, median},
    nats::Storage,
    own_file,
    stack::Stack,
};

const SKILLS: usize = 200;
/// Both sides must be running the same model.
const LEAST_COSINE: f32 = 0.99;
/// A broken router must not pass for a fast one. The requests are hard and a skill's copies crowd out other
/// candidates, but guessing gets under a tenth.
const LEAST_SHARE_FOUND: f64 = 0.5;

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

    let (cases, encoder, mut tokens) = (rows::<Case>("queries")?, Encoder::load(model)?, Vec::new());
    let queries: Vec<&str> = cases.iter().map(|case| &*case.query).collect();
    for (query, ours) in queries.iter().zip(encoder.encode(&queries)?) {
        let theirs = embed(query).await?;
        ensure!(dot(&ours, &theirs.vector) >= LEAST_COSINE, "the two encoders disagree on {query:?}");
        tokens.push(theirs.tokens);
    }

    // The requests are dealt out among the rounds, so the router never sees one twice.
    let (mut client, mut ours, mut theirs) = (SkillsClient::new(stack.api.0.clone()), Vec::new(), Vec::new());
    let mut found = 0;
    for round in 0..setup.rounds as usize {
        let (mut routes, mut embeddings) = (Vec::new(), Vec::new());
        let dealt = || cases.iter().skip(round).step_by(setup.rounds as usize);
        for Case { query, expect: [expected] } in dealt() {
            let (request, start) =
                (v1::RouteRequest { query: query.to_string(), ..Default::default() }, Instant::now());
            let routed = client.route(request).await?.into_inner();
            routes.push(start.elapsed().as_secs_f64() * 1e3);
            ensure!(
                routed.keyword_only_reason.is_empty(),
                "the model took no part: {}",
                routed.keyword_only_reason
            );
            ensure!(!routed.candidates.is_empty(), "no skill was found for {query:?}");
            let mut originals = routed.candidates.iter().filter_map(|copy| copy.name.rsplit_once('_'));
            found += usize::from(originals.any(|(name, _)| name == expected));
        }
        for case in dealt() {
            embeddings.push(embed(&case.query).await?.millis);
        }
        ours.push(median(&routes));
        theirs.push(median(&embeddings));
    }
    let share_found = found as f64 / cases.len() as f64;
    ensure!(
        share_found >= LEAST_SHARE_FOUND,
        "the right skill was a candidate for {found} of {} requests",
        cases.len()
    );
    figures.note("route_share_found", share_found);
    figures.note("route_request_tokens", median(&tokens));
    figures.note("onnx_f32_ms", median(&theirs));
    figures.note("route_ms", median(&ours));
    figures.note_ratio("route_vs_onnx_f32", &ours, &theirs);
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

/// Past the sets' own size, each copy gets another skill's sentence as well.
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
