"""Find Skillet's skills for a request, offer them to a model as tools, and run its calls once."""

from ._async import AsyncClient
from ._providers import Provider
from ._sync import Client
from ._types import Candidate, Confirmation, Invocation, Problem, Repair, Routing, Skill, SkilletError

__all__ = [
    "AsyncClient",
    "Candidate",
    "Client",
    "Confirmation",
    "Invocation",
    "Problem",
    "Provider",
    "Repair",
    "Routing",
    "Skill",
    "SkilletError",
]
