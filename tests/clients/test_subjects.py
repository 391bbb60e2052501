"""Subjects, through the Python client, `skillet mcp` and the console."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx2
import mcp
import pytest
from conftest import SKILLET, serving
from mcp.client.streamable_http import streamable_http_client
from skillet_client import Client, SkilletError

pytestmark = pytest.mark.anyio
WHO = {"action": "read_variable", "target": "SKILLET_SUBJECT"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@asynccontextmanager
async def connect(url: str, subject: str, mode: Any) -> AsyncIterator[mcp.Client]:
    async with (
        httpx2.AsyncClient(headers={b"Skillet-Subject": subject.encode()}, timeout=60) as http,
        mcp.Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def use(client: mcp.Client, tool: str, **arguments: Any) -> Any:
    """Returns the output, or else the problem's code."""
    result = await client.call_tool(tool, arguments)
    content = result.structured_content
    return content["problem"]["code"] if result.is_error else content["output"]


def test_a_client_for_one_subject_reaches_no_call_of_another(router: str) -> None:
    with Client(router) as client:
        dana, erik = client.for_subject("dana"), client.session("chat", subject="erik")
        done, waits = str(uuid4()), str(uuid4())
        assert dana.session("chat").invoke("probe", WHO, request_id=done).output == "dana"
        assert dana.invoke("peek", request_id=waits).subject == "dana"
        for attempt in [
            lambda: erik.get(done),
            lambda: erik.read_output(done),
            lambda: erik.select(done, "$"),
            lambda: erik.confirm(waits),
            lambda: erik.cancel(waits),
        ]:
            with pytest.raises(SkilletError, match="INVOCATION_NOT_FOUND"):
                attempt()
        with pytest.raises(SkilletError, match="REQUEST_ID_CONFLICT"):
            erik.invoke("probe", WHO, request_id=done)
        assert dana.confirm(waits).ok

        # The same tool call in sessions of the same name is another call for another user.
        asked = {"type": "tool_use", "id": str(uuid4()), "name": "probe", "input": WHO}
        for user in ["dana", "erik"]:
            assert user in client.session("chat", subject=user).handle(asked)["content"]
        for absent in [None, "", " ", 17]:
            with pytest.raises(ValueError, match="subject"):
                client.session("chat", subject=absent)


@pytest.mark.parametrize(("has_a_router", "mode"), [(True, "auto"), (True, "legacy"), (False, "auto")])
async def test_over_http_a_guessed_id_shows_nothing(
    router: str, skills: Path, has_a_router: bool, mode: Any
) -> None:
    source = ["--server", router] if has_a_router else ["--skills", str(skills), "--model", "none"]
    with serving("mcp", *source, "--timeout=60s", "--listen=127.0.0.1:0") as ready:
        async with connect(ready["url"], "李四", mode) as own, connect(ready["url"], "erik", mode) as other:
            call = {"skill": "probe", "arguments": WHO, "request_id": (guessed := str(uuid4()))}
            assert await use(own, "run_skill", **call) == "李四"
            assert await use(own, "get_result", request_id=guessed) == "李四"
            for how in [{}, {"offset": 0}, {"path": "$"}]:
                assert await use(other, "get_result", request_id=guessed, **how) == "INVOCATION_NOT_FOUND"
            assert await use(other, "run_skill", **call) == "REQUEST_ID_CONFLICT"
            assert await use(other, "run_skill", **call, subject="李四") == "PARAM_INVALID"


def test_a_session_is_bound_to_its_subject_and_a_bad_header_is_refused(router: str) -> None:
    with serving("mcp", "--server", router, "--listen=127.0.0.1:0") as ready:

        def post(method: str, *headers: tuple[bytes, bytes]) -> httpx2.Response:
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": HELLO}
            accept = (b"accept", b"application/json, text/event-stream")
            return httpx2.post(ready["url"], json=message, headers=[accept, *headers], timeout=60)

        dana, erik = (b"skillet-subject", b"dana"), (b"skillet-subject", b"erik")
        session = (b"mcp-session-id", post("initialize", dana).headers["mcp-session-id"].encode())
        statuses = [post("ping", session, *subject).status_code for subject in [[dana], [erik], []]]
        assert statuses == [200, 404, 404]
        for bad in [[(b"skillet-subject", b"")], [(b"skillet-subject", b"\xe9")], [dana, erik]]:
            assert post("initialize", *bad).status_code == 400


async def test_over_stdio_the_flag_names_the_subject_and_the_console_shows_it(router: str) -> None:
    subject = f"<i>{uuid4()}"
    arguments = ["mcp", "--server", router, "--timeout=60s", "--subject", subject]
    async with mcp.Client(mcp.StdioServerParameters(command=SKILLET, args=arguments)) as client:
        assert "subject" not in (await client.list_tools()).model_dump_json()
        assert await use(client, "run_skill", skill="probe", arguments=WHO) == subject
    listed = httpx2.get(f"{router}/console/calls", params={"subject": subject}).text
    assert listed.count('href="/console/calls/inv_') == 1 and f"&lt;i&gt;{subject[3:]}</td>" in listed
