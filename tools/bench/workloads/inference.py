"""Inference of two published architectures at their full size, with seeded weights."""

from ..definition import WITH_BLAS, Case, Peers, Random, Target, Unit, workload
from ..libraries import Column, Library
from ..models.classification import classification
from ..models.convolutional import resnet18
from ..models.generation import TIMED_TOKENS, Generation
from ..models.transformer import Sizes, transformer

GPT2 = Sizes(vocabulary=50257, positions=1024, width=768, layers=12, heads=12)


@workload(
    "gpt2",
    "GPT-2 124M, tokens a second",
    columns=WITH_BLAS,
    target=Target(Peers.BEST, 1.1),
    calls=TIMED_TOKENS,
    unit=Unit.SECONDS_PER_TOKEN,
)
def gpt2(library: Library, random: Random) -> Case:
    return Generation(library, random, transformer(library, GPT2), GPT2).case()


@workload(
    "resnet",
    "ResNet-18 inference, one 224 x 224 image",
    columns=(*WITH_BLAS, Column.TORCH_NHWC),
    target=Target(Peers.BEST, 0.9),
)
def resnet(library: Library, random: Random) -> Case:
    return classification(library, random, resnet18(library))
