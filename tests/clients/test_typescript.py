"""Runs the TypeScript client's own tests against real routers."""

import json
import os
import subprocess

from conftest import ROOT


def test_the_typescript_client(router, guarded):
    settings = {"TEST_ROUTER": router, "TEST_GUARDED": guarded[0], "TEST_TOKENS": json.dumps(guarded[1])}
    folder, environment = ROOT / "clients/typescript", {**os.environ, **settings}
    ran = subprocess.run(
        ["npm", "test"], cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
