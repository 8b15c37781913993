// Turns C++ exceptions into Python's at the boundary.
#pragma once

#include <type_traits>

#include "python/native/base/object.h"

namespace gs::python {

// Call it in a catch block. The message starts with `name`, if there is one. Returns null.
PyObject* raise_current(const char* name);

// Runs `body`, and reports an exception as the C API expects: by null, or by -1.
template <class Body>
auto guarded(const char* name, const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception&) {
    raise_current(name);
    if constexpr (std::is_pointer_v<decltype(body())>) {
      return nullptr;
    } else {
      return -1;
    }
  }
}

// What an error message says was received: a type, and the value of a short one.
std::string describe(PyObject* object);

}  // namespace gs::python
