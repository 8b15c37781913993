"""Utilities that Paddle keeps under this name: DLPack exchange, and automatic names."""

from .._foreign_names import explain_attributes as _explain_attributes
from . import dlpack, unique_name

__all__ = ["dlpack", "unique_name"]

_explain_attributes(
    __name__,
    data="datasets, samplers and DataLoader are in gradsmith.io",
    checkpoint="for gradient checkpointing, write gradsmith.autograd.recompute",
    cpp_extension="build a custom op with gradsmith.load_ops",
)
