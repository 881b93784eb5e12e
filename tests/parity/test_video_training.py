"""Both stages, evaluation and answers against a model made of transformers' parts."""

import io
import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import (
    AutoModelForCausalLM,
    SiglipImageProcessor,
    SiglipVisionConfig,
    SiglipVisionModel,
)

from tests.parity.test_llama_convert import save_family
from tests.reference.llava import Llava, Piece
from tests.reference.photographs import photograph
from tests.reference.shards import read_records

SIDE, FRAMES, STEPS, BATCH, LR = 40, 3, 3, 4, 2e-3
TALKS = [
    {"video": "clip0", "turns": ["<video>\nWhat is it?", "A pattern.", "Sure?", "Quite sure."]},
    {"image": "0.png", "turns": ["Describe it.\n<image>", "It has blots."]},
    {"turns": ["Say something.", "Something, then."]},
    {"video": "clip1", "image": "1.png", "turns": ["Is <image> in <video>?", "No."]},
]
SYSTEM = "<|im_start|>system\nHelp out.<|im_end|>\n"


@pytest.fixture(scope="module")
def workshop(phasor, tmp_path_factory):
    """Prepared data, and an imported tower and language model."""
    folder = tmp_path_factory.mktemp("video")
    for i in range(2):
        photograph(i, 56, 48).save(folder / f"{i}.png")
        (folder / f"clip{i}").mkdir()
        for frame in range(FRAMES):
            photograph(10 * i + frame + 2, 64, 48).save(folder / f"clip{i}/{frame}.png")
    records = [
        {key: value for key, value in talk.items() if key != "turns"}
        | {
            "conversations": [
                {"from": ["human", "gpt"][i % 2], "value": f"{text}{' so' * copy}"}
                for i, text in enumerate(talk["turns"])
            ]
        }
        for copy in range(3)
        for talk in TALKS
    ]
    for split in ("train", "val"):
        (folder / f"{split}.json").write_text(json.dumps(records))
    phasor(
        "prepare",
        "video",
        folder / "train.json",
        folder / "val.json",
        "--frames",
        FRAMES,
        "--out",
        folder / "data",
    )
    _, tokenizer = save_family("qwen2", folder / "qwen2")
    config = json.loads((folder / "qwen2/config.json").read_text())
    config["rope_parameters"] = {"rope_type": "default", "rope_theta": 200.0}
    (folder / "qwen2/config.json").write_text(json.dumps(config))
    torch.manual_seed(1)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
    sizes |= {"num_hidden_layers": 3, "image_size": SIDE, "patch_size": 8}
    SiglipVisionModel(SiglipVisionConfig(**sizes)).save_pretrained(folder / "siglip")
    SiglipImageProcessor(size={"height": SIDE, "width": SIDE}).save_pretrained(folder / "siglip")
    for name in ("qwen2", "siglip"):
        phasor("import", folder / name, "--out", folder / f"imported-{name}")
    return folder, tokenizer


def normalised(images):
    resized = [
        image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC) for image in images
    ]
    return torch.from_numpy(np.stack(resized)).permute(0, 3, 1, 2) / 127.5 - 1


def stored_samples(folder, split, tokenizer):
    """Each record as ChatML, read with h5py and Pillow."""
    data = folder / "data"
    media = [
        normalised(
            Image.open(io.BytesIO(bytes(frames[a:b])))
            for a, b in zip([0, *ends], ends, strict=False)
        )
        for frames, ends in zip(
            read_records(data, "media", "frames"),
            read_records(data, "media", "frame_ends"),
            strict=True,
        )
    ]

    def text(words, is_answer=False):
        return Piece(
            torch.tensor(tokenizer.encode(words, add_special_tokens=False), dtype=torch.long),
            is_answer,
        )

    samples = []
    for record, shown in zip(
        read_records(data, split, "conversation"), read_records(data, split, "media"), strict=True
    ):
        pieces, pending = [], SYSTEM
        for turn in json.loads(bytes(record))["turns"]:
            pending += f"<|im_start|>{turn['role']}\n"
            if turn["role"] == "assistant":
                pieces += [text(pending), text(turn["parts"][0] + "<|im_end|>", True)]
                pending = "\n"
                continue
            for part in turn["parts"]:
                if isinstance(part, str):
                    pending += part
                else:
                    pieces += [text(pending), Piece(media[shown[part]])]
                    pending = ""
            pending += "<|im_end|>\n"
        samples.append(pieces)
    return samples


def train_stage(phasor, folder, out, lines, ranks):
    (out.parent / "stage.toml").write_text(f"""task = "video"
data = {{ path = "{folder}/data", frames = {FRAMES}, sequence_length = 256 }}
optimizer = {{ lr = {LR}, weight_decay = 0, eps = 1e-5 }}
schedule.name = "constant"
log.every = 1
checkpoint.initial = true
{lines}
train.steps = {STEPS}
train.global_batch = {BATCH}
train.shuffle = false
train.device = "cpu"
""")
    phasor("train", out.parent / "stage.toml", "--out", out, ranks=ranks)
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


def follow(model, samples, lines):
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, LR, (0.9, 0.95), 1e-5, weight_decay=0)
    steps = [line for line in lines if "grad_norm" in line]
    assert len(steps) == STEPS
    for step, line in enumerate(steps):
        optimizer.zero_grad()
        loss = model(samples[step * BATCH : (step + 1) * BATCH])
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        assert line["loss"] == pytest.approx(loss.item(), abs=2e-4)
        assert line["grad_norm"] == pytest.approx(norm.item(), rel=1e-3)


@pytest.mark.parametrize("encoding", ["rope", "vrope"])
def test_both_stages_follow_transformers(phasor, workshop, tmp_path, encoding):
    folder, tokenizer = workshop
    parts = (
        f'model.language = "{folder}/imported-qwen2"\nmodel.tower = "{folder}/imported-siglip"\n'
    )
    parts += f'encoding.name = "{encoding}"\ntrain.frozen = ["tower", "language"]'
    first = train_stage(phasor, folder, tmp_path / "one", parts, 1)
    later = 'model.init = "one"\ntrain.shard = "gradients"\ntrain.recompute = true'
    second = train_stage(phasor, folder, tmp_path / "two", later, 2)

    language = AutoModelForCausalLM.from_pretrained(
        folder / "qwen2", dtype=torch.float32, attn_implementation="eager"
    )
    model = Llava(
        SiglipVisionModel.from_pretrained(folder / "siglip"), language, encoding == "vrope"
    )
    start = load_file(tmp_path / "one/checkpoints/step-00000000/model.safetensors")
    assert len(start) == 4
    places = {"up": 0, "down": 2}
    model.connector.load_state_dict(
        {
            f"{places[name.split('.')[1]]}.{name.split('.')[2]}": value
            for name, value in start.items()
        }
    )
    samples = stored_samples(folder, "train", tokenizer)
    language.requires_grad_(False)
    follow(model, samples, first)
    language.requires_grad_(True)
    follow(model, samples, second)

    model.requires_grad_(False)
    validation = stored_samples(folder, "val", tokenizer)
    result = json.loads((tmp_path / "two/results.json").read_text())["eval"]
    assert result["loss"] == pytest.approx(model(validation).item(), abs=2e-4)
    check_attention(model, validation, result["attention"])
    check_reply(phasor, model, tokenizer, tmp_path)

    phasor("export", tmp_path / "two", "--out", tmp_path / "exported")
    exported = AutoModelForCausalLM.from_pretrained(tmp_path / "exported")
    torch.testing.assert_close(exported.state_dict(), language.state_dict(), atol=2e-4, rtol=0)
    connector = load_file(tmp_path / "exported/vision/connector.safetensors")
    torch.testing.assert_close(
        connector["down.weight"], model.connector[2].weight, atol=2e-4, rtol=0
    )


def check_attention(model, samples, found):
    shares = []
    for pieces in samples:
        if [len(piece.values) for piece in pieces if piece.values.dim() > 1] != [FRAMES]:
            continue
        embeddings, _ = model.embed([pieces])
        weights = model.language.model(inputs_embeds=embeddings, output_attentions=True).attentions
        start = len(pieces[0].values)
        end = start + FRAMES * 9
        share = torch.cat(weights)[:, :, end:-1, start:end].sum((0, 1, 2))
        shares.append((share / share.sum()).view(FRAMES, 3, 3))
    mean = torch.stack(shares).mean(0)
    assert found["samples"] == len(shares) == 3
    torch.testing.assert_close(torch.tensor(found["share"]), mean.sum(0), atol=1e-4, rtol=0)
    torch.testing.assert_close(torch.tensor(found["frames"]), mean.sum((1, 2)), atol=1e-4, rtol=0)


def check_reply(phasor, model, tokenizer, tmp_path):
    """Phasor decodes with a KV cache, and the reference recomputes the prefix for each token."""
    (tmp_path / "clip").mkdir()
    frames = [photograph(seed, SIDE, SIDE) for seed in range(FRAMES)]
    for number, frame in enumerate(frames):
        frame.save(tmp_path / f"clip/{number}.png")
    options = ["--video", tmp_path / "clip", "--prompt", "Why?", "--temperature", 0, "--tokens", 8]
    reply = json.loads(phasor("generate", tmp_path / "two", *options, "--json"))["tokens"]
    before = tokenizer.encode(SYSTEM + "<|im_start|>user\n")
    after = tokenizer.encode("\nWhy?<|im_end|>\n<|im_start|>assistant\n")
    for token in reply:
        pieces = [
            Piece(torch.tensor(before)),
            Piece(normalised(frames)),
            Piece(torch.tensor(after)),
        ]
        logits = model.language(inputs_embeds=model.embed([pieces])[0]).logits
        assert token == logits[0, -1].argmax()
        after.append(token)
    assert len(reply) == 8
