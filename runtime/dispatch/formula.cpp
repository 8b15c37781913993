#include "runtime/dispatch/formula.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "runtime/base/message.h"
#include "runtime/dispatch/inner_call.h"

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

TensorList join(const TensorList& first, const TensorList& second) {
  TensorList joined = first;
  joined.insert(joined.end(), second.begin(), second.end());
  return joined;
}

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::Float8E4M3FN: return 448;
    case DType::Float8E5M2: return 57344;
    case DType::Float16: return 65504;
    case DType::BFloat16: return 0x1.FEp127;
    case DType::Float32: return FLT_MAX;
    case DType::Float64: return DBL_MAX;
    default: fail<TypeError>("needs a float, got {}", dtype);
  }
}

bool channels_last(std::string_view data_format) {
  for (const char* first : {"NC", "NCL", "NCW", "NCHW", "NCDHW"}) {
    if (data_format == first) return false;
  }
  for (const char* last : {"NLC", "NWC", "NHWC", "NDHWC"}) {
    if (data_format == last) return true;
  }
  fail<ValueError>("'data_format' must be a layout such as 'NCHW' or 'NHWC', got '{}'",
                   data_format);
}

int64_t truncated(double number) {
  if (!(std::abs(number) < 0x1p63)) fail<ValueError>("{} does not fit in an integer", number);
  return static_cast<int64_t>(number);
}

int64_t checked_count(int64_t count) {
  constexpr int64_t kLongest = int64_t{1} << 24;
  if (count > kLongest) fail<ValueError>("a list has at most {} items, got {}", kLongest, count);
  return count;
}

void fail_assert(const OpInfo& op, const char* text,
                 std::initializer_list<std::pair<const char*, Value>> received) {
  if (is_inner_call(op)) fail<ValueError>("{}", text);
  std::string values;
  for (const auto& [name, value] : received) {
    values += message("{}{}={}", values.empty() ? "; got " : ", ", name, value);
  }
  fail<ValueError>("{}{}", text, values);
}

}  // namespace gs::formula
