"""Those of the ops that Paddle also lists under `linalg`. There are no factorisations."""

from ._C import diagonal, matmul, norm

__all__ = ["diagonal", "matmul", "norm"]
