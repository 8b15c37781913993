// Boxed arguments and results: how interceptors and replay see the call of any op.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace gs {

// An argument or result of any type. Numbers and bools are all held as Scalar, and None as
// std::monostate. The members are defined out of line to keep the code of each generated op small.
class Value {
 public:
  using Variant =
      std::variant<std::monostate, Tensor, TensorList, Scalar, std::string, Ints, Floats, DType>;

  Value();
  Value(const Tensor& tensor);
  Value(const TensorList& tensors);
  Value(const Operand& operand);
  Value(Scalar scalar);
  Value(std::string_view text);
  Value(const char* text) : Value(std::string_view(text)) {}
  Value(const Ints& ints);
  Value(const Floats& floats);
  Value(const Padding& padding);  // This holds "SAME" or the amounts.
  Value(DType dtype);
  template <class T>
  requires std::is_arithmetic_v<T> Value(T number) : Value(Scalar(number)) {}
  template <class T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}

  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  bool is_none() const { return held_.index() == 0; }
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&held_);
  }

  template <class T>
  T* get_if() {
    return std::get_if<T>(&held_);
  }

  // Converts the value to an argument of type T, or throws TypeError. The result may point into it.
  template <class T>
  T as() const {
    if constexpr (requires(T maybe) { maybe.has_value(); }) {
      return is_none() ? T() : T(as<typename T::value_type>());
    } else {
      return get(std::type_identity<T>());
    }
  }

 private:
  Tensor get(std::type_identity<Tensor>) const;
  TensorList get(std::type_identity<TensorList>) const;
  Operand get(std::type_identity<Operand>) const;
  Scalar get(std::type_identity<Scalar>) const;
  double get(std::type_identity<double>) const;
  int64_t get(std::type_identity<int64_t>) const;
  bool get(std::type_identity<bool>) const;
  std::string_view get(std::type_identity<std::string_view>) const;
  Ints get(std::type_identity<Ints>) const;
  Floats get(std::type_identity<Floats>) const;
  Padding get(std::type_identity<Padding>) const;
  DType get(std::type_identity<DType>) const;

  Variant held_;
};

using Values = std::vector<Value>;

// Prints a tensor as its dtype and shape, and any other value as Python would.
std::string to_string(const Value& value);

// The tensors among some values, those in lists too.
TensorList tensors_in(std::span<const Value> values);

// An op's results, one Value for each output of its entry.
Values box_results(const Tensor& result);
Values box_results(const TensorList& result);
Values box_tensors(std::span<const Tensor> results);
template <size_t N>
Values box_results(const std::array<Tensor, N>& results) {
  return box_tensors(results);
}

}  // namespace gs
