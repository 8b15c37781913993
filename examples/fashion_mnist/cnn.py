"""Trains a network with two convolutions on Fashion-MNIST (Zalando Research, MIT licence)."""

import math
import time

import dataset
import numpy as np
import options
from tqdm import tqdm

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import io, nn

BATCH_SIZE = 128
PEAK_LEARNING_RATE = 3e-3
WARM_UP_FRACTION = 0.1
WEIGHT_DECAY = 0.05


def stage(inputs: int, outputs: int) -> nn.Layer:
    """Halves the height and the width."""
    return nn.Sequential(
        nn.Conv2D(inputs, outputs, 3, padding=1, bias_attr=False),
        nn.BatchNorm2D(outputs),
        nn.MaxPool2D(2),
        nn.ReLU(),  # The same as before the pooling, on a quarter of the values.
    )


def make_model() -> nn.Layer:
    return nn.Sequential(
        stage(1, 16),
        stage(16, 32),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 128),
        nn.ReLU(),
        nn.Dropout(0.25),
        nn.Linear(128, dataset.CLASSES),
    )


def make_loader(split: dataset.Split, shuffle: bool) -> io.DataLoader:
    pixels = gs.to_tensor(split.images[:, None]).astype("float32")
    images = (pixels - dataset.PIXEL_MEAN) / dataset.PIXEL_DEVIATION
    samples = io.TensorDataset([images, gs.to_tensor(split.labels.astype(np.int64))])
    return io.DataLoader(samples, batch_size=BATCH_SIZE, shuffle=shuffle)


def accuracy(model: nn.Layer, loader: io.DataLoader) -> float:
    model.eval()
    with gs.no_grad():
        hits = [model(images).argmax(axis=1) == labels for images, labels in loader]
    return float(gs.concat(hits).astype("float64").mean())


def train(training: dataset.Split, test: dataset.Split, epochs: int, seed: int) -> float:
    """Trains a new model and returns its test accuracy after the last epoch."""
    gs.seed(seed)
    model = make_model()
    batches, test_batches = make_loader(training, shuffle=True), make_loader(test, shuffle=False)
    steps = epochs * len(batches)
    warm_up = math.ceil(WARM_UP_FRACTION * steps)
    decay = gs.optimizer.lr.CosineAnnealingDecay(PEAK_LEARNING_RATE, T_max=max(steps - warm_up, 1))
    schedule = gs.optimizer.lr.LinearWarmup(decay, warm_up, 0.0, PEAK_LEARNING_RATE)
    optimizer = gs.optimizer.AdamW(
        learning_rate=schedule, parameters=model.parameters(), weight_decay=WEIGHT_DECAY
    )

    for epoch in range(epochs):
        title = f"epoch {epoch + 1}/{epochs}"
        loss_sum = gs.zeros([], "float64")  # A tensor, so that no step waits for a GPU.
        began = time.perf_counter()
        model.train()
        for images, labels in tqdm(batches, desc=title, unit="batch", leave=False):
            loss = F.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            schedule.step()
            loss_sum += loss.detach().astype("float64") * len(labels)
        mean_loss = float(loss_sum) / len(training.labels)
        seconds = time.perf_counter() - began
        score = accuracy(model, test_batches)
        print(f"{title}: loss {mean_loss:.4f}, test accuracy {score:.2%}, {seconds:.1f} s")
    return score


def main() -> None:
    arguments = options.parse(options.make_parser(__doc__, epochs=6))
    folder, training, test = options.set_up(arguments)
    options.describe_data(folder, training, test)
    options.conclude(train(training, test, arguments.epochs, arguments.seed), arguments)


if __name__ == "__main__":
    main()
