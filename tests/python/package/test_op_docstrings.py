"""Every public op's docstring has its sections, and an example that runs."""

import doctest
import inspect
import re

import pytest

import gradsmith as gs

OWNERS = {"gs": gs, "F": gs.nn.functional, "Tensor": gs.Tensor}


def functions_of(op):
    """The op's functions and methods, each under the name that a user writes."""
    return {
        f"{prefix}.{op}": function
        for prefix, owner in OWNERS.items()
        if (function := getattr(owner, op, None))
        and (inspect.isbuiltin(function) or inspect.ismethoddescriptor(function))
    }


NAMES = {name for name in gs.op_names() if functions_of(name) and not name.startswith("_")}
# An in-place variant points to its op, unless it is all that the op has.
OPS = {name for name in NAMES if not name.endswith("_") or name[:-1] not in NAMES}
OPS -= {alias for name in gs.op_names() for alias in gs.op_info(name)["aliases"]}
POINTERS = {
    other: name
    for name in NAMES
    for other in [*gs.op_info(name)["aliases"], *[name] * (name not in OPS)]
}


def sections(doc):
    _, *parts = re.split(r"^(Args|Returns|Examples):\n", doc, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def test_the_ops_are_found():
    assert {"add", "relu", "conv2d", "detach", "fill_"} <= OPS
    assert {"add_", "sub", "sub_", "uniform_"} <= POINTERS.keys()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("op", sorted(OPS))
def test_the_docstring_is_complete_and_its_example_runs(op):
    for name, function in functions_of(op).items():
        doc = function.__doc__
        found = sections(doc)
        assert list(found) == ["Args", "Returns", "Examples"], name
        assert re.match(r".+\.\n\n", doc), f"{name} must start with a sentence of one line"
        assert max(map(len, doc.split("\n"))) <= 100, name
        described = re.findall(r"^    (\w+): ", found["Args"], re.MULTILINE)
        assert described == [p for p in inspect.signature(function).parameters if p != "self"]

        test = doctest.DocTestParser().get_doctest(doc, {}, name, None, 0)
        assert any(example.want for example in test.examples), f"{name} shows no output"
        report = []
        assert doctest.DocTestRunner().run(test, out=report.append).failed == 0, "".join(report)


def test_an_in_place_variant_or_an_alias_points_to_a_full_docstring():
    for other in POINTERS:
        for name, function in functions_of(other).items():
            (target,) = re.findall(r"See\s+`([\w.]+)`\s+for\s+the\s+full", function.__doc__)
            assert "Examples" in sections(eval(target, OWNERS.copy()).__doc__), name
