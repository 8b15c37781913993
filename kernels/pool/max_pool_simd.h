// Max pools in the instruction set's module, where a vector holds one element of several planes.
#pragma once

#include "kernels/pool/pool_math.h"

namespace gs::cpu {

// With no `values`, `out` gets each window's peak. With them it gets the shape of `x`, and the
// peaks' shares of those values. False, with nothing done, if the planes are too few.
template <class T>
using PeaksKernel = bool(const T* x, const T* values, int64_t planes, const math::Windows& windows,
                         T* out);
template <class T>
inline constexpr const char* kPeaksKey = sizeof(T) == 4 ? "cpu::peaks32" : "cpu::peaks64";

}  // namespace gs::cpu
