# Entries that a user might write, and that the library's own registry has no need of.

- op: constant
  args: (Tensor x)
  elementwise: 1
  inplace: x

- op: attribute_only
  args: (Tensor x, float level = 2)
  elementwise: level

- op: same
  args: (Tensor x, float unused = 0, str label = "a\"b??/", int[] axes = [0, 1], DType? dtype = None)
  elementwise: |
    _ = unused
    _ = label
    _ = axes
    _ = dtype
    x
  python: [top, method]

- op: first
  args: (Tensor x, Tensor y)
  elementwise: sin(x)

- op: step_sign
  args: (Tensor x)
  elementwise: (x > 0) - (x < 0)
  dtypes: [float32, int32]

- op: inside
  args: (Tensor x, float low = -inf, float high = inf)
  elementwise: low < x < high

- op: truthy
  args: (Tensor x)
  elementwise: x * x
  dtypes: numbers -> bool

- op: inverse_square
  args: (Tensor x)
  elementwise: x ** -2
  dtypes: all -> float

- op: polar
  args: (Tensor self, Tensor other)
  output: (Tensor kernel, Tensor angle)
  elementwise: hypot(self, other), atan2(other, self)
  backward:
    self: grad_kernel * self / kernel - grad_angle * other / kernel ** 2
  inplace: [self, other]
  python: [top, method]

- op: radius
  args: (Tensor x, Tensor y)
  elementwise: |
    r, _ = polar(x, other=y)
    r

- op: angle_of
  args: (Tensor x, Tensor y)
  composite: |
    _, angle = polar(x, y)
    angle

- op: masked
  args: (Tensor x, Tensor? mask = None, Scalar fill = 0)
  elementwise: x if mask is None else where(~mask, fill, x)
  inplace: x

- op: gated
  args: (Tensor x, Tensor gate, bool flip = False)
  elementwise: x * (gate ^ flip)
  dtypes: {gate: bool}

- op: capped
  args: (Tensor x, float? cap = None, int? times = None, Scalar? shift = None)
  elementwise: |
    y = x if cap is None or cap <= 0 else cap * tanh(x / cap)
    z = y if times is None else y * times
    z if shift is None else z + shift

- op: capped_twice
  args: (Tensor x)
  elementwise: capped(x) + capped(x, cap=3, times=2, shift=0.5)

- op: by_mode
  args: (Tensor x, str mode = "exp", str? extra = None, int[] axes = 0, DType kind = "float32")
  elementwise: |
    plain = extra is None and axes + [1] == [0, 1] and kind != "float64"
    exp(x) if mode in ("exp", "e") and plain else x * (mode == "twice")

- op: counted
  args: (Tensor x, int n = 3)
  elementwise: x * (n // 2) + n % 2 - x // 2
  dtypes: integers

- op: awkward
  args: >-
    (Tensor class_weight, Tensor new, Tensor input_value, Tensor output_value, Tensor in_place_info,
    float errno = 1, float st_mtime = 1, float NAN = 1, float I = 1, float math = 1, float ops = 1,
    float std = 1, float t1 = 1, float new_write = 1, float op = 1, float dtype = 1)
  elementwise: |
    auto = class_weight * new * input_value * output_value * in_place_info
    exp(auto * errno * st_mtime * NAN * I * math * ops * std * t1 * new_write * op * dtype)
  inplace: new

- op: generated
  args: (Tensor x, float python = 1, int shapes = 0, bool formula = True)
  composite: |
    int = ndim(x) + shapes
    Tensor = x * python
    Tensor if formula and int > 0 else x

- op: checked
  args: (Tensor x, Tensor? w = None, int[]? axis = None, str? mode = None, Scalar s = 1)
  composite: |
    limit = 3
    assert limit is not None and (w is None or shape(w) == shape(x)), "shapes \"differ\" ??/"
    assert mode is None or mode != "bad", "{} is bad"
    assert s > 0 and len(shape(x)[1:]) < 9, "too small"
    picked = None if s > 1 else 1
    sum(x, axis, "float64") if picked is None else x * picked
  inplace: x

- op: ends
  args: (Tensor[] parts)
  output: (Tensor head, Tensor tail)
  composite: (parts[0], parts[-1]) if len(parts) > 1 else polar(parts[0], parts[0])
  samples: [{}, {parts: []}]

- op: pair
  args: (Tensor x)
  output: (Tensor[] out)
  composite: '[x, x + 1]'

- op: nothing_in
  args: ()
  composite: zeros([2])

- op: turned
  args: (Tensor x, int axis = 0)
  view: flip(x, axis)

- op: to_single
  args: (Tensor x, Scalar top = 1, int? axis = None, str mode = "a", str? extra = None)
  infer: with_dtype(x, "float32")
  kernel: to_single
  backward:
    x: |
      scaled = grad / numel(out) * top
      sum(scaled, axis) if mode == "a" and extra is None else scaled
  inplace: x

- op: product
  args: (Tensor x, Tensor y, Tensor? bias, int bias_given, int x_meta)
  infer: matrix_product(x, y, None, False, False)
  kernel: product
  backward:
    x: reshape(grad, shape(x)) * x_meta if bias is None else grad * bias_given
    y: none
    bias: grad

- op: glued
  args: (Tensor[] parts, Tensor scale, int parts_count = 0, Scalar low = 0)
  infer: created_uniform(shape(scale), None, low, 1)
  kernel: glued
  backward:
    parts: split(grad * scale, len(parts) + parts_count)
    scale: grad * parts[0]
