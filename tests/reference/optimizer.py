"""The optimizer of the parity tests and the benchmark's peers."""

import torch
from torch import Tensor, nn


def make_optimizer(model: nn.Module, lr: float, fused: bool) -> torch.optim.AdamW:
    """AdamW with Phasor's defaults: weight decay on all matrices except CARoPE's gates."""
    decayed: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in model.named_parameters():
        (decayed if parameter.dim() == 2 and "carope" not in name else others).append(parameter)
    groups = [{"params": decayed, "weight_decay": 0.1}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, lr=lr, betas=(0.9, 0.95), eps=1e-8, fused=fused)
