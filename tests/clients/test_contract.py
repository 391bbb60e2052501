"""One contract for gRPC, HTTP and MCP. Each test runs against each of them, and a pair of them must agree."""

import json
from decimal import Decimal
from itertools import product
from uuid import uuid4

import anyio
import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client
from skillet_client import Client, SkilletError

CALL_FIELDS = "state", "invocation_id", "request_id", "skill", "version", "output", "replayed"


def outcome(call):
    """Returns what every interface must say of a call or a refusal."""
    problem = call.get("problem")
    return {
        **{name: call.get(name) or None for name in CALL_FIELDS},
        "code": problem and problem["code"],
        "problem": problem and {name: problem[name] for name in ("code", "message", "fix", "retry")},
        "repairs": [it["path"] for it in call.get("repairs", [])],
    }


def exact(text):
    return json.loads(text, parse_float=Decimal)


class Grpc:
    def __init__(self, server, token, subject=None):
        self.connect = lambda: Client(server, token=token, patience=0)
        self.subject = subject

    def _ask(self, read):
        with self.connect() as client:
            try:
                return read(client.for_subject(self.subject) if self.subject else client)
            except SkilletError as refusal:
                return outcome({"problem": vars(refusal.problem)})

    def _call(self, send):
        def read(client):
            call = send(client)
            fields = {name: getattr(call, name) for name in CALL_FIELDS}
            fields["output"] = exact(call.output_json or "null")
            problem, repairs = call.problem and vars(call.problem), map(vars, call.repairs)
            return outcome({**fields, "problem": problem, "repairs": repairs})

        return self._ask(read)

    def invoke(self, skill, arguments, id):
        return self._call(lambda client: client.invoke(skill, arguments, request_id=id))

    def get(self, id):
        return self._call(lambda client: client.get(id))

    def select(self, id, path):
        return self._ask(lambda client: {"selected": client.select(id, path).value})

    def route(self, query):
        def read(client):
            routed = client.route(query)
            return {"decision": routed.decision, "offered": list(routed.offered)}

        return self._ask(read)


class Http:
    def __init__(self, server, token, subject=None):
        self.server = server
        self.headers = {
            "authorization": f"Bearer {token}",
            **({"skillet-subject": subject} if subject else {}),
        }

    def _ask(self, read, method, path, **more):
        headers = {**self.headers, "content-type": "application/json"}
        response = httpx2.request(method, self.server + path, headers=headers, timeout=60, **more)
        body = exact(response.text)
        return read(body) if response.is_success else outcome({"problem": body})

    def invoke(self, skill, arguments, id):
        body = f'{{"skill": "{skill}", "request_id": {json.dumps(id)}, "arguments": {arguments}}}'
        return self._ask(outcome, "POST", "/v1/invoke", content=body)

    def get(self, id):
        return self._ask(outcome, "GET", "/v1/invocations/-", params={"request_id": id})

    def select(self, id, path):
        query = {"request_id": id, "path": path}
        return self._ask(
            lambda it: {"selected": it["selected"]}, "GET", "/v1/invocations/-/selection", params=query
        )

    def route(self, query):
        def read(routed):
            return {"decision": routed["decision"], "offered": routed["offered"]}

        return self._ask(read, "POST", "/v1/route", json={"query": query})


class Mcp(Http):
    mode = "auto"

    def _tool(self, read, name, **arguments):
        async def call():
            async with (
                httpx2.AsyncClient(headers=self.headers, timeout=60) as http,
                mcp.Client(
                    streamable_http_client(f"{self.server}/mcp", http_client=http), mode=self.mode
                ) as client,
            ):
                return await client.call_tool(name, arguments)

        result = anyio.run(call)
        # The official client rounds the numbers of structured content, so the text that repeats it is read.
        return (outcome if result.is_error else read)(exact(result.content[-1].text))

    def invoke(self, skill, arguments, id):
        return self._tool(outcome, "run_skill", skill=skill, arguments=arguments, request_id=id)

    def get(self, id):
        return self._tool(outcome, "get_result", request_id=id)

    def select(self, id, path):
        return self._tool(lambda it: {"selected": it["selected"]}, "get_result", request_id=id, path=path)

    def route(self, query):
        def read(found):
            return {"decision": found["decision"], "offered": [it["name"] for it in found["skills"]]}

        return self._tool(read, "find_skills", query=query)


class McpWithHandshake(Mcp):
    mode = "legacy"


INTERFACES = [Grpc, Http, Mcp, McpWithHandshake]


@pytest.fixture(params=INTERFACES)
def connect(request, guarded):
    server, tokens = guarded
    return lambda caller="wide", subject=None: request.param(server, tokens[caller], subject)


@pytest.fixture
def reference(guarded):
    return Grpc(guarded[0], guarded[1]["wide"])


@pytest.fixture
def id():
    return f"订单/{uuid4()}?a=..%2F b"


@pytest.mark.parametrize(("first", "second"), list(product([Grpc, Http, Mcp], repeat=2)))
def test_a_call_begun_on_one_interface_replays_on_another(guarded, id, first, second):
    one, other = (it(guarded[0], guarded[1]["wide"]) for it in (first, second))
    call = one.invoke("pay", '{"payee": "王芳", "amount": 5}', id)
    assert (call["state"], call["replayed"], call["request_id"]) == ("succeeded", None, id)
    assert other.invoke("pay", '{"amount":5,"payee":"王芳"}', id) == {**call, "replayed": True}
    assert other.get(id)["output"] == call["output"]
    assert other.invoke("pay", '{"payee": "Bo"}', id)["code"] == "REQUEST_ID_CONFLICT"


def test_numbers_keep_their_digits(connect, id):
    arguments = '{"big": 1180591620717411303425, "exact": 12345678901234567.89, "small": -0.1}'
    assert connect().invoke("probe", arguments, id)["output"]["arguments"] == exact(arguments)


def test_arguments_are_repaired(connect, id):
    call = connect().invoke("forecast", '{"city": "Oslo", "days": "9"}', id)
    assert call["output"]["arguments"] == {"city": "Oslo", "days": 3} and "days" in call["repairs"]


@pytest.mark.parametrize(
    ("skill", "arguments", "state", "code"),
    [
        ("forcast", "{}", "rejected", "SKILL_NOT_FOUND"),
        ("forecast", "{}", "rejected", "PARAM_MISSING"),
        ("probe", '{"action": "fail", "target": "permanent", "code": "NO_CITY"}', "failed", "NO_CITY"),
        ("probe", json.dumps({"text": "x" * 600_000}), "rejected", "REQUEST_TOO_LARGE"),
        ("pay_large", '{"payee": "Ann"}', "needs_confirmation", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_call_that_does_not_succeed_has_the_same_problem(
    connect, reference, id, skill, arguments, state, code
):
    call, expected = connect().invoke(skill, arguments, id), reference.invoke(skill, arguments, id)
    assert (call["state"], call["code"], call["problem"]) == (state, code, expected["problem"])


def test_a_route_offers_the_same_skills(connect, reference):
    for query in "上海明天天气怎么样", "pay or wire the money", "zxqv":
        assert connect().route(query) == reference.route(query)
    assert connect().route("上海明天天气怎么样")["offered"][0] == "forecast"
    assert connect().route("x" * 17_000)["code"] == reference.route("x" * 17_000)["code"] is not None


def test_a_large_output_is_selected_from(connect, id):
    api = connect()
    assert len(api.invoke("probe", '{"action": "rows", "amount": 50000}', id)["output"]["rows"]) < 50_000
    assert api.select(id, "rows[49999]") == {"selected": "行数据"}
    assert api.select(id, "row")["code"] == "PATH_NOT_FOUND"


def test_a_token_reaches_only_its_own_skills_and_calls(connect, id):
    narrow = connect("narrow")
    assert narrow.invoke("pay", '{"payee": "Ann"}', id)["code"] == "SKILL_NOT_FOUND"
    assert "pay" not in narrow.route("pay an invoice")["offered"]
    assert connect().invoke("forecast", '{"city": "Oslo"}', id)["state"] == "succeeded"
    assert narrow.get(id)["code"] == "INVOCATION_NOT_FOUND"


def test_a_subject_reaches_only_its_own_calls(connect, id):
    output = connect(subject="ann").invoke("probe", "{}", id)["output"]
    assert connect(subject="ann").get(id)["output"] == output
    assert connect(subject="bo").get(id)["code"] == "INVOCATION_NOT_FOUND"


def test_every_interface_draws_on_one_rate_limit(connect, guarded):
    spender = Http(guarded[0], guarded[1]["paced"])
    while "code" not in spender.route("weather"):
        pass
    assert connect("paced").route("weather")["code"] == "RATE_LIMITED"
