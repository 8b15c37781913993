"""Gradient clipping, weight normalization, and parameters as one vector."""

from ... import _hints
from ._clipping import clip_grad_norm_, clip_grad_value_
from ._vector import parameters_to_vector, vector_to_parameters
from ._weight_norm import remove_weight_norm, weight_norm

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "parameters_to_vector",
    "remove_weight_norm",
    "vector_to_parameters",
    "weight_norm",
]

_hints.explain_module(__name__)
