"""Random indices of every form, each spelled once for gradsmith and once for NumPy."""

import math
from dataclasses import dataclass

import numpy as np
from array_cases import INTEGERS, strided_array, strided_tensor

import gradsmith as gs

ARRAY_DTYPES = [*INTEGERS, "uint16", "uint32", "uint64", ">i4", ">u2"]
PICK_SHAPES = [(1,), (2,), (2,), (3,), (3,), (6,), (2, 3), (3, 1), (2, 1, 2), (0,), (2, 0)]
KINDS = {"int": 3, "slice": 5, "new": 1, "array": 5, "mask": 2, "flag": 0.5}


@dataclass(frozen=True)
class Index:
    ours: object
    numpys: tuple

    @property
    def is_basic(self):
        return all(
            item is None or item is ... or type(item) in (int, slice) for item in self.numpys
        )

    def of(self, array):
        """What NumPy reads, but a 0-d view where it would give a scalar."""
        has_ellipsis = any(item is ... for item in self.numpys)
        return np.asarray(array[self.numpys if has_ellipsis else (*self.numpys, ...)])


def _fitting(random, dtypes, values):
    is_signed = np.any(np.asarray(values) < 0)
    return random.choice([each for each in dtypes if not is_signed or np.dtype(each).kind == "i"])


def _spell_number(random, number):
    form = random.random()
    if number is None or form < 0.7:
        return number
    if form < 0.85:
        return gs.to_tensor(number, _fitting(random, INTEGERS, number))
    return np.dtype(_fitting(random, ARRAY_DTYPES, number)).type(number)


def _spell_array(random, array):
    """Lists lose the dtype of an empty mask, and the axes after an empty one."""
    form = random.choice(["list", "tuple", "parts", "array", "array", "tensor", "tensor"])
    is_mask = array.dtype == bool
    if form == "tensor" and (array.ndim or is_mask):
        dtype = bool if is_mask else _fitting(random, INTEGERS, array)
        return strided_tensor(random, array.astype(dtype))
    if form == "array" or not array.ndim or 0 in array.shape[: None if is_mask else -1]:
        dtype = bool if is_mask else _fitting(random, ARRAY_DTYPES, array)
        return strided_array(random, array.astype(dtype))
    if form == "parts":
        wraps = [lambda part: part, lambda part: part.tolist(), gs.to_tensor]
        return [random.choice(wraps)(part) for part in array]
    return tuple(array.tolist()) if form == "tuple" else array.tolist()


def _position(random, size, sloppy):
    if sloppy and random.random() < 0.1:
        return random.choice([size, -size - 1])
    return random.randrange(-size if random.random() < 0.4 else 0, size) if size else 0


def _slice(random, size):
    if random.random() < 0.4:
        return slice(None), slice(None)
    bounds = [random.choice([None, None, random.randint(-size - 1, size + 1)]) for _ in range(2)]
    parts = [*bounds, random.choice([None, None, 1, -1, -1, 2, -2, 3, -7])]
    return slice(*(_spell_number(random, each) for each in parts)), slice(*parts)


def _integers(random, size, picks, sloppy):
    if len(picks) == 1 and picks[0] <= size and random.random() < 0.2:
        first = random.randint(-size, size - picks[0])
        span = range(first, first + picks[0])[:: random.choice([1, -1])]
        return span, np.array(span, int)
    shape = broadcastable_shape(random, picks)
    values = [_position(random, size, sloppy) for _ in range(math.prod(shape))]
    array = np.array(values, int).reshape(shape)
    return _spell_array(random, array), array


def _mask(random, shape, count, sloppy):
    if sloppy and random.random() < 0.2:
        shape = (*shape[:-1], shape[-1] + 1)
    size = math.prod(shape)
    mask = np.zeros(size, bool)
    mask[random.sample(range(size), count if count <= size else min(size, 1))] = True
    return _spell_array(random, mask.reshape(shape)), mask.reshape(shape)


def _items(random, sizes, picks, kinds, sloppy):
    """Pairs of spellings that use up the axes of these sizes."""
    while sizes or random.random() < 0.1:
        (kind,) = random.choices(kinds, [KINDS[each] for each in kinds])
        if sloppy and random.random() < 0.1:
            picks = random.choice(PICK_SHAPES)
        if kind == "new":
            yield None, None
        elif kind == "flag":
            flag = random.random() < 0.8
            yield random.choice([bool, np.bool_, np.array, gs.to_tensor])(flag), np.array(flag)
        elif sizes:
            width = random.randint(1, len(sizes)) if kind == "mask" else 1
            own, sizes = sizes[:width], sizes[width:]
            if kind == "mask":
                yield _mask(random, own, picks[-1], sloppy)
            elif kind == "slice" or not (own[0] or sloppy):
                yield _slice(random, own[0])
            elif kind == "int":
                number = _position(random, own[0], sloppy)
                yield _spell_number(random, number), number
            else:
                yield _integers(random, own[0], picks, sloppy)


def broadcastable_shape(random, shape):
    if random.random() < 0.5:
        return tuple(shape)
    kept = shape[random.randint(0, len(shape)) :]
    return tuple(random.choice([size, size, 1]) for size in kept)


def any_index(random, shape, kinds=tuple(KINDS), sloppy=False):
    """An index that is most likely valid, unless it is `sloppy`."""
    picks, sizes = random.choice(PICK_SHAPES), tuple(shape)
    if sloppy and random.random() < 0.1:
        sizes += (2,)
    start, stop = sorted(random.randint(0, len(sizes)) for _ in range(2))
    if random.random() < 0.4:
        items = [*_items(random, sizes[:start], picks, kinds, sloppy), (..., ...)]
        items += _items(random, sizes[stop:], picks, kinds, sloppy)
    else:
        items = [*_items(random, sizes[: random.choice([stop, None])], picks, kinds, sloppy)]
    if sloppy and random.random() < 0.05:
        items.append((..., ...))
    ours = tuple(item for item, _ in items)
    if len(ours) == 1 and not isinstance(ours[0], tuple) and random.random() < 0.7:
        (ours,) = ours
    return Index(ours, tuple(item for _, item in items))


def valid_index(random, shape, kinds=tuple(KINDS)):
    probe = np.empty(shape, bool)
    while True:
        index = any_index(random, shape, kinds)
        try:
            index.of(probe)
        except IndexError:
            continue
        return index


def assign_in_order(flat, places, values):
    """NumPy does not promise which of several writes to one place wins."""
    values = np.broadcast_to(values, places.shape).ravel()
    distinct, from_end = np.unique(places.ravel()[::-1], return_index=True)
    flat[distinct] = values[::-1][from_end]
