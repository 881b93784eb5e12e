"""Import and export of RoPE-ViT checkpoints, against recorded outputs of the authors' code."""

from argparse import Namespace
from functools import partial
from importlib import import_module

import pytest
import torch
from safetensors.torch import load_file

import phasor_torch
from tests.parity.recording import seeded_bytes, seeded_weights
from tests.parity.vision import classified, config_in, exported, imported, normalized, refusal

pytestmark = [
    pytest.mark.authors("naver-ai/rope-vit"),
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning"),
]

VIT = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "depth": 3, "num_heads": 2}
VIT |= {"qkv_bias": True, "num_classes": 7}
SWIN = {"img_size": 64, "embed_dim": 16, "depths": [2, 2, 2], "num_heads": [1, 2, 4]}
SWIN |= {"window_size": 4, "num_classes": 7}


def seeded_image(height, width):
    pixels = list(seeded_bytes("image", height * width * 3))
    return torch.tensor(pixels, dtype=torch.uint8).view(1, height, width, 3)


def their_model(architecture, arguments):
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
    return classes[architecture](**arguments).eval().requires_grad_(False)


def their_tensors(architecture, arguments):
    """The shapes of the parameters in a state dict, and the values of its buffers."""
    model = their_model(architecture, arguments)
    shapes = {name: list(weight.shape) for name, weight in model.named_parameters()}
    return shapes, {name: own for name, own in model.state_dict().items() if name not in shapes}


def their_logits(architecture, arguments, height, width):
    """For the seeded weights and image. A Swin's windows grow with the image."""
    weights = seeded_weights(their_tensors(architecture, arguments)[0])
    if "window_size" in arguments:
        old = arguments["window_size"]
        new = old * height // arguments["img_size"]
        arguments = arguments | {"img_size": height, "window_size": new}
        for name in [name for name in weights if name.endswith("bias_table")]:
            table = weights[name].view(2 * old - 1, 2 * old - 1, -1)
            weights[name] = torch.nn.functional.pad(table, [0, 0] + [new - old] * 4).flatten(0, 1)
    model = their_model(architecture, arguments)
    model.load_state_dict(model.state_dict() | weights)
    model.patch_embed.strict_img_size = False
    return model(normalized(seeded_image(height, width)))


@pytest.fixture
def state_dict(authors):
    """`state_dict(model)` has seeded parameters. A model is a class's name and its arguments."""

    def make(model):
        shapes, buffers = authors(their_tensors, *model)
        return seeded_weights(shapes) | buffers

    return make


@pytest.fixture
def check_logits(phasor, authors, tmp_path):
    """`check_logits(run, model, height, width)` compares the program and phasor_torch."""

    def check(run, model, height, width):
        image, file = seeded_image(height, width), tmp_path / "image.ppm"
        file.write_bytes(f"P6 {width} {height} 255\n".encode() + image.numpy().tobytes())
        options = ["--size", f"{height}x{width}", "--set=eval.crop_ratio=1"]
        pixels, logits = classified(phasor, run, *options, images=[file])
        torch.testing.assert_close(pixels, normalized(image))
        expected = authors(their_logits, *model, height, width)
        assert expected.std() > 0.1
        for found in logits, phasor_torch.load(run)(pixels):
            print(f"largest difference: {(found - expected).abs().max():.1e}")
            torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)

    return check


@pytest.fixture
def check_export(phasor, authors, state_dict, check_logits):
    """`check_export(run, *options)`: the model that the exported config describes has the exported
    tensors as its seeded weights, and gives the run's logits with them."""

    def check(run, *options):
        folder = exported(phasor, run, *options)
        config, found = config_in(folder), load_file(folder / "model.safetensors")
        model = config["architecture"], config["model_args"]
        parameters, expected = authors(their_tensors, *model)[0], state_dict(model)
        assert parameters.keys() <= found.keys() <= expected.keys()
        torch.testing.assert_close(found, {name: expected[name] for name in found})
        side = config["model_args"]["img_size"]
        check_logits(run, model, side, side)

    return check


@pytest.mark.parametrize("ape", [False, True])
@pytest.mark.parametrize("kind", ["axial", "mixed"])
def test_vit_agrees_at_two_resolutions(
    phasor, state_dict, check_logits, check_export, tmp_path, kind, ape
):
    mixed = kind == "mixed"
    rope = {"rope_mixed": mixed, "rope_theta": 10 if mixed else 100, "use_ape": ape}
    model = "rope_vit_models", VIT | rope
    args = Namespace(model=f"rope_{kind}{'_ape' * ape}_deit_small_patch16_LS", input_size=32)
    torch.save({"model": state_dict(model), "args": args}, tmp_path / "checkpoint.pth")
    run = imported(phasor, tmp_path / "checkpoint.pth", "model.heads=2")
    assert "crop_ratio = 1.0" in (run / "config.toml").read_text()
    check_logits(run, model, 32, 32)
    check_logits(run, model, 56, 40)
    check_export(run)


def test_plain_deit_is_told_from_axial_rope_by_name_only(
    phasor, state_dict, check_logits, check_export, tmp_path
):
    model = "vit_models", VIT | {"embed_dim": 192, "num_heads": 3, "depth": 1}
    torch.save({"model": state_dict(model)}, tmp_path / "unnamed.pth")
    assert "--set encoding.name" in refusal(tmp_path / "unnamed.pth")
    folder = tmp_path / "deit_tiny_patch16_LS"
    folder.mkdir()
    (tmp_path / "unnamed.pth").rename(folder / "pytorch_model.bin")
    run = imported(phasor, folder)
    check_logits(run, model, 32, 32)
    check_export(run, "--format", "rope-vit")


@pytest.mark.parametrize("rpb", [False, True])
@pytest.mark.parametrize("kind", ["axial", "mixed"])
def test_swin_agrees_at_two_resolutions(
    phasor, state_dict, check_logits, check_export, tmp_path, kind, rpb
):
    mixed = kind == "mixed"
    rope = {"rope_mixed": mixed, "rope_theta": 10 if mixed else 50, "use_rpb": rpb}
    model = "RoPESwinTransformer", SWIN | rope
    torch.save({"model": state_dict(model)}, tmp_path / "checkpoint.pth")
    run = imported(phasor, tmp_path / "checkpoint.pth")
    check_logits(run, model, 64, 64)
    check_logits(run, model, 96, 96)
    check_export(run)


def test_the_original_swin_agrees(phasor, state_dict, check_logits, check_export, tmp_path):
    model = "SwinTransformer", SWIN | {"ape": True}
    torch.save({"model": state_dict(model)}, tmp_path / "checkpoint.pth")
    run = imported(phasor, tmp_path / "checkpoint.pth")
    check_logits(run, model, 64, 64)
    check_export(run, "--format", "rope-vit")


def test_an_axial_swin_of_another_base_must_say_so(phasor, state_dict, check_logits, tmp_path):
    model = "RoPESwinTransformer", SWIN | {"rope_mixed": False, "rope_theta": 20}
    file = tmp_path / "checkpoint.pth"
    torch.save(state_dict(model), file)
    assert "of base 50; found base 20" in refusal(file)
    check_logits(imported(phasor, file, "encoding.base=20"), model, 64, 64)
