"""The ops that Paddle also lists under `linalg`. There are no factorisations or solvers."""

from ._C import diagonal, matmul, norm

__all__ = ["diagonal", "matmul", "norm"]
