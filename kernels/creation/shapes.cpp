// Shape inference for ops that make, copy or fill a tensor.
#include <cmath>

#include "kernels/index/selection.h"
#include "kernels/shapes/infer.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/numbers.h"

namespace gs::shapes {
namespace {

int64_t range_length(Scalar start, Scalar end, Scalar step, bool is_real) {
  if (step.real() == 0) fail<ValueError>("step must not be zero");
  double length = std::ceil((end.real() - start.real()) / step.real());
  if (!is_real) {
    const __int128_t span = __int128_t{end.integer()} - start.integer();
    const __int128_t count =
        (span + step.integer() - (step.integer() > 0 ? 1 : -1)) / step.integer();
    length = static_cast<double>(count);
  }
  if (!(length < 0x1p53) || std::isinf(step.real())) {
    fail<ValueError>("the range from {} to {} in steps of {} has no usable length", start, end,
                     step);
  }
  return length > 0 ? static_cast<int64_t>(length) : 0;
}

}  // namespace

Meta same_as(const Tensor& x) { return {x.shape(), x.dtype()}; }

Meta with_dtype(const Tensor& x, DType dtype) { return {x.shape(), dtype}; }

Crossing overwritten(const Tensor& x, const Tensor& value) {
  check_broadcasts(value.shape(), x.shape());
  return {same_as(x), x.place()};
}

Meta filled(const Tensor& x, Scalar value) {
  check_fits(value, x.dtype());
  return same_as(x);
}

Meta created(const Ints& shape, const std::optional<DType>& dtype) {
  checked_numel(shape);
  return {shape, dtype.value_or(default_dtype())};
}

Meta created_float(const Ints& shape, const std::optional<DType>& dtype) {
  if (dtype && !is_float(*dtype)) fail<TypeError>("'dtype' must be a float, got {}", *dtype);
  return created(shape, dtype);
}

Meta created_full(const Ints& shape, Scalar value, const std::optional<DType>& dtype) {
  Meta meta = created(shape, !dtype && value.kind() == Kind::Bool ? DType::Bool : dtype);
  check_fits(value, meta.dtype);
  return meta;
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

Meta range(Scalar start, Scalar end, Scalar step, const std::optional<DType>& dtype) {
  const bool is_real =
      start.kind() == Kind::Float || end.kind() == Kind::Float || step.kind() == Kind::Float;
  const int64_t length = range_length(start, end, step, is_real);
  Meta meta = created({length}, dtype.value_or(is_real ? default_dtype() : DType::Int64));
  if (length > 0) {
    check_fits(start, meta.dtype);
    check_fits(is_real ? Scalar(start.real() + static_cast<double>(length - 1) * step.real())
                       : Scalar(start.integer() + (length - 1) * step.integer()),
               meta.dtype);
  }
  return meta;
}

Meta range_to(const Tensor& end) {
  report_host_read(end);
  report_shape_from_values();
  return created({std::max<int64_t>(item(end).integer(), 0)}, DType::Int64);
}

Meta repetitions(const Ints& counts, int64_t size) {
  if (counts.size() != 1 && std::ssize(counts) != size) {
    fail<ValueError>("needs one count, or one for each of {} items, got {}", size, counts.size());
  }
  int64_t total = 0;
  for (const int64_t count : counts) {
    if (count < 0) fail<ValueError>("a count must not be negative, got {}", count);
    if (__builtin_add_overflow(total, count, &total)) fail<ValueError>("the counts are too large");
  }
  return created({counts.size() == 1 ? checked_numel({size, total}) : total}, DType::Int64);
}

}  // namespace gs::shapes
