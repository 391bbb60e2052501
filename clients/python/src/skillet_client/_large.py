"""What a model is shown of a large output, and the tool with which it selects more."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ._types import Selection

VIEW_BYTES = 20 << 10

TOOL = "skillet_get_result"


def request(arguments: Any) -> dict[str, Any] | None:
    """Returns the fields of `ReadOutput` for a model's arguments, or `None` if they do not fit the tool."""
    try:
        given = arguments if isinstance(arguments, Mapping) else json.loads(arguments)
        call, path, offset = given["invocation_id"], given["path"], int(given.get("offset") or 0)
        # Each raises unless the value is a text that can be sent.
        call.encode(), path.encode()
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
        return None
    return {"invocation_id": call, "path": path, "offset": offset} if 0 <= offset < 2**64 else None


def text(selection: Selection, invocation_id: str) -> str:
    lines = [selection.json, selection.note]
    if selection.cuts:
        cuts = [{**asdict(cut), "path": cut.path or "$"} for cut in selection.cuts]
        lines.append(f"That is cut short: {json.dumps(cuts, ensure_ascii=False, separators=(',', ':'))}")
        lines.append(f"{_advice(invocation_id)} A cut continues at its path, with `shown` as the offset.")
    return "\n".join(filter(None, lines))


def start_of(output_json: str, invocation_id: str) -> str:
    """Stands in for the view when the router cannot make one."""
    start = output_json.encode()[:VIEW_BYTES].decode(errors="ignore")
    return f"{start}\nThat is only the start of the output. {_advice(invocation_id)}"


def _advice(invocation_id: str) -> str:
    return (
        f'To read more without running it again, call {TOOL} with the invocation_id "{invocation_id}" '
        "and a path."
    )
