// The Tensor handle, and Operand: a tensor or a plain number.
#pragma once

#include <concepts>
#include <memory>
#include <vector>

#include "runtime/tensor/array.h"
#include "runtime/tensor/scalar.h"

namespace gs {

// The base class of a tensor's autograd state. It lets a tensor own that state although this folder
// does not depend on autograd.
struct AutogradBase : pool::Allocated {
  AutogradBase() = default;
  AutogradBase(const AutogradBase&) = delete;
  AutogradBase& operator=(const AutogradBase&) = delete;
  virtual ~AutogradBase() = default;
};

// The object that all handles on one tensor share.
struct TensorImpl final : RefCounted, pool::Allocated {
  explicit TensorImpl(Array data) : array(std::move(data)) {}
  TensorImpl(const Dims& shape, DType dtype, Place place) : array(shape, dtype, place) {}
  TensorImpl(const Array& source, const Geometry& geometry) : array(source, geometry) {}
  static void destroy(TensorImpl* impl) noexcept;

  // This is declared first so that it is freed after the array, since its destructor counts the
  // storage's remaining users.
  std::unique_ptr<AutogradBase> autograd;
  Array array;
  // The tensor's Python object, if it has one. The pointer does not own it.
  void* embedder_object = nullptr;
};

// A handle on a tensor. Copies of a handle are the same tensor, so `const` does not protect the
// data. A default-constructed handle stands for None.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(Array array);
  // Makes a tensor on the storage of `source`, with another geometry. It has no history and no
  // base.
  Tensor(const Array& source, const Geometry& geometry);
  // Returns another handle on a tensor that is still alive.
  static Tensor share(TensorImpl& impl);
  // Allocates a contiguous tensor, and does not initialise it.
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
