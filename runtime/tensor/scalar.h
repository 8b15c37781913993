// A number that has a kind (bool, integer or float) but no dtype, as Python's numbers do.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "runtime/tensor/dtype.h"

namespace gs {

class Scalar {
 public:
  constexpr Scalar() : integer_(0), kind_(Kind::Integer) {}
  template <std::integral T>
  constexpr Scalar(T value)
      : integer_(static_cast<int64_t>(value)),
        kind_(std::same_as<T, bool> ? Kind::Bool : Kind::Integer) {}
  template <std::floating_point T>
  constexpr Scalar(T value) : real_(static_cast<double>(value)), kind_(Kind::Float) {}

  constexpr Kind kind() const { return kind_; }
  constexpr double real() const {
    return kind_ == Kind::Float ? real_ : static_cast<double>(integer_);
  }
  // This is valid only for the bool and integer kinds.
  constexpr int64_t integer() const { return integer_; }

  // The address of the stored value, which is eight bytes of type `data_dtype()`.
  const void* data() const { return &integer_; }
  constexpr DType data_dtype() const {
    return kind_ == Kind::Float ? DType::Float64 : DType::Int64;
  }

 private:
  union {
    int64_t integer_;
    double real_;
  };
  Kind kind_;
};

std::string to_string(Scalar value);

}  // namespace gs
