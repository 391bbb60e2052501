//! The tools that a model is offered, and their arguments.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use skillet_proto::v1::Skill;
use skillet_skill::{Code, Problem, Retry};
use skillet_tools::{RootSchema, aliases, providers::PATH_DESCRIPTION};

pub const FIND: &str = "find_skills";
pub const RUN: &str = "run_skill";
pub const GET: &str = "get_result";
pub const READ: &str = "read_skill_file";
pub const UPLOAD: &str = "upload_skill_input";

const REQUEST_ID_DESCRIPTION: &str = "A new UUID for each thing that should happen once. The same one again gives the first result and runs nothing, so keep it when you retry.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Find {
    pub query: String,
    pub context: Option<String>,
    pub limit: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub skill: String,
    #[serde(default)]
    pub arguments: Value,
    pub request_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Get {
    pub request_id: String,
    pub path: Option<String>,
    pub offset: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub skill: String,
    pub file: Option<String>,
    pub offset: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    pub name: String,
    pub text: Option<String>,
    pub base64: Option<String>,
}

pub fn parse<T: DeserializeOwned>(tool: &str, arguments: JsonObject) -> Result<T, Problem> {
    serde_json::from_value(arguments.into()).map_err(|error| {
        let message = format!("The arguments do not fit `{tool}`: {error}.");
        let hint = if tool == RUN { " The skill's own go inside `arguments`." } else { "" };
        Problem::new(Code::PARAM_INVALID, message, format!("Follow the tool's schema.{hint}"), Retry::SameId)
    })
}

/// Returns the tools that every client gets.
pub fn built_in() -> Vec<Tool> {
    let tool = |name: &'static str, description: &'static str, required: &str, properties: Value| {
        let schema = json!({"type": "object", "properties": properties, "required": [required]});
        Tool::new(name, description, object(schema))
    };
    let reads = || ToolAnnotations::new().read_only(true).open_world(false);
    vec![
        tool(
            FIND,
            "Finds the skills that may fit a task, best first, each with the schema of its arguments. Runs nothing.",
            "query",
            json!({
                "query": {"type": "string", "description": "The task, in the user's own words and language."},
                "context": {"type": "string", "description": "If the task follows from earlier turns: the last few, oldest first, each on a line that starts `user:` or `assistant:`."},
                "limit": {"type": "integer", "minimum": 1, "maximum": 50, "description": "Leave it out to get the likely skills, ten at most."},
            }),
        )
        .with_annotations(reads()),
        tool(
            RUN,
            "Runs a skill that find_skills gave. An error says what to do next.",
            "skill",
            json!({
                "skill": {"type": "string", "description": "Its name."},
                "arguments": {"type": "object", "description": "As its input_schema says.", "additionalProperties": true},
                "request_id": {"type": "string", "description": format!("{REQUEST_ID_DESCRIPTION} Required if the skill has effects.")},
            }),
        ),
        tool(
            GET,
            "Waits for a call that had not finished, or selects from an output that was cut short. Runs nothing again.",
            "request_id",
            json!({
                "request_id": {"type": "string"},
                "path": {"type": "string", "description": PATH_DESCRIPTION},
                "offset": {"type": "integer", "minimum": 0, "description": "With a path, how many of its items, keys or characters to skip. With none, reads the whole output as text: 0, then each next_offset."},
            }),
        )
        .with_annotations(reads()),
        tool(
            READ,
            "Reads the instructions of a skill with has_instructions, or one of the resources that they list.",
            "skill",
            json!({
                "skill": {"type": "string"},
                "file": {"type": "string", "default": "SKILL.md"},
                "offset": {"type": "integer", "minimum": 0, "description": "The last page's next_offset."},
            }),
        )
        .with_annotations(reads()),
        tool(
            UPLOAD,
            "Stores a small file, and returns the id to pass as an argument that has the format `file`. Not needed if you have an id.",
            "name",
            json!({
                "name": {"type": "string", "description": "With its extension."},
                "text": {"type": "string", "description": "The content, if it is text."},
                "base64": {"type": "string", "description": "The content, if it is not."},
            }),
        )
        .with_annotations(ToolAnnotations::new().destructive(false).idempotent(true).open_world(false)),
    ]
}

pub fn exposed(skill: &Skill) -> Tool {
    let key = id_key(skill);
    let mut schema = aliases::apply(RootSchema::of(&skill.input_schema_json).into_json());
    schema["properties"][&key] = json!({"type": "string", "description": REQUEST_ID_DESCRIPTION});
    if has_effects(skill) {
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        schema["required"] = required.into_iter().chain([key.into()]).collect();
    }
    let description = format!("{}\n{}", skill.description, skill.negative_description);
    let hints =
        ToolAnnotations::new().read_only(!has_effects(skill)).idempotent(skill.effects != "irreversible");
    Tool::new(skill.name.clone(), description.trim().to_owned(), object(schema)).with_annotations(hints)
}

/// Converts a call of an exposed skill's tool into the arguments of `run_skill`.
pub fn as_run(skill: &Skill, mut arguments: JsonObject) -> Run {
    let request_id = match arguments.shift_remove(&id_key(skill)) {
        None | Some(Value::Null) => None,
        Some(Value::String(id)) => Some(id),
        Some(other) => Some(other.to_string()),
    };
    Run { skill: skill.name.clone(), arguments: arguments.into(), request_id }
}

/// Returns the name of the parameter for the idempotency key: `request_id`, with a prefix if the skill uses that name.
pub fn id_key(skill: &Skill) -> String {
    let schema = RootSchema::of(&skill.input_schema_json);
    let mut key = String::from("request_id");
    while schema.has_parameter(&key) {
        key.insert_str(0, "skillet_");
    }
    key
}

/// A call with effects must bring its own id. An MCP client sends a request again when its stream breaks, and an id
/// made by this server would differ the second time.
pub fn needs_an_id(skill: &Skill, key: &str) -> Problem {
    let message = format!("`{}` has effects, so its call needs a `{key}`. Nothing has run.", skill.name);
    let fix =
        format!("Call again with \"{key}\": \"{}\", and keep that when you retry.", uuid::Uuid::new_v4());
    Problem::new(Code::PARAM_MISSING, message, fix, Retry::SameId)
}

pub fn has_effects(skill: &Skill) -> bool {
    skill.effects != "none"
}

fn object(mut schema: Value) -> JsonObject {
    schema.as_object_mut().map(std::mem::take).unwrap_or_default()
}
