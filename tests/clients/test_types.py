"""The code from `skillet types` passes tsc and mypy, runs, and makes a wrong call an error."""

import json
import os
import subprocess
import sys

import pytest
from conftest import ROOT, skillet

TYPESCRIPT = ROOT / "clients/typescript"
AWKWARD = {
    "name": "class",
    "version": "1.0.0",
    "description": 'Ends a comment */ or a docstring """ \\ with \u2028 text.',
    "input_schema": {
        "type": "object",
        "properties": {
            "from": {"enum": ['a"b', 1, None, True]},
            "a b": {"type": ["array", "null"], "items": {"$ref": "#"}},
            "labels": {"type": "object", "additionalProperties": {"type": "number"}},
        },
    },
    "output_schema": {"type": "object", "properties": {"str": {"type": "string"}}, "required": ["str"]},
}


@pytest.fixture
def write(router, tmp_path):
    def write(language, extension):
        (tmp_path / "skills/class").mkdir(parents=True)
        (tmp_path / "skills/class/skill.yaml").write_text(json.dumps(AWKWARD))
        for name, source in (
            ("published", ["--server", router]),
            ("awkward", ["--skills", tmp_path / "skills"]),
        ):
            (tmp_path / f"{name}.{extension}").write_text(
                skillet("types", "--lang", language, *source)["code"]
            )

    return write


def run(folder, router, *command):
    environment = {**os.environ, "SKILLET_SERVER": router}
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def test_typescript(write, router, tmp_path):
    write("ts", "mts")
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/skillet-client").symlink_to(TYPESCRIPT)
    (tmp_path / "use.mts").write_text("""
import { Client } from "skillet-client";
import type { Skills as Awkward } from "./awkward.mjs";
import type { Skills } from "./published.mjs";

const client = new Client<Skills & Awkward>();
console.log((await client.invoke("forecast", { city: "Oslo", near: { unit: "km" } })).summary);

export async function unused(): Promise<string | undefined> {
  // @ts-expect-error
  await client.invoke("forcast", { city: "Oslo" });
  // @ts-expect-error
  await client.invoke("forecast", { days: 2 });
  // @ts-expect-error
  await client.invoke("forecast@1.0.0", { city: "Oslo", near: { unit: "ft" } });
  const call = await client.invoke("class", { from: 'a"b', "a b": [{ from: null }] });
  return call.ok ? call.output.str : undefined;
}
""")
    tsc = [TYPESCRIPT / "node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--target", "es2022"]
    run(tmp_path, router, *tsc, "use.mts")
    assert run(tmp_path, router, "node", "use.mjs") == "Forecast for Oslo\n"


def test_python(write, router, tmp_path):
    write("python", "py")
    (tmp_path / "use.py").write_text("""
import awkward
from published import Skills
from skillet_client import Client

skills = Skills(Client())
print(skills.forecast({"city": "Oslo", "near": {"unit": "km"}}, wait=30).summary)


def unused(more: awkward.Skills) -> str:
    skills.forcast({"city": "Oslo"})  # type: ignore[attr-defined]
    skills.forecast({"days": 2})  # type: ignore[typeddict-item]
    skills.forecast({"city": "Oslo", "near": {"unit": "ft"}})  # type: ignore[typeddict-item]
    return more.class_({"from": 'a"b', "a b": [{"from": None}]}).output["str"]
""")
    # In strict mode, an `ignore` that hides no error is an error itself.
    run(
        tmp_path,
        router,
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--cache-dir",
        f"{sys.prefix}/mypy-cache",
        "use.py",
    )
    assert run(tmp_path, router, sys.executable, "use.py") == "Forecast for Oslo\n"


def test_only_the_skills_that_the_caller_may_use_are_written(guarded, monkeypatch):
    monkeypatch.setenv("SKILLET_TOKEN", guarded[1]["narrow"])
    written = skillet("types", "--lang", "ts", "--server", guarded[0])
    assert written["skills"] == ["forecast"] and "payee" not in written["code"]
