// spdlog and its fmt are compiled in here, so that the library needs neither at run time.
#define FMT_HEADER_ONLY 1
#undef FMT_SHARED
#undef SPDLOG_COMPILED_LIB
#undef SPDLOG_SHARED_LIB

#include "runtime/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>
#include <memory>

namespace gs::log {
namespace {

spdlog::logger* make_logger() {
  auto* made = new spdlog::logger("gradsmith", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  made->set_pattern("[%n %l] %v");
  made->set_level(spdlog::level::warn);
  const char* setting = std::getenv("GRADSMITH_LOG");
  const std::string name = setting != nullptr ? setting : "";
  const auto level = spdlog::level::from_str(name);
  if (level != spdlog::level::off || name == "off") {
    made->set_level(level);
  } else if (!name.empty()) {
    made->warn("ignoring GRADSMITH_LOG=" + name + ": use debug, info, warn, error or off");
  }
  return made;
}

spdlog::logger& logger() {
  static spdlog::logger* const instance = make_logger();
  return *instance;
}

}  // namespace

bool is_debug_on() { return logger().should_log(spdlog::level::debug); }
void debug(std::string_view text) { logger().debug(std::string(text)); }
void info(std::string_view text) { logger().info(std::string(text)); }
void warn(std::string_view text) { logger().warn(std::string(text)); }

}  // namespace gs::log
