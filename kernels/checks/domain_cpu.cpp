// Checks on the CPU that an argument's values lie in a range.
#include "kernels/checks/domain.h"

#include <span>
#include <string_view>

#include "kernels/math/fault.h"
#include "runtime/tensor/copy.h"

namespace gs::cpu::kernels {
namespace {

constexpr size_t kBlock = 256;

// Tests a whole block, because the compiler vectorizes a loop that has a fixed length and no early
// exit.
template <class T>
bool excludes_any(math::Domain<T> domain, const T* block) {
  int excluded = 0;
  for (size_t i = 0; i < kBlock; ++i) excluded |= static_cast<int>(domain.excludes(block[i]));
  return excluded != 0;
}

}  // namespace

void check_domain(const Array& x, double low, double high, std::string_view rule,
                  const Array& out) {
  copy_array(x, out);
  visit_float_compute(out.dtype(), [&]<class T>(T) {
    const math::Domain<T> domain{static_cast<T>(low), static_cast<T>(high)};
    std::span<const T> values(out.data<T>(), out.numel());
    while (values.size() >= kBlock && !excludes_any(domain, values.data())) {
      values = values.subspan(kBlock);
    }
    for (const T value : values) {
      if (domain.excludes(value)) throw_outside_domain(rule, value);
    }
  });
}

}  // namespace gs::cpu::kernels
