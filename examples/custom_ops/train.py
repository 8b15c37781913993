"""Trains an LSTM to tell the pitch of a noisy wave, with the five ops of ops.yaml.

The first run compiles the ops. Later runs find them in the cache.
"""

import argparse
from pathlib import Path

import numpy as np

import gradsmith as gs
from gradsmith import nn

ops = gs.load_ops(Path(__file__).with_name("ops.yaml"))

PITCHES = np.array([0.4, 0.8, 1.2, 1.6])  # Radians for each sample.
SAMPLES = 16
WIDTH = 32


class Listener(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.from_sample = nn.Linear(1, 4 * WIDTH)
        self.from_state = nn.Linear(WIDTH, 4 * WIDTH, bias_attr=False)
        self.gate = nn.Linear(WIDTH, WIDTH)
        self.up = nn.Linear(WIDTH, WIDTH)
        self.frequency = self.create_parameter([WIDTH], nn.initializer.Constant(1.0))
        self.head = nn.Linear(WIDTH, len(PITCHES))

    def forward(self, waves: gs.Tensor) -> gs.Tensor:
        h = c = gs.zeros([len(waves), WIDTH])
        for time in range(SAMPLES):
            gates = self.from_sample(waves[:, time, None]) + self.from_state(h)
            h, c = ops.lstm_gates(*gs.split(gates, 4, axis=1), c)
        code = ops.quantise(h, levels=4)
        features = ops.snake(ops.swiglu(self.gate(code), self.up(code)), self.frequency)
        logits: gs.Tensor = self.head(features)
        return logits


def batch(random: np.random.Generator, size: int) -> tuple[gs.Tensor, gs.Tensor]:
    """Waves, and their pitches as rows of zeros with a one."""
    labels = random.integers(len(PITCHES), size=size)
    phases = PITCHES[labels, None] * np.arange(SAMPLES) + random.uniform(0, 2 * np.pi, (size, 1))
    waves = np.sin(phases) + random.normal(0, 0.3, phases.shape)
    return gs.to_tensor(waves, "float32"), gs.to_tensor(np.eye(len(PITCHES))[labels], "float32")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--device", default="cpu", help="cpu (the default), gpu or gpu:N")
    options = parser.parse_args()
    gs.set_device(options.device)
    gs.seed(0)
    random = np.random.default_rng(0)

    model = Listener()
    optimizer = gs.optimizer.Adam(0.01, parameters=model.parameters())
    for step in range(options.steps):
        waves, targets = batch(random, 64)
        loss = ops.smoothed_loss(model(waves), targets).mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        if step % 50 == 0:
            print(f"step {step:3}: loss {loss.item():.3f}")

    waves, targets = batch(random, 1000)
    with gs.no_grad():
        accuracy = (model(waves).argmax(axis=1) == targets.argmax(axis=1)).mean().item()
    frequencies = model.frequency.numpy()
    print(f"Snake's frequencies, 1 at first: {frequencies.min():.2f} to {frequencies.max():.2f}")
    print(f"accuracy on new waves: {accuracy:.3f}")


if __name__ == "__main__":
    main()
