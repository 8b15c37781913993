// Generated from the op registry. Do not edit.
#include "kernels/loops/cuda/elementwise.cuh"

#include "functors.h"

namespace gs::generated {
namespace {

const KernelRegistration registration(DeviceKind::Cuda, {
    {"gs::relu", ::gs::cuda::elementwise<op_relu::Forward>},
    {"gs::relu::grad", ::gs::cuda::elementwise<op_relu::Backward>},
});

}  // namespace
}  // namespace gs::generated
