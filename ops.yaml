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
  called_from: runtime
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
  called_from: composites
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
  called_from: runtime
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
    y: where(((x == 0) & (y >= 0)) | ((x == inf) & (y < 0)), 0, grad * out * log(x))
  overflows: true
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
  shard: elementwise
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
  called_from: runtime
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

- op: add_n
  args: (Tensor[] inputs)
  doc: The sum of some tensors of one shape.
  composite: |
    all_of = stack(inputs)
    _as_dtype(_sum(all_of, 0), dtype(all_of))
  dtypes: numbers
  reference: np.sum(inputs, 0)

- op: _nan_to_num
  args: (Tensor x, float not_a_number, float high, float low)
  doc: The kernel of `nan_to_num`.
  elementwise: where(isnan(x), not_a_number, where(x == inf, high, where(x == -inf, low, x)))
  reference: np.nan_to_num(x, nan=not_a_number, posinf=high, neginf=low)
  samples: {x: {values: [1.5, inf, -inf, nan]}, not_a_number: 2, high: 3, low: -4}

- op: nan_to_num
  args: (Tensor x, float nan = 0.0, float? posinf = None, float? neginf = None)
  doc: Replaces NaN and the infinities, the latter by default with the dtype's finite extremes.
  composite: |
    top = largest(x)
    _nan_to_num(x, nan, top if posinf is None else posinf, -top if neginf is None else neginf)
  inplace: x
  shard: elementwise
  python: [top, method]
  reference: np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
  samples: {x: {values: [1.5, inf, -inf, nan]}, nan: 2, posinf: 3, neginf: -4}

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
  overflows: true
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
  overflows: true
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
      where((radius == 0) | ((radius == inf) & ~isnan(x + y)), 0, grad * (y / radius) / radius)
    y: |
      radius = hypot(x, y)
      where((radius == 0) | ((radius == inf) & ~isnan(x + y)), 0, -grad * (x / radius) / radius)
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
  overflows: true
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
  overflows: true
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

- op: erfinv
  args: (Tensor x)
  doc: The inverse of the error function.
  elementwise: |
    size = abs(x)
    lower = log1p(-size) + log1p(size)
    middle = 2 / (pi * 0.147) + lower / 2
    guess = sqrt(maximum(sqrt(middle * middle - lower / 0.147) - middle, 0))  # Winitzki's, to 0.2%.
    root = _erfinv_step(_erfinv_step(_erfinv_step(guess, size), size), size)
    sign(x) * where(size == 1, inf, root)
  backward:
    x: grad * (pi ** 0.5 / 2) * exp(out * out)
  inplace: x
  python: [top, method]
  reference: |
    import statistics
    np.vectorize(statistics.NormalDist().inv_cdf, otypes=[float])((x + 1) / 2) / math.sqrt(2)
  samples: {x: {range: [-0.9, 0.9]}}

- op: _erfinv_step
  args: (Tensor y, Tensor x)
  doc: One step of Halley's method toward the `y` whose `erf` is `x`.
  elementwise: |
    excess = where(x < 0.5, erf(y) - x, (1 - x) - erfc(y))
    y - excess / (2 / pi ** 0.5 * exp(-y * y) + y * excess)
  backward: none
  samples: {y: {range: [0.4, 0.6]}, x: {range: [0.4, 0.6]}}

- op: logit
  args: (Tensor x, float? eps = None)
  doc: '`log(x / (1 - x))`. With `eps`, `x` is first kept that far from 0 and 1.'
  elementwise: |
    p = x if eps is None else clip(x, eps, 1 - eps)
    log(p) - log1p(-p)
  inplace: x
  amp: fp32
  python: [top, method]
  reference: |
    p = x if eps is None else np.clip(x, eps, 1 - eps)
    np.log(p / (1 - p))
  samples:
    - {x: {range: [0.1, 0.9]}}
    - {x: {range: [0.1, 0.9]}, eps: 0.27}

- op: logaddexp
  args: (Tensor x, Tensor y)
  doc: '`log(exp(x) + exp(y))` without overflow.'
  elementwise: |
    gap = where(isinf(x) & (x == y), 0, x - y)
    maximum(x, y) + log1p(exp(-abs(gap)))
  backward:
    x: grad * sigmoid(gap)
    y: grad * sigmoid(-gap)
  dtypes: all -> float
  amp: fp32
  python: [top, method]
  reference: np.logaddexp(x, y)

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
  shard: elementwise
  python: [top, method, __invert__]
  reference: np.invert(x)

- op: isnan
  args: (Tensor x)
  doc: Whether `x` is NaN.
  elementwise: x != x
  dtypes: all -> bool
  python: [top, method]
  called_from: runtime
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

- op: hardshrink
  args: (Tensor x, float threshold = 0.5)
  doc: 0 where `abs(x)` is at most `threshold`, and `x` elsewhere.
  elementwise: where(abs(x) <= threshold, 0, x)
  python: [functional]
  reference: x * (np.abs(x) > threshold)

- op: softshrink
  args: (Tensor x, float threshold = 0.5)
  doc: Moves `x` toward 0 by `threshold`, and no further.
  elementwise: where(abs(x) <= threshold, 0, x - sign(x) * threshold)
  python: [functional]
  reference: np.sign(x) * np.maximum(np.abs(x) - threshold, 0)

- op: thresholded_relu
  args: (Tensor x, float threshold = 1.0, float value = 0.0)
  doc: '`value` where `x` is at most `threshold`, and `x` elsewhere.'
  elementwise: where(x <= threshold, value, x)
  inplace: x
  python: [functional]
  reference: np.where(x > threshold, x, value)
  samples: {threshold: 0.3, value: -1}

- op: prelu
  args: (Tensor x, Tensor weight, str data_format = "NCHW")
  doc: As `leaky_relu`, with a slope that is learned. There is one, or one for each channel.
  composite: |
    wide = _widen(x)
    slope = reshape(_widen(weight), []) if numel(weight) == 1 else _per_channel(weight, x, data_format)
    _as_dtype(where(wide > 0, wide, slope * wide), dtype(x))
  python: [functional]
  reference: np.where(x > 0, x, x * (weight.reshape(()) if weight.size == 1 else weight[:, None]))
  samples:
    - {x: [2, 3, 2], weight: [3]}
    - {x: [4], weight: [1]}

- op: glu
  args: (Tensor x, int axis = -1)
  doc: The first half of `x` along an axis, times the sigmoid of the second.
  composite: |
    assert ndim(x) > 0 and shape(x)[axis_of(x, axis)] % 2 == 0, "the axis must have an even size"
    half = shape(x)[axis] // 2
    wide = _widen(x)
    _as_dtype(narrow(wide, axis, 0, half) * sigmoid(narrow(wide, axis, half, half)), dtype(x))
  python: [functional]
  reference: |
    first, second = np.split(x, 2, axis)
    first / (1 + np.exp(-second))
  samples:
    - {x: [3, 4]}
    - {x: [2, 3], axis: 0}

- op: _lstm_gates
  args: (Tensor i, Tensor f, Tensor g, Tensor o, Tensor c)
  output: (Tensor hidden, Tensor cell)
  doc: One step of an LSTM, from the gates before their activations.
  elementwise: |
    kept = sigmoid(f) * c + sigmoid(i) * tanh(g)
    sigmoid(o) * tanh(kept), kept
  called_from: python
  reference: |
    kept = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
    np.broadcast_arrays(np.tanh(kept) / (1 + np.exp(-o)), kept)

- op: _gru_gates
  args: (Tensor xr, Tensor xz, Tensor xc, Tensor hr, Tensor hz, Tensor hc, Tensor h)
  doc: One step of a GRU, from what the input and the state give to each gate.
  elementwise: |
    candidate = tanh(xc + sigmoid(xr + hr) * hc)
    candidate + sigmoid(xz + hz) * (h - candidate)
  called_from: python
  reference: |
    reset, update = 1 / (1 + np.exp(-(xr + hr))), 1 / (1 + np.exp(-(xz + hz)))
    update * h + (1 - update) * np.tanh(xc + reset * hc)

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
  shard: elementwise
  python: [top, method]
  aliases: [clone]
  called_from: [runtime, composites]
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
  shard: elementwise
  python: [top, method]
  aliases: [astype]
  called_from: runtime
  reference: np.asarray(x).astype(dtype)
  samples:
    - {dtype: float64}
    - {dtype: int32}
    - {dtype: bool}

- op: _as_dtype
  args: (Tensor x, DType dtype)
  doc: '`x` itself if it has the dtype, and else a cast.'
  composite: x if dtype(x) == dtype else cast(x, dtype)
  dtypes: all
  called_from: composites
  reference: np.asarray(x).astype(dtype)

- op: _widen
  args: (Tensor x)
  doc: A narrow float as float32, so that a chain of ops rounds only once. An integer as int64.
  composite: _as_dtype(x, compute_dtype(x))
  dtypes: numbers
  called_from: composites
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
  shard: elementwise
  python: [method, inplace_only]
  called_from: [runtime, bindings]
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
  shard: elementwise
  python: [method, inplace_only]
  called_from: [runtime, bindings]
  reference: np.full_like(x, value)

- op: zero
  args: (Tensor x)
  doc: Replaces every value of `x` with zero.
  composite: fill(x, 0)
  inplace: x
  dtypes: all
  shard: elementwise
  python: [method, inplace_only]
  reference: np.zeros_like(x)

# ---- Views ----------------------------------------------------------------------------------------

- op: detach
  args: (Tensor x)
  doc: The same memory and version counter, with no history.
  view: identity(x)
  backward: none
  dtypes: all
  shard: elementwise
  python: [method]
  called_from: bindings
  reference: x

- op: reshape
  args: (Tensor x, int[] shape)
  doc: >-
    The same values in another shape: a view where the strides allow, and else a copy. One size may
    be -1, which is worked out, and a 0 keeps the size that `x` has on that axis.
  view: reshape(x, shape)
  dtypes: all
  python: [top, method]
  called_from: [composites, bindings]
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
  called_from: composites
  reference: x.transpose(perm)
  samples:
    - {x: [2, 3, 4], perm: [2, 0, -2]}
    - {x: [], perm: []}

- op: _reverse_axes
  args: (Tensor x)
  doc: 'A view with the axes in reverse order: `x.T`.'
  view: reverse_axes(x)
  dtypes: all
  called_from: bindings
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
  called_from: runtime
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
  called_from: composites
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
  called_from: [runtime, bindings]
  reference: x[-1, None, ..., 3:0:-2]
  samples: {x: [2, 3, 4], items: [0, -1, 2, 3, 1, 3, 0, -2]}

- op: _strided
  args: (Tensor x, int[] shape, int[] strides, int offset)
  doc: The part of a gradient that belongs to a view.
  view: strided(x, shape, strides, offset)
  dtypes: all
  called_from: runtime
  reference: x.ravel()[offset + np.tensordot(strides, np.indices(shape), 1)]
  samples: {x: [3, 4], shape: [2, 3], strides: [-1, 4], offset: 2}

- op: _expand_reduced
  args: (Tensor x, int[] shape, int[]? axis)
  doc: Repeats the result of a reduction back to the shape of its input.
  view: expand_reduced(x, shape, axis)
  dtypes: all
  reference: np.broadcast_to(np.expand_dims(x, axis), shape)
  samples: {x: [2, 4], shape: [2, 3, 4], axis: [1]}

- op: contiguous
  args: (Tensor x)
  doc: A view if `x` is dense and row-major, and else a copy that is.
  view: contiguous(x)
  dtypes: all
  shard: elementwise
  python: [method]
  reference: x

- op: swapaxes
  args: (Tensor x, int axis0, int axis1)
  doc: A view with two axes swapped.
  composite: |
    a = axis_of(x, axis0)
    b = axis_of(x, axis1)
    transpose(x, [b if i == a else a if i == b else i for i in range(ndim(x))])
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.swapaxes(x, axis0, axis1)
  samples: {x: [2, 3, 4], axis0: 0, axis1: -1}

- op: unflatten
  args: (Tensor x, int axis, int[] shape)
  doc: Splits one axis into several of these sizes, of which one may be -1.
  composite: |
    at = axis_of(x, axis)
    reshape(x, shape(x)[:at] + shape + shape(x)[at + 1:])
  dtypes: all
  amp: keep
  python: [top, method]
  reference: x.reshape(*x.shape[:axis], *shape, *x.shape[axis + 1:])
  samples: {x: [2, 6, 2], axis: 1, shape: [2, -1]}

- op: strided_slice
  args: (Tensor x, int[] axes, int[] starts, int[] ends, int[] strides)
  doc: A view with Python's slice `start:end:stride` on each of the axes.
  view: sliced(x, axes, starts, ends, strides)
  dtypes: all
  python: [top, method]
  reference: x[-1:0:-2, :, 1:9]
  samples: {x: [4, 2, 3], axes: [-1, 0], starts: [1, -1], ends: [9, 0], strides: [1, -2]}

- op: slice
  args: (Tensor input, int[] axes, int[] starts, int[] ends)
  doc: A view with Python's slice `start:end` on each of the axes.
  composite: strided_slice(input, axes, starts, ends, [1 for i in range(len(axes))])
  dtypes: all
  amp: keep
  python: [top, method]
  reference: input[1:3, :-1]
  samples: {input: [4, 3], axes: [0, 1], starts: [1, 0], ends: [3, -1]}

- op: narrow
  args: (Tensor input, int dim, int start, int length)
  doc: A view of `length` slices along an axis, from `start`, which may count from the end.
  composite: |
    size = shape(input)[axis_of(input, dim)]
    first = start + size if start < 0 else start
    assert 0 <= first <= size and 0 <= length <= size - first, "the slices must lie within the axis"
    strided_slice(input, dim, first, first + length, 1)
  dtypes: all
  amp: keep
  python: [top, method]
  called_from: composites
  reference: np.take(input, range(start, start + length), dim)
  samples: {input: [2, 4], dim: 1, start: -3, length: 2}

- op: diagonal
  args: (Tensor x, int offset = 0, int axis1 = 0, int axis2 = 1)
  doc: >-
    A view without two axes, and with their diagonal as the last. A positive `offset` lies above
    the main one.
  view: diagonal(x, offset, axis1, axis2)
  dtypes: all
  python: [top, method]
  called_from: composites
  reference: np.diagonal(x, offset, axis1, axis2)
  samples:
    - {x: [3, 4]}
    - {x: [3, 2, 4], offset: -1, axis1: -1, axis2: 0}
    - {x: [2, 2], offset: 5}

- op: _broadcast_on_axis
  args: (Tensor values, int axis, int rank)
  doc: A view of a vector that broadcasts along one of `rank` axes.
  composite: reshape(values, [numel(values) if i == axis else 1 for i in range(rank)])
  dtypes: all
  amp: keep
  reference: values[None, :, None]
  samples: {values: [3], axis: 1, rank: 3}

# ---- Indexing with arrays -------------------------------------------------------------------------

- op: _take
  args: (Tensor x, Tensor[] indices, int[] axes, bool in_front = False)
  doc: Reads at integer indices and masks, which `shapes::Selection` places by `axes` and `in_front`.
  infer: taken(x, indices, axes, in_front)
  kernel: take
  backward:
    x: _scatter_add(_widen(grad), indices, shape(x), axes, in_front)
  dtypes: {default: all, indices: 'bool, integers'}
  amp: keep
  called_from: bindings
  reference: x[:, indices[0], :, indices[1]] if in_front else x[(slice(None),) * axes[0] + tuple(indices)]
  samples:
    - {x: [3, 2], indices: [{values: [2, 0, -1, 2], dtype: int64}], axes: [0]}
    - {x: [2, 2, 3], indices: [{shape: [2, 3], values: [1, 0, 1, 0, 0, 1], dtype: bool}], axes: [1]}
    - {x: [2, 3, 2, 2], indices: [{shape: [2, 1], values: [2, 0], dtype: int32},
       {values: [1, 0, 1], dtype: int64}], axes: [1, 3], in_front: true}

- op: _scatter_add
  args: (Tensor values, Tensor[] indices, int[] shape, int[] axes, bool in_front = False)
  doc: Zeros, with the values added at the places that `_take` would read.
  infer: scatter_add(values, indices, shape, axes, in_front)
  kernel: scatter_add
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
      taken if adds else where(_last_write_mask(indices, shape(x), axes, in_front), taken, 0)
  inplace: x
  dtypes: {default: all, indices: 'bool, integers'}
  amp: keep
  called_from: runtime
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

- op: _last_write_mask
  args: (Tensor[] indices, int[] shape, int[] axes, bool in_front = False)
  doc: Whether each write of `_put` is the last to its place.
  infer: per_pick(indices, shape, axes, in_front)
  kernel: last_write_mask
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
    _put(x, [index], value if alpha == 1 else _as_dtype(value, wide) * alpha, [axis], False, True, True)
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

- op: gather
  args: (Tensor x, Tensor index, int? axis = None)
  doc: The slices of `x` along an axis, by default the first, that a number, vector or column names.
  composite: |
    chosen = squeeze(index, 1) if ndim(index) == 2 else index
    assert ndim(chosen) <= 1, "the index must be a vector or a column; see take_along_axis"
    _take(x, [chosen], [0 if axis is None else axis])
  dtypes: {default: all, index: integers}
  amp: keep
  python: [top, method]
  reference: np.take(x, index.ravel() if index.ndim else index, axis or 0)
  samples:
    - {x: [3, 2], index: {values: [2, 0, 2]}}
    - {x: [2, 3], index: {shape: [2, 1], values: [1, -1]}, axis: 1}

- op: gather_nd
  args: (Tensor x, Tensor index)
  doc: Reads `x` at the coordinates on the last axis of `index`, which name its leading axes.
  composite: |
    assert ndim(index) > 0 and row_length(index) > 0, "the index needs an axis of coordinates"
    _take(x, unbind(index, -1), [0])
  dtypes: {default: all, index: integers}
  amp: keep
  python: [top, method]
  reference: x[tuple(np.moveaxis(index, -1, 0))]
  samples: {x: [3, 2, 2], index: {shape: [3, 2], values: [2, 1, 0, 0, 2, 1]}}

- op: scatter_nd_add
  args: (Tensor x, Tensor index, Tensor updates)
  doc: Adds `updates` at the places that `gather_nd` would read.
  composite: |
    assert ndim(index) > 0 and row_length(index) > 0, "the index needs an axis of coordinates"
    assert shape(updates) == shape(index)[:-1] + shape(x)[row_length(index):], "updates must have the shape of gather_nd's result"
    _put(x, unbind(index, -1), updates, [0], False, True, True)
  dtypes: {default: numbers, index: integers}
  amp: keep
  python: [top, method]
  reference: |
    result = x.copy()
    np.add.at(result, tuple(index.T), updates)
    result
  samples: {x: [3, 2], index: {shape: [3, 1], values: [2, 0, 2]}, updates: [3, 2]}

- op: scatter_nd
  args: (Tensor index, Tensor updates, int[] shape)
  doc: '`scatter_nd_add` into zeros of this shape.'
  composite: scatter_nd_add(zeros(shape, dtype(updates)), index, updates)
  dtypes: {default: numbers, index: integers}
  amp: keep
  reference: |
    result = np.zeros(shape, updates.dtype)
    np.add.at(result, tuple(index.T), updates)
    result
  samples: {index: {shape: [3, 2], values: [2, 1, 0, 0, 2, 1]}, updates: [3], shape: [3, 2]}

- op: _along_axis_indices
  args: (Tensor x, Tensor indices, int axis, bool broadcast)
  output: (Tensor[] out)
  doc: The indices for one axis of `x`, and for each other its positions, or as many as they have.
  composite: |
    assert ndim(indices) == ndim(x) > 0, "the indices must have as many axes as the tensor"
    along = axis_of(x, axis)
    counts = shape(x) if broadcast else shape(indices)
    [indices if i == along else _broadcast_on_axis(arange(counts[i]), i, ndim(x)) for i in range(ndim(x))]
  dtypes: {default: all, indices: integers}
  amp: keep
  reference: '[np.arange(len(x))[:, None], indices]'
  samples: {x: [2, 3], indices: {shape: [1, 2], values: [2, 0]}, axis: 1, broadcast: true}

- op: take_along_axis
  args: (Tensor arr, Tensor indices, int axis, bool broadcast = True)
  doc: >-
    Reads each line of `arr` along an axis at the indices in the matching line. On the other axes
    the two broadcast; without `broadcast`, the indices may be shorter there.
  composite: _take(arr, _along_axis_indices(arr, indices, axis, broadcast), [0])
  dtypes: {default: all, indices: integers}
  amp: keep
  python: [top, method]
  reference: np.take_along_axis(arr if broadcast else arr[:len(indices)], indices, axis)
  samples:
    - {arr: [2, 3], indices: {shape: [2, 2], values: [2, 2, -1, 0]}, axis: 1}
    - {arr: [3, 2], indices: {shape: [2, 1], values: [2, 0]}, axis: 0}
    - {arr: [3, 2], indices: {shape: [2, 1], values: [1, 0]}, axis: -1, broadcast: false}

- op: put_along_axis
  args: >-
    (Tensor arr, Tensor indices, Tensor values, int axis, str reduce = "assign", bool include_self =
    True, bool broadcast = True)
  doc: >-
    Writes `values` at the places that `take_along_axis` would read. With `reduce='add'` they are
    added up, and with `include_self` so is what was there.
  composite: |
    assert reduce in ("assign", "add"), "reduce must be 'assign' or 'add'"
    _put(arr, _along_axis_indices(arr, indices, axis, broadcast), values, [0], False, reduce == "add", include_self)
  inplace: arr
  dtypes: {default: all, indices: integers}
  amp: keep
  python: [top, method]
  reference: |
    result, places = arr.copy(), (np.arange(len(arr))[:, None], indices)
    if reduce == 'assign' or not include_self:
        result[places] = values if reduce == 'assign' else 0
    if reduce == 'add':
        np.add.at(result, places, values)
    result
  samples:
    - {arr: [2, 3], indices: {shape: [2, 2], values: [2, 2, 1, 0]}, values: [2, 2], axis: 1}
    - {arr: [2, 3], indices: {shape: [2, 2], values: [2, 2, 1, 0]}, values: [], axis: 1, reduce: add}
    - {arr: [2, 3], indices: {shape: [1, 2], values: [2, 2]}, values: [2, 2], axis: 1, reduce: add,
       include_self: false}

- op: index_sample
  args: (Tensor x, Tensor index)
  doc: Reads each row of a matrix at the indices in the same row of `index`.
  composite: |
    assert ndim(x) == ndim(index) == 2 and shape(x)[0] == shape(index)[0], "needs two matrices of one height"
    take_along_axis(x, index, 1)
  dtypes: {default: all, index: integers}
  amp: keep
  python: [top, method]
  reference: np.take_along_axis(x, index, 1)
  samples: {x: [2, 3], index: {shape: [2, 2], values: [2, 2, 1, 0]}}

- op: nonzero
  args: (Tensor x)
  doc: The coordinates of the elements that are not zero, one row for each.
  composite: |
    mask = x != 0
    (zeros([numel(masked_select(mask, mask)), 0], "int64") if ndim(x) == 0
     else stack([masked_select(_broadcast_on_axis(arange(shape(x)[i]), i, ndim(x)), mask) for i in range(ndim(x))], 1))
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.argwhere(x)
  samples: {x: {shape: [2, 3], values: [0, 1, 2, 0, 0, 1]}}

- op: _check_indices
  args: (Tensor index, int size)
  doc: The indices as int64, once each is seen to be from 0 to below `size`.
  infer: with_dtype(index, "int64")
  kernel: check_indices
  dtypes: integers
  reference: index
  samples: {index: {values: [2, 0, 1]}, size: 3}

- op: _require
  args: (Tensor condition, str what)
  doc: Raises ValueError with the text unless the condition holds everywhere. It waits for a GPU.
  infer: same_as(condition)
  kernel: require
  dtypes: bool
  called_from: python
  reference: condition
  samples: {condition: {values: [1, 1]}, what: it must hold}

- op: _check_domain
  args: (Tensor x, float low, float high, str rule)
  doc: >-
    A copy of `x`, whose values must lie from `low` to `high`. Any other value but NaN raises
    ValueError with the `rule`. It does not wait for a GPU.
  infer: same_as(x)
  kernel: check_domain
  backward:
    x: grad
  dtypes: float32, float64
  amp: keep
  shard: elementwise
  reference: x
  samples: {x: {range: [0.1, 0.9]}, low: 0, high: 1, rule: it must be a probability}

- op: embedding
  args: >-
    (Tensor x, Tensor weight, int? padding_idx = None, float? max_norm = None, float norm_type =
    2.0, bool sparse = False, bool scale_grad_by_freq = False)
  doc: >-
    The rows of `weight` that the ids in `x` name, and zeros for `padding_idx`. The gradient is
    dense, whatever `sparse` says. `max_norm` and `scale_grad_by_freq` are refused.
  composite: |
    assert ndim(weight) == 2, "the weight must be a matrix"
    assert max_norm is None and not scale_grad_by_freq, "max_norm and scale_grad_by_freq are not offered"
    count = shape(weight)[0]
    assert padding_idx is None or -count <= padding_idx < count, "padding_idx must name a row"
    ids = _check_indices(x, count)
    found = _take(weight, [ids], [0])
    found if padding_idx is None else masked_fill(found, unsqueeze(ids == padding_idx % count, -1), 0)
  dtypes: {x: integers}
  amp: keep
  python: [functional]
  reference: weight[x] * (x != (-1 if padding_idx is None else padding_idx % len(weight)))[..., None]
  samples:
    - {x: {shape: [2, 2], values: [2, 0, 2, 1]}, weight: [3, 2]}
    - {x: {values: [2, 0, 1]}, weight: [3, 2], padding_idx: -1}

- op: one_hot
  args: (Tensor x, int num_classes = -1)
  doc: >-
    Floats with a further axis of classes, which are 1 at each label and else 0. By default the
    largest label is the last class.
  composite: |
    assert num_classes >= -1, "num_classes must not be negative"
    classes = _arange_to(max(_widen(x)) + 1) if num_classes == -1 else arange(num_classes)
    (unsqueeze(_check_indices(x, numel(classes)), -1) == classes) * 1.0
  dtypes: integers
  amp: keep
  python: [functional]
  reference: np.eye(max(num_classes, x.max(initial=0) + 1))[x]
  samples:
    - {x: {shape: [2, 2], values: [2, 0, 2, 1]}, num_classes: 4}
    - {x: {values: [2, 0]}}

- op: sequence_mask
  args: (Tensor x, int? maxlen = None, DType dtype = "int64")
  doc: For each length in `x`, a row of that many ones and then zeros, by default as long as the longest.
  composite: |
    assert maxlen is None or maxlen >= 0, "maxlen must not be negative"
    positions = _arange_to(max(x)) if maxlen is None else arange(maxlen)
    _as_dtype(positions < unsqueeze(x, -1), dtype)
  dtypes: integers
  python: [functional]
  reference: (np.arange(maxlen or x.max()) < x[..., None]).astype(dtype)
  samples:
    - {x: {values: [2, 0, 3]}}
    - {x: {values: [2, 0, 3]}, maxlen: 2, dtype: bool}

- op: bincount
  args: (Tensor x, Tensor? weights = None, int minlength = 0)
  doc: How often each integer from 0 is in a vector, or the sum of its weights.
  composite: |
    assert ndim(x) == 1 and minlength >= 0, "needs a vector, and a minlength that is not negative"
    assert weights is None or shape(weights) == shape(x), "needs one weight for each value"
    count = minlength if numel(x) == 0 else numel(_arange_to(maximum(max(_widen(x)) + 1, minlength)))
    terms = ones(shape(x), "int64") if weights is None else weights
    index_add(zeros([count], dtype(terms)), _check_indices(x, count), 0, terms)
  dtypes: {default: numbers, x: integers}
  amp: keep
  python: [top, method]
  reference: np.bincount(x, weights, minlength).astype(int if weights is None else weights.dtype)
  samples:
    - {x: {values: [2, 0, 2]}, weights: [3]}
    - {x: {values: [1, 1]}, minlength: 4}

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
  called_from: composites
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
  called_from: bindings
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

- op: unstack
  args: (Tensor x, int axis = 0, int? num = None)
  output: (Tensor[] out)
  doc: The same as `unbind`. `num`, if given, must be the size of the axis.
  composite: |
    assert num is None or num == shape(x)[axis], "num must be the size of the axis"
    unbind(x, axis)
  dtypes: all
  python: [top, method]
  reference: '[part[...] for part in np.moveaxis(x, axis, 0)]'
  samples: {axis: 1, num: 3}

# ---- Rearranging and padding ------------------------------------------------------------------------

- op: tile
  args: (Tensor x, int[] repeat_times)
  doc: Repeats `x` as a whole along each of its last axes. It takes up to 8 axes.
  composite: |
    rank = ndim(x) if ndim(x) > len(repeat_times) else len(repeat_times)
    sizes = [1 for i in range(rank - ndim(x))] + shape(x)
    times = [1 for i in range(rank - len(repeat_times))] + repeat_times
    negative = [1 if times[i] < 0 else 0 for i in range(rank)]
    assert rank <= 8 and negative == [0 for i in range(rank)], "needs up to 8 counts, none of them negative"
    spaced = reshape(x, [sizes[i // 2] if i % 2 == 1 else 1 for i in range(2 * rank)])
    repeated = expand(spaced, [sizes[i // 2] if i % 2 == 1 else times[i // 2] for i in range(2 * rank)])
    reshape(assign(repeated), [times[i] * sizes[i] for i in range(rank)])
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.tile(x, repeat_times)
  samples:
    - {x: [2, 3], repeat_times: [2]}
    - {x: [2], repeat_times: [2, 1, 3]}
    - {x: [2, 1], repeat_times: [0, 2]}

- op: _repeat_indices
  args: (int[] counts, int size)
  doc: Each integer below `size`, as often as its count says, or the one count.
  infer: repetitions(counts, size)
  kernel: repeat_indices
  reference: np.repeat(np.arange(size), counts)
  samples: {counts: [2, 0, 1], size: 3}

- op: repeat_interleave
  args: (Tensor x, int[] repeats, int? axis = None)
  doc: >-
    Repeats each slice along an axis, or each element. `repeats` is one count, or a list or vector
    of one for each.
  composite: |
    source = flatten(x) if axis is None or ndim(x) == 0 else x
    along = 0 if axis is None else axis_of(x, axis)
    _take(source, [_repeat_indices(repeats, shape(source)[along])], [along])
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.repeat(x, repeats, axis)
  samples:
    - {repeats: 2}
    - {repeats: [2, 0, 1], axis: -1}

- op: _roll
  args: (Tensor x, int[] shifts, int[] axes)
  doc: The body of `roll`.
  composite: builtin
  dtypes: all
  reference: np.roll(x, shifts, axes)
  samples: {shifts: [1, 1], axes: [1, 1]}

- op: roll
  args: (Tensor x, int[] shifts, int[]? axis = None)
  doc: Moves the values along each axis, or in the flattened tensor. Those that leave come round.
  composite: reshape(_roll(flatten(x), shifts, 0), shape(x)) if axis is None else _roll(x, shifts, axis)
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.roll(x, shifts, axis)
  samples:
    - {shifts: 2}
    - {x: [3, 4], shifts: [-1, 9], axis: [0, -1]}

- op: _diagonal_offsets
  args: (Tensor x)
  doc: How far above the main diagonal each element of a matrix of `x` is.
  composite: |
    assert ndim(x) >= 2, "needs a matrix, or a batch of them"
    arange(shape(x)[-1]) - unsqueeze(arange(shape(x)[-2]), 1)
  dtypes: all
  reference: np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]

- op: tril
  args: (Tensor x, int diagonal = 0)
  doc: Replaces what lies above a diagonal of each matrix with zero.
  composite: masked_fill(x, _diagonal_offsets(x) > diagonal, 0)
  inplace: x
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.tril(x, diagonal)
  samples:
    - {x: [3, 4]}
    - {x: [2, 3, 2], diagonal: -1}

- op: triu
  args: (Tensor x, int diagonal = 0)
  doc: Replaces what lies below a diagonal of each matrix with zero.
  composite: masked_fill(x, _diagonal_offsets(x) < diagonal, 0)
  inplace: x
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.triu(x, diagonal)
  samples:
    - {x: [3, 4]}
    - {x: [2, 2, 3], diagonal: 1}

- op: _embed_diagonal
  args: (Tensor x, int offset, Scalar value)
  doc: Square matrices of one value, with each row of `x` on a diagonal.
  composite: |
    size = row_length(x) + (-offset if offset < 0 else offset)
    matrices = full(shape(x)[:-1] + [size, size], value, dtype(x))
    copy_(diagonal(matrices, offset, -2, -1), x)
    matrices
  dtypes: all
  reference: np.where(np.diag(np.ones(x.size), offset), np.diag(x.ravel(), offset), x.dtype.type(value))
  samples: {x: [2], offset: -1, value: 1}

- op: diag
  args: (Tensor x, int offset = 0, Scalar padding_value = 0)
  doc: A copy of a matrix's diagonal, or a square matrix with a vector on its diagonal.
  composite: |
    assert ndim(x) in (1, 2), "needs a vector or a matrix"
    assign(diagonal(x, offset)) if ndim(x) == 2 else _embed_diagonal(x, offset, padding_value)
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.diag(x, offset)
  samples:
    - {x: [3], offset: 1}
    - {x: [3, 4], offset: -1}

- op: diag_embed
  args: (Tensor input, int offset = 0, int dim1 = -2, int dim2 = -1)
  doc: Square matrices on two axes of the result, with each row of `input` on a diagonal.
  composite: |
    assert ndim(input) > 0, "needs an axis"
    moveaxis(_embed_diagonal(input, offset, 0), [-2, -1], [dim1, dim2])
  dtypes: all
  amp: keep
  python: [top, method]
  reference: |
    size = input.shape[-1] + abs(offset)
    matrices = np.reshape([np.diag(row, offset) for row in input], (-1, size, size))
    np.moveaxis(matrices.astype(input.dtype), [-2, -1], [dim1, dim2])
  samples: {input: [2, 2], offset: 1, dim1: 0}

- op: meshgrid
  args: (Tensor[] *vectors)
  output: (Tensor[] out)
  doc: For each of some vectors, a grid with an axis for each, which repeats it along the others.
  composite: |
    count = len(vectors)
    flat = [0 if ndim(vectors[i]) <= 1 else 1 for i in range(count)]
    assert flat == [0 for i in range(count)], "needs vectors"
    grid = [numel(vectors[i]) for i in range(count)]
    [assign(expand(_broadcast_on_axis(vectors[i], i, count), grid)) for i in range(count)]
  dtypes: all
  amp: keep
  reference: list(np.meshgrid(*vectors, indexing='ij'))
  samples: {vectors: [[2], [3]]}

- op: _pad_constant
  args: (Tensor x, int[] amounts, Scalar value)
  doc: Pads with one value, or cuts for a negative amount. There are two amounts for each axis.
  composite: |
    rank = ndim(x)
    axes = [i for i in range(rank)]
    grown = [shape(x)[i] + amounts[2 * i] + amounts[2 * i + 1] for i in range(rank)]
    padded = full(grown, value, dtype(x))
    added = [amounts[i] if amounts[i] > 0 else 0 for i in range(2 * rank)]
    cut = [added[i] - amounts[i] for i in range(2 * rank)]
    kept = slice(x, axes, [cut[2 * i] for i in range(rank)],
                 [0 if cut[2 * i + 1] > shape(x)[i] else shape(x)[i] - cut[2 * i + 1] for i in range(rank)])
    copy_(slice(padded, axes, [added[2 * i] for i in range(rank)],
                [added[2 * i] + shape(kept)[i] for i in range(rank)]), kept)
    padded
  dtypes: all
  reference: np.pad(x[:, :-1], [(0, 1), (2, 0)], constant_values=value)
  samples: {amounts: [0, 1, 2, -1], value: 1}

- op: _pad_axis
  args: (Tensor x, int axis, int before, int after, str mode)
  doc: Pads one axis with values of `x`.
  composite: |
    size = shape(x)[axis]
    assert size > 0 and size + before + after >= 0, "the axis must have values, and keep a size"
    assert mode != "reflect" or (before < size and after < size), "a reflection must be shorter than its axis"
    at = arange(-before, size + after)
    _take(x, [size - 1 - abs(size - 1 - abs(at)) if mode == "reflect"
              else at % size if mode == "circular" else clip(at, 0, size - 1)], [axis])
  dtypes: all
  reference: np.pad(x, [(0, 0), (before, after)], 'edge')
  samples: {axis: 1, before: 2, after: 1, mode: replicate}

- op: pad
  args: >-
    (Tensor x, int[] pad, str mode = "constant", Scalar value = 0.0, str? data_format = None, bool
    pad_from_left_axis = True)
  doc: >-
    Pads by 'constant', 'reflect', 'replicate' or 'circular'. `pad` holds the amounts before and
    after each spatial axis, the last axis first. A constant padding may instead have two for every
    axis, the first axis first unless `pad_from_left_axis` is off. A negative amount cuts.
  composite: |
    assert mode in ("constant", "reflect", "replicate", "circular"), "mode must be 'constant', 'reflect', 'replicate' or 'circular'"
    rank = ndim(x)
    count = len(pad) // 2
    whole = mode == "constant" and count == rank
    last = rank - 2 if not whole and data_format is not None and channels_last(data_format) else rank - 1
    assert len(pad) % 2 == 0 and count <= last + 1, "pad needs two amounts for each axis that it pads"
    assert mode == "constant" or 1 <= count <= 3, "this mode pads one to three axes"
    amounts = (pad if whole and pad_from_left_axis else
               [pad[2 * (last - i // 2) + i % 2] if 0 <= last - i // 2 < count else 0 for i in range(2 * rank)])
    one = _pad_constant(x, amounts, value) if mode == "constant" else _pad_axis(x, last, pad[0], pad[1], mode)
    two = one if mode == "constant" or count < 2 else _pad_axis(one, last - 1, pad[2], pad[3], mode)
    two if mode == "constant" or count < 3 else _pad_axis(two, last - 2, pad[4], pad[5], mode)
  dtypes: all
  amp: keep
  python: [functional]
  reference: |
    pairs = np.reshape(pad, (-1, 2)).tolist()
    if len(pairs) < x.ndim or not pad_from_left_axis:
        tail = [[0, 0]] * (data_format == 'NHWC')
        pairs = [[0, 0]] * (x.ndim - len(pairs) - len(tail)) + pairs[::-1] + tail
    named = {'constant_values': value} if mode == 'constant' else {}
    np.pad(x, pairs, {'replicate': 'edge', 'circular': 'wrap'}.get(mode, mode), **named)
  samples:
    - {x: [2, 3], pad: [1, 0, 0, 2], value: 1}
    - {x: [2, 3], pad: [1, 0, 0, 2], pad_from_left_axis: false}
    - {x: [1, 2, 3], pad: [2, 1], mode: reflect}
    - {x: [1, 2, 2, 1], pad: [1, 0, 0, 3], mode: replicate, data_format: NHWC}
    - {x: [1, 1, 2, 1, 2], pad: [3, 0, 0, 1, 1, 0], mode: circular}

- op: zeropad2d
  args: (Tensor x, int[] padding, str data_format = "NCHW")
  doc: Pads images with zeros on the left, the right, the top and the bottom.
  composite: |
    assert ndim(x) == 4 and len(padding) == 4, "needs four axes and four amounts"
    pad(x, padding, "constant", 0, data_format)
  dtypes: all
  amp: keep
  python: [functional]
  reference: np.pad(x, [(0, 0), (0, 0), padding[2:], padding[:2]])
  samples: {x: [1, 1, 2, 2], padding: [1, 0, 0, 2]}

- op: _channels_first
  args: (Tensor x, str data_format, int axes)
  doc: A view of samples with this many spatial axes, as [batch, channels, ...].
  composite: |
    assert ndim(x) == axes + 2, "needs a batch axis, channels, and as many spatial axes as the op has"
    moveaxis(x, -1, 1) if channels_last(data_format) else x
  dtypes: all
  amp: keep
  reference: np.moveaxis(x, -1, 1)
  samples: {x: [2, 3, 2], data_format: NLC, axes: 1}

- op: _restore_format
  args: (Tensor x, str data_format)
  doc: Undoes `_channels_first`.
  composite: moveaxis(x, 1, -1) if channels_last(data_format) else x
  dtypes: all
  amp: keep
  reference: np.moveaxis(x, 1, -1)
  samples: {x: [2, 3, 2], data_format: NLC}

- op: pixel_shuffle
  args: (Tensor x, int upscale_factor, str data_format = "NCHW")
  doc: Spreads each `upscale_factor ** 2` channels over a square of pixels of one channel.
  composite: |
    images = _channels_first(x, data_format, 2)
    s = shape(images)
    r = upscale_factor
    assert 0 < r < 2147483648 and s[1] % (r * r) == 0, "the square of the factor must divide the channels"
    moved = transpose(reshape(images, [s[0], s[1] // (r * r), r, r, s[2], s[3]]), [0, 1, 4, 2, 5, 3])
    _restore_format(reshape(assign(moved), [s[0], s[1] // (r * r), s[2] * r, s[3] * r]), data_format)
  dtypes: all
  amp: keep
  python: [functional]
  reference: |
    rows, columns = np.indices((2 * x.shape[2], 2 * x.shape[3]))
    x[:, 4 * np.arange(2)[:, None, None] + rows % 2 * 2 + columns % 2, rows // 2, columns // 2]
  samples: {x: [1, 8, 1, 2], upscale_factor: 2}

- op: pixel_unshuffle
  args: (Tensor x, int downscale_factor, str data_format = "NCHW")
  doc: Undoes `pixel_shuffle`.
  composite: |
    images = _channels_first(x, data_format, 2)
    s = shape(images)
    r = downscale_factor
    assert r > 0 and s[2] % r == 0 and s[3] % r == 0, "the factor must divide the height and the width"
    moved = transpose(reshape(images, [s[0], s[1], s[2] // r, r, s[3] // r, r]), [0, 1, 3, 5, 2, 4])
    _restore_format(reshape(assign(moved), [s[0], s[1] * r * r, s[2] // r, s[3] // r]), data_format)
  dtypes: all
  amp: keep
  python: [functional]
  reference: np.stack([x[:, c, i::2, j::2] for c, i, j in np.ndindex(2, 2, 2)], 1)
  samples: {x: [1, 2, 2, 4], downscale_factor: 2}

- op: channel_shuffle
  args: (Tensor x, int groups, str data_format = "NCHW")
  doc: Cuts the channels into groups, and takes one from each group in turn.
  composite: |
    images = _channels_first(x, data_format, 2)
    assert groups > 0 and shape(images)[1] % groups == 0, "groups must divide the channels"
    grouped = unflatten(images, 1, [groups, shape(images)[1] // groups])
    _restore_format(flatten(assign(swapaxes(grouped, 1, 2)), 1, 2), data_format)
  dtypes: all
  amp: keep
  python: [functional]
  reference: x[..., [0, 3, 1, 4, 2, 5]]
  samples: {x: [1, 1, 2, 6], groups: 2, data_format: NHWC}

# ---- Reductions -----------------------------------------------------------------------------------

- op: _sum
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: The kernel of `sum`.
  infer: accumulated(x, axis, keepdim)
  kernel: sum
  backward:
    x: _expand_reduced(grad, shape(x), axis)
  dtypes: all
  called_from: composites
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
  composite: _sum(x, axis, keepdim) if dtype is None else _as_dtype(_sum(_as_dtype(x, dtype), axis, keepdim), dtype)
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
  called_from: runtime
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
      _expand_reduced(_widen(grad) / count, shape(x), axis)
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
     else _as_dtype(_mean(cast(x, "float64"), axis, keepdim), dtype(zeros([]))))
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
      others = _linear_recurrence(wide, nothing, 1, axis, False) * _linear_recurrence(wide, nothing, 1, axis, True)
      _expand_reduced(_widen(grad), shape(x), axis) * others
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
  composite: _prod(x, axis, keepdim) if dtype is None else _as_dtype(_prod(_as_dtype(x, dtype), axis, keepdim), dtype)
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: np.prod(x, axis, dtype, keepdims=keepdim)
  samples:
    - {axis: 1}
    - {dtype: float64, keepdim: true}

- op: _linear_recurrence
  args: (Tensor factor, Tensor term, float initial, int[]? axis, bool reverse)
  doc: Runs `state = factor * state + term` along the axes, and gives the state before each step.
  infer: pair_along(factor, term, axis)
  kernel: linear_recurrence
  backward:
    factor: _linear_recurrence(factor, grad, 0, axis, not reverse) * out
    term: _linear_recurrence(factor, grad, 0, axis, not reverse)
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
      tied = (x == _expand_reduced(out, shape(x), axis)) | isnan(x)
      where(tied, _expand_reduced(_widen(grad) / _sum(tied, axis, keepdim), shape(x), axis), 0)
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
      tied = (x == _expand_reduced(out, shape(x), axis)) | isnan(x)
      where(tied, _expand_reduced(_widen(grad) / _sum(tied, axis, keepdim), shape(x), axis), 0)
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
  called_from: runtime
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

- op: _variance
  args: (Tensor x, int[]? axis, float correction, bool root)
  doc: >-
    The kernel of `var`, and with `root` of `std`. It centres twice, since the first mean is rounded,
    and scales values whose sum or squares would leave the range.
  rowwise: |
    low = row_min(x)
    high = row_max(x)
    mean = row_mean(x)
    rough = detach(0.5 * where(isnan(mean), high, clip(mean, low, high)))
    extent = detach(0.5 * high - 0.5 * low)  # Halves, whose differences cannot overflow.
    # Over the whole range of a dtype, neither this power nor the squares that it gives leave that range.
    gain = where((extent > 1e9) | ((extent < 1e-9) & (extent > 0)), rsqrt(extent) * rsqrt(sqrt(extent)), 1)
    near = (0.5 * x - rough) * gain
    centred = near - row_mean(near)
    count = row_length(x) - correction
    spread = row_sum(centred * centred) / count
    2 * (sqrt(spread) / gain) if root else 4 * (spread / gain / gain)
  axis: axis
  backward:
    x: |
      (centred * where(spread == 0, 0, 1 / (count * sqrt(where(spread == 0, 1, spread)))) * grad if root
       else centred * (4 / (count * gain)) * grad)
  reference: (np.std if root else np.var)(x, axis, ddof=correction, keepdims=True)
  samples:
    - {x: [2, 3, 2], axis: [0, 1], correction: 0, root: false}
    - {x: [2, 5], axis: 1, correction: 1, root: true}

- op: var
  args: (Tensor x, int[]? axis = None, bool unbiased = True, bool keepdim = False)
  doc: The variance over the given axes, or over all. `unbiased` divides by one less than the count.
  composite: |
    kept = _variance(x, axis, 1.0 if unbiased and numel(x) > 0 else 0.0, False)
    kept if keepdim else squeeze(kept, axis)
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
    kept = _variance(x, axis, 1.0 if unbiased and numel(x) > 0 else 0.0, True)
    kept if keepdim else squeeze(kept, axis)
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
    _as_dtype(result, dtype(x))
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
    unit * _norm_pow(_sum(_abs_pow(x / _expand_reduced(unit, shape(x), axis), p), axis, keepdim), 1 / p)
  dtypes: float32, float64
  reference: (np.abs(x) ** p).sum(axis) ** (1 / p)
  samples: {p: 3, axis: 1, keepdim: false}

- op: _abs_pow
  args: (Tensor x, float p)
  doc: '`abs(x) ** p`, with a gradient of 0 at 0. A square keeps its second derivative there.'
  composite: square(x) if p == 2 else _norm_pow(abs(x), p)
  dtypes: float32, float64
  reference: np.abs(x) ** p

- op: _norm_pow
  args: (Tensor x, float p)
  doc: A positive power, with a gradient of 0 at 0, as norms have.
  elementwise: where(x == 0, 0, sqrt(x) if p == 0.5 else x ** p)
  reference: x ** p
  samples:
    - {x: {range: [0.5, 4]}, p: 0.5}
    - {x: {range: [0.5, 2]}, p: 0.75}

- op: count_nonzero
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: How many values over the given axes, or over all, are not zero.
  composite: _sum(x != 0, axis, keepdim)
  dtypes: all
  python: [top, method]
  reference: np.count_nonzero(x, axis, keepdims=keepdim)
  samples: {x: {shape: [3, 2], values: [0, 0, 0, 2, 1, 3]}, axis: 1}

- op: nansum
  args: (Tensor x, int[]? axis = None, DType? dtype = None, bool keepdim = False)
  doc: As `sum`, leaving out NaN.
  composite: sum(masked_fill(x, isnan(x), 0), axis, dtype, keepdim)
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: np.nansum(x, axis, keepdims=keepdim)
  samples: {x: {shape: [2, 2], values: [1, nan, 2, 3]}, axis: 1}

- op: nanmean
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: As `mean`, leaving out NaN.
  composite: _as_dtype(nansum(_widen(x), axis, None, keepdim) / _sum(~isnan(x), axis, keepdim), dtype(x))
  amp: fp32
  python: [top, method]
  reference: np.nanmean(x, axis, keepdims=keepdim)
  samples: {x: {shape: [2, 2], values: [1, nan, 2, 3]}, axis: 1}

- op: trace
  args: (Tensor x, int offset = 0, int axis1 = 0, int axis2 = 1)
  doc: The sum of a `diagonal`.
  composite: _sum(diagonal(x, offset, axis1, axis2), -1)
  dtypes: numbers
  amp: fp32
  python: [top, method]
  reference: np.trace(x, offset, axis1, axis2)
  samples: {x: [3, 2, 4], offset: 1, axis2: -1}

# ---- Scans and sorting ------------------------------------------------------------------------------

- op: _cumsum
  args: (Tensor x, int axis, bool reverse)
  doc: The kernel of `cumsum`, which can also start from the end.
  infer: running(x, axis)
  kernel: cumsum
  backward:
    x: _cumsum(grad, axis, not reverse)
  dtypes: all
  reference: np.flip(np.flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)
  samples:
    - {x: [2, 3, 2], axis: 1, reverse: false}
    - {axis: -1, reverse: true}

- op: cumsum
  args: (Tensor x, int? axis = None, DType? dtype = None)
  doc: The sums so far along an axis, or of the flattened tensor. `dtype` is as in `sum`.
  composite: |
    source = x if dtype is None else _as_dtype(x, dtype)
    sums = _cumsum(flatten(source), 0, False) if axis is None else _cumsum(source, axis, False)
    sums if dtype is None else _as_dtype(sums, dtype)
  inplace: x
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: np.cumsum(x, axis, dtype).reshape(-1 if axis is None else x.shape)
  samples:
    - {axis: 0}
    - {dtype: float64}

- op: _cumprod
  args: (Tensor x, int axis)
  doc: >-
    The kernel of `cumprod`. Its gradient divides by nothing, so zeros are no special case, and has
    the range of the forward pass, which is that of float64.
  infer: running(x, axis)
  kernel: cumprod
  backward:
    x: |
      wide = _as_dtype(x, "float64")
      later = _linear_recurrence(wide, wide * _widen(grad), 0, axis, True)
      _linear_recurrence(wide, zeros_like(wide), 1, axis, False) * (_widen(grad) + later)
  dtypes: all
  reference: x.cumprod(axis)
  samples:
    - {x: [2, 3, 2], axis: 1}
    - {x: {shape: [2, 3], values: [2, 0, 3, 0, 2, 0]}, axis: -1}

- op: cumprod
  args: (Tensor x, int? dim = None, DType? dtype = None)
  doc: The products so far along an axis, or of the flattened tensor. `dtype` is as in `sum`.
  composite: |
    source = x if dtype is None else _as_dtype(x, dtype)
    products = _cumprod(flatten(source), 0) if dim is None else _cumprod(source, dim)
    products if dtype is None else _as_dtype(products, dtype)
  inplace: x
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: np.cumprod(x, dim, dtype).reshape(-1 if dim is None else x.shape)
  samples:
    - {dim: 0}
    - {dtype: float64}

- op: _cum_extreme_indices
  args: (Tensor x, int axis, bool largest)
  doc: Where the extreme so far is along an axis.
  infer: positions_along(x, axis, shape(x)[axis])
  kernel: cum_extreme_indices
  backward: none
  dtypes: all
  reference: |
    best = (np.maximum if largest else np.minimum).accumulate(x, axis)
    np.maximum.accumulate((x == best) * np.indices(x.shape)[axis], axis)
  samples:
    - {x: [2, 4, 2], axis: 1, largest: true}
    - {axis: -1, largest: false}

- op: _values_and_indices
  args: (Tensor x, Tensor positions, int axis, DType dtype = "int64")
  output: (Tensor values, Tensor indices)
  doc: The values at some positions along an axis, and those in the dtype that the caller wants.
  composite: |
    assert dtype in ("int32", "int64"), "the dtype of indices must be int32 or int64"
    assign(x) if ndim(x) == 0 else take_along_axis(x, positions, axis), _as_dtype(positions, dtype)
  dtypes: {default: all, positions: integers}
  reference: none
  samples: {positions: {shape: [2, 1], values: [2, 0]}}

- op: cummax
  args: (Tensor x, int? axis = None, DType dtype = "int64")
  output: (Tensor values, Tensor indices)
  doc: >-
    The largest values so far along an axis, or of the flattened tensor, and where they are. NaN
    wins, and the last of equals, which gets the gradient.
  composite: |
    source = flatten(x) if axis is None or ndim(x) == 0 else x
    along = 0 if axis is None else axis_of(x, axis)
    _values_and_indices(source, _cum_extreme_indices(source, along, True), along, dtype)
  dtypes: all
  python: [top, method]
  reference: |
    x = x.ravel() if axis is None else x
    best = np.maximum.accumulate(x, axis or 0)
    best, np.maximum.accumulate((x == best) * np.indices(x.shape)[axis or 0], axis or 0)
  samples:
    - {axis: 1}
    - {}

- op: cummin
  args: (Tensor x, int? axis = None, DType dtype = "int64")
  output: (Tensor values, Tensor indices)
  doc: As `cummax`, for the smallest values.
  composite: |
    source = flatten(x) if axis is None or ndim(x) == 0 else x
    along = 0 if axis is None else axis_of(x, axis)
    _values_and_indices(source, _cum_extreme_indices(source, along, False), along, dtype)
  dtypes: all
  python: [top, method]
  reference: |
    best = np.minimum.accumulate(x, axis)
    best, np.maximum.accumulate((x == best) * np.indices(x.shape)[axis], axis)
  samples: {x: [4, 2], axis: 0}

- op: diff
  args: (Tensor x, int n = 1, int axis = -1, Tensor? prepend = None, Tensor? append = None)
  doc: The differences of neighbours along an axis, after joining the ends on. `n` is 1 or 2.
  composite: |
    assert n in (1, 2), "n must be 1 or 2"
    front = x if prepend is None else concat([prepend, x], axis)
    whole = front if append is None else concat([front, append], axis)
    wide = _widen(whole)
    once = slice(wide, axis, 1, numel(wide)) - slice(wide, axis, 0, -1)
    _as_dtype(once if n == 1 else slice(once, axis, 1, numel(once)) - slice(once, axis, 0, -1), dtype(whole))
  dtypes: numbers
  python: [top, method]
  reference: np.diff(x if prepend is None else np.concatenate([prepend, x, append], axis), n, axis)
  samples:
    - {x: [2, 4]}
    - {x: [2, 2], n: 2, axis: 0, prepend: [1, 2], append: [2, 2]}

- op: _sort_indices
  args: (Tensor x, int axis, int count, bool descending)
  doc: Where the first values of a stable sort along an axis are. NaN is the largest.
  infer: positions_along(x, axis, count)
  kernel: sort_indices
  backward: none
  dtypes: all
  reference: np.take(np.argsort(-(x * 1.0) if descending else x, axis, stable=True), range(count), axis)
  samples:
    - {x: [2, 5, 2], axis: 1, count: 2, descending: true}
    - {axis: -1, count: 3, descending: false}

- op: argsort
  args: (Tensor x, int axis = -1, bool descending = False, bool stable = False)
  doc: >-
    The indices that sort each line along an axis. NaN is the largest value. Equal values always
    keep their order, whatever `stable` says.
  composite: _sort_indices(x, axis, 1 if ndim(x) == 0 else shape(x)[axis_of(x, axis)], descending)
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.argsort(-(x * 1.0) if descending else x, axis, stable=True) if x.ndim else 0
  samples:
    - {x: [2, 5]}
    - {x: [4, 2], axis: 0, descending: true}

- op: sort
  args: (Tensor x, int axis = -1, bool descending = False, bool stable = False)
  doc: Sorts each line along an axis, in the order of `argsort`.
  composite: |
    values, _ = _values_and_indices(x, argsort(x, axis, descending), axis)
    values
  dtypes: all
  python: [top, method]
  reference: np.flip(np.sort(x, axis), axis) if descending else np.sort(x, axis)
  samples:
    - {x: [2, 5]}
    - {x: [4, 2], axis: 0, descending: true}

- op: topk
  args: (Tensor x, int k, int? axis = None, bool largest = True, bool sorted = True)
  output: (Tensor values, Tensor indices)
  doc: >-
    The `k` largest or smallest values along an axis, by default the last, and their indices. They
    are always sorted, as by `argsort`.
  composite: |
    along = -1 if axis is None else axis
    _values_and_indices(x, _sort_indices(x, along, k, largest), along)
  dtypes: all
  python: [top, method]
  reference: |
    axis = -1 if axis is None else axis
    order = np.take(np.argsort(-(x * 1.0) if largest else x, axis, stable=True), range(k), axis)
    np.take_along_axis(x, order, axis), order
  samples:
    - {x: [2, 5], k: 2}
    - {x: [4, 2], k: 3, axis: 0, largest: false}

- op: kthvalue
  args: (Tensor x, int k, int? axis = None, bool keepdim = False)
  output: (Tensor values, Tensor indices)
  doc: The `k`-th smallest value along an axis, by default the last, and its index. `k` counts from 1.
  composite: |
    assert k > 0, "k counts from 1"
    along = -1 if axis is None else axis
    first = _sort_indices(x, along, k, False)
    found, at = _values_and_indices(x, first if ndim(x) == 0 else assign(narrow(first, along, k - 1, 1)), along)
    (found, at) if keepdim else (squeeze(found, along), squeeze(at, along))
  dtypes: all
  python: [top, method]
  reference: |
    axis, at = -1 if axis is None else axis, [k - 1] if keepdim else k - 1
    np.take(np.sort(x, axis), at, axis), np.take(np.argsort(x, axis, stable=True), at, axis)
  samples:
    - {x: [2, 5], k: 2}
    - {x: [4, 2], k: 3, axis: 0, keepdim: true}

- op: median
  args: (Tensor x, int? axis = None, bool keepdim = False)
  doc: The middle value along an axis or of all, or the mean of the two middle ones. NaN wins.
  composite: |
    source = flatten(x) if axis is None or ndim(x) == 0 else x
    along = 0 if axis is None else axis_of(x, axis)
    size = shape(source)[along]
    assert size > 0, "an empty axis has no median"
    ordered = sort(source, along)
    last = narrow(ordered, along, size - 1, 1)
    middle = mean(narrow(ordered, along, (size - 1) // 2, 2 - size % 2), along, True)
    kept = masked_fill(middle, isnan(last), nan) if is_float(x) else middle
    (squeeze(kept, along) if not keepdim
     else reshape(kept, [1 for i in range(ndim(x))]) if axis is None or ndim(x) == 0 else kept)
  dtypes: numbers
  amp: keep
  python: [top, method]
  reference: np.median(x, axis, keepdims=keepdim)
  samples:
    - {x: [2, 3], keepdim: true}
    - {x: [3, 2], axis: 0}

- op: _searchsorted
  args: (Tensor sorted, Tensor values, bool right)
  doc: The kernel of `searchsorted`.
  infer: insertions(sorted, values)
  kernel: search_sorted
  backward: none
  dtypes: numbers
  reference: np.searchsorted(sorted.ravel(), values, 'right' if right else 'left')
  samples: {sorted: {values: [0, 1, 1, 3]}, values: {values: [0.5, 2, 4]}, right: false}

- op: searchsorted
  args: (Tensor sorted_sequence, Tensor values, bool out_int32 = False, bool right = False)
  doc: >-
    Where each value would go in an ascending vector, or in the matching row of several: before its
    equals, or with `right` after them.
  composite: |
    found = _searchsorted(sorted_sequence, values, right)
    cast(found, "int32") if out_int32 else found
  dtypes: numbers
  amp: keep
  reference: |
    below = np.less_equal if right else np.less
    below(sorted_sequence[..., None, :], values[..., None]).sum(-1)
  samples:
    - {sorted_sequence: {shape: [2, 3], values: [0, 1, 1, 2, 3, 4]}, values: {shape: [2, 2], values: [1, 2, 3, 0]}}
    - {sorted_sequence: {values: [0, 1, 1, 3]}, values: {values: [1, 4]}, right: true}

- op: bucketize
  args: (Tensor x, Tensor sorted_sequence, bool out_int32 = False, bool right = False)
  doc: '`searchsorted` for the values of `x` among one vector of bounds.'
  composite: |
    assert ndim(sorted_sequence) == 1, "the bounds must be a vector"
    searchsorted(sorted_sequence, x, out_int32, right)
  dtypes: numbers
  amp: keep
  python: [top, method]
  reference: np.digitize(x, sorted_sequence, not right)
  samples: {sorted_sequence: {values: [0, 1, 3]}}

- op: unique
  args: >-
    (Tensor x, bool return_index = False, bool return_inverse = False, bool return_counts = False,
    int? axis = None, DType dtype = "int64")
  output: (Tensor out, Tensor? index, Tensor? inverse, Tensor? counts)
  doc: >-
    The distinct values in ascending order, where each NaN is one. On request also where each is
    first, which of them each element of the flattened `x` is, and their counts. `axis` is refused.
  composite: |
    assert axis is None, "unique along an axis is not offered"
    flat = flatten(x)
    count = numel(x)
    order = argsort(flat)
    ordered = _take(detach(flat), [order], [0])
    is_new = (ordered != roll(ordered, 1)) | (arange(count) == 0)
    starts = masked_select(arange(count), is_new)
    values, first = _values_and_indices(flat, _take(order, [starts], [0]), 0, dtype)
    (values, first if return_index else None,
     _as_dtype(index_put(order, [order], cumsum(is_new) - 1), dtype) if return_inverse else None,
     _as_dtype(diff(starts, 1, 0, None, full([1], count, "int64")), dtype) if return_counts else None)
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.unique(x.ravel(), return_index, return_inverse, return_counts)
  samples:
    - {x: [2, 3]}
    - {x: [5], return_index: true, return_counts: true}
    - {x: [5], return_inverse: true}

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
  called_from: composites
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

- op: _broadcast_matmul
  args: (Tensor x, Tensor y, bool transpose_x = False, bool transpose_y = False)
  doc: '`_matmul`, arranged so that a repeated factor gets no gradient for each of its repeats.'
  composite: builtin
  dtypes: numbers
  reference: (np.swapaxes(x, -1, -2) if transpose_x else x) @ (np.swapaxes(y, -1, -2) if transpose_y else y)
  samples:
    - {x: [2, 3], y: [2, 3, 2]}
    - {x: [2, 1, 3, 2], y: [3, 2, 3], transpose_x: true, transpose_y: true}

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
  shard: matmul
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
    paired = ndim(a) == ndim(b) and (ndim(a) == 2 or shape(a)[:-2] == shape(b)[:-2])
    c = (linear(a, t(b) if flip_b else b) if folds
         else _matmul(a, b, None, flip_a, flip_b) if paired
         else _broadcast_matmul(a, b, flip_a, flip_b))
    d = squeeze(c, -2) if ndim(x) == 1 else c
    squeeze(d, -1) if ndim(y) == 1 else d
  inplace: x
  dtypes: numbers
  amp: low
  shard: matmul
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
  shard: matmul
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
  shard: matmul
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

- op: mv
  args: (Tensor x, Tensor vec)
  doc: The product of a matrix and a vector.
  composite: |
    assert ndim(x) == 2 and ndim(vec) == 1, "needs a matrix and a vector"
    matmul(x, vec)
  dtypes: numbers
  amp: low
  python: [top, method]
  reference: x @ vec
  samples: {vec: [3]}

- op: addmm
  args: (Tensor input, Tensor x, Tensor y, float beta = 1.0, float alpha = 1.0)
  doc: '`beta * input + alpha * (x @ y)`, for two matrices.'
  composite: |
    assert ndim(x) == ndim(y) == 2, "needs two matrices"
    (_matmul(x, y, input) if alpha == beta == 1
     else _as_dtype(_matmul(alpha * _widen(x), _widen(y), beta * _widen(input)), dtype(x)))
  inplace: input
  amp: low
  python: [top, method]
  reference: beta * input + alpha * (x @ y)
  samples:
    - {input: [2, 2], y: [3, 2]}
    - {input: [2], y: [3, 2], beta: 0.5, alpha: -2}

- op: bilinear
  args: (Tensor x1, Tensor x2, Tensor weight, Tensor? bias = None)
  doc: '`x1[n] @ weight[k] @ x2[n] + bias[k]` for each sample `n` and each output `k`.'
  composite: |
    assert ndim(x1) == ndim(x2) == 2 and shape(x1)[0] == shape(x2)[0], "needs two matrices of one height"
    assert shape(weight)[1:] == [shape(x1)[1], shape(x2)[1]], "the weight must be [outputs, width of x1, width of x2]"
    assert bias is None or numel(bias) == shape(weight)[0], "needs one bias for each output"
    product = einsum("ni,kij,nj->nk", [_widen(x1), _widen(weight), _widen(x2)])
    _as_dtype(product if bias is None else product + flatten(_widen(bias)), dtype(x1))
  amp: low
  python: [functional]
  reference: ((x1 @ weight) * x2).sum(-1).T + bias
  samples: {x1: [2, 3], x2: [2, 2], weight: [2, 3, 2], bias: [1, 2]}

- op: einsum
  args: (str equation, Tensor[] *operands)
  doc: >-
    Einstein summation, in NumPy's notation, as in `einsum('bij,bjk->bik', x, y)`. It is done as
    matrix products of pairs, the pair with the smallest result first.
  composite: builtin
  dtypes: numbers
  amp: low
  reference: np.einsum(equation, *operands)
  samples:
    - {equation: 'bij,bkj->bik', operands: [[2, 2, 3], [1, 2, 3]]}
    - {equation: 'ij,jk,kl', operands: [[2, 2], [2, 3], [3, 1]]}
    - {equation: 'i...i', operands: [[2, 3, 2]]}
    - {equation: '...i, j -> j...', operands: [[2, 3], [2]]}

# ---- Convolution ------------------------------------------------------------------------------------

- op: _conv
  args: >-
    (Tensor x, Tensor weight, Tensor? bias, int[] stride, Padding padding, int[] dilation, int
    groups)
  doc: The kernel of the convolutions, over [batch, channels, ...].
  infer: convolved(x, weight, bias, stride, padding, dilation, groups)
  kernel: convolve
  backward:
    x: _conv_input_grad(grad, weight, shape(x)[2:], 0, stride, padding, dilation, groups)
    weight: _conv_weight_grad(x, grad, shape(weight)[2:], stride, padding, dilation, groups)
    bias: _sum(grad, [0] + [i + 2 for i in range(ndim(grad) - 2)])
  reference: np.einsum('nckp,ock->nop', np.stack([x[..., :-1], x[..., 1:]], 2), weight) + bias[:, None]
  samples: {x: [2, 2, 3], weight: [3, 2, 2], bias: [3], stride: 1, padding: 0, dilation: 1, groups: 1}

- op: _conv_input_grad
  args: >-
    (Tensor y, Tensor weight, int[]? size, int[] extra, int[] stride, Padding padding, int[]
    dilation, int groups)
  doc: >-
    The transpose of `_conv` in its input, which has this size, or else the least that fits plus
    `extra`.
  infer: unconvolved(y, weight, size, extra, stride, padding, dilation, groups)
  kernel: conv_input_grad
  backward:
    y: _conv(grad, weight, None, stride, padding, dilation, groups)
    weight: _conv_weight_grad(grad, y, shape(weight)[2:], stride, padding, dilation, groups)
  called_from: composites
  reference: np.einsum('nop,ock->ncpk', y, weight).reshape(len(y), 1, 4)
  samples: {y: [2, 3, 2], weight: [3, 1, 2], size: null, extra: 0, stride: 2, padding: 0, dilation: 1, groups: 1}

- op: _conv_weight_grad
  args: (Tensor x, Tensor y, int[] size, int[] stride, Padding padding, int[] dilation, int groups)
  doc: The transpose of `_conv` in its weight.
  infer: filters(x, y, size, stride, padding, dilation, groups)
  kernel: conv_weight_grad
  backward:
    x: _conv_input_grad(y, grad, shape(x)[2:], 0, stride, padding, dilation, groups)
    y: _conv(x, grad, None, stride, padding, dilation, groups)
  reference: np.einsum('nop,ncpk->ock', y, x.reshape(len(x), 2, 2, 2))
  samples: {x: [2, 2, 4], y: [2, 3, 2], size: 2, stride: 2, padding: 0, dilation: 1, groups: 1}

- op: _conv_transpose_padded
  args: >-
    (Tensor x, Tensor weight, Tensor? bias, int[] stride, Padding padding, int[] extra, int[]
    dilation, int groups, int[]? size)
  doc: '`_conv_input_grad` with a bias, and with "SAME" padding that follows `x`.'
  composite: builtin
  reference: np.einsum('nop,ock->ncpk', x, weight).reshape(len(x), 1, 4)
  samples: {x: [2, 3, 2], weight: [3, 1, 2], bias: null, stride: 2, padding: 0, extra: 0, dilation: 1,
            groups: 1, size: null}

- op: _conv_transpose
  args: >-
    (Tensor x, Tensor weight, Tensor? bias, int[] stride, Padding padding, int[] output_padding,
    int[] dilation, int groups, int[]? output_size)
  doc: The body of the transposed convolutions, over [batch, channels, ...].
  composite: |
    unpadded = output_padding == [0 for i in range(len(output_padding))]
    assert output_size is None or unpadded, "give output_size or output_padding, not both"
    _conv_transpose_padded(x, weight, bias, stride, padding, output_padding, dilation, groups, output_size)
  reference: np.einsum('nop,ock->ncpk', x, weight).reshape(len(x), 1, 4) + bias
  samples: {x: [2, 3, 2], weight: [3, 1, 2], bias: [1], stride: 2, padding: 0, output_padding: 0,
            dilation: 1, groups: 1, output_size: null}

- op: _add_per_channel
  args: (Tensor x, Tensor bias)
  doc: Adds one value to each channel of [batch, channels, ...].
  composite: x + _per_channel(bias, x, "NCHW")
  dtypes: {default: 'float32, float64', bias: floats}
  called_from: composites
  reference: x + bias
  samples: {bias: [3]}

- op: conv1d
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    dilation = 1, int groups = 1, str data_format = "NCL")
  doc: As `conv2d`, for one spatial axis.
  composite: |
    samples = _channels_first(x, data_format, 1)
    _restore_format(_conv(samples, weight, bias, stride, padding, dilation, groups), data_format)
  amp: low
  python: [functional]
  reference: |
    x = np.pad(x.swapaxes(1, 2) if data_format == 'NLC' else x, [(0, 0), (0, 0), padding])
    windows = np.lib.stride_tricks.sliding_window_view(x, 2 * dilation + 1, 2)[:, :, ::stride, ::dilation]
    y = np.einsum('ncpk,ock->nop', windows, weight) + (0 if bias is None else bias[:, None])
    y.swapaxes(1, 2) if data_format == 'NLC' else y
  samples:
    - {x: [2, 2, 4], weight: [2, 2, 3], bias: [2], stride: 2, padding: [1, 2]}
    - {x: [1, 5, 2], weight: [1, 2, 3], padding: [0, 1], dilation: 2, data_format: NLC}

- op: conv2d
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    dilation = 1, int groups = 1, str data_format = "NCHW")
  doc: >-
    The cross-correlation of images with a weight of shape [outputs, channels / groups, height,
    width]. `padding` is one amount, one or two for each axis, 'SAME' or 'VALID'.
  composite: |
    samples = _channels_first(x, data_format, 2)
    _restore_format(_conv(samples, weight, bias, stride, padding, dilation, groups), data_format)
  amp: low
  python: [functional]
  reference: |
    x = np.pad(x, [(0, 0), (0, 0), *([(0, 1)] * 2 if padding == 'SAME' else zip(padding, padding))])
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2), (2, 3))[:, :, ::stride[0], ::stride[1]]
    parts = zip(np.split(windows, groups, 1), np.split(weight, groups))
    np.concatenate([np.einsum('nchwij,ocij->nohw', a, b) for a, b in parts], 1) + bias[:, None, None]
  samples:
    - {x: [2, 2, 2, 3], weight: [4, 1, 2, 2], bias: [4], stride: [2, 1], padding: [1, 0], groups: 2}
    - {x: [1, 2, 3, 2], weight: [1, 2, 2, 2], bias: [1], stride: [2, 1], padding: SAME}

- op: conv3d
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    dilation = 1, int groups = 1, str data_format = "NCDHW")
  doc: As `conv2d`, for three spatial axes.
  composite: |
    samples = _channels_first(x, data_format, 3)
    _restore_format(_conv(samples, weight, bias, stride, padding, dilation, groups), data_format)
  amp: low
  python: [functional]
  reference: |
    x = np.pad(x, [(0, 0), (0, 0), *zip(padding, padding)])
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 1, 2), (2, 3, 4))
    np.einsum('ncdhwijk,ocijk->nodhw', windows, weight)
  samples: {x: [1, 2, 2, 2, 2], weight: [1, 2, 2, 1, 2], padding: [1, 0, 0]}

- op: conv1d_transpose
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    output_padding = 0, int groups = 1, int[] dilation = 1, int[]? output_size = None, str
    data_format = "NCL")
  doc: As `conv2d_transpose`, for one spatial axis.
  composite: |
    samples = _channels_first(x, data_format, 1)
    y = _conv_transpose(samples, weight, bias, stride, padding, output_padding, dilation, groups, output_size)
    _restore_format(y, data_format)
  amp: low
  python: [functional]
  reference: |
    y = np.zeros((len(x), 2, 9))
    for p, k in np.ndindex(x.shape[2], 2):
        y[:, :, p * stride + k * dilation] += x[:, :, p] @ weight[:, :, k]
    y[:, :, padding:padding + output_size] + bias[:, None]
  samples: {x: [2, 1, 3], weight: [1, 2, 2], bias: [2], stride: 2, padding: 1, dilation: 2, output_size: 6}

- op: conv2d_transpose
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    output_padding = 0, int[] dilation = 1, int groups = 1, int[]? output_size = None, str
    data_format = "NCHW")
  doc: >-
    The transpose of `conv2d`, with a weight of shape [channels, outputs / groups, height, width]. A
    stride leaves several sizes possible: the least is the default, to which `output_padding` adds,
    or `output_size` names one.
  composite: |
    samples = _channels_first(x, data_format, 2)
    y = _conv_transpose(samples, weight, bias, stride, padding, output_padding, dilation, groups, output_size)
    _restore_format(y, data_format)
  amp: low
  python: [functional]
  reference: |
    y = np.zeros((len(x), 2, 6, 3))
    for h, w, i, j in np.ndindex(2, 2, 3, 2):
        y[:, :, 2 * h + i, w + j] += x[:, :, h, w] * weight[:, 0, i, j]
    y[:, :, 1:5]
  samples: {x: [2, 2, 2, 2], weight: [2, 1, 3, 2], stride: [2, 1], padding: [1, 0],
            output_padding: [1, 0], groups: 2}

- op: conv3d_transpose
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    output_padding = 0, int groups = 1, int[] dilation = 1, int[]? output_size = None, str
    data_format = "NCDHW")
  doc: As `conv2d_transpose`, for three spatial axes.
  composite: |
    samples = _channels_first(x, data_format, 3)
    y = _conv_transpose(samples, weight, bias, stride, padding, output_padding, dilation, groups, output_size)
    _restore_format(y, data_format)
  amp: low
  python: [functional]
  reference: |
    np.einsum('ncdhw,coijk->nodihjwk', x, weight).reshape(len(x), 1, 4, 2, 2)
  samples: {x: [1, 2, 2, 1, 2], weight: [2, 1, 2, 2, 1], stride: [2, 2, 1]}

- op: _unfold
  args: (Tensor x, int[] size, int[] stride, Padding padding, int[] dilation)
  doc: The kernel of `unfold`.
  infer: unfolded(x, size, stride, padding, dilation)
  kernel: unfold
  backward:
    x: _fold(grad, shape(x)[2:], size, stride, padding, dilation)
  reference: np.stack([x[..., :-1], x[..., 1:]], 2).reshape(len(x), 4, 2)
  samples: {x: [2, 2, 3], size: 2, stride: 1, padding: 0, dilation: 1}

- op: _fold
  args: (Tensor columns, int[] input, int[] size, int[] stride, Padding padding, int[] dilation)
  doc: The kernel of `fold`.
  infer: folded(columns, input, size, stride, padding, dilation)
  kernel: fold
  backward:
    columns: _unfold(grad, size, stride, padding, dilation)
  reference: np.pad(columns[:, ::2], [(0, 0), (0, 0), (0, 1)]) + np.pad(columns[:, 1::2], [(0, 0), (0, 0), (1, 0)])
  samples: {columns: [2, 4, 2], input: [3], size: 2, stride: 1, padding: 0, dilation: 1}

- op: unfold
  args: (Tensor x, int[] kernel_sizes, int[] strides = 1, int[] paddings = 0, int[] dilations = 1)
  doc: >-
    The windows of images, as [batch, channels * kernel elements, windows]. Four paddings are the
    top, the left, the bottom and the right.
  composite: |
    p = paddings
    _unfold(_channels_first(x, "NCHW", 2), kernel_sizes, strides, [p[0], p[2], p[1], p[3]] if len(p) == 4 else p, dilations)
  python: [functional]
  reference: |
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 0)]), (2, 2), (2, 3))
    windows.transpose(0, 1, 4, 5, 2, 3).reshape(len(x), 8, 4)
  samples: {x: [1, 2, 2, 3], kernel_sizes: 2, paddings: [1, 0, 0, 0]}

- op: fold
  args: >-
    (Tensor x, int[] output_sizes, int[] kernel_sizes, int[] strides = 1, int[] paddings = 0, int[]
    dilations = 1)
  doc: Adds windows, as `unfold` gives them, up into images.
  composite: |
    assert len(output_sizes) in (1, 2), "needs the height and the width"
    p = paddings
    _fold(x, [output_sizes[0], output_sizes[-1]], kernel_sizes, strides,
          [p[0], p[2], p[1], p[3]] if len(p) == 4 else p, dilations)
  python: [functional]
  reference: |
    y = np.zeros((len(x), 1, 2, 3))
    for w in range(2):
        y[:, 0, :, w:w + 2] += x[:, :, w].reshape(-1, 2, 2)
    y
  samples: {x: [2, 4, 2], output_sizes: [2, 3], kernel_sizes: 2}

# ---- Pooling and resizing ---------------------------------------------------------------------------

- op: _max_pool
  args: (Tensor x, int[] size, int[] stride, Padding padding, str rule)
  doc: The kernel of the max pools. `shapes::pool_windows` explains the arguments.
  infer: pooled(x, size, stride, padding, rule)
  kernel: max_pool
  backward:
    x: _max_pool_backward(grad, x, size, stride, padding, rule)
  reference: np.maximum(x[..., ::2], x[..., 1::2])
  samples: {x: [2, 2, 4], size: 2, stride: 2, padding: 0, rule: floor}

- op: _max_pool_backward
  args: (Tensor values, Tensor x, int[] size, int[] stride, Padding padding, str rule)
  doc: Shares each window's value out among the largest elements of `x` in it.
  infer: unpooled(values, shape(x), size, stride, padding, rule)
  kernel: max_pool_backward
  backward:
    values: _max_pool_gather(grad, x, size, stride, padding, rule)
    x: none
  reference: values * np.array([0, 0.5, 0.5])
  samples: {values: [1, 1, 1], x: {shape: [1, 1, 3], values: [1, 2, 2]}, size: 3, stride: 1, padding: 0, rule: floor}

- op: _max_pool_gather
  args: (Tensor values, Tensor x, int[] size, int[] stride, Padding padding, str rule)
  doc: The mean of the values at the largest elements of `x` in each window.
  infer: pooled_beside(values, x, size, stride, padding, rule)
  kernel: max_pool_gather
  backward:
    values: _max_pool_backward(grad, x, size, stride, padding, rule)
    x: none
  reference: values[..., 1:].mean(-1, keepdims=True)
  samples: {values: [1, 1, 3], x: {shape: [1, 1, 3], values: [1, 2, 2]}, size: 3, stride: 1, padding: 0, rule: floor}

- op: _max_pool_indices
  args: (Tensor x, int[] size, int[] stride, Padding padding, str rule)
  doc: Where in its plane the first largest element of each window is.
  infer: pooled_positions(x, size, stride, padding, rule)
  kernel: max_pool_indices
  backward: none
  reference: (x[..., ::2] < x[..., 1::2]) + np.array([0, 2])
  samples: {x: [2, 2, 4], size: 2, stride: 2, padding: 0, rule: floor}

- op: _max_pool_nd
  args: >-
    (Tensor x, int axes, str data_format, int[] size, int[]? stride, Padding padding, str rule, bool
    return_mask)
  output: (Tensor out, Tensor? mask)
  doc: The body of the max pools.
  composite: |
    samples = _channels_first(x, data_format, axes)
    step = size if stride is None else stride
    (_restore_format(_max_pool(samples, size, step, padding, rule), data_format),
     _restore_format(_max_pool_indices(samples, size, step, padding, rule), data_format) if return_mask else None)
  reference: np.maximum(x[:, ::2], x[:, 1::2])
  samples: {x: [1, 4, 2], axes: 1, data_format: NLC, size: 2, stride: null, padding: 0, rule: floor, return_mask: false}

- op: max_pool1d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool return_mask =
    False, bool ceil_mode = False)
  output: (Tensor out, Tensor? mask)
  doc: As `max_pool2d`, for one spatial axis.
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _max_pool_nd(x, 1, "NCL", kernel_size, stride, padding, rule, return_mask)
  python: [functional]
  reference: |
    x = np.pad(x, [(0, 0), (0, 0), (0, 1)], constant_values=-inf).reshape(*x.shape[:2], 3, 2)
    x.max(-1), x.argmax(-1) + [0, 2, 4]
  samples: {x: [1, 2, 5], kernel_size: 2, return_mask: true, ceil_mode: true}

- op: max_pool2d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool return_mask =
    False, bool ceil_mode = False, str data_format = "NCHW")
  output: (Tensor out, Tensor? mask)
  doc: >-
    The largest value in each window. NaN wins, and ties share the gradient. `stride` is by default
    the kernel size. `ceil_mode` adds a last window that reaches past the padding, if it holds some
    of the input. With `return_mask` it also gives where in its plane each window's first largest
    value is.
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _max_pool_nd(x, 2, data_format, kernel_size, stride, padding, rule, return_mask)
  python: [functional]
  reference: |
    x = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=-inf)
    np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))[:, :, ::2, ::2].max((4, 5))
  samples: {x: [1, 2, 3, 4], kernel_size: 3, stride: 2, padding: 1}

- op: max_pool3d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool return_mask =
    False, bool ceil_mode = False, str data_format = "NCDHW")
  output: (Tensor out, Tensor? mask)
  doc: As `max_pool2d`, for three spatial axes.
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _max_pool_nd(x, 3, data_format, kernel_size, stride, padding, rule, return_mask)
  python: [functional]
  reference: |
    np.maximum(x[:, :-1], x[:, 1:]).max(3, keepdims=True)
  samples: {x: [1, 3, 2, 2, 1], kernel_size: [2, 1, 2], stride: 1, data_format: NDHWC}

- op: adaptive_max_pool1d
  args: (Tensor x, int[] output_size, bool return_mask = False)
  output: (Tensor out, Tensor? mask)
  doc: As `adaptive_max_pool2d`, for one spatial axis.
  composite: _max_pool_nd(x, 1, "NCL", output_size, None, 0, "adaptive", return_mask)
  python: [functional]
  reference: np.stack([x[..., :3].max(-1), x[..., 2:].max(-1)], -1)
  samples: {x: [1, 2, 5], output_size: 2}

- op: adaptive_max_pool2d
  args: (Tensor x, int[] output_size, bool return_mask = False)
  output: (Tensor out, Tensor? mask)
  doc: As `max_pool2d`, with the windows of `adaptive_avg_pool2d`.
  composite: _max_pool_nd(x, 2, "NCHW", output_size, None, 0, "adaptive", return_mask)
  python: [functional]
  reference: np.stack([x[..., :2].max((2, 3)), x[..., 1:].max((2, 3))], -1)[:, :, None]
  samples: {x: [2, 1, 2, 3], output_size: [1, 2]}

- op: adaptive_max_pool3d
  args: (Tensor x, int[] output_size, bool return_mask = False)
  output: (Tensor out, Tensor? mask)
  doc: As `adaptive_max_pool2d`, for three spatial axes.
  composite: _max_pool_nd(x, 3, "NCDHW", output_size, None, 0, "adaptive", return_mask)
  python: [functional]
  reference: x.max((2, 3, 4), keepdims=True)
  samples: {x: [1, 2, 2, 1, 3], output_size: 1}

- op: _avg_pool
  args: (Tensor x, int[] size, int[] stride, Padding padding, str rule, bool exclusive, float divisor)
  doc: The kernel of the average pools. A divisor of 0 stands for the size of each window.
  infer: pooled(x, size, stride, padding, rule)
  kernel: average_pool
  backward:
    x: _avg_pool_backward(grad, shape(x), size, stride, padding, rule, exclusive, divisor)
  reference: (x[..., ::2] + x[..., 1::2]) / 2
  samples: {x: [2, 2, 4], size: 2, stride: 2, padding: 0, rule: floor, divisor: 0}

- op: _avg_pool_backward
  args: >-
    (Tensor values, int[] shape, int[] size, int[] stride, Padding padding, str rule, bool
    exclusive, float divisor)
  doc: The transpose of `_avg_pool`.
  infer: unpooled(values, shape, size, stride, padding, rule)
  kernel: average_pool_backward
  backward:
    values: _avg_pool(grad, size, stride, padding, rule, exclusive, divisor)
  reference: np.repeat(values, 2, -1) / divisor
  samples: {values: [2, 1, 2], shape: [2, 1, 4], size: 2, stride: 2, padding: 0, rule: floor, divisor: 4}

- op: _avg_pool_nd
  args: >-
    (Tensor x, int axes, str data_format, int[] size, int[]? stride, Padding padding, str rule, bool
    exclusive = True, float? divisor = None)
  doc: The body of the average pools. One window for a whole plane is a plain mean.
  composite: |
    assert divisor is None or divisor > 0, "divisor_override must be positive"
    samples = _channels_first(x, data_format, axes)
    whole = rule == "adaptive" and numel(x) > 0 and size in ([1], [1 for i in range(axes)])
    _restore_format(_mean(samples, [i + 2 for i in range(axes)], True) if whole
               else _avg_pool(samples, size, size if stride is None else stride, padding, rule, exclusive,
                              0.0 if divisor is None else divisor), data_format)
  reference: (x[:, ::2] + x[:, 1::2]) / 2
  samples: {x: [1, 4, 2], axes: 1, data_format: NLC, size: 2, stride: null, padding: 0, rule: floor}

- op: avg_pool1d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool exclusive = True,
    bool ceil_mode = False)
  doc: As `avg_pool2d`, for one spatial axis.
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _avg_pool_nd(x, 1, "NCL", kernel_size, stride, padding, rule, exclusive)
  python: [functional]
  reference: |
    sums = np.pad(x, [(0, 0), (0, 0), (1, 4)]).reshape(*x.shape[:2], 3, 3).sum(-1)[..., :2]
    sums / ([2, 2] if exclusive else [3, 3])
  samples:
    - {x: [1, 2, 4], kernel_size: 3, padding: 1}
    - {x: [1, 2, 4], kernel_size: 3, padding: 1, exclusive: false, ceil_mode: true}

- op: avg_pool2d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool ceil_mode = False,
    bool exclusive = True, float? divisor_override = None, str data_format = "NCHW")
  doc: >-
    The mean of each window of `max_pool2d`. The padding counts as zeros, unless it is `exclusive`.
    With `divisor_override`, each sum is divided by that.
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _avg_pool_nd(x, 2, data_format, kernel_size, stride, padding, rule, exclusive, divisor_override)
  python: [functional]
  reference: |
    x = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=nan)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))[:, :, ::2, ::2]
    np.nanmean(windows, (4, 5)) if divisor_override is None else np.nansum(windows, (4, 5)) / divisor_override
  samples:
    - {x: [1, 2, 3, 4], kernel_size: 3, stride: 2, padding: 1}
    - {x: [1, 1, 3, 3], kernel_size: 3, stride: 2, padding: 1, divisor_override: 5}

- op: avg_pool3d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool ceil_mode = False,
    bool exclusive = True, float? divisor_override = None, str data_format = "NCDHW")
  doc: As `avg_pool2d`, for three spatial axes.
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _avg_pool_nd(x, 3, data_format, kernel_size, stride, padding, rule, exclusive, divisor_override)
  python: [functional]
  reference: |
    (x[:, :-1] + x[:, 1:]).mean(3, keepdims=True) / 2
  samples: {x: [1, 3, 2, 2, 1], kernel_size: [2, 1, 2], stride: 1, data_format: NDHWC}

- op: adaptive_avg_pool1d
  args: (Tensor x, int[] output_size)
  doc: As `adaptive_avg_pool2d`, for one spatial axis.
  composite: _avg_pool_nd(x, 1, "NCL", output_size, None, 0, "adaptive")
  python: [functional]
  reference: np.stack([x[..., :3].mean(-1), x[..., 2:].mean(-1)], -1)
  samples: {x: [1, 2, 5], output_size: 2}

- op: adaptive_avg_pool2d
  args: (Tensor x, int[] output_size, str data_format = "NCHW")
  doc: >-
    The means of `output_size` windows. Of `n` along an axis, window `i` covers all that lies from
    `i / n` to `(i + 1) / n` of it.
  composite: _avg_pool_nd(x, 2, data_format, output_size, None, 0, "adaptive")
  python: [functional]
  reference: np.stack([x[..., :2].mean((2, 3)), x[..., 1:].mean((2, 3))], -1)[:, :, None]
  samples: {x: [2, 1, 2, 3], output_size: [1, 2]}

- op: adaptive_avg_pool3d
  args: (Tensor x, int[] output_size, str data_format = "NCDHW")
  doc: As `adaptive_avg_pool2d`, for three spatial axes.
  composite: _avg_pool_nd(x, 3, data_format, output_size, None, 0, "adaptive")
  python: [functional]
  reference: x.mean((2, 3, 4), keepdims=True)
  samples: {x: [1, 2, 2, 1, 3], output_size: 1}

- op: _cubic_weight
  args: (Tensor distance)
  doc: The weight of a sample in cubic convolution, with the slope of -0.75 that is usual.
  composite: |
    d = abs(distance)
    where(d <= 1, (1.25 * d - 2.25) * d * d + 1, ((3.75 - 0.75 * d) * d - 6) * d + 3)
  dtypes: float32, float64
  reference: |
    a, d = -0.75, np.abs(distance)
    np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4))

- op: _bounded_lerp
  args: (Tensor x, Tensor y, Tensor x_share, Tensor y_share)
  doc: The mix of two values by shares that add up to 1. Rounding never takes it beyond either.
  elementwise: clip(_multiply_no_nan(x_share, x) + _multiply_no_nan(y_share, y), minimum(x, y), maximum(x, y))
  backward:
    x: grad * x_share
    y: grad * y_share
    x_share: none
    y_share: none
  reference: x_share * x + y_share * y
  samples: {x_share: 0.25, y_share: 0.75}

- op: _interpolate_axis
  args: (Tensor x, int axis, Tensor at, bool cubic)
  doc: Interpolates along an axis at real positions, which pass no gradient. The edges go on.
  composite: |
    size = shape(x)[axis]
    spot = detach(at) if cubic else clip(detach(at), 0, size - 1)
    taps = floor(spot) + unsqueeze(arange(-1, 3) if cubic else arange(2), 1)
    shares = _cubic_weight(taps - spot) if cubic else 1 - abs(taps - spot)
    # A tap with no share reads the nearest value instead, so a NaN beside that stays out.
    read = cast(clip(where(shares == 0, round(spot), taps), 0, size - 1), "int64")
    weights = reshape(_as_dtype(shares, dtype(x)), shape(taps) + [1 for i in range(ndim(x) - axis - 1)])
    each = unbind(weights)
    places = unbind(read)
    (_sum(_multiply_no_nan(weights, _take(x, [read], [axis])), axis) if cubic
     else _bounded_lerp(_take(x, [places[0]], [axis]), _take(x, [places[1]], [axis]), each[0], each[1]))
  dtypes: float32, float64
  reference: np.reshape([np.interp(at, range(3), row) for row in x], (len(x), len(at)))
  samples: {x: [2, 3], axis: 1, at: {values: [-1, 0.25, 1, 1.5], dtype: float32}, cubic: false}

- op: _snap_to_integer
  args: (Tensor at)
  doc: Positions, with those that miss a whole number only by rounding, as `33 / 1.1` does, moved onto it.
  elementwise: where(abs(at - round(at)) <= 2.0 ** -49 * (abs(at) + 1), round(at), at)
  backward: none
  dtypes: float64
  reference: at

- op: _resize_axis
  args: (Tensor x, int axis, int size, float scale, str mode, bool align_corners, bool centred)
  doc: Resizes one axis. A scale of 0 stands for the ratio of the sizes.
  composite: |
    old = shape(x)[axis]
    assert size > 0 and old > 0, "the sizes must be positive"
    steps = arange(0, size, 1, "float64")
    ratio = (((old - 1) / (size - 1) if size > 1 else 0.0) if align_corners
             else 1 / scale if scale > 0 else old / size)
    (_take(x, [clip(cast(_snap_to_integer(steps / scale) if scale > 0 else steps * old / size, "int64"), 0, old - 1)], [axis])
     if mode == "nearest"
     else _interpolate_axis(x, axis, _snap_to_integer((steps + 0.5) * ratio - 0.5 if centred else steps * ratio), mode == "bicubic"))
  dtypes: float32, float64
  reference: np.repeat(x, 2, axis)
  samples: {axis: 1, size: 6, scale: 0, mode: nearest, align_corners: false}

- op: interpolate
  args: >-
    (Tensor x, int[]? size = None, float[]? scale_factor = None, str mode = "nearest", bool
    align_corners = False, int align_mode = 0, str? data_format = None)
  doc: >-
    Resizes the spatial axes to `size`, or by `scale_factor`. `mode` is 'nearest', 'area', 'linear',
    'bilinear', 'trilinear' or 'bicubic'. Samples lie at the centres of their cells; with
    `align_corners` the first and last ones coincide instead, and with `align_mode=1` the first.
  composite: |
    axes = ndim(x) - 2
    assert 1 <= axes <= 3, "needs a batch axis, channels, and one to three spatial axes"
    assert (mode in ("nearest", "area") or (mode == "linear" and axes == 1) or (mode == "trilinear" and axes == 3)
            or (mode in ("bilinear", "bicubic") and axes == 2)), "mode must be 'nearest', 'area', or one for this many spatial axes"
    assert align_mode in (0, 1), "align_mode must be 0 or 1"
    assert not (align_corners and mode in ("nearest", "area")), "this mode has no align_corners"
    given = (len(size) if size is not None and scale_factor is None
             else len(scale_factor) if scale_factor is not None and size is None else 0)
    assert given in (1, axes), "give size or scale_factor, as one number or one for each spatial axis"
    layout = "NCHW" if data_format is None else data_format
    samples = _channels_first(_widen(x), layout, axes)
    new = [size[i % given] if size is not None
           else 0 if scale_factor is None else int(shape(samples)[i + 2] * scale_factor[i % given])
           for i in range(axes)]
    centred = not align_corners and (align_mode == 0 or mode == "bicubic")
    # A factor that changes no size moves no sample.
    factors = None if new == shape(samples)[2:] else scale_factor
    outer_scale = 0.0 if factors is None else factors[0]
    inner_scale = 0.0 if factors is None else factors[-2 % given]
    old = shape(samples)[2:]
    # An axis that shrinks goes before one that grows, so that no step outgrows the input and the result.
    outer_first = axes == 3 and new[0] < old[0] and (new[1] > old[1] or new[2] > old[2])
    inner_first = axes > 1 and new[-2] < old[-2] and new[-1] > old[-1]
    thinner = (samples if not outer_first or mode == "area"
               else _resize_axis(samples, 2, new[0], outer_scale, mode, align_corners, centred))
    thinnest = (thinner if not inner_first or mode == "area"
                else _resize_axis(thinner, axes, new[-2], inner_scale, mode, align_corners, centred))
    one = (_avg_pool(samples, new, 1, 0, "adaptive", True, 0) if mode == "area"
           else _resize_axis(thinnest, axes + 1, new[-1], 0.0 if factors is None else factors[-1], mode, align_corners, centred))
    two = (one if axes < 2 or inner_first or mode == "area"
           else _resize_axis(one, axes, new[-2], inner_scale, mode, align_corners, centred))
    three = (two if axes < 3 or outer_first or mode == "area"
             else _resize_axis(two, 2, new[0], outer_scale, mode, align_corners, centred))
    _restore_format(_as_dtype(three, dtype(x)), layout)
  python: [functional]
  aliases: [upsample]
  reference: |
    for axis, new in enumerate(size or np.multiply(x.shape[2:], scale_factor).astype(int), 2):
        old = x.shape[axis]
        at = np.linspace(0, old - 1, new) if align_corners else (np.arange(new) + 0.5) * old / new - 0.5
        at = np.arange(new) * old // new if mode == 'nearest' else at
        matrix = np.array([np.interp(at, np.arange(old), row) for row in np.eye(old)])
        x = np.moveaxis(np.moveaxis(x, axis, -1) @ matrix, -1, axis)
    x
  samples:
    - {x: [1, 2, 2, 3], scale_factor: [2]}
    - {x: [1, 1, 3, 2], size: [2, 5], mode: bilinear}
    - {x: [2, 1, 3], size: [4], mode: linear, align_corners: true}
    - {x: [1, 1, 2, 2, 2], scale_factor: [1, 1.5, 0.5], mode: trilinear}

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

- op: _inverse_std
  args: (Tensor spread, float epsilon)
  doc: The factor of a norm. A variance that overflowed gives NaN, since a factor of 0 would hide that.
  elementwise: where(spread == inf, nan, rsqrt(spread + epsilon))
  reference: 1 / np.sqrt(spread + epsilon)
  samples: {spread: {range: [0.5, 2]}, epsilon: 0.25}

- op: _rms_norm
  args: (Tensor x, Tensor? weight = None, float epsilon = 1e-5)
  doc: The kernel of `rms_norm`, over the last axis.
  rowwise: |
    factor = _inverse_std(row_mean(x * x), epsilon)
    y = x * factor
    y if weight is None else y * weight
  backward:
    x: |
      g = grad if weight is None else grad * weight
      (g - y * (row_mean(g * x) * factor)) * factor  # The chain rule's cube of the factor could underflow.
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
    multiplies by `weight`, which has that shape or is flat. A row whose sum of squares overflows
    gives NaN.
  composite: |
    assert eps >= 0, "eps must not be negative"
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
    y, _, _ = _standardise(x, 1, 0, -1, epsilon)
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
    multiplies by `weight` and adds `bias`, which have that shape or are flat. A row whose sum of
    squared deviations overflows gives NaN.
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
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
    assert epsilon >= 0, "epsilon must not be negative"
    _normalize(x, p, 0 if ndim(x) == 1 and axis == 1 else axis, epsilon)
  amp: fp32
  python: [functional]
  reference: x / np.maximum(np.linalg.norm(x, p, axis if x.ndim > 1 else 0, keepdims=True), epsilon)
  samples:
    - {}
    - {x: [4], p: 1}

- op: _per_channel
  args: (Tensor values, Tensor x, str data_format)
  doc: One value for each channel of `x`, widened, in a shape that broadcasts to it.
  composite: |
    assert ndim(x) >= 2, "needs a batch axis and an axis of channels"
    axis = ndim(x) - 1 if channels_last(data_format) else 1
    assert shape(values) == [shape(x)[axis]], "needs one value for each channel"
    _broadcast_on_axis(_widen(values), axis, ndim(x))
  reference: values[None, :, None]
  samples: {values: [3], x: [2, 3, 2], data_format: NCL}

- op: _standardise
  args: (Tensor x, Tensor weight, Tensor bias, int[] axes, float epsilon)
  output: (Tensor out, Tensor mean, Tensor variance)
  doc: >-
    The kernel of the layer, batch, instance and group norms. A mean is rounded, by more than a narrow
    spread of large values, so the pass that sums the squares also finds what that mean missed.
  rowwise: |
    rough = detach(row_mean(x))
    near = x - rough
    missed = row_mean(near)
    shrink = where(abs(rough) > 1e18, 2.0 ** -50, 1)  # Or the square of that rounding could overflow.
    grow = where(abs(rough) > 1e18, 2.0 ** 100, 1)
    squares = (row_mean(square(near * shrink)) - square(missed * shrink)) * grow
    spread = where(squares < 0, 0, squares)
    factor = _inverse_std(spread, epsilon)
    centred = near - missed
    centred * factor * weight + bias, rough + missed, spread
  axis: axes
  backward:
    x: |
      g = grad_out * weight
      level = row_mean(g)
      slope = (row_mean(g * near) - missed * level) * factor
      ((g - level - centred * factor * slope) * factor
       + grad_mean / row_length(x) + centred * (2 * grad_variance / row_length(x)))
  reference: |
    x = np.broadcast_arrays(x, weight, bias)[0]
    centre, spread = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    (x - centre) / np.sqrt(spread + epsilon) * weight + bias, centre, spread
  samples: {x: [2, 2, 3], weight: [2, 1], bias: [2, 1], axes: [0, 2], epsilon: 0.5}

- op: _channel_norm
  args: (Tensor x, Tensor? weight, Tensor? bias, int[] axes, float epsilon, str data_format)
  output: (Tensor out, Tensor mean, Tensor variance)
  doc: '`_standardise`, with a weight and a bias for each channel, in the dtype of `x`.'
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
    wide = compute_dtype(x)
    y, centre, spread = _standardise(
        _widen(x), ones([], wide) if weight is None else _per_channel(weight, x, data_format),
        zeros([], wide) if bias is None else _per_channel(bias, x, data_format), axes, epsilon)
    _as_dtype(y, dtype(x)), centre, spread
  reference: |
    centre, spread = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    (x - centre) / np.sqrt(spread + epsilon) * weight, centre, spread
  samples: {x: [3, 2], weight: [2], bias: null, axes: [0], data_format: NC}

- op: _copy_pair
  args: (Tensor first, Tensor second, Tensor new_first, Tensor new_second)
  output: (Tensor first_out, Tensor second_out)
  doc: In place, two copies as one write, so that neither is made if the other is refused.
  elementwise: new_first, new_second
  backward: none
  inplace: [first, second]
  amp: keep

- op: _update_running_stats
  args: (Tensor old_mean, Tensor old_variance, Tensor mean, Tensor variance, float momentum)
  output: (Tensor new_mean, Tensor new_variance)
  doc: >-
    Running statistics after one more batch. A channel whose own are not finite, and whose result
    is therefore NaN, keeps the old ones.
  elementwise: |
    usable = isfinite(variance)
    (where(usable, lerp(mean, old_mean, momentum), old_mean),
     where(usable, lerp(variance, old_variance, momentum), old_variance))
  backward: none
  reference: |
    np.broadcast_arrays(momentum * old_mean + (1 - momentum) * mean, momentum * old_variance + (1 - momentum) * variance)
  samples: {momentum: 0.75}

- op: _batch_norm_train
  args: >-
    (Tensor x, Tensor running_mean, Tensor running_var, Tensor? weight, Tensor? bias, float
    momentum, float epsilon, str data_format)
  doc: '`batch_norm` by the statistics of the batch.'
  composite: |
    assert 0 <= momentum <= 1, "momentum must be from 0 to 1"
    first = 0 if channels_last(data_format) else 1
    axes = [i if i < 1 else i + first for i in range(ndim(x) - 1)]
    y, centre, spread = _channel_norm(x, weight, bias, axes, epsilon, data_format)
    old_mean = detach(running_mean)
    old_var = detach(running_var)
    # One value says nothing of the variance.
    new_mean, new_var = _update_running_stats(_widen(old_mean), _widen(old_var), flatten(detach(centre)),
                                          flatten(detach(spread)), momentum if numel(x) > numel(centre) else 1.0)
    _copy_pair_(old_mean, old_var, _as_dtype(new_mean, dtype(old_mean)), _as_dtype(new_var, dtype(old_var)))
    y
  reference: (x - x.mean(0)) / np.sqrt(x.var(0) + epsilon)
  samples: {x: [3, 2], running_mean: [2], running_var: [2], weight: null, bias: null, momentum: 1, data_format: NC}

- op: _batch_norm_infer
  args: (Tensor x, Tensor centre, Tensor factor, Tensor bias)
  doc: The kernel of `batch_norm` with known statistics.
  elementwise: (x - centre) * factor + bias

- op: batch_norm
  args: >-
    (Tensor x, Tensor running_mean, Tensor running_var, Tensor? weight = None, Tensor? bias = None,
    bool training = False, float momentum = 0.9, float epsilon = 1e-5, str data_format = "NCHW",
    bool? use_global_stats = None)
  doc: >-
    Gives each channel mean 0 and variance 1, then multiplies by `weight` and adds `bias`. In
    `training` it uses the batch's mean and biased variance, and moves the running ones toward those
    in place, keeping the share `momentum`. Otherwise it uses the running ones. `use_global_stats`
    overrides `training`. A batch with one value for each channel gives the bias, and leaves the
    running statistics. A channel whose variance is not finite gives NaN, and leaves them too.
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
    centre = _per_channel(running_mean, x, data_format)
    spread = _per_channel(running_var, x, data_format)
    learns = (training if use_global_stats is None else not use_global_stats) and numel(x) > 0
    # The graph gets a copy of the mean, which a later call in training moves.
    (_batch_norm_train(x, running_mean, running_var, weight, bias, momentum, epsilon, data_format) if learns
     else _as_dtype(_batch_norm_infer(_widen(x), assign(centre),
                       _inverse_std(spread, epsilon) if weight is None
                       else _inverse_std(spread, epsilon) * _per_channel(weight, x, data_format),
                       zeros([], dtype(centre)) if bias is None else _per_channel(bias, x, data_format)), dtype(x)))
  amp: keep
  python: [functional]
  reference: |
    axis = -1 if data_format == 'NLC' else 1
    x = np.moveaxis(x, axis, -1)
    centre, spread = (x.mean((0, 1)), x.var((0, 1))) if training else (running_mean, running_var)
    y = (x - centre) / np.sqrt(spread + epsilon)
    np.moveaxis(y if weight is None else y * weight + bias, -1, axis)
  samples:
    - {x: [2, 2, 3], running_mean: [2], running_var: {shape: [2], range: [1, 2]}, weight: [2], bias: [2]}
    - {x: [2, 2, 3], running_mean: [2], running_var: [2], weight: [2], bias: [2], training: true, momentum: 1}
    - {x: [2, 3, 2], running_mean: [2], running_var: [2], training: true, momentum: 1, data_format: NLC}

- op: instance_norm
  args: >-
    (Tensor x, Tensor? running_mean = None, Tensor? running_var = None, Tensor? weight = None,
    Tensor? bias = None, bool use_input_stats = True, float momentum = 0.9, float eps = 1e-5, str
    data_format = "NCHW")
  doc: >-
    Gives each channel of each sample mean 0 and variance 1, then multiplies by `weight` and adds
    `bias`. Running statistics are refused.
  composite: |
    assert running_mean is None and running_var is None and use_input_stats, "running statistics are not offered"
    assert ndim(x) >= 3, "needs a batch axis, channels and a spatial axis"
    first = 1 if channels_last(data_format) else 2
    y, _, _ = _channel_norm(x, weight, bias, [first + i for i in range(ndim(x) - 2)], eps, data_format)
    y
  amp: keep
  python: [functional]
  reference: |
    y = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + eps)
    y * weight[:, None] + bias[:, None]
  samples: {x: [2, 2, 4], weight: [2], bias: [2], eps: 0.25}

- op: group_norm
  args: >-
    (Tensor x, int num_groups, float epsilon = 1e-5, Tensor? weight = None, Tensor? bias = None, str
    data_format = "NCHW")
  doc: >-
    Gives each group of channels of each sample mean 0 and variance 1, then multiplies each channel
    by its `weight` and adds its `bias`.
  composite: |
    assert ndim(x) >= 2, "needs a batch axis and an axis of channels"
    assert epsilon >= 0, "epsilon must not be negative"
    samples = _channels_first(_widen(x), data_format, ndim(x) - 2)
    assert num_groups > 0 and shape(samples)[1] % num_groups == 0, "num_groups must divide the channels"
    split = [num_groups, shape(samples)[1] // num_groups]
    y, _, _ = _standardise(
        unflatten(samples, 1, split),
        ones([], dtype(samples)) if weight is None else unflatten(_per_channel(weight, samples, "NC"), 1, split),
        zeros([], dtype(samples)) if bias is None else unflatten(_per_channel(bias, samples, "NC"), 1, split),
        [i + 2 for i in range(ndim(x) - 1)], epsilon)
    _restore_format(_as_dtype(flatten(y, 1, 2), dtype(x)), data_format)
  amp: keep
  python: [functional]
  reference: |
    x = x.swapaxes(1, 2) if data_format == 'NLC' else x
    rows = x.reshape(len(x), num_groups, 4)
    y = ((rows - rows.mean(2)[..., None]) / np.sqrt(rows.var(2)[..., None] + epsilon)).reshape(x.shape)
    y.swapaxes(1, 2) if data_format == 'NLC' else y * weight[:, None] + bias[:, None]
  samples:
    - {x: [2, 4, 2], num_groups: 2, weight: [4], bias: [4], epsilon: 0.25}
    - {x: [1, 2, 4], num_groups: 2, data_format: NLC}

- op: _cosine_similarity
  args: (Tensor x, Tensor y, int axis, float epsilon)
  doc: The kernel of `cosine_similarity`. It divides each row by its largest value, so no square overflows.
  rowwise: |
    x_top = detach(row_max(abs(x)))
    y_top = detach(row_max(abs(y)))
    x_unit = where(x_top > 0, x_top, 1)
    y_unit = where(y_top > 0, y_top, 1)
    a = x / x_unit
    b = y / y_unit
    lengths = _norm_pow(row_sum(a * a) * row_sum(b * b), 0.5)
    cosine = _divide_or_zero(row_sum(a * b), maximum(lengths, epsilon / x_unit / y_unit))
    cosine - detach(cosine - clip(cosine, -1, 1))  # What is cut off is rounding, so the derivatives stay.
  axis: axis
  reference: |
    x, y = np.broadcast_arrays(x, y)
    lengths = np.linalg.norm(x, None, axis, True) * np.linalg.norm(y, None, axis, True)
    (x * y).sum(axis, keepdims=True) / np.maximum(lengths, epsilon)
  samples:
    - {axis: 1, epsilon: 1e-8}
    - {axis: 0, epsilon: 100}

- op: cosine_similarity
  args: (Tensor x1, Tensor x2, int axis = 1, float eps = 1e-8)
  doc: >-
    The inner product along an axis, divided by the product of the two norms, or by `eps` if that is
    larger. It lies from -1 to 1.
  composite: |
    assert eps >= 0, "eps must not be negative"
    _as_dtype(squeeze(_cosine_similarity(_widen(x1), _widen(x2), axis, eps), axis), dtype(x1))
  amp: fp32
  python: [functional]
  reference: |
    x1, x2 = np.broadcast_arrays(x1, x2)
    (x1 * x2).sum(axis) / np.sqrt(np.square(x1).sum(axis) * np.square(x2).sum(axis))
  samples:
    - {}
    - {x2: [2, 1], axis: 0}

- op: pairwise_distance
  args: (Tensor x, Tensor y, float p = 2.0, float epsilon = 1e-6, bool keepdim = False)
  doc: The `p`-norm of `x - y + epsilon` along the last axis.
  composite: _as_dtype(norm(_widen(x) - _widen(y) + epsilon, p, -1, keepdim), dtype(x))
  amp: fp32
  python: [functional]
  reference: np.linalg.norm(x - y + epsilon, p, -1, keepdim)
  samples:
    - {}
    - {y: [3], p: 1, keepdim: true}

# ---- Dropout and attention --------------------------------------------------------------------------

- op: _bernoulli_mask
  args: (int[] shape, float probability)
  doc: Random bools.
  infer: created(shape, "bool")
  kernel: bernoulli_mask
  reference: none

- op: _apply_dropout_mask
  args: (Tensor x, Tensor kept, float factor, float dropped = 0.0)
  doc: '`x * factor` where it is kept, and else one value.'
  elementwise: where(kept, x * factor, dropped)
  reference: np.where(kept, x * factor, dropped)

- op: dropout
  args: >-
    (Tensor x, float p = 0.5, int[]? axis = None, bool training = True, bool inplace = False, str
    mode = "upscale_in_train")
  doc: >-
    In `training`, replaces each value with zero with the probability `p`, and divides the rest by
    `1 - p`. With `mode='downscale_in_infer'` it multiplies by `1 - p` outside training instead.
    With `axis`, one draw serves all values that differ only on the other axes.
  composite: |
    assert 0 <= p <= 1, "p must be from 0 to 1"
    assert mode in ("upscale_in_train", "downscale_in_infer"), "mode must be 'upscale_in_train' or 'downscale_in_infer'"
    upscales = mode == "upscale_in_train"
    idle = p == 0 or (upscales and not training)
    y = (x if idle else x * (1 - p) if not training
         else _apply_dropout_mask(x, _bernoulli_mask(shape(x) if axis is None else sizes_on(x, axis), 1 - p),
                    1 / (1 - p) if upscales and p < 1 else 1.0))
    copy_(x, y) if inplace and not idle else y
  python: [functional]
  reference: none
  samples:
    - {x: [3, 4], p: 0.25}
    - {x: [3, 4], axis: 1}
    - {training: false, mode: downscale_in_infer}

- op: dropout2d
  args: (Tensor x, float p = 0.5, bool training = True, str data_format = "NCHW")
  doc: '`dropout` of whole channels of images.'
  composite: _restore_format(dropout(_channels_first(x, data_format, 2), p, [0, 1], training), data_format)
  python: [functional]
  reference: none
  samples: {x: [2, 3, 1, 2]}

- op: dropout3d
  args: (Tensor x, float p = 0.5, bool training = True, str data_format = "NCDHW")
  doc: '`dropout` of whole channels of volumes.'
  composite: _restore_format(dropout(_channels_first(x, data_format, 3), p, [0, 1], training), data_format)
  python: [functional]
  reference: none
  samples: {x: [2, 3, 1, 1, 2]}

- op: alpha_dropout
  args: (Tensor x, float p = 0.5, bool training = True)
  doc: >-
    The dropout for `selu`: dropped values become its lower limit, and a linear map then restores
    mean 0 and variance 1.
  composite: |
    assert 0 <= p <= 1, "p must be from 0 to 1"
    limit = -1.7580993408473766
    factor = ((1 - p) * (1 + p * limit * limit)) ** -0.5 if p < 1 else 0.0
    (x if p == 0 or not training
     else _as_dtype(_apply_dropout_mask(_widen(x), _bernoulli_mask(shape(x), 1 - p), factor, factor * limit) - factor * limit * p, dtype(x)))
  python: [functional]
  reference: none
  samples: {x: [3, 4]}

- op: _attention_weights
  args: (Tensor scores, Tensor bias, float scale)
  doc: The softmax of `scores * scale + bias`. A bias of `-inf` hides a score, and a hidden row is 0.
  rowwise: |
    z = where(bias == -inf, -inf, scores * scale + bias)
    peak = row_max(z)
    terms = exp(z - where(peak == -inf, 0, peak))
    total = row_sum(terms)
    terms * (1 / where(total == 0, 1, total))
  backward:
    scores: out * (grad - row_sum(grad * out)) * scale
    bias: out * (grad - row_sum(grad * out))
  amp: fp32
  called_from: python
  reference: |
    terms = np.exp(scores * scale + bias)
    terms / terms.sum(-1, keepdims=True)

- op: _attention_block
  args: >-
    (Tensor query, Tensor key, Tensor value, Tensor? mask, float dropout_p, int? diagonal, float
    scale)
  doc: Attention for one block of queries, which see no keys above the `diagonal`.
  composite: |
    scores = _matmul(query, key, None, False, True)
    nothing = zeros([], dtype(scores))
    given = nothing if mask is None else _as_dtype(mask, dtype(scores)) if is_float(mask) else where(mask, nothing, -inf)
    bias = given if diagonal is None else where(_diagonal_offsets(scores) > diagonal, -inf, given)
    _matmul(dropout(_attention_weights(scores, bias, scale), dropout_p), value)
  dtypes: {default: 'float32, float64', mask: 'bool, floats'}
  called_from: composites
  reference: |
    terms = np.tril(np.exp(query @ key.T * scale + mask), diagonal)
    terms / terms.sum(-1, keepdims=True) @ value
  samples: {query: [2, 2], key: [3, 2], value: [3, 1], mask: [2, 3], dropout_p: 0, diagonal: 1}

- op: _attention
  args: (Tensor query, Tensor key, Tensor value, Tensor? mask, float dropout_p, bool causal, float scale)
  doc: '`_attention_block` a block at a time, over [batch, heads, length, depth].'
  composite: builtin
  dtypes: {default: 'float32, float64', mask: 'bool, floats'}
  reference: |
    terms = np.tril(np.exp(query @ key.swapaxes(2, 3) * scale))
    terms / terms.sum(-1, keepdims=True) @ value
  samples: {query: [1, 1, 2, 2], key: [1, 1, 2, 2], value: [1, 1, 2, 1], mask: null, dropout_p: 0}

- op: _heads_first
  args: (Tensor x, int heads)
  doc: From [batch, length, heads, depth], widened, with each head repeated to make up `heads`.
  composite: |
    assert ndim(x) == 4 and shape(x)[2] > 0 and heads % shape(x)[2] == 0, "the heads of the keys must divide those of the queries"
    moved = swapaxes(_widen(x), 1, 2)
    moved if shape(x)[2] == heads else repeat_interleave(moved, heads // shape(x)[2], 1)
  reference: np.repeat(x.swapaxes(1, 2), 2, 1)
  samples: {x: [1, 2, 2, 1], heads: 4}

- op: scaled_dot_product_attention
  args: >-
    (Tensor query, Tensor key, Tensor value, Tensor? attn_mask = None, float dropout_p = 0.0, bool
    is_causal = False, bool training = True, str? backend = None, float? scale = None, bool
    enable_gqa = True)
  doc: >-
    `softmax(query @ key.T * scale + attn_mask) @ value` for each head, over [batch, length, heads,
    depth], in memory that is linear in the lengths. `scale` is by default `depth ** -0.5`. The mask
    broadcasts to [batch, heads, queries, keys]; a bool one is true where a query may look. With
    `is_causal`, query `i` sees the keys up to `i`, so a cache of earlier keys needs a mask instead.
    A query that sees none gives 0. Several query heads may share a head of the keys. `backend` has
    no effect.
  composite: |
    assert ndim(query) == ndim(key) == ndim(value) == 4, "needs [batch, length, heads, depth]"
    q = shape(query)
    k = shape(key)
    assert q[0] == k[0] and q[3] == k[3] and k[:3] == shape(value)[:3], "the batch, the depth, and the length and heads of the keys and values must agree"
    assert enable_gqa or q[2] == k[2], "without enable_gqa the heads must agree"
    assert 0 <= dropout_p <= 1, "dropout_p must be from 0 to 1"
    scores = [q[0], q[2], q[1], k[1]]
    assert attn_mask is None or ndim(attn_mask) <= 4, "the mask has at most four axes"
    mask = None if attn_mask is None else unsqueeze(attn_mask, [i for i in range(4 - ndim(attn_mask))])
    assert mask is None or shape(expand(detach(mask), scores)) == scores, "the mask must broadcast to the scores"
    attended = _attention(_heads_first(query, q[2]), _heads_first(key, q[2]), _heads_first(value, q[2]), mask,
                          dropout_p if training else 0.0, is_causal,
                          scale if scale is not None else q[3] ** -0.5 if q[3] > 0 else 1.0)
    _as_dtype(swapaxes(attended, 1, 2), dtype(query))
  dtypes: {attn_mask: 'bool, floats'}
  amp: low
  python: [functional]
  reference: |
    key, value = (np.repeat(each, query.shape[2] // key.shape[2], 2) for each in (key, value))
    terms = np.exp(np.einsum('bqhd,bkhd->bhqk', query, key) * (scale or query.shape[3] ** -0.5))
    if attn_mask is not None:
        terms = terms * (attn_mask if attn_mask.dtype == bool else np.exp(attn_mask))
    terms = np.tril(terms) if is_causal else terms
    np.einsum('bhqk,bkhd->bqhd', terms / np.maximum(terms.sum(-1, keepdims=True), 1e-300), value)
  samples:
    - {query: [1, 2, 2, 2], key: [1, 3, 1, 2], value: [1, 3, 1, 1], is_causal: true}
    - {query: [2, 2, 1, 1], key: [2, 2, 1, 1], value: [2, 2, 1, 2], attn_mask: [2, 1, 1, 2], scale: 0.5}
    - {query: [1, 2, 1, 2], key: [1, 2, 1, 2], value: [1, 2, 1, 2],
       attn_mask: {shape: [2, 2], values: [1, 1, 0, 0], dtype: bool}}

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
  composite: _softmax(x if dtype is None else _as_dtype(x, dtype), axis)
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
  composite: _log_softmax(x if dtype is None else _as_dtype(x, dtype), axis)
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

- op: _gather_label
  args: (Tensor x, Tensor label, int axis, int ignore_index)
  doc: The element that each label names along the axis, or 0 for an ignored label.
  infer: picked(x, label, axis)
  kernel: gather_label
  backward:
    x: _scatter_label(grad, label, shape(x), axis, ignore_index)
  dtypes: {label: integers}
  reference: np.where(label == ignore_index, 0, np.take_along_axis(x, label, axis))
  samples:
    - {x: [3, 4], label: {shape: [3, 1], values: [2, 1, 0]}, axis: 1, ignore_index: 1}
    - {x: [3, 2], label: {shape: [1, 2], values: [2, 1]}, axis: 0, ignore_index: -100}

- op: _scatter_label
  args: (Tensor values, Tensor label, int[] shape, int axis, int ignore_index)
  doc: Zeros, with each value at the place that its label names.
  infer: placed(values, label, shape, axis)
  kernel: scatter_label
  backward:
    values: _gather_label(grad, label, axis, ignore_index)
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
     else _divide_or_zero(_sum(losses), _sum(weights)))
  dtypes: {weights: all}
  reference: |
    count = losses.size if weights is None else weights.sum()
    {'none': losses, 'sum': losses.sum(), 'mean': losses.sum() / count}[reduction]
  samples:
    - {reduction: mean}
    - {reduction: sum}
    - {reduction: none}
    - {reduction: mean, weights: {range: [1, 2]}}

- op: _divide_or_zero
  args: (Tensor total, Tensor count)
  doc: '`total / count`, and 0 for a count of 0.'
  elementwise: where(count == 0, 0, total / count)
  reference: total / count
  samples: {count: {range: [1, 3]}}

- op: _check_loss_operand
  args: (Tensor x, Tensor other)
  doc: '`x` in the dtype that it computes in, once it or `other` is seen to broadcast to the larger of the two.'
  composite: |
    a = shape(x)
    b = shape(other)
    shared = len(a) if len(a) < len(b) else len(b)
    x_grows = [1 if (i >= shared or a[-1 - i] == 1) and b[-1 - i] != 1 else 0 for i in range(len(b))]
    other_grows = [1 if (i >= shared or b[-1 - i] == 1) and a[-1 - i] != 1 else 0 for i in range(len(a))]
    nested = x_grows == [0 for i in range(len(b))] or other_grows == [0 for i in range(len(a))]
    assert shape(x) == shape(other) or nested, "broadcasting would pair every value with every other, as for [N, 1] and [N]; give the arguments one shape"
    _as_dtype(x, compute_dtype(x))
  dtypes: numbers
  reference: x
  samples: {x: [3], other: [2, 3]}

- op: mse_loss
  args: (Tensor input, Tensor label, str reduction = "mean")
  doc: >-
    The squared difference, reduced by 'mean', 'sum' or 'none'. One argument may broadcast to the
    other. Shapes such as [N, 1] and [N], whose result would outgrow both, are refused.
  composite: |
    loss = _reduce_loss(square(_widen(input) - _check_loss_operand(label, input)), reduction)
    _as_dtype(loss, dtype(input)) if dtype(label) == dtype(input) or not is_float(label) else loss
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
  doc: The absolute difference, reduced by 'mean', 'sum' or 'none'. The shapes are as in `mse_loss`.
  composite: |
    loss = _reduce_loss(abs(_widen(input) - _check_loss_operand(label, input)), reduction)
    _as_dtype(loss, dtype(input)) if dtype(label) == dtype(input) or not is_float(label) else loss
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

- op: _safe_log
  args: (Tensor x)
  doc: The logarithm, whose gradient at 0 is 0 if nothing used the result.
  elementwise: log(x)
  backward:
    x: where((x == 0) & (grad == 0), 0, grad / x)
  reference: np.log(x)
  samples: {x: {range: [0.5, 2]}}

- op: _multiply_no_nan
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

- op: _smoothed_gather
  args: (Tensor x, Tensor label, int axis, int ignore_index, float smoothing)
  doc: The value of `x` at each label, mixed with its mean over the classes by `smoothing`.
  composite: |
    at_label = _gather_label(x, label, axis, ignore_index)
    (at_label if smoothing == 0
     else where(label == ignore_index, 0, (1 - smoothing) * at_label + smoothing * _mean(x, axis, True)))
  dtypes: {default: 'float32, float64', label: integers}
  reference: |
    mixed = (1 - smoothing) * np.take_along_axis(x, label, axis) + smoothing * x.mean(axis)[:, None]
    np.where(label == ignore_index, 0, mixed)
  samples: {x: [3, 4], label: {shape: [3, 1], values: [2, 1, 0]}, axis: 1, ignore_index: 1, smoothing: 0.25}

- op: _class_nll
  args: >-
    (Tensor log_p, Tensor label, Tensor? weight, int ignore_index, str reduction, int axis, float
    smoothing)
  doc: The negative log likelihood of class labels.
  composite: |
    column = label if ndim(label) == ndim(log_p) else unsqueeze(label, axis)
    plain = 0 - _smoothed_gather(log_p, column, axis, ignore_index, smoothing)
    weights = (column != ignore_index if weight is None
               else _smoothed_gather(_per_class(weight, log_p, axis), column, axis, ignore_index, smoothing))
    losses = plain if weight is None else _multiply_no_nan(weights, plain)
    drops_axis = reduction == "none" and ndim(label) < ndim(log_p)
    _reduce_loss(squeeze(losses, axis) if drops_axis else losses, reduction, weights)
  dtypes: {default: 'float32, float64', label: integers, weight: floats}
  reference: -np.take_along_axis(log_p, label, axis).sum() / max(label.size, 1)
  samples: {log_p: [3, 4], label: {shape: [3, 1], values: [2, 1, 0]}, weight: null,
            ignore_index: -100, reduction: mean, axis: 1, smoothing: 0}

- op: _check_label_range
  args: (Tensor label, float low, float high, str rule, str reduction)
  doc: >-
    Labels, checked unless the reduction is 'none', after which the caller can still mask the loss of
    a padded one. They may miss the range by 0.01, which covers a step of bfloat16 at 1.
  composite: label if reduction == "none" else _check_domain(label, low - 0.01, high + 0.01, rule)
  dtypes: float32, float64
  reference: label
  samples: {label: {range: [0.1, 0.9]}, low: 0, high: 1, rule: it must be a probability, reduction: sum}

- op: _soft_label_loss
  args: (Tensor log_p, Tensor label, Tensor? weight, str reduction, int axis, float smoothing)
  doc: The cross-entropy with a distribution over the classes.
  composite: |
    assert shape(label) == shape(log_p) and is_float(label), "soft labels are floats shaped like the input"
    given = _check_label_range(_widen(label), 0, inf, "soft labels must not be negative", reduction)
    target = given if smoothing == 0 else (1 - smoothing) * given + smoothing / shape(label)[axis]
    plain = 0 - _sum(_multiply_no_nan(target, log_p), axis, True)
    weights = None if weight is None else _sum(target * _per_class(weight, log_p, axis), axis, True)
    _reduce_loss(plain if weights is None else _multiply_no_nan(weights, plain), reduction, weights)
  dtypes: {default: 'float32, float64', label: all, weight: floats}
  reference: -(label * log_p).sum(axis).mean()
  samples: {label: {range: [0.1, 0.9]}, weight: null, reduction: mean, axis: 1, smoothing: 0}

- op: cross_entropy
  args: >-
    (Tensor input, Tensor label, Tensor? weight = None, int ignore_index = -100, str reduction =
    "mean", bool soft_label = False, int axis = -1, bool use_softmax = True, float label_smoothing
    = 0.0)
  doc: >-
    The cross-entropy of logits (or, without `use_softmax`, probabilities) with labels. These are
    class indices, with or without an axis of size 1 for the classes, or with `soft_label`
    distributions; with `label_smoothing`, their dtype says which. `weight` has one value for each
    class. A mean leaves out ignored labels, divides by the sum of the weights, and is 0 if every
    label is ignored. Probabilities outside 0 to 1 are refused, and a mean or sum refuses negative
    soft labels.
  composite: |
    assert ndim(input) > 0, "the input needs an axis of classes"
    assert 0 <= label_smoothing <= 1, "label_smoothing must be from 0 to 1"
    soft = soft_label if label_smoothing == 0 else is_float(label)
    assert soft or not is_float(label), "labels are class indices, unless soft_label=True"
    log_p = (_log_softmax(_widen(input), axis) if use_softmax
             else _safe_log(_check_domain(_widen(input), 0, 1.01, "without use_softmax the input must be probabilities, from 0 to 1")))
    loss = (_soft_label_loss(log_p, label, weight, reduction, axis, label_smoothing) if soft
            else _class_nll(log_p, label, weight, ignore_index, reduction, axis, label_smoothing))
    _as_dtype(loss, dtype(input))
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
    _as_dtype(_class_nll(_widen(input), label, weight, ignore_index, reduction, 1, 0), dtype(input))
  dtypes: {label: integers}
  amp: fp32
  python: [functional]
  reference: -input[np.arange(len(label)), label].sum()
  samples: {input: [3, 4], label: {values: [2, 1, 0]}, reduction: sum}

- op: _finish_loss
  args: (Tensor losses, Tensor input, str reduction, Tensor? weight = None)
  doc: Weighs losses, applies the reduction, and gives the dtype of the input.
  composite: |
    weighed = losses if weight is None else losses * expand_as(_widen(weight), losses)
    _as_dtype(_reduce_loss(weighed, reduction), dtype(input))
  dtypes: {losses: 'float32, float64', default: floats}
  reference: (losses * weight).mean()
  samples: {losses: {dtype: float64}, reduction: mean, weight: [3]}

- op: _label_like
  args: (Tensor label, Tensor input)
  doc: Labels, which must not broadcast against the input, in the dtype that it computes in.
  composite: |
    assert shape(label) == shape(input), "the labels must have the shape of the input"
    _as_dtype(label, compute_dtype(input))
  dtypes: {label: all}
  reference: label * 1.0

- op: _binary_labels
  args: (Tensor label, Tensor input, str reduction, Tensor? weight = None)
  doc: '`_label_like`, for labels from 0 to 1. They may be anything where the weight is 0.'
  composite: |
    given = _label_like(label, input)
    used = given if weight is None else where(expand_as(weight, given) == 0, clip(given, 0, 1), given)
    _check_label_range(used, 0, 1, "the labels must be from 0 to 1; to leave one out, mask the losses of reduction='none'", reduction)
  dtypes: {label: all}
  reference: label * 1.0
  samples:
    - {label: {range: [0.1, 0.9]}, reduction: sum}
    - {label: {range: [0.1, 0.9]}, reduction: none, weight: [3]}

- op: _binary_cross_entropy
  args: (Tensor p, Tensor label)
  doc: The kernel of `binary_cross_entropy`.
  elementwise: -(label * maximum(log(p), -100) + (1 - label) * maximum(log1p(-p), -100))
  backward:
    p: grad * ((1 - label) / maximum(1 - p, 1e-12) - label / maximum(p, 1e-12))
  reference: -label * np.log(p) - (1 - label) * np.log(1 - p)
  samples: {p: {range: [0.1, 0.9]}}

- op: binary_cross_entropy
  args: (Tensor input, Tensor label, Tensor? weight = None, str reduction = "mean")
  doc: >-
    `-label * log(input) - (1 - label) * log(1 - input)`, times `weight`, for probabilities. Each
    logarithm is at least -100. An input outside 0 to 1 is refused. A mean or sum refuses such a
    label too, unless its weight is 0.
  composite: |
    p = _check_domain(_widen(input), 0, 1, "the input must be probabilities, from 0 to 1; for logits, use binary_cross_entropy_with_logits")
    _finish_loss(_binary_cross_entropy(p, _binary_labels(label, input, reduction, weight)), input, reduction, weight)
  dtypes: {label: all}
  amp: fp32
  python: [functional]
  reference: |
    losses = -(label * np.log(input) + (1 - label) * np.log(1 - input)) * (1 if weight is None else weight)
    {'none': losses, 'sum': losses.sum(), 'mean': np.mean(losses)}[reduction]
  samples:
    - {input: {range: [0.1, 0.9]}, label: {range: [0, 1]}}
    - {input: {range: [0.1, 0.9]}, label: {range: [0, 1]}, weight: [3], reduction: none}

- op: _bce_with_logits
  args: (Tensor logit, Tensor positive, Tensor negative)
  doc: The cross-entropy of a logit, with a weight for each of the two outcomes.
  elementwise: -(_multiply_no_nan(positive, log_sigmoid(logit)) + _multiply_no_nan(negative, log_sigmoid(-logit)))
  backward:
    logit: grad * (negative * sigmoid(logit) - positive * sigmoid(-logit))
  reference: positive * np.logaddexp(0, -logit) + negative * np.logaddexp(0, logit)

- op: binary_cross_entropy_with_logits
  args: >-
    (Tensor logit, Tensor label, Tensor? weight = None, str reduction = "mean", Tensor? pos_weight =
    None)
  doc: '`binary_cross_entropy` of `sigmoid(logit)`, without overflow. `pos_weight` scales its first term.'
  composite: |
    target = _binary_labels(label, logit, reduction, weight)
    positive = target if pos_weight is None else target * expand_as(_widen(pos_weight), target)
    _finish_loss(_bce_with_logits(_widen(logit), positive, 1 - target), logit, reduction, weight)
  dtypes: {label: all}
  amp: fp32
  python: [functional]
  reference: |
    p = 1 / (1 + np.exp(-logit))
    losses = -(1 if pos_weight is None else pos_weight) * label * np.log(p) - (1 - label) * np.log(1 - p)
    losses = losses if weight is None else losses * weight
    {'none': losses, 'sum': losses.sum(), 'mean': np.mean(losses)}[reduction]
  samples:
    - {label: {range: [0, 1]}}
    - {label: {range: [0, 1]}, weight: [2, 1], pos_weight: [3], reduction: sum}

- op: sigmoid_focal_loss
  args: >-
    (Tensor logit, Tensor label, Tensor? normalizer = None, float alpha = 0.25, float gamma = 2.0,
    str reduction = "sum")
  doc: >-
    `binary_cross_entropy_with_logits`, times the probability of a mistake to the power `gamma`,
    times `alpha` for a label of 1 and `1 - alpha` for 0, divided by `normalizer`.
  composite: |
    assert normalizer is None or numel(normalizer) == 1, "the normalizer is one number"
    assert 0 <= alpha <= 1 and gamma >= 0, "alpha must be from 0 to 1, and gamma must not be negative"
    x = _widen(logit)
    y = _binary_labels(label, logit, reduction)
    mistaken = y * sigmoid(-x) + (1 - y) * sigmoid(x)
    plain = _bce_with_logits(x, y, 1 - y) * (alpha * y + (1 - alpha) * (1 - y))
    losses = plain if gamma == 0 else plain * _norm_pow(mistaken, gamma)
    _finish_loss(losses if normalizer is None else losses / reshape(_widen(normalizer), []), logit, reduction)
  dtypes: {label: all}
  amp: fp32
  python: [functional]
  reference: |
    p = 1 / (1 + np.exp(-logit))
    entropy = -label * np.log(p) - (1 - label) * np.log(1 - p)
    right = p * label + (1 - p) * (1 - label)
    (entropy * (1 - right) ** gamma * (alpha * label + (1 - alpha) * (1 - label)) / normalizer).sum()
  samples: {label: {range: [0, 1]}, normalizer: {shape: [1], range: [1, 2]}}

- op: log_loss
  args: (Tensor input, Tensor label, float epsilon = 1e-4)
  doc: '`-label * log(input + epsilon) - (1 - label) * log(1 - input + epsilon)`, for values from 0 to 1.'
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
    p = _check_domain(_widen(input), -epsilon, 1 + epsilon, "the input must be probabilities, from 0 to 1")
    y = _label_like(label, input)
    _as_dtype(0 - y * log(p + epsilon) - (1 - y) * log(1 - p + epsilon), dtype(input))
  dtypes: {label: all}
  amp: fp32
  python: [functional]
  reference: -label * np.log(input + epsilon) - (1 - label) * np.log(1 - input + epsilon)
  samples: {input: {range: [0.1, 0.9]}, label: {range: [0, 1]}}

- op: square_error_cost
  args: (Tensor input, Tensor label)
  doc: '`mse_loss` with no reduction.'
  composite: mse_loss(input, label, "none")
  dtypes: {label: numbers}
  amp: fp32
  shard: elementwise
  python: [functional]
  reference: np.square(input - label)

- op: _huber
  args: (Tensor x, float delta)
  doc: '`x * x / 2` up to `delta` from 0, and from there on a straight line.'
  elementwise: where(abs(x) <= delta, 0.5 * x * x, delta * (abs(x) - 0.5 * delta))
  reference: np.minimum(np.abs(x), delta) * (np.abs(x) - np.minimum(np.abs(x), delta) / 2)

- op: smooth_l1_loss
  args: (Tensor input, Tensor label, str reduction = "mean", float delta = 1.0, bool is_huber = True)
  doc: >-
    Half the squared difference up to `delta`, and from there on a straight line. Without `is_huber`
    that is divided by `delta`, so the line's slope is 1.
  composite: |
    assert delta > 0, "delta must be positive"
    losses = _huber(_widen(input) - _label_like(label, input), delta)
    _finish_loss(losses if is_huber else losses / delta, input, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: |
    gap = np.abs(input - label)
    losses = np.where(gap < delta, gap**2 / 2, delta * gap - delta**2 / 2) / (1 if is_huber else delta)
    {'none': losses, 'sum': losses.sum(), 'mean': np.mean(losses)}[reduction]
  samples:
    - {}
    - {delta: 1.5, is_huber: false, reduction: none}

- op: _kl_div
  args: (Tensor log_q, Tensor p)
  doc: '`p * (log(p) - log_q)`, and 0 where `p` is not positive.'
  elementwise: where(p <= 0, 0, p * (log(p) - log_q))
  reference: p * (np.log(p) - log_q)
  samples: {p: {range: [0.2, 2]}}

- op: kl_div
  args: (Tensor input, Tensor label, str reduction = "mean", bool log_target = False)
  doc: >-
    `label * (log(label) - input)`, for an input of log-probabilities, and 0 for a label of 0. The
    reduction 'batchmean' divides the sum by the size of the first axis. With `log_target` the label
    is a logarithm too. Without it, a mean or sum refuses a negative label.
  composite: |
    assert reduction in ("mean", "batchmean", "sum", "none"), "reduction must be 'mean', 'batchmean', 'sum' or 'none'"
    y = _label_like(label, input)
    p = exp(y) if log_target else _check_label_range(y, 0, inf, "the labels must not be negative; for logarithms, set log_target", reduction)
    losses = _kl_div(_widen(input), p)
    (_finish_loss(losses, input, reduction) if reduction != "batchmean"
     else _as_dtype(_sum(losses) / (shape(input)[0] if ndim(input) > 0 else 1), dtype(input)))
  amp: fp32
  python: [functional]
  reference: |
    p = np.exp(label) if log_target else label
    losses = p * (np.log(p) - input)
    losses.sum() / len(losses) if reduction == 'batchmean' else np.mean(losses)
  samples:
    - {label: {range: [0.2, 1]}}
    - {label: {range: [-2, 0]}, reduction: batchmean, log_target: true}

- op: margin_ranking_loss
  args: (Tensor input, Tensor other, Tensor label, float margin = 0.0, str reduction = "mean")
  doc: '`relu(margin - label * (input - other))`, for labels of 1, -1 and, in a tie, 0. All three broadcast to the largest.'
  composite: |
    larger = input if numel(input) >= numel(other) else other
    whole = larger if numel(larger) >= numel(label) else label
    gap = _check_loss_operand(input, whole) - _check_loss_operand(other, whole)
    _finish_loss(relu(margin - _check_loss_operand(label, whole) * gap), input, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: np.mean(np.maximum(0, margin - label * (input - other)))
  samples: {label: {values: [1, -1, 1], dtype: int64}, margin: 0.5}

- op: hinge_embedding_loss
  args: (Tensor input, Tensor label, float margin = 1.0, str reduction = "mean")
  doc: '`input` for a label of 1, `relu(margin - input)` for -1, and 0 for any other number.'
  composite: |
    x = _widen(input)
    y = _label_like(label, input)
    _finish_loss(where(y == 1, x, where(y == -1, relu(margin - x), where(isnan(y), y, 0))), input, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: np.mean(np.where(label == 1, input, np.maximum(0, margin - input)))
  samples: {input: [4], label: {values: [1, -1, -1, 1], dtype: int64}}

- op: soft_margin_loss
  args: (Tensor input, Tensor label, str reduction = "mean")
  doc: '`log(1 + exp(-label * input))`, for labels of 1 and -1.'
  composite: |
    y = _check_label_range(_label_like(label, input), -1, 1, "the labels must be from -1 to 1", reduction)
    _finish_loss(0 - log_sigmoid(_widen(input) * y), input, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: np.mean(np.log1p(np.exp(-label * input)))
  samples: {input: [4], label: {values: [1, -1, -1, 1], dtype: int64}}

- op: cosine_embedding_loss
  args: (Tensor input1, Tensor input2, Tensor label, float margin = 0.0, str reduction = "mean")
  doc: >-
    With the cosine of two rows, `1 - cosine` for a label of 1, `relu(cosine - margin)` for -1, and 0
    for any other number.
  composite: |
    assert shape(input1) == shape(input2) and ndim(input1) in (1, 2), "needs vectors or matrices of one shape"
    cosine = flatten(cosine_similarity(_widen(input1), _widen(input2), -1, 1e-11))
    y = _label_like(flatten(label), cosine)
    _finish_loss(where(y == 1, 1 - cosine, where(y == -1, relu(cosine - margin), where(isnan(y), y, 0))), input1, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: |
    cosine = (input1 * input2).sum(1) / np.linalg.norm(input1, axis=1) / np.linalg.norm(input2, axis=1)
    np.mean(np.where(label == 1, 1 - cosine, np.maximum(0, cosine - margin)))
  samples: {label: {values: [1, -1], dtype: int64}, margin: -0.9}

- op: triplet_margin_loss
  args: >-
    (Tensor input, Tensor positive, Tensor negative, float margin = 1.0, float p = 2.0, float
    epsilon = 1e-6, bool swap = False, str reduction = "mean")
  doc: >-
    By how much `input` fails to be nearer to `positive` than to `negative` by `margin`, in
    `pairwise_distance`. With `swap`, `positive` must be as far from `negative`.
  composite: |
    assert shape(input) == shape(positive) == shape(negative), "the three must have one shape"
    assert margin >= 0, "the margin must not be negative"
    a = _widen(input)
    b = _widen(positive)
    c = _widen(negative)
    far = pairwise_distance(a, c, p, epsilon)
    least = minimum(far, pairwise_distance(b, c, p, epsilon)) if swap else far
    _finish_loss(relu(pairwise_distance(a, b, p, epsilon) - least + margin), input, reduction)
  amp: fp32
  python: [functional]
  reference: |
    near, far, across = (np.linalg.norm(a - b + epsilon, p, -1) for a, b in
                         [(input, positive), (input, negative), (positive, negative)])
    np.mean(np.maximum(0, near - (np.minimum(far, across) if swap else far) + margin))
  samples:
    - {margin: 3}
    - {margin: 3, swap: true}

- op: poisson_nll_loss
  args: >-
    (Tensor input, Tensor label, bool log_input = True, bool full = False, float epsilon = 1e-8, str
    reduction = "mean")
  doc: >-
    The negative log likelihood of counts, for a rate or its logarithm. `full` adds Stirling's
    approximation of `log(label!)`. A negative rate is refused, and a mean or sum refuses a
    negative count.
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
    x = (_widen(input) if log_input
         else _check_domain(_widen(input), 0, inf, "the rates must not be negative; for logarithms, set log_input"))
    y = _check_label_range(_label_like(label, input), 0, inf, "the labels are counts, and must not be negative", reduction)
    losses = exp(x) - y * x if log_input else x - y * log(x + epsilon)
    _finish_loss(losses + _stirling(y) if full else losses, input, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: |
    losses = np.exp(input) - label * input if log_input else input - label * np.log(input + epsilon)
    np.mean(losses + full * (label > 1) * (label * np.log(label) - label + np.log(2 * np.pi * label) / 2))
  samples:
    - {label: {range: [0.5, 3]}}
    - {input: {range: [0.5, 2]}, label: {range: [0.5, 3]}, log_input: false, full: true}

- op: _stirling
  args: (Tensor n)
  doc: Stirling's approximation of `log(n!)`, and 0 up to 1.
  composite: |
    above = clip(n, 1)
    where(n > 1, above * log(above) - above + 0.5 * log(2 * pi * above), 0)
  dtypes: float32, float64
  reference: np.log(np.sqrt(2 * np.pi * n) * (n / np.e) ** n)
  samples: {n: {range: [2, 4]}}

- op: gaussian_nll_loss
  args: >-
    (Tensor input, Tensor label, Tensor variance, bool full = False, float epsilon = 1e-6, str
    reduction = "mean")
  doc: >-
    The negative log likelihood of `label` under normal distributions. `variance` may lack the last
    axis. A negative one is refused, and one below `epsilon` counts as that. `full` adds the constant
    term.
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
    given = unsqueeze(variance, -1) if ndim(variance) == ndim(input) - 1 else variance
    valid = _check_domain(_widen(given), 0, inf, "the variance must not be negative; for a logarithm, give its exp")
    spread = expand_as(clip(valid, epsilon), input)
    losses = 0.5 * (log(spread) + square(_widen(input) - _label_like(label, input)) / spread)
    _finish_loss(losses + 0.9189385332046727 if full else losses, input, reduction)
  amp: fp32
  python: [functional]
  reference: |
    variance = variance if variance.ndim == input.ndim else variance[..., None]
    np.mean(np.log(variance * (2 * np.pi if full else 1)) + (input - label) ** 2 / variance) / 2
  samples:
    - {variance: {range: [0.5, 2]}}
    - {variance: {shape: [2], range: [0.5, 2]}, full: true}

- op: label_smooth
  args: (Tensor label, Tensor? prior_dist = None, float epsilon = 0.1)
  doc: Mixes a share `epsilon` of a prior, by default uniform, into distributions on the last axis.
  composite: |
    assert 0 <= epsilon <= 1, "epsilon must be from 0 to 1"
    kept = (1 - epsilon) * _widen(label)
    _as_dtype(kept + epsilon / row_length(label) if prior_dist is None
        else kept + epsilon * expand_as(_widen(prior_dist), label), dtype(label))
  python: [functional]
  reference: (1 - epsilon) * label + epsilon * (1 / label.shape[-1] if prior_dist is None else prior_dist)
  samples:
    - {}
    - {prior_dist: [1, 3]}

# ---- Creation -------------------------------------------------------------------------------------

- op: full
  args: (int[] shape, Scalar fill_value, DType? dtype = None)
  doc: 'A tensor of one value: bool for a bool, and else of the default float dtype.'
  infer: created_full(shape, fill_value, dtype)
  kernel: full
  python: [top]
  called_from: runtime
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
  shard: elementwise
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
  shard: elementwise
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
  shard: elementwise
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
  shard: elementwise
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

- op: _arange_to
  args: (Tensor end)
  doc: The integers from 0 to below the value of a tensor. It waits for a GPU.
  infer: range_to(end)
  kernel: arange_to
  dtypes: integers
  reference: np.arange(end.item())
  samples: {end: {values: [3]}}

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
  infer: created_normal(shape, dtype, mean, std)
  kernel: gaussian
  called_from: python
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
    assert shape is not None, "needs a shape"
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
  doc: 1 with the probability that `x` gives, and else 0. A value outside 0 to 1 is refused, and NaN gives NaN.
  composite: |
    p = _check_domain(_widen(detach(x)), -1e-4, 1.0001, "the probabilities must be from 0 to 1")
    _as_dtype(where(isnan(p), p, rand_like(p) < p), dtype(x))
  python: [top, method]
  reference: none
  samples: {x: {range: [0.1, 0.9]}}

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
  composite: _gaussian(shape(x), mean, std, dtype(x))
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

- op: rand_like
  args: (Tensor input, DType? dtype = None)
  doc: '`rand`, with the shape and by default the dtype of `input`.'
  composite: rand(shape(input), dtype(input) if dtype is None else dtype)
  reference: none

- op: randn_like
  args: (Tensor x, DType? dtype = None)
  doc: '`randn`, with the shape and by default the dtype of `x`.'
  composite: randn(shape(x), dtype(x) if dtype is None else dtype)
  reference: none

- op: randint_like
  args: (Tensor x, int low = 0, int? high = None, DType? dtype = None)
  doc: '`randint`, with the shape and by default the dtype of `x`.'
  composite: randint(low, high, shape(x), dtype(x) if dtype is None else dtype)
  dtypes: numbers
  reference: none
  samples: {low: 5}

- op: _sample_with_replacement
  args: (Tensor weights, int count)
  doc: Draws with replacement from each row.
  composite: |
    sums = cumsum(detach(weights), -1)
    searchsorted(sums / narrow(sums, -1, -1, 1), rand(shape(weights)[:-1] + [count], "float64"), False, True)
  dtypes: float64
  reference: none
  samples: {weights: {range: [1, 2]}, count: 4}

- op: multinomial
  args: (Tensor x, int num_samples = 1, bool replacement = False)
  doc: >-
    Draws indices from a vector, or from each row of a matrix, with probabilities in proportion to
    the values. It waits for a GPU, to check those.
  composite: |
    assert ndim(x) in (1, 2) and num_samples > 0, "needs a vector or a matrix, and a positive number of samples"
    given = cast(detach(x), "float64")
    _ = _require(isfinite(given) & (given >= 0), "the probabilities must be finite and not negative")
    _ = _require(count_nonzero(given, -1) >= (1 if replacement else num_samples),
                 "a row has too few positive probabilities for this many samples")
    weights = given / max(given, -1, True)
    # Without replacement, the draws are the first to finish of a race of exponential clocks.
    (_sample_with_replacement(weights, num_samples) if replacement or num_samples == 1
     else _sort_indices(where(given > 0, weights / -log1p(-rand_like(given)), -1), -1, num_samples, True))
  amp: keep
  python: [top, method]
  reference: none
  samples:
    - {x: {range: [0.5, 2]}, num_samples: 2}
    - {x: {shape: [3], range: [0.5, 2]}, num_samples: 5, replacement: true}

- op: _straight_through
  args: (Tensor soft, Tensor hard)
  doc: The values of `hard`, with the gradient of `soft`.
  composite: detach(hard) + (soft - detach(soft))
  surrogate: true
  reference: hard

- op: gumbel_softmax
  args: (Tensor x, float temperature = 1.0, bool hard = False, int axis = -1)
  doc: >-
    The softmax of `x` plus Gumbel noise, over `temperature`. With `hard` the values are one-hot,
    and the gradient is still that of the softmax.
  composite: |
    assert temperature > 0, "the temperature must be positive"
    noise = _as_dtype(-log(-log(clip(rand(shape(x), "float64"), 1e-300))), compute_dtype(x))
    soft = _softmax((_widen(x) + noise) / temperature, axis)
    along = axis_of(x, axis)
    _as_dtype(_straight_through(soft, cast(argmax(soft, axis, True) == _broadcast_on_axis(arange(shape(x)[along]), along, ndim(x)), dtype(soft)))
        if hard else soft, dtype(x))
  amp: fp32
  python: [functional]
  reference: none

# ---- Optimizer updates ----------------------------------------------------------------------------

- op: _sgd
  args: (Tensor param, Tensor gradient, float learning_rate, float weight_decay)
  doc: One step of gradient descent.
  elementwise: param - learning_rate * (gradient if weight_decay == 0 else gradient + weight_decay * param)
  backward: none
  inplace: param
  update: true
  called_from: python
  reference: (1 - learning_rate * weight_decay) * param - learning_rate * gradient
  samples:
    - {learning_rate: 0.25, weight_decay: 0}
    - {learning_rate: 0.25, weight_decay: 0.5}

- op: _adam
  args: >-
    (Tensor param, Tensor gradient, Tensor moment1, Tensor moment2, int step, float learning_rate,
    float beta1, float beta2, float epsilon, float weight_decay, float shrink = 1.0)
  output: (Tensor param_out, Tensor moment1_out, Tensor moment2_out)
  doc: Step number `step` of Adam, counted from 1. `shrink` is AdamW's decay of the parameter.
  elementwise: |
    g = gradient if weight_decay == 0 else gradient + weight_decay * param
    m = beta1 * moment1 + (1 - beta1) * g
    v = beta2 * moment2 + (1 - beta2) * g * g
    correction = (1 - beta2 ** step) ** 0.5
    rate = learning_rate * correction / (1 - beta1 ** step)
    shrink * param - rate * m / (sqrt(v) + epsilon * correction), m, v
  backward: none
  inplace: [param, moment1, moment2]
  update: true
  called_from: python
  reference: |
    g = gradient + weight_decay * param
    m, v = beta1 * moment1 + (1 - beta1) * g, beta2 * moment2 + (1 - beta2) * g**2
    m_hat, v_hat = m / (1 - beta1**step), v / (1 - beta2**step)
    shrink * param - learning_rate * m_hat / (np.sqrt(v_hat) + epsilon), m, v
  samples:
    - {moment2: {range: [0.5, 2]}, step: 3, learning_rate: 0.5, beta1: 0.9, beta2: 0.99,
       epsilon: 0.01, weight_decay: 0}
    - {moment2: {range: [0.5, 2]}, step: 1, weight_decay: 0.5, shrink: 0.75}

- op: _amsgrad
  args: >-
    (Tensor param, Tensor gradient, Tensor moment1, Tensor moment2, Tensor moment2_max, int step,
    float learning_rate, float beta1, float beta2, float epsilon, float weight_decay, float shrink =
    1.0)
  output: (Tensor param_out, Tensor moment1_out, Tensor moment2_out, Tensor moment2_max_out)
  doc: As `_adam`, but it divides by the largest second moment so far.
  elementwise: |
    _, m, v = _adam(param, gradient, moment1, moment2, step, learning_rate, beta1, beta2, epsilon, weight_decay)
    top = maximum(moment2_max, v)
    correction = (1 - beta2 ** step) ** 0.5
    rate = learning_rate * correction / (1 - beta1 ** step)
    shrink * param - rate * m / (sqrt(top) + epsilon * correction), m, v, top
  backward: none
  inplace: [param, moment1, moment2, moment2_max]
  update: true
  called_from: python
  reference: |
    g = gradient + weight_decay * param
    m, v = beta1 * moment1 + (1 - beta1) * g, beta2 * moment2 + (1 - beta2) * g**2
    top = np.maximum(moment2_max, v)
    m_hat, v_hat = m / (1 - beta1**step), top / (1 - beta2**step)
    np.broadcast_arrays(shrink * param - learning_rate * m_hat / (np.sqrt(v_hat) + epsilon), m, v, top)
  samples: {moment2: {range: [0.5, 2]}, moment2_max: {range: [0.5, 2]}, step: 3, shrink: 0.75}

- op: _momentum
  args: >-
    (Tensor param, Tensor gradient, Tensor velocity, float learning_rate, float momentum, bool
    use_nesterov, float weight_decay)
  output: (Tensor param_out, Tensor velocity_out)
  doc: One step of gradient descent with momentum.
  elementwise: |
    g = gradient if weight_decay == 0 else gradient + weight_decay * param
    v = momentum * velocity + g
    param - learning_rate * (g + momentum * v if use_nesterov else v), v
  backward: none
  inplace: [param, velocity]
  update: true
  called_from: python
  reference: |
    g = gradient + weight_decay * param
    v = momentum * velocity + g
    param - learning_rate * (g + momentum * v if use_nesterov else v), v
  samples:
    - {use_nesterov: false, weight_decay: 0}
    - {use_nesterov: true, learning_rate: 0.25, weight_decay: 0.5}

- op: _rmsprop
  args: >-
    (Tensor param, Tensor gradient, Tensor mean_square, Tensor mean_grad, Tensor moment, float
    learning_rate, float rho, float epsilon, float momentum, bool centered, float weight_decay)
  output: (Tensor param_out, Tensor mean_square_out, Tensor mean_grad_out, Tensor moment_out)
  doc: One step of RMSProp. The mean gradient is kept only if it is `centered`.
  elementwise: |
    g = gradient if weight_decay == 0 else gradient + weight_decay * param
    squares = rho * mean_square + (1 - rho) * g * g
    average = rho * mean_grad + (1 - rho) * g if centered else mean_grad
    spread = maximum(squares - average * average, 0) if centered else squares
    move = momentum * moment + learning_rate * g / sqrt(spread + epsilon)
    param - move, squares, average, move
  backward: none
  inplace: [param, mean_square, mean_grad, moment]
  update: true
  called_from: python
  reference: |
    g = gradient + weight_decay * param
    squares = rho * mean_square + (1 - rho) * g**2
    average = rho * mean_grad + (1 - rho) * g if centered else mean_grad
    move = momentum * moment + learning_rate * g / np.sqrt(squares - centered * average**2 + epsilon)
    np.broadcast_arrays(param - move, squares, average, move)
  samples:
    - {mean_square: {range: [1, 2]}, centered: false, weight_decay: 0}
    - {mean_square: {range: [1, 2]}, mean_grad: {range: [0, 0.5]}, centered: true, momentum: 0.5}

- op: _adagrad
  args: >-
    (Tensor param, Tensor gradient, Tensor moment, float learning_rate, float epsilon, float
    weight_decay)
  output: (Tensor param_out, Tensor moment_out)
  doc: One step of Adagrad.
  elementwise: |
    g = gradient if weight_decay == 0 else gradient + weight_decay * param
    squares = moment + g * g
    param - learning_rate * g / (sqrt(squares) + epsilon), squares
  backward: none
  inplace: [param, moment]
  update: true
  called_from: python
  reference: |
    g = gradient + weight_decay * param
    param - learning_rate * g / (np.sqrt(moment + g**2) + epsilon), moment + g**2
  samples: {moment: {range: [0.5, 2]}, learning_rate: 0.25}
