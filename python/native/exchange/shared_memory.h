// Tensors on memory that a NumPy array owns, and memory of ours that other libraries use.
#pragma once

#include <map>

#include "python/native/base/object.h"
#include "runtime/tensor/storage.h"

namespace gs::python {

// Returns a tensor on the memory of a NumPy array. `owner` is the object at the end of the array's
// chain of `base` attributes. Tensors with the same owner share one storage, and so one version.
PyObject* share_array(PyObject* array, PyObject* owner);

// The functions of runtime/autograd/writes/foreign_writes.h, for tensors. A checksum is an int or
// None.
PyObject* watch_memory(PyObject* tensor);
void check_memory(PyObject* tensor, PyObject* checksum);

// Keeps a storage alive while another library uses it. If that library hands the memory back, the
// new tensor gets the same storage, and so the same version. Use it only under the interpreter's
// lock.
class ExportedStorage {
 public:
  explicit ExportedStorage(Storage& storage);
  ExportedStorage(const ExportedStorage&) = delete;
  ExportedStorage& operator=(const ExportedStorage&) = delete;
  ~ExportedStorage();

  // Returns the exported storage that contains these bytes at a multiple of `step` from its start,
  // or null.
  static Ref<Storage> find(const std::byte* start, size_t bytes, size_t step, Place place);

 private:
  using Table = std::multimap<uintptr_t, Storage*>;
  static Table& all();

  Ref<Storage> storage_;
  Table::iterator entry_;
};

}  // namespace gs::python
