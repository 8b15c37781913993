"""Holds GPT-2's logits and gradients to those of transformers in PyTorch, on the same weights."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import generate
import gpt2
import numpy as np
import pretrained
from numpy.typing import NDArray

import gradsmith as gs

HERE = Path(__file__).resolve().parent
DEFAULT_PEER = HERE.parents[1] / ".peers" / "torch" / "bin" / "python"
TOLERANCE = 1e-4
BATCH_SIZE, LENGTH = 2, 64
PROMPT_TOKENS, NEW_TOKENS = 8, 24

Array = NDArray[Any]
Arrays = Mapping[str, Array]


def run_reference(python: Path, folder: Path, windows: Array, scratch: Path) -> Path:
    """Runs transformers_reference.py under a Python that has PyTorch, and returns its file."""
    inputs, outputs = scratch / "inputs.npz", scratch / "outputs.npz"
    np.savez(inputs, windows=windows, prompt=windows[0, :PROMPT_TOKENS], count=NEW_TOKENS)
    script = HERE / "transformers_reference.py"
    if subprocess.run([python, "-I", script, folder, inputs, outputs]).returncode != 0:
        sys.exit(f"error: the reference failed under {python}, which needs transformers")
    return outputs


def norms(found: Array, expected: Array) -> tuple[float, float]:
    """Those of the difference and of `expected`. A NaN or a wrong shape is infinitely far."""
    expected = np.asarray(expected, np.float64)
    distance = np.linalg.norm(found - expected) if found.shape == expected.shape else np.inf
    return np.inf if np.isnan(distance) else float(distance), float(np.linalg.norm(expected))


def relative_error(found: gs.Tensor, expected: Array) -> float:
    distance, size = norms(found.numpy(), expected)
    return distance / size


class GradientErrors:
    """Relative errors: of all gradients as one vector, and of the parameter that fares worst."""

    def __init__(self, found: Arrays, expected: Arrays) -> None:
        pairs = {name: norms(found[name], expected[name]) for name in expected}
        distance, size = np.linalg.norm(list(pairs.values()), axis=0)
        self.overall = float(distance / size)
        self.worst, self.worst_name = max((a / b, name) for name, (a, b) in pairs.items())

    def __str__(self) -> str:
        return f"{self.overall:.1e} overall, {self.worst:.1e} at worst ({self.worst_name})"


def logits_and_gradients(model: gpt2.GPT2, windows: Array) -> tuple[gs.Tensor, Arrays]:
    logits = model(gs.to_tensor(windows[:, :-1]))
    loss = gpt2.next_token_loss(logits, gs.to_tensor(windows[:, 1:]))
    names, parameters = zip(*model.named_parameters(), strict=True)
    gradients = {}
    for name, gradient in zip(names, gs.grad(loss, parameters), strict=True):
        assert gradient is not None  # `grad` raises for a parameter that is not used.
        gradients[name] = gradient.numpy()
    return logits, gradients


def logits_through_a_cache(model: gpt2.GPT2, ids: gs.Tensor) -> gs.Tensor:
    """Feeds half of the tokens, then a quarter, then the rest one by one."""
    batch, length = ids.shape
    ends = [length // 2, *range(3 * length // 4, length + 1)]
    caches = model.new_caches(batch, length)
    with gs.no_grad():
        return gs.concat([model(ids[:, caches[0].length : end], caches) for end in ends], axis=1)


def check(passed: bool, text: str) -> bool:
    print(f"{'ok' if passed else 'FAILED':7}{text}", flush=True)
    return passed


def compare(model: gpt2.GPT2, windows: Array, reference: Arrays) -> bool:
    """Prints each check, and returns whether all passed. It leaves the model in float64."""
    print(f"Errors are relative to the norm of PyTorch's result, and may be {TOLERANCE:.0e}.")
    passes = []
    prompt, expected = windows[0, :PROMPT_TOKENS].tolist(), reference["greedy"].tolist()
    for how, use_cache in (("with", True), ("without", False)):
        tokens = list(generate.continuation(model, prompt, NEW_TOKENS, use_cache=use_cache))
        passes.append(check(tokens == expected, f"{len(expected)} greedy tokens {how} the cache"))

    logits, ours = logits_and_gradients(model, windows)
    cached = logits_through_a_cache(model, gs.to_tensor(windows[:, :-1]))
    for name, found in (("logits", logits), ("logits through the cache", cached)):
        error = relative_error(found, reference["logits"])
        passes.append(check(error <= TOLERANCE, f"float32 {name}: {error:.1e}"))

    # Some of GPT-2's gradients are small differences of large terms, which float32 cannot give to
    # the tolerance in any library. So each is held to it in float64, and their whole in float32.
    theirs, exact = (
        {name: reference[f"{dtype}.{name}"] for name in ours} for dtype in ("float32", "float64")
    )
    model.astype("float64")
    wide = GradientErrors(logits_and_gradients(model, windows)[1], exact)
    passes.append(check(wide.worst <= TOLERANCE, f"each of {len(exact)} float64 gradients: {wide}"))
    narrow = GradientErrors(ours, exact)
    text = f"the whole float32 gradient, against float64: {narrow}"
    passes.append(check(narrow.overall <= TOLERANCE, text))
    print(f"note   PyTorch's float32 against its float64: {GradientErrors(theirs, exact)}")
    print(f"note   our float32 against PyTorch's float32: {GradientErrors(ours, theirs)}")
    return all(passes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--torch-python",
        type=Path,
        default=DEFAULT_PEER,
        metavar="FILE",
        help="a Python with torch and transformers (default: .peers/torch/bin/python)",
    )
    pretrained.add_arguments(parser)
    arguments = parser.parse_args()
    if not arguments.torch_python.is_file():
        parser.error(f"there is no {arguments.torch_python}; name a Python with --torch-python")
    folder, model, tokenizer = pretrained.from_arguments(arguments)
    ids = tokenizer.encode((HERE / "lighthouse.txt").read_text(encoding="utf-8")).ids
    windows = np.reshape(ids[: BATCH_SIZE * (LENGTH + 1)], (BATCH_SIZE, LENGTH + 1))

    print(f"Running transformers on {BATCH_SIZE} windows of {LENGTH} tokens", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        results = run_reference(arguments.torch_python.absolute(), folder, windows, Path(scratch))
        with np.load(results) as reference:
            if not compare(model, windows, reference):
                sys.exit("error: the results differ")


if __name__ == "__main__":
    main()
