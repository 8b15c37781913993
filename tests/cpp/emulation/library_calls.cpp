#include "tests/cpp/emulation/library_calls.h"

#include <map>
#include <mutex>
#include <string>

namespace emulation {
namespace {

constinit std::mutex mutex;
auto& counts = *new std::map<std::string, int64_t>;

}  // namespace

void count_call(const char* function, gs::DType factors) {
  const std::lock_guard lock(mutex);
  ++counts[std::string(function) + " " + std::string(gs::to_string(factors))];
}

// For tests, through ctypes.
extern "C" int64_t emulation_library_calls(const char* name) {
  const std::lock_guard lock(mutex);
  return counts[name];
}

}  // namespace emulation
