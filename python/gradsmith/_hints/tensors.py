"""Hints for the members of tensors and the arguments of ops.

A hint about one op's meaning is not here but in its entry, under `unlike_pytorch`.
"""

_TENSOR = {
    "masked_scatter": "write x[mask] = values",
    "take_along_dim": "write x.take_along_axis",
    "movedim": "write x.moveaxis",
    "grad_fn": "is_leaf says whether an op produced it, and gs.autograd.to_dot draws the graph",
    "type": "read x.dtype, or convert with x.to(dtype)",
    "nelement": "write x.numel()",
    "view_as": "write x.reshape(other.shape)",
    "reshape_as": "write x.reshape(other.shape)",
    "new_tensor": "write gs.tensor(data, dtype=x.dtype, device=x.device)",
    "new_full": "write gs.full(shape, value, dtype=x.dtype, device=x.device)",
    **{
        f"new_{op}": f"write gs.{op}(shape, dtype=x.dtype, device=x.device)"
        for op in ("zeros", "ones", "empty")
    },
    **{
        f"{op}_": f"an in-place op never changes a shape, so write x = x.{op}(...)"
        for op in ("squeeze", "unsqueeze", "transpose", "t")
    },
    "clamp_min": "write x.clamp(min=value)",
    "clamp_max": "write x.clamp(max=value)",
    "scatter_add": "write x.put_along_axis(index, src, dim, reduce='add', broadcast=False)",
    "byte": "write x.to(gs.uint8)",
    "values": "max, min and sort return only the values, and topk a plain tuple",
    "indices": "argmax, argmin and argsort give the indices, and topk returns a plain tuple",
}
ATTRIBUTES = {"Tensor": _TENSOR}

_OTHER_FRAMEWORK = (
    'for your own ops on such tensors, pass framework="{}" to load_ops; gs.from_dlpack converts '
    "one, without its history"
)
# By a pattern for a part of the TypeError that an op's arguments have caused.
_CAUSES = {
    "no argument 'out'": "assign the result, or write out.copy_(result)",
    "no argument 'inplace'": "leave it out, or call the op whose name ends in '_'",
    "no argument 'alpha'": "multiply the second operand by it",
    "no argument 'correction'": "write unbiased=True for 1, or unbiased=False for 0",
    "no argument 'rounding_mode'": "write x // y, or (x / y).trunc()",
    "no argument 'as_tuple'": "write x.nonzero().unbind(1)",
    "no argument 'generator'": "there is one random number generator, which manual_seed seeds",
    "no argument 'device'": "the result is on the device of the inputs",
    "no argument 'requires_grad'": "call requires_grad_() on the result",
    "'dtype' must be a dtype, got bool": "if this is meant for keepdim, write keepdim=",
    "'approximate' must be a bool, got str": "write approximate=True for 'tanh'",
    "'high' must be an int, got (tuple|list)": "write the shape as size=",
    "'index' must be a tensor, got int": "the index comes before the axis: write dim= and index=",
    "got a PyTorch tensor": _OTHER_FRAMEWORK.format("torch"),
    "got a JAX array": _OTHER_FRAMEWORK.format("jax"),
}
OP_ARGUMENTS = {f"(?s).*{cause}.*": hint for cause, hint in _CAUSES.items()}
