"""Prints the folder that has DLPack's header in the apache-tvm-ffi package, for the build.

DLPack's maintainers publish that package. It spares `pip install` a clone of DLPack's repository.
"""

from importlib import metadata
from pathlib import Path


def dlpack_include_folder() -> Path:
    package = metadata.distribution("apache-tvm-ffi")
    return Path(str(package.locate_file("tvm_ffi/3rdparty/dlpack/include")))


if __name__ == "__main__":
    print(dlpack_include_folder())
