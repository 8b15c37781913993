// The shape rules of ops that draw random numbers.
#include <cmath>

#include "kernels/random/shapes.h"
#include "runtime/base/message.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/numbers.h"

namespace gs::shapes {

Meta created_float(const Ints& shape, const std::optional<DType>& dtype) {
  if (dtype && !is_float(*dtype)) fail<TypeError>("'dtype' must be a float, got {}", *dtype);
  return created(shape, dtype);
}

Meta created_uniform(const Ints& shape, const std::optional<DType>& dtype, double low,
                     double high) {
  if (!(low <= high) || std::isinf(high - low)) {
    fail<ValueError>("needs finite bounds with min <= max, got {} and {}", low, high);
  }
  return created_float(shape, dtype);
}

Meta created_normal(const Ints& shape, const std::optional<DType>& dtype, double mean,
                    double deviation) {
  if (!std::isfinite(mean) || !std::isfinite(deviation) || deviation < 0) {
    fail<ValueError>("needs a finite mean and a finite std that is not negative, got {} and {}",
                     mean, deviation);
  }
  return created_float(shape, dtype);
}

Meta created_integers(const Ints& shape, const std::optional<DType>& dtype, int64_t low,
                      int64_t high) {
  Meta meta = created(shape, dtype.value_or(DType::Int64));
  if (meta.dtype == DType::Bool) fail<TypeError>("'dtype' must be a number, got bool");
  if (low < high) {
    check_fits(low, meta.dtype);
    check_fits(high - 1, meta.dtype);
    // A float's gaps grow outwards, so two neighbours at each end tell.
    const auto is_exact = [&](int64_t value) {
      return visit_dtype(meta.dtype,
                         [&]<class T>(T) { return convert<int64_t>(convert<T>(value)) == value; });
    };
    if (!is_exact(low) || !is_exact(high - 1) || !is_exact(std::min(low + 1, high - 1)) ||
        !is_exact(std::max(high - 2, low))) {
      fail<ValueError>("{} cannot hold every integer from {} to {}", meta.dtype, low, high - 1);
    }
  }
  return meta;
}

}  // namespace gs::shapes
