"""Small tokenizers of the Llama family's kinds, trained on the spot."""

import json
from pathlib import Path
from pydoc_data.topics import topics

import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as pre

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2_PATTERN = LLAMA3_PATTERN.replace("{1,3}", "")
TEXTS = list(topics.values())[:12]


def split_then_bytes(
    pattern: str, behavior: str = "isolated", invert: bool = False
) -> pre.PreTokenizer:
    split = pre.Split(Regex(pattern), behavior, invert)
    return pre.Sequence([split, pre.ByteLevel(False, use_regex=False)])


def write_sentencepiece(folder: Path, texts: list[str], size: int, legacy: bool) -> None:
    """A bare tokenizer.model with the options of Llama 2's, and its tokenizer_config.json."""
    with (folder / "tokenizer.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(line for text in texts for line in text.splitlines()),
            model_writer=file,
            model_type="bpe",
            vocab_size=size,
            byte_fallback=True,
            split_digits=True,
            allow_whitespace_only_pieces=True,
            remove_extra_whitespaces=False,
            normalization_rule_name="identity",
            character_coverage=0.99,
            minloglevel=2,
            num_threads=1,
        )
    config = {"tokenizer_class": "LlamaTokenizer", "legacy": legacy, "add_bos_token": True}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def write_byte_level(folder: Path, size: int, qwen: bool) -> None:
    """A tokenizer.json like Qwen's or like Llama 3's, and its tokenizer_config.json."""
    tokenizer = Tokenizer(models.BPE(ignore_merges=not qwen))
    tokenizer.pre_tokenizer = split_then_bytes(QWEN2_PATTERN if qwen else LLAMA3_PATTERN)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(TEXTS, trainer)
    if qwen:
        tokenizer.normalizer = normalizers.NFC()
        marks = ["endoftext", "im_start", "im_end"]
    else:
        marks = ["begin_of_text", "end_of_text", "start_header_id", "end_header_id", "eot_id"]
    tokenizer.add_special_tokens([f"<|{mark}|>" for mark in marks])
    tokenizer.add_tokens([AddedToken(name, normalized=False) for name in ("<think>", "</think>")])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "Qwen2Tokenizer" if qwen else "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
