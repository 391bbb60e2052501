"""Exports a script's `run(arguments, context)` as a skill."""

import contextlib
import json
import os
from decimal import Decimal
from traceback import walk_tb

import skillet
from componentize_py_types import Err
from skillet_load import authors_file, load
from skillet_modules import KeptModules
from wit_world.exports import handler

script, modules = load(), KeptModules()


class Number(float):
    """A float that remembers how it was written, so that `Decimal(str(number))` is exact."""

    is_in_use = False

    def __init__(self, text: str) -> None:
        self.text, Number.is_in_use = text, True

    def __repr__(self) -> str:
        return self.text


def read_fraction(text: str) -> float:
    return number if repr(number := float(text)) == text else Number(text)


def encode(value: object) -> str:
    """As `json.dumps`, which is many times faster, but would round a `Number` and refuses a `Decimal`."""
    if not Number.is_in_use:
        with contextlib.suppress(TypeError):
            return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if isinstance(value, Number | Decimal):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{encode(str(key))}:{encode(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(encode, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def crash(error: Exception) -> handler.Failure:
    frames = [(authors_file(frame.f_code.co_filename), line) for frame, line in walk_tb(error.__traceback__)]
    places = [f" at {file}, line {line}" for file, line in frames if file]
    message = f"The script raised {type(error).__name__}{places[-1] if places else ''}: {error}"
    fix = "Its author must import that at the top of the file." if isinstance(error, ImportError) else ""
    return handler.Failure(handler.FailureKind.PERMANENT, "SKILL_CRASHED", message, fix)


class Handler:
    def run(self, arguments: str, context: handler.Context) -> str:
        modules.take_over()
        # `requests` looks for this file, and a missing one would count as a denied access. It passes over a folder.
        os.environ.setdefault("NETRC", "/tmp")
        try:
            return encode(script.run(json.loads(arguments, parse_float=read_fraction), context))
        except skillet.Failure as failure:
            kind = handler.FailureKind[failure.kind.upper()]
            raise Err(handler.Failure(kind, failure.code, failure.message, failure.fix)) from None
        except Exception as error:
            raise Err(crash(error)) from error
