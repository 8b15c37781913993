#include "runtime/core/formula.h"

#include <algorithm>

#include "runtime/core/message.h"

namespace gs::formula {

Meta meta(const Tensor& tensor) {
  return tensor.defined() ? Meta{tensor.shape(), tensor.dtype()} : Meta{{}, DType::Bool};
}

std::vector<Meta> meta(const TensorList& tensors) {
  std::vector<Meta> metas;
  metas.reserve(tensors.size());
  for (const Tensor& tensor : tensors) metas.push_back(meta(tensor));
  return metas;
}

size_t position(int64_t index, size_t size) {
  const auto count = static_cast<int64_t>(size);
  if (index < -count || index >= count) {
    fail<IndexError>("index {} is out of range for a length of {}", index, count);
  }
  return static_cast<size_t>(index < 0 ? index + count : index);
}

Ints slice(const Dims& list, int64_t start, int64_t stop) {
  const auto count = static_cast<int64_t>(list.size());
  const auto bound = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + count : at, 0, count);
  };
  return Dims(list.begin() + bound(start), list.begin() + std::max(bound(start), bound(stop)));
}

Ints join(const Dims& first, const Dims& second) {
  Ints joined = first;
  joined.append(second.begin(), second.end());
  return joined;
}

void fail_assert(const char* text, std::initializer_list<std::pair<const char*, Value>> received) {
  std::string values;
  for (const auto& [name, value] : received) {
    values += message("{}{}={}", values.empty() ? "; got " : ", ", name, value);
  }
  fail<ValueError>("{}{}", text, values);
}

}  // namespace gs::formula
