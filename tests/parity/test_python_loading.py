"""The folders that phasor_torch reads, the changes that it takes, and what it refuses."""

import json
import shutil

import pytest
import torch

import phasor_torch
from tests.parity.conftest import SMALL_RUN
from tests.parity.program import as_toml

LAST = "checkpoints/step-00000002"


@pytest.fixture(scope="module")
def run(phasor, byte_data, tmp_path_factory):
    """Frozen weights, LoRA adapters and their EMA, in a checkpoint sharded over two ranks."""
    folder = tmp_path_factory.mktemp("sharded")
    settings = SMALL_RUN | {
        "data.path": str(byte_data),
        "model.preset": "llama-tiny",
        "encoding.name": "rope+carope",
        "lora.rank": 3,
        "train.steps": 2,
        "train.shard": "gradients",
        "optimizer.lr": 0.05,
        "optimizer.average": 0.5,
        "schedule.warmup_steps": 0,
        "checkpoint.every": 1,
    }
    config = folder / "run.toml"
    config.write_text(as_toml(settings))
    phasor("train", config, "--out", folder / "run", ranks=2)
    return folder / "run"


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run / LAST, tmp_path / "copy")


def edit(folder, file, old, new):
    """As if Phasor had written it so, but for the checksums."""
    text = (folder / file).read_text()
    assert old in text
    (folder / file).write_text(text.replace(old, new, 1))
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["files"]["config.toml"]["bytes"] = (folder / "config.toml").stat().st_size
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_frozen_weights_that_ranks_have_sharded_are_joined(phasor, run):
    config, other = run.parent / "run.toml", run.parent / "stage3"
    phasor("train", config, "--out", other, "--set=train.shard=weights", ranks=2)
    assert len(list((other / LAST).glob("frozen-*"))) == 2
    torch.testing.assert_close(*(phasor_torch.load(own).state_dict() for own in (other, run)))


def test_sharded_ema_weights_with_changed_options_give_the_same_logits(run, logits_of):
    groups = json.loads((run / LAST / "manifest.json").read_text())["groups"]
    assert any(len(tensor["pieces"]) > 1 for tensor in groups["average"].values())
    changes = {"model.weights": "averaged", "encoding.rope.scaling": "ntk"}
    changes |= {"encoding.rope.factor": 4}
    options = [f"--set={key}={value}" for key, value in changes.items()]
    ids, expected = logits_of(run, "Longer than the samples of training. " * 3, *options)
    model = phasor_torch.load(run, changes)
    assert not model.training
    torch.testing.assert_close(model(ids[None])[0], expected, atol=1e-5, rtol=0)
    for fewer in ({}, {"model.weights": "averaged"}):
        assert (phasor_torch.load(run, fewer)(ids[None])[0] - expected).abs().max() > 1e-3


def test_a_run_gives_its_latest_whole_checkpoint(run, tmp_path):
    shutil.copytree(run, tmp_path / "run")
    (tmp_path / "run/checkpoints/step-00000003.partial").mkdir()
    for path in ("", "checkpoints", LAST):
        assert phasor_torch.load(str(tmp_path / "run" / path)).folder == tmp_path / "run" / LAST


def test_the_optimizers_files_are_not_needed(copy):
    for file in [*copy.glob("adam_*"), *copy.glob("average*"), copy / "state.json"]:
        file.unlink()
    phasor_torch.load(copy)


def test_loading_in_bf16_leaves_the_encoding_in_fp32(run):
    found = phasor_torch.load(run, dtype=torch.bfloat16).state_dict()
    for name, weight in phasor_torch.load(run).state_dict().items():
        expected = weight if name.startswith("encoding.") else weight.bfloat16()
        torch.testing.assert_close(found[name], expected, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("manifest.json", '"version": 1', '"version": 2', "version 2 of phasor-checkpoint"),
        ("manifest.json", "phasor-checkpoint", "phasor-shards", 'found "phasor-shards"'),
        ("manifest.json", '"average":', '"other":', 'model.weights = "averaged" is not stored'),
        ("config.toml", 'task = "text"', 'task = "video"', 'task = "video" is not served'),
        ("config.toml", "llama-tiny", "mamba-tiny", 'model.preset = "mamba-tiny" is not a model'),
        ("config.toml", "rope+carope", "rope+mine", '"mine", which is not built in; give it'),
        ("config.toml", "[model]", "[model]\nexperts = 8", "model.experts = 8 is not a setting"),
        ("config.toml", "[encoding.rope]", "[encoding.rope]\nphase = 1", "rope.phase = 1 is not"),
        ("config.toml", '"geometric"', '"random"', "is not one of geometric, linear"),
        ("config.toml", "rank = 3", "rank = 0", "lora_a is .3, 64. there, and absent"),
    ],
)
def test_what_it_does_not_know_is_refused_by_name(copy, file, old, new, message):
    edit(copy, file, old, new)
    with pytest.raises(ValueError, match=message):
        phasor_torch.load(copy, {"model.weights": "averaged"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.layers": 1}, "model.layers = 1 cannot be changed"),
        ({"encoding.name": "rope"}, "cannot be changed"),
        ({"encoding.carope.base": 50}, "base = 50 is fixed by training"),
        ({"encoding.base": 50}, "encoding.base = 50 is not a setting"),
        ({"eval.crop_ratio": 1}, "eval.crop_ratio = 1 is not a setting"),
        ({"encoding.rope.factor": 2}, "has no effect without a scaling"),
        ({"encoding.rope.scaling": "ntk"}, "has no effect without a factor above 1"),
        ({"encoding.rope.beta_fast": 8}, 'has no effect without scaling = "yarn"'),
        ({"encoding.rope.original_length": 8}, "has no effect without scaling"),
        (
            {"encoding.rope.scaling": "yarn", "encoding.rope.factor": 2},
            "original_length is required for yarn",
        ),
        ({"encoding.rope.base": "large"}, "is not a number"),
        ({"encoding.rope.layers": [2]}, "must lie between 0 and 1"),
    ],
)
def test_a_change_that_phasor_refuses_is_refused(run, changes, message):
    with pytest.raises(ValueError, match=message):
        phasor_torch.load(run, changes)


def test_a_stored_scaling_without_a_factor_is_plain_rope(run, copy):
    edit(copy, "config.toml", 'scaling = "none"', 'scaling = "yarn"\noriginal_length = 8')
    ids = torch.arange(30)[None]
    torch.testing.assert_close(phasor_torch.load(copy)(ids), phasor_torch.load(run)(ids))


def test_a_file_that_was_cut_short_is_refused(copy):
    file = copy / "frozen.safetensors"
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(ValueError, match="frozen.safetensors: damaged"):
        phasor_torch.load(copy)


def test_other_folders_are_named_for_what_they_are(tmp_path):
    with pytest.raises(FileNotFoundError, match="no such run"):
        phasor_torch.load(tmp_path / "missing")
    with pytest.raises(ValueError, match="expected a checkpoint"):
        phasor_torch.load(tmp_path)
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(ValueError, match="phasor import"):
        phasor_torch.load(tmp_path)
