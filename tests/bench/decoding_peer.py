"""What phasor_decode_tool does, in transformers."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
import transformers


def main() -> None:
    name, prompts, tokens = sys.argv[1:]
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    model.generation_config.eos_token_id = None
    ids = torch.tensor(json.loads(Path(prompts).read_text()))
    times: list[float] = []

    def note_time(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        times.append(time.perf_counter())
        return scores

    with torch.inference_mode():
        drawn = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=int(tokens),
            do_sample=False,
            logits_processor=[note_time],
        )
    print(json.dumps({"seconds": times[-1] - times[0], "ids": drawn[:, ids.shape[1] :].tolist()}))


if __name__ == "__main__":
    main()
