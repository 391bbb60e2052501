"""Sends the requests of `urllib`, `requests` and `httpx` through the host, since a skill has no sockets.

Each library has one class that does its sending, and only that class's public methods are replaced. So redirects,
cookies, authentication and decoding stay the library's own.
"""

import http.client
import io
import urllib.error
import urllib.request
import urllib.response
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

from componentize_py_types import Err
from wit_world.imports import host

Headers = list[tuple[str, str]]


def install() -> None:
    handler: Any = urllib.request.HTTPHandler
    handler.http_open = handler.https_open = _open
    handler.https_request = handler.http_request
    if find_spec("requests"):
        _adapt_requests()
    if find_spec("httpx"):
        _adapt_httpx()


def _send(
    method: str, url: str, headers: Iterable[Any], body: Any, timeout: Any
) -> tuple[int, Headers, bytes]:
    """Raises `TimeoutError` or `ConnectionError`, as a socket would."""
    millis = int(1000 * timeout) if isinstance(timeout, int | float) else None
    sent = [
        (name, value if isinstance(value, bytes) else str(value).encode("latin-1")) for name, value in headers
    ]
    try:
        response = host.send(method, url, sent, _content(body), millis)
    except Err as error:
        raise (TimeoutError if error.value.timed_out else ConnectionError)(error.value.message) from None
    return (
        response.status,
        [(name, value.decode("latin-1")) for name, value in response.headers],
        response.body,
    )


def _content(body: Any) -> bytes:
    if hasattr(body, "read"):
        body = body.read()
    if isinstance(body, str):
        return body.encode()
    if body is None or isinstance(body, bytes | bytearray | memoryview):
        return bytes(body or b"")
    return b"".join(map(_content, body))


def _open(self: object, request: urllib.request.Request) -> Any:
    url = request.full_url
    try:
        status, headers, body = _send(
            request.get_method(), url, request.header_items(), request.data, request.timeout
        )
    except ConnectionError as error:
        raise urllib.error.URLError(error) from None
    message = http.client.HTTPMessage()
    for name, value in headers:
        message[name] = value
    response: Any = urllib.response.addinfourl(io.BytesIO(body), message, url, status)
    response.msg = response.reason = http.client.responses.get(status, "")
    response.getheader, response.getheaders = message.get, message.items
    return response


def _adapt_requests() -> None:
    import requests
    import urllib3

    class Received:
        """`requests` reads cookies from the response of the standard library that `urllib3` would have wrapped."""

        def __init__(self, headers: Headers) -> None:
            self.msg = http.client.HTTPMessage()
            for name, value in headers:
                self.msg[name] = value

        def close(self) -> None:
            pass

        def isclosed(self) -> bool:
            return True

    def send(
        self: Any, request: Any, stream: bool = False, timeout: Any = None, *more: Any, **options: Any
    ) -> Any:
        seconds = timeout[-1] if isinstance(timeout, tuple) else timeout
        try:
            status, headers, body = _send(
                request.method, request.url, request.headers.items(), request.body, seconds
            )
        except TimeoutError as error:
            raise requests.Timeout(error, request=request) from None
        except ConnectionError as error:
            raise requests.ConnectionError(error, request=request) from None
        raw = urllib3.HTTPResponse(
            io.BytesIO(body),
            headers,
            status,
            reason=http.client.responses.get(status, ""),
            preload_content=False,
            original_response=Received(headers),
            request_method=request.method,
        )
        return self.build_response(request, raw)

    requests.adapters.HTTPAdapter.send = send


def _adapt_httpx() -> None:
    import httpx

    def handle_request(self: object, request: Any) -> Any:
        seconds = request.extensions.get("timeout", {}).get("read")
        headers = [(name.decode(), value) for name, value in request.headers.raw]
        try:
            status, received, body = _send(request.method, str(request.url), headers, request.read(), seconds)
        except TimeoutError as error:
            raise httpx.ReadTimeout(str(error), request=request) from None
        except ConnectionError as error:
            raise httpx.ConnectError(str(error), request=request) from None
        raw = [(name, value.encode("latin-1")) for name, value in received]
        return httpx.Response(status, headers=raw, stream=httpx.ByteStream(body))

    transport = httpx.HTTPTransport
    transport.handle_request = handle_request
    transport.__enter__ = lambda self: self
    transport.__init__ = transport.close = transport.__exit__ = lambda *arguments, **options: None
