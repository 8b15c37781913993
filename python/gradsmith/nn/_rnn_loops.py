"""The layers that run a cell over the time steps of a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .. import _C
from .._argument_checks import checked_flag
from .._C import Tensor
from .._nesting import Nest
from ._layer import Layer
from ._rnn_cells import BuiltInCell, cell_leaves, map_cell_leaves


def valid_step_mask(
    caller: Layer, sequence_length: Tensor, inputs: Tensor, time_axis: int
) -> Tensor:
    """Returns a mask over the first two axes of `inputs` that is False at the padded steps."""
    prefix = f"{type(caller).__name__}: 'sequence_length' must"
    steps, batch = inputs.shape[time_axis], inputs.shape[1 - time_axis]
    if not isinstance(sequence_length, Tensor):
        raise TypeError(f"{prefix} be a tensor, got {type(sequence_length).__name__}")
    if "int" not in sequence_length.dtype.name:
        raise TypeError(f"{prefix} hold integers, got {sequence_length.dtype.name}")
    if sequence_length.shape != [batch]:
        raise ValueError(f"{prefix} have the shape {[batch]}, got {sequence_length.shape}")
    if _C._recording_style():
        # As an op, since a program would hold for no other lengths than those that Python read.
        is_valid = (sequence_length >= 0) & (sequence_length.astype("int64") <= steps)
        _C._require(is_valid, f"{prefix} be from 0 to the number of steps")
    elif wrong := [each for each in sequence_length.tolist() if not 0 <= each <= steps]:
        raise ValueError(f"{prefix} be from 0 to the number of steps, {steps}, got {wrong[0]}")
    times = _C.arange(steps).to(inputs.place)
    return times.unsqueeze(1 - time_axis) < sequence_length.to(inputs.place).unsqueeze(time_axis)


def _first_input(caller: str, inputs: Nest, time_axis: int) -> Tensor:
    tensors: list[Tensor] = list(cell_leaves(inputs))
    for each in tensors or [inputs]:
        if not isinstance(each, Tensor):
            raise TypeError(f"{caller}: 'inputs' must be tensors, got {type(each).__name__}")
        if each.ndim < 2 or each.shape[time_axis] == 0:
            raise ValueError(
                f"{caller}: an input needs a batch axis and at least one time step, "
                f"got shape {each.shape}"
            )
        if each.shape[:2] != tensors[0].shape[:2]:
            raise ValueError(
                f"{caller}: the inputs must agree in their first two axes, "
                f"got shapes {tensors[0].shape} and {each.shape}"
            )
    return tensors[0]


def _keep_old_at_padding(is_step: Tensor, new: Tensor, old: Tensor) -> Tensor:
    return _C.where(is_step.unsqueeze(list(range(1, new.ndim))), new, old)


def _is_unmodified(cell: BuiltInCell) -> bool:
    """Whether the cell has no hook or `forward` of its own, which would need to see each step."""
    return getattr(cell.forward, "__func__", None) is BuiltInCell.forward and (
        not cell._forward_hooks
    )


def _unroll(
    owner: Layer,
    cell: Layer,
    inputs: Nest,
    states: Nest,
    sequence_length: Tensor | None,
    time_axis: int,
    is_reverse: bool,
    keywords: dict[str, Any],
) -> tuple[Nest, Nest]:
    caller = type(owner).__name__
    first = _first_input(caller, inputs, time_axis)
    is_step = None
    if sequence_length is not None:
        is_step = _C.unbind(valid_step_mask(owner, sequence_length, first, time_axis), time_axis)
    if states is None:
        if (make_states := getattr(cell, "get_initial_states", None)) is None:
            raise TypeError(
                f"{caller}: needs 'initial_states', as {type(cell).__name__} is no RNNCellBase"
            )
        states = make_states(batch_ref=inputs, batch_dim_idx=1 - time_axis)

    step: Callable[[Nest, Nest], tuple[Nest, Nest]]
    if isinstance(cell, BuiltInCell) and not keywords and _is_unmodified(cell):
        cell._check_inputs(owner, inputs, 3)
        cell._check_states(owner, states, first.shape[1 - time_axis])
        step, slices = cell._update_states, list(_C.unbind(cell._project_inputs(inputs), time_axis))
    else:
        step = partial(cell, **keywords)
        unbound = map_cell_leaves(lambda each: iter(_C.unbind(each, time_axis)), inputs)
        slices = [map_cell_leaves(next, unbound) for _ in range(first.shape[time_axis])]

    outputs: list[Nest] = [None] * len(slices)
    for time in range(len(slices))[:: -1 if is_reverse else 1]:
        outputs[time], new = step(slices[time], states)
        if is_step is not None:
            new = map_cell_leaves(
                partial(_keep_old_at_padding, is_step[time]), new, states, caller=caller
            )
        states = new
    if all(type(each) is Tensor for each in outputs):
        return _C.stack(outputs, time_axis), states
    return map_cell_leaves(lambda *each: _C.stack(each, time_axis), *outputs, caller=caller), states


def _checked_cell(owner: Layer, argument: str, cell: Layer) -> Layer:
    if not isinstance(cell, Layer):
        raise TypeError(
            f"{type(owner).__name__}: '{argument}' must be a Layer, got {cell!r}; for PyTorch's "
            "nn.RNN, write nn.SimpleRNN"
        )
    return cell


class RNN(Layer):
    """Runs a recurrent cell over the time steps of a batch.

    `layer(inputs)` takes [batch, time, ...], and returns `(outputs, final_states)`. For the layer
    that PyTorch calls `RNN`, use `SimpleRNN`.

    Args:
        cell: A layer that maps `(inputs, states)` to `(outputs, new_states)`, usually an
            `RNNCellBase`.
        is_reverse: Whether to run from the last step to the first. The outputs keep the order of
            the inputs.
        time_major: Whether the inputs and outputs start with [time, batch] instead of
            [batch, time]. It is the opposite of PyTorch's `batch_first`, and the default layout
            differs from PyTorch's.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> outputs, h = nn.RNN(nn.GRUCell(4, 8))(gs.ones([3, 5, 4]))
        >>> outputs.shape, h.shape
        ([3, 5, 8], [3, 8])
    """

    def __init__(self, cell: Layer, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell = _checked_cell(self, "cell", cell)
        self.is_reverse = checked_flag(self, "is_reverse", is_reverse)
        self.time_major = checked_flag(self, "time_major", time_major)

    def forward(
        self,
        inputs: Nest,
        initial_states: Nest = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Nest, Nest]:
        """Runs the cell over a batch of sequences.

        Args:
            inputs: A tensor of shape [batch, time, ...], or a nest of them. `time_major` swaps the
                first two axes.
            initial_states: The cell's states before the first step. None means those of its
                `get_initial_states`.
            sequence_length: The real length of each padded sample, as an integer tensor of shape
                [batch]. Past its length, a sample's states do not change.
            **kwargs: Keyword arguments for each call of a cell.

        Returns:
            A pair of the cell's outputs, stacked along the time axis, and its final states.
        """
        axis = 0 if self.time_major else 1
        return _unroll(
            self, self.cell, inputs, initial_states, sequence_length, axis, self.is_reverse, kwargs
        )


class BiRNN(Layer):
    """Runs one cell forward and another backward over the time steps of a batch.

    `layer(inputs)` takes [batch, time, ...], and returns `(outputs, (states_fw, states_bw))`. The
    outputs of the two cells are concatenated along the last axis.

    Args:
        cell_fw: The cell that starts at the first step.
        cell_bw: The cell that starts at the last step.
        time_major: Whether the inputs and outputs start with [time, batch] instead of
            [batch, time]. It is the opposite of PyTorch's `batch_first`, and the default layout
            differs from PyTorch's.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> layer = nn.BiRNN(nn.GRUCell(4, 8), nn.GRUCell(4, 8))
        >>> outputs, (h_fw, h_bw) = layer(gs.ones([3, 5, 4]))
        >>> outputs.shape, h_bw.shape
        ([3, 5, 16], [3, 8])
    """

    def __init__(self, cell_fw: Layer, cell_bw: Layer, time_major: bool = False) -> None:
        super().__init__()
        self.cell_fw = _checked_cell(self, "cell_fw", cell_fw)
        self.cell_bw = _checked_cell(self, "cell_bw", cell_bw)
        sizes = [getattr(cell, "input_size", None) for cell in (cell_fw, cell_bw)]
        if None not in sizes and sizes[0] != sizes[1]:
            raise ValueError(f"BiRNN: the cells must have one 'input_size', got {sizes}")
        self.time_major = checked_flag(self, "time_major", time_major)

    def forward(
        self,
        inputs: Nest,
        initial_states: Sequence[Nest] | None = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Nest, tuple[Nest, Nest]]:
        """Runs both cells over a batch of sequences.

        Args:
            inputs: A tensor of shape [batch, time, ...], or a nest of them. `time_major` swaps the
                first two axes.
            initial_states: A pair with the states of `cell_fw` and of `cell_bw`. None means those
                of their `get_initial_states`.
            sequence_length: The real length of each padded sample, as an integer tensor of shape
                [batch]. Past its length, a sample's states do not change.
            **kwargs: Keyword arguments for each call of a cell.

        Returns:
            A pair of the concatenated outputs and the pair of the cells' final states.
        """
        starts = (None, None) if initial_states is None else initial_states
        if not isinstance(starts, tuple | list | Tensor) or len(starts) != 2:
            raise ValueError("BiRNN: 'initial_states' must be a pair, with each cell's states")
        axis = 0 if self.time_major else 1
        forwards, last = _unroll(
            self, self.cell_fw, inputs, starts[0], sequence_length, axis, False, kwargs
        )
        backwards, first = _unroll(
            self, self.cell_bw, inputs, starts[1], sequence_length, axis, True, kwargs
        )
        joined = map_cell_leaves(
            lambda *pair: _C.concat(pair, -1), forwards, backwards, caller="BiRNN"
        )
        return joined, (last, first)
