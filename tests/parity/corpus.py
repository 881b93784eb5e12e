"""Real English text for the parity tests, and a reader of the shards made from it."""

import json
from pathlib import Path
from pydoc_data.topics import topics

import h5py
import numpy as np
import torch


def write_corpus(folder: Path) -> Path:
    """Writes the topics of Python's built-in help as JSON Lines, and returns the file."""
    path = folder / "corpus.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in topics.values()))
    return path


def read_split(data: Path, split: str) -> torch.Tensor:
    """The stream of tokens of a prepared data set, read with h5py."""
    parts = []
    for shard in json.loads((data / "manifest.json").read_text())["splits"][split]["shards"]:
        with h5py.File(data / shard["file"]) as file:
            parts.append(file["tokens/values"][:])
    return torch.from_numpy(np.concatenate(parts).astype(np.int64))
