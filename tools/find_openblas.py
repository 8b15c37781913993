"""Prints where the scipy-openblas32 package keeps its library and its licence, for the build."""

from importlib import metadata


def main() -> None:
    files = metadata.files("scipy-openblas32") or []
    for prefix in ("libscipy_openblas", "LICENSE"):
        print(next(file.locate() for file in files if file.name.startswith(prefix)))


if __name__ == "__main__":
    main()
