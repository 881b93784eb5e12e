"""Runs each contender in a fresh process.

A child's peak memory starts from its parent's, so this module must not import torch.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tests.bench.case import (
    ANSWER_BYTES,
    IMAGE_CLASSES,
    LEARNING_RATE,
    QUESTION_BYTES,
    Case,
    Measurement,
)
from tests.reference.tokens import END_OF_TEXT, write_tokens

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PHASOR_PROGRAM", ROOT / "build/bin/phasor")).absolute()
TOKEN_FILE = "tokens.bin"
DOCUMENT_TOKENS = 1000
IMAGE_FOLDER = "images"

Result = TypeVar("Result")


def run(command: list[str | Path], threads: int) -> tuple[str, int]:
    """The stdout and the peak resident bytes of a command. Its failure ends the benchmark."""
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        child = subprocess.Popen(command, stdout=out, stderr=err, env=environment, cwd=ROOT)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode != 0:
            words = " ".join(map(str, command[:3]))
            sys.exit(f"{err.read()}error: `{words} ...` ended with status {child.returncode}")
        return out.read(), usage.ru_maxrss * 1024


def prepare_tokens(case: Case, folder: Path) -> None:
    """Random ones, enough that two ranks see no window twice."""
    needed = (case.warmup + case.steps + 1) * case.batch * case.length
    count = 2 * needed + 200 * DOCUMENT_TOKENS
    tokens = np.random.default_rng(0).integers(END_OF_TEXT, size=count, dtype=np.uint16)
    tokens[::DOCUMENT_TOKENS] = END_OF_TEXT
    write_tokens(folder / TOKEN_FILE, tokens)
    run([PROGRAM, "prepare", "text", folder / TOKEN_FILE, "--out", folder / "data"], 1)


def prepare_images(folder: Path) -> None:
    from tests.reference.photographs import write_class_folders  # Only images need Pillow.

    write_class_folders(folder / IMAGE_FOLDER, 2 * IMAGE_CLASSES, IMAGE_CLASSES)
    run(
        [
            PROGRAM,
            "prepare",
            "images",
            folder / IMAGE_FOLDER,
            "--val-fraction=0",
            "--out",
            folder / "data",
        ],
        1,
    )


def prepare_videos(case: Case, folder: Path) -> None:
    """Eight clips, each with a question and an answer of random letters."""
    from tests.reference.photographs import photograph

    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, 1000, dtype=np.uint8)
    words, records = letters.tobytes().decode(), []
    for clip in range(8):
        (folder / f"clip{clip}").mkdir()
        for frame in range(case.length):
            photograph(100 * clip + frame, 224, 224).save(folder / f"clip{clip}/{frame}.jpg")
        # The chat format adds two tokens to the question.
        question, answer = (
            words[clip:][: QUESTION_BYTES - 2],
            words[-ANSWER_BYTES - clip :][:ANSWER_BYTES],
        )
        turns = [{"from": "human", "value": f"<video>{question}"}, {"from": "gpt", "value": answer}]
        records.append({"video": f"clip{clip}", "conversations": turns})
    (folder / "talks.json").write_text(json.dumps(records))
    options = [f"--frames={case.length}", "--val-fraction=0"]
    run([PROGRAM, "prepare", "video", folder / "talks.json", *options, "--out", folder / "data"], 1)


@contextmanager
def prepared(case: Case) -> Iterator[Path]:
    """A scratch folder with the peer's files, and Phasor's shards of them."""
    with tempfile.TemporaryDirectory(prefix="phasor-bench-") as scratch:
        if case.has_images:
            prepare_images(Path(scratch))
        elif case.has_videos:
            prepare_videos(case, Path(scratch))
        else:
            prepare_tokens(case, Path(scratch))
        yield Path(scratch)


def task_settings(case: Case) -> dict[str, object]:
    layers = {} if case.preset.startswith("swin") else {"model.layers": case.layers}
    if case.has_images:
        return {"task": "image", "data.image_size": case.length, "eval.images": 0, **layers}
    if case.has_videos:
        tower = ROOT / "launch/configs/video/towers/siglip-base.toml"
        sizes = {"data.frames": case.length, "data.sequence_length": case.tokens_per_sample}
        return (
            {"task": "video", "model.tower_sizes": str(tower), "eval.records": 0} | sizes | layers
        )
    return {"task": "text", "data.sequence_length": case.length, "eval.tokens": 0, **layers}


def phasor_config(case: Case, changes: dict[str, object] | None) -> str:
    settings = {
        **task_settings(case),
        "data.path": "../data",
        "model.preset": case.preset,
        "model.heads": case.heads,
        "model.width": case.width,
        "encoding.name": case.encoding,
        "train.steps": case.warmup + case.steps,
        "train.global_batch": case.batch,
        "train.micro_batch": case.batch,
        "train.device": case.device,
        "train.precision": case.precision,
        "train.threads": case.threads,
        "train.workers": case.workers,
        "optimizer.lr": LEARNING_RATE,
        "schedule.name": "constant",
        "schedule.warmup_steps": 0,
        "log.every": 1,
        "checkpoint.every": 0,
        "checkpoint.final": False,
    } | (changes or {})
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def train_phasor(
    case: Case,
    folder: Path,
    changes: dict[str, object] | None = None,
    launcher: Sequence[str | Path] = (),
) -> tuple[list[dict[str, Any]], int]:
    """The lines of metrics.jsonl after the warm-up, and the peak memory of a rank."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        config, out = Path(scratch) / "bench.toml", Path(scratch) / "run"
        config.write_text(phasor_config(case, changes))
        _, peak = run([*launcher, PROGRAM, "train", config, "--out", out], case.threads)
        lines = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
        timed = [line for line in lines if "loss" in line and line["step"] > case.warmup]
        if case.device == "cuda" or launcher:
            peak = json.loads((out / "results.json").read_text())["peak_memory_bytes"]
    if len(timed) != case.steps:
        sys.exit(f"error: expected {case.steps} timed steps in metrics.jsonl, found {len(timed)}")
    return timed, peak


def measure_phasor(
    case: Case,
    folder: Path,
    changes: dict[str, object] | None = None,
    launcher: Sequence[str | Path] = (),
) -> Measurement:
    """Counts the tokens of one rank, which takes `case.batch` samples a step."""
    timed, peak = train_phasor(case, folder, changes, launcher)
    seconds = sum(line["step_seconds"] for line in timed)
    return Measurement(case.timed_tokens / seconds, peak, timed[-1]["loss"])


def measure_peer(
    mode: str, case: Case, folder: Path, launcher: Sequence[str | Path] = ()
) -> Measurement:
    peer = [*launcher, sys.executable, "-m", "tests.bench.peer", json.dumps(asdict(case))]
    out, _ = run(
        [*peer, folder / (IMAGE_FOLDER if case.has_images else TOKEN_FILE), mode], case.threads
    )
    return Measurement(**json.loads(out.splitlines()[-1]))


def interleave(contenders: dict[str, Callable[[], Result]], rounds: int) -> dict[str, list[Result]]:
    """Runs each once a round. The order turns, so a drift in the machine's speed favours nobody."""
    names = list(contenders)
    results: dict[str, list[Result]] = {name: [] for name in names}
    for index in range(rounds):
        first = index % len(names)
        for name in names[first:] + names[:first]:
            print(f"round {index + 1}/{rounds}: {name}", file=sys.stderr)
            results[name].append(contenders[name]())
    return results
