"""GPT-2 in plain PyTorch: what parity tests compare with, and the benchmark's peer.

Parameters have Phasor's names, so a checkpoint's model.safetensors is a state dict of this module.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ROPE_BASE = 10000.0

Rotation = tuple[Tensor, Tensor]  # Cosines and sines, [..., tokens, heads or 1, head_dim / 2].


@dataclass(frozen=True)
class Config:
    vocabulary: int
    length: int
    layers: int
    heads: int
    width: int
    encoding: str  # learned, rope or carope
    halves: bool = False  # Pair j is channels (j, j + d/2) in place of (2j, 2j + 1).

    @property
    def head_dim(self) -> int:
        return self.width // self.heads


class Learned(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.table = nn.Parameter(0.02 * torch.randn(config.length, config.width))


class CaropeGate(nn.Module):
    """Pair j of token m turns by the sum over s <= m of f(x_s)^j. It starts as RoPE."""

    powers: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        start = math.log(math.expm1(ROPE_BASE ** (2 / config.head_dim) - 1))
        self.weight = nn.Parameter(torch.zeros(config.heads, config.width))
        self.bias = nn.Parameter(torch.full((config.heads,), start))
        self.register_buffer("powers", torch.arange(config.head_dim // 2), persistent=False)

    def forward(self, x: Tensor) -> Rotation:
        with torch.autocast(x.device.type, enabled=False):
            log_f = -torch.log1p(F.softplus(F.linear(x, self.weight, self.bias)))
            angles = torch.exp(log_f[..., None] * self.powers).cumsum(dim=1)
        return angles.cos(), angles.sin()


class Encoding(nn.Module):
    cos: Tensor
    sin: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.name = config.encoding
        if self.name == "learned":
            self.learned = Learned(config)
        elif self.name == "carope":
            self.carope = nn.ModuleList(CaropeGate(config) for _ in range(config.layers))
        elif self.name == "rope":
            exponents = torch.arange(0, config.head_dim, 2, dtype=torch.float64) / config.head_dim
            angles = torch.arange(config.length)[:, None, None] * ROPE_BASE**-exponents
            self.register_buffer("cos", angles.cos().float(), persistent=False)
            self.register_buffer("sin", angles.sin().float(), persistent=False)
        else:
            raise ValueError(f"expected learned, rope or carope, found {self.name}")

    def embed(self, x: Tensor) -> Tensor:
        return x + self.learned.table[: x.size(1)] if self.name == "learned" else x

    def rotation(self, layer: int, x: Tensor) -> Rotation | None:
        if self.name == "carope":
            gated: Rotation = self.carope[layer](x)
            return gated
        return (self.cos[: x.size(1)], self.sin[: x.size(1)]) if self.name == "rope" else None


def rotate(x: Tensor, rotation: Rotation, halves: bool) -> Tensor:
    cos, sin = rotation
    a, b = x.chunk(2, dim=-1) if halves else torch.unflatten(x, -1, (-1, 2)).unbind(-1)
    turned = (a * cos - b * sin, a * sin + b * cos)
    return (torch.cat(turned, -1) if halves else torch.stack(turned, -1).flatten(-2)).type_as(x)


class Attention(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.output = nn.Linear(config.width, config.width)

    def forward(self, x: Tensor, rotation: Rotation | None) -> Tensor:
        # Each is [batch, tokens, heads, head_dim].
        q, k, v = self.qkv(x).unflatten(-1, (3, self.config.heads, -1)).unbind(2)
        if rotation is not None:
            q, k = rotate(q, rotation, self.config.halves), rotate(k, rotation, self.config.halves)
        mixed = F.scaled_dot_product_attention(
            q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), is_causal=True
        )
        out: Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return out


class Mlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.down(F.gelu(self.up(x), approximate="tanh"))
        return out


class Block(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(config.width)
        self.attention = Attention(config)
        self.mlp_norm = nn.LayerNorm(config.width)
        self.mlp = Mlp(config.width)

    def forward(self, x: Tensor, encoding: Encoding, layer: int) -> Tensor:
        normed = self.attention_norm(x)
        x = x + self.attention(normed, encoding.rotation(layer, normed))
        out: Tensor = x + self.mlp(self.mlp_norm(x))
        return out


class Gpt2(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.embedding = nn.Embedding(config.vocabulary, config.width)
        self.encoding = Encoding(config)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width)
        for name, module in self.named_modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                residual = name.endswith(("output", "down"))
                std = 0.02 / math.sqrt(2 * config.layers) if residual else 0.02
                nn.init.normal_(module.weight, std=std)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    def logits(self, tokens: Tensor) -> Tensor:
        x = self.encoding.embed(self.embedding(tokens))
        for layer, block in enumerate(self.blocks):
            x = block(x, self.encoding, layer)
        return F.linear(self.norm(x), self.embedding.weight)

    def forward(self, tokens: Tensor, targets: Tensor) -> Tensor:
        """The mean loss. It is part of the module so that torch.compile fuses it."""
        return F.cross_entropy(self.logits(tokens).flatten(0, 1), targets.flatten())


def make_optimizer(model: nn.Module, lr: float, fused: bool) -> torch.optim.AdamW:
    """AdamW with Phasor's defaults: matrices decay, but for CARoPE's gates."""
    decayed: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in model.named_parameters():
        (decayed if parameter.dim() == 2 and "carope" not in name else others).append(parameter)
    groups = [{"params": decayed, "weight_decay": 0.1}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, lr=lr, betas=(0.9, 0.95), eps=1e-8, fused=fused)
