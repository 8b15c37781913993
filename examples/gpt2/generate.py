"""Continues a prompt with GPT-2, a token at a time, with a key-value cache."""

import argparse
import math
import sys
import time
from collections.abc import Iterator

import gpt2
import pretrained

import gradsmith as gs
import gradsmith.nn.functional as F


def choose(logits: gs.Tensor, top_k: int, temperature: float) -> int:
    """Draws one of the `top_k` likeliest tokens from a vector of logits."""
    if top_k == 1:
        return int(logits.argmax())
    best, tokens = gs.topk(logits, min(top_k, logits.shape[0]))
    return int(tokens[gs.multinomial(F.softmax(best / temperature))])


def continuation(
    model: gpt2.GPT2,
    prompt: list[int],
    count: int,
    top_k: int = 1,
    temperature: float = 1.0,
    use_cache: bool = True,
) -> Iterator[int]:
    """Yields the `count` tokens that follow the prompt, or those before the end of the text."""
    caches = model.new_caches(1, len(prompt) + count) if use_cache else None
    inputs = prompt
    for _ in range(count):
        with gs.no_grad():
            logits = model(gs.to_tensor([inputs]), caches, last_only=True)
        token = choose(logits[0, -1], top_k, temperature)
        if token == model.config.eos_token_id:
            return
        yield token
        inputs = [token] if use_cache else [*inputs, token]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a language is")
    parser.add_argument("--tokens", type=int, default=60, help="at most (default: %(default)s)")
    parser.add_argument(
        "--top-k",
        type=int,
        default=40,
        metavar="K",
        help="draw from the K likeliest tokens; 1 is greedy (default: %(default)s)",
    )
    parser.add_argument("--temperature", type=float, default=0.8, help="default: %(default)s")
    parser.add_argument(
        "--no-cache", action="store_true", help="run the whole text again for each token"
    )
    pretrained.add_arguments(parser)
    arguments = parser.parse_args()
    for name in ("tokens", "top_k", "temperature"):
        if not 0 < (value := getattr(arguments, name)) < math.inf:
            parser.error(f"--{name.replace('_', '-')} must be positive, got {value}")
    if not arguments.prompt:
        parser.error("the prompt is empty")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    _, model, tokenizer = pretrained.from_arguments(arguments)
    prompt = tokenizer.encode(arguments.prompt).ids
    if len(prompt) + arguments.tokens > model.config.n_positions:
        sys.exit(
            f"error: the prompt's {len(prompt)} tokens and {arguments.tokens} more exceed "
            f"the model's {model.config.n_positions}"
        )

    print(arguments.prompt, end="", flush=True)
    # A token may end inside a character, which the stream holds back until it is whole.
    stream = tokenizer.decode_stream(prompt)
    settings = arguments.tokens, arguments.top_k, arguments.temperature, not arguments.no_cache
    count, began = 0, time.perf_counter()
    for token in continuation(model, prompt, *settings):
        print(stream.step(token) or "", end="", flush=True)
        count += 1
    seconds = time.perf_counter() - began
    print(flush=True)
    print(f"{count} tokens in {seconds:.1f} s: {count / seconds:.1f} tokens/s", file=sys.stderr)


if __name__ == "__main__":
    main()
