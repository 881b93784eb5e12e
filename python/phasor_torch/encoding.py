"""The class of an encoding, and what its hooks take and return. See docs/python-encodings.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, NoReturn

import torch
from torch import Tensor, nn

from phasor_torch.tokens import Layout, Tokens


@dataclass(frozen=True)
class Shape:
    """A model, or one of Swin's stages."""

    layers: Sequence[int]  # Those that the encoding acts in.
    depth: int  # The number of all layers.
    heads: int
    key_heads: int
    head_dim: int
    width: int
    layout: Layout  # The one that it trains on.
    causal: bool = True
    embeds: bool = True  # False in Swin's later stages.


class Mask(NamedTuple):
    """Hides keys, beyond those that causal order and the layout hide."""

    band: int = 0  # A query sees keys fewer than this many tokens away; 0 for any distance.
    groups: Tensor | None = None  # int64 [rows, tokens]: it sees those of its own group.


class Bias(NamedTuple):
    """Adds a table's entry, or a slope times its index, by the offset from key to query."""

    table: Tensor | None = None  # [heads, entries], or by grid [heads, rows, columns].
    slopes: Tensor | None = None  # [heads]
    by: Literal["distance", "offset", "grid"] = "distance"


class KeyBias(NamedTuple):
    """Adds factors[query] * (terms[key] - terms[query]). Both are [batch, tokens, heads]."""

    terms: Tensor
    factors: Tensor | None = None


@dataclass(frozen=True)
class Block:
    """Consecutive queries, and the consecutive keys among which are all that they see."""

    tokens: Tokens
    layer: int
    first_query: int
    first_key: int
    query: Tensor  # fp32 [batch, heads, queries, channels]
    key: Tensor  # fp32 [batch, heads, keys, channels], repeated with GQA.
    value: Tensor
    visible: Tensor  # bool [batch or 1, 1, queries, keys]
    features: Sequence[Tensor] = ()  # What that hook gave, for all tokens.

    @property
    def scale(self) -> float:
        """The factor on the dot products in the logits."""
        return float(self.value.size(3) ** -0.5)

    def of_queries(self, entries: Tensor) -> Tensor:
        """The queries' part of [any, tokens, ...]."""
        return entries.narrow(1, self.first_query, self.query.size(2))

    def of_keys(self, entries: Tensor) -> Tensor:
        return entries.narrow(1, self.first_key, self.key.size(2))

    def offsets(self) -> Tensor:
        """int64 [rows, 1, queries, keys]: the query's position minus the key's."""
        positions = self.tokens.positions
        return (self.of_queries(positions)[:, :, None] - self.of_keys(positions)[:, None])[:, None]


class Refusal(ValueError):
    """An encoding's constructor cannot serve this model, or not with this option."""

    def __init__(self, problem: str, option: str | None = None) -> None:
        super().__init__(problem if option is None else f"{option} {problem}")
        self.problem, self.option = problem, option


class Encoding(nn.Module):
    """A positional encoding. The keyword arguments of its constructor are its config keys.

    It defines the hooks that it needs. `x` is a layer's normalised input, [batch, tokens, width].

        embed(embeddings, tokens)                          -> embeddings
        transform(query, key, x, tokens, layer)            -> query, key
        mask(x, tokens, layer)                             -> Mask
        bias(x, tokens, layer)                             -> Bias, or its table
        key_bias(x, tokens, layer)                         -> KeyBias, or its terms
        features(query, key, x, tokens, layer)             -> tensors for the blocks
        scores(logits, block)                              -> logits
        rule(logits, block)                                -> weights, or weights and values
        rewrite_logits(logits, query, key, x, tokens, layer)
        rewrite_values(values, weights, x, tokens, layer)

    This class defines none of them, so that a parameter or a layer may have such a name.
    """

    shape: Shape
    serves: Sequence[str] = ("text", "image", "video")
    caches = False  # Its hooks get only the new tokens while decoding, and keep `tokens.state`.
    loss_terms: Sequence[str] = ()
    replaces_dot_product = False
    reads_input = True  # If False, context parallelism passes NaN as `x` instead of gathering it.
    activations_per_token = 0

    # What `phasor encodings check` verifies.
    preserves_norms = False
    relative = False

    # Patterns for the last words of parameters' names.
    decayed: Sequence[str] = ()
    resizable: Sequence[str] = ()
    bounds: Mapping[str, tuple[float, float]] = {}

    def __init__(self, shape: Shape | None = None) -> None:
        super().__init__()
        if shape is not None:
            self.shape = shape
        self.idle_options: dict[str, str] = {}
        self.constants_device = torch.device("cpu")

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, nn.Module | nn.Parameter) and hasattr(type(self), name):
            raise TypeError(f"{name} is a hook or a setting of this class; choose another name")
        super().__setattr__(name, value)

    def refuse(self, option: str, problem: str) -> NoReturn:
        """In the constructor: stops with an error that points to an option, or to "name"."""
        raise Refusal(problem, None if option == "name" else option)

    def only_if(self, option: str, condition: str, holds: bool) -> None:
        """In the constructor: refuses a value other than the default where it has no effect."""
        if not holds:
            self.idle_options[option] = condition

    def add_to_layer(self, layer: int, **parameters: Tensor) -> None:
        """Registers parameters under the names `LAYER.NAME`."""
        self.add_module(str(layer), nn.ParameterDict(parameters))

    def of_layer(self, layer: int, name: str) -> Tensor:
        parameter: Tensor = getattr(self, str(layer))[name]
        return parameter

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "Encoding":
        """As in Phasor, parameters stay in fp32: a rounded frequency is far off in a long text."""

        def without_rounding(tensor: Tensor) -> Tensor:
            moved = fn(tensor)
            return moved if moved.dtype.itemsize >= 4 else tensor.to(moved.device)

        super()._apply(without_rounding, recurse)  # type: ignore[no-untyped-call]
        return self


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern such as "weight" or "*_weight" fits the last words of a dotted name."""
    patterns = [patterns] if isinstance(patterns, str) else patterns
    return any(fnmatchcase(f".{name}", f"*.{pattern}") for pattern in patterns)


def bounds_of(encoding: Encoding, name: str) -> tuple[float, float] | None:
    return next((own for pattern, own in encoding.bounds.items() if matches(name, pattern)), None)
