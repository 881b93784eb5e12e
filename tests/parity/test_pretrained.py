"""The real GPT-2, imported, beside transformers."""

import json
import math

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoTokenizer, GPT2LMHeadModel

from tests.parity.corpus import read_split, write_corpus

NAME = "openai-community/gpt2"
PROMPT = "Each position turns a query by an angle: naïve, 東京, 3.14159.\n\n  It's"


@pytest.fixture(scope="module")
def imported(phasor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained") / "gpt2"
    phasor("import", f"hf:{NAME}", "--out", folder)
    return folder


@pytest.fixture(scope="module")
def model():
    return GPT2LMHeadModel.from_pretrained(NAME).eval().requires_grad_(False)


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(NAME)


def test_logits_equal_those_of_transformers(imported, logits_of, model, tokenizer):
    prompt = PROMPT * 8
    tokens, logits = logits_of(imported, prompt)
    assert tokens.tolist() == [tokenizer.eos_token_id, *tokenizer.encode(prompt)]
    torch.testing.assert_close(logits, model(tokens[None]).logits[0], atol=1e-3, rtol=0)


def test_greedy_text_equals_that_of_transformers(phasor, imported, model, tokenizer):
    prompt = "The history of the transistor"
    ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode(prompt)]])
    whole = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=24, do_sample=False
    )
    expected = whole[0, ids.size(1) :].tolist()
    options = ["--temperature", 0, "--tokens", 24, "--json"]
    result = json.loads(phasor("generate", imported, "--prompt", prompt, *options))
    assert result["tokens"] == expected
    assert result["text"] == tokenizer.decode(expected)


def test_perplexity_equals_that_of_transformers(phasor, imported, model, tmp_path):
    data, count, lengths = tmp_path / "data", 1000, [128, 512]
    options = ["--tokenizer", f"hf:{NAME}", "--val-fraction", 0.2, "--out", data]
    phasor("prepare", "text", write_corpus(tmp_path), *options)
    settings = [f"data.path={data}", f"eval.tokens={count}", f"eval.lengths={lengths}"]
    result = json.loads(phasor("eval", imported, "--json", *(f"--set={s}" for s in settings)))
    stream = read_split(data, "val")[: count + 1]
    for length in lengths:
        windows = zip(stream[:-1].split(length), stream[1:].split(length), strict=True)
        total = sum(
            torch.nn.functional.cross_entropy(model(x[None]).logits[0], y, reduction="sum").item()
            for x, y in windows
        )
        found = result["eval"]["lengths"][str(length)]["perplexity"]
        assert found == pytest.approx(math.exp(total / count), rel=1e-4)


def test_export_gives_back_the_original(phasor, imported, model, tokenizer, tmp_path):
    phasor("export", imported, "--out", tmp_path / "back")
    original = model.state_dict()
    del original["lm_head.weight"]
    exported = load_file(tmp_path / "back/model.safetensors")
    torch.testing.assert_close(exported, dict(original), atol=0, rtol=0)
    assert AutoTokenizer.from_pretrained(tmp_path / "back")(PROMPT) == tokenizer(PROMPT)
