"""The layer that looks up learned vectors."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .._place import Place
from ._arguments import checked_integer, positive_int
from ._layer import Layer
from ._param_attr import Attr


class Embedding(Layer):
    """A table of learned vectors, which are looked up by integer indices.

    It maps indices of any shape [...] to [..., embedding_dim]. `weight` has the shape
    [num_embeddings, embedding_dim]. It starts as `XavierUniform`, whereas PyTorch's starts as
    standard normal values, which are much larger.

    Args:
        num_embeddings: The number of vectors. The indices run from 0 to `num_embeddings - 1`.
        embedding_dim: The size of each vector.
        padding_idx: An index that gives zeros and gets no gradient. A negative one counts from the
            end.
        max_norm: Is not supported, and must be None.
        norm_type: Has no effect, because it belongs to `max_norm`.
        scale_grad_by_freq: Is not supported, and must be False.
        sparse: Whether to keep the weight's gradient as the used rows. `SGD`, `Adagrad`, and
            `Adam` with `lazy_mode`, then update only those. `weight.grad` still reads as dense.
        device: The device of the parameters, such as `"cpu"` or `"gpu:0"`. None means the current
            one.
        dtype: The dtype of the parameters. None means the default dtype.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> embedding = nn.Embedding(10, 3, padding_idx=0)
        >>> vectors = embedding(gs.to_tensor([[7, 2, 0, 0]]))
        >>> vectors.shape, vectors[0, 3].tolist()
        ([1, 4, 3], [0.0, 0.0, 0.0])
    """

    _sparse = False  # A layer that was pickled without this attribute is dense.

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
        self._sparse = bool(sparse)
        self.weight = self._create_weight([rows, embedding_dim], weight_attr, device=device)
        if padding_idx is not None:
            self.weight.detach()[padding_idx] = 0

    def forward(self, x: Tensor) -> Tensor:
        try:
            return _C.embedding(x, self.weight, self._padding_idx, sparse=self._sparse)
        except IndexError as error:
            cause = str(error).removeprefix("embedding: ")
            raise IndexError(
                f"Embedding: {cause}; the indices must be less than "
                f"num_embeddings={self._num_embeddings}, and not negative"
            ) from None

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        return f"{self._num_embeddings}, {self._embedding_dim}{padding}"
