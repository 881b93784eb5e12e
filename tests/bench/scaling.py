"""Two CPU ranks of one core each, with data parallelism, sharded weights or context ranks."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean

from tests.bench.case import Case, Measurement
from tests.bench.contenders import interleave, measure_peer, measure_phasor, prepared
from tests.bench.report import Spread, ratio, show, table
from tests.bench.step import make_case, make_parser

MPIRUN = [
    "mpirun",
    "-n",
    "2",
    "--bind-to",
    "core",
    "--mca",
    "pml",
    "ob1",
    "--mca",
    "btl",
    "self,sm",
]

Measure = Callable[..., Measurement]


def apart(measure: Measure) -> float:
    """Tokens/s per core of two runs at the same time."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(measure, launcher=["taskset", "-c", str(core)]) for core in cores]
    return mean(run.result().tokens_per_second for run in runs)


def together(measure: Measure) -> float:
    return measure(launcher=MPIRUN).tokens_per_second


def on_two_ranks(case: Case, folder: Path, context_ranks: int = 1) -> float:
    changes: dict[str, object] = {
        "train.global_batch": 2 * case.batch,
        "train.context_ranks": context_ranks,
    }
    return together(partial(measure_phasor, case, folder, changes))


def comparisons(layout: str, case: Case, folder: Path) -> list[dict[str, Callable[[], float]]]:
    """Pairs of contenders, of which the first is divided by the second."""
    plain = {"Phasor, two ranks": partial(on_two_ranks, case, folder)}
    alone = {"Phasor, apart": partial(apart, partial(measure_phasor, case, folder))}
    if layout == "context":
        return [{"Phasor, two context ranks": partial(on_two_ranks, case, folder, 2), **alone}]
    if layout == "data":
        peer = partial(measure_peer, "eager", case, folder)
        ddp = {"PyTorch DDP": partial(together, peer), "PyTorch, apart": partial(apart, peer)}
        return [{**plain, **alone}, {**ddp}]
    sharded = replace(case, shards_weights=True)
    ours = {"Phasor, sharded weights": partial(on_two_ranks, sharded, folder)}
    peers = [
        {f"FSDP2, {mode}": partial(together, partial(measure_peer, mode, sharded, folder))}
        for mode in ("eager", "tuned")
    ]
    return [{**ours, **other} for other in (plain, *peers)]


def main() -> None:
    parser = make_parser(__doc__, threads=1, warmup=1, steps=3)
    parser.add_argument("--layout", choices=["data", "weights", "context"], default="data")
    arguments = parser.parse_args()
    case = make_case(arguments)
    with prepared(case) as folder:
        pairs = comparisons(arguments.layout, case, folder)
        contenders = {name: measure for pair in pairs for name, measure in pair.items()}
        speeds = interleave(contenders, arguments.rounds)
    rows = [["", "Tokens/s per core", "Beside", "Tokens/s per core", "Ratio"]]
    for first, second in pairs:
        ours, theirs = (Spread.of(speeds[name]).text(",.0f") for name in (first, second))
        rows.append([first, ours, second, theirs, ratio(speeds[first], speeds[second]).text(".2f")])
    show(arguments.json, {"case": case, "tokens_per_second": speeds}, table(rows))


if __name__ == "__main__":
    main()
