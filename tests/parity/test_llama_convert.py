"""Import and export of random Llama, Qwen2 and Qwen3 models, against transformers."""

import json

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import phasor_torch
from tests.parity.llama import TEXTS, write_byte_level, write_sentencepiece

PROMPT = "Größe matters in 2048 cases,\tsays  東京! " * 2
TALK = [
    {"role": role, "content": text}
    for role, text in zip(
        ["system", "user", "assistant", "user"], ["Be brief.", "Why?", "So.", "And?"], strict=True
    )
]
SIZES = {"vocab_size": 640, "hidden_size": 48, "intermediate_size": 80, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 4096}
STRETCH = {"factor": 4.0, "original_max_position_embeddings": 64}
LLAMA3_ROPE = STRETCH | {"rope_type": "llama3", "low_freq_factor": 1.5, "high_freq_factor": 3.0}
YARN_ROPE = STRETCH | {"rope_type": "yarn", "beta_fast": 8.0, "rope_theta": 1e3}

# Each writes conversations as its family's published template does.
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{{ '<|im_start|>assistant\\n' }}"
)
QWEN2 = "{% if messages[0].role != 'system' %}<|im_start|>system\nHelp out.<|im_end|>\n{% endif %}"
QWEN3 = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% set cut = m.content.split('</think>') if m.role == 'assistant' else [m.content] %}"
    "{% if m.role == 'assistant' and loop.last %}<think>\n"
    "{{ cut[0].split('<think>')[-1].strip('\\n') if cut[1:] else '' }}\n</think>\n\n"
    "{{ cut[-1].lstrip('\\n') }}{% else %}{{ cut[-1].lstrip('\\n') if cut[1:] else cut[0] }}"
    "{% endif %}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
    "{% if enable_thinking is false %}{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}"
)
LLAMA3 = (
    "<|begin_of_text|>{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{{ m.content | trim }}<|eot_id|>{% endfor %}"
    "{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}"
)
LLAMA2 = (
    "{% set own = messages[0].content if messages[0].role == 'system' else none %}"
    "{% for m in messages if m.role != 'system' %}{% if m.role == 'assistant' %}"
    "{{ ' ' + m.content | trim }} {{ eos_token }}{% else %}"
    "{% set system = '<<SYS>>\n%s\n<</SYS>>\n\n' % own if own and loop.first else '' %}"
    "{{ bos_token }}[INST] {{ (system + m.content) | trim }} [/INST]{% endif %}{% endfor %}"
)
VICUNA = (
    "<s>{% if messages[0].role != 'system' %}{{ ' A chat between a curious user and an artificial"
    " intelligence assistant. The assistant gives helpful, detailed, and polite answers to the"
    " user\\'s questions. ' }}{% endif %}{% for m in messages %}{{ {'system': ' %s ',"
    " 'user': 'USER: %s ASSISTANT:', 'assistant': ' %s</s>'}[m.role] % m.content }}{% endfor %}"
)
FAMILIES = {
    "vicuna": ("llama", torch.float16, VICUNA, {"num_key_value_heads": 4, "rms_norm_eps": 1e-2}),
    "llama2": (
        "llama",
        torch.float32,
        LLAMA2,
        {"attention_bias": True, "mlp_bias": True}
        | {"rope_parameters": {"rope_type": "linear", "factor": 2.0}},
    ),
    "llama3": (
        "llama",
        torch.bfloat16,
        LLAMA3,
        {"tie_word_embeddings": True, "rope_parameters": LLAMA3_ROPE | {"rope_theta": 5e5}},
    ),
    "qwen2": ("qwen2", torch.bfloat16, QWEN2 + CHATML, {"rope_parameters": YARN_ROPE}),
    "qwen3": ("qwen3", torch.float32, QWEN3, {"head_dim": 16}),
}


def save_as_pickles(model, folder):
    """In two shards, with the table of frequencies that old files hold."""
    tensors = model.state_dict() | {"model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(6)}
    places = {name: f"pytorch_model-{i % 2}.bin" for i, name in enumerate(tensors)}
    for file in set(places.values()):
        torch.save({name: tensors[name] for name in places if places[name] == file}, folder / file)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": places}))
    model.config.save_pretrained(folder)


def save_family(name, folder):
    """Returns the model in fp32, and its tokenizer."""
    model_type, dtype, template, options = FAMILIES[name]
    folder.mkdir()
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **SIZES | options))
    for key, parameter in model.eval().requires_grad_(False).named_parameters():
        parameter.data = (torch.randn_like(parameter) * 0.25 + ("norm" in key)).to(dtype)
    if name == "vicuna":
        save_as_pickles(model, folder)
    else:
        model.save_pretrained(folder, max_shard_size="1GB" if name == "llama3" else "100KB")
    if name in ("vicuna", "llama2"):
        write_sentencepiece(folder, TEXTS, 600, legacy=name == "llama2")
    else:
        write_byte_level(folder, 600, qwen=model_type != "llama")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.chat_template = template
    # Vicuna comes without a template.
    if name != "vicuna":
        tokenizer.save_pretrained(folder)
    return model.float(), tokenizer


def chat_ids(tokenizer, talk):
    chosen = {"enable_thinking": False, "date_string": "26 Jul 2024"}
    return tokenizer.apply_chat_template(
        talk, add_generation_prompt=True, return_dict=False, **chosen
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_gives_the_logits_of_transformers(phasor, logits_of, tmp_path, name):
    model, tokenizer = save_family(name, tmp_path / name)
    chosen = ["--set", "chat.format=vicuna"] if name == "vicuna" else []
    phasor("import", tmp_path / name, "--out", tmp_path / "ours", *chosen)
    tokens, logits = logits_of(tmp_path / "ours", PROMPT, "--chat")
    question = [{"role": "user", "content": PROMPT}]
    assert tokens.tolist() == chat_ids(tokenizer, question)
    expected = model(tokens[None]).logits[0]
    torch.testing.assert_close(logits, expected, atol=1e-3, rtol=0)
    in_python = phasor_torch.load(tmp_path / "ours")(tokens[None])[0]
    torch.testing.assert_close(in_python, logits, atol=1e-3, rtol=0)

    back = tmp_path / "back"
    phasor("export", tmp_path / "ours", "--out", back, "--shard-mb", 0.1)
    assert (back / "model.safetensors.index.json").exists()
    again, report = AutoModelForCausalLM.from_pretrained(
        back, dtype=torch.float32, output_loading_info=True
    )
    assert type(again) is type(model)
    assert not any(report.values())
    assert again.config.max_position_embeddings == SIZES["max_position_embeddings"]
    torch.testing.assert_close(again(tokens[None]).logits[0], expected, atol=1e-5, rtol=0)
    exported = AutoTokenizer.from_pretrained(back)
    assert exported.encode(PROMPT) == tokenizer.encode(PROMPT)
    for talk in (question, TALK):
        assert chat_ids(exported, talk) == chat_ids(tokenizer, talk)


@pytest.fixture(scope="module")
def imported_qwen(phasor, tmp_path_factory):
    """The model in transformers, and a config that fine-tunes its import."""
    folder = tmp_path_factory.mktemp("qwen")
    model, _ = save_family("qwen2", folder / "hf")
    phasor("import", folder / "hf", "--out", folder / "ours")
    text = folder / "text.txt"
    text.write_text(TEXTS[0])
    phasor("prepare", "text", text, "--tokenizer", folder / "hf", "--out", folder / "data")
    (folder / "tune.toml").write_text(
        """extends = "ours/config.toml"
        model.init = "ours"
        data = {path = "data", sequence_length = 16}
        train = {steps = 1, global_batch = 1, device = "cpu"}
        checkpoint.initial = true
        eval.tokens = 0"""
    )
    return model, folder / "tune.toml"


@pytest.mark.parametrize("encoding", ["vrope", "rope_3d", "rope_2d", "rope_share"])
def test_video_encodings_leave_text_alone(phasor, imported_qwen, logits_of, tmp_path, encoding):
    model, config = imported_qwen
    phasor("train", config, "--out", tmp_path / "run", "--set", f"encoding.name={encoding}")
    tokens, logits = logits_of(tmp_path / "run/checkpoints/step-00000000", PROMPT)
    torch.testing.assert_close(logits, model(tokens[None]).logits[0], atol=1e-3, rtol=0)
