#include "runtime/tensor/dlpack_types.h"

#include <algorithm>

#include "runtime/base/message.h"

namespace gs {
namespace {

// In the order of DType.
constexpr std::array<DLDataType, kDTypeCount> kElementTypes{{
    {kDLBool, 8, 1},
    {kDLInt, 8, 1},
    {kDLUInt, 8, 1},
    {kDLInt, 16, 1},
    {kDLInt, 32, 1},
    {kDLInt, 64, 1},
    {kDLFloat8_e4m3fn, 8, 1},
    {kDLFloat8_e5m2, 8, 1},
    {kDLFloat, 16, 1},
    {kDLBfloat, 16, 1},
    {kDLFloat, 32, 1},
    {kDLFloat, 64, 1},
}};

}  // namespace

DLDataType to_dlpack(DType dtype) { return kElementTypes[static_cast<size_t>(dtype)]; }

DType from_dlpack(DLDataType element) {
  const auto* const found = std::ranges::find_if(kElementTypes, [&](DLDataType each) {
    return each.code == element.code && each.bits == element.bits && each.lanes == element.lanes;
  });
  if (found != kElementTypes.end()) return static_cast<DType>(found - kElementTypes.begin());
  const int bits = element.bits;
  if (element.lanes == 1 && element.code == kDLUInt) {
    fail<TypeError>("there is no dtype uint{}", bits);
  }
  if (element.lanes == 1 && element.code == kDLComplex) {
    fail<TypeError>("there is no dtype complex{}", bits);
  }
  fail<TypeError>("there is no dtype for DLPack's type code {} with {} bits and {} lanes",
                  static_cast<int>(element.code), bits, element.lanes);
}

}  // namespace gs
