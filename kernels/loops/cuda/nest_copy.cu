// The kernels of the loop nests that only copy and add up, which all ops share.
#include "kernels/loops/cuda/nest.cuh"

namespace gs::cuda {

NestKernels copying_kernels() { return kernels_of<false>(nest::Functors<nest::NoFunctor>()); }

}  // namespace gs::cuda
