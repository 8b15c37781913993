// Generated from the op registry. Do not edit. Compiled once for each instruction set.
#include "kernels/loops/cpu/elementwise_simd.h"

#include "functors.h"

namespace gs::generated {
namespace {

const KernelRegistration registration(DeviceKind::Cpu, {
    {"gs::relu", ::gs::cpu::elementwise<op_relu::Forward>},
    {"gs::relu::grad", ::gs::cpu::elementwise<op_relu::Backward>},
});

}  // namespace
}  // namespace gs::generated
