//! Measures what a subject, a business key and a conditional confirmation add to an irreversible call.

use anyhow::Result;
use serde_json::json;
use skillet_proto::v1;

use crate::{
    figures::{Figures, median},
    load::{IN_FLIGHT, PAYLOAD_BYTES, Sample, interleave},
    nats::Storage,
    setup::Setup,
    stack::{Api, Stack, echo},
};

const SKILLS: [&str; 4] = ["irreversible", "subject", "once", "confirm_when"];

pub async fn measure(setup: &Setup, figures: &mut Figures) -> Result<()> {
    let stack = Stack::serving(setup, Storage::Fsync).await?;
    let limit = v1::SetSettingRequest {
        name: "LIMIT".into(),
        value_json: u64::MAX.to_string(),
        reason: "a benchmark".into(),
        ..Default::default()
    };
    stack.api.0.send_once(limit).await?;
    let [plain, subject, once, confirm] = SKILLS.map(echo);
    let confirm_when = json!({"by": "operator", "when": "input.n > settings.LIMIT"});
    for (mut manifest, keys) in [
        (plain, vec![]),
        (subject, vec![("dependencies", json!({"subject": "required"}))]),
        (once, vec![("once", json!("order/{{ input.n }}"))]),
        (confirm, vec![("confirm", confirm_when), ("dependencies", json!({"settings": ["LIMIT"]}))]),
    ] {
        manifest["effects"] = "irreversible".into();
        keys.into_iter().for_each(|(key, value)| manifest[key] = value);
        stack.api.publish(manifest, setup.guest("bench")?).await?;
    }

    let for_a_user = Api(stack.api.0.clone().with_subject("customer-7"));
    let api = |skill| if skill == "subject" { &for_a_user } else { &stack.api };
    let targets = |factor: usize| SKILLS.map(|skill| api(skill).target(skill, factor * PAYLOAD_BYTES));
    for (name, factor, callers, figure) in [
        ("per_second", 1, IN_FLIGHT, Sample::per_second as fn(&Sample) -> f64),
        ("p50_ms", 1, 1, Sample::p50),
        ("100x_p50_ms", 100, 1, Sample::p50),
    ] {
        let [plain, guarded @ ..] = interleave(setup, targets(factor).each_ref(), callers, figure).await?;
        figures.record(format!("irreversible_{name}"), median(&plain));
        for (skill, rounds) in SKILLS[1..].iter().zip(guarded) {
            figures.record_ratio(format!("{skill}_vs_irreversible_{name}"), &rounds, &plain);
        }
    }
    Ok(())
}
