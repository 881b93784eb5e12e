"""Self-Extend (Jin et al. 2024, arXiv 2401.01325), ReRoPE and Leaky ReRoPE (Su 2023)."""

import math
from typing import Annotated, Any, Literal

from torch import Tensor

import phasor_torch as pt
from phasor_torch.encodings.logn import TrainingLength
from phasor_torch.encodings.rope import Rope


@pt.register("self_extend")
class SelfExtend(Rope):
    """RoPE within a window w. Beyond it, key j stands at g(j) and query i at g(i) + w - w / G.

    Training steps are RoPE's.
    """

    serves = ("text", "video")
    replaces_dot_product = True

    def __init__(
        self,
        shape: pt.Shape,
        method: Literal["grouped", "rerope", "leaky"] = "grouped",
        window: Annotated[int | None, pt.Option(at_least=1)] = None,
        group: Annotated[int, pt.Option(at_least=2)] = 8,
        training_length: TrainingLength = None,
        **options: Any,
    ) -> None:
        super().__init__(shape, **options)
        self.only_if("group", 'method = "grouped" or "leaky"', method != "rerope")
        self.only_if("training_length", "the default window", window is None)
        self.floors, self.relative = method == "grouped", method != "grouped"
        self.group = math.inf if method == "rerope" else group
        self.window = window or max(1, (training_length or 8) // 4)

    def moved(self, heads: Tensor, tokens: pt.Tokens, shift: float) -> Tensor:
        """[batch, tokens, heads, head_dim], rotated on from each position p to g(p) + shift."""
        near = self.positions(tokens).double()
        far = near // self.group if self.floors else near / self.group
        angles = ((far + shift - near) * self.frequencies_at(tokens))[:, :, None]
        return pt.rotate(heads.float(), angles.cos().float(), angles.sin().float(), self.pairing)

    def features(
        self, query: Tensor, key: Tensor, x: Tensor, tokens: pt.Tokens, layer: int
    ) -> list[Tensor]:
        if self.training:
            return []
        key = self.moved(key, tokens, 0).repeat_interleave(query.size(2) // key.size(2), 2)
        return [self.moved(query, tokens, self.window - self.window / self.group), key]

    def scores(self, logits: Tensor, block: pt.Block) -> Tensor:
        if not block.features:
            return logits
        query, key = block.of_queries(block.features[0]), block.of_keys(block.features[1])
        # Only the dot products are exchanged, so the biases in the logits stay.
        change = query.transpose(1, 2) @ key.permute(0, 2, 3, 1) - block.query @ block.key.mT
        return logits + block.scale * change * (block.offsets() >= self.window)
