// Copies between tensors and C++ containers of plain numbers.
#pragma once

#include <algorithm>
#include <concepts>
#include <ranges>
#include <string>
#include <vector>

#include "runtime/base/error.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/copy.h"

namespace gs {
namespace detail {

template <class T>
constexpr std::optional<DType> dtype_for() {
  if (std::same_as<T, bool>) return DType::Bool;
  if (std::same_as<T, int8_t>) return DType::Int8;
  if (std::same_as<T, uint8_t>) return DType::UInt8;
  if (std::same_as<T, int16_t>) return DType::Int16;
  if (std::same_as<T, int32_t>) return DType::Int32;
  if (std::same_as<T, int64_t> || std::same_as<T, long long>) return DType::Int64;
  if (std::same_as<T, float>) return DType::Float32;
  if (std::same_as<T, double>) return DType::Float64;
  return std::nullopt;
}

template <class T>
concept HasDType = dtype_for<T>()
.has_value();

template <HasDType T>
inline constexpr DType kDTypeOf = dtype_for<T>().value_or(DType::Bool);

}  // namespace detail

// A copy, on the default place, of values in row-major order. With no dtype, they keep their own.
template <std::ranges::sized_range Range>
requires detail::HasDType<std::ranges::range_value_t<Range>> Tensor
to_tensor(const Range& values, const Dims& shape, std::optional<DType> dtype = std::nullopt) {
  using T = std::ranges::range_value_t<Range>;
  const auto count = static_cast<int64_t>(std::ranges::size(values));
  if (checked_numel(shape) != count) {
    throw ValueError("to_tensor: " + std::to_string(count) + " values do not fill shape " +
                     to_string(shape));
  }
  const Array host(shape, detail::kDTypeOf<T>);
  std::ranges::copy(values, host.data<T>());
  return Tensor(placed_on(dense(host, dtype.value_or(host.dtype())), default_place()));
}

// A copy of the values in row-major order, from any place, converted as `cast` would.
template <detail::HasDType T>
std::vector<T> to_vector(const Tensor& tensor) {
  if (!tensor.defined()) throw TypeError("to_vector: 'tensor' must be a tensor, got None");
  report_value_read(tensor);
  const Array host = dense(placed_on(tensor.array(), Place()), detail::kDTypeOf<T>);
  return std::vector<T>(host.data<T>(), host.data<T>() + host.numel());
}

}  // namespace gs
