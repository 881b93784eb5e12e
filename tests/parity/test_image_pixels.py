"""Decoding, resizing and each distortion beside Pillow, torchvision and timm."""

import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps
from timm.data import auto_augment

from tests.reference.photographs import photograph

PROGRAM = Path(os.environ.get("PHASOR_PROGRAM", Path(__file__).parents[2] / "build/bin/phasor"))
PICTURE = photograph(1, 101, 67)


def encoded(image, format_name, **options):
    buffer = io.BytesIO()
    image.save(buffer, format_name, **options)
    return buffer.getvalue()


@pytest.fixture
def differences(tmp_path):
    """Takes {name: (bytes, job, expected image)}, and gives each one's absolute differences."""

    def run(cases):
        jobs = []
        for index, (data, job, _) in enumerate(cases.values()):
            (tmp_path / f"{index}.JPEG").write_bytes(data)
            jobs.append(job | {"in": f"{index}.JPEG", "out": f"{index}.png"})
        tool = PROGRAM.with_name("phasor_image_tool")
        subprocess.run([tool], input=json.dumps(jobs), text=True, cwd=tmp_path, check=True)
        found = {}
        for index, (name, (_, _, expected)) in enumerate(cases.items()):
            ours = Image.open(tmp_path / f"{index}.png")
            assert ours.size == expected.size, name
            found[name] = np.abs(np.asarray(ours, int) - np.asarray(expected.convert("RGB"), int))
        return found

    return run


def inexact(found, most=0):
    return {name: int(gaps.max()) for name, gaps in found.items() if gaps.max() > most}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_kind_of_file_decodes_to_the_pixels_of_pillow(differences):
    alpha = PICTURE.copy()
    alpha.putalpha(photograph(2, 101, 67).convert("L"))
    inks = Image.merge("CMYK", (*PICTURE.split(), alpha.getchannel("A")))
    deep = Image.fromarray(np.asarray(PICTURE.convert("L"), np.uint16) * 3)
    turned = Image.Exif()
    turned[0x0112] = 6
    frames = {"save_all": True, "append_images": [ImageOps.invert(PICTURE)]}
    files = {
        "jpeg": encoded(PICTURE, "JPEG"),
        "jpeg 4:4:4": encoded(PICTURE, "JPEG", subsampling=0),
        "progressive": encoded(PICTURE, "JPEG", progressive=True),
        "grey jpeg": encoded(PICTURE.convert("L"), "JPEG"),
        "cmyk": encoded(inks, "JPEG"),
        "exif rotation": encoded(PICTURE, "JPEG", exif=turned),
        "broken exif": encoded(PICTURE, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff"),
        "bytes after the end": encoded(PICTURE, "JPEG") + b"more",
        "png": encoded(PICTURE, "PNG"),
        "alpha": encoded(alpha, "PNG"),
        "grey with alpha": encoded(alpha.convert("LA"), "PNG"),
        "palette": encoded(PICTURE.quantize(13), "PNG", transparency=3),
        "one bit": encoded(PICTURE.convert("1"), "PNG"),
        "sixteen bits": encoded(deep, "PNG"),
        "gif": encoded(PICTURE, "GIF"),
        "animated gif": encoded(PICTURE, "GIF", interlace=False, **frames),
        "webp": encoded(PICTURE, "WEBP"),
        "lossless webp": encoded(alpha, "WEBP", lossless=True),
        "animated webp": encoded(PICTURE, "WEBP", **frames),
        "ppm": encoded(PICTURE, "PPM"),
        "pgm": encoded(PICTURE.convert("L"), "PPM"),
    }
    cases = {name: (data, {}, Image.open(io.BytesIO(data))) for name, data in files.items()}
    assert inexact(differences(cases)) == {}


def test_a_part_of_a_jpeg_has_the_pixels_of_the_whole(differences):
    random = np.random.default_rng(0)
    cases = {}
    for index in range(150):
        data = encoded(PICTURE, "JPEG", subsampling=index % 3, progressive=index % 5 == 0)
        top, bottom = sorted(random.choice(68, 2, replace=False).tolist())
        left, right = sorted(random.choice(102, 2, replace=False).tolist())
        job = {"region": [top, left, bottom - top, right - left]}
        cases[index] = (data, job, Image.open(io.BytesIO(data)).crop((left, top, right, bottom)))
    assert inexact(differences(cases)) == {}


def test_resizing_equals_pillow_to_the_bit(differences):
    random = np.random.default_rng(0)
    data = encoded(PICTURE, "PNG")
    cases = {}
    for height, width in [(1, 1), (67, 30), (20, 101), *random.integers(1, 200, (30, 2)).tolist()]:
        for bilinear in (False, True):
            job = {"op": "resize", "args": [height, width], "bilinear": bilinear}
            expected = PICTURE.resize(
                (width, height), Image.BILINEAR if bilinear else Image.BICUBIC
            )
            cases[height, width, bilinear] = (data, job, expected)
    assert inexact(differences(cases)) == {}


def test_flip_grey_and_blur_follow_pillow(differences):
    data = encoded(PICTURE, "PNG")
    cases = {
        "mirror": (data, {"op": "mirror"}, ImageOps.mirror(PICTURE)),
        "grey": (data, {"op": "grey"}, PICTURE.convert("L")),
    }
    assert inexact(differences(cases)) == {}
    blurs = {
        radius: (
            data,
            {"op": "blur", "args": [radius]},
            PICTURE.filter(ImageFilter.GaussianBlur(radius)),
        )
        for radius in (0.1, 0.5, 1.0, 1.4, 1.5, 2.0)
    }
    assert inexact(differences(blurs), most=1) == {}


def test_the_operations_of_randaugment_follow_timm(differences, monkeypatch):
    dull = PICTURE.point(lambda value: 30 + value * 2 // 3)
    data = encoded(dull, "PNG")
    cases = {}
    for name in auto_augment._RAND_INCREASING_TRANSFORMS:
        for magnitude, sign, bilinear in [(9, 1, False), (4.3, -1, False), (10, -1, True)]:
            monkeypatch.setattr(
                auto_augment, "_randomly_negate", lambda value, sign=sign: sign * value
            )
            settings = {
                "img_mean": (124, 116, 104),
                "interpolation": Image.BILINEAR if bilinear else Image.BICUBIC,
            }
            expected = auto_augment.AugmentOp(name, 1.0, magnitude, settings)(dull)
            assert expected.tobytes() != dull.tobytes(), name
            job = {"op": name, "args": [magnitude / 10, sign], "bilinear": bilinear}
            cases[name, magnitude] = (data, job, expected)
    found = differences(cases)
    assert inexact(found, most=1) == {}
    assert max(gaps.mean() for gaps in found.values()) < 0.2
