"""Reads a prepared data set with h5py alone."""

import json
from itertools import pairwise
from pathlib import Path

import h5py


def read_records(folder: Path, split: str, field: str = "tokens") -> list[list[int]]:
    manifest = json.loads((folder / "manifest.json").read_text())
    records: list[list[int]] = []
    for shard in manifest["splits"][split]["shards"]:
        with h5py.File(folder / shard["file"], "r", locking=False) as file:
            values, offsets = file[field]["values"][:], file[field]["offsets"][:]
        records += [values[first:end].tolist() for first, end in pairwise(offsets)]
    return records
