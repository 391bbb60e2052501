"""Reads each provider's tool calls, and writes results as that provider's messages."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from ._types import Invocation

Provider = Literal["openai", "openai-responses", "anthropic"]

_NOT_FINISHED = "It has not finished. Tell the user so, and do not call it again."


@dataclass(frozen=True)
class ToolCall:
    provider: Provider
    id: str
    name: str
    arguments: Any

    @classmethod
    def read(cls, call: object) -> Self:
        """Reads a tool call from an SDK's object, or from the dict of its JSON."""
        if function := field(call, "function"):
            return cls("openai", field(call, "id"), field(function, "name"), field(function, "arguments"))
        if field(call, "type") == "function_call":
            return cls(
                "openai-responses", field(call, "call_id"), field(call, "name"), field(call, "arguments")
            )
        if field(call, "type") == "tool_use":
            return cls("anthropic", field(call, "id"), field(call, "name"), field(call, "input"))
        raise TypeError(
            "This is not a tool call. Give one of a message's tool_calls, a function_call item or a tool_use block."
        )

    @property
    def has_unique_id(self) -> bool:
        """Whether the id holds a long random part. Kimi's `name:0` and others' `call_0` recur in each turn."""
        rest = str(self.id or "").replace(self.name or "", "")
        return re.search(r"[A-Za-z0-9]{16}|[0-9a-f]{8}-[0-9a-f]{4}-", rest) is not None

    def answer(self, call: Invocation, output: str) -> dict[str, Any]:
        """`output` is what the model is shown of the call's output."""
        failed = call.problem is not None and not call.ok and call.state != "awaiting_human"
        return self.message(_text(call, output), failed)

    def message(self, text: str, failed: bool) -> dict[str, Any]:
        if self.provider == "openai":
            return {"role": "tool", "tool_call_id": self.id, "content": text}
        if self.provider == "openai-responses":
            return {"type": "function_call_output", "call_id": self.id, "output": text}
        return {"type": "tool_result", "tool_use_id": self.id, "content": text, "is_error": failed}


def field(of: object, name: str) -> Any:
    """Reads a field of an SDK's object, or of the dict of its JSON."""
    return of.get(name) if isinstance(of, Mapping) else getattr(of, name, None)


def asked_of_the_caller(call: Invocation) -> int | None:
    """Returns the number of the confirmation that the call waits for, if it is the caller's to give."""
    return call.confirmation.number if call.confirmation and call.confirmation.by == "caller" else None


def _text(call: Invocation, output: str) -> str:
    lines = [call.summary] if call.summary != call.output_json else []
    if call.problem:
        lines.append(str(call.problem))
    if call.state == "awaiting_human":
        lines.append(f"A person is looking into it, under ticket {call.ticket_id}. {_NOT_FINISHED}")
    elif call.state in ("queued", "running", "needs_confirmation"):
        lines.append(_NOT_FINISHED)
    elif call.state == "cancelled":
        lines.append("A person declined or cancelled it. Do not call it again unless the user asks.")
    if call.replayed:
        lines.append("This is the result of an earlier call for the same thing. Nothing ran again.")
    if call.already_done and output:
        lines.append("This is the result of the earlier call.")
    lines.append(output)
    for file in ((call.already_done and call.already_done.first) or call).files:
        lines.append(f"It made the file {json.dumps(file.name, ensure_ascii=False)}, with the id {file.id}.")
    lines.extend(f"Repaired {repair.path or 'the arguments'}: {repair.change}" for repair in call.repairs)
    return "\n".join(filter(None, lines))
