#include "runtime/tensor/numbers.h"

#include <algorithm>

#include "runtime/base/message.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"

namespace gs {
namespace {

template <class T>
Scalar as_scalar(const T& element) {
  if constexpr (Narrow<T>) {
    return element.widen();
  } else if constexpr (std::same_as<T, bool>) {  // Shared memory may hold any byte for true.
    return reinterpret_cast<const uint8_t&>(element) != 0;
  } else {
    return element;
  }
}

}  // namespace

void check_fits(Scalar value, DType dtype) {
  if (kind_of(dtype) != Kind::Integer) return;
  const bool is_real = value.kind() == Kind::Float;
  const int64_t whole = is_real ? convert<int64_t>(value.real()) : value.integer();
  const int64_t stored =
      visit_dtype(dtype, [&]<class T>(T) { return convert<int64_t>(convert<T>(whole)); });
  if (stored != whole || (is_real && !(value.real() >= -0x1p63 && value.real() < 0x1p63))) {
    fail<ValueError>("{} does not fit in {}", value, dtype);
  }
}

Array from_numbers(std::span<const Scalar> values, const Dims& shape, std::optional<DType> dtype) {
  if (checked_numel(shape) != std::ssize(values)) {
    fail<ValueError>("{} values do not fill shape {}", values.size(), shape);
  }
  Kind kind = values.empty() ? Kind::Float : Kind::Bool;
  for (const Scalar& value : values) kind = std::max(kind, value.kind());
  Array array(shape, dtype.value_or(default_dtype(kind)));
  visit_dtype(array.dtype(), [&]<class T>(T) {
    T* element = array.data<T>();
    for (const Scalar& value : values) {
      check_fits(value, array.dtype());
      *element++ =
          value.kind() == Kind::Float ? convert<T>(value.real()) : convert<T>(value.integer());
    }
  });
  return array;
}

std::vector<Scalar> to_numbers(const Array& array) {
  const Array host = dense(placed_on(array, Place()), array.dtype());
  std::vector<Scalar> values(host.numel());
  visit_dtype(host.dtype(), [&]<class T>(T) {
    std::transform(host.data<T>(), host.data<T>() + host.numel(), values.begin(), as_scalar<T>);
  });
  return values;
}

Scalar item(const Tensor& tensor) {
  if (tensor.numel() != 1) {
    fail<ValueError>("only a tensor with one element is a number, and this has shape {}",
                     tensor.shape());
  }
  if (!tensor.place().is_cpu()) return to_numbers(tensor.array())[0];
  return visit_dtype(tensor.dtype(),
                     [&]<class T>(T) { return as_scalar(*tensor.array().data<T>()); });
}

}  // namespace gs
