#include "python/native/exchange/files.h"

#include <fcntl.h>

#include <cstring>

#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/tensor/devices.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/base/embedder.h"
#include "runtime/base/message.h"
#include "runtime/files/ranges.h"
#include "runtime/files/tensor_file.h"
#include "runtime/files/writer.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/random.h"

namespace gs::python {
namespace {

constexpr const char* kCapsuleName = "gradsmith.TensorFile";

std::span<const std::byte> contents_of(PyObject* bytes) {
  char* data = nullptr;
  Py_ssize_t size = 0;
  check(PyBytes_AsStringAndSize(bytes, &data, &size));
  return std::as_bytes(std::span(data, size));
}

// The bytes are copied, since a file object may keep what it is given.
Object to_bytes(std::span<const std::byte> bytes) {
  return Object(
      PyBytes_FromStringAndSize(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)));
}

class Stream final : public files::Source {
 public:
  Stream(PyObject* read, std::string name) : Source(std::move(name)), read_(Object::share(read)) {}

  std::optional<uint64_t> size() const override { return std::nullopt; }
  void read(uint64_t offset, std::span<std::byte> into) override {
    const Object result(PyObject_CallFunction(
        read_.get(), "Kn", static_cast<unsigned long long>(offset), std::ssize(into)));
    const std::span<const std::byte> bytes = contents_of(result.get());
    if (bytes.size() != into.size()) fail_truncated();
    std::copy(bytes.begin(), bytes.end(), into.begin());
  }

 private:
  Object read_;
};

class PythonSink final : public files::Sink {
 public:
  PythonSink(PyObject* write, PyObject* rewrite) : write_(write), rewrite_(rewrite) {}

  void write(std::span<const std::byte> bytes) override { call(write_, bytes); }
  bool can_rewrite() const override { return rewrite_ != Py_None; }
  void rewrite_start(std::span<const std::byte> bytes) override { call(rewrite_, bytes); }

 private:
  static void call(PyObject* function, std::span<const std::byte> bytes) {
    const Object result(PyObject_CallOneArg(function, to_bytes(bytes).get()));
  }

  PyObject* write_;
  PyObject* rewrite_;
};

const files::TensorFile& file_in(PyObject* capsule) {
  const void* const file = PyCapsule_GetPointer(capsule, kCapsuleName);
  if (file == nullptr) throw PythonError();
  return *static_cast<const files::TensorFile*>(file);
}

Array array_of(PyObject* object) {
  if (!is_tensor(object)) fail<TypeError>("takes a tensor, got {}", describe(object));
  return unwrap(object).array();
}

std::string read_string(PyObject* object) { return std::string(text_of(object)); }

Object item_of(PyObject* sequence, Py_ssize_t index) {
  return Object(PySequence_GetItem(sequence, index));
}

void check_range(const Array& array, int64_t first, int64_t count) {
  if (first < 0 || count < 0 || count > array.numel() - first) {
    fail<IndexError>("shape {} has no {} elements from {} on", array.shape(), count, first);
  }
}

uint64_t read_unsigned(PyObject* object) {
  const uint64_t value = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() != nullptr) throw PythonError();
  return value;
}

}  // namespace

PyObject* open_tensor_file(PyObject* file, PyObject* name) {
  std::shared_ptr<files::Source> source;
  if (PyLong_Check(file)) {
    source = files::open_source(static_cast<int>(read<int64_t>(file, "file")), read_string(name));
  } else {
    source = std::make_shared<Stream>(file, read_string(name));
  }
  auto opened = std::make_unique<files::TensorFile>(std::move(source));
  Object capsule(PyCapsule_New(opened.get(), kCapsuleName, [](PyObject* self) {
    delete static_cast<files::TensorFile*>(PyCapsule_GetPointer(self, kCapsuleName));
  }));
  [[maybe_unused]] const auto* const owned_by_capsule = opened.release();
  return capsule.release();
}

PyObject* describe_tensor_file(PyObject* file) {
  const files::Header& header = file_in(file).header();
  const Object metadata(PyDict_New());
  for (const auto& [key, value] : header.metadata) {
    check(PyDict_SetItem(metadata.get(), Object(to_python(key)).get(),
                         Object(to_python(value)).get()));
  }
  const Object entries(PyDict_New());
  for (const files::Entry& entry : header.entries) {
    const Object facts(Py_BuildValue(
        "OOLL", Object(to_python(entry.type)).get(), Object(to_python(entry.shape)).get(),
        static_cast<long long>(entry.begin), static_cast<long long>(entry.end)));
    check(PyDict_SetItem(entries.get(), Object(to_python(entry.name)).get(), facts.get()));
  }
  const unsigned long long size = header.data_start + header.data_bytes;
  return Py_BuildValue("OOK", metadata.get(), entries.get(), size);
}

void read_stored(PyObject* file, PyObject* name, PyObject* target) {
  file_in(file).read_into(read_string(name), array_of(target));
}

void write_stored(PyObject* tensors, PyObject* metadata, PyObject* write, PyObject* rewrite_start) {
  std::vector<files::StoredTensor> stored;
  for (int i = 0; i < check(PyList_Size(tensors)); ++i) {
    const Object each = item_of(tensors, i);
    stored.push_back({read_string(item_of(each.get(), 0).get()),
                      array_of(item_of(each.get(), 1).get()),
                      read_string(item_of(each.get(), 2).get())});
  }
  files::Metadata texts;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(metadata, &position, &key, &value) != 0;) {
    texts[read_string(key)] = read_string(value);
  }
  PythonSink sink(write, rewrite_start);
  files::write_tensors(stored, texts, sink);
}

void start_writeback(PyObject* descriptor) {
  const auto file = static_cast<int>(read<int64_t>(descriptor, "descriptor"));
  const InterpreterUnlock unlock(kUnlockElements);
  sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
}

PyObject* allocate_tensor(PyObject* type, PyObject* shape, PyObject* dtype, PyObject* place) {
  Array array(read<Ints>(shape, "shape"), read<DType>(dtype, "dtype"),
              read_place(place).value_or(default_place()));
  // The constructor copies its data, so it gets a single number, and the array is swapped in
  // afterwards.
  const Object arguments(Py_BuildValue("Oi", type, 0));
  const Object keywords(Py_BuildValue("{ss}", "place", "cpu"));
  const Object create =
      Object::share(reinterpret_cast<PyObject*>(&tensor_type)).attribute("__new__");
  Object made(PyObject_Call(create.get(), arguments.get(), keywords.get()));
  unwrap(made.get()).impl()->array = std::move(array);
  return made.release();
}

PyObject* range_bytes(PyObject* tensor, PyObject* first, PyObject* count, PyObject* dtype) {
  const Array array = array_of(tensor);
  const auto start = read<int64_t>(first, "first");
  const auto length = read<int64_t>(count, "count");
  check_range(array, start, length);
  files::require_values(array, "a tensor");
  const Array piece({length}, read<DType>(dtype, "dtype"));
  files::copy_range(array, start, piece);
  return to_bytes(files::bytes_of(piece)).release();
}

void fill_range(PyObject* tensor, PyObject* first, PyObject* bytes, PyObject* dtype) {
  const Array array = array_of(tensor);
  const auto start = read<int64_t>(first, "first");
  const auto stored = read<DType>(dtype, "dtype");
  const std::span<const std::byte> given = contents_of(bytes);
  const int64_t count = std::ssize(given) / item_size(stored);
  check_range(array, start, count);
  if (!array.is_contiguous() || array.is_read_only()) {
    throw ValueError("the tensor must be contiguous and writable");
  }
  const Array piece({count}, stored);
  std::memcpy(piece.bytes(), given.data(), count * item_size(stored));
  if (stored == DType::Bool) files::normalize_bools(files::bytes_of(piece));
  copy_array(piece, files::flat_range(array, start, count));
}

PyObject* get_random_position() {
  const RandomState state = random_state();
  return Py_BuildValue("KK", static_cast<unsigned long long>(state.seed),
                       static_cast<unsigned long long>(state.position));
}

void set_random_position(PyObject* seed, PyObject* position) {
  set_random_state({read_unsigned(seed), read_unsigned(position)});
}

}  // namespace gs::python
