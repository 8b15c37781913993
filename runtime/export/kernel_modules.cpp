// Opens the kernels of an exported registry, which are in a module for each instruction set.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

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

std::filesystem::path library_at(const void* address) {
  Dl_info info{};
  dladdr(address, &info);
  return std::filesystem::canonical(info.dli_fname);
}

// A C++ library has a copy of the gradsmith that built it, and a program that links with gradsmith
// loads its own instead. If those differ, this ends the program as the loader does for a bad link.
void require_same_library(const std::filesystem::path& copy) {
  static const char anchor = 0;
  const std::filesystem::path loaded = library_at(&anchor);
  if (!std::filesystem::exists(copy) || std::filesystem::equivalent(copy, loaded)) return;
  using Bytes = std::istreambuf_iterator<char>;
  std::ifstream theirs(copy, std::ios::binary);
  std::ifstream ours(loaded, std::ios::binary);
  if (std::equal(Bytes(theirs), Bytes(), Bytes(ours), Bytes())) return;
  log::warn(
      message("the ops beside {} were built for another gradsmith than {}; run `gradsmith "
              "build` again",
              copy.parent_path().string(), loaded.string()));
  std::_Exit(127);
}

}  // namespace

// This runs while a library is being loaded, where an exception would end the process.
void open_kernel_modules(const char* registry, const void* anchor, const char* folder) noexcept {
  std::string start;
  try {
    const std::filesystem::path kernels = library_at(anchor).parent_path() / folder;
    require_same_library(kernels / "libgradsmith.so");
    start = kernels / registry;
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
