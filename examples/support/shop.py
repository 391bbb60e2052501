"""A mock shop, as openapi.yaml describes it: python3 shop.py [PORT]. It keeps everything in memory.

Order N belongs to `customer-D`, where D is the last digit of N, and costs 40, or 480 from order 9000 on.
Orders below 100 are archived: they can be refunded, but take no note.
Like many real APIs, the shop pays every refund that it is sent, even one whose idempotency key it has seen.
"""

import json
import re
import sys
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

Json = dict[str, Any]
Reply = tuple[int, Any]

ledger: list[Json] = []
notes: dict[int, str] = {}


def order(number: int) -> Json:
    total = 480 if number >= 9000 else 40
    return {"id": number, "customer": f"customer-{number % 10}", "total": total, "note": notes.get(number)}


def refund(request: Json, key: str | None) -> Reply:
    if request["amount"] > order(request["order"])["total"]:
        return 422, {"error": "The amount is more than the order's total."}
    paid = {"id": f"re_{uuid4().hex[:12]}", "order": request["order"], "amount": str(request["amount"])}
    ledger.append({**paid, "key": key})
    return 201, paid


def answer(method: str, path: str, query: dict[str, str], body: Json, key: str | None) -> Reply:
    match method, re.findall("[^/]+", path):
        case "GET", ["orders", number] if order(int(number))["customer"] == query["customer"]:
            return 200, order(int(number))
        case "GET", ["orders", _]:
            return 404, {"error": "This customer has no such order."}
        case "PUT", ["orders", number, "note"] if int(number) < 100:
            return 423, {"error": "The order is archived."}
        case "PUT", ["orders", number, "note"]:
            notes[int(number)] = body["text"]
            return 200, order(int(number))
        case "POST", ["refunds"]:
            return refund(body, key)
        case "GET", ["refunds"]:
            return 200, [paid for paid in ledger if query.get("key") in (None, paid["key"])]
        case _:
            return 404, {"error": "The shop has no such operation."}


class Shop(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self) -> None:
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        key = self.headers.get("Idempotency-Key")
        try:
            body = json.loads(sent or "{}", parse_float=Decimal)
            status, reply = answer(self.command, url.path, dict(parse_qsl(url.query)), body, key)
        except (KeyError, TypeError, ValueError) as error:
            status, reply = 400, {"error": f"The request is malformed: {error!r}"}
        text = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = serve

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A drill sends thousands of requests, so they are not logged."""


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A drill kills workers in the middle of their requests.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


if __name__ == "__main__":
    with Server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8642), Shop) as server:
        print(f"The shop is open at http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
