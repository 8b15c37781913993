"""Trains a CNN and an LSTM to tell in which order two strokes appear in a noisy strip.

This is a Paddle script: with `import paddle` for its import, it runs under PaddlePaddle.
"""

import argparse

import numpy as np
from numpy.typing import NDArray

import gradsmith as paddle

nn = paddle.nn

STROKES = np.array([np.eye(6), np.eye(6)[::-1], np.outer(np.arange(6) == 2, np.ones(6))])
SAMPLES = 160
BATCH_SIZE = 32
EPOCHS = 4
WARMUP_STEPS = 4

Sample = tuple[NDArray[np.floating], NDArray[np.int64]]


class Strips(paddle.io.Dataset[Sample]):
    """Each has a stroke in either half. The label names the two, from left to right."""

    def __init__(self, random: np.random.RandomState) -> None:
        super().__init__()
        images = random.normal(0, 0.2, (SAMPLES, 1, 8, 24))
        pairs = random.randint(0, len(STROKES), (SAMPLES, 2))
        for image, pair in zip(images, pairs, strict=True):
            for half, stroke in enumerate(pair):
                top, left = random.randint(3), 12 * half + random.randint(7)
                image[0, top : top + 6, left : left + 6] += STROKES[stroke]
        self.images = images.astype(paddle.get_default_dtype())
        self.labels = (pairs[:, :1] * len(STROKES) + pairs[:, 1:]).astype("int64")

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Sample:
        return self.images[index], self.labels[index]


class Reader(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2D(1, 8, 3, padding=1, bias_attr=False),
            nn.BatchNorm2D(8),
            nn.ReLU(),
            nn.MaxPool2D(2),
            nn.Conv2D(8, 16, 3, padding=1, bias_attr=False),
            nn.BatchNorm2D(16),
            nn.ReLU(),
            nn.AvgPool2D(2),
        )
        self.lstm = nn.LSTM(32, 24, num_layers=2, direction="bidirect")
        self.head = nn.Linear(48, len(STROKES) ** 2)

    def forward(self, images: paddle.Tensor) -> paddle.Tensor:
        columns = self.features(images).transpose([0, 3, 1, 2]).flatten(2)
        _, (hidden, _) = self.lstm(columns)
        logits: paddle.Tensor = self.head(paddle.concat([hidden[-2], hidden[-1]], axis=1))
        return logits


def initialise(model: nn.Layer, random: np.random.RandomState) -> None:
    """From NumPy, because each library has random numbers of its own."""
    for name, parameter in model.named_parameters():
        if parameter.ndim > 1 or name.startswith("lstm"):
            values = random.uniform(-0.2, 0.2, parameter.shape)
            parameter.set_value(values.astype(paddle.get_default_dtype()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    arguments = parser.parse_args()
    if not 0 <= arguments.seed < 2**32:
        parser.error(f"--seed must be from 0 to 2**32 - 1, got {arguments.seed}")
    paddle.set_device("cpu")
    paddle.set_default_dtype(arguments.dtype)

    random = np.random.RandomState(arguments.seed)
    loader = paddle.io.DataLoader(Strips(random), batch_size=BATCH_SIZE)
    model = Reader()
    initialise(model, random)

    peak = 0.02
    decay = paddle.optimizer.lr.CosineAnnealingDecay(peak, T_max=EPOCHS * len(loader))
    schedule = paddle.optimizer.lr.LinearWarmup(decay, WARMUP_STEPS, peak / 10, peak)
    optimizer = paddle.optimizer.AdamW(
        learning_rate=schedule,
        parameters=model.parameters(),
        weight_decay=0.05,
        grad_clip=nn.ClipGradByGlobalNorm(0.5),
    )
    criterion = nn.CrossEntropyLoss()

    model.train()
    for epoch in range(EPOCHS):
        for step, (images, labels) in enumerate(loader, epoch * len(loader) + 1):
            loss = criterion(model(images), labels)
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            schedule.step()
            print(f"step {step}: loss {loss.item()}")

    # This one depends on the running statistics of the batch norms.
    model.eval()
    with paddle.no_grad():
        losses = [criterion(model(images), labels).item() for images, labels in loader]
    print(f"evaluation: loss {np.mean(losses)}")


if __name__ == "__main__":
    main()
