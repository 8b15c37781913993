// The shape rules of the attention kernels.
#include "kernels/attention/shapes.h"

#include "runtime/base/message.h"

namespace gs::shapes {

std::array<Meta, 2> attended(const Tensor& query, const Tensor& key, const Tensor& value,
                             const Tensor& bias) {
  const Dims& q = query.shape();
  const Dims& k = key.shape();
  const Dims& v = value.shape();
  if (q.size() != 4 || k.size() != 4 || v.size() != 4 || q[0] != k[0] || q[3] != k[3] ||
      !std::equal(k.begin(), k.end() - 1, v.begin()) || key.numel() == 0 || value.numel() == 0 ||
      query.numel() == 0 || q[2] % k[2] != 0) {
    fail<ValueError>("cannot attend with shapes {}, {} and {}", q, k, v);
  }
  if (bias.defined()) check_broadcasts(bias.shape(), {q[0], q[2], q[1], k[1]});
  const DType dtype = compute_dtype(query.dtype());
  return {{{{q[0], q[1], q[2], v[3]}, dtype}, {{q[0], q[2], 2, q[1]}, dtype}}};
}

std::array<Meta, 3> attention_gradients(const Tensor& gradient, const Tensor& query,
                                        const Tensor& key, const Tensor& value, const Tensor& bias,
                                        const Tensor& result, const Tensor& statistics) {
  const auto [whole, each] = attended(query, key, value, bias);
  if (gradient.shape() != whole.shape || result.shape() != whole.shape ||
      statistics.shape() != each.shape) {
    fail<ValueError>("needs a result of shape {} and statistics of shape {}", whole.shape,
                     each.shape);
  }
  return {{{query.shape(), whole.dtype}, {key.shape(), whole.dtype}, {value.shape(), whole.dtype}}};
}

Meta attended_in_dtype(const Tensor& query, const Tensor& key, const Tensor& value,
                       const Tensor& mask, double dropout) {
  if (key.dtype() != query.dtype() || value.dtype() != query.dtype()) {
    fail<TypeError>("needs one dtype, got {}, {} and {}", query.dtype(), key.dtype(),
                    value.dtype());
  }
  if (!(dropout >= 0 && dropout <= 1)) fail<ValueError>("{} is no probability", dropout);
  return {attended(query, key, value, mask)[0].shape, query.dtype()};
}

std::array<Meta, 3> attention_gradients_in_dtype(const Tensor& gradient, const Tensor& query,
                                                 const Tensor& key, const Tensor& value,
                                                 const Tensor& mask, double dropout) {
  const Meta result = attended_in_dtype(query, key, value, mask, dropout);
  if (gradient.shape() != result.shape) {
    fail<ValueError>("needs a gradient of shape {}, got {}", result.shape, gradient.shape());
  }
  return {same_as(query), same_as(key), same_as(value)};
}

}  // namespace gs::shapes
