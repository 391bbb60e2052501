//! What a skill runs: one component, steps, or nothing.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Effects;
use crate::{Schema, SkillRef};

pub(super) const STEP_TYPES: [(&str, StepType); 8] = [
    ("skill", StepType::Skill),
    ("component", StepType::Component),
    ("custom_script", StepType::Component),
    ("render_template", StepType::RenderTemplate),
    ("database_query", StepType::DatabaseQuery),
    ("llm", StepType::Llm),
    ("parallel", StepType::Parallel),
    ("choice", StepType::Choice),
];

#[derive(Debug)]
pub enum Execution {
    Component {
        path: String,
        effects: Effects,
    },
    /// Without `output`, the last step's is the skill's.
    Steps {
        steps: Vec<Step>,
        output: Option<Value>,
    },
    /// A call gives the text of `SKILL.md`, or of a file beside it.
    Instructions,
}

#[derive(Debug)]
pub struct Step {
    /// Unique in its manifest.
    pub name: String,
    /// Where it stands in the manifest, for faults.
    pub field: String,
    /// Always set for a component or a query.
    pub effects: Option<Effects>,
    pub action: Action,
}

/// Each `Value` is a config, whose texts are templates.
#[derive(Debug)]
pub enum Action {
    Skill { skill: SkillRef, arguments: Value },
    Component { path: String, script: Option<String>, params: Value },
    RenderTemplate { path: String },
    DatabaseQuery { connection: Value, query: Value, params: Value, max_rows: usize },
    Llm { prompt: Value, output_schema: Option<Schema> },
    Parallel { steps: Vec<Step> },
    Choice { cases: Vec<Case>, default: Vec<Step> },
}

#[derive(Debug)]
pub struct Case {
    /// An expression.
    pub when: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepType {
    Skill,
    Component,
    RenderTemplate,
    DatabaseQuery,
    Llm,
    Parallel,
    Choice,
}

impl Execution {
    /// Every step, nested ones too, in the order they are written.
    pub fn steps(&self) -> Vec<&Step> {
        match self {
            Self::Component { .. } | Self::Instructions => Vec::new(),
            Self::Steps { steps, .. } => steps.iter().flat_map(Step::with_descendants).collect(),
        }
    }
}

impl StepType {
    pub fn as_str(self) -> &'static str {
        STEP_TYPES.iter().find(|(_, kind)| *kind == self).map_or("", |(name, _)| name)
    }

    pub fn is_group(self) -> bool {
        matches!(self, Self::Parallel | Self::Choice)
    }
}

impl Step {
    pub fn kind(&self) -> StepType {
        match self.action {
            Action::Skill { .. } => StepType::Skill,
            Action::Component { .. } => StepType::Component,
            Action::RenderTemplate { .. } => StepType::RenderTemplate,
            Action::DatabaseQuery { .. } => StepType::DatabaseQuery,
            Action::Llm { .. } => StepType::Llm,
            Action::Parallel { .. } => StepType::Parallel,
            Action::Choice { .. } => StepType::Choice,
        }
    }

    pub fn children(&self) -> Vec<&Self> {
        match &self.action {
            Action::Parallel { steps } => steps.iter().collect(),
            Action::Choice { cases, default } => {
                cases.iter().flat_map(|case| &case.steps).chain(default).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn with_descendants(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children().into_iter().flat_map(Self::with_descendants)).collect()
    }

    pub fn skill(&self) -> Option<&SkillRef> {
        if let Action::Skill { skill, .. } = &self.action { Some(skill) } else { None }
    }

    pub(super) fn component(&self) -> Option<&str> {
        if let Action::Component { path, .. } = &self.action { Some(path) } else { None }
    }

    pub(super) fn template(&self) -> Option<&str> {
        if let Action::RenderTemplate { path } = &self.action { Some(path) } else { None }
    }
}
