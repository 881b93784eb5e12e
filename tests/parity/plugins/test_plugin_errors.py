"""What users are told when a plug-in or its Python is at fault."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.parity.conftest import logged
from tests.parity.plugins.conftest import (
    HEAD,
    MY_FOX,
    mistake,
    sets,
)


def test_an_exception_shows_the_users_traceback_once_for_the_job(folder):
    raising = "        if layer == 1:\n            raise KeyError('no such gate')\n        return -"
    (folder / "my_fox.py").write_text(source := MY_FOX.replace("        return -", raising))
    line = source[: source.index("raise")].count("\n") + 1
    (folder / "sweep.toml").write_text(
        'extends = "run.toml"\n[sweep.grid]\n"encoding.name" = ["my_fox", "rope"]\nseed = [0, 1]\n'
    )
    for command, config, ranks in (("train", "run.toml", 3), ("sweep", "sweep.toml", 2)):
        printed = mistake(command, folder / config, "--out", folder / command, ranks=ranks)
        assert printed.count("Traceback") == printed.count("KeyError: 'no such gate'") == 1
        assert "encoding my_fox, hook key_bias, layer 1" in printed
        assert f'my_fox.py", line {line}, in key_bias' in printed
        assert "bridge.py" not in printed
    assert len(list(folder.glob("sweep/rope*/results.json"))) == 2


@pytest.mark.parametrize("context", [1, 2])
def test_one_ranks_failure_inside_collective_passes_costs_no_step(folder, context):
    raising = (
        "        is_last = os.environ['OMPI_COMM_WORLD_RANK'] == '3'\n"
        "        if layer == 1 and is_last and next(calls) == 4:\n"
        "            raise MemoryError('too large')\n        return -"
    )
    source = MY_FOX.replace("        return -", raising)
    (folder / "my_fox.py").write_text("import itertools, os\ncalls = itertools.count()\n" + source)
    layout = {"train.shard": "weights", "train.context_ranks": context}
    printed = mistake("train", folder / "run.toml", "--out", folder / "run", *sets(layout), ranks=4)
    assert printed.count("MemoryError: too large") == 1
    assert "rank 3 on" in printed and "rank 2 on" not in printed
    (saved,) = (folder / "run/checkpoints").glob("step-*")
    assert int(saved.name[5:]) == len(logged(folder / "run", "loss")) > 0


# By name: a line of the constructor, one of the hook, and a part of the message.
SPOILED = {
    "list": ("self.gates = [nn.Linear(2, 2)]", "", "use nn.ModuleList"),
    "random": ("self.noise = torch.rand(1).item()", "", "must be an nn.Parameter or a buffer"),
    "unseeded": ("self.p = numpy.random.default_rng().random(2)", "", "p differs each time"),
    "taken": ("self.key_bias = nn.Linear(2, 2)", "", "choose another name"),
    "angles": ("self.angles = self.key_bias", "", "must be a phasor_torch.RotaryEncoding"),
    "assigned": ("self.key_bias = lambda *_: 1 / 0", "", "ZeroDivisionError"),
    "dropout": ("", "nn.functional.dropout(x)", "use tokens.uniform"),
    "numpy": ("", "numpy.random.rand()", "use tokens.uniform"),
    "norm": ("self.norm = nn.BatchNorm1d(48)", "self.norm(x)", "no checkpoint would hold"),
    "counter": ("self.steps = 0", "self.steps += 1", "changes the attribute steps"),
    "memo": ("self.memo = {}", "self.memo[layer] = self.p + 1", "changes the attribute memo"),
    "positions": ("", "tokens.positions.add_(1)", "a tensor of tokens in place"),
    "clamped": ("", "self.p.data = self.p.data.clamp(min=0)", "set bounds"),
    "documents": ("", "tokens.cached(documents_of)", "tokens.documents belongs to one pass"),
    "shape": ("", "return x", "48, 4 or 1] on cpu, found"),
    "backward": ("", "return Broken.apply(x[..., :4])", "in backward\n    return 1 / 0"),
}
SPOILERS = """
import numpy

def documents_of(tokens):
    return tokens.documents

class Broken(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x + 1)

    @staticmethod
    def backward(_, gradient):
        return 1 / 0
"""


def test_mistakes_that_would_spoil_a_run_are_refused(folder):
    source = HEAD + SPOILERS
    for name, (constructor, hook, _) in SPOILED.items():
        source += f"""
@pt.register("{name}")
class Spoiled(pt.Encoding):
    def __init__(self, shape):
        super().__init__()
        {"" if name == "unseeded" else "self.p = nn.Parameter(torch.ones(2))"}
        {constructor}

    def key_bias(self, x, tokens, layer):
        {hook}
        return x[..., :4]
"""
    (folder / "my_fox.py").write_text(source)

    def message(name):
        return mistake(
            "train", folder / "run.toml", "--out", folder / name, f"--set=encoding.name={name}"
        )

    with ThreadPoolExecutor(2) as pool:
        for (name, case), printed in zip(SPOILED.items(), pool.map(message, SPOILED), strict=True):
            assert case[2] in printed, name


def test_a_file_as_windows_saves_it_loads_and_a_broken_one_names_its_line(phasor, folder):
    file, show = folder / "my_fox.py", ["encodings", "show", "my_fox", "--json", "--plugin"]
    file.write_text(f"print('größer')\n{MY_FOX}", encoding="utf-16", newline="\r\n")
    assert len(json.loads(phasor(*show, file, LC_ALL="C"))["scores"]) == 32
    file.write_text("\n\ndef broken(:\n")
    assert 'my_fox.py", line 3' in mistake(*show, file)


def test_any_python_with_the_same_pytorch_serves_and_another_gets_one_message(phasor, folder):
    dry_run = ["train", folder / "run.toml", "--dry-run"]
    (folder / "my_fox.py").write_text(
        f"import sys\nassert sys.executable == {sys.executable!r}\n{MY_FOX}"
    )
    phasor(*dry_run, PHASOR_PYTHON=sys.executable)

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    python = folder / "venv/bin/python"
    assert f"{python} has no PyTorch" in mistake(*dry_run, PHASOR_PYTHON=python)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "torch").mkdir()
    (packages / "torch/__init__.py").touch()
    (packages / "torch/version.py").write_text("__version__ = '2.9.1+cu128'\n")
    printed = mistake(*dry_run, ranks=2, PHASOR_PYTHON=python)
    assert printed.count("has another build, of PyTorch 2.9.1+cu128") == 1
    assert re.search(r"conda create .* libtorch=2\.", printed)
    # Other runs need no Python.
    phasor(*dry_run, *sets({"plugins": [], "encoding.name": "fox"}), PHASOR_PYTHON=folder / "none")
