//! Repairs and checks arguments against a skill's `input_schema`.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillet_skill::{
    Code, Effects, JsonText, Manifest, Problem, Retry,
    arguments::{Arguments, Sent},
};

use super::{
    POOL, SCHEMA_LIMITS,
    light::{is_light, is_light_schema},
    manifests::SharedManifest,
    unavailable,
};
use crate::{Job, Limits, Stopped};

/// A request that waits for a turn holds one of the router's places, which other callers need.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

/// `effects` are those of the whole call.
pub async fn fit(
    owner: &str,
    sent: Sent,
    skill: &Arc<Manifest>,
    effects: Effects,
) -> Result<Arguments, Problem> {
    if is_light(sent.fields()) && is_light_schema(&skill.input_schema) {
        return sent.fit_for(skill, effects);
    }
    let slot = POOL.slot_unless_stalled(owner, STALL_TIMEOUT).await.ok_or_else(|| {
        let message = format!("Earlier arguments to `{}` are still being checked.", skill.name);
        Problem::new(Code::OVERLOADED, message, "Send it again shortly.", Retry::SameId)
    })?;
    slot.run(Fit { sent, skill: skill.into(), effects })
        .await
        .map_err(|stopped| too_costly(skill, &stopped))?
}

pub async fn hand_over(
    owner: &str,
    arguments: Map<String, Value>,
    skill: &Arc<Manifest>,
) -> Result<JsonText, Problem> {
    if is_light(&arguments) && is_light_schema(&skill.input_schema) {
        return Sent::hand_over(arguments, skill);
    }
    let fitted = POOL.run(owner, HandOver { arguments, skill: skill.into() }).await;
    fitted.map_err(|stopped| Problem { retry: Retry::NewId, ..too_costly(skill, &stopped) })?
}

pub async fn faults_in_values(owner: &str, sent: Sent, skill: &Arc<Manifest>) -> Option<String> {
    let found = POOL.run(owner, FaultsInValues { sent, skill: skill.into() }).await;
    found.unwrap_or_else(|stopped| Some(format!("checking them {stopped}")))
}

fn too_costly(skill: &Manifest, stopped: &Stopped) -> Problem {
    if let Stopped::Unavailable(error) = stopped {
        return unavailable(error);
    }
    let message = format!("Checking these arguments against the schema of `{}` {stopped}.", skill.name);
    let fix = "Send fewer or less deeply nested values. If that does not help, the skill's author must simplify its schema.";
    Problem::new(Code::PARAM_INVALID, message, fix, Retry::SameId)
}

#[derive(Deserialize, Serialize)]
pub(super) struct Fit {
    sent: Sent,
    skill: SharedManifest,
    effects: Effects,
}

impl Job for Fit {
    const NAME: &'static str = "fit";
    type Output = Result<Arguments, Problem>;

    fn limits(&self) -> Limits {
        SCHEMA_LIMITS
    }

    fn run(self) -> Self::Output {
        self.sent.fit_for(&self.skill, self.effects)
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct HandOver {
    arguments: Map<String, Value>,
    skill: SharedManifest,
}

impl Job for HandOver {
    const NAME: &'static str = "hand_over";
    type Output = Result<JsonText, Problem>;

    fn limits(&self) -> Limits {
        SCHEMA_LIMITS
    }

    fn run(self) -> Self::Output {
        Sent::hand_over(self.arguments, &self.skill)
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct FaultsInValues {
    sent: Sent,
    skill: SharedManifest,
}

impl Job for FaultsInValues {
    const NAME: &'static str = "faults_in_values";
    type Output = Option<String>;

    fn limits(&self) -> Limits {
        SCHEMA_LIMITS
    }

    fn run(self) -> Self::Output {
        self.sent.faults_in_values(&self.skill)
    }
}
