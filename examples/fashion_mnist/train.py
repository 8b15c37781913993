"""Trains a 784-256-128-100-10 MLP on Fashion-MNIST (Zalando Research, MIT licence)."""

import argparse
import math
import time

import dataset
import numpy as np
import options
from numpy.typing import NDArray
from tqdm import tqdm

import gradsmith as gs

BATCH_SIZE = 128
PEAK_LEARNING_RATE = 2e-3


def make_model() -> gs.nn.Layer:
    return gs.nn.Sequential(
        gs.nn.Linear(784, 256),
        gs.nn.ReLU(),
        gs.nn.Linear(256, 128),
        gs.nn.ReLU(),
        gs.nn.Linear(128, 100),
        gs.nn.ReLU(),
        gs.nn.Linear(100, dataset.CLASSES),
    )


def to_inputs(images: NDArray[np.uint8]) -> gs.Tensor:
    pixels = gs.to_tensor(images.reshape(len(images), -1).astype(np.float32))
    return (pixels - dataset.PIXEL_MEAN) / dataset.PIXEL_DEVIATION


def learning_rate(fraction_done: float) -> float:
    """Falls from the peak to zero along half a cosine."""
    return PEAK_LEARNING_RATE * (1 + math.cos(math.pi * fraction_done)) / 2


def accuracy(model: gs.nn.Layer, split: dataset.Split) -> float:
    with gs.no_grad():
        predicted = gs.argmax(model(to_inputs(split.images)), axis=1)
    return float(np.mean(predicted.numpy() == split.labels))


def describe_precision(
    model: gs.nn.Layer, precision: gs.amp.auto_cast, scaler: gs.amp.GradScaler
) -> str:
    with precision:
        products = model(gs.zeros([1, 784])).dtype.name
    weights = model.parameters()[0].dtype.name
    scaling = "on" if scaler.is_enable() else "off"
    return f"weights in {weights}, matrix products in {products}, loss scaling {scaling}"


def train(
    training: dataset.Split, test: dataset.Split, epochs: int, seed: int, level: str, dtype: str
) -> float:
    """Trains a new model and returns its test accuracy after the last epoch.

    `level` and `dtype` are those of mixed precision, which O0 turns off.
    """
    gs.seed(seed)
    shuffler = np.random.default_rng(seed)
    model = make_model()
    optimizer = gs.optimizer.Adam(learning_rate=PEAK_LEARNING_RATE, parameters=model.parameters())
    model, optimizer = gs.amp.decorate(model, optimizer, level, dtype)
    precision = gs.amp.auto_cast(level=level, dtype=dtype)
    # bfloat16 has the range of float32, so its small gradients survive without a scale.
    scaler = gs.amp.GradScaler(enable=level != "O0" and dtype == "float16")
    print(describe_precision(model, precision, scaler))
    count = len(training.labels)

    for epoch in range(epochs):
        title = f"epoch {epoch + 1}/{epochs}"
        order = shuffler.permutation(count)
        loss_sum = gs.zeros([], "float64")  # A tensor, so that no step waits for a GPU.
        began = time.perf_counter()
        for start in tqdm(range(0, count, BATCH_SIZE), desc=title, unit="batch", leave=False):
            batch = order[start : start + BATCH_SIZE]
            inputs = to_inputs(training.images[batch])
            labels = gs.to_tensor(training.labels[batch].astype(np.int64))

            with precision:
                loss = gs.nn.functional.cross_entropy(model(inputs), labels)
            scaler.scale(loss).backward()
            optimizer.set_lr(learning_rate((epoch + start / count) / epochs))
            scaler.step(optimizer)
            scaler.update()
            optimizer.clear_grad()
            loss_sum += loss.detach().astype("float64") * len(batch)
        mean_loss = float(loss_sum) / count
        seconds = time.perf_counter() - began
        with precision:
            score = accuracy(model, test)
        print(f"{title}: loss {mean_loss:.4f}, test accuracy {score:.2%}, {seconds:.1f} s")
    return score


def parse_arguments() -> argparse.Namespace:
    parser = options.make_parser(__doc__, epochs=8)
    parser.add_argument(
        "--amp",
        choices=["O0", "O1", "O2"],
        default="O0",
        help="mixed precision: O1 narrows the matrix products, O2 the weights too (default: off)",
    )
    parser.add_argument(
        "--amp-dtype",
        choices=["float16", "bfloat16"],
        help="the narrow dtype (default: float16, which turns loss scaling on)",
    )
    arguments = options.parse(parser)
    if arguments.amp_dtype and arguments.amp == "O0":
        parser.error("--amp-dtype needs --amp O1 or --amp O2")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    folder, training, test = options.set_up(arguments)
    print("The activation, with its kernels and gradient, is generated from this entry:\n")
    print(gs.op_info("relu")["entry"].rstrip(), end="\n\n")
    options.describe_data(folder, training, test)

    dtype = arguments.amp_dtype or "float16"
    score = train(training, test, arguments.epochs, arguments.seed, arguments.amp, dtype)
    options.conclude(score, arguments)


if __name__ == "__main__":
    main()
