// The one file that compiles fmt's formatting code for the library's messages.
#define FMT_HEADER_ONLY 1
#undef FMT_SHARED

#include "runtime/base/message.h"

#include <fmt/format.h>

namespace gs::detail {

std::string vformat(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

}  // namespace gs::detail
