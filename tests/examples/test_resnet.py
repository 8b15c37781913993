"""The ResNet example, on a narrow random model that is written here in timm's layout."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

import gradsmith as gs
import gradsmith.nn.functional as F

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "resnet"
sys.path.insert(0, str(EXAMPLE))

import timm_files  # noqa: E402

WIDTHS, NAMES = (4, 6, 8, 10), ["ant", "bee", "cat", "dog", "eel"]
MEAN, DEVIATION = np.array([0.4, 0.5, 0.6]), np.array([0.2, 0.25, 0.3])
CONFIG = {
    "architecture": "resnet18",
    "label_names": NAMES,
    "pretrained_cfg": {
        "input_size": [3, 40, 40],
        "crop_pct": 0.8,
        "interpolation": "bicubic",
        "mean": MEAN.tolist(),
        "std": DEVIATION.tolist(),
    },
}
IMAGES = np.random.default_rng(1).normal(size=(2, 3, 45, 38)).astype(np.float32)
LABELS = np.array([3, 0])


def random_weights():
    random = np.random.default_rng(0)
    weights = {"fc.weight": random.normal(0, 0.3, (5, WIDTHS[-1])), "fc.bias": random.random(5)}

    def add(conv, norm, inputs, outputs, size):
        shape = (outputs, inputs, size, size)
        weights[f"{conv}.weight"] = random.normal(0, (inputs * size**2) ** -0.5, shape)
        for name in ("weight", "running_var"):
            weights[f"{norm}.{name}"] = random.uniform(0.5, 1.5, outputs)
        for name in ("bias", "running_mean"):
            weights[f"{norm}.{name}"] = random.normal(0, 0.2, outputs)

    add("conv1", "bn1", 3, WIDTHS[0], 7)
    for stage, width in enumerate(WIDTHS):
        layer, before = f"layer{stage + 1}", WIDTHS[max(stage - 1, 0)]
        for block, inputs in enumerate((before, width)):
            add(f"{layer}.{block}.conv1", f"{layer}.{block}.bn1", inputs, width, 3)
            add(f"{layer}.{block}.conv2", f"{layer}.{block}.bn2", width, width, 3)
        if stage > 0:
            add(f"{layer}.0.downsample.0", f"{layer}.0.downsample.1", before, width, 1)
    weights = {name: each.astype(np.float32) for name, each in weights.items()}
    return weights | {"bn1.num_batches_tracked": np.array(7)}


WEIGHTS = random_weights()


def patches(x, size, stride, fill):
    padded = np.pad(x, [(0, 0)] * 2 + [(size // 2, size // 2)] * 2, constant_values=fill)
    return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


def numpy_logits(images, weights=WEIGHTS, training=False):
    def layer(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        y = np.tensordot(patches(x, kernel.shape[-1], stride, 0), kernel, ([1, 4, 5], [1, 2, 3]))
        mean = y.mean((0, 1, 2)) if training else weights[f"{norm}.running_mean"]
        variance = y.var((0, 1, 2)) if training else weights[f"{norm}.running_var"]
        y = (y - mean) / np.sqrt(variance + 1e-5)
        return np.moveaxis(y * weights[f"{norm}.weight"] + weights[f"{norm}.bias"], -1, 1)

    x = layer(images.astype(np.float64), "conv1", "bn1", 2).clip(0)
    x = patches(x, 3, 2, -np.inf).max((4, 5))
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        y = layer(x, f"{name}.conv1", f"{name}.bn1", stride).clip(0)
        if stride == 2:
            x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        x = (x + layer(y, f"{name}.conv2", f"{name}.bn2", 1)).clip(0)
    return x.mean((2, 3)) @ weights["fc.weight"].T + weights["fc.bias"]


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def write_model(folder, weights=WEIGHTS, **settings):
    (folder / "config.json").write_text(json.dumps(CONFIG | settings))
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return folder


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path)


def trained_once(folder):
    model = timm_files.load_model(folder)
    model.astype("float64")
    model.train()
    F.cross_entropy(model(gs.to_tensor(IMAGES, "float64")), gs.to_tensor(LABELS)).backward()
    gradients = {
        name: each.grad.numpy() for name, each in model.named_parameters() if not each.stop_gradient
    }
    return gradients | {"fc.weight": gradients["fc.weight"].T}


def classify(*arguments):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, EXAMPLE / "classify.py", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_the_logits_are_those_of_numpy(folder):
    logits = timm_files.load_model(folder)(gs.to_tensor(IMAGES))
    np.testing.assert_allclose(logits.numpy(), numpy_logits(IMAGES), atol=1e-4)


def test_gradients_in_training_mode_are_those_of_finite_differences(folder):
    def loss(weights):
        return -np.log(softmax(numpy_logits(IMAGES, weights, training=True))[[0, 1], LABELS]).mean()

    gradients, random = trained_once(folder), np.random.default_rng(2)
    assert len(gradients) == 62
    for name in ["conv1.weight", "bn1.weight", "layer3.0.downsample.0.weight", "fc.weight"]:
        step = 1e-7 * random.normal(size=WEIGHTS[name].shape)
        above, below = (loss(WEIGHTS | {name: WEIGHTS[name] + each}) for each in (step, -step))
        assert np.vdot(gradients[name], step) == pytest.approx((above - below) / 2, rel=1e-4), name


def test_an_image_is_scaled_by_its_short_side_and_cropped_at_the_centre(folder):
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[:, :100, 0] = pixels[5:95, 55:145, 1] = 255
    Image.fromarray(pixels).save(folder / "image.png")
    prepared = timm_files.load_preparation(folder).read(folder / "image.png")
    red, green, blue = prepared * DEVIATION[:, None, None] + MEAN[:, None, None]
    assert prepared.shape == (3, 40, 40)
    for part, value in ((red[:, :18], 1), (red[:, 22:], 0), (green, 1), (blue, 0)):
        np.testing.assert_allclose(part, value, atol=1e-6)


def test_classifying_a_file_names_the_likeliest_classes(folder):
    pixels = np.random.default_rng(3).integers(0, 256, (50, 60, 3), np.uint8)
    Image.fromarray(pixels).save(folder / "image.png")
    centre = (pixels[5:45, 10:50] / 255 - MEAN) / DEVIATION
    expected = softmax(numpy_logits(centre.transpose(2, 0, 1)[None]))[0]
    order = np.argsort(-expected)[:3]

    result = classify(folder / "image.png", "--model", folder, "--top", "3")
    assert result.returncode == 0, result.stderr
    percentages, names = zip(*re.findall(r"([\d.]+)%  (\w+)", result.stdout), strict=True)
    assert list(names) == [NAMES[index] for index in order]
    np.testing.assert_allclose(np.array(percentages, float), 100 * expected[order], atol=0.01)


def test_a_file_that_is_no_image_is_named(folder):
    result = classify(folder / "config.json", "--model", folder)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: {folder / 'config.json'}: cannot identify image")


def test_another_network_is_refused(tmp_path):
    deeper = WEIGHTS | {"layer1.2.bn1.bias": WEIGHTS["bn1.bias"].copy()}
    write_model(tmp_path, deeper, architecture="resnet34")
    with pytest.raises(timm_files.InputError, match="must be 'resnet18', got 'resnet34'"):
        timm_files.load_preparation(tmp_path)
    with pytest.raises(timm_files.InputError, match=r"unexpected, such as layer1\.2\.bn1\.bias"):
        timm_files.load_model(tmp_path)


def test_the_comparison_fails_on_one_wrong_gradient(folder, capsys):
    compare = runpy.run_path(str(EXAMPLE / "compare.py"))["compare"]
    reference = {f"grad.{name}": each for name, each in trained_once(folder).items()}
    reference |= {"images": IMAGES, "labels": LABELS, "logits": numpy_logits(IMAGES)}
    reference["training_logits"] = numpy_logits(IMAGES, training=True)
    assert compare(timm_files.load_model(folder), gs.to_tensor(IMAGES), reference)
    reference["grad.layer2.1.conv1.weight"][0] = np.nan
    assert not compare(timm_files.load_model(folder), gs.to_tensor(IMAGES), reference)
    assert re.search(r"FAILED .*layer2\.1\.conv1\.weight", capsys.readouterr().out)
