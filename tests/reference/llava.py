"""A LLaVA-style model made of transformers' SigLIP and causal language models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

IGNORED = -100
Grid = tuple[int, int, int]  # Frames, rows and columns.


@dataclass(frozen=True)
class Piece:
    """Token ids, or the normalised frames of a video or an image."""

    values: Tensor
    is_answer: bool = False


def vrope_positions(runs: Sequence[int | Grid], pairs: int) -> Tensor:
    """[tokens, pairs], for runs of text and grids."""
    rows, start = [], 0
    for run in runs:
        if isinstance(run, int):
            rows += [[start + i] * 4 for i in range(run)]
            start += run
            continue
        frames, height, width = run
        for _ in range(frames):
            for h in range(height):
                for w in range(width):
                    corners = [a + b for a in (h, height - 1 - h) for b in (w, width - 1 - w)]
                    rows.append([start + corner for corner in corners])
            start += height + width - 1
    return torch.tensor(rows)[:, torch.arange(pairs) % 4]


class Llava(nn.Module):
    """The tower is frozen, and read at its last block but one. Rows are padded on the right."""

    def __init__(self, tower: Any, language: Any, vrope: bool) -> None:
        super().__init__()
        self.tower, self.language = tower.requires_grad_(False), language
        self.tower.encoder.layers = self.tower.encoder.layers[:-1]
        inner, width = tower.config.hidden_size, language.config.hidden_size
        self.connector = nn.Sequential(nn.Linear(inner, width), nn.GELU(), nn.Linear(width, width))
        self.layouts: list[list[int | Grid]] = []
        if vrope:
            self.language.model.rotary_emb.forward = self.vrope_tables

    def vrope_tables(self, *_: object, **__: object) -> tuple[Tensor, Tensor]:
        inv_freq = self.language.model.rotary_emb.inv_freq
        positions = [vrope_positions(runs, len(inv_freq)) for runs in self.layouts]
        angles = (pad_sequence(positions, batch_first=True).to(inv_freq) * inv_freq).repeat(1, 1, 2)
        return angles.cos(), angles.sin()

    def see(self, frames: Tensor) -> Tensor:
        """[frames, rows, columns, width]."""
        with torch.no_grad():
            patches = self.tower.encoder(self.tower.embeddings(frames)).last_hidden_state
        planes = patches.unflatten(1, (round(patches.shape[1] ** 0.5), -1)).permute(0, 3, 1, 2)
        tokens: Tensor = self.connector(
            functional.avg_pool2d(planes, 2, ceil_mode=True).permute(0, 2, 3, 1)
        )
        return tokens

    def embed(self, samples: Sequence[Sequence[Piece]]) -> tuple[Tensor, Tensor]:
        """The embeddings and the labels."""
        media = [piece.values for pieces in samples for piece in pieces if piece.values.dim() > 1]
        seen = iter(
            torch.split(self.see(torch.cat(media)), [len(m) for m in media]) if media else []
        )
        self.layouts, rows, labels = [], [], []
        for pieces in samples:
            runs: list[int | Grid] = []
            own, wanted = [], []
            for piece in pieces:
                if piece.values.dim() == 1:
                    own.append(self.language.model.embed_tokens(piece.values))
                    runs.append(len(piece.values))
                else:
                    tokens = next(seen)
                    own.append(tokens.flatten(0, 2).float())
                    runs.append((tokens.shape[0], tokens.shape[1], tokens.shape[2]))
                nothing = torch.full([len(own[-1])], IGNORED, device=piece.values.device)
                wanted.append(piece.values if piece.is_answer else nothing)
            self.layouts.append(runs)
            rows.append(torch.cat(own))
            labels.append(torch.cat(wanted))
        return pad_sequence(rows, batch_first=True), pad_sequence(labels, True, IGNORED)

    def forward(self, samples: Sequence[Sequence[Piece]]) -> Tensor:
        """The mean loss of the answers' tokens, which alone pass the output projection."""
        embeddings, labels = self.embed(samples)
        hidden = self.language.model(inputs_embeds=embeddings, use_cache=False).last_hidden_state
        counts = labels[:, 1:] != IGNORED
        logits = self.language.lm_head(hidden[:, :-1][counts])
        return functional.cross_entropy(logits.float(), labels[:, 1:][counts])
