"""Small random changes to bytes, to lists of tokens and to JSON."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

EDGES = (0, 1, -1, -2, 2, 3, 16, 17, 255, 2**24, 2**31, 2**32, 2**40, 2**62, 2**63 - 1, -(2**63))
_ODD: tuple[object, ...] = (
    *(None, True, False, 0.5, 1e308, 2**64, 10**400),
    *("", "a.b", "\0", "\ud800", [], {}, [None], [[1]], [0, 2**62, 4], [1] * 17),
)


def mutated_bytes(data: bytes, random: Random) -> bytes:
    at, width = random.randint(0, len(data)), random.choice((1, 1, 2, 4, 8))
    number = (random.choice(EDGES) % 256**width).to_bytes(width, "little")
    new = random.choice((b"", number, random.randbytes(width), data[at : at + 4 * width]))
    return data[:at] + new + data[at + random.choice((0, width, width)) :]


def mutated_tokens(tokens: list[bytes], strays: Sequence[bytes], random: Random) -> bytes:
    at, other = random.randint(0, len(tokens)), random.randint(0, len(tokens))
    run = tokens[other : other + random.choice((1, 1, 1, 3, 12))]
    new = random.choice(([], [random.choice(strays)], run))
    return b"".join([*tokens[:at], *new, *tokens[at + random.randrange(2) :]])


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each container in a tree, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def _change(places: list[tuple[Any, Any]], words: Sequence[object], random: Random) -> None:
    holder, key = random.choice(places)
    old = holder[key]
    match random.randrange(8):
        case 0:
            del holder[key]
        case 1 if isinstance(holder, list):
            holder.insert(random.randint(0, len(holder)), copy.deepcopy(old))
        case 1:
            holder[str(random.choice(places)[1])] = copy.deepcopy(old)
        case 2:
            holder[key] = random.choice(_ODD)
        case 3:
            holder[key] = random.choice(words)
        case 4 | 5 if type(old) is int:
            holder[key] = random.choice((old - 1, old + 1, random.choice(EDGES)))
        case 4 | 5 if type(old) is bool:
            holder[key] = not old
        case _:
            alike = [each[name] for each, name in places if name == key or random.random() < 0.02]
            holder[key] = copy.deepcopy(random.choice(alike))


def mutated_json(text: bytes, words: Sequence[object], random: Random) -> bytes:
    """`words` are values that have a meaning in the format."""
    try:
        tree = json.loads(text)
        if random.random() < 0.97 and (places := list(_places(tree))):
            _change(places, words, random)
            return json.dumps(tree).encode()
    except (RecursionError, ValueError):
        pass
    return mutated_bytes(text, random)
