"""Trains a small Mamba and a small Llama with the ops of ops.yaml, each beside its unfused form.

The task is to repeat the token that came five steps earlier, which is further back than Mamba's
convolution reaches. The first run compiles the ops. Later runs find them in the cache.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np
import unfused
from blocks import BLOCKS, LanguageModel

import gradsmith as gs

VOCABULARY, DELAY = 8, 5


def batch(random: np.random.Generator) -> tuple[gs.Tensor, gs.Tensor]:
    """Random tokens, and as labels the same tokens delayed. The first labels are ignored."""
    tokens = random.integers(VOCABULARY, size=(16, 24))
    labels = np.full_like(tokens, -100)
    labels[:, DELAY:] = tokens[:, :-DELAY]
    return gs.to_tensor(tokens), gs.to_tensor(labels)


def losses(ops: ModuleType, block: str, steps: int) -> Iterator[float]:
    """Trains a model, and yields each step's loss. Every call has the same weights and batches."""
    gs.seed(0)
    random = np.random.default_rng(0)
    model = LanguageModel(ops, block, VOCABULARY)
    optimizer = gs.optimizer.Adam(0.003, parameters=model.parameters())
    for _ in range(steps):
        loss = model(*batch(random))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        yield loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--device", default="cpu", help="cpu (the default), gpu or gpu:N")
    options = parser.parse_args()
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    gs.set_device(options.device)
    ops = gs.load_ops(Path(__file__).with_name("ops.yaml"))

    for block in BLOCKS:
        runs = [list(losses(each, block, options.steps)) for each in (ops, unfused)]
        print(f"{block}\n  step     fused   unfused")
        for step in sorted({*range(0, options.steps, 25), options.steps - 1}):
            print(f"{step:6} {runs[0][step]:9.5f} {runs[1][step]:9.5f}")


if __name__ == "__main__":
    main()
