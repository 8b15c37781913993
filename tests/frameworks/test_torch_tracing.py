"""Our ops under `torch.compile` and `torch.export`."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import gradsmith as gs


@pytest.fixture(scope="module")
def ops(corners):
    return gs.load_ops(corners, framework="torch")


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


class Block(torch.nn.Module):
    """It has a number for a tensor, an absent tensor, a write, attributes and several results."""

    def __init__(self, ops):
        super().__init__()
        self.ops, self.norm = ops, ops.norm
        self.weight = torch.nn.Parameter(torch.randn(2))

    def forward(self, x):
        h = self.ops.swiglu(self.norm(x.mT, dim=-2).mT, 0.5)
        self.ops.swiglu_(h, self.ops.grow(x))
        h = self.ops.shaped(h, mode="sin", shift=0.25, dtype="float32")
        centre, width, _ = self.ops.spread(self.ops.scaled_rows(h, self.weight, groups=3))
        return centre * width


def with_gradients(model, x):
    y = model(x := x.detach().requires_grad_())
    return [y, *torch.autograd.grad(y.square().sum(), [x, *model.parameters()])]


@pytest.mark.parametrize("backend", ["inductor", "aot_eager"])
def test_one_graph_serves_every_size(ops, backend):
    model = Block(ops)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
    x = torch.randn(4, 5, 6)
    assert_close(with_gradients(compiled, x), with_gradients(model, x))
    with torch.compiler.set_stance("fail_on_recompile"):
        x = torch.randn(7, 9, 6)
        assert_close(with_gradients(compiled, x), with_gradients(model, x))
    with pytest.raises(Exception, match="t is too short"):
        compiled(torch.randn(7, 2, 6))


def compiled(function):
    return torch.compile(function, fullgraph=True, backend="aot_eager")


def test_a_write_to_an_input_and_changing_numbers(ops):
    write = compiled(lambda x, up, eps: ops.swiglu_(x, up) + ops.norm(x, eps=eps))
    for number in (0.5, 0.25, 2.0):
        x, y = torch.ones(3), torch.ones(3)
        assert_close(write(x, number, number), ops.swiglu_(y, number) + ops.norm(y, eps=number))
        assert_close(x, y)


@pytest.mark.parametrize("backend", ["inductor", "aot_eager"])
def test_a_number_that_follows_from_a_size_is_not_rounded_and_needs_no_new_graph(ops, backend):
    def scaled(x):
        return ops.times(x, x.shape[0] ** -0.5), ops.times_(x.clone(), x.shape[0])

    function = torch.compile(scaled, fullgraph=True, dynamic=True, backend=backend)
    function(torch.randn(5).bfloat16())
    with torch.compiler.set_stance("fail_on_recompile"):
        x = torch.randn(999).bfloat16()
        assert_close(function(x), scaled(x), atol=0, rtol=0)


def test_numbers_from_numpy_and_in_an_exported_program(ops):
    x = torch.ones(3)
    assert compiled(lambda x: ops.times(x, np.sqrt(4)))(x).tolist() == [2, 2, 2]

    class Scaled(torch.nn.Module):
        def forward(self, x):
            return ops.times(x, x.shape[0])

    program = torch.export.export(Scaled(), (x,), dynamic_shapes=[{0: torch.export.Dim("n")}])
    assert program.module()(torch.ones(2)).tolist() == [2, 2]


@pytest.mark.parametrize("other", [gs.ones([1]), np.ones(1)])
def test_another_librarys_tensor_is_not_taken_for_a_number(ops, other):
    with pytest.raises(TypeError, match="'factor' must be a tensor or a number"):
        torch.compile(lambda x: ops.times(x, other), backend="eager")(torch.ones(3))


def test_autocast(ops):
    with torch.autocast("cpu", torch.bfloat16):
        assert compiled(ops.norm)(torch.ones(3)).dtype == torch.bfloat16


def test_two_random_calls_are_not_merged_and_keep_their_masks(ops):
    x = torch.full([1000], 3.0, requires_grad=True)
    first, second = compiled(lambda x: (ops.noisy(x), ops.noisy(x)))(x)
    assert not torch.equal(first, second)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], 6.0 * (first > 2))


def test_transforms_inside_a_compiled_function(ops):
    def loss(x, weight):
        return ops.scaled_rows(ops.swiglu(x, 2.0), weight).sum()

    per_example = torch.vmap(torch.func.grad(loss, (0, 1)), (0, None))
    args = torch.randn(5, 3, 4), torch.randn(2)
    assert_close(compiled(per_example)(*args), per_example(*args))


def test_a_size_that_depends_on_values(ops):
    def selected(x):
        return ops.norm(x[x[:, 0] > 0], x[0]).sum()

    x = torch.randn(8, 3)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_close(compiled(selected)(x), selected(x))


def test_a_backward_pass_inside_a_compiled_function(ops):
    def step(x):
        y = ops.norm(x)
        torch._dynamo.graph_break()
        y.sin().sum().backward()
        return x.grad

    x = torch.randn(2, 3)
    found = torch.compile(step, backend="eager")(x.clone().requires_grad_())
    assert_close(found, step(x.clone().requires_grad_()))


@pytest.mark.parametrize("strict", [False, True])
def test_export_keeps_the_ops_by_name_and_their_sizes_free(ops, strict):
    model, free = Block(ops), torch.export.Dim.DYNAMIC
    program = torch.export.export(
        model, (torch.randn(4, 5, 6),), dynamic_shapes=[{0: free, 1: free}], strict=strict
    )
    assert ".scaled_rows.default" in program.graph_module.code
    x = torch.randn(3, 7, 6)
    for form in (program, program.run_decompositions()):
        assert_close(form.module()(x), model(x))
    assert_close(with_gradients(program.module(), x), with_gradients(model, x))


def test_an_exported_program_runs_in_another_process(ops, corners, run, tmp_path):
    model, x = Block(ops), torch.randn(4, 5, 6)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    torch.save((x, model(x)), tmp_path / "expected.pt")
    code = f"""
        import torch, gradsmith as gs
        gs.load_ops({str(corners)!r}, framework="torch")
        x, y = torch.load("expected.pt")
        print(torch.equal(torch.export.load("model.pt2").module()(x), y))
    """
    assert run(code, cwd=tmp_path) == "True\n"


@pytest.mark.parametrize("name", ["swiglu", "swiglu_", "norm"])
@pytest.mark.parametrize(
    "layout",
    [
        lambda x: x.permute(2, 0, 1),
        lambda x: x[:, ::2].mT,
        lambda x: x[:, :1].mT,
        lambda x: x[:1].mT.expand(2, -1, -1),
    ],
)
def test_opcheck_on_any_strides(ops, name, layout):
    x = layout(torch.randn(2, 3, 4))
    first = x.clone() if name.endswith("_") else x.requires_grad_()
    torch.library.opcheck(getattr(ops, name), (first, x.detach()))
