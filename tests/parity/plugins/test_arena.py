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
QUICK = ["--stage=language", "--stage=parity", "--set=train.steps=20", "--set=model.layers=1"]


def test_a_copy_of_rope_ties_with_it_and_nothing_ties_with_none(phasor, tmp_path):
    file = tmp_path / "twins.py"
    file.write_text(TWINS)
    words = ["arena", file, "--against=rope,none", "--out", tmp_path / "arena", "--json", *QUICK]
    board = json.loads(phasor(*words, ranks=2).stdout)
    verdicts = {own["label"]: own.get("verdict") for own in board["encodings"]}
    assert "On every measure of quality it ties with rope." in verdicts["my_rope"]
    assert "On every measure of quality it ties with none." in verdicts["nothing"]

    def due():
        return json.loads(phasor(*words, "--dry-run").stdout)["stages"][0]["due"]

    assert due() == 0
    file.write_text(TWINS + "# changed\n")
    assert due() == 2 * 5
    file.write_text(TWINS.replace("my_rope", "fox"))
    assert "one of its rivals" in mistake("arena", file, "--out", tmp_path / "arena")
