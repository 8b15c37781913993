"""Learns to tell three spirals apart, on any number of ranks, and resumes from its checkpoint.

mpiexec -n 2 python train.py FOLDER
"""

import argparse
from pathlib import Path

import numpy as np

import gradsmith as gs
import gradsmith.distributed as dist
from gradsmith import io, nn

BATCH_SIZE = 96  # Over all ranks, so that their number does not change the result.


def spirals(count: int = 960) -> io.TensorDataset:
    random = np.random.default_rng(0)
    labels, radii = random.integers(3, size=count), random.uniform(0.1, 1, count)
    angles = 2 * np.pi * labels / 3 + 5 * radii + random.normal(0, 0.15, count)
    points = 3 * np.stack([radii * np.cos(angles), radii * np.sin(angles)], 1)
    return io.TensorDataset([gs.to_tensor(points, "float32"), gs.to_tensor(labels)])


def train(folder: Path, epochs: int) -> None:
    dist.init_parallel_env()
    gs.seed(0)
    layers = nn.Linear(2, 64), nn.GELU(), nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 3)
    model = gs.DataParallel(nn.Sequential(*layers))
    optimizer = gs.optimizer.Adam(0.01, parameters=model.parameters())
    data = spirals()
    sampler = io.DistributedBatchSampler(data, BATCH_SIZE // dist.get_world_size(), shuffle=True)
    loader = io.DataLoader(data, batch_sampler=sampler)

    def state(epochs_done: int) -> dict[str, object]:
        return {"model": model.state_dict(), "adam": optimizer.state_dict(), "epochs": epochs_done}

    saved = state(0)
    if (folder / "index.safetensors").exists():
        dist.load_state_dict(saved, folder)
    assert isinstance(saved["epochs"], int)
    for epoch in range(saved["epochs"], epochs):
        sampler.set_epoch(epoch)
        total = gs.zeros([])
        for points, labels in loader:
            loss = nn.functional.cross_entropy(model(points), labels)
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            total += loss.detach()
        dist.all_reduce(total, dist.ReduceOp.AVG)
        dist.save_state_dict(state(epoch + 1), folder)
        if dist.get_rank() == 0:
            print(f"epoch {epoch + 1}: loss {total.item() / len(loader):.5f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the checkpoint; all ranks must see it")
    parser.add_argument("--epochs", type=int, default=12)
    train(**vars(parser.parse_args()))
