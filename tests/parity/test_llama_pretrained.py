"""The real SmolLM2, imported, against transformers."""

import json

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "What is the capital of France? Reply in 1 word, s'il vous plaît."


@pytest.fixture(scope="module")
def imported(phasor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained") / "smollm2"
    phasor("import", f"hf:{NAME}", "--out", folder)
    return folder


def test_ids_logits_and_greedy_reply_equal_those_of_transformers(phasor, imported, tmp_path):
    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32).requires_grad_(False)
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    question = [{"role": "user", "content": PROMPT}]
    given = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt")
    ids = given["input_ids"]
    *reply, end = model.generate(**given, max_new_tokens=32, do_sample=False)[0, ids.size(1) :]
    assert end == tokenizer.eos_token_id

    file = tmp_path / "logits.safetensors"
    options = ["--chat", "--temperature", 0, "--json", "--logits", file]
    result = json.loads(phasor("generate", imported, "--prompt", PROMPT, *options))
    ours = load_file(file)
    assert ours["tokens"].tolist() == ids[0].tolist()
    torch.testing.assert_close(ours["logits"], model(ids).logits[0], atol=1e-3, rtol=0)
    assert result["tokens"] == reply
    assert result["text"] == tokenizer.decode(torch.stack(reply))
    assert "Paris" in result["text"]
    streamed = phasor("generate", imported, "--prompt", PROMPT, "--chat", "--temperature", 0)
    assert streamed == result["text"] + "\n"


def test_export_gives_back_the_original(phasor, imported, tmp_path):
    phasor("export", imported, "--out", tmp_path / "back")
    original = load_file(hf_hub_download(NAME, "model.safetensors"))
    exported = load_file(tmp_path / "back/model.safetensors")
    assert exported.keys() == original.keys()
    assert all(torch.equal(exported[name], weight) for name, weight in original.items())
    talk = [{"role": role, "content": PROMPT} for role in ("user", "assistant") * 2]
    ours, theirs = (AutoTokenizer.from_pretrained(place) for place in (tmp_path / "back", NAME))
    assert ours.apply_chat_template(talk) == theirs.apply_chat_template(talk)
    assert ours.eos_token_id == theirs.eos_token_id
