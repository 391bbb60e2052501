//! A question that a call puts to a person.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::{Demand, Digest, JsonText, SkillRef};

use crate::{Answer, Notification, Signature, is_default};

/// One question to a person. A composite call can have several, one after another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfirmationRequest {
    /// The first is number 1. An answer names the number, so that a repeat of it cannot answer the next request.
    pub number: u32,
    pub asked_at: Timestamp,
    pub demand: Demand,
    /// `None` if the request is for the whole call, or is no longer open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<StepCall>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub notification: Notification,
}

/// A step's call of another skill, exactly as it will run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepCall {
    pub path: String,
    pub skill: SkillRef,
    pub arguments: JsonText,
}

impl ConfirmationRequest {
    /// The request of a call that must be confirmed before it starts.
    pub(crate) fn first(demand: Demand, asked_at: Timestamp) -> Self {
        Self { number: 1, asked_at, demand, step: None, notification: Notification::default() }
    }

    pub(crate) fn answered(&self, signature: Signature) -> Answer {
        let step = self.step.as_ref().map(|step| step.path.clone());
        Answer { number: self.number, asked_of: self.demand.by, asked_at: self.asked_at, step, signature }
    }
}

impl StepCall {
    pub(crate) fn digest(&self) -> Digest {
        Digest::of_fields([self.skill.to_string().as_str(), self.arguments.as_str()])
    }
}
