"""What only HTTP has: statuses, headers, events, the OpenAPI document, and browsers."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, urlsplit
from uuid import uuid4

import httpx2
import pytest
from conftest import LOGO, dev, skillet

EVENTS = {"accept": "text/event-stream"}
JSON = {"content-type": "application/json"}


@pytest.fixture
def http(router):
    with httpx2.Client(base_url=router, timeout=60) as http:
        yield http


def problem(response, status):
    body = response.json()
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert body["status"] == status and body["title"] and body["detail"] and body["fix"]
    return body["code"]


def events(response):
    assert response.headers["content-type"] == "text/event-stream"
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def test_the_idempotency_key_is_the_request_id(http, router):
    id, body = f"invoice/{uuid4()}", {"skill": "pay", "arguments": {"payee": "Ann"}}
    first = http.post("/v1/invoke", json=body, headers={"idempotency-key": id}).json()
    again = http.post("/v1/invoke", json=body, headers={"idempotency-key": f'"{id}"'}).json()
    assert again == {**first, "replayed": True} and first["request_id"] == id
    for name in quote(id, safe=""), first["invocation_id"]:
        assert http.get(f"/v1/invocations/{name}").json() == first
    assert skillet("get", first["invocation_id"], "--server", router)["output"] == first["output"]
    other = http.post(
        "/v1/invoke", json={**body, "arguments": {"payee": "Bo"}}, headers={"idempotency-key": id}
    )
    assert problem(other, 409) == "REQUEST_ID_CONFLICT"
    both = http.post("/v1/invoke", json={**body, "request_id": "x"}, headers={"idempotency-key": id})
    assert problem(both, 400) == "REQUEST_INVALID"


@pytest.mark.parametrize(
    ("method", "path", "sent", "status", "cause"),
    [
        ("POST", "/v1/invoke", {"content": "{'skill': 'probe'}", "headers": JSON}, 400, "not JSON"),
        ("POST", "/v1/invoke", {"json": {"skill": "probe", "args": {}}}, 400, "`args`"),
        ("POST", "/v1/invoke", {"json": ["probe"]}, 400, "not a JSON object"),
        ("POST", "/v1/invoke?skill=probe", {"json": {}}, 400, "`skill`"),
        ("POST", "/v1/invoke", {"data": {"skill": "probe"}}, 415, "not marked as JSON"),
        ("POST", "/v1/invoke", {"content": b" " * (4 << 20) + b"{}", "headers": JSON}, 413, "4 MiB"),
        (
            "POST",
            "/v1/invoke",
            {"json": {"skill": "pay"}, "headers": {"X-Idempotency-Key": "a"}},
            400,
            "x-idem",
        ),
        ("GET", "/v1/invocations", {"headers": {"Skillet-Subjct": "ann"}}, 400, "skillet-subjct"),
        ("GET", "/v1/invoke", {}, 405, "GET"),
        ("GET", "/v1/invocations/never-sent", {}, 404, "no stored call"),
        ("GET", "/v1/skils", {}, 404, "no such path"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_a_problem_that_names_its_cause(http, method, path, sent, status, cause):
    response = http.request(method, path, **sent)
    assert problem(response, status) and cause in response.json()["detail"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_as_an_editor_saves_it_is_read(http, encoding):
    body = '{"skill": "forecast",\r\n "arguments": {"city": "上海"}}\r\n'.encode(encoding)
    assert http.post("/v1/invoke", content=body, headers=JSON).json()["summary"] == "Forecast for 上海"


def test_a_refusal_says_when_to_come_back_or_that_a_token_is_needed(guarded):
    server, tokens = guarded
    for path in "/v1/route", "/mcp":
        stranger = httpx2.post(
            server + path, json={"query": "weather"}, headers={"authorization": "Bearer no"}
        )
        assert (
            problem(stranger, 401) == "UNAUTHENTICATED" and stranger.headers["www-authenticate"] == "Bearer"
        )
    paced = {"authorization": f"Bearer {tokens['paced']}"}
    while (
        response := httpx2.post(f"{server}/v1/route", json={"query": "weather"}, headers=paced)
    ).is_success:
        pass
    assert problem(response, 429) == "RATE_LIMITED" and int(response.headers["retry-after"]) >= 1


def test_a_long_call_is_awaited(http):
    body = {
        "skill": "pay_checked",
        "arguments": {"payee": "Ann", "action": "sleep", "amount": 300},
        "wait": 0,
    }
    accepted = http.post("/v1/invoke", json=body)
    assert (accepted.status_code, accepted.json()["state"]) == (202, "needs_confirmation")
    assert http.post(accepted.headers["location"] + "/confirm").is_success
    ended = http.get(accepted.headers["location"], params={"wait": "50s"})
    assert (ended.status_code, ended.json()["state"]) == (200, "succeeded")


@pytest.mark.parametrize(("action", "end"), [("confirm", "succeeded"), ("cancel", "cancelled")])
def test_a_long_call_is_followed_by_events(http, action, end):
    body = {"skill": "pay_checked", "arguments": {"payee": "line\n\ndata: {}"}}
    with http.stream("POST", "/v1/invoke", json=body, headers=EVENTS) as response:
        changes = events(response)
        waiting = next(changes)
        assert waiting["confirmation"]["arguments"] == body["arguments"]
        path = f"/v1/invocations/{waiting['invocation_id']}"
        assert http.post(f"{path}/{action}").is_success
        last = list(changes)[-1]
    assert last["state"] == end
    with http.stream("GET", path, headers=EVENTS) as response:
        assert list(events(response)) == [last]


def test_outputs_and_files_larger_than_a_page_come_whole(http):
    call = http.post(
        "/v1/invoke", json={"skill": "probe", "arguments": {"action": "rows", "amount": 200_000}}
    ).json()
    assert call["shortened"]
    assert http.get(f"/v1/invocations/{call['invocation_id']}/output").json() == {
        "rows": ["行数据"] * 200_000
    }
    assert http.get("/v1/skills/brand/resource", params={"path": "logo.png"}).content == LOGO


@pytest.mark.parametrize("has_tokens", [False, True])
@pytest.mark.parametrize("host", ["127.0.0.1", "rebound.test"])
def test_a_web_page_can_neither_call_nor_read(page, router, guarded, has_tokens, host):
    server, token = (guarded[0], guarded[1]["wide"]) if has_tokens else (router, "none")
    id, target = str(uuid4()), f"http://{host}:{urlsplit(server).port}"

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()

    attempts = """async ([target, token, id]) => {
        const call = {skill: "probe", request_id: id};
        const tool = {jsonrpc: "2.0", id: 1, method: "tools/call", params: {name: "run_skill", arguments: call}};
        const headers = {"content-type": "application/json", accept: "application/json, text/event-stream"};
        const tries = ["cors", "no-cors"].flatMap((mode) => [
            ["/v1/invoke", {mode, method: "POST", body: JSON.stringify(call)}],
            ["/mcp", {mode, method: "POST", body: JSON.stringify(tool)}],
            ["/v1/invocations", {mode}],
        ]);
        const send = ([path, init]) => {
            // A page that had a token could as well use it from its server, so only a POST is tried with one.
            const given = init.body ? {...headers, authorization: `Bearer ${token}`} : {};
            return fetch(target + path, {...init, headers: given}).then((response) => response.ok, () => false);
        };
        return Promise.all(tries.map(send));
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        if host == "127.0.0.1":
            page.goto(f"http://127.0.0.1:{site.server_port}")
        else:
            # After rebinding, the page has the router's own origin.
            page.route(f"{target}/page", lambda route: route.fulfill(content_type="text/html", body=""))
            page.goto(f"{target}/page")
        assert page.evaluate(attempts, [target, token, id]) == [False] * 6
        site.shutdown()
    made = httpx2.get(f"{server}/v1/invocations/{id}", headers={"authorization": f"Bearer {token}"})
    assert problem(made, 404) == "INVOCATION_NOT_FOUND"


def test_an_open_router_answers_only_under_the_names_that_it_is_given(skills, tmp_path):
    with dev(skills, tmp_path, "--allow-host", "Skillet.internal") as ready:
        for host, status in ("skillet.internal:7450", 200), ("localhost", 200), ("rebound.test", 403):
            assert httpx2.get(f"{ready['server']}/v1/skills", headers={"host": host}).status_code == status


def test_schemathesis_finds_the_document_true(skills, tmp_path):
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,"
        "response_schema_conformance,negative_data_rejection,unsupported_method"
    )
    (tmp_path / "schemathesis.toml").write_text(
        # These values lead the generated requests to a real skill and a real call.
        '[parameters]\n"path.name" = "brand"\n"path.id" = "known"\n'
    )
    with dev(skills, tmp_path / "data") as ready:
        assert skillet("invoke", "probe", "--request-id", "known", "--server", ready["server"])["output"]
        run = [Path(sys.executable).with_name("schemathesis"), "run", f"{ready['server']}/v1/openapi.json"]
        limits = ["--checks", checks, "--max-examples", "15", "--seed", "1", "--generation-database", "none"]
        ran = subprocess.run(
            [*run, *limits], cwd=tmp_path, capture_output=True, text=True, check=False, timeout=600
        )
    assert ran.returncode == 0, ran.stdout[-6000:]


def test_the_document_imports_as_skills_that_call_the_router(http, router, tmp_path):
    document = tmp_path / "openapi.json"
    document.write_bytes(http.get("/v1/openapi.json").content)
    added = skillet("add", "openapi", document, "--out", tmp_path / "skills", "--base-url", router)
    operations = [it for path in json.loads(document.read_text())["paths"].values() for it in path.values()]
    assert len(list((tmp_path / "skills").glob("*/skill.yaml"))) == len(operations), added

    def run(name, arguments):
        call = skillet(
            "run", tmp_path / "skills" / name, "--allow-http", router, "--args", json.dumps(arguments)
        )
        assert call["state"] == "succeeded", call
        return call["output"]["body"]

    assert run("route", {"query": "上海明天天气怎么样"})["offered"][0] == "forecast"
    call = run("invoke", {"skill": "forecast", "arguments": {"city": "Oslo"}})
    assert run("get_invocation", {"id": call["invocation_id"]})["summary"] == "Forecast for Oslo"
