"""Prints the likeliest classes of some image files, by ResNet-18."""

import argparse
import sys
from pathlib import Path

import timm_files

import gradsmith as gs
import gradsmith.nn.functional as F


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE")
    parser.add_argument("--top", type=int, default=5, help="classes to show (default: %(default)s)")
    timm_files.add_arguments(parser)
    arguments = parser.parse_args()
    if arguments.top < 1:
        parser.error(f"--top must be at least 1, got {arguments.top}")
    folder, model, preparation = timm_files.from_arguments(arguments)
    names = timm_files.class_names(folder, model.fc.weight.shape[1])

    for path in arguments.images:
        try:
            image = gs.to_tensor(preparation.read(path))
        except timm_files.InputError as error:
            sys.exit(f"error: {error}")
        with gs.no_grad():
            probabilities = F.softmax(model(image[None])[0])
        print(path)
        for probability, index in zip(
            *gs.topk(probabilities, min(arguments.top, len(names))), strict=True
        ):
            print(f"{float(probability):8.2%}  {names[int(index)]}", flush=True)


if __name__ == "__main__":
    main()
