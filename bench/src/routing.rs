//! A whole `Route` over gRPC, with and without context, against ONNX Runtime's embedding of the request alone.

use std::{fs, path::Path, time::Instant};

use anyhow::{Context, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use skillet_encoder::{Encoder, dot};
use skillet_proto::v1;
use tokio::process::Command;

use crate::{
    figures::{Figures, median, millis_since},
    nats::Storage,
    peer::Peer,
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
    let mut floats = OnnxRuntime::start(python, model, "f32")?;
    let mut integers = OnnxRuntime::start(python, model, "int8")?;

    let cases = rows::<Case>("queries")?;
    let encoder = Encoder::load(model)?;
    let (mut tokens, mut our_cosines, mut their_cosines) = (Vec::new(), Vec::new(), Vec::new());
    let queries: Vec<&str> = cases.iter().map(|case| &*case.query).collect();
    for (query, ours) in queries.iter().zip(encoder.encode(&queries)?) {
        let exact = floats.embed(query).await?;
        ensure!(dot(&ours, &exact.vector) >= MIN_COSINE, "the two encoders disagree on {query:?}");
        tokens.push(exact.tokens);
        our_cosines.push(dot(&ours, &exact.vector).into());
        their_cosines.push(dot(&integers.embed(query).await?.vector, &exact.vector).into());
    }

    let route = async |query: &str, context: String| {
        let request = v1::RouteRequest { query: query.into(), context, ..Default::default() };
        let start = Instant::now();
        let routed = stack.api.0.send_once(request).await?;
        let millis = millis_since(start);
        ensure!(
            routed.keyword_only_reason.is_empty(),
            "the model took no part: {}",
            routed.keyword_only_reason
        );
        ensure!(!routed.candidates.is_empty(), "no skill was found for {query:?}");
        Ok((millis, routed.candidates))
    };
    // The requests are divided among the rounds, so the router never sees one twice with the same context.
    let mut medians: [Vec<f64>; 5] = Default::default();
    let mut found = 0;
    for round in 0..setup.rounds as usize {
        let mut times: [Vec<f64>; 5] = Default::default();
        let [plain, with_context, embedding, onnx_f32, onnx_int8] = &mut times;
        let in_round = || cases.iter().enumerate().skip(round).step_by(setup.rounds as usize);
        for (_, Case { query, expect: [expected] }) in in_round() {
            let (millis, candidates) = route(query, String::new()).await?;
            plain.push(millis);
            let mut originals = candidates.iter().filter_map(|copy| copy.name.rsplit_once('_'));
            found += usize::from(originals.any(|(name, _)| name == expected));
        }
        for (number, case) in in_round() {
            with_context.push(route(&case.query, conversation(&queries, number)).await?.0);
        }
        for (_, case) in in_round() {
            let start = Instant::now();
            encoder.encode(&[&case.query])?;
            embedding.push(millis_since(start));
        }
        for (peer, times) in [(&mut floats, onnx_f32), (&mut integers, onnx_int8)] {
            for (_, case) in in_round() {
                times.push(peer.embed(&case.query).await?.millis);
            }
        }
        medians.iter_mut().zip(times).for_each(|(medians, times)| medians.push(median(&times)));
    }
    let [plain, with_context, embedding, onnx_f32, onnx_int8] = &medians;
    let asked = cases.len();
    let share_found = found as f64 / asked as f64;
    ensure!(
        share_found >= MIN_SHARE_FOUND,
        "the right skill was a candidate for {found} of {asked} requests"
    );
    figures.record("route_share_found", share_found);
    figures.record("route_request_tokens", median(&tokens));
    // The error is 1 less the cosine with the vector in floats, in thousandths.
    figures.record("embedding_error", 1e3 * (1.0 - median(&our_cosines)));
    figures.record("onnx_int8_error", 1e3 * (1.0 - median(&their_cosines)));
    figures.record("onnx_f32_ms", median(onnx_f32));
    figures.record("onnx_int8_ms", median(onnx_int8));
    figures.record("embedding_ms", median(embedding));
    figures.record("route_ms", median(plain));
    figures.record("route_with_context_ms", median(with_context));
    figures.record_ratio("route_vs_onnx_f32", plain, onnx_f32);
    figures.record_ratio("route_vs_onnx_int8", plain, onnx_int8);
    figures.record_ratio("embedding_vs_onnx_int8", embedding, onnx_int8);
    figures.record_ratio("route_with_context_vs_plain", with_context, plain);
    Ok(())
}

struct OnnxRuntime(Peer);

impl OnnxRuntime {
    fn start(python: &Path, model: &Path, precision: &str) -> anyhow::Result<Self> {
        let mut command = Command::new(python);
        command.arg(own_file("onnx_peer.py")).arg(model).arg(precision);
        Peer::start(command).map(Self)
    }

    async fn embed(&mut self, text: &str) -> anyhow::Result<Embedded> {
        self.0.ask(text).await.context("ONNX Runtime failed")
    }
}

/// Returns a fact and four turns, made of other requests than the one with this number.
fn conversation(queries: &[&str], number: usize) -> String {
    let [first, second] = [1, 2].map(|step| queries[(number + 37 * step) % queries.len()]);
    format!(
        "locale: en-GB\nuser: {first}\nassistant: I have done that. Is there anything else that you need today?\n\
         user: {second}\nassistant: Here is what I found, with the details that you asked for."
    )
}

pub fn queries() -> anyhow::Result<Vec<String>> {
    Ok(rows::<Case>("queries")?.into_iter().map(|case| case.query).collect())
}

pub fn rows<T: DeserializeOwned>(name: &str) -> anyhow::Result<Vec<T>> {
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
