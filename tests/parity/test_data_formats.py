"""Sources as pyarrow, NumPy and Python write them, and shards as h5py reads them."""

import csv
import gzip
import json
import random
import struct
import uuid
from itertools import chain

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from tests.reference.shards import read_records
from tests.reference.tokens import END_OF_TEXT, write_tokens


def documents(count):
    rng = random.Random(count)
    words = ["phase", "größer", "位置", "🙂", "\n", '"', "angle", "\\", "\u2028"]
    return [f"{i} " + " ".join(rng.choices(words, k=rng.randint(1, 200))) for i in range(count)]


def prepared_documents(phasor, source, out, ranks=1):
    options = ["--val-fraction", 0, "--shard-bytes", 100_000]
    phasor("prepare", "text", source, "--out", out, *options, ranks=ranks)
    records = read_records(out, "train")
    assert all(record[0] == 256 for record in records)
    return [bytes(record[1:]).decode() for record in records]


def fineweb_edu_table(texts):
    same = {
        "dump": "CC-MAIN-2013-20",
        "url": "https://example.org/",
        "file_path": "segments/0.warc.gz",
        "language": "en",
        "language_score": 0.9,
        "token_count": 100,
        "score": 3.1,
        "int_score": 3,
    }
    rows = [{"text": t, "id": f"<{uuid.UUID(int=i).urn}>", **same} for i, t in enumerate(texts)]
    return pa.Table.from_pylist(rows)


def test_h5py_finds_what_the_manifest_says(phasor, tmp_path):
    summary = json.loads(
        phasor("prepare", "synthetic", "--out", tmp_path, "--documents", 60, "--json")
    )
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["format"], manifest["version"]) == ("phasor-dataset", 1)
    assert manifest["fingerprint"] == summary["fingerprint"]
    for split, count in (("train", 60), ("val", 2)):
        (shard,) = manifest["splits"][split]["shards"]
        assert (tmp_path / shard["file"]).stat().st_size == shard["bytes"]
        assert (shard["records"], shard["values"]) == (count, {"tokens": count * 1001})
        with h5py.File(tmp_path / shard["file"]) as file:
            assert (file.attrs["format"], file.attrs["version"]) == (b"phasor-shard", b"1")
            values = file["tokens/values"]
            assert (values.dtype, values.shape, values.chunks) == ("<u2", (count * 1001,), None)
            assert file["tokens/offsets"][:].tolist() == list(range(0, count * 1001 + 1, 1001))
            assert len(file["tokens/values_checksums"]) == -(-values.nbytes // 4096)


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "snappy", "row_group_size": 100},
        {"compression": "zstd", "data_page_version": "2.0", "data_page_size": 4096},
        {"compression": "gzip", "use_dictionary": False, "write_page_checksum": True},
        {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}},
    ],
)
def test_parquet_shaped_like_fineweb_edu(phasor, tmp_path, options):
    texts = documents(900)
    source = tmp_path / "sample/10BT"
    source.mkdir(parents=True)
    pq.write_table(fineweb_edu_table(texts[:600]), source / "000_00000.parquet", **options)
    # Another crawl with other columns, wider offsets, and a null.
    other = {"metadata": [{"text": "no"}] * 301}
    other["text"] = pa.array([None, *texts[600:]], pa.large_string())
    pq.write_table(pa.table(other), source / "001_00000.parquet", **options)
    empty = fineweb_edu_table(texts[:1]).slice(0, 0)
    pq.write_table(empty, source / "002_00000.parquet", **options)
    assert prepared_documents(phasor, tmp_path / "sample", tmp_path / "data", ranks=2) == texts


@pytest.mark.parametrize("name", ["a.jsonl", "a.json.gz", "a.jsonl.zst"])
def test_json_lines(phasor, tmp_path, name):
    texts = documents(500)
    lines = "".join(
        json.dumps({"text": text, "n": i}, ensure_ascii=i % 2 == 0) + "\n"
        for i, text in enumerate(texts)
    ).encode()
    packed = {"a.json.gz": gzip.compress(lines), "a.jsonl.zst": pa.compress(lines, "zstd", True)}
    (tmp_path / name).write_bytes(packed.get(name, lines))
    assert prepared_documents(phasor, tmp_path / name, tmp_path / "data") == texts


@pytest.mark.parametrize("layout", ["lines", "list", "indented list", "indented objects"])
def test_whatever_json_dumps_writes(phasor, tmp_path, layout):
    texts = documents(100)
    texts[30] = "cut \ud83d here, \ude42 \\ud83d NaN"
    scores = [float("nan"), float("inf"), -float("inf"), 10**30, 0.5]
    records = [{"score": scores[i % 5], "text": text} for i, text in enumerate(texts)]
    indent = 2 if layout.startswith("indented") else None
    values = [records] if layout.endswith("list") else records
    source = tmp_path / "source"
    source.mkdir()
    (source / "a.json").write_text("".join(json.dumps(v, indent=indent) + "\n" for v in values))
    expected = [t.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for t in texts]
    assert prepared_documents(phasor, source, tmp_path / "data") == expected


@pytest.mark.parametrize(
    ("name", "delimiter", "encoding"),
    [("a.csv", ",", "utf-8"), ("a.csv", ";", "utf-8-sig"), ("a.tsv", "\t", "utf-16")],
)
def test_tables_as_python_writes_them(phasor, tmp_path, name, delimiter, encoding):
    texts = documents(900)
    with (tmp_path / name).open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    assert prepared_documents(phasor, tmp_path / name, tmp_path / "data") == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_stories_between_separators(phasor, tmp_path, encoding):
    texts = [text + "\n" for text in documents(900)]
    saved = "\ufeff" + "<|endoftext|>\n".join(texts)
    (tmp_path / "tales.txt").write_text(saved, encoding=encoding, newline="\r\n")
    assert prepared_documents(phasor, tmp_path / "tales.txt", tmp_path / "data") == texts


def test_arrow_streams_and_files(phasor, tmp_path):
    texts = documents(400)
    source = tmp_path / "source"
    source.mkdir()
    kinds = [pa.string(), pa.large_string(), pa.string_view()]
    for i, kind in enumerate(kinds):
        table = pa.table({"n": range(101), "text": pa.array([None, *texts[100 * i :][:100]], kind)})
        with pa.ipc.new_stream(source / f"data-{i}.arrow", table.schema) as stream:
            stream.write_table(table, max_chunksize=30)
    coded = pa.table({"text": pa.array([*texts[300:], None]).dictionary_encode()})
    feather.write_feather(coded, source / "more.feather", compression="lz4", chunksize=30)
    assert prepared_documents(phasor, source, tmp_path / "data", ranks=2) == texts


@pytest.mark.parametrize("ends", [[], [256]])
def test_megatron_holds_the_same_data_as_its_text(phasor, tmp_path, ends):
    texts = documents(100)
    ids = [np.array([*text.encode(), *ends], np.uint16) for text in texts]
    lengths = np.array([len(one) for one in ids], np.int32)
    offsets = 2 * (np.cumsum(lengths, dtype=np.int64) - lengths)
    np.concatenate(ids).tofile(tmp_path / "c.bin")
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, 100, 101)
    arrays = (lengths, offsets, np.arange(101, dtype=np.int64))
    (tmp_path / "c.idx").write_bytes(header + b"".join(array.tobytes() for array in arrays))
    options = ["--tokenizer", "bytes", "--val-fraction", 0, "--out", tmp_path / "data"]
    phasor("prepare", "text", tmp_path / "c.bin", tmp_path / "c.idx", *options)
    records = read_records(tmp_path / "data", "train")
    assert [list(record) for record in records] == [[256, *text.encode()] for text in texts]


def save_bare(path, tokens):
    tokens.tofile(path.with_suffix(".bin"))


def save_llmc(path, tokens):
    write_tokens(path.with_suffix(".bin"), tokens)


@pytest.mark.parametrize("save", [save_llmc, save_bare, np.save])
def test_token_files_keep_their_stream(phasor, tmp_path, save):
    rng = np.random.default_rng(0)
    stream = rng.integers(0, END_OF_TEXT, 500_000, np.uint16)
    stream[rng.random(len(stream)) < 0.002] = END_OF_TEXT
    source, out = tmp_path / "fineweb", tmp_path / "data"
    source.mkdir()
    for index, first in enumerate(range(0, len(stream), 200_000)):
        split = "train" if index else "val"
        save(source / f"edufineweb_{split}_{index:06}", stream[first : first + 200_000])
    phasor("prepare", "text", source, "--out", out, "--tokenizer", "hf:openai-community/gpt2")
    for split, expected in (("val", stream[:200_000]), ("train", stream[200_000:])):
        assert np.array_equal(list(chain(*read_records(out, split))), expected)
    assert (out / "tokenizer.json").exists()
