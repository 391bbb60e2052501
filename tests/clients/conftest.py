"""A real stack for the tests of the clients, HTTP, MCP and the console."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
SKILLET = os.environ["SKILLET_BINARY"]
for variable in [
    name for name in os.environ if name.startswith("SKILLET_") or name.lower().endswith("_proxy")
]:
    del os.environ[variable]

LOGO = bytes(range(256)) * 5000
PAYMENT = "input_schema: {payee: {type: string, required: true}, amount: {type: integer}}"
# Each skill runs the probe, whose output has its arguments and a nonce that differs between runs.
SKILLS = {
    "forecast": """
description: Weather forecast for a city. 查询城市的天气预报。
negative_description: Not for air quality.
examples: [will it rain in Oslo tomorrow, 上海明天天气怎么样]
result_summarizer: "Forecast for {{ input.city }}"
input_schema:
  city: {type: string, required: true, maxLength: 40, description: Its name.}
  days: {type: integer, minimum: 1, maximum: 3, default: 1, clamp: true}
  station: {anyOf: [{type: string}, {type: integer}]}
  scale: {const: metric}
  near: {type: object, properties: {km: {type: number}, unit: {enum: [km, mi]}}}
""",
    "probe": "description: Probes the platform.\ntimeout_seconds: 60",
    "pay": f"description: Pays an invoice.\neffects: irreversible\n{PAYMENT}",
    "pay_checked": f"description: Wires money abroad.\neffects: irreversible\nconfirm: caller\n{PAYMENT}",
    "pay_large": f"description: Buys a building.\neffects: irreversible\nconfirm: operator\n{PAYMENT}",
    "copy": """
description: Duplicates an uploaded document.
timeout_seconds: 60
input_schema:
  document: {type: string, format: file, required: true}
  action: {type: string, default: copy_file}
  target: {type: string, default: /in/document}
""",
    "peek": "description: Opens a sealed envelope.\nconfirm: caller",
    "trace": "description: Looks up a trace.\ninput_schema: {request_id: {type: string, required: true}}",
    "pay_slowly": "description: Posts a cheque.\neffects: irreversible\ntimeout_seconds: 60",
    "refund": "description: Reimburses a purchase.\neffects: irreversible\nonce: refund/{{ input.order }}",
    "search": """
description: Searches the directory.
input_schema:
  type: object
  properties: {城市: {type: string}}
  required: [城市]
  oneOf:
    - {properties: {"filter[id]": {type: integer}}, required: ["filter[id]"]}
    - {properties: {"filter[name]": {type: string}}, required: ["filter[name]"]}
""",
    "settle": """
description: Settles the monthly rent.
execution: {steps: [{name: send, type: skill, config: {skill: pay, arguments: {payee: landlord}}}]}
""",
}


def skillet(*arguments):
    ran = subprocess.run(
        [SKILLET, *map(str, arguments), "--json"], check=False, capture_output=True, text=True, timeout=120
    )
    return json.loads(ran.stdout)


@contextmanager
def serving(*arguments):
    """Starts a server, and yields the document that it prints when it is ready."""
    with subprocess.Popen(
        [SKILLET, *map(str, arguments), "--json"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            ready = json.loads(server.stdout.readline())
            assert ready.get("state") == "ready", ready
            yield ready
        finally:
            server.terminate()


def dev(skills, data, *more, listen="127.0.0.1:0"):
    return serving("dev", "--skills", skills, "--data", data, "--listen", listen, "--model", "none", *more)


@pytest.fixture(scope="session")
def skills(tmp_path_factory):
    root, probe = tmp_path_factory.mktemp("skills"), tmp_path_factory.mktemp("probe") / "skill.wasm"
    rustc = ["rustc", "--edition=2024", "--target=wasm32-wasip2", "-O", "-Cstrip=symbols", "-o", probe]
    subprocess.run([*rustc, ROOT / "tests/guests/probe.rs"], check=True)
    for name, manifest in SKILLS.items():
        (root / name).mkdir()
        (root / name / "skill.yaml").write_text(f"name: {name}\nversion: 1.0.0\n{manifest}\n")
        shutil.copy(probe, root / name)
    (root / "brand").mkdir()
    (root / "brand/SKILL.md").write_text(
        "---\nname: brand\ndescription: Brand colours: how to apply them.\n---\nSee tone.md."
    )
    (root / "brand/tone.md").write_text("语气" * 8000)
    (root / "brand/logo.png").write_bytes(LOGO)
    return root


@pytest.fixture(scope="session")
def router(skills, tmp_path_factory):
    with dev(skills, tmp_path_factory.mktemp("data")) as ready:
        yield ready["server"]


@pytest.fixture(scope="session")
def guarded(skills, tmp_path_factory):
    """A router with callers, and their tokens. `narrow` may use one skill, and all but it and `wide` have a rate limit."""
    data = tmp_path_factory.mktemp("guarded")
    tokens, callers = {}, {}
    limits = {
        "wide": {},
        "narrow": {"skills": ["forecast"]},
        "slow": {"rate_limit": {"per_second": 4, "burst": 1}},
        "paced": {"rate_limit": {"per_second": 0.01, "burst": 1}},
        "paced_twice": {"rate_limit": {"per_second": 0.01, "burst": 2}},
    }
    for name, limit in limits.items():
        made = skillet("token", name)
        tokens[name], callers[name] = made["token"], {"roles": ["agent"], "tokens": [made["hash"]], **limit}
    (data / "callers.yaml").write_text(json.dumps({"format": 1, "callers": callers}))
    with dev(skills, data, "--callers", data / "callers.yaml") as ready:
        yield ready["server"], tokens


@pytest.fixture(scope="module")
def browser():
    # No name but this one can be looked up, so the browser reaches only loopback.
    names = "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[names])


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def anyio_backend():
    return "asyncio"
