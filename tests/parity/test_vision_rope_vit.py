"""Models on their way to and from the RoPE-ViT authors' code, of which ROPE_VIT names a clone."""

import os
from argparse import Namespace
from functools import partial
from importlib import import_module

import pytest
import torch
from safetensors.torch import load_file

from tests.parity.vision import assert_same_logits, config_in, exported, imported, refusal, shaken

pytestmark = [
    pytest.mark.skipif("ROPE_VIT" not in os.environ, reason="ROPE_VIT names no clone of rope-vit"),
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning"),
]

VIT = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "depth": 3, "num_heads": 2}
VIT |= {"qkv_bias": True, "num_classes": 7}
SWIN = {"img_size": 64, "embed_dim": 16, "depths": [2, 2, 2], "num_heads": [1, 2, 4]}
SWIN |= {"window_size": 4, "num_classes": 7}


@pytest.fixture
def build(monkeypatch):
    """`build(class name, **arguments)` makes a model as the authors' own functions do."""
    monkeypatch.syspath_prepend(os.environ["ROPE_VIT"])
    vit, swin = import_module("models.vit_rope"), import_module("models.swin_transformer_rope")
    norm = partial(torch.nn.LayerNorm, eps=1e-6)
    classes = {
        "vit_models": partial(
            vit.vit_models, norm_layer=norm, block_layers=vit.Layer_scale_init_Block
        ),
        "rope_vit_models": partial(
            vit.rope_vit_models,
            norm_layer=norm,
            block_layers=vit.RoPE_Layer_scale_init_Block,
            Attention_block=vit.RoPEAttention,
        ),
        "SwinTransformer": swin.SwinTransformer,
        "RoPESwinTransformer": swin.RoPESwinTransformer,
    }
    return lambda name, **arguments: classes[name](**arguments).eval()


def with_parameters(model, tensors):
    missing, extra = model.load_state_dict(tensors, strict=False)
    assert not extra
    assert not set(missing) & dict(model.named_parameters()).keys()
    return model


def loaded(build, folder):
    config = config_in(folder)
    model = build(config["architecture"], **config["model_args"])
    return with_parameters(model, load_file(folder / "model.safetensors"))


@pytest.mark.parametrize("ape", [False, True])
@pytest.mark.parametrize("kind", ["axial", "mixed"])
def test_vit_agrees_at_two_resolutions(phasor, build, tmp_path, kind, ape):
    mixed = kind == "mixed"
    rope = {"rope_mixed": mixed, "rope_theta": 10 if mixed else 100, "use_ape": ape}
    model = shaken(build("rope_vit_models", **VIT | rope))
    args = Namespace(model=f"rope_{kind}{'_ape' * ape}_deit_small_patch16_LS", input_size=32)
    torch.save({"model": model.state_dict(), "args": args}, tmp_path / "checkpoint.pth")
    run = imported(phasor, tmp_path / "checkpoint.pth", "model.heads=2")
    assert "crop_ratio = 1.0" in (run / "config.toml").read_text()
    assert_same_logits(phasor, run, model, loaded(build, exported(phasor, run)))
    model.patch_embed.strict_img_size = False
    assert_same_logits(phasor, run, model, size="56x40")


def test_plain_deit_is_told_from_axial_rope_by_name_only(phasor, build, tmp_path):
    model = shaken(build("vit_models", **VIT | {"embed_dim": 192, "num_heads": 3, "depth": 1}))
    torch.save({"model": model.state_dict()}, tmp_path / "unnamed.pth")
    assert "--set encoding.name" in refusal(tmp_path / "unnamed.pth")
    folder = tmp_path / "deit_tiny_patch16_LS"
    folder.mkdir()
    (tmp_path / "unnamed.pth").rename(folder / "pytorch_model.bin")
    run = imported(phasor, folder)
    back = loaded(build, exported(phasor, run, "--format", "rope-vit"))
    assert_same_logits(phasor, run, model, back)


@pytest.mark.parametrize("rpb", [False, True])
@pytest.mark.parametrize("kind", ["axial", "mixed"])
def test_swin_agrees_at_two_resolutions(phasor, build, tmp_path, kind, rpb):
    mixed = kind == "mixed"
    arguments = SWIN | {"rope_mixed": mixed, "rope_theta": 10 if mixed else 50, "use_rpb": rpb}
    model = shaken(build("RoPESwinTransformer", **arguments))
    torch.save({"model": model.state_dict()}, tmp_path / "checkpoint.pth")
    run = imported(phasor, tmp_path / "checkpoint.pth")
    assert_same_logits(phasor, run, model, loaded(build, exported(phasor, run)))

    tensors = dict(model.named_parameters())
    for name in [name for name in tensors if name.endswith("bias_table")]:
        padded = torch.nn.functional.pad(tensors[name].view(7, 7, -1), (0, 0, 2, 2, 2, 2))
        tensors[name] = padded.flatten(0, 1)
    larger = build("RoPESwinTransformer", **arguments | {"img_size": 96, "window_size": 6})
    assert_same_logits(phasor, run, with_parameters(larger, tensors), size="96")


def test_the_original_swin_agrees(phasor, build, tmp_path):
    model = shaken(build("SwinTransformer", **SWIN, ape=True))
    torch.save({"model": model.state_dict()}, tmp_path / "checkpoint.pth")
    run = imported(phasor, tmp_path / "checkpoint.pth")
    back = loaded(build, exported(phasor, run, "--format", "rope-vit"))
    assert_same_logits(phasor, run, model, back)


def test_an_axial_swin_of_another_base_must_say_so(phasor, build, tmp_path):
    model = shaken(build("RoPESwinTransformer", **SWIN, rope_mixed=False, rope_theta=20))
    file = tmp_path / "checkpoint.pth"
    torch.save(model.state_dict(), file)
    assert "of base 50; found base 20" in refusal(file)
    assert_same_logits(phasor, imported(phasor, file, "encoding.base=20"), model)
