"""UperNet and Mask2Former against transformers', and mIoU beside a plain count."""

import itertools

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from torch.nn.functional import interpolate

from tests.parity.dense import (
    SWIN,
    Named,
    assert_close,
    assert_same_gradients,
    step,
    swin_config,
    write_config,
)
from tests.parity.vision import normalized, shaken
from tests.reference.photographs import write_scenes

CLASSES, POINTS = 5, 64


@pytest.fixture(scope="module")
def scenes(phasor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    for split, sizes in [("training", [(150, 110)] * 3), ("validation", [(190, 100), (90, 120)])]:
        write_scenes(folder / "images" / split, folder / "annotations" / split, sizes, CLASSES)
    phasor("prepare", "ade20k", folder, "--labels", f"1-{CLASSES}", "--out", folder / "data")
    return folder


def settings_for(scenes):
    own = {"task": "segment", "data.path": str(scenes / "data"), "data.image_size": [96, 128]}
    return SWIN | own | {"train.global_batch": 3}


def upernet():
    config = transformers.UperNetConfig(
        backbone_config=swin_config(),
        hidden_size=24,
        auxiliary_channels=8,
        auxiliary_in_channels=64,
        num_labels=CLASSES,
    )
    model = shaken(transformers.UperNetForSemanticSegmentation(config))
    for name, statistic in model.named_buffers():
        if "running" in name:
            statistic.uniform_(0.5, 1.5, generator=torch.Generator().manual_seed(len(name)))
    return model


def upernet_named(model, gradients=False):
    named, head, auxiliary = Named(gradients), model.decode_head, model.auxiliary_head
    named.swin(model.backbone)
    units = {"fusion": head.fpn_bottleneck, "auxiliary": auxiliary.convs[0]}
    units |= {f"lateral.{i}": unit for i, unit in enumerate([*head.lateral_convs, head.bottleneck])}
    units |= {f"output.{i}": unit for i, unit in enumerate(head.fpn_convs)}
    units |= {f"pool.{i}": block.layers[1] for i, block in enumerate(head.psp_modules.blocks)}
    for name, unit in units.items():
        named.normed("head." + name, unit.conv, unit.batch_norm)
    named["head.fusion.weight"], *others = named["head.fusion.weight"].chunk(4, 3)
    for level, part in enumerate(others, 1):
        named[f"head.enlarging.{level}.weight"] = part.permute(1, 2, 0, 3).flatten(0, 2)
    named.layer("head.classes", head.classifier)
    named.layer("head.auxiliary.classes", auxiliary.classifier)
    return named


UPERNET = {"upernet.width": 24, "upernet.auxiliary_width": 8, "upernet.dropout": 0}


def test_upernet_has_the_outputs_losses_gradients_and_statistics_of_transformers(scenes, tmp_path):
    model = upernet()
    result, ours = step(tmp_path, settings_for(scenes) | UPERNET, upernet_named(model))
    pixels = normalized(ours["pixels"])
    assert_close(ours["scores"].permute(0, 3, 1, 2), model(pixels).logits)

    assert (ours["masks"] == 255).any()
    loss = model.train().requires_grad_()(pixels, labels=ours["masks"].long()).loss
    assert sum(result["terms"].values()) == pytest.approx(loss.item(), rel=1e-5)
    loss.backward()
    assert_same_gradients(ours, upernet_named(model, gradients=True))
    for name, expected in upernet_named(model).items():
        torch.testing.assert_close(ours["after." + name], expected, atol=1e-4, rtol=1e-4)


def slid(model, image, side):
    """The mean logits of windows of 96 by 128 that move by half their size."""
    factor = side / min(image.size)
    resized = image.resize(
        [int(factor * own + 0.5) for own in image.size], Image.Resampling.BILINEAR
    )
    pixels = normalized(torch.from_numpy(np.array(resized))[None])

    def logits_of(pixels):
        (rows, columns), sums = pixels.shape[2:], torch.zeros(1, CLASSES + 1, *pixels.shape[2:])
        for top, left in itertools.product(
            range(0, rows - 48, 48), range(0, max(1, columns - 64), 64)
        ):
            top, left = min(top, rows - 96), max(0, min(left, columns - 128))
            part = np.s_[:, :, top : top + 96, left : left + 128]
            width = pixels[part].shape[3]
            logits = model(torch.nn.functional.pad(pixels[part], (0, -width % 32))).logits[
                ..., :width
            ]
            sums[part] += torch.cat([logits, torch.ones_like(logits[:, :1])], 1)
        return interpolate(sums[:, :-1] / sums[:, -1:], image.size[::-1], mode="bilinear")[0]

    return logits_of(pixels), logits_of(pixels.flip(3)).flip(2)


def mean_iou(predicted, labels):
    predicted, labels = predicted[labels >= 0], labels[labels >= 0]
    pairs = [(predicted == label, labels == label) for label in range(CLASSES)]
    return 100 * np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs if (a | b).any()])


def test_sliding_windows_and_scales_give_the_miou_of_a_plain_count(scenes, tmp_path):
    model = upernet()
    evaluation = {"eval.images": 2, "eval.stride": 0.5, "eval.scales": [1, 1.5]}
    result, _ = step(tmp_path, settings_for(scenes) | UPERNET | evaluation, upernet_named(model))
    single, averaged, labels = [], [], []
    for file in (scenes / "images/validation").iterdir():
        mask = Image.open(scenes / "annotations/validation" / (file.stem + ".png"))
        labels.append(torch.from_numpy(np.array(mask)).long().flatten() - 1)
        logits = [*slid(model, Image.open(file), 96), *slid(model, Image.open(file), 144)]
        single.append(logits[0].flatten(1).T)
        averaged.append(sum(own.softmax(0) for own in logits).flatten(1).T)
    single, averaged, labels = torch.cat(single), torch.cat(averaged), torch.cat(labels)
    ours = result["eval"]["resolutions"]["96"]
    loss = torch.nn.functional.cross_entropy(single, labels, ignore_index=-1)
    assert ours["loss"] == pytest.approx(loss.item(), rel=1e-4)
    assert ours["miou"] == pytest.approx(mean_iou(single.argmax(1), labels), abs=0.01)
    assert ours["miou_multi_scale"] == pytest.approx(mean_iou(averaged.argmax(1), labels), abs=0.01)
    assert abs(ours["miou"] - ours["miou_multi_scale"]) > 0.05


def mask2former_named(model, gradients=False):
    named, pixel, query = (
        Named(gradients),
        model.model.pixel_level_module,
        model.model.transformer_module,
    )
    named.swin(pixel.encoder)
    for level, unit in enumerate([pixel.decoder.adapter_1, *pixel.decoder.input_projections[::-1]]):
        named.normed(f"head.input.{level}", *unit)
    named.normed("head.output.0", *pixel.decoder.layer_1[:2])
    named.layer("head.pixels", pixel.decoder.mask_projection)
    for index, layer in enumerate(pixel.decoder.encoder.layers):
        name = f"head.encoder.{index}"
        named.deformable(name + ".attention", layer.self_attn, layer.self_attn_layer_norm)
        named.mlp(name + ".mlp", [layer.fc1, layer.fc2], layer.final_layer_norm)
    for index, layer in enumerate(query.decoder.layers):
        name = f"head.decoder.{index}"
        named.attention(name + ".cross", layer.cross_attn, layer.cross_attn_layer_norm)
        named.attention(name + ".self", layer.self_attn, layer.self_attn_layer_norm)
        named.mlp(name + ".mlp", [layer.fc1, layer.fc2], layer.final_layer_norm)
    named["head.encoder.levels"] = named.of(pixel.decoder.level_embed)
    named["head.decoder.levels"] = named.of(query.level_embed.weight)
    named["head.decoder.queries"] = named.of(query.queries_features.weight)
    named["head.decoder.positions"] = named.of(query.queries_embedder.weight)
    named.layer("head.decoder.norm", query.decoder.layernorm)
    named.perceptron(
        "head.masks", [own.layers[0] for own in query.decoder.mask_predictor.mask_embedder.layers]
    )
    named.layer("head.classes", model.class_predictor)
    return named


def draws_for_transformers(points, counts):
    """Phasor's sampled points, in the order in which transformers' mask loss draws its own."""
    for layer in [-1, *range(points.shape[1] - 1)]:
        matching, candidates, rest = points[:, layer].split([POINTS, 3 * POINTS, POINTS // 4], 1)
        yield from matching[:, None]
        yield candidates.repeat_interleave(counts, 0)
        yield rest.repeat_interleave(counts, 0)


@pytest.mark.parametrize("queries", [9, 2])
def test_mask2former_has_the_outputs_losses_and_gradients_of_transformers(
    scenes, tmp_path, monkeypatch, queries
):
    config = transformers.Mask2FormerConfig(
        backbone_config=swin_config(),
        num_labels=CLASSES,
        feature_size=64,
        mask_feature_size=64,
        hidden_dim=64,
        num_attention_heads=4,
        num_queries=queries,
        encoder_layers=2,
        decoder_layers=5,
        encoder_feedforward_dim=48,
        dim_feedforward=40,
        train_num_points=POINTS,
    )
    torch.manual_seed(0)
    model = shaken(transformers.Mask2FormerForUniversalSegmentation(config)).requires_grad_()
    sizes = {"width": 64, "heads": 4, "queries": queries, "encoder_layers": 2, "decoder_layers": 4}
    sizes |= {"encoder_mlp_width": 48, "decoder_mlp_width": 40, "points": POINTS}
    settings = {"model.head": "mask2former"} | {f"mask2former.{k}": v for k, v in sizes.items()}
    result, ours = step(tmp_path, settings_for(scenes) | settings, mask2former_named(model))

    theirs = model(normalized(ours["pixels"]), output_auxiliary_logits=True)
    logits, masks = theirs.class_queries_logits, theirs.masks_queries_logits
    for layer, own in enumerate([*theirs.auxiliary_logits, dict(theirs)]):
        assert_close(ours["logits"][:, layer], own["class_queries_logits"])
        assert_close(ours["mask_logits"][:, layer], own["masks_queries_logits"])
    shares = interpolate(masks, (96, 128), mode="bilinear").sigmoid()
    assert_close(
        ours["scores"], torch.einsum("bqc,bqhw->bhwc", logits.softmax(2)[..., :-1], shares)
    )

    labels = [mask[mask != 255].unique().long() for mask in ours["masks"]]
    targets = [
        (mask == own[:, None, None]).float()
        for mask, own in zip(ours["masks"], labels, strict=True)
    ]
    assert 2 < max(map(len, labels)) < 9
    draws = draws_for_transformers(
        ours["points"], torch.tensor([min(queries, len(own)) for own in labels])
    )
    monkeypatch.setattr(torch, "rand", lambda *_, **__: next(draws))
    losses = model.get_loss_dict(masks, logits, targets, labels, theirs.auxiliary_logits)
    for term, prefix in [
        ("class", "loss_cross_entropy"),
        ("mask", "loss_mask"),
        ("dice", "loss_dice"),
    ]:
        expected = sum(own.item() for name, own in losses.items() if name.startswith(prefix))
        assert result["terms"][term] == pytest.approx(expected, rel=1e-4)
    sum(losses.values()).backward()
    assert_same_gradients(ours, mask2former_named(model, gradients=True))


def test_a_windowed_vit_and_its_pyramid_are_vitdets(scenes, tmp_path, phasor):
    config = transformers.VitDetConfig(
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        patch_size=8,
        image_size=40,
        pretrain_image_size=40,
        window_size=5,
        window_block_indices=[0, 2],
    )
    trunk, nn = shaken(transformers.VitDetModel(config)), torch.nn
    named = Named()
    named.patches(trunk.embeddings.projection)
    named["encoding.learned.table"] = trunk.embeddings.position_embeddings[0, 1:].unflatten(
        0, (5, 5)
    )
    for index, block in enumerate(trunk.encoder.layer):
        named.block(f"blocks.{index}", [block.norm1, block.norm2], block.attention.proj, block.mlp)
        named.layer(f"blocks.{index}.attention.qkv", block.attention.qkv)

    def norm(width):
        return transformers.models.vitdet.modeling_vitdet.VitDetLayerNorm(width)

    twice = [nn.ConvTranspose2d(32, 16, 2, 2), norm(16), nn.GELU(), nn.ConvTranspose2d(16, 8, 2, 2)]
    scales = [
        (twice, 8),
        ([nn.ConvTranspose2d(32, 16, 2, 2)], 16),
        ([], 32),
        ([nn.MaxPool2d(2)], 32),
    ]
    levels = []
    for index, (first, width) in enumerate(scales):
        rest = [
            nn.Conv2d(width, 12, 1, bias=False),
            norm(12),
            nn.Conv2d(12, 12, 3, padding=1, bias=False),
            norm(12),
        ]
        levels.append(shaken(nn.Sequential(*first, *rest)))
        name = f"head.pyramid.{index}"
        named.normed(name + ".lateral", *rest[:2])
        named.normed(name + ".output", *rest[2:])
        for number, up in enumerate(own for own in first if isinstance(own, nn.ConvTranspose2d)):
            named[f"{name}.up.{number}.weight"] = up.weight.permute(2, 3, 1, 0).flatten(0, 2)
            named[f"{name}.up.{number}.bias"] = up.bias
    named.layer("head.pyramid.0.up_norm", twice[1])

    settings = {key: own for key, own in settings_for(scenes).items() if key not in SWIN} | UPERNET
    settings |= {"model.preset": "vit-tiny", "model.layers": 3, "model.heads": 2, "model.width": 32}
    settings |= {"model.patch_size": 8, "model.layer_scale": 0, "model.window": 5}
    settings |= {
        "model.global_layers": [1],
        "model.pyramid_width": 12,
        "eval.images": 0,
        "train.steps": 1,
    }
    phasor("train", write_config(tmp_path / "run.toml", settings), "--out", tmp_path / "run")
    drawn = load_file(tmp_path / "run/checkpoints/step-00000001/model.safetensors")
    assert named.keys() < drawn.keys()
    _, ours = step(tmp_path, settings, drawn | named)
    features = trunk(normalized(ours["pixels"])).last_hidden_state
    for index, level in enumerate(levels):
        assert_close(ours[f"map.{index}"].permute(0, 3, 1, 2), level(features), 1e-4)
