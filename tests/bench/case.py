"""The work that every contender does, and what is measured of it."""

from dataclasses import dataclass

SWEEP_PRESET = "gpt2-sweep"  # The benchmark's own: gpt2-tiny cut down, on bytes.
PRESETS = {  # Layers, heads and width.
    SWEEP_PRESET: (4, 4, 128),
    "gpt2-tiny": (6, 8, 512),
    "gpt2-small": (12, 12, 768),
    "gpt2-medium": (24, 16, 1024),
    "vit-tiny": (12, 3, 192),
    "vit-small": (12, 6, 384),
    "vit-base": (12, 12, 768),
    "swin-tiny": (12, 3, 96),
}
VIDEO_PRESETS = {"smollm2-135m": (30, 9, 576), "qwen2-1.5b": (28, 12, 1536)}
QUESTION_BYTES, ANSWER_BYTES = 32, 64
IMAGE_CLASSES, MASK_CLASSES = 100, 150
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
    length: int  # For images, the side in pixels; for videos, their frames.
    batch: int
    warmup: int
    steps: int
    head: str = ""  # Of segmentation.
    shards_weights: bool = False  # On several ranks.

    @property
    def has_images(self) -> bool:
        return self.preset.startswith(("vit", "swin"))

    @property
    def has_videos(self) -> bool:
        return self.preset in VIDEO_PRESETS

    @property
    def has_bytes(self) -> bool:
        return self.preset == SWEEP_PRESET

    @property
    def workers(self) -> int:
        return self.threads if self.has_images and self.device == "cuda" else 2

    @property
    def tokens_per_sample(self) -> int:
        """An image's are its patches."""
        if self.has_videos:
            return 49 * self.length + QUESTION_BYTES + ANSWER_BYTES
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
    launch_seconds: float | None = None  # Phasor's, up to the start of its first step.
