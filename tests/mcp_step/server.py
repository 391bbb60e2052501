"""An MCP server with faults: `server.py FOLDER stdio|json|sse [modern]`.

Its tool `do` does what its argument `what` names. Each message that it receives is a line of FOLDER/log.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Message = dict[str, Any]
Write = Callable[[str], None]

FOLDER, TRANSPORT, MODERN = Path(sys.argv[1]), sys.argv[2], "modern" in sys.argv[3:]
CAPABILITIES = {"tools": {"listChanged": True}}
ANSWERS: queue.Queue[Message] = queue.Queue()
SESSIONS: set[str] = set()


def log(**entry: Any) -> None:
    with (FOLDER / "log").open("a") as file:
        file.write(json.dumps({"pid": os.getpid(), **entry}) + "\n")


def rpc(**keys: Any) -> str:
    return json.dumps({"jsonrpc": "2.0", **keys}) + "\n"


def wait_for(name: str) -> None:
    while not (FOLDER / name).exists():
        time.sleep(0.01)


def text(content: str) -> Message:
    return {"content": [{"type": "text", "text": content}]}


def page(cursor: str | None) -> Message:
    description = "Does something else." if (FOLDER / "changed").exists() else "Does as it is told."
    schema = {"type": "object", "properties": {"what": {"type": "string", "x-mcp-header": "What"}}}
    tool = {"name": "do", "description": description, "inputSchema": schema}
    if cursor is None:
        return {"tools": [{**tool, "name": "peek", "annotations": {"readOnlyHint": True}}], "nextCursor": "2"}
    return {"tools": [tool]}


def do(what: str, request: Message, raw: str, write: Write) -> str:
    result: Message = {"structuredContent": {"pid": os.getpid()}}
    if what == "raw":
        result = text(raw)
    elif what == "digits":
        exact = "[19.90, 12345678901234567890123, 1e+400]"
        return rpc(id=request["id"], result={"structuredContent": {"n": "N"}}).replace('"N"', exact)
    elif what == "large":
        result = {**text("x" * 2_000_000), "structuredContent": {"text": "y" * 2_000_000}}
    elif what == "env":
        result = {"structuredContent": dict(os.environ)}
    elif what == "recall":
        result = text((FOLDER / "log").read_text())
    elif what == "refuse":
        result = {**text("No such order."), "isError": True}
    elif what == "crash":
        return rpc(id=request["id"], error={"code": -32603, "message": "Something broke."})
    elif what in ("hang", "wait"):
        wait_for("never" if what == "hang" else "go")
    elif what == "die":
        print("Dying with", os.environ.get("API_TOKEN"), file=sys.stderr, flush=True)
        os._exit(3)
    elif what == "change":
        (FOLDER / "changed").touch()
        write(rpc(method="notifications/tools/list_changed"))
    elif what == "ask":
        for method in ("sampling/createMessage", "elicitation/create", "roots/list", "ping"):
            write(rpc(id=method, method=method, params={}))
            answer = ANSWERS.get()
            result["structuredContent"][answer["id"]] = answer.get("error", {}).get("code", "answered")
    while what == "line":
        write("x" * 1_000_000)
    while what == "notifications":
        write(rpc(method="notifications/message", params={"level": "info", "data": "x" * 10_000}))
    while what == "stderr":
        sys.stderr.write("x" * 1_000_000)
    return rpc(id=request["id"], result=result)


def respond(request: Message, raw: str, write: Write) -> str | None:
    method, params = request.get("method"), request.get("params", {})
    if method is None:
        ANSWERS.put(request)
    if method is None or "id" not in request:
        return None
    result: Message
    if method == "initialize" and not MODERN:
        info = {"name": "faulty", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": CAPABILITIES, "serverInfo": info}
    elif MODERN != ("io.modelcontextprotocol/protocolVersion" in params.get("_meta", {})):
        return rpc(id=request["id"], error={"code": -32601, "message": "Not in this revision."})
    elif method == "server/discover":
        result = {"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES}
        result |= {"ttlMs": 0, "cacheScope": "private"}
    elif method == "tools/list":
        result = page(params.get("cursor"))
    elif method == "tools/call":
        return do(params["arguments"].get("what", ""), request, raw, write)
    else:
        return None
    return rpc(id=request["id"], result=result)


def serve_stdio() -> None:
    """Starts two children, one of which leaves the process group, and ends only when it is killed."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    children = [subprocess.Popen(["sleep", "300"], start_new_session=apart).pid for apart in (False, True)]
    log(method="start", children=children, parent=os.getppid())
    if (FOLDER / "slow").exists():
        wait_for("go")
    lock = threading.Lock()

    def write(line: str) -> None:
        with lock:
            print(line, end="", flush=True)

    def answer(raw: str) -> None:
        write(respond(json.loads(raw), raw, write) or "")

    write('Listening on stdio.\n{"id": 0, "level": "info"}\n')
    for raw in sys.stdin:
        log(**json.loads(raw))
        threading.Thread(target=answer, args=[raw]).start()
    if (FOLDER / "stubborn").exists():
        wait_for("never")
    os._exit(0)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def note(self, **entry: Any) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        log(headers=headers, port=self.client_address[1], **entry)

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()

    def chunk(self, content: str) -> None:
        self.wfile.write(f"{len(content):x}\r\n{content}\r\n".encode())

    def whole(self, status: int, content: str = "", headers: dict[str, str] | None = None) -> None:
        self.begin(status, {"Content-Type": "application/json", **(headers or {})})
        if content:
            self.chunk(content)
        self.chunk("")

    def do_GET(self) -> None:
        resumed = self.headers["Last-Event-ID"]
        if resumed is None:
            return self.whole(405)
        self.begin(200, {"Content-Type": "text/event-stream"})
        self.chunk(f"data: {rpc(id=int(resumed), result=text('resumed'))}\n")
        self.chunk("")

    def do_DELETE(self) -> None:
        self.note(method="DELETE")
        self.whole(200)

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["Content-Length"])).decode()
        request = json.loads(raw)
        what = request.get("params", {}).get("arguments", {}).get("what", "")
        headers = {}
        if request.get("method") == "initialize" and not MODERN:
            headers["Mcp-Session-Id"] = os.urandom(8).hex()
            SESSIONS.add(headers["Mcp-Session-Id"])
        elif not MODERN and self.headers["Mcp-Session-Id"] not in SESSIONS:
            return self.whole(404)
        self.note(**request)
        if what == "forget":
            SESSIONS.clear()
        if what.isdigit():
            said = json.dumps({"you sent": self.headers["Authorization"]})
            self.whole(int(what), said, {"Retry-After": "600", "Location": "/elsewhere"})
        elif what == "drop":
            self.close_connection = True
        elif TRANSPORT == "sse" and "method" in request and "id" in request:
            self.begin(200, {"Content-Type": "text/event-stream", **headers})
            if what == "resume":
                self.chunk(f"id: {request['id']}\nretry: 10\ndata:\n\n")
            elif response := respond(request, raw, lambda line: self.chunk(f"data: {line}\n")):
                self.chunk(f"data: {response}\n")
            self.chunk("")
        else:
            response = respond(request, raw, lambda _: None)
            status = 400 if response and "-32601" in response else 200
            self.whole(status if response else 202, response or "", headers)


if TRANSPORT == "stdio":
    serve_stdio()
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
