"""Times a whole `Route` over gRPC, a router's start and a publish, in large catalogues.

It starts nats-server and a router on loopback, and stops them again.
"""

import argparse
import importlib
import itertools
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from tokenizers import Tokenizer

from common import HERE, PUBLIC_SETS, Row, load

TOKENS = 16
REQUESTS = 300
# Nothing is run, so a component's header is enough.
COMPONENT = b"\0asm\x0d\0\x01\0"


def api(module: str) -> Any:
    return importlib.import_module(f"skillet.v1.{module}")


class Client:
    def __init__(self, url: str) -> None:
        channel = grpc.insecure_channel(url.removeprefix("http://"), options=[("grpc.enable_http_proxy", 0)])
        self.skills = api("skills_pb2_grpc").SkillsStub(channel)
        self.registry = api("registry_pb2_grpc").RegistryStub(channel)

    def route(self, query: str) -> None:
        answer = self.skills.Route(api("routing_pb2").RouteRequest(query=query))
        if answer.keyword_only_reason:
            raise SystemExit(answer.keyword_only_reason)

    def publish(self, skill: Row) -> None:
        files = {
            "skill.yaml": json.dumps({"version": "1.0.0", **skill}, ensure_ascii=False).encode(),
            "skill.wasm": COMPONENT,
        }
        messages = api("registry_pb2")
        # No worker runs here, and public sets have near-duplicates.
        options = messages.PublishOptions(overrides=["all"], reason="a benchmark")
        self.registry.Publish(
            messages.PublishRequest(path=path, data=data, options=options) for path, data in files.items()
        )


@contextmanager
def running(command: list[str]) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def nats(folder: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running(["nats-server", "-js", "-sd", folder, "-a", "127.0.0.1", "-p", str(port)]) as server:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
        yield f"nats://127.0.0.1:{port}"


@contextmanager
def router(command: list[str], model: str) -> Iterator[tuple[Client, float, Path]]:
    """A client, the seconds until the router was ready, and the file that tells its memory."""
    start = time.perf_counter()
    with running([*command, "--model", model]) as process:
        ready = json.loads(process.stdout.readline() if process.stdout else "")
        yield Client(ready["server"]), time.perf_counter() - start, Path(f"/proc/{process.pid}/status")


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def catalogue(skills: list[Row], size: int) -> Iterator[Row]:
    """Past the set's own size, each copy gets another name and another skill's sentence as well."""
    for number, skill in enumerate(itertools.islice(itertools.cycle(skills), size)):
        copy = number // len(skills)
        other = skills[(number * 7 + copy) % len(skills)]["description"]
        yield (
            {
                **skill,
                "name": f"{skill['name'][:60]}_{copy}",
                "description": f"{skill['description']}. {other}",
            }
            if copy
            else skill
        )


def measure(arguments: argparse.Namespace, size: int, requests: list[str]) -> Row:
    skills = list(catalogue(load(arguments.data / "seal_tools")[0], size))
    with tempfile.TemporaryDirectory() as folder, nats(folder) as url:
        command = [
            arguments.skillet,
            "router",
            "--json",
            "--nats",
            url,
            "--listen",
            "127.0.0.1:0",
            "--cache",
            folder,
        ]
        with router(command, "none") as (client, _, _), ThreadPoolExecutor(8) as pool:
            list(pool.map(client.publish, skills))
        with router(command, arguments.model) as (client, index_seconds, status):
            route = statistics.median(milliseconds(partial(client.route, query)) for query in requests)
            with ThreadPoolExecutor(1) as pool:
                publish = pool.submit(
                    milliseconds, partial(client.publish, {"name": "newcomer", "description": "Says hello."})
                )
                meanwhile = [milliseconds(partial(client.route, query)) for query in requests[:100]]
            peak = next(
                int(line.split()[1]) for line in status.read_text().splitlines() if line.startswith("VmHWM")
            )
        with router(command, arguments.model) as (_, restart_seconds, _):
            return {
                "skills": size,
                "route_ms": route,
                "first_start_s": index_seconds,
                "restart_s": restart_seconds,
                "publish_ms": publish.result(),
                "slowest_route_beside_it_ms": max(meanwhile),
                "peak_mb": peak * 1024 / 1e6,
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skillet", help="a release build")
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    parser.add_argument("model", help="the model's folder")
    parser.add_argument("--sizes", type=int, nargs="+", default=[4076, 40000])
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_file(f"{arguments.model}/tokenizer.json")
    queries = dict.fromkeys(
        query["query"] for name in PUBLIC_SETS for query in load(arguments.data / name)[1]
    )
    requests = [query for query in queries if len(tokenizer.encode(query).ids) == TOKENS][:REQUESTS]
    with tempfile.TemporaryDirectory() as generated:
        protos = [str(path) for path in (HERE.parent / "proto").rglob("*.proto")]
        outputs = [f"--python_out={generated}", f"--grpc_python_out={generated}"]
        subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", f"-I{HERE.parent / 'proto'}", *outputs, *protos],
            check=True,
        )
        sys.path.append(generated)
        for size in arguments.sizes:
            figures = measure(arguments, size, requests)
            print(
                json.dumps(
                    {"requests": len(requests), **{name: round(value, 2) for name, value in figures.items()}}
                ),
                flush=True,
            )


if __name__ == "__main__":
    main()
