"""Seeded pictures with the spectrum of photographs."""

from pathlib import Path

import numpy as np
from PIL import Image


def photograph(seed: int, width: int = 500, height: int = 375) -> Image.Image:
    """Noise whose amplitude falls with frequency, mostly in brightness, cut into sharp regions."""
    random = np.random.default_rng(seed)
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)[None])
    spectrum = np.fft.rfft2(random.normal(size=(5, height, width))) / (frequency + 0.004) ** 1.2
    fields = np.fft.irfft2(spectrum, s=(height, width))
    fields = (fields - fields.mean((1, 2), keepdims=True)) / fields.std((1, 2), keepdims=True)
    values = 120 + 40 * fields[3] + 18 * fields[:3] + 25 * np.sign(fields[4])
    return Image.fromarray(values.clip(0, 255).astype(np.uint8).transpose(1, 2, 0))


def write_class_folders(folder: Path, images: int, classes: int) -> None:
    """JPEGs of ImageNet's typical size, in pixels and in bytes."""
    for index in range(images):
        path = folder / f"class{index % classes:04}" / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        photograph(index).save(path, quality=90)
