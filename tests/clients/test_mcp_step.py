"""`skillet add mcp` and the `mcp` step, against a server on the official SDK."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import skillet

SCRIPT = str(Path(__file__).with_name("sdk_server.py"))


@pytest.fixture(params=["stdio", "http"])
def definition(request: pytest.FixtureRequest) -> Iterator[dict[str, object]]:
    if request.param == "stdio":
        yield {"command": sys.executable, "args": [SCRIPT]}
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, SCRIPT, str(port)]) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None
                time.sleep(0.05)
            yield {"url": f"http://127.0.0.1:{port}/mcp"}
        finally:
            server.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_its_tools_are_imported_and_called(definition: dict[str, object], tmp_path: Path) -> None:
    config = tmp_path / "mcp.json"
    config.write_text(json.dumps({"mcpServers": {"sums": definition}}))
    added = skillet("add", "mcp", "sums", "--mcp-config", config, "--out", tmp_path / "skills")
    folders = {skill["source"]: skill["folder"] for skill in added["skills"]}
    assert {skill["source"]: skill["effects"] for skill in added["skills"]} == {
        "add": "none",
        "refund": "irreversible",
    }

    summed = skillet(
        "run", folders["add"], "--mcp-config", config, "--args", json.dumps({"a": 2**60, "b": 1})
    )
    assert summed["output"] == {"sum": 2**60 + 1}
    problem = skillet("run", folders["refund"], "--mcp-config", config, "--args", '{"order": "7"}')["problem"]
    assert problem["code"] == "TOOL_ERROR"
    assert "There is no order 7." in problem["message"]
