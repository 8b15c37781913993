#include "python/native/base/provided.h"

#include <map>

#include "runtime/base/message.h"

namespace gs::python {
namespace {

// The interpreter's lock guards it. It is never destroyed, since Python has ended by then.
auto& objects() {
  static auto* const by_name = new std::map<std::string, Object, std::less<>>;
  return *by_name;
}

}  // namespace

PyObject* provide(PyObject* object) {
  const Object name(PyObject_GetAttrString(object, "__name__"));
  objects()[std::string(text_of(name.get()))] = Object::share(object);
  return Py_NewRef(object);
}

Object provided(std::string_view name) {
  const auto found = objects().find(name);
  if (found == objects().end()) fail<RuntimeError>("the package has not provided '{}'", name);
  return Object::share(found->second.get());
}

}  // namespace gs::python
