"""Equal kernels are compiled once, and kernels that differ in anything but names are not."""

import re

import pytest

from codegen.render import render


def keys_in(files, pattern, prefix):
    texts = [text for name, text in files.items() if name.startswith(prefix)]
    return [key for text in texts for key in re.findall(pattern, text)]


def looked_up(files):
    return keys_in(files, r'kernel\(\s*"(\w+::[\w:]+)"[,)]', "ops_")


def compiled_for(device, files):
    return keys_in(files, r'\{"(\w+::[\w:]+)",', f"{device}_")


def two_ops(body, first, second):
    return f"""
        - op: f
          args: (Tensor x, Tensor y)
          {body}: {first}
          backward: none
        - op: g
          args: (Tensor exp, Tensor load)
          {body}: {second}
          backward: none
    """


@pytest.mark.parametrize(
    ("body", "first", "second"),
    [
        ("elementwise", "sin(x) - y * x", "sin(exp) - load * exp"),
        ("elementwise", "x / y", "load / exp"),
        ("rowwise", "x / row_sum(x * y)", "exp / row_sum(exp * load)"),
    ],
)
def test_ops_that_differ_only_in_names_share_a_kernel(generate, body, first, second):
    files = generate(two_ops(body, first, second))
    assert looked_up(files) == ["user::f", "user::f"]
    assert compiled_for("cpu", files) == compiled_for("cuda", files) == ["user::f"]
    assert "op_g" not in files["functors_0.h"]


@pytest.mark.parametrize(
    ("body", "first", "second"),
    [
        ("elementwise", "x - y * x", "exp - load * load"),
        ("elementwise", "x * y + 1", "exp * load + 2"),
        ("elementwise", "x * y + 1.5", "exp * load + 1.25"),
        ("elementwise", "sin(x) * y", "cos(exp) * load"),
        ("elementwise", "x * y", "exp * load\n          dtypes: numbers"),
        ("elementwise", "where(x < y, 1, 0)", "exp < load"),
        ("rowwise", "y * row_max(x)", "load * row_min(exp)"),
        ("rowwise", "x * y * row_max(x)", "exp * load * row_max(load)"),
    ],
)
def test_kernels_that_compute_different_things_stay_apart(generate, body, first, second):
    files = generate(two_ops(body, first, second))
    assert looked_up(files) == compiled_for("cpu", files) == ["user::f", "user::g"]


def test_each_kernel_that_the_library_looks_up_is_in_exactly_one_shard(compile_text, root):
    files = render(compile_text((root / "ops.yaml").read_bytes(), as_library=True), shards=16)
    keys = looked_up(files)
    on_cpu, on_cuda = compiled_for("cpu", files), compiled_for("cuda", files)
    assert set(keys) == {*on_cpu, *on_cuda}
    assert len(set(on_cpu)) == len(on_cpu) and len(set(on_cuda)) == len(on_cuda)
    assert len(set(keys)) < len(keys)
