// Tensors on memory that a NumPy array owns, and memory of ours that other libraries use.
#pragma once

#include <map>

#include "python/native/base/object.h"
#include "runtime/tensor/storage.h"

namespace gs::python {

// `owner` is the array or buffer at the root of the bases of `array`. Tensors with the same owner
// share one storage, and so see each other's writes.
PyObject* share_array(PyObject* array, PyObject* owner);

// The functions of runtime/autograd/writes/foreign_writes.h, for tensors. A checksum is an int or
// None.
PyObject* watch_memory(PyObject* tensor);
void check_memory(PyObject* tensor, PyObject* checksum);

// Keeps a storage alive for another library. If that hands the memory back, the new tensor gets
// the same storage, and so the same version. Use it only under the interpreter's lock.
class Lent {
 public:
  explicit Lent(Storage& storage);
  Lent(const Lent&) = delete;
  Lent& operator=(const Lent&) = delete;
  ~Lent();

  // A lent storage that holds these bytes at a multiple of `step` from its start, or null.
  static Ref<Storage> find(const std::byte* start, size_t bytes, size_t step, Place place);

 private:
  using Table = std::multimap<uintptr_t, Storage*>;
  static Table& all();

  Ref<Storage> storage_;
  Table::iterator entry_;
};

}  // namespace gs::python
