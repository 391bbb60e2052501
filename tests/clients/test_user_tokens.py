"""End users' tokens, through the Python client and through `skillet mcp`."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx2
import mcp
import pytest
from conftest import SKILLET, dev, serving
from mcp.client.streamable_http import streamable_http_client
from skillet_client import AsyncClient, Client

pytestmark = pytest.mark.anyio


class WhoAmI(BaseHTTPRequestHandler):
    """Names the user of a token such as `token-of-dana`, and repeats the token."""

    def do_GET(self) -> None:
        sent = self.headers["authorization"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"user": sent.rpartition("-")[2], "sent": sent}).encode())

    def log_message(self, *_: Any) -> None:
        pass


@dataclass
class Shop:
    router: str
    # The flags with which `skillet mcp` serves the same skills with no router.
    standalone: list[str]


@pytest.fixture(scope="module")
def shop(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Shop]:
    with ThreadingHTTPServer(("127.0.0.1", 0), WhoAmI) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin, skills = f"http://127.0.0.1:{server.server_port}", tmp_path_factory.mktemp("skills")
        step = {"name": "me", "type": "http", "config": {"url": origin, "auth": {"credential": "user"}}}
        for name, confirm in [("me", "none"), ("me_checked", "caller")]:
            manifest = {
                "name": name,
                "version": "1.0.0",
                "description": "Says who is signed in.",
                "confirm": confirm,
                "dependencies": {"http": [origin], "credentials": ["user"]},
                "execution": {"steps": [step], "output": "{{ steps.me.body }}"},
            }
            (skills / name).mkdir()
            (skills / name / "skill.yaml").write_text(json.dumps(manifest))
        grant = ["--allow-http", origin]
        with dev(skills, tmp_path_factory.mktemp("data"), *grant) as ready:
            yield Shop(ready["server"], ["--skills", str(skills), "--model", "none", *grant])
        server.shutdown()


def token_of(user: str) -> dict[str, str]:
    return {"user": f"token-of-{user}"}


def tool_call() -> dict[str, Any]:
    return {"id": str(uuid4()), "type": "function", "function": {"name": "me", "arguments": "{}"}}


async def run(client: mcp.Client) -> str:
    """Returns the user as whom the skill ran, or else the problem's code."""
    result = await client.call_tool("run_skill", {"skill": "me"})
    assert "token-of" not in result.model_dump_json()
    content = result.structured_content
    return str(content["problem"]["code"] if result.is_error else content["output"]["user"])


def test_a_sessions_tokens_go_with_its_own_calls_only(shop: Shop) -> None:
    with Client(shop.router) as client:
        assert client.describe("me").credentials == ("user",)
        dana = client.session("dana", subject="dana", credentials=token_of("dana"))
        assert dana.invoke("me").output == {"user": "dana", "sent": "Bearer [secret user]"}
        assert '"dana"' in dana.handle(tool_call())["content"]
        assert '"erik"' in dana.handle(tool_call(), credentials=token_of("erik"))["content"]
        for without in [client, dana.session("another")]:
            assert without.handle(tool_call())["content"].startswith("CREDENTIAL_MISSING")
        assert dana.for_subject("erik").invoke("me").problem.code == "CREDENTIAL_MISSING"
        assert client.invoke("me", credentials=token_of("dana")).problem.code == "SUBJECT_MISSING"
        assert "token-of" not in repr(vars(dana))
        with pytest.raises(ValueError, match="must be a str") as refused:
            client.invoke("me", credentials={"user": ["token-of-dana"]})
        assert "token-of" not in repr(refused.value)


async def test_a_repeat_brings_a_fresh_token_to_a_call_that_waits(shop: Shop) -> None:
    async with AsyncClient(shop.router).for_subject("dana") as client:
        for user in ["stale", "fresh"]:
            call = await client.invoke("me_checked", request_id="waits", credentials=token_of(user))
            assert call.state == "needs_confirmation"
        assert (await client.confirm("waits")).output["user"] == "fresh"
        assert '"dana"' in (await client.handle(tool_call(), credentials=token_of("dana")))["content"]


@pytest.mark.parametrize("has_a_router", [True, False])
async def test_over_stdio_the_token_file_is_read_for_each_call(
    shop: Shop, tmp_path: Path, has_a_router: bool
) -> None:
    token = tmp_path / "token"
    token.write_text("token-of-dana\n")
    source = ["--server", shop.router] if has_a_router else shop.standalone
    arguments = ["mcp", *source, "--expose=me", "--timeout=60s", f"--credential=user=@{token}"]
    arguments.append("--subject=dana")
    async with mcp.Client(mcp.StdioServerParameters(command=SKILLET, args=arguments)) as client:
        assert "credential" not in (await client.list_tools()).model_dump_json()
        assert await run(client) == "dana"
        token.write_text("token-of-erik\n")
        assert await run(client) == "erik"
        token.unlink()
        assert await run(client) == "CREDENTIAL_MISSING"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_over_http_each_request_brings_its_own_token(shop: Shop, mode: Any) -> None:
    with serving("mcp", "--server", shop.router, "--timeout=60s", "--listen=127.0.0.1:0") as ready:
        async with (
            httpx2.AsyncClient(timeout=60, headers={"Skillet-Subject": "dana"}) as http,
            mcp.Client(streamable_http_client(ready["url"], http_client=http), mode=mode) as client,
        ):
            for user in ["dana", "erik"]:
                http.headers["Skillet-Credential-user"] = f"token-of-{user}"
                assert await run(client) == user
            del http.headers["Skillet-Credential-user"]
            assert await run(client) == "CREDENTIAL_MISSING"
