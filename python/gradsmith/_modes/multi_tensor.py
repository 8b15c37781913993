"""A scope in which a GPU runs the same op on many tensors in one launch."""

from __future__ import annotations

from .. import _C


class multi_tensor_scope:
    """Lets a GPU hold back this thread's copies and `multi_tensor` ops until the block ends.

    No result changes, because any other work for that GPU first launches what was held back.
    """

    def __enter__(self) -> None:
        _C._begin_multi_tensor_scope()

    def __exit__(self, *exception: object) -> None:
        _C._end_multi_tensor_scope()
