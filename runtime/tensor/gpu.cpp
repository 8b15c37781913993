#include "runtime/tensor/gpu.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime/base/log.h"
#include "runtime/base/message.h"
#include "runtime/tensor/device.h"

namespace gs::gpu {
namespace {

constinit std::atomic<Driver*> registered{nullptr};
constinit std::atomic<int64_t> raised{0};
constinit Settings chosen_settings;
thread_local constinit int multi_tensor_scopes = 0;

const char* chosen_library() {
  const char* setting = std::getenv("GRADSMITH_CUDA_LIBRARY");
  return setting != nullptr && *setting != 0 ? setting : nullptr;
}

std::string library_path() {
  return chosen_library() != nullptr ? chosen_library() : beside_library("libgradsmith_cuda.so");
}

Driver* open_library() {
  const std::string path = library_path();
  if (chosen_library() == nullptr && !is_built()) {
    fail<RuntimeError>(
        "this build has no CUDA back end; build with nvcc on the PATH and -Dcuda=enabled");
  }
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    fail<RuntimeError>("cannot load the CUDA back end: {}", dlerror());
  }
  if (registered.load() == nullptr) fail<RuntimeError>("{} is no CUDA back end", path);
  log::info("CUDA back end: " + path);
  return registered.load();
}

}  // namespace

void register_driver(Driver& driver) { registered.store(&driver); }

Driver& driver() {
  static Driver* const opened = open_library();
  return *opened;
}

Driver* loaded_driver() { return registered.load(); }

bool is_built() { return access(library_path().c_str(), R_OK) == 0; }

int count() try { return driver().count(); } catch (const RuntimeError& error) {
  log::info(error.what());
  return 0;
}

Place place(int64_t index) {
  const int present = driver().count();
  if (index < 0 || index >= present) {
    fail<ValueError>("there is no Place(gpu:{}): this process sees {} GPU{}", index, present,
                     present == 1 ? "" : "s");
  }
  return {DeviceKind::Cuda, static_cast<uint8_t>(index)};
}

Settings& settings() { return chosen_settings; }

void begin_multi_tensor_scope() { ++multi_tensor_scopes; }

void end_multi_tensor_scope() {
  if (--multi_tensor_scopes == 0 && loaded_driver() != nullptr) loaded_driver()->launch_deferred();
}

bool is_in_multi_tensor_scope() { return multi_tensor_scopes > 0; }

int64_t raised_faults() { return raised.load(); }

void count_raised_fault() { ++raised; }

int64_t take_skipped_updates(const Array& target) {
  return target.place().is_cpu() ? 0 : driver().take_skipped_updates(target.storage());
}

}  // namespace gs::gpu
