"""Fine-tunes GPT-2 on a text file, with AdamW, a warm-up, a cosine schedule and clipping."""

import argparse
import math
import sys
from pathlib import Path

import generate
import gpt2
import pretrained
from tqdm import tqdm

import gradsmith as gs

DEFAULT_TEXT = Path(__file__).with_name("lighthouse.txt")
HELD_OUT_FRACTION = 0.15
WARM_UP_FRACTION = 0.1
WEIGHT_DECAY = 0.01
MAX_GRADIENT_NORM = 1.0
PROMPT_TOKENS, SAMPLE_TOKENS = 3, 48


def make_optimizer(
    model: gpt2.GPT2, steps: int, peak_rate: float
) -> tuple[gs.optimizer.AdamW, gs.optimizer.lr.LRScheduler]:
    warm_up = math.ceil(WARM_UP_FRACTION * steps)
    decay = gs.optimizer.lr.CosineAnnealingDecay(peak_rate, T_max=max(steps - warm_up, 1))
    schedule = gs.optimizer.lr.LinearWarmup(decay, warm_up, peak_rate / 10, peak_rate)
    # Biases and the gains of the norms do not decay.
    matrices = {each.name for each in model.parameters() if each.ndim == 2}
    optimizer = gs.optimizer.AdamW(
        learning_rate=schedule,
        parameters=model.parameters(),
        weight_decay=WEIGHT_DECAY,
        apply_decay_param_fun=lambda name: name in matrices,
        grad_clip=gs.nn.ClipGradByGlobalNorm(MAX_GRADIENT_NORM),
    )
    return optimizer, schedule


def train(model: gpt2.GPT2, tokens: gs.Tensor, arguments: argparse.Namespace) -> None:
    """Each batch is some windows of the text, from random places."""
    optimizer, schedule = make_optimizer(model, arguments.steps, arguments.learning_rate)
    offsets = gs.arange(arguments.length + 1)
    model.train()
    progress = tqdm(range(arguments.steps), desc="fine-tuning", unit="step")
    for _ in progress:
        starts = gs.randint(0, len(tokens) - arguments.length, [arguments.batch_size, 1])
        windows = tokens[starts + offsets]
        loss = gpt2.next_token_loss(model(windows[:, :-1]), windows[:, 1:])
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        progress.set_postfix(loss=f"{float(loss):.3f}", rate=f"{schedule.get_lr():.1e}")
        schedule.step()
    model.eval()


def mean_loss(model: gpt2.GPT2, tokens: gs.Tensor, length: int) -> float:
    """Over every token but the first, in consecutive windows of `length`."""
    total = 0.0
    with gs.no_grad():
        for start in range(0, len(tokens) - 1, length):
            window = tokens[None, start : start + length + 1]
            loss = gpt2.next_token_loss(model(window[:, :-1]), window[:, 1:])
            total += float(loss) * (window.shape[1] - 1)
    return total / (len(tokens) - 1)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "text", nargs="?", type=Path, default=DEFAULT_TEXT, help=f"default: {DEFAULT_TEXT.name}"
    )
    parser.add_argument("--steps", type=int, default=30, help="default: %(default)s")
    parser.add_argument("--batch-size", type=int, default=2, help="default: %(default)s")
    parser.add_argument(
        "--length", type=int, default=64, help="tokens in a window (default: %(default)s)"
    )
    parser.add_argument(
        "--learning-rate", type=float, default=1e-4, help="at its peak (default: %(default)s)"
    )
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="save the model in this new folder, for --model"
    )
    pretrained.add_arguments(parser)
    arguments = parser.parse_args()
    for name in ("steps", "batch_size", "length", "learning_rate"):
        if not 0 < (value := getattr(arguments, name)) < math.inf:
            parser.error(f"--{name.replace('_', '-')} must be positive, got {value}")
    if arguments.output and arguments.output.exists():
        parser.error(f"--output must be a new folder, and {arguments.output} exists")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    try:
        text = arguments.text.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError) as error:
        sys.exit(f"error: cannot read {arguments.text}: {error}")
    folder, model, tokenizer = pretrained.from_arguments(arguments)
    limit = model.config.n_positions
    if arguments.length > limit:
        sys.exit(f"error: --length must be at most the model's {limit}, got {arguments.length}")
    ids = tokenizer.encode(text).ids
    cut = len(ids) - max(round(HELD_OUT_FRACTION * len(ids)), 2)
    if cut <= arguments.length:
        sys.exit(f"error: {len(ids)} tokens are too few for windows of {arguments.length}")
    training, held_out = gs.to_tensor(ids[:cut]), gs.to_tensor(ids[cut:])
    print(f"{arguments.text.name}: {len(training)} tokens to train on, {len(held_out)} held out")

    def report(when: str) -> None:
        loss = mean_loss(model, held_out, arguments.length)
        print(f"held-out loss {when}: {loss:.3f} nats per token")
        prompt = ids[:PROMPT_TOKENS]
        sample = generate.continuation(model, prompt, min(SAMPLE_TOKENS, limit - len(prompt)))
        print(f"greedy sample {when}: {tokenizer.decode([*prompt, *sample])!r}", flush=True)

    report("before")
    train(model, training, arguments)
    report("after")
    if arguments.output:
        try:
            pretrained.save(model, folder, arguments.output)
        except pretrained.ModelError as error:
            sys.exit(f"error: cannot save to {error}")
        print(f"saved to {arguments.output}")


if __name__ == "__main__":
    main()
