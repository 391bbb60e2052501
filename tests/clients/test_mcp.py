"""`skillet mcp` with the official client: both transports, both kinds of protocol, a router and a folder."""

import json
import re
import socket
import subprocess
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from uuid import uuid4

import anyio
import httpx2
import pytest
from conftest import SKILLET, dev, serving, skillet
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

pytestmark = pytest.mark.anyio
EXPOSE = ["--expose", "p?y,fore????", "--expose", "trace,settle,search"]
STANDING = ["find_skills", "run_skill", "get_result", "read_skill_file", "upload_skill_input"]
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@pytest.fixture(
    scope="module",
    params=[
        "router stdio auto",
        "router stdio legacy",
        "router http auto",
        "router http legacy",
        "folder stdio auto",
        "folder http legacy",
    ],
)
def connect(request, router, skills):
    source, transport, mode = request.param.split()
    where = ["--server", router] if source == "router" else ["--skills", str(skills), "--model", "none"]
    arguments = ["mcp", *where, *EXPOSE, "--timeout", "60s"]
    with ExitStack() as running:
        server = StdioServerParameters(command=SKILLET, args=arguments)
        if transport == "http":
            server = running.enter_context(serving(*arguments, "--listen", "127.0.0.1:0"))["url"]
        yield lambda **more: Client(server, mode=mode, **more)


@asynccontextmanager
async def with_token(url, token):
    async with (
        httpx2.AsyncClient(headers={"authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def run(client, skill, arguments=None, **more):
    return await client.call_tool("run_skill", {"skill": skill, "arguments": arguments or {}, **more})


def code(result):
    assert result.is_error
    problem = result.structured_content["problem"]
    assert "{code} | {message} | {fix}".format(**problem) in result.content[0].text
    return problem["code"]


async def test_a_skill_is_found_and_run_once(connect):
    async with connect() as client:
        found = (await client.call_tool("find_skills", {"query": "上海明天天气怎么样"})).structured_content
        best = found["skills"][0]
        assert (found["decision"], best["name"], best["input_schema"]["required"]) == (
            "match",
            "forecast",
            ["city"],
        )
        assert (await client.call_tool("find_skills", {"query": "zxqv"})).structured_content["skills"] == []

        id, arguments = str(uuid4()), {"city": "上海", "days": "2"}
        first = await run(client, "forecast", arguments, request_id=id)
        assert not first.is_error and first.content[0].text == "Forecast for 上海"
        assert json.loads(first.content[1].text) == first.structured_content
        output = first.structured_content["output"]
        assert output["arguments"] == {"city": "上海", "days": 2}
        again = (await run(client, "forecast", arguments, request_id=id)).structured_content
        assert (again["output"], again["replayed"]) == (output, True)
        assert (await client.call_tool("get_result", {"request_id": id})).structured_content[
            "output"
        ] == output
        assert (await run(client, "forecast", arguments)).structured_content["output"] != output
        assert code(await run(client, "forecast", {"city": "Oslo"}, request_id=id)) == "REQUEST_ID_CONFLICT"

        numbers = {"big": 2**70 + 1, "small": -0.1, "long": 2**63 + 1}
        assert (await run(client, "probe", numbers)).structured_content["output"]["arguments"] == numbers


async def test_problems_are_tool_errors_and_long_outputs_come_in_pages(connect):
    async with connect() as client:
        assert code(await run(client, "forecast")) == "PARAM_MISSING"
        assert code(await run(client, "forcast")) == "SKILL_NOT_FOUND"
        assert code(await run(client, "forecast", city="Oslo")) == "PARAM_INVALID"
        assert code(await run(client, "probe", {"action": "panic"})) == "SKILL_CRASHED"
        assert (
            code(await client.call_tool("get_result", {"request_id": "never sent"})) == "INVOCATION_NOT_FOUND"
        )
        with pytest.raises(MCPError, match="no tool `probe`"):
            await client.call_tool("probe", {})

        for rows in 10_000, 30_000:
            result = await run(client, "probe", {"action": "rows", "amount": rows})
            call = result.structured_content
            assert len(result.content[-1].text.encode()) < 25_000 and "offset 0" in call["guidance"]
            text, page = "", {"next_offset": 0}
            while "next_offset" in page:
                asked = {"request_id": call["request_id"], "offset": page["next_offset"]}
                page = (await client.call_tool("get_result", asked)).structured_content
                text += page["text"]
            assert json.loads(text) == {"rows": ["行数据"] * rows}
            assert call["shortened"]["total_bytes"] == len(text.encode())

            [cut] = call["shortened"]["cuts"]
            assert cut == {"path": "rows", "shown": len(call["output"]["rows"]), "total": rows}
            asked = {"request_id": call["request_id"], "path": cut["path"], "offset": rows - 1}
            assert (await client.call_tool("get_result", asked)).structured_content == {
                "selected": ["行数据"]
            }
            page = (await client.call_tool("get_result", {**asked, "offset": 0})).structured_content
            assert page["cuts"] == [{**cut, "shown": len(page["selected"])}]
            assert code(await client.call_tool("get_result", {**asked, "path": "row"})) == "PATH_NOT_FOUND"


async def test_instructions_and_their_resources_are_read(connect):
    async with connect() as client:

        async def read(**more):
            return await client.call_tool("read_skill_file", {"skill": "brand", **more})

        found = await client.call_tool("find_skills", {"query": "apply the brand colours"})
        assert found.structured_content["skills"][0]["has_instructions"]
        assert (await run(client, "brand")).structured_content["output"]["instructions"] == "See tone.md."
        assert (await read()).structured_content["resources"] == ["logo.png", "tone.md"]
        pages = [(await read(file="tone.md")).structured_content]
        while "next_offset" in pages[-1]:
            pages.append((await read(file="tone.md", offset=pages[-1]["next_offset"])).structured_content)
        assert len(pages) > 1 and "".join(page["text"] for page in pages) == "语气" * 8000
        assert code(await read(file="tone.md", offset=1)) == "REQUEST_INVALID"
        assert code(await read(file="logo.png")) == "PARAM_INVALID"
        assert code(await read(skill="probe")) == "RESOURCE_NOT_FOUND"


async def test_exposed_skills_are_tools_and_effects_need_an_id(connect):
    async with connect() as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == [*STANDING, "forecast", "pay", "search", "settle", "trace"]
        assert tools["forecast"].annotations.read_only_hint and not tools["settle"].annotations.read_only_hint
        assert tools["pay"].input_schema["required"] == ["payee", "request_id"]
        assert code(await client.call_tool("pay", {"payee": "Ann"})) == "PARAM_MISSING"
        assert code(await run(client, "settle")) == "PARAM_MISSING"
        paid = await client.call_tool("pay", {"payee": "Ann", "request_id": str(uuid4())})
        assert paid.structured_content["output"]["arguments"] == {"payee": "Ann"}

        id = str(uuid4())
        traced = (
            await client.call_tool("trace", {"request_id": "its own", "skillet_request_id": id})
        ).structured_content
        assert (traced["request_id"], traced["output"]["arguments"]) == (id, {"request_id": "its own"})


async def test_an_exposed_schema_is_one_that_anthropic_takes(connect):
    async with connect() as client:
        schema = next(
            tool for tool in (await client.list_tools()).tools if tool.name == "search"
        ).input_schema
        assert not {"oneOf", "anyOf", "allOf"} & set(schema) and "oneOf" in schema["description"]
        assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema["properties"])
        city, by_id, by_name, _ = schema["properties"]
        assert schema["required"] == [city] and schema["properties"][city]["description"] == "`城市`."
        for given in {city: "上海", by_id: 7}, {"城市": "上海", "filter[id]": 7}:
            found = await client.call_tool("search", given)
            assert found.structured_content["output"]["arguments"] == {"城市": "上海", "filter[id]": 7}
        assert (
            code(await client.call_tool("search", {city: "上海", by_id: 7, by_name: "a"})) == "PARAM_INVALID"
        )


@pytest.mark.parametrize(
    ("skill", "amount", "state"), [("probe", 50_000, "cancelled"), ("pay_slowly", 3000, "succeeded")]
)
async def test_a_cancelled_request_cancels_its_call_unless_irreversible_work_has_begun(
    connect, skill, amount, state
):
    id = str(uuid4())
    async with connect() as client:
        # Once the skill is compiled, a call starts at once.
        assert not (await run(client, skill, request_id=str(uuid4()))).is_error
        async with anyio.create_task_group() as request:
            request.start_soon(
                partial(run, client, skill, {"action": "sleep", "amount": amount}, request_id=id)
            )
            with anyio.fail_after(60):
                while (
                    code(await client.call_tool("get_result", {"request_id": id, "offset": 0})) != "NO_OUTPUT"
                ):
                    await anyio.sleep(0.05)
            # No tool says that a call is running without waiting for it, so a later call shows that it has started.
            assert not (await run(client, skill, request_id=str(uuid4()))).is_error
            request.cancel_scope.cancel()
        assert (await client.call_tool("get_result", {"request_id": id})).structured_content["state"] == state


async def test_only_the_person_confirms(connect, request):
    shown, replies = [], []

    async def person(context, form):
        shown.append(form.message)
        return replies.pop()

    async with connect(elicitation_callback=person) as client:
        for reply, state in [
            (ElicitResult(action="accept", content={"confirm": True}), "succeeded"),
            (ElicitResult(action="accept", content={"confirm": False}), "cancelled"),
            (ElicitResult(action="accept", content={}), "cancelled"),
            (ElicitResult(action="decline"), "cancelled"),
            (ElicitResult(action="cancel"), "needs_confirmation"),
        ]:
            replies.append(reply)
            id = str(uuid4())
            call = (
                await run(client, "pay_checked", {"payee": "A\u202enn", "amount": "5"}, request_id=id)
            ).structured_content
            assert (call["state"], call["replayed"]) == (state, False)
            assert state != "cancelled" or call["problem"]["message"] == "The user declined it."
            assert (
                shown.pop()
                == 'Run pay_checked 1.0.0 with these arguments?\n{"payee":"A\\u202enn","amount":5}'
            )
        replies += [ElicitResult(action="accept", content={"confirm": True})] * 2
        assert (await client.call_tool("get_result", {"request_id": id})).structured_content[
            "state"
        ] == "succeeded"
        assert (await run(client, "peek")).structured_content["state"] == "succeeded"

    async with connect() as client:
        call = await run(client, "peek", {"confirm": True}, request_id=str(uuid4()))
        assert call.structured_content["state"] == "needs_confirmation"
        has_no_router = "supports elicitation" in call.structured_content["summary"]
        assert has_no_router == request.node.callspec.params["connect"].startswith("folder")
        assert has_no_router == ("get_result" not in call.structured_content["guidance"])
        assert code(await run(client, "peek", confirm=True)) == "PARAM_INVALID"


async def test_an_operators_confirmation_is_not_asked_of_the_user(router):
    async def person(context, form):
        return ElicitResult(action="accept", content={"confirm": True})

    server = StdioServerParameters(
        command=SKILLET, args=["mcp", "--server", router, "--timeout", "1s", "--json"]
    )
    async with Client(server, elicitation_callback=person) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == STANDING
        call = (await run(client, "pay_large", {"payee": "Ann"}, request_id="building")).structured_content
        assert call["state"] == "needs_confirmation" and "Only a person can confirm" in call["guidance"]
        assert skillet("confirm", call["invocation_id"], "--server", router)["state"] == "succeeded"
        assert (await client.call_tool("get_result", {"request_id": "building"})).structured_content["output"]
        slow = await run(client, "probe", {"action": "sleep", "amount": 50_000}, request_id="slow")
        assert not slow.is_error and 'get_result with the request_id "slow"' in slow.content[0].text
        assert slow.structured_content["guidance"] in slow.content[0].text
        skillet("cancel", "slow", "--server", router)


@pytest.mark.parametrize("leave", [subprocess.Popen.terminate, lambda server: server.stdin.close()])
def test_a_call_outlasts_the_server_that_was_waiting_for_it(router, leave):
    id, command = str(uuid4()), [SKILLET, "mcp", "--server", router, "--timeout", "60s"]
    arguments = {"skill": "probe", "arguments": {"action": "sleep", "amount": 50_000}, "request_id": id}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as server:
        for message in [
            {"id": 1, "method": "initialize", "params": HELLO},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": "run_skill", "arguments": arguments}},
        ]:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        while skillet("get", id, "--server", router).get("state") not in ("queued", "running"):
            assert server.poll() is None
        leave(server)
        server.wait(60)
    assert skillet("get", id, "--server", router)["state"] in ("queued", "running")
    skillet("cancel", id, "--server", router)


async def test_it_serves_before_the_router_is_up(skills, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    arguments = ["mcp", "--server", address, "--timeout", "1s", *EXPOSE]
    async with Client(StdioServerParameters(command=SKILLET, args=arguments)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == STANDING
        refused = await client.call_tool("find_skills", {"query": "weather"})
        assert code(refused) == "UNAVAILABLE" and "skillet dev" in refused.content[0].text
        with dev(skills, tmp_path, listen=address):
            found = await client.call_tool("find_skills", {"query": "weather"})
            assert found.structured_content["skills"][0]["name"] == "forecast"


async def test_it_serves_while_the_model_downloads(skills, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        arguments = [
            "mcp",
            "--skills",
            str(skills),
            "--model",
            "a/b",
            "--cache",
            str(tmp_path),
            "--timeout",
            "1s",
        ]
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}"}
        async with Client(StdioServerParameters(command=SKILLET, args=arguments, env=hub)) as client:
            found = (await client.call_tool("find_skills", {"query": "weather forecast"})).structured_content
            assert (
                found["skills"][0]["name"] == "forecast" and "still loading" in found["keyword_only_reason"]
            )
            # With an empty cache, the first call may be answered before its skill is compiled.
            call = (await run(client, "probe", request_id="first")).structured_content
            while call["state"] in ("queued", "running"):
                call = (await client.call_tool("get_result", {"request_id": "first"})).structured_content
            assert call["state"] == "succeeded"


def test_earlier_http_clients_get_no_empty_event_and_can_end_their_session(router):
    with (
        serving("mcp", "--server", router, "--listen", "127.0.0.1:0") as ready,
        httpx2.Client(headers={"accept": "application/json, text/event-stream"}, timeout=60) as http,
    ):
        assert http.get(ready["url"]).status_code == 405
        hello = http.post(
            ready["url"], json={"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
        )
        http.headers["mcp-session-id"] = hello.headers["mcp-session-id"]
        http.post(ready["url"], json={"jsonrpc": "2.0", "method": "notifications/initialized"})
        listed = http.post(ready["url"], json={"jsonrpc": "2.0", "id": 2, "method": "tools/list"})
        events = re.findall(r"^data:(.*)$", hello.text + listed.text, re.MULTILINE)
        assert [json.loads(event)["id"] for event in events] == [1, 2]
        assert http.delete(ready["url"]).status_code == 200


async def test_over_http_each_request_has_its_own_callers_access(guarded):
    server, tokens = guarded
    with serving(
        "mcp",
        "--server",
        server,
        "--token",
        tokens["wide"],
        "--listen",
        "127.0.0.1:0",
        "--timeout",
        "60s",
        *EXPOSE,
    ) as ready:
        async with (
            with_token(ready["url"], tokens["wide"]) as wide,
            with_token(ready["url"], tokens["narrow"]) as narrow,
        ):
            assert not (await run(wide, "forecast", {"city": "Oslo"}, request_id="mine")).is_error
            assert [tool.name for tool in (await narrow.list_tools()).tools] == [*STANDING, "forecast"]
            assert (
                "pay"
                not in (await narrow.call_tool("find_skills", {"query": "pay an invoice"})).content[-1].text
            )
            assert code(await run(narrow, "pay", {"payee": "Ann"}, request_id="p")) == "SKILL_NOT_FOUND"
            assert (
                code(await narrow.call_tool("get_result", {"request_id": "mine"})) == "INVOCATION_NOT_FOUND"
            )
            assert code(await narrow.call_tool("read_skill_file", {"skill": "brand"})) == "SKILL_NOT_FOUND"
        from_a_page = {"authorization": f"Bearer {tokens['wide']}", "origin": "http://site.test"}
        for headers, status in [({}, 401), ({"authorization": "Bearer wrong"}, 401), (from_a_page, 403)]:
            async with httpx2.AsyncClient() as http:
                assert (await http.post(ready["url"], json={}, headers=headers)).status_code == status


def test_a_session_is_of_no_use_to_another_caller(guarded):
    server, tokens = guarded
    with serving("mcp", "--server", server, "--listen", "127.0.0.1:0") as ready:

        def post(caller, message, **session):
            headers = {
                "authorization": f"Bearer {tokens[caller]}",
                "accept": "application/json, text/event-stream",
            }
            headers |= {"mcp-session-id": session["id"]} if session else {}
            return httpx2.post(ready["url"], json={"jsonrpc": "2.0", **message}, headers=headers)

        id = post("wide", {"id": 1, "method": "initialize", "params": HELLO}).headers["mcp-session-id"]
        for caller, used, status in [
            ("narrow", id, 404),
            ("narrow", id.partition(".")[0], 404),
            ("wide", id, 202),
        ]:
            assert post(caller, {"method": "notifications/initialized"}, id=used).status_code == status


def test_it_is_not_opened_to_a_network_by_accident(router, skills):
    for source in ["--server", router], ["--skills", skills, "--model", "none"]:
        assert (
            "--allow-unauthenticated"
            in skillet("mcp", *source, "--listen", "0.0.0.0:0")["problem"]["message"]
        )
