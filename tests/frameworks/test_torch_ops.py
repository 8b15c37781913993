"""Our ops behave in eager PyTorch as its own do."""

import copy
import gc
import inspect
import os
import pickle
import threading
import weakref

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import gradsmith as gs


@pytest.fixture(scope="module")
def ops(corners):
    return gs.load_ops(corners, framework="torch")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def swiglu(gate, up):
    return gate * torch.sigmoid(gate) * up


def norm(x, weight=1, axis=-1):
    return x * torch.rsqrt((x * x).mean(axis, keepdim=True) + 1e-6) * weight


def derivatives(function, x, orders):
    found = [function(x)]
    for _ in range(orders):
        found += torch.autograd.grad(found[-1].sin().sum(), x, create_graph=True)
    return found


def test_every_order_of_gradient(ops):
    x = leaf(2, 3)
    assert_close(derivatives(ops.grow, x, 4), derivatives(torch.exp, x, 4))
    assert_close(
        derivatives(lambda x: ops.norm(x, x), x, 4), derivatives(lambda x: norm(x, x), x, 4)
    )


@pytest.mark.parametrize("outer", ["jacfwd", "jacrev"])
@pytest.mark.parametrize("middle", ["jacfwd", "jacrev"])
@pytest.mark.parametrize("inner", ["jacfwd", "jacrev"])
def test_transforms_nest_in_any_order(ops, outer, middle, inner):
    def third(function):
        for name in (inner, middle, outer):
            function = getattr(torch.func, name)(function)
        return function(x)

    x = torch.randn(2, dtype=torch.float64)
    assert_close(third(lambda x: ops.norm(ops.grow(x), x)), third(lambda x: norm(x.exp(), x)))


def test_each_level_may_differentiate_another_argument(ops):
    def mixed(function):
        return torch.func.jacrev(torch.func.jacfwd(function, 1), 0)(gate, up)

    gate, up = leaf(3), leaf(3)
    assert_close(mixed(ops.swiglu), mixed(swiglu))


def test_dual_numbers(ops):
    x, tangent = torch.randn(2, 3), torch.randn(2, 3)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, tangent)
        found = [forward_ad.unpack_dual(f(dual, 2.0)) for f in (ops.swiglu, swiglu)]
        assert forward_ad.unpack_dual(ops.spread(dual)[2]).tangent is None
    assert_close(*map(tuple, found))


def test_vectorized_jacobian(ops):
    x = leaf(2, 3)
    for strategy in ("reverse-mode", "forward-mode"):
        found = torch.autograd.functional.jacobian(ops.norm, x, vectorize=True, strategy=strategy)
        assert_close(found, torch.autograd.functional.jacobian(norm, x))


def test_a_surrogate_holds_in_reverse_mode_and_has_forward_mode_only_if_linear(ops):
    x, scale = leaf(3), leaf(3)
    ops.clipped_gradient(x).backward(torch.tensor([-5, 0.5, 5]))
    assert x.grad.tolist() == [-1, 0.5, 1]
    with pytest.raises(RuntimeError, match="not linear in 'grad'"):
        torch.func.jvp(ops.clipped_gradient, (x,), (x,))
    assert_close(torch.func.jvp(lambda x: ops.rounded(x, scale), (x,), (x,))[1], x * scale)
    ops.rounded(x, scale).sum().backward()
    assert scale.grad is None
    assert not ops.rounded(x.detach(), scale).requires_grad


def test_an_unused_result_adds_no_nan(ops):
    x = torch.ones(2, 4, requires_grad=True)  # The slope of `width` is infinite here.
    centre, _, is_wide = ops.spread(x)
    centre.sum().backward()
    assert (x.grad == 0.25).all() and is_wide.dtype == torch.bool
    x = torch.tensor([-1.0, 4.0], requires_grad=True)
    assert [each.tolist() for each in torch.autograd.grad(ops.root(x).sum(), x)] == [[0, 0.25]]


def test_attributes_numbers_and_names(ops):
    x, weight = torch.randn(2, 3, 4), torch.randn(4)
    assert_close(ops.norm(x, dim=[0, 2]), norm(x, axis=[0, 2]))
    assert_close(ops.norm(x, weight, None), norm(x, weight, [0, 1, 2]))
    assert_close(ops.gated(up=x, gate=np.float32(2)), swiglu(torch.tensor(2.0), x))
    found = ops.shaped(x, "sin", True, 0.5, 3, torch.float16)
    assert_close(found, ((2 * x.sin()).clamp(max=0.5) + 3).half())
    assert ops.shaped(x).dtype == torch.float64
    assert str(inspect.signature(ops.norm)) == "(x, weight=None, axis=-1, eps=1e-06)"
    assert ops.swiglu.__doc__ == 'Gates `up`. """ and \\ stay text.'


def test_a_number_is_not_rounded_to_a_narrow_dtype(ops):
    x = torch.linspace(-4, 4, 999).bfloat16()
    assert torch.equal(ops.swiglu(x, 1.003), swiglu(x.float(), 1.003).bfloat16())


def test_dtypes(ops):
    a, b = torch.tensor([7, -7], dtype=torch.int8), torch.tensor([2, 2], dtype=torch.int32)
    assert_close(ops.count(a, b), a // b + a)
    assert_close(ops.root(torch.tensor([4])), torch.tensor([2.0]))
    torch.set_default_dtype(torch.float64)
    try:
        assert ops.root(torch.tensor([4])).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    gate, up = leaf(5000, 3, dtype=torch.float32), leaf(3, dtype=torch.bfloat16)
    gradients = [torch.autograd.grad(f(gate, up).sum(), (gate, up)) for f in (ops.swiglu, swiglu)]
    assert_close(*gradients)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1, 1), (70, 1000)])
def test_shapes_with_a_broadcast_input(ops, shape):
    gate, up = leaf(*shape), leaf(*shape[-1:])
    found = [
        [y := f(gate, up), *torch.autograd.grad(y.sum(), (gate, up))] for f in (ops.swiglu, swiglu)
    ]
    assert_close(*found)


def test_a_result_keeps_the_memory_order_of_its_input(ops):
    x = torch.randn(2, 8, 16, 16).to(memory_format=torch.channels_last).requires_grad_()
    for function, formula in ((ops.grow, torch.exp), (ops.norm, norm)):
        assert function(x).stride() == x.stride()
        assert_close(derivatives(function, x, 1), derivatives(formula, x, 1), atol=1e-4, rtol=1e-4)


def test_lazily_negated_and_overlapping_inputs(ops):
    negated = torch.randn(3, dtype=torch.complex64).conj().imag
    assert negated.is_neg()
    assert_close(ops.grow(negated), negated.exp())
    windows = torch.randn(9).unfold(0, 4, 1)
    assert_close(ops.norm(windows), norm(windows))


@pytest.mark.parametrize(
    "route",
    [
        lambda f, x: f(x),
        lambda f, x: f(x.requires_grad_() * 1),
        lambda f, x: torch.vmap(f)(x[None])[0],
        lambda f, x: torch.func.vjp(lambda x: f(x * 1), x)[0],
        lambda f, x: torch.compile(lambda x: f(x * 1), backend="aot_eager")(x),
    ],
)
def test_two_targets_may_be_views_of_one_tensor_unless_they_overlap(ops, route):
    def write(first, second):
        return lambda x: (ops.name_(x[first], x[second], 1.0), x)[1]

    assert route(write(slice(2), slice(2, 4)), torch.arange(1.0, 5)).tolist() == [4, 6, 3, 8]
    with pytest.raises((ValueError, RuntimeError), match="two of the targets overlap"):
        route(write(slice(3), slice(1, 4)), torch.ones(4))


def test_a_write_to_a_saved_input_raises(ops):
    gate, up = leaf(3) * 1, leaf(3)
    y = ops.swiglu(gate, up)
    gate[1:].mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_our_own_write_is_seen_too(ops):
    x, constant = leaf(3), torch.randn(3)
    y = x * constant
    ops.grow_(constant)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_only_what_the_gradient_reads_is_saved_and_nothing_leaks(ops):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        y = ops.grow(leaf(3))
    assert [each.data_ptr() for each in saved] == [y.data_ptr()]
    gc.disable()
    try:
        y = ops.grow(h := leaf(3) * 1)
        gone = [weakref.ref(h), weakref.ref(y)]
        del h, y
        assert [each() for each in gone] == [None, None]
    finally:
        gc.enable()


def test_in_place_has_the_gradients_of_out_of_place(ops):
    def in_place(x):
        h = x * 1
        assert ops.swiglu_(h, h) is h
        ops.grow_(h[1])
        return h

    def out_of_place(x):
        h = swiglu(x, x)
        return torch.stack([h[0], h[1].exp()])

    x = leaf(2, 3)
    assert_close(derivatives(in_place, x, 2), derivatives(out_of_place, x, 2))
    assert_close(torch.func.jacfwd(in_place)(x), torch.func.jacrev(out_of_place)(x))
    assert_close(torch.vmap(in_place)(torch.stack([x, x]))[1], out_of_place(x))


def test_in_place_without_a_graph(ops):
    x = torch.randn(1000)
    expected = torch.cat([x[:1], swiglu(x[1:], x[:-1])])
    ops.swiglu_(x[1:], x[:-1])
    assert_close(x, expected)
    with torch.no_grad():
        parameter = torch.nn.Parameter(torch.zeros(2))
        assert ops.grow_(parameter).tolist() == [1, 1]
    with torch.inference_mode():
        assert ops.grow_(torch.zeros(2)).tolist() == [1, 1]


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_refused_write_changes_nothing(ops, requires_grad):
    gate = torch.ones(3, requires_grad=requires_grad) * 1
    with pytest.raises(ValueError, match=r"swiglu_: .*\[2, 3\]"):
        ops.swiglu_(gate, torch.ones(2, 3))
    with pytest.raises((RuntimeError, ValueError)):
        ops.grow_(gate.expand(2, 3))
    with pytest.raises(RuntimeError, match="leaf"):
        ops.grow_(leaf(3))
    assert gate.tolist() == [1, 1, 1]


def test_autocast_follows_the_entry(ops):
    x, narrow = leaf(2, 4, dtype=torch.float32), torch.randn(4).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        assert ops.norm(x).dtype == torch.bfloat16
        assert ops.norm(x.double()).dtype == torch.float64
        assert ops.grow(narrow).dtype == torch.float32
        assert ops.grow_(narrow).dtype == torch.bfloat16
        assert ops.swiglu(narrow, narrow).dtype == torch.bfloat16
        assert ops.swiglu(narrow, x).dtype == torch.float32
        ops.norm(x).sum().backward()
    assert x.grad.dtype == torch.float32


def test_random_numbers_come_from_torch(ops):
    x = leaf(4000)
    torch.manual_seed(1)
    first, second = ops.noisy(x), ops.noisy(x)
    torch.manual_seed(1)
    again = checkpoint(ops.noisy, x, use_reentrant=False)
    assert torch.equal(first, again) and not torch.equal(first, second)
    (gradient,) = torch.autograd.grad(again.sum(), x)
    is_kept = gradient != 0
    noise = first - is_kept * x * x
    assert 0.45 < is_kept.double().mean() < 0.55 and 0 <= noise.min() < noise.max() < 1.001
    assert abs(noise[is_kept].mean() - noise[~is_kept].mean()) < 0.05  # Two separate draws.
    rows = x.detach().expand(2, -1)
    assert torch.equal(*torch.vmap(ops.noisy, randomness="same")(rows))
    assert not torch.equal(*torch.vmap(ops.noisy, randomness="different")(rows))
    with pytest.raises(RuntimeError, match="randomness"):
        torch.vmap(ops.noisy)(rows)


def test_vmap_draws_for_each_example_even_if_no_input_of_the_op_is_mapped(ops):
    def sample(scale):
        return scale * ops.noisy(torch.ones(8))

    assert not torch.equal(*torch.vmap(sample, randomness="different")(torch.ones(2)))
    assert torch.equal(*torch.vmap(sample, randomness="same")(torch.ones(2)))
    with pytest.raises(RuntimeError, match="randomness"):
        torch.vmap(sample)(torch.ones(2))


def test_in_place_under_reverse_over_forward_and_functionalize(ops):
    def tripled_sine(x):
        return ops.times_(x.sin(), 3.0).sum()

    x = torch.tensor([1.0, 2.0])
    assert_close(torch.func.jacrev(torch.func.jacfwd(tripled_sine))(x), torch.diag(-3 * x.sin()))
    assert torch.func.functionalize(lambda x: ops.times_(x, x))(x).tolist() == x.tolist() == [1, 4]


@pytest.mark.parametrize("route", [lambda f: f, torch.vmap])
def test_awkward_names_a_negative_zero_and_one_target_twice(ops, route):
    x = torch.ones(1)
    assert route(lambda x: ops.name(x, x, -0.0)[0])(x).item() == -torch.inf
    with pytest.raises(ValueError, match="two of the targets overlap"):
        route(lambda x: ops.name_(x, x))(x)


@pytest.mark.parametrize("axis", [-1, 0, 1, [0, -1], None])
def test_vmap_leaves_the_rows_as_they_are(ops, axis):
    x, weight = torch.randn(4, 2, 5, 3), torch.randn(3, 2)
    found = torch.vmap(torch.vmap(lambda x, w: ops.norm(x, w, axis), (0, 1)), (0, None))(x, weight)
    axes = [0, 1] if axis is None else axis
    expected = [[norm(each, w, axes) for each, w in zip(a, weight.T, strict=True)] for a in x]
    assert_close(found, torch.stack(list(map(torch.stack, expected))))


def test_vmap_does_not_take_the_batch_for_a_missing_axis(ops):
    with pytest.raises(ValueError, match="needs at least 2 axes"):
        torch.vmap(ops.scaled_rows, (0, None))(torch.ones(3, 4), torch.ones(2))
    assert_close(torch.vmap(ops.norm)(torch.tensor([3.0, -4.0])), torch.tensor([1.0, -1.0]))
    assert torch.vmap(ops.scaled_rows)(torch.ones(0, 3, 4), torch.ones(0, 2)).shape == (0, 3, 2)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda o, x: o.swiglu(x, x[:2]), ValueError, "swiglu: .*broadcast"),
        (lambda o, x: o.swiglu(x, None), TypeError, "'up' must be a tensor or a number, got None"),
        (lambda o, x: o.swiglu(x, x.numpy()), TypeError, "'up' must be .* got ndarray"),
        (lambda o, x: o.swiglu(x, gs.ones([3])), TypeError, 'pass framework="gradsmith"'),
        (lambda o, x: o.swiglu(jnp.ones(3), x), TypeError, 'pass framework="jax"'),
        (lambda o, x: o.swiglu(1, 2), TypeError, "at least one argument must be a tensor"),
        (lambda o, x: o.swiglu(x), TypeError, "swiglu.*'up'"),
        (lambda o, x: o.swiglu_(1, x), TypeError, "as it is written to"),
        (
            lambda o, x: o.norm(x, eps=x[0]),
            TypeError,
            "'eps' must be a number.*declare it a Tensor",
        ),
        (lambda o, x: o.norm(x, axis=1.5), TypeError, "'axis' must be an int or a list"),
        (lambda o, x: o.norm(x, axis=0, dim=0), TypeError, "axis, dim"),
        (lambda o, x: o.shaped(x, dtype=torch.complex64), TypeError, "'dtype' must be a dtype"),
        (lambda o, x: o.grow(x.to(torch.complex64)), TypeError, "no dtype .*complex64"),
        (lambda o, x: o.grow(x.int()), TypeError, "cannot compute in int32"),
        (lambda o, x: o.count(x.to(torch.int8), 300), ValueError, "300"),
        (lambda o, x: o.count(x.int(), 2**70), ValueError, "does not fit in int64"),
        (lambda o, x: o.count(x.int(), x.int() * 0), ZeroDivisionError, "count"),
        (lambda o, x: o.pick(x, torch.tensor(3)), IndexError, "pick: .*3"),
        (lambda o, x: o.scaled_rows(torch.ones(2, 6), x), ValueError, "t is too short"),
        (lambda o, x: o.swiglu(x, 2**63), ValueError, "'up' does not fit in int64"),
        (lambda o, x: o.norm(x, axis=(True,)), TypeError, "'axis' must be an int or a list"),
        (lambda o, x: o.swiglu(x, x.to("meta")), RuntimeError, "on cpu and meta"),
        (lambda o, x: o.swiglu_(x, x.to("meta")), RuntimeError, "on cpu and meta"),
        (lambda o, x: o.grow(x.to_sparse()), NotImplementedError, "Sparse"),
    ],
)
def test_bad_calls(ops, call, error, text):
    with pytest.raises(error, match=text):
        call(ops, torch.ones(3))


def test_gradsmith_names_the_argument_for_another_frameworks_tensor(corners):
    ops = gs.load_ops(corners)
    with pytest.raises(TypeError, match=r'got a PyTorch tensor; .*pass framework="torch"'):
        ops.swiglu(torch.nn.Parameter(torch.ones(2)), 2)
    with pytest.raises(TypeError, match=r'got a JAX array; .*pass framework="jax"'):
        ops.swiglu(jnp.ones(2), 2)


def test_gradsmiths_own_modes_do_not_reach_the_ops(ops):
    x = leaf(2, 3, dtype=torch.float32)
    expected = derivatives(ops.norm, x, 2)
    with gs.no_grad(), gs.amp.auto_cast(dtype="bfloat16"):
        assert_close(derivatives(ops.norm, x, 2), expected, atol=0, rtol=0)


def test_a_subclass_and_the_meta_device(ops):
    class Tagged(torch.Tensor):
        pass

    assert type(ops.swiglu(torch.ones(2).as_subclass(Tagged), 2)) is Tagged
    result = ops.scaled_rows(torch.ones(5, 3, 4, device="meta"), torch.ones(2, device="meta"))
    assert result.is_meta and result.shape == (5, 3, 2)


@pytest.mark.parametrize("threads", [1, 2])
def test_kernels_use_pytorchs_threads_and_start_none(corners, run, threads):
    printed = run(
        f"""
        import os, time, torch, gradsmith as gs
        ops = gs.load_ops({str(corners)!r}, framework="torch")
        gs.set_num_threads(3)
        torch.set_num_threads({threads})
        x = torch.randn(1 << 22).exp()

        def ticks():
            read = lambda task: open(f"/proc/self/task/{{task}}/stat").read().rpartition(")")[2]
            return {{task: int(read(task).split()[11]) for task in os.listdir("/proc/self/task")}}

        time.sleep(0.5)  # Idle threads spin for a while.
        before = ticks()
        while sum(ticks().values()) - sum(before.values()) < 60:
            ops.grow(x)
        after = ticks()
        print(len(after) - len(before), sum(after[task] > before[task] + 2 for task in before))
        """,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )
    assert printed.split() == ["0", str(threads)]


def test_an_error_in_one_of_pytorchs_threads_reaches_the_caller(ops):
    index = torch.zeros(1 << 17, dtype=torch.int64)
    index[-5] = 4
    with pytest.raises(IndexError, match="pick"):
        ops.pick(torch.ones(1 << 17, 4), index)


def test_threads_may_call_at_once(ops):
    x, found = leaf(300, 300), []
    threads = [
        threading.Thread(target=lambda: found.append(derivatives(ops.norm, x, 2))) for _ in range(4)
    ]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert_close(found, [derivatives(norm, x, 2)] * 4)


def test_an_op_is_pickled_for_another_process(ops, run, tmp_path):
    assert copy.deepcopy(ops.swiglu) is ops.swiglu
    (tmp_path / "op").write_bytes(pickle.dumps(ops.grow))
    code = "import pickle, torch; print(pickle.load(open('op', 'rb'))(torch.zeros(1)))"
    assert run(code, cwd=tmp_path) == "tensor([1.])\n"


@pytest.mark.parametrize("order", ["gradsmith, torch, jax", "jax, gradsmith, torch"])
def test_the_order_of_imports_does_not_matter(run, order):
    assert run(f"import {order}; print(torch.ones(2).sum().item())") == "2.0\n"
