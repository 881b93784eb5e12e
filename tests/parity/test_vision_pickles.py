"""Files as torch.save writes them."""

import os
from argparse import Namespace

import pytest
import timm
import torch
from safetensors.torch import load_file
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

from tests.parity.vision import imported, refusal, shaken

VIT = {"img_size": 16, "patch_size": 8, "embed_dim": 16, "depth": 1, "num_heads": 2}


class Command:
    """Whoever unpickles this runs the command."""

    def __init__(self, line):
        self.line = line

    def __reduce__(self):
        return os.system, (self.line,)


def small_vit():
    return shaken(timm.create_model("vit_tiny_patch16_224", num_classes=3, **VIT))


@pytest.mark.parametrize(
    ("zipped", "dtype", "protocol", "key"),
    [
        (True, torch.bfloat16, 2, "model"),
        (True, torch.float64, 5, "state_dict"),
        (False, torch.float16, 2, "state_dict"),
        (False, torch.float32, 4, "model"),
    ],
)
def test_views_are_read_and_nothing_runs(phasor, tmp_path, zipped, dtype, protocol, key):
    weights = dict(small_vit().to(dtype).named_parameters())
    shared = torch.randn(40, 20).to(dtype)
    weights |= {"head.weight": shared[2:34:2, 5:8].t(), "norm.bias": shared[7, 1:17]}
    weights["norm.weight"] = shared[0, 0].expand(16)
    whole = {
        "optimizer": {"state": {0: {"step": torch.tensor(3), "exp_avg": torch.ones(99)}}},
        key: {f"module.{name}": weight for name, weight in weights.items()},
        "args": Namespace(lr=0.1, tags={"a"}, seed=2**70, hook=Command(f"touch {tmp_path}/ran")),
    }
    file = tmp_path / "checkpoint.pth"
    torch.save(whole, file, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    ours = load_file(imported(phasor, file, "model.heads=2") / "model.safetensors")
    for name in ["head.weight", "head.bias", "norm.weight", "norm.bias"]:
        assert ours[name].equal(weights[name].float())
    assert not (tmp_path / "ran").exists()


def test_a_pickled_module_or_a_sparse_tensor_is_refused(tmp_path):
    file = tmp_path / "weights.pth"
    torch.save(small_vit(), file)
    assert "expected a state dict" in refusal(file)
    torch.save({"weight": torch.eye(3).to_sparse()}, file)
    assert "expected a dense tensor" in refusal(file)


def test_a_pickle_without_a_config_is_found_in_the_hub_cache(phasor, tmp_path, monkeypatch):
    repository = tmp_path / "models--owner--vit_tiny_patch16_16"
    for folder in ["refs", "snapshots/abc", ".no_exist/abc"]:
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text("abc")
    (repository / ".no_exist/abc/config.json").touch()
    model = timm.create_model("vit_tiny_patch16_224", img_size=16, depth=1)
    torch.save({"model": model.state_dict()}, repository / "snapshots/abc/pytorch_model.bin")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    phasor("import", "hf:owner/vit_tiny_patch16_16", "--out", tmp_path / "ours")
    assert "heads = 3" in (tmp_path / "ours/config.toml").read_text()


def test_weights_saved_after_torch_compile_are_imported(phasor, tmp_path):
    model = small_vit()
    torch.save(model.state_dict(), tmp_path / "plain.pth")
    model.blocks[0] = torch.compile(model.blocks[0])
    torch.save(torch.nn.DataParallel(torch.compile(model)).state_dict(), tmp_path / "wrapped.pth")
    settings = ["model.heads=2", "encoding.name=learned"]
    plain, wrapped = (
        load_file(imported(phasor, tmp_path / name, *settings) / "model.safetensors")
        for name in ("plain.pth", "wrapped.pth")
    )
    assert plain.keys() == wrapped.keys()
    assert all(torch.equal(wrapped[name], weight) for name, weight in plain.items())


def test_gpt2_is_imported_from_a_pickle(phasor, logits_of, tmp_path):
    model = shaken(GPT2LMHeadModel(GPT2Config(n_positions=16, n_embd=8, n_layer=1, n_head=2)))
    model.config.save_pretrained(tmp_path / "hf")
    AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained(tmp_path / "hf")
    torch.save(model.state_dict(), tmp_path / "hf/pytorch_model.bin")
    tokens, logits = logits_of(imported(phasor, tmp_path / "hf"), "A pickle")
    torch.testing.assert_close(logits, model(tokens[None]).logits[0], atol=1e-4, rtol=0)
