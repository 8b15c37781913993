#include "python/native/exchange/shared_memory.h"

#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/writes/foreign_writes.h"
#include "runtime/base/message.h"

namespace gs::python {
namespace {

const Array& array_in(PyObject* object) {
  if (!is_tensor(object)) fail<TypeError>("takes a tensor, got {}", describe(object));
  return unwrap(object).array();
}

// The buffer protocol's view of an array, with strides in bytes.
class BufferView {
 public:
  explicit BufferView(PyObject* array) { check(PyObject_GetBuffer(array, &view_, PyBUF_STRIDES)); }
  BufferView(const BufferView&) = delete;
  BufferView& operator=(const BufferView&) = delete;
  ~BufferView() { PyBuffer_Release(&view_); }

  bool is_read_only() const { return view_.readonly != 0; }
  // The geometry in bytes. Its offset is the address of the first element.
  Geometry in_bytes() const {
    return {{view_.shape, view_.shape + view_.ndim},
            {view_.strides, view_.strides + view_.ndim},
            reinterpret_cast<intptr_t>(view_.buf)};
  }
  // The addresses of its first and last bytes.
  Extent addresses() const {
    const Extent starts = in_bytes().extent();
    return view_.len == 0 ? starts : Extent{starts.low, starts.high + view_.itemsize - 1};
  }

 private:
  Py_buffer view_{};
};

// Holds NumPy's memory for a borrowed storage. It keeps the memory alive, and its owner from being
// resized.
struct ImportedBuffer {
  using Key = std::pair<int64_t, int64_t>;

  // The borrowed storages by address range. The interpreter's lock guards the map, which is never
  // freed, since tensors may outlive static objects.
  static std::map<Key, Storage*>& open() {
    static auto* const table = new std::map<Key, Storage*>;
    return *table;
  }
  static void end(void* context) noexcept {
    if (PyGILState_Check() == 0) return;  // Python is ending this daemon thread.
    const std::unique_ptr<ImportedBuffer> imported(static_cast<ImportedBuffer*>(context));
    open().erase(imported->key);
  }

  ImportedBuffer(PyObject* array, PyObject* owner) : array(Object::share(array)), exported(owner) {}

  Object array;
  BufferView exported;
  Key key;
};

Ref<Storage> storage_of(PyObject* array, PyObject* owner, const Extent& needed, DType dtype) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): as below.
  const auto* const lowest = reinterpret_cast<const std::byte*>(needed.low);
  if (Ref<Storage> own =
          ExportedStorage::find(lowest, needed.high - needed.low + 1, item_size(dtype), {})) {
    return own;
  }
  auto imported = std::make_unique<ImportedBuffer>(array, owner);
  const Extent extent = imported->exported.addresses().with(needed);
  imported->key = {extent.low, extent.high};
  if (const auto found = ImportedBuffer::open().find(imported->key);
      found != ImportedBuffer::open().end()) {
    return Ref<Storage>::share(found->second);
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): addresses were needed as numbers to compare them.
  auto* const start = reinterpret_cast<std::byte*>(extent.low);
  Ref<Storage> storage =
      Storage::borrow(start, extent.high - extent.low + 1, ImportedBuffer::end, imported.get());
  ImportedBuffer::open()[imported.release()->key] = storage.get();
  return storage;
}

}  // namespace

ExportedStorage::Table& ExportedStorage::all() {
  static auto* const table = new Table;
  return *table;
}

PyObject* watch_memory(PyObject* tensor) {
  const std::optional<int64_t> checksum = watch_foreign_writes(array_in(tensor));
  return checksum ? PyLong_FromLongLong(*checksum) : Py_NewRef(Py_None);
}

void check_memory(PyObject* tensor, PyObject* checksum) {
  count_foreign_write(array_in(tensor), read<std::optional<int64_t>>(checksum, "checksum"));
}

ExportedStorage::ExportedStorage(Storage& storage)
    : storage_(Ref<Storage>::share(&storage)),
      entry_(all().emplace(reinterpret_cast<uintptr_t>(storage.data()), &storage)) {}

ExportedStorage::~ExportedStorage() { all().erase(entry_); }

Ref<Storage> ExportedStorage::find(const std::byte* start, size_t bytes, size_t step, Place place) {
  const auto address = reinterpret_cast<uintptr_t>(start);
  const auto above = all().upper_bound(address);
  if (above == all().begin()) return {};
  const auto [begin, storage] = *std::prev(above);
  const size_t offset = address - begin;
  const bool holds =
      storage->place() == place && offset + bytes <= storage->bytes() && offset % step == 0;
  return holds ? Ref<Storage>::share(storage) : Ref<Storage>();
}

PyObject* share_array(PyObject* array, PyObject* owner) {
  const auto dtype = read<DType>(Object::share(array).attribute("dtype").get(), "dtype");
  const BufferView exported(array);
  Geometry geometry = exported.in_bytes();
  if (checked_numel(geometry.shape) == 0)
    return to_python(as_constant(Tensor::allocate(geometry.shape, dtype)));

  Ref<Storage> storage = storage_of(array, owner, exported.addresses(), dtype);
  const auto to_elements = [&](int64_t& bytes) {
    if (bytes % item_size(dtype) != 0) {
      fail<ValueError>("the array's elements are not aligned; to_tensor makes a copy that is");
    }
    bytes /= item_size(dtype);
  };
  int64_t address = geometry.offset;
  geometry.offset -= reinterpret_cast<intptr_t>(storage->data());
  to_elements(address);
  to_elements(geometry.offset);
  for (size_t axis = 0; axis < geometry.shape.size(); ++axis) {
    if (geometry.shape[axis] == 1) geometry.strides[axis] = 0;
    to_elements(geometry.strides[axis]);
  }
  return to_python(as_constant(
      Tensor(Array(std::move(storage), std::move(geometry), dtype, exported.is_read_only()))));
}

}  // namespace gs::python
