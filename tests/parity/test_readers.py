"""Other tools' own readers on the files of a run."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader


def test_safetensors_reads_every_group_of_a_bf16_run_as_fp32(train):
    run = train({"encoding.name": "carope", "train.precision": "bf16"})
    checkpoint = run / "checkpoints/step-00000010"
    groups = json.loads((checkpoint / "manifest.json").read_text())["groups"]
    assert set(groups) == {"model", "adam_mean", "adam_variance"}
    shapes = []
    for group in groups:
        tensors = load_file(checkpoint / f"{group}.safetensors")
        assert {tensor.dtype for tensor in tensors.values()} == {torch.float32}
        shapes.append({name: tensor.shape for name, tensor in tensors.items()})
    assert shapes[0]["embedding.weight"] == (257, 64)
    assert shapes[0] == shapes[1] == shapes[2]


def test_tensorboard_sees_each_step_once_after_a_resume(train):
    settings = {"checkpoint.every": 6, "eval.every": 4, "eval.tokens": 200}
    run = train(settings)
    watching = EventAccumulator(str(run / "tensorboard")).Reload()
    shutil.rmtree(run / "checkpoints/step-00000010")
    (run / "results.json").unlink()
    train(settings)

    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    losses = [line["loss"] for line in lines if "loss" in line]
    for reader in (watching, EventAccumulator(str(run / "tensorboard"))):
        scalars = reader.Reload().Scalars("train/loss")
        assert [scalar.step for scalar in scalars] == list(range(1, 11))
        assert [scalar.value for scalar in scalars] == pytest.approx(losses)
        evaluations = reader.Scalars("eval/lengths/48/perplexity")
        assert [scalar.step for scalar in evaluations] == [4, 8, 10]

    files = sorted((run / "tensorboard").iterdir())
    assert len(files) == 2
    events = [event for file in files for event in LegacyEventFileLoader(str(file)).Load()]
    steps = [e.step for e in events for value in e.summary.value if value.tag == "train/loss"]
    assert steps == list(range(1, 11))
