import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, Self

import grpc
import grpc.aio

from ._context import Conversation, Facts
from ._exchanges import Arguments, Credentials, Exchange, Step, T
from ._large import TOOL
from ._providers import Provider, ToolCall, asked_of_the_caller
from ._settings import Connected
from ._transfers import Download, Source, Target, Upload
from ._types import File, Invocation, Routing, Selection, Skill
from ._wire import ANSWER_WITHIN


class AsyncClient(Connected):
    """`Client` for asyncio. Create it inside the event loop that will use it."""

    _grpc = grpc.aio

    async def tools_for(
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
        return await self._do(
            self._exchanges.tools_for(query, provider, context, facts, limit, domains, strict)
        )

    async def handle(
        self,
        tool_call: object,
        *,
        request_id: str | None = None,
        turn: int | str | None = None,
        credentials: Credentials = None,
        confirm: Callable[[Invocation], bool | Awaitable[bool]] | None = None,
        wait: float = 60,
    ) -> Any:
        asked = ToolCall.read(tool_call)
        if asked.name == TOOL:
            return await self._do(self._exchanges.answer_selection(asked))
        call = await self._do(self._exchanges.passing(credentials).run(asked, request_id, turn, wait))
        while confirm and (number := asked_of_the_caller(call)):
            reply = confirm(call)
            if (await reply if inspect.isawaitable(reply) else reply) is not True:
                call = await self.cancel(call.request_id)
                break
            call = await self.confirm(call.request_id, number=number, wait=wait)
        return await self._do(self._exchanges.answer(asked, call))

    async def route(
        self,
        query: Conversation,
        *,
        context: Conversation = "",
        facts: Facts = None,
        limit: int = 5,
        domains: Sequence[str] = (),
    ) -> Routing:
        return await self._do(self._exchanges.route(query, context, facts, limit, domains))

    async def describe(self, skill: str) -> Skill:
        return await self._do(self._exchanges.describe(skill))

    async def invoke(
        self,
        skill: str,
        arguments: Arguments = None,
        *,
        request_id: str | None = None,
        credentials: Credentials = None,
        wait: float = 60,
    ) -> Invocation:
        return await self._do(self._exchanges.passing(credentials).invoke(skill, arguments, request_id, wait))

    async def get(self, request_id: str, *, wait: float = 0) -> Invocation:
        return await self._do(self._exchanges.get(request_id, wait))

    async def confirm(
        self, request_id: str, *, number: int = 1, reason: str = "", wait: float = 60
    ) -> Invocation:
        return await self._do(self._exchanges.confirm(request_id, number, reason, wait))

    async def cancel(self, request_id: str, *, reason: str = "") -> Invocation:
        return await self._do(self._exchanges.cancel(request_id, reason))

    async def read_output(self, request_id: str) -> Any:
        return await self._do(self._exchanges.read_output(request_id))

    async def select(self, request_id: str, path: str, *, offset: int = 0) -> Selection:
        return await self._do(self._exchanges.select(request_id, path, offset))

    async def read_resource(self, skill: str, path: str = "SKILL.md") -> bytes:
        return await self._do(self._exchanges.read_resource(skill, path))

    async def upload(self, source: Source, *, name: str | None = None, media_type: str = "") -> File:
        return await self._do(self._exchanges.upload(source, name, media_type))

    async def download(self, file: File | str, to: Target) -> File:
        return await self._do(self._exchanges.download(file, to))

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _do(self, exchange: Exchange[T]) -> T:
        answer = None
        with closing(exchange):
            while True:
                try:
                    step = exchange.send(answer)
                except StopIteration as done:
                    result: T = done.value
                    return result
                if isinstance(step, float | int):
                    await asyncio.sleep(step)
                    continue
                try:
                    answer = await self._send(step)
                except grpc.RpcError as error:
                    answer = error

    async def _send(self, step: Step) -> Any:
        if isinstance(step, Upload):
            messages = _off_the_loop(step.messages())
            return await self._channel.stream_unary(step.rpc.path)(messages, metadata=self._metadata)
        if isinstance(step, Download):
            answers = self._channel.unary_stream(step.rpc.path)(step.request(), metadata=self._metadata)
            try:
                async for answer in answers:
                    await asyncio.to_thread(step.take, answer)
            finally:
                answers.cancel()
            return None
        method = self._channel.unary_unary(step.path)
        return await method(step.request(), timeout=ANSWER_WITHIN, metadata=self._metadata)


async def _off_the_loop(messages: Iterator[bytes]) -> AsyncIterator[bytes]:
    while (message := await asyncio.to_thread(next, messages, None)) is not None:
        yield message
