"""Training steps of small models, of ResNet-50 and of GPT-2, and GPT-2's optimizer alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tools.bench.agreement import Result, Results
from tools.bench.compiled.training import training_for
from tools.bench.definition import Case, Random
from tools.bench.libraries import Column
from tools.bench.models.steps import CHECKED_STEPS, Training
from tools.bench.models.tasks import Task, cross_entropy, labelled
from tools.bench.models.transformer import Sizes, next_token_loss, transformer
from tools.bench.workloads.training import Trainer

from ..definition import Row, Targets
from ..side import Side, sampling_step
from .resnet import CLASSES, resnet50

SMALL_STEP_TARGET = 3.0
MODEL_TARGETS: Targets = {Column.TORCH: 0.9, Column.TORCH_COMPILE: None}
SECONDS_PER_MODEL = 260.0
IMAGES, TEXTS = 128, 8
# The 50,257 tokens are padded to a multiple of 64, without which the largest products are slow.
GPT2 = Sizes(vocabulary=50304, positions=1024, width=768, layers=12, heads=12)
TINY_GPT2 = Sizes(vocabulary=64, positions=16, width=32, layers=2, heads=2)
# It is the least tolerance for a gradient in bfloat16. The losses get a tenth of it.
TOLERANCE = 3e-2


def _small_step(widths: tuple[int, ...], batch_size: int) -> Row:
    return Row(
        f"small-steps/{'-'.join(map(str, widths))}",
        f"an MLP with Adam in float32, batch {batch_size}",
        lambda side: Trainer(side, Random(0), widths, batch_size).case(),
        {Column.TORCH: SMALL_STEP_TARGET},
        calls=100,
    )


def _resnet(rehearses: bool) -> Task:
    model = partial(resnet50, width=4, depths=(2, 1)) if rehearses else resnet50
    shape = (4, 3, 24, 24) if rehearses else (IMAGES, 3, 224, 224)
    batches = labelled(Random(0), shape, CLASSES, count=2)
    # The small learning rate keeps the libraries together over the checked steps.
    settings: dict[str, Any] = {"learning_rate": 1e-3, "momentum": 0.9, "weight_decay": 1e-4}
    return Task(model, cross_entropy, batches, tolerance=TOLERANCE, autocast=True, **settings)


def _gpt2(rehearses: bool) -> Task:
    sizes, count = (TINY_GPT2, 2) if rehearses else (GPT2, TEXTS)
    texts = Random(0).randint(
        sizes.vocabulary, size=(4, count, sizes.positions + 1), dtype=np.int64
    )
    return Task(
        partial(transformer, sizes=sizes),
        next_token_loss,
        [(text[:, :-1].copy(), text[:, 1:].copy()) for text in texts],
        weight_decay=0.1,
        tolerance=TOLERANCE,
        learning_rate=1e-4,
        autocast=True,
        clip_norm=1.0,
    )


def _sampled(results: Results) -> Results:
    """Whole results would make the check of a model take longer than its timing."""
    return {
        name: replace(each, values=each.values.ravel()[:: sampling_step(each.values.size)].copy())
        for name, each in results.items()
    }


def _model_step(task: Callable[[bool], Task], side: Side) -> Case:
    """The weights are not reset between rounds, since drawing them takes seconds."""
    training = training_for(side, Random(0), task(side.rehearses))
    return Case("step()", {"step": training.step}, lambda step: _sampled(training.results(step)))


class _Updates(Training):
    """Only clipping and the optimizer, again and again on the gradients of one batch."""

    def step(self) -> None:
        self._optimizer.step()

    def results(self, step: Callable[[], Any]) -> Results:
        self._compute_gradients()
        for _ in range(CHECKED_STEPS):
            step()
        # Adam's update hardly depends on the scale of a gradient, so only they show the clipping.
        gradients, changes = self._weights.gradients(), self._weights.changes()
        found = {f"clipped gradient of {n}": Result(each, 1e-3) for n, each in gradients.items()}
        # The gradient of the keys' bias is only rounding, which Adam magnifies.
        kept = [name for name in changes if not name.endswith("c_attn.bias")]
        return _sampled(found | {f"change in {name}": Result(changes[name], 2e-2) for name in kept})


def _updates(side: Side) -> Case:
    task = _gpt2(side.rehearses)
    one_text = [[array[:1] for array in task.batches[0]]]
    # The gradients' norm is above this bound, so that the check sees them clipped.
    task = replace(task, batches=one_text, autocast=False, clip_norm=0.25)
    return replace(_Updates(side, Random(0), task).case(), reset=None)


ROWS = [
    _small_step((16, 64, 64, 10), 32),
    _small_step((784, 256, 128, 100, 10), 128),
    Row(
        "optimizer/clip-adamw",
        "global-norm clipping and AdamW on the 148 float32 tensors of GPT-2",
        _updates,
        {Column.TORCH: None},
    ),
    Row(
        "models/gpt2",
        f"GPT-2 small with clipping and AdamW, {TEXTS} x {GPT2.positions} tokens",
        partial(_model_step, _gpt2),
        MODEL_TARGETS,
        is_bfloat16=True,
        seconds=SECONDS_PER_MODEL,
    ),
    Row(
        "models/resnet50",
        f"ResNet-50 with momentum, {IMAGES} images of 224 x 224",
        partial(_model_step, _resnet),
        MODEL_TARGETS,
        layouts=("NCHW", "NHWC"),
        is_bfloat16=True,
        seconds=SECONDS_PER_MODEL,
    ),
]
