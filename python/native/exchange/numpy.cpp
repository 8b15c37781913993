#include "python/native/exchange/numpy.h"

#include <cstring>
#include <span>

#include "python/native/base/values.h"
#include "runtime/base/message.h"
#include "runtime/tensor/copy.h"

namespace gs::python {
namespace {

// These references are never released, since the module is never unloaded.
struct {
  PyTypeObject* array = nullptr;
  PyTypeObject* scalar = nullptr;
  PyObject* as_array = nullptr;
  // A dict from NumPy's native-endian dtypes to gradsmith's.
  PyObject* known_dtypes = nullptr;
} numpy;

bool numpy_is_loaded() {
  if (numpy.array != nullptr) return true;
  if (PyDict_GetItemString(PyImport_GetModuleDict(), "numpy") == nullptr) return false;
  const Object module = import("numpy");
  numpy.known_dtypes = Object(PyDict_New()).release();
  numpy.as_array = module.attribute("asarray").release();
  numpy.scalar = reinterpret_cast<PyTypeObject*>(module.attribute("generic").release());
  numpy.array = reinterpret_cast<PyTypeObject*>(module.attribute("ndarray").release());
  return true;
}

class Buffer {
 public:
  // This requests no format string, since NumPy has none for bfloat16 and float8.
  Buffer(PyObject* owner, int flags) {
    check(PyObject_GetBuffer(owner, &view_, flags | PyBUF_C_CONTIGUOUS));
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  const Py_buffer* operator->() const { return &view_; }

 private:
  Py_buffer view_{};
};

Array copy_unsigned(PyObject* object, Kind wanted) {
  const char* const wide = wanted == Kind::Integer ? "int64" : "float64";
  Array array = copy_from_numpy(Object(PyObject_CallMethod(object, "astype", "s", wide)).get());
  if (wanted != Kind::Integer) return array;
  for (const int64_t value : std::span(array.data<int64_t>(), array.numel())) {
    if (value < 0) fail<ValueError>("{} does not fit in int64", static_cast<uint64_t>(value));
  }
  return array;
}

void refuse_masked_elements(PyObject* object) {
  if (Py_IS_TYPE(object, numpy.array) || PyObject_HasAttrString(object, "mask") == 0) return;
  const Object found(PyObject_CallMethod(import("numpy.ma").get(), "is_masked", "(O)", object));
  if (found.get() == Py_True) {
    fail<ValueError>(
        "the array has masked elements, and a tensor has no mask; call filled() first");
  }
}

}  // namespace

bool is_numpy_array(PyObject* object) {
  return numpy_is_loaded() && PyObject_TypeCheck(object, numpy.array) != 0;
}

bool is_numpy_scalar(PyObject* object) {
  return numpy_is_loaded() && PyObject_TypeCheck(object, numpy.scalar) != 0;
}

Object array_offered_by(PyObject* object) {
  if (is_numpy_array(object) || is_numpy_scalar(object) || PyBytes_Check(object)) return {};
  const bool offers = PyObject_CheckBuffer(object) != 0 ||
                      PyObject_HasAttrString(object, "__array__") != 0 ||
                      // The type is asked first, since evaluating a property may be slow, or raise
                      // an error that the caller should see.
                      PyObject_HasAttrString(reinterpret_cast<PyObject*>(Py_TYPE(object)),
                                             "__array_interface__") != 0 ||
                      PyObject_HasAttrString(object, "__array_interface__") != 0;
  if (!offers) return {};
  return Object(PyObject_CallOneArg(import("numpy").attribute("asarray").get(), object));
}

Array copy_from_numpy(PyObject* object, std::optional<DType> cast_to) {
  refuse_masked_elements(object);
  Object source = Object::share(object).attribute("dtype");
  PyObject* known = PyDict_GetItem(numpy.known_dtypes, source.get());
  if (known == nullptr) {
    if (cast_to && text_of(source.attribute("kind").get()) == "u" &&
        read<int64_t>(source.attribute("itemsize").get(), "itemsize") > 1) {
      return copy_unsigned(object, kind_of(*cast_to));
    }
    const DType dtype = read<DType>(source.get(), "dtype");
    source = Object(PyObject_CallMethod(source.get(), "newbyteorder", "s", "="));
    known = Object(to_python(dtype)).get();
    check(PyDict_SetItem(numpy.known_dtypes, source.get(), known));
  }
  const Object dense(PyObject_CallFunction(numpy.as_array, "OOs", object, source.get(), "C"));
  const Buffer buffer(dense.get(), PyBUF_SIMPLE);
  Dims shape;
  for (int axis = 0; axis < buffer->ndim; ++axis) shape.push_back(buffer->shape[axis]);
  Array array(shape, read<DType>(known, "dtype"));
  const int64_t bytes = array.numel() * item_size(array.dtype());
  if (buffer->len != bytes) fail<TypeError>("the array's buffer does not match its dtype");
  std::memcpy(array.bytes(), buffer->buf, bytes);
  if (array.dtype() == DType::Bool) {  // A view of other bytes may hold more than 0 and 1.
    auto* const flags = array.data<uint8_t>();
    for (int64_t i = 0; i < bytes; ++i) flags[i] = flags[i] != 0 ? 1 : 0;
  }
  return array;
}

Object copy_to_numpy(const Array& array) {
  const Array dense = gs::dense(placed_on(array, Place()), array.dtype());
  const Object shape(to_python(dense.shape()));
  const Object dtype(
      PyObject_CallMethod(Object(to_python(dense.dtype())).get(), "_numpy", nullptr));
  Object result(
      PyObject_CallMethod(import("numpy").get(), "empty", "OO", shape.get(), dtype.get()));
  const Buffer buffer(result.get(), PyBUF_WRITABLE);
  std::memcpy(buffer->buf, dense.bytes(), dense.numel() * item_size(dense.dtype()));
  return result;
}

}  // namespace gs::python
