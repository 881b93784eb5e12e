"""What an encoding costs: its step beside that of plain RoPE."""

from dataclasses import replace
from functools import partial

from tests.bench.contenders import interleave, measure_phasor, prepared
from tests.bench.report import Spread, ratio, table
from tests.bench.step import make_case, parse_arguments


def main() -> None:
    arguments = parse_arguments(__doc__, preset="smollm2-135m", peers=[])
    case = make_case(arguments)
    with prepared(case) as folder:
        cases = {name: replace(case, encoding=name) for name in ("rope", case.encoding)}
        results = interleave(
            {name: partial(measure_phasor, own, folder) for name, own in cases.items()},
            arguments.rounds,
        )
    speeds = {name: [run.tokens_per_second for run in runs] for name, runs in results.items()}
    rows = [
        [name, Spread.of(own).text(",.1f"), ratio(own, speeds["rope"]).text(".3f")]
        for name, own in speeds.items()
    ]
    print(table([["", "Tokens/s", "Of rope"], *rows]))


if __name__ == "__main__":
    main()
