"""Recurrent cells: the layers that make one time step."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial

from .. import _C
from .._argument_checks import checked_choice
from .._C import Tensor
from .._nesting import (
    Nest,
    is_list_tuple_or_mapping,
    leaves_of,
    map_leaves,
    rebuild_with_plain_dicts,
)
from ._arguments import check_rank, checked_integer, positive_int
from ._layer import Layer
from ._param_attr import Attr, ParamAttr
from ._parameter import Parameter
from .initializer import Constant, Uniform

# The inputs, outputs and states of a cell are tensors in any nesting of tuples, lists and mappings.
cell_leaves = partial(leaves_of, is_container=is_list_tuple_or_mapping)
map_cell_leaves = partial(
    map_leaves, is_container=is_list_tuple_or_mapping, rebuild=rebuild_with_plain_dicts
)


def _holds_shapes(nest: Nest) -> bool:
    """Whether it is a container of shapes, as opposed to one shape, which is a sequence of ints."""
    if isinstance(nest, tuple | list):
        return not all(hasattr(each, "__index__") for each in nest)
    return isinstance(nest, Mapping)


class RNNCellBase(Layer):
    """The base class of recurrent cells, each of which computes one time step.

    A subclass defines `state_shape`, and a method `forward(inputs, states)` that returns
    `(outputs, new_states)`. `RNN` and `BiRNN` then run it over a sequence.

    Args:
        name_scope: The start of `full_name()`, as for `Layer`.
        dtype: The dtype of the parameters. None means the default dtype.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> class Total(nn.RNNCellBase):
        ...     state_shape = [1]
        ...     def forward(self, inputs, states):
        ...         return states + inputs, states + inputs
        >>> outputs, final = nn.RNN(Total())(gs.ones([1, 3, 1]))
        >>> outputs.tolist()
        [[[1.0], [2.0], [3.0]]]
    """

    @property
    def state_shape(self) -> Nest:
        """The shape of each state without the batch axis, nested as the states are."""
        raise NotImplementedError(f"{type(self).__name__} must define state_shape")

    @property
    def state_dtype(self) -> Nest:
        """One dtype, or one for each state. None stands for that of the inputs."""
        return None

    def get_initial_states(
        self,
        batch_ref: Nest,
        shape: Nest = None,
        dtype: Nest = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Nest:
        """Makes the states for the first time step of a batch.

        Args:
            batch_ref: A tensor, or a nest of tensors, whose first one gives the batch size and the
                device.
            shape: The shape of each state without the batch axis. None means `state_shape`.
            dtype: One dtype, or one for each state. None means `state_dtype`.
            init_value: The value that fills the states.
            batch_dim_idx: The batch axis of `batch_ref`.

        Returns:
            Tensors of shape [batch, *shape], nested as `shape` is.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> h, c = nn.LSTMCell(4, 8).get_initial_states(gs.ones([2, 4]))
            >>> h.shape, c.shape
            ([2, 8], [2, 8])
        """
        caller = "get_initial_states"
        like = next(cell_leaves(batch_ref), None)
        if not isinstance(like, Tensor):
            raise TypeError(f"{caller}: 'batch_ref' must hold a tensor, got {type(like).__name__}")
        if not -like.ndim <= batch_dim_idx < like.ndim:
            raise IndexError(
                f"{caller}: 'batch_dim_idx' {batch_dim_idx} is out of range for shape {like.shape}"
            )

        def filled(sizes: Sequence[int], kind: _C._DTypeLike | None) -> Tensor:
            if not isinstance(sizes, tuple | list):
                raise TypeError(f"{caller}: a shape must be a list of ints, got {sizes!r}")
            if kind is None and "float" in like.dtype.name:
                kind = like.dtype
            rest = sizes[1:] if sizes and sizes[0] == -1 else sizes
            return _C.full([like.shape[batch_dim_idx], *rest], init_value, kind).to(like.place)

        shapes = self.state_shape if shape is None else shape
        dtypes = self.state_dtype if dtype is None else dtype
        if len(kinds := list(cell_leaves(dtypes))) == 1:
            dtypes = map_cell_leaves(lambda _: kinds[0], shapes, is_container=_holds_shapes)
        return map_cell_leaves(filled, shapes, dtypes, is_container=_holds_shapes, caller=caller)


class BuiltInCell(RNNCellBase):
    """The base of the built-in cells.

    A step is `_project_inputs` followed by `_update_states`, so that a loop can project the inputs
    of all time steps at once.
    """

    def __init__(
        self, input_size: int, hidden_size: int, gates: int, attrs: Sequence[Attr], proj_size: int
    ) -> None:
        super().__init__()
        self.input_size = positive_int(self, "input_size", input_size)
        self.hidden_size = positive_int(self, "hidden_size", hidden_size)
        if not 0 <= checked_integer(self, "proj_size", proj_size) < hidden_size:
            raise ValueError(
                f"{type(self).__name__}: 'proj_size' must be at least 0 and less than "
                f"'hidden_size', which is {hidden_size}, got {proj_size}"
            )
        rows = gates * hidden_size
        self.weight_ih = self._make([rows, input_size], attrs[0])
        self.weight_hh = self._make([rows, proj_size or hidden_size], attrs[1])
        self.bias_ih = self._make([rows], attrs[2])
        self.bias_hh = self._make([rows], attrs[3])

    def _make(self, shape: Sequence[int], attr: Attr) -> Parameter:
        is_bias = len(shape) == 1
        if attr is False:
            # Paddle keeps a frozen stand-in, which its state dicts hold.
            attr = ParamAttr(initializer=Constant(0.0 if is_bias else 1.0), trainable=False)
        bound = 1 / math.sqrt(self.hidden_size)
        given = None if attr is True else attr
        return self.create_parameter(shape, given, None, is_bias, Uniform(-bound, bound))

    @property
    def state_shape(self) -> Nest:
        """The shape of the state `h`, without the batch axis."""
        return (self.hidden_size,)

    @property
    def state_dtype(self) -> Nest:
        """The dtype of the states, which is that of the weights."""
        return self.weight_hh.dtype

    def _project_inputs(self, inputs: Tensor) -> Tensor:
        """The part of the gates that does not depend on the states, for any leading axes."""
        return _C.linear(inputs, self.weight_ih.T, self.bias_ih + self.bias_hh)

    def _update_states(self, projected: Tensor, states: Nest) -> tuple[Tensor, Nest]:
        raise NotImplementedError

    def _check_inputs(self, caller: Layer, inputs: Tensor, rank: int) -> None:
        check_rank(caller, inputs, [rank])
        if inputs.shape[-1] != self.input_size:
            raise ValueError(
                f"{type(caller).__name__}: the input's last axis must have 'input_size' "
                f"{self.input_size}, got shape {inputs.shape}"
            )

    def _check_states(self, caller: Layer, states: Nest, batch: int) -> None:
        prefix = f"{type(caller).__name__}: the states"
        shapes = self.state_shape
        if not _holds_shapes(shapes):
            shapes, states = [shapes], [states]
        elif not isinstance(states, tuple | list) or len(states) != len(shapes):
            raise TypeError(f"{prefix} must be a pair (h, c), got {type(states).__name__}")
        for (width,), state in zip(shapes, states, strict=True):
            if not isinstance(state, Tensor):
                raise TypeError(f"{prefix} must be tensors, got {type(state).__name__}")
            if state.shape not in ([batch, width], [1, width]):
                raise ValueError(f"{prefix} need the shape {[batch, width]}, got {state.shape}")

    def forward(self, inputs: Tensor, states: Nest = None) -> tuple[Tensor, Nest]:
        """Computes one time step.

        Args:
            inputs: A tensor of shape [batch, input_size].
            states: The tensor `h`, or for an LSTM the pair `(h, c)`. None means zeros.

        Returns:
            A pair of the output, which is the new `h`, and the new states.
        """
        self._check_inputs(self, inputs, 2)
        if states is None:
            states = self.get_initial_states(inputs)
        self._check_states(self, states, inputs.shape[0])
        return self._update_states(self._project_inputs(inputs), states)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


class SimpleRNNCell(BuiltInCell):
    """One time step of an Elman network. PyTorch calls it `RNNCell`.

    `cell(x, h)` takes [batch, input_size] and [batch, hidden_size], and returns `(h, h)`, where
    PyTorch returns only `h`:

        h = activation(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh)

    `weight_ih` has the shape [hidden_size, input_size], `weight_hh` [hidden_size, hidden_size], and
    the biases [hidden_size]. All start uniform within `1 / sqrt(hidden_size)` of zero.

    Args:
        input_size: The number of features of each input step.
        hidden_size: The number of features of the hidden state.
        activation: `"tanh"` or `"relu"`. PyTorch calls it `nonlinearity`.
        weight_ih_attr: A `gs.ParamAttr` or an initializer for `weight_ih`. False gives frozen ones.
        weight_hh_attr: The same for `weight_hh`.
        bias_ih_attr: A `gs.ParamAttr` or an initializer for `bias_ih`. False gives frozen zeros.
        bias_hh_attr: The same for `bias_hh`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> output, h = nn.SimpleRNNCell(4, 8)(gs.ones([2, 4]))
        >>> h.shape
        [2, 8]
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: Attr = None,
        weight_hh_attr: Attr = None,
        bias_ih_attr: Attr = None,
        bias_hh_attr: Attr = None,
        name: str | None = None,
    ) -> None:
        checked_choice(self, "activation", activation, "tanh", "relu")
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, 1, attrs, 0)
        self.activation = activation

    def _update_states(self, projected: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        total = _C._shared_linear(states, self.weight_hh, projected)
        hidden = _C.tanh(total) if self.activation == "tanh" else _C.relu(total)
        return hidden, hidden

    def extra_repr(self) -> str:
        return super().extra_repr() + ", activation=relu" * (self.activation == "relu")


class LSTMCell(BuiltInCell):
    """One time step of a long short-term memory network.

    `cell(x, (h, c))` takes [batch, input_size] and states of shape [batch, hidden_size]. It returns
    `(h, (h, c))`, where PyTorch returns only `(h, c)`:

        i, f, g, o = split(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh, 4)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    The weights and biases have `4 * hidden_size` rows, and each weight has a column for each
    feature that it multiplies. All start uniform within `1 / sqrt(hidden_size)` of zero.

    Args:
        input_size: The number of features of each input step.
        hidden_size: The number of features of the hidden state.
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
        >>> cell = nn.LSTMCell(4, 8)
        >>> output, (h, c) = cell(gs.ones([2, 4]))
        >>> c.shape, cell.weight_ih.shape
        ([2, 8], [32, 4])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Attr = None,
        weight_hh_attr: Attr = None,
        bias_ih_attr: Attr = None,
        bias_hh_attr: Attr = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, 4, attrs, proj_size)
        self.proj_size = proj_size
        if proj_size:
            self.weight_ho = self._make([hidden_size, proj_size], weight_hh_attr)

    @property
    def state_shape(self) -> Nest:
        """The shapes of the states `h` and `c`, without the batch axis."""
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)

    def _update_states(self, projected: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, Nest]:
        hidden, cell = states
        i, f, g, o = _C.chunk(_C._shared_linear(hidden, self.weight_hh, projected), 4, 1)
        hidden, cell = _C._lstm_gates(i, f, g, o, cell)
        if self.proj_size:
            hidden = _C.matmul(hidden, self.weight_ho)
        return hidden, (hidden, cell)


class GRUCell(BuiltInCell):
    """One time step of a gated recurrent unit.

    `cell(x, h)` takes [batch, input_size] and [batch, hidden_size], and returns `(h, h)`, where
    PyTorch returns only `h`:

        xr, xz, xn = split(x @ weight_ih.T + bias_ih, 3)
        hr, hz, hn = split(h @ weight_hh.T + bias_hh, 3)
        r, z = sigmoid(xr + hr), sigmoid(xz + hz)
        h = z * h + (1 - z) * tanh(xn + r * hn)

    The weights and biases have `3 * hidden_size` rows, and each weight has a column for each
    feature that it multiplies. All start uniform within `1 / sqrt(hidden_size)` of zero.

    Args:
        input_size: The number of features of each input step.
        hidden_size: The number of features of the hidden state.
        weight_ih_attr: A `gs.ParamAttr` or an initializer for `weight_ih`. False gives frozen ones.
        weight_hh_attr: The same for `weight_hh`.
        bias_ih_attr: A `gs.ParamAttr` or an initializer for `bias_ih`. False gives frozen zeros.
        bias_hh_attr: The same for `bias_hh`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> cell = nn.GRUCell(4, 8)
        >>> output, h = cell(gs.ones([2, 4]))
        >>> h.shape, cell.weight_ih.shape
        ([2, 8], [24, 4])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Attr = None,
        weight_hh_attr: Attr = None,
        bias_ih_attr: Attr = None,
        bias_hh_attr: Attr = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, 3, attrs, 0)

    def _project_inputs(self, inputs: Tensor) -> Tensor:
        return _C.linear(inputs, self.weight_ih.T, self.bias_ih)

    def _update_states(self, projected: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        xr, xz, xc = _C.chunk(projected, 3, 1)
        hr, hz, hc = _C.chunk(_C._shared_linear(states, self.weight_hh, self.bias_hh), 3, 1)
        hidden = _C._gru_gates(xr, xz, xc, hr, hz, hc, states)
        return hidden, hidden
