// Operators on tensors. Each is the op that the same operator calls in Python.
#pragma once

#include <concepts>
#include <type_traits>

#include "ops.h"

namespace gs {
namespace detail {

template <class T>
concept TensorOrNumber =
    std::same_as<T, Tensor> || std::same_as<T, Scalar> || std::is_arithmetic_v<T>;

// With a plain `Operand` on each side, two numbers would give a tensor.
template <class X, class Y>
concept Operands = TensorOrNumber<X> && TensorOrNumber<Y> &&
    (std::same_as<X, Tensor> || std::same_as<Y, Tensor>);

}  // namespace detail

template <class X, detail::Operands<X> Y>
Tensor operator+(const X& x, const Y& y) {
  return ops::add(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator-(const X& x, const Y& y) {
  return ops::subtract(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator*(const X& x, const Y& y) {
  return ops::multiply(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator/(const X& x, const Y& y) {
  return ops::divide(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator%(const X& x, const Y& y) {
  return ops::remainder(x, y);
}

template <class X, detail::Operands<X> Y>
Tensor operator==(const X& x, const Y& y) {
  return ops::equal(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator!=(const X& x, const Y& y) {
  return ops::not_equal(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator<(const X& x, const Y& y) {
  return ops::less_than(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator<=(const X& x, const Y& y) {
  return ops::less_equal(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator>(const X& x, const Y& y) {
  return ops::greater_than(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator>=(const X& x, const Y& y) {
  return ops::greater_equal(x, y);
}

template <class X, detail::Operands<X> Y>
Tensor operator&(const X& x, const Y& y) {
  return ops::bitwise_and(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator|(const X& x, const Y& y) {
  return ops::bitwise_or(x, y);
}
template <class X, detail::Operands<X> Y>
Tensor operator^(const X& x, const Y& y) {
  return ops::bitwise_xor(x, y);
}

inline Tensor operator-(const Tensor& x) { return ops::neg(x); }
inline Tensor operator~(const Tensor& x) { return ops::bitwise_not(x); }

// These write to the memory of `x`, so its other handles and its views see them.
inline Tensor operator+=(const Tensor& x, const Operand& y) { return ops::add_(x, y); }
inline Tensor operator-=(const Tensor& x, const Operand& y) { return ops::subtract_(x, y); }
inline Tensor operator*=(const Tensor& x, const Operand& y) { return ops::multiply_(x, y); }
inline Tensor operator/=(const Tensor& x, const Operand& y) { return ops::divide_(x, y); }

}  // namespace gs
