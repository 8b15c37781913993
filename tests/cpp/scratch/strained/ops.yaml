# Entries that use what the library's own registry does not. Their generated tests must pass.

- op: three_lines
  args: (Tensor x, Tensor y)
  elementwise: x * sigmoid(y) + tanh(x * y)

- op: swiglu
  args: (Tensor gate, Tensor up, float beta = 1.5)
  elementwise: |
    s = sigmoid(beta * gate)
    gate * s * up
  inplace: gate

- op: lstm_state
  args: (Tensor i, Tensor f, Tensor g, Tensor cell)
  output: (Tensor h, Tensor c)
  elementwise: |
    fresh = sigmoid(f) * cell + sigmoid(i) * tanh(g)
    tanh(fresh), fresh
  inplace: [g, cell]

- op: rotate
  args: (Tensor x, Tensor y, float angle = 0.5)
  output: (Tensor u, Tensor v)
  elementwise: x * cos(angle) - y * sin(angle), x * sin(angle) + y * cos(angle)
  backward:
    x: grad_u * cos(angle) + grad_v * sin(angle)

- op: radius_squared
  args: (Tensor x, Tensor y)
  composite: |
    u, v = rotate(x, y, angle=0.25)
    u * u + v * v

- op: value_and_sign
  args: (Tensor x)
  output: (Tensor size, Tensor negative)
  elementwise: abs(x), x < 0

- op: affine
  args: (Tensor x, Tensor? weight = None, Tensor? bias = None, str mode = "plain")
  elementwise: |
    scaled = x if weight is None else x * weight
    shifted = scaled if bias is None else scaled + bias
    exp(shifted) if mode == "exp" else shifted
  inplace: x
  samples:
    - {weight: {}, bias: {}, mode: exp}
    - {weight: {}}
    - {bias: {}}
    - {}

- op: masked_product
  args: (Tensor x, Tensor y, Tensor mask)
  elementwise: where(mask & (x > y), x * y, y)
  inplace: x

- op: root_or_line
  args: (Tensor x)
  doc: The branch that is not taken is NaN for half of the inputs.
  elementwise: where(x > 0, sqrt(x) * log(x), x * x * x)

- op: power_series
  args: (Tensor x, int power = 3, Scalar offset = 1)
  elementwise: (x + offset) ** power + 2 ** x + pi

- op: ignores_an_input
  args: (Tensor x, Tensor unused)
  elementwise: sin(x)

- op: frozen_scale
  args: (Tensor x, Tensor scale)
  elementwise: x * x * scale
  backward:
    scale: none

- op: awkward_names
  args: (Tensor this, Tensor node, float default = 2.0, bool NULL = True)
  doc: "Quotes \" ''' \"\"\", braces {x} {{ y }} {% z %}, */ /*, ??/ and a last backslash: é \\"
  elementwise: |
    result = this * node
    result * default if NULL else result
  inplace: node

- op: relu
  args: (Tensor x)
  doc: A registry's own name wins over the library's.
  elementwise: x * x * x

- op: calls_own_relu
  args: (Tensor x)
  elementwise: relu(x) + elu(x, alpha=0.5)

- op: centred
  args: (Tensor x, int axis = -1)
  composite: swiglu(x - mean(x, axis, keepdim=True), x)
  inplace: x

- op: plus_sine
  args: (Tensor x, Tensor y)
  doc: In place, it ends in add_, while the sine has saved a y that may be the target.
  composite: x + sin(y) * ndim(x)
  inplace: x

- op: plus_own_sine
  args: (Tensor x)
  composite: x + sin(x)
  inplace: x

- op: running_sum
  args: (Tensor x)
  doc: Along the first axis.
  infer: same_as(x)
  kernel: running_sum
  backward:
    x: flip(running_sum(flip(grad, 0)), 0)
  dtypes: float64
  samples:
    - {x: [4, 2]}
    - {x: [3]}

- op: standardised
  args: (Tensor x, Tensor gain, Tensor? mask = None)
  output: (Tensor scaled, Tensor spread)
  doc: A result for each element and one for each row, after reductions nested three deep.
  rowwise: |
    kept = x if mask is None else where(mask, x, 0)
    centred = kept - row_mean(kept)
    size = sqrt(row_mean(centred * centred) + 0.5)
    gain * (centred - row_min(centred / size)), size
  samples:
    - {x: [3, 5], gain: [5], mask: [3, 5]}
    - {x: [3, 5], gain: [3, 1]}

- op: row_cosine
  args: (Tensor x, Tensor y, int[]? axis = -1)
  doc: Three reductions in one pass, over any axes.
  rowwise: row_sum(x * y) / sqrt(row_sum(x * x) * row_sum(y * y) + 0.25)
  axis: axis
  samples:
    - {x: [2, 3, 4], y: [2, 3, 4], axis: [0, 2]}
    - {x: [2, 3, 4], y: [3, 1], axis: 1}
    - {x: [2, 3], y: [3], axis: null}

- op: share_of_row
  args: (Tensor x, Tensor temperature)
  doc: It calls a rowwise op of the library, and one of its own registry.
  rowwise: softmax(x / temperature) * row_cosine(x, temperature) + row_length(x)
  inplace: x
  samples: {x: [2, 5], temperature: {shape: [2, 5], range: [0.5, 2]}}

- op: tops_its_row
  args: (Tensor x)
  rowwise: x == row_max(x)
  dtypes: floats -> bool

- op: counts_a_constant
  args: (Tensor x, float step = 0.5)
  doc: The inner sum is of a value that is the same all along the row.
  rowwise: row_sum(x * 0 + step) * row_sum(row_max(x) * step)
