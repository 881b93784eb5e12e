"""Runs each contender in a fresh process.

A child's peak memory starts from its parent's, so this module must not import torch.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tests.bench.case import (
    ANSWER_BYTES,
    IMAGE_CLASSES,
    LEARNING_RATE,
    MASK_CLASSES,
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
# One heap of huge pages, which never shrinks.
MALLOC_TUNABLES = ("mmap_max=0", f"trim_threshold={2**40}", f"top_pad={2**26}", "hugetlb=1")

Result = TypeVar("Result")


@dataclass(frozen=True)
class Finished:
    out: str
    peak_memory_bytes: int
    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Trained:
    lines: list[dict[str, Any]]  # Of metrics.jsonl, after the warm-up.
    peak_memory_bytes: int  # Of a rank.
    launch_seconds: float


def environment_for(threads: int) -> dict[str, str]:
    modules = os.pathsep.join(filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")]))
    own = {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads), "PYTHONPATH": modules}
    # torch.compile crashes on code that it has cached for vectors of another width.
    if capability := os.environ.get("ATEN_CPU_CAPABILITY"):
        own["TORCHINDUCTOR_CACHE_DIR"] = str(ROOT / "build/cache/inductor" / capability)
    return os.environ | own


def run(command: list[str | Path], threads: int) -> Finished:
    """A command's failure ends the benchmark."""
    environment = environment_for(threads)
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        child = subprocess.Popen(command, stdout=out, stderr=err, env=environment, cwd=ROOT)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode != 0:
            words = " ".join(map(str, command[:3]))
            sys.exit(f"{err.read()}error: `{words} ...` ended with status {child.returncode}")
        return Finished(
            out.read(), usage.ru_maxrss * 1024, seconds, usage.ru_utime + usage.ru_stime
        )


def prepare_tokens(case: Case, folder: Path) -> None:
    """Random ones, enough that two ranks see no window twice."""
    needed = (case.warmup + case.steps + 1) * case.batch * case.length
    count = 2 * needed + 200 * DOCUMENT_TOKENS
    random, source = np.random.default_rng(0), folder / TOKEN_FILE
    if case.has_bytes:
        tokens = random.integers(ord(" "), ord("~") + 1, count, dtype=np.uint16)
        source = folder / "letters.txt"
        source.write_bytes(tokens.astype(np.uint8).tobytes())
    else:
        tokens = random.integers(END_OF_TEXT, size=count, dtype=np.uint16)
        tokens[::DOCUMENT_TOKENS] = END_OF_TEXT
    write_tokens(folder / TOKEN_FILE, tokens)
    run([PROGRAM, "prepare", "text", source, "--out", folder / "data"], 1)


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


def prepare_masks(case: Case, folder: Path) -> None:
    from tests.reference.photographs import write_scenes

    images, masks = folder / IMAGE_FOLDER, folder / "masks"
    write_scenes(images, masks, [(case.length, case.length)] * 16, MASK_CLASSES)
    options = [f"--labels=1-{MASK_CLASSES}", "--val-fraction=0"]
    run([PROGRAM, "prepare", "ade20k", images, masks, *options, "--out", folder / "data"], 1)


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
        if case.head:
            prepare_masks(case, Path(scratch))
        elif case.has_images:
            prepare_images(Path(scratch))
        elif case.has_videos:
            prepare_videos(case, Path(scratch))
        else:
            prepare_tokens(case, Path(scratch))
        yield Path(scratch)


def task_settings(case: Case) -> dict[str, object]:
    layers = {} if case.preset.startswith("swin") else {"model.layers": case.layers}
    if case.head:
        # Whole images, so that they have as many classes as the peer's.
        sizes = {"data.image_size": case.length, "augment.scale": [1, 1]}
        return {"task": "segment", "model.head": case.head, "eval.images": 0} | sizes
    if case.has_images:
        return {"task": "image", "data.image_size": case.length, "eval.images": 0, **layers}
    if case.has_videos:
        tower = ROOT / "launch/configs/video/towers/siglip-base.toml"
        sizes = {"data.frames": case.length, "data.sequence_length": case.tokens_per_sample}
        parts = {"model.tower_sizes": str(tower), "train.frozen": ["tower"]}
        return {"task": "video", "eval.records": 0} | parts | sizes | layers
    return {"task": "text", "data.sequence_length": case.length, "eval.tokens": 0, **layers}


def phasor_config(case: Case, changes: dict[str, object] | None) -> str:
    settings = {
        **task_settings(case),
        "data.path": "../data",
        "model.preset": "gpt2-tiny" if case.has_bytes else case.preset,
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
        "train.shard": "weights" if case.shards_weights else "none",
        "optimizer.lr": LEARNING_RATE,
        "schedule.name": "constant",
        "schedule.warmup_steps": 0,
        "log.every": 1,
        "checkpoint.every": 0,
        "checkpoint.final": False,
    } | (changes or {})
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def train_command(
    case: Case, folder: Path, changes: dict[str, object] | None = None
) -> tuple[list[str | Path], Path]:
    """With the run's folder, which is a new one."""
    scratch = Path(tempfile.mkdtemp(dir=folder))
    (scratch / "bench.toml").write_text(phasor_config(case, changes))
    return [PROGRAM, "train", scratch / "bench.toml", "--out", scratch / "run"], scratch / "run"


def train_phasor(
    case: Case,
    folder: Path,
    changes: dict[str, object] | None = None,
    launcher: Sequence[str | Path] = (),
) -> Trained:
    command, out = train_command(case, folder, changes)
    launched = time.time()
    peak = run([*launcher, *command], case.threads).peak_memory_bytes
    log = out / "metrics.jsonl"
    lines = [line for line in map(json.loads, log.read_text().splitlines()) if "loss" in line]
    # The log was last written after the last step. What passes between steps counts as launch.
    launch = log.stat().st_mtime - launched - sum(line["step_seconds"] for line in lines)
    if case.device == "cuda" or launcher:
        peak = json.loads((out / "results.json").read_text())["peak_memory_bytes"]
    shutil.rmtree(out)
    timed = [line for line in lines if line["step"] > case.warmup]
    if len(timed) != case.steps:
        sys.exit(f"error: expected {case.steps} timed steps in metrics.jsonl, found {len(timed)}")
    return Trained(timed, peak, launch)


def profile_phasor(
    case: Case, folder: Path, changes: dict[str, object] | None = None
) -> dict[str, Any]:
    """What `phasor train --profile` finds in a third as many steps."""
    short = replace(case, warmup=1, steps=case.steps // 3 or 1)
    command, _ = train_command(short, folder, changes)
    out = run([*command, f"--profile-steps={short.steps}", "--json"], case.threads).out
    return dict(json.loads(out)["profile"])


def measure_phasor(
    case: Case,
    folder: Path,
    changes: dict[str, object] | None = None,
    launcher: Sequence[str | Path] = (),
) -> Measurement:
    """Counts the tokens of one rank, which takes `case.batch` samples a step."""
    trained = train_phasor(case, folder, changes, launcher)
    speed = case.timed_tokens / sum(line["step_seconds"] for line in trained.lines)
    loss = trained.lines[-1]["loss"]
    return Measurement(speed, trained.peak_memory_bytes, loss, trained.launch_seconds)


def tuned_allocator(device: str) -> list[str]:
    """The words that start a command with it."""
    if device == "cuda":
        return ["env", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"]
    return ["env", "GLIBC_TUNABLES=" + ":".join(f"glibc.malloc.{key}" for key in MALLOC_TUNABLES)]


def measure_peer(
    mode: str, case: Case, folder: Path, launcher: Sequence[str | Path] = ()
) -> Measurement:
    if mode == "tuned":
        return measure_peer("compile", case, folder, [*launcher, *tuned_allocator(case.device)])
    peer = [*launcher, sys.executable, "-m", "tests.bench.peer", json.dumps(asdict(case))]
    data = folder / (IMAGE_FOLDER if case.has_images else TOKEN_FILE)
    return Measurement(**json.loads(run([*peer, data, mode], case.threads).out.splitlines()[-1]))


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
