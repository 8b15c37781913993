"""What other libraries and languages call our ops and constants, and where they mean another thing.

An op's own `aliases` and `unlike_pytorch` are in its entry, and are not repeated here.
"""

from __future__ import annotations

import math


def _by_word(table: dict[str, str]) -> dict[str, str]:
    return {word: value for words, value in table.items() for word in words.split()}


# The first name of a prefix such as `torch.nn.functional.`, and the library that it stands for.
LIBRARIES = _by_word(
    {
        "gs gradsmith paddle": "gradsmith",
        "torch F nn": "torch",
        "np numpy cp cupy scipy special tl triton": "numpy",
        "jnp jax": "jax",
        "lax": "lax",
        "math": "math",
        "cmath libdevice": "c",  # `std::` is read as `cmath.`.
    }
)
MODULES = {"nn", "functional", "special", "language", "extra", "cuda", "experimental", *LIBRARIES}

LOG = "log"  # Python's `math.log` takes a base as its second argument.
SQRT = "sqrt"  # A composite has it only for tensors.
FILLED = {"zeros_like": "0", "ones_like": "1"}  # In an elementwise formula, a number does as well.
# Our value for an op's keyword argument, by another library's.
ARGUMENTS: dict[tuple[str, str | None, str], str] = {
    ("gelu", "approximate", "'tanh'"): "True",
    ("gelu", "approximate", "'none'"): "False",
}

# A name of C's may also have its prefix `__` and its suffix `f`, as `__expf` has.
OPS = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{f"ar{name}": f"a{name}" for name in ("sinh", "cosh", "tanh")},
    **_by_word(
        {
            "ln": "log",
            "power": "pow",
            "fabs absolute": "abs",
            "sgn signum": "sign",
            "fmax clamp_min": "maximum",
            "fmin clamp_max": "minimum",
            "rint nearbyint around": "round",
            "fix": "trunc",
            "true_divide fdivide": "divide",
            "greater": "greater_than",
            "less": "less_than",
            "invert": "bitwise_not",
            "expit logistic": "sigmoid",
            "logsigmoid": "log_sigmoid",
            "soft_sign": "softsign",
            "hard_swish": "hardswish",
            "hard_tanh": "hardtanh",
            "erf_inv": "erfinv",
            "stop_gradient stop_grad stopgrad": "detach",
            "expand_dims": "unsqueeze",
        }
    ),
}

# Besides the elementwise ops, these mean in NumPy and its kin what they mean here.
_AS_IN_NUMPY = """
    sum mean prod max min amax amin argmax argmin any all cumsum cumprod nansum nanmean logsumexp
    concat stack reshape squeeze unsqueeze expand transpose swapaxes moveaxis flip roll tile
    matmul einsum tril triu diff trace take_along_axis sort argsort nan_to_num bitwise_not detach
    zeros ones full zeros_like ones_like full_like arange linspace
"""
AS_IN_NUMPY = set(_AS_IN_NUMPY.split())
AS_IN_JAX = {*AS_IN_NUMPY, "softmax", "log_softmax", "glu", "one_hot"}

_HALF_AWAY = "`sign(x) * floor(abs(x) + 0.5)` to round halves away from 0, or `round(x)` to even"
# What to write for a name that means something else in one library.
DIFFERENT = {
    **{
        (library, name): advice
        for library in ("numpy", "jax", "torch")
        for name, advice in {
            "fmax": "`maximum(x, y)`, which keeps a NaN, or `where(isnan(y) | (x > y), x, y)`",
            "fmin": "`minimum(x, y)`, which keeps a NaN, or `where(isnan(y) | (x < y), x, y)`",
        }.items()
    },
    **{
        (library, name): f"`{name}(x, unbiased=False)` to divide by n, or `{name}(x)` by n - 1"
        for library in ("numpy", "jax")
        for name in ("var", "std")
    },
    **{
        (library, "remainder"): "`x - round(x / y) * y`, or `x % y`, which has the sign of y"
        for library in ("c", "math")
    },
    ("torch", "unfold"): "`unfold(x, sizes, strides=, paddings=, dilations=)`, with the keywords",
    ("torch", "fold"): "`fold(x, size, sizes, strides=, paddings=, dilations=)`, with the keywords",
    (
        "jax",
        "gelu",
    ): "`gelu(x, approximate=True)` for JAX's default, or `gelu(x)` for the exact one",
    ("lax", "clamp"): "`clip(x, low, high)`, with x first",
    ("lax", "round"): _HALF_AWAY,
    ("c", "round"): _HALF_AWAY,
}

# What to write for a function that is no op here. Several are one letter away from another op.
RECIPES = {
    "exp2": "`2 ** x`",
    "exp10": "`10 ** x`",
    "cbrt": "`sign(x) * abs(x) ** (1 / 3)`",
    "sqr": "`square(x)` or `sqrt(x)`",
    "lg": "`log10(x)` or `log2(x)`",
    "sigma": "`sigmoid(x)`, if that is what the letter stands for",
    "Phi": "`0.5 * (1 + erf(x / 2 ** 0.5))`, for the normal distribution function",
    "sinc": "`sin(x) / x`, or NumPy's `sin(pi * x) / (pi * x)`, with a `where` for 0",
    "cot": "`1 / tan(x)`",
    "sec": "`1 / cos(x)`",
    "csc": "`1 / sin(x)`",
    "coth": "`1 / tanh(x)`",
    "sech": "`1 / cosh(x)`",
    "csch": "`1 / sinh(x)`",
    "acoth": "`atanh(1 / x)`",
    "erfcinv": "`erfinv(1 - x)`",
    "rrelu": "`leaky_relu(x, slope)`, with a slope of your choice",
    "fma": "`a * b + c`",
    "copysign": "`where(y < 0, -abs(x), abs(x))`",
    "xlogy": "`where(x == 0, 0, x * log(y))`",
    "saturate": "`clip(x, 0, 1)`",
    **_by_word(
        {
            "fmod rem": "`x - trunc(x / y) * y` for the sign of x, or `x % y` for the sign of y",
            "heaviside step": "`where(x > 0, 1, 0)`",
            "select ifelse": "`where(condition, a, b)`, to choose between values",
            "deg2rad radians": "`x * pi / 180`",
            "rad2deg degrees": "`x * 180 / pi`",
            "tensor to_tensor as_tensor array asarray": "the number or the tensor itself",
            "to type float half double float16 float32 float64": (
                'no cast in a fused formula, and `cast(x, "float32")` in a composite'
            ),
        }
    ),
}

CONSTANTS = {
    **_by_word({"true TRUE": "True", "false FALSE": "False"}),
    **_by_word({"null NULL nullptr nullopt none": "None"}),
    **_by_word({"pi PI Pi M_PI": "pi", "nan NaN NAN": "nan"}),
    **_by_word({"inf Inf INF INFINITY Infinity infinity infty HUGE_VAL HUGE_VALF": "inf"}),
    "M_E": repr(math.e),
    "M_LN2": repr(math.log(2)),
    "M_LN10": repr(math.log(10)),
    "M_LOG2E": repr(math.log2(math.e)),
    "M_SQRT2": repr(math.sqrt(2)),
    "M_SQRT1_2": repr(math.sqrt(0.5)),
    "M_2_SQRTPI": repr(2 / math.sqrt(math.pi)),
    **{f"M_PI_{n}": repr(math.pi / n) for n in (2, 4)},
    **{f"M_{n}_PI": repr(n / math.pi) for n in (1, 2)},
}
# These are constants only after a prefix.
MODULE_CONSTANTS = {"e": repr(math.e), "tau": repr(math.tau), "newaxis": "None"}

# In lower case. A bare `float` or `int` is missing, since each library has its own size for it.
DTYPES = _by_word(
    {
        "half fp16 f16": "float16",
        "bf16": "bfloat16",
        "single fp32 f32 torch.float": "float32",
        "double fp64 f64": "float64",
        "e4m3 fp8_e4m3 float8_e4m3": "float8_e4m3fn",
        "e5m2 fp8_e5m2": "float8_e5m2",
        "long i64": "int64",
        "i32 torch.int": "int32",
        "short i16": "int16",
        "i8": "int8",
        "u8": "uint8",
        "bool_": "bool",
    }
)
