//! A step of type `llm`.

use std::time::Duration;

use serde_json::Value;
use skillet_skill::{Code, Failure, Problem, Retry, Schema, output, text::clip};

use crate::{
    Endpoint,
    chat::{RETRIES, object_in, say},
    completion::Incomplete,
    refusal::Refusal,
};

impl Endpoint {
    /// A value that fits `schema`; with no schema, the reply as text. The checks of replies count against `owner`.
    pub async fn answer(
        &self,
        owner: &str,
        prompt: &str,
        schema: Option<&Schema>,
        patience: Duration,
    ) -> Result<Value, Failure> {
        tokio::time::timeout(patience, self.converse(owner, prompt, schema)).await.unwrap_or_else(|_| {
            let failure =
                Failure::transient(Code::TIMEOUT, format!("The LLM gave no answer in {patience:.1?}."));
            Err(Failure { network_timeout: true, ..failure })
        })
    }

    async fn converse(&self, owner: &str, prompt: &str, schema: Option<&Schema>) -> Result<Value, Failure> {
        let shape = schema.map(Schema::as_value);
        let instruction =
            shape.map(|shape| say("system", &format!("Answer with JSON alone, to this schema: {shape}")));
        let mut messages: Vec<Value> = instruction.into_iter().chain([say("user", prompt)]).collect();
        let mut fault = String::new();
        for _ in 0..=RETRIES {
            let reply = self.complete(&messages, shape).await.map_err(failed)?;
            let answer = reply.as_str();
            let checked = match schema {
                None if answer.is_empty() => Err("It is empty.".into()),
                None => Ok(answer.into()),
                Some(schema) => match output::parse(answer.as_bytes()).or_else(|_| object_in(answer)) {
                    Ok(value) => {
                        skillet_isolate::skills::conform(owner, schema, &value).await.map(|()| value)
                    }
                    Err(fault) => Err(fault),
                },
            };
            fault = match checked {
                Ok(answer) => return Ok(answer),
                Err(fault) => fault,
            };
            messages.extend([
                say("assistant", &clip(&reply, 2000)),
                say("user", &format!("That cannot be used: {fault} Answer again.")),
            ]);
        }
        let message = format!("The LLM's {} replies were refused, the last because: {fault}", RETRIES + 1);
        Err(Failure::permanent(Problem::new(
            Code::INVALID_RESULT,
            message,
            "Call again with a new request_id, or use another skill.",
            Retry::NewId,
        )))
    }
}

fn failed(error: anyhow::Error) -> Failure {
    let refusal: Option<&Refusal> = error.downcast_ref();
    let message = match refusal {
        Some(fault) if fault.status.is_server_error() && !fault.explanation.is_empty() => {
            format!("The LLM failed with {}, and said: {:?}.", fault.status, fault.explanation)
        }
        // The failure itself says how long the wait is.
        Some(refusal) => format!("The LLM failed: {}.", Refusal { retry_after: None, ..refusal.clone() }),
        None => format!("The LLM failed: {error}."),
    };
    let fix = match (error.downcast_ref(), refusal) {
        (Some(Incomplete::TokenLimit), _) => {
            "Ask for less, or have an operator raise the limit of tokens with the worker's --llm-body."
        }
        (Some(Incomplete::Filtered | Incomplete::Declined(_)), _) => {
            "Tell the user. The same text will be refused again."
        }
        (_, Some(refusal)) if refusal.is_about_the_request() && refusal.says_too_long() => "Send less text.",
        (_, Some(Refusal { status, retry_after: None, .. }))
            if status.is_client_error() && !matches!(status.as_u16(), 408 | 409 | 429) =>
        {
            "Have an operator check the worker's --llm settings and its log."
        }
        _ => {
            let retry_after = refusal.and_then(|refusal| refusal.retry_after);
            return Failure::transient(Code::LLM_FAILED, message).not_before(retry_after);
        }
    };
    Failure::permanent(Problem::new(Code::LLM_FAILED, message, fix, Retry::NewId))
}
