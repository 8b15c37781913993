"""Building programs in static mode, and running them."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from devices import DEVICE

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import nn, static

pytestmark = pytest.mark.usefixtures("static_mode")


def run(fetch_list=None, program=None, **feed):
    return static.Executor().run(program, feed, fetch_list)


def start():
    run(program=static.default_startup_program())


@pytest.fixture
def eager():
    """Calls a function outside static mode."""

    def call(function):
        gs.disable_static()
        try:
            return function()
        finally:
            gs.enable_static()

    return call


def network():
    gs.seed(1)
    layers = [nn.Embedding(9, 4, padding_idx=0), nn.Flatten(), nn.Linear(8, 6), nn.BatchNorm1D(6)]
    return nn.Sequential(*layers, nn.Dropout(0.2), nn.Linear(6, 3))


def batches():
    random = np.random.default_rng(0)
    return [(random.integers(0, 9, (n, 2)), random.integers(0, 3, n)) for n in (4, 7, 3, 4, 5)]


def decay():
    return gs.optimizer.lr.ExponentialDecay(0.1, 0.5)


OPTIMIZERS = {
    "SGD": lambda **given: gs.optimizer.SGD(
        decay(), weight_decay=gs.regularizer.L1Decay(0.1), **given
    ),
    "Momentum": lambda **given: gs.optimizer.Momentum(0.1, rescale_grad=0.5, **given),
    "Adam": lambda **given: gs.optimizer.Adam(
        decay(), grad_clip=nn.ClipGradByGlobalNorm(0.1), **given
    ),
    "amsgrad": lambda **given: gs.optimizer.Adam(0.1, amsgrad=True, **given),
    "AdamW": lambda **given: gs.optimizer.AdamW(decay(), lr_ratio=lambda p: p.ndim, **given),
    "RMSProp": lambda **given: gs.optimizer.RMSProp(0.1, centered=True, **given),
    "Adagrad": lambda **given: gs.optimizer.Adagrad(0.1, initial_accumulator_value=0.5, **given),
}


@pytest.mark.parametrize(
    ("kind", "narrow"),
    [*((kind, False) for kind in OPTIMIZERS), ("Adam", True), ("Momentum", True)],
)
def test_training_equals_eager_training_bit_for_bit(kind, narrow, eager):
    def parts():
        model = network()
        optimizer = OPTIMIZERS[kind](
            parameters=model.parameters() if narrow or gs.in_dynamic_mode() else None
        )
        if narrow:
            gs.amp.decorate(model, optimizer, level="O2", dtype="bfloat16")
        return model, optimizer

    def loss_of(model, ids, labels):
        with gs.amp.auto_cast(narrow, level="O2", dtype="bfloat16"):
            return F.cross_entropy(model(ids), labels)

    def train(model, optimizer, step):
        losses = []
        for batch in batches():
            losses.append(step(*batch))
            getattr(optimizer._learning_rate, "step", list)()
        tensors = [*model.state_dict().values(), *optimizer.state_dict().values()]
        return losses, [each.tolist() for each in tensors if isinstance(each, gs.Tensor)]

    def eagerly():
        model, optimizer = parts()

        def step(ids, labels):
            loss = loss_of(model, gs.to_tensor(ids), gs.to_tensor(labels))
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            return loss.item()

        return train(model, optimizer, step)

    model, optimizer = parts()
    loss = loss_of(model, static.data("ids", [None, 2], "int64"), static.data("y", [-1], "int64"))
    optimizer.minimize(loss)
    start()
    found = train(model, optimizer, lambda ids, y: run(loss, ids=ids, y=y)[0].item())
    assert found == eager(eagerly)


def test_the_test_program_neither_trains_nor_drops(static_mode, eager):
    model = network()
    logits = model(static.data("ids", [None, 2], "int64"))
    loss = F.cross_entropy(logits, static.data("y", [None], "int64"))
    gs.optimizer.Adam(0.1).minimize(loss)
    main = static_mode[0]
    test = main.clone(for_test=True)
    assert main.clone().op_names() == main.op_names() and test.num_ops() < main.num_ops()
    start()
    ids, y = batches()[0]
    run(ids=ids, y=y)
    before = {name: each.tolist() for name, each in main.state_dict().items()}
    expected = eager(lambda: model.eval()(gs.to_tensor(ids)))
    np.testing.assert_array_equal(run(logits, test, ids=ids)[0], expected)
    assert {name: each.tolist() for name, each in main.state_dict().items()} == before
    assert not test.state_dict("opt") and list(test.state_dict()) == list(main.state_dict("param"))
    for program, fetch in ((test, loss), (main, logits)):
        with pytest.raises(ValueError, match="needs a value for 'y'"):
            run(fetch, program, ids=ids)


def test_a_clone_goes_its_own_way(static_mode):
    doubled = static.data("x", [None]) * 2
    copy = static_mode[0].clone()
    with static.program_guard(copy):
        mean = doubled.sum() / doubled.shape[0]
    assert run([mean], copy, x=[1, 2, 6]) == [6]
    with pytest.raises(ValueError, match="does not compute"):
        run([mean], x=[1])
    with pytest.raises(RuntimeError, match="variable of another program"):
        mean + 1


def test_variables_are_fetched_as_tensors_or_by_name():
    x = static.data("x", [None, 2])
    weight = static.create_parameter(
        [2], "float32", "w", default_initializer=nn.initializer.Constant(3)
    )
    loss = (x * weight).sum()
    name = (x + 1).name
    _, pairs = gs.optimizer.SGD(1.0).minimize(loss)
    start()
    found = run([loss, name, "w@GRAD", pairs[0][1], "w", "x"], x=[[1, 2]])
    assert [each.tolist() for each in found] == [9, [[2, 3]], [1, 2], [1, 2], [2, 1], [[1, 2]]]
    (tensor,) = static.Executor().run(feed={"x": [[0, 0]]}, fetch_list=weight, return_numpy=False)
    assert tensor is not weight and tensor.tolist() == [2, 1] and weight.grad is None


def test_gradients_of_an_input_can_be_taken_twice():
    x = static.data("x", [None])
    x.stop_gradient = False
    first = static.gradients((x**3).sum(), x)[0]
    second = static.gradients(first.sum(), [x])[0]
    assert [each.tolist() for each in run([first, second], x=[1, 2, 3])] == [
        [3, 12, 27],
        [6, 12, 18],
    ]


@pytest.mark.parametrize("index", [0, slice(1, None), [0, 2], np.array([True, False, True])])
@pytest.mark.parametrize("target", ["int32", "bool", "float16", "float64"])
@pytest.mark.parametrize("source", ["float32", "int64", "bfloat16"])
def test_assignment_with_mixed_dtypes_is_as_in_eager_mode(index, target, source, eager):
    def function(value):
        x = gs.zeros([3], target)
        x[index] = value
        return x

    value = eager(lambda: gs.to_tensor([-2.9]).astype(source))
    result = function(static.data("value", [1], source))
    for _ in range(2):
        expected = eager(lambda: function(value))
        np.testing.assert_array_equal(run(result, value=value)[0], expected, strict=True)


def test_a_feed_is_not_written_to():
    result = static.data("x", [2]).add_(1)
    fed = np.zeros(2, "float32")
    assert run(result, x=fed)[0].tolist() == [1, 1] and not fed.any()


def test_building_changes_no_state_and_draws_no_numbers():
    count = static.create_global_var([1], 5, "int64", persistable=True, name="count")
    before = gs.get_rng_state()
    count.add_(1)
    noise = gs.rand([2])
    assert gs.get_rng_state() == before
    for read in (lambda: float(count), lambda: count[0].tolist(), nn.Linear(1, 1).bias.item):
        with pytest.raises(RuntimeError, match="until the startup program has run"):
            read()
    start()
    assert count.item() == 5
    first, second = run([count, noise]), run([count, noise])
    assert (first[0], second[0]) == (6, 7) and first[1].tolist() != second[1].tolist()
    start()
    assert count.item() == 5


def test_each_scope_has_values_of_its_own(static_mode):
    main, startup = static_mode
    layer = nn.Linear(1, 1, nn.initializer.Constant(2), bias_attr=False)
    y = layer(static.data("x", [1]))
    executor, other = static.Executor(DEVICE), static.Scope()
    assert str(executor.get_place()) == f"Place({DEVICE})"
    with pytest.raises(ValueError, match=r"no 'linear_0\.w_0'; run the startup program"):
        run(y, x=[1])
    executor.run(startup)
    executor.run(startup, scope=other)
    layer.weight.set_value(np.float32([[3]]))
    layer.weight.set_value(np.float32([[4]]), other)
    assert run(y, x=[1]) == [3] and executor.run(main, {"x": [1]}, [y], scope=other) == [4]
    with static.scope_guard(other):
        assert static.global_scope() is other and layer.weight.get_value().item() == 4
        layer.weight.set_value(np.float32([[5]]))
        assert run(y, x=[1]) == [5]
        other.find_var(layer.weight.name).get_tensor().set(np.float32([[6]]), gs.CPUPlace())
    assert np.array(other.find_var("linear_0.w_0").get_tensor()) == 6 and layer.weight.item() == 3
    assert other.find_var("none") is None and main.num_ops() == 1


def test_list_vars_tells_inputs_parameters_and_the_optimizers_tensors_apart(static_mode):
    loss = nn.Linear(2, 1)(static.data("x", [None, 2])).sum()
    gs.optimizer.Momentum().minimize(loss)
    variables = static_mode[0].list_vars()
    kept = [each.name for each in variables if each.persistable]
    names = ["linear_0.w_0", "linear_0.b_0"]
    assert kept == [*names, "learning_rate_0", *(f"{name}_velocity_0" for name in names)]
    assert [each.name for each in static_mode[0].all_parameters()] == names
    assert variables[0].name == "x" and any(each is loss for each in variables)


def test_a_program_prints_its_ops(static_mode):
    x = static.data("x", [None, 2])
    F.softmax(x.reshape([x.shape[0], 1, 2]), axis=-1)
    assert str(static_mode[0]).splitlines() == [
        "input x: float32[?, 2]",
        "%1, %2 = sizes(x)",
        "%3 = reshape(x, shape=[%1, 1, 2])",
        "%4 = softmax(%3, axis=-1, dtype=None)",
    ]


@pytest.mark.parametrize(
    "read", [bool, float, int, np.array, gs.tolist, gs.to_dlpack, lambda x: f"{x:.2f}"]
)
def test_a_variable_has_no_values_to_read(read, eager):
    total = static.data("x", [None]).sum()
    for attempt in (lambda: read(total), lambda: eager(lambda: read(total))):
        with pytest.raises(RuntimeError, match="no values until its program runs"):
            attempt()
    assert repr(total).startswith("Variable(")


EAGER_USES = {
    "op": lambda v: v * 2,
    "method": lambda v: v.sum(),
    "second argument": lambda v: gs.ones([2]) @ v,
    "list": lambda v: gs.concat([v, v]),
    "layer": lambda v: nn.Linear(2, 1)(v),
    "item": lambda v: v[0],
    "transpose": lambda v: v.T,
    "index": lambda v: gs.ones([2])[v],
    "assigned value": lambda v: gs.ones([2]).__setitem__(slice(None), v),
    "write": lambda v: v.__iadd__(1),
    "in-place method": lambda v: v.zero_(),
    "backward": lambda v: v.backward(),
    "grad": lambda v: gs.grad(v, v),
    "in-place function": F.relu_,
    "data": lambda v: v.data,
    "count": lambda v: v.numel(),
    "length": len,
}


@pytest.mark.parametrize("use", EAGER_USES)
def test_a_variable_raises_in_eager_mode(use, eager):
    x = static.data("x", [None])
    for variable in (x, x * static.create_parameter([1], "float32")):
        with pytest.raises(RuntimeError, match="no values until its program runs"):
            eager(partial(EAGER_USES[use], variable))


def test_a_variable_raises_on_another_thread_and_shows_its_open_sizes(eager):
    x = static.data("x", [None, 3])
    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="no values"):
        pool.submit(gs.sin, x + 1).result()
    assert eager(lambda: x.shape) == [-1, 3]


def test_a_parameters_hook_runs_or_raises(static_mode, eager):
    weight = static.create_parameter([1], "float32", "w", is_bias=True)
    handle = eager(lambda: weight.register_hook(lambda gradient: gradient * 5))
    gs.optimizer.SGD(1.0).minimize(weight * 1)
    start()
    assert run(weight) == [-5]
    with static.scope_guard(static.Scope()):
        start()
        with pytest.raises(RuntimeError, match="'w' has a gradient hook"):
            run(weight)
        handle.remove()
        assert run(weight) == [-1]


def test_a_hook_on_a_constant_raises(eager, leaf):
    constant = eager(lambda: leaf([1.0], "float32"))
    eager(lambda: constant.register_hook(lambda gradient: gradient * 5))
    with pytest.raises(RuntimeError, match="a gradient hook"):
        static.data("x", [1]) * constant


def test_a_layer_may_take_variables_and_keep_views_as_it_is_made():
    class Keeping(nn.Layer):
        def __init__(self, given):
            super().__init__()
            self.weight = nn.Parameter(gs.to_tensor([[1.0, 2.0]]))
            self.doubled, self.last, self.derived = given * 2, self.weight.T[1], self.weight * 2

    layer = Keeping(static.data("x", [1]))
    loss = (layer.doubled * layer.last).sum()
    with pytest.raises(RuntimeError, match="history is from outside the program"):
        layer.derived + 1
    gs.optimizer.SGD(1.0).minimize(loss)
    start()
    assert [run(loss, x=[3])[0] for _ in range(2)] == [12, -24]


def test_weight_norm_trains_its_two_parts():
    layer = nn.utils.weight_norm(nn.Linear(2, 1))
    _, pairs = gs.optimizer.SGD().minimize(layer(static.data("x", [2])))
    assert {id(each) for each, _ in pairs} == set(map(id, layer.parameters()))


def test_a_name_is_one_variable_and_takes_the_last_first_value():
    for value in (1, 2):
        with gs.utils.unique_name.guard(), static.program_guard(main := static.Program()):
            y = nn.Linear(1, 1, nn.initializer.Constant(value))(static.data("x", [1]))
        start()
        assert run(y, main, x=[1]) == [value]


def test_a_layers_state_goes_to_the_scope_in_use():
    y = (layer := nn.Linear(1, 1, bias_attr=False))(static.data("x", [1]))
    with static.scope_guard(static.Scope()):
        start()
        layer.set_state_dict({"weight": np.float32([[7]])})
        assert run(y, x=[1]) == [7]


def test_a_backward_pass_leaves_no_gradient_of_its_samples():
    with static.program_guard(static.Program()):
        (layer := nn.Linear(1, 1))(static.data("x", [1])).backward()
    assert layer.weight.grad is None


def test_a_test_program_keeps_a_batch_norm_that_never_uses_its_statistics(static_mode):
    y = nn.BatchNorm1D(1, epsilon=0, use_global_stats=False)(static.data("x", [None, 1]))
    start()
    assert run(y, static_mode[0].clone(for_test=True), x=[[1], [5]])[0].tolist() == [[-1], [1]]


def test_a_restored_rate_is_the_optimizers(static_mode):
    weight = static.create_parameter([1], "float32", is_bias=True)
    (optimizer := gs.optimizer.SGD(1.0)).minimize(weight * 1)
    start()
    static_mode[0].set_state_dict({"learning_rate_0": np.float64([0.25])})
    assert run(weight) == [-0.25] and optimizer.get_lr() == 0.25


def test_a_loader_adds_nothing_to_the_program(static_mode):
    y = static.data("x", [None]) * 2
    loader = gs.io.DataLoader(
        gs.io.TensorDataset([gs.to_tensor([1.0, 2.0, 3.0])]), batch_size=2, shuffle=True
    )
    assert sorted(v for (x,) in loader for v in run(y, x=x)[0]) == [2, 4, 6]
    assert static_mode[0].num_ops() == 1


def test_mistakes_get_clear_errors(static_mode, eager):
    x = static.data("x", [None, 2])
    layer = nn.BatchNorm1D(2)
    layer.register_buffer("last", gs.to_tensor([0.0, 0.0]))
    y = layer(x) + layer.last
    start()
    for error, text, mistake in [
        (ValueError, "already has an input 'x'", lambda: static.data("x", [1])),
        (ValueError, "at least 0", lambda: static.data("z", [-2])),
        (RuntimeError, "needs static mode", lambda: eager(lambda: static.data("z", [1]))),
        (
            TypeError,
            r"'x' must be float32\[\?, 2\], got float64",
            lambda: run(y, x=np.ones((3, 2))),
        ),
        (ValueError, r"got float32\[3\]", lambda: run(y, x=[1, 2, 3])),
        (ValueError, "does not compute the variable 'q'", lambda: run("q", x=[[1, 2]])),
        (ValueError, "no inputs", lambda: run(y, x=[[1, 2]], **{layer.bias.name: [1, 1]})),
        (
            ValueError,
            "none of the names",
            lambda: static.set_program_state(static_mode[0], {"q": 1}),
        ),
        (TypeError, "a fetch must be", lambda: run([3])),
        (TypeError, "must be a Program", lambda: run(program="main")),
        (ValueError, "'all', 'param' or 'opt'", lambda: static_mode[0].state_dict("weights")),
        (ValueError, "no 'q'", lambda: static_mode[0].set_state_dict({"q": np.ones(1)})),
        (TypeError, "write to it with copy_", lambda: setattr(layer, "last", y[0])),
        (RuntimeError, "detach the value", lambda: layer.last.copy_(y[0])),
        (
            RuntimeError,
            "other than by minimize",
            gs.optimizer.SGD(parameters=layer.parameters()).step,
        ),
        (RuntimeError, "GradScaler", lambda: gs.amp.GradScaler().scale(y)),
    ]:
        with pytest.raises(error, match=text):
            mistake()
    assert layer.last.tolist() == [0, 0] and layer.last.stop_gradient
    with pytest.warns(UserWarning, match=r"no input \['z'\]"):
        run(x=[[1, 2], [3, 4]], z=1)


def test_a_process_may_end_in_static_mode(run_python):
    result = run_python("""
        gs.enable_static()
        y = gs.nn.Linear(2, 1)(gs.static.data("x", [None, 2]))
        executor = gs.static.Executor()
        executor.run(gs.static.default_startup_program())
        print(gs.in_dynamic_mode(), executor.run(feed={"x": [[0, 0]]}, fetch_list=[y])[0])
    """)
    assert (result.stdout, result.stderr) == ("False [[0.]]\n", "")


def test_probabilities_are_checked_in_a_run_and_not_on_the_samples(static_mode):
    half, label = static.data("half", [None]), static.data("label", [None])
    loss = F.binary_cross_entropy(2 * half, label)

    def run(value):
        feed = {"half": np.float32([value]), "label": np.float32([1])}
        return static.Executor().run(static_mode[0], feed=feed, fetch_list=[loss])[0]

    assert run(0.25) == pytest.approx(np.log(2))
    with pytest.raises(ValueError, match="must be probabilities"):
        run(1)
