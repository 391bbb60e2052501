"""Skillet's skills as tools for LangGraph and LangChain."""

import asyncio
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.types import interrupt

from ._context import Conversation
from ._sync import Client
from ._types import Invocation


def tools_for(
    skillet: Client, query: Conversation, *, interrupts: bool = False, wait: float = 60, **routing: Any
) -> list[BaseTool]:
    """Returns the offered skills as tools for a `ToolNode`. `routing` is passed to `Client.tools_for`.

    With `interrupts`, a call that needs the caller's confirmation interrupts the graph. Only a resume with
    `True` is consent.
    """
    return [
        _SkillTool(
            name=it["name"],
            description=it["description"],
            args_schema=it["input_schema"],
            skillet=skillet,
            interrupts=interrupts,
            wait=wait,
        )
        # Every provider accepts this form of a schema.
        for it in skillet.tools_for(query, "anthropic", strict=False, **routing)
    ]


class _SkillTool(BaseTool):
    skillet: Client
    interrupts: bool
    wait: float

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        # A skill's argument may have any name, even `config`, so none is passed as a keyword.
        return (tool_input, tool_call_id), {}

    def _run(self, arguments: Any, call_id: str | None, config: RunnableConfig) -> ToolMessage:
        if not call_id:
            raise ValueError("Invoke this tool with a model's whole tool call, whose id makes a retry safe.")
        asked = {"type": "tool_use", "id": call_id, "name": self.name, "input": arguments}
        # The step is the same on a retry or a resume, and tells apart calls whose ids recur.
        turn = config.get("metadata", {}).get("langgraph_step")
        confirm = _Interrupts() if self.interrupts else None
        result = self.skillet.handle(asked, turn=turn, confirm=confirm, wait=self.wait)
        status = "error" if result["is_error"] else "success"
        return ToolMessage(result["content"], tool_call_id=call_id, name=self.name, status=status)

    async def _arun(self, arguments: Any, call_id: str | None, config: RunnableConfig) -> ToolMessage:
        return await asyncio.to_thread(self._run, arguments, call_id, config)


class _Interrupts:
    """A resumed tool runs again, and gets its earlier answers in order. None may count for a later question."""

    def __init__(self) -> None:
        self._asked = 0

    def __call__(self, call: Invocation) -> bool:
        answer, question = None, call.confirmation
        while question and self._asked < question.number:
            self._asked += 1
            answer = interrupt(
                {"skill": question.skill, "arguments_json": question.arguments_json, "why": question.why}
            )
        return answer is True
