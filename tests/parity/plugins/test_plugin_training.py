"""Encodings in Python, trained by the program."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import phasor_torch
from tests.parity.conftest import logged
from tests.parity.plugins.conftest import (
    DRAWN,
    EXAMPLES,
    HEAD,
    MANUAL,
    mistake,
    sets,
    sweep,
    weights,
)
from tests.parity.program import launch


def test_the_readmes_fox_follows_the_built_in_one_from_the_same_weights(phasor, folder):
    steps = {"train.steps": 20, "checkpoint.initial": True}
    phasor("train", folder / "run.toml", "--out", folder / "mine", *sets(steps))
    # The built-in's names, on the weights that the plug-in has drawn.
    (folder / "start.py").write_text(
        HEAD + "from pathlib import Path\nfrom phasor_torch.checkpoint import Checkpoint\n"
        "from phasor_torch.encodings.fox import Fox\n\n@pt.register('fox')\nclass Start(Fox):\n"
        "    def __init__(self, shape):\n        super().__init__(shape)\n"
        f"        first = Checkpoint(Path({str(folder / 'mine/checkpoints/step-00000000')!r}))\n"
        "        for name, own in self.named_parameters():\n"
        "            own.data = first.tensor('model', 'encoding.my_fox.gates.' + name)\n"
    )
    start = steps | {
        "train.steps": 1,
        "encoding.name": "fox",
        "plugins": [str(folder / "start.py")],
    }
    phasor("train", folder / "run.toml", "--out", folder / "start", *sets(start))
    # The example decays no parameter, so neither run may.
    first = {"model.init": str(folder / "start/checkpoints/step-00000000")}
    common = {"train.steps": 20, "optimizer.weight_decay": 0}
    runs = sweep(phasor, folder, {"python": common}) | sweep(
        phasor, folder, {"built_in": common | first | {"encoding.name": "fox", "plugins": []}}
    )
    assert not json.loads((runs["built_in"] / "run.json").read_text())["plugins"]
    assert logged(runs["python"], "loss") == pytest.approx(
        logged(runs["built_in"], "loss"), abs=1e-5
    )
    ours, theirs = weights(runs["python"], 20), weights(runs["built_in"], 20)
    for name in ("0.weight", "1.bias"):
        trained = ours[f"encoding.my_fox.gates.{name}"]
        torch.testing.assert_close(trained, theirs[f"encoding.fox.{name}"], atol=1e-5, rtol=0)
        assert (
            trained - weights(folder / "mine", 0)[f"encoding.my_fox.gates.{name}"]
        ).abs().max() > 1e-3


def test_exact_mode_resumes_bit_for_bit_from_two_ranks_to_three(phasor, folder):
    (folder / "manual.py").write_text(MANUAL)
    exact = {"train.exact": True, "train.micro_batch": 1, "train.shard": "gradients"}
    exact |= {"plugins": [str(folder / "my_fox.py"), str(folder / "manual.py")]}
    exact |= {
        "encoding.name": "my_fox+shifted+nearby",
        "checkpoint.every": 4,
        "checkpoint.keep_last": 9,
    }
    train = ["train", folder / "run.toml", *sets(exact), "--out"]
    phasor(*train, folder / "two", ranks=2)
    shutil.copytree(
        folder / "two",
        folder / "three",
        ignore=shutil.ignore_patterns("step-*8", "step-*10", "results.json"),
    )
    assert "resumes from" in launch(*train, folder / "three", ranks=3).stderr
    assert logged(folder / "three", "loss") == logged(folder / "two", "loss")
    two, three = (phasor_torch.load(folder / run, trust_code=True) for run in ("two", "three"))
    assert three.folder.name == "step-00000010"
    torch.testing.assert_close(three.state_dict(), two.state_dict(), atol=0, rtol=0)


def test_plugins_follow_one_rank_with_sharded_weights_and_context_ranks(phasor, folder):
    (folder / "manual.py").write_text(MANUAL + FAST_PATHS)
    files = [str(folder / "my_fox.py"), str(folder / "manual.py"), str(EXAMPLES / "dape.py")]
    names = ["my_fox", "forget+shifted+paced+fast_paths+nearby+dape+sigmoid"]
    common = {"plugins": files, "train.steps": 20, "data.sequence_length": 45, "eval.tokens": 200}

    def train(name, layout, ranks):
        own = common | layout | {"encoding.name": name}
        run = folder / f"{name[:3]}{ranks}{len(layout)}"
        phasor("train", folder / "run.toml", "--out", run, *sets(own), ranks=ranks)
        scores = json.loads((run / "results.json").read_text())["eval"]
        return [*logged(run, "loss"), scores["loss"]]

    both = {"train.shard": "weights", "train.context_ranks": 2, "train.recompute": True}
    for name in names:
        expected = train(name, {}, 1)
        for layout in (both, {"train.context_ranks": 4}):
            assert train(name, layout, 4) == pytest.approx(expected, abs=1e-5), (name, layout)
    whole = sets(common | {"encoding.name": "rope+smoothed", "train.context_ranks": 2})
    assert "smoothed has rewrite_" in mistake("train", folder / "run.toml", "--dry-run", *whole)


FAST_PATHS = (
    HEAD
    + """
@pt.register("fast_paths")
class FastPaths(pt.Encoding):
    def __init__(self, shape):
        super().__init__()
        self.gains = nn.Parameter(torch.ones(shape.depth))
        self.heads = shape.heads

    def precompute(self, tokens):
        return dict(enumerate(self.gains.square()))

    def gain(self, tokens, layer):
        return self.gains[layer].square() if tokens.precomputed is None else tokens.precomputed

    def transform(self, query, key, x, tokens, layer):
        return query * self.gain(tokens, layer), key

    def transform_in_place(self, projection, x, tokens, layer):
        projection[:, :, : self.heads] *= self.gain(tokens, layer)
        return True


@pt.register("peeking")
class Peeking(pt.Encoding):
    def transform(self, query, key, x, tokens, layer):
        return query.roll(-1, 1), key
"""
)


def test_check_passes_the_examples_and_fails_an_encoding_that_peeks(folder):
    (folder / "manual.py").write_text(MANUAL + FAST_PATHS)
    names = re.findall(r'register\("(\w+)"\)', MANUAL + FAST_PATHS)
    files = dict.fromkeys(names, folder / "manual.py") | {"my_fox": folder / "my_fox.py"}
    files["dape"] = EXAMPLES / "dape.py"

    def failed_checks(name):
        result = launch(
            "encodings", "check", name, "--plugin", files[name], "--json", OMP_NUM_THREADS=1
        )
        assert result.stdout, result.stderr
        return [
            own["check"] for own in json.loads(result.stdout)["checks"] if own["result"] == "FAILED"
        ]

    with ThreadPoolExecutor(2) as pool:
        failures = dict(zip(files, pool.map(failed_checks, files), strict=True))
    assert {"causality", "cached decoding"} <= set(failures.pop("peeking"))
    assert failures == {name: [] for name in failures}


def test_every_hook_gives_the_same_in_pytorch_and_when_generating(phasor, folder, logits_of):
    (folder / "manual.py").write_text(MANUAL + FAST_PATHS)
    files = [str(folder / "manual.py"), str(EXAMPLES / "dape.py")]
    name = "forget+shifted+paced+fast_paths+nearby+dape+smoothed+sigmoid"
    own = {"plugins": files, "encoding.name": name, "train.recompute": True, "optimizer.lr": 0.02}
    phasor("train", folder / "run.toml", "--out", folder / "run", *sets(own))
    assert all(terms["size"] > 0 for terms in logged(folder / "run", "terms"))
    model = phasor_torch.load(folder / "run", plugins=files)
    ids, expected = logits_of(folder / "run", "Longer than one block of queries. " * 5)
    torch.testing.assert_close(model(ids[None])[0], expected, atol=1e-4, rtol=0)

    options = ["--prompt", "The", "--tokens", 12, "--temperature", 1, "--top-k", 1, "--json"]
    drawn = json.loads(phasor("generate", folder / "run", *options))["tokens"]
    ids, cache = torch.tensor([[256, *b"The", *drawn]]), phasor_torch.KVCache()
    whole = model(ids)
    assert whole[0, 3:-1].argmax(1).tolist() == drawn
    pieces = [model(piece, cache=cache) for piece in ids.split([4, 1, 11], 1)]
    torch.testing.assert_close(torch.cat(pieces, 1), whole, atol=1e-4, rtol=0)


def test_initial_values_depend_on_the_seed_and_the_name_alone(phasor, folder, logits_of):
    (folder / "my_fox.py").write_text(DRAWN)
    common = {"encoding.name": "drawn", "train.steps": 2, "checkpoint.initial": True}
    variants = {"a": {}, "more": {"encoding.extra": True, "model.layers": 3}, "b": {"seed": 1}}
    runs = sweep(phasor, folder, {name: common | own for name, own in variants.items()}, ranks=2)
    a, more, b, trained = (
        phasor_torch.load(runs[run] / f"checkpoints/step-{step:08}", trust_code=True).encoding[
            "drawn"
        ]
        for run, step in (("a", 0), ("more", 0), ("b", 0), ("a", 2))
    )
    for name, value in a.state_dict().items():
        assert torch.equal(value, more.state_dict()[name]), name
        assert torch.equal(value, b.state_dict()[name]) == (name == "gain"), name
        is_kept = name in ("fixed", "order", "wide")
        assert torch.equal(value, trained.state_dict()[name]) == is_kept, name
    assert a.wide.std().item() == pytest.approx(0.5, rel=0.03)
    assert torch.equal(a.twin.weight, a.linear.weight)
    assert sorted(a.order.tolist()) == list(range(64))

    # The buffer that follows an option is not stored.
    ids, expected = logits_of(runs["b"], "A text", "--set=encoding.scale=30")
    for changes, is_same in (({"encoding.scale": 30}, True), ({}, False)):
        found = phasor_torch.load(runs["b"], changes, trust_code=True)(ids[None])[0]
        assert torch.allclose(found, expected, atol=1e-5, rtol=0) == is_same


def test_keyword_arguments_are_keys_that_are_checked_and_swept(phasor, folder):
    grid = '[sweep.grid]\n"encoding.start" = [-3, 2.5]\n'
    (folder / "sweep.toml").write_text(
        f'extends = "run.toml"\ntrain.steps = 1\noptimizer.lr = 1e-9\n{grid}'
    )
    phasor("sweep", folder / "sweep.toml", "--out", folder / "runs")
    biases = [
        weights(run.parent, 1)["encoding.my_fox.gates.1.bias"]
        for run in folder.glob("runs/*/run.json")
    ]
    assert sorted(round(bias[0].item(), 5) for bias in biases) == [-3, 2.5]

    (folder / "manual.py").write_text(MANUAL)
    show = ["encodings", "show", "nearby", "--plugin", folder / "manual.py"]
    for assignment, message in (
        ("cap=0", "encoding.cap = 0 is not an integer from 1"),
        ("cap=4", 'has no effect without form = "capped"'),
        ("from=1", "encoding.form"),
    ):
        assert message in mistake(*show, f"--set=encoding.{assignment}")


ORDINARY = (
    HEAD
    + """
import atexit, numpy

log = open(__file__ + ".log", "w")
atexit.register(log.write, "done")

@pt.register("ordinary")
class Ordinary(pt.Encoding):
    def __init__(self, shape):
        super().__init__()
        self.embed_rate = nn.Parameter(torch.tensor(0.1))
        self.rnn = nn.GRU(shape.width, shape.heads, batch_first=True)
        self.register_buffer("phases", torch.from_numpy(numpy.random.rand(shape.width)).float())

    def embed(self, embeddings, tokens):
        embeddings += self.embed_rate * (tokens.positions[..., None] + self.phases).sin()
        return embeddings.double()

    def features(self, query, key, x, tokens, layer):
        return tokens.documents, self.rnn(x.float())[0]

    def scores(self, logits, block):
        documents, states = block.features
        apart = block.of_queries(documents)[..., None] != block.of_keys(documents)[:, None]
        return logits - 3 * apart[:, None] + block.of_keys(states).mT[:, :, None]
"""
)


def test_ordinary_pytorch_trains_and_sees_documents_in_both_worlds(phasor, folder, logits_of):
    (folder / "my_fox.py").write_text(ORDINARY)
    common = {"encoding.name": "ordinary", "train.steps": 2, "checkpoint.initial": True}
    runs = sweep(phasor, folder, {"a": common, "b": common | {"seed": 1}})
    assert (folder / "my_fox.py.log").read_text() == "done"
    first, last = weights(runs["a"], 0), weights(runs["a"], 2)
    for name in (name for name in first if name.startswith("encoding.")):
        assert not torch.equal(first[name], last[name]), name
    a, b = (phasor_torch.load(run, plugins=[folder / "my_fox.py"]) for run in runs.values())
    assert not torch.equal(a.encoding["ordinary"].phases, b.encoding["ordinary"].phases)
    ids, expected = logits_of(runs["a"], "The next document")
    torch.testing.assert_close(a(ids[None])[0], expected, atol=1e-4, rtol=0)
    twice = a(ids.repeat(1, 2))[0]
    a.end_of_text = None
    assert (a(ids.repeat(1, 2))[0] - twice).abs().max() > 1e-3
