// The names under which stored programs know the ops that have been renamed since.
#pragma once

#include <string_view>

namespace gs::program {

// The op's name in this library. A name that has never changed is returned as it is.
std::string_view current_op_name(std::string_view stored_name);

}  // namespace gs::program
