// The kernel of `power` in statements.yaml.
#include <gradsmith/kernel.h>

#include <cmath>

namespace user::cpu::kernels {

void power(const Array& x, int64_t n, const Array& out) {
  const Array input = dense(x, DType::Float64);
  const Staged result(out, DType::Float64);
  for (int64_t i = 0; i < x.numel(); ++i) {
    result.data<double>()[i] = std::pow(input.data<double>()[i], static_cast<double>(n));
  }
  result.finish();
}

}  // namespace user::cpu::kernels
