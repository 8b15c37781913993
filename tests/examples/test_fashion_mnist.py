"""The Fashion-MNIST demo, on small files made here and served from a loopback server."""

import functools
import gzip
import hashlib
import http.server
import os
import re
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples" / "fashion_mnist"))

import dataset

TRAIN_IMAGES = "train-images-idx3-ubyte.gz"
TRAIN_LABELS = "train-labels-idx1-ubyte.gz"
TEST_IMAGES = "t10k-images-idx3-ubyte.gz"
TEST_LABELS = "t10k-labels-idx1-ubyte.gz"


def idx(array):
    array = np.asarray(array, np.uint8)
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def make_split(count, seed):
    """Noisy images in which class k has a bright band across rows 2k and 2k + 1."""
    random = np.random.default_rng(seed)
    labels = random.permutation(count) % 10
    images = random.integers(0, 100, (count, 28, 28))
    images[np.arange(28) // 2 == labels[:, None]] = 255
    return images, labels


ARRAYS = dict(zip((TRAIN_IMAGES, TRAIN_LABELS), make_split(600, seed=0), strict=True))
ARRAYS |= dict(zip((TEST_IMAGES, TEST_LABELS), make_split(100, seed=1), strict=True))
CHECKSUMS = {name: hashlib.sha256(idx(array)).hexdigest() for name, array in ARRAYS.items()}
FILES = {name: gzip.compress(idx(array), compresslevel=1) for name, array in ARRAYS.items()}


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requested.append(self.path.lstrip("/"))
        super().do_GET()

    def copyfile(self, source, outputfile):
        outputfile.write(source.read(self.server.hang_up_after))

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The download folder, moved out of the user's home, with no proxy in the way."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    return tmp_path / "cache" / "gradsmith" / "fashion-mnist"


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "données d'essai"
    path.mkdir()
    for name, contents in FILES.items():
        (path / name).write_bytes(contents)
    return path


@pytest.fixture
def server(folder, monkeypatch):
    """Serves `folder`, and stands in for the official location."""
    handler = functools.partial(Handler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requested = []
        server.hang_up_after = None
        monkeypatch.setattr(dataset, "OFFICIAL_URL", server.url)
        monkeypatch.setattr(dataset, "CHECKSUMS", CHECKSUMS)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def failure(function, *arguments):
    with pytest.raises(dataset.DataError) as caught:
        function(*arguments)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def run_demo(*arguments, script="train.py"):
    command = [sys.executable, Path(dataset.__file__).with_name(script), *arguments]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_without_a_system_copy_the_files_are_downloaded(server, cache, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "SYSTEM_FOLDER", tmp_path / "absent")
    assert dataset.locate() == cache
    assert sorted(os.listdir(cache)) == sorted(FILES)
    training, test = dataset.load(cache)
    np.testing.assert_array_equal(training.images, ARRAYS[TRAIN_IMAGES])
    np.testing.assert_array_equal(training.labels, ARRAYS[TRAIN_LABELS])
    np.testing.assert_array_equal(test.images, ARRAYS[TEST_IMAGES])
    np.testing.assert_array_equal(test.labels, ARRAYS[TEST_LABELS])


def test_the_system_copy_is_used_unless_a_source_is_given(server, folder, cache, monkeypatch):
    monkeypatch.setattr(dataset, "SYSTEM_FOLDER", folder)
    assert dataset.locate() == folder
    assert dataset.locate(folder=Path("elsewhere")) == Path("elsewhere")
    assert server.requested == []
    assert dataset.locate(url=server.url + "/") == cache
    assert server.requested == list(FILES)


def test_only_missing_or_damaged_files_are_fetched_again(server, cache):
    dataset.download(server.url, cache, CHECKSUMS)
    server.requested.clear()
    (cache / TRAIN_LABELS).unlink()
    (cache / TEST_IMAGES).write_bytes(FILES[TEST_IMAGES][:100])
    dataset.download(server.url, cache, CHECKSUMS)
    assert server.requested == [TRAIN_LABELS, TEST_IMAGES]
    assert {path.name: path.read_bytes() for path in cache.iterdir()} == FILES


def test_a_recompressed_file_passes_the_checksum(server, folder, cache):
    recompressed = gzip.compress(idx(ARRAYS[TEST_IMAGES]), compresslevel=0)
    (folder / TEST_IMAGES).write_bytes(recompressed)
    dataset.download(server.url, cache, CHECKSUMS)
    assert (cache / TEST_IMAGES).read_bytes() == recompressed


@pytest.mark.parametrize(
    ("served", "cause"),
    [
        pytest.param(None, "HTTP 404", id="absent"),
        pytest.param(b"<html>Please sign in</html>", "corrupt", id="web page"),
        pytest.param(FILES[TEST_LABELS], "wrong checksum", id="another file"),
    ],
)
def test_a_bad_download_leaves_only_the_files_before_it(server, folder, cache, served, cause):
    (folder / TRAIN_LABELS).unlink()
    if served:
        (folder / TRAIN_LABELS).write_bytes(served)
    message = failure(dataset.download, server.url, cache, CHECKSUMS)
    assert f"{server.url}/{TRAIN_LABELS}" in message
    assert cause in message
    assert os.listdir(cache) == [TRAIN_IMAGES]


def test_a_dropped_connection_leaves_nothing(server, cache):
    server.hang_up_after = 1000
    assert "truncated" in failure(dataset.download, server.url, cache, CHECKSUMS)
    assert os.listdir(cache) == []


@pytest.mark.parametrize(
    ("listening", "cause"), [(False, "refused|timed out"), (True, "timed out")]
)
def test_a_server_that_never_answers_is_reported(cache, monkeypatch, listening, cause):
    monkeypatch.setattr(dataset, "TIMEOUT_SECONDS", 0.1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        message = failure(dataset.download, url, cache, CHECKSUMS)
    assert message.startswith(f"cannot download {url}")
    assert re.search(cause, message)
    assert os.listdir(cache) == []


def test_a_malformed_url_is_reported(cache):
    assert "cannot download nonsense/" in failure(dataset.download, "nonsense", cache, CHECKSUMS)


def test_an_unwritable_cache_is_reported(server, folder):
    inside_a_file = folder / TRAIN_IMAGES / "cache"
    assert "cannot write to" in failure(dataset.download, server.url, inside_a_file, CHECKSUMS)


def test_a_missing_file_is_named(folder):
    (folder / TEST_LABELS).unlink()
    assert failure(dataset.load, folder) == f"{folder / TEST_LABELS}: No such file or directory"


DAMAGE = {
    "truncated": (TEST_IMAGES, FILES[TEST_IMAGES][:-20]),
    "corrupt: Not a gzipped file": (TEST_IMAGES, idx(ARRAYS[TEST_IMAGES])),
    "corrupt: CRC": (TEST_IMAGES, FILES[TEST_IMAGES][:-8] + bytes(8)),
    "corrupt: Error -3": (TEST_IMAGES, FILES[TEST_IMAGES][:10] + b"\xff" * 20),
    "bad IDX header: the file has only 0 bytes": (TEST_IMAGES, b""),
    "bad IDX header: expected 0x00000803, got 0x00000801": (TEST_IMAGES, FILES[TEST_LABELS]),
    "100 bytes of data, but 99": (TEST_LABELS, gzip.compress(idx(np.zeros(100))[:-1])),
    "100 bytes of data, but 101": (TEST_LABELS, gzip.compress(idx(np.zeros(100)) + b"\0")),
    "shape (8, 8)": (TEST_IMAGES, gzip.compress(idx(np.zeros((100, 8, 8))))),
    "no images": (TEST_IMAGES, gzip.compress(idx(np.zeros((0, 28, 28))))),
    "99 labels for 100 images": (TEST_LABELS, gzip.compress(idx(np.zeros(99)))),
    "label 10 is not in 0..9": (TEST_LABELS, gzip.compress(idx(np.full(100, 10)))),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_file_is_named_with_the_cause(folder, cause):
    name, contents = DAMAGE[cause]
    (folder / name).write_bytes(contents)
    message = failure(dataset.load, folder)
    assert message.startswith(str(folder / name))
    assert cause in message


PRECISIONS = {
    "--amp O0": "weights in float32, matrix products in float32, loss scaling off",
    "--amp O1": "weights in float32, matrix products in float16, loss scaling on",
    "--amp O2": "weights in float16, matrix products in float16, loss scaling on",
    "--amp O1 --amp-dtype bfloat16": (
        "weights in float32, matrix products in bfloat16, loss scaling off"
    ),
    "--amp O2 --amp-dtype bfloat16": (
        "weights in bfloat16, matrix products in bfloat16, loss scaling off"
    ),
}


@pytest.mark.parametrize("flags", PRECISIONS)
def test_the_demo_learns_in_each_precision(folder, flags):
    run = run_demo("--data", folder, "--epochs", "3", *flags.split())
    assert run.returncode == 0, run.stderr
    assert PRECISIONS[flags] in run.stdout
    assert float(re.search(r"final test accuracy: ([\d.]+)%", run.stdout)[1]) >= 95


def test_the_demo_refuses_a_dtype_that_it_would_not_use(folder):
    run = run_demo("--data", folder, "--amp-dtype", "bfloat16")
    assert run.returncode == 2
    assert "--amp-dtype needs --amp O1" in run.stderr


def test_the_demo_refuses_a_device_that_is_not_there(folder):
    run = run_demo("--data", folder, "--device", "gpu:99")
    assert run.returncode == 1 and run.stderr.startswith("error: set_device: ")


def test_the_demo_shows_the_registry_entry_and_learns(folder):
    run = run_demo("--data", folder, "--epochs", "3", "--seed", "1", "--min-accuracy", "0.95")
    assert run.returncode == 0, run.stderr
    assert "op: relu" in run.stdout
    assert re.findall(r"^epoch (\d)/3: .*test accuracy", run.stdout, re.M) == ["1", "2", "3"]
    assert float(re.search(r"final test accuracy: ([\d.]+)%", run.stdout)[1]) >= 95


@pytest.mark.skipif(not dataset.SYSTEM_FOLDER.exists(), reason="needs dataset-fashion-mnist")
def test_the_demo_reaches_88_percent_on_the_real_data():
    run = run_demo("--data", dataset.SYSTEM_FOLDER)
    assert run.returncode == 0, run.stderr
    assert "10000 test images" in run.stdout
    assert float(re.search(r"final test accuracy: ([\d.]+)%", run.stdout)[1]) >= 88


def test_the_demo_fails_below_the_minimum_accuracy(folder):
    (folder / TEST_LABELS).write_bytes(gzip.compress(idx((ARRAYS[TEST_LABELS] + 1) % 10)))
    run = run_demo("--data", folder, "--epochs", "1", "--min-accuracy", "0.5")
    assert run.returncode == 1
    assert "is below 50.00%" in run.stderr


def test_the_demo_refuses_other_files_than_the_official_ones(server, cache):
    run = run_demo("--url", server.url)
    assert run.returncode == 1
    assert run.stderr.splitlines()[-1].startswith(f"error: {server.url}/{TRAIN_IMAGES}: wrong")
    assert "Traceback" not in run.stderr
    assert os.listdir(cache) == []


def test_the_convolutional_network_learns(folder):
    run = run_demo("--data", folder, "--epochs", "4", "--min-accuracy", "0.95", script="cnn.py")
    assert run.returncode == 0, run.stderr
    losses = [float(each) for each in re.findall(r"^epoch \d/4: loss ([\d.]+)", run.stdout, re.M)]
    assert len(losses) == 4 and losses[-1] < losses[0] / 10
    assert float(re.search(r"final test accuracy: ([\d.]+)%", run.stdout)[1]) >= 95
