"""Import and export of ViT, DeiT-III and Swin, against timm."""

import pytest
import timm
import torch
from safetensors.torch import load_file
from timm.models._hub import save_for_hf

from tests.parity.vision import (
    assert_same_logits,
    attempt,
    classified,
    config_in,
    exported,
    imported,
    refusal,
    shaken,
)

VIT = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "depth": 2, "num_heads": 2}
SWIN = {"img_size": 64, "embed_dim": 16, "depths": [2, 3, 2], "num_heads": [2, 4, 8]}
SWIN |= {"window_size": 4}
POOLED = {"class_token": False, "global_pool": "avg", "fc_norm": False}
MODELS = {
    "vit": ("vit_tiny_patch16_224", VIT),
    "pooled": ("vit_tiny_patch16_224", VIT | POOLED | {"img_size": [24, 40], "mlp_ratio": 2.6}),
    "deit3": ("deit3_small_patch16_224", VIT),
    "swin": ("swin_tiny_patch4_window7_224", SWIN),
    "mixed": ("vit_small_patch16_rope_mixed_224", VIT),
    "axial ape": ("vit_base_patch16_rope_ape_224", VIT | {"rope_temperature": 30.0}),
}


def saved(folder, architecture, arguments):
    model = shaken(timm.create_model(architecture, num_classes=7, **arguments))
    save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return model


def loaded(folder):
    return timm.create_model(f"local-dir:{folder}", pretrained=True).eval()


@pytest.mark.parametrize("kind", MODELS)
def test_a_model_gives_the_same_logits_after_import_and_export(phasor, tmp_path, kind):
    model = saved(tmp_path / "timm", *MODELS[kind])
    run = imported(phasor, tmp_path / "timm")
    back = loaded(exported(phasor, run, "--format", "timm"))
    assert_same_logits(phasor, run, model, back)
    for key in ["mean", "std", "crop_pct", "interpolation"]:
        assert pytest.approx(back.pretrained_cfg[key]) == model.pretrained_cfg[key]


@pytest.mark.parametrize(
    ("architecture", "arguments", "message"),
    [
        ("vit_tiny_patch16_224", VIT | {"global_pool": "avg"}, 'global_pool is "avg"'),
        ("vit_tiny_patch16_224", VIT | {"qk_norm": True}, "qk_norm"),
        ("vit_base_patch16_reg4_gap_256", VIT, "architecture is"),
        ("swin_tiny_patch4_window7_224", SWIN | {"img_size": 72}, "windows do not divide"),
    ],
)
def test_a_variant_is_refused(tmp_path, architecture, arguments, message):
    saved(tmp_path / "timm", architecture, arguments)
    assert message in refusal(tmp_path / "timm")


def test_a_swin_with_oblong_windows_is_imported(phasor, tmp_path):
    model = saved(tmp_path / "timm", MODELS["swin"][0], SWIN | {"img_size": [32, 128]})
    assert_same_logits(phasor, imported(phasor, tmp_path / "timm"), model)


def test_a_bare_file_needs_its_heads(phasor, tmp_path):
    model = shaken(timm.create_model("deit3_small_patch16_224", num_classes=7, **VIT))
    file = tmp_path / "weights.pth"
    torch.save(model.state_dict(), file)
    assert "--set model.heads" in refusal(file)
    assert_same_logits(phasor, imported(phasor, file, "model.heads=2"), model)


@pytest.fixture(scope="module")
def shapes(phasor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes") / "data"
    phasor("prepare", "synthetic", "--task=image", "--samples", 64, "--out", folder)
    return folder


@pytest.fixture
def trained(phasor, shapes, tmp_path):
    def run(settings):
        config = tmp_path / "small.toml"
        config.write_text(
            f'task = "image"\ndata.path = "{shapes}"\ndata.image_size = 32\neval.images = 0\n'
            "model.width = 32\nmodel.heads = 2\nmodel.layer_scale = 0.5\noptimizer.lr = 0.05\n"
            "optimizer.average = 0.5\ntrain.steps = 3\ntrain.global_batch = 4\n" + settings
        )
        phasor("train", config, "--out", tmp_path / "run")
        return tmp_path / "run"

    return run


def test_the_ema_of_a_swin_with_layer_scale_and_no_encoding_is_exported(phasor, trained):
    run = trained(
        'model.preset = "swin-tiny"\nmodel.depths = [2, 2]\nmodel.window = 4\n'
        'encoding.name = "none"\n'
    )
    averaged = ["--set", "model.weights=averaged"]
    folder = exported(phasor, run, *averaged)
    pixels, logits = classified(phasor, run, *averaged)
    average = load_file(next(run.glob("checkpoints/*/average.safetensors")))
    assert loaded(folder).norm.bias.equal(average["norm.bias"])
    torch.testing.assert_close(loaded(folder)(pixels), logits, atol=1e-4, rtol=0)
    assert 'name = "none"' in (imported(phasor, folder) / "config.toml").read_text()


def test_another_encoding_leaves_a_backbone_only_on_request(phasor, trained, tmp_path):
    run = trained(
        'model.preset = "vit-tiny"\nmodel.layers = 2\nmodel.patch_size = 8\n'
        'encoding.name = "rollpe_multiplexed+learned"\n'
    )
    out = tmp_path / "backbone"
    for options in ([], ["--format", "rope-vit"]):
        assert attempt("export", run, "--out", out, *options)[0] == 2
    status, message = attempt("export", run, "--out", out, "--format", "timm")
    assert status == 0
    assert "timm does not compute" in message
    config = config_in(out)
    model = timm.create_model(config["architecture"], **config["model_args"])
    missing, extra = model.load_state_dict(load_file(out / "model.safetensors"), strict=False)
    assert not missing
    assert {name.split(".")[1] for name in extra} == {"rollpe_multiplexed", "learned"}
    original = load_file(next(run.glob("checkpoints/*/model.safetensors")))
    again = load_file(imported(phasor, out) / "model.safetensors")
    torch.testing.assert_close(again, original, atol=0, rtol=0)
