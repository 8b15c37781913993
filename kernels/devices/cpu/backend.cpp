// Registers the CPU as a device, and opens the kernel module for its instruction set.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "kernels/devices/cpu/checksum.h"
#include "kernels/devices/cpu/strided_access.h"
#include "kernels/devices/instruction_sets.h"
#include "kernels/math/scalar.h"
#include "runtime/base/allocator.h"
#include "runtime/base/log.h"
#include "runtime/base/message.h"

namespace gs::cpu {
namespace {

std::string module_path(const std::string& isa) {
  return beside_library("libgradsmith_cpu_" + isa + ".so");
}

std::string load_module() {
  const std::vector<std::string> available = available_isas();
  const char* setting = std::getenv("GRADSMITH_ISA");
  std::string isa = setting != nullptr && *setting != 0 ? setting : available.back();
  if (std::find(available.begin(), available.end(), isa) == available.end()) {
    std::string names;
    for (const std::string& name : available) names += (names.empty() ? "" : ", ") + name;
    fail<RuntimeError>("GRADSMITH_ISA is '{}', but this machine and build have: {}", isa, names);
  }
  if (dlopen(module_path(isa).c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    fail<RuntimeError>("cannot load the CPU kernels: {}", dlerror());
  }
  log::info("CPU kernels: " + isa);
  return isa;
}

int64_t count_set(const Array& mask) {
  const Array flags = dense(mask, DType::Bool);
  const auto* const first = flags.data<uint8_t>();
  // The compiler vectorizes a loop of fixed length, whose count fits in a byte.
  constexpr int64_t kBlock = 240;
  int64_t count = 0;
  int64_t done = 0;
  for (; done + kBlock <= flags.numel(); done += kBlock) {
    uint8_t some = 0;
    for (int64_t i = 0; i < kBlock; ++i) some += first[done + i] != 0 ? 1 : 0;
    count += some;
  }
  return count + flags.numel() - done - std::count(first + done, first + flags.numel(), 0);
}

void expect_same(const Array& a, const Array& b, const std::function<std::string()>& complaint) {
  if (*a.data<int64_t>() != *b.data<int64_t>()) throw RuntimeError(complaint());
}

constexpr Backend kBackend{
    .allocate = [](size_t bytes, int) { return host_memory::allocate(bytes); },
    .release = [](void* data, size_t bytes, int) noexcept { host_memory::release(data, bytes); },
    .copy = copy,
    .fill = fill,
    .count_set = count_set,
    .checksum = checksum,
    .expect_same = expect_same,
    .load_kernels = [] { active_isa(); },
};

[[maybe_unused]] const bool registered = (register_backend(DeviceKind::Cpu, kBackend), true);

}  // namespace

std::vector<std::string> available_isas() {
  std::vector<std::string> isas{"baseline"};
#ifdef __x86_64__
  // Every CPU with AVX2 has F16C too.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  for (const auto& [name, runs] : {std::pair("avx2", avx2), std::pair("avx512", avx512)}) {
    if (runs && access(module_path(name).c_str(), R_OK) == 0) isas.emplace_back(name);
  }
#endif
  return isas;
}

const std::string& active_isa() {
  static const std::string isa = load_module();
  return isa;
}

bool multiplies_bfloat16_pairs() {
  static const bool does = [] {
#ifdef __x86_64__
    if (active_isa() == "avx512") {
      return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
    }
#endif
    return std::getenv("GRADSMITH_EMULATE_BF16") != nullptr;
  }();
  return does;
}

}  // namespace gs::cpu

namespace gs::math {

void report(Fault fault) { throw_fault(fault, 0, 0); }

}  // namespace gs::math
