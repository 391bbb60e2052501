"""Files through the Python client, HTTP, MCP and the console."""

import base64
import io
import json
import os
import socket
from urllib.parse import urlsplit
from uuid import uuid4

import httpx2
import mcp
import pytest
from conftest import dev, skillet
from skillet_client import AsyncClient, Client, SkilletError

COPY = "副本 <b>.html"
PAGE = b"<script>document.title = 'ran'</script>"


def fetch(client, file):
    client.download(file, content := io.BytesIO())
    return content.getvalue()


def refusal(action):
    with pytest.raises(SkilletError) as caught:
        action()
    return caught.value.problem.code


@pytest.fixture(scope="module")
def small(skills, tmp_path_factory):
    with dev(
        skills, tmp_path_factory.mktemp("data"), "--max-upload", "1MiB", "--file-quota", "2MiB"
    ) as ready:
        yield ready["server"]


@pytest.mark.parametrize("size", [0, 1, 3_000_001])
def test_a_file_goes_through_a_skill_and_a_second_upload_replays(router, tmp_path, size):
    (source := tmp_path / "对账单.csv").write_bytes(content := os.urandom(size))
    with Client(router) as client:
        file, request_id = client.upload(source), str(uuid4())
        assert (file.name, file.bytes, file.media_type) == ("对账单.csv", size, "text/csv")
        first = client.invoke("copy", {"document": file.id}, request_id=request_id)
        assert [(it.name, it.id) for it in first.files] == [(COPY, first.output["copy"])]
        client.download(first.files[0], tmp_path / "copy")
        assert (tmp_path / "copy").read_bytes() == content

        again = client.invoke(
            "copy", {"document": client.upload(content, name="x").id}, request_id=request_id
        )
        assert (again.replayed, again.output, again.files) == (True, first.output, first.files)
        other = {"document": client.upload(content + b"!").id}
        assert refusal(lambda: client.invoke("copy", other, request_id=request_id)) == "REQUEST_ID_CONFLICT"


@pytest.mark.anyio
async def test_the_async_client_moves_files_and_tells_the_model_of_them(router):
    async with AsyncClient(router) as client:
        file = await client.upload(io.BytesIO(content := os.urandom(2_000_000)))
        asked = {"type": "tool_use", "id": str(uuid4()), "name": "copy", "input": {"document": file.id}}
        assert f'the file "{COPY}", with the id {file.id}' in (await client.handle(asked))["content"]
        await client.download(file.id, got := io.BytesIO())
        assert got.getvalue() == content


def test_only_the_owner_has_a_file(guarded, tmp_path):
    router, tokens = guarded
    with Client(router, token=tokens["wide"]) as own, Client(router, token=tokens["narrow"]) as other:
        ann = own.for_subject("ann")
        file = ann.upload(content := os.urandom(9))
        assert fetch(ann, file) == content
        for stranger in other, other.for_subject("ann"), own.for_subject("bo"):
            assert refusal(lambda it=stranger: it.download(file, tmp_path / "got")) == "FILE_NOT_FOUND"
        assert own.for_subject("bo").invoke("copy", {"document": file.id}).problem.code == "FILE_NOT_FOUND"
    assert not list(tmp_path.iterdir())
    assert httpx2.get(f"{router}/v1/files/{file.id}").status_code == 401


def test_a_path_in_place_of_an_id_is_explained(router):
    with Client(router) as client:
        problem = client.invoke("copy", {"document": "/etc/hostname"}).problem
    assert problem.code == "PARAM_INVALID" and "pload" in str(problem)


def test_a_source_that_fails_gives_its_own_error(router):
    class Failing(io.BytesIO):
        def read(self, size):
            if self.tell():
                raise OSError("the disk is gone")
            return super().read(size)

    with Client(router) as client, pytest.raises(OSError, match="the disk is gone"):
        client.upload(Failing(bytes(2 << 20)))


def test_limits_refuse_before_the_content_comes_and_a_broken_upload_takes_no_quota(small):
    def start(length, content):
        address = urlsplit(small)
        peer = socket.create_connection((address.hostname, address.port), timeout=30)
        head = f"POST /v1/files HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: {length}\r\n\r\n"
        peer.sendall(head.encode() + content)
        return peer

    with start(1 << 30, b"") as peer:
        assert peer.recv(12) == b"HTTP/1.1 413"
    for _ in range(3):
        with start(1 << 20, bytes(900_000)) as peer:
            peer.shutdown(socket.SHUT_WR)
            assert peer.recv(12) == b"HTTP/1.1 400"
    with Client(small) as client:
        assert refusal(lambda: client.upload(bytes(2 << 20))) == "REQUEST_TOO_LARGE"
        for _ in range(2):
            client.upload(os.urandom(900_000))
        assert refusal(lambda: client.upload(os.urandom(900_000))) == "QUOTA_EXCEEDED"


def test_http_takes_a_body_and_gives_an_attachment(router):
    with httpx2.Client(base_url=router, timeout=60) as http:
        name = '../"页";.html'
        file = http.post("/v1/files", params={"name": name}, content=iter([PAGE[:5], PAGE[5:]])).json()
        assert (file["name"], file["media_type"]) == (name, "text/html")
        call = http.post("/v1/invoke", json={"skill": "copy", "arguments": {"document": file["id"]}}).json()
        got = http.get(f"/v1/files/{call['files'][0]['id']}")
        assert (got.content, got.headers["content-type"]) == (PAGE, "application/octet-stream")
        assert got.headers["content-disposition"].startswith("attachment;")
        assert http.post("/v1/files", files={"file": PAGE}).status_code == 415
        assert http.get(f"/v1/files/file_{'0' * 40}").json()["code"] == "FILE_NOT_FOUND"


@pytest.mark.anyio
async def test_mcp_uploads_and_links_to_what_a_call_made(router):
    content = os.urandom(1000)
    async with mcp.Client(f"{router}/mcp") as client:
        upload = {"name": "a.bin", "base64": base64.b64encode(content).decode()}
        file = (await client.call_tool("upload_skill_input", upload)).structured_content
        ran = await client.call_tool("run_skill", {"skill": "copy", "arguments": {"document": file["id"]}})
        (link,) = [block for block in ran.content if block.type == "resource_link"]
        assert (link.name, link.size) == (COPY, 1000)
        assert base64.b64decode((await client.read_resource(link.uri)).contents[0].blob) == content


def test_the_console_downloads_a_file_and_never_shows_it(router, page):
    with Client(router) as client:
        document = json.dumps({"document": client.upload(PAGE + uuid4().bytes, name="page.html").id})
    call = skillet("invoke", "copy", "--args", document, "--server", router)
    page.goto(f"{router}/console/calls/{call['invocation_id']}")
    with page.expect_download() as download:
        page.get_by_role("link", name=COPY).click()
    assert download.value.path().read_bytes().startswith(PAGE)
    assert page.title() != "ran" and "document.title" not in page.content()
