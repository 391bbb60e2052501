"""Skillet's skills as tools for the OpenAI Agents SDK."""

from collections.abc import Awaitable, Callable
from typing import Any

from agents import FunctionTool, Tool
from agents.tool_context import ToolContext

from ._async import AsyncClient
from ._context import Conversation
from ._types import Invocation


async def tools_for(
    skillet: AsyncClient,
    query: Conversation,
    *,
    confirm: Callable[[Invocation], bool | Awaitable[bool]] | None = None,
    wait: float = 60,
    **routing: Any,
) -> list[Tool]:
    """Returns the offered skills as an agent's tools. `routing` is passed to `AsyncClient.tools_for`.

    An outage ends the run with an error. The model does not hear of it, since it would make a new call.
    """

    async def run(context: ToolContext[Any], arguments: str) -> Any:
        call = {"type": "function_call", "call_id": context.tool_call_id, "name": context.tool_name}
        return (await skillet.handle({**call, "arguments": arguments}, confirm=confirm, wait=wait))["output"]

    return [
        FunctionTool(it["name"], it["description"], it["parameters"], run, strict_json_schema=it["strict"])
        for it in await skillet.tools_for(query, "openai-responses", **routing)
    ]
