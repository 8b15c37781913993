# Every op of the library. docs/registry.md describes the format.

# ---- Arithmetic -----------------------------------------------------------------------------------

- op: add
  args: (Tensor x, Tensor y)
  doc: Computes `x + y` elementwise.
  example: {x: [[1, 2], [3, 4]], y: [10, 20]}
  elementwise: builtin
  backward:
    x: grad
    y: grad
  inplace: x
  multi_tensor: true
  dtypes: all
  python: [top, method, __add__]
  called_from: [runtime, composites]
  reference: x + y

- op: subtract
  args: (Tensor x, Tensor y)
  doc: Computes `x - y` elementwise.
  example: {x: [[10, 20], [30, 40]], y: [1, 2]}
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
  doc: Computes `x * y` elementwise.
  example: {x: [[1, 2], [3, 4]], y: [10, -1]}
  elementwise: builtin
  backward:
    x: grad * y
    y: grad * x
  inplace: x
  multi_tensor: true
  dtypes: all
  python: [top, method, __mul__]
  aliases: [mul]
  called_from: composites
  reference: x * y

- op: divide
  args: (Tensor x, Tensor y)
  doc: |
    Computes `x / y` elementwise.

    This is true division, so integers give floats.
  params:
    x: The dividend.
    y: The divisor.
  example: {x: [1, 6, -9], y: [2, 3, 4]}
  elementwise: builtin
  backward:
    x: grad / y
    y: -grad * (out / y)
  inplace: x
  multi_tensor: true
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
  doc: |
    Computes `floor(x / y)` elementwise, as Python's `//` does.

    Integer division by zero raises `ZeroDivisionError`. The gradient is 0.
  doc_like: divide
  example: {x: [7, -7, 6], y: 2}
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
  doc: |
    Computes `x - (x // y) * y` elementwise, as Python's `%` does.

    The result has the sign of `y`, unlike that of C's `fmod`. Integer division by zero raises
    `ZeroDivisionError`.
  doc_like: divide
  example: {x: [7, -7, 7], y: [3, 3, -3]}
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
  doc: |
    Raises `x` to the power `y` elementwise.

    An integer to a negative integer power raises `ValueError`, so cast it to a float first.
  params:
    x: The base.
    y: The exponent.
  example: {x: [1, 2, 3], y: 2}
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
  arg_aliases: {y: exponent}
  reference: np.power(x, y)
  samples:
    - {x: {range: [0.5, 3]}, y: {range: [0, 3]}}
    - {x: {range: [-2, 2]}, y: 3}
    - {x: {range: [-2, 2]}, y: 2}
    - {x: {values: [0, 1.5]}, y: 0}

- op: neg
  args: (Tensor x)
  doc: Computes `-x` elementwise.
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
  doc: Computes `+x`, which is a copy of `x`.
  returns: A new tensor with the shape, dtype and values of `x`.
  composite: cast(x, dtype(x))
  dtypes: numbers
  shard: elementwise
  python: [top, __pos__]
  reference: x

- op: abs
  args: (Tensor x)
  doc: |
    Computes the absolute value of each element.

    The gradient at 0 is 0.
  elementwise: builtin
  backward:
    x: grad * sign(x)
  inplace: x
  dtypes: numbers
  python: [top, method, __abs__]
  reference: np.abs(x)

- op: sign
  args: (Tensor x)
  doc: |
    Computes the sign of each element: -1, 0 or 1, and NaN for NaN.

    The gradient is 0.
  example: {x: [-2.5, 0, 4]}
  elementwise: where(x > 0, 1, where(x < 0, -1, x))
  backward:
    x: 0
  inplace: x
  multi_tensor: true
  dtypes: numbers
  python: [top, method]
  reference: np.sign(x)

- op: square
  args: (Tensor x)
  doc: Computes `x * x` elementwise.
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
  doc: Computes `1 / x` elementwise.
  example: {x: [0.5, 2, -4]}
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
  doc: 'Multiplies `x` by a number and adds a number: `x * scale + bias`.'
  params:
    scale: The factor. It gets no gradient, so use `x * w` for a factor that is learned.
    bias: The number to add.
    bias_after_scale: If false, the op computes `(x + bias) * scale` instead.
  example: {x: [1, 2, 3], scale: 10, bias: 1}
  elementwise: x * scale + bias if bias_after_scale else (x + bias) * scale
  inplace: x
  multi_tensor: true
  dtypes: numbers
  python: [top, method]
  reference: x * scale + bias if bias_after_scale else (x + bias) * scale
  samples:
    - {scale: 3, bias: 1}
    - {scale: 0.5, bias: 2, bias_after_scale: false}

- op: lerp
  args: (Tensor x, Tensor y, Tensor weight)
  doc: 'Interpolates linearly from `x` to `y`: `x + weight * (y - x)`.'
  params:
    x: The start, which a weight of 0 gives.
    y: The end, which a weight of 1 gives.
    weight: How far to go from `x` to `y`. A value outside [0, 1] extrapolates.
  example: {x: [0, 10], y: [4, 20], weight: 0.25}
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
  doc: |
    Takes the larger of `x` and `y` elementwise.

    The result is NaN if either is NaN. Where the two are equal, each gets half of the gradient.
    To reduce one tensor, use `max`.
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
  doc: |
    Takes the smaller of `x` and `y` elementwise.

    The result is NaN if either is NaN. Where the two are equal, each gets half of the gradient.
    To reduce one tensor, use `min`.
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
  doc: |
    Limits each element of `x` to the range [min, max].

    Where `min > max`, the result is `max`, as in NumPy. The gradient of `x` is 0 at a bound and
    beyond it.
  params:
    x: The values to limit.
    min: The lower bound. Without it, there is none.
    max: The upper bound. Without it, there is none.
  example: {x: [-2, 1, 5], min: 0, max: 3}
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
  multi_tensor: true
  dtypes: numbers
  python: [top, method]
  aliases: [clamp]
  reference: x if min is None and max is None else np.clip(x, min, max)
  samples:
    - {min: {range: [-1, 1]}, max: {range: [0, 2]}}
    - {min: {}}
    - {max: 1}
    - {}

- op: where
  args: (Tensor condition, Tensor x, Tensor y)
  doc: |
    Takes elements from `x` where `condition` is true, and from `y` elsewhere.

    The branch that is not taken gets a gradient of 0. If the op that made that branch has a NaN
    or infinite derivative there, its input still gets NaN, so mask that input instead. For the
    indices of the true elements, use `nonzero`.
  params:
    condition: The choice between `x` and `y`.
    x: The values where `condition` is true.
    y: The values where `condition` is false.
  example: {condition: [true, false, true], x: [1, 2, 3], y: [10, 20, 30]}
  elementwise: builtin
  backward:
    x: where(condition, grad, 0)
    y: where(condition, 0, grad)
  inplace: x
  dtypes: {condition: bool, default: all}
  python: [top, method]
  called_from: [runtime, composites]
  reference: np.where(condition, x, y)

- op: masked_fill
  args: (Tensor x, Tensor mask, Tensor value)
  doc: Replaces the elements of `x` with `value` where `mask` is true.
  params:
    x: The input.
    mask: True at the elements to replace.
    value: The replacement.
  example: {x: [1, 2, 3], mask: [true, false, true], value: 0}
  elementwise: where(mask, value, x)
  inplace: x
  dtypes: all -> first
  python: [top, method]
  reference: np.where(mask, value, x)

- op: floor
  args: (Tensor x)
  doc: |
    Rounds each element down to a whole number.

    The gradient is 0.
  elementwise: builtin
  backward:
    x: 0
  inplace: x
  dtypes: numbers
  python: [top, method]
  reference: np.floor(x)

- op: ceil
  args: (Tensor x)
  doc: |
    Rounds each element up to a whole number.

    The gradient is 0.
  elementwise: builtin
  backward:
    x: 0
  inplace: x
  dtypes: numbers
  python: [top, method]
  reference: np.ceil(x)

- op: round
  args: (Tensor x)
  doc: |
    Rounds each element to the nearest whole number, and halves to the even one.

    The gradient is 0.
  example: {x: [-1.7, 0.5, 1.5, 2.5]}
  elementwise: builtin
  backward:
    x: 0
  inplace: x
  dtypes: numbers
  python: [top, method]
  reference: np.round(x)

- op: trunc
  args: (Tensor input)
  doc: |
    Rounds each element toward zero to a whole number.

    The gradient is 0.
  elementwise: builtin
  backward:
    input: 0
  inplace: input
  dtypes: numbers
  python: [top, method]
  reference: np.trunc(input)

- op: add_n
  args: (Tensor[] inputs)
  doc: Adds a list of tensors elementwise.
  params:
    inputs: The terms, which must all have the same shape.
  returns: A tensor of that shape, in the dtype that the terms promote to.
  example: {inputs: [[1, 2], [10, 20], [100, 200]]}
  composite: |
    are_alike = len(inputs) > 1 and dtype(inputs[0]) not in ("float8_e4m3fn", "float8_e5m2")
    for each in inputs:
        are_alike = are_alike and shape(each) == shape(inputs[0]) and dtype(each) == dtype(inputs[0])
    if are_alike and len(inputs) <= 8:
        total = _widen(inputs[0]) if is_float(inputs[0]) else inputs[0]
        for i in range(1, len(inputs)):
            total = total + inputs[i]
        return _as_dtype(total, dtype(inputs[0]))
    all_of = stack(inputs)
    _as_dtype(_sum(all_of, 0), dtype(all_of))
  dtypes: numbers
  reference: np.sum(inputs, 0)

- op: _nan_to_num
  args: (Tensor x, float not_a_number, float high, float low)
  doc: Implements `nan_to_num`, once all three replacement values are known.
  elementwise: where(isnan(x), not_a_number, where(x == inf, high, where(x == -inf, low, x)))
  reference: np.nan_to_num(x, nan=not_a_number, posinf=high, neginf=low)
  samples: {x: {values: [1.5, inf, -inf, nan]}, not_a_number: 2, high: 3, low: -4}

- op: nan_to_num
  args: (Tensor x, float nan = 0.0, float? posinf = None, float? neginf = None)
  doc: Replaces NaN and infinite elements with finite numbers.
  params:
    nan: The replacement for NaN.
    posinf: The replacement for `inf`. The default is the largest finite value of the dtype.
    neginf: The replacement for `-inf`. The default is the lowest finite value of the dtype.
  returns: A tensor with the shape and dtype of `x`.
  example: {x: [1.5, nan, inf], posinf: 100}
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
  doc: |
    Computes the square root of each element.

    A negative element gives NaN.
  example: {x: [1, 2, 9]}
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
  doc: Computes the reciprocal square root, `1 / sqrt(x)`, of each element.
  example: {x: [1, 2, 4]}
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
  doc: Computes the exponential, `e ** x`, of each element.
  example: {x: [-1, 0, 1]}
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
  doc: Computes `exp(x) - 1` elementwise, without losing precision for `x` near 0.
  example: {x: [-1, 0, 1]}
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
  doc: |
    Computes the natural logarithm of each element.

    An element of 0 gives `-inf`, and a negative one gives NaN.
  example: {x: [0.5, 1, 10]}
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
  doc: Computes `log(1 + x)` elementwise, without losing precision for `x` near 0.
  example: {x: [-0.5, 0, 1]}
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
  doc: Computes the base-2 logarithm of each element.
  example: {x: [0.5, 8, 10]}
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
  doc: Computes the base-10 logarithm of each element.
  example: {x: [2, 10, 1000]}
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
  doc: Computes the sine of each element.
  params:
    x: The angles, in radians.
  example: {x: [0, 0.5236, 1.5708]}
  elementwise: builtin
  backward:
    x: grad * cos(x)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.sin(x)

- op: cos
  args: (Tensor x)
  doc: Computes the cosine of each element.
  doc_like: sin
  example: {x: [0, 1.0472, 3.1416]}
  elementwise: builtin
  backward:
    x: -grad * sin(x)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.cos(x)

- op: tan
  args: (Tensor x)
  doc: Computes the tangent of each element.
  doc_like: sin
  example: {x: [0, 0.5, 0.7854]}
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
  doc: |
    Computes the inverse sine of each element, in radians from `-pi / 2` to `pi / 2`.

    An element outside [-1, 1] gives NaN. NumPy calls this `arcsin`.
  example: {x: [-1, 0, 0.5]}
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
  doc: |
    Computes the inverse cosine of each element, in radians from 0 to `pi`.

    An element outside [-1, 1] gives NaN. NumPy calls this `arccos`.
  example: {x: [-1, 0, 0.5]}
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
  doc: |
    Computes the inverse tangent of each element, in radians from `-pi / 2` to `pi / 2`.

    NumPy calls this `arctan`.
  example: {x: [-1, 0, 10]}
  elementwise: builtin
  backward:
    x: grad / (1 + x * x)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.arctan(x)

- op: atan2
  args: (Tensor x, Tensor y)
  doc: |
    Computes `atan(x / y)` elementwise in the right quadrant, in radians from `-pi` to `pi`.

    The first argument is the vertical coordinate, as in `numpy.arctan2`, although it is named
    `x`. The gradient at the origin is 0.
  params:
    x: The vertical coordinate of each point.
    y: The horizontal coordinate of each point.
  example: {x: [1, 1, -1], y: [1, -1, 0]}
  elementwise: builtin
  backward:
    x, y: |
      radius = hypot(x, y)
      flat = (radius == 0) | ((radius == inf) & ~isnan(x + y))
      where(flat, 0, grad * (y / radius) / radius), where(flat, 0, -grad * (x / radius) / radius)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.arctan2(x, y)

- op: hypot
  args: (Tensor x, Tensor y)
  doc: |
    Computes `sqrt(x * x + y * y)` elementwise, without overflow in the squares.

    The gradient at the origin is 0.
  example: {x: [3, 1], y: [4, 1]}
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
  doc: Computes the hyperbolic sine of each element.
  example: {x: [-1, 0, 2]}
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
  doc: Computes the hyperbolic cosine of each element.
  example: {x: [-1, 0, 2]}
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
  doc: Computes the hyperbolic tangent of each element, which lies between -1 and 1.
  elementwise: builtin
  backward:
    x: grad * (1 - out * out)
  inplace: x
  dtypes: all -> float
  python: [top, functional, method]
  reference: np.tanh(x)

- op: asinh
  args: (Tensor x)
  doc: |
    Computes the inverse hyperbolic sine of each element.

    NumPy calls this `arcsinh`.
  elementwise: builtin
  backward:
    x: grad / hypot(x, 1)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.arcsinh(x)

- op: acosh
  args: (Tensor x)
  doc: |
    Computes the inverse hyperbolic cosine of each element.

    NumPy calls this `arccosh`. An element below 1 gives NaN.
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
  doc: |
    Computes the inverse hyperbolic tangent of each element.

    NumPy calls this `arctanh`. An element outside [-1, 1] gives NaN.
  example: {x: [-0.5, 0, 0.9]}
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
  doc: |
    Computes the error function of each element.

    `erf(x)` is `2 / sqrt(pi)` times the integral of `exp(-t * t)` from 0 to `x`.
  elementwise: builtin
  backward:
    x: grad * (2 / pi ** 0.5) * exp(-x * x)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.vectorize(math.erf, otypes=[float])(x)

- op: erfc
  args: (Tensor x)
  doc: |
    Computes the complementary error function, `1 - erf(x)`, of each element.

    It stays accurate for large `x`, where the subtraction would give 0.
  elementwise: builtin
  backward:
    x: grad * (-2 / pi ** 0.5) * exp(-x * x)
  inplace: x
  dtypes: all -> float
  python: [top, method]
  reference: np.vectorize(math.erfc, otypes=[float])(x)

- op: erfinv
  args: (Tensor x)
  doc: |
    Computes the inverse of the error function `erf` for each element.

    -1 and 1 give `-inf` and `inf`, and an element outside [-1, 1] gives NaN.
  example: {x: [-0.5, 0, 0.9]}
  elementwise: |
    size = abs(x)
    lower = log1p(-size) + log1p(size)
    middle = 2 / (pi * 0.147) + lower / 2
    root = sqrt(maximum(sqrt(middle * middle - lower / 0.147) - middle, 0))  # Winitzki's, to 0.2%.
    for _ in range(2):  # Newton's step, with two more terms of the inverse's Taylor series.
        lack = where(size < 0.5, size - erf(root), erfc(root) - (1 - size))
        step = lack * (pi ** 0.5 / 2) * exp(root * root)
        root += step * (1 + step * (root + step * (1 + 4 * root * root) * (1 / 3)))
    sign(x) * where(size == 1, inf, root)
  backward:
    x: grad * (pi ** 0.5 / 2) * exp(out * out)
  inplace: x
  python: [top, method]
  reference: |
    import statistics
    inside = np.where(np.abs(x) < 1, x, 0)
    y = np.vectorize(statistics.NormalDist().inv_cdf, otypes=[float])((inside + 1) / 2) / math.sqrt(2)
    np.select([np.abs(x) < 1, np.abs(x) == 1], [y, x * inf], nan)
  samples: {x: {range: [-0.9, 0.9]}}

- op: logit
  args: (Tensor x, float? eps = None)
  doc: |
    Computes the log-odds, `log(x / (1 - x))`, of each element.

    It is the inverse of `sigmoid`.
  params:
    x: The probabilities. Without `eps`, a value outside [0, 1] gives NaN.
    eps: If given, `x` is first clipped to `[eps, 1 - eps]`.
  example: {x: [0.1, 0.25, 0.9]}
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
  doc: Computes `log(exp(x) + exp(y))` elementwise, without overflow.
  example: {x: [0, 100], y: [0, 100]}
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
  doc: |
    Tests `x == y` elementwise.

    For PyTorch's `equal`, which gives one bool, use `equal_all`.
  example: {x: [1, 2, 3], y: [3, 2, 1]}
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __eq__]
  aliases: [eq]
  unlike_pytorch: >-
    this op compares elementwise, with the arguments x and y; for PyTorch's equal, write equal_all
  reference: x == y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: not_equal
  args: (Tensor x, Tensor y)
  doc: Tests `x != y` elementwise.
  example: {x: [1, 2, 3], y: [3, 2, 1]}
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __ne__]
  aliases: [ne]
  reference: x != y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: less_than
  args: (Tensor x, Tensor y)
  doc: |
    Tests `x < y` elementwise.

    NumPy calls this `less`, and PyTorch `lt`.
  example: {x: [1, 2, 3], y: 2}
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __lt__]
  aliases: [lt]
  reference: x < y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: less_equal
  args: (Tensor x, Tensor y)
  doc: Tests `x <= y` elementwise.
  example: {x: [1, 2, 3], y: 2}
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __le__]
  aliases: [le]
  reference: x <= y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: greater_than
  args: (Tensor x, Tensor y)
  doc: |
    Tests `x > y` elementwise.

    NumPy calls this `greater`, and PyTorch `gt`.
  example: {x: [1, 2, 3], y: 2}
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __gt__]
  aliases: [gt]
  reference: x > y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: greater_equal
  args: (Tensor x, Tensor y)
  doc: Tests `x >= y` elementwise.
  example: {x: [1, 2, 3], y: 2}
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method, __ge__]
  aliases: [ge]
  reference: x >= y
  samples: {x: {values: [-1, 0, 1, 2]}, y: {values: [-1, 1, 1, 0]}}

- op: logical_and
  args: (Tensor x, Tensor y)
  doc: |
    Computes the logical AND elementwise.

    Any nonzero value counts as true.
  example: {x: [true, true, false], y: [true, false, false]}
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method]
  reference: np.logical_and(x, y)
  samples: {x: {values: [0, 0, 2, 3]}, y: {values: [0, 1, 0, 2]}}

- op: logical_or
  args: (Tensor x, Tensor y)
  doc: |
    Computes the logical OR elementwise.

    Any nonzero value counts as true.
  example: {x: [true, true, false], y: [true, false, false]}
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method]
  reference: np.logical_or(x, y)
  samples: {x: {values: [0, 0, 2, 3]}, y: {values: [0, 1, 0, 2]}}

- op: logical_xor
  args: (Tensor x, Tensor y)
  doc: |
    Computes the logical exclusive OR elementwise.

    Any nonzero value counts as true.
  example: {x: [true, true, false], y: [true, false, false]}
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method]
  reference: np.logical_xor(x, y)
  samples: {x: {values: [0, 0, 2, 3]}, y: {values: [0, 1, 0, 2]}}

- op: logical_not
  args: (Tensor x)
  doc: Computes the logical NOT elementwise, which is true where `x` is zero or false.
  example: {x: [0, 1, 2]}
  elementwise: builtin
  inplace: x
  dtypes: all -> bool
  python: [top, method]
  reference: np.logical_not(x)
  samples: {x: {values: [0, 1, 2]}}

- op: bitwise_and
  args: (Tensor x, Tensor y)
  doc: Computes the bitwise AND of integers or bools elementwise.
  example: {x: [12, 7], y: [10, 1]}
  elementwise: builtin
  inplace: x
  dtypes: bool, integers
  python: [top, method, __and__]
  reference: x & y

- op: bitwise_or
  args: (Tensor x, Tensor y)
  doc: Computes the bitwise OR of integers or bools elementwise.
  example: {x: [12, 6], y: [10, 1]}
  elementwise: builtin
  inplace: x
  dtypes: bool, integers
  python: [top, method, __or__]
  reference: x | y

- op: bitwise_xor
  args: (Tensor x, Tensor y)
  doc: Computes the bitwise exclusive OR of integers or bools elementwise.
  example: {x: [12, 7], y: [10, 1]}
  elementwise: builtin
  inplace: x
  dtypes: bool, integers
  python: [top, method, __xor__]
  reference: x ^ y

- op: bitwise_not
  args: (Tensor x)
  doc: Inverts every bit of each integer, or negates each bool.
  returns: A tensor with the shape and dtype of `x`.
  example: {x: [0, 5, -1]}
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
  doc: Tests whether each element is NaN.
  example: {x: [1, inf, nan]}
  elementwise: x != x
  dtypes: all -> bool
  python: [top, method]
  called_from: runtime
  reference: np.isnan(x)
  samples: {x: {values: [0, -1.5, inf, -inf, nan]}}

- op: isinf
  args: (Tensor x)
  doc: Tests whether each element is `inf` or `-inf`.
  example: {x: [1, inf, nan]}
  elementwise: (x == x) & (x - x != 0)
  dtypes: all -> bool
  python: [top, method]
  reference: np.isinf(x)
  samples: {x: {values: [0, -1.5, inf, -inf, nan]}}

- op: isfinite
  args: (Tensor x)
  doc: Tests whether each element is finite, that is, neither infinite nor NaN.
  example: {x: [1, inf, nan]}
  elementwise: x - x == 0
  dtypes: all -> bool
  python: [top, method]
  reference: np.isfinite(x)
  samples: {x: {values: [0, -1.5, inf, -inf, nan]}}

- op: isclose
  args: (Tensor x, Tensor y, float rtol = 1e-5, float atol = 1e-8, bool equal_nan = False)
  doc: |
    Tests `abs(x - y) <= atol + rtol * abs(y)` elementwise.

    An infinity is close only to an infinity of the same sign.
  params:
    x: The values to test.
    y: The values to compare with, which scale the relative tolerance.
    rtol: The relative tolerance.
    atol: The absolute tolerance.
    equal_nan: Whether two NaNs count as close.
  example: {x: [1, 2], y: [1.001, 2.5], atol: 0.01}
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
  doc: |
    Tests whether `abs(x - y) <= atol + rtol * abs(y)` holds for all elements.

    It is `all(isclose(x, y))`, so `x` and `y` broadcast.
  doc_like: isclose
  returns: A 0-d bool tensor, where NumPy and PyTorch return a Python bool.
  example: {x: [1, 2], y: [1.001, 2], atol: 0.01}
  composite: all(isclose(x, y, rtol, atol, equal_nan))
  python: [top, method]
  reference: np.allclose(x, y, rtol, atol, equal_nan)
  samples:
    - {x: {values: [1, 1, 2, inf, nan]}, y: {values: [1, 1.5, 4, inf, nan]}, rtol: 0.25, atol: 0.25}
    - {x: {values: [1, nan]}, y: {values: [1, nan]}, equal_nan: true}

- op: equal_all
  args: (Tensor x, Tensor y)
  doc: |
    Tests whether two tensors have the same shape and the same values.

    NumPy calls this `array_equal`, and PyTorch `equal`. The dtypes may differ.
  params:
    x: The first tensor.
    y: The second tensor. It is not broadcast.
  returns: A 0-d bool tensor.
  example: {x: [1, 2, 3], y: [1, 2, 4]}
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
  python: [top, functional, method]
  reference: np.maximum(x, 0)

- op: relu6
  args: (Tensor x)
  doc: Applies the ReLU6 activation, `min(max(x, 0), 6)`.
  example: {x: [-1, 3, 8]}
  elementwise: clip(x, 0, 6)
  backward:
    x: where((out > 0) & (out < 6), grad, 0)
  inplace: x
  python: [functional]
  reference: np.clip(x, 0, 6)
  samples: {x: {range: [-8, 8]}}

- op: leaky_relu
  args: (Tensor x, float negative_slope = 0.01)
  doc: 'Applies the leaky ReLU: `x` where `x > 0`, and `negative_slope * x` elsewhere.'
  params:
    negative_slope: The slope for negative inputs, which is also the gradient at 0.
  example: {x: [-2, 0, 3], negative_slope: 0.25}
  elementwise: where(x > 0, x, negative_slope * x)
  inplace: x
  python: [functional]
  reference: np.maximum(x, 0) + negative_slope * np.minimum(x, 0)
  samples: {negative_slope: 0.2}

- op: elu
  args: (Tensor x, float alpha = 1.0)
  doc: 'Applies the exponential linear unit: `x` where `x > 0`, else `alpha * (exp(x) - 1)`.'
  params:
    alpha: The scale of the negative part, which tends to `-alpha`.
  example: {x: [-1, 0, 2]}
  elementwise: where(x > 0, x, alpha * expm1(x))
  inplace: x
  python: [functional]
  reference: np.maximum(x, 0) + alpha * (np.exp(np.minimum(x, 0)) - 1)
  samples: {alpha: 0.5}

- op: selu
  args: (Tensor x, float scale = 1.0507009873554805, float alpha = 1.6732632423543772)
  doc: |
    Applies the scaled exponential linear unit (SELU), `scale * elu(x, alpha)`.

    With the default constants, an input of mean 0 and variance 1 keeps that mean and variance.
    Use `alpha_dropout` with it.
  params:
    scale: The factor of the whole result.
    alpha: The scale of the negative part, as in `elu`.
  example: {x: [-1, 0, 2]}
  elementwise: scale * elu(x, alpha)
  inplace: x
  python: [functional]
  reference: scale * np.where(x > 0, x, alpha * (np.exp(x) - 1))

- op: celu
  args: (Tensor x, float alpha = 1.0)
  doc: |
    Applies the continuously differentiable exponential linear unit (CELU).

    The result is `x` where `x > 0`, and `alpha * (exp(x / alpha) - 1)` elsewhere.
  doc_like: elu
  example: {x: [-1, 0, 2], alpha: 2}
  elementwise: where(x > 0, x, alpha * expm1(x / alpha))
  inplace: x
  python: [functional]
  reference: np.where(x > 0, x, alpha * np.expm1(x / alpha))
  samples: {alpha: 2}

- op: sigmoid
  args: (Tensor x)
  doc: Applies the logistic function, `1 / (1 + exp(-x))`.
  example: {x: [-2, 0, 2]}
  elementwise: 1 / (1 + exp(-x))
  backward:
    x: grad * out * (1 - out)
  inplace: x
  dtypes: all -> float
  python: [top, functional, method]
  reference: 0.5 + 0.5 * np.tanh(x / 2)

- op: log_sigmoid
  args: (Tensor x)
  doc: |
    Computes `log(sigmoid(x))` elementwise, without overflow.

    PyTorch calls this `logsigmoid`.
  elementwise: minimum(x, 0) - log1p(exp(-abs(x)))
  backward:
    x: grad * sigmoid(-x)
  inplace: x
  python: [functional]
  reference: -np.logaddexp(0, -x)

- op: silu
  args: (Tensor x)
  doc: Applies the sigmoid linear unit (SiLU), `x * sigmoid(x)`.
  elementwise: x * sigmoid(x)
  inplace: x
  python: [functional]
  aliases: [swish]
  reference: x / (1 + np.exp(-x))

- op: gelu
  args: (Tensor x, bool approximate = False)
  doc: Applies the Gaussian error linear unit (GELU), `0.5 * x * (1 + erf(x / sqrt(2)))`.
  params:
    approximate: >-
      If true, `tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3))` replaces the `erf` term, as with PyTorch's
      `approximate="tanh"`.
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
  doc: Applies the softplus, `log(1 + exp(beta * x)) / beta`, which is a smooth ReLU.
  params:
    beta: The sharpness. A larger value is closer to `relu`.
    threshold: Where `beta * x` exceeds this, the result is `x` itself.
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
  doc: Applies the Mish activation, `x * tanh(softplus(x))`.
  elementwise: x * tanh(softplus(x))
  inplace: x
  python: [functional]
  reference: x * np.tanh(np.logaddexp(0, x))

- op: softsign
  args: (Tensor x)
  doc: Applies the softsign activation, `x / (1 + abs(x))`.
  elementwise: x / (1 + abs(x))
  backward:
    x: grad * square(reciprocal(1 + abs(x)))
  inplace: x
  python: [functional]
  reference: x / (1 + np.abs(x))

- op: tanhshrink
  args: (Tensor x)
  doc: Applies the tanh shrinkage function, `x - tanh(x)`.
  elementwise: x - tanh(x)
  inplace: x
  python: [functional]
  reference: x - np.tanh(x)

- op: hardtanh
  args: (Tensor x, float min = -1.0, float max = 1.0)
  doc: Applies the hard tanh activation, which limits `x` to the range [min, max].
  params:
    min: The lower bound.
    max: The upper bound.
  elementwise: clip(x, min, max)
  inplace: x
  python: [functional]
  reference: np.clip(x, min, max)

- op: hardsigmoid
  args: (Tensor x, float slope = 0.1666667, float offset = 0.5)
  doc: Applies the hard sigmoid, `clip(slope * x + offset, 0, 1)`.
  params:
    slope: The slope of the linear part.
    offset: The value at 0.
  example: {x: [-4, 0, 1, 4]}
  elementwise: clip(slope * x + offset, 0, 1)
  inplace: x
  python: [functional]
  reference: np.clip(slope * x + offset, 0, 1)
  samples: {x: {range: [-8, 8]}}

- op: hardswish
  args: (Tensor x)
  doc: Applies the hard swish activation, `x * relu6(x + 3) / 6`.
  example: {x: [-1, 1, 4]}
  elementwise: x * (relu6(x + 3) / 6)
  inplace: x
  python: [functional]
  reference: x * np.clip(x + 3, 0, 6) / 6
  samples: {x: {range: [-8, 8]}}

- op: hardshrink
  args: (Tensor x, float threshold = 0.5)
  doc: 'Applies hard shrinkage: 0 where `abs(x) <= threshold`, and `x` elsewhere.'
  params:
    threshold: The largest magnitude that becomes 0. PyTorch calls it `lambd`.
  example: {x: [-2, 0.25, 1]}
  elementwise: where(abs(x) <= threshold, 0, x)
  python: [functional]
  reference: x * (np.abs(x) > threshold)

- op: softshrink
  args: (Tensor x, float threshold = 0.5)
  doc: Applies soft shrinkage, `sign(x) * max(abs(x) - threshold, 0)`.
  doc_like: hardshrink
  example: {x: [-2, 0.25, 1]}
  elementwise: where(abs(x) <= threshold, 0, x - sign(x) * threshold)
  python: [functional]
  reference: np.sign(x) * np.maximum(np.abs(x) - threshold, 0)

- op: thresholded_relu
  args: (Tensor x, float threshold = 1.0, float value = 0.0)
  doc: |
    Keeps `x` where `x > threshold`, and gives `value` elsewhere.

    PyTorch calls this `threshold`.
  params:
    threshold: Elements up to and including this are replaced.
    value: The replacement.
  example: {x: [-1, 1, 1.5]}
  elementwise: where(x <= threshold, value, x)
  inplace: x
  python: [functional]
  reference: np.where(x > threshold, x, value)
  samples: {threshold: 0.3, value: -1}

- op: _prelu
  args: (Tensor x, Tensor slope)
  doc: Implements `prelu`, for slopes that broadcast to `x`.
  elementwise: where(x > 0, x, slope * x)

- op: prelu
  args: (Tensor x, Tensor weight, str data_format = "NCHW")
  doc: |
    Applies the parametric ReLU: `x` where `x > 0`, and `weight * x` elsewhere.

    It is `leaky_relu` with a slope that can be learned.
  params:
    x: The input. With a slope for each channel, it has a batch axis and an axis of C channels.
    weight: The slopes, with shape [1] for one shared slope or [C] for one per channel.
    data_format: >-
      Where the channels are. A layout such as `"NCHW"` has them on axis 1, and one such as `"NHWC"` on the
      last axis.
  returns: A tensor with the shape and dtype of `x`.
  example: {x: [[-4, -4], [2, 2]], weight: [0.25, 0.5]}
  composite: |
    slope = reshape(_widen(weight), []) if numel(weight) == 1 else _per_channel(weight, x, data_format)
    _as_dtype(_prelu(_widen(x), slope), dtype(x))
  python: [functional]
  reference: |
    slope = weight.item() if weight.size == 1 else formats.per_channel(weight, x, data_format)
    np.where(x > 0, x, slope * x)
  samples:
    - {x: [2, 3, 2], weight: [3]}
    - {x: [4], weight: [1]}

- op: _glu
  args: (Tensor x, Tensor gate)
  doc: Implements `glu`, given the two halves.
  elementwise: x * sigmoid(gate)

- op: glu
  args: (Tensor x, int axis = -1)
  doc: Applies the gated linear unit, `a * sigmoid(b)`, to the two halves `a` and `b` of `x`.
  params:
    axis: The axis to halve, whose size must be even.
  returns: A tensor with the shape of `x`, but half the size along `axis`.
  example: {x: [1, 2, 0, 3]}
  composite: |
    assert ndim(x) > 0 and shape(x)[axis_of(x, axis)] % 2 == 0, "the axis must have an even size"
    half = shape(x)[axis] // 2
    _as_dtype(_glu(narrow(x, axis, 0, half), narrow(x, axis, half, half)), dtype(x))
  python: [functional]
  reference: |
    first, second = np.split(x, 2, axis)
    first / (1 + np.exp(-second))
  samples:
    - {x: [3, 4]}
    - {x: [2, 3], axis: 0}

- op: _swiglu
  args: (Tensor x, Tensor y)
  doc: Implements `swiglu` for two tensors.
  elementwise: silu(x) * y

- op: _swiglu_halves
  args: (Tensor x)
  doc: Implements `swiglu` for the halves of one tensor.
  shapes: {x: ... (2 h), out: ... h}
  elementwise: silu(x[0]) * x[1]
  reference: |
    gate, values = np.split(x, 2, -1)
    values * gate / (1 + np.exp(-gate))
  samples: {x: [3, 4]}

- op: swiglu
  args: (Tensor x, Tensor? y = None)
  doc: Applies the SwiGLU activation, `silu(x) * y`.
  params:
    x: The gate. Without `y`, the first half of its last axis is the gate, and the second half is `y`.
    y: The values to gate. They and `x` broadcast together.
  returns: A tensor with the broadcast shape, or without `y` the shape of `x` with its last axis halved.
  example: {x: [0, 1, 2, 3]}
  composite: |
    if y is not None:
        return _swiglu(x, y)
    assert ndim(x) > 0 and row_length(x) % 2 == 0, "without y, the last axis must have an even size"
    _swiglu_halves(x)
  python: [functional]
  reference: |
    gate, values = np.split(x, 2, -1) if y is None else (x, y)
    values * gate / (1 + np.exp(-gate))
  samples:
    - {x: [3, 4]}
    - {x: [2, 3], y: [3]}

- op: _lstm_gates
  args: (Tensor i, Tensor f, Tensor g, Tensor o, Tensor c)
  output: (Tensor hidden, Tensor cell)
  doc: Computes an LSTM's next hidden and cell states from the cell state `c` and the gates' logits.
  elementwise: |
    kept = sigmoid(f) * c + sigmoid(i) * tanh(g)
    sigmoid(o) * tanh(kept), kept
  called_from: python
  reference: |
    kept = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
    np.broadcast_arrays(np.tanh(kept) / (1 + np.exp(-o)), kept)

- op: _gru_gates
  args: (Tensor xr, Tensor xz, Tensor xc, Tensor hr, Tensor hz, Tensor hc, Tensor h)
  doc: Computes a GRU's next state from the state `h` and the gates' input (`x*`) and state (`h*`) terms.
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
  doc: |
    Copies `x` to new, contiguous memory.

    Gradients flow through the copy. For a copy without autograd history, use
    `x.detach().clone()`.
  returns: A new tensor with the shape, dtype and values of `x`.
  infer: same_as(x)
  kernel: assign
  devices: portable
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
  doc: |
    Converts `x` to another dtype.

    It always copies, even if the dtype is the same. Floats become integers by truncation toward
    zero, and NaN becomes 0. An integer that does not fit wraps around.
  params:
    dtype: The dtype of the result.
  returns: A new tensor with the shape of `x`.
  example: {x: [-1.7, 0.2, 2.9], dtype: int32}
  infer: converted(x, dtype)
  kernel: cast
  devices: portable
  backward:
    x: grad
  dtypes: all
  amp: keep
  shard: elementwise
  python: [top, method]
  aliases: [astype]
  called_from: [runtime, composites]
  reference: casts.cast(x, dtype)
  samples:
    - {dtype: float64}
    - {dtype: int32}
    - {dtype: bool}

- helper: _as_dtype
  args: (Tensor x, DType dtype)
  doc: Returns `x` itself if it already has `dtype`, and otherwise a cast copy.
  body: x if dtype(x) == dtype else cast(x, dtype)

- helper: _widen
  args: (Tensor x)
  doc: Casts a narrow float to float32, so that a chain of ops rounds only once, and an integer to int64.
  body: x if dtype(x) == compute_dtype(x) else cast(x, compute_dtype(x))

- op: copy
  args: (Tensor x, Tensor value, bool blocking = True)
  doc: Overwrites the elements of `x` with those of `value`.
  params:
    x: The tensor to overwrite.
    value: >-
      The new values. They are broadcast to the shape of `x` and cast to its dtype, and may be on another
      device.
    blocking: Ignored. A copy from a GPU to the CPU always waits, and no other copy does.
  example: {x: [[0, 0], [0, 0]], value: [1, 2]}
  infer: overwritten(x, value)
  kernel: overwrite
  devices: portable
  backward:
    x: none
    value: grad
  inplace: x
  dtypes: all
  amp: keep
  shard: elementwise
  python: [method, inplace_only]
  called_from: [runtime, bindings]
  reference: |
    del blocking  # The values are the same whether or not the call waits.
    np.broadcast_to(value, x.shape)
  samples:
    - {x: [2, 3], value: [2, 3]}
    - {x: [2, 3], value: [3]}

- op: fill
  args: (Tensor x, Scalar value)
  doc: Sets every element of `x` to one number.
  params:
    x: The tensor to overwrite.
    value: The new value of every element.
  example: {x: [1, 2, 3], value: 7}
  infer: filled(x, value)
  kernel: fill_with
  devices: portable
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
  doc: Sets every element of `x` to zero.
  doc_like: fill
  example: {x: [1, 2, 3]}
  composite: fill(x, 0)
  inplace: x
  dtypes: all
  shard: elementwise
  python: [method, inplace_only]
  reference: np.zeros_like(x)

# ---- Reshaping and views ---------------------------------------------------------------------------

- op: detach
  args: (Tensor x)
  doc: |
    Returns a tensor that shares the memory of `x` but has no autograd history.

    The two also share a version counter, so a backward pass that needs `x` notices a write
    through either.
  returns: A view with the shape and dtype of `x`, whose `stop_gradient` is true.
  example: |
    >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> y = x.detach()
    >>> y.tolist(), y.stop_gradient
    ([1.0, 2.0], True)
  view: identity(x)
  backward: none
  dtypes: all
  shard: elementwise
  python: [method]
  called_from: bindings
  reference: x

- op: reshape
  args: (Tensor x, int[] shape)
  doc: Gives the elements of `x` a new shape, in row-major order.
  params:
    shape: >-
      The new shape. One size may be -1, which is inferred from the others. A 0 keeps the size
      that `x` has on that axis, unlike in NumPy and PyTorch.
  returns: A view of `x` if its strides allow one, and otherwise a copy.
  example: {x: [1, 2, 3, 4, 5, 6], shape: [2, -1]}
  view: reshape(x, shape)
  dtypes: all
  python: [top, method]
  aliases: [view]
  called_from: [runtime, composites, bindings]
  reference: shapes.reshape(x, shape)
  samples:
    - {x: [2, 3, 4], shape: [4, -1]}
    - {x: [2, 3, 4], shape: [2, 1, 3, 2, 2]}
    - {x: [], shape: [1, 1]}
    - {x: [0, 3], shape: [3, 0]}

- op: flatten
  args: (Tensor x, int start_axis = 0, int stop_axis = -1)
  doc: |
    Merges a range of axes into one.

    By default the result is a vector.
  doc_like: reshape
  params:
    start_axis: The first axis to merge.
    stop_axis: The last axis to merge, inclusive.
  example: {x: [[[1, 2], [3, 4]], [[5, 6], [7, 8]]], start_axis: 1}
  view: flatten(x, start_axis, stop_axis)
  dtypes: all
  python: [top, method]
  arg_aliases: {start_axis: start_dim, stop_axis: end_dim}
  reference: |
    end = stop_axis % max(x.ndim, 1) + 1
    x.reshape(*x.shape[:start_axis], math.prod(x.shape[start_axis:end]), *x.shape[end:])
  samples:
    - {x: [2, 3, 2]}
    - {x: [2, 3, 2, 2], start_axis: 1, stop_axis: 2}

- op: transpose
  args: (Tensor x, int[] perm)
  doc: |
    Reorders the axes of `x`, like `numpy.transpose` and PyTorch's `permute`.

    Given two ints in place of the list, it swaps those two axes, as PyTorch's `transpose` does.
  params:
    perm: A permutation of all the axes. Axis `i` of the result is axis `perm[i]` of `x`.
  returns: A view of `x`, which shares its memory.
  example: {x: [[1, 2, 3], [4, 5, 6]], perm: [1, 0]}
  view: transpose(x, perm)
  dtypes: all
  python: [top, method]
  overload: swapaxes
  called_from: [runtime, composites]
  reference: x.transpose(perm)
  samples:
    - {x: [2, 3, 4], perm: [2, 0, -2]}
    - {x: [], perm: []}

- op: _reverse_axes
  args: (Tensor x)
  doc: Returns a view with the axes in reverse order. It implements `x.T`.
  view: reverse_axes(x)
  dtypes: all
  called_from: bindings
  reference: x.T

- op: t
  args: (Tensor input)
  doc: |
    Transposes a matrix.

    A vector or a 0-d tensor stays as it is.
  params:
    input: The input, with at most two axes.
  returns: A view of `input`, which shares its memory.
  example: {input: [[1, 2, 3], [4, 5, 6]]}
  composite: |
    assert ndim(input) <= 2, "takes at most two axes; use transpose"
    _reverse_axes(input)
  dtypes: all
  amp: keep
  python: [top, method]
  reference: input.T

- op: moveaxis
  args: (Tensor x, int[] source, int[] destination)
  doc: |
    Moves some axes to new positions.

    The other axes keep their order.
  doc_like: transpose
  params:
    source: The axes to move.
    destination: The position of each of them in the result.
  example: {x: [[[1, 2, 3], [4, 5, 6]]], source: 0, destination: -1}
  view: move_axes(x, source, destination)
  dtypes: all
  python: [top, method]
  reference: np.moveaxis(x, source, destination)
  samples:
    - {x: [2, 3, 4], source: [0, 1], destination: [-1, 0]}
    - {x: [2, 3, 4], source: -1, destination: 1}

- op: expand
  args: (Tensor x, int[] shape)
  doc: Broadcasts `x` to a larger shape without copying it.
  params:
    shape: >-
      The new shape. It may enlarge axes of size 1 and add leading axes. A -1 keeps the size that `x` has.
  returns: A view of `x`. It cannot be written to if it repeats elements.
  example: {x: [1, 2, 3], shape: [2, 3]}
  view: expand(x, shape)
  dtypes: all
  python: [top, method]
  aliases: [broadcast_to]
  called_from: runtime
  reference: shapes.expand(x, shape)
  samples:
    - {x: [3, 1], shape: [2, 3, 4]}
    - {x: [1], shape: [0]}

- op: expand_as
  args: (Tensor x, Tensor y)
  doc: Broadcasts `x` to the shape of `y` without copying it.
  doc_like: expand
  params:
    x: The tensor to broadcast.
    y: The tensor whose shape the result gets. Its values are not read.
  example: {x: [1, 2], y: [[0, 0], [0, 0]]}
  composite: expand(x, shape(y))
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.broadcast_to(x, y.shape)
  samples: {x: [3], y: [2, 3]}

- op: squeeze
  args: (Tensor x, int[]? axis = None)
  doc: Removes axes of size 1.
  doc_like: transpose
  params:
    axis: >-
      The axes to remove. The default is every axis of size 1. A listed axis of another size is kept, where
      NumPy raises an error.
  example: {x: [[[1], [2], [3]]]}
  view: squeeze(x, axis)
  dtypes: all
  python: [top, method]
  called_from: composites
  reference: |
    x.squeeze(None if axis is None else tuple(a for a in shapes.listed(axis) if x.shape[a] == 1))
  samples:
    - {x: [1, 3, 1]}
    - {x: [1, 3, 1], axis: [1, -1]}

- op: unsqueeze
  args: (Tensor x, int[] axis)
  doc: Inserts axes of size 1, like `numpy.expand_dims`.
  doc_like: transpose
  params:
    axis: The positions of the new axes in the result.
  example: {x: [1, 2, 3], axis: 1}
  view: unsqueeze(x, axis)
  dtypes: all
  python: [top, method]
  reference: np.expand_dims(x, axis)
  samples:
    - {axis: -1}
    - {axis: [0, 2]}

- op: _flip
  args: (Tensor x, int[] axis)
  doc: Returns a view with the order of the elements reversed along the given axes.
  view: flip(x, axis)
  dtypes: all
  reference: np.flip(x, axis)

- op: flip
  args: (Tensor x, int[] axis)
  doc: Reverses the order of the elements along some axes.
  params:
    axis: The axes to reverse.
  returns: A copy with the shape of `x`, where NumPy returns a view.
  example: {x: [[1, 2, 3], [4, 5, 6]], axis: 1}
  composite: cast(_flip(x, axis), dtype(x))  # Unlike `assign`, it keeps the order of the axes in memory.
  inplace: x
  dtypes: all
  python: [top, method]
  arg_aliases: {axis: dims}
  reference: np.flip(x, axis)
  samples:
    - {axis: 0}
    - {axis: [0, -1]}

- op: _index
  args: (Tensor x, int[] items)
  doc: Implements indexing with ints, slices, `None` and `...`, which `items` encodes for `views::index`.
  view: index(x, items)
  dtypes: all
  called_from: [runtime, bindings]
  reference: x[indexing.basic_index(items)]
  samples: {x: [2, 3, 4], items: [0, -1, 2, 3, 1, 3, 0, -2]}

- op: _strided
  args: (Tensor x, int[] shape, int[] strides, int offset)
  doc: Returns the view with this shape, strides and offset. It extracts a view's part of a gradient.
  view: strided(x, shape, strides, offset)
  dtypes: all
  called_from: runtime
  reference: |
    x.ravel()[offset + np.tensordot(np.array(strides, int, ndmin=1), np.indices(shapes.listed(shape)), 1)]
  samples: {x: [3, 4], shape: [2, 3], strides: [-1, 4], offset: 2}

- op: _expand_reduced
  args: (Tensor x, int[] shape, int[]? axis)
  doc: Broadcasts the result of a reduction over `axis` back to `shape`, the shape of its input.
  view: expand_reduced(x, shape, axis)
  dtypes: all
  reference: |
    sizes = shapes.listed(shape)
    np.broadcast_to(x if x.ndim in (0, len(sizes)) or axis is None else np.expand_dims(x, axis), sizes)
  samples: {x: [2, 4], shape: [2, 3, 4], axis: [1]}

- op: contiguous
  args: (Tensor x)
  doc: Returns the values of `x` in dense, row-major memory.
  returns: A view of `x` if it already has that layout, and otherwise a copy.
  example: |
    >>> x = gs.to_tensor([[1, 2], [3, 4]]).t()
    >>> x.is_contiguous(), x.contiguous().is_contiguous()
    (False, True)
  view: contiguous(x)
  dtypes: all
  shard: elementwise
  python: [method]
  called_from: runtime
  reference: x

- op: permute
  args: (Tensor x, int[] dims)
  doc: Reorders the axes of `x`. This is PyTorch's name for `transpose` with a list.
  doc_like: transpose
  params:
    dims: A permutation of all the axes. Axis `i` of the result is axis `dims[i]` of `x`.
  example: {x: [[1, 2, 3], [4, 5, 6]], dims: [1, 0]}
  composite: transpose(x, dims)
  dtypes: all
  amp: keep
  python: [top, method]
  reference: x.transpose(dims)
  samples: {x: [2, 3, 4], dims: [2, 0, 1]}

- op: swapaxes
  args: (Tensor x, int axis0, int axis1)
  doc: Swaps two axes, like PyTorch's `transpose`.
  doc_like: transpose
  params:
    axis0: One of the axes.
    axis1: The other axis.
  example: {x: [[1, 2, 3], [4, 5, 6]], axis0: 0, axis1: 1}
  composite: |
    a = axis_of(x, axis0)
    b = axis_of(x, axis1)
    transpose(x, [b if i == a else a if i == b else i for i in range(ndim(x))])
  dtypes: all
  amp: keep
  python: [top, method]
  arg_aliases: {axis0: dim0, axis1: dim1}
  reference: np.swapaxes(x, axis0, axis1)
  samples: {x: [2, 3, 4], axis0: 0, axis1: -1}

- op: unflatten
  args: (Tensor x, int axis, int[] shape)
  doc: Splits one axis into several.
  doc_like: reshape
  params:
    axis: The axis to split.
    shape: >-
      The sizes of the new axes, whose product is the size of `axis`. One may be -1, which is inferred from
      the others.
  example: {x: [[1, 2, 3, 4, 5, 6]], axis: 1, shape: [2, 3]}
  composite: |
    at = axis_of(x, axis)
    reshape(x, shape(x)[:at] + shape + shape(x)[at + 1:])
  dtypes: all
  amp: keep
  python: [top, method]
  reference: |
    axis %= x.ndim
    shapes.reshape(x, x.shape[:axis] + shapes.listed(shape) + x.shape[axis + 1:])
  samples: {x: [2, 6, 2], axis: 1, shape: [2, -1]}

- op: strided_slice
  args: (Tensor x, int[] axes, int[] starts, int[] ends, int[] strides)
  doc: Applies a Python slice, `start:end:stride`, to each of the listed axes.
  doc_like: transpose
  params:
    axes: The axes to slice. The others stay whole.
    starts: The first index on each of those axes. A negative one counts from the end.
    ends: The index at which each slice stops, exclusive. It may lie beyond the axis.
    strides: The step on each of those axes. A negative one goes backward.
  example: {x: [0, 1, 2, 3, 4, 5], axes: [0], starts: [1], ends: [6], strides: [2]}
  view: sliced(x, axes, starts, ends, strides)
  dtypes: all
  python: [top, method]
  reference: indexing.sliced(x, axes, starts, ends, strides)
  samples: {x: [4, 2, 3], axes: [-1, 0], starts: [1, -1], ends: [9, 0], strides: [1, -2]}

- op: slice
  args: (Tensor input, int[] axes, int[] starts, int[] ends)
  doc: Applies a Python slice, `start:end`, to each of the listed axes.
  doc_like: strided_slice
  returns: A view of `input`, which shares its memory.
  example: {input: [[1, 2, 3], [4, 5, 6]], axes: [1], starts: [0], ends: [2]}
  composite: strided_slice(input, axes, starts, ends, [1 for _ in axes])
  dtypes: all
  amp: keep
  python: [top, method]
  reference: indexing.sliced(input, axes, starts, ends)
  samples: {input: [4, 3], axes: [0, 1], starts: [1, 0], ends: [3, -1]}

- op: narrow
  args: (Tensor input, int dim, int start, int length)
  doc: |
    Takes `length` consecutive slices along one axis.

    Unlike a Python slice, the range must lie within the axis.
  doc_like: slice
  params:
    dim: The axis.
    start: The first index. A negative one counts from the end.
    length: The size of the result along `dim`.
  example: {input: [[1, 2, 3], [4, 5, 6]], dim: 1, start: 1, length: 2}
  composite: |
    size = shape(input)[axis_of(input, dim)]
    first = start + size if start < 0 else start
    assert 0 <= first <= size and 0 <= length <= size - first, "the slices must lie within the axis"
    strided_slice(input, dim, first, first + length, 1)
  dtypes: all
  amp: keep
  python: [top, method]
  called_from: composites
  reference: np.take(input, np.arange(start, start + length), dim)
  samples: {input: [2, 4], dim: 1, start: -3, length: 2}

- op: diagonal
  args: (Tensor x, int offset = 0, int axis1 = 0, int axis2 = 1)
  doc: Takes a diagonal of a matrix, or of each matrix that two axes span.
  params:
    x: The input, with at least two axes.
    offset: Which diagonal. 0 is the main one, a positive offset lies above it, and a negative one below.
    axis1: The axis of the rows.
    axis2: The axis of the columns.
  returns: A view of `x` without `axis1` and `axis2`, and with the diagonal as its last axis.
  example: {x: [[1, 2, 3], [4, 5, 6]], offset: 1}
  view: diagonal(x, offset, axis1, axis2)
  dtypes: all
  python: [top, method]
  arg_aliases: {axis1: dim1, axis2: dim2}
  called_from: composites
  reference: np.diagonal(x, offset, axis1, axis2)
  samples:
    - {x: [3, 4]}
    - {x: [3, 2, 4], offset: -1, axis1: -1, axis2: 0}
    - {x: [2, 2], offset: 5}

- helper: _along_or_flat
  args: (Tensor x, int? axis)
  doc: Gives a tensor with at least one axis, and the axis to work along. Without `axis`, it flattens `x`.
  body: flatten(x) if axis is None or ndim(x) == 0 else x, 0 if axis is None else axis_of(x, axis)

- helper: _broadcast_on_axis
  args: (Tensor values, int axis, int rank)
  doc: Reshapes a vector to `rank` axes, all of size 1 except `axis`, so that it broadcasts along the rest.
  body: reshape(values, [numel(values) if i == axis else 1 for i in range(rank)])

# ---- Indexing with arrays -------------------------------------------------------------------------

- op: _take
  args: (Tensor x, Tensor[] indices, int[] axes, bool in_front = False)
  doc: |
    Implements NumPy's advanced indexing, which reads `x` at integer indices and masks.

    `shapes::Selection` explains how `axes` and `in_front` place the indices.
  infer: taken(x, indices, axes, in_front)
  kernel: take
  backward:
    x: _scatter_add(_widen(grad), indices, shape(x), axes, in_front)
  dtypes: {default: all, indices: 'bool, integers'}
  amp: keep
  called_from: [bindings, composites]
  reference: x.ravel()[indexing.positions(x.shape, indices, axes, in_front)]
  samples:
    - {x: [3, 2], indices: [{values: [2, 0, -1, 2], dtype: int64}], axes: [0]}
    - {x: [2, 2, 3], indices: [{shape: [2, 3], values: [1, 0, 1, 0, 0, 1], dtype: bool}], axes: [1]}
    - {x: [2, 3, 2, 2], indices: [{shape: [2, 1], values: [2, 0], dtype: int32},
       {values: [1, 0, 1], dtype: int64}], axes: [1, 3], in_front: true}

- op: _scatter_add
  args: (Tensor values, Tensor[] indices, int[] shape, int[] axes, bool in_front = False)
  doc: Adds `values` into zeros of `shape` at the positions that `_take` reads. It is its gradient.
  infer: scatter_add(values, indices, shape, axes, in_front)
  kernel: scatter_add
  backward:
    values: _take(grad, indices, axes, in_front)
  dtypes: {indices: 'bool, integers'}
  called_from: [runtime, composites]
  reference: indexing.put(np.zeros(shape), indices, values, axes, in_front, adds=True)
  samples:
    - {values: [4, 2], indices: [{values: [2, 0, -1, 2], dtype: int64}], shape: [3, 2], axes: [0]}
    - {values: [2, 2], indices: [{values: [2, 2], dtype: int64}], shape: [2, 3], axes: [1], in_front: True}

- op: _put
  args: >-
    (Tensor x, Tensor[] indices, Tensor value, int[] axes, bool in_front = False, bool adds = False,
    bool keeps = False)
  doc: |
    Writes `value` at the positions that `_take` reads.

    If a position repeats, the last value is written. With `adds`, the values are summed instead, and
    with `keeps` that sum also includes the old element.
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
  reference: indexing.put(x, indices, value, axes, in_front, adds=adds, keeps=keeps)
  samples:
    - {x: [3, 2], indices: [{values: [2, 0, -1], dtype: int64}], value: [3, 2], axes: [0]}
    - {x: [2, 3], indices: [{values: [1, 1], dtype: int64}], value: [2], axes: [1], adds: true}
    - {x: [2, 2], indices: [{shape: [2, 2], values: [1, 0, 1, 1], dtype: bool}], value: [], axes: [0],
       adds: true, keeps: true}

- op: _last_write_mask
  args: (Tensor[] indices, int[] shape, int[] axes, bool in_front = False)
  doc: Marks each write of `_put` that no later write to the same position overwrites.
  infer: per_pick(indices, shape, axes, in_front)
  kernel: last_write_mask
  dtypes: bool, integers
  reference: indexing.last_write_mask(indices, shape, axes, in_front) if np.prod(shape) else None
  samples: {indices: [{values: [2, 0, -1, 0, 1], dtype: int64}], shape: [3, 2], axes: [0]}

- op: index_select
  args: (Tensor x, Tensor index, int axis = 0)
  doc: Selects whole slices of `x` along `axis`, like `numpy.take`.
  params:
    x: The tensor to select from.
    index: The indices of the slices, with shape [N]. They may repeat, and a negative one counts from the end.
    axis: The axis to index.
  returns: A copy with the shape of `x`, but size N along `axis`.
  example: {x: [[1, 2, 3], [4, 5, 6]], index: [2, 0], axis: 1}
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
  doc: Selects the elements of `x` where `mask` is true.
  doc_like: index_select
  params:
    mask: True at the elements to select. It and `x` broadcast together.
  returns: A vector of the selected elements, in row-major order.
  example: {x: [[1, 2], [3, 4]], mask: [[true, false], [true, true]]}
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
  doc: Returns a copy of `x` after `x[indices] = value`.
  params:
    x: The tensor to start from.
    indices: Integer indices or masks for the leading axes of `x`, as in NumPy's advanced indexing.
    value: The values to write. They broadcast to the shape of `x[indices]`.
    accumulate: >-
      If true, the values are added to `x`, once for each time that an index occurs. Otherwise the last value
      for a repeated index is written.
  returns: A new tensor with the shape and dtype of `x`.
  example: {x: [[0, 0], [0, 0]], indices: [[0, 1], [1, 0]], value: [5, 7]}
  composite: _put(x, indices, value, [0], False, accumulate, accumulate)
  inplace: x
  dtypes: {default: all, indices: 'bool, integers'}
  amp: keep
  python: [top, method]
  reference: indexing.put(x, indices, value, adds=accumulate)
  samples:
    - {x: [3, 2], indices: [{values: [2, 0, 2], dtype: int64}, {values: [1, 0, 1], dtype: int32}], value: [3]}
    - {x: [3, 2], indices: [{values: [2, 0, 2], dtype: int64}], value: [3, 2], accumulate: true}
    - {x: [3, 2], indices: [{values: [1, 0, 1], dtype: bool}], value: [2]}

- op: index_add
  args: (Tensor x, Tensor index, int axis, Tensor value, Scalar alpha = 1)
  doc: |
    Adds `alpha * value` to the slices of `x` that `index` selects along `axis`.

    For `axis=0` it computes `out[index[i]] += alpha * value[i]`. A repeated index adds each
    time.
  doc_like: index_put
  params:
    index: The indices of the slices, with shape [N].
    axis: The axis to index.
    value: The slices to add, with the shape of `x` but size N along `axis`.
    alpha: The factor of `value`.
  example: {x: [0, 0, 0], index: [2, 0, 2], axis: 0, value: [1, 10, 100]}
  composite: |
    assert ndim(index) == 1 and ndim(value) == ndim(x), (
        "needs a vector of indices, and a value with the axes of x")
    wide = compute_dtype(x) if is_float(x) else compute_dtype(value)
    _put(x, [index], value if alpha == 1 else _as_dtype(value, wide) * alpha, [axis], False, True, True)
  inplace: x
  dtypes: {default: numbers, index: integers}
  amp: keep
  python: [top, method]
  reference: indexing.put(x, [index], alpha * value, axis, adds=True)
  samples:
    - {x: [3, 2], index: {values: [2, 0, 2]}, axis: 0, value: [3, 2]}
    - {x: [2, 3], index: {values: [1, 1]}, axis: -1, value: [2, 2], alpha: 2}

- op: index_fill
  args: (Tensor x, Tensor index, int axis, Scalar value)
  doc: Fills the slices of `x` that `index` selects along `axis` with one number.
  doc_like: index_add
  params:
    value: The number to write.
  example: {x: [[1, 2, 3], [4, 5, 6]], index: [0, 2], axis: 1, value: 0}
  composite: |
    assert ndim(index) <= 1, "the index must be a vector"
    _put(x, [index], full([], value, dtype(x)), [axis])
  inplace: x
  dtypes: {default: all, index: integers}
  amp: keep
  python: [top, method]
  reference: indexing.put(x, [index], value, axis)
  samples: {x: [2, 3], index: {values: [2, 0]}, axis: 1, value: 1}

- op: _gather_add
  args: (Tensor x, Tensor? weight, Tensor sources, Tensor destinations, int rows)
  doc: Adds `weight[e] * x[sources[e]]` to row `destinations[e]` of zeros, without storing the products.
  infer: gathered_sum(x, weight, sources, destinations, rows)
  kernel: gather_add
  devices: [cpu]
  backward:
    x: _gather_add(grad, weight, destinations, sources, shape(x)[0])
    weight: sum(_take(grad, [destinations], [0]) * _take(x, [sources], [0]), 1)
  dtypes: {default: floats, sources: integers, destinations: integers}
  amp: keep
  called_from: composites
  reference: |
    messages = x[sources] * (1 if weight is None else weight[:, None])
    indexing.put(np.zeros((rows, x.shape[1])), [destinations], messages, 0, adds=True)
  samples:
    - {x: [3, 2], weight: [4], sources: {values: [2, 0, 1, 2]}, destinations: {values: [1, 1, 0, 3]}, rows: 4}
    - {x: [2, 19], weight: null, sources: {values: [1, 0, 1]}, destinations: {values: [0, 0, 1]}, rows: 2}

- op: _sum_messages
  args: (Tensor x, Tensor? weight, Tensor sources, Tensor destinations, int rows)
  doc: Computes `_gather_add` with its kernel where that applies, and otherwise step by step.
  composite: builtin
  dtypes: {default: floats, sources: integers, destinations: integers}
  amp: keep
  reference: |
    messages = x[sources] * (1 if weight is None else weight[:, None])
    indexing.put(np.zeros((rows, x.shape[1]), messages.dtype), [destinations], messages, 0, adds=True)
  samples: {x: [3, 2], weight: [2], sources: {values: [2, 0]}, destinations: {values: [1, 1]}, rows: 2}

- helper: _edges
  args: (Tensor x, Tensor src_index, Tensor dst_index, int? out_size)
  doc: Checks the two ends of a graph's edges, and gives them with the number of nodes that receive.
  body: |
    assert ndim(x) > 0, "x needs an axis of nodes"
    assert ndim(src_index) == 1 and shape(src_index) == shape(dst_index), (
        "src_index and dst_index must be vectors of one length")
    rows = shape(x)[0] if out_size is None or out_size <= 0 else out_size
    _check_indices(src_index, shape(x)[0]), _check_indices(dst_index, rows), rows

- helper: _received
  args: (Tensor total, Tensor destinations, str reduce_op)
  doc: Turns the sums of each node's messages into what `reduce_op` asks for.
  body: |
    assert reduce_op in ("sum", "mean"), "reduce_op must be 'sum' or 'mean'"
    if reduce_op == "sum":
        return total
    ones = _as_dtype(ones_like(destinations), compute_dtype(total))
    counts = _scatter_add(ones, [destinations], [shape(total)[0]], [0])
    each = reshape(maximum(counts, 1), [shape(total)[0]] + [1 for i in range(ndim(total) - 1)])
    _as_dtype(_widen(total) / each, dtype(total))

- op: send_u_recv
  args: (Tensor x, Tensor src_index, Tensor dst_index, str reduce_op = "sum", int? out_size = None)
  doc: |
    Sends the features of a graph's nodes along its edges, and sums what each node receives.

    It computes `out[dst_index[e]] += x[src_index[e]]`. On the CPU it stores nothing for each edge.
    It is also in `gs.geometric`, where Paddle has it.
  params:
    x: The features, with shape [N, ...].
    src_index: The node that each edge leaves, with shape [E].
    dst_index: The node that each edge reaches, with shape [E].
    reduce_op: '`"sum"` or `"mean"`. Paddle''s `"max"` and `"min"` are not supported.'
    out_size: The number of nodes that receive. It is N if it is `None` or not positive.
  returns: A row for each node that receives, with zeros where no edge arrives.
  example: {x: [[1, 2], [3, 4], [5, 6]], src_index: [0, 1, 2], dst_index: [1, 0, 1]}
  composite: |
    sources, destinations, rows = _edges(x, src_index, dst_index, out_size)
    table = flatten(x, 1) if ndim(x) > 1 else unsqueeze(x, 1)
    total = _sum_messages(table, None, sources, destinations, rows)
    _received(reshape(total, [rows] + shape(x)[1:]), destinations, reduce_op)
  dtypes: {default: floats, src_index: integers, dst_index: integers}
  amp: keep
  python: [top]
  reference: indexing.received(x[src_index], dst_index, reduce_op, max(out_size or 0, 0) or len(x))
  samples:
    - {x: [3, 2], src_index: {values: [2, 0, 1, 2]}, dst_index: {values: [1, 1, 0, 1]}}
    - {x: [3], src_index: {values: [2, 0, 1]}, dst_index: {values: [3, 3, 0]}, reduce_op: mean, out_size: 4}

- op: send_ue_recv
  args: >-
    (Tensor x, Tensor y, Tensor src_index, Tensor dst_index, str message_op = "add", str reduce_op = "sum",
    int? out_size = None)
  doc: |
    Combines the features of a graph's nodes and edges, and sums what each node receives.

    With `message_op="mul"` it computes `out[dst_index[e]] += x[src_index[e]] * y[e]`. If `y` is
    then one weight for each edge, the CPU stores no message. It is also in `gs.geometric`, where
    Paddle has it.
  doc_like: send_u_recv
  params:
    x: The features of the nodes, with shape [N, D, ...].
    y: The features of the edges, with shape [E, ...]. Its other axes broadcast with those of `x`.
    message_op: '`"add"`, `"sub"`, `"mul"` or `"div"`.'
  example: {x: [[1, 2], [3, 4]], y: [10, 100], src_index: [0, 1], dst_index: [1, 1], message_op: mul}
  composite: |
    assert message_op in ("add", "sub", "mul", "div"), "message_op must be 'add', 'sub', 'mul' or 'div'"
    sources, destinations, rows = _edges(x, src_index, dst_index, out_size)
    assert ndim(x) > 1 and 0 < ndim(y) <= ndim(x) and shape(y)[0] == shape(sources)[0], (
        "x needs an axis of features, and y a row for each edge and no more axes than x")
    if message_op == "mul" and numel(y) == shape(y)[0] and numel(y) > 0:
        total = _sum_messages(flatten(x, 1), flatten(y), sources, destinations, rows)
        return _received(reshape(total, [rows] + shape(x)[1:]), destinations, reduce_op)
    node = _take(x, [sources], [0])
    edge = reshape(y, [shape(y)[0]] + [1 for i in range(ndim(x) - ndim(y))] + shape(y)[1:])
    message = (node + edge if message_op == "add" else node - edge if message_op == "sub"
               else node * edge if message_op == "mul" else node / edge)
    _received(_scatter_add(message, [destinations], [rows] + shape(message)[1:], [0]), destinations, reduce_op)
  dtypes: {default: floats, src_index: integers, dst_index: integers}
  amp: keep
  python: [top]
  reference: |
    combine = {'add': np.add, 'sub': np.subtract, 'mul': np.multiply, 'div': np.divide}[message_op]
    edge = y.reshape(y.shape[:1] + (1,) * (x.ndim - y.ndim) + y.shape[1:])
    indexing.received(combine(x[src_index], edge), dst_index, reduce_op, max(out_size or 0, 0) or len(x))
  samples:
    - {x: [3, 2], y: [3, 1], src_index: {values: [2, 0, 1]}, dst_index: {values: [1, 1, 0]}, message_op: mul}
    - {x: [2, 2, 3], y: [2, 3], src_index: {values: [1, 0]}, dst_index: {values: [1, 1]}, reduce_op: mean}
    - {x: [2, 2], y: {shape: [2], range: [1, 2]}, src_index: {values: [1, 0]}, dst_index: {values: [2, 2]},
       message_op: div, out_size: 3}

- op: scatter
  args: (Tensor x, Tensor index, Tensor updates, bool overwrite = True)
  doc: |
    Replaces whole rows of `x`: `out[index[i]] = updates[i]`.

    For PyTorch's `scatter`, which writes single elements, use `put_along_axis`.
  doc_like: index_put
  params:
    index: The rows to replace, with shape [], [N] or [N, 1].
    updates: The new rows, one for each index.
    overwrite: >-
      What a repeated index gets. If true, it gets the last of its rows. If false, it gets their sum, which
      leaves out the old row of `x`.
  example: {x: [[1, 1], [2, 2], [3, 3]], index: [2, 0], updates: [[7, 7], [9, 9]]}
  composite: |
    rows = squeeze(index, 1) if ndim(index) == 2 else index
    assert ndim(rows) <= 1, "the index must be a vector or a column"
    assert shape(updates) == shape(rows) + shape(x)[1:], "updates needs one row of x for each index"
    _put(x, [rows], updates, [0], False, not overwrite)
  inplace: x
  dtypes: {default: all, index: integers}
  amp: keep
  python: [top, method]
  unlike_pytorch: >-
    for PyTorch's scatter(dim, index, src), write put_along_axis(index, src, dim, broadcast=False); this
    scatter writes whole rows
  reference: |
    rows = index[:, 0] if index.ndim == 2 else index
    indexing.put(x, [rows], updates, adds=not overwrite, keeps=False)
  samples:
    - {x: [3, 2], index: {values: [2, 0, 2]}, updates: [3, 2]}
    - {x: [3, 2], index: {values: [2, 0, 2]}, updates: [3, 2], overwrite: false}

- op: gather
  args: (Tensor x, Tensor index, int? axis = None)
  doc: |
    Selects whole slices of `x` along `axis`, like `numpy.take`.

    For PyTorch's `gather`, which picks one element for each index, use `take_along_axis`.
  doc_like: index_select
  params:
    index: The indices of the slices, with shape [], [N] or [N, 1]. A negative one counts from the end.
    axis: The axis to index. The default is the first.
  returns: A copy with the shape of `x`, but size N along `axis`. A 0-d index removes that axis.
  example: {x: [[1, 2], [3, 4], [5, 6]], index: [2, 0]}
  composite: |
    chosen = squeeze(index, 1) if ndim(index) == 2 else index
    assert ndim(chosen) <= 1, "the index must be a vector or a column; see take_along_axis"
    _take(x, [chosen], [0 if axis is None else axis])
  dtypes: {default: all, index: integers}
  amp: keep
  python: [top, method]
  unlike_pytorch: >-
    for PyTorch's gather(dim, index), write take_along_axis(index, dim, broadcast=False); this gather
    selects whole slices
  reference: np.take(x, index.ravel() if index.ndim else index, axis or 0)
  samples:
    - {x: [3, 2], index: {values: [2, 0, 2]}}
    - {x: [2, 3], index: {shape: [2, 1], values: [1, -1]}, axis: 1}

- op: gather_nd
  args: (Tensor x, Tensor index)
  doc: 'Selects elements or slices of `x` by their coordinates: `out[i] = x[tuple(index[i])]`.'
  doc_like: index_select
  params:
    index: The coordinates, with shape [..., K]. Each row of K numbers indexes the first K axes of `x`.
  returns: >-
    A copy whose axes are those of `index` without the last, followed by those of `x` without the first K.
  example: {x: [[1, 2], [3, 4]], index: [[0, 1], [1, 0]]}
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
  doc: |
    Adds `updates` to `x` at the given coordinates: `out[tuple(index[i])] += updates[i]`.

    A repeated coordinate adds each time.
  doc_like: [index_put, gather_nd]
  params:
    updates: The values to add, with shape `index.shape[:-1] + x.shape[K:]`.
  example: {x: [[0, 0], [0, 0]], index: [[0, 1], [1, 0], [0, 1]], updates: [1, 10, 100]}
  composite: |
    assert ndim(index) > 0 and row_length(index) > 0, "the index needs an axis of coordinates"
    assert shape(updates) == shape(index)[:-1] + shape(x)[row_length(index):], (
        "updates must have the shape of gather_nd's result")
    _put(x, unbind(index, -1), updates, [0], False, True, True)
  dtypes: {default: numbers, index: integers}
  amp: keep
  python: [top, method]
  reference: indexing.put(x, np.unstack(index, axis=-1), updates, adds=True)
  samples: {x: [3, 2], index: {shape: [3, 1], values: [2, 0, 2]}, updates: [3, 2]}

- op: scatter_nd
  args: (Tensor index, Tensor updates, int[] shape)
  doc: Adds `updates` into a tensor of zeros at the given coordinates, as `scatter_nd_add` does.
  params:
    index: The coordinates, with shape [..., K]. Each row of K numbers indexes the first K axes of the result.
    updates: The values to add, with shape `index.shape[:-1] + shape[K:]`.
    shape: The shape of the result.
  returns: A tensor of that shape, with the dtype of `updates`.
  example: {index: [[1], [3], [1]], updates: [1, 10, 100], shape: [4]}
  composite: scatter_nd_add(zeros(shape, dtype(updates)), index, updates)
  dtypes: {default: numbers, index: integers}
  amp: keep
  reference: |
    indexing.put(np.zeros(shape, updates.dtype), np.unstack(index, axis=-1), updates, adds=True)
  samples: {index: {shape: [3, 2], values: [2, 1, 0, 0, 2, 1]}, updates: [3], shape: [3, 2]}

- helper: _along_axis_indices
  args: (Tensor x, Tensor indices, int axis, bool broadcast)
  doc: |
    Builds the index tensors with which `_take` and `_put` work along one axis.

    They are `indices` for `axis`, and a range for each other axis. That range has the size of `x` if
    `broadcast` is true, and otherwise the size of `indices`.
  body: |
    assert ndim(indices) == ndim(x) > 0, "the indices must have as many axes as the tensor"
    along = axis_of(x, axis)
    [indices if i == along else _broadcast_on_axis(arange(size), i, ndim(x))
     for i, size in enumerate(shape(x) if broadcast else shape(indices))]

- op: take_along_axis
  args: (Tensor arr, Tensor indices, int axis, bool broadcast = True)
  doc: |
    Picks one element of `arr` along `axis` for each index, like PyTorch's `gather`.

    For a matrix and `axis=1`, `out[i, j] = arr[i, indices[i, j]]`.
  params:
    arr: The tensor to pick from.
    indices: The positions along `axis`, with as many axes as `arr`. A negative one counts from the end.
    axis: The axis to index.
    broadcast: >-
      If true, `arr` and `indices` broadcast on the other axes, as in NumPy. If false, `indices` may be
      smaller than `arr` there, as in PyTorch.
  returns: A copy with the shape of `indices`, after any broadcasting.
  example: {arr: [[10, 20, 30], [40, 50, 60]], indices: [[2, 0], [1, 1]], axis: 1}
  composite: _take(arr, _along_axis_indices(arr, indices, axis, broadcast), [0])
  dtypes: {default: all, indices: integers}
  amp: keep
  python: [top, method]
  reference: arr[tuple(indexing.along_axis(arr.shape, indices, axis, broadcast))]
  samples:
    - {arr: [2, 3], indices: {shape: [2, 2], values: [2, 2, -1, 0]}, axis: 1}
    - {arr: [3, 2], indices: {shape: [2, 1], values: [2, 0]}, axis: 0}
    - {arr: [3, 2], indices: {shape: [2, 1], values: [1, 0]}, axis: -1, broadcast: false}

- op: put_along_axis
  args: >-
    (Tensor arr, Tensor indices, Tensor values, int axis, str reduce = "assign", bool include_self =
    True, bool broadcast = True)
  doc: |
    Writes one element along `axis` for each index, like PyTorch's `scatter` and `scatter_add`.

    For a matrix and `axis=1`, `out[i, indices[i, j]] = values[i, j]`.
  doc_like: take_along_axis
  params:
    arr: The tensor to start from.
    values: The values to write. They broadcast to the shape of `indices`.
    reduce: '`"assign"` writes the values, and the last one for a repeated index. `"add"` sums them.'
    include_self: Whether the sums of `"add"` include the old element of `arr`.
  returns: A new tensor with the shape and dtype of `arr`.
  example: {arr: [[0, 0, 0], [0, 0, 0]], indices: [[2], [0]], values: [[5], [7]], axis: 1}
  composite: |
    assert reduce in ("assign", "add"), "reduce must be 'assign' or 'add'"
    _put(arr, _along_axis_indices(arr, indices, axis, broadcast), values, [0], False, reduce == "add",
         include_self)
  inplace: arr
  dtypes: {default: all, indices: integers}
  amp: keep
  python: [top, method]
  reference: |
    index = indexing.along_axis(arr.shape, indices, axis, broadcast)
    indexing.put(arr, index, values, adds=reduce == 'add', keeps=include_self)
  samples:
    - {arr: [2, 3], indices: {shape: [2, 2], values: [2, 2, 1, 0]}, values: [2, 2], axis: 1}
    - {arr: [2, 3], indices: {shape: [2, 2], values: [2, 2, 1, 0]}, values: [], axis: 1, reduce: add}
    - {arr: [2, 3], indices: {shape: [1, 2], values: [2, 2]}, values: [2, 2], axis: 1, reduce: add,
       include_self: false}

- op: index_sample
  args: (Tensor x, Tensor index)
  doc: |
    Picks elements from each row of a matrix: `out[i, j] = x[i, index[i, j]]`.

    It is `take_along_axis(x, index, 1)`.
  params:
    x: The matrix, with shape [N, M].
    index: The columns to pick from each row, with shape [N, K].
  returns: A copy with shape [N, K].
  example: {x: [[10, 20, 30], [40, 50, 60]], index: [[2, 0], [1, 1]]}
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
  doc: Finds the coordinates of the nonzero elements, like `numpy.argwhere`.
  returns: >-
    An int64 tensor with shape `[count, x.ndim]`, which has a row for each nonzero element, in row-major
    order.
  example: {x: [[0, 5], [7, 0]]}
  composite: |
    mask = x != 0
    if ndim(x) == 0:
        return zeros([numel(masked_select(mask, mask)), 0], "int64")
    stack([masked_select(_broadcast_on_axis(arange(size), i, ndim(x)), mask)
           for i, size in enumerate(shape(x))], 1)
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.argwhere(x)
  samples: {x: {shape: [2, 3], values: [0, 1, 2, 0, 0, 1]}}

- op: _check_indices
  args: (Tensor index, int size)
  doc: Casts indices to int64, and raises `IndexError` unless `0 <= index < size`.
  infer: with_dtype(index, "int64")
  kernel: check_indices
  dtypes: integers
  called_from: composites
  reference: |
    assert np.all((0 <= index) & (index < size))
    index
  samples: {index: {values: [2, 0, 1]}, size: 3}

- op: _require
  args: (Tensor condition, str what)
  doc: Raises `ValueError` with the message `what` unless all of `condition` is true. It waits for a GPU.
  infer: same_as(condition)
  kernel: require
  devices: portable
  dtypes: bool
  called_from: python
  reference: |
    assert np.all(condition), what
    condition
  samples: {condition: {values: [1, 1]}, what: it must hold}

- op: _check_domain
  args: (Tensor x, float low, float high, str rule)
  doc: |
    Copies `x`, and checks that `low <= x <= high`.

    Any other value except NaN raises `ValueError` with the message `rule`. The check does not wait for
    a GPU.
  infer: same_as(x)
  kernel: check_domain
  validates: true
  backward:
    x: grad
  dtypes: float32, float64
  amp: keep
  shard: elementwise
  reference: |
    assert not np.any((x < low) | (x > high)), rule
    x
  samples: {x: {range: [0.1, 0.9]}, low: 0, high: 1, rule: it must be a probability}

- op: _take_rows
  args: (Tensor weight, Tensor ids)
  doc: Selects rows of a matrix. Its gradient stays sparse until something reads it.
  composite: builtin
  dtypes: {ids: integers}
  amp: keep
  reference: weight[ids] if np.all(ids >= 0) else None
  samples: {weight: [3, 2], ids: {values: [2, 0, 2]}}

- op: embedding
  args: >-
    (Tensor x, Tensor weight, int? padding_idx = None, float? max_norm = None, float norm_type =
    2.0, bool sparse = False, bool scale_grad_by_freq = False)
  doc: Looks up a row of `weight` for each id in `x`.
  params:
    x: The ids, from 0 to `V - 1`, in any shape. Any other id raises `IndexError`.
    weight: The table of V embeddings of size D, with shape [V, D].
    padding_idx: An id that gives zeros and sends no gradient to its row. A negative one counts from the end.
    max_norm: Not supported. It must be `None`.
    norm_type: Ignored, since it only applies to `max_norm`.
    sparse: >-
      Whether to keep the gradient of `weight` as the rows that were used, so that an optimizer can update
      only those. `weight.grad` reads as a dense tensor either way.
    scale_grad_by_freq: Not supported. It must be false.
  returns: A tensor with shape `x.shape + [D]` and the dtype of `weight`.
  example: {x: [2, 0, 2], weight: [[1, 2], [3, 4], [5, 6]]}
  composite: |
    assert ndim(weight) == 2, "the weight must be a matrix"
    assert max_norm is None and not scale_grad_by_freq, "max_norm and scale_grad_by_freq are not offered"
    count = shape(weight)[0]
    assert padding_idx is None or -count <= padding_idx < count, "padding_idx must name a row"
    ids = _check_indices(x, count)
    found = _take_rows(weight, ids) if sparse else _take(weight, [ids], [0])
    found if padding_idx is None else masked_fill(found, unsqueeze(ids == padding_idx % count, -1), 0)
  dtypes: {x: integers}
  amp: keep
  python: [functional]
  unlike_pytorch: >-
    with padding_idx, this op gives zeros where PyTorch's gives that row of the weight: write embedding(x,
    weight)
  reference: |
    assert max_norm is None and not scale_grad_by_freq
    del norm_type, sparse  # The first belongs to max_norm, and the second changes no value.
    weight[x] * (x != (-1 if padding_idx is None else padding_idx % len(weight)))[..., None]
  samples:
    - {x: {shape: [2, 2], values: [2, 0, 2, 1]}, weight: [3, 2]}
    - {x: {values: [2, 0, 1]}, weight: [3, 2], padding_idx: -1}

- op: one_hot
  args: (Tensor x, int num_classes = -1)
  doc: Encodes class labels as one-hot vectors.
  params:
    x: The labels, from 0 to `num_classes - 1`.
    num_classes: The number of classes. -1 stands for the largest label plus one.
  returns: >-
    A tensor with shape `x.shape + [num_classes]`, which is 1 at each label and 0 elsewhere. It has the
    default float dtype, where PyTorch gives int64.
  example: {x: [2, 0], num_classes: 3}
  composite: |
    assert num_classes >= -1, "num_classes must not be negative"
    classes = _arange_to(max(_widen(x)) + 1) if num_classes == -1 else arange(num_classes)
    (unsqueeze(_check_indices(x, numel(classes)), -1) == classes) * 1.0
  dtypes: integers
  amp: keep
  python: [functional]
  reference: np.eye(x.max() + 1 if num_classes == -1 else num_classes)[x]
  samples:
    - {x: {shape: [2, 2], values: [2, 0, 2, 1]}, num_classes: 4}
    - {x: {values: [2, 0]}}

- op: sequence_mask
  args: (Tensor x, int? maxlen = None, DType dtype = "int64")
  doc: 'Makes a padding mask from sequence lengths: `out[..., j] = j < x[...]`.'
  params:
    x: The lengths.
    maxlen: The size of the new last axis. The default is the largest length.
    dtype: The dtype of the result.
  returns: A tensor of ones and zeros with shape `x.shape + [maxlen]`.
  example: {x: [2, 0, 3]}
  composite: |
    assert maxlen is None or maxlen >= 0, "maxlen must not be negative"
    positions = _arange_to(max(x)) if maxlen is None else arange(maxlen)
    _as_dtype(positions < unsqueeze(x, -1), dtype)
  dtypes: integers
  python: [functional]
  reference: (np.arange(x.max() if maxlen is None else maxlen) < x[..., None]).astype(dtype)
  samples:
    - {x: {values: [2, 0, 3]}}
    - {x: {values: [2, 0, 3]}, maxlen: 2, dtype: bool}

- op: bincount
  args: (Tensor x, Tensor? weights = None, int minlength = 0)
  doc: Counts how often each integer from 0 upward occurs in a vector.
  params:
    x: A vector of values that are not negative.
    weights: One weight for each value. If given, the weights are summed instead of counting 1 for each.
    minlength: The least number of bins.
  returns: A vector of length `max(x.max() + 1, minlength)`. It is int64, or has the dtype of `weights`.
  example: {x: [1, 3, 1, 0]}
  composite: |
    assert ndim(x) == 1 and minlength >= 0, "needs a vector, and a minlength that is not negative"
    assert weights is None or shape(weights) == shape(x), "needs one weight for each value"
    count = minlength if numel(x) == 0 else numel(_arange_to(maximum(_widen(max(x)) + 1, minlength)))
    terms = ones([], "int64") if weights is None else weights
    _put(zeros([count], dtype(terms)), [_check_indices(x, count)], terms, [0], False, True, True)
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
  doc: Joins tensors along an existing axis, like `numpy.concatenate` and PyTorch's `cat`.
  params:
    x: The tensors to join. Their shapes must agree except along `axis`.
    axis: The axis to join along.
  returns: A new tensor, in the dtype that the inputs promote to.
  example: {x: [[[1, 2]], [[3, 4], [5, 6]]]}
  infer: concatenated(x, axis)
  kernel: join
  devices: portable
  backward:
    x: split(grad, sizes(x, axis), axis)
  dtypes: all
  python: [top]
  aliases: [cat, concatenate]
  arg_aliases: {x: tensors}
  called_from: [composites, runtime]
  reference: np.concatenate(x, axis)
  samples:
    - {x: [[2, 3], [1, 3], [0, 3]]}
    - {x: [[2, 1], [2, 3]], axis: -1}

- op: stack
  args: (Tensor[] x, int axis = 0)
  doc: Joins tensors of one shape along a new axis.
  doc_like: concat
  params:
    x: The tensors to join, which must all have the same shape.
    axis: The position of the new axis in the result.
  example: {x: [[1, 2, 3], [4, 5, 6]], axis: 1}
  infer: stacked(x, axis)
  kernel: join
  devices: portable
  backward:
    x: unbind(grad, axis)
  dtypes: all
  python: [top]
  arg_aliases: {x: tensors}
  called_from: [runtime, bindings]
  reference: np.stack(x, axis)
  samples:
    - {x: [[2, 3], [2, 3]]}
    - {x: [[2], [2], [2]], axis: -1}

- op: split
  args: (Tensor x, int[] num_or_sections, int axis = 0)
  output: (Tensor[] out)
  doc: |
    Splits `x` into parts along an axis.

    An int gives the number of parts, as in NumPy, whereas in PyTorch it gives their size. A
    list gives their sizes, as in PyTorch, whereas in NumPy it gives the split points.
  params:
    num_or_sections: >-
      The number of equal parts, which must divide the axis, or a list of the parts' sizes. One size may be
      -1, which takes the rest.
    axis: The axis to split.
  returns: A list of the parts. They are copies, not views.
  example: {x: [1, 2, 3, 4, 5], num_or_sections: [2, -1]}
  infer: pieces(x, num_or_sections, axis)
  kernel: split
  devices: portable
  backward:
    x: concat(grad, axis)
  dtypes: all
  python: [top, method]
  unlike_pytorch: >-
    PyTorch's split takes the size of a part, and this one their number or a list of sizes: write split(n
    // size, axis=d) or split([size, ...], axis=d)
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
  doc: Splits `x` into equal parts along an axis.
  doc_like: split
  params:
    chunks: The number of parts. Unlike in PyTorch, it must divide the size of the axis.
  example: {x: [1, 2, 3, 4, 5, 6], chunks: 3}
  composite: split(x, chunks, axis)
  dtypes: all
  python: [top, method]
  reference: np.split(x, chunks, axis)
  samples: {x: [2, 6], chunks: 3, axis: 1}

- op: unbind
  args: (Tensor input, int axis = 0)
  output: (Tensor[] out)
  doc: |
    Splits a tensor into its slices along an axis.

    It is the inverse of `stack`.
  params:
    axis: The axis to remove.
  returns: A list with one tensor for each index of `axis`, without that axis. They are copies, not views.
  example: {input: [[1, 2, 3], [4, 5, 6]]}
  infer: unstacked(input, axis)
  kernel: unstack
  devices: portable
  backward:
    input: stack(grad, axis)
  dtypes: all
  python: [top, method]
  called_from: runtime
  reference: '[part[...] for part in np.moveaxis(input, axis, 0)]'
  samples:
    - {input: [2, 3]}
    - {input: [2, 3, 2], axis: -2}

- op: unstack
  args: (Tensor x, int axis = 0, int? num = None)
  output: (Tensor[] out)
  doc: Splits a tensor into its slices along an axis, as `unbind` does.
  doc_like: unbind
  params:
    num: The expected number of slices. If given, it must equal the size of the axis.
  example: {x: [[1, 2], [3, 4], [5, 6]], axis: 1}
  composite: |
    assert num is None or num == shape(x)[axis], "num must be the size of the axis"
    unbind(x, axis)
  dtypes: all
  python: [top, method]
  reference: |
    assert num in (None, x.shape[axis])
    np.unstack(x, axis=axis)
  samples: {axis: 1, num: 3}

# ---- Rearranging and padding ------------------------------------------------------------------------

- op: tile
  args: (Tensor x, int[] repeat_times)
  doc: Repeats the whole of `x` along each axis, like `numpy.tile` and PyTorch's `repeat`.
  params:
    repeat_times: >-
      The number of copies along each of the last axes. Counts beyond the axes of `x` add leading axes. The
      result may have at most 8 axes.
  returns: A new tensor, in which each size of `x` is multiplied by its count.
  example: {x: [1, 2], repeat_times: [2, 3]}
  composite: |
    sizes = [1 for _ in range(len(repeat_times) - ndim(x))] + shape(x)
    times = [1 for _ in range(ndim(x) - len(repeat_times))] + repeat_times
    spaced, repeated = [], []
    for count, size in zip(times, sizes):
        assert len(times) <= 8 and count >= 0, "needs up to 8 counts, none of them negative"
        spaced += [1, size]
        repeated += [count, size]
    reshape(assign(expand(reshape(x, spaced), repeated)), [count * size for count, size in zip(times, sizes)])
  dtypes: all
  amp: keep
  python: [top, method]
  aliases: [Tensor.repeat]
  arg_aliases: {repeat_times: dims}
  reference: np.tile(x, repeat_times)
  samples:
    - {x: [2, 3], repeat_times: [2]}
    - {x: [2], repeat_times: [2, 1, 3]}
    - {x: [2, 1], repeat_times: [0, 2]}

- op: _repeat_indices
  args: (int[] counts, int size)
  doc: Repeats each integer `i` in `range(size)` `counts[i]` times. A single count applies to all.
  infer: repetitions(counts, size)
  kernel: repeat_indices
  devices: portable
  reference: np.repeat(np.arange(size), counts)
  samples: {counts: [2, 0, 1], size: 3}

- op: repeat_interleave
  args: (Tensor x, int[] repeats, int? axis = None)
  doc: Repeats each element or slice of `x` consecutively, like `numpy.repeat`.
  params:
    repeats: One count for all slices, or a count for each, which may also be given as a tensor.
    axis: The axis whose slices are repeated. By default, `x` is flattened first.
  returns: A new tensor, whose size along `axis` is the total number of repeats.
  example: {x: [1, 2, 3], repeats: [2, 0, 3]}
  composite: |
    source, along = _along_or_flat(x, axis)
    _take(source, [_repeat_indices(repeats, shape(source)[along])], [along])
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.repeat(x, repeats, axis)
  samples:
    - {repeats: 2}
    - {repeats: [2, 0, 1], axis: -1}

- op: roll
  args: (Tensor x, int[] shifts, int[]? axis = None)
  doc: |
    Shifts elements along some axes.

    Those that pass the end wrap around to the start.
  params:
    x: The input.
    shifts: >-
      The number of positions to shift, one for each axis. A positive shift moves elements to higher indices.
    axis: The axes to shift along. By default, `x` is shifted as if it were flattened.
  returns: A new tensor with the shape and dtype of `x`.
  example: {x: [1, 2, 3, 4, 5], shifts: 2}
  composite: |
    axes = [0] if axis is None else axis
    assert len(shifts) == len(axes), "needs one shift for each axis"
    rolled = flatten(x) if axis is None else x
    for shift, each in zip(shifts, axes):
        along = axis_of(rolled, each)
        if numel(x) > 1:
            size = shape(rolled)[along]
            cut = size - shift % size
            rolled = concat([narrow(rolled, along, cut, size - cut), narrow(rolled, along, 0, cut)], along)
    if numel(x) <= 1 or len(axes) == 0:
        rolled = assign(rolled)
    reshape(rolled, shape(x)) if axis is None else rolled
  dtypes: all
  amp: keep
  python: [top, method]
  arg_aliases: {axis: dims}
  reference: np.roll(x, shifts, axis)
  samples:
    - {shifts: 2}
    - {x: [3, 4], shifts: [-1, 9], axis: [0, -1]}
    - {shifts: [1, 1], axis: [1, 1]}

- helper: _above_diagonal
  args: (Tensor x, int diagonal, bool above = True)
  doc: Marks the elements of a matrix of `x` that lie above a diagonal, or else below it.
  body: |
    assert ndim(x) >= 2, "needs a matrix, or a batch of them"
    rows, columns = shape(x)[-2], shape(x)[-1]
    first = min(max(diagonal, -rows), columns)
    own, others = arange(first, first + rows)[:, None], arange(columns)
    if rows + columns < 32768:  # Narrow integers are compared faster.
        own, others = cast(own, "int16"), cast(others, "int16")
    others > own if above else others < own

- op: tril
  args: (Tensor x, int diagonal = 0)
  doc: Keeps the lower triangle of each matrix, and sets the elements above it to zero.
  params:
    x: A matrix, or a batch of matrices on the last two axes.
    diagonal: The highest diagonal to keep. 0 is the main one, and a positive one lies above it.
  returns: A new tensor with the shape and dtype of `x`.
  example: {x: [[1, 2, 3], [4, 5, 6], [7, 8, 9]]}
  composite: masked_fill(x, _above_diagonal(x, diagonal), 0)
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
  doc: Keeps the upper triangle of each matrix, and sets the elements below it to zero.
  doc_like: tril
  params:
    diagonal: The lowest diagonal to keep. 0 is the main one, and a positive one lies above it.
  example: {x: [[1, 2, 3], [4, 5, 6], [7, 8, 9]], diagonal: 1}
  composite: masked_fill(x, _above_diagonal(x, diagonal, False), 0)
  inplace: x
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.triu(x, diagonal)
  samples:
    - {x: [3, 4]}
    - {x: [2, 2, 3], diagonal: 1}

- helper: _embed_diagonal
  args: (Tensor x, int offset, Scalar value)
  doc: Makes square matrices filled with `value`, with each row of `x` on the diagonal at `offset`.
  body: |
    size = row_length(x) + abs(offset)
    matrices = full(shape(x)[:-1] + [size, size], value, dtype(x))
    copy_(diagonal(matrices, offset, -2, -1), x)
    matrices

- op: diag
  args: (Tensor x, int offset = 0, Scalar padding_value = 0)
  doc: Builds a diagonal matrix from a vector, or extracts a diagonal of a matrix.
  doc_like: diagonal
  params:
    x: A vector or a matrix.
    padding_value: The value off the diagonal, when `x` is a vector.
  returns: >-
    For a vector of length N, a square matrix of size `N + abs(offset)`. For a matrix, a copy of its diagonal.
  example: {x: [1, 2, 3]}
  composite: |
    assert ndim(x) in (1, 2), "needs a vector or a matrix"
    assign(diagonal(x, offset)) if ndim(x) == 2 else _embed_diagonal(x, offset, padding_value)
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.diag(x, offset) if x.ndim == 2 else shapes.embed_diagonal(x, offset, padding_value)
  samples:
    - {x: [3], offset: 1}
    - {x: [3, 4], offset: -1}

- op: diag_embed
  args: (Tensor input, int offset = 0, int dim1 = -2, int dim2 = -1)
  doc: Builds a batch of diagonal matrices, one from each vector on the last axis of `input`.
  doc_like: diagonal
  params:
    input: The diagonals, with shape [..., N].
    dim1: The axis of the result that holds the rows.
    dim2: The axis of the result that holds the columns.
  returns: A tensor with one more axis than `input`, and size `N + abs(offset)` along `dim1` and `dim2`.
  example: {input: [[1, 2], [3, 4]]}
  composite: |
    assert ndim(input) > 0, "needs an axis"
    moveaxis(_embed_diagonal(input, offset, 0), [-2, -1], [dim1, dim2])
  dtypes: all
  amp: keep
  python: [top, method]
  reference: np.moveaxis(shapes.embed_diagonal(input, offset), [-2, -1], [dim1, dim2])
  samples: {input: [2, 2], offset: 1, dim1: 0}

- op: meshgrid
  args: (Tensor[] *vectors)
  output: (Tensor[] out)
  doc: Makes coordinate grids from vectors, like `numpy.meshgrid` with `indexing="ij"`.
  params:
    vectors: The coordinates along each axis, as K vectors of lengths N1 to NK.
  returns: >-
    A list of K new tensors with shape [N1, ..., NK]. Grid `i` has vector `i` along axis `i`, repeated along
    the others.
  example: {vectors: [[1, 2], [10, 20, 30]]}
  composite: |
    for vector in vectors:
        assert ndim(vector) <= 1, "needs vectors"
    grid = [numel(vector) for vector in vectors]
    [assign(expand(_broadcast_on_axis(vector, i, len(grid)), grid)) for i, vector in enumerate(vectors)]
  dtypes: all
  amp: keep
  reference: list(np.meshgrid(*vectors, indexing='ij'))
  samples: {vectors: [[2], [3]]}

- helper: _pad_constant
  args: (Tensor x, int[] amounts, Scalar value)
  doc: Pads with `value`. `amounts` holds (before, after) for every axis, and a negative amount crops.
  body: |
    before, after = amounts[::2], amounts[1::2]
    padded = full([a + size + b for a, size, b in zip(before, shape(x), after)], value, dtype(x))
    axes = list(range(ndim(x)))
    ends = [max(size + min(b, 0), 0) for size, b in zip(shape(x), after)]
    kept = slice(x, axes, [max(-a, 0) for a in before], ends)
    starts = [max(a, 0) for a in before]
    copy_(slice(padded, axes, starts, [start + size for start, size in zip(starts, shape(kept))]), kept)
    padded

- helper: _pad_axis
  args: (Tensor x, int axis, int before, int after, str mode)
  doc: Pads one axis with elements of `x`, in the mode `"reflect"`, `"replicate"` or `"circular"`.
  body: |
    size = shape(x)[axis]
    assert size > 0 and size + before + after >= 0, "the axis must have values, and keep a size"
    assert mode != "reflect" or max(before, after) < size, "a reflection must be shorter than its axis"
    at = arange(-before, size + after)
    if mode == "reflect":
        at = size - 1 - abs(size - 1 - abs(at))
    elif mode == "circular":
        at %= size
    else:
        at = clip(at, 0, size - 1)
    _take(x, [at], [axis])

- helper: _fill_edges
  args: (Tensor padded, int axis, int before, int after, str mode)
  doc: Fills the padding along one axis from the values within it, which are more than either amount.
  body: |
    end = shape(padded)[axis] - after
    if mode == "reflect":
        first, last = _flip(narrow(padded, axis, before + 1, before), axis), _flip(narrow(padded, axis, end - 1 - after, after), axis)
    elif mode == "circular":
        first, last = narrow(padded, axis, end - before, before), narrow(padded, axis, before, after)
    else:
        first, last = narrow(padded, axis, before, 1), narrow(padded, axis, end - 1, 1)
    copy_(narrow(padded, axis, 0, before), first)
    copy_(narrow(padded, axis, end, after), last)
    padded

- op: pad
  args: >-
    (Tensor x, int[] pad, str mode = "constant", Scalar value = 0.0, str? data_format = None, bool
    pad_from_left_axis = True)
  doc: |
    Pads the edges of a tensor.

    `pad` normally lists a pair (before, after) for each spatial axis, starting from the last,
    as in PyTorch. For images that is `[left, right, top, bottom]`. In the mode `"constant"`, a
    list with a pair for every axis of `x` starts from the first axis instead, as in NumPy.
  params:
    pad: The amounts to add, in pairs. A negative amount crops.
    mode: >-
      `"constant"` fills with `value`. `"reflect"` mirrors `x` without repeating its edge, `"replicate"`
      repeats the edge, and `"circular"` wraps around.
    value: The fill value of the mode `"constant"`.
    data_format: >-
      The layout of `x`. With one that has the channels last, such as `"NHWC"`, the pairs start from the axis
      before the channels.
    pad_from_left_axis: >-
      If false, a list with a pair for every axis also starts from the last axis, as in PyTorch.
  returns: A new tensor with the dtype of `x`, in which each padded axis has grown by its two amounts.
  example: {x: [[[1, 2, 3]]], pad: [2, 1], mode: reflect}
  composite: |
    assert mode in ("constant", "reflect", "replicate", "circular"), (
        "mode must be 'constant', 'reflect', 'replicate' or 'circular'")
    rank, count = ndim(x), len(pad) // 2
    whole = mode == "constant" and count == rank
    last = rank - 2 if not whole and data_format is not None and channels_last(data_format) else rank - 1
    assert len(pad) % 2 == 0 and count <= last + 1, "pad needs two amounts for each axis that it pads"
    amounts = [0 for _ in range(2 * rank)]
    is_thin = True
    for i in range(count):
        axis = i if whole and pad_from_left_axis else last - i
        amounts[2 * axis], amounts[2 * axis + 1] = pad[2 * i], pad[2 * i + 1]
        is_thin = is_thin and 0 <= pad[2 * i] < shape(x)[axis] and 0 <= pad[2 * i + 1] < shape(x)[axis]
    if mode == "constant":
        return _pad_constant(x, amounts, value)
    assert count > 0, "this mode needs an axis to pad"
    if is_thin:  # Copies are much faster than taking each element.
        padded = _pad_constant(x, amounts, 0)
        for i in range(count):
            padded = _fill_edges(padded, last - i, pad[2 * i], pad[2 * i + 1], mode)
        return padded
    for i in range(count):
        x = _pad_axis(x, last - i, pad[2 * i], pad[2 * i + 1], mode)
    x
  dtypes: all
  amp: keep
  python: [functional]
  unlike_pytorch: >-
    with amounts for every axis, this op starts at the first axis and PyTorch's at the last: write pad(x,
    amounts, pad_from_left_axis=False)
  reference: pads.pad(x, pad, mode, value, data_format, pad_from_left_axis)
  samples:
    - {x: [2, 3], pad: [1, 0, 0, 2], value: 1}
    - {x: [2, 3], pad: [1, 0, 0, 2], pad_from_left_axis: false}
    - {x: [1, 2, 3], pad: [2, 1], mode: reflect}
    - {x: [1, 2, 2, 1], pad: [1, 0, 0, 3], mode: replicate, data_format: NHWC}
    - {x: [1, 1, 2, 1, 2], pad: [3, 0, 0, 1, 1, 0], mode: circular}
    - {x: [2, 2, 1, 2], pad: [1, 0, 0, 1, 0, 0, 1, -1], mode: replicate}

- op: zeropad2d
  args: (Tensor x, int[] padding, str data_format = "NCHW")
  doc: Pads a batch of images with zeros.
  doc_like: conv2d
  params:
    padding: The four amounts `[left, right, top, bottom]`.
  returns: A new tensor with height `H + top + bottom` and width `W + left + right`.
  example: {x: [[[[1, 2], [3, 4]]]], padding: [1, 0, 0, 1]}
  composite: |
    assert ndim(x) == 4 and len(padding) == 4, "needs four axes and four amounts"
    pad(x, padding, "constant", 0, data_format)
  dtypes: all
  amp: keep
  python: [functional]
  reference: pads.pad(x, padding, 'constant', 0, data_format)
  samples: {x: [1, 1, 2, 2], padding: [1, 0, 0, 2]}

- helper: _channels_first
  args: (Tensor x, str data_format, int axes)
  doc: Returns a view of `x` as [batch, channels, ...], and checks that it has `axes` spatial axes.
  body: |
    assert ndim(x) == axes + 2, "needs a batch axis, channels, and as many spatial axes as the op has"
    moveaxis(x, -1, 1) if channels_last(data_format) else x

- helper: _restore_format
  args: (Tensor x, str data_format)
  doc: Returns a view of [batch, channels, ...] in the layout `data_format`. It undoes `_channels_first`.
  body: moveaxis(x, 1, -1) if channels_last(data_format) else x

- op: pixel_shuffle
  args: (Tensor x, int upscale_factor, str data_format = "NCHW")
  doc: Rearranges channels into blocks of pixels, which upscales images (depth to space).
  doc_like: conv2d
  params:
    upscale_factor: The factor `r` by which the height and width grow. `r * r` must divide C.
  returns: A new tensor with shape `[N, C / (r * r), H * r, W * r]`, in the layout of `x`.
  example: {x: [[[[1]], [[2]], [[3]], [[4]]]], upscale_factor: 2}
  composite: |
    images = _channels_first(x, data_format, 2)
    n, c, h, w = shape(images)
    r = upscale_factor
    assert 0 < r < 2147483648 and c % (r * r) == 0, "the square of the factor must divide the channels"
    moved = transpose(reshape(images, [n, c // (r * r), r, r, h, w]), [0, 1, 4, 2, 5, 3])
    _restore_format(reshape(assign(moved), [n, c // (r * r), h * r, w * r]), data_format)
  dtypes: all
  amp: keep
  python: [functional]
  reference: formats.pixel_shuffle(x, upscale_factor, data_format)
  samples: {x: [1, 8, 1, 2], upscale_factor: 2}

- op: pixel_unshuffle
  args: (Tensor x, int downscale_factor, str data_format = "NCHW")
  doc: |
    Rearranges blocks of pixels into channels (space to depth).

    It undoes `pixel_shuffle`.
  doc_like: conv2d
  params:
    downscale_factor: The factor `r` by which the height and width shrink. It must divide both.
  returns: A new tensor with shape `[N, C * r * r, H / r, W / r]`, in the layout of `x`.
  example: {x: [[[[1, 2], [3, 4]]]], downscale_factor: 2}
  composite: |
    images = _channels_first(x, data_format, 2)
    n, c, h, w = shape(images)
    r = downscale_factor
    assert r > 0 and h % r == 0 and w % r == 0, "the factor must divide the height and the width"
    moved = transpose(reshape(images, [n, c, h // r, r, w // r, r]), [0, 1, 3, 5, 2, 4])
    _restore_format(reshape(assign(moved), [n, c * r * r, h // r, w // r]), data_format)
  dtypes: all
  amp: keep
  python: [functional]
  reference: formats.pixel_unshuffle(x, downscale_factor, data_format)
  samples: {x: [1, 2, 2, 4], downscale_factor: 2}

- op: channel_shuffle
  args: (Tensor x, int groups, str data_format = "NCHW")
  doc: Splits the channels into groups and interleaves the groups, as ShuffleNet does.
  doc_like: conv2d
  params:
    groups: The number of groups, which must divide C.
  returns: A new tensor with the shape and dtype of `x`.
  example: {x: [[[[1]], [[2]], [[3]], [[4]]]], groups: 2}
  composite: |
    images = _channels_first(x, data_format, 2)
    assert groups > 0 and shape(images)[1] % groups == 0, "groups must divide the channels"
    grouped = unflatten(images, 1, [groups, shape(images)[1] // groups])
    _restore_format(flatten(assign(swapaxes(grouped, 1, 2)), 1, 2), data_format)
  dtypes: all
  amp: keep
  python: [functional]
  reference: formats.channel_shuffle(x, groups, data_format)
  samples: {x: [1, 1, 2, 6], groups: 2, data_format: NHWC}

# ---- Reductions -----------------------------------------------------------------------------------

- op: _sum
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: Implements `sum` without its `dtype` argument.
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
  doc: Sums the elements over some axes, or over all.
  params:
    axis: The axes to reduce. The default is all of them, and an empty list reduces none.
    dtype: >-
      If given, `x` is cast to this dtype first, and the result has it. Otherwise bools and integers give
      int64, and floats keep their dtype.
    keepdim: Whether the reduced axes stay in the result, with size 1.
  returns: A tensor with the shape of `x` without the reduced axes, unless `keepdim` is true.
  example: {x: [[1, 2, 3], [4, 5, 6]], axis: 1}
  composite: |
    _sum(x, axis, keepdim) if dtype is None else _as_dtype(_sum(_as_dtype(x, dtype), axis, keepdim), dtype)
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: casts.in_dtype(dtype, np.sum, x, axis, keepdims=keepdim)
  samples:
    - {axis: 1}
    - {dtype: float64, keepdim: true}

- op: _sum_to
  args: (Tensor x, int[] shape)
  doc: Sums `x` down to `shape`, over the axes along which that shape was broadcast.
  infer: summed_to(x, shape)
  kernel: sum_to
  backward:
    x: expand(grad, shape(x))
  called_from: runtime
  reference: shapes.sum_to(x, shape)
  samples: {x: [2, 3, 4], shape: [3, 1]}

- op: _mean
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: Implements `mean` for floats.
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
  doc: |
    Computes the arithmetic mean over some axes, or over all.

    Bools and integers give the default float dtype.
  doc_like: sum
  example: {x: [[1, 2], [4, 8]], axis: 0}
  composite: |
    if is_float(x):
        return _mean(x, axis, keepdim)
    _as_dtype(_mean(cast(x, "float64"), axis, keepdim), dtype(zeros([])))
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: np.mean(x, axis, keepdims=keepdim)
  samples:
    - {}
    - {axis: -1, keepdim: true}

- op: _prod
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: Implements `prod`. The gradient uses no division, so it is exact when `x` holds zeros.
  infer: accumulated(x, axis, keepdim)
  kernel: prod
  backward:
    x: |
      wide = _widen(x)
      nothing = zeros_like(wide)
      others = (_linear_recurrence(wide, nothing, 1, axis, False)
                * _linear_recurrence(wide, nothing, 1, axis, True))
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
  doc: Multiplies the elements over some axes, or over all.
  doc_like: sum
  example: {x: [[1, 2, 3], [4, 5, 6]], axis: 1}
  composite: |
    _prod(x, axis, keepdim) if dtype is None else _as_dtype(_prod(_as_dtype(x, dtype), axis, keepdim), dtype)
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: casts.in_dtype(dtype, np.prod, x, axis, keepdims=keepdim)
  samples:
    - {axis: 1}
    - {dtype: float64, keepdim: true}

- op: _linear_recurrence
  args: (Tensor factor, Tensor term, float initial, int[]? axis, bool reverse)
  doc: Scans `state = factor * state + term` along the axes, and returns the state before each step.
  infer: pair_along(factor, term, axis)
  kernel: linear_recurrence
  backward:
    factor, term: |
      carried = _linear_recurrence(factor, grad, 0, axis, not reverse)
      carried * out, carried
  reference: scans.linear_recurrence(factor, term, initial, axis, reverse)
  samples:
    - {factor: [4, 2], term: [4, 2], initial: 0.5, axis: 0, reverse: false}
    - {factor: [3], term: [3], initial: 1, axis: null, reverse: true}

- op: _is_extreme
  args: (Tensor x, Tensor extreme)
  doc: Marks the elements that share the gradient of a maximum or minimum.
  elementwise: (x == extreme) | isnan(x)
  dtypes: floats -> bool
  reference: (x == extreme) | np.isnan(x)
  samples: {x: {values: [1, 2, nan]}, extreme: {values: [2, 2, 2]}}

- op: max
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: |
    Finds the largest element over some axes, or over all.

    It returns only the values, unlike PyTorch's `max` with `dim`; `argmax` gives the indices.
    NaN propagates, and elements that tie share the gradient equally. To compare two tensors,
    use `maximum`.
  doc_like: sum
  example: {x: [[1, 5, 3], [4, 2, 6]], axis: 1}
  infer: extremum(x, axis, keepdim)
  kernel: max
  backward:
    x: |
      tied = _is_extreme(x, _expand_reduced(out, shape(x), axis))
      where(tied, _expand_reduced(_widen(grad) / _sum(tied, axis, keepdim), shape(x), axis), 0)
  dtypes: all
  python: [top, method]
  unlike_pytorch: >-
    PyTorch's max(dim=d) also returns indices: write max(axis=d) for the values and argmax(axis=d) for the
    indices, or maximum(x, y) for two tensors
  reference: np.max(x, axis, keepdims=keepdim)
  samples:
    - {x: [2, 3, 4]}
    - {x: [2, 3, 4], axis: [0, -1], keepdim: true}
    - {x: [3, 19], axis: 0}
    - {x: [2, 19], axis: 1}
    - {x: [3, 0, 2], axis: 2}

- op: min
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: |
    Finds the smallest element over some axes, or over all.

    It returns only the values, unlike PyTorch's `min` with `dim`; `argmin` gives the indices.
    NaN propagates, and elements that tie share the gradient equally. To compare two tensors,
    use `minimum`.
  doc_like: sum
  example: {x: [[1, 5, 3], [4, 2, 6]], axis: 1}
  infer: extremum(x, axis, keepdim)
  kernel: min
  backward:
    x: |
      tied = _is_extreme(x, _expand_reduced(out, shape(x), axis))
      where(tied, _expand_reduced(_widen(grad) / _sum(tied, axis, keepdim), shape(x), axis), 0)
  dtypes: all
  python: [top, method]
  unlike_pytorch: >-
    PyTorch's min(dim=d) also returns indices: write min(axis=d) for the values and argmin(axis=d) for the
    indices, or minimum(x, y) for two tensors
  reference: np.min(x, axis, keepdims=keepdim)
  samples:
    - {x: [2, 3, 4]}
    - {x: [2, 3, 4], axis: [0, -1], keepdim: true}
    - {x: [3, 19], axis: 0}
    - {x: [2, 19], axis: 1}
    - {x: [3, 0, 2], axis: 2}

- op: amax
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: |
    Finds the largest element over some axes, or over all, as `max` does.

    PyTorch's `amax` also returns only the values, so this op accepts `dim` for `axis`.
  doc_like: max
  example: {x: [[1, 5, 3], [4, 2, 6]], axis: 1}
  composite: max(x, axis, keepdim)
  dtypes: all
  python: [top, method]
  reference: np.max(x, axis, keepdims=keepdim)
  samples: {x: [2, 3, 4], axis: [0, -1], keepdim: true}

- op: amin
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: |
    Finds the smallest element over some axes, or over all, as `min` does.

    PyTorch's `amin` also returns only the values, so this op accepts `dim` for `axis`.
  doc_like: min
  example: {x: [[1, 5, 3], [4, 2, 6]], axis: 1}
  composite: min(x, axis, keepdim)
  dtypes: all
  python: [top, method]
  reference: np.min(x, axis, keepdims=keepdim)
  samples: {x: [2, 3, 4], axis: [0, -1], keepdim: true}

- op: argmax
  args: (Tensor x, int? axis = None, bool keepdim = False, DType dtype = "int64")
  doc: |
    Finds the index of the largest element along an axis.

    If several are equal, it gives the first. If there is a NaN, it gives the first NaN.
  doc_like: sum
  params:
    axis: The axis to search. By default, the result is an index into the flattened `x`.
    dtype: The dtype of the indices, int32 or int64.
  returns: A tensor of indices with the shape of `x` without the reduced axes, unless `keepdim` is true.
  example: {x: [[1, 5, 3], [4, 2, 6]], axis: 1}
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
  doc: |
    Finds the index of the smallest element along an axis.

    If several are equal, it gives the first. If there is a NaN, it gives the first NaN.
  doc_like: argmax
  example: {x: [[1, 5, 3], [4, 2, 6]], axis: 1}
  infer: extremum_index(x, axis, keepdim, dtype)
  kernel: argmin
  backward: none
  dtypes: all
  python: [top, method]
  reference: np.argmin(x, axis, keepdims=keepdim).astype(dtype)
  samples:
    - {x: [3, 4]}
    - {x: [2, 3, 4], axis: 1, keepdim: true, dtype: int32}

- helper: _as_flags
  args: (Tensor x)
  doc: Gives values that are positive where `x` is not zero, and zero elsewhere.
  body: x if dtype(x) == "uint8" else _as_dtype(x, "bool")

- op: any
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: Tests whether any element is nonzero over some axes, or over all.
  doc_like: sum
  returns: A bool tensor with the shape of `x` without the reduced axes, unless `keepdim` is true.
  example: {x: [[true, false], [false, false]], axis: 1}
  composite: |
    _as_dtype(max(_as_flags(x), axis, keepdim), "bool") if numel(x) > 0 else _sum(x != 0, axis, keepdim) > 0
  dtypes: all
  python: [top, method]
  called_from: runtime
  reference: np.any(x, axis, keepdims=keepdim)
  samples:
    - {x: {shape: [3, 2], values: [0, 0, 0, 2, 1, 3]}, axis: 1}
    - {x: {values: [0, 1]}, keepdim: true}

- op: all
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: Tests whether every element is nonzero over some axes, or over all.
  doc_like: any
  example: {x: [[true, false], [true, true]], axis: 1}
  composite: |
    _as_dtype(min(_as_flags(x), axis, keepdim), "bool") if numel(x) > 0 else _sum(x == 0, axis, keepdim) == 0
  dtypes: all
  python: [top, method]
  reference: np.all(x, axis, keepdims=keepdim)
  samples:
    - {x: {shape: [3, 2], values: [0, 0, 0, 2, 1, 3]}, axis: 1}
    - {x: {values: [0, 1]}, keepdim: true}

- op: _variance
  args: (Tensor x, int[]? axis, float correction, bool root)
  doc: |
    Implements `var`, or `std` if `root` is true, with the reduced axes kept.

    It subtracts the mean twice, because the first mean is rounded. It also rescales values whose sum or
    squares would overflow or underflow.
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
  reference: |
    squares = np.square(x - np.mean(x, axis, keepdims=True))
    variance = squares.sum(axis, keepdims=True) / (np.ones_like(x).sum(axis, keepdims=True) - correction)
    np.sqrt(variance) if root else variance
  samples:
    - {x: [2, 3, 2], axis: [0, 1], correction: 0, root: false}
    - {x: [2, 5], axis: 1, correction: 1, root: true}

- op: var
  args: (Tensor x, int[]? axis = None, bool unbiased = True, bool keepdim = False)
  doc: |
    Computes the variance over some axes, or over all.

    For N elements it is `sum((x - mean(x)) ** 2) / (N - 1)` by default.
  doc_like: sum
  params:
    unbiased: >-
      Whether to divide by one less than the number of elements (Bessel's correction). If false, it divides by
      that number, as NumPy does by default.
  example: {x: [[1, 2, 3], [2, 4, 6]], axis: 1}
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
  doc: |
    Computes the standard deviation, the square root of `var`, over some axes, or over all.

    The gradient is 0 where all the values are equal.
  doc_like: var
  example: {x: [[1, 2, 3], [2, 4, 8]], axis: 1}
  composite: |
    kept = _variance(x, axis, 1.0 if unbiased and numel(x) > 0 else 0.0, True)
    kept if keepdim else squeeze(kept, axis)
  amp: fp32
  python: [top, method]
  reference: np.std(x, axis, ddof=unbiased, keepdims=keepdim)
  samples:
    - {x: [3, 4]}
    - {x: [2, 3, 2], axis: 1, unbiased: false, keepdim: true}

- op: _sum_squares
  args: (Tensor x, int[]? axis = None, bool keepdim = False, DType dtype = "float64")
  doc: Sums the squares over some axes. For narrower floats, a float64 result adds range and not precision.
  infer: reduced_to(x, axis, keepdim, dtype)
  kernel: sum_squares
  backward:
    x: |
      # Float32 may not hold the gradient of such a sum, so it is applied as three factors.
      unit = _rough_cube_root(grad)
      _scale_thrice(_promotable(x), _expand_reduced(_as_dtype(2 * grad / square(unit), compute_dtype(x)), shape(x), axis),
                    _expand_reduced(_as_dtype(unit, compute_dtype(x)), shape(x), axis))
  reference: np.sum(np.square(x, dtype="float64"), axis, keepdims=keepdim).astype(dtype)
  samples: [{x: [3, 4]}, {x: [2, 3, 2], axis: [0, 2], keepdim: true}]

- op: _list_norms
  args: (Tensor[] tensors, float p)
  doc: Computes `_norms` on a GPU, in two launches for hundreds of tensors.
  infer: one_for_each(tensors, p)
  kernel: list_norms
  devices: [cuda]
  backward: none
  amp: keep
  reference: np.array([norms.p_norm(each, p, None, False) for each in tensors])
  samples:
    - {tensors: [[2, 3], [5]], p: 2}
    - {tensors: [[2, 3], [5]], p: 3}

- op: _norms
  args: (Tensor[] tensors, float p)
  doc: Computes the `p`-norm of each tensor, in float32 or in float64 if any tensor has that, for clipping.
  composite: |
    assert len(tensors) > 0 and p > 0, "needs a tensor, and a positive p"
    if is_cuda(tensors[0]):
        return _list_norms(tensors, p)
    stack([norm(_widen(each), p) for each in tensors])
  backward: none
  amp: keep
  called_from: python
  reference: np.array([norms.p_norm(each, p, None, False) for each in tensors])
  samples:
    - {tensors: [[2, 3], [5]], p: 2}
    - {tensors: [[2, 3], [5]], p: inf}

- op: _are_finite
  args: (Tensor[] tensors)
  doc: Tests for each tensor whether all of its elements are finite, for `GradScaler`.
  composite: |
    assert len(tensors) > 0, "needs a tensor"
    if is_cuda(tensors[0]):
        return isfinite(_list_norms(tensors, inf))
    stack([_sum(isfinite(each)) == numel(each) for each in tensors])
  amp: keep
  called_from: python
  reference: np.array([np.isfinite(each).all() for each in tensors])
  samples: {tensors: [[2, 3], [5]]}

- op: _rough_cube_root
  args: (Tensor x)
  doc: Gives a power of two near the cube root of `abs(x)`, or 1 where `x` is 0 or not finite.
  elementwise: where((x == 0) | ~isfinite(x), 1, 2 ** round(log2(abs(x)) / 3))
  backward: none

- op: _scale_thrice
  args: (Tensor x, Tensor once, Tensor twice)
  doc: Multiplies `x` by `once`, and then twice by `twice`.
  elementwise: x * once * twice * twice

- op: norm
  args: (Tensor x, float? p = None, int[]? axis = None, bool keepdim = False)
  doc: |
    Computes the vector norm `sum(abs(x) ** p) ** (1 / p)` over an axis, or over all elements.

    The gradient at the origin is 0. Of the matrix norms, only the Frobenius norm is available,
    by giving two axes and no `p`.
  doc_like: sum
  params:
    p: The order, which is positive, or `inf` for the largest magnitude. The default is 2, the Euclidean norm.
    axis: The axes to reduce. The default is all of them. With `p`, at most one may be given.
  example: {x: [[3, 4], [1, 1]], axis: 1}
  composite: |
    power = 2.0 if p is None else p
    assert power > 0, "p must be positive"
    assert p is None or axis is None or len(axis) == 1, "with p, give one axis: matrix norms are not offered"
    if power == 2 and dtype(x) != "float64":
        return _as_dtype(_norm_pow(_sum_squares(x, axis, keepdim), 0.5), dtype(x))
    wide = _widen(x)
    if power == 1 or numel(x) == 0:
        result = _sum(abs(wide), axis, keepdim)
    elif power == inf:
        result = max(abs(wide), axis, keepdim)
    else:
        # Dividing by the largest magnitude keeps the powers from overflowing.
        top = max(abs(detach(wide)), axis, keepdim)
        unit = where((top > 0) & isfinite(top), top, 1)
        scaled = wide / _expand_reduced(unit, shape(x), axis)
        # Unlike `_norm_pow`, `square` keeps its second derivative at 0.
        total = _sum(square(scaled) if power == 2 else _norm_pow(abs(scaled), power), axis, keepdim)
        result = unit * _norm_pow(total, 1 / power)
    _as_dtype(result, dtype(x))
  amp: fp32
  python: [top, method]
  reference: norms.p_norm(x, 2 if p is None else p, axis, keepdim)
  samples:
    - {x: [3, 4]}
    - {x: [2, 3, 2], axis: [0, 2], keepdim: true}
    - {p: 1, axis: 0}
    - {p: 3, axis: -1}
    - {p: inf}

- op: _norm_pow
  args: (Tensor x, float p)
  doc: Computes `x ** p` for a positive `p`, with the gradient of 0 at 0 that norms need.
  elementwise: where(x == 0, 0, sqrt(x) if p == 0.5 else x ** p)
  reference: x ** p if p > 0 else None
  samples:
    - {x: {range: [0.5, 4]}, p: 0.5}
    - {x: {range: [0.5, 2]}, p: 0.75}

- op: count_nonzero
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: Counts the nonzero elements over some axes, or over all.
  doc_like: sum
  returns: An int64 tensor with the shape of `x` without the reduced axes, unless `keepdim` is true.
  example: {x: [[0, 5, 3], [0, 0, 6]], axis: 1}
  composite: _sum(_as_dtype(x, "bool"), axis, keepdim)
  dtypes: all
  python: [top, method]
  reference: np.count_nonzero(x, axis, keepdims=keepdim)
  samples: {x: {shape: [3, 2], values: [0, 0, 0, 2, 1, 3]}, axis: 1}

- op: _nansum
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: Implements `nansum` for floats.
  infer: reduced(x, axis, keepdim)
  kernel: nansum
  backward:
    x: _zero_at_nan(_expand_reduced(grad, shape(x), axis), x)
  reference: np.nansum(x, axis, keepdims=keepdim)
  samples: {x: {shape: [2, 2], values: [1, nan, 2, 3]}, axis: 1}

- op: _zero_at_nan
  args: (Tensor x, Tensor other)
  doc: Gives `x`, but 0 where `other` is NaN.
  elementwise: where(isnan(other), 0, x)
  reference: np.where(np.isnan(other), 0, x)

- op: nansum
  args: (Tensor x, int[]? axis = None, DType? dtype = None, bool keepdim = False)
  doc: Sums the elements over some axes, or over all, and treats NaN as 0.
  doc_like: sum
  example: {x: [1, nan, 2]}
  composite: |
    if not is_float(x):
        return sum(x, axis, dtype, keepdim)
    _nansum(x, axis, keepdim) if dtype is None else sum(_zero_at_nan(x, x), axis, dtype, keepdim)
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: |
    casts.in_dtype(dtype, np.sum, np.where(np.isnan(x), np.zeros_like(x), x), axis, keepdims=keepdim)
  samples: {x: {shape: [2, 2], values: [1, nan, 2, 3]}, axis: 1}

- op: nanmean
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: |
    Computes the mean of the elements that are not NaN over some axes, or over all.

    If they are all NaN, so is the result.
  doc_like: sum
  example: {x: [1, nan, 2]}
  composite: _as_dtype(nansum(_widen(x), axis, None, keepdim) / _sum(~isnan(x), axis, keepdim), dtype(x))
  amp: fp32
  python: [top, method]
  reference: np.nanmean(x, axis, keepdims=keepdim)
  samples: {x: {shape: [2, 2], values: [1, nan, 2, 3]}, axis: 1}

- op: trace
  args: (Tensor x, int offset = 0, int axis1 = 0, int axis2 = 1)
  doc: Sums a diagonal of a matrix, or of each matrix that two axes span.
  doc_like: diagonal
  returns: A tensor with the shape of `x` without `axis1` and `axis2`. Integers give int64.
  example: {x: [[1, 2], [3, 4]]}
  composite: _sum(diagonal(x, offset, axis1, axis2), -1)
  dtypes: numbers
  amp: fp32
  python: [top, method]
  reference: np.trace(x, offset, axis1, axis2)
  samples: {x: [3, 2, 4], offset: 1, axis2: -1}

# ---- Scans and sorting ------------------------------------------------------------------------------

- op: _cumsum
  args: (Tensor x, int axis, bool reverse)
  doc: Implements `cumsum` along one axis. With `reverse`, it accumulates from the end.
  infer: running(x, axis)
  kernel: cumsum
  devices: portable
  backward:
    x: _cumsum(grad, axis, not reverse)
  dtypes: all
  reference: np.flip(np.flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)
  samples:
    - {x: [2, 3, 2], axis: 1, reverse: false}
    - {axis: -1, reverse: true}

- op: cumsum
  args: (Tensor x, int? axis = None, DType? dtype = None)
  doc: Computes the cumulative sum along an axis.
  doc_like: sum
  params:
    axis: The axis to accumulate along. By default, `x` is flattened first.
  returns: A tensor with the shape of `x`, or a vector if no axis is given.
  example: {x: [[1, 2, 3], [4, 5, 6]], axis: 1}
  composite: |
    source = x if dtype is None else _as_dtype(x, dtype)
    sums = _cumsum(flatten(source), 0, False) if axis is None else _cumsum(source, axis, False)
    sums if dtype is None else _as_dtype(sums, dtype)
  inplace: x
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: casts.in_dtype(dtype, np.cumsum, x, axis).reshape(-1 if axis is None else x.shape)
  samples:
    - {axis: 0}
    - {dtype: float64}

- op: _cumprod
  args: (Tensor x, int axis)
  doc: |
    Implements `cumprod` along one axis.

    The gradient uses no division, so it is exact when `x` holds zeros. Like the forward pass, it is
    computed in float64.
  infer: running(x, axis)
  kernel: cumprod
  devices: portable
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
  doc: Computes the cumulative product along an axis.
  doc_like: cumsum
  params:
    dim: The axis to accumulate along. By default, `x` is flattened first.
  example: {x: [[1, 2, 3], [4, 5, 6]], dim: 1}
  composite: |
    source = x if dtype is None else _as_dtype(x, dtype)
    products = _cumprod(flatten(source), 0) if dim is None else _cumprod(source, dim)
    products if dtype is None else _as_dtype(products, dtype)
  inplace: x
  dtypes: all
  amp: fp32
  python: [top, method]
  reference: casts.in_dtype(dtype, np.cumprod, x, dim).reshape(-1 if dim is None else x.shape)
  samples:
    - {dim: 0}
    - {dtype: float64}

- op: _cum_extreme
  args: (Tensor x, int axis, bool largest)
  output: (Tensor values, Tensor indices)
  doc: Gives the running maximum or minimum along an axis, and its indices. Of equal extremes the last wins.
  infer: with_positions(x, axis)
  kernel: cum_extreme
  devices: portable
  backward:
    x: _scatter_add(_widen(grad_values), _along_axis_indices(indices, indices, axis, True), shape(x), [0])
  dtypes: all
  reference: scans.running_extreme(x, axis, largest)
  samples:
    - {x: [2, 4, 2], axis: 1, largest: true}
    - {axis: -1, largest: false}

- helper: _running_extreme
  args: (Tensor x, int? axis, bool largest, DType dtype)
  doc: Implements `cummax` and `cummin`.
  body: |
    assert dtype in ("int32", "int64"), "the dtype of indices must be int32 or int64"
    source, along = _along_or_flat(x, axis)
    values, indices = _cum_extreme(source, along, largest)
    values, _as_dtype(indices, dtype)

- helper: _values_and_indices
  args: (Tensor x, Tensor positions, int axis, DType dtype = "int64")
  doc: Returns the elements of `x` at `positions` along an axis, and the positions cast to `dtype`.
  body: |
    assert dtype in ("int32", "int64"), "the dtype of indices must be int32 or int64"
    assign(x) if ndim(x) == 0 else take_along_axis(x, positions, axis), _as_dtype(positions, dtype)

- op: cummax
  args: (Tensor x, int? axis = None, DType dtype = "int64")
  output: (Tensor values, Tensor indices)
  doc: |
    Computes the cumulative maximum along an axis, and the index of each maximum.

    NaN propagates. Of equal elements the last is chosen, and it gets the gradient.
  doc_like: cumsum
  params:
    dtype: The dtype of the indices, int32 or int64.
  returns: A tuple `(values, indices)`. Both have the shape of `x`, or are vectors if no axis is given.
  example: {x: [1, 3, 2, 5, 4]}
  composite: _running_extreme(x, axis, True, dtype)
  dtypes: all
  python: [top, method]
  reference: |
    values, indices = scans.running_extreme(x, axis, largest=True)
    values, indices.astype(dtype)
  samples:
    - {axis: 1}
    - {}

- op: cummin
  args: (Tensor x, int? axis = None, DType dtype = "int64")
  output: (Tensor values, Tensor indices)
  doc: |
    Computes the cumulative minimum along an axis, and the index of each minimum.

    NaN propagates. Of equal elements the last is chosen, and it gets the gradient.
  doc_like: cummax
  example: {x: [4, 5, 2, 3, 1]}
  composite: _running_extreme(x, axis, False, dtype)
  dtypes: all
  python: [top, method]
  reference: |
    values, indices = scans.running_extreme(x, axis, largest=False)
    values, indices.astype(dtype)
  samples: {x: [4, 2], axis: 0}

- op: diff
  args: (Tensor x, int n = 1, int axis = -1, Tensor? prepend = None, Tensor? append = None)
  doc: 'Computes the differences of neighbours along an axis: `out[i] = x[i + 1] - x[i]`.'
  params:
    x: The input.
    n: How many times to take the difference.
    axis: The axis along which to take it.
    prepend: Values to concatenate before `x` along `axis` first.
    append: Values to concatenate after `x` along `axis` first.
  returns: A tensor that is `n` shorter along `axis` than `x` with `prepend` and `append`.
  example: {x: [1, 4, 9, 16]}
  composite: |
    assert n > 0, "n must be positive"
    if prepend is not None:
        x = concat([prepend, x], axis)
    if append is not None:
        x = concat([x, append], axis)
    size = shape(x)[axis_of(x, axis)] if ndim(x) > 0 else 0
    y = x if n == 1 else _widen(x)
    if n >= size or numel(x) == 0:  # The result is empty, so one step can do for all.
        y, n = slice(y, axis, min(n, size + 1) - 1, size), 1
    for _ in range(n):
        y = slice(y, axis, 1, size) - slice(y, axis, 0, -1)
    _as_dtype(y, dtype(x))
  dtypes: numbers
  python: [top, method]
  reference: |
    np.diff(np.concatenate([each for each in (prepend, x, append) if each is not None], axis), n, axis)
  samples:
    - {x: [2, 4]}
    - {x: [2, 2], n: 2, axis: 0, prepend: [1, 2], append: [2, 2]}
    - {x: [2, 6], n: 4}

- op: _sort_indices
  args: (Tensor x, int axis, int count, bool descending, int first = 0)
  doc: Returns `count` indices of a stable sort along an axis, from rank `first` on. NaN counts as largest.
  infer: positions_along(x, axis, count, first)
  kernel: sort_indices
  backward: none
  dtypes: all
  reference: |
    np.take(np.argsort(-(x * 1.0) if descending else x, axis, stable=True), range(first, first + count), axis)
  samples:
    - {x: [2, 5, 2], axis: 1, count: 2, descending: true}
    - {axis: -1, count: 2, descending: false, first: 1}

- op: argsort
  args: (Tensor x, int axis = -1, bool descending = False, bool stable = False)
  doc: |
    Finds the indices that sort `x` along an axis.

    NaN counts as the largest value.
  params:
    axis: The axis to sort along.
    descending: Whether the largest element comes first.
    stable: Ignored. The sort is always stable, so equal elements keep their order.
  returns: An int64 tensor with the shape of `x`.
  example: {x: [30, 10, 20]}
  composite: _sort_indices(x, axis, 1 if ndim(x) == 0 else shape(x)[axis_of(x, axis)], descending)
  dtypes: all
  amp: keep
  python: [top, method]
  reference: |
    del stable  # The sort is always stable.
    np.argsort(-(x * 1.0) if descending else x, axis, stable=True) if x.ndim else 0
  samples:
    - {x: [2, 5]}
    - {x: [4, 2], axis: 0, descending: true}

- op: sort
  args: (Tensor x, int axis = -1, bool descending = False, bool stable = False)
  doc: |
    Sorts `x` along an axis.

    NaN counts as the largest value. It returns only the values, unlike PyTorch's `sort`;
    `argsort` gives the indices.
  doc_like: argsort
  returns: A new tensor with the shape and dtype of `x`.
  example: {x: [[3, 1, 2], [9, 7, 8]]}
  composite: |
    values, _ = _values_and_indices(x, argsort(x, axis, descending), axis)
    values
  dtypes: all
  python: [top, method]
  unlike_pytorch: >-
    PyTorch's sort also returns indices: write sort(axis=d) for the values and argsort(axis=d) for the
    indices
  reference: |
    del stable  # The sort is always stable.
    np.flip(np.sort(x, axis), axis) if descending else np.sort(x, axis)
  samples:
    - {x: [2, 5]}
    - {x: [4, 2], axis: 0, descending: true}

- op: topk
  args: (Tensor x, int k, int? axis = None, bool largest = True, bool sorted = True)
  output: (Tensor values, Tensor indices)
  doc: |
    Finds the `k` largest or smallest elements along an axis, and their indices.

    NaN counts as the largest value, and equal elements keep their order.
  params:
    k: How many elements to take, at most the size of the axis.
    axis: The axis to search. The default is the last.
    largest: If false, the op takes the smallest elements.
    sorted: Ignored. The result is always sorted, with the most extreme element first.
  returns: >-
    A tuple `(values, indices)`. Both have the shape of `x`, but size `k` along `axis`. The indices are int64.
  example: {x: [10, 40, 20, 30], k: 2}
  composite: |
    along = -1 if axis is None else axis
    _values_and_indices(x, _sort_indices(x, along, k, largest), along)
  dtypes: all
  python: [top, method]
  reference: |
    del sorted  # The values are always sorted.
    axis = -1 if axis is None else axis
    order = np.take(np.argsort(-(x * 1.0) if largest else x, axis, stable=True), np.arange(k), axis)
    np.take_along_axis(x, order, axis), order
  samples:
    - {x: [2, 5], k: 2}
    - {x: [4, 2], k: 3, axis: 0, largest: false}

- op: kthvalue
  args: (Tensor x, int k, int? axis = None, bool keepdim = False)
  output: (Tensor values, Tensor indices)
  doc: Finds the `k`-th smallest element along an axis, and its index.
  doc_like: [topk, sum]
  params:
    k: The rank of the element, counted from 1.
  returns: >-
    A tuple `(values, indices)`. Both have the shape of `x` without `axis`, unless `keepdim` is true. The
    indices are int64.
  example: {x: [10, 40, 20, 30], k: 2}
  composite: |
    assert k > 0, "k counts from 1"
    along = -1 if axis is None else axis
    found, at = _values_and_indices(x, _sort_indices(x, along, 1, False, k - 1), along)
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
  doc: |
    Computes the median along an axis, or of all elements.

    For an even count it is the mean of the two middle values, as in NumPy, whereas PyTorch
    takes the lower one. NaN propagates, and integers give the default float dtype.
  doc_like: sum
  params:
    axis: The axis to reduce. The default is all of them.
  example: {x: [[3, 1, 2, 10], [5, 5, 7, 9]], axis: 1}
  composite: |
    source, along = _along_or_flat(x, axis)
    size = shape(source)[along]
    assert size > 0, "an empty axis has no median"
    positions = _sort_indices(source, along, 2 - size % 2, False, (size - 1) // 2)
    middle = mean(take_along_axis(source, positions, along), along, True)
    if is_float(x):
        middle = masked_fill(middle, isnan(max(detach(source), along, True)), nan)
    if not keepdim:
        return squeeze(middle, along)
    reshape(middle, [1 for _ in shape(x)]) if axis is None or ndim(x) == 0 else middle
  dtypes: numbers
  amp: keep
  python: [top, method]
  unlike_pytorch: >-
    PyTorch's median takes the lower of two middle values and returns indices, as kthvalue((n + 1) // 2,
    axis=d) does; median(axis=d) averages the two
  reference: np.median(x, axis, keepdims=keepdim)
  samples:
    - {x: [2, 3], keepdim: true}
    - {x: [3, 2], axis: 0}

- op: _searchsorted
  args: (Tensor sorted, Tensor values, bool right)
  doc: Implements `searchsorted` with int64 results.
  infer: insertions(sorted, values)
  kernel: search_sorted
  devices: portable
  backward: none
  dtypes: numbers
  reference: |
    below = (np.less_equal if right else np.less)(sorted[..., None, :], values[..., None])
    below.sum(-1).reshape(values.shape)
  samples: {sorted: {values: [0, 1, 1, 3]}, values: {values: [0.5, 2, 4]}, right: false}

- op: searchsorted
  args: (Tensor sorted_sequence, Tensor values, bool out_int32 = False, bool right = False)
  doc: Finds the index at which each value would be inserted to keep a sequence sorted.
  params:
    sorted_sequence: An ascending vector, or a batch of them on the last axis.
    values: The values to place. For a batch of sequences, the leading axes must match theirs.
    out_int32: Whether the result is int32 instead of int64.
    right: If true, a value goes after the elements that equal it, and otherwise before them.
  returns: A tensor of indices with the shape of `values`.
  example: {sorted_sequence: [10, 20, 30], values: [5, 20, 25]}
  composite: |
    found = _searchsorted(sorted_sequence, values, right)
    cast(found, "int32") if out_int32 else found
  dtypes: numbers
  amp: keep
  reference: |
    below = (np.less_equal if right else np.less)(sorted_sequence[..., None, :], values[..., None])
    below.sum(-1).reshape(values.shape).astype(np.int32 if out_int32 else np.int64)
  samples:
    - {sorted_sequence: {shape: [2, 3], values: [0, 1, 1, 2, 3, 4]}, values: {shape: [2, 2], values: [1, 2, 3, 0]}}
    - {sorted_sequence: {values: [0, 1, 1, 3]}, values: {values: [1, 4]}, right: true}

- op: bucketize
  args: (Tensor x, Tensor sorted_sequence, bool out_int32 = False, bool right = False)
  doc: |
    Finds the bucket that each element of `x` falls into.

    It is `searchsorted(sorted_sequence, x)`.
  doc_like: searchsorted
  params:
    x: The values to place.
    sorted_sequence: The boundaries of the buckets, as an ascending vector.
  returns: A tensor of indices with the shape of `x`, from 0 to the number of boundaries.
  example: {x: [5, 20, 25, 99], sorted_sequence: [10, 20, 30]}
  composite: |
    assert ndim(sorted_sequence) == 1, "the bounds must be a vector"
    searchsorted(sorted_sequence, x, out_int32, right)
  dtypes: numbers
  amp: keep
  python: [top, method]
  reference: |
    found = np.searchsorted(sorted_sequence, x, 'right' if right else 'left')
    found.astype(np.int32 if out_int32 else np.int64)
  samples: {sorted_sequence: {values: [0, 1, 3]}}

- op: unique
  args: >-
    (Tensor x, bool return_index = False, bool return_inverse = False, bool return_counts = False,
    int? axis = None, DType dtype = "int64")
  output: (Tensor out, Tensor? index, Tensor? inverse, Tensor? counts)
  doc: |
    Finds the distinct elements of `x`, in ascending order.

    Every NaN counts as distinct.
  params:
    return_index: Whether to also return the index of each value's first occurrence in the flattened `x`.
    return_inverse: >-
      Whether to also return, for each element of the flattened `x`, its index among the distinct values.
    return_counts: Whether to also return how often each value occurs.
    axis: Not supported. It must be `None`.
    dtype: The dtype of the indices and counts, int32 or int64.
  returns: >-
    A vector of the distinct values. If more is requested, a tuple of it and the requested vectors, in the
    order index, inverse, counts.
  example: {x: [30, 10, 30, 20, 30], return_counts: true}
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
  reference: |
    assert axis is None
    values, *others = np.unique(x.ravel(), True, True, True, equal_nan=False)
    wanted = return_index, return_inverse, return_counts
    values, *(each.astype(dtype) for each, is_wanted in zip(others, wanted) if is_wanted)
  samples:
    - {x: [2, 3]}
    - {x: [5], return_index: true, return_counts: true}
    - {x: [5], return_inverse: true}

# ---- Matrix products ------------------------------------------------------------------------------

- op: _matmul
  args: >-
    (Tensor x, Tensor y, Tensor? bias = None, bool transpose_x = False, bool transpose_y = False)
  doc: Computes `x @ y + bias` for batches of matrices, each of which may be transposed first.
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
  called_from: [composites, runtime]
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
  doc: Computes `_matmul` so that a broadcast factor's gradient is never stored once for each repeat.
  composite: builtin
  dtypes: numbers
  reference: (np.swapaxes(x, -1, -2) if transpose_x else x) @ (np.swapaxes(y, -1, -2) if transpose_y else y)
  samples:
    - {x: [2, 3], y: [2, 3, 2]}
    - {x: [2, 1, 3, 2], y: [3, 2, 3], transpose_x: true, transpose_y: true}

- op: _shared_linear
  args: (Tensor x, Tensor weight, Tensor bias)
  doc: |
    Computes `x @ weight.T + bias` for a weight that many calls share, as the steps of a recurrent layer do.

    The backward pass computes the weight's gradient for many calls in one product.
  composite: builtin
  amp: low
  called_from: python
  reference: x @ np.swapaxes(weight, -1, -2) + bias
  samples: {x: [2, 3], weight: [4, 3], bias: [2, 4]}

- op: linear
  args: (Tensor x, Tensor weight, Tensor? bias = None)
  doc: 'Applies an affine map to the last axis: `x @ weight + bias`.'
  params:
    x: The input, with shape [..., in_features].
    weight: The matrix, with shape [in_features, out_features]. PyTorch stores its transpose.
    bias: The vector to add, with shape [out_features].
  returns: A tensor with shape [..., out_features].
  example: {x: [[1, 2]], weight: [[1, 0, 1], [0, 1, 1]], bias: [10, 20, 30]}
  composite: |
    assert ndim(x) > 0 and ndim(weight) == 2, "needs an input with an axis, and a matrix of weights"
    assert shape(x)[-1] == shape(weight)[0], "the input's last axis must match the weight's first"
    assert bias is None or ndim(bias) <= 1, "the bias must be a vector"
    rows = x if ndim(x) == 2 else unsqueeze(x, 0) if ndim(x) == 1 else flatten(x, 0, -2)
    # The weight's gradient then comes out as the weight is stored.
    product = _matmul(rows, t(weight), bias, False, True) if is_transposed(weight) else _matmul(rows, weight, bias)
    product if ndim(x) == 2 else reshape(product, shape(x)[:-1] + shape(weight)[1:])
  dtypes: numbers
  amp: low
  shard: matmul
  python: [functional]
  unlike_pytorch: >-
    PyTorch's weight is [out, in] and this one is [in, out]: write linear(x, weight.T, bias)
  reference: x @ weight + (0 if bias is None else bias)
  samples:
    - {x: [2, 3], weight: [3, 4], bias: [4]}
    - {x: [2, 2, 3], weight: [3, 2]}
    - {x: [3], weight: [3, 2], bias: [2]}

- op: matmul
  args: (Tensor x, Tensor y, bool transpose_x = False, bool transpose_y = False)
  doc: |
    Computes the matrix product `x @ y`, by the rules of `numpy.matmul`.

    The last two axes hold the matrices, and the leading axes broadcast. A vector acts as a row
    on the left and as a column on the right, and that axis is removed from the result.
  params:
    x: The left factor, with shape [..., M, K] or [K].
    y: The right factor, with shape [..., K, N] or [K].
    transpose_x: Whether to swap the last two axes of `x` first. A vector is unaffected.
    transpose_y: Whether to swap the last two axes of `y` first. A vector is unaffected.
  returns: A tensor with shape [..., M, N], without M if `x` is a vector, and without N if `y` is.
  example: {x: [[1, 2], [3, 4]], y: [[1, 0], [10, 1]]}
  composite: |
    assert ndim(x) > 0 and ndim(y) > 0, "a 0-d tensor has no matrix product; use multiply"
    a = unsqueeze(x, 0) if ndim(x) == 1 else x
    b = unsqueeze(y, 1) if ndim(y) == 1 else y
    flip_a = transpose_x and ndim(x) > 1
    flip_b = transpose_y and ndim(y) > 1
    if is_transposed(b) and numel(b) >= 4096 and shape(a)[-1 - flip_a] == shape(b)[flip_b]:
        # Its gradient then comes out as it is stored.
        b, flip_b = t(b), not flip_b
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
  doc: |
    Computes the matrix product `input @ mat2`.

    It is `matmul`, so unlike PyTorch's `mm` it also accepts vectors and batches.
  params:
    input: The left factor, with shape [M, K].
    mat2: The right factor, with shape [K, N].
  returns: A tensor with shape [M, N].
  example: {input: [[1, 2], [3, 4]], mat2: [[1, 0], [10, 1]]}
  composite: matmul(input, mat2)
  dtypes: numbers
  amp: low
  shard: matmul
  python: [top, method]
  reference: input @ mat2
  samples: {input: [2, 3], mat2: [3, 2]}

- op: bmm
  args: (Tensor x, Tensor y)
  doc: |
    Multiplies two batches of matrices: `out[b] = x[b] @ y[b]`.

    The batches do not broadcast.
  params:
    x: The left factors, with shape [B, M, K].
    y: The right factors, with shape [B, K, N].
  returns: A tensor with shape [B, M, N].
  example: {x: [[[1, 2]], [[3, 4]]], y: [[[1], [1]], [[10], [1]]]}
  composite: |
    assert ndim(x) == ndim(y) == 3 and shape(x)[0] == shape(y)[0], "needs two equal batches"
    _matmul(x, y)
  dtypes: numbers
  amp: low
  shard: matmul
  python: [top, method]
  arg_aliases: {y: mat2}
  reference: np.einsum('bij,bjk->bik', x, y)
  samples: {x: [2, 2, 3], y: [2, 3, 2]}

- op: dot
  args: (Tensor x, Tensor y)
  doc: |
    Computes the inner product of two vectors, or of each pair of rows of two matrices.

    Unlike `numpy.dot`, it never computes a matrix product. Use `matmul` for that.
  params:
    x: A vector with shape [K], or a matrix with shape [N, K].
    y: The other factor, with the same shape.
  returns: A 0-d tensor for vectors, or a tensor with shape [N] for matrices.
  example: {x: [1, 2, 3], y: [4, 5, 6]}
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
  doc: 'Computes the outer product of two vectors: `out[i, j] = x[i] * y[j]`.'
  params:
    x: The first factor, which is flattened to M elements.
    y: The second factor, which is flattened to N elements.
  returns: A matrix with shape [M, N].
  example: {x: [1, 2], y: [1, 10, 100]}
  composite: unsqueeze(flatten(x), 1) * flatten(y)
  dtypes: numbers
  python: [top, method]
  reference: np.outer(x, y)
  samples: {x: [2], y: [3]}

- op: mv
  args: (Tensor x, Tensor vec)
  doc: Computes the product of a matrix and a vector, `x @ vec`.
  params:
    x: The matrix, with shape [M, K].
    vec: The vector, with shape [K].
  returns: A vector with shape [M].
  example: {x: [[1, 2], [3, 4]], vec: [10, 1]}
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
  doc: Computes `beta * input + alpha * (x @ y)` for matrices `x` and `y`.
  doc_like: mm
  params:
    input: The term to add, which broadcasts to [M, N].
    x: The left factor, with shape [M, K].
    y: The right factor, with shape [K, N].
    beta: The factor of `input`.
    alpha: The factor of the product.
  example: {input: [100, 200], x: [[1, 2], [3, 4]], y: [[1, 0], [0, 1]], alpha: 2}
  composite: |
    assert ndim(x) == ndim(y) == 2, "needs two matrices"
    if alpha == beta == 1:
        return _matmul(x, y, input)
    _as_dtype(_matmul(alpha * _widen(x), _widen(y), beta * _widen(input)), dtype(x))
  inplace: input
  amp: low
  python: [top, method]
  reference: beta * input + alpha * (x @ y)
  samples:
    - {input: [2, 2], y: [3, 2]}
    - {input: [2], y: [3, 2], beta: 0.5, alpha: -2}

- op: bilinear
  args: (Tensor x1, Tensor x2, Tensor weight, Tensor? bias = None)
  doc: 'Applies a bilinear map: `out[n, k] = x1[n] @ weight[k] @ x2[n] + bias[k]`.'
  params:
    x1: The first input, with shape [N, I].
    x2: The second input, with shape [N, J].
    weight: One matrix for each of the K outputs, with shape [K, I, J].
    bias: The values to add, with shape [K] or [1, K].
  returns: A tensor with shape [N, K].
  example: {x1: [[1, 2]], x2: [[3, 4]], weight: [[[1, 0], [0, 1]], [[0, 1], [0, 0]]]}
  composite: |
    assert ndim(x1) == ndim(x2) == 2 and shape(x1)[0] == shape(x2)[0], "needs two matrices of one height"
    assert shape(weight)[1:] == [shape(x1)[1], shape(x2)[1]], (
        "the weight must be [outputs, width of x1, width of x2]")
    assert bias is None or numel(bias) == shape(weight)[0], "needs one bias for each output"
    product = einsum("ni,kij,nj->nk", [_widen(x1), _widen(weight), _widen(x2)])
    _as_dtype(product if bias is None else product + flatten(_widen(bias)), dtype(x1))
  amp: low
  python: [functional]
  reference: np.einsum('ni,kij,nj->nk', x1, weight, x2) + (0 if bias is None else bias.ravel())
  samples: {x1: [2, 3], x2: [2, 2], weight: [2, 3, 2], bias: [1, 2]}

- op: einsum
  args: (str equation, Tensor[] *operands)
  doc: |
    Evaluates an Einstein summation in the notation of `numpy.einsum`.

    It contracts the operands two at a time as matrix products, starting with the pair whose
    result is smallest.
  params:
    equation: >-
      The subscripts, such as `"bij,bjk->bik"`. A letter that the output lacks is summed over, and `...`
      stands for the remaining axes. Without `->`, the output has the letters that occur once, in alphabetical
      order with capitals first.
    operands: One tensor for each term on the left of the equation.
  returns: A tensor with the axes that the output's subscripts name.
  example: {equation: 'ij,j->i', operands: [[[1, 2], [3, 4]], [10, 1]]}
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
  doc: Implements the convolutions for any number of spatial axes, over [batch, channels, ...].
  infer: convolved(x, weight, bias, stride, padding, dilation, groups)
  kernel: convolve
  devices: [portable, cuda]
  backward:
    x: _conv_input_grad(grad, weight, shape(x)[2:], 0, stride, padding, dilation, groups)
    weight: _conv_weight_grad(x, grad, shape(weight)[2:], stride, padding, dilation, groups)
    bias: _sum(grad, [0, *range(2, ndim(grad))])
  reference: convolution.conv(x, weight, bias, stride, padding, dilation, groups)
  samples:
    - {x: [2, 2, 3], weight: [3, 2, 2], bias: [3], stride: 1, padding: 0, dilation: 1, groups: 1}
    - {x: [1, 2, 3], weight: [2, 1, 2], bias: null, stride: 1, padding: 0, dilation: 1, groups: 2}

- op: _conv_input_grad
  args: >-
    (Tensor y, Tensor weight, int[]? size, int[] extra, int[] stride, Padding padding, int[]
    dilation, int groups)
  doc: |
    Computes the gradient of `_conv` with respect to its input, from that of its output, `y`.

    The result has the spatial size `size`, or by default the smallest size that fits plus `extra`.
  infer: unconvolved(y, weight, size, extra, stride, padding, dilation, groups)
  kernel: conv_input_grad
  devices: [portable, cuda]
  backward:
    y: _conv(grad, weight, None, stride, padding, dilation, groups)
    weight: _conv_weight_grad(grad, y, shape(weight)[2:], stride, padding, dilation, groups)
  called_from: composites
  reference: convolution.input_grad(y, weight, size, extra, stride, padding, dilation, groups)
  samples: {y: [2, 3, 2], weight: [3, 1, 2], size: null, extra: 0, stride: 2, padding: 0, dilation: 1, groups: 1}

- op: _conv_weight_grad
  args: (Tensor x, Tensor y, int[] size, int[] stride, Padding padding, int[] dilation, int groups)
  doc: Computes the gradient of `_conv` with respect to its weight, from that of its output, `y`.
  infer: filters(x, y, size, stride, padding, dilation, groups)
  kernel: conv_weight_grad
  devices: [portable, cuda]
  backward:
    x: _conv_input_grad(y, grad, shape(x)[2:], 0, stride, padding, dilation, groups)
    y: _conv(x, grad, None, stride, padding, dilation, groups)
  reference: convolution.weight_grad(x, y, size, stride, padding, dilation, groups)
  samples: {x: [2, 2, 4], y: [2, 3, 2], size: 2, stride: 2, padding: 0, dilation: 1, groups: 1}

- op: _conv_transpose_padded
  args: >-
    (Tensor x, Tensor weight, Tensor? bias, int[] stride, Padding padding, int[] extra, int[]
    dilation, int groups, int[]? size)
  doc: Computes `_conv_input_grad` plus a bias, with `"SAME"` padding resolved from the size of `x`.
  composite: builtin
  reference: |
    convolution.conv_transpose(x, weight, bias, stride, padding, extra, dilation, groups, size)
  samples: {x: [2, 3, 2], weight: [3, 1, 2], bias: null, stride: 2, padding: 0, extra: 0, dilation: 1,
            groups: 1, size: null}

- helper: _conv_transpose_nd
  args: (x, axes, data_format, weight, bias, stride, padding, output_padding, dilation, groups, output_size)
  doc: Implements the transposed convolutions, for `axes` spatial axes in either layout.
  body: |
    samples = _channels_first(x, data_format, axes)
    for extra in output_padding:
        assert output_size is None or extra == 0, "give output_size or output_padding, not both"
    y = _conv_transpose_padded(samples, weight, bias, stride, padding, output_padding, dilation, groups,
                               output_size)
    _restore_format(y, data_format)

- op: _add_per_channel
  args: (Tensor x, Tensor bias)
  doc: Adds `bias[c]` to channel `c` of [batch, channels, ...].
  composite: |
    wide = _per_channel(bias, x, "NCHW")
    x + (_broadcast_on_axis(bias, 1, ndim(x)) if dtype(bias) == dtype(x) else wide)
  dtypes: {default: 'float16, bfloat16, float32, float64', bias: floats}
  called_from: composites
  reference: x + formats.per_channel(bias, x)
  samples: {bias: [3]}

- op: conv1d
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    dilation = 1, int groups = 1, str data_format = "NCL")
  doc: |
    Applies a 1-D convolution to a batch of sequences.

    It is a cross-correlation. See `conv2d` for the size of the output.
  doc_like: conv2d
  params:
    x: The sequences, with shape [N, C, L], or with the channels last if `data_format` says so.
    weight: The kernels, with shape [C_out, C / groups, kL].
    data_format: The layout of `x` and of the result, `"NCL"` or `"NLC"`.
  returns: A tensor with shape [N, C_out, L_out], in the layout of `x`.
  example: {x: [[[1, 2, 4, 8]]], weight: [[[-1, 1]]]}
  composite: |
    samples = _channels_first(x, data_format, 1)
    _restore_format(_conv(samples, weight, bias, stride, padding, dilation, groups), data_format)
  amp: low
  python: [functional]
  reference: convolution.conv(x, weight, bias, stride, padding, dilation, groups, data_format)
  samples:
    - {x: [2, 2, 4], weight: [2, 2, 3], bias: [2], stride: 2, padding: [1, 2]}
    - {x: [1, 5, 2], weight: [1, 2, 3], padding: [0, 1], dilation: 2, data_format: NLC}

- op: conv2d
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    dilation = 1, int groups = 1, str data_format = "NCHW")
  doc: |
    Applies a 2-D convolution to a batch of images.

    As in other deep learning libraries, this is a cross-correlation: the kernel is not flipped.
    Along each spatial axis, the output has the size
    `(size + before + after - dilation * (kernel - 1) - 1) // stride + 1`, where `before` and
    `after` are the padding.
  params:
    x: The images, with shape [N, C, H, W], or with the channels last if `data_format` says so.
    weight: The kernels, with shape [C_out, C / groups, kH, kW].
    bias: The value to add to each output channel, with shape [C_out].
    stride: The step between windows, for all spatial axes or for each.
    padding: >-
      The zeros to add on both sides, as one amount, one for each spatial axis, or a flat list of (before,
      after) for each. `"VALID"` adds none, and `"SAME"` adds enough for an output of size
      `ceil(size / stride)`.
    dilation: The spacing between the kernel's elements, for all spatial axes or for each.
    groups: >-
      The number of groups into which the input and output channels are split. Each output group sees only its
      own input group, so `groups=C` is a depthwise convolution.
    data_format: The layout of `x` and of the result, `"NCHW"` or `"NHWC"`.
  returns: A tensor with shape [N, C_out, H_out, W_out], in the layout of `x`.
  example: {x: [[[[1, 2, 3], [4, 5, 6], [7, 8, 9]]]], weight: [[[[1, 0], [0, 1]]]]}
  composite: |
    samples = _channels_first(x, data_format, 2)
    _restore_format(_conv(samples, weight, bias, stride, padding, dilation, groups), data_format)
  amp: low
  python: [functional]
  reference: convolution.conv(x, weight, bias, stride, padding, dilation, groups, data_format)
  samples:
    - {x: [2, 2, 2, 3], weight: [4, 1, 2, 2], bias: [4], stride: [2, 1], padding: [1, 0], groups: 2}
    - {x: [1, 2, 3, 2], weight: [1, 2, 2, 2], bias: [1], stride: [2, 1], padding: SAME}

- op: conv3d
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    dilation = 1, int groups = 1, str data_format = "NCDHW")
  doc: |
    Applies a 3-D convolution to a batch of volumes.

    It is a cross-correlation. See `conv2d` for the size of the output.
  doc_like: conv2d
  params:
    x: The volumes, with shape [N, C, D, H, W], or with the channels last if `data_format` says so.
    weight: The kernels, with shape [C_out, C / groups, kD, kH, kW].
    data_format: The layout of `x` and of the result, `"NCDHW"` or `"NDHWC"`.
  returns: A tensor with shape [N, C_out, D_out, H_out, W_out], in the layout of `x`.
  example: {x: [[[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]]], weight: [[[[[1]], [[10]]]]]}
  composite: |
    samples = _channels_first(x, data_format, 3)
    _restore_format(_conv(samples, weight, bias, stride, padding, dilation, groups), data_format)
  amp: low
  python: [functional]
  reference: convolution.conv(x, weight, bias, stride, padding, dilation, groups, data_format)
  samples:
    - {x: [1, 2, 2, 2, 2], weight: [1, 2, 2, 1, 2], padding: [1, 0, 0]}
    - {x: [1, 2, 1, 1, 2], weight: [2, 1, 1, 1, 2], groups: 2}

- op: conv1d_transpose
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    output_padding = 0, int groups = 1, int[] dilation = 1, int[]? output_size = None, str
    data_format = "NCL")
  doc: |
    Applies a 1-D transposed convolution, the gradient of `conv1d` with respect to its input.

    See `conv2d_transpose` for the size of the output. PyTorch calls this `conv_transpose1d`.
  doc_like: conv2d_transpose
  params:
    x: The sequences, with shape [N, C, L], or with the channels last if `data_format` says so.
    weight: The kernels, with shape [C, C_out / groups, kL].
    data_format: The layout of `x` and of the result, `"NCL"` or `"NLC"`.
  returns: A tensor with shape [N, C_out, L_out], in the layout of `x`.
  example: {x: [[[1, 2, 3]]], weight: [[[1, 10]]], stride: 2}
  composite: |
    _conv_transpose_nd(x, 1, data_format, weight, bias, stride, padding, output_padding, dilation, groups,
                       output_size)
  amp: low
  python: [functional]
  reference: |
    convolution.conv_transpose(
        x, weight, bias, stride, padding, output_padding, dilation, groups, output_size, data_format)
  samples: {x: [2, 1, 3], weight: [1, 2, 2], bias: [2], stride: 2, padding: 1, dilation: 2, output_size: 6}

- op: conv2d_transpose
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    output_padding = 0, int[] dilation = 1, int groups = 1, int[]? output_size = None, str
    data_format = "NCHW")
  doc: |
    Applies a 2-D transposed convolution, the gradient of `conv2d` with respect to its input.

    Each input element adds a scaled copy of the kernel to the output, so a stride upsamples.
    Along each spatial axis, the output has the size
    `(size - 1) * stride - before - after + dilation * (kernel - 1) + 1 + output_padding`, where
    `before` and `after` are the padding. PyTorch calls this `conv_transpose2d`.
  doc_like: conv2d
  params:
    weight: The kernels, with shape [C, C_out / groups, kH, kW].
    stride: The step in the output between neighbouring input elements, for all spatial axes or for each.
    padding: >-
      The padding of the matching convolution, which is cropped from the output. It is one amount, one for
      each spatial axis, or a flat list of (before, after) for each. `"VALID"` crops nothing, and `"SAME"`
      gives an output of size `size * stride`.
    output_padding: >-
      The size to add at the end of each spatial axis. With a stride, a convolution maps several sizes to the
      same one, and this chooses among them.
    output_size: The spatial size of the result, as an alternative to `output_padding`.
  example: {x: [[[[1, 10]]]], weight: [[[[1, 2], [3, 4]]]], stride: 2}
  composite: |
    _conv_transpose_nd(x, 2, data_format, weight, bias, stride, padding, output_padding, dilation, groups,
                       output_size)
  amp: low
  python: [functional]
  reference: |
    convolution.conv_transpose(
        x, weight, bias, stride, padding, output_padding, dilation, groups, output_size, data_format)
  samples:
    - {x: [2, 2, 2, 2], weight: [2, 1, 3, 2], stride: [2, 1], padding: [1, 0],
       output_padding: [1, 0], groups: 2}
    - {x: [1, 1, 2, 2], weight: [1, 1, 2, 2], stride: 2, output_size: [5, 4]}

- op: conv3d_transpose
  args: >-
    (Tensor x, Tensor weight, Tensor? bias = None, int[] stride = 1, Padding padding = 0, int[]
    output_padding = 0, int groups = 1, int[] dilation = 1, int[]? output_size = None, str
    data_format = "NCDHW")
  doc: |
    Applies a 3-D transposed convolution, the gradient of `conv3d` with respect to its input.

    See `conv2d_transpose` for the size of the output. PyTorch calls this `conv_transpose3d`.
  doc_like: conv2d_transpose
  params:
    x: The volumes, with shape [N, C, D, H, W], or with the channels last if `data_format` says so.
    weight: The kernels, with shape [C, C_out / groups, kD, kH, kW].
    data_format: The layout of `x` and of the result, `"NCDHW"` or `"NDHWC"`.
  returns: A tensor with shape [N, C_out, D_out, H_out, W_out], in the layout of `x`.
  example: {x: [[[[[1, 2]]]]], weight: [[[[[1]], [[10]]]]]}
  composite: |
    _conv_transpose_nd(x, 3, data_format, weight, bias, stride, padding, output_padding, dilation, groups,
                       output_size)
  amp: low
  python: [functional]
  reference: |
    convolution.conv_transpose(
        x, weight, bias, stride, padding, output_padding, dilation, groups, output_size, data_format)
  samples:
    - {x: [1, 2, 2, 1, 2], weight: [2, 1, 2, 2, 1], stride: [2, 2, 1]}
    - {x: [1, 1, 1, 1, 2], weight: [1, 1, 1, 2, 2], stride: 2, output_size: [2, 2, 5]}

- op: _unfold
  args: (Tensor x, int[] size, int[] stride, Padding padding, int[] dilation)
  doc: Implements `unfold` (im2col) for any number of spatial axes.
  infer: unfolded(x, size, stride, padding, dilation)
  kernel: unfold
  devices: portable
  backward:
    x: _fold(grad, shape(x)[2:], size, stride, padding, dilation)
  reference: convolution.unfold(x, size, stride, padding, dilation)
  samples: {x: [2, 2, 3], size: 2, stride: 1, padding: 0, dilation: 1}

- op: _fold
  args: (Tensor columns, int[] input, int[] size, int[] stride, Padding padding, int[] dilation)
  doc: Implements `fold` (col2im) for any number of spatial axes. `input` is the result's spatial size.
  infer: folded(columns, input, size, stride, padding, dilation)
  kernel: fold
  devices: portable
  backward:
    columns: _unfold(grad, size, stride, padding, dilation)
  reference: convolution.fold(columns, input, size, stride, padding, dilation)
  samples: {columns: [2, 4, 2], input: [3], size: 2, stride: 1, padding: 0, dilation: 1}

- op: unfold
  args: (Tensor x, int[] kernel_sizes, int[] strides = 1, int[] paddings = 0, int[] dilations = 1)
  doc: Extracts the sliding windows of a batch of images as columns (im2col).
  params:
    x: The images, with shape [N, C, H, W].
    kernel_sizes: The size of a window, as one number or `[kH, kW]`.
    strides: The step between windows, for both axes or for each.
    paddings: >-
      The zeros to add on both sides, as one amount, one for each axis, or `[top, left, bottom, right]`.
    dilations: The spacing between a window's elements, for both axes or for each.
  returns: A tensor with shape `[N, C * kH * kW, L]`, which has a column for each of the L windows.
  example: {x: [[[[1, 2, 3], [4, 5, 6]]]], kernel_sizes: 2}
  composite: |
    p = paddings
    _unfold(_channels_first(x, "NCHW", 2), kernel_sizes, strides,
            [p[0], p[2], p[1], p[3]] if len(p) == 4 else p, dilations)
  python: [functional]
  reference: |
    convolution.unfold(x, kernel_sizes, strides, convolution.sides_by_axis(paddings), dilations)
  samples: {x: [1, 2, 2, 3], kernel_sizes: 2, paddings: [1, 0, 0, 0]}

- op: fold
  args: >-
    (Tensor x, int[] output_sizes, int[] kernel_sizes, int[] strides = 1, int[] paddings = 0, int[]
    dilations = 1)
  doc: |
    Assembles columns of sliding windows into images, and sums where they overlap (col2im).

    It is the gradient of `unfold`, and its inverse only if the windows tile the image exactly.
  doc_like: unfold
  params:
    x: The columns, with shape `[N, C * kH * kW, L]`, as `unfold` gives them.
    output_sizes: The size of the images, as one number or `[H, W]`.
  returns: A tensor with shape [N, C, H, W].
  example: {x: [[[1, 1], [1, 1], [1, 1], [1, 1]]], output_sizes: [2, 3], kernel_sizes: 2}
  composite: |
    assert len(output_sizes) in (1, 2), "needs the height and the width"
    p = paddings
    _fold(x, [output_sizes[0], output_sizes[-1]], kernel_sizes, strides,
          [p[0], p[2], p[1], p[3]] if len(p) == 4 else p, dilations)
  python: [functional]
  reference: |
    sizes, padding = shapes.per_axis(output_sizes, 2), convolution.sides_by_axis(paddings)
    convolution.fold(x, sizes, kernel_sizes, strides, padding, dilations)
  samples:
    - {x: [2, 4, 2], output_sizes: [2, 3], kernel_sizes: 2}
    - {x: [1, 2, 2], output_sizes: [1, 5], kernel_sizes: [1, 2], strides: 2, dilations: 2}

# ---- Pooling and resizing ---------------------------------------------------------------------------

- op: _max_pool
  args: (Tensor x, int[] size, int[] stride, Padding padding, str rule)
  doc: Implements max pooling over [batch, channels, ...]. `shapes::pool_windows` explains the arguments.
  infer: pooled(x, size, stride, padding, rule)
  kernel: max_pool
  devices: portable
  backward:
    x: _max_pool_backward(grad, x, size, stride, padding, rule)
  reference: pooling.max_pool(x, size, stride, padding, rule)
  samples:
    - {x: [2, 2, 4], size: 2, stride: 2, padding: 0, rule: floor}
    - {x: [1, 1, 5], size: 2, stride: 2, padding: 0, rule: ceil}
    - {x: [1, 1, 5], size: 3, stride: 1, padding: 0, rule: adaptive}

- op: _max_pool_backward
  args: (Tensor values, Tensor x, int[] size, int[] stride, Padding padding, str rule)
  doc: 'Computes the gradient of `_max_pool`: it divides each of `values` among its window''s maxima in `x`.'
  infer: unpooled(values, shape(x), size, stride, padding, rule)
  kernel: max_pool_backward
  devices: portable
  backward:
    values: _max_pool_gather(grad, x, size, stride, padding, rule)
    x: none
  reference: pooling.max_pool_backward(values, x, size, stride, padding, rule)
  samples: {values: [1, 1, 1], x: {shape: [1, 1, 3], values: [1, 2, 2]}, size: 3, stride: 1, padding: 0, rule: floor}

- op: _max_pool_gather
  args: (Tensor values, Tensor x, int[] size, int[] stride, Padding padding, str rule)
  doc: Averages `values` over each window's maxima in `x`. It is the gradient of `_max_pool_backward`.
  infer: pooled_beside(values, x, size, stride, padding, rule)
  kernel: max_pool_gather
  devices: portable
  backward:
    values: _max_pool_backward(grad, x, size, stride, padding, rule)
    x: none
  reference: pooling.max_pool_gather(values, x, size, stride, padding, rule)
  samples: {values: [1, 1, 3], x: {shape: [1, 1, 3], values: [1, 2, 2]}, size: 3, stride: 1, padding: 0, rule: floor}

- op: _max_pool_indices
  args: (Tensor x, int[] size, int[] stride, Padding padding, str rule)
  doc: Finds the index of each window's first maximum, within the flattened spatial axes.
  infer: pooled_positions(x, size, stride, padding, rule)
  kernel: max_pool_indices
  devices: portable
  backward: none
  reference: pooling.max_pool_indices(x, size, stride, padding, rule)
  samples: {x: [2, 2, 4], size: 2, stride: 2, padding: 0, rule: floor}

- helper: _max_pool_nd
  args: >-
    (Tensor x, int axes, str data_format, int[] size, int[]? stride, Padding padding, str rule, bool
    return_mask)
  doc: Implements the public max pools, for `axes` spatial axes in either layout.
  body: |
    samples = _channels_first(x, data_format, axes)
    step = size if stride is None else stride
    pooled = _restore_format(_max_pool(samples, size, step, padding, rule), data_format)
    if not return_mask:
        return pooled, None
    pooled, _restore_format(_max_pool_indices(samples, size, step, padding, rule), data_format)

- op: max_pool1d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool return_mask =
    False, bool ceil_mode = False)
  output: (Tensor out, Tensor? mask)
  doc: |
    Takes the largest element of each window of a batch of sequences.

    NaN propagates, and elements that tie share the gradient equally. See `max_pool2d` for the
    size of the output.
  doc_like: max_pool2d
  params:
    x: The sequences, with shape [N, C, L].
  returns: >-
    A tensor with shape [N, C, L_out]. With `return_mask`, a tuple of it and the int64 indices, which have the
    same shape.
  example: {x: [[[1, 3, 4, 2]]], kernel_size: 2, return_mask: true}
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _max_pool_nd(x, 1, "NCL", kernel_size, stride, padding, rule, return_mask)
  python: [functional]
  reference: |
    pooling.max_pool(x, kernel_size, stride, padding, 'ceil' if ceil_mode else 'floor', return_mask)
  samples: {x: [1, 2, 5], kernel_size: 2, return_mask: true, ceil_mode: true}

- op: max_pool2d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool return_mask =
    False, bool ceil_mode = False, str data_format = "NCHW")
  output: (Tensor out, Tensor? mask)
  doc: |
    Takes the largest element of each window of a batch of images.

    NaN propagates, and elements that tie share the gradient equally. Along each spatial axis,
    the output has the size `(size + before + after - kernel_size) // stride + 1`, where
    `before` and `after` are the padding.
  doc_like: conv2d
  params:
    kernel_size: The size of a window, for all spatial axes or for each.
    stride: The step between windows, for all spatial axes or for each. The default is `kernel_size`.
    padding: >-
      The padding on both sides, as one amount, one for each spatial axis, or a flat list of (before, after)
      for each. It must be less than `kernel_size`. `"VALID"` adds none, and `"SAME"` adds enough for an
      output of size `ceil(size / stride)`.
    return_mask: >-
      Whether to also return the index of each window's first maximum, within the flattened spatial axes of
      its channel. PyTorch calls this `return_indices`.
    ceil_mode: >-
      Whether to round the output size up, by adding a last window that reaches past the padding. That window
      is added only if it holds some of the input.
  returns: >-
    A tensor with shape [N, C, H_out, W_out], in the layout of `x`. With `return_mask`, a tuple of it and the
    int64 indices, which have the same shape.
  example: {x: [[[[1, 2, 3, 4], [5, 6, 7, 8]]]], kernel_size: 2}
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _max_pool_nd(x, 2, data_format, kernel_size, stride, padding, rule, return_mask)
  python: [functional]
  reference: |
    rule = 'ceil' if ceil_mode else 'floor'
    pooling.max_pool(x, kernel_size, stride, padding, rule, return_mask, data_format)
  samples: {x: [1, 2, 3, 4], kernel_size: 3, stride: 2, padding: 1}

- op: max_pool3d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool return_mask =
    False, bool ceil_mode = False, str data_format = "NCDHW")
  output: (Tensor out, Tensor? mask)
  doc: |
    Takes the largest element of each window of a batch of volumes.

    NaN propagates, and elements that tie share the gradient equally. See `max_pool2d` for the
    size of the output.
  doc_like: max_pool2d
  params:
    x: The volumes, with shape [N, C, D, H, W], or with the channels last if `data_format` says so.
    data_format: The layout of `x` and of the result, `"NCDHW"` or `"NDHWC"`.
  returns: >-
    A tensor with shape [N, C, D_out, H_out, W_out], in the layout of `x`. With `return_mask`, a tuple of it
    and the int64 indices, which have the same shape.
  example: {x: [[[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]]], kernel_size: [2, 1, 2]}
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _max_pool_nd(x, 3, data_format, kernel_size, stride, padding, rule, return_mask)
  python: [functional]
  reference: |
    rule = 'ceil' if ceil_mode else 'floor'
    pooling.max_pool(x, kernel_size, stride, padding, rule, return_mask, data_format)
  samples: {x: [1, 3, 2, 2, 1], kernel_size: [2, 1, 2], stride: 1, data_format: NDHWC}

- op: adaptive_max_pool1d
  args: (Tensor x, int[] output_size, bool return_mask = False)
  output: (Tensor out, Tensor? mask)
  doc: |
    Applies max pooling to sequences, with windows chosen to give `output_size`.

    The windows are those of `adaptive_avg_pool1d`. NaN propagates, and elements that tie share
    the gradient equally.
  doc_like: [adaptive_avg_pool1d, max_pool2d]
  params:
    x: The sequences, with shape [N, C, L].
  returns: >-
    A tensor with shape [N, C, L_out]. With `return_mask`, a tuple of it and the int64 indices, which have the
    same shape.
  example: {x: [[[1, 2, 3, 4, 5, 6]]], output_size: 3}
  composite: _max_pool_nd(x, 1, "NCL", output_size, None, 0, "adaptive", return_mask)
  python: [functional]
  reference: pooling.max_pool(x, output_size, None, 0, 'adaptive', return_mask)
  samples: {x: [1, 2, 5], output_size: 2}

- op: adaptive_max_pool2d
  args: (Tensor x, int[] output_size, bool return_mask = False)
  output: (Tensor out, Tensor? mask)
  doc: |
    Applies max pooling to images, with windows chosen to give `output_size`.

    The windows are those of `adaptive_avg_pool2d`. NaN propagates, and elements that tie share
    the gradient equally.
  doc_like: [adaptive_avg_pool2d, max_pool2d]
  params:
    x: The images, with shape [N, C, H, W].
  returns: >-
    A tensor with shape [N, C, H_out, W_out]. With `return_mask`, a tuple of it and the int64 indices, which
    have the same shape.
  example: {x: [[[[1, 2, 3, 4], [5, 6, 7, 8]]]], output_size: [1, 2]}
  composite: _max_pool_nd(x, 2, "NCHW", output_size, None, 0, "adaptive", return_mask)
  python: [functional]
  reference: pooling.max_pool(x, output_size, None, 0, 'adaptive', return_mask)
  samples: {x: [2, 1, 2, 3], output_size: [1, 2]}

- op: adaptive_max_pool3d
  args: (Tensor x, int[] output_size, bool return_mask = False)
  output: (Tensor out, Tensor? mask)
  doc: |
    Applies max pooling to volumes, with windows chosen to give `output_size`.

    The windows are those of `adaptive_avg_pool3d`. NaN propagates, and elements that tie share
    the gradient equally.
  doc_like: [adaptive_avg_pool3d, max_pool2d]
  params:
    x: The volumes, with shape [N, C, D, H, W].
  returns: >-
    A tensor with shape [N, C, D_out, H_out, W_out]. With `return_mask`, a tuple of it and the int64 indices,
    which have the same shape.
  example: {x: [[[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]]], output_size: 1}
  composite: _max_pool_nd(x, 3, "NCDHW", output_size, None, 0, "adaptive", return_mask)
  python: [functional]
  reference: pooling.max_pool(x, output_size, None, 0, 'adaptive', return_mask)
  samples: {x: [1, 2, 2, 1, 3], output_size: 1}

- op: _avg_pool
  args: (Tensor x, int[] size, int[] stride, Padding padding, str rule, bool exclusive, float divisor)
  doc: Implements average pooling over [batch, channels, ...]. A `divisor` of 0 means each window's count.
  infer: pooled(x, size, stride, padding, rule)
  kernel: average_pool
  devices: portable
  backward:
    x: _avg_pool_backward(grad, shape(x), size, stride, padding, rule, exclusive, divisor)
  reference: pooling.avg_pool(x, size, stride, padding, rule, exclusive, divisor)
  samples: {x: [2, 2, 4], size: 2, stride: 2, padding: 0, rule: floor, divisor: 0}

- op: _avg_pool_backward
  args: >-
    (Tensor values, int[] shape, int[] size, int[] stride, Padding padding, str rule, bool
    exclusive, float divisor)
  doc: Computes the gradient of `_avg_pool` for an input of `shape`, from that of its output, `values`.
  infer: unpooled(values, shape, size, stride, padding, rule)
  kernel: average_pool_backward
  devices: portable
  backward:
    values: _avg_pool(grad, size, stride, padding, rule, exclusive, divisor)
  reference: |
    pooling.avg_pool_backward(values, shape, size, stride, padding, rule, exclusive, divisor)
  samples:
    - {values: [2, 1, 2], shape: [2, 1, 4], size: 2, stride: 2, padding: 0, rule: floor, divisor: 4}
    - {values: [1, 1, 2], shape: [1, 1, 3], size: 2, stride: 2, padding: 1, rule: floor, divisor: 0}

- helper: _avg_pool_nd
  args: >-
    (Tensor x, int axes, str data_format, int[] size, int[]? stride, Padding padding, str rule, bool
    exclusive = True, float? divisor = None)
  doc: Implements the public average pools, for `axes` spatial axes. Global pooling becomes a plain mean.
  body: |
    assert divisor is None or divisor > 0, "divisor_override must be positive"
    samples = _channels_first(x, data_format, axes)
    if rule == "adaptive" and numel(x) > 0 and size in ([1], [1 for _ in range(axes)]):
        pooled = _mean(samples, list(range(2, axes + 2)), True)
    else:
        step = size if stride is None else stride
        pooled = _avg_pool(samples, size, step, padding, rule, exclusive, 0.0 if divisor is None else divisor)
    _restore_format(pooled, data_format)

- op: avg_pool1d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool exclusive = True,
    bool ceil_mode = False)
  doc: |
    Takes the mean of each window of a batch of sequences.

    The windows and the size of the output are those of `max_pool1d`.
  doc_like: [max_pool1d, avg_pool2d]
  returns: A tensor with shape [N, C, L_out].
  example: {x: [[[1, 3, 4, 8]]], kernel_size: 2}
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _avg_pool_nd(x, 1, "NCL", kernel_size, stride, padding, rule, exclusive)
  python: [functional]
  unlike_pytorch: >-
    PyTorch counts the padding in the average, for which you pass exclusive=False here
  reference: |
    pooling.avg_pool(x, kernel_size, stride, padding, 'ceil' if ceil_mode else 'floor', exclusive)
  samples:
    - {x: [1, 2, 4], kernel_size: 3, padding: 1}
    - {x: [1, 2, 4], kernel_size: 3, padding: 1, exclusive: false, ceil_mode: true}

- op: avg_pool2d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool ceil_mode = False,
    bool exclusive = True, float? divisor_override = None, str data_format = "NCHW")
  doc: |
    Takes the mean of each window of a batch of images.

    The windows and the size of the output are those of `max_pool2d`.
  doc_like: max_pool2d
  params:
    exclusive: >-
      Whether the padding is left out of each mean. If false, it counts as zeros, as it does by default in
      PyTorch (`count_include_pad=True`).
    divisor_override: If given, each window's sum is divided by this positive number instead of by its count.
  returns: A tensor with shape [N, C, H_out, W_out], in the layout of `x`.
  example: {x: [[[[1, 2, 3, 4], [5, 6, 7, 8]]]], kernel_size: 2}
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _avg_pool_nd(x, 2, data_format, kernel_size, stride, padding, rule, exclusive, divisor_override)
  python: [functional]
  unlike_pytorch: >-
    PyTorch counts the padding in the average, for which you pass exclusive=False here
  reference: |
    rule = 'ceil' if ceil_mode else 'floor'
    pooling.avg_pool(x, kernel_size, stride, padding, rule, exclusive, divisor_override, data_format)
  samples:
    - {x: [1, 2, 3, 4], kernel_size: 3, stride: 2, padding: 1}
    - {x: [1, 1, 3, 3], kernel_size: 3, stride: 2, padding: 1, divisor_override: 5}

- op: avg_pool3d
  args: >-
    (Tensor x, int[] kernel_size, int[]? stride = None, Padding padding = 0, bool ceil_mode = False,
    bool exclusive = True, float? divisor_override = None, str data_format = "NCDHW")
  doc: |
    Takes the mean of each window of a batch of volumes.

    The windows and the size of the output are those of `max_pool3d`.
  doc_like: [max_pool3d, avg_pool2d]
  returns: A tensor with shape [N, C, D_out, H_out, W_out], in the layout of `x`.
  example: {x: [[[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]]], kernel_size: [2, 1, 2]}
  composite: |
    rule = "ceil" if ceil_mode else "floor"
    _avg_pool_nd(x, 3, data_format, kernel_size, stride, padding, rule, exclusive, divisor_override)
  python: [functional]
  unlike_pytorch: >-
    PyTorch counts the padding in the average, for which you pass exclusive=False here
  reference: |
    rule = 'ceil' if ceil_mode else 'floor'
    pooling.avg_pool(x, kernel_size, stride, padding, rule, exclusive, divisor_override, data_format)
  samples: {x: [1, 3, 2, 2, 1], kernel_size: [2, 1, 2], stride: 1, data_format: NDHWC}

- op: adaptive_avg_pool1d
  args: (Tensor x, int[] output_size)
  doc: |
    Applies average pooling to sequences, with windows chosen to give `output_size`.

    Along an axis of length `size` with `n` outputs, window `i` covers the indices from
    `floor(i * size / n)` up to, but not including, `ceil((i + 1) * size / n)`. An output size
    of 1 is global average pooling.
  doc_like: avg_pool1d
  params:
    output_size: The length of the result.
  example: {x: [[[1, 2, 3, 4, 5, 6]]], output_size: 3}
  composite: _avg_pool_nd(x, 1, "NCL", output_size, None, 0, "adaptive")
  python: [functional]
  reference: pooling.avg_pool(x, output_size, None, 0, 'adaptive')
  samples: {x: [1, 2, 5], output_size: 2}

- op: adaptive_avg_pool2d
  args: (Tensor x, int[] output_size, str data_format = "NCHW")
  doc: |
    Applies average pooling to images, with windows chosen to give `output_size`.

    Along an axis of length `size` with `n` outputs, window `i` covers the indices from
    `floor(i * size / n)` up to, but not including, `ceil((i + 1) * size / n)`. An output size
    of 1 is global average pooling.
  doc_like: avg_pool2d
  params:
    output_size: The spatial size of the result, for all spatial axes or for each.
  example: {x: [[[[1, 2, 3, 4], [5, 6, 7, 8]]]], output_size: [1, 2]}
  composite: _avg_pool_nd(x, 2, data_format, output_size, None, 0, "adaptive")
  python: [functional]
  reference: pooling.avg_pool(x, output_size, None, 0, 'adaptive', data_format=data_format)
  samples: {x: [2, 1, 2, 3], output_size: [1, 2]}

- op: adaptive_avg_pool3d
  args: (Tensor x, int[] output_size, str data_format = "NCDHW")
  doc: |
    Applies average pooling to volumes, with windows chosen to give `output_size`.

    Along an axis of length `size` with `n` outputs, window `i` covers the indices from
    `floor(i * size / n)` up to, but not including, `ceil((i + 1) * size / n)`. An output size
    of 1 is global average pooling.
  doc_like: avg_pool3d
  params:
    output_size: The spatial size of the result, for all spatial axes or for each.
  example: {x: [[[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]]], output_size: 1}
  composite: _avg_pool_nd(x, 3, data_format, output_size, None, 0, "adaptive")
  python: [functional]
  reference: pooling.avg_pool(x, output_size, None, 0, 'adaptive', data_format=data_format)
  samples: {x: [1, 2, 2, 1, 3], output_size: 1}

- helper: _cubic_weight
  args: (Tensor distance)
  doc: Computes the weight of a sample at `distance` in cubic convolution, with the usual `a = -0.75`.
  body: |
    d = abs(distance)
    where(d <= 1, (1.25 * d - 2.25) * d * d + 1, ((3.75 - 0.75 * d) * d - 6) * d + 3)

- op: _bounded_lerp
  args: (Tensor x, Tensor y, Tensor x_share, Tensor y_share)
  doc: Computes `x_share * x + y_share * y` for shares that sum to 1, clipped to lie between `x` and `y`.
  elementwise: clip(_multiply_no_nan(x_share, x) + _multiply_no_nan(y_share, y), minimum(x, y), maximum(x, y))
  backward:
    x: grad * x_share
    y: grad * y_share
    x_share: none
    y_share: none
  reference: np.clip(x_share * x + y_share * y, np.minimum(x, y), np.maximum(x, y))
  samples: {x_share: 0.25, y_share: 0.75}

- helper: _interpolate_axis
  args: (Tensor x, int axis, Tensor at, bool cubic)
  doc: |
    Samples `x` along an axis at the fractional positions `at`, linearly or cubically.

    Beyond either end, the edge value repeats.
  body: |
    last = shape(x)[axis] - 1
    spot = at if cubic else clip(at, 0, last)
    taps = floor(spot) + (arange(-1, 3) if cubic else arange(2))[:, None]
    shares = _cubic_weight(taps - spot) if cubic else 1 - abs(taps - spot)
    # A tap with no share reads the nearest value instead, so a NaN beside that stays out.
    read = cast(clip(where(shares == 0, round(spot), taps), 0, last), "int64")
    weights = reshape(_as_dtype(shares, dtype(x)), shape(taps) + [1 for _ in shape(x)[axis + 1:]])
    if cubic:
        return _sum(_multiply_no_nan(weights, _take(x, [read], [axis])), axis)
    (left, right), (left_share, right_share) = unbind(read), unbind(weights)
    _bounded_lerp(_take(x, [left], [axis]), _take(x, [right], [axis]), left_share, right_share)

- op: _snap_to_integer
  args: (Tensor at)
  doc: Rounds those positions that miss a whole number only by rounding error, as `33 / 1.1` does.
  elementwise: where(abs(at - round(at)) <= 2.0 ** -49 * (abs(at) + 1), round(at), at)
  backward: none
  dtypes: float64
  reference: at

- helper: _resize_axis
  args: (Tensor x, int axis, int size, float scale, str mode, bool align_corners, bool centred)
  doc: Resizes one axis for `interpolate`. A `scale` of 0 means the ratio of the new size to the old.
  body: |
    old = shape(x)[axis]
    assert size > 0 and old > 0, "the sizes must be positive"
    steps = arange(0, size, 1, "float64")
    if mode == "nearest":
        at = _snap_to_integer(steps / scale) if scale > 0 else steps * old / size
        return _take(x, [clip(cast(at, "int64"), 0, old - 1)], [axis])
    if align_corners:
        ratio = (old - 1) / (size - 1) if size > 1 else 0.0
    else:
        ratio = 1 / scale if scale > 0 else old / size
    at = (steps + 0.5) * ratio - 0.5 if centred else steps * ratio
    _interpolate_axis(x, axis, _snap_to_integer(at), mode == "bicubic")

- op: interpolate
  args: >-
    (Tensor x, int[]? size = None, float[]? scale_factor = None, str mode = "nearest", bool
    align_corners = False, int align_mode = 0, str? data_format = None)
  doc: |
    Resizes the spatial axes of a batch of sequences, images or volumes.

    Give either `size` or `scale_factor`. By default the linear and cubic modes treat each
    sample as the centre of its cell, so output index `i` reads the input at
    `(i + 0.5) / scale - 0.5`. There is no antialiasing.
  params:
    x: The input, with shape [N, C, ...], or with the channels last if `data_format` says so.
    size: The new size, for all spatial axes or for each.
    scale_factor: The factor of the size, for all spatial axes or for each. The new size is rounded down.
    mode: >-
      `"nearest"` for any number of spatial axes, `"area"` (adaptive average pooling) for up to three,
      `"linear"` for one, `"bilinear"` or `"bicubic"` for two, and `"trilinear"` for three.
    align_corners: >-
      Whether the first and last samples of the input and the output coincide. It is for the linear and cubic
      modes.
    align_mode: >-
      With 1, and without `align_corners`, the linear modes read the input at `i / scale`, so that only the
      first samples coincide.
    data_format: The layout of `x` and of the result, such as `"NHWC"`. By default the channels are on axis 1.
  returns: A tensor with the dtype, batch size and channels of `x`, and the new spatial size.
  example: {x: [[[0, 4]]], scale_factor: 2, mode: linear}
  composite: |
    axes = ndim(x) - 2
    assert axes >= 1, "needs a batch axis, channels, and a spatial axis"
    assert (mode == "nearest" or (mode == "area" and axes <= 3) or (mode == "linear" and axes == 1)
            or (mode in ("bilinear", "bicubic") and axes == 2) or (mode == "trilinear" and axes == 3)), (
        "mode must be 'nearest', 'area' (for up to three), or one for this many spatial axes")
    assert align_mode in (0, 1), "align_mode must be 0 or 1"
    assert not (align_corners and mode in ("nearest", "area")), "this mode has no align_corners"
    layout = "NCHW" if data_format is None else data_format
    y = _channels_first(_widen(x), layout, axes)
    old = shape(y)[2:]
    if size is not None and scale_factor is None and len(size) in (1, axes):
        new = [size[i % len(size)] for i in range(axes)]
    elif scale_factor is not None and size is None and len(scale_factor) in (1, axes):
        new = [int(old[i] * scale_factor[i % len(scale_factor)]) for i in range(axes)]
    else:
        raise ValueError("give size or scale_factor, as one number or one for each spatial axis")
    if mode == "area":
        y = _avg_pool(y, new, 1, 0, "adaptive", True, 0)
    else:
        centred = not align_corners and (align_mode == 0 or mode == "bicubic")
        # An axis that shrinks goes before one that grows, so that no step outgrows the input and the result.
        growing = [0] + [i for i in range(axes) if new[i] > old[i]]
        early = [i for i in range(growing[-1]) if new[i] < old[i]]
        for i in early + [i for i in reversed(range(axes)) if i not in early]:
            # A factor that changes no size moves no sample.
            scale = 0.0 if scale_factor is None or new == old else scale_factor[i % len(scale_factor)]
            y = _resize_axis(y, i + 2, new[i], scale, mode, align_corners, centred)
    _restore_format(_as_dtype(y, dtype(x)), layout)
  python: [functional]
  aliases: [upsample]
  reference: |
    resizing.interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)
  samples:
    - {x: [1, 2, 2, 3], scale_factor: [2]}
    - {x: [1, 1, 3, 2], size: [2, 5], mode: bilinear}
    - {x: [2, 1, 3], size: [4], mode: linear, align_corners: true}
    - {x: [1, 1, 2, 2, 2], scale_factor: [1, 1.5, 0.5], mode: trilinear}
    - {x: [1, 1, 3, 2], size: [2, 3], mode: bicubic}
    - {x: [1, 1, 3, 2, 1, 2], size: [2, 3, 2, 1]}

# ---- Row reductions and normalization --------------------------------------------------------------

- op: row_sum
  args: (Tensor x, int[]? axis = -1)
  doc: |
    Sums each row, and keeps the reduced axes with size 1.

    It exists so that a `rowwise` formula in a registry can fuse it. Elsewhere it equals
    `sum(x, axis, keepdim=True)`.
  params:
    axis: The axes that form a row. `None` stands for all of them.
  returns: A tensor with the shape of `x`, but size 1 along `axis`.
  example: {x: [[1, 2, 3], [4, 5, 6]]}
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
  doc: |
    Computes the mean of each row, and keeps the reduced axes with size 1.

    It exists so that a `rowwise` formula in a registry can fuse it. Elsewhere it equals
    `mean(x, axis, keepdim=True)`.
  doc_like: row_sum
  example: {x: [[1, 2], [4, 8]]}
  rowwise: row_sum(x) / row_length(x)
  axis: axis
  amp: fp32
  reference: np.mean(x, axis, keepdims=True)
  samples:
    - {}
    - {x: [2, 3, 2], axis: [0, 2]}

- op: row_max
  args: (Tensor x, int[]? axis = -1)
  doc: |
    Finds the largest element of each row, and keeps the reduced axes with size 1.

    It exists so that a `rowwise` formula in a registry can fuse it. An empty row gives `-inf`.
    NaN propagates, and elements that tie share the gradient equally.
  doc_like: row_sum
  example: {x: [[1, 5, 3], [4, 2, 6]]}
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
  doc: |
    Finds the smallest element of each row, and keeps the reduced axes with size 1.

    It exists so that a `rowwise` formula in a registry can fuse it. An empty row gives `inf`.
    NaN propagates, and elements that tie share the gradient equally.
  doc_like: row_sum
  example: {x: [[1, 5, 3], [4, 2, 6]]}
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

- op: row_at
  args: (Tensor x, Tensor index, int axis = -1)
  doc: |
    Takes one element from each row, and keeps the axis with size 1.

    It exists so that a `rowwise` formula in a registry can fuse it. An index that is negative, or
    beyond the last element of a row, raises `IndexError`. Elsewhere it is like `take_along_axis`.
  params:
    x: The rows.
    index: The position in each row. It broadcasts against `x`, and has size 1 along `axis`.
    axis: The axis along which the rows lie.
  returns: A tensor with the broadcast shape, but size 1 along `axis`.
  example: {x: [[1, 2, 3], [4, 5, 6]], index: [[2], [0]]}
  rowwise: builtin
  axis: axis
  backward:
    x: where(row_index() == index, grad, 0)
  dtypes: {default: floats, index: integers}
  reference: np.take_along_axis(x, np.take(index, [0], axis), axis) if np.ndim(x) else x
  samples:
    - {index: {shape: [2, 1], values: [2, 0]}}
    - {x: [3, 2], index: {shape: [1, 2], values: [1, 2]}, axis: 0}

- op: row_shift
  args: (Tensor x, int n, int axis = -1, str edge = "zero")
  doc: |
    Shifts each row by `n` positions, so that `out[t] = x[t - n]`.

    It exists so that a `rowwise` formula in a registry can fuse it.
  params:
    n: The number of positions. A negative one moves elements to lower indices.
    axis: The axis along which the rows lie.
    edge: What comes in from beyond the edge. That is 0 for `"zero"`, and the other end for `"wrap"`.
  returns: A tensor with the shape of `x`.
  example: {x: [1, 2, 3, 4], n: 1}
  rowwise: builtin
  axis: axis
  backward:
    x: row_shift(grad, -n, edge=edge)
  reference: |
    assert edge in ("zero", "wrap")
    rowwise.shift(x, n, axis, edge)
  samples:
    - {n: 1}
    - {x: [4, 2], n: -3, axis: 0, edge: wrap}

- op: row_scan
  args: (Tensor a, Tensor b, int axis = -1, bool reverse = False)
  doc: |
    Computes the linear recurrence `h[t] = a[t] * h[t - 1] + b[t]` along each row, starting from 0.

    It exists so that a `rowwise` formula in a registry can fuse it. With `a = 1` it is `cumsum`.
  params:
    a: The factor that each step applies to the state before it.
    b: The term that each step adds.
    axis: The axis along which the rows lie.
    reverse: Whether to go from the end, with `h[t] = a[t] * h[t + 1] + b[t]`.
  returns: All the states `h`, with the shape that `a` and `b` broadcast to.
  example: {a: [0.5, 0.5, 0.5], b: [8, 4, 2]}
  rowwise: builtin
  axis: axis
  backward:
    a: |
      step = -1 if reverse else 1
      row_scan(row_shift(a, -step), grad, reverse=not reverse) * row_shift(out, step)
    b: row_scan(row_shift(a, 1 if reverse else -1), grad, reverse=not reverse)
  amp: fp32
  reference: rowwise.scan(a, b, axis, reverse)
  samples:
    - {}
    - {a: [4, 2], b: [4, 2], axis: 0, reverse: true}

- op: _inverse_std
  args: (Tensor spread, float epsilon)
  doc: |
    Computes `1 / sqrt(spread + epsilon)` for a variance `spread`.

    A variance that has overflowed gives NaN, because a result of 0 would hide the overflow.
  elementwise: where(spread == inf, nan, rsqrt(spread + epsilon))
  reference: 1 / np.sqrt(spread + epsilon)
  samples: {spread: {range: [0.5, 2]}, epsilon: 0.25}

- helper: _fits_rows
  args: (Tensor? weight, Tensor rows, int[] normalized_shape)
  body: weight is None or shape(weight) in ([row_length(rows)], normalized_shape)

- helper: _as_vector
  args: (Tensor? weight)
  body: weight if weight is None or ndim(weight) == 1 else flatten(weight)

- op: _rms_norm
  args: (Tensor x, Tensor? weight = None, float epsilon = 1e-5)
  doc: Implements `rms_norm` over the last axis.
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
  doc: |
    Applies RMS normalization: `input / sqrt(mean(input ** 2) + eps) * weight`.

    The mean is over the last axes. A row whose sum of squares overflows gives NaN.
  doc_like: layer_norm
  params:
    input: The input, whose shape ends in `normalized_shape`.
    eps: A small number that is added to the mean square, to avoid division by zero.
  returns: A tensor with the shape of `input`.
  example: {input: [[1, 2, 3], [10, 20, 30]], normalized_shape: [3]}
  composite: |
    assert eps >= 0, "eps must not be negative"
    axes = len(normalized_shape)
    assert axes > 0 and shape(input)[-axes:] == normalized_shape, "input must end in normalized_shape"
    rows = input if axes == 1 else flatten(input, -axes)
    assert _fits_rows(weight, rows, normalized_shape), "weight must have normalized_shape"
    y = _rms_norm(rows, _as_vector(weight), eps)
    y if axes == 1 else reshape(y, shape(input))
  amp: fp32
  python: [functional]
  reference: |
    sizes = shapes.listed(normalized_shape)
    y = input / np.sqrt(np.square(input).mean(tuple(range(-len(sizes), 0)), keepdims=True) + eps)
    y if weight is None else y * weight.reshape(sizes)
  samples:
    - {input: [2, 5], normalized_shape: [5], weight: [5]}
    - {input: [2, 2, 3], normalized_shape: [2, 3], weight: [2, 3], eps: 0.5}
    - {input: [2, 2, 3], normalized_shape: [2, 3]}

- op: _layer_norm
  args: (Tensor x, Tensor? weight = None, Tensor? bias = None, float epsilon = 1e-5)
  doc: Implements `layer_norm` over the last axis.
  rowwise: |
    y, _, _ = _standardise(x, 1, 0, -1, epsilon)
    scaled = y if weight is None else y * weight
    scaled if bias is None else scaled + bias
  reference: |
    y, _, _ = norms.standardize(x, -1, epsilon)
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
  doc: |
    Applies layer normalization: `(x - mean) / sqrt(variance + epsilon) * weight + bias`.

    The mean and the biased variance are taken over the last axes. A row whose sum of squared
    deviations overflows gives NaN.
  params:
    x: The input, whose shape ends in `normalized_shape`.
    normalized_shape: The sizes of the last axes, which are normalized together.
    weight: The scale, with the shape `normalized_shape` or flattened.
    bias: The shift, with the shape `normalized_shape` or flattened.
    epsilon: A small number that is added to the variance, to avoid division by zero.
  returns: A tensor with the shape of `x`.
  example: {x: [[1, 2, 6], [10, 20, 60]], normalized_shape: [3]}
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
    axes = len(normalized_shape)
    assert axes > 0 and shape(x)[-axes:] == normalized_shape, "x must end in normalized_shape"
    rows = x if axes == 1 else flatten(x, -axes)
    assert _fits_rows(weight, rows, normalized_shape), "weight must have normalized_shape"
    assert _fits_rows(bias, rows, normalized_shape), "bias must have normalized_shape"
    are_alike = (weight is None or dtype(weight) == dtype(x)) and (bias is None or dtype(bias) == dtype(x))
    if are_alike and numel(x) >= 4096:
        columns = reshape(rows, [-1, row_length(rows), 1])
        normal, _, _ = _normalize_channels(columns, _as_vector(weight), _as_vector(bias), 1, False, epsilon)
        return reshape(normal, shape(x))
    y = _layer_norm(rows, _as_vector(weight), _as_vector(bias), epsilon)
    y if axes == 1 else reshape(y, shape(x))
  amp: fp32
  python: [functional]
  reference: |
    sizes = shapes.listed(normalized_shape)
    y, _, _ = norms.standardize(x, tuple(range(-len(sizes), 0)), epsilon)
    y = y if weight is None else y * weight.reshape(sizes)
    y if bias is None else y + bias.reshape(sizes)
  samples:
    - {x: [2, 5], normalized_shape: [5], weight: [5], bias: [5]}
    - {x: [2, 2, 3], normalized_shape: [2, 3], weight: [6], bias: [2, 3], epsilon: 0.5}
    - {x: [2, 2, 3], normalized_shape: [2, 3]}

- op: _normalize
  args: (Tensor x, float p = 2.0, int axis = 1, float epsilon = 1e-12)
  doc: Implements `normalize`. It divides by the largest magnitude first, so that no power overflows.
  rowwise: |
    top = row_max(abs(x))
    unit = detach(where((top > 0) & isfinite(top), top, 1))
    scaled = x / unit
    total = top if p == inf else row_sum(scaled * scaled if p == 2 else where(x == 0, 0, abs(scaled) ** p))
    root = top if p == inf else where(total == 0, 0, sqrt(total) if p == 2 else total ** (1 / p))
    x / maximum(top, epsilon) if p == inf else scaled / maximum(root, epsilon / unit)
  axis: axis
  reference: x / np.maximum(norms.p_norm(x, p, axis, keepdim=True), epsilon) if p > 0 else None
  samples:
    - {x: [2, 3, 2]}
    - {p: 1, axis: 0}
    - {p: 3, axis: -1}
    - {p: inf}
    - {epsilon: 10}

- op: normalize
  args: (Tensor x, float p = 2.0, int axis = 1, float epsilon = 1e-12)
  doc: 'Scales `x` to unit norm along an axis: `x / max(norm(x, p, axis), epsilon)`.'
  params:
    x: The input.
    p: The order of the norm, which is positive or `inf`.
    axis: The axis along which the norm is taken. For a vector, the default means its only axis.
    epsilon: The smallest divisor, which avoids division by zero.
  returns: A tensor with the shape and dtype of `x`.
  example: {x: [[3, 4], [0, 2]]}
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

- helper: _per_channel
  args: (Tensor values, Tensor x, str data_format)
  doc: Widens a vector with one value for each channel of `x`, and reshapes it to broadcast against `x`.
  body: |
    assert ndim(x) >= 2, "needs a batch axis and an axis of channels"
    axis = ndim(x) - 1 if channels_last(data_format) else 1
    assert shape(values) == [shape(x)[axis]], "a weight, bias or statistic needs one value for each channel"
    _broadcast_on_axis(_widen(values), axis, ndim(x))

- helper: _promotable
  args: (Tensor x)
  doc: Widens float8, which never promotes. A fused op reads half precision beside float32 with no copy.
  body: _widen(x) if dtype(x) in ("float8_e4m3fn", "float8_e5m2") else x

- op: _standardise
  args: (Tensor x, Tensor weight, Tensor bias, int[] axes, float epsilon)
  output: (Tensor out, Tensor mean, Tensor variance)
  doc: |
    Normalizes `x` over `axes` for the layer, batch, instance and group norms.

    It also returns the mean and the biased variance. For large values that lie close together, the
    rounding error of the mean can exceed their spread. So the pass that sums the squares also measures
    that error, and corrects for it.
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
    y, mean, variance = norms.standardize(np.broadcast_arrays(x, weight, bias)[0], axes, epsilon)
    y * weight + bias, mean, variance
  samples: {x: [2, 2, 3], weight: [2, 1], bias: [2, 1], axes: [0, 2], epsilon: 0.5}

- op: _standardise_groups
  args: (Tensor x, Tensor? weight, Tensor? bias, int groups, bool across_samples, float epsilon)
  output: (Tensor out, Tensor? mean, Tensor? variance)
  doc: |
    Normalizes each group of channels of [samples, channels, positions], in each sample or across all.

    Across the samples it also gives each group's mean and variance, which have no gradient.
  composite: |
    assert ndim(x) == 3 and groups > 0 and shape(x)[1] % groups == 0, "needs three axes, and whole groups"
    assert (weight is None or ndim(weight) == 1) and (bias is None or ndim(bias) == 1), "needs vectors"
    if shape(x)[2] == 1 and groups == 1 and not across_samples and dtype(x) not in ("float8_e4m3fn", "float8_e5m2"):
        y = unsqueeze(_layer_norm(squeeze(x, 2), weight, bias, epsilon), 2)
        mean, variance = y, y  # They are not returned.
    else:
        split = [groups, shape(x)[1] // groups]
        scale, shift = _channel_affine(x, weight, bias, "NC")
        grouped, mean, variance = _standardise(
            unflatten(_promotable(x), 1, split), scale if weight is None else unflatten(scale, 1, split),
            shift if bias is None else unflatten(shift, 1, split), [0, 2, 3] if across_samples else [2, 3],
            epsilon)
        y = flatten(grouped, 1, 2)
    (_as_dtype(y, dtype(x)), flatten(detach(mean)) if across_samples else None,
     flatten(detach(variance)) if across_samples else None)
  amp: keep
  called_from: composites
  reference: norms.in_groups(x, weight, bias, groups, across_samples, epsilon)
  samples:
    - {x: [2, 4, 3], weight: [4], bias: [4], groups: 2, across_samples: false, epsilon: 0.5}
    - {x: [2, 4, 1], weight: [4], bias: null, groups: 1, across_samples: false, epsilon: 0.5}

- op: _normalize_channels
  args: (Tensor x, Tensor? weight, Tensor? bias, int groups, bool across_samples, float epsilon)
  output: (Tensor out, Tensor? mean, Tensor? variance)
  doc: Computes `_standardise_groups`, with hand-written kernels where they apply.
  composite: builtin
  amp: keep
  reference: norms.in_groups(x, weight, bias, groups, across_samples, epsilon)
  samples: {x: [1, 2, 16], weight: [2], bias: [2], groups: 1, across_samples: false, epsilon: 0.5}

- op: _normalize_groups
  args: (Tensor x, Tensor? weight, Tensor? bias, int groups, bool across_samples, float epsilon)
  output: (Tensor out, Tensor statistics)
  doc: |
    Computes the first result of `_standardise_groups` with hand-written kernels.

    A group's statistics are its mean as a sum of two terms, `rsqrt(variance + epsilon)`, and the variance.
  infer: normalized(x, weight, bias, groups, across_samples)
  kernel: normalize_groups
  backward: none
  dtypes: {default: 'float16, bfloat16, float32', weight: floats, bias: floats}
  amp: keep
  called_from: composites
  reference: norms.with_statistics(x, weight, bias, groups, across_samples, epsilon)
  samples:
    - {x: [2, 4, 9], weight: [4], bias: [4], groups: 2, across_samples: false, epsilon: 0.5}
    - {x: [2, 2, 9], weight: [2], bias: null, groups: 2, across_samples: true, epsilon: 0.5}
    - {x: [2, 9, 1], weight: null, bias: [9], groups: 1, across_samples: false, epsilon: 0.5}

- op: _normalize_groups_backward
  args: (Tensor gradient, Tensor x, Tensor? weight, Tensor statistics, int groups, bool across_samples)
  output: (Tensor for_x, Tensor for_weight, Tensor for_bias)
  doc: Computes the gradients of `_normalize_groups`, from that of its result and from its statistics.
  infer: normalization_gradients(gradient, x, weight, statistics, groups, across_samples)
  kernel: normalize_groups_backward
  backward: none
  dtypes: {default: 'float16, bfloat16, float32', weight: floats}
  amp: keep
  called_from: composites
  reference: norms.gradients(gradient, x, weight, statistics, groups, across_samples)
  samples:
    - {gradient: [2, 4, 9], x: [2, 4, 9], weight: [4], statistics: [4, 4], groups: 2, across_samples: false}
    - {gradient: [2, 2, 9], x: [2, 2, 9], weight: null, statistics: [2, 4], groups: 2, across_samples: true}
    - {gradient: [2, 9, 1], x: [2, 9, 1], weight: [9], statistics: [2, 4], groups: 1, across_samples: false}

- helper: _as_planes
  args: (Tensor x, str data_format)
  doc: Views `x` as [samples, channels, positions], with no copy in either layout.
  body: |
    first = moveaxis(x, -1, 1) if channels_last(data_format) else x
    flatten(first, 2) if ndim(x) > 2 else unsqueeze(first, 2)

- helper: _from_planes
  args: (Tensor planes, Tensor x, str data_format)
  doc: Undoes `_as_planes`.
  body: reshape(moveaxis(planes, 1, -1) if channels_last(data_format) else planes, shape(x))

- helper: _normalize_planes
  args: (x, data_format, weight, bias, groups, across_samples, epsilon)
  doc: Calls `_normalize_channels` on a tensor in either layout.
  body: |
    y, mean, variance = _normalize_channels(_as_planes(x, data_format), weight, bias, groups, across_samples, epsilon)
    _from_planes(y, x, data_format), mean, variance

- helper: _has_planes
  args: (Tensor x, str data_format)
  doc: Whether `x` may suit the kernels. The CPU's need the channels first, and a size that repays the choice.
  body: numel(x) > 0 if is_cuda(x) else ndim(x) > 2 and numel(x) >= 4096 and not channels_last(data_format)

- helper: _channel_affine
  args: (Tensor x, Tensor? weight, Tensor? bias, str data_format)
  doc: Gives a weight and a bias that broadcast against `x`, and promote it to at least float32.
  body: |
    (ones([1], compute_dtype(x)) if weight is None else _per_channel(weight, x, data_format),
     zeros([1], compute_dtype(x)) if bias is None else _per_channel(bias, x, data_format))

- op: _copy_pair
  args: (Tensor first, Tensor second, Tensor new_first, Tensor new_second)
  output: (Tensor first_out, Tensor second_out)
  doc: Overwrites two tensors in one in-place op, so that neither changes if either write is refused.
  elementwise: new_first, new_second
  backward: none
  inplace: [first, second]
  amp: keep

- op: _update_running_stats
  args: (Tensor old_mean, Tensor old_variance, Tensor mean, Tensor variance, float momentum)
  output: (Tensor new_mean, Tensor new_variance)
  doc: |
    Computes `momentum * old + (1 - momentum) * new` for a batch norm's running mean and variance.

    A channel whose batch variance is not finite keeps its old statistics.
  elementwise: |
    usable = isfinite(variance)
    (where(usable, lerp(mean, old_mean, momentum), old_mean),
     where(usable, lerp(variance, old_variance, momentum), old_variance))
  backward: none
  reference: |
    np.broadcast_arrays(momentum * old_mean + (1 - momentum) * mean, momentum * old_variance + (1 - momentum) * variance)
  samples: {momentum: 0.75}

- op: _batch_norm_infer
  args: (Tensor x, Tensor centre, Tensor factor, Tensor bias)
  doc: Implements `batch_norm` with known statistics, where `factor = weight / sqrt(variance + epsilon)`.
  elementwise: (x - centre) * factor + bias

- op: _scale_channels
  args: (Tensor x, Tensor centre, Tensor factor, Tensor bias)
  doc: Computes `_batch_norm_infer` for [samples, channels, positions] on a GPU, in the dtype of `x`.
  infer: scaled_channels(x, centre, factor, bias)
  kernel: scale_channels
  devices: [cuda]
  backward:
    x: _scale_channels(grad, zeros_like(factor), factor, zeros_like(factor))
    centre: -_sum(_widen(grad), [0, 2]) * factor
    factor: _sum(grad * (x - unsqueeze(_widen(centre), 1)), [0, 2])
    bias: _sum(_widen(grad), [0, 2])
  dtypes: float16, bfloat16, float32
  amp: keep
  reference: (x - centre[:, None]) * factor[:, None] + bias[:, None]
  samples: {x: [2, 3, 9], centre: [3], factor: [3], bias: [3]}

- helper: _needs_scale_channels
  args: (Tensor x, Tensor centre, Tensor factor, Tensor bias)
  doc: Whether the fused formula would give float32 on a GPU, only for that to be cast to half precision.
  body: |
    (is_cuda(x) and dtype(x) in ("float16", "bfloat16")
     and dtype(centre) == dtype(factor) == dtype(bias) == "float32")

- helper: _scale_planes
  args: (x, data_format, centre, factor, bias)
  doc: Calls `_scale_channels` on a tensor in either layout. The bias may be one value for all channels.
  body: |
    each = expand(flatten(bias), [numel(centre)])
    _from_planes(_scale_channels(_as_planes(x, data_format), flatten(centre), flatten(factor), each), x, data_format)

- op: _batch_norm_infer_clipped
  args: (Tensor x, Tensor centre, Tensor factor, Tensor bias, float upper)
  doc: Computes `_batch_norm_infer`, and clips it to the range from 0 to `upper`.
  elementwise: minimum(maximum(_batch_norm_infer(x, centre, factor, bias), 0), upper)
  backward: none
  samples: {upper: 0.5}

- op: _batch_norm_clipped
  args: >-
    (Tensor x, Tensor running_mean, Tensor running_var, Tensor? weight, Tensor? bias, float epsilon,
    str data_format, float upper)
  doc: Computes `batch_norm` in evaluation and then `relu` or `relu6`, for a program that records no history.
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
    centre = _per_channel(running_mean, x, data_format)
    spread = _per_channel(running_var, x, data_format)
    scale, shift = _channel_affine(x, weight, bias, data_format)
    factor = _inverse_std(spread, epsilon) * scale
    if _needs_scale_channels(x, centre, factor, shift):
        return clip(_scale_planes(x, data_format, centre, factor, shift), 0, upper)
    _as_dtype(_batch_norm_infer_clipped(_promotable(x), centre, factor, shift, upper), dtype(x))
  backward: none
  amp: keep
  reference: np.clip(norms.batch_norm(x, (running_mean, running_var), weight, bias, epsilon, data_format), 0, upper)
  samples:
    - {x: [2, 2, 3], running_mean: [2], running_var: {shape: [2], range: [1, 2]}, weight: [2], bias: [2],
       epsilon: 0.5, data_format: NCL, upper: 0.5}

- op: batch_norm
  args: >-
    (Tensor x, Tensor running_mean, Tensor running_var, Tensor? weight = None, Tensor? bias = None,
    bool training = False, float momentum = 0.9, float epsilon = 1e-5, str data_format = "NCHW",
    bool? use_global_stats = None)
  doc: |
    Applies batch normalization: `(x - mean) / sqrt(variance + epsilon) * weight + bias`.

    In training, each channel uses its mean and biased variance over the batch and the spatial
    axes, and the running statistics are updated in place as
    `running = momentum * running + (1 - momentum) * batch`. Otherwise it uses the running
    statistics.

    In training, a batch with only one value for each channel gives the bias, and a channel
    whose variance is not finite gives NaN. Neither changes the running statistics.
  doc_like: layer_norm
  params:
    x: The input, with shape [N, C, ...], or with the channels last if `data_format` says so.
    running_mean: The running mean, with shape [C].
    running_var: The running variance, with shape [C]. It is biased, unlike PyTorch's.
    weight: The scale of each channel, with shape [C].
    bias: The shift of each channel, with shape [C].
    training: Whether to use the batch's statistics and update the running ones.
    momentum: The share of the old value in each update. PyTorch's `momentum` is 1 minus this.
    data_format: >-
      Where the channels are. A layout such as `"NCHW"` has them on axis 1, and one such as `"NHWC"` on the
      last axis.
    use_global_stats: >-
      If given, it overrides `training`. True uses the running statistics, and false the batch's.
  example: {x: [[1, 10], [2, 30], [6, 80]], running_mean: [0, 0], running_var: [1, 1], training: true}
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
    centre = _per_channel(running_mean, x, data_format)
    spread = _per_channel(running_var, x, data_format)
    scale, shift = _channel_affine(x, weight, bias, data_format)
    learns = training if use_global_stats is None else not use_global_stats
    if not learns or numel(x) == 0:
        # The graph gets a copy of the mean, which a later call in training moves.
        kept, factor = assign(centre), _inverse_std(spread, epsilon) * scale
        if _needs_scale_channels(x, kept, factor, shift):
            return _scale_planes(x, data_format, kept, factor, shift)
        return _as_dtype(_batch_norm_infer(_promotable(x), kept, factor, shift), dtype(x))
    assert 0 <= momentum <= 1, "momentum must be from 0 to 1"
    channel_axis = ndim(x) - 1 if channels_last(data_format) else 1
    axes = [i for i in range(ndim(x)) if i != channel_axis]
    if _has_planes(x, data_format):
        y, mean, variance = _normalize_planes(x, data_format, weight, bias, numel(centre), True, epsilon)
        centre, spread = centre if mean is None else mean, spread if variance is None else variance
    else:
        y, centre, spread = _standardise(_promotable(x), scale, shift, axes, epsilon)
    old_mean, old_var = detach(running_mean), detach(running_var)
    new_mean, new_var = _update_running_stats(
        _widen(old_mean), _widen(old_var), flatten(detach(centre)), flatten(detach(spread)),
        momentum if numel(x) > numel(centre) else 1.0)  # One value says nothing of the variance.
    _copy_pair_(old_mean, old_var, _as_dtype(new_mean, dtype(old_mean)), _as_dtype(new_var, dtype(old_var)))
    _as_dtype(y, dtype(x))
  amp: keep
  python: [functional]
  unlike_pytorch: >-
    momentum here is 1 minus PyTorch's, and eps is called epsilon
  reference: |
    del momentum  # It changes only the running statistics.
    uses_batch = training if use_global_stats is None else not use_global_stats
    statistics = None if uses_batch else (running_mean, running_var)
    norms.batch_norm(x, statistics, weight, bias, epsilon, data_format)
  samples:
    - {x: [2, 2, 3], running_mean: [2], running_var: {shape: [2], range: [1, 2]}, weight: [2], bias: [2]}
    - {x: [2, 2, 3], running_mean: [2], running_var: [2], weight: [2], bias: [2], training: true, momentum: 1}
    - {x: [2, 3, 2], running_mean: [2], running_var: [2], training: true, momentum: 1, data_format: NLC}

- op: instance_norm
  args: >-
    (Tensor x, Tensor? running_mean = None, Tensor? running_var = None, Tensor? weight = None,
    Tensor? bias = None, bool use_input_stats = True, float momentum = 0.9, float eps = 1e-5, str
    data_format = "NCHW")
  doc: |
    Applies instance normalization: `(x - mean) / sqrt(variance + eps) * weight + bias`.

    Each channel of each sample uses its own mean and biased variance over the spatial axes.
  doc_like: batch_norm
  params:
    x: >-
      The input, with shape [N, C, ...] and at least one spatial axis, or with the channels last if
      `data_format` says so.
    running_mean: Not supported. It must be `None`.
    running_var: Not supported. It must be `None`.
    use_input_stats: It must be true, since running statistics are not supported.
    momentum: Ignored, since it only applies to running statistics.
    eps: A small number that is added to the variance, to avoid division by zero.
  example: {x: [[[1, 2, 6], [10, 20, 60]]]}
  composite: |
    assert running_mean is None and running_var is None and use_input_stats, (
        "running statistics are not offered")
    assert ndim(x) >= 3, "needs a batch axis, channels and a spatial axis"
    assert eps >= 0, "epsilon must not be negative"
    first = 1 if channels_last(data_format) else 2
    scale, shift = _channel_affine(x, weight, bias, data_format)
    if _has_planes(x, data_format):
        y, _, _ = _normalize_planes(x, data_format, weight, bias, shape(x)[-1 if first == 1 else 1], False, eps)
        return y
    y, _, _ = _standardise(_promotable(x), scale, shift, [first + i for i in range(ndim(x) - 2)], eps)
    _as_dtype(y, dtype(x))
  amp: keep
  python: [functional]
  reference: |
    assert running_mean is None and running_var is None and use_input_stats
    del momentum  # It belongs to the running statistics.
    norms.group_norm(x, None, weight, bias, eps, data_format)
  samples: {x: [2, 2, 4], weight: [2], bias: [2], eps: 0.25}

- op: group_norm
  args: >-
    (Tensor x, int num_groups, float epsilon = 1e-5, Tensor? weight = None, Tensor? bias = None, str
    data_format = "NCHW")
  doc: |
    Applies group normalization: `(x - mean) / sqrt(variance + epsilon) * weight + bias`.

    The channels of each sample are split into groups. Each group uses its own mean and biased
    variance over its channels and the spatial axes.
  doc_like: batch_norm
  params:
    num_groups: The number of groups, which must divide C.
  example: {x: [[1, 2, 6, 10, 20, 60]], num_groups: 2}
  composite: |
    assert ndim(x) >= 2, "needs a batch axis and an axis of channels"
    assert epsilon >= 0, "epsilon must not be negative"
    samples = _channels_first(_promotable(x), data_format, ndim(x) - 2)
    assert num_groups > 0 and shape(samples)[1] % num_groups == 0, "num_groups must divide the channels"
    split = [num_groups, shape(samples)[1] // num_groups]
    scale, shift = _channel_affine(samples, weight, bias, "NC")
    if _has_planes(x, data_format):
        y, _, _ = _normalize_planes(x, data_format, weight, bias, num_groups, False, epsilon)
        return y
    y, _, _ = _standardise(
        unflatten(samples, 1, split), scale if weight is None else unflatten(scale, 1, split),
        shift if bias is None else unflatten(shift, 1, split), [i + 2 for i in range(ndim(x) - 1)], epsilon)
    _restore_format(_as_dtype(flatten(y, 1, 2), dtype(x)), data_format)
  amp: keep
  python: [functional]
  reference: norms.group_norm(x, num_groups, weight, bias, epsilon, data_format)
  samples:
    - {x: [2, 4, 2], num_groups: 2, weight: [4], bias: [4], epsilon: 0.25}
    - {x: [1, 2, 4], num_groups: 2, data_format: NLC}

- op: _cosine_similarity
  args: (Tensor x, Tensor y, int axis, float epsilon)
  doc: |
    Implements `cosine_similarity`. It divides each row by its largest magnitude, so no square
    overflows.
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
  reference: norms.cosine(x, y, axis, epsilon, keepdim=True)
  samples:
    - {axis: 1, epsilon: 1e-8}
    - {axis: 0, epsilon: 100}

- op: cosine_similarity
  args: (Tensor x1, Tensor x2, int axis = 1, float eps = 1e-8)
  doc: |
    Computes the cosine similarity of vectors along an axis.

    It is `sum(x1 * x2) / max(norm(x1) * norm(x2), eps)`.
  params:
    x1: The first vectors.
    x2: The second vectors. They and `x1` broadcast together.
    axis: The axis along which the vectors lie.
    eps: The smallest divisor, which avoids division by zero.
  returns: A tensor of values from -1 to 1, with the broadcast shape without `axis`.
  example: {x1: [[1, 0], [1, 0]], x2: [[1, 1], [-2, 0]]}
  composite: |
    assert eps >= 0, "eps must not be negative"
    _as_dtype(squeeze(_cosine_similarity(_widen(x1), _widen(x2), axis, eps), axis), dtype(x1))
  amp: fp32
  python: [functional]
  reference: norms.cosine(x1, x2, axis, eps)
  samples:
    - {}
    - {x2: [2, 1], axis: 0}

- op: pairwise_distance
  args: (Tensor x, Tensor y, float p = 2.0, float epsilon = 1e-6, bool keepdim = False)
  doc: Computes the distance between corresponding rows, `norm(x - y + epsilon, p, axis=-1)`.
  params:
    x: The first vectors, with shape [..., D].
    y: The second vectors. They and `x` broadcast together.
    p: The order of the norm, which is positive or `inf`.
    epsilon: A small number that is added to each difference.
    keepdim: Whether the last axis stays in the result, with size 1.
  returns: A tensor with the broadcast shape without the last axis, unless `keepdim` is true.
  example: {x: [[0, 0], [1, 1]], y: [[3, 4], [2, 2]]}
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
  doc: Draws a tensor of bools, each of which is true with the given probability.
  infer: created(shape, "bool")
  kernel: bernoulli_mask
  devices: portable
  reference: none

- op: _apply_dropout_mask
  args: (Tensor x, Tensor kept, float factor, float dropped = 0.0, float shift = 0.0)
  doc: Takes `x * factor` where `kept` is true and `dropped` elsewhere, and subtracts `shift`.
  elementwise: where(kept, x * factor, dropped) - shift
  reference: np.where(kept, x * factor, dropped) - shift

- op: dropout
  args: >-
    (Tensor x, float p = 0.5, int[]? axis = None, bool training = True, bool inplace = False, str
    mode = "upscale_in_train")
  doc: Sets random elements to zero in training, and scales the rest by `1 / (1 - p)`.
  params:
    p: The probability that an element is dropped, from 0 to 1.
    axis: >-
      The axes along which the mask varies. Elements that differ only on the other axes are dropped together.
      By default, each element is drawn separately.
    training: Whether to drop elements. If false, the op returns `x` itself in the default mode.
    inplace: Whether to write the result into `x`.
    mode: >-
      `"upscale_in_train"` scales as described. `"downscale_in_infer"` does not scale in training, and
      multiplies by `1 - p` outside it.
  returns: A tensor with the shape and dtype of `x`.
  example: |
    >>> x = gs.ones([1000])
    >>> F.dropout(x, p=0.5).unique().tolist()
    [0.0, 2.0]
    >>> F.dropout(x, p=0.5, training=False).unique().tolist()
    [1.0]
  composite: |
    assert 0 <= p <= 1, "p must be from 0 to 1"
    assert mode in ("upscale_in_train", "downscale_in_infer"), (
        "mode must be 'upscale_in_train' or 'downscale_in_infer'")
    upscales = mode == "upscale_in_train"
    if p == 0 or (upscales and not training):
        return x
    if training:
        kept = _bernoulli_mask(shape(x) if axis is None else sizes_on(x, axis), 1 - p)
        y = _apply_dropout_mask(x, kept, 1 / (1 - p) if upscales and p < 1 else 1.0)
    else:
        y = x * (1 - p)
    copy_(x, y) if inplace else y
  python: [functional]
  reference: none
  samples:
    - {x: [3, 4], p: 0.25}
    - {x: [3, 4], axis: 1}
    - {training: false, mode: downscale_in_infer}

- op: dropout2d
  args: (Tensor x, float p = 0.5, bool training = True, str data_format = "NCHW")
  doc: |
    Sets random whole channels of images to zero in training.

    The other channels are scaled by `1 / (1 - p)`.
  doc_like: [dropout, conv2d]
  params:
    p: The probability that a channel of a sample is dropped, from 0 to 1.
    training: Whether to drop channels. If false, the values stay as they are.
  example: |
    >>> y = F.dropout2d(gs.ones([1, 100, 2, 2]), p=0.5)
    >>> y.sum(axis=[2, 3]).unique().tolist()  # A channel is all 0 or all 2.
    [0.0, 8.0]
  composite: _restore_format(dropout(_channels_first(x, data_format, 2), p, [0, 1], training), data_format)
  python: [functional]
  reference: none
  samples: {x: [2, 3, 1, 2]}

- op: dropout3d
  args: (Tensor x, float p = 0.5, bool training = True, str data_format = "NCDHW")
  doc: |
    Sets random whole channels of volumes to zero in training.

    The other channels are scaled by `1 / (1 - p)`.
  doc_like: [conv3d, dropout2d]
  returns: A tensor with the shape and dtype of `x`.
  example: |
    >>> y = F.dropout3d(gs.ones([1, 100, 2, 2, 2]), p=0.5)
    >>> y.sum(axis=[2, 3, 4]).unique().tolist()  # A channel is all 0 or all 2.
    [0.0, 16.0]
  composite: _restore_format(dropout(_channels_first(x, data_format, 3), p, [0, 1], training), data_format)
  python: [functional]
  reference: none
  samples: {x: [2, 3, 1, 1, 2]}

- op: alpha_dropout
  args: (Tensor x, float p = 0.5, bool training = True)
  doc: |
    Applies the dropout for `selu` networks, which preserves a mean of 0 and a variance of 1.

    Dropped elements are set to the lower limit of `selu`, about -1.758. An affine map of all
    elements then restores the mean and the variance.
  doc_like: dropout
  params:
    training: Whether to drop elements. If false, the op returns `x` itself.
  example: |
    >>> y = F.alpha_dropout(gs.randn([10000]), p=0.2)
    >>> abs(y.mean().item()) < 0.1, abs(y.std().item() - 1) < 0.1
    (True, True)
  composite: |
    assert 0 <= p <= 1, "p must be from 0 to 1"
    if p == 0 or not training:
        return x
    limit = -1.7580993408473766
    factor = ((1 - p) * (1 + p * limit * limit)) ** -0.5 if p < 1 else 0.0
    kept = _bernoulli_mask(shape(x), 1 - p)
    _as_dtype(_apply_dropout_mask(x, kept, factor, factor * limit, factor * limit * p), dtype(x))
  python: [functional]
  reference: none
  samples: {x: [3, 4]}

- op: _attention_weights
  args: (Tensor scores, Tensor bias, float scale)
  doc: Computes `softmax(scores * scale + bias)`. A bias of `-inf` masks a score, and a masked row gives 0.
  rowwise: |
    z = where(bias == -inf, -inf, scores * scale + bias)
    peak = row_max(z)
    terms = exp(z - where(peak == -inf, 0, peak))
    total = row_sum(terms)
    terms * (1 / where(total == 0, 1, total))
  backward:
    scores, bias: |
      shared = out * (grad - row_sum(grad * out))
      shared * scale, shared
  amp: fp32
  called_from: python
  reference: attention.weights(scores * scale + bias)

- helper: _regrouped
  args: (Tensor x, int[] rows)
  doc: Gives all axes of `x` but the last the sizes `rows`.
  body: reshape(x, rows + shape(x)[-1:]) if numel(x) > 0 else zeros(rows + shape(x)[-1:], dtype(x)) + _sum(x)

- op: _wide_scores
  args: (Tensor query, Tensor key)
  doc: |
    Computes `query @ key.T` in the compute dtype, for matrices or batches of them.

    On a GPU, factors in half precision stay so in both directions, which keeps them on the tensor cores.
  composite: _matmul(query, key, zeros([], compute_dtype(query)), False, True)
  backward:
    query, key: |
      narrow = _as_dtype(grad, dtype(query))
      _matmul(narrow, key), _matmul(narrow, query, None, True)
  dtypes: float16, bfloat16, float32, float64
  amp: keep
  reference: query @ np.swapaxes(key, -1, -2) if min(query.ndim, key.ndim) > 1 else None
  samples: {query: [2, 3], key: [4, 3]}

- op: _attention_block
  args: >-
    (Tensor query, Tensor key, Tensor value, Tensor? mask, float dropout_p, int? diagonal, float
    scale)
  doc: Computes attention for one block of queries. Query `i` attends to no key beyond `i + diagonal`.
  composite: |
    # The heads of a group share their keys, so their queries are rows of one product.
    is_grouped = ndim(query) == ndim(key) == 4 and shape(query)[1] > shape(key)[1] > 0
    rows = shape(query)[:-1]
    if is_grouped:
        query = unflatten(query, 1, [shape(key)[1], rows[1] // shape(key)[1]]).flatten(2, 3)
    is_wide = dtype(query) == compute_dtype(query)
    products = _matmul(query, key, None, False, True) if is_wide else _wide_scores(query, key)
    scores = products if not is_grouped else _regrouped(products, rows)
    if mask is None:
        bias = zeros([], dtype(scores))
    elif is_float(mask):
        bias = _as_dtype(mask, dtype(scores))
    else:
        bias = where(mask, zeros([], dtype(scores)), -inf)
    if diagonal is not None:
        bias = where(_above_diagonal(scores, diagonal), -inf, bias)
    weights = dropout(_attention_weights(scores, bias, scale), dropout_p)
    if not is_wide:
        weights = _as_dtype(weights, dtype(query))
    if not is_grouped:
        return _matmul(weights, value)
    _regrouped(_matmul(_regrouped(weights, shape(products)[:-1]), value), rows)
  dtypes: {default: 'bfloat16, float16, float32, float64', mask: 'bool, floats'}
  called_from: composites
  reference: |
    if query.ndim == key.ndim == value.ndim == 4 and query.shape[1] > key.shape[1] > 0:
        key, value = (np.repeat(each, query.shape[1] // key.shape[1], 1) for each in (key, value))
    None if dropout_p else attention.attend(query, key, value, mask, diagonal, scale)
  samples: {query: [2, 2], key: [3, 2], value: [3, 1], mask: [2, 3], dropout_p: 0, diagonal: 1}

- op: _attention
  args: (Tensor query, Tensor key, Tensor value, Tensor? mask, float dropout_p, bool causal, float scale)
  doc: Computes attention over [batch, length, heads, depth], and gives it in the dtype of `query`.
  composite: builtin
  dtypes: {mask: 'bool, floats'}
  reference: |
    if dropout_p or not (query.ndim == key.ndim == 4 and key.shape[:-1] == value.shape[:-1]):
        return None
    attention.by_position(query, key, value, mask, causal, scale)
  samples:
    - {query: [1, 2, 1, 2], key: [1, 2, 1, 2], value: [1, 2, 1, 1], mask: null, dropout_p: 0}
    - {query: [1, 8, 2, 1], key: [1, 2, 1, 1], value: [1, 2, 1, 2], mask: null, dropout_p: 0, causal: true}

- op: _flash_attention
  args: (Tensor query, Tensor key, Tensor value, Tensor? bias, bool causal, float scale)
  output: (Tensor out, Tensor statistics)
  doc: |
    Computes attention over [batch, length, heads, depth] in one kernel.

    For each query, `statistics` has the shift that its softmax subtracted and the inverse of its sum.
  infer: attended(query, key, value, bias)
  kernel: flash_attention
  devices: [cpu]
  backward: none
  amp: keep
  called_from: composites
  reference: attention.with_statistics(query, key, value, bias, causal, scale)
  samples: {query: [2, 3, 2, 2], key: [2, 4, 1, 2], value: [2, 4, 1, 3], bias: [3, 4], causal: true, scale: 0.5}

- op: _flash_attention_backward
  args: >-
    (Tensor gradient, Tensor query, Tensor key, Tensor value, Tensor? bias, Tensor attended, Tensor
    statistics, bool causal, float scale)
  output: (Tensor for_query, Tensor for_key, Tensor for_value)
  doc: Computes the gradients of `_flash_attention`, from that of its result and from both of its results.
  infer: attention_gradients(gradient, query, key, value, bias, attended, statistics)
  kernel: flash_attention_backward
  devices: [cpu]
  backward: none
  amp: keep
  called_from: composites
  reference: attention.gradients(gradient, query, key, value, bias, attended, statistics, causal, scale)
  samples:
    {gradient: [1, 3, 2, 1], query: [1, 3, 2, 2], key: [1, 2, 1, 2], value: [1, 2, 1, 1], bias: [3, 2],
     attended: [1, 3, 2, 1], statistics: [1, 2, 2, 3], causal: true, scale: 0.5}

- op: _gemm_attention
  args: (Tensor query, Tensor key, Tensor value, Tensor? mask, float dropout_p, bool causal, float scale)
  doc: Computes attention over [batch, length, heads, depth] on a GPU, with products in the inputs' dtype.
  infer: attended_in_dtype(query, key, value, mask, dropout_p)
  kernel: gemm_attention
  rounds_midway: true
  devices: [cuda]
  backward: none
  dtypes: {default: 'bfloat16, float16, float32, float64', mask: 'bool, floats'}
  amp: keep
  called_from: composites
  reference: None if dropout_p else attention.by_position(query, key, value, mask, causal, scale)
  samples:
    {query: [2, 3, 2, 2], key: [2, 4, 1, 2], value: [2, 4, 1, 3], mask: [3, 4], dropout_p: 0, causal: true, scale: 0.5}

- op: _gemm_attention_backward
  args: >-
    (Tensor gradient, Tensor query, Tensor key, Tensor value, Tensor? mask, float dropout_p, bool causal,
    float scale)
  output: (Tensor for_query, Tensor for_key, Tensor for_value)
  doc: Computes the gradients of `_gemm_attention`. With dropout, it must draw the same random numbers.
  infer: attention_gradients_in_dtype(gradient, query, key, value, mask, dropout_p)
  kernel: gemm_attention_backward
  rounds_midway: true
  devices: [cuda]
  backward: none
  dtypes: {default: 'bfloat16, float16, float32, float64', mask: 'bool, floats'}
  amp: keep
  called_from: composites
  reference: |
    forward = attention.with_statistics(query, key, value, mask, causal, scale)
    None if dropout_p else attention.gradients(gradient, query, key, value, mask, *forward, causal, scale)
  samples:
    {gradient: [1, 3, 2, 1], query: [1, 3, 2, 2], key: [1, 2, 1, 2], value: [1, 2, 1, 1], mask: [3, 2],
     dropout_p: 0, causal: true, scale: 0.5}

- op: scaled_dot_product_attention
  args: >-
    (Tensor query, Tensor key, Tensor value, Tensor? attn_mask = None, float dropout_p = 0.0, bool
    is_causal = False, bool training = True, str? backend = None, float? scale = None, bool
    enable_gqa = True)
  doc: |
    Computes attention, `softmax(query @ key.T * scale + attn_mask) @ value`, for each head.

    The length comes before the heads in the shapes, unlike in PyTorch. The op works on blocks
    of queries, so its memory is linear in the lengths. A query whose keys are all masked gives
    zeros.
  params:
    query: The queries, with shape [batch, queries, heads, depth].
    key: The keys, with shape [batch, keys, key_heads, depth].
    value: The values, with shape [batch, keys, key_heads, value_depth].
    attn_mask: >-
      A mask that broadcasts to [batch, heads, queries, keys]. A float mask is added to the scores. A bool
      mask is true where a query may attend to a key.
    dropout_p: The probability of dropping each attention weight in training.
    is_causal: >-
      Whether query `i` attends only to keys 0 to `i`. It applies on top of `attn_mask`. With a cache of
      earlier keys the positions are offset, so use a mask instead.
    training: Whether to apply dropout.
    backend: Ignored. There is one implementation.
    scale: The factor of the scores. The default is `1 / sqrt(depth)`.
    enable_gqa: >-
      Whether to allow grouped-query attention, in which `key_heads` is a divisor of `heads`, and consecutive
      query heads share one key head.
  returns: A tensor with shape [batch, queries, heads, value_depth].
  example: |
    >>> query = key = gs.ones([1, 3, 1, 4])  # Equal scores, so attention takes a mean.
    >>> value = gs.to_tensor([2.0, 4.0, 12.0]).reshape([1, 3, 1, 1])
    >>> out = F.scaled_dot_product_attention(query, key, value, is_causal=True)
    >>> print(out.flatten().numpy().round(4))
    [2. 3. 6.]
  composite: |
    assert ndim(query) == ndim(key) == ndim(value) == 4, "needs [batch, length, heads, depth]"
    q = shape(query)
    k = shape(key)
    assert q[0] == k[0] and q[3] == k[3] and k[:3] == shape(value)[:3], (
        "the batch, the depth, and the length and heads of the keys and values must agree")
    assert enable_gqa or q[2] == k[2], "without enable_gqa the heads must agree"
    assert 0 <= dropout_p <= 1, "dropout_p must be from 0 to 1"
    scores = [q[0], q[2], q[1], k[1]]
    assert attn_mask is None or ndim(attn_mask) <= 4, "the mask has at most four axes"
    mask = None if attn_mask is None else unsqueeze(attn_mask, [i for i in range(4 - ndim(attn_mask))])
    assert mask is None or shape(expand(detach(mask), scores)) == scores, (
        "the mask must broadcast to the scores")
    assert k[2] > 0 and q[2] % k[2] == 0 and q[2] > 0, "the heads of the keys must divide those of the queries"
    _attention(query, key, value, mask, dropout_p if training else 0.0, is_causal,
               scale if scale is not None else q[3] ** -0.5 if q[3] > 0 else 1.0)
  dtypes: {attn_mask: 'bool, floats'}
  amp: low
  python: [functional]
  reference: |
    assert enable_gqa or key.shape[2] == query.shape[2]
    del backend  # It has no effect.
    scale = query.shape[3] ** -0.5 if scale is None else scale
    out = attention.by_position(query, key, value, attn_mask, is_causal, scale)
    None if training and dropout_p else out
  samples:
    - {query: [1, 2, 2, 2], key: [1, 3, 1, 2], value: [1, 3, 1, 1], is_causal: true}
    - {query: [2, 2, 1, 1], key: [2, 2, 1, 1], value: [2, 2, 1, 2], attn_mask: [2, 1, 1, 2], scale: 0.5}
    - {query: [1, 2, 1, 2], key: [1, 2, 1, 2], value: [1, 2, 1, 2],
       attn_mask: {shape: [2, 2], values: [1, 1, 0, 0], dtype: bool}}

- helper: _rotated
  args: (pair, cos, sin)
  body: '[pair[0] * cos - pair[1] * sin, pair[1] * cos + pair[0] * sin]'

- op: _rotate_halves
  args: (Tensor x, Tensor cos, Tensor sin)
  doc: Implements `rotary_embedding` for pairs that have one channel in each half.
  shapes: {x: ... (2 h), cos: ... h, sin: ... h, out: ... (2 h)}
  elementwise: _rotated(x, cos, sin)
  dtypes: {default: floats, out: x}
  reference: attention.rotate(x, cos, sin, interleaved=False)
  samples: {x: [2, 3, 4], cos: [3, 2], sin: [3, 2]}

- op: _rotate_neighbours
  args: (Tensor x, Tensor cos, Tensor sin)
  doc: Implements `rotary_embedding` for pairs of adjacent channels.
  shapes: {x: ... (h 2), cos: ... h, sin: ... h, out: ... (h 2)}
  elementwise: _rotated(x, cos, sin)
  dtypes: {default: floats, out: x}
  reference: attention.rotate(x, cos, sin, interleaved=True)
  samples: {x: [2, 3, 4], cos: [3, 2], sin: [3, 2]}

- op: rotary_embedding
  args: >-
    (Tensor x, Tensor cos, Tensor sin, Tensor? position_ids = None, bool interleaved = False, int axis
    = 1)
  doc: |
    Applies the rotary position embedding (RoPE), which rotates pairs of channels by an angle each.

    A pair `(a, b)` becomes `(a * cos - b * sin, b * cos + a * sin)`. All heads share the angles.
  params:
    x: The queries or keys, with shape [batch, length, heads, depth] or as `axis` says. The depth is even.
    cos: >-
      The cosines of the angles, with shape [length, depth / 2] or [batch, length, depth / 2]. With
      `position_ids`, the table has one row for each position.
    sin: The sines, with the shape of `cos`.
    position_ids: The row of the tables for each token, with shape [length] or [batch, length].
    interleaved: >-
      Whether channel `2 * i` pairs with `2 * i + 1`, as in GPT-J. By default channel `i` pairs with
      `i + depth / 2`, as in GPT-NeoX.
    axis: The axis of the length. Pass 2 for [batch, heads, length, depth].
  returns: A tensor with the shape and dtype of `x`. The tables may have a higher precision.
  example: {x: [[[1, 2, 3, 4], [1, 2, 3, 4]]], cos: [[1, 1], [0, 1]], sin: [[0, 0], [1, 0]]}
  composite: |
    time = axis_of(x, axis)
    assert time < ndim(x) - 1, "the last axis holds the channels, so `axis` must name an earlier one"
    assert shape(cos) == shape(sin) and ndim(cos) in (2, 3), "cos and sin need one shape, of 2 or 3 axes"
    assert 2 * row_length(cos) == row_length(x), (
        "the tables need one column for each pair of channels; cut off columns that repeat others")
    if position_ids is not None:
        assert ndim(cos) == 2 and ndim(position_ids) in (1, 2), (
            "position_ids, of 1 or 2 axes, choose rows from tables of 2 axes")
        cos, sin = embedding(position_ids, cos), embedding(position_ids, sin)
    assert shape(cos)[-2] == shape(x)[time], "needs one row of angles for each position along `axis`"
    batch = shape(cos)[0] if ndim(cos) == 3 else 1
    assert batch == 1 or (time > 0 and batch == shape(x)[0]), "the angles must have the batch size of x"
    sizes = [shape(x)[i] if i == time else batch if i == 0 else 1 for i in range(ndim(x) - 1)]
    cos, sin = reshape(cos, sizes + shape(cos)[-1:]), reshape(sin, sizes + shape(sin)[-1:])
    _rotate_neighbours(x, cos, sin) if interleaved else _rotate_halves(x, cos, sin)
  dtypes: {position_ids: integers}
  amp: keep
  python: [functional]
  arg_aliases: {cos: cos_cache, sin: sin_cache}
  reference: |
    tables = [each if position_ids is None else each[position_ids] for each in (cos, sin)]
    attention.rotate(x, *(attention.along_time(each, axis, x.ndim) for each in tables), interleaved)
  samples:
    - {x: [2, 3, 2, 4], cos: [3, 2], sin: [3, 2]}
    - {x: [2, 2, 3, 4], cos: [2, 3, 2], sin: [2, 3, 2], interleaved: true, axis: 2}
    - {x: [2, 2, 1, 2], cos: [3, 1], sin: [3, 1], position_ids: {shape: [2, 2], values: [2, 0, 1, 2]}}

# ---- Softmax and losses ---------------------------------------------------------------------------

- op: _softmax
  args: (Tensor x, int axis = -1)
  doc: Implements `softmax` without its `dtype` argument.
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
  doc: |
    Turns logits into probabilities along an axis: `exp(x) / sum(exp(x), axis)`.

    It subtracts the maximum first, so large logits do not overflow.
  params:
    x: The logits.
    axis: The axis along which the probabilities sum to 1.
    dtype: If given, `x` is cast to this dtype first, and the result has it.
  returns: A tensor with the shape of `x`.
  example: {x: [1, 2, 3]}
  composite: _softmax(x if dtype is None else _as_dtype(x, dtype), axis)
  inplace: x
  amp: fp32
  python: [top, functional, method]
  reference: |
    casts.in_dtype(dtype, lambda x: np.exp(x) / np.exp(x).sum(axis, keepdims=True), x)
  samples:
    - {}
    - {axis: 0, dtype: float64}

- op: _log_softmax
  args: (Tensor x, int axis = -1)
  doc: Implements `log_softmax` without its `dtype` argument.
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
  doc: Computes `log(softmax(x))` as `x - logsumexp(x)`, without overflow or underflow.
  doc_like: softmax
  example: {x: [1, 2, 3]}
  composite: _log_softmax(x if dtype is None else _as_dtype(x, dtype), axis)
  inplace: x
  amp: fp32
  python: [top, functional, method]
  reference: |
    casts.in_dtype(dtype, lambda x: x - np.log(np.exp(x).sum(axis, keepdims=True)), x)
  samples:
    - {}
    - {axis: 0, dtype: float64}

- op: logsumexp
  args: (Tensor x, int[]? axis = None, bool keepdim = False)
  doc: |
    Computes `log(sum(exp(x)))` over some axes, or over all, without overflow.

    If all the elements are `-inf`, the result is `-inf` and the gradient is 0.
  doc_like: sum
  example: {x: [[0, 0], [100, 100]], axis: 1}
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
  doc: Implements `logsumexp` with the reduced axes kept. Elements of `inf` share the gradient equally.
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
  doc: Picks the element of `x` at each class label along `axis`, and gives 0 for an ignored label.
  infer: picked(x, label, axis)
  kernel: gather_label
  backward:
    x: _scatter_label(grad, label, shape(x), axis, ignore_index)
  dtypes: {label: integers}
  reference: loss.at_label(x, label, axis, ignore_index)
  samples:
    - {x: [3, 4], label: {shape: [3, 1], values: [2, 1, 0]}, axis: 1, ignore_index: 1}
    - {x: [3, 2], label: {shape: [1, 2], values: [2, 1]}, axis: 0, ignore_index: -100}

- op: _scatter_label
  args: (Tensor values, Tensor label, int[] shape, int axis, int ignore_index)
  doc: Writes each value into zeros at its class label along `axis`. It is the gradient of `_gather_label`.
  infer: placed(values, label, shape, axis)
  kernel: scatter_label
  backward:
    values: _gather_label(grad, label, axis, ignore_index)
  dtypes: {label: integers}
  reference: |
    classes = shapes.on_axis(np.arange(shapes.listed(shape)[axis]), axis, label.ndim)
    np.where((label == classes) & (label != ignore_index), values, 0)
  samples:
    - {values: [3, 1], label: {shape: [3, 1], values: [2, 1, 0]}, shape: [3, 4], axis: 1, ignore_index: 1}
    - {values: [1, 2], label: {shape: [1, 2], values: [2, 1]}, shape: [3, 2], axis: 0, ignore_index: -100}

- op: _check_labels
  args: (Tensor label, int[] shape, int axis, int ignore_index)
  doc: Checks class labels for an input of `shape`, as `_gather_label` does, and tells which are not ignored.
  infer: label_mask(label, shape, axis)
  kernel: check_labels
  dtypes: integers
  reference: |
    assert np.all((label == ignore_index) | (0 <= label) & (label < shapes.listed(shape)[axis]))
    label != ignore_index
  samples: {label: {shape: [3, 1], values: [2, 1, 0]}, shape: [3, 4], axis: 1, ignore_index: 1}

- helper: _reduce_loss
  args: (Tensor losses, str reduction, Tensor? weights = None)
  doc: Applies a loss's `reduction`. With `weights`, a mean divides by their sum, and is 0 if that is 0.
  body: |
    assert reduction in ("mean", "sum", "none"), "reduction must be 'mean', 'sum' or 'none'"
    if reduction != "mean":
        return losses if reduction == "none" else _sum(losses)
    _mean(losses) if weights is None else _divide_or_zero(_sum(losses), _sum(weights))

- op: _divide_or_zero
  args: (Tensor total, Tensor count)
  doc: Computes `total / count`, and gives 0 where `count` is 0.
  elementwise: where(count == 0, 0, total / count)
  reference: np.where(count == 0, 0, np.divide(total, count))
  samples: {count: {range: [1, 3]}}

- helper: _check_loss_operand
  args: (Tensor x, Tensor other)
  doc: Casts `x` to its compute dtype, after checking that it or `other` has their broadcast shape.
  body: |
    if shape(x) != shape(other):
        a = [1 for _ in range(ndim(other) - ndim(x))] + shape(x)
        b = [1 for _ in range(ndim(x) - ndim(other))] + shape(other)
        x_grows = [n if m == 1 else m for m, n in zip(a, b)] != a
        other_grows = [m if n == 1 else n for m, n in zip(a, b)] != b
        assert not (x_grows and other_grows), (
            "broadcasting would pair every value with every other, as for [N, 1] and [N]; "
            "give the arguments one shape")
    _widen(x)

- op: mse_loss
  args: (Tensor input, Tensor label, str reduction = "mean")
  doc: Computes the mean squared error, whose terms are `(input - label) ** 2`.
  params:
    input: The predictions.
    label: >-
      The targets. Either argument may broadcast to the other's shape. Shapes such as [N, 1] and [N], which
      would broadcast to more than either, raise `ValueError`.
    reduction: '`"mean"` averages the losses, `"sum"` adds them up, and `"none"` returns them all.'
  returns: A 0-d tensor, or with `reduction="none"` the loss of each element.
  example: {input: [1, 2], label: [1, 5]}
  composite: |
    loss = _reduce_loss(square(_widen(input) - _check_loss_operand(label, input)), reduction)
    _as_dtype(loss, dtype(input)) if dtype(label) == dtype(input) or not is_float(label) else loss
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: loss.reduce(np.square(input - label), reduction)
  samples:
    - {}
    - {reduction: sum}
    - {reduction: none}

- op: l1_loss
  args: (Tensor input, Tensor label, str reduction = "mean")
  doc: Computes the mean absolute error, whose terms are `abs(input - label)`.
  doc_like: mse_loss
  example: {input: [1, 2], label: [1, 5]}
  composite: |
    loss = _reduce_loss(abs(_widen(input) - _check_loss_operand(label, input)), reduction)
    _as_dtype(loss, dtype(input)) if dtype(label) == dtype(input) or not is_float(label) else loss
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: loss.reduce(np.abs(input - label), reduction)
  samples:
    - {}
    - {reduction: sum}
    - {reduction: none}

- op: _safe_log
  args: (Tensor x)
  doc: Computes `log(x)`. Where `x` and the incoming gradient are both 0, the gradient is 0 and not NaN.
  elementwise: log(x)
  backward:
    x: where((x == 0) & (grad == 0), 0, grad / x)
  reference: np.log(x)
  samples: {x: {range: [0.5, 2]}}

- op: _multiply_no_nan
  args: (Tensor weight, Tensor x)
  doc: Computes `weight * x`, but gives 0 instead of NaN for a weight of 0 and an infinite `x`.
  elementwise: where((weight == 0) & isinf(x), 0, weight * x)
  reference: np.where((weight == 0) & np.isinf(x), 0, weight * x)

- helper: _class_weights
  args: (Tensor weight, int classes)
  body: |
    assert shape(weight) == [classes], "needs one weight for each class"
    _widen(weight)

- helper: _label_target
  args: (label, classes, smoothing)
  doc: Gives the smoothed one-hot distribution of a label, in a rowwise formula.
  body: |
    share = smoothing / row_length(classes)
    where(classes == label, 1 - smoothing + share, share)

- op: _cross_entropy
  args: (Tensor x, Tensor label, Tensor classes, int axis, float smoothing)
  doc: |
    Computes each row's cross-entropy from its logits, without storing the log-probabilities.

    `label` and `classes` come from `_class_numbers`. Comparing floats keeps this a plain rowwise kernel,
    which is faster here than the loop nest that `row_index` needs.
  rowwise: |
    shifted = x - detach(row_max(x))
    target = _label_target(label, classes, smoothing)
    row_sum(target) * log(row_sum(exp(shifted))) - row_sum(where(target == 0, 0, target * shifted))
  axis: axis
  backward:
    x: _cross_entropy_grad(x, label, classes, grad, axis, smoothing)
    label: none
    classes: none
  samples: {label: {shape: [2, 1], values: [2, 0]}, classes: {values: [0, 1, 2]}, axis: 1, smoothing: 0.25}

- op: _cross_entropy_grad
  args: (Tensor x, Tensor label, Tensor classes, Tensor slope, int axis, float smoothing)
  doc: Computes the gradient of `_cross_entropy`, times `slope`. A slope of 0 cancels a masked row's NaN.
  rowwise: |
    terms = exp(x - detach(row_max(x)))
    total, target = row_sum(terms), _label_target(label, classes, smoothing)
    where((slope == 0) & isnan(total), 0, slope * (terms * (row_sum(target) / total) - target))
  axis: axis
  backward:
    label: none
    classes: none
  samples: {label: {shape: [2, 1], values: [2, 0]}, classes: {values: [0, 1, 2]}, axis: 1, smoothing: 0.25}

- helper: _class_numbers
  args: (Tensor label, Tensor x, int count)
  doc: Gives the labels and the numbers of all `count` classes, in a float dtype that holds them exactly.
  body: |
    numbers = cast(label, "float64") if count > 2 ** 24 else cast(label, compute_dtype(x))
    numbers, _arange(0, count, 1, dtype(numbers))

- helper: _reduce_class_loss
  args: >-
    (Tensor losses, Tensor label, Tensor counted, Tensor? weight, int classes, str reduction, float
    smoothing)
  doc: Weights and reduces the losses of class labels. They and `counted` have an axis of classes, of size 1.
  body: |
    weights = counted
    table = None if weight is None else _class_weights(weight, classes)
    if table is not None and classes > 0:
        if smoothing != 0:
            table = (1 - smoothing) * table + smoothing * _mean(table)
        weights = where(counted, _take(table, [where(counted, reshape(label, shape(counted)), 0)], [0]), 0)
        losses = _multiply_no_nan(weights, losses)
    _reduce_loss(reshape(losses, shape(label)) if reduction == "none" else losses, reduction, weights)

- helper: _class_nll
  args: >-
    (Tensor log_p, Tensor label, Tensor? weight, int ignore_index, str reduction, int axis, float
    smoothing)
  doc: Computes the negative log-likelihood of class indices, from log-probabilities.
  body: |
    column = label if ndim(label) == ndim(log_p) else unsqueeze(label, axis)
    losses = 0 - _widen(_gather_label(log_p, column, axis, ignore_index))
    counted = column != ignore_index
    if smoothing != 0:
        losses = where(counted, (1 - smoothing) * losses - smoothing * _mean(log_p, axis, True), 0)
    _reduce_class_loss(losses, label, counted, weight, shape(log_p)[axis], reduction, smoothing)

- helper: _check_label_range
  args: (Tensor label, float low, float high, str rule, str reduction)
  doc: |
    Checks that labels lie from `low` to `high`, within 0.01, which covers a bfloat16 step at 1.

    With the reduction `"none"` it checks nothing, since the caller can still mask the losses of padded
    labels.
  body: label if reduction == "none" else _check_domain(label, low - 0.01, high + 0.01, rule)

- helper: _soft_label_loss
  args: (Tensor log_p, Tensor label, Tensor? weight, str reduction, int axis, float smoothing)
  doc: Computes the cross-entropy with labels that are distributions, from log-probabilities.
  body: |
    assert shape(label) == shape(log_p) and is_float(label), "soft labels are floats shaped like the input"
    target = _check_label_range(_widen(label), 0, inf, "soft labels must not be negative", reduction)
    if smoothing != 0:
        target = (1 - smoothing) * target + smoothing / shape(label)[axis]
    losses = 0 - _sum(_multiply_no_nan(target, log_p), axis, True)
    if weight is None:
        return _reduce_loss(losses, reduction)
    table = _broadcast_on_axis(_class_weights(weight, shape(label)[axis]), axis_of(label, axis), ndim(label))
    weights = _sum(target * table, axis, True)
    _reduce_loss(_multiply_no_nan(weights, losses), reduction, weights)

- op: cross_entropy
  args: >-
    (Tensor input, Tensor label, Tensor? weight = None, int ignore_index = -100, str reduction =
    "mean", bool soft_label = False, int axis = -1, bool use_softmax = True, float label_smoothing
    = 0.0)
  doc: |
    Computes the cross-entropy loss of logits, `-log(softmax(input)[label])`.

    With soft labels it is `-sum(label * log(softmax(input)))`. The mean leaves out ignored
    labels, and with `weight` it divides by the sum of the labels' weights. It is 0 if every
    label is ignored.

    With class indices, at least 512 classes and at least `2 ** 21` logits, it saves only the logits
    for the backward pass, and never stores their log-probabilities.
  doc_like: mse_loss
  params:
    input: The logits, with the C classes along `axis`, as in shape [N, C].
    label: >-
      Integer class indices, with the shape of `input` without `axis` or with size 1 there. With `soft_label`,
      float distributions with the shape of `input`; a mean or sum raises `ValueError` for a negative one.
    weight: The weight of each class, with shape [C].
    ignore_index: A class index whose samples have no loss and no gradient.
    soft_label: >-
      Whether `label` holds distributions. With `label_smoothing`, the dtype of `label` decides instead.
    axis: The axis of the classes. The default is the last, whereas PyTorch uses axis 1.
    use_softmax: If false, `input` holds probabilities, which must lie from 0 to 1.
    label_smoothing: The share of the uniform distribution that is mixed into the labels, from 0 to 1.
  returns: >-
    A 0-d tensor, or with `reduction="none"` the loss of each sample. That has the shape of the class indices,
    or for soft labels size 1 along `axis`.
  example: {input: [[2, 0, 0], [0, 1, 3]], label: [0, 2]}
  composite: |
    assert ndim(input) > 0, "the input needs an axis of classes"
    assert 0 <= label_smoothing <= 1, "label_smoothing must be from 0 to 1"
    soft = soft_label if label_smoothing == 0 else is_float(label)
    assert soft or not is_float(label), "labels are class indices, unless soft_label=True"
    count = shape(input)[axis_of(input, axis)]
    # Log-probabilities in short rows, or few enough for the cache, are faster to keep than to compute again.
    if use_softmax and not soft and count >= 512 and numel(input) >= 2048 * 1024:
        column = label if ndim(label) == ndim(input) else unsqueeze(label, axis)
        counted = _check_labels(column, shape(input), axis, ignore_index)
        number, classes = _class_numbers(column, input, count)
        classes = _broadcast_on_axis(classes, axis_of(input, axis), ndim(input))
        losses = where(counted, _cross_entropy(_widen(input), number, classes, axis, label_smoothing), 0)
        loss = _reduce_class_loss(losses, label, counted, weight, count, reduction, label_smoothing)
    else:
        log_p = (_log_softmax(_widen(input), axis) if use_softmax
                 else _safe_log(_check_domain(_widen(input), 0, 1.01,
                     "without use_softmax the input must be probabilities, from 0 to 1")))
        loss = (_soft_label_loss(log_p, label, weight, reduction, axis, label_smoothing) if soft
                else _class_nll(log_p, label, weight, ignore_index, reduction, axis, label_smoothing))
    _as_dtype(loss, dtype(input))
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  unlike_pytorch: >-
    PyTorch has the classes on axis 1 and this op on the last: write cross_entropy(input, label, axis=1)
  reference: |
    log_p = input - np.log(np.exp(input).sum(axis, keepdims=True)) if use_softmax else np.log(input)
    is_soft = label.dtype.kind == 'f' if label_smoothing else soft_label
    (loss.soft_nll(log_p, label, weight, reduction, axis, label_smoothing) if is_soft
     else loss.class_nll(log_p, label, weight, ignore_index, reduction, axis, label_smoothing))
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
  doc: |
    Computes the negative log-likelihood loss, `-input[n, label[n]]`, of log-probabilities.

    After `log_softmax` it equals `cross_entropy`, and it takes its mean in the same way.
  doc_like: cross_entropy
  params:
    input: The log-probabilities, with shape [N, C, ...].
    label: The class indices, with the shape of `input` without axis 1 or with size 1 there.
  returns: A 0-d tensor, or with `reduction="none"` the losses, in the shape of `label`.
  example: {input: [[-0.25, -1.5], [-2, -0.125]], label: [0, 0]}
  composite: |
    assert ndim(input) > 1, "the input needs a batch axis and an axis of classes"
    _as_dtype(_class_nll(input, label, weight, ignore_index, reduction, 1, 0.0), dtype(input))
  dtypes: {label: integers}
  amp: fp32
  python: [functional]
  reference: loss.class_nll(input, label, weight, ignore_index, reduction, axis=1)
  samples: {input: [3, 4], label: {values: [2, 1, 0]}, reduction: sum}

- helper: _rows_per_chunk
  args: (Tensor weight)
  doc: Gives enough rows for an efficient product with `weight`, and for 2 ** 22 logits if classes are few.
  body: max(256, 2048 * 2048 // max(shape(weight)[1], 1))

- op: _linear_cross_entropy
  args: (Tensor x, Tensor weight, Tensor? bias, Tensor label, Tensor classes, float smoothing)
  doc: Computes `_cross_entropy` of `x @ weight + bias` in chunks of rows, forward and backward.
  composite: |
    step = _rows_per_chunk(weight)
    concat([_cross_entropy(_matmul(x[i : i + step], weight, bias), label[i : i + step], classes, 1, smoothing)
            for i in range(0, max(shape(x)[0], 1), step)])
  backward:
    x, weight, bias: |
      step = _rows_per_chunk(weight)
      for_x = []
      for_weight = zeros(shape(weight), dtype(grad))
      for_bias = zeros(shape(classes), dtype(grad))
      for i in range(0, max(shape(x)[0], 1), step):
          rows = x[i : i + step]
          logits = _matmul(rows, weight, bias)
          error = _cross_entropy_grad(logits, label[i : i + step], classes, grad[i : i + step], 1, smoothing)
          if bias is not None:
              for_bias += _sum(error, 0)
          error = _as_dtype(error, dtype(logits))
          for_x.append(_matmul(error, weight, transpose_y=True))
          add_(for_weight, _matmul(rows, error, transpose_x=True))
      concat(for_x), for_weight, None if bias is None else for_bias
    label: none
    classes: none
  dtypes: bfloat16, float16, float32, float64
  reference: |
    if not (x.ndim == weight.ndim == 2 and label.shape == (len(x), 1) and classes.shape == weight.shape[1:]):
        return None
    logits = x @ weight + (0 if bias is None else bias)
    target = (1 - smoothing) * (classes == label) + smoothing / len(classes)
    shifted = logits - logits.max(1, keepdims=True, initial=-inf)
    (target * (np.log(np.exp(shifted).sum(1, keepdims=True)) - shifted)).sum(1, keepdims=True)
  samples: {x: [2, 4], weight: [4, 3], bias: [3], label: {shape: [2, 1], values: [2, 0]},
            classes: {values: [0, 1, 2]}, smoothing: 0.25}

- op: linear_cross_entropy
  args: >-
    (Tensor input, Tensor linear_weight, Tensor label, Tensor? linear_bias = None, Tensor? weight =
    None, str reduction = "mean", int ignore_index = -100, float label_smoothing = 0.0)
  doc: |
    Computes `cross_entropy` of the logits of a `linear` layer, without holding all of them.

    It takes a few hundred samples at a time, or more if the classes are few, and computes their
    logits again in the backward pass. That costs four matrix products instead of three. Under
    `create_graph=True` it does keep the logits.
  doc_like: cross_entropy
  params:
    input: The features, with shape [..., D].
    linear_weight: >-
      The matrix, with shape [D, C] as for `linear`. For an embedding's table or PyTorch's weight, pass its
      transpose.
    label: The class indices, with the shape of `input` without its last axis or with size 1 there.
    linear_bias: The vector that is added to the logits, with shape [C].
  returns: >-
    A 0-d tensor, or with `reduction="none"` the losses, in the shape of `label`. It is float32 for inputs in
    half precision.
  example: {input: [[1, 0], [0, 1]], linear_weight: [[2, 0, 0], [0, 1, 3]], label: [0, 2]}
  composite: |
    assert ndim(input) > 0 and ndim(linear_weight) == 2 and row_length(input) == shape(linear_weight)[0], (
        "linear_weight must be [features, classes], for an input whose last axis has the features")
    count = shape(linear_weight)[1]
    assert linear_bias is None or shape(linear_bias) == [count], "linear_bias needs one value for each class"
    assert 0 <= label_smoothing <= 1, "label_smoothing must be from 0 to 1"
    assert shape(label) in (shape(input)[:-1], shape(input)[:-1] + [1]), "needs one label for each sample"
    column = reshape(label, [numel(label), 1])
    counted = _check_labels(column, [numel(label), count], 1, ignore_index)
    number, classes = _class_numbers(column, input, count)
    rows = reshape(input, [numel(label), row_length(input)])
    losses = _linear_cross_entropy(rows, linear_weight, linear_bias, number, classes, label_smoothing)
    loss = _reduce_class_loss(
        where(counted, losses, 0), label, counted, weight, count, reduction, label_smoothing)
    _as_dtype(loss, compute_dtype(input))
  dtypes: {default: 'bfloat16, float16, float32, float64', label: integers}
  amp: low
  python: [functional]
  arg_aliases: {label: target}
  unlike_pytorch: >-
    PyTorch's linear_weight is [classes, features] and this one is [features, classes]: pass linear_weight.T
  reference: |
    logits = input @ linear_weight + (0 if linear_bias is None else linear_bias)
    log_p = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
    loss.class_nll(log_p, label, weight, ignore_index, reduction, -1, label_smoothing)
  samples:
    - {input: [3, 2], linear_weight: [2, 4], label: {values: [2, 1, 0], dtype: int64}}
    - {input: [2, 2, 2], linear_weight: [2, 3], label: {shape: [2, 2], values: [2, 1, 0, 2], dtype: int64},
       linear_bias: [3], reduction: none, ignore_index: 1, label_smoothing: 0.25}
    - {input: [3, 2], linear_weight: [2, 3], label: {values: [2, 1, 0], dtype: int64},
       weight: {shape: [3], range: [1, 2]}}

- helper: _finish_loss
  args: (Tensor losses, Tensor input, str reduction, Tensor? weight = None)
  doc: Multiplies losses by `weight`, applies the reduction, and casts to the dtype of `input`.
  body: |
    weighed = losses if weight is None else losses * expand_as(_widen(weight), losses)
    _as_dtype(_reduce_loss(weighed, reduction), dtype(input))

- helper: _label_like
  args: (Tensor label, Tensor input)
  doc: Casts labels to the compute dtype of `input`, after checking that the two have the same shape.
  body: |
    assert shape(label) == shape(input), "the labels must have the shape of the input"
    _as_dtype(label, compute_dtype(input))

- helper: _binary_labels
  args: (Tensor label, Tensor input, str reduction, Tensor? weight = None)
  doc: Applies `_label_like`, and checks that the labels lie from 0 to 1 wherever `weight` is not 0.
  body: |
    given = _label_like(label, input)
    used = given if weight is None else where(expand_as(weight, given) == 0, clip(given, 0, 1), given)
    _check_label_range(used, 0, 1,
        "the labels must be from 0 to 1; to leave one out, mask the losses of reduction='none'", reduction)

- op: _binary_cross_entropy
  args: (Tensor p, Tensor label)
  doc: Computes the unreduced losses of `binary_cross_entropy`.
  elementwise: -(label * maximum(log(p), -100) + (1 - label) * maximum(log1p(-p), -100))
  backward:
    p: grad * ((1 - label) / maximum(1 - p, 1e-12) - label / maximum(p, 1e-12))
  reference: -label * np.maximum(np.log(p), -100) - (1 - label) * np.maximum(np.log(1 - p), -100)
  samples: {p: {range: [0.1, 0.9]}}

- op: binary_cross_entropy
  args: (Tensor input, Tensor label, Tensor? weight = None, str reduction = "mean")
  doc: |
    Computes the binary cross-entropy of probabilities.

    Each loss is `-(label * log(input) + (1 - label) * log(1 - input))`, with each logarithm
    limited to at least -100. For logits, `binary_cross_entropy_with_logits` is more accurate.
  doc_like: mse_loss
  params:
    input: The predicted probabilities. A value outside [0, 1] raises `ValueError`.
    label: >-
      The targets, from 0 to 1, with the shape of the predictions. A mean or sum raises `ValueError` for any
      other value, unless its weight is 0.
    weight: A factor for each loss, which broadcasts to the shape of `label`.
  example: {input: [0.9, 0.2], label: [1.0, 0.0]}
  composite: |
    p = _check_domain(_widen(input), 0, 1,
        "the input must be probabilities, from 0 to 1; for logits, use binary_cross_entropy_with_logits")
    _finish_loss(_binary_cross_entropy(p, _binary_labels(label, input, reduction, weight)), input, reduction,
                 weight)
  dtypes: {label: all}
  amp: fp32
  python: [functional]
  reference: |
    losses = -label * np.maximum(np.log(input), -100) - (1 - label) * np.maximum(np.log(1 - input), -100)
    loss.reduce(losses if weight is None else losses * weight, reduction)
  samples:
    - {input: {range: [0.1, 0.9]}, label: {range: [0, 1]}}
    - {input: {range: [0.1, 0.9]}, label: {range: [0, 1]}, weight: [3], reduction: none}

- op: _bce_with_logits
  args: (Tensor logit, Tensor positive, Tensor negative)
  doc: Computes `-(positive * log(sigmoid(logit)) + negative * log(sigmoid(-logit)))`.
  elementwise: |
    -(_multiply_no_nan(positive, log_sigmoid(logit)) + _multiply_no_nan(negative, log_sigmoid(-logit)))
  backward:
    logit: grad * (negative * sigmoid(logit) - positive * sigmoid(-logit))
  reference: positive * np.logaddexp(0, -logit) + negative * np.logaddexp(0, logit)

- op: binary_cross_entropy_with_logits
  args: >-
    (Tensor logit, Tensor label, Tensor? weight = None, str reduction = "mean", Tensor? pos_weight =
    None)
  doc: |
    Computes the binary cross-entropy of logits, without overflow.

    With `p = sigmoid(logit)`, each loss is
    `-(pos_weight * label * log(p) + (1 - label) * log(1 - p))`.
  doc_like: binary_cross_entropy
  params:
    logit: The predictions, before the sigmoid.
    pos_weight: >-
      A factor for the positive term, which broadcasts to the shape of `label`. It is usually one value for
      each class.
  example: {logit: [2, -1], label: [1.0, 0.0]}
  composite: |
    target = _binary_labels(label, logit, reduction, weight)
    positive = target if pos_weight is None else target * expand_as(_widen(pos_weight), target)
    _finish_loss(_bce_with_logits(_widen(logit), positive, 1 - target), logit, reduction, weight)
  dtypes: {label: all}
  amp: fp32
  python: [functional]
  arg_aliases: {logit: input}
  reference: |
    p = 1 / (1 + np.exp(-logit))
    losses = -(1 if pos_weight is None else pos_weight) * label * np.log(p) - (1 - label) * np.log(1 - p)
    loss.reduce(losses if weight is None else losses * weight, reduction)
  samples:
    - {label: {range: [0, 1]}}
    - {label: {range: [0, 1]}, weight: [2, 1], pos_weight: [3], reduction: sum}

- op: sigmoid_focal_loss
  args: >-
    (Tensor logit, Tensor label, Tensor? normalizer = None, float alpha = 0.25, float gamma = 2.0,
    str reduction = "sum")
  doc: |
    Computes the focal loss, a binary cross-entropy that gives less weight to easy examples.

    Each loss is `-a * (1 - p) ** gamma * log(p) / normalizer`. For a label of 1,
    `p = sigmoid(logit)` and `a = alpha`. For a label of 0, `p = 1 - sigmoid(logit)` and
    `a = 1 - alpha`.
  doc_like: binary_cross_entropy_with_logits
  params:
    label: The targets, from 0 to 1, with the shape of `logit`.
    normalizer: One number by which every loss is divided, such as the count of positive labels.
    alpha: The weight of the positive class, from 0 to 1.
    gamma: The focusing exponent, which must not be negative. With 0, easy examples keep their full weight.
  example: {logit: [1, -2], label: [1, 1], reduction: none}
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
    losses = entropy * (1 - right) ** gamma * (alpha * label + (1 - alpha) * (1 - label))
    loss.reduce(losses if normalizer is None else losses / normalizer.item(), reduction)
  samples: {label: {range: [0, 1]}, normalizer: {shape: [1], range: [1, 2]}}

- op: log_loss
  args: (Tensor input, Tensor label, float epsilon = 1e-4)
  doc: |
    Computes the binary cross-entropy of probabilities, with no reduction.

    Each loss is `-label * log(input + epsilon) - (1 - label) * log(1 - input + epsilon)`.
  params:
    input: The predicted probabilities, from 0 to 1.
    label: The targets, with the shape of `input`.
    epsilon: A small number that keeps the logarithms finite.
  returns: The loss of each element, with the shape of `input`.
  example: {input: [0.9, 0.2], label: [1.0, 0.0]}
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
  doc: |
    Computes `(input - label) ** 2` elementwise.

    It is `mse_loss` with no reduction.
  doc_like: mse_loss
  returns: The loss of each element, with the shape of the larger argument.
  example: {input: [1, 2], label: [1, 5]}
  composite: mse_loss(input, label, "none")
  dtypes: {label: numbers}
  amp: fp32
  shard: elementwise
  python: [functional]
  reference: np.square(input - label)

- op: _huber
  args: (Tensor x, float delta)
  doc: Computes `0.5 * x * x` where `abs(x) <= delta`, and `delta * (abs(x) - 0.5 * delta)` elsewhere.
  elementwise: where(abs(x) <= delta, 0.5 * x * x, delta * (abs(x) - 0.5 * delta))
  reference: np.minimum(np.abs(x), delta) * (np.abs(x) - np.minimum(np.abs(x), delta) / 2)

- op: smooth_l1_loss
  args: (Tensor input, Tensor label, str reduction = "mean", float delta = 1.0, bool is_huber = True)
  doc: |
    Computes the Huber loss, which is quadratic for small errors and linear for large ones.

    With `d = abs(input - label)`, each loss is `0.5 * d * d` where `d <= delta`, and
    `delta * (d - 0.5 * delta)` elsewhere. That is PyTorch's `huber_loss`.
  doc_like: mse_loss
  params:
    label: The targets, with the shape of `input`.
    delta: The positive error at which the loss becomes linear.
    is_huber: >-
      If false, the losses are divided by `delta`, which gives PyTorch's `smooth_l1_loss` with `beta=delta`.
  example: {input: [0.5, 3], label: [0, 0], reduction: none}
  composite: |
    assert delta > 0, "delta must be positive"
    losses = _huber(_widen(input) - _label_like(label, input), delta)
    _finish_loss(losses if is_huber else losses / delta, input, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: |
    gap = np.abs(input - label)
    losses = np.where(gap < delta, gap**2 / 2, delta * gap - delta**2 / 2)
    loss.reduce(losses if is_huber else losses / delta, reduction)
  samples:
    - {}
    - {delta: 1.5, is_huber: false, reduction: none}

- op: _kl_div
  args: (Tensor log_q, Tensor p)
  doc: Computes `p * (log(p) - log_q)`, and gives 0 where `p <= 0`.
  elementwise: where(p <= 0, 0, p * (log(p) - log_q))
  reference: np.where(p <= 0, 0, p * (np.log(p) - log_q))
  samples: {p: {range: [0.2, 2]}}

- op: kl_div
  args: (Tensor input, Tensor label, str reduction = "mean", bool log_target = False)
  doc: |
    Computes the Kullback-Leibler divergence, whose terms are `label * (log(label) - input)`.

    A label of 0 contributes 0.
  doc_like: mse_loss
  params:
    input: The predicted log-probabilities.
    label: >-
      The target probabilities, with the shape of `input`. A mean or sum raises `ValueError` for a negative
      one.
    reduction: >-
      `"batchmean"` divides the sum by the size of the first axis, which gives the mean divergence of a batch.
      `"mean"` averages over all elements, `"sum"` adds them up, and `"none"` returns them all.
    log_target: Whether `label` holds log-probabilities too.
  example: {input: [[-0.6931, -0.6931]], label: [[0.9, 0.1]], reduction: batchmean}
  composite: |
    assert reduction in ("mean", "batchmean", "sum", "none"), (
        "reduction must be 'mean', 'batchmean', 'sum' or 'none'")
    y = _label_like(label, input)
    p = (exp(y) if log_target
         else _check_label_range(y, 0, inf, "the labels must not be negative; for logarithms, set log_target",
                                 reduction))
    losses = _kl_div(_widen(input), p)
    (_finish_loss(losses, input, reduction) if reduction != "batchmean"
     else _as_dtype(_sum(losses) / (shape(input)[0] if ndim(input) > 0 else 1), dtype(input)))
  amp: fp32
  python: [functional]
  reference: |
    p = np.exp(label) if log_target else label
    losses = np.where(p <= 0, 0, p * (np.log(p) - input))
    losses.sum() / len(losses) if reduction == 'batchmean' else loss.reduce(losses, reduction)
  samples:
    - {label: {range: [0.2, 1]}}
    - {label: {range: [-2, 0]}, reduction: batchmean, log_target: true}

- op: margin_ranking_loss
  args: (Tensor input, Tensor other, Tensor label, float margin = 0.0, str reduction = "mean")
  doc: |
    Computes the margin ranking loss, `max(0, margin - label * (input - other))`.

    The three tensors must broadcast to the shape of the largest of them.
  doc_like: mse_loss
  params:
    input: The first scores.
    other: The second scores.
    label: 1 where `input` should be higher, -1 where `other` should be, and 0 for a tie.
    margin: The lead beyond which there is no loss.
  example: {input: [3, 1], other: [2, 2], label: [1, 1], margin: 0.5, reduction: none}
  composite: |
    larger = input if numel(input) >= numel(other) else other
    whole = larger if numel(larger) >= numel(label) else label
    gap = _check_loss_operand(input, whole) - _check_loss_operand(other, whole)
    _finish_loss(relu(margin - _check_loss_operand(label, whole) * gap), input, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: loss.reduce(np.maximum(0, margin - label * (input - other)), reduction)
  samples: {label: {values: [1, -1, 1], dtype: int64}, margin: 0.5}

- op: hinge_embedding_loss
  args: (Tensor input, Tensor label, float margin = 1.0, str reduction = "mean")
  doc: |
    Computes the hinge embedding loss of distances between pairs.

    Each loss is `input` for a label of 1, `max(0, margin - input)` for a label of -1, and 0 for
    any other number.
  doc_like: mse_loss
  params:
    input: The distances.
    label: 1 for a similar pair and -1 for a dissimilar one, with the shape of `input`.
    margin: The distance beyond which a dissimilar pair has no loss.
  example: {input: [0.25, 0.25, 2], label: [1, -1, -1], reduction: none}
  composite: |
    x = _widen(input)
    y = _label_like(label, input)
    _finish_loss(where(y == 1, x, where(y == -1, relu(margin - x), where(isnan(y), y, 0))), input, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: |
    loss.reduce(np.select([label == 1, label == -1], [input, np.maximum(0, margin - input)]), reduction)
  samples: {input: [4], label: {values: [1, -1, -1, 1], dtype: int64}}

- op: soft_margin_loss
  args: (Tensor input, Tensor label, str reduction = "mean")
  doc: Computes the two-class logistic loss, `log(1 + exp(-label * input))`.
  doc_like: mse_loss
  params:
    input: The logits.
    label: 1 or -1 for each logit. A mean or sum raises `ValueError` for a value outside [-1, 1].
  example: {input: [2, 2], label: [1, -1], reduction: none}
  composite: |
    y = _check_label_range(_label_like(label, input), -1, 1, "the labels must be from -1 to 1", reduction)
    _finish_loss(0 - log_sigmoid(_widen(input) * y), input, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: loss.reduce(np.log1p(np.exp(-label * input)), reduction)
  samples: {input: [4], label: {values: [1, -1, -1, 1], dtype: int64}}

- op: cosine_embedding_loss
  args: (Tensor input1, Tensor input2, Tensor label, float margin = 0.0, str reduction = "mean")
  doc: |
    Computes a loss on the cosine similarity `c` of pairs of vectors.

    Each loss is `1 - c` for a label of 1, `max(0, c - margin)` for a label of -1, and 0 for any
    other number.
  doc_like: mse_loss
  params:
    input1: The first vectors, with shape [N, D] or [D].
    input2: The second vectors, with the same shape.
    label: 1 for each similar pair, and -1 for each dissimilar one.
    margin: The similarity below which a dissimilar pair has no loss.
  returns: A 0-d tensor, or with `reduction="none"` a vector with the loss of each pair.
  example: {input1: [[1, 0], [1, 0]], input2: [[1, 1], [1, 1]], label: [1, -1], reduction: none}
  composite: |
    assert shape(input1) == shape(input2) and ndim(input1) in (1, 2), "needs vectors or matrices of one shape"
    cosine = flatten(cosine_similarity(_widen(input1), _widen(input2), -1, 1e-11))
    y = _label_like(flatten(label), cosine)
    _finish_loss(where(y == 1, 1 - cosine, where(y == -1, relu(cosine - margin), where(isnan(y), y, 0))),
                 input1, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: |
    cosine, label = norms.cosine(input1, input2, -1, 1e-11).ravel(), label.ravel()
    loss.reduce(np.select([label == 1, label == -1], [1 - cosine, np.maximum(0, cosine - margin)]), reduction)
  samples: {label: {values: [1, -1], dtype: int64}, margin: -0.9}

- op: triplet_margin_loss
  args: >-
    (Tensor input, Tensor positive, Tensor negative, float margin = 1.0, float p = 2.0, float
    epsilon = 1e-6, bool swap = False, str reduction = "mean")
  doc: |
    Computes the triplet loss, `max(0, d(input, positive) - d(input, negative) + margin)`.

    The distance `d` is `pairwise_distance`.
  doc_like: [mse_loss, pairwise_distance]
  params:
    input: The anchors, with shape [..., D].
    positive: The vectors that should be near the anchors, with the same shape.
    negative: The vectors that should be far from the anchors, with the same shape.
    margin: How much farther a negative must be than its positive to have no loss. It must not be negative.
    swap: Whether to use `d(positive, negative)` in place of `d(input, negative)` where it is smaller.
  returns: A 0-d tensor, or with `reduction="none"` the loss of each triplet.
  example: {input: [[0, 0]], positive: [[1, 1]], negative: [[2, 0]]}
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
    near, far, across = (norms.p_norm(a - b + epsilon, p, -1) for a, b in
                         [(input, positive), (input, negative), (positive, negative)])
    loss.reduce(np.maximum(0, near - (np.minimum(far, across) if swap else far) + margin), reduction)
  samples:
    - {margin: 3}
    - {margin: 3, swap: true}

- op: poisson_nll_loss
  args: >-
    (Tensor input, Tensor label, bool log_input = True, bool full = False, float epsilon = 1e-8, str
    reduction = "mean")
  doc: |
    Computes the negative log-likelihood of counts under Poisson distributions.

    Each loss is `exp(input) - label * input`, or without `log_input`,
    `input - label * log(input + epsilon)`.
  doc_like: mse_loss
  params:
    input: The logarithms of the rates, or without `log_input` the rates, which must not be negative.
    label: The counts, with the shape of `input`. A mean or sum raises `ValueError` for a negative one.
    log_input: Whether `input` holds logarithms.
    full: Whether to add Stirling's approximation of `log(label!)` where `label > 1`.
    epsilon: A small number that keeps the logarithm of a rate of 0 finite.
  example: {input: [0, 1], label: [1, 3]}
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
    x = (_widen(input) if log_input
         else _check_domain(_widen(input), 0, inf,
                            "the rates must not be negative; for logarithms, set log_input"))
    y = _check_label_range(_label_like(label, input), 0, inf,
                           "the labels are counts, and must not be negative", reduction)
    losses = exp(x) - y * x if log_input else x - y * log(x + epsilon)
    if full:
        n = clip(y, 1)
        losses += where(y > 1, n * log(n) - n + 0.5 * log(2 * pi * n), 0)
    _finish_loss(losses, input, reduction)
  dtypes: {label: numbers}
  amp: fp32
  python: [functional]
  reference: |
    losses = np.exp(input) - label * input if log_input else input - label * np.log(input + epsilon)
    stirling = np.where(label > 1, label * np.log(label) - label + np.log(2 * np.pi * label) / 2, 0)
    loss.reduce(losses + stirling if full else losses, reduction)
  samples:
    - {label: {range: [0.5, 3]}}
    - {input: {range: [0.5, 2]}, label: {range: [0.5, 3]}, log_input: false, full: true}

- op: gaussian_nll_loss
  args: >-
    (Tensor input, Tensor label, Tensor variance, bool full = False, float epsilon = 1e-6, str
    reduction = "mean")
  doc: |
    Computes the negative log-likelihood of `label` under normal distributions.

    Each loss is `0.5 * (log(variance) + (input - label) ** 2 / variance)`.
  doc_like: mse_loss
  params:
    input: The predicted means.
    label: The observed values, with the shape of `input`.
    variance: >-
      The predicted variances, which broadcast to the shape of `input` or lack only its last axis. A negative
      one raises `ValueError`.
    full: Whether to add the constant term, `0.5 * log(2 * pi)`.
    epsilon: The smallest variance. Smaller ones are raised to it.
  example: {input: [0, 1], label: [1, 1], variance: [1, 4], reduction: none}
  composite: |
    assert epsilon >= 0, "epsilon must not be negative"
    given = unsqueeze(variance, -1) if ndim(variance) == ndim(input) - 1 else variance
    valid = _check_domain(_widen(given), 0, inf,
                          "the variance must not be negative; for a logarithm, give its exp")
    spread = expand_as(clip(valid, epsilon), input)
    losses = 0.5 * (log(spread) + square(_widen(input) - _label_like(label, input)) / spread)
    _finish_loss(losses + 0.9189385332046727 if full else losses, input, reduction)
  amp: fp32
  python: [functional]
  reference: |
    variance = np.maximum(variance[..., None] if variance.ndim == input.ndim - 1 else variance, epsilon)
    losses = (np.log(variance * (2 * np.pi if full else 1)) + (input - label) ** 2 / variance) / 2
    loss.reduce(losses, reduction)
  samples:
    - {variance: {range: [0.5, 2]}}
    - {variance: {shape: [2], range: [0.5, 2]}, full: true}

- op: label_smooth
  args: (Tensor label, Tensor? prior_dist = None, float epsilon = 0.1)
  doc: 'Smooths one-hot or soft labels: `(1 - epsilon) * label + epsilon * prior_dist`.'
  params:
    label: The distributions, with the C classes on the last axis.
    prior_dist: The distribution to mix in, which broadcasts to `label`. The default is uniform, `1 / C`.
    epsilon: The share of the prior, from 0 to 1.
  returns: A tensor with the shape and dtype of `label`.
  example: {label: [0, 1, 0, 0], epsilon: 0.2}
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
  doc: Creates a tensor filled with one value.
  params:
    shape: The shape of the result.
    fill_value: The value of every element.
    dtype: >-
      The dtype of the result. Without it, a bool gives bool, and any other number, even an int, gives the
      default float dtype.
  returns: A new tensor of that shape on the default device.
  example: {shape: [2, 3], fill_value: 7}
  infer: created_full(shape, fill_value, dtype)
  kernel: full
  devices: portable
  python: [top]
  called_from: runtime
  reference: |
    casts.cast(np.full(shape, fill_value), dtype or (bool if isinstance(fill_value, bool) else np.float32))
  samples:
    - {shape: [2, 3], fill_value: 7}
    - {shape: [], fill_value: -2.5, dtype: int8}
    - {shape: [0, 2], fill_value: 1.5, dtype: float64}

- op: full_like
  args: (Tensor x, Scalar fill_value, DType? dtype = None)
  doc: Creates a tensor with the shape of `x`, filled with one value.
  doc_like: full
  params:
    x: The tensor whose shape the result gets. Its values are not read.
    dtype: The dtype of the result. The default is that of the input.
  returns: A new tensor with the shape of the input, on the same device.
  example: {x: [[1, 2], [3, 4]], fill_value: 7}
  composite: full(shape(x), fill_value, dtype(x) if dtype is None else dtype)
  dtypes: all
  shard: elementwise
  python: [top]
  factory: true
  reference: casts.cast(np.full(x.shape, fill_value), dtype or x.dtype)
  samples:
    - {}
    - {dtype: int32}

- op: zeros
  args: (int[] shape, DType? dtype = None)
  doc: Creates a tensor filled with zeros.
  doc_like: full
  params:
    dtype: The dtype of the result. Without it, the result has the default float dtype.
  example: {shape: [2, 3]}
  composite: full(shape, 0, dtype)
  python: [top]
  reference: np.zeros(shape, dtype or np.float32)
  samples:
    - {shape: [2, 3]}
    - {shape: 4, dtype: bool}

- op: zeros_like
  args: (Tensor x, DType? dtype = None)
  doc: Creates a tensor of zeros with the shape of `x`.
  doc_like: full_like
  example: {x: [[1, 2], [3, 4]]}
  composite: full_like(x, 0, dtype)
  dtypes: all
  shard: elementwise
  python: [top]
  factory: true
  reference: np.zeros_like(x, dtype)
  samples:
    - {}
    - {dtype: int32}

- op: ones
  args: (int[] shape, DType? dtype = None)
  doc: Creates a tensor filled with ones.
  doc_like: zeros
  example: {shape: [2, 3], dtype: int64}
  composite: full(shape, 1, dtype)
  python: [top]
  reference: np.ones(shape, dtype or np.float32)
  samples:
    - {shape: [2, 3]}
    - {shape: 4, dtype: bool}

- op: ones_like
  args: (Tensor x, DType? dtype = None)
  doc: Creates a tensor of ones with the shape of `x`.
  doc_like: full_like
  example: {x: [[1, 2], [3, 4]]}
  composite: full_like(x, 1, dtype)
  dtypes: all
  shard: elementwise
  python: [top]
  factory: true
  reference: np.ones_like(x, dtype)
  samples:
    - {}
    - {dtype: int32}

- op: empty
  args: (int[] shape, DType? dtype = None)
  doc: Creates a tensor whose values are unspecified, for the caller to fill in.
  doc_like: zeros
  example: |
    >>> gs.empty([2, 3]).shape
    [2, 3]
  composite: zeros(shape, dtype)
  python: [top]
  reference: none

- op: empty_like
  args: (Tensor x, DType? dtype = None)
  doc: Creates a tensor with the shape of `x` whose values are unspecified.
  doc_like: full_like
  example: |
    >>> gs.empty_like(gs.ones([2, 3])).shape
    [2, 3]
  composite: zeros_like(x, dtype)
  dtypes: all
  shard: elementwise
  python: [top]
  factory: true
  reference: none

- op: _arange
  args: (Scalar start, Scalar end, Scalar step, DType? dtype)
  doc: Implements `arange` with an explicit start and end.
  infer: range(start, end, step, dtype)
  kernel: arange
  devices: portable
  reference: |
    values = np.arange(start, end, step)
    casts.cast(values, dtype or (np.float32 if values.dtype == float else np.int64))
  samples:
    - {start: 7, end: -3, step: -2, dtype: int16}
    - {start: 3, end: 1, step: 1, dtype: float64}

- op: arange
  args: (Scalar start = 0, Scalar? end = None, Scalar step = 1, DType? dtype = None)
  doc: Creates a vector of evenly spaced values from `start` up to, but not including, `end`.
  params:
    start: The first value. If `end` is not given, this is the end, and the values start at 0.
    end: The bound at which the values stop.
    step: The difference between neighbours. It may be negative.
    dtype: The dtype of the result. Without it, ints give int64, and any float gives the default float dtype.
  returns: A vector of `ceil((end - start) / step)` values, or an empty one if that is negative.
  example: {start: 1, end: 10, step: 3}
  composite: _arange(0, start, step, dtype) if end is None else _arange(start, end, step, dtype)
  python: [top]
  called_from: runtime
  reference: |
    values = np.arange(0, start, step) if end is None else np.arange(start, end, step)
    casts.cast(values, dtype or (np.float32 if values.dtype == float else np.int64))
  samples:
    - {start: 5}
    - {start: 0.5, end: 2, step: 0.25}

- op: linspace
  args: (float start, float stop, int num, DType? dtype = None)
  doc: Creates a vector of `num` evenly spaced values from `start` to `stop`, inclusive.
  doc_like: zeros
  params:
    start: The first value.
    stop: The last value.
    num: The number of values.
  returns: A vector with shape [num].
  example: {start: 0, stop: 1, num: 5}
  infer: created([num], dtype)
  kernel: linspace
  devices: portable
  python: [top]
  arg_aliases: {stop: end, num: steps}
  reference: casts.cast(np.linspace(start, stop, num), dtype or np.float32)
  samples:
    - {start: -1, stop: 2, num: 7}
    - {start: 3, stop: 4, num: 1, dtype: float64}

- op: eye
  args: (int num_rows, int? num_columns = None, DType? dtype = None)
  doc: Creates an identity matrix, with ones on the main diagonal and zeros elsewhere.
  doc_like: zeros
  params:
    num_rows: The number of rows.
    num_columns: The number of columns. The default is `num_rows`.
  returns: A matrix with shape [num_rows, num_columns].
  example: {num_rows: 2, num_columns: 3}
  composite: |
    columns = num_rows if num_columns is None else num_columns
    assert num_rows >= 0 and columns >= 0, "sizes must not be negative"
    matrix = zeros([num_rows, columns], dtype)
    fill_(diagonal(matrix), 1)
    matrix
  python: [top]
  arg_aliases: {num_rows: n, num_columns: m}
  reference: np.eye(num_rows, num_columns, dtype=dtype or np.float32)
  samples:
    - {num_rows: 3}
    - {num_rows: 2, num_columns: 4, dtype: int64}

- op: _arange_to
  args: (Tensor end)
  doc: Computes `arange(end)` for an `end` that is a tensor. It waits for a GPU.
  infer: range_to(end)
  kernel: arange_to
  devices: portable
  dtypes: integers
  reference: np.arange(end.item())
  samples: {end: {values: [3]}}

# ---- Random numbers -------------------------------------------------------------------------------

- op: uniform
  args: (int[] shape, DType? dtype = None, float min = 0.0, float max = 1.0, int seed = 0)
  doc: Draws floats from the uniform distribution on [min, max).
  doc_like: zeros
  params:
    min: The lower bound.
    max: The upper bound, which is excluded.
    seed: >-
      With 0, the values come from the global random stream, which `gs.seed` sets. Any other seed gives the
      same values in every call, and does not advance that stream.
  example: |
    >>> x = gs.uniform([2, 3], min=-1.0, max=1.0)
    >>> x.shape, ((x >= -1) & (x < 1)).all().item()
    ([2, 3], True)
  infer: created_uniform(shape, dtype, min, max)
  kernel: uniform
  devices: portable
  python: [top]
  reference: none

- op: rand
  args: (int[] shape, DType? dtype = None)
  doc: Draws floats from the uniform distribution on [0, 1).
  doc_like: zeros
  example: |
    >>> x = gs.rand([2, 3])
    >>> x.shape, ((x >= 0) & (x < 1)).all().item()
    ([2, 3], True)
  composite: uniform(shape, dtype)
  python: [top]
  called_from: runtime
  reference: none

- op: _gaussian
  args: (int[] shape, float mean, float std, DType? dtype)
  doc: Draws floats from a normal distribution. It implements `randn`, `normal` and `normal_`.
  infer: created_normal(shape, dtype, mean, std)
  kernel: gaussian
  devices: portable
  called_from: python
  reference: none

- op: randn
  args: (int[] shape, DType? dtype = None)
  doc: Draws floats from the standard normal distribution, with mean 0 and variance 1.
  doc_like: zeros
  example: |
    >>> x = gs.randn([100, 100])
    >>> x.shape, round(x.std().item())
    ([100, 100], 1)
  composite: _gaussian(shape, 0, 1, dtype)
  python: [top]
  aliases: [standard_normal]
  reference: none

- op: normal
  args: (float mean = 0.0, float std = 1.0, int[]? shape = None)
  doc: Draws floats from a normal distribution.
  params:
    mean: The mean.
    std: The standard deviation, which must not be negative.
    shape: The shape of the result. It must be given.
  returns: A new tensor of that shape, in the default float dtype.
  example: |
    >>> x = gs.normal(mean=5.0, std=2.0, shape=[10000])
    >>> round(x.mean().item()), round(x.std().item())
    (5, 2)
  composite: |
    assert shape is not None, "needs a shape"
    _gaussian(shape, mean, std, None)
  python: [top]
  reference: none
  samples: {shape: [2, 3]}

- op: _randint
  args: (int low, int high, int[] shape, DType? dtype)
  doc: Implements `randint` with both bounds given.
  infer: created_integers(shape, dtype, low, high)
  kernel: randint
  devices: portable
  reference: none
  samples: {low: -2, high: 5}

- op: randint
  args: (int low = 0, int? high = None, int[] shape = [1], DType? dtype = None)
  doc: Draws integers uniformly from `low` up to, but not including, `high`.
  doc_like: full
  params:
    low: The lowest value. If `high` is not given, this is the upper bound, and the values start at 0.
    high: The upper bound, which is excluded.
    dtype: The dtype of the result. The default is int64.
  example: |
    >>> gs.randint(1, 4, [1000]).unique().tolist()
    [1, 2, 3]
  composite: |
    assert low > 0 if high is None else high > low, "the range is empty"
    _randint(0, low, shape, dtype) if high is None else _randint(low, high, shape, dtype)
  python: [top]
  reference: none
  samples: {low: 5}

- op: randperm
  args: (int n, DType dtype = "int64")
  doc: Draws a random permutation of the integers from 0 to `n - 1`.
  params:
    n: The number of integers.
    dtype: The dtype of the result.
  returns: A vector with shape [n].
  example: |
    >>> sorted(gs.randperm(5).tolist())
    [0, 1, 2, 3, 4]
  infer: created_integers([n], dtype, 0, n)
  kernel: randperm
  devices: portable
  python: [top]
  reference: none

- op: bernoulli
  args: (Tensor x)
  doc: Draws 1 with the probability that each element of `x` gives, and otherwise 0.
  params:
    x: The probabilities. A value outside [0, 1] raises `ValueError`, and NaN gives NaN.
  returns: A tensor with the shape and dtype of `x`. It has no gradient.
  example: |
    >>> draws = gs.bernoulli(gs.full([10000], 0.3))
    >>> draws.unique().tolist(), round(draws.mean().item(), 1)
    ([0.0, 1.0], 0.3)
  composite: |
    p = _check_domain(_widen(detach(x)), -1e-4, 1.0001, "the probabilities must be from 0 to 1")
    _as_dtype(where(isnan(p), p, rand_like(p) < p), dtype(x))
  python: [top, method]
  reference: none
  samples: {x: {range: [0.1, 0.9]}}

- op: fill_uniform
  args: (Tensor x, float min = 0.0, float max = 1.0, int seed = 0)
  doc: Overwrites `x` with floats drawn from the uniform distribution on [min, max).
  params:
    x: The tensor to overwrite.
    min: The lower bound.
    max: The upper bound, which is excluded.
    seed: >-
      With 0, the values come from the global random stream. Any other seed gives the same values in every
      call, and does not advance that stream.
  example: |
    >>> x = gs.zeros([100]).uniform_(min=2.0, max=3.0)
    >>> ((x >= 2) & (x < 3)).all().item()
    True
  composite: uniform(shape(x), dtype(x), min, max, seed)
  inplace: x
  python: [method, inplace_only]
  aliases: [uniform]
  reference: none

- op: fill_normal
  args: (Tensor x, float mean = 0.0, float std = 1.0)
  doc: Overwrites `x` with floats drawn from a normal distribution.
  params:
    x: The tensor to overwrite.
    mean: The mean.
    std: The standard deviation, which must not be negative.
  example: |
    >>> x = gs.zeros([10000]).normal_(mean=5.0, std=2.0)
    >>> round(x.mean().item()), round(x.std().item())
    (5, 2)
  composite: _gaussian(shape(x), mean, std, dtype(x))
  inplace: x
  python: [top, method, inplace_only]
  aliases: [normal]
  reference: none

- op: fill_bernoulli
  args: (Tensor x, float p = 0.5)
  doc: Overwrites each element of `x` with 1 with probability `p`, and otherwise with 0.
  doc_like: fill
  params:
    p: The probability of a 1, from 0 to 1.
  example: |
    >>> x = gs.zeros([10000]).bernoulli_(p=0.3)
    >>> x.unique().tolist(), round(x.mean().item(), 1)
    ([0.0, 1.0], 0.3)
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
  doc: Draws floats from the uniform distribution on [0, 1), in the shape of `input`.
  doc_like: full_like
  params:
    input: The tensor whose shape the result gets. Its values are not read.
  example: |
    >>> x = gs.rand_like(gs.zeros([2, 3]))
    >>> x.shape, ((x >= 0) & (x < 1)).all().item()
    ([2, 3], True)
  composite: rand(shape(input), dtype(input) if dtype is None else dtype)
  factory: true
  reference: none

- op: randn_like
  args: (Tensor x, DType? dtype = None)
  doc: Draws floats from the standard normal distribution, in the shape of `x`.
  doc_like: full_like
  example: |
    >>> noise = gs.randn_like(gs.zeros([100, 100]))
    >>> noise.shape, round(noise.std().item())
    ([100, 100], 1)
  composite: randn(shape(x), dtype(x) if dtype is None else dtype)
  factory: true
  reference: none

- op: randint_like
  args: (Tensor x, int low = 0, int? high = None, DType? dtype = None)
  doc: Draws integers uniformly from `low` up to, but not including, `high`, in the shape of `x`.
  doc_like: [full_like, randint]
  example: |
    >>> x = gs.zeros([1000], "int32")
    >>> gs.randint_like(x, 1, 4).unique().tolist()
    [1, 2, 3]
  composite: randint(low, high, shape(x), dtype(x) if dtype is None else dtype)
  dtypes: numbers
  factory: true
  reference: none
  samples: {low: 5}

- op: multinomial
  args: (Tensor x, int num_samples = 1, bool replacement = False)
  doc: |
    Draws category indices with probabilities proportional to the weights in `x`.

    On a GPU it waits for the device, in order to check the weights.
  params:
    x: >-
      The weights of C categories, with shape [C] or [N, C]. They must be finite and not negative, and need
      not sum to 1.
    num_samples: The number of draws from each row.
    replacement: >-
      Whether a category can be drawn again. If false, each row needs at least `num_samples` positive weights.
  returns: An int64 tensor with shape [num_samples] or [N, num_samples].
  example: |
    >>> weights = gs.to_tensor([0.0, 3.0, 0.0, 1.0])
    >>> sorted(gs.multinomial(weights, num_samples=2).tolist())
    [1, 3]
  composite: |
    assert ndim(x) in (1, 2) and num_samples > 0, (
        "needs a vector or a matrix, and a positive number of samples")
    given = cast(detach(x), "float64")
    _ = _require(isfinite(given) & (given >= 0), "the probabilities must be finite and not negative")
    _ = _require(count_nonzero(given, -1) >= (1 if replacement else num_samples),
                 "a row has too few positive probabilities for this many samples")
    weights = given / max(given, -1, True)
    if replacement or num_samples == 1:
        sums = cumsum(weights, -1)
        draws = rand(shape(x)[:-1] + [num_samples], "float64")
        return searchsorted(sums / sums[..., -1:], draws, right=True)
    # Without replacement, the draws are the first to finish of a race of exponential clocks.
    _sort_indices(where(given > 0, weights / -log1p(-rand_like(given)), -1), -1, num_samples, True)
  amp: keep
  python: [top, method]
  reference: none
  samples:
    - {x: {range: [0.5, 2]}, num_samples: 2}
    - {x: {shape: [3], range: [0.5, 2]}, num_samples: 5, replacement: true}

- op: gumbel_softmax
  args: (Tensor x, float temperature = 1.0, bool hard = False, int axis = -1)
  doc: |
    Draws a differentiable sample of a categorical distribution (the Gumbel-softmax trick).

    It computes `softmax((x + g) / temperature)`, where `g` is standard Gumbel noise.
  doc_like: softmax
  params:
    temperature: >-
      A positive number. A lower one gives samples that are closer to one-hot. PyTorch calls it `tau`.
    hard: >-
      Whether the result is exactly one-hot. The gradient is still that of the soft sample (the
      straight-through estimator).
  example: |
    >>> logits = gs.to_tensor([1.0, 2.0, 3.0])
    >>> sorted(F.gumbel_softmax(logits, hard=True).tolist())
    [0.0, 0.0, 1.0]
  composite: |
    assert temperature > 0, "the temperature must be positive"
    noise = _as_dtype(-log(-log(clip(rand(shape(x), "float64"), 1e-300))), compute_dtype(x))
    y = _softmax((_widen(x) + noise) / temperature, axis)
    if hard:
        along = axis_of(x, axis)
        chosen = argmax(y, axis, True) == _broadcast_on_axis(arange(shape(x)[along]), along, ndim(x))
        y = cast(chosen, dtype(y)) + (y - detach(y))
    _as_dtype(y, dtype(x))
  surrogate: true
  amp: fp32
  python: [functional]
  reference: none

# ---- Optimizer updates ----------------------------------------------------------------------------

- op: _sgd
  args: (Tensor param, Tensor gradient, float learning_rate, float weight_decay)
  doc: Takes one step of stochastic gradient descent, with L2 weight decay.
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
  doc: |
    Takes step number `step` of Adam, counted from 1.

    `weight_decay` is L2 decay, which is added to the gradient. `shrink` multiplies the parameter, for
    AdamW's decoupled decay.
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
    if step < 1 or not (0 <= beta1 < 1 and 0 <= beta2 < 1):
        return None
    g = gradient + weight_decay * param
    m, v = beta1 * moment1 + (1 - beta1) * g, beta2 * moment2 + (1 - beta2) * g**2
    m_hat, v_hat = m / (1 - beta1**step), v / (1 - beta2**step)
    np.broadcast_arrays(shrink * param - learning_rate * m_hat / (np.sqrt(v_hat) + epsilon), m, v)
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
  doc: Takes one step of AMSGrad, which is `_adam` with the largest second moment so far as its divisor.
  elementwise: |
    _, m, v = _adam(param, gradient, moment1, moment2, step, learning_rate, beta1, beta2, epsilon,
                    weight_decay)
    top = maximum(moment2_max, v)
    correction = (1 - beta2 ** step) ** 0.5
    rate = learning_rate * correction / (1 - beta1 ** step)
    shrink * param - rate * m / (sqrt(top) + epsilon * correction), m, v, top
  backward: none
  inplace: [param, moment1, moment2, moment2_max]
  update: true
  called_from: python
  reference: |
    if step < 1 or not (0 <= beta1 < 1 and 0 <= beta2 < 1):
        return None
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
  doc: Takes one step of gradient descent with classical or Nesterov momentum.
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
  doc: Takes one step of RMSProp. It updates and uses `mean_grad` only if `centered` is true.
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
    variance = np.maximum(squares - average**2, 0) if centered else squares
    move = momentum * moment + learning_rate * g / np.sqrt(variance + epsilon)
    np.broadcast_arrays(param - move, squares, average, move)
  samples:
    - {mean_square: {range: [1, 2]}, centered: false, weight_decay: 0}
    - {mean_square: {range: [1, 2]}, mean_grad: {range: [0, 0.5]}, centered: true, momentum: 0.5}

- op: _adagrad
  args: >-
    (Tensor param, Tensor gradient, Tensor moment, float learning_rate, float epsilon, float
    weight_decay)
  output: (Tensor param_out, Tensor moment_out)
  doc: Takes one step of Adagrad. `moment` is the running sum of the squared gradients.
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
