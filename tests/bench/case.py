"""The work that every contender does, and what is measured of it."""

from dataclasses import dataclass

PRESETS = {  # Layers, heads and width.
    "gpt2-tiny": (6, 8, 512),
    "gpt2-small": (12, 12, 768),
    "gpt2-medium": (24, 16, 1024),
    "vit-tiny": (12, 3, 192),
    "vit-small": (12, 6, 384),
    "vit-base": (12, 12, 768),
    "swin-tiny": (12, 3, 96),
}
IMAGE_CLASSES = 100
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
    length: int  # For images, the side in pixels.
    batch: int
    warmup: int
    steps: int

    @property
    def has_images(self) -> bool:
        return not self.preset.startswith("gpt2")

    @property
    def workers(self) -> int:
        return self.threads if self.has_images and self.device == "cuda" else 2

    @property
    def tokens_per_sample(self) -> int:
        """An image's are its patches."""
        patch = 4 if self.preset.startswith("swin") else 16
        return (self.length // patch) ** 2 if self.has_images else self.length

    @property
    def timed_tokens(self) -> int:
        return self.steps * self.batch * self.tokens_per_sample


@dataclass(frozen=True)
class Measurement:
    tokens_per_second: float
    peak_memory_bytes: int
    last_loss: float
