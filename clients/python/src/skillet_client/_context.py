"""Writes a conversation and the facts about its user as the `context` of a routing request."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ._providers import field

Conversation = str | Sequence[object]
"""Text, or the messages of OpenAI's or Anthropic's API, as dicts or as the SDK's objects, or LangChain's."""
Facts = Mapping[str, object] | None
Turn = tuple[str, str]

_CONTEXT_BYTES = 64 << 10
_SPEAKERS = ("user", "assistant")
_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant"}
_TEXT_PARTS = ("text", "input_text", "output_text")
_FACT_NAME = re.compile(r"[^\W\d_][\w-]{0,31}")
_GAP = " … "


def split(query: Conversation, context: Conversation, facts: Facts) -> tuple[str, str]:
    """Returns the request and its context. In messages, the request is the last thing that the user said."""
    lines = fact_lines(facts)
    if isinstance(context, str):
        lines, earlier = [*lines, _sendable(context.strip())], []
    else:
        earlier = _turns(context)
    if isinstance(query, str):
        request = query
    else:
        turns = _turns(query)
        # In a loop of tool calls, the assistant has spoken since the request.
        while turns and turns[-1][0] != "user":
            turns.pop()
        request = turns.pop()[1] if turns else ""
        earlier += turns
    room = _CONTEXT_BYTES - sum(len(line.encode()) + 1 for line in lines)
    return request, "\n".join(filter(None, [*lines, *_newest(earlier, room)]))


def fact_lines(facts: Facts) -> list[str]:
    lines = []
    for name, value in (facts or {}).items():
        if not isinstance(name, str) or not _FACT_NAME.fullmatch(name) or name.lower() in _SPEAKERS:
            raise ValueError(
                f"{name!r} cannot name a fact. Use a word of up to 32 letters, digits, _ and -, "
                "such as 'locale', other than 'user' and 'assistant'."
            )
        text = "" if value is None else " ".join(_sendable(str(value)).split())
        lines += [f"{name}: {text}"] if text else []
    return lines


def _turns(messages: Sequence[object]) -> list[Turn]:
    """Reads what the user and the assistant said. Instructions, tool calls and their results are left out."""
    turns: list[tuple[str, list[str]]] = []
    for message in messages:
        role = field(message, "role") or _LANGCHAIN_ROLES.get(field(message, "type"))
        if role is None and field(message, "type") is None:
            raise TypeError("Give text, or a list of messages that each have a `role` and a `content`.")
        text = _text(field(message, "content")) if role in _SPEAKERS else ""
        # What the assistant says before and after its tool calls is one turn.
        if text and role == "assistant" and turns and turns[-1][0] == role:
            turns[-1][1].append(text)
        elif text:
            turns.append((str(role), [text]))
    return [(role, "\n".join(texts)) for role, texts in turns]


def _text(content: Any) -> str:
    if not isinstance(content, str):
        parts = (part for part in content or () if field(part, "type") in _TEXT_PARTS)
        content = "\n".join(field(part, "text") or "" for part in parts)
    return _sendable(content).strip()


def _newest(turns: Sequence[Turn], room: int) -> list[str]:
    """Writes as many of the last turns as fit in `room` bytes. A long turn loses its middle."""
    written: list[str] = []
    longest = room // 4
    for role, text in reversed(turns):
        # The indent keeps a line such as "assistant: …" inside the turn of whoever typed it.
        data = "\n  ".join(filter(str.strip, text.splitlines())).encode()
        if len(data) > longest:
            side = max(longest // 2, 1)
            data = data[:side] + _GAP.encode() + data[-side:]
        line = f"{role}: {data.decode(errors='ignore')}"
        room -= len(line.encode()) + 1
        if room < 0:
            break
        written.append(line)
    return written[::-1]


def _sendable(text: str) -> str:
    """Drops lone surrogates, which protobuf refuses."""
    return text.encode(errors="ignore").decode()
