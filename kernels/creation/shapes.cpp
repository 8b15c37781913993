// The shape rules of ops that make a tensor from numbers alone.
#include <cmath>

#include "kernels/creation/shapes.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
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

Meta created_full(const Ints& shape, Scalar value, const std::optional<DType>& dtype) {
  Meta meta = created(shape, !dtype && value.kind() == Kind::Bool ? DType::Bool : dtype);
  check_fits(value, meta.dtype);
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
  report_value_read(end);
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
