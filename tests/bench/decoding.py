"""Greedy decoding with a KV cache, beside transformers' `generate`. The prompts are not timed."""

import argparse
import json
import os
import random
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from tests.bench.contenders import PROGRAM, interleave, run, tuned_allocator
from tests.bench.report import Spread, ratio, table

MODEL = "HuggingFaceTB/SmolLM2-135M"
PROMPT_TOKENS, NEW_TOKENS = 64, 65


def compare(folder: Path, batch: int, arguments: argparse.Namespace) -> list[str]:
    draws, prompts = random.Random(0), folder / "prompts.json"
    prompts.write_text(
        json.dumps([draws.sample(range(1000, 20000), PROMPT_TOKENS) for _ in range(batch)])
    )

    def measure(*command: str | Path) -> Any:
        return json.loads(run([*command, prompts, str(NEW_TOKENS)], arguments.threads).out)

    peer = [*tuned_allocator("cpu"), sys.executable, "-m", "tests.bench.decoding_peer", MODEL]
    contenders = {
        "Phasor": partial(measure, PROGRAM.with_name("phasor_decode_tool"), folder / "model"),
        "transformers": partial(measure, *peer),
    }
    ours, theirs = interleave(dict(contenders), arguments.rounds).values()
    speeds = [[batch * (NEW_TOKENS - 1) / one["seconds"] for one in own] for own in (ours, theirs)]
    same = sum(a == b for a, b in zip(ours[0]["ids"], theirs[0]["ids"], strict=True))
    rates = [Spread.of(own).text(".1f") for own in speeds]
    return [str(batch), *rates, ratio(*speeds).text(".2f"), f"{same} of {batch}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    rows = [["Sequences", "Phasor, tokens/s", "transformers", "Speed-up", "Same tokens"]]
    with tempfile.TemporaryDirectory() as name:
        run([PROGRAM, "import", f"hf:{MODEL}", "--out", Path(name, "model")], arguments.threads)
        rows += [compare(Path(name), batch, arguments) for batch in arguments.batches]
    print(table(rows))


if __name__ == "__main__":
    main()
