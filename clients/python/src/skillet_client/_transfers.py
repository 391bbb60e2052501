"""The local ends of uploads and downloads. Each outlives an attempt, so that a retry can go on with it."""

import io
import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from . import _wire
from ._types import File

Source = str | os.PathLike[str] | bytes | IO[bytes]
Target = str | os.PathLike[str] | IO[bytes]

_PIECE_BYTES = 512 << 10


class Upload:
    def __init__(self, stream: IO[bytes], fields: dict[str, object]) -> None:
        if isinstance(stream, io.TextIOBase):
            raise TypeError("The file is open as text. Open it with the mode 'rb'.")
        self._stream = stream
        # gRPC reads in a thread of its own, which may still be at work for an attempt that has failed.
        self._lock = threading.Lock()
        self._start = stream.tell() if stream.seekable() else None
        if self._start is not None:
            fields = {**fields, "bytes": stream.seek(0, os.SEEK_END) - self._start}
        self.rpc = _wire.Rpc("Upload", fields)
        self.error: Exception | None = None

    @property
    def can_repeat(self) -> bool:
        return self._start is not None

    def messages(self) -> Iterator[bytes]:
        yield self.rpc.request()
        following, sent = _wire.Rpc("Upload", {}), 0
        try:
            while data := self._read(sent):
                yield following.request(data=data)
                sent += len(data)
        except (OSError, ValueError) as error:
            # gRPC would hide this error. Without a last message, the router stores nothing.
            self.error = error
            return
        yield following.request(last=True)

    def _read(self, offset: int) -> bytes:
        with self._lock:
            if self._start is not None:
                self._stream.seek(self._start + offset)
            return self._stream.read(_PIECE_BYTES)


class Download:
    file: File

    def __init__(self, stream: IO[bytes], fields: dict[str, object]) -> None:
        self.rpc = _wire.Rpc("Download", fields)
        self._stream = stream
        self._written = 0

    def request(self) -> bytes:
        return self.rpc.request(offset=self._written)

    def take(self, data: bytes) -> None:
        message = self.rpc.answer(data)
        if message.HasField("file"):
            self.file = _wire.file(message.file)
        piece = memoryview(message.data)
        # An unbuffered stream may take only part of a piece.
        while piece:
            count = self._stream.write(piece)
            piece, self._written = piece[count:], self._written + count


@contextmanager
def reading(source: Source) -> Iterator[tuple[IO[bytes], str]]:
    """Yields a source's stream and its name. A stream that the caller has opened stays open."""
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as stream:
            yield stream, _name(source)
    elif isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source), ""
    else:
        yield source, _name(getattr(source, "name", ""))


@contextmanager
def writing(target: Target) -> Iterator[IO[bytes]]:
    """Yields a target's stream. A path gets the file only when all of it has come."""
    if not isinstance(target, str | os.PathLike):
        yield target
        return
    path = Path(target)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the path of the file to write.")
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("xb") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _name(path: object) -> str:
    name = Path(path).name if isinstance(path, str | os.PathLike) else ""
    return name.encode(errors="replace").decode()
