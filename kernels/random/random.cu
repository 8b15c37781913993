// Fills a tensor from a sequence, random ones among them.
#include "kernels/devices/cuda/elements.cuh"
#include "kernels/random/random.h"

namespace gs::cuda {
namespace {

template <class Element>
__global__ void generate_kernel(Element element, int64_t count, Elements out) {
  const int64_t position = thread_position();
  if (position < count) out.store(position, element(position));
}

void generate(const Sequence& sequence, const Array& out) {
  std::visit(
      [&]<class Element>(const Element& element) {
        launch(Device::use(out.place()), out.numel(), generate_kernel<Element>, element,
               out.numel(), elements_of(out));
      },
      sequence);
}

const KernelRegistration registration(DeviceKind::Cuda, {{kGenerateKey, generate}});

}  // namespace
}  // namespace gs::cuda
