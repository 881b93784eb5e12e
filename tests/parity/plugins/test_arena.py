"""Encodings in Python, in the arena."""

import json

from tests.parity.plugins.conftest import HEAD, mistake

TWINS = (
    HEAD
    + """
@pt.register("my_rope")
class MyRope(pt.RotaryEncoding):
    def angles(self, x, tokens, layer):
        return tokens.positions[..., None, None] * pt.frequencies(self.base, self.pairs)

@pt.register("nothing")
class Nothing(pt.Encoding):
    def embed(self, x, tokens):
        return x
"""
)
FRAGILE = (
    HEAD
    + """
@pt.register("fragile")
class Fragile(pt.Encoding):
    def __init__(self, shape):
        super().__init__()
        self.draw = nn.Parameter(torch.rand(()))  # 0.025 with seed 0

    def embed(self, x, tokens):
        return x * torch.where(self.draw > 0.05, torch.nan, 1 + 0 * self.draw)
"""
)
# Long enough for rope and none to differ.
QUICK = ["--stage=language", "--set=train.steps=80", "--set=model.layers=1", "--set=sweep.extend=0"]


def test_a_copy_of_rope_ties_with_it_and_nothing_ties_with_none(phasor, tmp_path):
    file = tmp_path / "twins.py"
    file.write_text(TWINS)
    words = ["arena", file, "--against=rope,none", "--out", tmp_path / "arena", "--json", *QUICK]
    board = json.loads(phasor(*words, ranks=2))
    verdicts = {own["label"]: own.get("verdict") for own in board["encodings"]}
    assert "On every measure of quality it ties with rope." in verdicts["my_rope"]
    assert "On every measure of quality it ties with none." in verdicts["nothing"]

    def due():
        return json.loads(phasor(*words, "--dry-run"))["stages"][0]["due"]

    assert due() == 0
    file.write_text(TWINS + "# changed\n")
    assert due() == 2 * 5
    file.write_text(TWINS.replace("my_rope", "fox"))
    for rivals in ([], ["--against=rope,fox+window"]):
        assert "one of its rivals" in mistake("arena", file, "--out", tmp_path / "arena", *rivals)


def test_an_encoding_whose_seeds_diverge_comes_last(phasor, tmp_path):
    file = tmp_path / "fragile.py"
    file.write_text(FRAGILE)
    words = ["arena", file, "--against=none", "--out", tmp_path / "arena", "--json", *QUICK]
    board = json.loads(phasor(*words, "--set=train.steps=10", ranks=2))
    assert [(own["label"], own["mean_rank"]) for own in board["encodings"]] == [
        ("none", 1),
        ("fragile", 2),
    ]
    assert any("diverged" in note and "fragile (2 of 3)" in note for note in board["notes"])
