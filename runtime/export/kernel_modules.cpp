// Opens the kernels of an exported registry, which are in a module for each instruction set.
#include <dlfcn.h>

#include <filesystem>

#include "kernels/devices/instruction_sets.h"
#include "runtime/base/log.h"
#include "runtime/base/message.h"
#include "runtime/export/interface.h"
#include "runtime/tensor/gpu.h"

namespace gs::exports {
namespace {

void open_module(const std::string& path) {
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) throw RuntimeError(dlerror());
}

}  // namespace

// This runs while a library is being loaded, where an exception would end the process.
void open_kernel_modules(const char* registry, const void* anchor, const char* folder) noexcept {
  std::string start;
  try {
    Dl_info info{};
    dladdr(anchor, &info);
    start = std::filesystem::canonical(info.dli_fname).parent_path() / folder / registry;
    open_module(message("{}_{}.so", start, cpu::active_isa()));
  } catch (const std::exception& error) {
    return log::warn(message("cannot load the kernels of exported ops: {}", error.what()));
  }
  try {
    if (!std::filesystem::exists(start + "_cuda.so")) return;
    gpu::driver();
    open_module(start + "_cuda.so");
  } catch (const std::exception& error) {
    log::info(error.what());  // The machine may have no GPU, and no CUDA libraries.
  }
}

}  // namespace gs::exports
