"""Runs the agent of `examples/support` against the example's own shop and skills."""

import json
import os
import shutil
import subprocess
import sys
from urllib.request import urlopen

from conftest import ROOT, dev


def test_a_model_that_asks_again_and_for_another_customers_order_gets_one_refund(tmp_path):
    example = shutil.copytree(ROOT / "examples/support", tmp_path / "support")
    with subprocess.Popen(
        [sys.executable, example / "shop.py", "0"], stdout=subprocess.PIPE, text=True
    ) as shop:
        try:
            url = shop.stdout.readline().split()[-1]
            for manifest in example.rglob("*.yaml"):
                manifest.write_text(manifest.read_text().replace("http://127.0.0.1:8642", url))
            grants = ["--allow-http", url, "--setting", "REFUND_LIMIT=50"]
            with dev(example / "skills", tmp_path / "data", *grants) as ready:
                env = {**os.environ, "SKILLET_SERVER": ready["server"]}
                printed = subprocess.check_output([sys.executable, example / "agent.py"], env=env, text=True)
            with urlopen(f"{url}/refunds") as ledger:
                assert [refund["order"] for refund in json.load(ledger)] == [207]
        finally:
            shop.terminate()

    shown = (ROOT / "docs/guides/refunds.md").read_text().split("```text\n")[1].split("```")[0]
    for line, expected in zip(printed.splitlines(), shown.splitlines(), strict=True):
        assert line.startswith(expected.split("…")[0])
