// Turns C++ exceptions into Python's at the boundary.
#pragma once

#include <type_traits>

#include "python/native/base/object.h"

namespace gs::python {

// Sets Python's error from the exception that is being handled, so call it in a catch block. The
// message starts with `name`, unless that is null. It returns null, for the caller to pass on.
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

// Describes an argument for an error message: its type, and its value too if that is short.
std::string describe(PyObject* object);

}  // namespace gs::python
