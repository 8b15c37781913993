# Entries with planted mistakes, which their generated tests must catch. See test_planted.py.

- op: sound
  args: (Tensor x, Tensor y)
  elementwise: sin(x) * y
  backward:
    x: grad * cos(x) * y
    y: grad * sin(x)

- op: wrong_sign
  args: (Tensor x)
  elementwise: cos(x)
  backward:
    x: grad * sin(x)

- op: slightly_wrong_in_y
  args: (Tensor x, Tensor y)
  elementwise: sin(x) * y
  backward:
    y: grad * sin(x) * 1.001

- op: wrong_at_second_order
  args: (Tensor x)
  elementwise: sin(x)
  backward:
    x: grad * cos(detach(x))
