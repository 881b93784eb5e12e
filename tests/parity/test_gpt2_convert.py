"""Import and export of small GPT-2 models, against transformers."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel

PROMPT = "Größe matters,\tsays\x7f 東京 \u00ad!"


@pytest.mark.parametrize("encoding", ["learned", "none"])
def test_an_exported_run_gives_the_same_logits(phasor, train, logits_of, tmp_path, encoding):
    run = train({"encoding.name": encoding, "model.dropout": 0.1})
    phasor("export", run, "--out", tmp_path / "hf")
    model, report = AutoModelForCausalLM.from_pretrained(tmp_path / "hf", output_loading_info=True)
    assert isinstance(model, GPT2LMHeadModel)
    assert not any(report.values())

    tokens, logits = logits_of(run, PROMPT)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "hf")
    assert tokens.tolist() == [tokenizer.bos_token_id, *tokenizer.encode(PROMPT)]
    assert tokenizer.decode(tokens[1:]) == PROMPT
    with torch.no_grad():
        torch.testing.assert_close(logits, model(tokens[None]).logits[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("dtype", "shard_size", "headless"),
    [(torch.float16, "20KB", False), (torch.bfloat16, "1GB", True), (torch.float64, "1GB", False)],
)
def test_what_transformers_saves_is_imported(
    phasor, logits_of, tmp_path, dtype, shard_size, headless
):
    torch.manual_seed(0)
    config = GPT2Config(n_positions=64, n_embd=24, n_layer=2, n_head=3)
    model = GPT2LMHeadModel(config).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.normal_(std=0.3)
    model.to(dtype)
    saved = model.transformer if headless else model
    saved.save_pretrained(tmp_path / "hf", max_shard_size=shard_size)
    AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained(tmp_path / "hf")
    assert (tmp_path / "hf/model.safetensors.index.json").exists() == (shard_size == "20KB")

    phasor("import", tmp_path / "hf", "--out", tmp_path / "ours")
    tokens, logits = logits_of(tmp_path / "ours", PROMPT)
    torch.testing.assert_close(logits, model.float()(tokens[None]).logits[0], atol=1e-4, rtol=0)
