"""What the generated test of every op's replay calls."""

import numpy as np

import gradsmith as gs
from gradsmith._testing.samples import REFUSALS, is_float, listed, mapped
from gradsmith._testing.values import Subject
from gradsmith.static import InputSpec


def _arrays_in(args):
    found = []
    mapped(found.append, np.ndarray, args)
    return found


def _with_tensors(args, tensors):
    rest = iter(tensors)
    return mapped(lambda _: next(rest), np.ndarray, args)


def _outcomes(function, arrays, differentiates):
    """The results, the inputs afterwards, and the gradients."""
    leaves = [
        gs.to_tensor(a, stop_gradient=not (differentiates and is_float(a.dtype))) for a in arrays
    ]
    # Copies, since an op may write to them. It may refuse to write to one that has a history.
    inputs = [each.clone() for each in leaves]
    gs.seed(7)
    results = [each for each in listed(function(*inputs)) if each is not None]
    found = [each.numpy() for each in (*results, *inputs)]
    if roots := [each for each in results if not each.stop_gradient]:
        wanted = [each for each in leaves if not each.stop_gradient]
        gradients = gs.grad(roots, wanted, allow_unused=True)
        found += [each.numpy() for each in gradients if each is not None]
    return [(each.dtype, each.shape, each.tobytes()) for each in found]


def _tried(function, arrays, differentiates):
    try:
        return _outcomes(function, arrays, differentiates)
    except (*REFUSALS, RuntimeError):
        return None


def _check_call(name, args, prefix):
    """False if the op refuses the call, as an in-place variant may."""

    def call(*tensors):
        return gs._C._op_function(name)(*_with_tensors(args, tensors))

    arrays = _arrays_in(args)
    differentiates = _tried(call, arrays, True) is not None
    if (expected := _tried(call, arrays, differentiates)) is None:
        return False
    # On other values, or a program that had kept the results would pass.
    examples = [np.flip(each).copy() if is_float(each.dtype) else each for each in arrays]
    if _tried(call, examples, False) is None:
        examples = arrays
    specs = [InputSpec([None] * each.ndim, each.dtype, example=each) for each in examples]
    gs.jit.save(call, prefix, specs)
    loaded = gs.jit.load(prefix)
    assert name in loaded.program().op_names()
    assert _outcomes(loaded, arrays, differentiates) == expected, f"{name} on {args}"
    return True


def check_replay(names, reference, dtypes, cases, folder):
    """Saves, loads and replays an op and its in-place variant, which must give the same bits."""
    subject = Subject(gs._C._op_function(names[0]), reference, cases)
    ordered = sorted(dtypes, key=lambda dtype: (dtype != "float32", dtype != "int64"))
    calls = next(found for dtype in ordered if (found := list(subject.calls(dtype))))
    for name in names:
        ran = [_check_call(name, args, folder / name) for _, args in calls]
        assert any(ran), f"no sample suits {name}"
