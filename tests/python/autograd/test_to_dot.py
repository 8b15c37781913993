"""`to_dot`: the graph in Graphviz's language."""

import inspect
import re

import pytest

import gradsmith as gs
from gradsmith.autograd import to_dot

LABEL = r'label="((?:[^"\\]|\\.)*)"'


def drawn(*args, **keywords):
    """The lines of each node's label, and each edge as the first lines of its ends and its own."""
    text = to_dot(*args, **keywords)
    assert text.startswith("digraph {\n") and text.endswith("\n}\n")
    nodes = {
        name: re.sub(r" on gpu:\d", "", label).split("\\n")
        for name, label in re.findall(rf"^  (n\w+) \[{LABEL}", text, re.MULTILINE)
    }
    edges = re.findall(rf"^  (\w+) -> (\w+) \[(?:{LABEL})?", text, re.MULTILINE)
    return list(nodes.values()), sorted((nodes[a][0], nodes[b][0], own) for a, b, own in edges)


def saved(*args):
    return sorted(node for node in drawn(*args)[0] if node[0].startswith("saved"))


def next_line():
    return f"test_to_dot.py:{inspect.currentframe().f_back.f_lineno + 1}"


def test_it_shows_ops_lines_leaves_and_what_is_saved(leaf):
    w = leaf([1.0, 2.0])
    line = next_line()
    y = gs.ones([3, 1]) * w.exp()
    nodes, edges = drawn(y, {"w": w})
    assert sorted(nodes) == [
        ["exp", line, "float64 [2]"],
        ["multiply", line, "float64 [3, 2]"],
        ["saved input 0", "float32 [3, 1]"],
        ["saved result 0", "float64 [2]"],
        ["w", "float64 [2]"],
    ]
    assert edges == [
        ("exp", "multiply", "input 1"),
        ("saved input 0", "multiply", ""),
        ("saved result 0", "exp", ""),
        ("w", "exp", ""),
    ]


def test_a_shared_node_is_drawn_once_for_several_outputs(leaf):
    x = leaf([1.0, 2.0])
    first, second = x.split(2)
    nodes, edges = drawn([first + second, -first])
    assert [node[0] for node in nodes].count("split") == 1
    assert ("split", "add", "result 1\\ninput 1") in edges and ("leaf", "split", "") in edges


def test_names_label_parameters_and_results_and_the_absent_are_left_out(leaf):
    layer = gs.nn.Linear(2, 3)
    y = layer(gs.ones([1, 2]))
    names = [*layer.named_parameters(), ("logits", y), ("unused", leaf([1.0])), ("c", gs.ones([1]))]
    nodes, _ = drawn(y.sum(), iter(names))
    assert ["weight", "float32 [2, 3]"] in nodes and ["bias", "float32 [3]"] in nodes
    shown = {line for node in nodes for line in node}
    assert "logits" in shown and not shown & {"unused", "c"}


def test_a_stale_tensor_names_the_write(leaf):
    y = leaf([1.0]).exp()
    line = next_line()
    y += 1
    assert saved(y) == [["saved result 0", "float64 [1]", f"stale: overwritten by add_ at {line}"]]


def test_drawing_frees_nothing_and_shows_what_a_pass_has_freed(leaf):
    x = leaf([0.0])
    y = x.sin() * gs.full([1], 2.0)
    to_dot(y)
    y.backward()
    assert x.grad.tolist() == [2]
    assert saved(y) == [["saved input 0", "float64 [1]", "freed"], ["saved input 1", "freed"]]


def test_it_shows_what_recompute_dropped(leaf):
    y = gs.autograd.recompute(lambda x: x.exp() + 1, leaf([1.0]))
    assert saved(y) == [["saved result 0", "float64 [1]", "to be recomputed"]]


def test_it_shows_a_py_layer_with_what_that_keeps(leaf):
    class Gate(gs.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x > 0)
            return x.relu()

        @staticmethod
        def backward(ctx, gradient):
            return gradient * ctx.saved_tensor()[0]

    nodes, edges = drawn(Gate.apply(leaf([1.0])))
    assert ["saved tensor", "bool [1]"] in nodes and ("leaf", "Gate", "") in edges


def test_a_name_cannot_break_out_of_its_quotes(leaf):
    x = leaf([1.0])
    text = to_dot(x, {'a"]; b\\N &lt;\n\0\udc80é\\': x})
    assert r'label="a\"]; b\\N &amp;lt;\\n\\x00\\udc80é\\\nfloat64 [1]' in text


def test_depth_is_no_limit(leaf):
    h = leaf([1.0])
    for _ in range(20000):
        h = h + 1
    assert to_dot(h).count("->") == 20000


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: to_dot(x.detach()), RuntimeError, "stop_gradient=True"),
        (lambda x: to_dot([]), ValueError, "at least one"),
        (lambda x: to_dot([x, 1.0]), TypeError, "output 1"),
        (lambda x: to_dot(x, [x]), TypeError, "'names'"),
        (lambda x: to_dot(x, {x: "x"}), TypeError, "'names'"),
    ],
)
def test_bad_arguments_are_refused(leaf, call, error, text):
    with pytest.raises(error, match=f"to_dot: .*{text}"):
        call(leaf([1.0]))
