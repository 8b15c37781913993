// Checks the values of an argument.
#include "kernels/math/domain.h"

#include <span>
#include <string_view>

#include "kernels/math/fault.h"
#include "runtime/core/copy.h"

namespace gs::cpu::kernels {

void in_domain(const Array& x, double low, double high, std::string_view rule, bool ends_only,
               const Array& out) {
  copy_array(x, out);
  visit_float_compute(out.dtype(), [&]<class T>(T) {
    const math::Domain<T> domain{static_cast<T>(low), static_cast<T>(high), ends_only};
    const std::span values(out.data<T>(), out.numel());
    // A loop with no exit is vectorised.
    int refused = 0;
    for (const T value : values) refused |= static_cast<int>(domain.refuses(value));
    if (refused == 0) return;
    for (const T value : values) {
      if (domain.refuses(value)) throw_outside_domain(rule, value);
    }
  });
}

}  // namespace gs::cpu::kernels
