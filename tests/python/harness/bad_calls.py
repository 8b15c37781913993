"""Calls ops with one or more arguments of a sound call replaced, and prints each that goes wrong.

usage: bad_calls.py GENERATED_TESTS COUNT SEED [OP ...]

The ops, their types and the sound calls come from the registry. Each op runs in a process of its
own, with bounded memory and time, so a crash names its call and hides no other.
"""

import math
import mmap
import os
import random
import resource
import runpy
import signal
import struct
import sys
import traceback
from dataclasses import dataclass, replace

import numpy as np

import gradsmith as gs
from gradsmith._testing.samples import Input, is_float, listed

ORDINARY = (TypeError, ValueError, IndexError, ZeroDivisionError, MemoryError, RuntimeError)
# With no limit, a call that fills memory bit by bit would be killed, and raise nothing.
MAY_RESERVE, MAY_TOUCH = 1 << 29, 1 << 28
HANG_SECONDS = int(os.environ.get("GRADSMITH_HANG_SECONDS", 30))
HUGE = 2**40
# AddressSanitizer reserves terabytes, and keeps what is freed. It has a limit of its own.
IS_SANITIZED = "ASAN_OPTIONS" in os.environ

STRANGERS = [None, "text", b"1", 1j, object(), {}, ..., [None], [[1]], ["a"], 10**30, gs.float32]
STRANGERS += [True, 1.5, 1, [], np.ones(2), np.ones(2, "uint16"), np.int8(1)]
INTS = [0, 1, -1, 2, -2, 3, -4, 5, 16, -17, 2**31, 2**32 + 1, HUGE, -HUGE, 2**62, 2**63 - 1]
INTS += [-(2**63)]
FLOATS = [0.0, -1.0, 0.5, 2.0, 5e-324, 1e12, 1e19, 1e308, -1e308, math.inf, -math.inf, math.nan]
WORDS = ["", "none", "sum", "NHWC", "NCL", "SAME", "reflect", "circular", "\0", "é", "a" * 300]
DTYPES = ["bool", "uint8", "int64", "float8_e4m3fn", "bfloat16", "float64", "uint16"]


@dataclass(frozen=True)
class Spec:
    """A tensor. One with a `fill` is a broadcast of that number, and so may have any size."""

    shape: tuple
    dtype: str
    values: tuple | None = None
    fill: float | None = None

    def made(self):
        if self.fill is not None:
            tensor = gs.to_tensor(self.fill).astype(self.dtype).expand(self.shape)
        elif self.values and math.prod(self.shape):
            tensor = gs.to_tensor(np.resize(self.values, self.shape)).astype(self.dtype)
        else:
            tensor = gs.ones(self.shape, self.dtype)
        if not is_float(self.dtype):
            return tensor
        tensor.stop_gradient = False
        return tensor if self.fill is not None else tensor.clone()


def each_item_replaced(items, values):
    for index in range(len(items)):
        for value in values:
            yield (*items[:index], value, *items[index + 1 :])


def tensors_like(spec, is_instant):
    shape = spec.shape
    shapes = [(), (1,), (0,), (1,) * 16, shape[1:], shape[::-1], (2, *shape), (*shape, 1)]
    shapes += each_item_replaced(shape, [0, 1, 7])
    for hollow in [*each_item_replaced(shape, [0]), (0, *shape)]:
        shapes += [each for each in each_item_replaced(hollow, [HUGE]) if 0 in each]
    found = [replace(spec, shape=each) for each in dict.fromkeys(shapes) if len(each) <= 16]
    found += [replace(spec, dtype=each) for each in DTYPES[:-1]]
    numbers = [math.nan, -math.inf, 1e30, -1.0] if is_float(spec.dtype) else [-1, HUGE, -(2**63)]
    found += [replace(spec, fill=each) for each in numbers]
    # Any other op may rightly take as long as its input is large.
    return found + [replace(spec, shape=(HUGE, *shape[1:]), fill=1)] * is_instant


def lists_like(value, numbers):
    items = tuple(value) if isinstance(value, list | tuple) else ()
    found = [items[1:], items * 2, items[::-1], (1,) * 17, (0,) * 40, (1,) * 1000]
    found += [(each,) * max(len(items), 2) for each in numbers]
    return [*numbers, *map(list, [*found, *each_item_replaced(items, numbers)])]


def replacements(kind, value, is_instant):
    """Values of the right type, most of which are near the sound one."""
    usual = Spec((2, 3), "float32")
    match kind.rstrip("?"):
        case "Tensor":
            return tensors_like(value if isinstance(value, Spec) else usual, is_instant)
        case "Tensor[]":
            first, *rest = value or [usual]
            odd = tensors_like(first, is_instant)
            return [[first], [first] * 70, *([x, *rest] for x in odd), *([x, x] for x in odd)]
        case "int[]" | "Padding":
            return lists_like(value, INTS) + WORDS * ("Padding" in kind)
        case "float[]":
            return lists_like(value, FLOATS)
        case "str":
            return [*WORDS, *(value[:cut] for cut in range(len(value or ""))), (value or "") * 2]
    by_kind = {"int": INTS, "float": FLOATS, "Scalar": INTS + FLOATS, "DType": DTYPES}
    return (by_kind | {"bool": [False, True]})[kind.rstrip("?")]


def as_spec(value, dtype):
    if isinstance(value, list):
        return [as_spec(each, dtype) for each in value]
    if not isinstance(value, Input):
        return value
    values = value.values or (value.bounds and (value.bounds[0], sum(value.bounds) / 2))
    return Spec(tuple(value.shape), value.dtype or dtype, values and tuple(values))


def calls_of(info, cases, count, seed):
    """Each replacement by itself, then `count` mixtures."""
    dtype = "float32" if "float32" in info["dtypes"] else info["dtypes"][-1]
    kinds, is_instant = list(info["args"].values()), info["body"] in ("elementwise", "view")
    sound = [as_spec(case.args, dtype) for case in cases if not case.may_refuse]
    sound = sound[:1] if info["body"] == "elementwise" else sound
    choices = [
        [replacements(kind, value, is_instant) for kind, value in zip(kinds, args, strict=True)]
        for args in sound
    ]
    yield from (sound[0], sound[0][:-1], [*sound[0], 1, 1])
    for index, values in enumerate(choices[0]):
        for value in [*values, *STRANGERS, Spec((2,), "int64")]:
            yield [*sound[0][:index], value, *sound[0][index + 1 :]]
    chance = random.Random(f"{info['name']} {seed}")
    for _ in range(count if len(kinds) > 1 else 0):
        which = chance.randrange(len(sound))
        args = list(sound[which])
        for index in chance.choices(range(len(args)), k=chance.randint(1, 3)):
            args[index] = chance.choice(choices[which][index])
        # Operands that differ are mostly refused before any kernel sees them.
        if chance.random() < 0.3 and (specs := [x for x in args if isinstance(x, Spec)]):
            shape = chance.choice(specs).shape
            if math.prod(shape) < HUGE:
                args = [replace(x, shape=shape) if isinstance(x, Spec) else x for x in args]
        yield args


def made(value, tensors):
    if isinstance(value, Spec):
        tensors.append(value.made())
        return tensors[-1]
    return [made(each, tensors) for each in value] if isinstance(value, list) else value


def fault_of(name, args):
    tensors = []
    arguments = made(args, tensors)
    try:
        function = getattr(gs._C, name, None) or gs._C._op_function(name)
        results = listed(function(*arguments))
    except ORDINARY as error:
        if not str(error).startswith(f"{name}: "):
            return f"its error does not name it: {error!r}"
        return "it wrote, and then raised" if any(x.inplace_version for x in tensors) else None
    roots = [each for each in results if each is not None and not each.stop_gradient]
    # The gradient of a broadcast is a sum over all of it.
    if roots and all(each.size < HUGE for each in (*roots, *tensors)):
        try:
            gs.autograd.backward(roots)
        except MemoryError:
            pass
        except ORDINARY as error:
            # A private op need be differentiable only as the library calls it.
            return None if name.startswith("_") else f"its backward pass raised {error!r}"
    return None


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def report(name, args, fault):
    print(f"{name}{tuple(args)!r:.600}: {fault:.300}", flush=True)


def run_from(first, name, calls, progress):
    with open("/proc/self/statm") as sizes:
        limit = int(sizes.read().split()[0]) * mmap.PAGESIZE + MAY_RESERVE
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    at_rest = peak_bytes()
    for index in range(first, len(calls)):
        struct.pack_into("q", progress, 0, index)
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        if fault := fault_of(name, calls[index]):
            report(name, calls[index], fault)
        if peak_bytes() - at_rest > MAY_TOUCH and not IS_SANITIZED:
            return report(name, calls[index], "it filled memory")


def check(name, calls):
    progress, first = mmap.mmap(-1, 8), 0
    while first < len(calls):
        if (child := os.fork()) == 0:
            try:
                run_from(first, name, calls, progress)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        (last,) = struct.unpack("q", progress)
        if status != 0:
            hung = status == -signal.SIGPROF
            report(name, calls[last], "it hung" if hung else f"it ended with status {status}")
        first = last + 1


def main(generated, count, seed, *names):
    samples = runpy.run_path(generated)
    gs.set_num_threads(1)
    gs.ones([64, 64]) @ gs.ones([64, 64])  # OpenBLAS takes its buffers before there is a limit.
    total = 0
    for info in gs._C._op_table("gs"):
        if (name := info["name"]) in names or not names:
            cases = samples.get(f"cases_of_{name}") or samples[f"cases_of_{name[:-1]}"]
            calls = list(calls_of(info, cases(), int(count), seed))
            check(name, calls)
            total += len(calls)
    print(total, "calls")


if __name__ == "__main__":
    main(*sys.argv[1:])
