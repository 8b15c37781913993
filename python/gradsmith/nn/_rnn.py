"""Recurrent networks of several layers, in one direction or both."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .. import _C
from .._argument_checks import checked_choice, checked_flag, checked_fraction
from .._C import Tensor
from .._nesting import Nest
from ._arguments import positive_int
from ._containers import LayerList
from ._param_attr import Attr
from ._rnn_cells import BuiltInCell, GRUCell, LSTMCell, SimpleRNNCell, cell_leaves
from ._rnn_loops import RNN, BiRNN, valid_step_mask

_KINDS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class _RNNStack(LayerList):
    """A list of `RNN` or `BiRNN` layers, whose parameters have a second, flat name here."""

    def __init__(
        self,
        make_cell: Callable[[int], BuiltInCell],
        input_size: int,
        hidden_size: int,
        num_layers: int,
        direction: str,
        time_major: bool,
        dropout: float,
        attrs: Sequence[Attr],
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        if isinstance(direction, bool):
            raise ValueError(
                f"{type(self).__name__}: 'direction' must be 'forward' or 'bidirectional', got "
                f"{direction}; the order of the arguments is not PyTorch's, so use keywords"
            )
        checked_choice(self, "direction", direction, "forward", "bidirect", "bidirectional")
        self.input_size = positive_int(self, "input_size", input_size)
        self.hidden_size = positive_int(self, "hidden_size", hidden_size)
        self.num_layers = positive_int(self, "num_layers", num_layers)
        self.dropout = checked_fraction(self, "dropout", dropout)
        self.num_directions = 1 if direction == "forward" else 2
        self.time_major = checked_flag(self, "time_major", time_major)
        self.proj_size = proj_size
        self._cells: list[BuiltInCell] = []
        width = input_size
        for _ in range(num_layers):
            self._cells += (cells := [make_cell(width) for _ in range(self.num_directions)])
            if self.num_directions == 1:
                self.append(RNN(cells[0], time_major=time_major))
            else:
                self.append(BiRNN(cells[0], cells[1], time_major))
            width = self.num_directions * (proj_size or hidden_size)
        self._add_flat_names(attrs)

    def _add_flat_names(self, attrs: Sequence[Attr]) -> None:
        kinds = [*_KINDS[:2], *(_KINDS[i] for i in (2, 3) if attrs[i] is not False)]
        names = [
            f"{kind}_l{layer}{suffix}"
            for layer in range(self.num_layers)
            for suffix in ("", "_reverse")[: self.num_directions]
            for kind in kinds
        ]
        # Paddle assigns the names in order and has none for `weight_ho`, so that with a
        # projection those after the first cell's are shifted. Its state dicts load only so.
        owned = [*_KINDS, "weight_ho"] if self.proj_size else kinds
        homes = [(cell, kind) for cell in self._cells for kind in owned]
        self._homes = dict(zip(names, homes, strict=False))
        for name, (cell, kind) in self._homes.items():
            setattr(self, name, getattr(cell, kind))

    def _check_flat_names(self) -> None:
        for name, (cell, kind) in self._homes.items():
            if getattr(self, name, None) is not getattr(cell, kind, None):
                raise RuntimeError(
                    f"{type(self).__name__}: '{name}' and its cell's '{kind}' are two names of one "
                    "parameter, and only one was replaced; assign to both, or use set_value()"
                )

    def flatten_parameters(self) -> None:
        """Does nothing, because the parameters need not be contiguous in memory."""

    def _states_by_cell(self, initial_states: Nest, batch: int) -> list[Nest]:
        count = len(self._cells)
        if initial_states is None:
            return [None] * count
        prefix = f"{type(self).__name__}: 'initial_states' must"
        shapes = [[count, batch, width] for width in cell_leaves(self._cells[0].state_shape)]
        parts = list(cell_leaves(initial_states))
        if len(parts) != len(shapes) or not all(isinstance(each, Tensor) for each in parts):
            wanted = "a tensor" if len(shapes) == 1 else "a pair of tensors (h, c)"
            given = ", ".join(type(each).__name__ for each in parts)
            raise TypeError(f"{prefix} be {wanted}, got ({given})")
        for part, shape in zip(parts, shapes, strict=True):
            if part.shape != shape:
                raise ValueError(
                    f"{prefix} have the shape [layers * directions, batch, width], which is "
                    f"{shape}, got {part.shape}"
                )
        rows = [_C.unbind(part) for part in parts]
        return list(rows[0] if len(rows) == 1 else zip(*rows, strict=True))

    def forward(
        self, inputs: Tensor, initial_states: Nest = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Nest]:
        """Runs the network over a batch of sequences.

        Args:
            inputs: A tensor of shape [batch, time, input_size], or with `time_major`
                [time, batch, input_size].
            initial_states: States in the form of the final ones. None means zeros.
            sequence_length: The real length of each padded sample, as an integer tensor of shape
                [batch]. Past its length, a sample's outputs are zero and its states do not change.

        Returns:
            A pair of the last layer's outputs and the final states, which are `h`, or `(h, c)` for
            an LSTM.
        """
        self._check_flat_names()
        self._cells[0]._check_inputs(self, inputs, 3)
        time_axis = 0 if self.time_major else 1
        starts = self._states_by_cell(initial_states, inputs.shape[1 - time_axis])
        if self.num_directions == 2:
            starts = list(zip(starts[::2], starts[1::2], strict=True))
        is_step = None
        if sequence_length is not None:
            is_step = valid_step_mask(self, sequence_length, inputs, time_axis).unsqueeze(2)
            # A NaN in the padding would reach the weights' gradients, though multiplied by 0.
            inputs = _C.where(is_step, inputs, 0)
        finals: list[Tensor] = []
        for depth, (layer, start) in enumerate(zip(self, starts, strict=True)):
            if depth and self.dropout and self.training:
                inputs = _C.dropout(inputs, self.dropout)
            inputs, final = layer(inputs, start, sequence_length)
            finals += cell_leaves(final)
        outputs = inputs if is_step is None else _C.where(is_step, inputs, 0)
        if len(finals) == len(self._cells):
            return outputs, _C.stack(finals)
        return outputs, (_C.stack(finals[::2]), _C.stack(finals[1::2]))

    def extra_repr(self) -> str:
        usual = {"num_layers": 1, "time_major": False, "dropout": 0, "proj_size": 0}
        changed = [key for key, value in usual.items() if getattr(self, key) != value]
        settings = "".join(f", {key}={getattr(self, key)}" for key in changed)
        return f"{self.input_size}, {self.hidden_size}{settings}"


class SimpleRNN(_RNNStack):
    """An Elman network, which PyTorch calls `RNN`, with one or more layers.

    `layer(inputs, initial_states=None, sequence_length=None)` takes [batch, time, input_size], and
    returns `(outputs, h)`. The outputs are those of the last layer, with shape [batch, time,
    directions * hidden_size]. The final state has the shape [num_layers * directions, batch,
    hidden_size].

    `SimpleRNNCell` gives the formula, the parameters and their initial values. They are available
    here under names such as `weight_ih_l0` and `bias_hh_l1_reverse`.

    Args:
        input_size: The number of features of each input step.
        hidden_size: The number of features of the hidden state.
        num_layers: The number of stacked layers. Each reads the outputs of the one before.
        direction: `"forward"`, or `"bidirectional"` (also `"bidirect"`) to give each layer a second
            cell that reads the sequence in reverse.
        time_major: Whether the inputs and outputs start with [time, batch] instead of
            [batch, time]. It is the opposite of PyTorch's `batch_first`, and the default layout
            differs from PyTorch's.
        dropout: The dropout probability between layers, in training mode.
        activation: `"tanh"` or `"relu"`. PyTorch calls it `nonlinearity`.
        weight_ih_attr: A `gs.ParamAttr` or an initializer for `weight_ih`. False gives frozen ones.
        weight_hh_attr: The same for `weight_hh`.
        bias_ih_attr: A `gs.ParamAttr` or an initializer for `bias_ih`. False gives frozen zeros.
        bias_hh_attr: The same for `bias_hh`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> layer = nn.SimpleRNN(4, 8, num_layers=2, direction="bidirectional")
        >>> outputs, h = layer(gs.ones([3, 5, 4]))
        >>> outputs.shape, h.shape
        ([3, 5, 16], [4, 3, 8])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: Attr = None,
        weight_hh_attr: Attr = None,
        bias_ih_attr: Attr = None,
        bias_hh_attr: Attr = None,
        name: str | None = None,
    ) -> None:
        checked_choice(self, "activation", activation, "tanh", "relu")
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr

        def make_cell(width: int) -> BuiltInCell:
            return SimpleRNNCell(width, hidden_size, activation, *attrs)

        super().__init__(
            make_cell, input_size, hidden_size, num_layers, direction, time_major, dropout, attrs
        )
        self.activation = activation


class LSTM(_RNNStack):
    """A long short-term memory network with one or more layers.

    `layer(inputs, initial_states=None, sequence_length=None)` takes [batch, time, input_size], and
    returns `(outputs, (h, c))`. The outputs are those of the last layer, with shape [batch, time,
    directions * hidden_size]. Each final state has the shape [num_layers * directions, batch,
    hidden_size].

    `LSTMCell` gives the formula, the parameters and their initial values. They are available here
    under names such as `weight_ih_l0` and `bias_hh_l1_reverse`.

    Args:
        input_size: The number of features of each input step.
        hidden_size: The number of features of the hidden state.
        num_layers: The number of stacked layers. Each reads the outputs of the one before.
        direction: `"forward"`, or `"bidirectional"` (also `"bidirect"`) to give each layer a second
            cell that reads the sequence in reverse.
        time_major: Whether the inputs and outputs start with [time, batch] instead of
            [batch, time]. It is the opposite of PyTorch's `batch_first`, and the default layout
            differs from PyTorch's.
        dropout: The dropout probability between layers, in training mode.
        weight_ih_attr: A `gs.ParamAttr` or an initializer for `weight_ih`. False gives frozen ones.
        weight_hh_attr: The same for `weight_hh`.
        bias_ih_attr: A `gs.ParamAttr` or an initializer for `bias_ih`. False gives frozen zeros.
        bias_hh_attr: The same for `bias_hh`.
        proj_size: If it is not 0, `h` is multiplied by a parameter `weight_ho` of shape
            [hidden_size, proj_size], and has that many features. It must be less than
            `hidden_size`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> layer = nn.LSTM(4, 8, num_layers=2, direction="bidirectional")
        >>> outputs, (h, c) = layer(gs.ones([3, 5, 4]))
        >>> outputs.shape, h.shape
        ([3, 5, 16], [4, 3, 8])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Attr = None,
        weight_hh_attr: Attr = None,
        bias_ih_attr: Attr = None,
        bias_hh_attr: Attr = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr

        def make_cell(width: int) -> BuiltInCell:
            return LSTMCell(width, hidden_size, *attrs, proj_size)

        super().__init__(
            make_cell,
            input_size,
            hidden_size,
            num_layers,
            direction,
            time_major,
            dropout,
            attrs,
            proj_size,
        )


class GRU(_RNNStack):
    """A network of gated recurrent units with one or more layers.

    `layer(inputs, initial_states=None, sequence_length=None)` takes [batch, time, input_size], and
    returns `(outputs, h)`. The outputs are those of the last layer, with shape [batch, time,
    directions * hidden_size]. The final state has the shape [num_layers * directions, batch,
    hidden_size].

    `GRUCell` gives the formula, the parameters and their initial values. They are available here
    under names such as `weight_ih_l0` and `bias_hh_l1_reverse`.

    Args:
        input_size: The number of features of each input step.
        hidden_size: The number of features of the hidden state.
        num_layers: The number of stacked layers. Each reads the outputs of the one before.
        direction: `"forward"`, or `"bidirectional"` (also `"bidirect"`) to give each layer a second
            cell that reads the sequence in reverse.
        time_major: Whether the inputs and outputs start with [time, batch] instead of
            [batch, time]. It is the opposite of PyTorch's `batch_first`, and the default layout
            differs from PyTorch's.
        dropout: The dropout probability between layers, in training mode.
        weight_ih_attr: A `gs.ParamAttr` or an initializer for `weight_ih`. False gives frozen ones.
        weight_hh_attr: The same for `weight_hh`.
        bias_ih_attr: A `gs.ParamAttr` or an initializer for `bias_ih`. False gives frozen zeros.
        bias_hh_attr: The same for `bias_hh`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> layer = nn.GRU(4, 8, num_layers=2, direction="bidirectional")
        >>> outputs, h = layer(gs.ones([3, 5, 4]))
        >>> outputs.shape, h.shape
        ([3, 5, 16], [4, 3, 8])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Attr = None,
        weight_hh_attr: Attr = None,
        bias_ih_attr: Attr = None,
        bias_hh_attr: Attr = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr

        def make_cell(width: int) -> BuiltInCell:
            return GRUCell(width, hidden_size, *attrs)

        super().__init__(
            make_cell, input_size, hidden_size, num_layers, direction, time_major, dropout, attrs
        )
