"""Holds SmolLM2's tokens and logits to those of transformers in PyTorch, and times both."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import chat
import numpy as np
import published
from numpy.typing import NDArray
from smollm import Llama

import gradsmith as gs

HERE = Path(__file__).resolve().parent
DEFAULT_PEER = HERE.parents[1] / ".peers" / "torch" / "bin" / "python"
TOLERANCES = {"float32": 1e-4, "bfloat16": 5e-2}
# The models answer the first, which gets the template's system message. The second is for logits.
CONVERSATIONS = [
    [{"role": "user", "content": "Explain in detail how a lighthouse works."}],
    [
        {"role": "system", "content": "You keep a lighthouse, and answer briefly."},
        {"role": "user", "content": "How far can the light be seen?"},
        {"role": "assistant", "content": "About 20 nautical miles, or 37 km."},
        {"role": "user", "content": "Très bien! What do you do in fog?"},
    ],
]
# glibc's malloc gives large blocks back to the system, so that PyTorch would take a page fault for
# every page of its next result.
KEEPS_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}
# Thread pools spin for a while after their last job, on cores that the next turn needs.
SETTLING_SECONDS = 0.3

Array = NDArray[Any]
# Calls a method of transformers_reference.Reference by its name.
Peer = Callable[..., Any]
# Decodes so many tokens greedily. The result has the "tokens", and the "times" until each came.
Decode = Callable[[int], Mapping[str, Any]]


@dataclass(frozen=True)
class Expected:
    """What transformers gives: ids for each conversation, and logits and tokens for each dtype."""

    ids: list[list[int]]
    logits: Mapping[str, Array]
    greedy: Mapping[str, list[int]]


@contextmanager
def start_peer(python: Path, folder: Path, threads: int, **variables: str) -> Iterator[Peer]:
    """Runs transformers_reference.py until the end of the `with` block."""
    pools = {f"{pool}_NUM_THREADS": str(threads) for pool in ("OMP", "MKL", "OPENBLAS")}
    process = subprocess.Popen(
        [python, "-I", HERE / "transformers_reference.py", folder, str(threads)],
        env={**os.environ, **KEEPS_PAGES, **pools, **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )

    def call(*request: object) -> Any:
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(f"{json.dumps(request)}\n".encode())
        if not (reply := process.stdout.readline()):
            sys.exit(f"error: the reference failed under {python}, which needs transformers")
        return json.loads(reply)

    with process:
        try:
            yield call
        finally:
            process.kill()


def ask_expected(peer: Peer, count: int) -> Expected:
    ids = [peer("encode", messages) for messages in CONVERSATIONS]
    logits, greedy = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for dtype in TOLERANCES:
            path = str(Path(scratch, f"{dtype}.npy"))
            peer("save_logits", dtype, ids[1], path)
            logits[dtype] = np.load(path)
            greedy[dtype] = peer("decode", dtype, "generate", ids[0], count)["tokens"]
    return Expected(ids, logits, greedy)


def decode(model: Llama, prompt: list[int], count: int) -> dict[str, Any]:
    """Decodes greedily from an empty cache, with the code of chat.py."""
    tokens, times, began = [], [], time.perf_counter()
    for token in chat.Decoder(model, len(prompt) + count).continuation(prompt, count, chat.GREEDY):
        tokens.append(token)
        times.append(time.perf_counter() - began)
    return {"tokens": tokens, "times": times}


def logits_of(model: Llama, ids: list[int], use_cache: bool) -> Array:
    """The cache takes the tokens in two runs, and then the last two one by one."""
    tokens, length = gs.to_tensor([ids]), len(ids)
    with gs.no_grad():
        if use_cache:
            cache, ends = model.new_cache(1, length), (length // 2, length - 2, length - 1, length)
            logits = gs.concat([model(tokens[:, cache.length : end], cache) for end in ends], 1)
        else:
            logits = model(tokens)
    return logits[0].astype("float32").numpy()


def distance(found: Array, expected: Array) -> tuple[float, str]:
    """The relative error, and a text that also has the largest difference."""
    difference = found.astype(np.float64) - expected
    error = float(np.linalg.norm(difference) / np.linalg.norm(expected.astype(np.float64)))
    return error, f"{error:.1e} (largest difference {np.abs(difference).max():.1e})"


def agreeing(found: list[int], expected: list[int]) -> int:
    """How many tokens come before the first difference."""
    return int(np.cumprod(np.equal(found, expected)).sum())


def check(passed: bool, text: str) -> bool:
    print(f"{'ok' if passed else 'FAILED':7}{text}", flush=True)
    return passed


def compare(
    models: Mapping[str, Llama], tokenizer: published.ChatTokenizer, expected: Expected
) -> bool:
    """Prints each check, and returns whether all passed."""
    print("Errors are relative to the norm of transformers' logits in float32.")
    passes = [
        check(tokenizer.encode(messages) == ids, f"{len(ids)} ids from the chat template")
        for messages, ids in zip(CONVERSATIONS, expected.ids, strict=True)
    ]
    exact, greedy = expected.logits["float32"], expected.greedy["float32"]
    for dtype, tolerance in TOLERANCES.items():
        for how, use_cache in (("", False), (" through the cache", True)):
            error, text = distance(logits_of(models[dtype], expected.ids[1], use_cache), exact)
            passes.append(check(error <= tolerance, f"{dtype} logits{how}: {text}"))
    print(
        f"note   transformers' bfloat16 logits: {distance(expected.logits['bfloat16'], exact)[1]}"
    )

    ours = {
        dtype: decode(models[dtype], expected.ids[0], len(greedy))["tokens"] for dtype in models
    }
    passes.append(check(ours["float32"] == greedy, f"{len(greedy)} greedy tokens in float32"))
    # In bfloat16, rounding decides between two tokens that are nearly tied, in any library.
    counts = [agreeing(each["bfloat16"], greedy) for each in (ours, expected.greedy)]
    print(f"note   bfloat16 follows them for {counts[0]} tokens, and {counts[1]} in transformers")
    return all(passes)


def race(
    contestants: Mapping[tuple[str, str], Decode], count: int, rounds: int
) -> dict[tuple[str, str], tuple[float, float]]:
    """Each one's median tokens a second: after the first token, and with the prompt's time."""
    runs: dict[tuple[str, str], list[list[float]]] = {name: [] for name in contestants}
    for run in contestants.values():
        run(min(count, 4))
    for index in range(rounds):
        for name in reversed(runs) if index % 2 else runs:
            time.sleep(SETTLING_SECONDS)
            runs[name].append(contestants[name](count)["times"])
    return {
        name: (
            median((count - 1) / (times[-1] - times[0]) for times in runs[name]),
            median(count / times[-1] for times in runs[name]),
        )
        for name in runs
    }


def print_speeds(speeds: Mapping[tuple[str, str], tuple[float, float]]) -> None:
    """Prints a row for each dtype and name, and our ratios to the fastest of the other rows."""
    print(f"{'tokens a second':50}{'decoding':>10}{'with the prompt':>17}")
    for (dtype, name), (decoding, whole) in sorted(speeds.items()):
        print(f"{dtype:10}{name:40}{decoding:10.1f}{whole:17.1f}")
    for dtype in ("bfloat16", "float32"):
        theirs = [each for key, each in speeds.items() if key[0] == dtype and key[1] != "gradsmith"]
        decoding, whole = speeds["bfloat16", "gradsmith"] / np.max(theirs, axis=0)
        print(f"{f'our bfloat16 over their fastest {dtype}':50}{decoding:9.2f}x{whole:16.2f}x")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--torch-python",
        type=Path,
        default=DEFAULT_PEER,
        metavar="FILE",
        help="a Python with torch and transformers (default: .peers/torch/bin/python)",
    )
    published.add_model_argument(parser)
    add("--threads", type=int, default=1, help="for each library (default: %(default)s)")
    add("--tokens", type=int, default=64, help="to decode each time (default: %(default)s)")
    add("--rounds", type=int, default=5, help="of timing; 0 only checks (default: %(default)s)")
    arguments = parser.parse_args()
    for name, least in (("threads", 1), ("tokens", 2), ("rounds", 0)):
        if (value := getattr(arguments, name)) < least:
            parser.error(f"--{name} must be at least {least}, got {value}")
    if not arguments.torch_python.is_file():
        parser.error(f"there is no {arguments.torch_python}; name a Python with --torch-python")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    python, threads, count = arguments.torch_python.absolute(), arguments.threads, arguments.tokens
    try:
        gs.set_num_threads(threads)
        folder = published.locate(arguments.model)
        models = {dtype: published.load_model(folder, dtype) for dtype in TOLERANCES}
        tokenizer = published.ChatTokenizer(folder)
        prompt = tokenizer.encode(CONVERSATIONS[0])
    except (published.ModelError, ValueError) as error:
        sys.exit(f"error: {error}")
    if len(prompt) + count > (limit := models["float32"].config.max_position_embeddings):
        sys.exit(f"error: the prompt's {len(prompt)} tokens and {count} more exceed {limit}")

    with ExitStack() as stack:
        peer = stack.enter_context(start_peer(python, folder, threads))
        print(f"Running {peer('version')}", flush=True)
        if not compare(models, tokenizer, ask_expected(peer, count)):
            sys.exit("error: the results differ")
        if not arguments.rounds:
            return

        peers = {"": peer}
        # conda-forge's PyTorch can change its BLAS, and MKL is the slower one on some processors.
        if (openblas := python.parents[1] / "lib" / "libopenblas.so.0").exists():
            preloaded = start_peer(python, folder, threads, LD_PRELOAD=str(openblas))
            peers[", OpenBLAS"] = stack.enter_context(preloaded)
        contestants: dict[tuple[str, str], Decode] = {}
        for dtype, model in models.items():
            contestants[dtype, "gradsmith"] = partial(decode, model, prompt)
            for blas, call in peers.items():
                for method in ("generate", "loop"):
                    name = f"transformers, {method}{blas}"
                    contestants[dtype, name] = partial(call, "decode", dtype, method, prompt)
        print(
            f"\nTiming {count} tokens after a prompt of {len(prompt)} "
            f"(threads: {threads}, rounds: {arguments.rounds})",
            flush=True,
        )
        print_speeds(race(contestants, count, arguments.rounds))


if __name__ == "__main__":
    main()
