//! The spans of skills and steps, named by OpenTelemetry's conventions for generative AI.

use skillet_skill::{output::Output, text::clip};
use tracing::{Instrument, Span, field::Empty, info_span};

use super::{
    interpreter::{Interpreter, SkillRun, StepRun},
    stop::{Produced, StepResult, Stop},
};

/// Arguments and outputs are cut to this length, because collectors refuse a batch of spans over 4 MiB.
const DATA_CHARS: usize = 2000;

impl Interpreter<'_> {
    pub async fn in_skill_span(
        &self,
        SkillRun { skill, arguments, at }: SkillRun<'_>,
        work: impl Future<Output = StepResult<Output>>,
    ) -> StepResult<Output> {
        let span = info_span!(
            target: "span",
            "execute_tool",
            otel.name = format!("execute_tool {}", skill.name),
            otel.status_code = Empty,
            "error.type" = Empty,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = skill.name.as_str(),
            "gen_ai.tool.type" = "extension",
            gen_ai.tool.call.id = self.idempotency_key(&at.path),
            gen_ai.tool.call.arguments = Empty,
            gen_ai.tool.call.result = Empty,
            skillet.skill.version = %skill.version,
            skillet.degraded_to = Empty,
        );
        let result = self.traced(&span, work).await;
        if let Ok(Produced { degraded: Some(why), .. }) = &result {
            span.record("skillet.degraded_to", why.skill.as_str());
        }
        if self.attempt.host.traces_data() {
            span.record("gen_ai.tool.call.arguments", &*clip(arguments.as_str(), DATA_CHARS));
            if let Ok(Produced { output, .. }) = &result {
                span.record("gen_ai.tool.call.result", &*clip(output.whole.as_str(), DATA_CHARS));
            }
        }
        result
    }

    /// Runs `work` in the span, and records its error code there.
    pub async fn traced<T>(
        &self,
        span: &Span,
        work: impl Future<Output = Result<T, Stop>>,
    ) -> Result<T, Stop> {
        let result = work.instrument(span.clone()).await;
        let code = match &result {
            _ if span.is_disabled() => None,
            Ok(_) | Err(Stop::Interrupted | Stop::NeedsConfirmation(_)) => None,
            Err(Stop::Failed(failure)) => Some(failure.problem.code.clone()),
            Err(Stop::NeedsHuman(cause)) => Some(cause.code.clone()),
            Err(Stop::RetryAt(_)) => {
                self.progress.lock().await.fallbacks.last().map(|retry| retry.cause.code.clone())
            }
        };
        if let Some(code) = code {
            span.record("error.type", code.as_str()).record("otel.status_code", "ERROR");
        }
        result
    }
}

impl StepRun<'_> {
    pub fn span(self) -> Span {
        info_span!(
            target: "span",
            "step",
            otel.name = format!("step {}", self.step.name),
            otel.status_code = Empty,
            "error.type" = Empty,
            skillet.step.path = self.at.path,
            "skillet.step.type" = self.step.kind().as_str(),
            skillet.step.run = i64::from(self.at.run),
        )
    }
}
