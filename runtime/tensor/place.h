// Places, which name devices, and the default place for a new tensor when no input decides it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace gs {

enum class DeviceKind : uint8_t { Cpu, Cuda };
inline constexpr size_t kDeviceKinds = 2;

// One device: the CPU, or the GPU with this index.
struct alignas(2) Place {
  DeviceKind kind = DeviceKind::Cpu;
  uint8_t index = 0;

  bool is_cpu() const { return kind == DeviceKind::Cpu; }
  bool operator==(const Place&) const = default;
};

std::string to_string(Place place);

[[noreturn]] void fail_mixed_places(Place a, Place b);

namespace detail {
extern constinit std::atomic<Place> process_place;
extern thread_local constinit const Place* scoped_place [[gnu::tls_model("initial-exec")]];
}  // namespace detail

inline Place default_place() {
  return detail::scoped_place != nullptr ? *detail::scoped_place
                                         : detail::process_place.load(std::memory_order_relaxed);
}

// Sets the default for all threads. Throws RuntimeError or ValueError if there is no such device.
void set_default_place(Place place);

// Overrides the default place on this thread, so that a formula makes its constants on the device
// of its inputs.
class PlaceScope {
 public:
  explicit PlaceScope(Place place)
      : place_(place), outer_(std::exchange(detail::scoped_place, &place_)) {}
  PlaceScope(const PlaceScope&) = delete;
  PlaceScope& operator=(const PlaceScope&) = delete;
  ~PlaceScope() { detail::scoped_place = outer_; }

 private:
  Place place_;
  const Place* outer_;
};

}  // namespace gs
