"""Full and LoRA fine-tuning of a small Llama, against the same steps in transformers."""

import json

import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import parametrize
from transformers import AutoModelForCausalLM

from tests.parity.corpus import read_split
from tests.parity.test_training import STEPS, TOLERANCE, train_in_pytorch

RANK, ALPHA = 4, 32
LLAMA = {"model.preset": "llama-tiny", "model.key_heads": 2, "model.query_key_norm": True}
LLAMA |= {"train.shuffle": False, "checkpoint.initial": True}
PROJECTIONS = {
    "attention.qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "attention.output": ["self_attn.o_proj"],
    "mlp.up": ["mlp.gate_proj", "mlp.up_proj"],
    "mlp.down": ["mlp.down_proj"],
}


class Logits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens).logits


class Adapter(nn.Module):
    def __init__(self, down, rows):
        super().__init__()
        self.down = nn.Parameter(down.clone())
        self.up = nn.Parameter(torch.zeros(rows, RANK))

    def forward(self, weight):
        return weight + ALPHA / RANK * self.up @ self.down


def add_adapters(model, first):
    """Freezes the model, and returns the projections, whose adapters start as in `first`."""
    model.requires_grad_(False)
    adapted = []
    for index, layer in enumerate(model.model.layers):
        for ours, theirs in PROJECTIONS.items():
            downs = first[f"blocks.{index}.{ours}.lora_a"].split(RANK)
            for name, down in zip(theirs, downs, strict=True):
                linear = layer.get_submodule(name)
                adapter = Adapter(down, linear.out_features)
                adapted.append(parametrize.register_parametrization(linear, "weight", adapter))
    return adapted


@pytest.mark.parametrize(
    ("settings", "ranks"),
    [
        ({"encoding.pairing": "adjacent", "encoding.scaling": "ntk", "encoding.factor": 3}, 1),
        ({"model.tied": False, "lora.rank": RANK, "lora.alpha": ALPHA, "train.micro_batch": 2}, 2),
    ],
    ids=["whole", "lora"],
)
def test_ten_steps_follow_transformers(phasor, train, byte_data, tmp_path, settings, ranks):
    run = train(LLAMA | settings, ranks)
    for step in (0, STEPS):
        phasor("export", run / f"checkpoints/step-{step:08}", "--out", tmp_path / f"hf{step}")
    model = AutoModelForCausalLM.from_pretrained(tmp_path / "hf0")
    adapted = []
    if "lora.rank" in settings:
        stored = load_file(run / "checkpoints/step-00000000/model.safetensors")
        adapted = add_adapters(model, stored)
    expected = train_in_pytorch(Logits(model), read_split(byte_data, "train"), "cosine")

    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    for ours, theirs in zip(lines, expected, strict=True):
        assert ours["loss"] == pytest.approx(theirs["loss"], abs=TOLERANCE)
        assert ours["grad_norm"] == pytest.approx(theirs["grad_norm"], rel=TOLERANCE)
    for linear in adapted:
        parametrize.remove_parametrizations(linear, "weight")
    first, last = (load_file(tmp_path / f"hf{step}/model.safetensors") for step in (0, STEPS))
    torch.testing.assert_close(last, dict(model.named_parameters()), atol=TOLERANCE, rtol=0)
    for name, weight in last.items():
        change = (weight - first[name]).abs().max()
        assert change == 0 if adapted and "_proj" not in name else change > 10 * TOLERANCE, name
