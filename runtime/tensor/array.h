// Strided, typed data with no history: what kernels work on, and what a grad node saves.
#pragma once

#include <vector>

#include "runtime/tensor/dtype.h"
#include "runtime/tensor/shape.h"
#include "runtime/tensor/storage.h"

namespace gs {

// A typed, strided window on a storage. Copies share the storage.
class Array {
 public:
  // Makes an undefined array, which stands for an absent optional input.
  Array() noexcept {}  // NOLINT(modernize-use-equals-default): `= default` would zero-fill first.
  // Allocates contiguous memory, and does not initialise it. Throws for an invalid shape.
  Array(const Dims& shape, DType dtype, Place place = {});
  // The geometry must lie within the storage.
  Array(Ref<Storage> storage, Geometry geometry, DType dtype, bool read_only = false);
  // Makes an array on the storage of `source`, with another geometry.
  Array(const Array& source, const Geometry& geometry);

  bool defined() const { return static_cast<bool>(storage_); }
  const Geometry& geometry() const { return geometry_; }
  const Dims& shape() const { return geometry_.shape; }
  const Dims& strides() const { return geometry_.strides; }
  size_t ndim() const { return geometry_.shape.size(); }
  int64_t numel() const { return numel_; }
  DType dtype() const { return dtype_; }
  bool is_contiguous() const { return contiguous_; }
  bool is_read_only() const { return read_only_; }
  Storage& storage() const { return *storage_; }
  Place place() const { return storage_->place(); }

  std::byte* bytes() const { return storage_->data() + geometry_.offset * item_size(dtype_); }
  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(bytes());
  }

  Array with_geometry(const Geometry& geometry) const { return {*this, geometry}; }

  bool shares_storage(const Array& other) const { return storage_.get() == other.storage_.get(); }
  bool is_same_as(const Array& other) const {
    return shares_storage(other) && dtype_ == other.dtype_ && geometry_ == other.geometry_;
  }
  // Whether the two arrays may have an element in common. False is certain, and true is not.
  // Different storages can overlap only if one of them is borrowed.
  bool may_overlap(const Array& other) const {
    return defined() && other.defined() &&
           (shares_storage(other) || storage_->is_borrowed() || other.storage_->is_borrowed()) &&
           overlaps_in_memory(other);
  }

 private:
  bool overlaps_in_memory(const Array& other) const;

  Ref<Storage> storage_;
  Geometry geometry_;
  int64_t numel_ = 0;
  DType dtype_ = DType::Float32;
  bool contiguous_ = true;
  bool read_only_ = false;
};

using ArrayList = std::vector<Array>;

}  // namespace gs
