import inspect
import json
import os
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit
from uuid import uuid4

import jsonschema
import pytest
from anthropic.types import ToolUseBlock
from conftest import LOGO, ROOT, dev, skillet
from openai.types.chat import ChatCompletionMessageFunctionToolCall
from openai.types.responses import ResponseFunctionToolCall
from skillet_client import AsyncClient, Client, SkilletError


@pytest.fixture
def client(router):
    with Client(router) as client:
        yield client


def tool_call(name, arguments, id=None):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": id or str(uuid4()), "type": "function", "function": {"name": name, "arguments": text}}


def output_in(text):
    return json.loads(next(line for line in text.splitlines() if line.startswith("{")))


def test_a_call_runs_once_and_keeps_every_digit(client):
    arguments = {"big": 2**70 + 1, "text": "你好"}
    first = client.invoke("probe", arguments, request_id="once")
    again = client.invoke("probe", arguments, request_id="once")
    assert (first.ok, first.replayed, again.replayed) == (True, False, True)
    assert first.output["arguments"] == arguments
    assert again.output == first.output == client.get("once").output
    with pytest.raises(SkilletError, match="REQUEST_ID_CONFLICT") as refused:
        client.invoke("probe", {}, request_id="once")
    assert (refused.value.problem.retry, refused.value.request_id) == ("new_id", "once")


def test_decimals_keep_their_digits_both_ways(client):
    numbers = {"exact": Decimal("12345678901234567.89"), "plain": 0.1}
    call = client.invoke("probe", numbers)
    assert call.output["arguments"] == client.read_output(call.request_id)["arguments"] == numbers


@pytest.mark.parametrize("id", ["", " "])
def test_an_empty_request_id_is_refused(client, id):
    with pytest.raises(ValueError, match="request_id is empty"):
        client.invoke("pay", {"payee": "Ann"}, request_id=id)
    with pytest.raises(ValueError, match="request_id is empty"):
        client.handle(tool_call("pay", {"payee": "Ann"}), request_id=id)


def test_a_long_output_says_so_and_is_read_whole(client):
    call = client.invoke("probe", {"action": "rows", "amount": 50_000})
    assert call.shortened_from > 256 << 10 and len(call.output["rows"]) < 50_000
    assert client.read_output(call.request_id) == {"rows": ["行数据"] * 50_000}


@pytest.mark.parametrize("rows", [10_000, 50_000])
def test_a_model_gets_a_bounded_view_and_selects_from_its_own_sessions_output(client, rows):
    session = client.session("large")
    tool = session.tools_for("weather forecast")[-1]["function"]
    view = session.handle(tool_call("probe", {"action": "rows", "amount": rows}))["content"]
    assert len(view.encode()) < 25_000 and tool["name"] in view
    [cut] = json.loads(re.search(r"cut short: (.*)", view)[1])
    assert (cut["path"], cut["total"]) == ("rows", rows)

    def select(by=session, **given):
        arguments = {"invocation_id": re.search(r"inv_\w+", view)[0], "offset": None, **given}
        return by.handle(tool_call(tool["name"], arguments))["content"]

    assert select(path=cut["path"], offset=rows - 2) == '["行数据","行数据"]'
    assert len(select(path="rows[*]").encode()) < 21_000
    assert select(path="row").startswith("PATH_NOT_FOUND | ") and "`rows`" in select(path="row")
    assert select(path=7).startswith("PARAM_INVALID | ")
    assert select(client.session("another"), path="rows").startswith("INVOCATION_NOT_FOUND | ")


def test_a_program_selects_in_pages(client):
    id = client.invoke("probe", {"action": "rows", "amount": 30_000}).request_id
    first = client.select(id, "rows[5:]")
    rest = client.select(id, "rows[5:]", offset=first.next_offset)
    assert (first.value + rest.value, rest.next_offset) == (["行数据"] * 29_995, None)


def test_instructions_are_a_tool_and_resources_are_bytes(client):
    assert client.tools_for("apply the brand colours")[0]["function"]["name"] == "brand"
    assert (
        output_in(client.handle(tool_call("brand", {"file": None}))["content"])["instructions"]
        == "See tone.md."
    )
    assert client.describe("brand").has_instructions and not client.describe("probe").has_instructions
    assert client.read_resource("brand", "logo.png") == LOGO


def test_a_call_outlasts_its_wait(client):
    asked = tool_call("probe", {"action": "sleep", "amount": 50_000})
    assert "do not call it again" in client.handle(asked, request_id="sleeper", wait=0)["content"]
    assert client.cancel("sleeper").state == "cancelled"


def test_what_a_strict_model_sends_is_taken(client):
    assert client.tools_for("zxqv") == client.tools_for(" ") == []
    assert client.tools_for("天气预报" * 5000)
    function = client.tools_for("上海明天天气怎么样")[0]["function"]
    assert (function["name"], function["strict"]) == ("forecast", True)
    assert function["description"].endswith("Not for air quality.")
    sent = {"city": "上海", "days": None, "station": None, "scale": None, "near": {"km": None, "unit": None}}
    jsonschema.validate(sent, function["parameters"])
    answer = client.handle(tool_call("forecast", sent))["content"]
    assert answer.startswith("Forecast for 上海\n")
    assert output_in(answer)["arguments"] == {"city": "上海", "days": 1, "near": {}}


def test_a_candidate_has_the_effects_that_it_inherits(client, router):
    skill = client.route("settle the monthly rent").candidates[0].skill
    assert (skill.name, skill.effects) == ("settle", "irreversible")
    assert skill == client.describe("settle")
    assert {it["name"]: it["effects"] for it in skillet("list", "--server", router)["skills"]}[
        "settle"
    ] == "irreversible"


def test_each_providers_call_gets_its_own_kind_of_answer(client):
    chat = ChatCompletionMessageFunctionToolCall(
        **tool_call("forecast", "{'city': 'Oslo',}", id="call_" + "c1" * 12)
    )
    answer = client.handle(chat)
    assert (answer["role"], answer["tool_call_id"]) == ("tool", chat.id)
    assert output_in(answer["content"])["arguments"]["city"] == "Oslo"
    assert output_in(client.handle(chat.model_dump())["content"]) == output_in(answer["content"])

    item = ResponseFunctionToolCall(type="function_call", id="x", call_id="c2", name="forcast", arguments="")
    answer = client.handle(item)
    assert (answer["type"], answer["call_id"]) == ("function_call_output", "c2")
    assert answer["output"].startswith("SKILL_NOT_FOUND | ") and "forecast" in answer["output"]

    answer = client.handle(ToolUseBlock(type="tool_use", id="c3", name="forecast", input={}))
    assert (answer["type"], answer["tool_use_id"], answer["is_error"]) == ("tool_result", "c3", True)
    assert answer["content"].startswith("PARAM_MISSING | ")
    with pytest.raises(TypeError, match="not a tool call"):
        client.handle({"type": "text", "text": "hello"})


def test_a_reused_tool_call_id_is_another_call_in_another_session_or_with_other_arguments(client):
    def nonce(session, payee):
        answer = client.session(session).handle(tool_call("pay", {"payee": payee}, id="call_0"))
        return output_in(answer["content"])["nonce"]

    assert nonce("a", "Ann") == nonce("a", "Ann")
    assert len({nonce("a", "Ann"), nonce("b", "Ann"), nonce("a", "Bo")}) == 3


@pytest.mark.parametrize("id", ["{}:0", "functions.{}:0", "call_0"])
def test_an_id_that_recurs_in_each_turn_gives_no_old_result_as_new(client, router, id):
    def said(by, skill, **more):
        text = by.handle(tool_call(skill, {"payee": "Ann"}, id=id.format(skill)), **more)["content"]
        return output_in(text)["nonce"], "Nothing ran again" in text

    session = client.session(str(uuid4()))
    assert len({said(session, "probe"), said(session, "probe")}) == 2
    paid, was_told = said(session, "pay")
    assert not was_told and said(session, "pay") == (paid, True)
    later, was_told = said(session, "pay", turn=2)
    assert later != paid and not was_told and said(session, "pay", turn=2) == (later, True)
    with Client(router) as other:
        assert said(client, "pay")[0] != said(other, "pay")[0]


def test_the_model_hears_what_a_cancelled_call_had_done(client, router, skills, tmp_path):
    steps = [
        {"name": "charge", "type": "skill", "config": {"skill": "pay", "arguments": {"payee": "Ann"}}},
        {
            "name": "ship",
            "type": "skill",
            "config": {"skill": "probe", "arguments": {"action": "sleep", "amount": 50_000}},
        },
    ]
    manifest = {
        "name": "checkout",
        "version": "1.0.0",
        "description": "Checks out a basket.",
        "timeout_seconds": 60,
    }
    (tmp_path / "skill.yaml").write_text(json.dumps({**manifest, "execution": {"steps": steps}}))
    assert not skillet("publish", tmp_path, "--server", router)["skills"][0]["problem"]
    id = client.invoke("checkout", wait=0).request_id
    while len((call := skillet("get", id, "--server", router))["steps"]) < 2:
        assert call["state"] in ("queued", "running")
    client.cancel(id)
    answer = client.handle(tool_call("checkout", {}), request_id=id)["content"]
    assert "The irreversible step `charge` is done" in answer and "A person has been asked" in answer


def test_parameters_that_anthropic_refuses_go_by_aliases(client):
    schema = client.tools_for("search the directory", "anthropic")[0]["input_schema"]
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema["properties"])
    [city], by_id = (
        schema["required"],
        next(name for name in schema["properties"] if name.startswith("filter_id")),
    )
    answer = client.handle(
        {"type": "tool_use", "id": "t", "name": "search", "input": {city: "上海", by_id: 7}}
    )
    assert output_in(answer["content"])["arguments"] == {"城市": "上海", "filter[id]": 7}


def test_loopback_is_not_reached_through_a_proxy(router):
    with socket.create_server(("127.0.0.1", 0)) as free:
        proxy = f"http://127.0.0.1:{free.getsockname()[1]}"
    program = f"import skillet_client; skillet_client.Client({router!r}, patience=0).describe('probe')"
    subprocess.run([sys.executable, "-c", program], env={**os.environ, "https_proxy": proxy}, check=True)


def test_the_model_hears_when_nothing_ran(client):
    def said(skill, payee, id):
        return client.handle(tool_call(skill, {"payee": payee}), request_id=id, confirm=lambda call: False)[
            "content"
        ]

    assert "Nothing ran again" not in said("pay", "Ann", "invoice/7")
    assert "Nothing ran again" in said("pay", "Ann", "invoice/7")
    assert said("pay", "Bo", "invoice/7").startswith("REQUEST_ID_CONFLICT | This was already asked for")
    assert "declined" in said("pay_checked", "Ann", "invoice/8")


@pytest.mark.parametrize(
    ("skill", "reply", "state"),
    [
        ("pay_checked", True, "succeeded"),
        ("pay_checked", False, "cancelled"),
        ("pay_checked", "no", "cancelled"),
        ("pay_large", True, "needs_confirmation"),
    ],
)
def test_only_a_persons_yes_confirms(client, skill, reply, state):
    shown, id = [], str(uuid4())
    asked = tool_call(skill, {"payee": "Ann", "amount": "5"})
    assert "Nothing has run yet" in client.handle(asked, request_id=id)["content"]
    client.handle(
        asked, request_id=id, confirm=lambda call: shown.append(call.confirmation.arguments_json) or reply
    )
    assert client.get(id).state == state
    assert shown == ([] if skill == "pay_large" else ['{"payee":"Ann","amount":5}'])


def test_tokens_scope_and_pace_the_client(guarded, monkeypatch):
    server, tokens = guarded
    with Client(server) as client, pytest.raises(SkilletError, match="UNAUTHENTICATED"):
        client.route("weather")
    with (
        Client(server, token=tokens["slow"], patience=0) as client,
        pytest.raises(SkilletError, match="RATE_LIMITED"),
    ):
        for _ in range(50):
            client.route("weather")
    with Client(server, token=tokens["slow"]) as client:
        assert all(client.invoke("probe").ok for _ in range(4))
    monkeypatch.setenv("SKILLET_SERVER", server)
    monkeypatch.setenv("SKILLET_TOKEN", tokens["narrow"] + "\n")
    with Client() as client:
        assert client.invoke("forecast", {"city": "Oslo"}).ok
        assert client.invoke("pay", {"payee": "Ann"}).problem.code == "SKILL_NOT_FOUND"


@pytest.mark.parametrize("silently", [False, True])
def test_a_lost_answer_is_asked_for_again_under_the_same_id(router, silently):
    """The first connection dies when the call's result is on its way back."""
    url, cuts = urlsplit(router), []

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if b"nonce" in data and not cuts:
                    cuts.append(data)
                    while silently and source.recv(65536):
                        pass
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def accept(listener):
        for _ in range(2):
            ends = listener.accept()[0], socket.create_connection((url.hostname, url.port))
            for pair in ends, ends[::-1]:
                threading.Thread(target=pump, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        with Client(f"127.0.0.1:{listener.getsockname()[1]}") as client:
            call = client.invoke("pay", {"payee": "Cut"})
    assert call.ok and call.replayed
    assert str(call.output["nonce"]).encode() in cuts[0]


def test_an_outage_is_waited_out_or_reported_and_tls_is_spoken(skills, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    made = ["-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, "-subj", "/CN=test"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(["openssl", "req", "-x509", *made, *names], check=True, capture_output=True)
    tls = ["--tls-cert", certificate, "--tls-key", key, "--client-ca", certificate]
    with dev(skills, tmp_path, *tls) as ready:
        address = urlsplit(ready["server"]).netloc
    settings = {"ca": certificate, "client_cert": certificate, "client_key": key}
    with Client(address, patience=0.3, **settings) as client, pytest.raises(SkilletError) as outage:
        client.invoke("probe")
    assert outage.value.problem.code == "UNAVAILABLE" and outage.value.request_id
    with Client(address, patience=90, **settings) as client, ThreadPoolExecutor() as threads:
        call = threads.submit(client.invoke, "probe")
        with dev(skills, tmp_path, *tls, listen=address):
            assert call.result().ok


@pytest.mark.anyio
async def test_the_async_client_does_the_same(router):
    def methods(of):
        return {
            name: list(inspect.signature(it).parameters) for name, it in vars(of).items() if name[0] != "_"
        }

    async def agree(call):
        return True

    assert methods(AsyncClient) == methods(Client)
    async with AsyncClient(router) as client:
        assert (await client.tools_for("weather forecast", "anthropic"))[0]["name"] == "forecast"
        answer = await client.handle(tool_call("pay_checked", {"payee": "Ann"}), confirm=agree)
        assert output_in(answer["content"])["arguments"] == {"payee": "Ann"}
        with pytest.raises(SkilletError, match="INVOCATION_NOT_FOUND"):
            await client.get("never sent")


def test_the_example_agent_recovers_from_a_mistake_and_asks_before_it_pays(router):
    script = [
        {"tool_calls": [tool_call("pay_checked", {"amount": 731})]},
        {"tool_calls": [tool_call("pay_checked", {"amount": 731, "payee": "Ann"})]},
        {"content": "It is paid."},
    ]
    seen = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(
                json.dumps({"choices": [{"message": {"role": "assistant", **script.pop(0)}}]}).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        settings = {"OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}", "OPENAI_API_KEY": "none"}
        agent = [sys.executable, ROOT / "clients/python/examples/agent.py", "scripted", "wire money abroad"]
        environment = {**os.environ, **settings, "SKILLET_SERVER": router}
        said = subprocess.check_output(agent, input="y\n", text=True, env=environment, timeout=120)
        model.shutdown()
    assert said == 'Run pay_checked with {"amount":731,"payee":"Ann"}? [y/N] It is paid.\n'
    assert seen[0]["tools"][0]["function"]["name"] == "pay_checked"
    _, _, mistake, _, paid = seen[2]["messages"]
    assert mistake["content"].startswith("PARAM_MISSING | ")
    assert output_in(paid["content"])["arguments"] == {"amount": 731, "payee": "Ann"}
