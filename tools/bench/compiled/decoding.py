"""A Llama's step for one token, in the form that compilers want: pure, and with fixed shapes."""

from collections.abc import Callable, Sequence
from typing import Any

from ..libraries import Library
from ..models.layers import composed
from ..models.transformer import Cache
from .inference import compiled


class _WholeCache:
    """Stands in for a `Cache`. It returns every position, and leaves the later ones to a mask."""

    def __init__(self, torch: Any, keys: Any, values: Any, is_new: Any) -> None:
        self._torch, self._is_new = torch, is_new
        self.keys, self.values = keys, values

    def extend(self, keys: Any, values: Any, start: Any, end: Any) -> tuple[Any, Any]:
        self.keys = self._torch.where(self._is_new, keys, self.keys)
        self.values = self._torch.where(self._is_new, values, self.values)
        return self.keys, self.values


def compiled_step(
    library: Library, model: Any, caches: Sequence[Cache]
) -> Callable[[Any, int], Any]:
    """Returns a function from a token and its position to logits, which goes on from `caches`."""
    torch = library.module

    def forward(self: Any, ids: Any, position: Any, keys: Any, values: Any) -> Any:
        slots = torch.arange(keys.shape[-2])
        is_new, mask = (slots == position).unsqueeze(1), (slots <= position).unsqueeze(0)
        layers = zip(keys.unbind(0), values.unbind(0), strict=True)
        whole = [_WholeCache(torch, *pair, is_new) for pair in layers]
        logits = self.model(ids, whole, position, mask)
        return logits, torch.stack([c.keys for c in whole]), torch.stack([c.values for c in whole])

    state = [torch.stack([c.keys for c in caches]), torch.stack([c.values for c in caches])]
    examples = torch.tensor([[0]]), torch.tensor([0]), *state
    function = compiled(library, composed(library, forward, model=model), *examples)
    # Like every later state, or `torch.compile` would compile the second call anew.
    with library.inference:
        state = [each.clone() for each in state]

    def step(ids: Any, position: int) -> Any:
        logits, *state[:] = function(ids, torch.tensor([position]), *state)
        return logits

    return step
