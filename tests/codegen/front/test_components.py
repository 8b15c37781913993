"""Lists, components and statements in fused formulas, checked at the level of terms.

A small interpreter evaluates each checked formula on one element, as lowering would: every step
once and in order, each term as a tree, and only the taken side of a choice.
"""

import math
import operator
import textwrap

import numpy as np
import pytest

from codegen.diagnostics import Report
from codegen.front.check import check_registry
from codegen.front.natives import Natives
from codegen.front.reader import read_items
from codegen.ir.formulas import Assertion, Assignment
from codegen.ir.terms import FOLDS, Kind, walk

OPS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "neg": operator.neg,
    "sqrt": math.sqrt,
    "exp": math.exp,
    "maximum": max,
    "minimum": min,
}


def run(formula, **arguments):
    known = {}

    def value(node):
        if node.kind is Kind.CHOICE:
            return value(node.args[1 if value(node.args[0]) else 2])
        if node.name in ("and", "or"):
            return (all if node.name == "and" else any)(map(value, node.args))
        args = [value(arg) for arg in node.args]
        match node.kind:
            case Kind.CONST:
                return node.value
            case Kind.PARAM | Kind.GRAD | Kind.OUT:
                return arguments[node.name]
            case Kind.LOCAL:
                return known[node]
            case Kind.COMPONENT:
                return np.ravel(args[0])[node.index]
            case Kind.CONVERT:
                return args[0]
            case Kind.CALL:
                return OPS[node.name](*args)
            case Kind.BUILTIN:
                return args[0] is None if node.name == "is_none" else FOLDS[node.name](*args)
        assert node.kind in (Kind.LIST, Kind.TUPLE)
        return args

    for step in formula.steps:
        if isinstance(step, Assertion):
            if not value(step.condition):
                raise ValueError(step.text)
        else:
            assert isinstance(step, Assignment)
            assert step.local is None or step.local not in known
            known[step.local] = value(step.value)
    return value(formula.result)


def entry(args, shapes, formula, *keys, body="elementwise"):
    lines = textwrap.indent(textwrap.dedent(formula).strip(), "    ")
    keys = [f"shapes: {{{shapes}}}", *keys]
    return f"- op: f\n  args: ({args})\n  {body}: |\n{lines}\n" + "".join(f"  {k}\n" for k in keys)


@pytest.fixture
def checked(library, tmp_path):
    def check(text):
        path, report = tmp_path / "ops.yaml", Report()
        path.write_text(text)
        ops = check_registry(path, read_items(path, report), "user", library, Natives(), report).ops
        report.raise_if_any()
        return ops["f"]

    return check


X, Y = [2.0, 3.0, 7.0], [-1.0, 0.5, 4.0]


@pytest.mark.parametrize(
    "formula",
    [
        "[x[-1], x[0], y[len(y) - 2]]",
        "x[::-1]",
        "x[1:] + [y[0]]",
        "[*x[:1], *y[-2:]]",
        "a, b, c = x\na, b = b, a\n[a, b - c, y[0]]",
        "(a, b), (c, d) = [x[:2], y[1:]]\n[a * d, b * c, 1]",
        "a, *rest = x\nrest + [a]",
        "[u * v for u, v in zip(x, reversed(y))]",
        "[k * u for k, u in enumerate(x, 1)]",
        "[x[i] * y[j] for i in range(3) for j in range(i, 3) if i != j]",
        "[x[k] for k in range(2, -1, -1)]",
        "[x[min(k + 1, 2)] * y[abs(k - 1)] for k in range(max(1, 3, 2))]",
        "[x[k] - (x[k - 1] if k > 0 else 0) + (x[k + 1] if k < 2 else 0) for k in range(3)]",
        "w = [0.1, 0.2, 0.7]\n[sum(c * u for c, u in zip(w, x)), sum(y, 1.5), max(x) - min(y)]",
        "m = [[u * v for v in y] for u in x]\n[sum(column) for column in zip(*m)]",
        "v = []\nfor u in x:\n    v.append(u * u)\nv[1] = y[1]\nv[2] += 1\nv",
        "m = [[0, 0], [0, 0]]\nm[1][0] = x[0]\nm[0] + [m[1][0]]",
        "t = 0\nfor k in range(3):\n  if k == 1:\n    pass\n  else:\n    t += x[k]\n[t, t, 0]",
        "x = [u - 1 for u in x]\nx = [u * u for u in x]\nreturn x",
        "v = list(x)\nv.extend(y)\ntuple(v[1::2])",
    ],
)
def test_lists_mean_what_they_do_in_python(checked, formula):
    op = checked(entry("Tensor x, Tensor y", "x: ... 3, y: ... 3, out: ... 3", formula))
    *steps, last = formula.split("\n")
    source = "\n".join([*steps, "return " + last.removeprefix("return ")])
    names = {}
    exec("def f(x, y):\n" + textwrap.indent(source, "    "), names)
    assert run(op.formula, x=X, y=Y) == pytest.approx(list(names["f"](list(X), list(Y))))


def test_a_matrix_is_nested_on_the_way_in_and_flat_on_the_way_out(checked):
    formula = "[[add_n(r[k] * m[j, k] for k in range(3)) for j in range(2)] for r in m], m[:, 1]"
    shapes = "m: ... 2 3, gram: ... 2 2, column: ... 2"
    op = checked(entry("Tensor m", shapes, formula, "output: (Tensor gram, Tensor column)"))
    m = np.array([X, Y])
    assert run(op.formula, m=m) == [list((m @ m.T).ravel()), list(m[:, 1])]


def test_a_branch_that_is_not_taken_is_not_evaluated(checked):
    formula = """
        if w is not None:
            assert scale > 0, "needs a positive scale"
            x = [u * v for u, v in zip(x, w)]
        elif scale == 0:
            return [0, 0, 0]
        [u / scale for u in x]
    """
    args, shapes = "Tensor x, Tensor? w, float scale", "x: ... 3, w: 3, out: ... 3"
    checked_formula = checked(entry(args, shapes, formula)).formula
    assert run(checked_formula, x=X, w=Y, scale=2) == [-1, 0.75, 14]
    assert run(checked_formula, x=X, w=None, scale=-1) == [-2, -3, -7]
    assert run(checked_formula, x=X, w=None, scale=0) == [0, 0, 0]
    with pytest.raises(ValueError, match="positive scale"):
        run(checked_formula, x=X, w=Y, scale=-1)


def test_a_rule_has_components_and_the_last_values_of_the_body(checked):
    body = "n = sum(u * u for u in x)\nn = sqrt(n)\n[u / n for u in x]"
    rule = "'[(g - o * sum(a * b for a, b in zip(grad, out))) / n for g, o in zip(grad, out)]'"
    op = checked(entry("Tensor x", "x: ... 3, out: ... 3", body, f"backward: {{x: {rule}}}"))
    rule = op.backward["x"]
    both = type(rule)(op.formula.steps + rule.steps, rule.result)
    x, grad = np.array(X), np.array(Y)
    out = x / np.linalg.norm(x)
    expected = (grad - out * (grad @ out)) / np.linalg.norm(x)
    assert run(both, x=x, out=out, grad=grad) == pytest.approx(expected)


def test_a_value_that_is_used_twice_is_computed_once(checked):
    formula = """
        noise = [rand_like(x), rand_like(x)]
        x = sum(u * u for u in noise + [exp(x)]) * (0.1 < rand_like(x) < 0.5)
        for _ in range(40):
            x = x * x
        x
    """

    def draws(node):
        return (node.kind is Kind.RANDOM) + sum(map(draws, node.args))

    assert (
        sum(map(draws, checked(entry("Tensor x", "x: ..., out: ...", formula)).formula.roots)) == 3
    )


def test_a_list_of_names_is_an_axis(checked):
    formula = 'v = ("i", "j")\nrow_sum(x, v) + sum(row_max(row_min(x, a), ["j", "i"]) for a in v)'
    op = checked(entry("Tensor x", "x: ... i j, out: ...", formula, body="rowwise"))
    named = [node.name for node in walk(op.formula.roots) if node.kind is Kind.AXIS]
    assert sorted(named) == ["i", "i j", "j", "j i"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("2 * ‸x", "write `[2 * u for u in x]`"),
        ("‸x * x[::-1]", "write `[u * v for u, v in zip(x, x[::-1])]`"),
        ("‸x + x", "`[u + v for u, v in zip(x, x)]` to add them, or `[*x, *x]` to join"),
        ("-‸x", "write `[-u for u in x]`"),
        ("exp(‸x)", "write `[exp(u) for u in x]`"),
        ("[‸x.sum(-1), 0, 0]", "takes no axis or other argument; write `sum(x)`"),
        ("[‸sum(x, -1), 0, 0]", "takes no axis"),
        ("‸[0] * 3", "has no arithmetic"),
        ("‸x[:2]", "the result is a list of 3, not a list of 2"),
        ("‸x[0]", "the result is a list of 3, not Tensor"),
        ("[x[‸3], 0, 0]", "the index 3 is out of range for a list of 3"),
        ("[x[‸n], 0, 0]", "an index must be a constant"),
        ("[‸x[0][0], 0, 0]", "cannot index it"),
        ("‸a, b = x\n[a, b, 0]", "cannot unpack a list of 3 into 2 names"),
        ("[‸w[0], 0, 0]", "'w' may be None here"),
        ("[clip(u, ‸w) for u in x]", "'w' may be None here"),
        ("[x[0] for k in ‸range(n)]", "this range must be constant"),
        ("[u for u in x if ‸n > 0]", "this test must be constant"),
        ("for k in ‸range(5000):\n    x = x[::-1]\nx", "at most 1024 times"),
        ("if n > 0:\n    y = x\n‸y", "in only one branch"),
        ("if n > 0:\n    x = x[1:]\n‸x", "a list of 2 in one branch of an `if`, and a list of 3"),
        ("‸if n > 0:\n    return x", "give this `if` an `else`"),
        ("for u in x:\n    ‸return x\nx", "cannot be inside a loop"),
        ("return x\n‸x", "would never run"),
        ("‸while n > 0:\n    pass\nx", "no `while`"),
        ('‸assert len(x) == 2, "needs pairs"\nx', "fails in every call: needs pairs"),
    ],
)
def test_a_mistake_with_components(expect, formula, message):
    expect(entry("Tensor x, Tensor? w, int n", "x: ... 3, w: 3, out: ... 3", formula), message)
