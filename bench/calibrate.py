"""Fits the numbers in crates/routing/src/rank/confidence.rs, and prints them.

Confidence must hold for any catalogue, so each set is cut down to several sizes and numbers of
examples. Requests for the skills that were cut are out of scope.
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from common import HERE, PUBLIC_SETS, Row, evaluate, load

SIZES = (3, 8, 25, 100, 1000)
# How many requests are taken to be out of scope. The two public sets that have any hold 12% and 20%.
OUT_OF_SCOPE_SHARE = 0.15
QUERIES_EACH = 120


def catalogues(data: Path) -> Iterator[tuple[list[Row], list[Row]]]:
    """Each with queries that need one skill of it, or none."""
    chance = random.Random(1)
    sets = [load(data / name) for name in PUBLIC_SETS] + [load(HERE / "confusable")]
    # English names alone, against Chinese requests.
    skills, queries = load(data / "massive_zh")
    sets.append(
        (
            [{"name": skill["name"], "description": skill["name"].replace("_", " ")} for skill in skills],
            queries,
        )
    )
    for skills, queries in sets:
        queries = [query for query in queries if len(query["expect"]) <= 1]
        asked = {name for query in queries for name in query["expect"]}
        for size in [size for size in SIZES if size < len(skills)] + [len(skills)]:
            for examples in (0, 3, 10) if len(skills[0].get("examples", [])) > 3 else (10,):
                drawn = sorted(
                    chance.sample(skills, len(skills)), key=lambda skill: skill["name"] not in asked
                )
                # Skills that are asked for go first, but some of them are always left out if the set has no strangers.
                spare = 0 if any(not query["expect"] for query in queries) else len(asked) // 4
                kept = [
                    {**skill, "examples": skill.get("examples", [])[:examples]}
                    for skill in drawn[spare : spare + size]
                ]
                names = {skill["name"] for skill in kept}
                inside = [query for query in queries if names & set(query["expect"])]
                outside = [{**query, "expect": []} for query in queries if not names & set(query["expect"])]
                inside = chance.sample(inside, min(len(inside), QUERIES_EACH))
                yield kept, inside + chance.sample(outside, min(len(outside), QUERIES_EACH))


def fit(skillet: str, data: Path, flags: list[str]) -> str:
    features, fits, weights, totals, places = [], [], [], [], []
    for skills, queries in catalogues(data):
        outside = sum(not query["expect"] for query in queries)
        for query, said in zip(queries, evaluate(skillet, skills, queries, flags)[1], strict=True):
            if said["evidence"] is None:
                continue
            ranked = said["evidence"]["ranked"]
            place = next((at for at, (name, _) in enumerate(ranked) if name in query["expect"]), None)
            features.append(said["evidence"]["features"])
            fits.append(place is not None and place < 5)
            share = (
                (1 - OUT_OF_SCOPE_SHARE) / (len(queries) - outside)
                if query["expect"]
                else OUT_OF_SCOPE_SHARE / outside
            )
            weights.append(share * QUERIES_EACH)
            if fits[-1]:
                totals.append(np.array([total for _, total in ranked]))
                places.append(place)
    model = LogisticRegression(C=30, max_iter=5000).fit(features, fits, sample_weight=weights)

    def surprise(temperature: float) -> float:
        odds = [row / temperature for row in totals]
        return sum(
            float(np.logaddexp.reduce(row) - row[place]) for row, place in zip(odds, places, strict=True)
        )

    temperature = min((step / 100 for step in range(2, 40)), key=surprise)
    listed = ", ".join(f"{weight:.2f}" for weight in model.coef_[0])
    return (
        f"Calibration {{ bias: {model.intercept_[0]:.2f}, weights: [{listed}], temperature: {temperature} }}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skillet", help="the binary")
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    arguments = parser.parse_args()
    print("BY_MEANING", fit(arguments.skillet, arguments.data, []))
    print("BY_KEYWORD", fit(arguments.skillet, arguments.data, ["--model", "none"]))


if __name__ == "__main__":
    main()
