// The CUDA loop that fills a contiguous array with a function of the position.
#pragma once

#include "kernels/devices/cuda/elements.cuh"

namespace gs::cuda {

template <class Element>
__global__ void generate_kernel(Element element, int64_t count, Elements out) {
  const int64_t position = thread_position();
  if (position < count) out.store(position, element(position));
}

// Sets element i of `out` to `element(i)`, converted to its dtype.
template <class Element>
void generate(const Element& element, const Array& out) {
  launch(Device::use(out.place()), out.numel(), generate_kernel<Element>, element, out.numel(),
         elements_of(out));
}

}  // namespace gs::cuda
