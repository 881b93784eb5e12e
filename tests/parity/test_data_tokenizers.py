"""Token ids equal Hugging Face's, on real text in many languages and on random Unicode."""

import gettext
import json
import random
import sys
import unicodedata
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from tests.reference.shards import read_records

GPT2 = "openai-community/gpt2"
PUBLISHED = [GPT2, "FacebookAI/roberta-base", "HuggingFaceTB/SmolLM2-135M-Instruct"]
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2_PATTERN = LLAMA3_PATTERN.replace("{1,3}", "")


@pytest.fixture(scope="module")
def translations():
    """The messages of the installed programs, one document per language and program."""
    documents = {}
    for root in (Path(sys.prefix) / "share/locale", Path("/usr/share/locale")):
        for language in sorted(root.glob("*/LC_MESSAGES")):
            for path in sorted(language.glob("*.mo"), key=lambda p: -p.stat().st_size)[:2]:
                with path.open("rb") as file:
                    messages = gettext.GNUTranslations(file)._catalog.values()
                documents[path] = "\n".join(messages)[:20_000]
    letters = set("".join(documents.values()))
    scripts = {unicodedata.name(letter, "?").split()[0] for letter in letters}
    assert {"LATIN", "CYRILLIC", "GREEK", "CJK", "HIRAGANA", "HANGUL"} <= scripts
    return [text for text in documents.values() if text]


def random_texts(database):
    """Mixes the characters that `database` knows with those at which the patterns branch."""
    known = [chr(c) for c in range(0x30000) if database.category(chr(c)) not in ("Cn", "Cs")]
    marks = [c for c in known if database.combining(c)]
    spaces = [c for c in known if c.isspace()] + ["\u180e", "\u200b", "\ufeff", "\r\n", "\0"]
    pieces = ["'s", "'S", "'ſ", "'re", "'LL", "'", "1234", "٣", "½", "e", "é", "ᄒ", "ᅡ", "ᆫ", "하"]
    pieces += ["the", "<|endoftext|>", "<s>", "<mask>", "<tool>", "<tool>s", "Ġ", "!?", "👩‍🔬"]
    kinds = [known, marks, spaces, pieces, pieces, [" "], [chr(c) for c in range(128)]]
    rng = random.Random(0)
    texts = [
        "".join(rng.choice(rng.choice(kinds)) for _ in range(rng.randint(1, 30)))
        for _ in range(5000)
    ]
    long_runs = ["a" * 5000, " " * 5000 + "x", "\n" * 999, "位" * 3000, "7" * 1000]
    every_class = [
        "".join(f"a{c}1{c}!{c} " for c in known[i : i + 500]) for i in range(0, len(known), 500)
    ]
    return texts + long_runs + every_class


def assert_same_ids(phasor, folder, source, reference, texts, end_of_text):
    lines = folder / "texts.jsonl"
    lines.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    out = folder / "data"
    phasor("prepare", "text", lines, "--out", out, "--tokenizer", source, "--val-fraction", 0)
    reference.encode_special_tokens = True
    expected = reference.encode_batch_fast(texts, add_special_tokens=False)
    first = reference.token_to_id(end_of_text)
    for text, ours, theirs in zip(texts, read_records(out, "train"), expected, strict=True):
        same = ours == [first, *theirs.ids]
        assert same, ascii(text[:300])
    properties = json.loads((out / "manifest.json").read_text())["properties"]
    assert properties["vocabulary_size"] == reference.get_vocab_size()


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tokenizers_give_the_same_ids(phasor, tmp_path, translations, name):
    path = Path(hf_hub_download(name, "tokenizer.json"))
    end_of_text = "</s>" if "roberta" in name else "<|endoftext|>"
    texts = translations + random_texts(unicodedata)
    reference = Tokenizer.from_file(str(path))
    assert_same_ids(phasor, tmp_path, f"hf:{name}", reference, texts, end_of_text)
    assert (tmp_path / "data/tokenizer.json").read_bytes() == path.read_bytes()


def split_then_bytes(pattern, behavior="isolated", invert=False):
    split = pre_tokenizers.Split(Regex(pattern), behavior, invert)
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])


@pytest.mark.parametrize("kind", ["llama3", "qwen2", "inverted", "prefix"])
def test_other_kinds_of_tokenizer_give_the_same_ids(phasor, tmp_path, translations, kind):
    reference = Tokenizer(models.BPE(ignore_merges=kind == "llama3"))
    reference.pre_tokenizer = {
        "llama3": split_then_bytes(LLAMA3_PATTERN),
        "qwen2": split_then_bytes(QWEN2_PATTERN),
        "inverted": split_then_bytes(r"\p{L}+|[\s\d]", "removed", invert=True),
        "prefix": pre_tokenizers.Sequence(
            [pre_tokenizers.Digits(), pre_tokenizers.ByteLevel(True)]
        ),
    }[kind]
    if kind == "qwen2":
        reference.normalizer = normalizers.NFC()
    # Trained on the random texts too, so that a word cut elsewhere gives other ids.
    texts = translations + random_texts(unicodedata.ucd_3_2_0 if kind == "qwen2" else unicodedata)
    trainer = trainers.BpeTrainer(
        vocab_size=70_000 if kind == "llama3" else 20_000,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        special_tokens=["<|begin_of_text|>", "<|end_of_text|>"],
        show_progress=False,
    )
    reference.train_from_iterator(texts[::3], trainer)
    added = [AddedToken("<tool>", normalized=False), AddedToken("<tool>s", normalized=False)]
    reference.add_tokens([*added, AddedToken("é ", normalized=True)])
    reference.save(str(tmp_path / "tokenizer.json"))
    assert_same_ids(phasor, tmp_path, tmp_path, reference, texts, "<|end_of_text|>")
