// Matches the arguments of a vector call to an op's parameters, and converts them.
#pragma once

#include <array>
#include <span>

#include "python/native/base/values.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/dispatch/op.h"

namespace gs::python {
namespace detail {

// Leaves null in the slot of each argument that was not given. `self` is null for a function.
void bind(const OpInfo& op, size_t required, PyObject* self, PyObject* const* args,
          Py_ssize_t count, PyObject* keywords, PyObject** slots);

using Slots = std::span<PyObject* const>;

// An array is copied into `made`, which then owns the result, beside the tensors among `all`.
const Tensor& read_tensor(PyObject* object, const ArgInfo& arg, Tensor& made, Slots all);
Operand read_operand(PyObject* object, const ArgInfo& arg, Tensor& made, Slots all);
void check_target(PyObject* object, const ArgInfo& arg);

}  // namespace detail

// The op's last argument, which is variadic: the tensors after the others, or one list of them.
TensorList gather_tensors(const OpInfo& op, PyObject* self, PyObject* const* args,
                          Py_ssize_t count);

// The results that an op did not leave out: a tuple, or the first alone.
PyObject* to_python_present(std::span<const Tensor> results);

// The results of its getters live as long as it does.
template <size_t N>
class Arguments {
 public:
  Arguments(const OpInfo& op, size_t required, PyObject* self, PyObject* const* args,
            Py_ssize_t count, PyObject* keywords)
      : op_(&op) {
    const size_t first = self != nullptr ? 1 : 0;
    if (keywords != nullptr || first + count != N) {
      detail::bind(op, required, self, args, count, keywords, slots_.data());
      return;
    }
    for (size_t i = 0; i < N; ++i) slots_[i] = i < first ? self : args[i - first];
  }

  const Tensor& tensor(size_t i) {
    return is_exact(i) ? unwrap(slots_[i])
                       : detail::read_tensor(slots_[i], op_->args[i], made_[i], slots_);
  }
  Operand operand(size_t i) {
    return is_exact(i) ? unwrap(slots_[i])
                       : detail::read_operand(slots_[i], op_->args[i], made_[i], slots_);
  }
  // What an in-place op overwrites. An array would not do: the write would go to a copy.
  const Tensor& target(size_t i) const {
    if (!is_exact(i)) detail::check_target(slots_[i], op_->args[i]);
    return unwrap(slots_[i]);
  }

  template <class T>
  T get(size_t i) const {
    return read<T>(slots_[i] != nullptr ? slots_[i] : Py_None, op_->args[i].name);
  }
  template <class T>
  T get(size_t i, T otherwise) const {
    return slots_[i] != nullptr ? get<T>(i) : otherwise;
  }

 private:
  bool is_exact(size_t i) const {
    return slots_[i] != nullptr && Py_IS_TYPE(slots_[i], &tensor_type);
  }

  const OpInfo* op_;
  std::array<PyObject*, N> slots_{};
  std::array<Tensor, N> made_;
};

}  // namespace gs::python
