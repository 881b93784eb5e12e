"""Token files in llm.c's .bin format, which `phasor prepare text` takes without a tokenizer."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

VOCABULARY = 50257
END_OF_TEXT = 50256
MAGIC = 20240520
HEADER_INTEGERS = 256


def write_tokens(path: Path, tokens: NDArray[np.integer]) -> None:
    header = np.zeros(HEADER_INTEGERS, dtype="<i4")
    header[:3] = MAGIC, 1, len(tokens)
    path.write_bytes(header.tobytes() + tokens.astype("<u2").tobytes())


def map_tokens(path: Path) -> NDArray[np.uint16]:
    return np.memmap(path, dtype="<u2", mode="r", offset=4 * HEADER_INTEGERS)
