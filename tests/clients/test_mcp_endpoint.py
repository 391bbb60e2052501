"""MCP at a router's own `/mcp`, behind a balancer that sends each request to another router."""

import itertools
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

import httpx2
import pytest
from conftest import dev, serving
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def routers(skills, tmp_path_factory):
    flags = ["--mcp-expose", "forecast", "--mcp-timeout", "60s"]
    with dev(skills, tmp_path_factory.mktemp("data"), *flags) as first:
        own = ["--listen", "127.0.0.1:0", "--model", "none", "--cache", tmp_path_factory.mktemp("cache")]
        token = Path(first["nats_token_file"]).read_text().strip()
        with serving("router", "--nats", first["nats"], "--nats-token", token, *own, *flags) as second:
            yield [httpx2.URL(it["server"]) for it in (first, second)]


@asynccontextmanager
async def balanced(routers, **options):
    turns = itertools.cycle(routers)

    async def take_turns(request):
        request.url = request.url.copy_with(port=next(turns).port)

    async with (
        httpx2.AsyncClient(event_hooks={"request": [take_turns]}, timeout=60) as http,
        Client(streamable_http_client(str(routers[0].join("/mcp")), http_client=http), **options) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_any_router_serves_any_request(routers, mode):
    async with balanced(routers, mode=mode) as client:
        assert "forecast" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.call_tool("forecast", {"city": "Oslo"})).content[0].text == "Forecast for Oslo"
        run = {"skill": "pay", "arguments": {"payee": "Ann"}, "request_id": str(uuid4())}
        first, again = [(await client.call_tool("run_skill", run)).structured_content for _ in range(2)]
        assert (again["output"], again["replayed"]) == (first["output"], True)


@pytest.mark.parametrize(
    ("mode", "action", "state"),
    [
        ("auto", "accept", "succeeded"),
        ("auto", "decline", "cancelled"),
        ("legacy", "accept", "needs_confirmation"),
    ],
)
async def test_one_router_asks_the_user_and_another_takes_the_answer(routers, mode, action, state):
    async def answer(context, question):
        return ElicitResult(action=action, content={"confirm": True} if action == "accept" else None)

    async with balanced(routers, mode=mode, elicitation_callback=answer) as client:
        run = {"skill": "pay_checked", "arguments": {"payee": "Ann"}, "request_id": str(uuid4())}
        assert (await client.call_tool("run_skill", run)).structured_content["state"] == state


async def test_an_id_that_a_host_may_have_rounded_runs_nothing(routers):
    async def pay(client, amount):
        run = {"skill": "pay", "arguments": {"payee": "Ann", "amount": amount}, "request_id": str(uuid4())}
        return (await client.call_tool("run_skill", run)).structured_content

    async with balanced(routers) as client:
        for rounded in 1234567890123456800, -9007199254740996:
            assert "may have rounded" in (await pay(client, rounded))["problem"]["message"]
            assert (await pay(client, str(rounded)))["output"]["arguments"]["amount"] == rounded
        assert '"amount":1234567890123456789' in (await pay(client, 1234567890123456789))["output_json"]
