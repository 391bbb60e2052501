import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, Self

import grpc

from ._context import Conversation, Facts
from ._exchanges import Arguments, Credentials, Exchange, Step, T
from ._large import TOOL
from ._providers import Provider, ToolCall, asked_of_the_caller
from ._settings import Connected
from ._transfers import Download, Source, Target, Upload
from ._types import File, Invocation, Routing, Selection, Skill
from ._wire import ANSWER_WITHIN


class Client(Connected):
    """A thread-safe connection to a router. Each `wait` is in seconds, and a call continues after it."""

    _grpc = grpc

    def tools_for(
        self,
        query: Conversation,
        provider: Provider = "openai",
        *,
        context: Conversation = "",
        facts: Facts = None,
        limit: int | None = None,
        domains: Sequence[str] = (),
        strict: bool = True,
    ) -> list[Any]:
        """Returns the skills that routing offers for a request, as the provider's tools.

        `query` is the request, or the conversation's messages, whose earlier turns then serve as context.
        `facts` describes the user, as `{"locale": "zh-CN"}` does. Unless routing is sure of its choice,
        each description tells the model that the tool may not fit.
        After the skills comes one more tool, with which the model selects from a large output.
        """
        return self._do(self._exchanges.tools_for(query, provider, context, facts, limit, domains, strict))

    def handle(
        self,
        tool_call: object,
        *,
        request_id: str | None = None,
        turn: int | str | None = None,
        credentials: Credentials = None,
        confirm: Callable[[Invocation], bool] | None = None,
        wait: float = 60,
    ) -> Any:
        """Runs a model's tool call, and returns the message to append. A repeat causes no new effect.

        `turn` tells the model's replies apart, for a server whose tool-call ids recur, as Kimi's do.
        `credentials` has the end user's tokens by name, and takes precedence over the session's.
        `confirm` asks a person about a call that needs the caller's confirmation. Only `True` is consent.
        """
        asked = ToolCall.read(tool_call)
        if asked.name == TOOL:
            return self._do(self._exchanges.answer_selection(asked))
        call = self._do(self._exchanges.passing(credentials).run(asked, request_id, turn, wait))
        while confirm and (number := asked_of_the_caller(call)):
            if confirm(call) is not True:
                call = self.cancel(call.request_id)
                break
            call = self.confirm(call.request_id, number=number, wait=wait)
        return self._do(self._exchanges.answer(asked, call))

    def route(
        self,
        query: Conversation,
        *,
        context: Conversation = "",
        facts: Facts = None,
        limit: int = 5,
        domains: Sequence[str] = (),
    ) -> Routing:
        return self._do(self._exchanges.route(query, context, facts, limit, domains))

    def describe(self, skill: str) -> Skill:
        return self._do(self._exchanges.describe(skill))

    def invoke(
        self,
        skill: str,
        arguments: Arguments = None,
        *,
        request_id: str | None = None,
        credentials: Credentials = None,
        wait: float = 60,
    ) -> Invocation:
        """Calls `name` or `name@version`. Repeating a `request_id` replays the stored result."""
        return self._do(self._exchanges.passing(credentials).invoke(skill, arguments, request_id, wait))

    def get(self, request_id: str, *, wait: float = 0) -> Invocation:
        return self._do(self._exchanges.get(request_id, wait))

    def confirm(self, request_id: str, *, number: int = 1, reason: str = "", wait: float = 60) -> Invocation:
        """Lets a waiting call run. This stands for a person's consent, so never offer it to a model.

        `number` is that of the `Confirmation` which the person saw, since a composite call can have several.
        """
        return self._do(self._exchanges.confirm(request_id, number, reason, wait))

    def cancel(self, request_id: str, *, reason: str = "") -> Invocation:
        return self._do(self._exchanges.cancel(request_id, reason))

    def read_output(self, request_id: str) -> Any:
        """Returns the whole of an output that came back shortened."""
        return self._do(self._exchanges.read_output(request_id))

    def select(self, request_id: str, path: str, *, offset: int = 0) -> Selection:
        """Returns a page of what a JSONPath, such as `body.items[*].id`, selects from a call's output."""
        return self._do(self._exchanges.select(request_id, path, offset))

    def read_resource(self, skill: str, path: str = "SKILL.md") -> bytes:
        return self._do(self._exchanges.read_resource(skill, path))

    def upload(self, source: Source, *, name: str | None = None, media_type: str = "") -> File:
        """Stores a path's file, bytes or a binary stream. Pass the result's `id` as a skill's argument."""
        return self._do(self._exchanges.upload(source, name, media_type))

    def download(self, file: File | str, to: Target) -> File:
        """Writes a file to a path, which it replaces once it is whole, or to a binary stream."""
        return self._do(self._exchanges.download(file, to))

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _do(self, exchange: Exchange[T]) -> T:
        answer = None
        with closing(exchange):
            while True:
                try:
                    step = exchange.send(answer)
                except StopIteration as done:
                    result: T = done.value
                    return result
                if isinstance(step, float | int):
                    time.sleep(step)
                    continue
                try:
                    answer = self._send(step)
                except grpc.RpcError as error:
                    answer = error

    def _send(self, step: Step) -> Any:
        if isinstance(step, Upload):
            messages = step.messages()
            return self._channel.stream_unary(step.rpc.path)(messages, metadata=self._metadata)
        if isinstance(step, Download):
            answers = self._channel.unary_stream(step.rpc.path)(step.request(), metadata=self._metadata)
            try:
                for answer in answers:
                    step.take(answer)
            finally:
                answers.cancel()
            return None
        method = self._channel.unary_unary(step.path)
        return method(step.request(), timeout=ANSWER_WITHIN, metadata=self._metadata)
