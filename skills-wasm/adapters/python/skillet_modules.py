"""Keeps the source of each module that was not imported at build, since no module is on disk during a call.

Packages and the standard library import many of their own modules only when they first need them.
"""

import pkgutil
import sys
import zlib
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from skillet_load import AUTHORS_FOLDER

NEVER_NEEDED = {"ensurepip", "idlelib", "pydoc_data", "test", "tests", "tkinter", "turtledemo"}


class KeptModules:
    def __init__(self) -> None:
        self._modules: dict[str, tuple[str, bool, bytes]] = {}
        # A file that only lies beside the script may be private.
        self._keep([folder for folder in sys.path if folder != f"/{AUTHORS_FOLDER}"], "")

    def take_over(self) -> None:
        # A search on the disk would look like a reach for files.
        sys.meta_path[:] = [self if finder is PathFinder else finder for finder in sys.meta_path]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        origin, is_package, _ = self._modules[name]
        spec = ModuleSpec(name, self, origin=origin, is_package=is_package)  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        origin, _, source = self._modules[module.__name__]
        exec(compile(zlib.decompress(source), origin, "exec", dont_inherit=True), module.__dict__)  # noqa: S102

    def _keep(self, folders: Iterable[str], prefix: str) -> None:
        for finder, name, is_package in pkgutil.iter_modules(folders, prefix):
            spec = finder.find_spec(name, None)
            if name.rpartition(".")[2] in NEVER_NEEDED or not (
                spec and spec.origin and spec.origin.endswith(".py")
            ):
                continue
            if name not in sys.modules:
                self._modules[name] = (
                    spec.origin,
                    is_package,
                    zlib.compress(Path(spec.origin).read_bytes(), 1),
                )
            self._keep(spec.submodule_search_locations or [], f"{name}.")
