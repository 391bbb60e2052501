//! Runs a step of type `llm`.

use std::time::Duration;

use serde_json::Value;
use skillet_isolate::skills::validate_value;
use skillet_skill::{Code, Failure, Problem, Retry, Schema, output};

use crate::{
    Endpoint,
    api_error::ApiError,
    chat::{MAX_REPAIRS, chat_message, find_json_object, repair},
    completion::Incomplete,
};

impl Endpoint {
    /// Returns a value that matches `schema`, or the reply as text if there is no schema. Validating replies counts
    /// against `owner`'s share of the isolated processes.
    pub async fn run_step(
        &self,
        owner: &str,
        prompt: &str,
        schema: Option<&Schema>,
        time_limit: Duration,
    ) -> Result<Value, Failure> {
        tokio::time::timeout(time_limit, self.converse(owner, prompt, schema)).await.unwrap_or_else(|_| {
            let failure =
                Failure::transient(Code::TIMEOUT, format!("The LLM gave no answer in {time_limit:.1?}."));
            Err(Failure { network_timeout: true, ..failure })
        })
    }

    async fn converse(&self, owner: &str, prompt: &str, schema: Option<&Schema>) -> Result<Value, Failure> {
        let reply_schema = schema.map(Schema::as_value);
        let instruction = reply_schema.map(|reply_schema| {
            chat_message("system", &format!("Answer with JSON alone, to this schema: {reply_schema}"))
        });
        let mut messages = Vec::from_iter(instruction.into_iter().chain([chat_message("user", prompt)]));
        let mut defect = String::new();
        for _ in 0..=MAX_REPAIRS {
            let reply = self.complete(&messages, reply_schema).await.map_err(to_failure)?;
            defect = match check_reply(owner, &reply, schema).await {
                Ok(answer) => return Ok(answer),
                Err(defect) => defect,
            };
            messages.extend(repair(&reply, &format!("That cannot be used: {defect} Answer again.")));
        }
        let message =
            format!("The LLM's {} replies were refused, the last because: {defect}", MAX_REPAIRS + 1);
        let fix = "Call again with a new request_id, or use another skill.";
        Err(Failure::permanent(Problem::new(Code::INVALID_RESULT, message, fix, Retry::NewId)))
    }
}

/// Returns the answer in a reply, or the defect to feed back to the model.
async fn check_reply(owner: &str, reply: &str, schema: Option<&Schema>) -> Result<Value, String> {
    let Some(schema) = schema else {
        return if reply.is_empty() { Err("It is empty.".into()) } else { Ok(reply.into()) };
    };
    let value = output::parse(reply.as_bytes()).or_else(|_| find_json_object(reply))?;
    validate_value(owner, schema, &value).await.map(|()| value)
}

fn to_failure(error: anyhow::Error) -> Failure {
    let api_error: Option<&ApiError> = error.downcast_ref();
    let message = match api_error {
        Some(api_error) if api_error.status.is_server_error() && !api_error.explanation.is_empty() => {
            format!("The LLM failed with {}, and said: {:?}.", api_error.status, api_error.explanation)
        }
        // The failure itself says how long the wait is.
        Some(api_error) => {
            format!("The LLM failed: {}.", ApiError { retry_after: None, ..api_error.clone() })
        }
        None => format!("The LLM failed: {error}."),
    };
    let fix = match (error.downcast_ref(), api_error) {
        (Some(Incomplete::TokenLimit), _) => {
            "Ask for less, or have an operator raise the limit of tokens with the worker's --llm-body."
        }
        (Some(Incomplete::Filtered | Incomplete::Declined(_)), _) => {
            "Tell the user. The same text will be refused again."
        }
        (_, Some(api_error)) if api_error.is_request_error() && api_error.says_too_long() => {
            "Send less text."
        }
        (_, Some(ApiError { status, retry_after: None, .. }))
            if status.is_client_error() && !matches!(status.as_u16(), 408 | 409 | 429) =>
        {
            "Have an operator check the worker's --llm settings and its log."
        }
        _ => {
            let retry_after = api_error.and_then(|api_error| api_error.retry_after);
            return Failure::transient(Code::LLM_FAILED, message).not_before(retry_after);
        }
    };
    Failure::permanent(Problem::new(Code::LLM_FAILED, message, fix, Retry::NewId))
}
