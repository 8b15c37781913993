#include "runtime/tensor/scalar.h"

#include "runtime/base/message.h"

namespace gs {

std::string to_string(Scalar value) {
  if (value.kind() == Kind::Float) return message("{}", value.real());
  if (value.kind() == Kind::Integer) return message("{}", value.integer());
  return value.integer() != 0 ? "True" : "False";
}

}  // namespace gs
