"""What the benchmarks share: the sets' files, and running `skillet eval`."""

import json
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]

HERE = Path(__file__).parent
PUBLIC_SETS = ("toole", "clinc150", "massive_zh", "seal_tools")


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]


def write(path: Path, rows: Iterable[Row]) -> Path:
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def load(folder: Path) -> tuple[list[Row], list[Row]]:
    """A set's skills and queries."""
    return read(folder / "skills.jsonl"), read(folder / "queries.jsonl")


def evaluate(
    skillet: str, skills: list[Row], queries: list[Row], flags: Sequence[str] = ()
) -> tuple[Row, list[Row]]:
    """The figures and the predictions."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [skillet, "eval", "--json", *flags, "--predictions", str(folder / "predictions.jsonl")]
        command += ["--skills", str(write(folder / "skills.jsonl", skills))]
        command += ["--queries", str(write(folder / "queries.jsonl", queries))]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        if ran.returncode != 0:
            raise SystemExit(f"skillet eval failed: {ran.stdout}{ran.stderr}")
        figures = json.loads(ran.stdout)
        if figures["keyword_only"] and "none" not in flags:
            raise SystemExit(f"the model took no part: {ran.stderr}")
        return figures, read(folder / "predictions.jsonl")
