"""Compares the built-in encoder with sentence-transformers."""

import argparse
import json
import subprocess

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from common import HERE, load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("embed", help="the encoder's `embed` example, built")
    parser.add_argument("folder", help="the model's folder in Skillet's cache")
    parser.add_argument("name", help="the same model's name at Hugging Face")
    arguments = parser.parse_args()

    skills, queries = load(HERE / "confusable")
    texts = [skill["description"] for skill in skills] + [query["query"] for query in queries]
    texts += [" ".join(texts[start : start + 8]) for start in range(0, len(texts), 16)]
    printed = subprocess.run(
        [arguments.embed, arguments.folder],
        input="\n".join(texts),
        capture_output=True,
        text=True,
        check=True,
    )
    ours = np.array([json.loads(line) for line in printed.stdout.splitlines()])
    model = SentenceTransformer(
        arguments.name, device="cpu", model_kwargs={"dtype": torch.float32, "attn_implementation": "eager"}
    )
    model.max_seq_length = 128
    cosines = (ours * model.encode(texts, normalize_embeddings=True)).sum(axis=1)
    print(f"{len(texts)} texts: least cosine {cosines.min():.4f}, mean {cosines.mean():.4f}")
    if cosines.min() < 0.99:
        raise SystemExit("the encoders disagree")


if __name__ == "__main__":
    main()
