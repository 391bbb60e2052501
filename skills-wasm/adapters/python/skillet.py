"""What a Python script imports to fail with a problem of its own."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Failure(Exception):
    kind: Literal["invalid_input", "needs_input", "transient", "permanent", "needs_human"]
    message: str
    fix: str = ""
    code: str = ""
