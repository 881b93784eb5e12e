"""Optimizer steps of `phasor train` against the same steps in PyTorch."""

import json
import math

import pytest
import torch
from safetensors.torch import load_file

import phasor_torch
from tests.parity.conftest import SMALL_RUN
from tests.parity.corpus import read_split
from tests.reference.optimizer import make_optimizer

STEPS, WARMUP, BATCH, LENGTH, LR = 10, 3, 6, 48, 2e-3
TOLERANCE = 1e-4


def learning_rate(step, schedule):
    if step <= WARMUP:
        return LR * step / WARMUP
    t = (step - WARMUP) / (STEPS - WARMUP)
    left = {"cosine": (1 + math.cos(math.pi * t)) / 2, "linear": 1 - t, "constant": 1}[schedule]
    return LR * (0.1 + 0.9 * left)


def train_in_pytorch(model, stream, schedule):
    """Returns the loss, learning rate and gradient norm of each step."""
    optimizer = make_optimizer(model, LR, fused=False)
    inputs = stream[: STEPS * BATCH * LENGTH].view(STEPS, BATCH, LENGTH)
    targets = stream[1 : STEPS * BATCH * LENGTH + 1].view(STEPS, BATCH, LENGTH)
    lines = []
    for step in range(1, STEPS + 1):
        lr = learning_rate(step, schedule)
        for group in optimizer.param_groups:
            group["lr"] = lr
        optimizer.zero_grad()
        logits = model(inputs[step - 1])
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets[step - 1].flatten())
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        lines.append({"loss": loss.item(), "lr": lr, "grad_norm": norm.item()})
    return lines


@pytest.mark.parametrize(
    ("encoding", "schedule", "ranks", "micro_batch"),
    [
        ({"name": "learned"}, "cosine", 1, 6),
        ({"name": "rope"}, "cosine", 1, 6),
        ({"name": "carope"}, "cosine", 1, 6),
        ({"name": "rope", "pairing": "halves"}, "linear", 1, 4),
        ({"name": "carope"}, "constant", 2, 2),
    ],
)
def test_ten_steps_follow_pytorch(train, byte_data, encoding, schedule, ranks, micro_batch):
    settings = {f"encoding.{key}": value for key, value in encoding.items()} | {
        "data.sequence_length": LENGTH,
        "train.steps": STEPS,
        "train.global_batch": BATCH,
        "train.micro_batch": micro_batch,
        "train.shuffle": False,
        "optimizer.lr": LR,
        "schedule.name": schedule,
        "schedule.warmup_steps": WARMUP,
        "checkpoint.initial": True,
    }
    run = train(settings, ranks)
    first, last = (
        load_file(run / f"checkpoints/step-{step:08}/model.safetensors") for step in (0, STEPS)
    )
    # Not loaded, so that no default comes from the config that Phasor wrote.
    model = phasor_torch.build(SMALL_RUN | settings, 257)
    model.load_state_dict(first)
    expected = train_in_pytorch(model, read_split(byte_data, "train"), schedule)
    assert max(line["grad_norm"] for line in expected) > 1, "clipping never acted"

    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    for ours, theirs in zip(lines, expected, strict=True):
        assert ours["loss"] == pytest.approx(theirs["loss"], abs=TOLERANCE)
        assert ours["grad_norm"] == pytest.approx(theirs["grad_norm"], rel=TOLERANCE)
        assert ours["lr"] == pytest.approx(theirs["lr"])
    torch.testing.assert_close(last, dict(model.state_dict()), atol=TOLERANCE, rtol=0)
    for name, weight in last.items():
        assert (weight - first[name]).abs().max() > 10 * TOLERANCE, f"{name} hardly moved"
