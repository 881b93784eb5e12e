"""Deformable attention, matching, DINO's losses and box AP, against public implementations."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from safetensors.torch import load_file, save_file
from scipy.optimize import linear_sum_assignment
from transformers.loss.loss_deformable_detr import (
    DeformableDetrHungarianMatcher,
    DeformableDetrImageLoss,
)
from transformers.models.deformable_detr.modeling_deformable_detr import (
    MultiScaleDeformableAttention,
)

from tests.parity.dense import assert_close, step, tool, write_config
from tests.reference.photographs import photograph

DEMO = Path(__file__).resolve().parents[2] / "launch/configs/demo-detect.toml"
FIELDS = {"ap": 0, "ap50": 1, "ap75": 2, "ap_small": 3, "ap_medium": 4, "ap_large": 5, "recall": 8}


def test_deformable_attention_is_transformers(tmp_path):
    torch.manual_seed(0)
    levels = torch.tensor([[9, 13], [5, 7], [2, 3]])
    value = torch.randn(2, int(levels.prod(1).sum()), 4, 32, requires_grad=True)
    sampling = torch.randn(2, 30, 4, 3, 4, 3, requires_grad=True)
    boxes, gradient = torch.rand(2, 30, 1, 4), torch.randn(2, 30, 4, 32)
    anchors = boxes * levels.flip(1).repeat(1, 2) * torch.tensor([1, 1, 0.5, 0.5])
    tensors = {"levels": levels, "value": value, "sampling": sampling, "anchors": anchors}
    save_file(tensors | {"gradient": gradient}, tmp_path / "in")
    tool("deformable", tmp_path / "in", tmp_path / "out", 1)
    ours = load_file(tmp_path / "out")

    places = boxes[:, :, None, None, :, :2] + sampling[..., :2] * boxes[:, :, None, None, :, 2:] / 2
    weights = sampling[..., 2].flatten(3).softmax(3).unflatten(3, (3, 4))
    expected = MultiScaleDeformableAttention()(
        value, levels, levels.tolist(), None, places, weights, 64
    )
    expected.backward(gradient.flatten(2))
    assert_close(ours["output"].flatten(2), expected, 1e-5)
    assert_close(ours["value"], value.grad, 1e-4)
    assert_close(ours["sampling"], sampling.grad, 1e-4)


def test_an_assignment_costs_what_scipys_does(tmp_path):
    random, costs = np.random.default_rng(0), {"large": torch.randn(100, 900)}
    for index in range(300):
        values = random.normal(size=random.integers(1, 40, 2)) * 10.0 ** random.integers(-3, 4)
        costs[str(index)] = torch.tensor(values.round() if index % 2 else values).float()
    save_file(costs, tmp_path / "costs")
    for name, columns in tool("assign", tmp_path / "costs").items():
        matrix = costs[name].double().numpy()
        pairs = [(row, column) for row, column in enumerate(columns) if column >= 0]
        assert len({column for _, column in pairs}) == len(pairs) == min(matrix.shape)
        expected = matrix[linear_sum_assignment(matrix)].sum()
        assert sum(matrix[pair] for pair in pairs) == pytest.approx(expected, rel=1e-12, abs=1e-12)


def random_truth(random, images, side=200):
    """With crowd boxes, empty images, areas on the size thresholds, and unsorted ids with gaps."""
    categories = [{"id": id, "name": f"thing {id}"} for id in (7, 1, 90, 13, 12)]
    truth = {"info": {}, "categories": categories, "images": [], "annotations": []}
    for id in random.choice(10**6, images, replace=False).tolist():
        truth["images"].append(
            {"id": id, "file_name": f"{id}.jpg", "width": side, "height": side * 3 // 4}
        )
        for _ in range(random.choice([0, 1, 3, 12])):
            box = (
                np.append(random.integers(0, 7, 2), random.integers(1, 14, 2)) * side / 20
            ).tolist()
            truth["annotations"].append(
                {
                    "id": len(truth["annotations"]) + 1,
                    "image_id": id,
                    "bbox": box,
                    "category_id": int(random.choice([1, 7, 13, 90])),
                    "iscrowd": int(random.random() < 0.15),
                    "area": float(random.choice([box[2] * box[3] * 0.7] * 4 + [32**2, 96**2])),
                    "segmentation": [[1, 2, 3, 4, 5, 6]],
                }
            )
    return truth


def assert_scores_of_pycocotools(ours, truth_file, results_file):
    truth = COCO(truth_file)
    evaluation = COCOeval(truth, truth.loadRes(str(results_file)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    for field, index in FIELDS.items():
        found = -100 if ours[field] is None else ours[field]
        assert found == pytest.approx(100 * evaluation.stats[index], abs=1e-6), field
    assert evaluation.stats[0] > 0


@pytest.mark.parametrize("seed", range(8))
def test_ap_is_pycocotools(tmp_path, seed):
    random = np.random.default_rng(seed)
    truth, results = random_truth(random, 25), []

    def detect(image, category, box):
        score = round(random.random(), 1 + seed % 3)
        results.append(
            {"image_id": image, "category_id": category, "bbox": box.tolist(), "score": score}
        )

    for own in truth["annotations"]:
        for _ in range(random.integers(4)):
            # Whole steps put many IoUs exactly on a threshold.
            noise = random.integers(-1, 2, 4) * 5 if seed % 2 else random.normal(size=4) * 3
            detect(own["image_id"], own["category_id"], np.abs(own["bbox"] + noise))
    for image, count in zip(truth["images"], [400, 3, 30, 1, 9, 9], strict=False):
        for _ in range(count):
            detect(image["id"], int(random.choice([1, 7, 12])), random.uniform(1, 120, 4))
    random.shuffle(results)
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "results.json").write_text(json.dumps(results))
    ours = tool("boxes", tmp_path / "truth.json", tmp_path / "results.json")
    assert_scores_of_pycocotools(ours, tmp_path / "truth.json", tmp_path / "results.json")


@pytest.fixture(scope="module")
def trained(phasor, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("coco"), np.random.default_rng(0)
    (folder / "annotations").mkdir()
    for split in ("train2017", "val2017"):
        truth = random_truth(random, 9, side=120)
        (folder / f"annotations/instances_{split}.json").write_text(json.dumps(truth))
        (folder / split).mkdir()
        for image in truth["images"]:
            photograph(image["id"], 120, 90).save(folder / split / image["file_name"])
    phasor("prepare", "coco", folder, "--out", folder / "data")
    settings = {"extends": str(DEMO), "data.path": str(folder / "data"), "augment.scale": [1, 1]}
    config = write_config(
        folder / "run.toml", settings | {"train.steps": 80, "eval.detections": 100}
    )
    phasor("train", config, "--out", folder / "run", ranks=2)
    return folder, settings


def test_pycocotools_reads_a_runs_detections_and_finds_its_ap(trained):
    folder, _ = trained
    ours = json.loads((folder / "run/results.json").read_text())["eval"]["resolutions"]["64"]
    truth = folder / "annotations/instances_val2017.json"
    assert_scores_of_pycocotools(ours, truth, folder / "run" / ours["detections"])


def test_the_matcher_and_the_losses_are_transformers(trained, tmp_path):
    folder, settings = trained
    weights = load_file(folder / "run/checkpoints/step-00000080/model.safetensors")
    result, ours = step(tmp_path, settings, weights)
    counts = ours["objects"].tolist()
    assert min(counts) == 0 < max(counts)
    pairs = zip(ours["labels"].split(counts), ours["boxes"].split(counts), strict=True)
    targets = [{"class_labels": labels, "boxes": boxes} for labels, boxes in pairs]
    matcher = DeformableDetrHungarianMatcher(class_cost=2, bbox_cost=5, giou_cost=2)
    criterion = DeformableDetrImageLoss(matcher, 5, 0.25, ["labels", "boxes"])
    expected = dict.fromkeys(result["terms"], 0.0)

    def add(prefix, losses):
        for term, name, weight in [
            ("focal", "loss_ce", 1),
            ("l1", "loss_bbox", 5),
            ("giou", "loss_giou", 2),
        ]:
            expected[prefix + term] += weight * losses[name].item()

    for logits, boxes in zip(ours["logits"].unbind(1), ours["found"].unbind(1), strict=True):
        add("", criterion({"logits": logits, "pred_boxes": boxes}, targets))
    for image, count in enumerate(counts):
        queries = torch.arange(len(ours[f"noised_labels.{image}"]))
        near = queries[queries // max(count, 1) % 2 == 0]
        for logits, boxes in zip(
            ours["denoised_logits"][image], ours["denoised"][image], strict=True
        ):
            if count > 0:
                outputs = {"logits": logits[None, queries], "pred_boxes": boxes[None, queries]}
                given = (
                    outputs,
                    [targets[image]],
                    [(near, near % count)],
                    sum(counts) * len(near) / count,
                )
                add("denoising_", criterion.loss_labels(*given) | criterion.loss_boxes(*given))
    assert result["terms"] == pytest.approx(expected, rel=1e-5)
