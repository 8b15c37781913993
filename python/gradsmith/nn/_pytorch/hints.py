"""The errors that tell a PyTorch user what to write instead.

A PyTorch spelling works if Paddle has it or if it means exactly the same here. The others get a
hint. The keys of the tables are regular expressions, and a hint may refer to their groups.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

if TYPE_CHECKING:
    from inspect import Signature

Method = TypeVar("Method", bound=Callable[..., Any])

_MASKS = "True in a bool mask means that the query attends to the key, the opposite of PyTorch"

_NAMES = {
    r"BatchNorm([123])d": r"write nn.BatchNorm\1D; its `momentum` is 1 minus PyTorch's, and comes "
    "before `epsilon`",
    r"InstanceNorm([123])d": r"write nn.InstanceNorm\1D; it learns a scale and a bias, unless you "
    "pass weight_attr=False and bias_attr=False",
    r"MaxPool([123])d": r"write nn.MaxPool\1D; it has no `dilation`",
    r"AvgPool([123])d": r"write nn.AvgPool\1D; pass exclusive=False to count the padding as "
    "PyTorch does, and pass `ceil_mode` by keyword",
    r"ConvTranspose([123])d": r"write nn.Conv\1DTranspose, and pass `groups` and `dilation` by "
    "keyword",
    r"Reflection(Pad[123])d": r"write nn.\1D(padding, mode='reflect')",
    r"Replication(Pad[123])d": r"write nn.\1D(padding, mode='replicate')",
    r"(?:Constant|Zero)(Pad[123])d": r"write nn.\1D(padding, value=...)",
    "MultiheadAttention": "write nn.MultiHeadAttention; it takes the batch axis first and returns "
    f"only the output, and {_MASKS}",
    "RNNCell": "write nn.SimpleRNNCell, which returns (output, state)",
    "HuberLoss": "write nn.SmoothL1Loss(delta=...)",
    "Lazy(.+)": r"there are no lazy layers, so give \1 the size of its input",
    "DataParallel|parallel": "write gs.DataParallel, which is like DistributedDataParallel",
    "Buffer": "write self.register_buffer(name, tensor)",
    "Dropout1d": "write nn.Dropout(p, axis=[0, 1])",
    "Threshold": "write nn.ThresholdedReLU",
    "init|(xavier_|kaiming_|trunc_)?(uniform|normal)_|(constant|zeros|ones|orthogonal)_": "make an "
    "initializer and call it on the parameter, as in nn.initializer.XavierUniform()(layer.weight) "
    "or nn.initializer.Constant(0)(layer.bias)",
    "rnn": "there are no packed sequences; pad the batch, and pass `sequence_length` to the layer",
}

_KEYWORDS = {
    "dim": "write `axis`",
    "(start|end)_dim": "write `start_axis` and `stop_axis`",
    "eps": "write `epsilon`",
    "bias": "for bias=False, write bias_attr=False (in a recurrent layer, bias_ih_attr=False and "
    "bias_hh_attr=False)",
    "affine": "for affine=False, write weight_attr=False and bias_attr=False",
    "track_running_stats": "leave it out; a batch norm with use_global_stats=False always uses "
    "the batch's statistics, as an instance norm does",
    "device|dtype": "make the layer without it, and then call layer.to(device, dtype)",
    "inplace|enable_nested_tensor": "leave it out",
    "batch_first": "leave out batch_first=True, since the batch axis comes first by default; for "
    "batch_first=False, give a recurrent layer time_major=True, and transpose the inputs of others",
    "bidirectional": "for bidirectional=True, write direction='bidirectional'",
    "input_size|hidden_size|num_layers": "for PyTorch's nn.RNN, write nn.SimpleRNN",
    "nonlinearity": "write `activation`",
    "norm_first": "write `normalize_before`",
    "return_indices": "write `return_mask`",
    "count_include_pad": "write `exclusive`, which is its opposite",
    "(kernel_size|stride|padding)": r"write `\1s`",
    "(min|max)_val": r"write `\1`",
    "lambd": "write `threshold`",
    "beta": "write delta=beta and is_huber=False",
    "persistent": "write `persistable`",
    "recurse": "write `include_sublayers`",
    "target": "write `label`",
    "hx": "write `initial_states`, or `states` for a cell",
    "mask": f"write `src_mask`; {_MASKS}",
    "(src_|tgt_|memory_)?key_padding_mask": "pass ~padding_mask[:, None, None, :] as the attention "
    f"mask; {_MASKS}",
    "(src_|tgt_|memory_)?is_causal": "leave it out, and pass gs.ones([n, n], 'bool').tril() as the "
    "attention mask",
    "need_weights": "pass it to the constructor",
}


def _look_up(table: Mapping[str, str], name: str) -> str | None:
    for pattern, hint in table.items():
        if match := re.fullmatch(pattern, name):
            return match.expand(hint)
    return None


def install_name_hints(module: dict[str, Any]) -> None:
    """Gives the module with these globals a `__getattr__` that raises with a hint.

    Type checkers do not see that function, so they still report misspelled names.
    """

    def folded(name: str) -> str:
        return name.replace("_", "").lower()

    def refuse(name: str) -> NoReturn:
        hint = _look_up(_NAMES, name) or next(
            (f"write {each}" for each in module["__all__"] if folded(each) == folded(name)), None
        )
        message = f"module {module['__name__']!r} has no attribute {name!r}"
        # A name that is set stops Python from adding a guess of its own to the hint.
        raise AttributeError(f"{message}: {hint}", name="") if hint else AttributeError(message)

    module["__getattr__"] = refuse


def keyword_hints(callee: Callable[..., Any] | Signature, keywords: Collection[str]) -> str:
    """Says what to write for each of PyTorch's `keywords` that `callee` lacks, if there are any."""
    import inspect

    taken = (inspect.signature(callee) if callable(callee) else callee).parameters
    if any(each.kind is each.VAR_KEYWORD for each in taken.values()):
        return ""
    hints = {name: _look_up(_KEYWORDS, name) for name in keywords if name not in taken}
    return ". It ".join(f"has no argument '{key}': {hint}" for key, hint in hints.items() if hint)


def with_keyword_hints(method: Method) -> Method:
    """Makes a method of a layer answer PyTorch's keywords with hints."""

    @wraps(method)
    def hinting(self: object, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return method(self, *arguments, **keywords)
        except TypeError as error:
            kind = type(self).__name__
            if hints := keyword_hints(method, keywords):
                raise TypeError(f"{kind}: {hints}") from None
            if str(error).startswith(f"{method.__qualname__}()"):
                # Python names the class that defines the method, which may be a private base.
                error.args = (f"{kind}.{str(error).partition('.')[2]}",)
            raise

    return cast(Method, hinting)


class Renamed:
    """A class attribute that stands for a PyTorch attribute, and raises with the name to write.

    A `__getattr__` on the class could do the same, but would slow down all its other attributes.
    """

    def __init__(self, ours: str) -> None:
        self._ours = ours

    def __set_name__(self, owner: type, name: str) -> None:
        self._theirs = name

    def __get__(self, layer: object, owner: type) -> Any:
        raise AttributeError(
            f"{owner.__name__!r} object has no attribute {self._theirs!r}: write {self._ours}"
        )
