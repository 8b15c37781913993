#include "runtime/tensor/device.h"

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <memory>

#include "runtime/base/fork_safe_mutex.h"
#include "runtime/base/message.h"
#include "runtime/tensor/gpu.h"

namespace gs {
namespace {

constinit std::array<std::atomic<const Backend*>, kDeviceKinds> backends{};
constinit ForkSafeMutex table_mutex;

std::map<std::string, KernelEntry>& kernel_table(DeviceKind kind) {
  static auto* const tables = new std::array<std::map<std::string, KernelEntry>, kDeviceKinds>;
  return (*tables)[static_cast<size_t>(kind)];
}

const char* name_of(DeviceKind kind) { return kind == DeviceKind::Cpu ? "CPU" : "CUDA"; }

// The folder is resolved at load time, since a later change of directory would break a relative
// path.
const std::string library_folder = [] {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&register_backend), &info);
  const std::unique_ptr<char, void (*)(void*)> real(realpath(info.dli_fname, nullptr), std::free);
  const std::string path = real ? real.get() : info.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}();

}  // namespace

void register_backend(DeviceKind kind, const Backend& backend) {
  backends[static_cast<size_t>(kind)].store(&backend);
}

const Backend& backend(DeviceKind kind) {
  const Backend* found = backends[static_cast<size_t>(kind)].load();
  if (found != nullptr) [[likely]]
    return *found;
  gpu::driver();
  return *backends[static_cast<size_t>(kind)].load();
}

std::string beside_library(const std::string& file_name) { return library_folder + file_name; }

KernelRegistration::KernelRegistration(DeviceKind kind,
                                       std::initializer_list<KernelEntry> kernels) {
  const std::lock_guard lock(table_mutex);
  for (const KernelEntry& entry : kernels) kernel_table(kind).insert_or_assign(entry.key, entry);
}

ErasedKernel KernelSlot::search(DeviceKind kind) const {
  if (only_ && *only_ != kind) {
    fail<RuntimeError>("has no {} kernel, as its entry's 'devices' says; move its inputs to {}",
                       name_of(kind),
                       *only_ == DeviceKind::Cpu ? "the CPU with .cpu()" : "a GPU with .cuda()");
  }
  backend(kind).load_kernels();
  const std::lock_guard lock(table_mutex);
  const auto entry = kernel_table(kind).find(key_);
  if (entry == kernel_table(kind).end()) {
    fail<RuntimeError>("there is no {} kernel {}{}", name_of(kind), key_,
                       kind == DeviceKind::Cpu
                           ? ""
                           : "; load its registry with gpu=True, which needs nvcc, and give a "
                             "hand-written kernel a CUDA version");
  }
  if (*entry->second.type != *type_) {
    fail<RuntimeError>("the {} kernel {} was built for another signature", name_of(kind), key_);
  }
  found_[static_cast<size_t>(kind)].store(entry->second.function, std::memory_order_release);
  return entry->second.function;
}

}  // namespace gs
