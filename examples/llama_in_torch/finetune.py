"""Compares a fine-tuning step of a published Llama-style model before and after our ops go in.

It checks the logits and the gradients, and then reports a step's time and peak memory.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from swap import with_our_ops

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = Path(__file__).parents[1] / "gpt2" / "lighthouse.txt"
TOLERANCE = 1e-4

Form = Callable[[], AbstractContextManager[None]]


def relative_error(found: Any, expected: Any) -> float:
    return float((found - expected).detach().norm() / expected.detach().norm())


def check(model: Any, tokens: Any, forms: dict[str, Form]) -> bool:
    """Prints how far each form is from the unchanged model, and returns whether ours agrees.

    The reference has its loss in float64. PyTorch's float32 softmax over a large vocabulary has
    an error of its own, which would hide ours.
    """
    parameters = list(model.parameters())
    logits = model(tokens, use_cache=False).logits
    loss = torch.nn.functional.cross_entropy(logits[:, :-1].double().mT, tokens[:, 1:])
    gradients = torch.autograd.grad(loss, parameters)
    print(f"{'Relative error':14} {'logits':>8} {'loss':>8} {'worst gradient':>15}")
    for name, form in forms.items():
        with form():
            output = model(tokens, labels=tokens, use_cache=False)
            found = torch.autograd.grad(output.loss, parameters)
        errors = [relative_error(output.logits, logits), relative_error(output.loss, loss)]
        errors.append(max(map(relative_error, found, gradients)))
        print("{:14} {:8.1e} {:8.1e} {:15.1e}".format(name, *errors))
    return all(each < TOLERANCE for each in errors)


def step(model: Any, tokens: Any, optimizer: Any) -> None:
    model(tokens, labels=tokens, use_cache=False).loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def peak_bytes(run: Callable[[], None]) -> int:
    """The most that PyTorch's allocator held during the run, beyond what it held before."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # The profiler would print when it starts.
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        run()
    events = [each for each in profile.profiler.kineto_results.events() if each.nbytes()]
    held = peak = 0
    for event in sorted(events, key=lambda each: each.start_ns()):
        held += event.nbytes()
        peak = max(peak, held)
    return peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default=DEFAULT_MODEL, help="a name on the model hub, or a folder"
    )
    parser.add_argument("--batch", type=int, default=2, help="sequences in a step (default: 2)")
    parser.add_argument("--length", type=int, default=512, help="tokens in each (default: 512)")
    parser.add_argument("--rounds", type=int, default=5, help="timed steps of each (default: 5)")
    options = parser.parse_args()
    if min(options.batch, options.length - 1, options.rounds) < 1:
        parser.error("it needs at least one sequence of two tokens, and one round")

    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    text = transformers.AutoTokenizer.from_pretrained(options.model).encode(TEXT.read_text())
    count = options.batch * options.length
    tokens = torch.tensor((text * count)[:count]).view(options.batch, options.length)
    forms: dict[str, Form] = {
        "transformers": nullcontext,
        "with our ops": partial(with_our_ops, model),
    }
    if not check(model.train(), tokens, forms):
        print(f"error: with our ops, an error is over {TOLERANCE}", file=sys.stderr)
        return 1

    run = partial(step, model, tokens, torch.optim.AdamW(model.parameters(), 1e-5, fused=True))
    run()  # It makes the optimizer's state.
    seconds: dict[str, list[float]] = {name: [] for name in forms}
    for _ in range(options.rounds):  # The two take turns, so that noise affects both alike.
        for name, form in forms.items():
            with form():
                start = time.perf_counter()
                run()
                seconds[name].append(time.perf_counter() - start)
    print(
        f"A step on {options.batch} x {options.length} tokens, {torch.get_num_threads()} thread(s)."
    )
    print("The peak is that of tensors, beyond the weights and the optimizer's state.")
    for name, form in forms.items():
        with form():
            peak = peak_bytes(run)
        print(f"{name:14} {statistics.median(seconds[name]):8.3f} s {peak / 2**20:9.1f} MiB")
    return 0


if __name__ == "__main__":
    sys.exit(main())
