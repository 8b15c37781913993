"""The build back end of a package of exported ops, which has a copy of this file.

Everything is already compiled, so a wheel is the package's folder in a zip file. The usual back
ends would have to be downloaded, and would leave their own files in that folder.
"""

from __future__ import annotations

import base64
import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any


def _record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    folder = Path(__file__).absolute().parent
    manifest = json.loads((folder / "gradsmith-ops.json").read_bytes())
    # Each build of other ops has another version, so that pip replaces an installed one.
    version = "0+g" + manifest["label"].removeprefix("user_")[:12]
    tag = f"cp310-abi3-linux_{manifest['interface']['machine']}"
    info = f"{folder.name}-{version}.dist-info"
    names = {*json.loads((folder / "gradsmith-files.json").read_bytes())}
    names -= {"pyproject.toml", Path(__file__).name}
    files = {f"{folder.name}/{name}": (folder / name).read_bytes() for name in sorted(names)}
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: {folder.name}\nVersion: {version}\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: gradsmith\nRoot-Is-Purelib: false\nTag: {tag}\n",
    }
    files |= {f"{info}/{name}": text.encode() for name, text in texts.items()}
    record = "".join(map(_record, files, files.values())) + f"{info}/RECORD,,\n"
    wheel = f"{folder.name}-{version}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {**files, f"{info}/RECORD": record.encode()}.items():
            archive.writestr(name, data)
    return wheel
