// Diagnostics on standard error. GRADSMITH_LOG sets the level, and `debug` logs every op call.
#pragma once

#include <string_view>

namespace gs::log {

bool is_debug_on();
void debug(std::string_view text);
void info(std::string_view text);
void warn(std::string_view text);

}  // namespace gs::log
