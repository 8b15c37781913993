#include "runtime/core/error.h"

namespace gs {

const char* Error::what() const noexcept { return text_.c_str(); }

void Error::attribute_to(std::string_view op) {
  const std::string prefix = std::string(op) + ": ";
  text_.replace(0, prefix_length_, prefix);
  prefix_length_ = prefix.size();
}

}  // namespace gs
