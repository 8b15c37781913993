// Matches the arguments of a vector call to an op's parameters, and converts them.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "python/native/base/values.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/dispatch/op.h"

namespace gs::python {
namespace detail {

// Puts each positional and keyword argument in the slot of its parameter, and leaves null in the
// slot of each that was not given. `self` is null for a function.
void bind(const OpInfo& op, PyObject* self, PyObject* const* args, Py_ssize_t count,
          PyObject* keywords, PyObject** slots);

using Slots = std::span<PyObject* const>;

// A wrapper returns one of these from its catch block, for an exception from `bind` or for a later
// one. Each gives the result of the call in another spelling, or raises: see failed_calls.h.
// `positional` has the arguments from parameter number `first` on that came without a keyword.
[[gnu::cold]] PyObject* after_failed_binding(const OpInfo& op, const std::exception& failure);
[[gnu::cold]] PyObject* after_failed_call(const OpInfo& op, const std::exception& failure,
                                          Slots slots, size_t first, Slots positional);

// These read the op's argument number `i`. A NumPy array is copied into `made`, on the place of the
// first tensor among the slots, and the result then refers to `made`.
const Tensor& read_tensor(const OpInfo& op, size_t i, Slots slots, Tensor& made);
Operand read_operand(const OpInfo& op, size_t i, Slots slots, Tensor& made);

// Reads a variadic list: the tensors from `first` up to `end`, or a single list of them.
TensorList gather_tensors(const ArgInfo& arg, PyObject* const* first, PyObject* const* end);

// The default as a value of the parameter's C++ type.
template <class T>
T default_as(const DefaultValue& value) {
  if constexpr (requires(T maybe) { maybe.has_value(); }) {
    return default_as<typename T::value_type>(value);
  } else if constexpr (std::same_as<T, Scalar>) {
    return value.number;
  } else if constexpr (std::same_as<T, double>) {
    return value.number.real();
  } else if constexpr (std::integral<T>) {
    return static_cast<T>(value.number.integer());
  } else if constexpr (std::same_as<T, std::string_view>) {
    return value.text;
  } else if constexpr (std::same_as<T, DType>) {
    return value.dtype;
  } else if constexpr (std::same_as<T, Floats>) {
    return value.floats;
  } else if constexpr (std::same_as<T, Ints>) {
    return value.is_list ? Ints(value.ints) : Ints(value.number.integer());
  } else {
    return value.text.empty() ? Padding(default_as<Ints>(value)) : Padding(value.text);
  }
}

}  // namespace detail

// Converts the results of an op that has several. If its entry lets it leave some out, the others
// make the tuple, and a single one is returned by itself.
PyObject* results_to_python(const OpInfo& op, std::span<const Tensor> results);

// For `Arguments`, when the number of the op's parameters is known only at run time.
inline constexpr size_t kAnyCount = SIZE_MAX;

// The arguments of one call of an op with N parameters.
template <size_t N>
class Arguments {
 public:
  Arguments(const OpInfo& op, PyObject* self, PyObject* const* args, Py_ssize_t count,
            PyObject* keywords)
      : op_(&op), args_(args), count_(count), first_(self != nullptr ? 1 : 0) {
    if (keywords != nullptr || first_ + count != N) {
      detail::bind(op, self, args, count, keywords, slots_.data());
      return;
    }
    for (size_t i = 0; i < kSlots; ++i) slots_[i] = i < first_ ? self : args[i - first_];
  }

  // Argument number `i` as a T. A Tensor or an Operand is valid for as long as this object lives.
  template <class T>
  [[gnu::always_inline]] decltype(auto) get(size_t i) {
    if constexpr (std::same_as<T, Tensor>) {
      return tensor(i);
    } else if constexpr (std::same_as<T, Operand>) {
      return operand(i);
    } else if constexpr (std::same_as<T, TensorList>) {
      return tensors(i);
    } else {
      return attribute<T>(i);
    }
  }

  // It is out of line so that a wrapper keeps nothing in registers for it.
  [[gnu::cold, gnu::noinline]] PyObject* after_failure(const std::exception& failure) const {
    return detail::after_failed_call(*op_, failure, slots_, first_, {args_, count_});
  }

 private:
  static constexpr size_t kSlots = N == kAnyCount ? kMaxArgs : N;

  bool is_plain_tensor(size_t i) const {
    return slots_[i] != nullptr && Py_IS_TYPE(slots_[i], &tensor_type);
  }

  [[gnu::always_inline]] const Tensor& tensor(size_t i) {
    return is_plain_tensor(i) ? unwrap(slots_[i]) : detail::read_tensor(*op_, i, slots_, made_[i]);
  }

  [[gnu::always_inline]] Operand operand(size_t i) {
    return is_plain_tensor(i) ? unwrap(slots_[i]) : detail::read_operand(*op_, i, slots_, made_[i]);
  }

  [[gnu::always_inline]] TensorList tensors(size_t i) const {
    const ArgInfo& arg = op_->args[i];
    if (!arg.variadic) return read<TensorList>(slots_[i], arg.name);
    return detail::gather_tensors(arg, args_ + std::min(i - first_, count_), args_ + count_);
  }

  template <class T>
  [[gnu::always_inline]] T attribute(size_t i) const {
    const ArgInfo& arg = op_->args[i];
    if (slots_[i] != nullptr) return read<T>(slots_[i], arg.name);
    if constexpr (requires(T maybe) { maybe.has_value(); }) {
      if (arg.default_value == nullptr) return std::nullopt;
    }
    return detail::default_as<T>(*arg.default_value);
  }

  const OpInfo* op_;
  PyObject* const* args_;
  size_t count_;
  size_t first_;  // The parameter that `args_` starts at.
  std::array<PyObject*, kSlots> slots_{};
  std::array<Tensor, kSlots> made_;
};

}  // namespace gs::python
