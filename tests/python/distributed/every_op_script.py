"""Every op of the registry, on sharded inputs, against itself on plain ones."""

import runpy
import sys

import numpy as np

import gradsmith as gs
import gradsmith.distributed as dist
from gradsmith._testing.samples import REFUSALS, is_float, listed, mapped
from gradsmith._testing.values import Subject

generated = runpy.run_path(sys.argv[1])
mesh = dist.ProcessMesh(list(range(dist.get_world_size())))


def outcomes(function, args, spread):
    """The results, the inputs afterwards, and the gradients."""
    leaves, inputs = [], []

    def tensor(array):
        leaves.append(spread(gs.to_tensor(array), len(leaves)))
        leaves[-1].stop_gradient = not is_float(array.dtype)
        inputs.append(leaves[-1].clone())
        return inputs[-1]

    tensors = mapped(tensor, np.ndarray, args)
    gs.seed(7)
    results = [each for each in listed(function(*tensors)) if each is not None]
    found = [*results, *inputs]
    if roots := [each for each in results if not each.stop_gradient]:
        seeds = [gs.to_tensor(np.cos(np.arange(x.size)).reshape(x.shape), x.dtype) for x in roots]
        wanted = [each for each in leaves if not each.stop_gradient]
        gradients = gs.grad(roots, wanted, seeds, allow_unused=True)
        found += [
            gs.zeros_like(x) if g is None else g for x, g in zip(wanted, gradients, strict=True)
        ]
    return [each.numpy() for each in found]


def spreading(shift):
    def spread(tensor, position):
        axis = (position + shift) % (tensor.ndim + 1)
        placement = dist.Shard(axis) if axis < tensor.ndim else dist.Replicate()
        return dist.shard_tensor(tensor, mesh, [placement])

    return spread


checked = set()
on_cpu = [info for info in gs._C._op_table("gs") if "\n  devices: [cuda]" not in info["entry"]]
for info in on_cpu:
    name = info["name"]
    plain = name if f"cases_of_{name}" in generated else name[:-1]
    subject = Subject(
        gs._C._op_function(plain),
        None,
        generated[f"cases_of_{plain}"](),
    )
    dtype = next(
        (x for x in ("float64", "float32", "int64") if x in info["dtypes"]), info["dtypes"][0]
    )
    has_rule = info["body"] == "elementwise" or "\n  shard: " in info["entry"]
    for number, (_, args) in enumerate(subject.calls(dtype)):
        try:
            expected = outcomes(gs._C._op_function(name), args, lambda tensor, _: tensor)
        except (*REFUSALS, RuntimeError):
            continue
        for shift in range(3) if has_rule else [number]:
            found = outcomes(gs._C._op_function(name), args, spreading(shift))
            for actual, wanted in zip(found, expected, strict=True):
                assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), (name, args)
                np.testing.assert_allclose(actual, wanted, 1e-6, 1e-9, err_msg=f"{name} {args}")
        checked.add(name)
if dist.get_rank() == 0:
    print(*sorted({info["name"] for info in on_cpu} - checked))
