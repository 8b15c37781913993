"""Recurrent cells and networks, against NumPy loops over one sample at a time."""

import copy
import pickle
from collections import namedtuple

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn

KINDS = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]
CELLS = {
    "tanh": lambda: nn.SimpleRNNCell(3, 4),
    "relu": lambda: nn.SimpleRNNCell(3, 4, "relu"),
    "lstm": lambda: nn.LSTMCell(3, 4),
    "projected": lambda: nn.LSTMCell(3, 4, proj_size=2),
    "gru": lambda: nn.GRUCell(3, 4),
}
NETWORKS = {
    "tanh": nn.SimpleRNN,
    "relu": lambda *args, **settings: nn.SimpleRNN(*args, **settings, activation="relu"),
    "lstm": nn.LSTM,
    "projected": lambda *args, **settings: nn.LSTM(*args, **settings, proj_size=2),
    "gru": nn.GRU,
}
WIDTHS = {"tanh": [4], "relu": [4], "lstm": [4, 4], "projected": [2, 4], "gru": [4]}


@pytest.fixture(autouse=True)
def _in_float64(_fresh_settings):
    gs.set_default_dtype("float64")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def arrays_of(layer):
    return {key: value.numpy() for key, value in layer.state_dict().items()}


def step(kind, weights, prefix, x, states):
    w_ih, w_hh, b_ih, b_hh = (weights[prefix + each] for each in KINDS)
    from_x, from_h = x @ w_ih.T + b_ih, states[0] @ w_hh.T + b_hh
    if kind in ("tanh", "relu"):
        return [np.tanh(from_x + from_h) if kind == "tanh" else np.maximum(from_x + from_h, 0)]
    if kind == "gru":
        (xr, xz, xc), (hr, hz, hc) = np.split(from_x, 3, -1), np.split(from_h, 3, -1)
        keep = sigmoid(xz + hz)
        return [keep * states[0] + (1 - keep) * np.tanh(xc + sigmoid(xr + hr) * hc)]
    i, f, g, o = np.split(from_x + from_h, 4, -1)
    c = sigmoid(f) * states[1] + sigmoid(i) * np.tanh(g)
    h = sigmoid(o) * np.tanh(c)
    return [h @ weights[prefix + "weight_ho"] if kind == "projected" else h, c]


def network(kind, weights, cells, x, starts, lengths):
    """Two layers. Each sample is cut to its length, so there is no mask."""
    outputs = np.zeros((*x.shape[:2], len(cells) * WIDTHS[kind][0]))
    finals = [each.copy() for each in starts]
    for sample, length in enumerate(lengths):
        rows = list(x[sample, :length])
        for layer in range(2):
            found = [[] for _ in rows]
            for way, cell in enumerate(cells):
                states = [each[layer * len(cells) + way, sample] for each in finals]
                for time in range(length)[:: -1 if way else 1]:
                    new = step(kind, weights, f"{layer}.{cell}.", rows[time], states)
                    for state, value in zip(states, new, strict=True):
                        state[:] = value
                    found[time].append(new[0])
            rows = [np.concatenate(each) for each in found]
        for time, row in enumerate(rows):
            outputs[sample, time] = row
    return [outputs, *finals]


def packed(arrays):
    tensors = tuple(gs.to_tensor(each) for each in arrays)
    return tensors[0] if len(tensors) == 1 else tensors


def flat(result):
    outputs, states = result
    return [outputs, *(states if isinstance(states, tuple) else [states])]


def assert_all_close(tensors, expected):
    for tensor, values in zip(tensors, expected, strict=True):
        np.testing.assert_allclose(tensor.numpy(), np.asarray(values), atol=1e-12, strict=True)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("kind", CELLS)
def test_a_cell_follows_its_equations(rng, kind, given):
    cell, x = CELLS[kind](), rng.normal(size=(2, 3))
    states = [rng.normal(size=(2, width)) * given for width in WIDTHS[kind]]
    expected = step(kind, arrays_of(cell), "", x, states)
    result = cell(gs.to_tensor(x), packed(states) if given else None)
    assert_all_close(flat(result), [expected[0], *expected])


@pytest.mark.parametrize(
    ("direction", "time_major", "given"),
    [("forward", False, False), ("forward", True, True), ("bidirect", False, True)],
)
@pytest.mark.parametrize("kind", NETWORKS)
def test_a_network_treats_each_sample_as_if_alone(rng, kind, direction, time_major, given):
    model = NETWORKS[kind](3, 4, 2, direction, time_major)
    cells = ["cell"] if direction == "forward" else ["cell_fw", "cell_bw"]
    x, lengths = rng.normal(size=(3, 5, 3)), [2, 5, 0] if given else [5] * 3
    starts = [rng.normal(size=(2 * len(cells), 3, width)) * given for width in WIDTHS[kind]]
    expected = network(kind, arrays_of(model), cells, x, starts, lengths)
    if time_major:
        x, expected[0] = x.swapaxes(0, 1), expected[0].swapaxes(0, 1)
    extras = (packed(starts), gs.to_tensor(lengths)) if given else ()
    assert_all_close(flat(model(gs.to_tensor(x), *extras)), expected)


@pytest.mark.parametrize("kind", ["tanh", "projected", "gru"])
def test_gradients_match_finite_differences_despite_nan_padding(rng, leaf, kind):
    model, x, lengths = NETWORKS[kind](3, 4, 2, "bidirectional"), rng.normal(size=(2, 3, 3)), [3, 1]
    x[1, 1:] = np.nan
    values = {"x": x, **{key: value for key, value in arrays_of(model).items() if "." in key}}
    names = [f"start{index}" for index in range(len(WIDTHS[kind]))]
    for name, width in zip(names, WIDTHS[kind], strict=True):
        values[name] = rng.normal(size=(4, 2, width))
    tensors = {key: leaf(values[key]) for key in ["x", *names]} | model.state_dict()
    result = model(tensors["x"], [tensors[name] for name in names], gs.to_tensor(lengths))
    sum(each.sin().sum() for each in flat(result)).backward()

    def loss(at):
        starts = [at[name] for name in names]
        parts = network(kind, at, ["cell_fw", "cell_bw"], at["x"], starts, lengths)
        return sum(np.sin(each).sum() for each in parts)

    for key, value in values.items():
        nudge = 1e-6 * rng.normal(size=value.shape)
        change = (loss(values | {key: value + nudge}) - loss(values | {key: value - nudge})) / 2
        assert np.sum(tensors[key].grad.numpy() * nudge) == pytest.approx(change, abs=1e-13), key


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_second_derivatives_match_finite_differences(rng, leaf, finite_differences, kind):
    model, at = NETWORKS[kind](2, 3), rng.normal(size=(1, 3, 2))

    def penalty(x):
        (slope,) = gs.grad(model(x)[0], x, create_graph=True)
        return slope.square().sum()

    penalty(x := leaf(at)).backward()
    expected = finite_differences(lambda values: float(penalty(leaf(values))), at)
    np.testing.assert_allclose(x.grad.numpy(), expected, atol=1e-8)


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_a_hook_sees_each_step_and_changes_no_result(kind):
    loop, x, seen = nn.RNN(CELLS[kind](), is_reverse=True), gs.randn([2, 4, 3]), []
    lengths = gs.to_tensor([2, 4], "int32")
    expected = flat(loop(x, None, lengths))
    loop.cell.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    assert_all_close(flat(loop(x, None, lengths)), expected)
    assert_all_close(seen, x.unbind(1)[::-1])


def test_a_subclass_of_a_built_in_cell_has_its_forward_called():
    class Silent(nn.GRUCell):
        def forward(self, inputs, states=None):
            outputs, states = super().forward(inputs, states)
            return outputs * 0, states

    outputs, final = nn.RNN(Silent(3, 4))(gs.randn([2, 3, 3]))
    assert not outputs.numpy().any() and final.numpy().all()


def test_the_inputs_of_all_steps_take_one_product(monkeypatch):
    shapes, linear = [], gs._C.linear
    monkeypatch.setattr(
        gs._C, "linear", lambda x, *rest: shapes.append(x.shape) or linear(x, *rest)
    )
    nn.LSTM(3, 4)(gs.randn([2, 7, 3]))
    assert shapes == [[2, 7, 3]]


Totals = namedtuple("Totals", "sum count")


class Summing(nn.RNNCellBase):
    state_shape = Totals([2], [-1, 1, 1])
    state_dtype = ("float64", "int64")

    def forward(self, inputs, states, gain=1):
        total = states.sum + gain * inputs["x"] * inputs["weight"].unsqueeze(1)
        return {"total": total}, Totals(total, states.count + 1)


def test_a_custom_cell_may_nest_its_values_and_take_keywords(rng):
    x, weight = rng.normal(size=(2, 3, 2)), rng.normal(size=(2, 3))
    inputs = {"x": gs.to_tensor(x), "weight": gs.to_tensor(weight)}
    outputs, (last, first) = nn.BiRNN(Summing(), Summing())(inputs, gain=3)
    terms = 3 * x * weight[..., None]
    expected = np.concatenate([terms.cumsum(1), terms[:, ::-1].cumsum(1)[:, ::-1]], -1)
    assert_all_close([outputs["total"], last.sum, first.sum], [expected, *[terms.sum(1)] * 2])
    _, final = nn.RNN(Summing())(inputs, sequence_length=gs.to_tensor([1, 3]))
    assert final.count.tolist() == [[[1]], [[3]]] and final.count.dtype == gs.int64


def test_initial_states_take_a_shape_a_dtype_a_value_and_a_batch_axis():
    cell, like = nn.LSTMCell(3, 4).astype("float32"), gs.zeros([5, 2, 3])
    h, c = cell.get_initial_states(like, batch_dim_idx=1)
    assert (h.shape, c.shape, c.dtype, c.place) == ([2, 4], [2, 4], gs.float32, like.place)
    assert cell.get_initial_states(like[:1], [2], "int32", 7).tolist() == [[7, 7]]
    with pytest.raises(NotImplementedError, match="must define state_shape"):
        nn.RNNCellBase().get_initial_states(like)


def test_dropout_acts_between_layers_and_only_in_training():
    model, x = nn.GRU(3, 4, 2, dropout=1.0), gs.randn([2, 5, 3])
    outputs, final = model(x)
    below, state = model[0](x)
    assert_all_close([outputs, final[0]], [model[1](below * 0)[0], state])
    assert_all_close([model.eval()(x)[0]], [model[1](below)[0]])


def test_every_parameter_starts_uniform_within_the_inverse_root_of_the_width():
    for parameter in nn.LSTMCell(8, 100, proj_size=8).parameters():
        values = parameter.numpy()
        assert np.abs(values).max() <= 0.1 and values.std() == pytest.approx(0.1 / 3**0.5, rel=0.1)


def test_attrs_reach_their_parameters_and_false_freezes_a_stand_in():
    model = nn.GRU(3, 4, 2, weight_hh_attr=nn.initializer.Constant(2), bias_ih_attr=False)
    cell = model[1].cell
    assert (model.weight_hh_l1.numpy() == 2).all() and model.bias_hh_l1 is cell.bias_hh
    assert cell.bias_ih.stop_gradient and not cell.bias_ih.numpy().any()
    assert not hasattr(model, "bias_ih_l0")


def test_the_keys_are_paddles_with_two_names_for_each_parameter():
    model = nn.LSTM(3, 4, 2, "bidirect")
    state = model.state_dict()
    short = [f"{kind}_l{n}{way}" for n in "01" for way in ("", "_reverse") for kind in KINDS]
    long = [f"{n}.cell_{way}.{kind}" for n in "01" for way in ("fw", "bw") for kind in KINDS]
    assert list(state) == short + long and list(dict(model.named_parameters())) == short
    assert all(state[a] is state[b] for a, b in zip(short, long, strict=True))


def test_the_flat_names_are_shifted_by_a_projection_as_in_paddle():
    state = nn.LSTM(3, 4, 2, proj_size=2).state_dict()
    assert [state[f"{kind}_l1"].shape for kind in KINDS] == [[4, 2], [16, 2], [16, 2], [16]]
    assert state["weight_ih_l1"] is state["0.cell.weight_ho"]


def test_replacing_a_parameter_under_one_of_its_names_is_reported():
    model, x = nn.GRU(3, 4), gs.randn([1, 2, 3])
    model.weight_ih_l0 = nn.Parameter(gs.zeros([12, 3]))
    with pytest.raises(RuntimeError, match="'weight_ih_l0' and its cell's 'weight_ih'"):
        model(x)
    model[0].cell.weight_ih = model.weight_ih_l0
    assert_all_close([model(x)[0]], [model(x * 2)[0]])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_weights_of_its_own(duplicate):
    model, x = nn.LSTM(3, 4, 2), gs.randn([1, 2, 3])
    twin, expected = duplicate(model), flat(model(x))
    model.weight_ih_l0.set_value(gs.zeros([16, 3]))
    assert_all_close(flat(twin(x)), expected)


def test_it_trains_under_auto_cast():
    model, x = nn.LSTM(3, 4, 2).astype("float32"), gs.randn([2, 4, 3], "float32")
    with gs.amp.auto_cast(dtype="bfloat16"):
        outputs, _ = model(x, sequence_length=gs.to_tensor([4, 4]))
    outputs.sum().backward()
    np.testing.assert_allclose(outputs.astype("float32").numpy(), model(x)[0].numpy(), atol=0.02)
    assert all(each.grad.numpy().any() for each in model.parameters())


def test_an_empty_batch_gives_empty_results():
    outputs, final = nn.GRU(3, 4, direction="bidirect")(gs.zeros([0, 2, 3]))
    assert (outputs.shape, final.shape) == ([0, 2, 8], [2, 0, 4])


def run(layer=nn.LSTM, shape=(2, 5, 3), states=None, lengths=None):
    return layer(3, 4)(gs.zeros(shape), states, None if lengths is None else gs.to_tensor(lengths))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.LSTM(3, 0), ValueError, "LSTM: 'hidden_size' must be positive, got 0"),
        (lambda: nn.GRU(3, 4, 0), ValueError, "GRU: 'num_layers'"),
        (lambda: nn.GRU(3, 4, direction="backward"), ValueError, "'direction' .* got 'backward'"),
        (lambda: nn.GRU(3, 4, dropout=1.5), ValueError, "'dropout' must be from 0 to 1"),
        (lambda: nn.GRU(3, 4, 1, "forward", "yes"), TypeError, "'time_major' must be a bool"),
        (lambda: nn.SimpleRNN(3, 4, activation="gelu"), ValueError, "'activation'"),
        (lambda: nn.LSTMCell(3, 4, proj_size=4), ValueError, "'proj_size'"),
        (lambda: nn.RNN(nn.GRUCell), TypeError, "'cell' must be a Layer"),
        (lambda: nn.BiRNN(nn.GRUCell(3, 4), nn.GRUCell(2, 4)), ValueError, r"\[3, 2\]"),
        (lambda: run(shape=(2, 3)), ValueError, "LSTM: the input must have 3 axes"),
        (lambda: run(shape=(2, 5, 4)), ValueError, "'input_size' 3"),
        (lambda: run(shape=(2, 0, 3)), ValueError, "at least one time step"),
        (lambda: run(states=gs.zeros([1, 2, 4])), TypeError, r"a pair of tensors \(h, c\)"),
        (lambda: run(nn.GRU, states=gs.zeros([2, 4])), ValueError, r"\[1, 2, 4\], got \[2, 4\]"),
        (lambda: run(lengths=[1, 6]), ValueError, "from 0 to the number of steps, 5, got 6"),
        (lambda: run(lengths=[-1, 2]), ValueError, "got -1"),
        (lambda: run(lengths=[1]), ValueError, r"the shape \[2\], got \[1\]"),
        (lambda: run(lengths=[1.0, 2.0]), TypeError, "must hold integers"),
        (lambda: nn.GRUCell(3, 4)(gs.zeros([2, 3]), gs.zeros([3, 4])), ValueError, r"\[2, 4\]"),
        (lambda: nn.LSTMCell(3, 4)(gs.zeros([2, 3]), gs.zeros([2, 4])), TypeError, "a pair"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("kind", [nn.SimpleRNN, nn.LSTM, nn.GRU])
def test_a_weight_gradient_of_many_steps_is_that_of_each_step_added_up(kind):
    """With `create_graph` each step's product is computed alone, and without it they are joined."""
    layer = kind(3, 20).astype("float64")
    loss = layer(gs.randn([17, 60, 3], "float64"))[0].square().sum()
    stepwise = gs.grad(loss, layer.parameters(), create_graph=True)
    loss.backward()
    for parameter, expected in zip(layer.parameters(), stepwise, strict=True):
        np.testing.assert_allclose(parameter.grad.numpy(), expected.numpy(), 1e-9, 1e-10)
