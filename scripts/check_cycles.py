"""Fails if source files of one Rust crate import each other in a cycle.

Usage: check_cycles.py [FOLDER]..., from the repository's root. With no folder, every crate is checked.

A file depends on the file that defines each item that it names by a path, with re-exports followed. Declaring a module or
re-exporting its items is no dependency, and tests are left out.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ModulePath = tuple[str, ...]

TEXT_OR_COMMENT = re.compile(r"""//[^\n]*|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*", re.DOTALL | re.MULTILINE)
USE = re.compile(r"(\bpub(?:\([\w ]+\))? )?\buse ([^;<]+);")
INLINE_PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def leaves(tree: str) -> Iterator[tuple[str, ModulePath]]:
    """Gives each name that a `use` tree brings in, with its path."""
    prefixes: list[ModulePath] = [()]
    for item, mark in re.findall(r"([^{},]*)([{},]|$)", tree):
        written, _, alias = item.strip().partition(" as ")
        path = prefixes[-1] + tuple(part for part in written.split("::") if part)
        if mark == "{":
            prefixes.append(path)
        elif written:
            path = path[:-1] if path[-1] == "self" else path
            yield alias or path[-1], path
        if mark == "}":
            prefixes.pop()


class Module:
    def __init__(self, file: Path) -> None:
        code = TESTS.sub("", TEXT_OR_COMMENT.sub("", file.read_text()))
        uses = [(bool(public), leaf) for public, tree in USE.findall(code) for leaf in leaves(tree)]
        body = USE.sub("", code)
        self.file = file
        self.imports = dict(leaf for _, leaf in uses)
        self.paths = [
            path
            for public, (name, path) in uses
            if not public or re.search(rf"(?<!mod )\b{re.escape(name)}\b", body)
        ]
        self.paths += [tuple(path.split("::")) for path in INLINE_PATH.findall(body)]


def resolve(modules: dict[ModulePath, Module], at: ModulePath, path: ModulePath) -> ModulePath | None:
    """Gives the module that defines the item, or None if that is in another crate."""
    for index, part in enumerate(path):
        imported = modules[at].imports.get(part)
        if part == "crate":
            at = ()
        elif part == "super":
            at = at[:-1]
        elif (*at, part) in modules:
            at = (*at, part)
        elif imported and imported[0] != part:
            return resolve(modules, at, imported + path[index + 1 :])
        elif part != "self":
            return at if index > 0 else None
    return at


def cycles(source: Path) -> Iterator[list[str]]:
    """Gives each set of files that reach each other, as its imports."""
    modules = {
        tuple(
            part
            for part in file.relative_to(source).with_suffix("").parts
            if part not in ("lib", "main", "mod")
        ): Module(file)
        for file in sorted(source.rglob("*.rs"))
    }
    edges = {
        name: {to: path for path in module.paths if (to := resolve(modules, name, path)) not in (None, name)}
        for name, module in modules.items()
        if not {"tests", "simulation"} & set(name)
    }
    reach: dict[ModulePath, set[ModulePath]] = {}
    for name in edges:
        reach[name], todo = set(), [name]
        while todo:
            found = {to for to in edges.get(todo.pop(), {}) if to is not None} - reach[name]
            reach[name] |= found
            todo += found
    for group in {
        frozenset(other for other in reach[name] if name in reach.get(other, ())) for name in edges
    }:
        if group:
            yield [
                f"{modules[name].file} uses "
                + ", ".join("::".join(path) for to, path in edges[name].items() if to in group)
                for name in sorted(group)
            ]


def main() -> int:
    folders = [Path(folder) for folder in sys.argv[1:]] or [Path()]
    crates = [source for pattern in ("*/src", "crates/*/src") for source in Path().glob(pattern)]
    chosen = [
        source
        for source in crates
        if any(source.is_relative_to(it) or it.is_relative_to(source) for it in folders)
    ]
    found = [cycle for source in sorted(chosen) for cycle in cycles(source)]
    for cycle in found:
        print(f"A cycle of {len(cycle)} files:", *cycle, sep="\n  ")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
