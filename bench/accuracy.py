"""Prints how well each set is routed, with the default settings."""

import argparse
import random
from collections import defaultdict
from pathlib import Path

from common import HERE, PUBLIC_SETS, Row, evaluate, load

COLUMNS = (
    "top1",
    "recall_at_5",
    "kept",
    "rejection",
    "rejection_at_95",
    "match_precision",
    "several_found",
    "calibration_error",
)


def show(name: str, figures: Row) -> None:
    cells = ["" if figures[column] is None else f"{100 * figures[column]:.1f}" for column in COLUMNS]
    print("|", " | ".join([name, str(figures["queries"]), *cells]), "|", flush=True)


def taught(skills: list[Row], queries: list[Row], each: int) -> tuple[list[Row], list[Row]]:
    """The skills with some of their queries as examples, and the queries that are left."""
    examples: dict[str, list[str]] = defaultdict(list)
    left = []
    for query in random.Random(1).sample(queries, len(queries)):
        own = examples[query["expect"][0]]
        if len(own) < each:
            own.append(query["query"])
        else:
            left.append(query)
    return [{**skill, "examples": examples[skill["name"]]} for skill in skills], left


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skillet", help="the binary")
    parser.add_argument("--data", type=Path, help="the folder of the public sets")
    arguments = parser.parse_args()
    print("|", " | ".join(["set", "queries", *COLUMNS]), "|")
    for name in ("confusable", "confusable-held-out"):
        skills, queries = load(HERE / name)
        show(name, evaluate(arguments.skillet, skills, queries)[0])
        for label, prefix in (("no negative keywords", "negative_keywords"), ("no negatives", "negative_")):
            fewer = [{key: skill[key] for key in skill if not key.startswith(prefix)} for skill in skills]
            show(f"{name}, {label}", evaluate(arguments.skillet, fewer, queries)[0])
    if arguments.data:
        for name in PUBLIC_SETS:
            show(name, evaluate(arguments.skillet, *load(arguments.data / name))[0])
        skills, queries = load(arguments.data / "clinc150")
        show(
            "clinc150, no examples",
            evaluate(arguments.skillet, [{**skill, "examples": []} for skill in skills], queries)[0],
        )
        skills, queries = load(arguments.data / "toole")
        with_examples, left = taught(skills, queries, 3)
        show("toole, the rest", evaluate(arguments.skillet, skills, left)[0])
        show("toole, the rest, with three examples", evaluate(arguments.skillet, with_examples, left)[0])


if __name__ == "__main__":
    main()
