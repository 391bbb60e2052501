"""A client for Skillet: finds skills for a request, gives them to a model as tools, and runs its calls."""

from ._async import AsyncClient
from ._providers import Provider
from ._sync import Client
from ._types import (
    AlreadyDone,
    CallOptions,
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
    SkilletError,
)

__all__ = [
    "AlreadyDone",
    "AsyncClient",
    "CallOptions",
    "Candidate",
    "Client",
    "Confirmation",
    "Cut",
    "File",
    "Intervention",
    "Invocation",
    "OnceKey",
    "Problem",
    "Provider",
    "Repair",
    "Routing",
    "Selection",
    "Skill",
    "SkilletError",
]
