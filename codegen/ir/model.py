"""The registry as data: entries as they were written, and ops once they have been checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TYPE_CHECKING

from ..diagnostics import Location
from .documentation import Documentation
from .dtypes import DTypes
from .patterns import Pattern
from .source_text import SourceText
from .spellings import Spellings

if TYPE_CHECKING:
    from .formulas import Formula
    from .helpers import Helper
    from .terms import Term

LIBRARY = "gs"

# The parts of the library's hand-written C++ that call ops. Each gets a header that declares only
# the ops that name it in `called_from`, so that other changes to the registry do not recompile it.
CPP_CALLERS = ("runtime", "composites", "bindings")
CALLERS = (*CPP_CALLERS, "python")

Literal = None | bool | int | float | str | tuple[int, ...] | tuple[float, ...]


class Base(Enum):
    TENSOR = "Tensor"
    TENSORS = "Tensor[]"
    SCALAR = "Scalar"
    FLOAT = "float"
    INT = "int"
    BOOL = "bool"
    STR = "str"
    INTS = "int[]"
    REALS = "float[]"
    PADDING = "Padding"
    DTYPE = "DType"
    NONE = "None"
    TUPLE = "tuple"


@dataclass(frozen=True)
class Type:
    base: Base
    optional: bool = False
    arity: int = 0  # The length of a tuple. Its items are always tensors.
    gaps: frozenset[int] = frozenset()  # The positions in a tuple that may hold None.

    def __str__(self) -> str:
        if self.base is Base.TUPLE:
            return (
                f"a tuple of {self.arity} tensors{', of which some may be None' * bool(self.gaps)}"
            )
        return f"{self.base.value}{'?' * self.optional}"

    @property
    def required(self) -> Type:
        return replace(self, optional=False) if self.optional else self

    @property
    def is_number(self) -> bool:
        return self.base in (Base.SCALAR, Base.FLOAT, Base.INT, Base.BOOL)

    @property
    def holds_tensors(self) -> bool:
        return self.base in (Base.TENSOR, Base.TENSORS)


TENSOR = Type(Base.TENSOR)
TENSORS = Type(Base.TENSORS)
SCALAR = Type(Base.SCALAR)
FLOAT = Type(Base.FLOAT)
INT = Type(Base.INT)
BOOL = Type(Base.BOOL)
STR = Type(Base.STR)
INTS = Type(Base.INTS)
REALS = Type(Base.REALS)
PADDING = Type(Base.PADDING)
DTYPE = Type(Base.DTYPE)
NONE = Type(Base.NONE)


def tuple_of(items: Sequence[Type]) -> Type:
    gaps = frozenset(index for index, item in enumerate(items) if item != TENSOR)
    return Type(Base.TUPLE, arity=len(items), gaps=gaps)


@dataclass(frozen=True)
class Param:
    name: str
    type: Type
    has_default: bool = False
    default: Literal = None
    variadic: bool = False  # Python gives its tensors one by one, after the other arguments.
    location: Location | None = field(default=None, compare=False)  # Where its name stands.


class Body(Enum):
    ELEMENTWISE = "elementwise"
    ROWWISE = "rowwise"
    COMPOSITE = "composite"
    KERNEL = "kernel"
    VIEW = "view"

    @property
    def is_fused(self) -> bool:
        """Whether the formula becomes one kernel, whose inputs promote and broadcast together."""
        return self in (Body.ELEMENTWISE, Body.ROWWISE)


class Devices(Enum):
    """The devices for which a hand-written kernel has a function."""

    CPU = "one for the CPU"
    CUDA = "one for CUDA"
    BOTH = "one for the CPU and one for CUDA"
    PORTABLE = "one that serves every device"
    PORTABLE_AND_CPU = "one for the CPU, and one that serves every other device"
    PORTABLE_AND_CUDA = "one for CUDA, and one that serves every other device"


@dataclass(frozen=True)
class TensorSample:
    """A test tensor. What is None here is left to the test harness."""

    shape: tuple[int, ...] | None = None
    bounds: tuple[float, float] | None = None
    values: tuple[float, ...] | None = None
    dtype: str | None = None


SampleValue = Literal | TensorSample | tuple[TensorSample, ...]


@dataclass(frozen=True, eq=False)
class Entry:
    """One item of a registry, with its formulas still as text."""

    name: str
    registry: str
    location: Location
    yaml: str
    params: tuple[Param, ...]
    outputs: tuple[Param, ...]
    body: Body
    body_text: SourceText
    infer: SourceText | None = None
    devices: Devices | None = None  # None without the key.
    axis: str | None = None  # The argument that says which elements form a row.
    # With the key `shapes`, the pattern of each input and then of each result, by name.
    shapes: Mapping[str, Pattern] = field(default_factory=dict)
    # A formula for each input that has one, and None for an input marked `none`.
    backward: Mapping[str, SourceText | None] = field(default_factory=dict)
    # The inputs of each rule, in the order of its results. They share one text in `backward`.
    rule_inputs: tuple[tuple[str, ...], ...] = ()
    has_gradient: bool = True
    surrogate: bool = False  # The gradient is not the derivative, on purpose.
    # The bool argument that an evaluation copy of a program sets to False.
    training_flag: str | None = None
    validates: bool = False  # It only checks the values of its first input, which it returns.
    overflows: bool = False  # Its result and its slope overflow, for arguments of ordinary size.
    update: bool = False  # The in-place variant is an optimizer's step.
    rounds_midway: bool = False  # The kernel rounds intermediate values to the inputs' dtype.
    multi_tensor: bool = False  # A GPU may run many of its calls in one launch, as for an update.
    inplace: tuple[str, ...] = ()
    dtypes: DTypes = field(default_factory=DTypes)
    amp: str = "follow"
    shard: str = ""
    python: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    method_aliases: tuple[str, ...] = ()  # Those of the aliases that only `Tensor` gets.
    spellings: Spellings = field(default_factory=Spellings)
    # The parts of the library whose hand-written code calls the op: see `CALLERS`.
    called_from: tuple[str, ...] = ()
    # Its aliases and Python operators, with their positions. No other op may have one of them.
    claims: tuple[SourceText, ...] = ()
    doc: str = ""
    documentation: Documentation = field(default_factory=Documentation)
    # The ops whose descriptions fill in for those that it lacks.
    doc_like: tuple[SourceText, ...] = ()
    reference: str | None = None  # Empty for `none`.
    samples: tuple[Mapping[str, SampleValue], ...] = ()

    @property
    def is_builtin(self) -> bool:
        """Whether each back end supplies this op as a primitive."""
        return self.body.is_fused and self.body_text.value.strip() == "builtin"

    @property
    def hides_body(self) -> bool:
        """Whether it is a composite with a `backward`, whose body autograd does not follow."""
        return self.body is Body.COMPOSITE and (bool(self.backward) or not self.has_gradient)

    @property
    def is_public(self) -> bool:
        return not self.name.startswith("_")

    @property
    def inputs(self) -> tuple[Param, ...]:
        return tuple(param for param in self.params if param.type.holds_tensors)

    @property
    def named_axes(self) -> tuple[str, ...]:
        """The names in `shapes`, in the order of their first use."""
        return tuple(dict.fromkeys(n for pattern in self.shapes.values() for n in pattern.names))

    @property
    def result_type(self) -> Type:
        if len(self.outputs) == 1:
            return self.outputs[0].type
        return tuple_of([output.type for output in self.outputs])

    @property
    def call_names(self) -> tuple[str, ...]:
        """The op's name, and its in-place variant's if it has one."""
        return (self.name, self.name + "_") if self.inplace else (self.name,)

    def grad_name(self, output: int) -> str:
        return "grad" if len(self.outputs) == 1 else f"grad_{self.outputs[output].name}"


@dataclass(frozen=True, eq=False)
class Op:
    """An entry whose formulas have been type-checked."""

    entry: Entry
    # The body. For a `kernel` entry it is the `infer` call, and for a builtin it is None.
    formula: Formula | None
    backward: Mapping[str, Formula]
    # The inputs of a fused op that are bool conditions and take no part in promotion.
    conditions: frozenset[str] = frozenset()
    devices: Devices = Devices.CPU  # The devices that have its hand-written kernel.


@dataclass(frozen=True, eq=False)
class Registry:
    """A registry's ops. Its formulas may also call those of `base`, but its own names win."""

    name: str
    ops: Mapping[str, Op]
    base: Registry | None = None
    # Its key in the runtime's tables. Two versions of one file share `name`, and differ in this.
    label: str = LIBRARY
    # The C++ that declares each shape or view function, by a name such as "gs::views::flip".
    prototypes: Mapping[str, list[str]] = field(default_factory=dict)
    helpers: Mapping[str, Helper] = field(default_factory=dict)
    # Look here for an op's entry: the installed library checks each of `ops` on its first use.
    entries: Mapping[str, Entry] = field(default_factory=dict)

    @property
    def library(self) -> Registry:
        """The library's registry, which defines the ops behind the formula language's operators."""
        return self.base.library if self.base else self

    def op_of(self, entry: Entry) -> Op:
        if entry.registry != self.name and self.base:
            return self.base.op_of(entry)
        return self.ops[entry.name]

    def callee(self, call: Term) -> Op:
        assert call.callee is not None
        return self.op_of(call.callee)
