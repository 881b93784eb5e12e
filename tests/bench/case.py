"""The work that every contender does, and what is measured of it."""

from dataclasses import dataclass

PRESETS = {  # Layers, heads and width.
    "gpt2-tiny": (6, 8, 512),
    "gpt2-small": (12, 12, 768),
    "gpt2-medium": (24, 16, 1024),
}
LEARNING_RATE = 6e-4


@dataclass(frozen=True)
class Case:
    device: str
    precision: str
    threads: int
    preset: str
    layers: int
    heads: int
    width: int
    encoding: str
    length: int
    batch: int
    warmup: int
    steps: int

    @property
    def timed_tokens(self) -> int:
        return self.steps * self.batch * self.length


@dataclass(frozen=True)
class Measurement:
    tokens_per_second: float
    peak_memory_bytes: int
    last_loss: float
