"""The Python forms of xpos, pope, selective_rope, logn and self_extend against their sources.

`test_python_models.py` ties these forms to the program. To record again, first install what a
source imports into its clone: `pip install --no-deps --target CLONE einops einx frozendict loguru
torch-einops-utils`.
"""

import ast
import math
import runpy
import sys
import typing
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import pytest
import torch
import yaml
from torch import nn
from torch.nn import functional as F
from transformers import Llama4TextConfig, LlamaConfig
from transformers.models.llama import modeling_llama
from transformers.models.llama4.modeling_llama4 import Llama4TextAttention

from phasor_torch import Layout
from phasor_torch.settings import Settings, flatten
from phasor_torch.stack import Encodings
from tests.parity.recording import seeded_noise
from tests.parity.twins import attend_by_head, shape_of

TOKENS, HEADS, HEAD_DIM = 24, 2, 8
WIDTH = HEADS * HEAD_DIM
X = seeded_noise("x", [1, TOKENS, WIDTH])
QKV = [1.5 * seeded_noise(name, [1, TOKENS, HEADS, HEAD_DIM]) for name in "qkv"]
BY_HEAD = [own.transpose(1, 2) for own in QKV]
CAUSAL = torch.full([1, 1, TOKENS, TOKENS], -torch.inf).triu(1)
POSITIONS = torch.arange(TOKENS)[None]


def build(encoding, width=WIDTH):
    shape = shape_of(Layout.text(TOKENS), HEADS, width // HEADS)
    return Encodings(Settings(flatten({"encoding": encoding}), "the test"), [shape])


def assert_attends_as(expected, encoding, weights=None):
    """`expected` is [1, tokens, width], and `weights` are those of the encoding's one layer."""
    stack = build(encoding).eval()
    stack.load_state_dict({f"{encoding['name']}.0.{k}": v for k, v in (weights or {}).items()})
    found = attend_by_head(stack.by_layer[0], BY_HEAD, X).transpose(1, 2).flatten(2)
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=0)


def causal_attention(query, key):
    """Takes [1, heads, tokens, head_dim]."""
    attended = F.scaled_dot_product_attention(query, key, BY_HEAD[2], is_causal=True)
    return attended.transpose(1, 2).flatten(2)


def their_xpos(channels, arguments):
    source = import_module("x_transformers.x_transformers")
    rotary = source.RotaryEmbedding(channels, use_xpos=True, **arguments)
    angles, scale = rotary.forward_from_seq_len(TOKENS)
    query, key, _ = BY_HEAD
    rotate = source.apply_rotary_pos_emb
    return causal_attention(rotate(query, angles, scale), rotate(key, angles, 1 / scale))


@pytest.mark.authors("lucidrains/x-transformers")
@pytest.mark.parametrize(("fraction", "options"), [(1, {}), (0.75, {"scale_base": 64, "base": 30})])
def test_xpos_equals_that_of_x_transformers(authors, fraction, options):
    expected = authors(their_xpos, int(fraction * HEAD_DIM), options)
    assert_attends_as(expected, {"name": "xpos", "fraction": fraction} | options)


def seeded_delta():
    """Some lie beyond either end of [-2 pi, 0]."""
    return 2.5 * seeded_noise("delta", [HEADS, HEAD_DIM]) - math.pi


def their_pope(seeded):
    source = import_module("PoPE_pytorch")
    pope = source.PoPE(HEAD_DIM, heads=HEADS).requires_grad_(False)
    if seeded:
        pope.bias.copy_(seeded_delta())
    attended = source.flash_attn_with_pope(*BY_HEAD, pope(TOKENS), causal=True, fused=False)
    return attended.transpose(1, 2).flatten(2)


def their_uniform_delta():
    torch.manual_seed(0)
    with torch.no_grad():
        return import_module("PoPE_pytorch").PoPE(256, heads=HEADS, bias_uniform_init=True).bias


@pytest.mark.authors("lucidrains/PoPE-pytorch")
def test_pope_equals_that_of_pope_pytorch(authors):
    assert_attends_as(authors(their_pope, True), {"name": "pope"}, {"delta": seeded_delta()})
    initial = build({"name": "pope"})["pope"].of_layer(0, "delta")
    assert_attends_as(authors(their_pope, False), {"name": "pope"}, {"delta": initial})


@pytest.mark.authors("lucidrains/PoPE-pytorch")
def test_pope_draws_delta_as_pope_pytorch_does(authors):
    torch.manual_seed(1)
    ours = build({"name": "pope", "delta_init": "uniform"}, 512)["pope"].of_layer(0, "delta")
    levels = torch.linspace(0, 1, 5)
    theirs = authors(their_uniform_delta)
    torch.testing.assert_close(ours.quantile(levels), theirs.quantile(levels), atol=0.5, rtol=0)


class ShortConvolution(nn.Conv1d):
    """Stands in for that of flash-linear-attention, which needs a GPU."""

    def __init__(self, hidden_size, kernel_size, bias, activation, dtype):
        assert activation is None
        super().__init__(hidden_size, hidden_size, kernel_size, groups=hidden_size, bias=bias)

    def forward(self, x, **_):
        return super().forward(F.pad(x.mT, (self.kernel_size[0] - 1, 0))).mT, None


SELECTIVE_NAMES = {
    "phi_proj.0.weight": "down",
    "phi_proj.1.weight": "up",
    "phi_conv1d.weight": "convolution",
    "phi_bias": "bias",
    "phase_gate_proj.weight": "gate",
    "phase_gate_proj.bias": "gate_bias",
}


def their_selective_rope(has_options):
    """The output with seeded weights, in the config for language, and those weights' shapes."""
    clone = Path(sys.path[0])
    config = clone / "configs/language_modeling/model/position_embedding/selective_rope.yaml"
    arguments = yaml.safe_load(config.read_text())
    arguments |= {"use_bias": has_options, "use_gate": has_options}
    del arguments["type"]
    fla = SimpleNamespace(ShortConvolution=ShortConvolution, l2_norm=partial(F.normalize, dim=-1))
    with patch.dict(sys.modules, {"fla.modules.convolution": fla, "fla.modules.l2norm": fla}):
        source = runpy.run_path(clone / "src/selective_rope/modules/rotary.py")
    module, shapes = source["SelectiveRoPE"](HEAD_DIM, WIDTH, HEADS, **arguments), {}
    for name, weight in module.named_parameters():
        if weight.requires_grad:
            shapes[SELECTIVE_NAMES[name]] = list(weight.shape)
            weight.data = 0.4 * seeded_noise(SELECTIVE_NAMES[name], weight.shape)
    query, key, _ = module(*QKV[:2], X)
    return causal_attention(query.transpose(1, 2), key.transpose(1, 2)), shapes


@pytest.mark.authors("timurcarstensen/selective-rope")
@pytest.mark.parametrize("has_options", [False, True])
def test_selective_rope_equals_that_of_its_authors(authors, has_options):
    expected, shapes = authors(their_selective_rope, has_options)
    weights = {name: 0.4 * seeded_noise(name, shape).squeeze() for name, shape in shapes.items()}
    options = {"pairing": "halves", "phase_bias": has_options, "phase_gate": has_options}
    if has_options:
        weights["bias"] = weights["bias"].flatten()
    assert_attends_as(expected, {"name": "selective_rope"} | options, weights)


def their_initial_deviations():
    """What the authors' transformer draws for each kind of layer in SelectiveRoPE."""
    clone = Path(sys.path[0])
    config = yaml.safe_load((clone / "configs/language_modeling/model/attn.yaml").read_text())
    tree = ast.parse((clone / "src/selective_rope/models/transformer/modeling.py").read_text())
    method = next(own for own in ast.walk(tree) if getattr(own, "name", "") == "_init_weights")
    scope = {"nn": nn, "torch": torch, "math": math}
    exec(ast.unparse(method), scope)
    torch.manual_seed(0)
    layers = [nn.Linear(64, 64), ShortConvolution(1024, 4, False, None, None)]
    for layer in layers:
        scope["_init_weights"](SimpleNamespace(config=SimpleNamespace(**config)), layer)
    return [layer.weight.std().item() for layer in layers]


@pytest.mark.authors("timurcarstensen/selective-rope")
def test_selective_rope_starts_as_that_of_its_authors(authors):
    linear, convolution = authors(their_initial_deviations)
    torch.manual_seed(0)
    ours = build({"name": "selective_rope", "phase_gate": True}, 512)["selective_rope"]
    for name in ("down", "up", "gate", "convolution"):
        expected = convolution if name == "convolution" else linear
        assert ours.of_layer(0, name).std().item() == pytest.approx(expected, rel=0.1)


def patch_for_llama(name):
    """Imports a patch for the Llama of transformers 4, without letting it change that of 5."""
    names = vars(modeling_llama) | vars(typing) | {"F": F, "math": math}
    former = SimpleNamespace(**{k: v for k, v in names.items() if not k.startswith("_")})
    former.LlamaAttention = SimpleNamespace()
    absent = ["flash_attn", "self_extend_patch.selfextend_flash_attn"]
    absent += ["self_extend_patch.selfextend_flash_attn_triton"]
    stubs = {own: MagicMock() for own in absent} | {modeling_llama.__name__: former}
    stubs["self_extend_patch"] = SimpleNamespace(
        __path__=[f"{sys.path[0]}/self_extend_patch"], __spec__=None
    )
    with patch.dict(sys.modules, stubs):
        return import_module(name)


def llama_cos_sin(positions):
    config = LlamaConfig(hidden_size=WIDTH, num_attention_heads=HEADS)
    return modeling_llama.LlamaRotaryEmbedding(config)(X, positions)


def llama_layer(**members):
    """What a patched forward reads of a layer, whose projections give the seeded heads."""
    projections = {
        f"{name}_proj": lambda _, own=own: own.flatten(2).clone()
        for name, own in zip("qkv", QKV, strict=True)
    }
    sizes = {"num_heads": HEADS, "num_key_value_heads": HEADS, "num_key_value_groups": 1}
    sizes |= {"head_dim": HEAD_DIM, "hidden_size": WIDTH, "pretraining_tp": 1}
    others = {"o_proj": nn.Identity(), "attention_dropout": 0, "training": False}
    return SimpleNamespace(
        config=SimpleNamespace(**sizes), **projections | sizes | others | members
    )


def their_self_extend(window, group):
    layer = llama_layer(rotary_emb=lambda _, positions, seq_len: llama_cos_sin(positions))
    forward = patch_for_llama("self_extend_patch.Llama").self_extend_forward
    return forward(layer, X, CAUSAL, POSITIONS, group_size_1=group, group_size_2=window)[0]


@pytest.mark.authors("datamllab/LongLM")
@pytest.mark.parametrize(("window", "group"), [(8, 4), (5, 3)])
def test_self_extend_equals_that_of_its_authors(authors, window, group):
    options = {"name": "self_extend", "pairing": "halves", "window": window, "group": group}
    assert_attends_as(authors(their_self_extend, window, group), options)


def their_rerope(leak, window, training_length):
    def table(factor, _, seq_len):
        return [own[None] for own in llama_cos_sin(torch.arange(seq_len)[None] / factor)]

    source = patch_for_llama("leaky_rerope_patch" if leak else "rerope_patch")
    source.window, source.training_length, source.scaling_factor = window, training_length, leak
    layer = llama_layer(rotary_emb=partial(table, 1), rotary_emb2=partial(table, leak))
    return source.LlamaAttention.forward(layer, X, CAUSAL, POSITIONS)[0]


@pytest.mark.authors("bojone/rerope")
@pytest.mark.parametrize("leak", [None, 3])
def test_rerope_with_logn_equals_that_of_its_author(authors, leak):
    own = {"method": "leaky", "group": leak} if leak else {"method": "rerope"}
    options = {
        "name": "self_extend+logn",
        "self_extend": own | {"pairing": "halves", "window": 5},
        "logn.training_length": 9,
    }
    assert_attends_as(authors(their_rerope, leak, 5, 9), options)


def test_logn_has_the_form_of_llama4_in_transformers():
    sizes = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "num_key_value_heads": HEADS}
    config = Llama4TextConfig(
        **sizes, head_dim=HEAD_DIM, num_hidden_layers=1, no_rope_layers=[0], floor_scale=5
    )
    config._attn_implementation = "eager"
    layer = Llama4TextAttention(config, 0)
    layer.o_proj = nn.Identity()
    for name, own in zip("qkv", QKV, strict=True):
        getattr(layer, f"{name}_proj").forward = lambda _, own=own: own.flatten(2)
    options = {"name": "logn", "form": "llama4", "training_length": 5}
    assert_attends_as(layer(X, None, CAUSAL)[0], options)
