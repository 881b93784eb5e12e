"""The planned memory beside the measured peak, for each task's training and evaluation."""

import argparse
import json
import tempfile
from pathlib import Path

from tests.bench.contenders import PROGRAM, run

CONFIGS = {"text": "demo", "image": "demo-images"}

GPT = "model.layers=4 model.heads=4 model.width=256"
VIT = "model.layers=4 model.heads=4 model.width=192 model.patch_size=16 data.image_size=224"
VIDEO = "model.width=256 model.heads=4 data.sequence_length=512 tower.data.image_size=64"
DENSE = "model.width=96 model.heads=3 model.patch_size=16 data.image_size=384"
# By name: the task, the keys of the run, and the keys of `phasor eval`.
CASES = {
    "text, large micro-batch": (
        "text",
        f"{GPT} data.sequence_length=512 train.global_batch=16 train.micro_batch=16",
        "eval.lengths=[16384] eval.tokens=16384",
    ),
    "text, long evaluation": (
        "text",
        f"{GPT} encoding.name=alibi train.global_batch=2 eval.lengths=[16384] eval.tokens=16384",
        "eval.lengths=[512] eval.tokens=16384 train.micro_batch=256",
    ),
    "text, large model": (
        "text",
        "model.layers=4 model.heads=8 model.width=1024 train.global_batch=2 eval.lengths=[]",
        "",
    ),
    "images, batch of 4,096": (
        "image",
        "data.image_size=224 model.patch_size=112 train.global_batch=4096 train.micro_batch=32",
        "eval.resolutions=[1792] train.micro_batch=4096",
    ),
    "images, large micro-batch": (
        "image",
        f"{VIT} train.global_batch=64 train.micro_batch=64",
        "eval.resolutions=[768] eval.images=2",
    ),
    "images, attention at 4,096 patches": (
        "image",
        "eval.resolutions=[256] eval.images=2",
        "eval.resolutions=[320]",
    ),
    "video, large micro-batch": (
        "video",
        f"{VIDEO} train.global_batch=64 train.micro_batch=64",
        "eval.record_frames=[16] train.micro_batch=256",
    ),
    "video, batch of 512": (
        "video",
        "tower.data.image_size=224 tower.model.patch_size=56 train.global_batch=512",
        "eval.record_frames=[16]",
    ),
    "UperNet": (
        "segment",
        f"{DENSE} upernet.width=128 train.global_batch=8 eval.images=2",
        "eval.resolutions=[1024] eval.stride=0",
    ),
    "Mask2Former": (
        "segment",
        f"{DENSE} model.head=mask2former mask2former.width=128 mask2former.queries=100 "
        "train.global_batch=8 eval.images=2",
        "eval.resolutions=[1024] eval.stride=0",
    ),
    "DINO": (
        "detect",
        f"{DENSE} dino.width=128 dino.queries=300 train.global_batch=4 eval.images=2",
        "eval.resolutions=[1024]",
    ),
}


def compare(*arguments: str | Path, keys: str) -> str:
    settings = [f"--set={key}" for key in f"{keys} train.device=cpu train.threads=1".split()]
    command = [PROGRAM, *arguments, *settings]
    plan = json.loads(run([*command, "--dry-run", "--json"], 1).out)["memory_bytes"]
    peak = run(command, 1).peak_memory_bytes
    return f"{plan / 2**20:,.0f} / {peak / 2**20:,.0f} = {plan / peak:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the cases whose names hold this text")
    only = parser.parse_args().only
    print("| Planned / measured MiB | `train` | `eval` |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        for number, (title, (task, training, evaluation)) in enumerate(CASES.items()):
            if only not in title:
                continue
            data, out = Path(name, task), Path(name, str(number))
            sizes = ["--samples", "2000" if task == "text" else "400"]
            sizes += ["--frames", "16"] if task == "video" else []
            run([PROGRAM, "prepare", "synthetic", "--task", task, *sizes, "--out", data], 1)
            # The third step has the loader's queue full, and a snapshot beside it.
            keys = f"data.path={data} train.steps=3 checkpoint.every=2 {training}"
            trained = compare("train", CONFIGS.get(task, f"demo-{task}"), "--out", out, keys=keys)
            scored = compare("eval", out, keys=evaluation)
            print(f"| {title} | {trained} | {scored} |", flush=True)


if __name__ == "__main__":
    main()
