//! One attempt at a call, from its arguments to its outcome. Nothing here is stored.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use jiff::Timestamp;
use skillet_engine::{Ending, Outcome, Shortened, StoredOutput, Usage};
use skillet_sandbox::{Failure, Input, Program, Sandbox};
use skillet_skill::{Code, FileRef, JsonText, Manifest, Problem, Retry, limits, output};
use tokio::sync::Semaphore;

/// Parsed JSON can be many times its text, so large outputs are checked one at a time.
static LARGE_OUTPUT: Semaphore = Semaphore::const_new(1);

pub struct Attempt {
    pub manifest: Arc<Manifest>,
    pub program: Program,
    pub arguments: JsonText,
    pub idempotency_key: String,
    pub number: u32,
    pub queue_wait: Duration,
}

pub struct Attempted {
    pub outcome: Outcome,
    /// The output's text, when the outcome holds only a shortened form.
    pub whole_output: Option<Bytes>,
}

impl Attempt {
    pub async fn run(self, sandbox: &Sandbox) -> Attempted {
        let input = Input {
            arguments: self.arguments.as_str(),
            idempotency_key: &self.idempotency_key,
            attempt: self.number,
            limits: self.manifest.limits,
        };
        let run = sandbox.run(&self.program, input).await;
        let usage = Usage {
            fuel: run.fuel,
            peak_memory_bytes: run.peak_memory_bytes,
            queue_wait_micros: self.queue_wait.as_micros() as u64,
            run_micros: run.elapsed.as_micros() as u64,
        };
        let (ending, whole_output) = match run.result {
            Ok(returned) => {
                self.check(returned).await.unwrap_or_else(|problem| (Ending::Failed(problem), None))
            }
            Err(Failure::Failed(problem)) => (Ending::Failed(problem), None),
            Err(Failure::NeedsInput(problem)) => (Ending::NeedsInput(problem), None),
        };
        Attempted {
            outcome: Outcome { ending, finished_at: Timestamp::now(), usage: Some(usage), logs: run.logs },
            whole_output,
        }
    }

    async fn check(self, returned: Vec<u8>) -> Result<(Ending, Option<Bytes>), Problem> {
        let large = returned.len() > limits::INLINE_OUTPUT_BYTES;
        let check = move || {
            let output::Output { whole, shortened, summary } =
                output::check(&self.manifest, &self.arguments, &returned)?;
            let Some((json, cuts)) = shortened else {
                return Ok((
                    Ending::Succeeded { output: StoredOutput { json: whole, shortened: None }, summary },
                    None,
                ));
            };
            let whole = Bytes::copy_from_slice(whole.as_str().as_bytes());
            let shortened = Some(Shortened { whole: FileRef::of(&whole), cuts });
            Ok((Ending::Succeeded { output: StoredOutput { json, shortened }, summary }, Some(whole)))
        };
        if !large {
            return check();
        }
        let turn = LARGE_OUTPUT.acquire().await;
        let checked = tokio::task::spawn_blocking(move || (check(), drop(turn)).0).await;
        checked.unwrap_or_else(|_| {
            Err(Problem::new(
                Code::INVALID_RESULT,
                "The skill's output could not be checked.",
                "Tell an operator.",
                Retry::Never,
            ))
        })
    }
}
