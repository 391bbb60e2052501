"""A composite call that pauses for each large payment, through the Python client, MCP and the console."""

import json
import shutil
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import mcp
import pytest
from conftest import SKILLET, dev, skillet
from mcp.types import ElicitResult
from playwright.sync_api import Page, expect
from skillet_client import Client, Invocation
from test_console import press

PAY = """name: pay
version: 1.0.0
description: Pays.
effects: irreversible
input_schema: {amount: {type: number, required: true}}
confirm: {by: caller, when: input.amount > settings.LIMIT}
dependencies: {settings: [LIMIT]}
"""
PAYROLL = """name: payroll
version: 1.0.0
description: Pays everyone.
execution:
  steps:
    - {name: ann, type: skill, config: {skill: pay, arguments: {amount: 70}}}
    - {name: bo, type: skill, config: {skill: pay, arguments: {amount: 5}}}
    - {name: cy, type: skill, config: {skill: pay, arguments: {amount: 90}}}
"""


def write_skills(skills: Path, root: Path, pay: str) -> None:
    shutil.copytree(skills / "pay", root / "pay")
    (root / "pay/skill.yaml").write_text(pay)
    (root / "payroll").mkdir()
    (root / "payroll/skill.yaml").write_text(PAYROLL)


@pytest.fixture(scope="module")
def office(skills: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    root = tmp_path_factory.mktemp("office")
    write_skills(skills, root, PAY)
    with dev(root, tmp_path_factory.mktemp("data"), "--setting", "LIMIT=50.000000000000000001") as ready:
        yield ready["server"]


def test_handle_asks_once_for_each_step_that_needs_it(office: str) -> None:
    shown = []

    def agree(call: Invocation) -> bool:
        asked = call.confirmation
        assert asked
        shown.append((asked.number, asked.step, asked.skill, json.loads(asked.arguments_json)))
        return True

    tool_call = {"id": "call_1", "type": "function", "function": {"name": "payroll", "arguments": "{}"}}
    with Client(office) as client:
        assert client.describe("payroll").may_need_confirmation_by == ("caller",)
        client.handle(tool_call, request_id="march", confirm=agree)
        call = client.get("march")
    assert shown == [(1, "ann", "pay", {"amount": 70}), (2, "cy", "pay", {"amount": 90})]
    assert (call.state, call.settings) == ("succeeded", {"LIMIT": Decimal("50.000000000000000001")})


def test_a_repeated_confirmation_does_not_answer_the_next_and_reasons_are_kept(office: str) -> None:
    with Client(office) as client:
        client.invoke("payroll", request_id="april")
        for _ in range(2):
            asked = client.confirm("april", reason="Ann is due it.").confirmation
            assert asked and asked.number == 2
        call = client.cancel("april", reason="Cy has left.")
    said = [(it.action, it.reason) for it in call.interventions]
    assert said == [("confirm", "Ann is due it."), ("cancel", "Cy has left.")]


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_mcp_shows_a_form_for_each_step_that_needs_one(office: str, mode: Any) -> None:
    shown = []

    async def person(context: Any, form: Any) -> ElicitResult:
        shown.append(form.message.splitlines()[-1])
        return ElicitResult(action="accept", content={"confirm": True})

    server = mcp.StdioServerParameters(command=SKILLET, args=["mcp", "--server", office, "--timeout=60s"])
    async with mcp.Client(server, elicitation_callback=person, mode=mode) as client:
        result = await client.call_tool("run_skill", {"skill": "payroll", "request_id": mode})
    assert (result.structured_content["state"], shown) == ("succeeded", ['{"amount":70}', '{"amount":90}'])


def test_an_approver_confirms_a_step_in_the_console(page: Page, skills: Path, tmp_path: Path) -> None:
    write_skills(skills, tmp_path / "skills", PAY.replace("by: caller", "by: operator"))
    callers = tmp_path / "callers.yaml"
    ann = skillet("token", "ann", "--role", "approver", "--add-to", callers)["token"]
    bot = skillet("token", "bot", "--add-to", callers)["token"]
    router = dev(tmp_path / "skills", tmp_path / "data", "--callers", callers, "--setting", "LIMIT=80")
    with router as ready, Client(ready["server"], token=bot) as client:
        assert client.invoke("payroll", request_id="may").state == "needs_confirmation"
        page.goto(ready["server"])
        page.get_by_label("Token").fill(ann)
        press(page, "Sign in")
        page.locator("td a").first.click()
        expect(page.locator("h3").first).to_contain_text("the step cy")
        page.get_by_label("Reason").fill("Cy is due it.")
        press(page, "Confirm")
        expect(page.locator("main")).to_contain_text("Cy is due it.")
        assert client.get("may", wait=60).state == "succeeded"
