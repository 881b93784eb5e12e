"""Token ids equal Hugging Face's, on real text in many languages and on random Unicode."""

import gettext
import json
import random
import sys
import unicodedata
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer

from tests.parity.llama import (
    LLAMA3_PATTERN,
    QWEN2_PATTERN,
    TEXTS,
    split_then_bytes,
    write_sentencepiece,
)
from tests.reference.shards import read_records

GPT2 = "openai-community/gpt2"
PUBLISHED = [GPT2, "FacebookAI/roberta-base", "HuggingFaceTB/SmolLM2-135M-Instruct"]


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


def prepared_ids(phasor, folder, source, texts):
    lines = folder / "texts.jsonl"
    lines.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    out = folder / "data"
    phasor("prepare", "text", lines, "--out", out, "--tokenizer", source, "--val-fraction", 0)
    return read_records(out, "train")


def assert_same_ids(phasor, folder, source, reference, texts, end_of_text):
    records = prepared_ids(phasor, folder, source, texts)
    reference.encode_special_tokens = True
    expected = reference.encode_batch_fast(texts, add_special_tokens=False)
    first = reference.token_to_id(end_of_text)
    for text, ours, theirs in zip(texts, records, expected, strict=True):
        same = ours == [first, *theirs.ids]
        assert same, ascii(text[:300])
    properties = json.loads((folder / "data/manifest.json").read_text())["properties"]
    assert properties["vocabulary_size"] == reference.get_vocab_size()


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tokenizers_give_the_same_ids(phasor, tmp_path, translations, name):
    path = Path(hf_hub_download(name, "tokenizer.json"))
    end_of_text = "</s>" if "roberta" in name else "<|endoftext|>"
    texts = translations + random_texts(unicodedata)
    reference = Tokenizer.from_file(str(path))
    assert_same_ids(phasor, tmp_path, f"hf:{name}", reference, texts, end_of_text)
    assert (tmp_path / "data/tokenizer.json").read_bytes() == path.read_bytes()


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


@pytest.mark.parametrize("legacy", [True, False])
def test_a_bare_sentencepiece_model_gives_the_same_ids(phasor, tmp_path, translations, legacy):
    """As SentencePiece itself, or as transformers where tokenizer_config.json departs from that."""
    texts = [text[:2000] for text in translations] + random_texts(unicodedata)[:2000]
    write_sentencepiece(tmp_path, [*TEXTS, *texts[:-2000:4]], 4000, legacy)
    texts += [*TEXTS, " " * 999 + "x", "▁a ▁ <unk></s><0x41>"]
    if legacy:
        expected = SentencePieceProcessor(str(tmp_path / "tokenizer.model")).encode(texts)
    else:
        reference = AutoTokenizer.from_pretrained(tmp_path, split_special_tokens=True)
        expected = reference(texts, add_special_tokens=False)["input_ids"]
    records = prepared_ids(phasor, tmp_path, tmp_path, texts)
    for text, ours, theirs in zip(texts, records, expected, strict=True):
        same = ours == [1, *theirs]
        assert same, ascii(text[:300])
