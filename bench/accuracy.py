"""Prints how well each set is routed, with the default settings."""

import argparse
import math
import random
from pathlib import Path

from common import DEVELOPMENT_SETS, HERE, Row, cut_down, evaluate, load, right_answers, variants

COLUMNS = ("top1", "recall_at_5", "offered", "kept", "rejection", "match_precision", "matched")
LIBRARY_SIZES = (10, 40)
LIBRARIES_OF_EACH_SIZE = 3
# One request in about seven is out of scope, as in the calibration.
IN_SCOPE_PER_STRANGER = 6


def show(name: str, figures: Row, *more: float) -> None:
    cells = [figures.get(column) for column in COLUMNS] + list(more)
    shown = ["" if cell is None else f"{100 * cell:.1f}" for cell in cells]
    print("|", " | ".join([name, str(figures["queries"]), *shown]), "|", flush=True)


def ndcg(queries: list[Row], predictions: list[Row], depth: int) -> float:
    """The metric that papers on tool retrieval report beside recall."""

    def gain(query: Row, said: Row) -> float:
        hits = [at for at, name in enumerate(said["ranked"][:depth]) if name in query["expect"]]
        ideal = range(min(depth, len(query["expect"])))
        return sum(1 / math.log2(at + 2) for at in hits) / sum(1 / math.log2(at + 2) for at in ideal)

    gains = [gain(query, said) for query, said in zip(queries, predictions, strict=True) if query["expect"]]
    return sum(gains) / len(gains)


def measure(skillet: str, name: str, skills: list[Row], queries: list[Row]) -> None:
    """Follow-ups have a row of their own."""
    for label, has_context in (("", False), (", follow-ups", True)):
        if chosen := [query for query in queries if bool(query.get("context")) == has_context]:
            figures, predictions = evaluate(skillet, skills, chosen)
            show(name + label, figures, ndcg(chosen, predictions, 5), ndcg(chosen, predictions, 10))


def small_libraries(skillet: str, name: str, skills: list[Row], queries: list[Row]) -> None:
    """Prints how many matches are right in libraries that are drawn from the set."""
    chance = random.Random(2)
    single = [query for query in queries if len(query["expect"]) <= 1]
    for size in LIBRARY_SIZES:
        verdicts: list[bool] = []
        for _ in range(LIBRARIES_OF_EACH_SIZE):
            kept, inside, outside = cut_down(skills, single, size, chance)
            asked = inside + outside[: len(inside) // IN_SCOPE_PER_STRANGER]
            routed = zip(asked, evaluate(skillet, kept, asked)[1], strict=True)
            verdicts += [s["ranked"][0] in right_answers(q) for q, s in routed if s["decision"] == "match"]
        print(
            f"| {name} | {size} skills | {sum(verdicts)} of {len(verdicts)} matches are right |", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skillet", help="the binary")
    parser.add_argument(
        "sets", type=Path, nargs="*", help="the folder of each set; by default those in bench/"
    )
    parser.add_argument("--small", action="store_true", help="measure small libraries drawn from each set")
    arguments = parser.parse_intermixed_args()
    if not arguments.small:
        print("|", " | ".join(["set", "queries", *COLUMNS, "ndcg_at_5", "ndcg_at_10"]), "|")
    run = small_libraries if arguments.small else measure
    for folder in arguments.sets or [*DEVELOPMENT_SETS, HERE / "confusable-held-out", HERE / "office"]:
        skills, queries = load(folder)
        for name, variant in variants(folder):
            run(arguments.skillet, name, variant, queries)
        if any("negative_description" in skill for skill in skills):
            for label, prefix in (
                ("no negative keywords", "negative_keywords"),
                ("no negatives", "negative_"),
            ):
                fewer = [{key: skill[key] for key in skill if not key.startswith(prefix)} for skill in skills]
                run(arguments.skillet, f"{folder.name}, {label}", fewer, queries)


if __name__ == "__main__":
    main()
