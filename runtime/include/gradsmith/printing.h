// Writes tensors, and the facts about them, to a stream.
#pragma once

#include <concepts>
#include <ostream>
#include <string>

#include "runtime/autograd/nodes/history.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/numbers.h"

namespace gs {
namespace detail {

// Those that have a `to_string`, with no conversion.
template <class T>
concept Describable = std::derived_from<T, Dims> || std::same_as<T, DType> ||
    std::same_as<T, Place> || std::same_as<T, Scalar>;

inline constexpr int64_t kPrintedWhole = 1000;
inline constexpr int64_t kPrintedAtEachEnd = 3;
inline constexpr size_t kPrintIndent = std::string_view("Tensor(").size();

// Prints the part of `array` that starts at `offset`, from `axis` on.
inline void print_values(std::ostream& out, const Array& array, size_t axis, int64_t offset) {
  if (axis == array.ndim()) {
    const Scalar value = to_numbers(array.with_geometry({{}, {}, offset}))[0];
    if (value.kind() == Kind::Float) {
      out << value.real();
    } else {
      out << to_string(value);
    }
    return;
  }
  const int64_t size = array.shape()[axis];
  const bool is_cut = array.numel() > kPrintedWhole && size > 2 * kPrintedAtEachEnd;
  const std::string separator =
      axis + 1 == array.ndim() ? ", " : ",\n" + std::string(kPrintIndent + axis + 1, ' ');
  out << '[';
  for (int64_t index = 0; index < size; ++index) {
    if (index > 0) out << separator;
    if (is_cut && index == kPrintedAtEachEnd) {
      out << "..." << separator;
      index = size - kPrintedAtEachEnd;
    }
    print_values(out, array, axis + 1, offset + index * array.strides()[axis]);
  }
  out << ']';
}

}  // namespace detail

template <detail::Describable T>
std::ostream& operator<<(std::ostream& out, const T& value) {
  return out << to_string(value);
}

// Floats follow the stream's precision. Of a large tensor, only the ends of each axis show.
inline std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "None";
  report_value_read(tensor);
  out << "Tensor(shape=" << tensor.shape() << ", dtype=" << tensor.dtype()
      << ", place=" << tensor.place()
      << ", stop_gradient=" << (requires_grad(tensor) ? "False" : "True") << ",\n"
      << std::string(detail::kPrintIndent, ' ');
  if (tensor.numel() == 0) return out << "[])";
  detail::print_values(out, tensor.array(), 0, tensor.array().geometry().offset);
  return out << ')';
}

}  // namespace gs
