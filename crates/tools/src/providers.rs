//! The skills that routing offers, as the tool definitions of OpenAI's and Anthropic's APIs.

use serde_json::{Value, json};
use skillet_proto::v1::{Decision, RouteResponse, Skill, ToolOptions};
use skillet_skill::{Code, Problem, Retry, text::clip};

use crate::{
    RootSchema, aliases,
    strict::{Usage, strict},
};

const MAY_NOT_FIT: &str = "[Found by search, and may not fit. Call it only if it does what the user asks.]";
const ONLY_NEAR: &str =
    "[Only a near match: perhaps no tool fits. Call it only if it clearly does what the user asks.]";
/// What a model is told of the `path` with which it selects from an output.
pub const PATH_DESCRIPTION: &str = "A JSONPath: the path of a cut, or one such as body.items[100:120], body.items[*].id, body.items[*]['id','name'] or body.items[?@.state=='open'].";

/// Writes the tools of one request to a model.
pub struct ToolWriter {
    provider: Provider,
    is_strict: bool,
    adds_result_tool: bool,
    /// Anthropic's limits apply to a whole request, so only the first tools may be strict.
    strict_tools: usize,
    used: Usage,
}

#[derive(Clone, Copy, PartialEq)]
enum Provider {
    OpenAi,
    OpenAiResponses,
    Anthropic,
}

impl ToolWriter {
    pub fn new(options: &ToolOptions) -> Result<Self, Problem> {
        let provider = match options.provider.as_str() {
            "openai" => Provider::OpenAi,
            "openai-responses" => Provider::OpenAiResponses,
            "anthropic" => Provider::Anthropic,
            other => {
                let message = format!("{:?} is not a provider.", clip(other, 80));
                let fix = "Choose from openai, openai-responses and anthropic.";
                return Err(Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId));
            }
        };
        let (is_strict, adds_result_tool) = (options.strict.unwrap_or(true), options.result_tool);
        Ok(Self { provider, is_strict, adds_result_tool, strict_tools: 0, used: Usage::default() })
    }

    /// `routed` must include its skills. `limit` is that of its request.
    pub fn offered(mut self, routed: &RouteResponse, limit: u32) -> Vec<Value> {
        // A list of tools has no place but the descriptions to say that routing is in doubt.
        let doubt = match routed.decision() {
            Decision::Ambiguous => MAY_NOT_FIT,
            Decision::NoMatch => ONLY_NEAR,
            _ => "",
        };
        let skills = routed.shown_candidates(limit).filter_map(|candidate| candidate.skill.as_ref());
        let mut tools: Vec<Value> = skills.map(|skill| self.tool(skill, doubt)).collect();
        if self.adds_result_tool && !tools.is_empty() {
            tools.push(self.tool(&result_tool(), ""));
        }
        tools
    }

    fn tool(&mut self, skill: &Skill, doubt: &str) -> Value {
        let closed = self.is_strict.then(|| self.strict(&skill.input_schema_json)).flatten();
        let is_strict = closed.is_some();
        let schema = closed.unwrap_or_else(|| RootSchema::of(&skill.input_schema_json).into_json());
        let description = format!("{doubt}\n{}\n{}", skill.description, skill.negative_description);
        let mut tool = json!({"name": skill.name, "description": description.trim()});
        if self.provider == Provider::Anthropic {
            tool["input_schema"] = aliases::apply(schema);
            // A model without strict tools refuses the key, even if it is false.
            if is_strict {
                tool["strict"] = true.into();
            }
            return tool;
        }
        (tool["parameters"], tool["strict"]) = (schema, is_strict.into());
        if self.provider == Provider::OpenAi {
            return json!({"type": "function", "function": tool});
        }
        tool["type"] = "function".into();
        tool
    }

    /// Returns the strict form of a schema, if it has one within the provider's limits.
    fn strict(&mut self, schema: &str) -> Option<Value> {
        let (closed, usage) =
            strict(&serde_json::from_str(schema).ok()?, self.provider != Provider::Anthropic)?;
        if self.provider != Provider::Anthropic {
            let fits = usage.enum_values <= 1000 && usage.characters <= 120_000 && !usage.has_long_enum;
            return fits.then_some(closed);
        }
        let (optional, unions) = (self.used.optional + usage.optional, self.used.unions + usage.unions);
        if self.strict_tools == 20 || optional > 24 || unions > 16 {
            return None;
        }
        self.strict_tools += 1;
        self.used = Usage { optional, unions, ..self.used };
        Some(closed)
    }
}

fn result_tool() -> Skill {
    let schema = json!({
        "type": "object",
        "properties": {
            "invocation_id": {"type": "string", "description": "As the cut output gave it."},
            "path": {"type": "string", "description": PATH_DESCRIPTION},
            "offset": {"type": "integer", "description": "How many of the selected items, keys or characters to skip."},
        },
        "required": ["invocation_id", "path"],
        "additionalProperties": false,
    });
    Skill {
        name: "skillet_get_result".into(),
        description:
            "Selects from the stored output of an earlier call that was cut short. Runs nothing again.".into(),
        input_schema_json: schema.to_string(),
        ..Skill::default()
    }
}

#[cfg(test)]
mod tests;
