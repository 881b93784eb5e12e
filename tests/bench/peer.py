"""One measurement of the PyTorch peer, in a process of its own. Under mpirun: DDP or FSDP2."""

import json
import os
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from phasor_torch.layers import Block
from tests.bench.case import LEARNING_RATE, Case, Measurement
from tests.bench.peer_model import peer_model
from tests.reference.optimizer import make_optimizer
from tests.reference.tokens import map_tokens

PADDED_VOCABULARY, PADDED_BYTES = 50304, 272
RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK", "0"))
RANKS = int(os.environ.get("OMPI_COMM_WORLD_SIZE", "1"))


class NextTokenLoss(nn.Module):
    """The loss is part of the module, so that torch.compile fuses it under DDP too."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.loss: Callable[[Tensor, Tensor], Tensor] = nn.functional.cross_entropy

    def forward(self, tokens: Tensor, targets: Tensor) -> Tensor:
        return self.loss(self.model(tokens).flatten(0, 1), targets.flatten())


def shard(model: NextTokenLoss, device: str, compiled: bool) -> None:
    """FSDP2, as torchtitan applies it: each block is compiled and sharded by itself."""
    mesh = init_device_mesh(device, (RANKS,))
    for block in [module for module in model.modules() if isinstance(module, Block)]:
        if compiled:
            block.compile()
        fully_shard(block, mesh=mesh)
    if compiled:
        model.loss = torch.compile(model.loss)
    fully_shard(model, mesh=mesh)


def make_step(case: Case, token_file: Path, compiled: bool) -> Callable[[], Tensor]:
    model = NextTokenLoss(peer_model(case, PADDED_BYTES if case.has_bytes else PADDED_VOCABULARY))
    wrapped: nn.Module = model
    if case.shards_weights:
        shard(model, case.device, compiled)
        compiled = False
    elif torch.distributed.is_initialized():
        wrapped = DistributedDataParallel(
            model, broadcast_buffers=False, gradient_as_bucket_view=True
        )
    forward: Callable[[Tensor, Tensor], Tensor] = torch.compile(wrapped) if compiled else wrapped
    optimizer = make_optimizer(model, LEARNING_RATE, fused=True)
    tokens = map_tokens(token_file)
    windows = iter(np.random.default_rng(RANK).permutation((len(tokens) - 1) // case.length))

    def step() -> Tensor:
        starts = [next(windows) * case.length for _ in range(case.batch)]
        rows = np.stack([tokens[start : start + case.length + 1] for start in starts])
        batch = torch.from_numpy(rows.astype(np.int64))
        if case.device == "cuda":
            batch = batch.pin_memory().to("cuda", non_blocking=True)
        with torch.autocast(case.device, torch.bfloat16, enabled=case.precision == "bf16"):
            loss = forward(batch[:, :-1].contiguous(), batch[:, 1:].contiguous())
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)
        return loss.detach()

    return step


def measure(case: Case, data: Path, compiled: bool) -> Measurement:
    torch.manual_seed(0)
    torch.set_num_threads(case.threads)
    if case.head:
        from tests.bench.segment_peer import make_segment_step  # It needs transformers.

        step = make_segment_step(case, data, compiled)
    elif case.has_images:
        from tests.bench.image_peer import make_image_step  # Only images need timm and torchvision.

        step = make_image_step(case, data, compiled)
    elif case.has_videos:
        from tests.bench.video_peer import make_video_step  # Only videos need transformers.

        step = make_video_step(case, compiled)
    else:
        step = make_step(case, data, compiled)
    for _ in range(case.warmup):
        step().item()
    if case.device == "cuda":
        torch.cuda.reset_peak_memory_stats()  # Forgets what tuning the kernels allocated.
    start = time.perf_counter()
    losses = [step() for _ in range(case.steps)]
    last_loss = losses[-1].item()  # The only wait for the device.
    seconds = time.perf_counter() - start
    if case.device == "cuda":
        peak = torch.cuda.max_memory_allocated()
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return Measurement(case.timed_tokens / seconds, peak, last_loss)


if __name__ == "__main__":
    case_json, data_path, mode = sys.argv[1:]
    if RANKS > 1:
        meeting = Path(data_path).with_name(f"meeting-{os.getppid()}").as_uri()
        torch.distributed.init_process_group("gloo", meeting, world_size=RANKS, rank=RANK)
    result = measure(Case(**json.loads(case_json)), Path(data_path), mode == "compile")
    if RANK == 0:
        print(json.dumps(asdict(result)))
    if RANKS > 1:
        torch.distributed.destroy_process_group()
