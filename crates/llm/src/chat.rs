//! One question to the model, with its faults fed back.

use std::time::Duration;

use anyhow::{anyhow, bail};
use parking_lot::Mutex;
use serde_json::{Value, json};
use skillet_skill::{arguments::Sent, text::clip};
use tokio::time::{Instant, timeout_at};

use crate::{Endpoint, completion::Incomplete, refusal::Refusal};

pub(crate) const RETRIES: usize = 2;
/// After this many outages in a row, requests stop waiting for the model for a while.
const OUTAGES_BEFORE_REST: u32 = 3;
const REST: Duration = Duration::from_secs(10);

pub struct Llm {
    endpoint: Endpoint,
    patience: Duration,
    /// How many in a row, and when the last was.
    outages: Mutex<(u32, Instant)>,
}

/// What the user asked for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub query: &'a str,
    /// Earlier turns and known facts.
    pub context: &'a str,
    /// When the caller stops waiting.
    pub answer_by: Option<Instant>,
}

impl Llm {
    /// `patience` covers one question with its retries.
    pub fn new(endpoint: Endpoint, patience: Duration) -> Self {
        Self { endpoint, patience, outages: Mutex::new((0, Instant::now())) }
    }

    /// `task` goes as JSON, so that no user's or publisher's text can pass for an instruction of ours.
    /// `check` gets each reply, a JSON object, and says what is wrong with it.
    pub(crate) async fn ask<T, Checked: Future<Output = Result<T, String>>>(
        &self,
        request: Request<'_>,
        instructions: &str,
        task: Value,
        shape: Value,
        check: impl Fn(Value) -> Checked,
    ) -> anyhow::Result<T> {
        let (outages, last) = *self.outages.lock();
        if outages >= OUTAGES_BEFORE_REST && last.elapsed() < REST {
            bail!("it failed {outages} times in a row, and is left alone for {REST:?}");
        }
        let own_limit = Instant::now() + self.patience;
        let limit = request.answer_by.map_or(own_limit, |answer_by| answer_by.min(own_limit));
        let mut messages = vec![say("system", instructions), say("user", &task.to_string())];
        let mut fault = String::new();
        for _ in 0..=RETRIES {
            let reply = match timeout_at(limit, self.endpoint.complete(&messages, Some(&shape))).await {
                Ok(reply) => self.count_outage(reply)?,
                // One hurried caller says nothing about the model.
                Err(_) if limit < own_limit => bail!("it gave no answer before the caller's deadline"),
                Err(_) => self.count_outage(Err(anyhow!("it gave no answer in {:?}", self.patience)))?,
            };
            fault = match async { check(object_in(&reply)?).await }.await {
                Ok(answer) => return Ok(answer),
                Err(fault) => fault,
            };
            messages.push(say("assistant", &clip(&reply, 2000)));
            messages.push(say("user", &format!("{fault} Answer again, with the JSON object alone.")));
        }
        bail!("its {} replies were refused, the last because: {fault}", RETRIES + 1)
    }

    fn count_outage(&self, reply: anyhow::Result<String>) -> anyhow::Result<String> {
        let mut outages = self.outages.lock();
        match &reply {
            Ok(_) => outages.0 = 0,
            // Such as a prompt that is too long, which is one caller's trouble.
            Err(error) if Refusal::of_request(error).is_some() || error.is::<Incomplete>() => {}
            // The endpoint is left alone for as long as it asked, and no longer.
            Err(error) if error.downcast_ref().is_some_and(|it: &Refusal| it.retry_after.is_some()) => {}
            Err(error) => {
                if outages.0 == 0 {
                    tracing::warn!("routing without the LLM: {error:#}");
                }
                *outages = (outages.0.saturating_add(1), Instant::now());
            }
        }
        reply
    }
}

pub(crate) fn say(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

/// Passes over the prose that models put around their answer.
pub(crate) fn object_in(answer: &str) -> Result<Value, String> {
    let object = answer.find('{').zip(answer.rfind('}')).and_then(|(start, end)| answer.get(start..=end));
    let parsed = object.and_then(|object| Sent::parse(object).ok());
    parsed.map(Sent::into_value).ok_or_else(|| "That is not one JSON object.".into())
}
