# Subtly wrong ops. `gradsmith test` must fail the check that each one's `doc` names.

- op: clip_passes_all
  doc: gradients
  args: (Tensor x)
  elementwise: clip(x, -6, 6)
  backward: {x: grad}

- op: clip_one_side
  doc: gradients
  args: (Tensor x, float limit = 65504.0)
  elementwise: clip(x, -limit, limit)
  backward: {x: 'where(x < limit, grad, 0)'}

- op: scaled_clip_off_by_one
  doc: gradients
  args: (Tensor x, Tensor step)
  elementwise: clip(x / step, -128, 127) * step
  backward: {x: 'where(abs(x / step) < 128, grad, 0)'}
  samples: {x: [2, 3], step: {range: [0.1, 0.3]}}

- op: shifted_threshold
  doc: gradients
  args: (Tensor x)
  elementwise: relu(0.01 * x - 3)
  backward: {x: 'where(0.01 * x > 3.02, 0.01 * grad, 0)'}

- op: narrow_window
  doc: gradients
  args: (Tensor x)
  elementwise: where(abs(x / 3 - 5) < 0.1, 2 * x, x)
  backward: {x: grad}

- op: both_large
  doc: gradients
  args: (Tensor x, Tensor y)
  elementwise: where((x > 9) & (y > 9), x, x * y)
  backward: {x: grad * y}

- op: threshold_of_a_callee
  doc: gradients
  args: (Tensor x)
  elementwise: hardswish(x / 5)
  backward: {x: grad * (2 * x / 5 + 3) / 30}

- op: threshold_ignores_beta
  doc: gradients
  args: (Tensor x, float beta = 1.0)
  elementwise: minimum(beta * x, 20)
  backward: {x: 'where(x < 20, beta * grad, 0)'}

- op: threshold_of_a_norm
  doc: gradients
  args: (Tensor x)
  rowwise: x / maximum(sqrt(row_sum(x * x)) / 40, 1)
  backward: {x: grad}

- op: wrong_inside_its_range
  doc: gradients
  args: (Tensor x)
  elementwise: minimum(x * x, 9900)
  backward: {x: 2 * x * grad}
  samples: {x: {range: [0, 100]}}

- op: taylor_rule
  doc: gradients
  args: (Tensor x)
  elementwise: 3000 * tanh(x / 3000)
  backward: {x: grad}

- op: rounded_constant
  doc: gradients
  args: (Tensor x)
  elementwise: erf(x)
  backward: {x: grad * 1.128 * exp(-x * x)}

- op: sign_of_grad
  doc: gradients
  args: (Tensor x)
  elementwise: 2 * x
  backward: {x: 2 * abs(grad)}

- op: nan_far_out
  doc: gradients
  args: (Tensor x)
  elementwise: x * x / 2 + 5 * x
  backward: {x: grad * square(sqrt(x + 5))}

- op: second_order_far_out
  doc: gradients
  args: (Tensor x)
  elementwise: x * x
  backward: {x: '2 * grad * where(x > 30, detach(x), x)'}

- op: wrong_beside_detach
  doc: gradients
  args: (Tensor x)
  elementwise: x * detach(sin(x))
  backward: {x: grad * cos(x)}

- op: ties_to_the_wrong_end
  doc: gradients
  args: (Tensor x)
  rowwise: row_max(x)
  backward: {x: 'where(x == row_min(x), grad, 0)'}

- op: wrong_above_twenty
  doc: values
  args: (Tensor x)
  elementwise: where(x > 20, 20, log1p(exp(x)))
  reference: np.logaddexp(0, x)

- op: lacks_the_references_clamp
  doc: values
  args: (Tensor x)
  elementwise: exp(x)
  reference: np.exp(np.minimum(x, 15))

- op: rounds_the_other_way
  doc: values
  args: (Tensor x)
  elementwise: clip(round(x * 0.5), -8, 8)
  reference: np.clip(np.round(x * 0.5), -8, 7)

- op: misplaced_epsilon
  doc: values
  args: (Tensor x)
  rowwise: x / (sqrt(row_mean(x * x)) + 1e-6)
  reference: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)

- op: composite_clamps
  doc: values
  args: (Tensor x, Tensor w)
  composite: hardtanh(x @ w, -50, 50)
  reference: x @ w
  samples: {x: [2, 3], w: [3, 2]}

- op: composite_nan_gradient
  doc: gradients
  args: (Tensor x)
  composite: where(x > -10, sqrt(x + 10), 0)

- op: composite_rule_lacks_the_cap
  doc: gradients
  args: (Tensor x)
  composite: relu6(abs(x))
  backward: {x: grad * sign(x)}

- op: integer_cap
  doc: values
  args: (Tensor x)
  elementwise: minimum(x, 100)
  dtypes: integers
  reference: x

- op: rule_forgets_the_other_reduction
  doc: gradients
  args: (Tensor x, str reduction = "mean")
  composite: mean(x * x) if reduction == "mean" else sum(x * x)
  backward: {x: 2 * grad * x / numel(x)}

- op: tiny_and_half_as_steep
  doc: gradients
  args: (Tensor x)
  composite: 1e-10 * x * x
  backward: {x: 1e-10 * grad * x}
