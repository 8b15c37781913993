"""The ops at the top level. Generated from the op registry; do not edit."""

from gradsmith._C import relu
from gradsmith._C import relu_

__all__ = [
    "relu",
    "relu_",
]
