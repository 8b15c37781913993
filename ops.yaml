# Every op of the library. docs/registry.md describes the format.

# ---- Arithmetic -----------------------------------------------------------------------------------

- op: add
  args: (Tensor x, Tensor y)
  doc: Adds `x` and `y`.
  elementwise: builtin
  backward:
    x: grad
    y: grad
  inplace: x
  dtypes: all
  python: [top, method, __add__]
  reference: x + y

- op: subtract
  args: (Tensor x, Tensor y)
  doc: Subtracts `y` from `x`.
  elementwise: builtin
  backward:
    x: grad
    y: -grad
  inplace: x
  dtypes: numbers
  python: [top, method, __sub__]
  aliases: [sub]
  reference: x - y

- op: multiply
  args: (Tensor x, Tensor y)
  doc: Multiplies `x` and `y`.
  elementwise: builtin
  backward:
    x: grad * y
    y: grad * x
  inplace: x
  dtypes: all
  python: [top, method, __mul__]
  aliases: [mul]
  reference: x * y

- op: divide
  args: (Tensor x, Tensor y)
  doc: Divides `x` by `y`. Integers give a float.
  elementwise: builtin
  backward:
    x: grad / y
    y: -grad * (out / y)
  inplace: x
  dtypes: all -> float
  python: [top, method, __truediv__]
  aliases: [div]
  reference: np.true_divide(x, y)
  samples:
    - {y: {range: [1, 3]}}
    - {y: {range: [-3, -1]}}

- op: floor_divide
  args: (Tensor x, Tensor y)
  doc: Divides and rounds down, as Python's `//` does.
  elementwise: builtin
  backward:
    x: 0
    y: 0
  inplace: x
  dtypes: numbers
  python: [top, method, __floordiv__]
  reference: np.floor_divide(x, y)
  samples:
    - {x: {range: [-9, 9]}, y: {range: [1, 4]}}
    - {x: {range: [-9, 9]}, y: {range: [-4, -1]}}

- op: remainder
  args: (Tensor x, Tensor y)
  doc: The remainder of floor division, which has the sign of `y`.
  elementwise: builtin
  backward:
    x: grad
    y: -grad * (x // y)
  inplace: x
  dtypes: numbers
  python: [top, method, __mod__]
  aliases: [mod, floor_mod]
  reference: np.remainder(x, y)
  samples:
    - {x: {range: [-9, 9]}, y: {range: [1, 4]}}
    - {x: {range: [-9, 9]}, y: {range: [-4, -1]}}

- op: pow
  args: (Tensor x, Tensor y)
  doc: Raises `x` to the power `y`. An integer cannot be raised to a negative power.
  elementwise: builtin
  backward:
    x: |
      lower = x ** (y - 1)
      where((y == 0) & ~isfinite(lower), 0, grad * y * lower)
    y: where((x == 0) & (y >= 0), 0, grad * out * log(x))
  inplace: x
  dtypes: numbers
  amp: fp32
  python: [top, method, __pow__]
  reference: np.power(x, y)
  samples:
    - {x: {range: [0.5, 3]}, y: {range: [0, 3]}}
    - {x: {range: [-2, 2]}, y: 3}
    - {x: {range: [-2, 2]}, y: 2}
    - {x: {values: [0, 1.5]}, y: 0}

- op: neg
  args: (Tensor x)
  doc: Negates `x`.
  elementwise: builtin
  backward:
    x: -grad
  inplace: x
  dtypes: numbers
  python: [top, method, __neg__]
  aliases: [negative]
  reference: -x

- op: positive
  args: (Tensor x)
  doc: A copy of `x`.
  composite: assign(x)
  dtypes: numbers
  python: [top, __pos__]
  reference: x

- op: abs
  args: (Tensor x)
  doc: The absolute value. Its gradient at 0 is 0.
  elementwise: builtin
  backward:
    x: grad * sign(x)
  inplace: x
  dtypes: numbers
  python: [top, method, __abs__]
  reference: np.abs(x)

- op: sign
  args: (Tensor x)
  doc: -1, 0 or 1 by the sign of `x`, and NaN for NaN.
  elementwise: where(x > 0, 1, where(x < 0, -1, x))
  backward:
    x: 0
  inplace: x
  dtypes: numbers
  python: [top, method]
  reference: np.sign(x)

- op: square
  args: (Tensor x)
  doc: The square of `x`.
  elementwise: x * x
  backward:
    x: 2 * x * grad
  inplace: x
  dtypes: numbers
  amp: fp32
  python: [top, method]
  reference: np.square(x)

- op: reciprocal
  args: (Tensor x)
  doc: One divided by `x`.
  elementwise: 1 / x
  backward:
    x: -grad * out * out
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: 1 / x
  samples: {x: {range: [1, 3]}}

- op: scale
  args: (Tensor x, Scalar scale = 1, Scalar bias = 0, bool bias_after_scale = True)
  doc: '`x * scale + bias`, or `(x + bias) * scale` without `bias_after_scale`.'
  elementwise: x * scale + bias if bias_after_scale else (x + bias) * scale
  inplace: x
  dtypes: numbers
  python: [top, method]
  reference: x * scale + bias if bias_after_scale else (x + bias) * scale
  samples:
    - {scale: 3, bias: 1}
    - {scale: 0.5, bias: 2, bias_after_scale: false}

- op: lerp
  args: (Tensor x, Tensor y, Tensor weight)
  doc: Interpolates from `x` to `y` by `weight`.
  elementwise: where(weight < 0.5, x + weight * (y - x), y - (1 - weight) * (y - x))
  backward:
    x: grad * (1 - weight)
    y: grad * weight
    weight: grad * (y - x)
  inplace: x
  python: [top, method]
  reference: (1 - weight) * x + weight * y

- op: maximum
  args: (Tensor x, Tensor y)
  doc: The larger of `x` and `y`. NaN wins, and ties share the gradient.
  elementwise: builtin
  backward:
    x: where(x == y, grad / 2, where(x < y, 0, grad))
    y: where(x == y, grad / 2, where(x > y, 0, grad))
  inplace: x
  dtypes: all
  python: [top, method]
  reference: np.maximum(x, y)

- op: minimum
  args: (Tensor x, Tensor y)
  doc: The smaller of `x` and `y`. NaN wins, and ties share the gradient.
  elementwise: builtin
  backward:
    x: where(x == y, grad / 2, where(x > y, 0, grad))
    y: where(x == y, grad / 2, where(x < y, 0, grad))
  inplace: x
  dtypes: all
  python: [top, method]
  reference: np.minimum(x, y)

- op: clip
  args: (Tensor x, Tensor? min = None, Tensor? max = None)
  doc: Limits `x` to the range from `min` to `max`, which wins. Its gradient at a bound is 0.
  elementwise: |
    raised = x if min is None else maximum(x, min)
    raised if max is None else minimum(raised, max)
  backward:
    x: |
      above = grad if min is None else where(x > min, grad, 0)
      above if max is None else where(x < max, above, 0)
    min: |
      below = where(x <= min, grad, 0)
      below if max is None else where(min < max, below, 0)
    max: where(raised >= max, grad, 0)
  inplace: x
  dtypes: numbers
  python: [top, method]
  reference: x if min is None and max is None else np.clip(x, min, max)
  samples:
    - {min: {range: [-1, 1]}, max: {range: [0, 2]}}
    - {min: {}}
    - {max: 1}
    - {}

- op: where
  args: (Tensor condition, Tensor x, Tensor y)
  doc: '`x` where `condition` holds, and `y` elsewhere.'
  elementwise: builtin
  backward:
    x: where(condition, grad, 0)
    y: where(condition, 0, grad)
  inplace: x
  dtypes: {condition: bool, default: all}
  python: [top, method]
  reference: np.where(condition, x, y)

- op: masked_fill
  args: (Tensor x, Tensor mask, Tensor value)
  doc: '`value` where `mask` holds, and `x` elsewhere, in the dtype of `x`.'
  elementwise: where(mask, value, x)
  inplace: x
  dtypes: all -> first
  python: [top, method]
  reference: np.where(mask, value, x)

- op: floor
  args: (Tensor x)
  doc: Rounds down.
  elementwise: builtin
  backward:
    x: 0
  inplace: x
  dtypes: numbers
  python: [top, method]
  reference: np.floor(x)

- op: ceil
  args: (Tensor x)
  doc: Rounds up.
  elementwise: builtin
  backward:
    x: 0
  inplace: x
  dtypes: numbers
  python: [top, method]
  reference: np.ceil(x)

- op: round
  args: (Tensor x)
  doc: Rounds to the nearest whole number, and halves to the even one.
  elementwise: builtin
  backward:
    x: 0
  inplace: x
  dtypes: numbers
  python: [top, method]
  reference: np.round(x)

- op: trunc
  args: (Tensor input)
  doc: Rounds toward zero.
  elementwise: builtin
  backward:
    input: 0
  inplace: input
  dtypes: numbers
  python: [top, method]
  reference: np.trunc(input)

# ---- Powers, logarithms and trigonometry ----------------------------------------------------------

- op: sqrt
  args: (Tensor x)
  doc: The square root.
  elementwise: builtin
  backward:
    x: grad / (2 * out)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.sqrt(x)
  samples: {x: {range: [0.5, 4]}}

- op: rsqrt
  args: (Tensor x)
  doc: One divided by the square root.
  elementwise: 1 / sqrt(x)
  backward:
    x: -0.5 * grad * out * out * out
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: 1 / np.sqrt(x)
  samples: {x: {range: [0.5, 4]}}

- op: exp
  args: (Tensor x)
  doc: The exponential function.
  elementwise: builtin
  backward:
    x: grad * out
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.exp(x)
  samples: {x: {range: [-3, 3]}}

- op: expm1
  args: (Tensor x)
  doc: '`exp(x) - 1`, accurate near 0.'
  elementwise: builtin
  backward:
    x: grad * exp(x)
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.expm1(x)
  samples: {x: {range: [-3, 3]}}

- op: log
  args: (Tensor x)
  doc: The natural logarithm.
  elementwise: builtin
  backward:
    x: grad / x
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.log(x)
  samples: {x: {range: [0.5, 4]}}

- op: log1p
  args: (Tensor x)
  doc: '`log(1 + x)`, accurate near 0.'
  elementwise: builtin
  backward:
    x: grad / (1 + x)
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.log1p(x)
  samples: {x: {range: [-0.4, 4]}}

- op: log2
  args: (Tensor x)
  doc: The logarithm to base 2.
  elementwise: builtin
  backward:
    x: grad / (x * 0.6931471805599453)
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.log2(x)
  samples: {x: {range: [0.5, 4]}}

- op: log10
  args: (Tensor x)
  doc: The logarithm to base 10.
  elementwise: builtin
  backward:
    x: grad / (x * 2.302585092994046)
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.log10(x)
  samples: {x: {range: [0.5, 4]}}

- op: sin
  args: (Tensor x)
  doc: The sine.
  elementwise: builtin
  backward:
    x: grad * cos(x)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.sin(x)

- op: cos
  args: (Tensor x)
  doc: The cosine.
  elementwise: builtin
  backward:
    x: -grad * sin(x)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.cos(x)

- op: tan
  args: (Tensor x)
  doc: The tangent.
  elementwise: builtin
  backward:
    x: grad * (1 + out * out)
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.tan(x)
  samples: {x: {range: [-1.2, 1.2]}}

- op: asin
  args: (Tensor x)
  doc: The inverse sine.
  elementwise: builtin
  backward:
    x: grad * rsqrt((1 - x) * (1 + x))
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.arcsin(x)
  samples: {x: {range: [-0.9, 0.9]}}

- op: acos
  args: (Tensor x)
  doc: The inverse cosine.
  elementwise: builtin
  backward:
    x: -grad * rsqrt((1 - x) * (1 + x))
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.arccos(x)
  samples: {x: {range: [-0.9, 0.9]}}

- op: atan
  args: (Tensor x)
  doc: The inverse tangent.
  elementwise: builtin
  backward:
    x: grad / (1 + x * x)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.arctan(x)

- op: atan2
  args: (Tensor x, Tensor y)
  doc: The angle whose tangent is `x / y`, in the quadrant of the point (`y`, `x`).
  elementwise: builtin
  backward:
    x: |
      radius = hypot(x, y)
      where(radius == 0, 0, grad * (y / radius) / radius)
    y: |
      radius = hypot(x, y)
      where(radius == 0, 0, -grad * (x / radius) / radius)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.arctan2(x, y)

- op: hypot
  args: (Tensor x, Tensor y)
  doc: '`sqrt(x * x + y * y)`, without overflow. Its gradient at the origin is 0.'
  elementwise: builtin
  backward:
    x: where(out == 0, 0, grad * (x / out))
    y: where(out == 0, 0, grad * (y / out))
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.hypot(x, y)

- op: sinh
  args: (Tensor x)
  doc: The hyperbolic sine.
  elementwise: builtin
  backward:
    x: grad * cosh(x)
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.sinh(x)
  samples: {x: {range: [-3, 3]}}

- op: cosh
  args: (Tensor x)
  doc: The hyperbolic cosine.
  elementwise: builtin
  backward:
    x: grad * sinh(x)
  inplace: x
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.cosh(x)
  samples: {x: {range: [-3, 3]}}

- op: tanh
  args: (Tensor x)
  doc: The hyperbolic tangent.
  elementwise: builtin
  backward:
    x: grad * (1 - out * out)
  inplace: x
  dtypes: all -> float
  python: [top, functional, method]
  reference: np.tanh(x)

- op: asinh
  args: (Tensor x)
  doc: The inverse hyperbolic sine.
  elementwise: builtin
  backward:
    x: grad / hypot(x, 1)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.arcsinh(x)

- op: acosh
  args: (Tensor x)
  doc: The inverse hyperbolic cosine.
  elementwise: builtin
  backward:
    x: grad * rsqrt(x - 1) * rsqrt(x + 1)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.arccosh(x)
  samples: {x: {range: [1, 4]}}

- op: atanh
  args: (Tensor x)
  doc: The inverse hyperbolic tangent.
  elementwise: builtin
  backward:
    x: grad / ((1 - x) * (1 + x))
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.arctanh(x)
  samples: {x: {range: [-0.9, 0.9]}}

- op: erf
  args: (Tensor x)
  doc: The error function.
  elementwise: builtin
  backward:
    x: grad * (2 / pi ** 0.5) * exp(-x * x)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.vectorize(math.erf, otypes=[float])(x)

- op: erfc
  args: (Tensor x)
  doc: '`1 - erf(x)`, accurate for large `x`.'
  elementwise: builtin
  backward:
    x: grad * (-2 / pi ** 0.5) * exp(-x * x)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.vectorize(math.erfc, otypes=[float])(x)

# ---- Comparison and logic -------------------------------------------------------------------------

- op: equal
  args: (Tensor x, Tensor y)
  doc: Whether `x` equals `y`.
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __eq__]
  reference: x == y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: not_equal
  args: (Tensor x, Tensor y)
  doc: Whether `x` differs from `y`.
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __ne__]
  reference: x != y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: less_than
  args: (Tensor x, Tensor y)
  doc: Whether `x` is less than `y`.
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __lt__]
  reference: x < y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: less_equal
  args: (Tensor x, Tensor y)
  doc: Whether `x` is at most `y`.
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __le__]
  reference: x <= y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: greater_than
  args: (Tensor x, Tensor y)
  doc: Whether `x` is greater than `y`.
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __gt__]
  reference: x > y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: greater_equal
  args: (Tensor x, Tensor y)
  doc: Whether `x` is at least `y`.
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __ge__]
  reference: x >= y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: logical_and
  args: (Tensor x, Tensor y)
  doc: Whether both `x` and `y` are nonzero.
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method]
  reference: np.logical_and(x, y)
  samples: {x: {values: [0, 0, 2, 3]}, y: {values: [0, 1, 0, 2]}}

- op: logical_or
  args: (Tensor x, Tensor y)
  doc: Whether `x` or `y` is nonzero.
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method]
  reference: np.logical_or(x, y)
  samples: {x: {values: [0, 0, 2, 3]}, y: {values: [0, 1, 0, 2]}}

- op: logical_xor
  args: (Tensor x, Tensor y)
  doc: Whether exactly one of `x` and `y` is nonzero.
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method]
  reference: np.logical_xor(x, y)
  samples: {x: {values: [0, 0, 2, 3]}, y: {values: [0, 1, 0, 2]}}

- op: logical_not
  args: (Tensor x)
  doc: Whether `x` is zero.
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method]
  reference: np.logical_not(x)
  samples: {x: {values: [0, 1, 2]}}

- op: bitwise_and
  args: (Tensor x, Tensor y)
  doc: The bitwise AND of integers or bools.
  elementwise: builtin
  inplace: x
  dtypes: bool, integers
  python: [top, method, __and__]
  reference: x & y

- op: bitwise_or
  args: (Tensor x, Tensor y)
  doc: The bitwise OR of integers or bools.
  elementwise: builtin
  inplace: x
  dtypes: bool, integers
  python: [top, method, __or__]
  reference: x | y

- op: bitwise_xor
  args: (Tensor x, Tensor y)
  doc: The bitwise exclusive OR of integers or bools.
  elementwise: builtin
  inplace: x
  dtypes: bool, integers
  python: [top, method, __xor__]
  reference: x ^ y

- op: bitwise_not
  args: (Tensor x)
  doc: Flips every bit of an integer, or negates a bool.
  composite: |
    ones = 255 if dtype(x) == "uint8" else -1
    logical_not(x) if dtype(x) == "bool" else bitwise_xor(x, ones)
  inplace: x
  dtypes: bool, integers
  python: [top, method, __invert__]
  reference: np.invert(x)

- op: isnan
  args: (Tensor x)
  doc: Whether `x` is NaN.
  elementwise: x != x
  dtypes: all -> bool
  python: [top, method]
  reference: np.isnan(x)
  samples: {x: {values: [0, -1.5, inf, -inf, nan]}}

- op: isinf
  args: (Tensor x)
  doc: Whether `x` is infinite.
  elementwise: (x == x) & (x - x != 0)
  dtypes: all -> bool
  python: [top, method]
  reference: np.isinf(x)
  samples: {x: {values: [0, -1.5, inf, -inf, nan]}}

- op: isfinite
  args: (Tensor x)
  doc: Whether `x` is neither infinite nor NaN.
  elementwise: x - x == 0
  dtypes: all -> bool
  python: [top, method]
  reference: np.isfinite(x)
  samples: {x: {values: [0, -1.5, inf, -inf, nan]}}

- op: isclose
  args: (Tensor x, Tensor y, float rtol = 1e-5, float atol = 1e-8, bool equal_nan = False)
  doc: Whether `x` is within `atol + rtol * abs(y)` of `y`.
  elementwise: |
    close = (x == y) | (isfinite(y) & (abs(x - y) <= atol + rtol * abs(y)))
    close | (isnan(x) & isnan(y)) if equal_nan else close
  dtypes: floats -> bool
  python: [top, method]
  reference: np.isclose(x, y, rtol, atol, equal_nan)
  samples:
    - {x: {values: [1, 1, 2, inf, nan]}, y: {values: [1, 1.5, 4, inf, nan]}, rtol: 0.25, atol: 0.25}
    - {x: {values: [1, nan]}, y: {values: [1, nan]}, equal_nan: true}

- op: allclose
  args: (Tensor x, Tensor y, float rtol = 1e-5, float atol = 1e-8, bool equal_nan = False)
  doc: Whether `isclose` holds everywhere.
  composite: all(isclose(x, y, rtol, atol, equal_nan))
  python: [top, method]
  reference: np.allclose(x, y, rtol, atol, equal_nan)
  samples:
    - {x: {values: [1, 1, 2, inf, nan]}, y: {values: [1, 1.5, 4, inf, nan]}, rtol: 0.25, atol: 0.25}
    - {x: {values: [1, nan]}, y: {values: [1, nan]}, equal_nan: true}

- op: equal_all
  args: (Tensor x, Tensor y)
  doc: Whether `x` and `y` have the same shape and values.
  composite: all(x == y) if shape(x) == shape(y) else full([], False)
  dtypes: all
  python: [top, method]
  reference: np.array_equal(x, y)
  samples:
    - {x: {values: [1, 0]}, y: {values: [1, 0]}}
    - {x: {values: [1, 0]}, y: {values: [1, 1]}}
    - {x: [2], y: [1, 2]}

# ---- Activations ----------------------------------------------------------------------------------

- op: relu
  args: (Tensor x)
  doc: Replaces negative values with zero.
  elementwise: maximum(x, 0)
  backward:
    x: where(out > 0, grad, 0)
  inplace: x
  python: [functional, method]
  reference: np.maximum(x, 0)

- op: relu6
  args: (Tensor x)
  doc: Limits `x` to the range from 0 to 6.
  elementwise: clip(x, 0, 6)
  backward:
    x: where((out > 0) & (out < 6), grad, 0)
  inplace: x
  python: [functional]
  reference: np.clip(x, 0, 6)
  samples: {x: {range: [-8, 8]}}

- op: leaky_relu
  args: (Tensor x, float negative_slope = 0.01)
  doc: '`x` where it is positive, and `negative_slope * x` elsewhere.'
  elementwise: where(x > 0, x, negative_slope * x)
  inplace: x
  python: [functional]
  reference: np.maximum(x, 0) + negative_slope * np.minimum(x, 0)
  samples: {negative_slope: 0.2}

- op: elu
  args: (Tensor x, float alpha = 1.0)
  doc: '`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.'
  elementwise: where(x > 0, x, alpha * expm1(x))
  inplace: x
  python: [functional]
  reference: np.maximum(x, 0) + alpha * (np.exp(np.minimum(x, 0)) - 1)
  samples: {alpha: 0.5}

- op: selu
  args: (Tensor x, float scale = 1.0507009873554805, float alpha = 1.6732632423543772)
  doc: '`scale * elu(x, alpha)`, which by default keeps a unit variance.'
  elementwise: scale * elu(x, alpha)
  inplace: x
  python: [functional]
  reference: scale * np.where(x > 0, x, alpha * (np.exp(x) - 1))

- op: celu
  args: (Tensor x, float alpha = 1.0)
  doc: '`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere.'
  elementwise: where(x > 0, x, alpha * expm1(x / alpha))
  inplace: x
  python: [functional]
  reference: np.maximum(x, 0) + np.minimum(0, alpha * (np.exp(x / alpha) - 1))
  samples: {alpha: 2}

- op: sigmoid
  args: (Tensor x)
  doc: The logistic function, `1 / (1 + exp(-x))`.
  elementwise: 1 / (1 + exp(-x))
  backward:
    x: grad * out * (1 - out)
  inplace: x
  dtypes: all -> float
  python: [top, functional, method]
  reference: 0.5 + 0.5 * np.tanh(x / 2)

- op: log_sigmoid
  args: (Tensor x)
  doc: The logarithm of `sigmoid(x)`, without overflow.
  elementwise: minimum(x, 0) - log1p(exp(-abs(x)))
  backward:
    x: grad * sigmoid(-x)
  inplace: x
  python: [functional]
  reference: -np.logaddexp(0, -x)

- op: silu
  args: (Tensor x)
  doc: '`x * sigmoid(x)`.'
  elementwise: x * sigmoid(x)
  inplace: x
  python: [functional]
  aliases: [swish]
  reference: x / (1 + np.exp(-x))

- op: gelu
  args: (Tensor x, bool approximate = False)
  doc: '`x` times the standard normal distribution function, or its tanh approximation.'
  elementwise: |
    near = clip(x, -20, 20)  # Beyond that tanh is flat, and the cube could overflow.
    smooth = tanh((2 / pi) ** 0.5 * (near + 0.044715 * near * near * near))
    0.5 * x * (1 + (smooth if approximate else erf(x * 0.5 ** 0.5)))
  inplace: x
  python: [functional]
  reference: |
    exact = np.vectorize(math.erf, otypes=[float])(x / math.sqrt(2))
    rough = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    x * (1 + (rough if approximate else exact)) / 2
  samples:
    - {}
    - {approximate: true}

- op: softplus
  args: (Tensor x, float beta = 1.0, float threshold = 20.0)
  doc: '`log(1 + exp(beta * x)) / beta`, and `x` itself where `beta * x` exceeds `threshold`.'
  elementwise: |
    z = beta * x
    where(z > threshold, x, -log_sigmoid(-z) / beta)
  backward:
    x: where(z > threshold, grad, grad * sigmoid(z))
  inplace: x
  amp: fp32
  python: [functional]
  reference: np.where(beta * x > threshold, x, np.logaddexp(0, beta * x) / beta)
  samples:
    - {}
    - {beta: 2, threshold: 1.1}

- op: mish
  args: (Tensor x)
  doc: '`x * tanh(softplus(x))`.'
  elementwise: x * tanh(softplus(x))
  inplace: x
  python: [functional]
  reference: x * np.tanh(np.logaddexp(0, x))

- op: softsign
  args: (Tensor x)
  doc: '`x / (1 + abs(x))`.'
  elementwise: x / (1 + abs(x))
  backward:
    x: grad * square(reciprocal(1 + abs(x)))
  inplace: x
  python: [functional]
  reference: x / (1 + np.abs(x))

- op: tanhshrink
  args: (Tensor x)
  doc: '`x - tanh(x)`.'
  elementwise: x - tanh(x)
  inplace: x
  python: [functional]
  reference: x - np.tanh(x)

- op: hardtanh
  args: (Tensor x, float min = -1.0, float max = 1.0)
  doc: Limits `x` to the range from `min` to `max`.
  elementwise: clip(x, min, max)
  inplace: x
  python: [functional]
  reference: np.clip(x, min, max)

- op: hardsigmoid
  args: (Tensor x, float slope = 0.1666667, float offset = 0.5)
  doc: '`slope * x + offset`, limited to the range from 0 to 1.'
  elementwise: clip(slope * x + offset, 0, 1)
  inplace: x
  python: [functional]
  reference: np.clip(slope * x + offset, 0, 1)
  samples: {x: {range: [-8, 8]}}

- op: hardswish
  args: (Tensor x)
  doc: '`x * relu6(x + 3) / 6`.'
  elementwise: x * (relu6(x + 3) / 6)
  inplace: x
  python: [functional]
  reference: x * np.clip(x + 3, 0, 6) / 6
  samples: {x: {range: [-8, 8]}}

# ---- Copies and casts -----------------------------------------------------------------------------

- op: assign
  args: (Tensor x)
  doc: A contiguous copy in new memory, through which gradients flow.
  infer: same_as(x)
  kernel: assign
  backward:
    x: grad
  dtypes: all
  amp: keep
  python: [top, method]
  aliases: [clone]
  reference: x

- op: cast
  args: (Tensor x, DType dtype)
  doc: A copy in another dtype. Floats become integers by truncation.
  infer: with_dtype(x, dtype)
  kernel: cast
  backward:
    x: grad
  dtypes: all
  amp: keep
  python: [top, method]
  aliases: [astype]
  reference: np.asarray(x).astype(dtype)
  samples:
    - {dtype: float64}
    - {dtype: int32}
    - {dtype: bool}

- op: _as
  args: (Tensor x, DType dtype)
  doc: '`x` itself if it has the dtype, and else a cast.'
  composite: x if dtype(x) == dtype else cast(x, dtype)
  dtypes: all
  reference: np.asarray(x).astype(dtype)

- op: _widen
  args: (Tensor x)
  doc: A narrow float as float32, so that a chain of ops rounds only once.
  composite: _as(x, compute_dtype(x))
  reference: x

- op: copy
  args: (Tensor x, Tensor value, bool blocking = True)
  doc: >-
    Replaces the values of `x` with `value`, broadcast and cast, which may be on another place.
    Only a copy from a GPU to the CPU waits, whatever `blocking` says.
  infer: overwritten(x, value)
  kernel: overwrite
  backward:
    x: none
    value: grad
  inplace: x
  dtypes: all
  amp: keep
  python: [method, inplace_only]
  reference: np.broadcast_to(value, x.shape)
  samples:
    - {x: [2, 3], value: [2, 3]}
    - {x: [2, 3], value: [3]}

- op: fill
  args: (Tensor x, Scalar value)
  doc: Replaces every value of `x` with one number.
  infer: filled(x, value)
  kernel: fill_with
  backward: none
  inplace: x
  dtypes: all
  amp: keep
  python: [method, inplace_only]
  reference: np.full_like(x, value)

- op: zero
  args: (Tensor x)
  doc: Replaces every value of `x` with zero.
  composite: fill(x, 0)
  inplace: x
  dtypes: all
  python: [method, inplace_only]
  reference: np.zeros_like(x)

# ---- Views ----------------------------------------------------------------------------------------

- op: detach
  args: (Tensor x)
  doc: The same memory and version counter, with no history.
  view: identity(x)
  backward: none
  dtypes: all
  python: [method]
  reference: x

- op: reshape
  args: (Tensor x, int[] shape)
  doc: >-
    The same values in another shape: a view where the strides allow, and else a copy. One size may
    be -1, which is worked out, and a 0 keeps the size that `x` has on that axis.
  view: reshape(x, shape)
  dtypes: all
  python: [top, method]
  reference: x.reshape(shape)
  samples:
    - {x: [2, 3, 4], shape: [4, -1]}
    - {x: [2, 3, 4], shape: [2, 1, 3, 2, 2]}
    - {x: [], shape: [1, 1]}
    - {x: [0, 3], shape: [3, 0]}

- op: flatten
  args: (Tensor x, int start_axis = 0, int stop_axis = -1)
  doc: 'Merges the axes from `start_axis` to `stop_axis`: a view where the strides allow.'
  view: flatten(x, start_axis, stop_axis)
  dtypes: all
  python: [top, method]
  reference: |
    end = stop_axis % max(x.ndim, 1) + 1
    x.reshape(*x.shape[:start_axis], math.prod(x.shape[start_axis:end]), *x.shape[end:])
  samples:
    - {x: [2, 3, 2]}
    - {x: [2, 3, 2, 2], start_axis: 1, stop_axis: 2}

- op: transpose
  args: (Tensor x, int[] perm)
  doc: A view with the axes in the order `perm`.
  view: transpose(x, perm)
  dtypes: all
  python: [top, method]
  reference: x.transpose(perm)
  samples:
    - {x: [2, 3, 4], perm: [2, 0, -2]}
    - {x: [], perm: []}

- op: _reverse_axes
  args: (Tensor x)
  doc: 'A view with the axes in reverse order: `x.T`.'
  view: reverse_axes(x)
  dtypes: all
  reference: x.T

- op: t
  args: (Tensor input)
  doc: A view of a matrix with its two axes swapped. Vectors and 0-d tensors stay as they are.
  composite: |
    assert ndim(input) <= 2, "takes at most two axes; use transpose"
    _reverse_axes(input)
  dtypes: all
  amp: keep
  python: [top, method]
  reference: input.T

- op: moveaxis
  args: (Tensor x, int[] source, int[] destination)
  doc: A view with the axes in `source` moved to `destination`.
  view: move_axes(x, source, destination)
  dtypes: all
  python: [top, method]
  reference: np.moveaxis(x, source, destination)
  samples:
    - {x: [2, 3, 4], source: [0, 1], destination: [-1, 0]}
    - {x: [2, 3, 4], source: -1, destination: 1}

- op: expand
  args: (Tensor x, int[] shape)
  doc: A view that repeats `x` to a larger shape, in which -1 keeps a size.
  view: expand(x, shape)
  dtypes: all
  python: [top, method]
  aliases: [broadcast_to]
  reference: np.broadcast_to(x, shape)
  samples:
    - {x: [3, 1], shape: [2, 3, 4]}
    - {x: [1], shape: [0]}

- op: expand_as
  args: (Tensor x, Tensor y)
  doc: A view that repeats `x` to the shape of `y`.
  composite: expand(x, shape(y))
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.broadcast_to(x, y.shape)
  samples: {x: [3], y: [2, 3]}

- op: squeeze
  args: (Tensor x, int[]? axis = None)
  doc: A view without the given axes, or any axes, where their size is 1.
  view: squeeze(x, axis)
  dtypes: all
  python: [top, method]
  reference: x.squeeze(None if axis is None else tuple(a for a in axis if x.shape[a] == 1))
  samples:
    - {x: [1, 3, 1]}
    - {x: [1, 3, 1], axis: [1, -1]}

- op: unsqueeze
  args: (Tensor x, int[] axis)
  doc: A view with axes of size 1 at these positions of the result.
  view: unsqueeze(x, axis)
  dtypes: all
  python: [top, method]
  reference: np.expand_dims(x, axis)
  samples:
    - {axis: -1}
    - {axis: [0, 2]}

- op: _flip
  args: (Tensor x, int[] axis)
  doc: A view with the given axes reversed.
  view: flip(x, axis)
  dtypes: all
  reference: np.flip(x, axis)

- op: flip
  args: (Tensor x, int[] axis)
  doc: A copy with the given axes reversed.
  composite: assign(_flip(x, axis))
  inplace: x
  dtypes: all
  python: [top, method]
  reference: np.flip(x, axis)
  samples:
    - {axis: 0}
    - {axis: [0, -1]}

- op: _index
  args: (Tensor x, int[] items)
  doc: Basic indexing, in the encoding of `views::index`.
  view: index(x, items)
  dtypes: all
  reference: x[-1, None, ..., 3:0:-2]
  samples: {x: [2, 3, 4], items: [0, -1, 2, 3, 1, 3, 0, -2]}

- op: _strided
  args: (Tensor x, int[] shape, int[] strides, int offset)
  doc: The part of a gradient that belongs to a view.
  view: strided(x, shape, strides, offset)
  dtypes: all
  reference: x.ravel()[offset + np.tensordot(strides, np.indices(shape), 1)]
  samples: {x: [3, 4], shape: [2, 3], strides: [-1, 4], offset: 2}

- op: _unreduce
  args: (Tensor x, int[] shape, int[]? axis)
  doc: Repeats the result of a reduction back to the shape of its input.
  view: unreduce(x, shape, axis)
  dtypes: all
  reference: np.broadcast_to(np.expand_dims(x, axis), shape)
  samples: {x: [2, 4], shape: [2, 3, 4], axis: [1]}

# ---- Indexing with arrays -------------------------------------------------------------------------

- op: _take
  args: (Tensor x, Tensor[] indices, int[] axes, bool in_front = False)
  doc: Reads at integer indices and masks, which `shapes::Selection` places by `axes` and `in_front`.
  infer: taken(x, indices, axes, in_front)
  kernel: take
  backward:
    x: _spread(_widen(grad), indices, shape(x), axes, in_front)
  dtypes: {default: all, indices: 'bool, integers'}
  amp: keep
  reference: x[:, indices[0], :, indices[1]] if in_front else x[(slice(None),) * axes[0] + tuple(indices)]
  samples:
    - {x: [3, 2], indices: [{values: [2, 0, -1, 2], dtype: int64}], axes: [0]}
    - {x: [2, 2, 3], indices: [{shape: [2, 3], values: [1, 0, 1, 0, 0, 1], dtype: bool}], axes: [1]}
    - {x: [2, 3, 2, 2], indices: [{shape: [2, 1], values: [2, 0], dtype: int32},
       {values: [1, 0, 1], dtype: int64}], axes: [1, 3], in_front: true}

- op: _spread
  args: (Tensor values, Tensor[] indices, int[] shape, int[] axes, bool in_front = False)
  doc: Zeros, with the values added at the places that `_take` would read.
  infer: spread(values, indices, shape, axes, in_front)
  kernel: spread
  backward:
    values: _take(grad, indices, axes, in_front)
  dtypes: {indices: 'bool, integers'}
  reference: |
    sums = np.zeros(shape)
    np.add.at(sums, tuple(indices), values)
    sums
  samples: {values: [4, 2], indices: [{values: [2, 0, -1, 2], dtype: int64}], shape: [3, 2], axes: [0]}

- op: _put
  args: >-
    (Tensor x, Tensor[] indices, Tensor value, int[] axes, bool in_front = False, bool adds = False,
    bool keeps = False)
  doc: >-
    Writes at the places that `_take` would read. Of several values for one place the last wins,
    unless it `adds` them; then it `keeps` the old value as one more term, or not.
  infer: put(x, indices, value, axes, in_front, adds)
  kernel: put
  backward:
    x: grad if adds and keeps else _put(grad, indices, zeros([], dtype(grad)), axes, in_front)
    value: |
      taken = _take(grad, indices, axes, in_front)
      taken if adds else where(_survivors(indices, shape(x), axes, in_front), taken, 0)
  inplace: x
  dtypes: {default: all, indices: 'bool, integers'}
  amp: keep
  reference: |
    result, places = x.copy(), (slice(None),) * axes[0] + tuple(indices)
    if not (adds and keeps):
        result[places] = 0 if adds else value
    if adds:
        np.add.at(result, places, value)
    result
  samples:
    - {x: [3, 2], indices: [{values: [2, 0, -1], dtype: int64}], value: [3, 2], axes: [0]}
    - {x: [2, 3], indices: [{values: [1, 1], dtype: int64}], value: [2], axes: [1], adds: true}
    - {x: [2, 2], indices: [{shape: [2, 2], values: [1, 0, 1, 1], dtype: bool}], value: [], axes: [0],
       adds: true, keeps: true}

- op: _survivors
  args: (Tensor[] indices, int[] shape, int[] axes, bool in_front = False)
  doc: Whether each write of `_put` is the last to its place.
  infer: per_pick(indices, shape, axes, in_front)
  kernel: survivors
  dtypes: bool, integers
  reference: |
    order = np.arange(np.zeros(shape[:1])[indices[0]].size).reshape(np.zeros(shape[:1])[indices[0]].shape)
    last = np.zeros(shape[:1])
    last[indices[0]] = order
    (last[indices[0]] == order)[..., None]
  samples: {indices: [{values: [2, 0, -1, 0, 1], dtype: int64}], shape: [3, 2], axes: [0]}

- op: index_select
  args: (Tensor x, Tensor index, int axis = 0)
  doc: The slices of `x` along an axis that a vector of indices names.
  composite: |
    assert ndim(index) == 1, "the index must be a vector"
    _take(x, [index], [axis])
  dtypes: {default: all, index: integers}
  amp: keep
  python: [top, method]
  reference: np.take(x, index, axis)
  samples: {x: [2, 3], index: {values: [2, 0, 2]}, axis: -1}

- op: masked_select
  args: (Tensor x, Tensor mask)
  doc: A vector of the elements of `x` where `mask` holds. The two broadcast.
  composite: |
    both = mask if shape(mask) == shape(x) else mask & ones(shape(x), "bool")
    _take(expand(x, shape(both)), [both], [0])
  dtypes: {default: all, mask: bool}
  amp: keep
  python: [top, method]
  reference: np.broadcast_arrays(x, mask)[0][np.broadcast_arrays(x, mask)[1]]
  samples:
    - {x: [2, 3], mask: {shape: [2, 3], values: [1, 0, 1, 0, 0, 1]}}
    - {x: [2, 1], mask: {values: [1, 0, 1]}}

- op: index_put
  args: (Tensor x, Tensor[] indices, Tensor value, bool accumulate = False)
  doc: >-
    `x` with `x[indices] = value`, for integer indices or masks of its leading axes. With
    `accumulate` the values are added, each time that an index repeats.
  composite: _put(x, indices, value, [0], False, accumulate, accumulate)
  inplace: x
  dtypes: {default: all, indices: 'bool, integers'}
  amp: keep
  python: [top, method]
  reference: |
    result = x.copy()
    if accumulate:
        np.add.at(result, tuple(indices), value)
    else:
        result[tuple(indices)] = value
    result
  samples:
    - {x: [3, 2], indices: [{values: [2, 0, 2], dtype: int64}, {values: [1, 0, 1], dtype: int32}], value: [3]}
    - {x: [3, 2], indices: [{values: [2, 0, 2], dtype: int64}], value: [3, 2], accumulate: true}
    - {x: [3, 2], indices: [{values: [1, 0, 1], dtype: bool}], value: [2]}

- op: index_add
  args: (Tensor x, Tensor index, int axis, Tensor value, Scalar alpha = 1)
  doc: Adds `alpha` times each slice of `value` along an axis to the slice of `x` that `index` names.
  composite: |
    assert ndim(index) == 1 and ndim(value) == ndim(x), "needs a vector of indices, and a value with the axes of x"
    wide = compute_dtype(x) if is_float(x) else compute_dtype(value)
    _put(x, [index], value if alpha == 1 else _as(value, wide) * alpha, [axis], False, True, True)
  inplace: x
  dtypes: {default: numbers, index: integers}
  amp: keep
  python: [top, method]
  reference: |
    result = x.copy()
    np.add.at(result, (slice(None),) * (axis % x.ndim) + (index,), alpha * value)
    result
  samples:
    - {x: [3, 2], index: {values: [2, 0, 2]}, axis: 0, value: [3, 2]}
    - {x: [2, 3], index: {values: [1, 1]}, axis: -1, value: [2, 2], alpha: 2}

- op: index_fill
  args: (Tensor x, Tensor index, int axis, Scalar value)
  doc: Replaces the slices of `x` along an axis that `index` names with one number.
  composite: |
    assert ndim(index) <= 1, "the index must be a vector"
    _put(x, [index], full([], value, dtype(x)), [axis])
  inplace: x
  dtypes: {default: all, index: integers}
  amp: keep
  python: [top, method]
  reference: |
    result = x.copy()
    result[(slice(None),) * axis + (index,)] = value
    result
  samples: {x: [2, 3], index: {values: [2, 0]}, axis: 1, value: 1}

- op: scatter
  args: (Tensor x, Tensor index, Tensor updates, bool overwrite = True)
  doc: >-
    Replaces the rows of `x` that `index` names with those of `updates`. Where an index repeats the
    last row wins, or without `overwrite` their sum.
  composite: |
    rows = squeeze(index, 1) if ndim(index) == 2 else index
    assert ndim(rows) <= 1, "the index must be a vector or a column"
    assert shape(updates) == shape(rows) + shape(x)[1:], "updates needs one row of x for each index"
    _put(x, [rows], updates, [0], False, not overwrite)
  inplace: x
  dtypes: {default: all, index: integers}
  amp: keep
  python: [top, method]
  reference: |
    result = x.copy()
    result[index] = updates if overwrite else 0
    if not overwrite:
        np.add.at(result, index, updates)
    result
  samples:
    - {x: [3, 2], index: {values: [2, 0, 2]}, updates: [3, 2]}
    - {x: [3, 2], index: {values: [2, 0, 2]}, updates: [3, 2], overwrite: false}

# ---- Joining and splitting ------------------------------------------------------------------------

- op: concat
  args: (Tensor[] x, int axis = 0)
  doc: Joins tensors along an axis that they have.
  infer: concatenated(x, axis)
  kernel: join
  backward:
    x: split(grad, sizes(x, axis), axis)
  dtypes: all
  python: [top]
  reference: np.concatenate(x, axis)
  samples:
    - {x: [[2, 3], [1, 3], [0, 3]]}
    - {x: [[2, 1], [2, 3]], axis: -1}

- op: stack
  args: (Tensor[] x, int axis = 0)
  doc: Joins tensors of one shape along a new axis.
  infer: stacked(x, axis)
  kernel: join
  backward:
    x: unbind(grad, axis)
  dtypes: all
  python: [top]
  reference: np.stack(x, axis)
  samples:
    - {x: [[2, 3], [2, 3]]}
    - {x: [[2], [2], [2]], axis: -1}

- op: split
  args: (Tensor x, int[] num_or_sections, int axis = 0)
  output: (Tensor[] out)
  doc: >-
    Copies `x` into a number of equal parts, or into parts of the listed sizes, of which one may be
    -1.
  infer: pieces(x, num_or_sections, axis)
  kernel: split
  backward:
    x: concat(grad, axis)
  dtypes: all
  python: [top, method]
  reference: |
    sizes = np.array(num_or_sections)
    rest = x.shape[axis] - sizes.sum() - 1
    np.split(x, np.cumsum(np.where(sizes < 0, rest, sizes))[:-1] if sizes.ndim else sizes, axis)
  samples:
    - {x: [4, 2], num_or_sections: 2}
    - {x: [2, 5], num_or_sections: [1, -1, 0, 2], axis: -1}

- op: chunk
  args: (Tensor x, int chunks, int axis = 0)
  output: (Tensor[] out)
  doc: Copies `x` into a number of equal parts.
  composite: split(x, chunks, axis)
  dtypes: all
  python: [top, method]
  reference: np.split(x, chunks, axis)
  samples: {x: [2, 6], chunks: 3, axis: 1}

- op: unbind
  args: (Tensor input, int axis = 0)
  output: (Tensor[] out)
  doc: Copies out each slice along an axis, without that axis.
  infer: unstacked(input, axis)
  kernel: unstack
  backward:
    input: stack(grad, axis)
  dtypes: all
  python: [top, method]
  reference: '[part[...] for part in np.moveaxis(input, axis, 0)]'
  samples:
    - {input: [2, 3]}
    - {input: [2, 3, 2], axis: -2}

# ---- Reductions -----------------------------------------------------------------------------------

- op: _sum
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: The kernel of `sum`.
  infer: accumulated(x, axis, keepdim)
  kernel: sum
  backward:
    x: _unreduce(grad, shape(x), axis)
  dtypes: all
  reference: np.sum(x, axis, keepdims=keepdim)
  samples:
    - {x: [2, 3, 4]}
    - {x: [2, 3, 4], axis: [0, -1], keepdim: true}
    - {x: [3, 19], axis: 0}
    - {x: [2, 19], axis: 1}
    - {x: [3, 0, 2], axis: 2}
    - {x: [3, 0], axis: 1}

- op: sum
  args: (Tensor x, int[]? axis = None, DType? dtype = None, bool keepdim = False)
  doc: >-
    The sum over the given axes, or over all. Bools and integers give int64. With `dtype`, `x` is
    cast to that first, and the result has it.
  composite: _sum(x, axis, keepdim) if dtype is None else _as(_sum(_as(x, dtype), axis, keepdim), dtype)
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: np.sum(x, axis, dtype, keepdims=keepdim)
  samples:
    - {axis: 1}
    - {dtype: float64, keepdim: true}

- op: _sum_to
  args: (Tensor x, int[] shape)
  doc: Undoes broadcasting by summing.
  infer: summed_to(x, shape)
  kernel: sum_to
  backward:
    x: expand(grad, shape(x))
  reference: x.sum((0, 2)).reshape(shape)
  samples: {x: [2, 3, 4], shape: [3, 1]}

- op: _mean
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: The kernel of `mean`.
  infer: reduced(x, axis, keepdim)
  kernel: mean
  backward:
    x: |
      count = numel(x) / numel(grad) if numel(x) > 0 else 1
      _unreduce(_widen(grad) / count, shape(x), axis)
  reference: np.mean(x, axis, keepdims=keepdim)
  samples:
    - {x: [2, 3, 4]}
    - {x: [2, 3, 4], axis: [0, -1], keepdim: true}
    - {x: [3, 19], axis: 0}
    - {x: [2, 19], axis: 1}
    - {x: [3, 0, 2], axis: 2}
    - {x: [3, 0], axis: 1}

- op: mean
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: The mean over the given axes, or over all. Bools and integers give a float.
  composite: |
    (_mean(x, axis, keepdim) if is_float(x)
     else _as(_mean(cast(x, "float64"), axis, keepdim), dtype(zeros([]))))
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: np.mean(x, axis, keepdims=keepdim)
  samples:
    - {}
    - {axis: -1, keepdim: true}

- op: _prod
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: The kernel of `prod`. Its gradient divides by nothing, so zeros are no special case.
  infer: accumulated(x, axis, keepdim)
  kernel: prod
  backward:
    x: |
      wide = _widen(x)
      nothing = zeros_like(wide)
      others = _recurrence(wide, nothing, 1, axis, False) * _recurrence(wide, nothing, 1, axis, True)
      _unreduce(_widen(grad), shape(x), axis) * others
  dtypes: all
  reference: np.prod(x, axis, keepdims=keepdim)
  samples:
    - {x: [2, 3]}
    - {x: [2, 3, 2], axis: [0, -1], keepdim: true}
    - {x: {shape: [3, 3], values: [1, 2, 3, 2, 0, 3, 0, 2, 0]}, axis: 1}
    - {x: [3, 0], axis: 1}

- op: prod
  args: (Tensor x, int[]? axis = None, bool keepdim = False, DType? dtype = None)
  doc: The product over the given axes, or over all. `dtype` is as in `sum`.
  composite: _prod(x, axis, keepdim) if dtype is None else _as(_prod(_as(x, dtype), axis, keepdim), dtype)
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: np.prod(x, axis, dtype, keepdims=keepdim)
  samples:
    - {axis: 1}
    - {dtype: float64, keepdim: true}

- op: _recurrence
  args: (Tensor factor, Tensor term, float initial, int[]? axis, bool reverse)
  doc: Runs `state = factor * state + term` along the axes, and gives the state before each step.
  infer: pair_along(factor, term, axis)
  kernel: recurrence
  backward:
    factor: _recurrence(factor, grad, 0, axis, not reverse) * out
    term: _recurrence(factor, grad, 0, axis, not reverse)
  reference: |
    states, state = np.empty_like(factor), initial
    for i in range(len(factor))[:: -1 if reverse else 1]:
        states[i], state = state, factor[i] * state + term[i]
    states
  samples:
    - {factor: [4, 2], term: [4, 2], initial: 0.5, axis: 0, reverse: false}
    - {factor: [3], term: [3], initial: 1, axis: null, reverse: true}

- op: max
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: The largest value over the given axes, or over all. NaN wins, and ties share the gradient.
  infer: extremum(x, axis, keepdim)
  kernel: max
  backward:
    x: |
      tied = (x == _unreduce(out, shape(x), axis)) | isnan(x)
      where(tied, _unreduce(_widen(grad) / _sum(tied, axis, keepdim), shape(x), axis), 0)
  dtypes: all
  python: [top, method]
  aliases: [amax]
  reference: np.max(x, axis, keepdims=keepdim)
  samples:
    - {x: [2, 3, 4]}
    - {x: [2, 3, 4], axis: [0, -1], keepdim: true}
    - {x: [3, 19], axis: 0}
    - {x: [2, 19], axis: 1}
    - {x: [3, 0, 2], axis: 2}

- op: min
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: The smallest value over the given axes, or over all. NaN wins, and ties share the gradient.
  infer: extremum(x, axis, keepdim)
  kernel: min
  backward:
    x: |
      tied = (x == _unreduce(out, shape(x), axis)) | isnan(x)
      where(tied, _unreduce(_widen(grad) / _sum(tied, axis, keepdim), shape(x), axis), 0)
  dtypes: all
  python: [top, method]
  aliases: [amin]
  reference: np.min(x, axis, keepdims=keepdim)
  samples:
    - {x: [2, 3, 4]}
    - {x: [2, 3, 4], axis: [0, -1], keepdim: true}
    - {x: [3, 19], axis: 0}
    - {x: [2, 19], axis: 1}
    - {x: [3, 0, 2], axis: 2}

- op: argmax
  args: (Tensor x, int? axis = None, bool keepdim = False, DType dtype = "int64")
  doc: The index of the first largest value along an axis, or in the flattened tensor. NaN wins.
  infer: extremum_index(x, axis, keepdim, dtype)
  kernel: argmax
  backward: none
  dtypes: all
  python: [top, method]
  reference: np.argmax(x, axis, keepdims=keepdim).astype(dtype)
  samples:
    - {x: [3, 4]}
    - {x: [2, 3, 4], axis: 1, keepdim: true, dtype: int32}

- op: argmin
  args: (Tensor x, int? axis = None, bool keepdim = False, DType dtype = "int64")
  doc: The index of the first smallest value along an axis, or in the flattened tensor. NaN wins.
  infer: extremum_index(x, axis, keepdim, dtype)
  kernel: argmin
  backward: none
  dtypes: all
  python: [top, method]
  reference: np.argmin(x, axis, keepdims=keepdim).astype(dtype)
  samples:
    - {x: [3, 4]}
    - {x: [2, 3, 4], axis: 1, keepdim: true, dtype: int32}

- op: any
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: Whether any value over the given axes, or over all, is nonzero.
  composite: _sum(x != 0, axis, keepdim) > 0
  dtypes: all
  python: [top, method]
  reference: np.any(x, axis, keepdims=keepdim)
  samples:
    - {x: {shape: [3, 2], values: [0, 0, 0, 2, 1, 3]}, axis: 1}
    - {x: {values: [0, 1]}, keepdim: true}

- op: all
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: Whether every value over the given axes, or over all, is nonzero.
  composite: _sum(x == 0, axis, keepdim) == 0
  dtypes: all
  python: [top, method]
  reference: np.all(x, axis, keepdims=keepdim)
  samples:
    - {x: {shape: [3, 2], values: [0, 0, 0, 2, 1, 3]}, axis: 1}
    - {x: {values: [0, 1]}, keepdim: true}

- op: var
  args: (Tensor x, int[]? axis = None, bool unbiased = True, bool keepdim = False)
  doc: The variance over the given axes, or over all. `unbiased` divides by one less than the count.
  composite: |
    wide = _widen(x)
    spread = _mean(square(wide - _mean(wide, axis, True)), axis, keepdim)
    count = numel(x) / numel(spread)
    _as(spread * (count / (count - 1)) if unbiased and numel(x) > 0 else spread, dtype(x))
  amp: fp32
  python: [top, method]
  reference: np.var(x, axis, ddof=unbiased, keepdims=keepdim)
  samples:
    - {x: [3, 4]}
    - {x: [2, 3, 2], axis: 1, unbiased: false, keepdim: true}

- op: std
  args: (Tensor x, int[]? axis = None, bool unbiased = True, bool keepdim = False)
  doc: The square root of `var`. Its gradient is 0 where the values are all equal.
  composite: |
    variance = var(_widen(x), axis, unbiased, keepdim)
    _as(_flat_pow(variance, 0.5) if numel(x) > 0 else variance, dtype(x))
  amp: fp32
  python: [top, method]
  reference: np.std(x, axis, ddof=unbiased, keepdims=keepdim)
  samples:
    - {x: [3, 4]}
    - {x: [2, 3, 2], axis: 1, unbiased: false, keepdim: true}

- op: norm
  args: (Tensor x, float? p = None, int[]? axis = None, bool keepdim = False)
  doc: >-
    The `p`-norm of the values over an axis, or over all; by default the Euclidean one, which also
    takes several axes. `p` is positive, or `inf`. Its gradient at 0 is 0.
  composite: |
    power = 2.0 if p is None else p
    assert power > 0, "p must be positive"
    assert p is None or axis is None or len(axis) == 1, "with p, give one axis: matrix norms are not offered"
    wide = _widen(x)
    result = (_sum(abs(wide), axis, keepdim) if power == 1 or numel(x) == 0
              else max(abs(wide), axis, keepdim) if power == inf
              else _scaled_norm(wide, power, axis, keepdim))
    _as(result, dtype(x))
  amp: fp32
  python: [top, method]
  reference: |
    power = 2 if p is None else p
    (np.abs(x).max(axis, keepdims=keepdim) if p == np.inf
     else (np.abs(x) ** power).sum(axis, keepdims=keepdim) ** (1 / power))
  samples:
    - {x: [3, 4]}
    - {x: [2, 3, 2], axis: [0, 2], keepdim: true}
    - {p: 1, axis: 0}
    - {p: 3, axis: -1}
    - {p: inf}

- op: _scaled_norm
  args: (Tensor x, float p, int[]? axis, bool keepdim)
  doc: The norm of values that are divided by the largest first, so that no power overflows.
  composite: |
    top = max(abs(detach(x)), axis, keepdim)
    unit = where((top > 0) & isfinite(top), top, 1)
    unit * _flat_pow(_sum(_size_pow(x / _unreduce(unit, shape(x), axis), p), axis, keepdim), 1 / p)
  dtypes: float32, float64
  reference: (np.abs(x) ** p).sum(axis) ** (1 / p)
  samples: {p: 3, axis: 1, keepdim: false}

- op: _size_pow
  args: (Tensor x, float p)
  doc: '`abs(x) ** p`, with a gradient of 0 at 0. A square keeps its second derivative there.'
  composite: square(x) if p == 2 else _flat_pow(abs(x), p)
  dtypes: float32, float64
  reference: np.abs(x) ** p

- op: _flat_pow
  args: (Tensor x, float p)
  doc: A positive power, with a gradient of 0 at 0, as norms have.
  elementwise: where(x == 0, 0, sqrt(x) if p == 0.5 else x ** p)
  reference: x ** p
  samples:
    - {x: {range: [0.5, 4]}, p: 0.5}
    - {x: {range: [0.5, 2]}, p: 0.75}

# ---- Matrix products ------------------------------------------------------------------------------

- op: _matmul
  args: >-
    (Tensor x, Tensor y, Tensor? bias = None, bool transpose_x = False, bool transpose_y = False)
  doc: The batched product of matrices, plus a bias.
  infer: matrix_product(x, y, bias, transpose_x, transpose_y)
  kernel: matmul
  backward:
    x: |
      (_matmul(y, grad, None, transpose_y, True) if transpose_x
       else _matmul(grad, y, None, False, not transpose_y))
    y: |
      (_matmul(grad, x, None, True, transpose_x) if transpose_y
       else _matmul(x, grad, None, not transpose_x, False))
    bias: grad
  dtypes: numbers
  reference: |
    a = np.swapaxes(x, -1, -2) if transpose_x and x.ndim > 1 else x
    b = np.swapaxes(y, -1, -2) if transpose_y and y.ndim > 1 else y
    a @ b + (0 if bias is None else bias)
  samples:
    - {x: [2, 3], y: [3, 4], bias: [4]}
    - {x: [3, 2], y: [3, 4], transpose_x: true}
    - {x: [2, 3], y: [4, 3], transpose_y: true}
    - {x: [2, 1, 3, 2], y: [3, 2, 3], transpose_x: true, transpose_y: true}
    - {x: [1, 3], y: [3, 2], bias: [1, 2]}
    - {x: [2, 3], y: [3, 1]}
    - {x: [2, 1], y: [1, 3]}
    - {x: [2, 0], y: [0, 3]}

- op: linear
  args: (Tensor x, Tensor weight, Tensor? bias = None)
  doc: '`x @ weight + bias`, for a weight of shape [in, out] and a bias of shape [out].'
  composite: |
    assert ndim(x) > 0 and ndim(weight) == 2, "needs an input with an axis, and a matrix of weights"
    assert shape(x)[-1] == shape(weight)[0], "the input's last axis must match the weight's first"
    assert bias is None or ndim(bias) <= 1, "the bias must be a vector"
    rows = x if ndim(x) == 2 else unsqueeze(x, 0) if ndim(x) == 1 else flatten(x, 0, -2)
    product = _matmul(rows, weight, bias)
    product if ndim(x) == 2 else reshape(product, shape(x)[:-1] + shape(weight)[1:])
  dtypes: numbers
  amp: low
  python: [functional]
  reference: x @ weight + (0 if bias is None else bias)
  samples:
    - {x: [2, 3], weight: [3, 4], bias: [4]}
    - {x: [2, 2, 3], weight: [3, 2]}
    - {x: [3], weight: [3, 2], bias: [2]}

- op: matmul
  args: (Tensor x, Tensor y, bool transpose_x = False, bool transpose_y = False)
  doc: >-
    The matrix product, by NumPy's rules: leading axes broadcast, and a vector is a row on the left
    or a column on the right. The transposes swap the last two axes of a matrix first.
  composite: |
    assert ndim(x) > 0 and ndim(y) > 0, "a 0-d tensor has no matrix product; use multiply"
    a = unsqueeze(x, 0) if ndim(x) == 1 else x
    b = unsqueeze(y, 1) if ndim(y) == 1 else y
    flip_a = transpose_x and ndim(x) > 1
    flip_b = transpose_y and ndim(y) > 1
    # A batch times one matrix is one large product, and so is that matrix's gradient.
    folds = ndim(a) > 2 and ndim(b) == 2 and not flip_a and shape(a)[-1] == shape(b)[flip_b]
    c = linear(a, t(b) if flip_b else b) if folds else _matmul(a, b, None, flip_a, flip_b)
    d = squeeze(c, -2) if ndim(x) == 1 else c
    squeeze(d, -1) if ndim(y) == 1 else d
  inplace: x
  dtypes: numbers
  amp: low
  python: [top, method, __matmul__]
  reference: |
    a = np.swapaxes(x, -1, -2) if transpose_x and x.ndim > 1 else x
    b = np.swapaxes(y, -1, -2) if transpose_y and y.ndim > 1 else y
    a @ b
  samples:
    - {x: [2, 3], y: [3, 2]}
    - {x: [3, 3], y: [3, 3]}
    - {x: [3], y: [3], transpose_x: true}
    - {x: [3], y: [2, 3, 2]}
    - {x: [2, 2, 3], y: [3]}
    - {x: [2, 2, 3], y: [4, 3], transpose_y: true}
    - {x: [2, 3, 2], y: [3, 4], transpose_x: true}

- op: mm
  args: (Tensor input, Tensor mat2)
  doc: The same as `matmul`.
  composite: matmul(input, mat2)
  dtypes: numbers
  amp: low
  python: [top, method]
  reference: input @ mat2
  samples: {input: [2, 3], mat2: [3, 2]}

- op: bmm
  args: (Tensor x, Tensor y)
  doc: The products of two equally long batches of matrices.
  composite: |
    assert ndim(x) == ndim(y) == 3 and shape(x)[0] == shape(y)[0], "needs two equal batches"
    _matmul(x, y)
  dtypes: numbers
  amp: low
  python: [top, method]
  reference: np.einsum('bij,bjk->bik', x, y)
  samples: {x: [2, 2, 3], y: [2, 3, 2]}

- op: dot
  args: (Tensor x, Tensor y)
  doc: The inner product of two vectors, or of the rows of two matrices.
  composite: |
    assert shape(x) == shape(y) and ndim(x) in (1, 2), "needs vectors or matrices of one shape"
    squeeze(_matmul(unsqueeze(x, -2), unsqueeze(y, -1)), [-2, -1])
  dtypes: numbers
  python: [top, method]
  reference: np.einsum('...i,...i->...', x, y)
  samples:
    - {x: [4], y: [4]}
    - {x: [2, 3], y: [2, 3]}

- op: outer
  args: (Tensor x, Tensor y)
  doc: The matrix of all products of an element of `x` and one of `y`.
  composite: unsqueeze(flatten(x), 1) * flatten(y)
  dtypes: numbers
  python: [top, method]
  reference: np.outer(x, y)
  samples: {x: [2], y: [3]}

# ---- Rows and normalisation ----------------------------------------------------------------------

- op: row_sum
  args: (Tensor x, int[]? axis = -1)
  doc: The sum of each row, with the axis kept. A `rowwise` formula fuses it.
  rowwise: builtin
  axis: axis
  backward:
    x: grad
  amp: fp32
  reference: np.sum(x, axis, keepdims=True)
  samples:
    - {}
    - {x: [2, 3, 2], axis: [0, 2]}

- op: row_mean
  args: (Tensor x, int[]? axis = -1)
  doc: The mean of each row, with the axis kept. A `rowwise` formula fuses it.
  rowwise: row_sum(x) / row_length(x)
  axis: axis
  amp: fp32
  reference: np.mean(x, axis, keepdims=True)
  samples:
    - {}
    - {x: [2, 3, 2], axis: [0, 2]}

- op: row_max
  args: (Tensor x, int[]? axis = -1)
  doc: >-
    The largest value of each row, with the axis kept, and `-inf` for an empty row. NaN wins, and ties
    share the gradient. A `rowwise` formula fuses it.
  rowwise: builtin
  axis: axis
  backward:
    x: |
      tied = (x == out) | isnan(x)
      where(tied, grad / row_sum(tied), 0)
  reference: np.max(x * 1.0, axis, keepdims=True, initial=-inf)
  samples:
    - {}
    - {x: [2, 3, 2], axis: [0, 2]}

- op: row_min
  args: (Tensor x, int[]? axis = -1)
  doc: >-
    The smallest value of each row, with the axis kept, and `inf` for an empty row. NaN wins, and ties
    share the gradient. A `rowwise` formula fuses it.
  rowwise: builtin
  axis: axis
  backward:
    x: |
      tied = (x == out) | isnan(x)
      where(tied, grad / row_sum(tied), 0)
  reference: np.min(x * 1.0, axis, keepdims=True, initial=inf)
  samples:
    - {}
    - {x: [2, 3, 2], axis: [0, 2]}

- op: _rms_norm
  args: (Tensor x, Tensor? weight = None, float epsilon = 1e-5)
  doc: The kernel of `rms_norm`, over the last axis.
  rowwise: |
    y = x * rsqrt(row_mean(x * x) + epsilon)
    y if weight is None else y * weight
  reference: |
    y = x / np.sqrt(np.square(x).mean(-1, keepdims=True) + epsilon)
    y if weight is None else weight * y
  samples:
    - {weight: [3]}
    - {x: [2, 2, 5], epsilon: 0.5}

- op: rms_norm
  args: (Tensor input, int[] normalized_shape, Tensor? weight = None, float eps = 1e-5)
  doc: >-
    Divides the last axes, whose sizes are `normalized_shape`, by their root mean square. Then it
    multiplies by `weight`, which has that shape or is flat.
  composite: |
    axes = len(normalized_shape)
    assert axes > 0 and shape(input)[-axes:] == normalized_shape, "input must end in normalized_shape"
    rows = input if axes == 1 else flatten(input, -axes)
    flat = [row_length(rows)]
    assert weight is None or shape(weight) in (flat, normalized_shape), "weight must have normalized_shape"
    (_rms_norm(input, weight, eps) if axes == 1
     else reshape(_rms_norm(rows, None if weight is None else flatten(weight), eps), shape(input)))
  amp: fp32
  python: [functional]
  reference: |
    axes = tuple(range(-len(normalized_shape), 0))
    y = input / np.sqrt(np.square(input).mean(axes, keepdims=True) + eps)
    y if weight is None else y * weight.reshape(normalized_shape)
  samples:
    - {input: [2, 5], normalized_shape: [5], weight: [5]}
    - {input: [2, 2, 3], normalized_shape: [2, 3], weight: [2, 3], eps: 0.5}
    - {input: [2, 2, 3], normalized_shape: [2, 3]}

- op: _layer_norm
  args: (Tensor x, Tensor? weight = None, Tensor? bias = None, float epsilon = 1e-5)
  doc: The kernel of `layer_norm`, over the last axis.
  rowwise: |
    centred = x - row_mean(x)
    y = centred * rsqrt(row_mean(centred * centred) + epsilon)
    scaled = y if weight is None else y * weight
    scaled if bias is None else scaled + bias
  reference: |
    y = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon)
    y * (1 if weight is None else weight) + (0 if bias is None else bias)
  samples:
    - {x: [2, 5], weight: [5], bias: [5], epsilon: 0.5}
    - {x: [2, 5], weight: [5]}
    - {x: [2, 5], bias: [5]}
    - {x: [2, 5]}

- op: layer_norm
  args: >-
    (Tensor x, int[] normalized_shape, Tensor? weight = None, Tensor? bias = None, float epsilon =
    1e-5)
  doc: >-
    Gives the last axes, whose sizes are `normalized_shape`, mean 0 and variance 1. Then it
    multiplies by `weight` and adds `bias`, which have that shape or are flat.
  composite: |
    axes = len(normalized_shape)
    assert axes > 0 and shape(x)[-axes:] == normalized_shape, "x must end in normalized_shape"
    rows = x if axes == 1 else flatten(x, -axes)
    flat = [row_length(rows)]
    assert weight is None or shape(weight) in (flat, normalized_shape), "weight must have normalized_shape"
    assert bias is None or shape(bias) in (flat, normalized_shape), "bias must have normalized_shape"
    (_layer_norm(x, weight, bias, epsilon) if axes == 1
     else reshape(_layer_norm(rows, None if weight is None else flatten(weight),
                              None if bias is None else flatten(bias), epsilon), shape(x)))
  amp: fp32
  python: [functional]
  reference: |
    axes = tuple(range(-len(normalized_shape), 0))
    y = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)
    y = y if weight is None else y * weight.reshape(normalized_shape)
    y if bias is None else y + bias.reshape(normalized_shape)
  samples:
    - {x: [2, 5], normalized_shape: [5], weight: [5], bias: [5]}
    - {x: [2, 2, 3], normalized_shape: [2, 3], weight: [6], bias: [2, 3], epsilon: 0.5}
    - {x: [2, 2, 3], normalized_shape: [2, 3]}

- op: _normalize
  args: (Tensor x, float p = 2.0, int axis = 1, float epsilon = 1e-12)
  doc: The kernel of `normalize`. It divides by the largest value first, so no power overflows.
  rowwise: |
    top = row_max(abs(x))
    unit = detach(where((top > 0) & isfinite(top), top, 1))
    scaled = x / unit
    total = top if p == inf else row_sum(scaled * scaled if p == 2 else where(x == 0, 0, abs(scaled) ** p))
    root = top if p == inf else where(total == 0, 0, sqrt(total) if p == 2 else total ** (1 / p))
    x / maximum(top, epsilon) if p == inf else scaled / maximum(root, epsilon / unit)
  axis: axis
  reference: x / np.maximum(np.linalg.norm(x, p, axis, keepdims=True), epsilon)
  samples:
    - {x: [2, 3, 2]}
    - {p: 1, axis: 0}
    - {p: 3, axis: -1}
    - {p: inf}
    - {epsilon: 10}

- op: normalize
  args: (Tensor x, float p = 2.0, int axis = 1, float epsilon = 1e-12)
  doc: >-
    Divides `x` by its `p`-norm along an axis, or by `epsilon` if that is larger. `p` is positive,
    or `inf`. A tensor of one axis takes the default `axis` too.
  composite: |
    assert p > 0, "p must be positive"
    _normalize(x, p, 0 if ndim(x) == 1 and axis == 1 else axis, epsilon)
  amp: fp32
  python: [functional]
  reference: x / np.maximum(np.linalg.norm(x, p, axis if x.ndim > 1 else 0, keepdims=True), epsilon)
  samples:
    - {}
    - {x: [4], p: 1}

# ---- Softmax and losses ---------------------------------------------------------------------------

- op: _softmax
  args: (Tensor x, int axis = -1)
  doc: The kernel of `softmax`.
  rowwise: |
    terms = exp(x - row_max(x))
    terms / row_sum(terms)
  axis: axis
  backward:
    x: out * (grad - row_sum(grad * out))
  reference: np.exp(x) / np.exp(x).sum(axis, keepdims=True)
  samples:
    - {x: [2, 3]}
    - {x: [2, 19]}
    - {x: [2, 3, 2], axis: 1}

- op: softmax
  args: (Tensor x, int axis = -1, DType? dtype = None)
  doc: '`exp(x)`, scaled to sum to 1 along an axis. With `dtype`, `x` is cast to that first.'
  composite: _softmax(x if dtype is None else _as(x, dtype), axis)
  inplace: x
  amp: fp32
  python: [top, functional, method]
  reference: |
    x = x if dtype is None else x.astype(dtype)
    np.exp(x) / np.exp(x).sum(axis, keepdims=True)
  samples:
    - {}
    - {axis: 0, dtype: float64}

- op: _log_softmax
  args: (Tensor x, int axis = -1)
  doc: The kernel of `log_softmax`.
  rowwise: |
    shifted = x - row_max(x)
    shifted - log(row_sum(exp(shifted)))
  axis: axis
  backward:
    x: |
      total = row_sum(grad)  # A total of 0 cancels the NaN of a masked row.
      grad - where(isnan(out) & (total == 0), 0, exp(out) * total)
  reference: np.log(np.exp(x) / np.exp(x).sum(axis, keepdims=True))
  samples:
    - {x: [2, 3]}
    - {x: [2, 19]}
    - {x: [2, 3, 2], axis: 1}

- op: log_softmax
  args: (Tensor x, int axis = -1, DType? dtype = None)
  doc: The logarithm of `softmax`, without overflow or underflow.
  composite: _log_softmax(x if dtype is None else _as(x, dtype), axis)
  inplace: x
  amp: fp32
  python: [functional]
  reference: |
    x = x if dtype is None else x.astype(dtype)
    np.log(np.exp(x) / np.exp(x).sum(axis, keepdims=True))
  samples:
    - {}
    - {axis: 0, dtype: float64}

- op: logsumexp
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: '`log(sum(exp(x)))` without overflow. A row of `-inf` gives `-inf`, with a gradient of 0.'
  composite: _logsumexp(x, axis) if keepdim else squeeze(_logsumexp(x, axis), axis)
  amp: fp32
  python: [top, method]
  reference: np.log(np.exp(x).sum(axis, keepdims=keepdim))
  samples:
    - {x: [2, 3, 4]}
    - {x: [2, 3, 4], axis: [0, -1], keepdim: true}
    - {x: [3, 19], axis: 0}
    - {x: [2, 19], axis: 1}
    - {x: [3, 0, 2], axis: 2}
    - {x: [3, 0], axis: 1}

- op: _logsumexp
  args: (Tensor x, int[]? axis = None)
  doc: The kernel of `logsumexp`. Infinite elements share the gradient.
  rowwise: |
    peak = detach(row_max(x))
    shift = where(isinf(peak), 0, peak)
    shift + log(row_sum(exp(x - shift)))
  axis: axis
  backward:
    x: |
      terms = where(isinf(peak), x == inf, exp(x - shift))
      total = row_sum(terms)
      terms * (grad / where(total == 0, 1, total))
  reference: np.log(np.exp(x).sum(axis, keepdims=True))
  samples: {x: [2, 3, 2], axis: [0, 2]}

- op: _pick
  args: (Tensor x, Tensor label, int axis, int ignore_index)
  doc: The element that each label names along the axis, or 0 for an ignored label.
  infer: picked(x, label, axis)
  kernel: pick
  backward:
    x: _place(grad, label, shape(x), axis, ignore_index)
  dtypes: {label: integers}
  reference: np.where(label == ignore_index, 0, np.take_along_axis(x, label, axis))
  samples:
    - {x: [3, 4], label: {shape: [3, 1], values: [2, 1, 0]}, axis: 1, ignore_index: 1}
    - {x: [3, 2], label: {shape: [1, 2], values: [2, 1]}, axis: 0, ignore_index: -100}

- op: _place
  args: (Tensor values, Tensor label, int[] shape, int axis, int ignore_index)
  doc: Zeros, with each value at the place that its label names.
  infer: placed(values, label, shape, axis)
  kernel: place
  backward:
    values: _pick(grad, label, axis, ignore_index)
  dtypes: {label: integers}
  reference: np.where((label == np.arange(shape[axis])) & (label != ignore_index), values, 0)
  samples: {values: [3, 1], label: {shape: [3, 1], values: [2, 1, 0]}, shape: [3, 4], axis: 1, ignore_index: 1}

- op: _reduce_loss
  args: (Tensor losses, str reduction, Tensor? weights = None)
  doc: Applies a loss's `reduction`. A mean divides by the sum of the weights, and is 0 if that is.
  composite: |
    assert reduction in ("mean", "sum", "none"), "reduction must be 'mean', 'sum' or 'none'"
    (losses if reduction == "none"
     else _sum(losses) if reduction == "sum"
     else _mean(losses) if weights is None
     else _share(_sum(losses), _sum(weights)))
  dtypes: {weights: all}
  reference: |
    count = losses.size if weights is None else weights.sum()
    {'none': losses, 'sum': losses.sum(), 'mean': losses.sum() / count}[reduction]
  samples:
    - {reduction: mean}
    - {reduction: sum}
    - {reduction: none}
    - {reduction: mean, weights: {range: [1, 2]}}

- op: _share
  args: (Tensor total, Tensor count)
  doc: '`total / count`, and 0 for a count of 0.'
  elementwise: where(count == 0, 0, total / count)
  reference: total / count
  samples: {count: {range: [1, 3]}}

- op: mse_loss
  args: (Tensor input, Tensor label, str reduction = "mean")
  doc: The squared difference, reduced by 'mean', 'sum' or 'none'.
  composite: |
    loss = _reduce_loss(square(_widen(input) - _as(label, compute_dtype(label))), reduction)
    _as(loss, dtype(input)) if dtype(label) == dtype(input) or not is_float(label) else loss
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: |
    losses = np.square(input - label)
    {'none': losses, 'sum': losses.sum(), 'mean': np.mean(losses)}[reduction]
  samples:
    - {}
    - {reduction: sum}
    - {reduction: none}

- op: l1_loss
  args: (Tensor input, Tensor label, str reduction = "mean")
  doc: The absolute difference, reduced by 'mean', 'sum' or 'none'.
  composite: |
    loss = _reduce_loss(abs(_widen(input) - _as(label, compute_dtype(label))), reduction)
    _as(loss, dtype(input)) if dtype(label) == dtype(input) or not is_float(label) else loss
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: |
    losses = np.abs(input - label)
    {'none': losses, 'sum': losses.sum(), 'mean': np.mean(losses)}[reduction]
  samples:
    - {}
    - {reduction: sum}
    - {reduction: none}

- op: _log_of_used
  args: (Tensor x)
  doc: The logarithm, whose gradient at 0 is 0 if nothing used the result.
  elementwise: log(x)
  backward:
    x: where((x == 0) & (grad == 0), 0, grad / x)
  reference: np.log(x)
  samples: {x: {range: [0.5, 2]}}

- op: _weigh
  args: (Tensor weight, Tensor x)
  doc: '`weight * x`, where a weight of 0 cancels an infinity.'
  elementwise: where((weight == 0) & isinf(x), 0, weight * x)
  reference: weight * x

- op: _per_class
  args: (Tensor weight, Tensor x, int axis)
  doc: A view that repeats one weight for each class to the shape of `x`.
  composite: |
    assert shape(weight) == [shape(x)[axis]], "needs one weight for each class"
    moveaxis(expand(_widen(weight), shape(moveaxis(x, axis, -1))), -1, axis)
  reference: np.broadcast_to(weight[:, None], x.shape)
  samples: {weight: [2], x: [2, 3], axis: 0}

- op: _expected
  args: (Tensor x, Tensor label, int axis, int ignore_index, float smoothing)
  doc: The value of `x` at each label, mixed with its mean over the classes by `smoothing`.
  composite: |
    at_label = _pick(x, label, axis, ignore_index)
    (at_label if smoothing == 0
     else where(label == ignore_index, 0, (1 - smoothing) * at_label + smoothing * _mean(x, axis, True)))
  dtypes: {default: 'float32, float64', label: integers}
  reference: |
    mixed = (1 - smoothing) * np.take_along_axis(x, label, axis) + smoothing * x.mean(axis)[:, None]
    np.where(label == ignore_index, 0, mixed)
  samples: {x: [3, 4], label: {shape: [3, 1], values: [2, 1, 0]}, axis: 1, ignore_index: 1, smoothing: 0.25}

- op: _label_loss
  args: >-
    (Tensor log_p, Tensor label, Tensor? weight, int ignore_index, str reduction, int axis, float
    smoothing)
  doc: The negative log likelihood of class labels.
  composite: |
    column = label if ndim(label) == ndim(log_p) else unsqueeze(label, axis)
    plain = 0 - _expected(log_p, column, axis, ignore_index, smoothing)
    weights = (column != ignore_index if weight is None
               else _expected(_per_class(weight, log_p, axis), column, axis, ignore_index, smoothing))
    losses = plain if weight is None else _weigh(weights, plain)
    drops_axis = reduction == "none" and ndim(label) < ndim(log_p)
    _reduce_loss(squeeze(losses, axis) if drops_axis else losses, reduction, weights)
  dtypes: {default: 'float32, float64', label: integers, weight: floats}
  reference: -np.take_along_axis(log_p, label, axis).sum() / max(label.size, 1)
  samples: {log_p: [3, 4], label: {shape: [3, 1], values: [2, 1, 0]}, weight: null,
            ignore_index: -100, reduction: mean, axis: 1, smoothing: 0}

- op: _soft_label_loss
  args: (Tensor log_p, Tensor label, Tensor? weight, str reduction, int axis, float smoothing)
  doc: The cross-entropy with a distribution over the classes.
  composite: |
    assert shape(label) == shape(log_p) and is_float(label), "soft labels are floats shaped like the input"
    given = _widen(label)
    target = given if smoothing == 0 else (1 - smoothing) * given + smoothing / shape(label)[axis]
    plain = 0 - _sum(_weigh(target, log_p), axis, True)
    weights = None if weight is None else _sum(target * _per_class(weight, log_p, axis), axis, True)
    _reduce_loss(plain if weights is None else _weigh(weights, plain), reduction, weights)
  dtypes: {default: 'float32, float64', label: all, weight: floats}
  reference: -(label * log_p).sum(axis).mean()
  samples: {weight: null, reduction: mean, axis: 1, smoothing: 0}

- op: cross_entropy
  args: >-
    (Tensor input, Tensor label, Tensor? weight = None, int ignore_index = -100, str reduction =
    "mean", bool soft_label = False, int axis = -1, bool use_softmax = True, float label_smoothing
    = 0.0)
  doc: >-
    The cross-entropy of logits (or, without `use_softmax`, probabilities) with labels. These are
    class indices, with or without an axis of size 1 for the classes, or with `soft_label`
    distributions. `weight` has one value for each class. A mean leaves out ignored labels, divides
    by the sum of the weights, and is 0 if every label is ignored.
  composite: |
    assert ndim(input) > 0, "the input needs an axis of classes"
    assert 0 <= label_smoothing <= 1, "label_smoothing must be from 0 to 1"
    assert soft_label or not is_float(label), "labels are class indices, unless soft_label=True"
    log_p = _log_softmax(_widen(input), axis) if use_softmax else _log_of_used(_widen(input))
    loss = (_soft_label_loss(log_p, label, weight, reduction, axis, label_smoothing) if soft_label
            else _label_loss(log_p, label, weight, ignore_index, reduction, axis, label_smoothing))
    _as(loss, dtype(input))
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: |
    x = np.moveaxis(input, axis, -1)
    log_p = x - np.log(np.exp(x).sum(-1, keepdims=True)) if use_softmax else np.log(x)
    index = label if soft_label else label.reshape(*x.shape[:-1], 1)
    target = np.moveaxis(label, axis, -1) if soft_label else index == np.arange(x.shape[-1])
    target = (1 - label_smoothing) * target + label_smoothing / x.shape[-1]
    counted = np.ones(x.shape[:-1]) if soft_label else index[..., 0] != ignore_index
    shares = counted * (1 if weight is None else target @ weight)
    losses = -(target * log_p).sum(-1) * shares
    mean = losses.sum() / shares.sum() if shares.sum() or soft_label else 0.0
    {'none': losses, 'sum': losses.sum(), 'mean': mean}[reduction]
  samples:
    - {input: [3, 4], label: {values: [2, 1, 0], dtype: int64}}
    - {input: [3, 4], label: {values: [2, 1, 0], dtype: int64}, ignore_index: 1, reduction: none}
    - {input: [3, 3], label: {values: [2, 1, 0], dtype: int64}, weight: {shape: [3], range: [1, 2]},
       ignore_index: 0, label_smoothing: 0.25}
    - {input: {shape: [4, 3], range: [0.2, 1]}, label: {values: [2, 1, 0], dtype: int64}, axis: 0,
       use_softmax: false, reduction: sum}
    - {input: [2, 3], label: {range: [0.1, 1]}, soft_label: true}
    - {input: [2, 3], label: {range: [0.1, 1]}, weight: {shape: [3], range: [1, 2]},
       soft_label: true, label_smoothing: 0.25}

- op: nll_loss
  args: >-
    (Tensor input, Tensor label, Tensor? weight = None, int ignore_index = -100, str reduction =
    "mean")
  doc: As `cross_entropy`, for an input of log-probabilities with the classes on axis 1.
  composite: |
    assert ndim(input) > 1, "the input needs a batch axis and an axis of classes"
    _as(_label_loss(_widen(input), label, weight, ignore_index, reduction, 1, 0), dtype(input))
  dtypes: {label: integers}
  amp: fp32
  python: [functional]
  reference: -input[np.arange(len(label)), label].sum()
  samples: {input: [3, 4], label: {values: [2, 1, 0]}, reduction: sum}

# ---- Creation -------------------------------------------------------------------------------------

- op: full
  args: (int[] shape, Scalar fill_value, DType? dtype = None)
  doc: 'A tensor of one value: bool for a bool, and else of the default float dtype.'
  infer: created_full(shape, fill_value, dtype)
  kernel: full
  python: [top]
  reference: np.full(shape, fill_value, dtype or np.float32)
  samples:
    - {shape: [2, 3], fill_value: 7}
    - {shape: [], fill_value: -2.5, dtype: int8}
    - {shape: [0, 2], fill_value: 1.5, dtype: float64}

- op: full_like
  args: (Tensor x, Scalar fill_value, DType? dtype = None)
  doc: A tensor of one value, with the shape and by default the dtype of `x`.
  composite: full(shape(x), fill_value, dtype(x) if dtype is None else dtype)
  dtypes: all
  python: [top]
  reference: np.full_like(x, fill_value, dtype)
  samples:
    - {}
    - {dtype: int32}

- op: zeros
  args: (int[] shape, DType? dtype = None)
  doc: A tensor of zeros.
  composite: full(shape, 0, dtype)
  python: [top]
  reference: np.zeros(shape, dtype or np.float32)
  samples:
    - {shape: [2, 3]}
    - {shape: 4, dtype: bool}

- op: zeros_like
  args: (Tensor x, DType? dtype = None)
  doc: A tensor of zeros, with the shape and by default the dtype of `x`.
  composite: full_like(x, 0, dtype)
  dtypes: all
  python: [top]
  reference: np.zeros_like(x, dtype)
  samples:
    - {}
    - {dtype: int32}

- op: ones
  args: (int[] shape, DType? dtype = None)
  doc: A tensor of ones.
  composite: full(shape, 1, dtype)
  python: [top]
  reference: np.ones(shape, dtype or np.float32)
  samples:
    - {shape: [2, 3]}
    - {shape: 4, dtype: bool}

- op: ones_like
  args: (Tensor x, DType? dtype = None)
  doc: A tensor of ones, with the shape and by default the dtype of `x`.
  composite: full_like(x, 1, dtype)
  dtypes: all
  python: [top]
  reference: np.ones_like(x, dtype)
  samples:
    - {}
    - {dtype: int32}

- op: empty
  args: (int[] shape, DType? dtype = None)
  doc: A tensor to be filled in. Do not rely on its values.
  composite: zeros(shape, dtype)
  python: [top]
  reference: none

- op: empty_like
  args: (Tensor x, DType? dtype = None)
  doc: As `empty`, with the shape and by default the dtype of `x`.
  composite: zeros_like(x, dtype)
  dtypes: all
  python: [top]
  reference: none

- op: _arange
  args: (Scalar start, Scalar end, Scalar step, DType? dtype)
  doc: The kernel of `arange`.
  infer: range(start, end, step, dtype)
  kernel: arange
  reference: np.arange(start, end, step, dtype)
  samples:
    - {start: 7, end: -3, step: -2, dtype: int16}
    - {start: 3, end: 1, step: 1, dtype: float64}

- op: arange
  args: (Scalar start = 0, Scalar? end = None, Scalar step = 1, DType? dtype = None)
  doc: >-
    Evenly spaced values from `start` up to but without `end`, or from 0 if given one number.
    Integers give int64.
  composite: _arange(0, start, step, dtype) if end is None else _arange(start, end, step, dtype)
  python: [top]
  reference: |
    values = np.arange(start) if end is None else np.arange(start, end, step)
    values.astype(np.float32 if values.dtype == float else np.int64)
  samples:
    - {start: 5}
    - {start: 0.5, end: 2, step: 0.25}

- op: linspace
  args: (float start, float stop, int num, DType? dtype = None)
  doc: '`num` evenly spaced values from `start` to `stop`, with both ends.'
  infer: created([num], dtype)
  kernel: linspace
  python: [top]
  reference: np.linspace(start, stop, num, dtype=dtype or np.float32)
  samples:
    - {start: -1, stop: 2, num: 7}
    - {start: 3, stop: 4, num: 1, dtype: float64}

- op: eye
  args: (int num_rows, int? num_columns = None, DType? dtype = None)
  doc: A matrix with ones on the diagonal and zeros elsewhere.
  composite: |
    columns = num_rows if num_columns is None else num_columns
    assert num_rows >= 0 and columns >= 0, "sizes must not be negative"
    diagonal = unsqueeze(arange(num_rows), 1) == arange(columns)
    diagonal * 1.0 if dtype is None else cast(diagonal, dtype)
  python: [top]
  reference: np.eye(num_rows, num_columns, dtype=dtype or np.float32)
  samples:
    - {num_rows: 3}
    - {num_rows: 2, num_columns: 4, dtype: int64}

# ---- Random numbers -------------------------------------------------------------------------------

- op: uniform
  args: (int[] shape, DType? dtype = None, float min = 0.0, float max = 1.0, int seed = 0)
  doc: >-
    Uniform random floats from `min` up to but without `max`. A `seed` other than 0 gives the same
    values each time, and leaves the global stream alone.
  infer: created_uniform(shape, dtype, min, max)
  kernel: uniform
  python: [top]
  reference: none

- op: rand
  args: (int[] shape, DType? dtype = None)
  doc: Uniform random floats from 0 up to but without 1.
  composite: uniform(shape, dtype)
  python: [top]
  reference: none

- op: _gaussian
  args: (int[] shape, float mean, float std, DType? dtype)
  doc: Normal random floats.
  infer: created_float(shape, dtype)
  kernel: gaussian
  reference: none

- op: randn
  args: (int[] shape, DType? dtype = None)
  doc: Standard normal random floats.
  composite: _gaussian(shape, 0, 1, dtype)
  python: [top]
  aliases: [standard_normal]
  reference: none

- op: normal
  args: (float mean = 0.0, float std = 1.0, int[]? shape = None)
  doc: Normal random floats of the default dtype.
  composite: |
    assert shape is not None and std >= 0, "needs a shape, and a std that is not negative"
    _gaussian(shape, mean, std, None)
  python: [top]
  reference: none
  samples: {shape: [2, 3]}

- op: _randint
  args: (int low, int high, int[] shape, DType? dtype)
  doc: The kernel of `randint`.
  infer: created_integers(shape, dtype, low, high)
  kernel: randint
  reference: none
  samples: {low: -2, high: 5}

- op: randint
  args: (int low = 0, int? high = None, int[] shape = [1], DType? dtype = None)
  doc: Uniform random integers from `low` up to but without `high`, or from 0 if given one number.
  composite: |
    assert low > 0 if high is None else high > low, "the range is empty"
    _randint(0, low, shape, dtype) if high is None else _randint(low, high, shape, dtype)
  python: [top]
  reference: none
  samples: {low: 5}

- op: randperm
  args: (int n, DType dtype = "int64")
  doc: The integers from 0 to `n - 1` in random order.
  infer: created_integers([n], dtype, 0, n)
  kernel: randperm
  python: [top]
  reference: none

- op: bernoulli
  args: (Tensor x)
  doc: 1 with the probability that `x` gives, and else 0. Above 1 counts as 1, and NaN as 0.
  composite: cast(rand(shape(x), compute_dtype(x)) < _widen(x), dtype(x))
  python: [top, method]
  reference: none

- op: fill_uniform
  args: (Tensor x, float min = 0.0, float max = 1.0, int seed = 0)
  doc: Replaces the values of `x` with those of `uniform`.
  composite: uniform(shape(x), dtype(x), min, max, seed)
  inplace: x
  python: [method, inplace_only]
  aliases: [uniform]
  reference: none

- op: fill_normal
  args: (Tensor x, float mean = 0.0, float std = 1.0)
  doc: Replaces the values of `x` with normal random ones.
  composite: |
    assert std >= 0, "std must not be negative"
    _gaussian(shape(x), mean, std, dtype(x))
  inplace: x
  python: [top, method, inplace_only]
  aliases: [normal]
  reference: none

- op: fill_bernoulli
  args: (Tensor x, float p = 0.5)
  doc: Replaces each value of `x` with 1 with the probability `p`, and else with 0.
  composite: |
    assert 0 <= p <= 1, "p must be from 0 to 1"
    cast(rand(shape(x), "float64") < p, dtype(x))
  inplace: x
  dtypes: all
  python: [top, method, inplace_only]
  aliases: [bernoulli]
  reference: none

# ---- Optimizer updates ----------------------------------------------------------------------------

- op: _sgd
  args: (Tensor param, Tensor gradient, float learning_rate, float weight_decay)
  doc: One step of gradient descent.
  elementwise: param - learning_rate * (gradient if weight_decay == 0 else gradient + weight_decay * param)
  backward: none
  inplace: param
  reference: (1 - learning_rate * weight_decay) * param - learning_rate * gradient
  samples:
    - {learning_rate: 0.25, weight_decay: 0}
    - {learning_rate: 0.25, weight_decay: 0.5}

- op: _adam
  args: >-
    (Tensor param, Tensor gradient, Tensor moment1, Tensor moment2, int step, float learning_rate,
    float beta1, float beta2, float epsilon, float weight_decay)
  output: (Tensor param_out, Tensor moment1_out, Tensor moment2_out)
  doc: Step number `step` of Adam, counted from 1.
  elementwise: |
    g = gradient if weight_decay == 0 else gradient + weight_decay * param
    m = beta1 * moment1 + (1 - beta1) * g
    v = beta2 * moment2 + (1 - beta2) * g * g
    correction = (1 - beta2 ** step) ** 0.5
    rate = learning_rate * correction / (1 - beta1 ** step)
    param - rate * m / (sqrt(v) + epsilon * correction), m, v
  backward: none
  inplace: [param, moment1, moment2]
  reference: |
    g = gradient + weight_decay * param
    m, v = beta1 * moment1 + (1 - beta1) * g, beta2 * moment2 + (1 - beta2) * g**2
    m_hat, v_hat = m / (1 - beta1**step), v / (1 - beta2**step)
    param - learning_rate * m_hat / (np.sqrt(v_hat) + epsilon), m, v
  samples:
    - {moment2: {range: [0.5, 2]}, step: 3, learning_rate: 0.5, beta1: 0.9, beta2: 0.99,
       epsilon: 0.01, weight_decay: 0}
    - {moment2: {range: [0.5, 2]}, step: 1, weight_decay: 0.5}
