"""A composite call that pauses for each large payment, through the Python client."""

import json
import shutil
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import pytest
from conftest import dev
from skillet_client import Client, Invocation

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


@pytest.fixture(scope="module")
def office(skills: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    root = tmp_path_factory.mktemp("office")
    shutil.copytree(skills / "pay", root / "pay")
    (root / "pay/skill.yaml").write_text(PAY)
    (root / "payroll").mkdir()
    (root / "payroll/skill.yaml").write_text(PAYROLL)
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
