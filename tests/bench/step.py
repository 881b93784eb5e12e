"""Times a whole training step of `phasor train` beside PyTorch. See docs/benchmarks.md."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version

from tests.bench.case import PRESETS, VIDEO_PRESETS, Case, Measurement
from tests.bench.contenders import PROGRAM, interleave, measure_peer, measure_phasor, prepared, run
from tests.bench.report import as_text, summarize

PEERS = ("eager", "compile")
ENCODINGS = {  # Those that the peer has, by family. The first is the default.
    "gpt2": ["rope", "learned", "carope"],
    "vit": ["rope_mixed", "rope_axial", "learned"],
    "swin": ["rpb"],
    "video": ["vrope", "rope"],
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected at least 1, found {text}")
    return int(text)


def peer_list(text: str) -> list[str]:
    names = [] if text == "none" else list(dict.fromkeys(text.split(",")))
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"expected eager, compile, both or none, found {text}")
    return names


def parse_arguments(about: str | None = __doc__, **defaults: object) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=about)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--preset", choices=list(PRESETS | VIDEO_PRESETS), default="gpt2-tiny")
    for size in ("--layers", "--heads", "--width"):
        add(size, type=positive, help="overrides the preset")
    add("--length", type=positive, help="tokens (512), an image's side (224), or frames (4)")
    add("--batch", type=positive, help="samples per step (default: 4 texts, 16 images, 2 videos)")
    add("--encoding", help=f"with a peer, one of {ENCODINGS}")
    add("--precision", choices=["fp32", "bf16"], help="default: fp32 on cpu, bf16 on cuda")
    add("--threads", type=positive, help="default: all cores")
    add("--warmup", type=positive, help="untimed steps (default: 2 on cpu, 10 on cuda)")
    add("--steps", type=positive, help="timed steps (default: 5 on cpu, 30 on cuda)")
    add("--rounds", type=positive, default=3, help="processes per contender (default: 3)")
    add("--peers", type=peer_list, default=list(PEERS), help="eager,compile (default), or none")
    add("--json", action="store_true", help="print JSON, with every round")
    parser.set_defaults(**defaults)
    return parser.parse_args()


def make_case(arguments: argparse.Namespace) -> Case:
    cuda = arguments.device == "cuda"
    layers, heads, width = (PRESETS | VIDEO_PRESETS)[arguments.preset]
    family = "video" if arguments.preset in VIDEO_PRESETS else arguments.preset.split("-")[0]
    length, batch = {"gpt2": (512, 4), "video": (4, 2)}.get(family, (224, 16))
    if arguments.peers and arguments.encoding not in [None, *ENCODINGS[family]]:
        sys.exit(f"error: the peer has only {', '.join(ENCODINGS[family])}; add --peers none")
    if family == "swin" and (arguments.layers or arguments.heads or arguments.width):
        sys.exit("error: the peer's Swin is timm's, which has only the preset's sizes")
    return Case(
        device=arguments.device,
        precision=arguments.precision or ("bf16" if cuda else "fp32"),
        threads=arguments.threads or len(os.sched_getaffinity(0)),
        preset=arguments.preset,
        layers=arguments.layers or layers,
        heads=arguments.heads or heads,
        width=arguments.width or width,
        encoding=arguments.encoding or ENCODINGS[family][0],
        length=arguments.length or length,
        batch=arguments.batch or batch,
        warmup=arguments.warmup or (10 if cuda else 2),
        steps=arguments.steps or (30 if cuda else 5),
    )


def run_rounds(case: Case, peers: list[str], rounds: int) -> dict[str, list[Measurement]]:
    with prepared(case) as folder:
        if "compile" in peers:
            print("filling torch.compile's cache", file=sys.stderr)
            measure_peer("compile", replace(case, warmup=1, steps=1), folder)
        contenders: dict[str, Callable[[], Measurement]]
        contenders = {"phasor": partial(measure_phasor, case, folder)}
        contenders |= {name: partial(measure_peer, name, case, folder) for name in peers}
        return interleave(contenders, rounds)


def main() -> None:
    arguments = parse_arguments()
    case = make_case(arguments)
    if not PROGRAM.is_file():
        sys.exit(f"error: {PROGRAM}: no such program; use ./run bench, or set PHASOR_PROGRAM")
    versions = {
        "phasor": run([PROGRAM, "--version"], case.threads)[0].strip(),
        "torch": f"torch {version('torch')}",
    }
    results = run_rounds(case, arguments.peers, arguments.rounds)
    summaries = {name: summarize(rounds, results["phasor"]) for name, rounds in results.items()}
    if arguments.json:
        figures = {name: asdict(summary) for name, summary in summaries.items()}
        print(json.dumps({"case": asdict(case), "versions": versions, "results": figures}))
    else:
        print(as_text(case, versions, summaries))


if __name__ == "__main__":
    main()
