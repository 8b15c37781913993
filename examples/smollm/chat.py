"""Chats with SmolLM2: it answers one prompt, or else each line that you type until Ctrl-D."""

import argparse
import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import published
from published import ChatTokenizer, Message
from smollm import Llama

import gradsmith as gs
import gradsmith.nn.functional as F

DEFAULT_CONTEXT = 2048


@dataclass(frozen=True)
class Sampler:
    """Draws from the `top_k` likeliest tokens, or the fewest of those whose share is `top_p`."""

    temperature: float
    top_k: int = 50
    top_p: float = 1.0

    def choose(self, logits: gs.Tensor) -> int:
        if self.temperature == 0 or self.top_k == 1:
            return int(logits.argmax())
        best, tokens = gs.topk(logits.astype("float32"), min(self.top_k, logits.shape[0]))
        shares = F.softmax((best - best[0]) / self.temperature)
        count = 1 + int((shares.cumsum() < self.top_p).sum())
        return int(tokens[gs.multinomial(shares[:count])])


GREEDY = Sampler(temperature=0)


class Decoder:
    """Continues prompts. It runs only the part of each that its cache does not hold already."""

    def __init__(self, model: Llama, capacity: int) -> None:
        self.model = model
        self.cache = model.new_cache(1, capacity)
        self._cached_ids: list[int] = []

    def continuation(self, prompt: list[int], count: int, sampler: Sampler) -> Iterator[int]:
        """Yields the `count` tokens that follow the prompt, or as many as fit in the cache."""
        # The last token of the prompt always runs, because its logits are not kept.
        shared = 0
        for old, new in zip(self._cached_ids, prompt[:-1], strict=False):
            if old != new:
                break
            shared += 1
        del self._cached_ids[shared:]
        self.cache.length = shared
        inputs = prompt[shared:]
        for _ in range(min(count, self.cache.capacity - len(prompt))):
            with gs.no_grad():
                logits = self.model(gs.to_tensor([inputs]), self.cache, last_only=True)
            self._cached_ids += inputs
            inputs = [sampler.choose(logits[0, -1])]
            yield inputs[0]


class Conversation:
    """The messages so far, which the model sees again with each new one."""

    def __init__(self, decoder: Decoder, tokenizer: ChatTokenizer, system: str | None) -> None:
        self._decoder, self._tokenizer = decoder, tokenizer
        self._opening = [] if system is None else [{"role": "system", "content": system}]
        self.turns: list[Message] = []

    def reply(self, text: str, limit: int, sampler: Sampler) -> Iterator[str]:
        """Yields the text of each token of the answer, which has at most `limit` of them."""
        turns, prompt = self._fitted([*self.turns, {"role": "user", "content": text}], limit)
        answer = {"role": "assistant", "content": ""}
        self.turns = [*turns, answer]
        # A token may end inside a character, which the stream holds back until it is whole.
        stream = self._tokenizer.tokenizer.decode_stream(skip_special_tokens=True)
        for token in self._decoder.continuation(prompt, limit, sampler):
            if token in self._tokenizer.end_tokens:
                return
            piece = stream.step(token) or ""
            answer["content"] += piece
            yield piece

    def _fitted(self, turns: list[Message], limit: int) -> tuple[list[Message], list[int]]:
        """The turns and their ids, less the oldest exchanges if the answer needs their room."""
        capacity = self._decoder.cache.capacity
        room = capacity - min(limit, capacity // 2)
        while len(ids := self._tokenizer.encode(self._opening + turns)) > room and len(turns) > 1:
            turns = turns[2:]
        if len(ids) >= capacity:
            raise ValueError(
                f"the prompt's {len(ids)} tokens leave no room in a context of {capacity}; "
                "shorten it, or raise --context"
            )
        return turns, ids


def print_reply(pieces: Iterator[str]) -> None:
    """Streams the answer to stdout and its speed to stderr. Ctrl-C ends the answer early."""
    began, times = time.perf_counter(), []
    try:
        for piece in pieces:
            times.append(time.perf_counter())
            print(piece, end="", flush=True)
    except KeyboardInterrupt:
        pass
    print(flush=True)
    if len(times) > 1:
        wait, rate = times[0] - began, (len(times) - 1) / (times[-1] - times[0])
        summary = f"{len(times)} tokens: the first after {wait:.2f} s, then {rate:.1f} tokens/s"
        print(summary, file=sys.stderr)


def typed_lines() -> Iterator[str]:
    """The lines of stdin that are not blank, until its end or Ctrl-C."""
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "").strip()
        except (EOFError, KeyboardInterrupt):
            return
        if line:
            yield line


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prompt", nargs="?", help="answer this and exit")
    add("--system", metavar="TEXT", help="the system message (default: the chat template's)")
    add("--tokens", type=int, default=256, help="in an answer, at most (default: %(default)s)")
    add(
        "--context",
        type=int,
        help=f"tokens to remember (default: {DEFAULT_CONTEXT}, or the model's limit if lower)",
    )
    add("--temperature", type=float, default=0.2, help="0 is greedy (default: %(default)s)")
    add(
        "--top-k",
        type=int,
        default=50,
        metavar="K",
        help="draw from the K likeliest tokens (default: %(default)s)",
    )
    add(
        "--top-p",
        type=float,
        default=0.9,
        metavar="P",
        help="and from the fewest of those whose probabilities sum to P (default: %(default)s)",
    )
    add("--seed", type=int, default=0, help="default: %(default)s")
    published.add_model_argument(parser)
    add("--dtype", choices=["bfloat16", "float32"], default="bfloat16", help="default: %(default)s")
    add("--device", default="cpu", help="cpu, gpu or gpu:N (default: %(default)s)")
    arguments = parser.parse_args()
    for name in ("tokens", "context", "top_k"):
        if (value := getattr(arguments, name)) is not None and value < 1:
            parser.error(f"--{name.replace('_', '-')} must be positive, got {value}")
    if not 0 <= arguments.temperature < math.inf:
        parser.error(f"--temperature must be 0 or positive, got {arguments.temperature}")
    if not 0 < arguments.top_p <= 1:
        parser.error(f"--top-p must be above 0 and at most 1, got {arguments.top_p}")
    if arguments.prompt is not None and not arguments.prompt.strip():
        parser.error("the prompt is empty")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    try:
        gs.set_device(arguments.device)
        gs.seed(arguments.seed)
        folder = published.locate(arguments.model)
        model, tokenizer = published.load_model(folder, arguments.dtype), ChatTokenizer(folder)
    except (published.ModelError, RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")
    limit = model.config.max_position_embeddings
    context = arguments.context or min(DEFAULT_CONTEXT, limit)
    if context > limit:
        sys.exit(f"error: --context must be at most the model's {limit}, got {context}")

    conversation = Conversation(Decoder(model, context), tokenizer, arguments.system)
    sampler = Sampler(arguments.temperature, arguments.top_k, arguments.top_p)
    for text in [arguments.prompt] if arguments.prompt else typed_lines():
        try:
            print_reply(conversation.reply(text, arguments.tokens, sampler))
        except (published.ModelError, ValueError) as error:
            if arguments.prompt:
                sys.exit(f"error: {error}")
            print(f"error: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
