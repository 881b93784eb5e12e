"""DINO against recorded outputs of detrex, its authors' code."""

import json
import sys
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch
import transformers

from tests.parity.dense import SWIN, Named, assert_close, assert_same_gradients, step, swin_config
from tests.parity.recording import seeded_weights, sketch
from tests.parity.vision import normalized

pytestmark = pytest.mark.authors("IDEA-Research/detrex")

UNUSED = "detrex._C omegaconf wandb fairscale fairscale.nn fairscale.nn.checkpoint detectron2"
UNUSED_PARTS = "data data.detection_utils modeling structures utils utils.events"
SMALL = {"classes": 3, "queries": 12, "layers": 2, "mlp_width": 40, "denoising_pairs": 7}
DEFAULT = {"classes": 80, "queries": 900, "layers": 6, "mlp_width": 2048, "denoising_pairs": 100}
INPUTS = ["pixels", "sizes", "labels", "boxes", "noised_labels.0", "noised_boxes.0"]


@contextmanager
def detrex_on_cpu():
    """Its models need neither detectron2 nor a GPU, though it imports one and names the other."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [*UNUSED.split(), *(f"detectron2.{part}" for part in UNUSED_PARTS.split())]:
            patch.setitem(sys.modules, name, MagicMock())
        for name in ("detrex", "detrex.modeling"):  # Without running their __init__.py.
            patch.setitem(sys.modules, name, module_from_spec(find_spec(name)))
        move = torch.Tensor.to
        patch.setattr(torch.Tensor, "cuda", lambda own: own)
        patch.setattr(
            torch.Tensor, "to", lambda own, *a, **k: own if a == ("cuda",) else move(own, *a, **k)
        )
        yield


def their_dino(backbone_config, sizes):
    layers, neck = import_module("detrex.layers"), import_module("detrex.modeling.neck")
    matcher = import_module("detrex.modeling.matcher")
    dino = import_module("projects.dino.modeling")
    backbone = transformers.SwinBackbone(backbone_config)
    backbone.register_forward_hook(lambda _, __, result: result.feature_maps)
    shapes = {i: layers.ShapeSpec(channels=own) for i, own in enumerate(backbone.channels)}
    options = {
        "feedforward_dim": sizes["mlp_width"],
        "attn_dropout": 0,
        "ffn_dropout": 0,
        "num_layers": sizes["layers"],
        "use_checkpoint": False,
    }
    halves = dino.DINOTransformerEncoder(**options), dino.DINOTransformerDecoder(**options)
    return dino.DINO(
        backbone,
        layers.PositionEmbeddingSine(128, normalize=True, offset=-0.5),
        neck.ChannelMapper(
            shapes, [0, 1, 2], 256, 1, norm_layer=torch.nn.GroupNorm(32, 256), num_outs=4
        ),
        dino.DINOTransformer(*halves, two_stage_num_proposals=sizes["queries"]),
        256,
        sizes["classes"],
        sizes["queries"],
        dino.DINOCriterion(sizes["classes"], matcher.HungarianMatcher(2, 5, 2), {}),
        device="cpu",
        dn_number=sizes["denoising_pairs"],
    )


def dino_named(model, gradients=False):
    named, transformer = Named(gradients), model.transformer
    named.swin(model.backbone)
    for level, unit in enumerate([*model.neck.convs, *model.neck.extra_convs]):
        named.normed(f"head.input.{level}", unit.conv, unit.norm)
    for half in ("encoder", "decoder"):
        for index, layer in enumerate(getattr(transformer, half).layers):
            name, network = f"head.{half}.{index}", layer.ffns[0].layers
            kind = ".attention" if half == "encoder" else ".cross"
            named.deformable(name + kind, layer.attentions[-1], layer.norms[-2])
            named.mlp(name + ".mlp", [network[0][0], network[1]], layer.norms[-1])
            if half == "decoder":
                named.attention(name + ".self", layer.attentions[0].attn, layer.norms[0])
    for index, (classes, box) in enumerate(zip(model.class_embed, model.bbox_embed, strict=True)):
        name = "head.proposal" if box is model.bbox_embed[-1] else f"head.decoder.{index}"
        named.layer(name + ".classes", classes)
        named.perceptron(name + ".box", box.layers)
    named.normed("head.proposal", transformer.enc_output, transformer.enc_output_norm)
    named.perceptron("head.decoder.positions", transformer.decoder.ref_point_head.layers)
    named.layer("head.decoder.norm", transformer.decoder.norm)
    named["head.encoder.levels"] = named.of(transformer.level_embeds)
    named["head.decoder.queries"] = named.of(transformer.tgt_embed.weight)
    named["head.decoder.classes"] = named.of(model.label_enc.weight)
    return named


def load_named(model, weights):
    """Inverts `dino_named`, by passing each element's index through it."""
    flat = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    assert len(flat) < 2**24  # fp32 holds these integers exactly.
    torch.nn.utils.vector_to_parameters(torch.arange(len(flat)).float(), model.parameters())
    for name, indices in dino_named(model).items():
        flat[indices.long()] = weights[name]
    torch.nn.utils.vector_to_parameters(flat, model.parameters())


def dino_weights(shapes):
    weights = seeded_weights(shapes)
    for name in weights:
        if name.endswith("box.2.weight"):  # Keeps the boxes' sigmoid from saturating.
            weights[name] *= 0.1
        if name.endswith("sampling.bias"):  # Puts some sampling points outside the feature maps.
            weights[name] *= 6
    return weights


@detrex_on_cpu()
def their_shapes(sizes):
    model = their_dino(swin_config([2, 3, 4]), sizes)
    return {name: list(own.shape) for name, own in dino_named(model).items()}


@detrex_on_cpu()
def their_step(sizes, batch):
    """A forward and backward pass on Phasor's batch, with Phasor's denoising queries."""
    model = their_dino(swin_config([2, 3, 4]), sizes)
    load_named(model, dino_weights(their_shapes(sizes)))

    def with_our_noise(*args, draw=model.prepare_for_cdn, **options):
        _, _, mask, groups = draw(*args, **options)
        logits = sys.modules["detrex.utils"].inverse_sigmoid(batch["noised_boxes.0"][None])
        return model.label_enc(batch["noised_labels.0"][None]), logits, mask, groups

    model.prepare_for_cdn = with_our_noise
    model.preprocess_image = lambda _: SimpleNamespace(tensor=normalized(batch["pixels"]))
    model.prepare_targets = lambda _: [{"labels": batch["labels"], "boxes": batch["boxes"]}]
    seen = []
    model.criterion.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    losses = model.train()([{"instances": MagicMock(image_size=batch["sizes"][0].tolist())}])
    layers = [seen[0]["enc_outputs"], *seen[0]["aux_outputs"], seen[0]]

    terms = {}
    for name, loss in losses.items():
        term, weight = {"class": ("focal", 1), "bbox": ("l1", 5), "giou": ("giou", 2)}[
            name.split("_")[1]
        ]
        term = ("denoising_" if "_dn" in name else "") + term
        terms[term] = terms.get(term, 0) + weight * loss
    sum(terms.values()).backward()
    return {
        "batch": {name: sketch(own) for name, own in batch.items()},
        "logits": [layer["pred_logits"] for layer in layers],
        "boxes": [layer["pred_boxes"] for layer in layers],
        "terms": {term: loss.item() for term, loss in terms.items()},
        "gradients": {name: sketch(own) for name, own in dino_named(model, gradients=True).items()},
    }


@detrex_on_cpu()
def their_parameter_count(sizes):
    model = their_dino(transformers.SwinConfig(out_indices=[2, 3, 4]), sizes)
    del model.backbone.swin.layernorm  # Only a classifier uses it.
    return sum(own.numel() for own in model.parameters())


def test_dino_has_their_outputs_losses_and_gradients(phasor, authors, tmp_path):
    phasor("prepare", "synthetic", "--task=detect", "--samples=4", "--out", tmp_path / "data")
    settings = SWIN | {"task": "detect", "data.path": "data", "data.image_size": 140}
    settings |= {"augment.crop": 1, "train.global_batch": 1}
    settings |= {f"dino.{key}": SMALL[key] for key in ("queries", "denoising_pairs")}
    for half in "encoder", "decoder":
        settings |= {f"dino.{half}_{key}": SMALL[key] for key in ("layers", "mlp_width")}
    result, ours = step(tmp_path, settings, dino_weights(authors(their_shapes, SMALL)))
    assert ours["sizes"][0].tolist() != list(ours["pixels"].shape[1:3])  # The image is padded.

    theirs = authors(their_step, SMALL, batch={name: ours[name] for name in INPUTS})
    for name, recorded in theirs["batch"].items():
        message = f"the batch's {name} differ from those that detrex was recorded with"
        torch.testing.assert_close(sketch(ours[name]), recorded, msg=message)
    for name, expected in ("logits", theirs["logits"]), ("found", theirs["boxes"]):
        for found, layer in zip(ours[name].unbind(1), expected, strict=True):
            assert_close(found, layer)
    assert result["terms"] == pytest.approx(theirs["terms"], rel=1e-4)
    sketches = {name: sketch(own) for name, own in ours.items() if name.startswith("gradient.")}
    assert_same_gradients(sketches, theirs["gradients"])


def test_the_defaults_have_the_parameters_of_their_swin_tiny_model(phasor, authors, tmp_path):
    categories = [{"id": id, "name": str(id)} for id in range(80)]
    truth = {"images": [{"id": 1, "file_name": "a.ppm"}], "categories": categories}
    truth["annotations"] = [{"id": 1, "image_id": 1, "category_id": 0, "bbox": [0, 0, 1, 1]}]
    (tmp_path / "a.ppm").write_bytes(b"P6 1 1 255\nabc")
    (tmp_path / "a.json").write_text(json.dumps(truth))
    phasor("prepare", "coco", tmp_path / "a.json", "--val-fraction=0", "--out", tmp_path / "data")
    settings = [
        "task=detect",
        "model.preset=swin-tiny",
        "train.steps=1",
        f"data.path={tmp_path}/data",
    ]
    (tmp_path / "empty.toml").touch()
    plan = phasor(
        "train",
        tmp_path / "empty.toml",
        "--dry-run",
        "--json",
        *(f"--set={own}" for own in settings),
    )
    assert json.loads(plan)["parameters"] == authors(their_parameter_count, DEFAULT)
