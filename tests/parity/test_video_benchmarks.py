"""Benchmarks in Parquet, as pyarrow writes it for the Hugging Face copies."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def write_rows(path, rows, **options):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, **options)


@pytest.fixture
def score(phasor, tmp_path):
    """`score(name, {id: reply})` scores the benchmark that lies in the test's folder."""

    def run(name, replies, *more):
        file = tmp_path / "replies.jsonl"
        lines = (json.dumps({"id": key, "reply": reply}) for key, reply in replies.items())
        file.write_text("\n".join(lines))
        return json.loads(phasor("score", name, tmp_path, "--replies", file, "--json", *more))

    return run


@pytest.mark.parametrize("options", [{}, {"row_group_size": 7, "use_compliant_nested_type": False}])
def test_video_mme_scores_as_counted_here(score, tmp_path, options):
    draw = random.Random(0)
    rows = [
        {
            "videoID": f"v{index // 3}",
            "question_id": f"{index // 3:03}-{index % 3}",
            "duration": draw.choice(["short", "medium", "long"]),
            "question": "Où?",
            "options": [f"{letter}. place {letter}." for letter in "ABCD"],
            "answer": draw.choice("ABCD"),
            "unused": draw.choice([None, [], [1, None]]),
            "nested": {"answer": True},
        }
        for index in range(2700)
    ]
    write_rows(tmp_path / "videomme/test-00000-of-00001.parquet", rows, **options)
    chosen = {row["question_id"]: draw.choice("ABCD") for row in rows}
    found = score("video_mme", {key: f"Answer: {letter}" for key, letter in chosen.items()})
    assert found["questions"] == len(rows)
    for duration in ("short", "medium", "long"):
        own = [row for row in rows if row["duration"] == duration]
        right = sum(chosen[row["question_id"]] == row["answer"] for row in own)
        assert found["tasks"]["duration"][duration]["accuracy"] == pytest.approx(
            100 * right / len(own)
        )


def test_egoschema_takes_its_answers_from_the_subset(score, tmp_path):
    options = [f"{letter}. C does it." for letter in "ABCD"] + ["E. C rests."]
    rows = [{"video_idx": key, "question": "?", "option": options, "answer": None} for key in "uv"]
    write_rows(tmp_path / "GENERATION/test-00000-of-00001.parquet", rows)
    write_rows(tmp_path / "Subset/test-00000-of-00001.parquet", [rows[1] | {"answer": "4"}])
    submission = tmp_path / "submission.json"
    found = score("egoschema", {"u": "B", "v": "C rests."}, "--submission", submission)
    assert (found["correct"], found["questions"], found["asked"]) == (1, 1, 2)
    assert json.loads(submission.read_text()) == {"u": 1, "v": 4}


def test_tempcompass_has_the_same_questions_in_both_layouts(score, tmp_path):
    asked = [{"question": f"Is it {word}?", "answer": word} for word in ("yes", "no")]
    rows = [one | {"video_id": "7", "dim": "speed"} for one in asked]
    write_rows(tmp_path / "yes_no/test-00000-of-00001.parquet", rows)
    replies = {"yes_no/7/speed/2": "No."}
    flat = score("tempcompass_yes_no", replies)
    (tmp_path / "questions").mkdir()
    (tmp_path / "questions/yes_no.json").write_text(json.dumps({"7": {"speed": asked}}))
    assert flat["accuracy"] == 50
    assert score("tempcompass_yes_no", replies) == flat


def test_longvideobench_reads_numbers_and_unused_slots(score, tmp_path):
    row = {"id": "a", "video_path": "a.mp4", "question": "?", "duration": 9.5, "duration_group": 15}
    row |= {f"option{index}": text for index, text in enumerate(["w", "x", "y", "z", "N/A"])}
    rows = [row | {"correct_choice": 3}, row | {"id": "b", "correct_choice": 0}]
    write_rows(tmp_path / "validation-00000-of-00001.parquet", rows)
    found = score("longvideobench", {"a": "D", "b": "E"})
    assert (found["tasks"]["duration_group"]["15"]["correct"], found["unreadable"]) == (1, 1)
