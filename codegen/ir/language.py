"""The formula language's operators and built-in functions: all the generator knows by name."""

from __future__ import annotations

import ast
import math

from .model import BOOL, DTYPE, FLOAT, INT, INTS, STR, TENSOR, TENSORS, Entry, Registry, Type

# Syntax -> (the operator on attributes, the op on tensors).
BINARY: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("+", "add"),
    ast.Sub: ("-", "subtract"),
    ast.Mult: ("*", "multiply"),
    ast.Div: ("/", "divide"),
    ast.FloorDiv: ("//", "floor_divide"),
    ast.Mod: ("%", "remainder"),
    ast.Pow: ("**", "pow"),
    ast.MatMult: ("@", "matmul"),
    ast.BitAnd: ("&", "logical_and"),
    ast.BitOr: ("|", "logical_or"),
    ast.BitXor: ("^", "logical_xor"),
    ast.Eq: ("==", "equal"),
    ast.NotEq: ("!=", "not_equal"),
    ast.Lt: ("<", "less_than"),
    ast.LtE: ("<=", "less_equal"),
    ast.Gt: (">", "greater_than"),
    ast.GtE: (">=", "greater_equal"),
}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
ARITHMETIC = ("+", "-", "*", "/", "//", "%", "**")

ADD, SUBTRACT, MULTIPLY, DIVIDE, NEGATE = "add", "subtract", "multiply", "divide", "neg"
AND, OR, XOR, NOT = "logical_and", "logical_or", "logical_xor", "logical_not"
POWER, NOT_EQUAL, WHERE, DETACH = "pow", "not_equal", "where", "detach"
EQUAL, LESS_THAN, GREATER_EQUAL = "equal", "less_than", "greater_equal"
INTEGER_DIVISIONS = ("floor_divide", "remainder")
# The operands of these ops are conditions, whatever dtypes their entries accept.
LOGIC = (AND, OR, XOR, NOT)
# In a composite, `&`, `|`, `^` and `~` are bitwise, as in Python. For bools that is the same.
BITWISE = {AND: "bitwise_and", OR: "bitwise_or", XOR: "bitwise_xor", NOT: "bitwise_not"}
# Differentiation inserts calls of these builtins into any formula. Each has this many operands.
CORE = {
    **dict.fromkeys((NEGATE, NOT), 1),
    **dict.fromkeys((ADD, SUBTRACT, MULTIPLY, DIVIDE, AND, OR, XOR, NOT_EQUAL), 2),
    WHERE: 3,
}
# Generated functors spell these as operators.
INFIX = {ADD: "+", SUBTRACT: "-", MULTIPLY: "*"}

# The builtins of a rowwise formula, and the operations that they combine elements with.
ROW_SUM = "row_sum"
REDUCTIONS = {ROW_SUM: "Sum", "row_max": "Max", "row_min": "Min"}
ROW_AT, ROW_SHIFT, ROW_SCAN = "row_at", "row_shift", "row_scan"
ROW_BUILTINS = (*REDUCTIONS, ROW_AT, ROW_SHIFT, ROW_SCAN)
EDGES = ("zero", "wrap")  # What a shift finds beyond the edge.
ROW_LENGTH, ROW_INDEX, RAND_LIKE, CAST = "row_length", "row_index", "rand_like", "cast"
# In a fused formula these are no calls of ops: see front/axes.py.
INTRINSICS = (ROW_LENGTH, ROW_INDEX, RAND_LIKE, CAST, "int")

# With two arguments, Python's functions of these names give what these ops do.
PAIRWISE = {"max": "maximum", "min": "minimum"}

# Given a list, each of these combines its items with an op, and on numbers alone with an operator.
ADD_N = "add_n"
LIST_FOLDS: dict[str, ast.operator | str] = {
    **dict.fromkeys(("sum", ADD_N), ast.Add()),
    "prod": ast.Mult(),
    **PAIRWISE,
}
ABS = "abs"  # On a number alone it is Python's function too, as are those of PAIRWISE.
# Python's functions that give something to loop over.
ITERABLES = ("range", "zip", "enumerate", "reversed", "list", "tuple")
# The views behind `x[...]` and `x.T`, and the built-in functions that `x.NAME` stands for.
INDEX, REVERSE_AXES = "_index", "_reverse_axes"
PROPERTIES = ("shape", "ndim", "dtype")

CONSTANTS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}

# Name -> (parameter types, result type). They read metadata only: runtime/dispatch/formula.h.
BUILTINS: dict[str, tuple[tuple[Type, ...], Type]] = {
    "shape": ((TENSOR,), INTS),
    "numel": ((TENSOR,), INT),
    "ndim": ((TENSOR,), INT),
    ROW_LENGTH: ((TENSOR,), INT),
    "dtype": ((TENSOR,), DTYPE),
    "compute_dtype": ((TENSOR,), DTYPE),
    "is_float": ((TENSOR,), BOOL),
    "is_transposed": ((TENSOR,), BOOL),
    "is_cuda": ((TENSOR,), BOOL),
    "axis_of": ((TENSOR, INT), INT),
    "sizes_on": ((TENSOR, INTS), INTS),
    "largest": ((TENSOR,), FLOAT),
    "channels_last": ((STR,), BOOL),
    "sizes": ((TENSORS, INT), INTS),
    "len": ((INTS,), INT),
    "is_bare": ((INTS,), BOOL),
    "int": ((FLOAT,), INT),
}

# The Python operators that a `python` key may name, and how many operands each has.
PYTHON_ARITHMETIC = tuple(
    f"__{name}__"
    for name in (
        *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"),
        *("and", "or", "xor"),
    )
)
PYTHON_OPERATORS = {
    **dict.fromkeys(PYTHON_ARITHMETIC, 2),
    **dict.fromkeys(("__lt__", "__le__", "__eq__", "__ne__", "__gt__", "__ge__"), 2),
    **dict.fromkeys(("__neg__", "__pos__", "__abs__", "__invert__"), 1),
}


def takes_condition(registry: Registry, callee: Entry, position: int) -> bool:
    """Whether the callee's argument at this position is a bool condition, and not a value."""
    if callee.registry == registry.library.name and callee.name in LOGIC:
        return True
    return callee.params[position].name in registry.op_of(callee).conditions
