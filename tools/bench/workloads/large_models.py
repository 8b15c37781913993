"""Training and inference of real architectures, against PyTorch at its best.

`torch.compile`, JAX and ONNX Runtime are shown beside them, and have no part in the targets.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from .. import machine
from ..compiled.training import training_for
from ..definition import Case, Growth, Mean, Peers, Random, Target, Unit, Workload, workload
from ..libraries import Column, Library
from ..models import large_tasks
from ..models.classification import classification
from ..models.generation import TIMED_TOKENS, Generation
from ..models.llama import SMOLLM2, llama
from ..models.mobilenet import mobilenet_v2
from ..models.tasks import Task

EAGER = (Column.GRADSMITH, Column.TORCH, Column.TORCH_OPENBLAS)
TRAINING = (*EAGER, Column.TORCH_COMPILE, Column.TORCH_JAX)
INFERENCE = (*TRAINING, Column.TORCH_ONNX)
NHWC = (Column.TORCH_NHWC,)
HAS_BFLOAT16 = machine.has_bfloat16()


def _step(
    name: str,
    title: str,
    task: Callable[[Random], Task],
    ratio: float,
    also: tuple[Column, ...] = (),
    left_out: Mapping[Column, str] | None = None,
) -> Workload:
    columns = tuple(each for each in (*TRAINING, *also) if each not in (left_out or {}))
    target = Target(Peers.TORCH, ratio)

    @workload(name, title, columns=columns, target=target, calls=1, left_out=left_out)
    def step(library: Library, random: Random) -> Case:
        return training_for(library, random, task(random)).case()

    return step


def autocast_step(has_bfloat16: bool) -> Workload:
    """Without bfloat16 instructions there is no target, and PyTorch's float32 is the reference."""
    name, title = "llama-autocast", "step of the Llama blocks under bfloat16 autocast"

    def step(library: Library, random: Random) -> Case:
        casts = has_bfloat16 or not library.column.is_torch
        task = replace(large_tasks.llama_blocks(random), autocast=casts, tolerance=5e-2)
        return training_for(library, random, task).case()

    if has_bfloat16:
        return workload(
            name,
            title,
            columns=(*EAGER, Column.TORCH_COMPILE),
            target=Growth("llama", 1 / 1.4),
            calls=1,
            left_out={Column.TORCH_JAX: "no autocast"},
        )(step)
    return workload(
        name,
        title,
        columns=(Column.GRADSMITH,),
        calls=1,
        reference=Column.TORCH,
        left_out={Column.TORCH: "no bfloat16 instructions"},
    )(step)


def _decode(
    name: str, title: str, dtype: str, target: Growth | None, left_out: Mapping[Column, str]
) -> Workload:
    @workload(
        name,
        title,
        columns=tuple(each for each in INFERENCE if each not in left_out),
        target=target,
        calls=TIMED_TOKENS,
        left_out=left_out,
        unit=Unit.SECONDS_PER_TOKEN,
    )
    def decode(library: Library, random: Random) -> Case:
        return Generation(library, random, llama(library, SMOLLM2), SMOLLM2, dtype).case()

    return decode


_NO_RNN = {Column.TORCH_COMPILE: "does not trace RNNs"}
_NO_SPARSE = dict.fromkeys((Column.TORCH_COMPILE, Column.TORCH_JAX), "no sparse gradients")
_lstm, _gru = (partial(large_tasks.sequences, kind=kind) for kind in ("LSTM", "GRU"))

STEPS = [
    _step("llama", "step of 2 Llama blocks of 576, 2 x 256 tokens", large_tasks.llama_blocks, 1.15),
    autocast_step(HAS_BFLOAT16),
    _step("bert", "step of 3 BERT layers of 512, 4 x 128 tokens", large_tasks.bert_encoder, 1.15),
    _step("resnet-step", "step of ResNet-18, 8 of 128 x 128", large_tasks.resnet, 1.15, NHWC),
    _step(
        "mobilenet-step", "step of MobileNetV2, 4 of 224 x 224", large_tasks.mobilenet, 1.15, NHWC
    ),
    _step("unet", "step of a U-Net, 4 of 64 x 64", large_tasks.denoiser, 1.15, NHWC),
    _step("lstm", "step of an LSTM of 256, 32 x 64 steps", _lstm, 1.5, left_out=_NO_RNN),
    _step("gru", "step of a GRU of 256, 32 x 64 steps", _gru, 1.5, left_out=_NO_RNN),
    _step("graph", "step of a graph network, 100,000 edges", large_tasks.graph, 2),
    _step(
        "graph-fused",
        "step of the graph network with sparse products",
        partial(large_tasks.graph, fused=True),
        2,
        left_out=_NO_SPARSE,
    ),
    _step(
        "recommender",
        "step of a recommender, 4 tables of a million rows",
        large_tasks.clicks,
        1,
        left_out=_NO_SPARSE,
    ),
]


@workload(
    "mobilenet",
    "MobileNetV2 inference, one 224 x 224 image",
    columns=(*INFERENCE, *NHWC),
    target=Target(Peers.TORCH, 1.8),
)
def mobilenet(library: Library, random: Random) -> Case:
    return classification(library, random, mobilenet_v2(library))


@workload(
    "mobilenet-loaded",
    "MobileNetV2 inference, saved and loaded",
    columns=(*EAGER, *NHWC),
    target=Target(Peers.TORCH, 1.8),
)
def mobilenet_loaded(library: Library, random: Random) -> Case:
    return classification(library, random, mobilenet_v2(library), loaded=True)


DECODING = [
    _decode("decode", "SmolLM2 135M, tokens a second", "float32", None, {}),
    _decode(
        "decode-bfloat16",
        "SmolLM2 135M in bfloat16, tokens a second",
        "bfloat16",
        Growth("decode", 1 / 1.6),
        {Column.TORCH_ONNX: "no bfloat16 products"},
    ),
]
# A row has one target, so the second of `llama-autocast` is stated as a mean of one row.
AUTOCAST = Mean("the step under autocast", ("llama-autocast",), Target(Peers.TORCH, 1.1))
MEANS = [AUTOCAST] if HAS_BFLOAT16 else []
