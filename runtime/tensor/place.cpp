#include "runtime/tensor/place.h"

#include "runtime/base/message.h"
#include "runtime/tensor/gpu.h"

namespace gs {

constinit std::atomic<Place> detail::process_place{Place()};
thread_local constinit const Place* detail::scoped_place [[gnu::tls_model("initial-exec")]] =
    nullptr;

std::string to_string(Place place) {
  return place.is_cpu() ? "Place(cpu)" : message("Place(gpu:{})", int{place.index});
}

void fail_mixed_places(Place a, Place b) {
  fail<ValueError>("got tensors on {} and {}; move one with to()", a, b);
}

void set_default_place(Place place) {
  detail::process_place.store(place.is_cpu() ? Place() : gpu::place(place.index));
}

}  // namespace gs
