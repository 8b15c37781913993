// Checks on CUDA that an argument's values lie in a range, without waiting for the device.
#include <bit>
#include <string_view>

#include "kernels/checks/domain.h"
#include "kernels/devices/cuda/launch.cuh"
#include "runtime/tensor/copy.h"

namespace gs::cuda::kernels {
namespace {

// `rule` points to host memory. The kernel only stores the pointer in the fault record.
template <class T>
__global__ void domain_kernel(const T* values, int64_t count, math::Domain<T> domain,
                              FaultSink sink, const char* rule) {
  const int64_t i = thread_position();
  if (i >= count || !domain.excludes(values[i])) return;
  report(sink, Fault::Domain, std::bit_cast<int64_t>(static_cast<double>(values[i])), 0, rule);
}

}  // namespace

void check_domain(const Array& x, double low, double high, std::string_view rule,
                  const Array& out) {
  copy_array(x, out);
  Device& device = Device::use(out.place());
  visit_float_compute(out.dtype(), [&]<class T>(T) {
    launch(device, out.numel(), domain_kernel<T>, pointer<const T>(out), out.numel(),
           {static_cast<T>(low), static_cast<T>(high)}, device.fault_sink("a check"),
           intern_name(rule));
  });
}

}  // namespace gs::cuda::kernels
