"""A folder of compiled ops: its manifest, and how they get into this process."""

from __future__ import annotations

import ctypes
import json
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType

from .. import _C, _registry
from . import installation

MANIFEST = "gradsmith-ops.json"
STUBS = "__init__.pyi"
MODULE = "__init__.py"
BINARY = re.compile(r"user_[0-9a-f]+_\w+\.so")

_opened: dict[str, Path] = {}  # By label.


@dataclass(frozen=True)
class Manifest:
    interface: dict[str, str]
    label: str  # Of the registry, in the runtime's tables.
    names: list[str]  # The public functions.
    # Of the binary for each instruction set, and for "cuda". Exported ops add "host" and MODULE.
    digests: dict[str, str]

    def file(self, device: str) -> str:
        if device == MODULE:
            return MODULE
        # The loader knows a library by its path, so each version needs a name of its own.
        return f"{self.label}_{device}.so"

    @staticmethod
    def write(folder: Path, label: str, names: list[str], binaries: Mapping[str, Path]) -> None:
        digests = {key: installation.digest([path.read_bytes()]) for key, path in binaries.items()}
        manifest = Manifest(installation.interface(), label, names, digests)
        for device, path in binaries.items():
            shutil.copy(path, folder / manifest.file(device))
        (folder / MANIFEST).write_text(json.dumps(asdict(manifest), indent=2) + "\n")

    @staticmethod
    def label_in(folder: Path) -> str:
        return str(json.loads((folder / MANIFEST).read_bytes())["label"])

    @staticmethod
    def read(folder: Path) -> Manifest:
        """Reads a folder's manifest.

        Raises ImportError if it is damaged or from another gradsmith.
        """
        again = "run `gradsmith build` again with this gradsmith"
        try:
            fields = json.loads((folder / MANIFEST).read_bytes())
            theirs, ours = fields["interface"], installation.interface()
            if differences := [
                f"{key} {theirs.get(key)}, where this has {ours[key]}"
                for key in ours
                if theirs.get(key) != ours[key]
            ]:
                cause = f"was built for another gradsmith ({'; '.join(differences)})"
                raise ImportError(f"{folder} {cause}; {again}, or install the one that built it")
            manifest = Manifest(**fields)
            for device, expected in manifest.digests.items():
                if installation.digest([(folder / manifest.file(device)).read_bytes()]) != expected:
                    raise ValueError(f"{manifest.file(device)} has changed")
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise ImportError(f"{folder} is damaged ({error}); {again}") from None
        return manifest


def _open(path: Path) -> None:
    try:
        ctypes.PyDLL(str(path))
    except OSError as error:
        advice = "its sources may use a function that none defines, or its folder may not run code"
        raise ImportError(f"cannot load the compiled ops: {error}; {advice}") from None


def fill(module: ModuleType, folder: Path, manifest: Manifest, *, gpu: bool) -> None:
    """Gives the module a function for each op."""
    isa = _C._active_isa()
    if isa not in manifest.digests:
        raise ImportError(f"{folder} has no kernels for {isa}; build it with this gradsmith")
    # From two folders, the same ops would be registered twice.
    opened = _opened.setdefault(manifest.label, folder.absolute())
    try:
        if gpu and "cuda" in manifest.digests and (back_end := installation.cuda_library()):
            _open(back_end)
            _open(opened / manifest.file("cuda"))
        _open(opened / manifest.file(isa))
    except ImportError:
        _opened.pop(manifest.label, None)
        raise
    # The names of an earlier import of a package would be in the way.
    functions = ModuleType(module.__name__)
    _C._add_functions(functions, manifest.label)
    _registry.add_loaded(manifest.label, functions)
    vars(module).update({k: v for k, v in vars(functions).items() if not k.startswith("__")})
    vars(module)["__all__"] = manifest.names


def fill_exported(module: ModuleType, folder: Path) -> None:
    """Runs the generated module of ops for another framework, with this installation's adapters."""
    module.__file__, module.__package__ = str(folder / MODULE), installation.PACKAGE.name
    # `torch.compile` imports the module of each function that it traces.
    sys.modules[module.__name__] = module
    exec(compile((folder / MODULE).read_bytes(), module.__file__, "exec"), vars(module))


def fill_package(module: ModuleType) -> None:
    folder = Path(module.__path__[0])
    fill(module, folder, Manifest.read(folder), gpu=installation.can_use_gpu())
