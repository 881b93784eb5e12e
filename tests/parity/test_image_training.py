"""Training and evaluation on images against PyTorch, timm and torchvision."""

import io
import json
import math

import h5py
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from timm.optim import Lamb
from torch.nn import functional
from torchvision import transforms

import phasor_torch
from tests.reference.photographs import photograph

STEPS, BATCH, LR, DECAY, LAYER_DECAY, AVERAGE = 8, 6, 1e-2, 0.05, 0.7, 0.8
NORMALISE = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
SMALL_VIT = {
    "task": "image",
    "data.image_size": 32,
    "model": {"preset": "vit-tiny", "layers": 2, "heads": 2, "width": 32, "patch_size": 8},
    "model.layer_scale": 0.5,
    "augment.crop": "none",
    "augment.flip": 0,
    "train": {"steps": STEPS, "global_batch": BATCH, "shuffle": False, "device": "cpu"},
    "optimizer": {"lr": LR, "weight_decay": DECAY, "betas": [0.9, 0.999], "eps": 1e-6},
    "schedule.name": "constant",
    "log.every": 1,
    "checkpoint.initial": True,
}


@pytest.fixture(scope="module")
def squares(phasor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("squares") / "data"
    phasor("prepare", "synthetic", "--task", "image", "--samples", 230, "--out", folder)
    return folder


@pytest.fixture
def train_vit(phasor, squares, tmp_path):
    def run(changes, ranks=1):
        lines = []
        for key, value in (SMALL_VIT | {"data.path": str(squares)} | changes).items():
            pairs = value.items() if isinstance(value, dict) else [("", value)]
            lines += [f"{key}{'.' if own else ''}{own} = {json.dumps(v)}\n" for own, v in pairs]
        (tmp_path / "vit.toml").write_text("".join(lines))
        phasor("train", tmp_path / "vit.toml", "--out", tmp_path / "run", ranks=ranks)
        return tmp_path / "run"

    return run


def evaluation_transform(size, ratio=0.875):
    resize = transforms.Resize(int(size / ratio), transforms.InterpolationMode.BICUBIC)
    return transforms.Compose(
        [resize, transforms.CenterCrop(size), transforms.ToTensor(), NORMALISE]
    )


def read_images(folder, split, size=32):
    transform = evaluation_transform(size, 1 if split == "train" else 0.875)
    with h5py.File(folder / f"{split}-00000.h5") as shard:
        values, offsets = shard["image/values"][:].tobytes(), shard["image/offsets"][:]
        labels = torch.from_numpy(shard["label/values"][:]).long()
    files = (io.BytesIO(values[a:b]) for a, b in zip(offsets[:-1], offsets[1:], strict=True))
    return torch.stack([transform(Image.open(file)) for file in files]), labels


def weights(run, step, group="model"):
    return load_file(run / f"checkpoints/step-{step:08}/{group}.safetensors")


def small_vit(encoding):
    """Not loaded, so that no default comes from the config that Phasor wrote."""
    return phasor_torch.build(SMALL_VIT | {"encoding.name": encoding}, 4)


def decays(name, parameter):
    return parameter.dim() == 2 and not name.startswith("encoding.")


def layers_above(name):
    numbers = [int(word) for word in name.split(".") if word.isdigit()]
    return 0 if name.startswith(("norm.", "head.")) else 2 - numbers[0] if numbers else 3


@pytest.mark.parametrize(
    ("optimizer", "loss", "encoding", "ranks"),
    [
        ("lamb", "binary", "rope_mixed", 2),
        ("lamb", "cross_entropy", "learned", 1),
        ("adamw", "cross_entropy", "rope_axial", 1),
    ],
)
def test_steps_follow_timm_and_pytorch(train_vit, squares, optimizer, loss, encoding, ranks):
    changes = {
        "optimizer.name": optimizer,
        "optimizer.layer_decay": LAYER_DECAY,
        "optimizer.average": AVERAGE,
    }
    run = train_vit(
        changes | {"loss.name": loss, "loss.smoothing": 0.1, "encoding.name": encoding}, ranks
    )
    model = small_vit(encoding)
    model.load_state_dict(weights(run, 0))
    groups = [
        {
            "params": [p],
            "weight_decay": DECAY * decays(name, p),
            "lr": LR * LAYER_DECAY ** layers_above(name),
        }
        for name, p in model.named_parameters()
    ]
    stepper = (Lamb if optimizer == "lamb" else torch.optim.AdamW)(groups, eps=1e-6)
    average = weights(run, 0)
    images, labels = read_images(squares, "train")
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    for step in range(STEPS):
        own = slice(step * BATCH, (step + 1) * BATCH)
        if loss == "binary":
            targets = functional.one_hot(labels[own], 4) * 0.9 + 0.1 / 4
            value = functional.binary_cross_entropy_with_logits(model(images[own]), targets)
        else:
            value = functional.cross_entropy(model(images[own]), labels[own], label_smoothing=0.1)
        stepper.zero_grad()
        value.backward()
        if optimizer == "adamw":  # timm's LAMB clips by itself.
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        stepper.step()
        average = {name: p.lerp(average[name], AVERAGE) for name, p in model.state_dict().items()}
        assert lines[step]["loss"] == pytest.approx(value.item(), abs=1e-4)
    assert max(line.get("grad_norm", 0) for line in lines) > 1 or loss == "binary", (
        "clipping never acted"
    )
    torch.testing.assert_close(weights(run, STEPS), dict(model.state_dict()), atol=2e-4, rtol=0)
    torch.testing.assert_close(weights(run, STEPS, "average"), average, atol=2e-4, rtol=0)


def test_evaluation_follows_pytorch_at_each_resolution(phasor, train_vit, squares):
    run = train_vit({"encoding.name": "rope_mixed", "optimizer.average": AVERAGE})
    for group, name in (("model", "trained"), ("average", "averaged")):
        options = [
            "--set=eval.resolutions=[24,48]",
            f"--set=model.weights={name}",
            "--set=train.micro_batch=5",
        ]
        found = json.loads(phasor("eval", run, "--json", *options, ranks=2))["eval"]["resolutions"]
        for size in (24, 48):
            model = small_vit("rope_mixed")
            model.load_state_dict(weights(run, STEPS, group))
            images, labels = read_images(squares, "val", size)
            logits, score = model(images), found[str(size)]
            assert score["images"] == 23
            assert score["loss"] == pytest.approx(
                functional.cross_entropy(logits, labels).item(), abs=1e-5
            )
            assert score["top1"] == pytest.approx(
                100 * (logits.argmax(1) == labels).sum().item() / 23
            )
            assert 0 < score["layers"][1]["entropy"] <= math.log((size // 8) ** 2 + 1)


def test_the_evaluation_transform_is_that_of_torchvision(phasor, train_vit, tmp_path):
    run = train_vit({})
    files = []
    for seed, (width, height) in enumerate(
        [(500, 375), (333, 500), (257, 256), (90, 700), (1600, 1201)]
    ):
        files.append(tmp_path / f"{seed}.jpg")
        photograph(seed, width, height).save(files[-1])
    for size, ratio in ((224, 0.875), (129, 1)):
        options = ["--size", size, f"--set=eval.crop_ratio={ratio}", "--logits", tmp_path / "seen"]
        phasor("classify", run, *files, *options)
        expected = torch.stack(
            [evaluation_transform(size, ratio)(Image.open(file)) for file in files]
        )
        # One grey level is 0.017.
        torch.testing.assert_close(
            load_file(tmp_path / "seen")["pixels"], expected, atol=1e-5, rtol=0
        )
        prepare = phasor_torch.load(run, {"eval.crop_ratio": ratio}).prepare
        prepared = torch.stack([prepare(Image.open(file), size) for file in files])
        torch.testing.assert_close(prepared, expected, atol=1e-5, rtol=0)
