"""The other spellings of a call: those that follow from a signature, and those that keys add."""

import pytest

from codegen.ir.spellings import Spellings


@pytest.fixture(scope="session")
def spellings_of(compile_text):
    def run(args, body, keys=""):
        text = f"- {{op: f, args: '{args}', composite: '{body}', {keys}}}"
        return compile_text(text).registry.ops["f"].entry.spellings

    return run


def test_usual_aliases_follow_from_names_unless_they_are_taken(spellings_of):
    found = spellings_of("(Tensor input, Tensor x, int axis)", "sum(input + x, axis)")
    assert found == Spellings({"dim": "axis"})


@pytest.mark.parametrize(
    ("args", "unpacked"),
    [
        ("(Tensor x, int[] s)", "s"),
        ("(Tensor x, int[] s, DType? dtype = None)", "s"),
        ("(Tensor x, int[] s, int axis = 0)", None),
        ("(Tensor x, int[] s = 1)", None),
        ("(int[] s, Tensor x)", None),
    ],
)
def test_a_list_is_unpacked_only_if_no_other_argument_could_be_meant(spellings_of, args, unpacked):
    assert spellings_of(args, "reshape(x, s)").unpacked == unpacked


def test_an_op_without_inputs_is_a_factory(spellings_of):
    assert spellings_of("(int n)", "zeros([n])").is_factory
    assert not spellings_of("(Tensor x)", "-x").is_factory
    assert spellings_of("(Tensor x)", "zeros(shape(x))", "factory: true").is_factory


def test_an_op_unlike_pytorchs_keeps_only_the_aliases_that_its_entry_lists(spellings_of):
    keys = "arg_aliases: {s: [a, b]}, unlike_pytorch: write g"
    found = spellings_of("(Tensor x, int[] s)", "reshape(x, s)", keys)
    assert found == Spellings({"a": "s", "b": "s"}, unlike_pytorch="write g")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("arg_aliases: {‸b: c}", "unknown argument 'b'"),
        ("arg_aliases: {a: ‸x}", "'x' already names an argument"),
        ("arg_aliases: {a: b, x: ‸b}", "'b' already names an argument"),
        ("overload: ‸f", "unknown overload 'f'"),
        ("inplace: x, overload: ‸g", "cannot have an 'overload'"),
        ("inplace: x, factory: ‸true", "has no 'inplace'"),
        ("aliases: ‸Tensor.g", "needs 'method'"),
    ],
)
def test_a_faulty_key_is_reported(expect, keys, message):
    expect(f"- {{op: f, args: '(Tensor x, float a = 1)', elementwise: a * x, {keys}}}", message)
