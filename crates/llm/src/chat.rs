//! Asks the model one question for routing, feeds invalid replies back to it, and keeps a circuit breaker.

use std::time::Duration;

use anyhow::{anyhow, bail};
use parking_lot::Mutex;
use serde_json::{Value, json};
use skillet_skill::{arguments::RawArguments, text::clip};
use tokio::time::{Instant, timeout_at};

use crate::{Endpoint, api_error::ApiError, completion::Incomplete};

/// How many times an invalid reply is sent back to the model for another attempt.
pub(crate) const MAX_REPAIRS: usize = 2;
/// After this many consecutive failures, the breaker opens and requests skip the model until the cooldown ends.
const BREAKER_THRESHOLD: u32 = 3;
const BREAKER_COOLDOWN: Duration = Duration::from_secs(10);

pub struct Llm {
    endpoint: Endpoint,
    time_limit: Duration,
    breaker: Mutex<Breaker>,
}

#[derive(Clone, Copy, Default)]
struct Breaker {
    /// The number of consecutive failures.
    failures: u32,
    last_failure: Option<Instant>,
}

/// What the user asked for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub query: &'a str,
    /// Earlier turns of the conversation, and known facts.
    pub context: &'a str,
    /// When the caller stops waiting.
    pub deadline: Option<Instant>,
}

impl Llm {
    /// `time_limit` covers one question with its retries.
    pub fn new(endpoint: Endpoint, time_limit: Duration) -> Self {
        Self { endpoint, time_limit, breaker: Mutex::default() }
    }

    /// `task` is sent as JSON, so that no user's or publisher's text can pass for an instruction. `check` validates
    /// each reply, which is a JSON object, and its error is fed back to the model.
    pub(crate) async fn ask<T, Checked: Future<Output = Result<T, String>>>(
        &self,
        request: Request<'_>,
        instructions: &str,
        task: Value,
        reply_schema: Value,
        check: impl Fn(Value) -> Checked,
    ) -> anyhow::Result<T> {
        let Breaker { failures, last_failure } = *self.breaker.lock();
        if failures >= BREAKER_THRESHOLD && last_failure.is_some_and(|at| at.elapsed() < BREAKER_COOLDOWN) {
            bail!("it failed {failures} times in a row, and is left alone for {BREAKER_COOLDOWN:?}");
        }
        let own_deadline = Instant::now() + self.time_limit;
        let limit = request.deadline.map_or(own_deadline, |deadline| deadline.min(own_deadline));
        let mut messages =
            vec![chat_message("system", instructions), chat_message("user", &task.to_string())];
        let mut defect = String::new();
        for _ in 0..=MAX_REPAIRS {
            let reply = self.endpoint.complete(&messages, Some(&reply_schema));
            let reply = match timeout_at(limit, reply).await {
                Ok(reply) => self.record_result(reply)?,
                // One caller's short deadline does not count against the model.
                Err(_) if limit < own_deadline => bail!("it gave no answer before the caller's deadline"),
                Err(_) => self.record_result(Err(anyhow!("it gave no answer in {:?}", self.time_limit)))?,
            };
            defect = match async { check(find_json_object(&reply)?).await }.await {
                Ok(answer) => return Ok(answer),
                Err(defect) => defect,
            };
            messages.extend(repair(&reply, &format!("{defect} Answer again, with the JSON object alone.")));
        }
        bail!("its {} replies were refused, the last because: {defect}", MAX_REPAIRS + 1)
    }

    fn record_result(&self, reply: anyhow::Result<String>) -> anyhow::Result<String> {
        let mut breaker = self.breaker.lock();
        match &reply {
            Ok(_) => breaker.failures = 0,
            // An error about one request, such as a prompt that is too long, is no sign of an outage.
            Err(error) if ApiError::of_request(error).is_some() || error.is::<Incomplete>() => {}
            // The endpoint already honours `Retry-After`, and the breaker must not lengthen that wait.
            Err(error) if error.downcast_ref().is_some_and(|it: &ApiError| it.retry_after.is_some()) => {}
            Err(error) => {
                if breaker.failures == 0 {
                    tracing::warn!("routing without the LLM: {error:#}");
                }
                breaker.failures = breaker.failures.saturating_add(1);
                breaker.last_failure = Some(Instant::now());
            }
        }
        reply
    }
}

pub(crate) fn chat_message(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

/// The messages that send an invalid reply back to the model.
pub(crate) fn repair(reply: &str, feedback: &str) -> [Value; 2] {
    [chat_message("assistant", &clip(reply, 2000)), chat_message("user", feedback)]
}

/// Finds the JSON object in a reply, skipping any prose around it.
pub(crate) fn find_json_object(answer: &str) -> Result<Value, String> {
    let object = answer.find('{').zip(answer.rfind('}')).and_then(|(start, end)| answer.get(start..=end));
    let parsed = object.and_then(|object| RawArguments::parse(object).ok());
    parsed.map(RawArguments::into_value).ok_or_else(|| "That is not one JSON object.".into())
}
