"""The client's logic, without I/O, so that the sync and async clients can share it.

An exchange yields an RPC or a transfer and is sent its answer or its error, or yields seconds to sleep.
"""

import hashlib
import json
import random
import time
import uuid
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, get_args

import grpc

from . import _context, _json, _large, _wire
from ._context import Conversation, Facts
from ._providers import Provider, ToolCall
from ._transfers import Download, Source, Target, Upload, reading, writing
from ._types import File, Invocation, Problem, Routing, Selection, Skill, SkilletError

T = TypeVar("T")
Step = _wire.Rpc | Upload | Download
Exchange = Generator[Step | float, Any, T]
Arguments = Mapping[str, Any] | str | None
Credentials = Mapping[str, str] | None

# A long wait is split into polls of this many seconds, so that an unresponsive router is noticed.
_POLL_SECONDS = 5.0
_QUERY_BYTES = 16 << 10
_NOT_THE_MODELS_FAULT = ("UNAVAILABLE", "OVERLOADED", "RATE_LIMITED", "UNAUTHENTICATED", "PERMISSION_DENIED")


@dataclass(frozen=True)
class Exchanges:
    patience: float
    session_id: str
    subject: str | None = None
    client_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    facts: Mapping[str, object] = field(default_factory=dict, repr=False)

    def passing(self, credentials: Credentials) -> "Exchanges":
        """Returns exchanges whose calls also pass these end users' tokens."""
        if not credentials:
            return self
        # This is checked here, because protobuf's own error would quote the token.
        if not all(isinstance(it, str) and it.isascii() for pair in credentials.items() for it in pair):
            raise ValueError("Each name and token in `credentials` must be a str of ASCII characters.")
        return replace(self, credentials={**self.credentials, **credentials})

    def route(
        self, query: Conversation, context: Conversation, facts: Facts, limit: int, domains: Sequence[str]
    ) -> Exchange[Routing]:
        request, earlier = _context.split(query, context, {**self.facts, **(facts or {})})
        return _wire.routing((yield from self._route(request, earlier, limit, domains, include_skills=True)))

    def describe(self, skill: str) -> Exchange[Skill]:
        answer = yield from self._ask("Describe", {"skill": skill, "session_id": self.session_id})
        return _wire.skill(answer.skill)

    def invoke(
        self, skill: str, arguments: Arguments, request_id: str | None, wait: float
    ) -> Exchange[Invocation]:
        if request_id is not None and not request_id.strip():
            raise ValueError("request_id is empty. Name the thing that must happen once, or leave it out.")
        fields = {
            "skill": skill,
            "arguments_json": _arguments_json(arguments),
            # The client generates the id, not the router, so that a retry is the same call.
            "request_id": request_id or str(uuid.uuid4()),
            "session_id": self.session_id,
            "credentials": self.credentials,
        }
        return self._follow("Invoke", fields, wait)

    def get(self, request_id: str, wait: float) -> Exchange[Invocation]:
        return self._follow("GetInvocation", {"request_id": request_id}, wait)

    def confirm(self, request_id: str, number: int, reason: str, wait: float) -> Exchange[Invocation]:
        return self._follow("Confirm", {"request_id": request_id, "number": number, "reason": reason}, wait)

    def cancel(self, request_id: str, reason: str) -> Exchange[Invocation]:
        fields = {"request_id": request_id, "reason": reason}
        return _wire.invocation((yield from self._ask("Cancel", fields)))

    def read_output(self, request_id: str) -> Exchange[Any]:
        pages, offset = [], 0
        while True:
            page = yield from self._ask("ReadOutput", {"request_id": request_id, "offset": offset})
            pages.append(page.text)
            if not page.HasField("next_offset"):
                return _json.loads("".join(pages))
            offset = page.next_offset

    def select(self, request_id: str, path: str, offset: int) -> Exchange[Selection]:
        return self._select({"request_id": request_id, "path": path, "offset": offset})

    def read_resource(self, skill: str, path: str) -> Exchange[bytes]:
        pages, fields = [], {"skill": skill, "path": path, "session_id": self.session_id}
        while True:
            page = yield from self._ask("ReadResource", fields)
            pages.append(page.data)
            if not page.HasField("next_offset"):
                return b"".join(pages)
            fields |= {"skill": f"{skill.partition('@')[0]}@{page.version}", "offset": page.next_offset}

    def upload(self, source: Source, name: str | None, media_type: str) -> Exchange[File]:
        with reading(source) as (stream, own_name):
            upload = Upload(
                stream, {"name": name or own_name, "media_type": media_type, "subject": self.subject}
            )
            try:
                answer = yield from _attempts(upload, self.patience if upload.can_repeat else 0)
            except SkilletError as error:
                raise upload.error or error from None
        return _wire.file(upload.rpc.answer(answer))

    def download(self, file: File | str, to: Target) -> Exchange[File]:
        with writing(to) as stream:
            download = Download(
                stream, {"id": file.id if isinstance(file, File) else file, "subject": self.subject}
            )
            yield from _attempts(download, self.patience)
        return download.file

    def tools_for(
        self,
        query: Conversation,
        provider: Provider,
        context: Conversation,
        facts: Facts,
        limit: int | None,
        domains: Sequence[str],
        strict: bool,
    ) -> Exchange[list[Any]]:
        if provider not in get_args(Provider):
            raise ValueError(f"{provider!r} is not a provider. Choose from {', '.join(get_args(Provider))}.")
        request, earlier = _context.split(query, context, {**self.facts, **(facts or {})})
        request = request.strip().encode(errors="ignore")[:_QUERY_BYTES].decode(errors="ignore")
        if not request:
            return []
        options = {"provider": provider, "strict": strict, "result_tool": True}
        answer = yield from self._route(request, earlier, limit or 0, domains, tools=options)
        return list(json.loads(answer.tools_json))

    def answer(self, asked: ToolCall, call: Invocation) -> Exchange[dict[str, Any]]:
        """Returns the message for the model, with a bounded view of a large output."""
        shown = (call.already_done and call.already_done.first) or call
        output = shown.output_json
        if shown.shortened_from or len(output.encode()) > _large.VIEW_BYTES:
            fields = {"invocation_id": shown.invocation_id, "path": "$", "limit": _large.VIEW_BYTES}
            try:
                output = _large.text((yield from self._select(fields)), shown.invocation_id)
            except SkilletError:
                # The call has succeeded, and the model must hear that.
                output = _large.start_of(output, shown.invocation_id)
        return asked.answer(call, output)

    def answer_selection(self, asked: ToolCall) -> Exchange[dict[str, Any]]:
        """Serves the tool with which a model selects. It can read only the calls of this session."""
        fields = _large.request(asked.arguments)
        if fields is None:
            message = f"The arguments do not fit `{asked.name}`."
            fix = "Give the texts `invocation_id` and `path`, and optionally a whole number as `offset`."
            problem = Problem(code="PARAM_INVALID", message=message, fix=fix, retry="same_id")
            return asked.message(str(problem), failed=True)
        try:
            page = yield from self._select(
                {**fields, "limit": _large.VIEW_BYTES, "session_id": self.session_id}
            )
        except SkilletError as error:
            if error.problem.code in _NOT_THE_MODELS_FAULT:
                raise
            return asked.message(str(error.problem), failed=True)
        return asked.message(_large.text(page, fields["invocation_id"]), failed=False)

    def run(
        self, call: ToolCall, request_id: str | None, turn: int | str | None, wait: float
    ) -> Exchange[Invocation]:
        if request_id is None:
            request_id = yield from self._request_id(call, turn)
        try:
            return (yield from self.invoke(call.name, call.arguments, request_id, wait))
        except SkilletError as error:
            if error.problem.code != "REQUEST_ID_CONFLICT":
                raise
            message = "This was already asked for with other arguments, so nothing ran now."
            return _wire.rejected(
                replace(error.problem, message=message, fix="Tell the user.", retry="never")
            )

    def _route(
        self, request: str, context: str, limit: int, domains: Sequence[str], **wanted: Any
    ) -> Exchange[Any]:
        domains = [domains] if isinstance(domains, str) else domains
        fields = {"query": request, "context": context, "limit": limit, "domains": domains}
        return self._ask("Route", {**fields, **wanted, "session_id": self.session_id})

    def _select(self, fields: dict[str, Any]) -> Exchange[Selection]:
        return _wire.selection((yield from self._ask("ReadOutput", fields)))

    def _request_id(self, call: ToolCall, turn: int | str | None) -> Exchange[str]:
        identity = [self.session_id, call.id, call.name, call.arguments]
        if self.subject is not None:
            # Request ids are shared by all the subjects of a caller.
            identity.append({"subject": self.subject})
        if not call.has_unique_id:
            # This may be the same tool call again, or a later one like it. A read is safe to run again and
            # must be fresh. A call with effects is not safe, so the model is told that nothing ran.
            if turn is None:
                skill = yield from self._known(call.name)
                if skill and skill.effects == "none":
                    return str(uuid.uuid4())
            else:
                identity.append(turn)
            if not self.session_id:
                identity.append(self.client_id)
        text = json.dumps(identity, sort_keys=True, default=str)
        return f"tool-{hashlib.sha256(text.encode()).hexdigest()[:32]}"

    def _known(self, name: str) -> Exchange[Skill | None]:
        """Returns `None` if the router refuses the name, which `Invoke` then explains to the model."""
        try:
            return (yield from self.describe(name))
        except SkilletError as error:
            if error.problem.code.startswith(("SKILL_", "VERSION_", "REQUEST_INVALID")):
                return None
            raise

    def _follow(self, method: str, fields: dict[str, Any], wait: float) -> Exchange[Invocation]:
        until = time.monotonic() + wait

        def spell() -> float:
            return min(max(until - time.monotonic(), 0), _POLL_SECONDS)

        call = first = _wire.invocation((yield from self._ask(method, fields, spell())))
        waiting = ["queued", "running", "awaiting_human"]
        if method == "GetInvocation":
            waiting.append("needs_confirmation")
        while call.state in waiting and spell() > 0:
            answer = yield from self._ask("GetInvocation", {"request_id": call.request_id}, spell())
            call = _wire.invocation(answer)
        return replace(call, replayed=first.replayed)

    def _ask(self, method: str, fields: dict[str, Any], wait: float | None = None) -> Exchange[Any]:
        if wait is not None:
            fields = {**fields, "wait": _wire.duration(wait)}
        if self.subject is not None and _wire.takes_a_subject(method):
            fields = {**fields, "subject": self.subject}
        rpc = _wire.Rpc(method, fields)
        return rpc.answer((yield from _attempts(rpc, self.patience, fields.get("request_id"))))


def _attempts(step: Step, patience: float, request_id: str | None = None) -> Exchange[Any]:
    backoff, give_up, outage = 0.1, None, None
    while True:
        answer = yield step
        if not isinstance(answer, grpc.RpcError):
            return answer
        problem, advice = _wire.refusal(answer)
        outage = problem if problem.code == "UNAVAILABLE" else outage
        if advice is None:
            raise SkilletError(problem, request_id)
        give_up = give_up or time.monotonic() + patience
        pause = max(advice, backoff) * random.uniform(1, 1.25)
        if time.monotonic() + pause > give_up:
            # A later refusal does not show that an earlier, unanswered request stored nothing.
            raise SkilletError(outage or problem, request_id)
        yield pause
        backoff = min(backoff * 2, 2)


def _arguments_json(arguments: Arguments) -> str:
    """Encodes the arguments. A string is sent unchanged, for the router to repair."""
    text = arguments if isinstance(arguments, str) else _json.dumps(dict(arguments or {}))
    return text.encode(errors="backslashreplace").decode()
