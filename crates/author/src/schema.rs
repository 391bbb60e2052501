//! `skill.yaml` as types, from which its JSON Schema is generated. A test holds them against the reader.
//!
//! Their comments are what an editor shows.
#![expect(dead_code, reason = "the types are described, and never made")]

use schemars::{JsonSchema, schema_for};
use serde_json::{Map, Value};

type Object = Map<String, Value>;

pub fn manifest() -> Value {
    schema_for!(Skill).to_value()
}

/// A Skillet skill.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, title = "skill.yaml")]
struct Skill {
    /// The manifest format.
    #[schemars(range(min = 1, max = 1))]
    format: Option<u8>,
    name: Name,
    /// A semantic version with all three parts, such as 1.0.0.
    #[schemars(pattern(r"^\d+\.\d+\.\d+([-+].+)?$"))]
    version: String,
    /// What it does and when to use it. Routing rests on this.
    description: String,
    /// Groups skills for routing. By default `general`.
    #[schemars(length(max = 64))]
    domain: Option<String>,
    /// Shown, and not interpreted.
    author: Option<String>,
    /// What it is not for. A request that is near to this lowers the score.
    negative_description: Option<String>,
    /// A request with one of these rules the skill out.
    negative_keywords: Option<Words>,
    /// More keywords.
    trigger_hint: Option<Words>,
    /// Among skills too close to tell apart, the highest wins.
    priority: Option<i32>,
    /// Requests as users word them.
    examples: Option<Vec<Example>>,
    /// The arguments: a JSON Schema, or a map of fields.
    input_schema: Option<Object>,
    /// Another name for `input_schema`.
    parameters: Option<Object>,
    /// An output that breaks it is INVALID_RESULT.
    output_schema: Option<Object>,
    /// An expression over `input` and `output`. If it is false, INVALID_RESULT.
    valid_result: Option<String>,
    /// A template for the summary, over `input` and `output`.
    result_summarizer: Option<String>,
    /// For one attempt. By default 10.
    timeout_seconds: Option<Seconds>,
    limits: Option<Limits>,
    dependencies: Option<Dependencies>,
    effects: Option<Effects>,
    execution: Option<Execution>,
    confirm: Option<Confirm>,
    /// What to do when it fails: one retry, then each degrade, then one human.
    fallback: Option<Vec<Rung>>,
    /// Only other skills can call it.
    internal: Option<bool>,
    /// If false, routing never offers it, and it is called only by its name. By default true.
    routable: Option<bool>,
    /// The workers that run it. By default `default`.
    pool: Option<Name>,
    change: Option<Change>,
}

/// Lower-case letters, digits, `_` and `-`, starting with a letter or a digit.
#[derive(JsonSchema)]
struct Name(#[schemars(pattern(r"^[a-z0-9][a-z0-9_-]{0,63}$"))] String);

#[derive(JsonSchema)]
struct Seconds(#[schemars(range(min = 0.001, max = 3600))] f64);

/// A list, or a text that is split on commas.
#[derive(JsonSchema)]
#[schemars(untagged)]
enum Words {
    List(Vec<Amount>),
    Text(Amount),
}

#[derive(JsonSchema)]
#[schemars(untagged)]
enum Amount {
    Number(u64),
    Text(String),
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
enum Example {
    Request(String),
    WithArguments { input: String, arguments: Option<Object> },
}

/// What one run may use.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Limits {
    /// About one unit for each instruction. By default 2000000000.
    fuel: Option<Amount>,
    /// By default 64MiB.
    memory: Option<Amount>,
    /// What it may write to /tmp. By default 64MiB.
    scratch: Option<Amount>,
    /// By default 100.
    http_requests: Option<Amount>,
    /// The bodies that it sends and receives. By default 16MiB.
    http_bytes: Option<Amount>,
    /// For one request with its answer. By default 30.
    http_timeout_seconds: Option<Seconds>,
    /// Its calls at a time on one worker.
    #[schemars(range(min = 1, max = 1024))]
    concurrency: Option<u32>,
}

/// What a worker must grant.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Dependencies {
    /// Origins, such as `https://api.example.com`.
    http: Option<Words>,
    volumes: Option<Words>,
    secrets: Option<Words>,
    databases: Option<Words>,
    optional: Option<OptionalDependencies>,
}

/// What the skill uses if a worker grants it, and otherwise runs without.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct OptionalDependencies {
    http: Option<Words>,
    secrets: Option<Words>,
}

/// Whether it changes anything, and whether that may be repeated.
#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
enum Effects {
    None,
    Idempotent,
    Irreversible,
}

/// Who must agree before a call runs.
#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
enum Confirm {
    None,
    Caller,
    Operator,
}

/// One component, or steps.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Execution {
    /// A path inside the folder. By default `skill.wasm`.
    component: Option<String>,
    /// `SKILL.md`, for a skill whose call gives that text and runs nothing.
    instructions: Option<String>,
    steps: Option<Vec<Step>>,
    /// Made from the steps' outputs. By default that of the last.
    output: Option<Value>,
}

#[derive(JsonSchema)]
#[schemars(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Step {
    Skill(StepOf<SkillCall>),
    Component(StepOf<Component>),
    CustomScript(StepOf<Component>),
    RenderTemplate(StepOf<Template>),
    DatabaseQuery(StepOf<Query>),
    Llm(StepOf<Prompt>),
    Parallel(StepOf<Parallel>),
    Choice(StepOf<Choice>),
}

#[derive(JsonSchema)]
#[schemars(inline, deny_unknown_fields)]
struct StepOf<Config> {
    /// Later steps read its output as `steps.NAME`.
    name: String,
    effects: Option<Effects>,
    config: Config,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct SkillCall {
    /// NAME, or NAME@VERSION.
    skill: String,
    /// A map, or one expression that gives one.
    arguments: Option<Value>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Component {
    /// A ready component.
    component: Option<String>,
    /// A .rs, .py or .js file, in place of `component`.
    script: Option<String>,
    params: Option<Value>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Template {
    /// A path inside the folder.
    template: String,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Query {
    /// One of `dependencies.databases`.
    conn_ref: String,
    /// With $1, $2 and so on for `params`.
    query: String,
    params: Option<Value>,
    /// By default 1000.
    max_rows: Option<Amount>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Prompt {
    prompt: String,
    output_schema: Option<Object>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Parallel {
    steps: Vec<Step>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Choice {
    /// The first whose `when` holds is taken.
    cases: Vec<Branch>,
    default: Option<Vec<Step>>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Branch {
    /// An expression, such as `input.amount > 100`.
    when: Value,
    steps: Vec<Step>,
}

#[derive(JsonSchema)]
#[schemars(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Rung {
    /// Runs it again, after a pause that doubles.
    Retry {
        on_error: Option<Words>,
        /// The first one included. By default 3.
        max_attempts: Option<u32>,
        backoff_seconds: Option<Seconds>,
        max_backoff_seconds: Option<Seconds>,
    },
    /// Runs another skill in its place.
    Degrade {
        on_error: Option<Words>,
        /// NAME, or NAME@VERSION.
        action: String,
        /// Tells the caller what it got.
        #[schemars(length(max = 200))]
        message: Option<String>,
        arguments: Option<Value>,
    },
    /// Opens a ticket.
    Human { on_error: Option<Words> },
}

/// Every version but the first needs both notes.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Change {
    why: Option<String>,
    /// What callers will notice.
    impact: Option<String>,
}
