"""Builds `skillet.v1` messages, and converts them to the client's own types."""

import json
from dataclasses import dataclass, field, replace
from datetime import UTC
from importlib.resources import files
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.rpc import error_details_pb2, status_pb2

from . import _json
from ._types import (
    AlreadyDone,
    Candidate,
    Confirmation,
    Cut,
    File,
    Intervention,
    Invocation,
    OnceKey,
    Problem,
    Repair,
    Routing,
    Selection,
    Skill,
)

# The client has its own descriptor pool, so that a program can also use code generated from the same files.
_POOL = descriptor_pool.DescriptorPool()
_DESCRIPTORS = files("skillet_client").joinpath("api.binpb").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_DESCRIPTORS).file:
    _POOL.AddSerializedFile(_file.SerializeToString())
_METHODS = {
    method.name: method
    for service in ("skillet.v1.Skills", "skillet.v1.Files")
    for method in _POOL.FindServiceByName(service).methods
}

ANSWER_WITHIN = 30.0
_PASSING = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)


@dataclass(frozen=True)
class Rpc:
    method: str
    # These can hold end users' tokens.
    fields: dict[str, Any] = field(repr=False)

    @property
    def path(self) -> str:
        return f"/{_METHODS[self.method].containing_service.full_name}/{self.method}"

    def request(self, **more: Any) -> bytes:
        message = message_factory.GetMessageClass(_METHODS[self.method].input_type)
        return message(**self.fields, **more).SerializeToString()

    def answer(self, data: bytes) -> Any:
        return message_factory.GetMessageClass(_METHODS[self.method].output_type).FromString(data)


def takes_a_subject(method: str) -> bool:
    return "subject" in _METHODS[method].input_type.fields_by_name


def duration(seconds: float) -> dict[str, int]:
    return {"seconds": int(seconds), "nanos": int(seconds % 1 * 1e9)}


def refusal(error: Any) -> tuple[Problem, float | None]:
    """Returns a gRPC error's problem, and the seconds to wait if a retry can help."""
    details = dict(tuple(error.trailing_metadata() or ())).get("grpc-status-details-bin", b"")
    info, advice = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
    for detail in status_pb2.Status.FromString(details).details:
        _ = detail.Unpack(info) or detail.Unpack(advice)
    if info.domain == "skillet":
        said = info.metadata
        pause = advice.retry_delay.ToTimedelta().total_seconds() if advice.HasField("retry_delay") else None
        return Problem(code=info.reason, message=said["message"], fix=said["fix"], retry=said["retry"]), pause
    if error.code() == grpc.StatusCode.OUT_OF_RANGE:
        problem = Problem(
            code="REQUEST_TOO_LARGE", message=error.details(), fix="Send less.", retry="same_id"
        )
        return problem, None
    message = f"No router answers: {error.details()}"
    fix = "Check the server's address and TLS settings, and send the same request again."
    problem = Problem(code="UNAVAILABLE", message=message, fix=fix, retry="same_id")
    return problem, 0.0 if error.code() in _PASSING else None


def skill(sent: Any) -> Skill:
    return Skill(
        name=sent.name,
        version=sent.version,
        domain=sent.domain,
        description=sent.description,
        negative_description=sent.negative_description,
        input_schema=json.loads(sent.input_schema_json),
        output_schema=json.loads(sent.output_schema_json or "null"),
        effects=sent.effects,
        confirm=sent.confirm,
        has_instructions=sent.has_instructions,
        credentials=tuple(sent.credentials),
        may_need_confirmation_by=tuple(sorted({it.by for it in sent.confirm_conditions})),
    )


def routing(sent: Any) -> Routing:
    return Routing(
        decision=_word(sent, "decision"),
        confidence=sent.confidence,
        candidates=tuple(
            Candidate(skill=skill(it.skill), score=it.score, why=it.why) for it in sent.candidates
        ),
        offered=tuple(sent.offered),
        offered_skills=tuple(_offered(sent)),
        reason=sent.reason,
        question=sent.question,
        route_id=sent.route_id,
    )


def invocation(sent: Any) -> Invocation:
    cause, asked = sent.problem, sent.confirmation
    problem = Problem(code=cause.code, message=cause.message, fix=cause.fix, retry=_word(cause, "retry"))
    confirmation = Confirmation(
        by=asked.by,
        arguments_json=asked.arguments_json,
        expires_at=asked.expires_at.ToDatetime(UTC),
        number=asked.number,
        skill=asked.skill,
        version=asked.version,
        step=asked.step,
        why=asked.why,
    )
    return Invocation(
        invocation_id=sent.invocation_id,
        request_id=sent.request_id,
        skill=sent.skill,
        version=sent.version,
        state=_word(sent, "state"),
        output_json=sent.output_json,
        summary=sent.summary,
        problem=problem if sent.HasField("problem") else None,
        question=sent.question,
        repairs=tuple(Repair(path=it.path, change=it.change) for it in sent.repairs),
        replayed=sent.replayed,
        attempts=sent.attempts,
        shortened_from=sent.shortened.total_bytes or None,
        confirmation=confirmation if sent.HasField("confirmation") else None,
        ticket_id=sent.ticket_id,
        subject=sent.subject or None,
        already_done=_already_done(sent) if sent.HasField("already_done") else None,
        once_keys=tuple(_once_key(it) for it in sent.once_keys),
        settings=_json.loads(sent.settings_json or "{}"),
        interventions=tuple(
            Intervention(action=it.action, by=it.by, at=it.at.ToDatetime(UTC), step=it.step, reason=it.reason)
            for it in sent.interventions
        ),
        files=tuple(file(it) for it in sent.files),
    )


def file(sent: Any) -> File:
    return File(id=sent.id, name=sent.name, bytes=sent.bytes, media_type=sent.media_type)


def selection(sent: Any) -> Selection:
    return Selection(
        json=sent.text,
        cuts=tuple(Cut(path=it.path, shown=it.shown, total=it.total) for it in sent.selection.cuts),
        next_offset=sent.next_offset if sent.HasField("next_offset") else None,
        note=sent.selection.note,
    )


def rejected(problem: Problem) -> Invocation:
    blank = invocation(Rpc("Invoke", {}).answer(b""))
    return replace(blank, state="rejected", problem=problem)


def _offered(sent: Any) -> list[Skill]:
    known = {it.name: it.skill for it in (*sent.candidates, *sent.other_offered)}
    return [skill(known[name]) for name in sent.offered]


def _already_done(sent: Any) -> AlreadyDone:
    held = sent.already_done
    return AlreadyDone(
        key=held.key,
        state=held.state,
        at=held.at.ToDatetime(UTC),
        first=invocation(held.first) if held.HasField("first") else None,
        done_steps=tuple(held.done_steps),
    )


def _once_key(sent: Any) -> OnceKey:
    return OnceKey(
        skill=sent.skill,
        key=sent.key,
        step=sent.step,
        kept=sent.kept,
        state=sent.state,
        done_steps=tuple(sent.done_steps),
    )


def _word(sent: Any, name: str) -> str:
    """Converts an enum value such as STATE_NEEDS_INPUT to needs_input."""
    value = sent.DESCRIPTOR.fields_by_name[name].enum_type.values_by_number.get(getattr(sent, name))
    return str(value.name).partition("_")[2].lower() if value else "unknown"
