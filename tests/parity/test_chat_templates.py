"""Import takes the chat format that writes what apply_chat_template does, or refuses."""

import json
import shutil

import pytest
from transformers import AutoTokenizer

from tests.parity.test_llama_convert import CHATML, LLAMA3, QWEN3, chat_ids, save_family
from tests.parity.vision import exported, imported, refusal

QUESTION = [{"role": "user", "content": " What is {1} + 1?\n"}]
NO_SYSTEM = "{% if messages[0].role != 'system' %}"
DATED = (
    "{{ '<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\n' }}"
    "Cutting Knowledge Date: December 2023\n"
    "Today Date: {{ date_string if date_string is defined else strftime_now('%d %b %Y') }}\n\n"
    "{{ messages[0].content | trim if messages[0].role == 'system' else '' }}<|eot_id|>"
    "{% set messages = messages | rejectattr('role', 'eq', 'system') | list %}"
) + LLAMA3.removeprefix("<|begin_of_text|>")


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    for name in ("qwen2", "llama2", "llama3"):
        save_family(name, folder / name)
    return folder


@pytest.fixture
def model_with(families, tmp_path):
    """`model_with(template, family)` is the folder of a small model with that template."""

    def make(template, family="qwen2"):
        shutil.copytree(families / family, tmp_path / "hf")
        (tmp_path / "hf/chat_template.jinja").write_text(template)
        return tmp_path / "hf"

    return make


ACCEPTED = {
    "braces": (
        NO_SYSTEM + "{{ '<|im_start|>system\\nPut it in \\\\boxed{}.<|im_end|>\\n' }}{% endif %}",
        CHATML,
        "qwen2",
    ),
    "variable": (
        "{% set own = 'Be ' ~ 'kind.' %}" + NO_SYSTEM,
        "{% set messages = [{'role': 'system', 'content': own}] + messages %}{% endif %}" + CHATML,
        "qwen2",
    ),
    "comment": ("{# <|im_start|>system\nNever said.<|im_end|> #}", CHATML, "qwen2"),
    "marked": ("{% generation %}", CHATML + "{% endgeneration %}", "qwen2"),
    "thinking": ("", QWEN3, "qwen2"),
    "dated": ("", DATED, "llama3"),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_the_prompt_is_that_of_transformers(phasor, logits_of, model_with, name):
    opening, rest, family = ACCEPTED[name]
    folder = model_with(opening + rest, family)
    tokens, _ = logits_of(imported(phasor, folder), QUESTION[0]["content"], "--chat")
    assert tokens.tolist() == chat_ids(AutoTokenizer.from_pretrained(folder), QUESTION)


REFUSED = {
    "trims": (CHATML.replace("m.content", "m.content | trim"), "the nearest format, chatml"),
    "forgets": (
        CHATML.replace("m.content", "m.content.split('</think>')[-1]"),
        "the nearest format, chatml",
    ),
    "always-thinks": (CHATML + "<think>\n", "the nearest format"),
    "starts": ("{{ eos_token }}" + CHATML, "<|endoftext|>"),
    "today": ("{{ strftime_now('%Y') }}" + CHATML, "changes with the date"),
    "empty": ("", "found an empty file"),
    "broken": ("\n{% for %}", "line 2"),
    "unsafe": ("{{ messages.append(1) }}", "SecurityError"),
    "wordy": ("{{ 'a' * 70000 }}", "more than 65,536 characters"),
    "greedy": ("{{ 'a' * (messages | length * 2**31) }}", "MemoryError"),
    "endless": (
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "over 10 s",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_template_that_no_format_reproduces_is_refused(model_with, name):
    template, reason = REFUSED[name]
    message = refusal(model_with(template))
    assert reason in message
    assert "--set chat.format=NAME" in message


def test_a_template_in_the_tokenizers_config_gets_its_special_tokens(phasor, logits_of, model_with):
    folder = model_with("", "llama3")
    (folder / "chat_template.jinja").unlink()
    config = json.loads((folder / "tokenizer_config.json").read_text())
    config["chat_template"] = LLAMA3.replace("<|begin_of_text|>", "{{ bos_token }}")
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "special_tokens_map.json").write_text('{"bos_token": "<|begin_of_text|>"}')
    tokens, _ = logits_of(imported(phasor, folder), QUESTION[0]["content"], "--chat")
    assert tokens.tolist() == chat_ids(AutoTokenizer.from_pretrained(folder), QUESTION)


def test_an_exported_qwen3_treats_thoughts_as_the_original(phasor, model_with):
    folder = model_with(QWEN3)
    back = AutoTokenizer.from_pretrained(exported(phasor, imported(phasor, folder)))
    original = AutoTokenizer.from_pretrained(folder)
    for reply in ("\nSo.", "<think>\n\nHm.\n</think>\nSo.", "a</think>b</think>c", "<think>So."):
        talk = [*QUESTION, {"role": "assistant", "content": reply}] * 2
        ours, theirs = (
            one.apply_chat_template(talk, tokenize=False).split("<|im_end|>")[:-1]
            for one in (back, original)
        )
        assert ours == theirs


@pytest.mark.parametrize(
    "name", ["simple", "plain", "vicuna", "llama2", "llama3", "llama3.1", "chatml", "qwen3"]
)
def test_an_exported_template_writes_what_its_format_does(phasor, model_with, name):
    family = {"vicuna": "llama2", "llama2": "llama2", "llama3": "llama3", "llama3.1": "llama3"}
    folder = model_with("", family.get(name, "qwen2"))
    back = exported(phasor, imported(phasor, folder, f"chat.format={name}", "chat.system=Be {it}."))
    # An edited template is rendered like any other.
    template = json.loads((back / "tokenizer_config.json").read_text())["chat_template"]
    (back / "chat_template.jinja").write_text("{# edited #}" + template)
    config = (imported(phasor, back) / "config.toml").read_text()
    assert f'format = "{name}"' in config
    assert ("Be {it}." in config) == (name != "plain")
