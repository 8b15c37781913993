#include "runtime/base/error.h"

namespace gs {

const char* Error::what() const noexcept { return text_.c_str(); }

void Error::attribute_to(std::string_view op) {
  const std::string prefix = std::string(op) + ": ";
  text_.replace(0, prefix_length_, prefix);
  prefix_length_ = prefix.size();
}

void throw_as(ErrorKind kind, const std::string& message) {
  switch (kind) {
    case ErrorKind::Type: throw TypeError(message);
    case ErrorKind::Value: throw ValueError(message);
    case ErrorKind::Index: throw IndexError(message);
    case ErrorKind::Memory: throw MemoryError(message);
    case ErrorKind::ZeroDivision: throw ZeroDivisionError(message);
    case ErrorKind::Runtime: break;
  }
  throw RuntimeError(message);
}

}  // namespace gs
