"""The layer that looks up learned vectors."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .._place import Place
from ._arguments import checked_integer, positive_int
from ._layer import Layer
from ._param_attr import Attr


class Embedding(Layer):
    """The rows of `weight` at integer indices. That at `padding_idx` gives zeros and never learns.

    The gradient is dense whatever `sparse` says.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        device: Place | str | None = None,
        dtype: _C._DTypeLike | None = None,
        weight_attr: Attr = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        if max_norm is not None or scale_grad_by_freq:
            raise ValueError(
                "Embedding: 'max_norm' and 'scale_grad_by_freq' must keep their defaults"
            )
        rows = self._num_embeddings = positive_int(self, "num_embeddings", num_embeddings)
        self._embedding_dim = positive_int(self, "embedding_dim", embedding_dim)
        if (
            padding_idx is not None
            and not -rows <= checked_integer(self, "padding_idx", padding_idx) < rows
        ):
            raise ValueError(
                f"Embedding: 'padding_idx' must be from {-rows} to {rows - 1}, got {padding_idx}"
            )
        self._padding_idx = None if padding_idx is None else padding_idx % rows
        self.weight = self._create_weight([rows, embedding_dim], weight_attr, device=device)
        if padding_idx is not None:
            self.weight.detach()[padding_idx] = 0

    def forward(self, x: Tensor) -> Tensor:
        try:
            return _C.embedding(x, self.weight, self._padding_idx)
        except IndexError as error:
            cause = str(error).removeprefix("embedding: ")
            raise IndexError(
                f"Embedding: {cause}; the indices must be less than "
                f"num_embeddings={self._num_embeddings}, and not negative"
            ) from None

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        return f"{self._num_embeddings}, {self._embedding_dim}{padding}"
