#include "runtime/export/export_call.h"

#include "runtime/base/message.h"
#include "runtime/export/values.h"

namespace gs {

Tensor ExportCall::result(const Dims& shape, DType dtype, Place place) {
  const size_t index = results_.size();
  if (!given_.empty() && given_[index].defined()) {
    const Array& given = given_[index];
    if (given.shape() != shape) {
      fail<ValueError>("result {} has shape {}, but its tensor has {}", index, shape,
                       given.shape());
    }
    if (given.dtype() == dtype) return results_.emplace_back(given);
  }
  return results_.emplace_back(runs_kernel() ? Array(shape, dtype, place)
                                             : exports::without_elements(shape, dtype, place));
}

}  // namespace gs
