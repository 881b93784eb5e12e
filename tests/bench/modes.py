"""What exact mode, recomputing, and bf16 or on a GPU graphs do to one rank, beside a plain run."""

from functools import partial

from tests.bench.contenders import interleave, measure_phasor, prepared
from tests.bench.report import Spread, ratio, show, table
from tests.bench.step import make_case, parse_arguments

MODES: dict[str, dict[str, object]] = {
    "plain": {},
    "train.exact": {"train.exact": True},
    "train.recompute": {"train.recompute": True},
}


def main() -> None:
    arguments = parse_arguments(__doc__)
    case = make_case(arguments)
    modes = dict(MODES)
    if case.device == "cuda":
        modes["train.graphs"] = {"train.graphs": True}
    else:
        modes["bf16"] = {"train.precision": "bf16"}
    with prepared(case) as folder:
        results = interleave(
            {name: partial(measure_phasor, case, folder, keys) for name, keys in modes.items()},
            arguments.rounds,
        )
    speeds = {name: [run.tokens_per_second for run in runs] for name, runs in results.items()}
    rows = [["", "Tokens/s", "Of plain", "Peak GiB"]]
    for name, own in speeds.items():
        peak = max(run.peak_memory_bytes for run in results[name]) / 2**30
        share = ratio(own, speeds["plain"]).text(".2f")
        rows.append([name, Spread.of(own).text(",.0f"), share, f"{peak:.2f}"])
    show(arguments.json, {"case": case, "results": results}, table(rows))


if __name__ == "__main__":
    main()
