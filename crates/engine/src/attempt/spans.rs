//! The spans of skills and steps, named by OpenTelemetry's conventions for generative AI.

use skillet_skill::{JsonText, Manifest, manifest::Step, output::Output, text::clip};
use tracing::{Instrument, Span, field::Empty, info_span};

use super::{Done, Place, Run, Stop};

/// Collectors refuse a batch over 4 MiB.
const DATA_CHARS: usize = 2000;

impl Run<'_> {
    pub(super) async fn as_a_tool(
        &self,
        skill: &Manifest,
        arguments: &JsonText,
        at: &Place,
        work: impl Future<Output = Done<Output>>,
    ) -> Done<Output> {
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
        let done = self.within(&span, work).await;
        if let Ok((_, Some(why))) = &done {
            span.record("skillet.degraded_to", why.skill.as_str());
        }
        if self.attempt.host.traces_data() {
            span.record("gen_ai.tool.call.arguments", &*clip(arguments.as_str(), DATA_CHARS));
            if let Ok((output, _)) = &done {
                span.record("gen_ai.tool.call.result", &*clip(output.whole.as_str(), DATA_CHARS));
            }
        }
        done
    }

    pub(super) async fn as_a_step<T>(
        &self,
        step: &Step,
        at: &Place,
        work: impl Future<Output = Done<T>>,
    ) -> Done<T> {
        let span = info_span!(
            target: "span",
            "step",
            otel.name = format!("step {}", step.name),
            otel.status_code = Empty,
            "error.type" = Empty,
            skillet.step.path = at.path,
            "skillet.step.type" = step.kind().as_str(),
            skillet.step.run = i64::from(at.run),
        );
        self.within(&span, work).await
    }

    async fn within<T>(&self, span: &Span, work: impl Future<Output = Done<T>>) -> Done<T> {
        let done = work.instrument(span.clone()).await;
        let code = match &done {
            _ if span.is_disabled() => None,
            Ok(_) | Err(Stop::Interrupted) => None,
            Err(Stop::Failed(failure)) => Some(failure.problem.code.clone()),
            Err(Stop::Person(cause)) => Some(cause.code.clone()),
            Err(Stop::Later(_)) => {
                self.progress.lock().await.fallbacks.last().map(|retry| retry.cause.code.clone())
            }
        };
        if let Some(code) = code {
            span.record("error.type", code.as_str()).record("otel.status_code", "ERROR");
        }
        done
    }
}
