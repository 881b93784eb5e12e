"""Stored frames, read with h5py and Pillow, against all frames as FFmpeg's program decodes them."""

import gzip
import io
import json
import os
import re
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.reference.shards import read_records

# Debian's opencv-doc has real videos.
OPENCV_DOC = Path(os.environ.get("OPENCV_DOC", "/usr/share/doc/opencv-doc"))
FRAMES = 6
SIDE = 48


def ffmpeg(*words):
    command = ["ffmpeg", "-nostdin", "-hide_banner", *map(str, words)]
    return subprocess.run(command, capture_output=True, check=True)


def stored_videos(phasor, folder, clips):
    """The frames of each clip, as [frames, height, width, 3]."""
    turns = [{"from": "human", "value": "<video>"}, {"from": "gpt", "value": "A film."}]
    records = [clip | {"id": i, "conversations": turns} for i, clip in enumerate(clips)]
    (folder / "clips.json").write_text(json.dumps(records, default=str))
    out = folder / "data"
    options = ["--frames", FRAMES, "--side", SIDE, "--quality", 100, "--val-fraction", 0]
    phasor("prepare", "video", folder / "clips.json", "--out", out, *options)
    frames, ends = (read_records(out, "media", field) for field in ("frames", "frame_ends"))
    texts, media = (read_records(out, "train", field) for field in ("conversation", "media"))
    videos = {}
    for text, [medium] in zip(texts, media, strict=True):
        files = [bytes(frames[medium][a:b]) for a, b in pairwise([0, *ends[medium]])]
        images = [np.asarray(Image.open(io.BytesIO(file)).convert("L")) for file in files]
        videos[int(json.loads(bytes(text))["id"])] = np.stack(images).astype(float)
    return [videos[i] for i in range(len(clips))]


def every_frame(path, height, width):
    """The brightness of all frames, their timestamps, and the time at which the last one ends."""
    filters = f"showinfo=checksum=0,scale={width}:{height},format=rgb24"
    result = ffmpeg("-i", path, "-vf", filters, "-fps_mode", "passthrough", "-f", "rawvideo", "-")
    pattern = rb" pts_time:(\S+) +duration: *\S+ duration_time:(\S+)"
    times = np.array(re.findall(pattern, result.stderr), dtype=float)
    if path.suffix == ".avi":
        # Its first frame shows at 0, but FFmpeg's program adds the delay of the decoder.
        times[:, 0] -= times[0, 0]
    pixels = np.frombuffer(result.stdout, np.uint8).reshape(-1, height, width, 3)
    return pixels @ [0.299, 0.587, 0.114], times[:, 0], times[-1].sum()


def check_clips(phasor, folder, paths, bounds):
    clips = [{"video": path} | bound for path in paths for bound in ({}, bounds)]
    stored = iter(stored_videos(phasor, folder, clips))
    for path in paths:
        whole, part = next(stored), next(stored)
        frames, times, last = every_frame(path, *whole.shape[1:])
        for found, start, end in (whole, times[0], last), (part, bounds["start"], bounds["end"]):
            middles = start + (np.arange(FRAMES) + 0.5) * (end - start) / FRAMES
            on_show = np.searchsorted(times, middles + 1e-3) - 1
            errors = np.abs(found[:, None] - frames[None]).mean((2, 3))
            expected = errors[range(FRAMES), on_show]
            assert expected.max() < 2, path
            assert np.all(expected < errors.min(1) + 0.05), (path, on_show, errors.argmin(1))


def test_real_videos_give_the_frames_on_show(phasor, tmp_path):
    if not (OPENCV_DOC / "examples/data/tree.avi").exists():
        pytest.skip("no videos: install opencv-doc, or name its folder in OPENCV_DOC")
    # The header of tree.avi claims 444 frames, and it holds 68.
    paths = [OPENCV_DOC / "examples/data" / name for name in ("tree.avi", "Megamind.avi")]
    for name in "box.mp4", "cup.mp4":
        packed = OPENCV_DOC / f"opencv4/html/{name}.gz"
        (tmp_path / name).write_bytes(gzip.decompress(packed.read_bytes()))
        paths.append(tmp_path / name)
    check_clips(phasor, tmp_path, paths, {"start": 4.3, "end": 7.1})


def test_modern_codecs_and_a_cut_without_encoding(phasor, tmp_path):
    encoders = {
        "h264.mp4": ["libopenh264", "-g", 40],
        "fragments.mp4": ["libopenh264", "-g", 40, "-movflags", "frag_keyframe+empty_moov"],
        "vp9.webm": ["libvpx-vp9", "-deadline", "realtime", "-g", 40],
        "av1.mkv": ["libaom-av1", "-usage", "realtime", "-cpu-used", 8, "-g", 40],
    }
    outputs = [w for name, codec in encoders.items() for w in ("-c:v", *codec, tmp_path / name)]
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=96x64:rate=30000/1001:duration=8", *outputs)
    # It starts at an earlier key frame, and an edit list hides the frames before the cut.
    cut = ["-display_rotation", 90, "-ss", 2.1, "-i", tmp_path / "h264.mp4", "-c", "copy"]
    ffmpeg(*cut, tmp_path / "cut.mp4")
    paths = [tmp_path / name for name in (*encoders, "cut.mp4")]
    check_clips(phasor, tmp_path, paths, {"start": 3.05, "end": 5.5})
