"""Finds, downloads and reads Fashion-MNIST.

The data set is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research,
copyright 2017 Zalando SE, under the MIT licence: https://github.com/zalandoresearch/fashion-mnist
"""

import gzip
import hashlib
import http.client
import math
import os
import shutil
import struct
import sys
import tempfile
import urllib.error
import urllib.request
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SYSTEM_FOLDER = Path("/usr/share/datasets/fashion-mnist")
OFFICIAL_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
TIMEOUT_SECONDS = 30.0
IMAGE_SHAPE = (28, 28)
CLASSES = 10
# Of the training images' pixels, on their scale of 0 to 255.
PIXEL_MEAN = 72.9
PIXEL_DEVIATION = 90.0

# SHA-256 of each file once decompressed. Redistributors, Debian among them, compress the same
# contents differently, so a checksum of the .gz file would refuse their copies.
CHECKSUMS = {
    "train-images-idx3-ubyte.gz": (
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"
    ),
    "train-labels-idx1-ubyte.gz": (
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"
    ),
    "t10k-images-idx3-ubyte.gz": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte.gz": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}


class DataError(Exception):
    """The data cannot be fetched or read. The message is one line, meant for the user."""


@dataclass(frozen=True)
class Split:
    """Images of shape [n, 28, 28] and their n labels."""

    images: NDArray[np.uint8]
    labels: NDArray[np.uint8]


def locate(folder: Path | None = None, url: str | None = None) -> Path:
    """Returns a folder with the four files, downloading them if need be.

    A given folder or URL is always used. With neither, the system's copy is preferred.
    """
    if folder is not None:
        return folder
    if url is None and all((SYSTEM_FOLDER / name).is_file() for name in CHECKSUMS):
        return SYSTEM_FOLDER
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "gradsmith" / "fashion-mnist"
    download(OFFICIAL_URL if url is None else url, folder, CHECKSUMS)
    return folder


def load(folder: Path) -> tuple[Split, Split]:
    """Reads the training set and the test set."""
    return _read_split(folder, "train"), _read_split(folder, "t10k")


def download(base_url: str, folder: Path, checksums: Mapping[str, str]) -> None:
    """Fetches the files that `folder` lacks or holds damaged. Each arrives whole or not at all."""
    for name, checksum in checksums.items():
        if _is_intact(folder / name, checksum):
            continue
        url = f"{base_url.rstrip('/')}/{name}"
        print(f"Downloading {url}", file=sys.stderr)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # Inside the destination, since a rename is atomic only within one file system.
            with tempfile.TemporaryDirectory(dir=folder, prefix="partial-") as scratch:
                partial = Path(scratch) / name
                _fetch(url, partial)
                if _checksum(partial, url) != checksum:
                    raise DataError(f"{url}: wrong checksum; this is not the Fashion-MNIST file")
                partial.replace(folder / name)
        except OSError as error:
            raise DataError(f"cannot write to {folder}: {error.strerror}") from error


def read_idx(path: Path, rank: int) -> NDArray[np.uint8]:
    """Reads a gzipped IDX file that holds an array of bytes with `rank` axes."""
    contents = _decompress(path, str(path))
    magic = bytes([0, 0, 0x08, rank])
    header = struct.Struct(f">4s{rank}I")
    if len(contents) < header.size:
        raise DataError(f"{path}: bad IDX header: the file has only {len(contents)} bytes")
    found, *shape = header.unpack_from(contents)
    if found != magic:
        raise DataError(f"{path}: bad IDX header: expected 0x{magic.hex()}, got 0x{found.hex()}")
    promised, held = math.prod(shape), len(contents) - header.size
    if held != promised:
        raise DataError(f"{path}: the header promises {promised} bytes of data, but {held} follow")
    return np.frombuffer(contents, np.uint8, offset=header.size).reshape(shape)


def _read_split(folder: Path, prefix: str) -> Split:
    images_path = folder / f"{prefix}-images-idx3-ubyte.gz"
    labels_path = folder / f"{prefix}-labels-idx1-ubyte.gz"
    images, labels = read_idx(images_path, rank=3), read_idx(labels_path, rank=1)
    if images.shape[1:] != IMAGE_SHAPE:
        raise DataError(f"{images_path}: images have shape {images.shape[1:]}, not {IMAGE_SHAPE}")
    if len(images) == 0:
        raise DataError(f"{images_path}: holds no images")
    if len(labels) != len(images):
        raise DataError(f"{labels_path}: {len(labels)} labels for {len(images)} images")
    if labels.max() >= CLASSES:
        raise DataError(f"{labels_path}: label {labels.max()} is not in 0..{CLASSES - 1}")
    return Split(images, labels)


def _fetch(url: str, destination: Path) -> None:
    with destination.open("wb") as file:
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                shutil.copyfileobj(response, file)
        except urllib.error.HTTPError as error:
            error.close()
            raise DataError(f"cannot download {url}: HTTP {error.code} {error.reason}") from error
        except urllib.error.URLError as error:
            raise DataError(f"cannot download {url}: {error.reason}") from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise DataError(f"cannot download {url}: {str(error).strip()}") from error


def _is_intact(path: Path, checksum: str) -> bool:
    try:
        return _checksum(path, str(path)) == checksum
    except DataError:
        return False


def _checksum(path: Path, origin: str) -> str:
    return hashlib.sha256(_decompress(path, origin)).hexdigest()


def _decompress(path: Path, origin: str) -> bytes:
    """Returns the contents of a gzip file, which error messages call `origin`."""
    try:
        return gzip.decompress(path.read_bytes())
    except EOFError as error:
        raise DataError(f"{origin}: the file is truncated") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{origin}: the file is corrupt: {error}") from error
    except OSError as error:
        raise DataError(f"{origin}: {error.strerror}") from error
