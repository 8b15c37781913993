// The Tensor handle, and Operand: a tensor or a plain number.
#pragma once

#include <concepts>
#include <memory>
#include <vector>

#include "runtime/tensor/array.h"
#include "runtime/tensor/scalar.h"

namespace gs {

// Autograd's per-tensor state, which core only owns.
struct AutogradBase : pool::Allocated {
  AutogradBase() = default;
  AutogradBase(const AutogradBase&) = delete;
  AutogradBase& operator=(const AutogradBase&) = delete;
  virtual ~AutogradBase() = default;
};

struct TensorImpl final : Counted, pool::Allocated {
  explicit TensorImpl(Array data) : array(std::move(data)) {}
  TensorImpl(const Dims& shape, DType dtype, Place place) : array(shape, dtype, place) {}
  TensorImpl(const Array& source, const Geometry& geometry) : array(source, geometry) {}
  static void destroy(TensorImpl* impl) noexcept;

  std::unique_ptr<AutogradBase> autograd;  // Freed after the array, whose other users it counts.
  Array array;
  void* host_object = nullptr;  // The live Python object for this tensor, if any. Not owned.
};

// Copies of a handle are the same tensor, so `const` does not protect the data.
// A default-made handle stands for None.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(Array array);
  // Another layout of the memory of `source`, with no history and no base.
  Tensor(const Array& source, const Geometry& geometry);
  // Another handle on a tensor that is still alive.
  static Tensor share(TensorImpl& impl);
  // New contiguous memory, not initialised.
  static Tensor allocate(const Dims& shape, DType dtype, Place place = {});

  bool defined() const { return static_cast<bool>(impl_); }
  bool is(const Tensor& other) const { return impl() == other.impl(); }
  TensorImpl* impl() const { return impl_.get(); }

  const Array& array() const { return impl_->array; }
  const Dims& shape() const { return array().shape(); }
  const Dims& strides() const { return array().strides(); }
  size_t ndim() const { return array().ndim(); }
  int64_t numel() const { return array().numel(); }
  DType dtype() const { return array().dtype(); }
  Place place() const { return array().place(); }
  bool is_contiguous() const { return array().is_contiguous(); }
  uint64_t inplace_version() const { return array().storage().version(); }

 private:
  Ref<TensorImpl> impl_;
};

using TensorList = std::vector<Tensor>;

// An input of an elementwise op. It borrows its tensor, so it is only for passing arguments.
class Operand {
 public:
  Operand() = default;
  Operand(const Tensor& tensor) : tensor_(tensor.defined() ? &tensor : nullptr) {}
  Operand(Scalar scalar) : scalar_(scalar), is_scalar_(true) {}
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number) : Operand(Scalar(number)) {}
  Operand(const std::optional<Scalar>& scalar)
      : scalar_(scalar.value_or(Scalar())), is_scalar_(scalar.has_value()) {}

  bool defined() const { return is_tensor() || is_scalar_; }
  bool is_tensor() const { return tensor_ != nullptr; }
  const Tensor& tensor() const { return *tensor_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_;
  bool is_scalar_ = false;
};

}  // namespace gs
