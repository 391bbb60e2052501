"""The client's result types. States, decisions and codes are strings, since routers may add new ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypedDict

from typing_extensions import TypeVar

from . import _json

Output = TypeVar("Output", default=Any)


class CallOptions(TypedDict, total=False):
    """The keyword arguments of `invoke`, which the code from `skillet types` passes on."""

    request_id: str | None
    credentials: Mapping[str, str] | None
    wait: float


@dataclass(frozen=True, kw_only=True)
class Problem:
    code: str
    message: str
    fix: str
    retry: str
    """`same_id`, `new_id` or `never`."""

    def __str__(self) -> str:
        return f"{self.code} | {self.message} | {self.fix}"


class SkilletError(Exception):
    """An outage, a refusal of access or a conflict. A call that merely failed is an `Invocation`."""

    def __init__(self, problem: Problem, request_id: str | None = None) -> None:
        super().__init__(problem, request_id)
        self.problem = problem
        self.request_id = request_id

    def __str__(self) -> str:
        return str(self.problem)


@dataclass(frozen=True, kw_only=True)
class Skill:
    name: str
    version: str
    domain: str
    description: str
    negative_description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None
    effects: str
    confirm: str
    has_instructions: bool = False
    credentials: tuple[str, ...] = ()
    """The names of the end user's tokens that each call must pass."""
    may_need_confirmation_by: tuple[str, ...] = ()
    """Who may be asked beyond `confirm`, depending on the arguments. `describe` includes called skills."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    skill: Skill
    score: float
    why: str


@dataclass(frozen=True, kw_only=True)
class Routing:
    decision: str
    """`match`, `several`, `ambiguous` or `no_match`."""
    confidence: float
    candidates: tuple[Candidate, ...]
    offered: tuple[str, ...] = ()
    """The names of the skills to show a model, best first, whatever the decision and the limit."""
    offered_skills: tuple[Skill, ...] = ()
    """The definitions of those skills, in the same order."""
    reason: str
    question: str
    route_id: str


@dataclass(frozen=True, kw_only=True)
class Repair:
    path: str
    change: str


@dataclass(frozen=True, kw_only=True)
class Confirmation:
    by: str
    """`caller` or `operator`."""
    arguments_json: str
    """The arguments, exactly as they will run."""
    expires_at: datetime
    number: int = 1
    """Counts the call's requests for confirmation. Pass it to `confirm`."""
    skill: str = ""
    """The skill that gets the arguments: the call's own, or the one that `step` calls."""
    version: str = ""
    step: str = ""
    """The step at which the call has paused. It is empty if the call has not started."""
    why: str = ""
    """What the skill's `confirm.when` found."""


@dataclass(frozen=True, kw_only=True)
class Intervention:
    """Something that a person did to a call."""

    action: str
    """`confirm`, `decline`, `cancel`, or how a ticket was resolved."""
    by: str
    at: datetime
    step: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Cut:
    """A list, map or text that was cut short. The rest is at `path`, from the offset `shown`."""

    path: str
    shown: int
    total: int


@dataclass(frozen=True, kw_only=True)
class Selection:
    """One page of what a path selects from an output."""

    json: str
    cuts: tuple[Cut, ...]
    next_offset: int | None
    note: str
    """What the output has instead, if the list of matches is empty."""

    @property
    def value(self) -> Any:
        return _json.loads(self.json)


@dataclass(frozen=True, kw_only=True)
class AlreadyDone:
    """How another call holds the business key of a call that was rejected with `ALREADY_DONE`."""

    key: str
    state: str
    """`done`, `partly_done`, `in_doubt`, `in_progress` or `waiting`."""
    at: datetime
    first: "Invocation | None"
    """That call with its result, if it is still stored and this client may read it."""
    done_steps: tuple[str, ...] = ()
    """The irreversible steps of the key's skill that are known to be done."""


@dataclass(frozen=True, kw_only=True)
class OnceKey:
    """A business key that a call has asked for."""

    skill: str
    key: str
    step: str
    """The step that runs the key's skill. It is empty for the call's own skill."""
    kept: bool
    """Whether the call has ended without freeing the key."""
    state: str
    """For a key that is kept: `done`, `partly_done` or `in_doubt`."""
    done_steps: tuple[str, ...]
    """The irreversible steps of the key's skill that are known to be done."""


@dataclass(frozen=True, kw_only=True)
class File:
    """A file that was uploaded, or that a call made."""

    id: str
    name: str
    """Text from whoever made the file. It is not a path."""
    bytes: int
    media_type: str


@dataclass(frozen=True, kw_only=True)
class Invocation(Generic[Output]):
    invocation_id: str
    request_id: str
    skill: str
    version: str
    state: str
    output_json: str
    summary: str
    problem: Problem | None
    question: str
    repairs: tuple[Repair, ...]
    replayed: bool
    attempts: int
    shortened_from: int | None
    """If the output was shortened, its full size in bytes. `select` and `read_output` read the rest."""
    confirmation: Confirmation | None
    ticket_id: str
    subject: str | None = None
    """The end user for whom the call was made."""
    already_done: AlreadyDone | None = None
    once_keys: tuple[OnceKey, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict, hash=False)
    """The values that the call's settings had when it was accepted."""
    interventions: tuple[Intervention, ...] = ()
    """What people did to the call, oldest first."""
    files: tuple[File, ...] = ()
    """The files that the call made, for `download`."""

    @property
    def ok(self) -> bool:
        return self.state in ("succeeded", "degraded")

    @property
    def output(self) -> Output:
        """The parsed output, or `None` unless the call is `ok`. A number that a `float` would change is a `Decimal`."""
        parsed: Output = _json.loads(self.output_json or "null")
        return parsed
