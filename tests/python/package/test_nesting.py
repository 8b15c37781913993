"""The walker of nested containers."""

from collections import OrderedDict, defaultdict, namedtuple
from types import MappingProxyType

import pytest

from gradsmith import _nesting as nesting

Pair = namedtuple("Pair", "first second")


def test_leaves_come_depth_first_with_their_paths():
    nest = {"a": [1, Pair(2, {})], "b": "text"}
    expected = [(("a", 0), 1), (("a", 1, 0), 2), (("b",), "text")]
    assert list(nesting.flatten_with_paths(nest).items()) == expected
    assert list(nesting.leaves_of(nest)) == [1, 2, "text"]


def test_a_map_keeps_types_and_the_containers_that_it_does_not_change():
    kept = ["text"]
    nest = OrderedDict(a=Pair(1, kept), b=defaultdict(list, c=2))
    made = nesting.map_leaves(lambda leaf: leaf if leaf == "text" else -leaf, nest)
    assert made == OrderedDict(a=(-1, kept), b={"c": -2}) and type(made) is OrderedDict
    assert made["a"].second is kept and made["b"].default_factory is list
    assert nest["b"] == {"c": 2}
    assert nesting.copy_containers(nest)["a"].second is not kept


def test_several_nests_pair_up_by_key():
    made = nesting.map_leaves(
        lambda a, b: a + b,
        MappingProxyType({"x": (1, 2), "y": 3}),
        {"y": 30, "x": [10, 20]},
        is_container=nesting.is_list_tuple_or_mapping,
        rebuild=nesting.rebuild_with_plain_dicts,
    )
    assert made == {"x": (11, 22), "y": 33}


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [([1], [1, 2], "list of 1 and list of 2"), (1, (1,), "int and tuple of 1")],
)
def test_nests_that_differ_are_refused(first, second, kinds):
    with pytest.raises(ValueError, match=f"RNN: values must be nested alike, got {kinds}"):
        nesting.map_leaves(max, {"a": first}, {"a": second}, caller="RNN")


def test_a_memo_maps_a_shared_container_once():
    shared, seen = [1], []
    made = nesting.map_leaves(seen.append, [shared, shared], memo={})
    assert seen == [1] and made[0] is made[1]


def test_a_replacement_is_in_place_but_for_tuples():
    inner = [1]
    nest = {"a": Pair(inner, 2)}
    assert nesting.replace_at(nest, ("a", 0, 0), 10) is nest and inner == [10]
    nesting.replace_at(nest, ("a", 1), 20)
    assert nest["a"].first is inner and nest["a"].second == 20
