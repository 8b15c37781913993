# Subtly wrong ops in the language of named axes. `doc` names the check that each must fail.

- op: confuses_two_axes
  doc: values
  args: (Tensor x)
  shapes: {x: ... i j, out: ... i}
  rowwise: row_sum(x, "j") / row_length("i")
  reference: x.mean(-1)

- op: rule_forgets_ignored_labels
  doc: gradients
  args: (Tensor x, Tensor label, int ignore = -100)
  shapes: {x: ... v, label: ..., out: ...}
  dtypes: {default: floats, label: integers}
  rowwise: where(label == ignore, 0, row_sum(x * x) - row_at(x, where(label == ignore, 0, label)))
  backward: {x: 'grad * (2 * x - where(row_index() == label, 1, 0))'}

- op: rule_forgets_the_dropped
  doc: gradients
  args: (Tensor x, float p = 0.5)
  elementwise: where(rand_like(x) < p, 0, x / (1 - p))
  backward: {x: grad / (1 - p)}

- op: wrong_gradient_of_a_rounded_result
  doc: gradients
  args: (Tensor x)
  dtypes: {default: floats, out: bfloat16}
  elementwise: x * x
  backward: {x: 2.01 * x * grad}
