"""Shows what a formula computes on the way. Importing this is cheap: the work is in submodules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._C import Tensor

if TYPE_CHECKING:
    from .explanation import Explanation


def explain_op(
    op: Callable[..., Any],
    /,
    *args: Any,
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    **kwargs: Any,
) -> Explanation:
    """Runs an op's formula one step at a time, and shows each value that it assigns.

    A fused kernel keeps no intermediate values, so use this to debug a custom op. It also says
    where a NaN or an infinity first arises. If an input has `stop_gradient=False`, it adds the
    gradients. It changes no input, no `grad` and no random state.

    Args:
        op: A fused op or a composite, from `load_ops` or from the library.
        *args: The op's arguments.
        grad_outputs: The gradient of each result. The default is ones.
        **kwargs: The op's arguments by name.

    Returns:
        An object that prints as a listing. Its `values` is a dict of each input, variable and
        result by name, and `gradients` one of each input's gradient. `origins` has a sentence for
        each place where a NaN or an infinity arises.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([0.5, 0.0])
        >>> explanation = gs.explain_op(gs.logit, x, eps=0.25)
        >>> explanation.values["p"].tolist()
        [0.5, 0.25]
        >>> gs.explain_op(gs.logit, x).origins
        ['An infinity arises in `log(p)`, at [1], as log(0).']
    """
    from .lookup import bound_arguments, find_op
    from .tracing import explain

    ops, found = find_op(op)
    return explain(ops, found, bound_arguments(op, args, kwargs), grad_outputs)
