"""Computes what compare.py expects, with timm. It runs under PyTorch's Python.

usage: timm_reference.py MODEL_DIR OUTPUTS.npz IMAGE...
"""

import importlib
import sys

import numpy as np
from PIL import Image, ImageOps

# By name, because the environment that checks this file's types has neither.
timm = importlib.import_module("timm")
torch = importlib.import_module("torch")


def main(folder: str, outputs_path: str, *paths: str) -> None:
    print(f"PyTorch {torch.__version__}, timm {timm.__version__}", flush=True)
    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    upright = [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in paths]
    images = torch.stack([prepare(each) for each in upright])
    results = {"images": images, "logits": model(images)}

    labels = torch.arange(len(images)) % model.num_classes
    logits = model.double().train()(images.double())
    torch.nn.functional.cross_entropy(logits, labels).backward()
    results |= {"labels": labels, "training_logits": logits}
    results |= {f"grad.{name}": each.grad for name, each in model.named_parameters()}
    np.savez(outputs_path, **{name: each.detach().numpy() for name, each in results.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
