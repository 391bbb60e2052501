//! The spans of jobs and fast-path calls, by OpenTelemetry's conventions for messaging.

use skillet_engine::InvocationId;
use skillet_skill::Name;
use skillet_telemetry::SPANS;
use tracing::{Span, field::Empty, info_span};

pub(crate) fn message_span(
    operation: &str,
    kind: &str,
    (prefix, pool): (&str, &Name),
    (id, dispatch): (&InvocationId, u32),
) -> Span {
    info_span!(
        target: SPANS,
        "job",
        otel.name = format!("{operation} {prefix}.{pool}"),
        otel.kind = kind,
        messaging.system = "nats",
        messaging.operation.name = operation,
        "messaging.operation.type" = operation,
        messaging.destination.name = format!("{prefix}.{pool}"),
        messaging.message.id = format!("{id}.{dispatch}"),
        skillet.invocation_id = %id,
        skillet.attempt = Empty,
    )
}
