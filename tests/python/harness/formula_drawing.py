"""Draws random entries of fused ops, from the whole of the formula language.

Every value is finite and of moderate size and slope, however long the axes are. Constants are odd
numbers, so that no value lies on a kink or a jump but by chance.
"""

import random
from dataclasses import dataclass

AXES = ("i", "j", "k", "t")
ROW = "row"  # The one axis of a rowwise op without `shapes`.

# Formulas call these ops, so a registry starts with them. Each has a rule for only one input.
CALLEES = """\
- op: _swirl
  args: (Tensor x, Tensor y)
  output: (Tensor u, Tensor v)
  elementwise: sin(x) * y, cos(x + y)
  backward:
    y: grad_u * sin(x) - grad_v * sin(x + y)
- op: _smear
  args: (Tensor x, Tensor gain, int axis = -1)
  rowwise: x * gain + atan(row_sum(x)) + row_shift(x, 1)
  axis: axis
  backward:
    gain: grad * x
"""

UNARY = [
    *(f"{name}({{0}})" for name in ("sin", "cos", "tanh", "sigmoid", "abs", "atan", "-")),
    "exp(tanh({0}))",
    "log(1 + {0} ** 2)",
    "sqrt(0.5 + {0} * {0})",
    "({0} * a)",
    "(1.5 - {0})",
    "{0}.tanh()",
    "relu({0} + 0.213)",
]
BINARY = [
    *(f"({{0}} {symbol} {{1}})" for symbol in "+-**"),
    "({0} / (2 + sin({1})))",
    "(1.5 + cos({0})) ** tanh({1})",
    "maximum({0}, 0.713 * {1} + 0.117)",
    "minimum({0}, 0.713 * {1} + 0.117)",
    "where({0} > 0.317, {0}, {1})",
    "where({0} > 0.317, sqrt(abs({0})), {1})",
]
ATTRIBUTES = {"a": "float", "n": "int", "flag": "bool"}


@dataclass(frozen=True)
class Operand:
    """An input or a result."""

    name: str
    kind: str  # "float", "integer", "mask", or "index" for an integer that `row_at` takes.
    has_batch: bool = True
    dims: tuple = ()  # For each further axis its factors, which are names or numbers.
    dtype: str = ""  # As the key `dtypes` has it.
    indexes: str = ""  # The axis along which an index counts.

    @property
    def factors(self):
        return [factor for dim in self.dims for factor in dim]

    @property
    def axes(self):
        return frozenset(factor for factor in self.factors if isinstance(factor, str))

    @property
    def components(self):
        return [factor for factor in self.factors if isinstance(factor, int)]

    @property
    def pattern(self):
        dims = [" ".join(map(str, dim)) for dim in self.dims]
        dims = [f"({dim})" if " " in dim else dim for dim in dims]
        return " ".join(["..."] * self.has_batch + dims) or "()"


@dataclass(frozen=True)
class Formula:
    name: str
    body: str  # "elementwise" or "rowwise".
    has_shapes: bool
    inputs: tuple
    results: tuple
    attributes: dict  # The type of each.
    lines: tuple
    helpers: dict  # The arguments and the body of each.
    rules: dict
    draws: tuple  # For each call of `rand_like`, the input that it is given.
    in_place: bool  # It overwrites the first input.

    @property
    def axes(self):
        """The named axes, in the order of the kernel's loops."""
        factors = [factor for each in (*self.inputs, *self.results) for factor in each.factors]
        return [factor for factor in dict.fromkeys(factors) if isinstance(factor, str)]

    def __str__(self):
        operands = (*self.inputs, *self.results)
        args = [f"Tensor {each.name}" for each in self.inputs]
        args += [f"{type_} {name}" for name, type_ in self.attributes.items()]
        shapes = ", ".join(f"{each.name}: {each.pattern}" for each in operands)
        dtypes = [f"{each.name}: {each.dtype}" for each in operands if each.dtype]
        lines = []
        for name, (helper_args, body) in self.helpers.items():
            lines += [f"- helper: {name}", f"  args: ({helper_args})", f"  body: {body}"]
        lines += [f"- op: {self.name}", f"  args: ({', '.join(args)})"]
        lines += [f"  output: ({', '.join(f'Tensor {each.name}' for each in self.results)})"]
        lines += [f"  shapes: {{{shapes}}}"] * self.has_shapes
        lines += [f"  dtypes: {{{', '.join(['default: floats', *dtypes])}}}"] * bool(dtypes)
        lines += [f"  {self.body}: |", *(f"    {line}" for line in self.lines)]
        lines += ["  axis: axis"] * ("axis" in self.attributes)
        lines += [f"  inplace: {self.inputs[0].name}"] * self.in_place
        lines += ["  backward:"] * bool(self.rules)
        lines += [f"    {name}: |\n      {rule}" for name, rule in self.rules.items()]
        return "\n".join([*lines, ""])


@dataclass(frozen=True)
class Value:
    text: str
    axes: frozenset  # It varies along no others.


def apply(form, *values, adding=(), removing=()):
    axes = frozenset(adding).union(*(value.axes for value in values)) - frozenset(removing)
    return Value(form.format(*(value.text for value in values)), axes)


def nested(items, lengths):
    """The text of nested lists with these lengths, which takes its items from an iterator."""
    if not lengths:
        return next(items)
    return "[" + ", ".join(nested(items, lengths[1:]) for _ in range(lengths[0])) + "]"


def flattened(name, lengths):
    """The text of each component."""
    if not lengths:
        return [name]
    return [each for i in range(lengths[0]) for each in flattened(f"{name}[{i}]", lengths[1:])]


class _Drawing:
    def __init__(self, name, chance):
        self.name, self.chance = name, chance
        style = chance.choices(["plain", "unnamed", "named"], [1, 1, 3])[0]
        self.has_shapes, self.is_plain = style == "named", style == "plain"
        self.axes = list(AXES[: chance.choice([0, 1, 1, 2, 2, 2, 3, 3, 4])])
        self.is_rowwise = self.sometimes(0.5 if self.is_plain else 0.9)
        if not self.has_shapes:
            self.axes = [ROW] * self.is_rowwise
        self.is_rowwise &= bool(self.axes)
        self.has_batch = not self.has_shapes or self.sometimes(0.7)
        self.inputs, self.lines, self.draws = [], [], []
        self.helpers, self.rules, self.attributes = {}, {}, {}
        if self.axes == [ROW] and self.sometimes(0.4):
            self.attributes["axis"] = "int[]" if self.is_plain and self.sometimes(0.4) else "int"
        self.values, self.unused, self.locals = [], [], 0

    def sometimes(self, probability):
        return self.chance.random() < probability

    def some_of(self, axes, probability):
        return [axis for axis in self.axes if axis in axes and self.sometimes(probability)]

    # Operands

    def operand(self, name, kind, axes, *, has_batch, components=(), **fields):
        if not self.has_shapes:
            return Operand(name, kind, **fields)
        factors = [axis for axis in self.axes if axis in axes]
        if self.sometimes(0.3):
            self.chance.shuffle(factors)
        for count in components:
            factors.insert(self.chance.randint(0, len(factors)), count)
        dims = []
        for factor in factors:
            dims.append((*dims.pop(), factor) if dims and self.sometimes(0.2) else (factor,))
        return Operand(name, kind, has_batch, tuple(dims), **fields)

    def components(self):
        choices = [(), (1,), (2,), (3,), (2, 2)]
        return self.chance.choices(choices, [30, 1, 4, 2, 2])[0] if self.has_shapes else ()

    def add_input(self, name, kind, axes, *, has_batch=None, **fields):
        """Returns the value of each of its components."""
        has_batch = self.has_batch and (has_batch or self.sometimes(0.7))
        self.inputs.append(each := self.operand(name, kind, axes, has_batch=has_batch, **fields))
        own = each.axes if self.has_shapes else frozenset(self.axes) - {each.indexes}
        return [Value(text, own) for text in flattened(name, each.components)]

    def other_input(self, prefix, kind, axes, **fields):
        name = f"{prefix}{len(self.inputs)}"
        return self.chance.choice(self.add_input(name, kind, self.some_of(axes, 0.6), **fields))

    def add_float_inputs(self):
        names = "xyz"[: self.chance.randint(1, 3)]
        owned = {name: self.some_of(self.axes, 0.8 if name == "x" else 0.55) for name in names}
        for axis in self.axes:
            if not any(axis in axes for axes in owned.values()):
                owned[self.chance.choice(names)].append(axis)
        for name, axes in owned.items():
            fields = {"has_batch": name == "x", "components": self.components()}
            parts = self.add_input(name, "float", axes, **fields)
            self.values += parts
            self.unused += self.chance.sample(parts, min(len(parts), 2))

    # Expressions

    def pick(self):
        """A value, with a preference for the latest and for those that nothing has used yet."""
        value = self.chance.choice(self.values[-1:] if self.sometimes(0.4) else self.values)
        if self.unused and self.sometimes(0.5):
            value = self.unused[-1]
        self.unused = [each for each in self.unused if each != value]
        return value

    def named(self, *axes, first=False):
        """The argument that names these axes, which an op with only one may leave out."""
        if not self.has_shapes or (len(self.axes) == 1 and self.sometimes(0.5)):
            return ""
        return f'{"" if first else ", "}"{" ".join(axes)}"'

    def axis(self, value=None):
        """More often than not, one that the value has."""
        own = [axis for axis in self.axes if value and axis in value.axes]
        return self.chance.choice(own if own and self.sometimes(0.75) else self.axes)

    def attribute(self, name):
        self.attributes[name] = ATTRIBUTES[name]
        return name

    def unary(self):
        form = self.chance.choice(UNARY)
        if "* a" in form:
            self.attribute("a")
        return apply(f"({form})" if form[0] == "-" else form, self.pick())

    def binary(self):
        return apply(f"({self.chance.choice(BINARY)})", self.pick(), self.pick())

    def masked(self):
        fields = {"dtype": "bool" if self.sometimes(0.3) and not self.is_plain else ""}
        mask = self.other_input("keep", "mask", self.axes, **fields)
        form = self.chance.choice(["where({0}, {1}, {2})", "where({0} & ({1} < 0.419), {2}, {1})"])
        return apply(form, mask, self.pick(), self.pick())

    def reduction(self):
        value = self.pick()
        axes = list(dict.fromkeys(self.axis(value) for _ in range(self.chance.choice([1, 1, 3]))))
        form = self.chance.choice(
            ["atan(row_sum({0}@))", "row_mean({0}@)", "row_max({0}@)", "row_min({0}@)"]
        )
        return apply(form.replace("@", self.named(*axes)), value, removing=axes)

    def callee(self):
        value = self.pick()
        axis = self.axis(value)
        forms = ["softmax({0}@)", "tanh(log_softmax({0}@))", "_smear({0}, {1}@)"]
        form = self.chance.choice(forms[: 2 if self.is_plain else 3])
        if self.attributes.get("axis") == "int[]":
            form = "({0} - row_max({0}))"
        others = [self.pick()] if "{1}" in form else []
        return apply(form.replace("@", self.named(axis)), value, *others, adding=[axis])

    def shifted(self, value):
        axis = self.axis(value)
        amount = self.chance.choice(["1", "1", "-1", "-1", "2", "-3", "0", "n", "-n", "n + 1"])
        if "n" in amount:
            self.attribute("n")
        edge = self.chance.choice(["", "", ', edge="zero"', ', edge="wrap"', ', edge="wrap"'])
        return apply(f"row_shift({{0}}, {amount}{self.named(axis)}{edge})", value, adding=[axis])

    def shift(self):
        value = self.shifted(self.chance.choice([self.pick, self.pick, self.binary])())
        while self.sometimes(0.3):
            value = self.shifted(value)
        return value

    def scan(self):
        value = self.pick()
        axis = self.axis(value)
        reverse = self.chance.choice(["", ", reverse=True"])
        call = f"row_scan({{0}}, {{1}}{self.named(axis)}{reverse})"
        if self.sometimes(0.25):
            factor = Value(self.chance.choice(["0.5", "1"]), frozenset())
            return apply(f"atan({call})", factor, value, adding=[axis])
        return apply(call, apply("0.7 * tanh({0})", self.pick()), value, adding=[axis])

    def index(self, axis):
        """An integer that is a position along the axis, and does not vary along it."""
        others = frozenset(self.axes) - {axis}
        size = f"row_length({self.named(axis, first=True)})"
        match self.chance.randrange(5):
            case 0:
                return Value(self.chance.choice(["0", f"{size} - 1"]), frozenset())
            case 1:
                top = f"int(2.31 * row_max({{0}}{self.named(axis)}) + 0.137) % {size}"
                return apply(top, self.pick(), removing=[axis])
            case 2 if others:
                other = self.chance.choice(sorted(others))
                return Value(f'(row_index("{other}") + 1) % {size}', frozenset([other]))
        return self.other_input("at", "index", others, dtype="integers", indexes=axis)

    def selected(self, value):
        axis = self.axis(value)
        form = f"row_at({{0}}, {{1}}{self.named(axis)})"
        return apply(form, value, self.index(axis), removing=[axis])

    def integer(self, depth=2):
        choice = self.chance.randrange(2, 7) if self.is_rowwise else self.chance.randrange(1, 4)
        if choice < 3 or not depth:
            if self.is_rowwise and self.sometimes(0.5):
                axis = self.axis()
                return Value(f"row_index({self.named(axis, first=True)})", frozenset([axis]))
            if self.sometimes(0.4):
                return apply("int(2.31 * {0} + 0.137)", self.pick())
            fields = {"dtype": "integers", "components": self.components()}
            return self.other_input("label", "integer", self.axes, **fields)
        value = self.integer(depth - 1)
        if choice == 3:
            forms = ["({0} + {1})", "({0} * ({1} % 5))", "minimum({0}, {1})", "(abs({0}) - {1})"]
            return apply(self.chance.choice(forms), value, self.integer(depth - 1))
        if choice == 4:
            return apply(f"(({{0}} - {self.attribute('n')}) // 2)", value)
        if choice == 5:
            return self.chance.choice([self.shifted, self.selected])(value)
        axis, name = self.axis(value), self.chance.choice(["row_sum", "row_max", "row_min"])
        return apply(f"{name}({{0}}{self.named(axis)})", value, removing=[axis])

    def with_integer(self):
        forms = ["({0} % 3 * 0.5 + {1})", "({0} % 4 / 3 * {1})", "where({0} % 2 == 0, {1}, 0.4)"]
        if self.is_rowwise and self.sometimes(0.25):
            axis = self.axis()
            name = self.named(axis, first=True)
            form = f"(row_index({name}) / row_length({name}) * {{0}})"
            return apply(form, self.pick(), adding=[axis])
        return apply(self.chance.choice(forms), self.integer(), self.pick())

    def random(self):
        like = self.chance.choice([each for each in self.inputs if each.kind == "float"])
        self.draws.append(like)
        axes = like.axes if self.has_shapes else frozenset(self.axes)
        drawn = Value(f"rand_like({flattened(like.name, like.components)[0]})", axes)
        form = self.chance.choice(["({0} * {1})", "where({0} < 0.317, 0, {1})"])
        return apply(form, drawn, self.pick())

    def helper(self):
        name = f"{self.name}_blend{len(self.helpers)}"
        if self.has_shapes and self.is_rowwise and self.sometimes(0.5):
            self.helpers[name] = "u, along", "u - 0.5 * row_mean(u, along)"
            return apply(f'{name}({{0}}, "{self.axis()}")', self.pick())
        self.helpers[name] = "parts, weight=0.3", "sum(weight * sin(part) for part in parts)"
        return apply(f"{name}([{{0}}, {{1}}])", self.pick(), self.pick())

    # Statements

    def fresh(self):
        self.locals += 1
        return f"v{self.locals}"

    def define(self, name, *sources):
        self.values.append(apply(name, *sources))
        self.unused.append(self.values[-1])

    def assignment(self):
        kinds = {self.unary: 3, self.binary: 5, self.masked: 0.7, self.helper: 0.5}
        if not self.is_plain:
            kinds |= {self.with_integer: 2, self.random: 0.5}
        if self.is_rowwise:
            kinds |= {self.reduction: 4, self.callee: 1.5}
        if self.is_rowwise and not self.is_plain:
            kinds |= {self.shift: 4, self.scan: 2, lambda: self.selected(self.pick()): 1.5}
        value, name = self.chance.choices([*kinds], [*kinds.values()])[0](), self.fresh()
        self.lines.append(f"{name} = {value.text}")
        self.define(name, value)

    def loop(self):
        start, name = self.pick(), self.fresh()
        term = Value(name, start.axes)
        term = self.shifted(term) if self.is_rowwise and not self.is_plain else self.pick()
        self.lines += [f"{name} = {start.text}", "for step in range(2):"]
        self.lines.append(f"    {name} += {term.text} / (step + 2)")
        self.define(name, start, term)

    def branch(self):
        first, second, name = self.unary(), self.binary(), self.fresh()
        self.lines += [f"if {self.attribute('flag')}:", f"    {name} = {first.text}"]
        self.lines += ["else:", f"    {name} = {second.text}"]
        self.define(name, first, second)

    def unpacking(self):
        first, second, names = self.pick(), self.pick(), (self.fresh(), self.fresh())
        forms = ["_swirl({0}, {1})", "[cos(part) + {1} for part in [{0}, add_n([{0}, {1}])]][::-1]"]
        self.lines.append(
            f"{', '.join(names)} = {apply(self.chance.choice(forms), first, second).text}"
        )
        for name in names:
            self.define(name, first, second)

    # Results

    def folded(self, value, axes):
        """The value, reduced along any axis but these."""
        if not (extra := [axis for axis in self.axes if axis in value.axes - frozenset(axes)]):
            return value
        name = self.chance.choice(["row_sum", "row_sum", "row_mean", "row_max"])
        return apply(f"{name}({{0}}{self.named(*extra)})", value, removing=extra)

    def result(self, name, *, takes_rest, like=None):
        """A result, and the value of each of its components."""
        kind = (
            "float"
            if takes_rest or self.is_plain
            else self.chance.choice(["float"] * 6 + ["integer", "mask"])
        )
        components = like.components if like else self.components()
        draw = {"float": self.pick, "integer": self.integer}.get(kind)
        parts = [
            draw() if draw else apply("({0} > 0.317)", self.pick())
            for _ in flattened(name, components)
        ]
        while takes_rest and self.unused:
            form, at = (
                self.chance.choice(["({0} + {1})", "({0} * tanh({1}))"]),
                self.chance.randrange(len(parts)),
            )
            parts[at] = apply(form, parts[at], self.unused.pop())
        axes = frozenset().union(*(part.axes for part in parts))
        if like:
            if not self.has_shapes:
                return Operand(name, kind), [apply(f"({{0}} + {like.name})", *parts)]
            result = Operand(name, kind, like.has_batch, like.dims)
            return result, [self.folded(part, like.axes) for part in parts]
        if self.is_rowwise and kind == "float" and self.sometimes(0.5):
            axes = frozenset(self.some_of(axes, 0.5))
            parts = [self.folded(part, axes) for part in parts]
        axes |= frozenset(self.some_of(self.axes, 0.15))
        dtype = {"integer": "int64", "mask": "bool"}.get(kind, "")
        if kind == "float" and not self.is_plain and self.sometimes(0.1):
            dtype = self.chance.choice(["float32", "float64", "x"])
        fields = {"has_batch": self.has_batch, "components": components, "dtype": dtype}
        return self.operand(name, kind, axes, **fields), parts

    def with_rule(self, result, parts, grad):
        """Brings a new input into a result, and writes the rule for its gradient."""
        grads = flattened(grad, result.components)
        outs = flattened(result.name, result.components)
        total = f"({' + '.join(grads)})"
        axes = [axis for axis in self.axes if axis in result.axes or not self.has_shapes]
        own = self.some_of(axes, 0.6)
        fitting = [value for value in self.values if value.axes <= frozenset(axes)]
        form = "{0} * exp(tanh(q))"
        rule = f"(1 - tanh(q) ** 2) * ({' + '.join(map('{} * {}'.format, grads, outs))})"
        choice = self.chance.randrange(4)
        if choice == 0 and fitting:
            text = self.chance.choice(fitting).text
            form, rule = f"{{0}} + sin(q) * {text}", f"cos(q) * {text} * {total}"
        elif choice == 1 and self.is_rowwise and axes and not self.is_plain:
            name = self.named(self.chance.choice(axes))
            form, rule = f"{{0}} + row_shift(q, 1{name})", f"row_shift({total}, -1{name})"
        elif choice == 2 and self.is_rowwise and self.has_shapes:
            own.append(axis := self.axis())
            name = self.named(axis)
            form = f"{{0}} + row_sum(q * q{name})"
            rule = f"2 * q * row_sum({total}{name})" if axis in axes else f"2 * q * {total}"
        self.add_input("q", "float", own)
        self.rules["q"] = rule
        return [apply(form, part) for part in parts]

    def add_sizes(self):
        """Makes an attribute of each size that no input gives, and now and then of another."""
        dims = [[f for f in dim if f in self.axes] for each in self.inputs for dim in each.dims]
        for axis in self.axes if self.has_shapes else ():
            is_given = any({*dim} - {*self.attributes} == {axis} for dim in dims)
            if not is_given or self.sometimes(0.1):
                self.attributes[axis] = "int"

    def formula(self):
        self.add_float_inputs()
        steps = {self.assignment: 20, self.loop: 1, self.branch: 0.3, self.unpacking: 1}
        for _ in range(self.chance.randint(2, 7)):
            self.chance.choices([*steps], [*steps.values()])[0]()
        count = self.chance.choice([1, 1, 1, 2, 2, 3])
        first = self.inputs[0]
        fits = self.is_rowwise or not self.has_shapes or first.axes == frozenset(self.axes)
        in_place = count == 1 and fits and self.sometimes(0.25)
        names = ["out"] if count == 1 else [f"out{index}" for index in range(count)]
        results = [self.result(name, takes_rest=False) for name in names[1:]]
        result, parts = self.result(names[0], takes_rest=True, like=first if in_place else None)
        if self.sometimes(0.2):
            parts = self.with_rule(result, parts, "grad" if count == 1 else "grad_out0")
        results.insert(0, (result, parts))
        self.add_sizes()
        if "a" in self.attributes and self.sometimes(0.3):
            self.lines.insert(0, 'assert a > 0, "needs a positive a"')
        texts = [nested((part.text for part in parts), each.components) for each, parts in results]
        self.lines.append("return " * self.sometimes(0.2) + ", ".join(texts))
        return Formula(
            self.name,
            "rowwise" if self.is_rowwise else "elementwise",
            self.has_shapes,
            tuple(self.inputs),
            tuple(result for result, _ in results),
            self.attributes,
            tuple(self.lines),
            self.helpers,
            self.rules,
            tuple(self.draws),
            in_place,
        )


def draw_formula(seed, index):
    return _Drawing(f"f{index}", random.Random(f"{seed}:{index}")).formula()


def registry_text(formulas):
    return CALLEES + "".join(map(str, formulas))
