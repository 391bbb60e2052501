//! What a skill runs, and the list of step types.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ComponentStep, HttpStep, LlmStep, McpStep, QueryStep, TemplateStep, config::StepConfig};
use crate::{Effects, SkillRef, manifest::retry::RetryPolicy, template::mentions, yaml::Fields};

#[derive(Debug)]
pub enum Execution {
    /// `effects` covers the component alone, and none of the skills that the skill degrades to.
    Component { path: String, effects: Effects },
    /// Without `output`, the skill's output is that of its last step.
    Steps { steps: Vec<Step>, output: Option<Value> },
    /// A call returns the text of `SKILL.md`, or of a file beside it.
    Instructions,
}

#[derive(Debug)]
pub struct Step {
    /// A name that is unique in the manifest.
    pub name: String,
    /// The step's path in the manifest, for diagnostics.
    pub field: String,
    /// The declared effects, always set if [`StepType::can_have_effects`]. A `skill` step also has the effects of the
    /// skill that it calls, which [`crate::Plan::effects_of_step`] adds.
    pub effects: Option<Effects>,
    pub retry: Option<RetryPolicy>,
    pub verify: Option<Verify>,
    pub action: Action,
}

/// The skill that finds out whether an irreversible step took effect.
#[derive(Clone, Debug)]
pub struct Verify {
    pub skill: SkillRef,
    /// The settling time: how long work in doubt is left to finish before the skill is asked.
    pub after: Duration,
    pub arguments: Value,
}

/// A step's call of another skill.
pub struct SkillCall<'a> {
    /// The step's key that holds `skill` and `arguments`.
    pub key: &'static str,
    pub skill: &'a SkillRef,
    pub arguments: &'a Value,
}

impl Verify {
    pub fn reads_the_idempotency_key(&self) -> bool {
        mentions(&self.arguments, "idempotency_key")
    }
}

/// One of the `cases` of a `choice` step.
#[derive(Debug)]
pub struct Branch {
    /// The expression that selects this branch.
    pub when: String,
    pub steps: Vec<Step>,
}

/// Defines [`Action`] and [`StepType`] from the step types that executors run. It adds the three types of control
/// flow, which the engine runs itself.
macro_rules! step_types {
    ($(#[doc = $about:literal] $variant:ident($config:ty) = $($name:literal)|+,)*) => {
        /// A step's type, with its config. Any text in a `Value` of the config may be a template.
        #[derive(Debug)]
        pub enum Action {
            Skill { skill: SkillRef, arguments: Value },
            $(#[doc = $about] $variant($config),)*
            Parallel { steps: Vec<Step> },
            Choice { cases: Vec<Branch>, default: Vec<Step> },
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum StepType {
            Skill,
            $($variant,)*
            Parallel,
            Choice,
        }

        impl Action {
            /// Gives `None` for control flow.
            pub(crate) fn config(&self) -> Option<&dyn StepConfig> {
                match self {
                    $(Self::$variant(config) => Some(config),)*
                    _ => None,
                }
            }

            /// Gives `None` for control flow, and for a config that is invalid.
            pub(super) fn read_config(kind: StepType, config: &mut Fields) -> Option<Self> {
                match kind {
                    $(StepType::$variant => <$config>::read(config).map(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl StepType {
            /// Each name that `type` accepts, with its description. A type's main name comes before its aliases.
            pub(crate) const ALL: &[(&str, Self, &str)] = &[
                ("skill", Self::Skill, "Calls another skill."),
                $($(($name, Self::$variant, $about),)+)*
                ("parallel", Self::Parallel, "Runs several steps at the same time."),
                ("choice", Self::Choice, "Runs the steps of the first case whose condition holds."),
            ];

            /// Whether the step's own work can change something, as opposed to that of a skill which it calls.
            pub fn can_have_effects(self) -> bool {
                match self {
                    $(Self::$variant => <$config>::can_have_effects(),)*
                    _ => false,
                }
            }
        }

        impl Step {
            pub fn kind(&self) -> StepType {
                match self.action {
                    Action::Skill { .. } => StepType::Skill,
                    $(Action::$variant(_) => StepType::$variant,)*
                    Action::Parallel { .. } => StepType::Parallel,
                    Action::Choice { .. } => StepType::Choice,
                }
            }
        }
    };
}

step_types! {
    /// Runs a WebAssembly component.
    Component(ComponentStep) = "component" | "custom_script",
    /// Renders a template file as text.
    RenderTemplate(TemplateStep) = "render_template",
    /// Runs one SQL statement.
    DatabaseQuery(QueryStep) = "database_query",
    /// Asks the worker's language model.
    Llm(LlmStep) = "llm",
    /// Sends one HTTP request.
    Http(HttpStep) = "http",
    /// Calls one tool of an MCP server.
    Mcp(McpStep) = "mcp",
}

impl Execution {
    /// The steps that are not nested in another.
    pub(crate) fn top_steps(&self) -> &[Step] {
        if let Self::Steps { steps, .. } = self { steps } else { &[] }
    }

    pub(crate) fn steps(&self) -> Vec<&Step> {
        self.top_steps().iter().flat_map(Step::with_descendants).collect()
    }

    /// Whether a later step or the skill's output may use the output of this step. The answer errs towards yes.
    pub fn may_use_output_of(&self, name: &str) -> bool {
        let Self::Steps { steps, output } = self else { return false };
        let is_in_output = match output {
            Some(template) => mentions(template, "steps"),
            None => steps.last().is_some_and(|last| last.with_descendants().iter().any(|it| it.name == name)),
        };
        let reads_outputs = |step: &Step| match &step.action {
            // These are given every output, whatever their config says.
            Action::Component(_) | Action::RenderTemplate(_) => true,
            Action::Choice { cases, .. } => cases.iter().any(|case| case.when.contains("steps")),
            _ => step.reads_other_steps() || step.calls().any(|call| mentions(call.arguments, "steps")),
        };
        is_in_output
            || self.steps().into_iter().skip_while(|step| step.name != name).skip(1).any(reads_outputs)
    }
}

impl StepType {
    pub fn as_str(self) -> &'static str {
        Self::ALL.iter().find(|(_, kind, _)| *kind == self).map_or("", |(name, ..)| name)
    }

    /// Whether a step of this type contains other steps.
    pub fn is_group(self) -> bool {
        matches!(self, Self::Parallel | Self::Choice)
    }
}

impl Step {
    /// The sequences of steps inside this step. No sequence sees the outputs of another.
    pub(crate) fn branches(&self) -> Vec<&[Self]> {
        match &self.action {
            Action::Parallel { steps } => steps.chunks(1).collect(),
            Action::Choice { cases, default } => {
                cases.iter().map(|case| &case.steps[..]).chain([&default[..]]).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn children(&self) -> Vec<&Self> {
        self.branches().into_iter().flatten().collect()
    }

    pub fn with_descendants(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children().into_iter().flat_map(Self::with_descendants)).collect()
    }

    pub fn skill(&self) -> Option<&SkillRef> {
        if let Action::Skill { skill, .. } = &self.action { Some(skill) } else { None }
    }

    /// The skill that the step runs, and the skill that verifies it.
    pub fn calls(&self) -> impl Iterator<Item = SkillCall<'_>> {
        let own = match &self.action {
            Action::Skill { skill, arguments } => Some(SkillCall { key: "config", skill, arguments }),
            _ => None,
        };
        let verifier = self.verify.iter().map(|it| SkillCall {
            key: "verify",
            skill: &it.skill,
            arguments: &it.arguments,
        });
        own.into_iter().chain(verifier)
    }

    /// Whether a template in the step's config may read the output of another step.
    pub fn reads_other_steps(&self) -> bool {
        if let Action::Skill { arguments, .. } = &self.action {
            return mentions(arguments, "steps");
        }
        let mut templates = self.action.config().into_iter().flat_map(|config| config.templates());
        templates.any(|(_, template)| mentions(template, "steps"))
    }

    /// The template of the key that an `http` step sends in place of the step's own.
    pub fn own_idempotency_key(&self) -> Option<&Value> {
        let Action::Http(config) = &self.action else { return None };
        config.templates["headers"].get("idempotency-key")
    }

    pub(crate) fn component(&self) -> Option<&str> {
        if let Action::Component(config) = &self.action { Some(&config.path) } else { None }
    }

    pub(crate) fn template(&self) -> Option<&str> {
        if let Action::RenderTemplate(config) = &self.action { Some(&config.path) } else { None }
    }
}
