"""The report's statistics against SciPy's, and its CSV files as Python reads them."""

import csv
import json

import numpy as np
import pytest
from scipy import stats


def write_run(folder, encoding, seed, perplexity):
    folder.mkdir()
    (folder / "config.toml").write_text(f"seed = {seed}\nencoding.name = {json.dumps(encoding)}\n")
    facts = {"format": "phasor-run", "version": 1, "plan": {"steps": 9}}
    (folder / "run.json").write_text(json.dumps(facts))
    scores = {"lengths": {"8": {"perplexity": perplexity, "tokens": 5}}}
    results = {"status": "done", "step": 9, "eval_step": 9, "eval": scores}
    (folder / "results.json").write_text(json.dumps(results))


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 10, 31, 100])
def test_intervals_equal_those_of_scipy(phasor, tmp_path, seeds):
    odd_name = 'a,"b"\nc'
    base, other = 20 + np.random.default_rng(seeds).normal(size=(2, seeds))
    for seed in range(seeds):
        write_run(tmp_path / f"base{seed}", "rope", seed, base[seed])
        write_run(tmp_path / f"other{seed}", odd_name, seed, other[seed])
    phasor("report", tmp_path, "--baseline", "rope")

    with (tmp_path / "summary.csv").open(newline="") as file:
        row = {row["arm"]: row for row in csv.DictReader(file)}[odd_name]
    found = [float(row[column]) for column in ("mean", "deviation", "low", "high")]
    interval = stats.ttest_rel(other, base).confidence_interval(0.95)
    assert found == pytest.approx([other.mean(), other.std(ddof=1), *interval], rel=1e-8)
    with (tmp_path / "results.csv").open(newline="") as file:
        values = [float(row["perplexity@8"]) for row in csv.DictReader(file)]
    assert sorted(values) == sorted([*base, *other])
