"""The benchmark runs, and Phasor and PyTorch learn alike. Nothing here depends on a time."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest


def test_the_benchmark_reports_each_contender():
    options = "--layers 1 --heads 2 --width 16 --length 16 --rounds 1 --peers eager --json"
    command = [sys.executable, "-m", "tests.bench.step", *options.split()]
    results = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))["results"]
    assert list(results) == ["phasor", "eager"]
    (ours,), (theirs,) = results["phasor"]["rounds"], results["eager"]["rounds"]
    ratio = results["eager"]["phasor_speed_ratio"]["median"]
    assert ratio == pytest.approx(ours["tokens_per_second"] / theirs["tokens_per_second"])
    for measurement in (ours, theirs):  # Nothing predicts random tokens.
        assert measurement["last_loss"] == pytest.approx(math.log(50257), abs=0.1)
