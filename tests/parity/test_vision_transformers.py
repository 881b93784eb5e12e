"""ViT and Swin, imported from transformers."""

import json

import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from tests.parity.vision import (
    PHOTOGRAPHS,
    assert_same_logits,
    classified,
    config_in,
    imported,
    refusal,
    shaken,
    write_noise,
)

NAME = "google/vit-base-patch16-224"
SUBJECTS = ["baboon", "butterfly", "fruits", "messi5", "orange", "squirrel_cls"]
VIT = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
VIT |= {"intermediate_size": 72, "image_size": 32, "patch_size": 8, "num_labels": 7}
SWIN = {"embed_dim": 16, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4}
SWIN |= {"image_size": 64, "num_labels": 7}


def small_vit(**changes):
    return shaken(transformers.ViTForImageClassification(transformers.ViTConfig(**VIT | changes)))


@pytest.fixture(scope="module")
def pretrained(phasor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained") / "vit"
    phasor("import", f"hf:{NAME}", "--out", folder)
    model = transformers.ViTForImageClassification.from_pretrained(NAME)
    return folder, model.eval().requires_grad_(False)


def test_the_real_vit_gives_the_same_logits_and_labels(phasor, pretrained):
    run, model = pretrained
    pixels, logits = classified(phasor, run)
    torch.testing.assert_close(logits, model(pixels).logits, atol=1e-3, rtol=0)
    labels = json.loads((run / "classes.json").read_text())["labels"]
    assert dict(enumerate(labels)) == model.config.id2label


def test_the_real_vit_names_photographs_as_transformers_does(phasor, pretrained):
    files = [file for name in SUBJECTS if (file := PHOTOGRAPHS / f"{name}.jpg").exists()]
    if not files:
        pytest.skip("no photographs: install opencv-doc, or name its data folder in PHOTOGRAPHS")
    run, model = pretrained
    pixels, logits = classified(phasor, run, images=files)
    processor = transformers.AutoImageProcessor.from_pretrained(NAME)
    theirs = processor([Image.open(file).convert("RGB") for file in files], return_tensors="pt")
    assert (pixels - theirs.pixel_values).abs().mean() < 1 / 127.5
    assert logits.argmax(1).tolist() == model(**theirs).logits.argmax(1).tolist()


@pytest.mark.parametrize(("original_names", "size"), [(True, "32"), (False, "48x24")])
def test_vit_is_imported(phasor, tmp_path, original_names, size):
    model = small_vit(hidden_act="gelu" if original_names else "gelu_new")
    model.save_pretrained(tmp_path / "hf", save_original_format=original_names)
    run = imported(phasor, tmp_path / "hf")
    assert_same_logits(
        phasor, run, lambda x: model(x, interpolate_pos_encoding=True).logits, size=size
    )


@pytest.mark.parametrize(("original_names", "size"), [(True, "64"), (False, "74x108")])
def test_swin_is_imported_and_pads_its_windows(phasor, tmp_path, original_names, size):
    model = shaken(transformers.SwinForImageClassification(transformers.SwinConfig(**SWIN)))
    model.save_pretrained(tmp_path / "hf", save_original_format=original_names)
    run = imported(phasor, tmp_path / "hf")
    assert_same_logits(phasor, run, lambda x: model(x).logits, size=size)


def test_a_backbone_is_imported_and_fine_tuned(phasor, tmp_path):
    backbone = shaken(transformers.ViTModel(transformers.ViTConfig(**VIT)))
    backbone.save_pretrained(tmp_path / "hf")
    run = imported(phasor, tmp_path / "hf")
    phasor("prepare", "synthetic", "--task=image", "--samples", 64, "--out", tmp_path / "data")
    config = tmp_path / "tune.toml"
    config.write_text(
        f'extends = "{run}/config.toml"\ndata.path = "data"\nmodel.init = "{run}"\n'
        'encoding.name = "rope_mixed+learned"\noptimizer.lr = 1e-9\n'
        "train.steps = 1\ntrain.global_batch = 4\neval.images = 0\n"
    )
    phasor("train", config, "--out", tmp_path / "tuned")
    tuned = load_file(next(tmp_path.glob("tuned/checkpoints/*/model.safetensors")))
    torch.testing.assert_close(tuned["norm.weight"], backbone.layernorm.weight)
    assert len(tuned["head.bias"]) > 1


def test_a_centre_crop_is_that_of_the_preprocessor(phasor, tmp_path):
    small_vit().save_pretrained(tmp_path / "hf")
    processor = transformers.BitImageProcessor(size={"shortest_edge": 42}, crop_size=32)
    processor.save_pretrained(tmp_path / "hf")
    image = write_noise(tmp_path / "image.ppm")
    pixels, _ = classified(phasor, imported(phasor, tmp_path / "hf"), images=[image])
    theirs = processor(Image.open(image), return_tensors="pt").pixel_values
    assert (pixels - theirs).abs().mean() < 0.02


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden_act": "relu"}, 'model.activation = "relu"'),
        ({"model_type": "deit"}, 'found "deit"'),
        ({"num_hidden_layers": 1}, "layer.1."),
        ({"image_size": 64}, "position_embeddings has shape [1, 17, 32]"),
        ({"num_attention_heads": {"a": 1}}, "model.heads"),
    ],
)
def test_a_config_that_we_would_compute_differently_is_refused(tmp_path, change, message):
    small_vit().save_pretrained(tmp_path / "hf")
    (tmp_path / "hf/config.json").write_text(json.dumps(config_in(tmp_path / "hf") | change))
    assert message in refusal(tmp_path / "hf")


def test_an_unknown_tensor_is_refused(tmp_path):
    small_vit().save_pretrained(tmp_path / "hf")
    file = tmp_path / "hf/model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    save_file(tensors | {"vit.embeddings.distillation_token": torch.ones(1, 1, 32)}, file)
    assert "distillation_token" in refusal(tmp_path / "hf")
