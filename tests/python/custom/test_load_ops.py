"""An op from `load_ops` is a full citizen."""

import copy
import gc
import inspect
import pickle
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs

REGISTRY = Path(__file__).with_name("ops.yaml")


@pytest.fixture(scope="module")
def ops():
    return gs.load_ops(REGISTRY)


def test_the_module_has_the_public_functions_and_the_library_is_untouched(ops):
    names = {"swiglu", "swiglu_", "gated", "gated_", "relu", "masked_norm", "tagged", "project"}
    assert set(ops.__all__) == names
    x = gs.to_tensor([-2.0])
    assert (ops.relu(x).item(), gs.nn.functional.relu(x).item()) == (-8, 0)
    assert not hasattr(gs, "masked_norm") and "masked_norm" not in gs.op_names()
    assert gs.load_ops(str(REGISTRY)) is ops


def test_a_function_is_the_same_kind_as_the_librarys_and_describes_itself(ops):
    assert type(ops.swiglu) is type(gs.add)
    signature = "(x, weight=None, mask=None, epsilon=1e-06, *, name=None)"
    assert str(inspect.signature(ops.masked_norm)) == signature
    info = gs.op_info(ops.gated_)
    assert (info["name"], info["targets"], info["body"]) == ("swiglu_", ["up"], "elementwise")
    assert ops.relu.__doc__ == "`x * x * x`"
    assert gs.op_info(ops.relu)["entry"] != gs.op_info("relu")["entry"]


def test_text_of_the_registry_stays_text(ops):
    text = "A gate. \" ''' */ ??/ \\u0000 $(touch escaped) `touch escaped` {{ 7 * 7 }} é \\"
    assert text in ops.swiglu.__doc__
    mode = inspect.signature(ops.tagged).parameters["mode"].default
    assert mode == '"); abort(); /* é \\'
    x = gs.zeros([])
    assert [ops.tagged(x, *given).item() for given in ([], [mode], [mode[1:]])] == [1, 1, 0]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_values_with_broadcasting_in_each_dtype(ops, rng, dtype):
    gate, up = (gs.to_tensor(rng.normal(size=shape), dtype) for shape in ((5, 37), (37,)))
    a, b = gate.numpy().astype(float), up.numpy().astype(float)
    result = ops.swiglu(gate, up)
    assert result.dtype == dtype
    tolerance = {"float32": 1e-6, "float64": 1e-14}.get(dtype, 1e-2)
    assert_allclose(result.numpy().astype(float), a * b / (1 + np.exp(-a)), tolerance, tolerance)


def test_derivatives_of_every_order(ops, leaf):
    x = leaf(2.0)
    y, found = ops.relu(x), []
    for _ in range(3):
        (y,) = gs.grad(y, x, create_graph=True)
        found.append(y.item())
    assert found == [12, 12, 6]


def test_masks_optional_inputs_and_several_results(ops, leaf, rng):
    a, w, keep = rng.normal(size=(3, 5)), rng.normal(size=5), rng.random((3, 5)) < 0.7
    scaled, size = ops.masked_norm(leaf(a), leaf(w), gs.to_tensor(keep), epsilon=0.5)
    root = np.sqrt(((a * keep) ** 2).mean(-1, keepdims=True) + 0.5)
    assert_allclose(size.numpy(), root)
    assert_allclose(scaled.numpy(), a * keep / root * w)
    for mask in (None, gs.to_tensor(keep)):
        gs.autograd.gradcheck(
            lambda *x, m=mask: ops.masked_norm(*x, m), [leaf(a), leaf(w)], order=2
        )


@pytest.mark.parametrize("record", [False, True])
def test_a_result_that_nothing_uses_puts_no_nan_into_the_gradient(ops, leaf, record):
    x = leaf([0.0, 4.0])
    twice, root = ops._with_root(x)
    assert gs.grad(twice, x, retain_graph=True, create_graph=record)[0].tolist() == [2, 2]
    assert gs.grad(root, x, create_graph=record)[0].tolist() == [np.inf, 0.25]


@pytest.mark.parametrize("length", [32_000, 50_000])
def test_the_narrow_gradient_of_a_rows_one_value_is_not_lost(ops, leaf, length):
    picked = leaf([[1.0]], "float16")
    loss = ops._less_picked(gs.zeros([1, length], "float16"), picked)
    assert gs.grad(loss, picked, gs.full([1, 1], 2**-10, "float16"))[0].item() == -(2**-10)


@pytest.mark.parametrize("record", [False, True])
@pytest.mark.parametrize(
    ("dtype", "values", "seed", "expected"),
    [("float16", [400, -399], 256, 256), ("bfloat16", [255, -254], 129, 129)],
)
def test_a_shared_inputs_narrow_gradient_is_rounded_once(
    ops, leaf, dtype, values, seed, expected, record
):
    x, w = leaf(values, dtype), leaf([0.5], dtype)
    seeds = gs.full([2], seed, dtype)
    of_x, of_w = gs.grad(ops._product(x, w), [x, w], seeds, create_graph=record)
    assert (of_x.tolist(), of_w.tolist()) == ([seed / 2] * 2, [expected])
    assert of_x.dtype == of_w.dtype == dtype


@pytest.mark.parametrize(("dtype", "far"), [("float16", 95), ("float32", 95), ("float64", 800)])
def test_an_overflow_that_the_result_absorbed_adds_zero_at_each_order(ops, leaf, dtype, far):
    for function, at, slope, curvature in (
        (ops._capped_exp, [far, 0], [0, 1], [0, 1]),
        (ops._swish, [-far, 0], [0, 0.5], [0, 0.5]),
        (ops._least_exp, [far, 0], [0, 1], [0, 1]),
    ):
        x = leaf(at, dtype)
        assert gs.grad(function(x), x)[0].tolist() == slope
        (found,) = gs.grad(function(x), x, create_graph=True)
        assert (found.tolist(), gs.grad(found, x)[0].tolist()) == (slope, curvature)


@pytest.mark.parametrize("record", [False, True])
def test_a_surrogates_rule_sees_the_whole_gradient_of_a_rows_one_value(ops, leaf, record):
    inputs = [leaf(np.ones((2, 4))), leaf([[1.0], [2.0]])]
    seed = gs.to_tensor([[3.0], [0.5]], "float64")
    x, shift = gs.grad(ops._shifted_mean(*inputs), inputs, seed, create_graph=record)
    assert (x.tolist(), shift.tolist()) == ([[0.75] * 4, [0.125] * 4], [[1], [0.5]])


def test_a_composite_takes_any_number_of_tensors_and_may_leave_a_result_out(ops):
    x = gs.ones([1])
    assert ops._weighted(3, x).item() == 3
    assert [each.item() for each in ops._weighted([1, 0.5], x, x)] == [1.5, 0.5]
    with pytest.raises(IndexError, match="_weighted"):
        ops._weighted(3, x, x)


def test_a_composites_error_quotes_its_own_arguments_under_their_own_names(ops):
    with pytest.raises(
        ValueError, match=r"^project: .*; called with x=float32\[2\], weight=float32\[3, 2\]$"
    ):
        ops.project(input=gs.ones([2]), weight=gs.ones([3, 2]))


def test_the_in_place_variant_writes_and_a_stale_saved_tensor_is_refused(ops, leaf):
    gate, up = leaf([1.0, 2.0]), gs.to_tensor([3.0, 4.0], "float64")
    expected = ops.swiglu(gate, up)
    assert ops.swiglu_(gate, up) is up
    assert up.tolist() == expected.tolist()
    with pytest.raises(RuntimeError, match=r"swiglu at .* saved .* swiglu_ at .* overwritten"):
        expected.sum().backward()


def test_mixed_precision_follows_the_entry_and_the_lists(ops):
    x = gs.ones([2, 2], "bfloat16")
    with gs.amp.auto_cast(dtype="bfloat16"):
        assert ops.masked_norm(x)[0].dtype == "float32"
        assert ops.swiglu(x, x).dtype == "bfloat16"
        assert ops.project(gs.ones([2, 2]), gs.ones([2, 2])).dtype == "bfloat16"
    with gs.amp.auto_cast(dtype="bfloat16", custom_black_list=["gated"]):
        assert ops.swiglu(x, x).dtype == "float32"


def test_bad_arguments_get_the_librarys_errors(ops):
    with pytest.raises(ValueError, match=r"swiglu: .*\[2\].*\[3\]"):
        ops.swiglu(gs.ones([2]), gs.ones([3]))
    with pytest.raises(TypeError, match="masked_norm"):
        ops.masked_norm(gs.ones([2], "int64"))
    with pytest.raises(ValueError, match=r"rows of shape \[2, 0\] are empty"):
        ops._less_picked(gs.ones([2, 0]), gs.ones([2, 1]))


def test_a_function_and_its_module_are_pickled_and_copied_as_themselves(ops, write):
    gs.load_ops(write("twin.yaml", REGISTRY.read_text(encoding="utf-8")))
    for each in (ops, ops.gated_, ops._hidden, gs.add, len):
        assert pickle.loads(pickle.dumps(each)) is each
        assert copy.copy(each) is each and copy.deepcopy([each])[0] is each
    assert pickle.loads(pickle.dumps([1].count))(1) == 1


def test_another_process_gets_the_op_that_was_pickled(ops, write, monkeypatch, run_python):
    path = write("copied.yaml", REGISTRY.read_text(encoding="utf-8"))
    monkeypatch.chdir(path.parent)
    data = bytes(ForkingPickler.dumps(gs.load_ops("copied.yaml").relu))
    result = run_python(f"""
        import os, pickle
        os.chdir("/")
        with open({str(path)!r}, "a") as file:
            file.write("# Edited.")
        cache, os.environ["GRADSMITH_CACHE_DIR"] = os.environ["GRADSMITH_CACHE_DIR"], "/absent"
        try:
            pickle.loads({data!r})
        except ValueError as error:
            print(error)
        os.environ["GRADSMITH_CACHE_DIR"] = cache
        print(pickle.loads({data!r})(gs.full([], -2.0)).item())
    """)
    assert result.stdout.endswith("-8.0\n"), result.stderr
    assert "has changed since this op was pickled" in result.stdout


def test_a_graph_outlives_the_names_of_its_op(leaf):
    x = leaf(2.0)
    y = gs.load_ops(REGISTRY).relu(x)
    gc.collect()
    y.backward()
    assert x.grad.item() == 12


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["absent.yaml"], FileNotFoundError, "there is no .*absent.yaml"),
        ([REGISTRY.parent], IsADirectoryError, "name a file"),
        ([3], TypeError, "must be a path"),
        ([REGISTRY, [REGISTRY]], ValueError, r"must be a \.cpp or \.cu file"),
        ([REGISTRY, "absent.cpp"], FileNotFoundError, "a source is absent.cpp"),
    ],
)
def test_bad_paths(arguments, error, message):
    with pytest.raises(error, match=message):
        gs.load_ops(*arguments)


def test_a_mistake_is_reported_with_its_place_and_leaves_no_entry(write, cache):
    path = write("typo.yaml", "- op: f\n  args: (Tensor x)\n  elementwise: sine(x)\n")
    before = {each for each in cache.iterdir() if each.is_dir()}
    with pytest.raises(ValueError, match=r"typo\.yaml:3:16: error: .*did you mean 'sin'"):
        gs.load_ops(path)
    assert {each for each in cache.iterdir() if each.is_dir()} == before


@pytest.mark.parametrize("compiler", [None, "no-such-compiler"])
def test_without_a_compiler_the_error_says_what_to_install(write, monkeypatch, compiler):
    path = write("new.yaml", "- op: f\n  args: (Tensor x)\n  elementwise: x * 77\n")
    monkeypatch.setenv("PATH", str(path.parent))
    monkeypatch.setenv("CXX", compiler or "")
    with pytest.raises(RuntimeError, match=r"needs a C\+\+ compiler.*apt install g\+\+"):
        gs.load_ops(path)


def test_a_compiler_that_does_not_work_is_named(write, monkeypatch):
    path = write("new.yaml", "- op: f\n  args: (Tensor x)\n  elementwise: x * 77\n")
    monkeypatch.setenv("CXX", "false")
    with pytest.raises(RuntimeError, match=r"cannot set up a build with \S*false.*set CXX"):
        gs.load_ops(path)


def test_a_compile_error_names_the_users_file_and_line(write):
    entry = "- op: f\n  args: (Tensor x)\n  infer: same_as(x)\n  kernel: f\n  backward: none\n"
    source = write(
        'my "kérnels"/f.cpp',
        """
        #include <gradsmith/kernel.h>
        namespace user::cpu::kernels {
        void f(const Array& x, const Array& out) { undeclared(x, out); }
        }
        """,
    )
    with pytest.raises(RuntimeError, match="did not compile") as caught:
        gs.load_ops(write("f.yaml", entry), source, gpu=False)
    assert f"{source}:3:" in str(caught.value) and "undeclared" in str(caught.value)


def test_a_program_holds_it_and_asks_for_it_where_it_is_not_loaded(ops, tmp_path, run_python):
    def function(x):
        return ops.masked_norm(ops.relu(x), epsilon=x.shape[0])[0] + gs.nn.functional.relu(x)

    gs.jit.save(function, tmp_path / "model", [gs.static.InputSpec([None])])
    expected = function(gs.to_tensor([-1.0, 2.0, 3.0])).tolist()
    result = run_python(f"""
        try:
            gs.jit.load({str(tmp_path / "model")!r})
        except ValueError as error:
            print(error)
        gs.load_ops({str(REGISTRY)!r})
        result = gs.jit.load({str(tmp_path / "model")!r})(gs.to_tensor([-1.0, 2.0, 3.0]))
        assert abs(result - gs.to_tensor({expected})).max() < 1e-6
    """)
    assert "first give load_ops a file with this entry:\n- op: relu" in result.stdout


def test_an_evaluation_copy_clears_the_flag_that_the_entry_names(ops):
    functions = [ops._doubled_in_training, ops._doubled_if_noisy, ops._doubled_for_training_data]
    program = gs.static.Program()
    gs.enable_static()
    try:
        with gs.static.program_guard(program):
            x = gs.static.data("x", [1])
            results = [function(x) for function in functions]
    finally:
        gs.disable_static()

    def run(each):
        found = gs.static.Executor().run(each, {"x": np.ones(1, "float32")}, results)
        return [result.item() for result in found]

    assert run(program) == [2, 12, 2]
    assert run(program.clone(for_test=True)) == [1, 11, 2]
