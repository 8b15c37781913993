// The tables through which a back end supplies memory and kernels.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <typeinfo>

#include "runtime/tensor/place.h"
#include "runtime/tensor/scalar.h"

namespace gs {

class Array;
class Storage;

// What a kind of device provides beside its kernels.
struct Backend {
  void* (*allocate)(size_t bytes, int device);
  void (*release)(void* data, size_t bytes, int device) noexcept;
  // Copies with broadcasting and conversion. Both arrays are on this device, and do not overlap.
  void (*copy)(const Array& from, const Array& to);
  void (*fill)(const Array& to, Scalar value);
  // Counts the true elements of a mask. It waits for the device.
  int64_t (*count_set)(const Array& mask);
  // Hashes all bytes of a storage into an int64, which stays on the device.
  Array (*checksum)(const Storage& storage);
  // Throws RuntimeError with the text of `complaint` if two checksums differ. A GPU throws at its
  // next synchronization instead.
  void (*expect_same)(const Array& a, const Array& b,
                      const std::function<std::string()>& complaint);
  // Opens the module that holds the kernels. Called before each look-up in the kernel table.
  void (*load_kernels)();
};

void register_backend(DeviceKind kind, const Backend& backend);
// Opens the CUDA back end on its first use, and throws RuntimeError if that fails.
const Backend& backend(DeviceKind kind);

// The path of a file that is installed beside the library.
std::string beside_library(const std::string& file_name);

using ErasedKernel = void (*)();

// One kernel in a device's table. Its type is kept, so that a look-up can check the signature.
struct KernelEntry {
  template <class Signature>
  KernelEntry(const char* key, Signature* kernel)
      : key(key), function(reinterpret_cast<ErasedKernel>(kernel)), type(&typeid(Signature)) {}

  const char* key;
  ErasedKernel function;
  const std::type_info* type;
};

// Adds kernels to a device's table when the shared library that holds them is loaded.
struct KernelRegistration {
  KernelRegistration(DeviceKind kind, std::initializer_list<KernelEntry> kernels);
};

// A caller's handle on one kernel. It searches each device's table once, and caches the result.
class KernelSlot {
 public:
  constexpr KernelSlot(const char* key, const std::type_info& type, std::optional<DeviceKind> only)
      : key_(key), type_(&type), only_(only) {}

 protected:
  ErasedKernel find(DeviceKind kind) const {
    const ErasedKernel known = found_[static_cast<size_t>(kind)].load(std::memory_order_acquire);
    return known != nullptr ? known : search(kind);
  }

 private:
  ErasedKernel search(DeviceKind kind) const;

  const char* key_;
  const std::type_info* type_;
  mutable std::array<std::atomic<ErasedKernel>, kDeviceKinds> found_{};
  std::optional<DeviceKind> only_;  // Set if the entry's `devices` names only one.
};

// A `KernelSlot` with a signature. `on` returns the function for a place, or throws RuntimeError if
// that device has none.
template <class Signature>
class Kernel : public KernelSlot {
 public:
  constexpr explicit Kernel(const char* key, std::optional<DeviceKind> only = {})
      : KernelSlot(key, typeid(Signature), only) {}
  Signature* on(Place place) const { return reinterpret_cast<Signature*>(find(place.kind)); }
};

}  // namespace gs
