//! The bodies and query strings of requests. An unknown field is refused, so that a typo is never ignored.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, value::RawValue};
use skillet_proto::v1::{self, invoke_request::Target};
use skillet_skill::{Code, Problem, Retry, text};
use utoipa::{
    IntoParams, PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, Type, schema::SchemaType},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteRequest {
    /// The request, in the user's words.
    #[schema(example = "which endpoints fail most?")]
    query: String,
    /// Facts about the user, as lines such as `team: finance`, and then the earlier turns, oldest first, as lines that
    /// start `user:` or `assistant:`.
    context: Option<String>,
    /// How many candidates to return: 5 by default, and 50 at most. It also shortens or fills up the tools.
    limit: Option<u32>,
    /// Only skills of these domains are considered.
    domains: Option<Vec<String>>,
    /// The conversation, which decides whether the request gets a canary.
    session_id: Option<String>,
    /// Also return the description and schemas of each candidate and offered skill.
    include_skills: Option<bool>,
    tools: Option<ToolOptions>,
    /// On a match, have the router's LLM extract the arguments.
    extract_arguments: Option<bool>,
    /// Also return advice for the skills' author.
    explain: Option<bool>,
    /// The skill that should serve the request, for the advice.
    expect: Option<String>,
}

/// Asks for the offered skills as a model provider's tool definitions.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToolOptions {
    /// One of openai, openai-responses and anthropic.
    #[schema(example = "openai")]
    provider: String,
    /// Use the provider's strict mode where that loses nothing. The default is true.
    strict: Option<bool>,
    /// Add the tool skillet_get_result, with which a model selects from a large output.
    result_tool: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct InvokeRequest {
    /// NAME for the live version, or NAME@VERSION. Give either this or `query`.
    #[schema(example = "text_redact")]
    skill: Option<String>,
    /// A request in natural language, which is routed first. Nothing runs unless one skill clearly fits.
    query: Option<String>,
    #[schema(schema_with = arguments_schema)]
    arguments: Option<Box<RawValue>>,
    /// The same as the header Idempotency-Key, for any text up to 256 bytes. With neither, a retry is a new call.
    request_id: Option<String>,
    /// The conversation, which decides whether the call gets a canary.
    session_id: Option<String>,
    /// How long to wait for the result: 30 s by default.
    wait: Option<Seconds>,
    /// How long the call may take, queueing included.
    deadline: Option<Seconds>,
    /// With `query`: only skills of these domains are considered.
    domains: Option<Vec<String>>,
    /// With `query`: facts about the user, and the earlier turns.
    context: Option<String>,
    /// With `skill`: the routing decision that this call follows from.
    route_id: Option<String>,
    /// The end user's tokens, by name.
    credentials: Option<HashMap<String, String>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfirmRequest {
    /// The number of the confirmation that the person saw. The default is 1.
    pub number: Option<u32>,
    /// Kept in the call's interventions.
    pub reason: Option<String>,
    /// How long to wait for the result: by default not at all.
    pub wait: Option<Seconds>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelRequest {
    /// Kept in the call's interventions.
    pub reason: Option<String>,
}

/// For a request that has everything in its body.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoQuery {}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CallQuery {
    /// With `-` as the id, the call's request id. Any text is safe here.
    pub request_id: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct GetQuery {
    /// With `-` as the id, the call's request id. Any text is safe here.
    pub request_id: Option<String>,
    /// How long to wait for the result, in seconds or such as 2m: by default not at all.
    #[param(value_type = Option<String>, example = "30s")]
    pub wait: Option<Seconds>,
    /// Also return the arguments, after repair.
    pub include_arguments: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SelectionQuery {
    /// With `-` as the id, the call's request id. Any text is safe here.
    pub request_id: Option<String>,
    /// A JSONPath, such as `items[*].id`. By default the output itself is selected.
    pub path: Option<String>,
    /// How many of the selected items, keys or characters to skip.
    pub offset: Option<u64>,
    /// The size of the page in bytes: 256 KiB by default, and 1 MiB at most.
    pub limit: Option<u32>,
    /// If this is set, a call of any other session is not found.
    pub session_id: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct InvocationsQuery {
    /// NAME or NAME@VERSION.
    skill: Option<String>,
    /// States, separated by commas.
    state: Option<String>,
    caller: Option<String>,
    /// Only the calls of this end user. An operator gets those of every caller.
    subject: Option<String>,
    /// Only calls that were accepted at or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<jiff::Timestamp>,
    /// Only calls that were accepted before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<jiff::Timestamp>,
    /// 50 by default, and 1000 at most.
    page_size: Option<u32>,
    /// The next_page_token of the page before.
    page_token: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SkillsQuery {
    pub domain: Option<String>,
    /// 200 by default, and 1000 at most.
    pub page_size: Option<u32>,
    /// The next_page_token of the page before.
    pub page_token: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SkillQuery {
    /// If this conversation gets the skill's canary, the canary is described.
    pub session_id: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ResourceQuery {
    /// A path inside the skill's folder. The default is SKILL.md.
    pub path: Option<String>,
    /// If this conversation gets the skill's canary, the canary's file is read.
    pub session_id: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct UploadQuery {
    /// The file's name. Its extension gives the media type, unless Content-Type does.
    pub name: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Seconds(pub std::time::Duration);

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.as_f64().map(|seconds| format!("{seconds:.3}")).unwrap_or_default(),
        };
        text::duration(&written).map(Self).map_err(D::Error::custom)
    }
}

impl PartialSchema for Seconds {
    fn schema() -> RefOr<Schema> {
        let schema = ObjectBuilder::new().schema_type(SchemaType::from_iter([Type::Number, Type::String]));
        schema.description(Some("A number of seconds, or a time such as 500ms or 2m.")).into()
    }
}

impl ToSchema for Seconds {}

impl From<Seconds> for prost_types::Duration {
    fn from(Seconds(time): Seconds) -> Self {
        time.try_into().unwrap_or_default()
    }
}

impl RouteRequest {
    pub fn into_message(self, subject: Option<String>) -> v1::RouteRequest {
        v1::RouteRequest {
            query: self.query,
            limit: self.limit.unwrap_or_default(),
            include_skills: self.include_skills.unwrap_or_default(),
            session_id: self.session_id.unwrap_or_default(),
            domains: self.domains.unwrap_or_default(),
            context: self.context.unwrap_or_default(),
            extract_arguments: self.extract_arguments.unwrap_or_default(),
            explain: self.explain.unwrap_or_default(),
            expect: self.expect.unwrap_or_default(),
            tools: self.tools.map(|ToolOptions { provider, strict, result_tool }| v1::ToolOptions {
                provider,
                strict,
                result_tool: result_tool.unwrap_or_default(),
            }),
            subject,
        }
    }
}

impl InvokeRequest {
    pub fn into_message(
        self,
        headers: &http::HeaderMap,
        subject: Option<String>,
    ) -> Result<v1::InvokeRequest, Problem> {
        let target = match (self.skill, self.query) {
            (Some(_), Some(_)) => return Err(invalid("Both `skill` and `query` are set.", "Keep one.")),
            (skill, query) => skill.map(Target::Skill).or(query.map(Target::Query)),
        };
        let request_id = match (crate::headers::idempotency_key(headers)?, self.request_id) {
            (Some(key), Some(id)) if key != id => {
                return Err(invalid("The header Idempotency-Key and `request_id` differ.", "Keep one."));
            }
            (key, id) => key.or(id).unwrap_or_default(),
        };
        let arguments = self.arguments.map(|raw| String::from(Box::<str>::from(raw))).unwrap_or_default();
        let text = arguments.starts_with('"').then(|| serde_json::from_str(&arguments).ok()).flatten();
        let mut credentials = crate::headers::credentials(headers);
        credentials.extend(self.credentials.unwrap_or_default());
        Ok(v1::InvokeRequest {
            target,
            arguments_json: text.unwrap_or(arguments),
            request_id,
            session_id: self.session_id.unwrap_or_default(),
            wait: self.wait.map(Into::into),
            deadline: self.deadline.map(Into::into),
            domains: self.domains.unwrap_or_default(),
            context: self.context.unwrap_or_default(),
            route_id: self.route_id.unwrap_or_default(),
            credentials,
            subject,
        })
    }
}

impl InvocationsQuery {
    /// `subject` is that of the request's header.
    pub fn into_message(self, subject: Option<String>) -> Result<v1::ListInvocationsRequest, Problem> {
        if subject.is_some() && self.subject.is_some() {
            return Err(invalid(
                "Both the header Skillet-Subject and `subject` are set.",
                "Keep the header.",
            ));
        }
        let state = |name: &str| {
            let state = v1::State::from_str_name(&format!("STATE_{}", name.trim().to_uppercase()));
            state.map(i32::from).ok_or_else(|| {
                invalid(
                    format!("{:?} is not a state.", text::clip(name, 80)),
                    "Name one such as running or failed.",
                )
            })
        };
        let timestamp = |at: jiff::Timestamp| prost_types::Timestamp {
            seconds: at.as_second(),
            nanos: at.subsec_nanosecond(),
        };
        Ok(v1::ListInvocationsRequest {
            skill: self.skill.unwrap_or_default(),
            states: self
                .state
                .unwrap_or_default()
                .split_terminator(',')
                .map(state)
                .collect::<Result<_, _>>()?,
            caller: self.caller.unwrap_or_default(),
            since: self.since.map(timestamp),
            until: self.until.map(timestamp),
            page_size: self.page_size.unwrap_or_default(),
            page_token: self.page_token.unwrap_or_default(),
            as_staff: subject.is_none(),
            subject: subject.or(self.subject),
        })
    }
}

fn arguments_schema() -> ObjectBuilder {
    let about = "The skill's arguments, as an object. Text, such as a model wrote, is parsed and repaired.";
    ObjectBuilder::new()
        .schema_type(SchemaType::from_iter([Type::Object, Type::String, Type::Null]))
        .description(Some(about))
}

fn invalid(message: impl AsRef<str>, fix: &str) -> Problem {
    Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId)
}
