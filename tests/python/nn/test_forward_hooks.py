"""Hooks before and after `forward`."""

import weakref

import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.nn._hooks import ForwardHook


class Join(nn.Layer):
    def forward(self, *parts, glue=""):
        return glue.join(parts)


def test_hooks_see_the_layer_its_inputs_and_its_output():
    layer, seen = Join(), []
    layer.register_forward_post_hook(lambda *arguments: seen.append(arguments))
    layer.register_forward_pre_hook(lambda *arguments: seen.append(arguments))
    assert layer("a", "b", glue="-") == "a-b"
    assert seen == [(layer, ("a", "b")), (layer, ("a", "b"), "a-b")]


def test_results_replace_the_inputs_and_the_output_in_order():
    layer = Join()
    layer.register_forward_pre_hook(lambda _, inputs: (*inputs, "2"))
    layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + "1", prepend=True)
    layer.register_forward_post_hook(lambda _, inputs, output: output + "4")
    layer.register_forward_hook(lambda _, inputs, output: output + "3", prepend=True)
    assert layer("0", "dropped") == "01234"
    assert layer.forward("0") == Join()("0") == "0"


def test_hooks_can_take_and_replace_keywords():
    layer = Join()
    layer.register_forward_pre_hook(lambda _, args, kw: (args, {"glue": "+"}), with_kwargs=True)
    layer.register_forward_post_hook(lambda _, args, kw, out: out + kw["glue"], with_kwargs=True)
    assert layer("a", "b") == "a+b+"
    layer.register_forward_pre_hook(lambda _, args, kw: args, with_kwargs=True)
    with pytest.raises(TypeError, match=r"\(inputs, keywords\)"):
        layer("a", "b")


def test_a_handle_removes_only_its_own_registration():
    def mark(layer, inputs, output):
        return output + "!"

    layer = Join()
    first, second = (layer.register_forward_post_hook(mark) for _ in range(2))
    assert (first.remove(), first.remove(), layer("a")) == (True, False, "a!")
    assert second.remove() and layer("a") == "a"


def test_a_hook_may_remove_itself():
    layer = Join()
    handle = layer.register_forward_pre_hook(lambda _, inputs: str(handle.remove()))
    layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + "?")
    assert [layer("a"), layer("a")] == ["True?", "a?"]


def test_after_an_exception_only_the_hooks_that_asked_run():
    layer, seen = Join(), []
    layer.register_forward_post_hook(lambda *_: seen.append("usual"))
    layer.register_forward_post_hook(lambda _, __, output: seen.append(output), always_call=True)
    with pytest.raises(TypeError, match="expected str"):
        layer(1)
    layer("a")
    assert seen == [None, "usual", "a"]


def test_gradients_flow_through_hooks_inside_a_container():
    net = nn.Sequential(nn.Identity())
    net[0].register_forward_pre_hook(lambda _, inputs: inputs[0] * 2)
    net[0].register_forward_post_hook(lambda _, inputs, output: output * 3)
    x = gs.to_tensor(1.0, stop_gradient=False)
    net(x).backward()
    assert x.grad.item() == 6


def test_a_handle_keeps_no_layer_alive():
    layer = Join()
    handle, reference = layer.register_forward_pre_hook(print), weakref.ref(layer)
    del layer
    assert reference() is None and handle.remove()


def test_a_hook_must_be_callable():
    with pytest.raises(TypeError, match=r"^register_forward_pre_hook: 'hook' .*got int"):
        Join().register_forward_pre_hook(3)


def test_removing_one_of_many_hooks_does_not_search_the_others(monkeypatch):
    comparisons = []
    monkeypatch.setattr(ForwardHook, "__eq__", lambda a, b: comparisons.append(b) or a is b)
    layer = Join()
    handles = [
        layer.register_forward_post_hook(lambda _, __, text, i=i: f"{text} {i}", prepend=i % 2)
        for i in range(1000)
    ]
    assert layer("a").split() == ["a", *map(str, [*range(999, 0, -2), *range(0, 1000, 2)])]
    assert all(each.remove() for each in reversed(handles)) and layer("a") == "a"
    assert len(comparisons) <= len(handles)
