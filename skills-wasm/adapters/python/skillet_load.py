"""Imports the author's script. That happens once, at build, and each call starts from a copy of the result."""

import importlib
import json
import mimetypes
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import skillet_http

BUILD = json.loads(Path(__file__).with_name("build.json").read_text(encoding="utf-8"))
# componentize-py mounts each folder of the Python path under its position there.
AUTHORS_FOLDER = "1"
PACKAGES_FOLDER = 2
# The standard library imports these when it first needs them, which would otherwise be in each call again.
LAZY_MODULES = "_strptime copy datetime encodings.idna encodings.utf_8_sig netrc unicodedata"


def load() -> ModuleType:
    # componentize-py adds this machine's own site-packages, which would make a build depend on the machine.
    sys.path[:] = [
        folder for folder in sys.path if not folder[1:].isdigit() or int(folder[1:]) <= PACKAGES_FOLDER
    ]
    for name in LAZY_MODULES.split():
        importlib.import_module(name)
    mimetypes.init()
    skillet_http.install()
    # A secret that is read now would be missing in every call, so that stops the build.
    # The class is swapped, and not the object, since `from os import environ` must give the one that calls fill.
    own = type(os.environ)

    def read(self: Any, name: str) -> str:
        if name in BUILD["variables"]:
            raise RuntimeError(f"{name} has a value only during a call. Read it inside `run`.")
        return own.__getitem__(self, name)

    os.environ.__class__ = type(own.__name__, (own,), {"__getitem__": read})
    try:
        return importlib.import_module("skillet_script")
    finally:
        os.environ.__class__ = own


def authors_file(path: str) -> str | None:
    """Returns the name under which the author knows a file, or `None` for a library's file or this adapter's."""
    folder, _, name = path.lstrip("/").partition("/")
    if name == "skillet_script.py":
        return str(BUILD["script"])
    return name if folder == AUTHORS_FOLDER else None
