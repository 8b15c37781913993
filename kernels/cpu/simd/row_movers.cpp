// The steps that all rowwise kernels share, for one instruction set.
#include "kernels/cpu/rows.h"
#include "kernels/cpu/simd/reduce.h"

namespace gs::cpu {
namespace {

template <class Op, class T>
void reduce_rows(const std::byte* from_bytes, int64_t rows, int64_t length, std::byte* to_bytes) {
  const auto* const from = reinterpret_cast<const T*>(from_bytes);
  auto* const to = reinterpret_cast<T*>(to_bytes);
  for (int64_t row = 0; row < rows; ++row) to[row] = reduce_row<Op>(from + row * length, length);
}

template <class T>
void repeat_rows(const std::byte* from_bytes, int64_t rows, int64_t length, std::byte* to_bytes) {
  using L = Lanes<T>;
  const auto* const from = reinterpret_cast<const T*>(from_bytes);
  auto* to = reinterpret_cast<T*>(to_bytes);
  for (int64_t row = 0; row < rows; ++row, to += length) {
    const typename L::Value value(from[row]);
    for (int64_t i = 0; i < length; i += L::kCount) L::store(to + i, value);
  }
}

template <class T>
void add_rows(const std::byte* from_bytes, int64_t rows, int64_t length, std::byte* to_bytes) {
  using L = Lanes<T>;
  const auto* from = reinterpret_cast<const T*>(from_bytes);
  auto* const to = reinterpret_cast<T*>(to_bytes);
  for (int64_t row = 0; row < rows; ++row, from += length) {
    int64_t i = 0;
    for (; i + L::kCount <= length; i += L::kCount) {
      L::store(to + i, L::load(to + i) + L::load(from + i));
    }
    for (; i < length; ++i) to[i] += from[i];
  }
}

template <class T>
constexpr RowMovers kRowMovers{
    {reduce_rows<Sum, T>, reduce_rows<Max, T>, reduce_rows<Min, T>}, repeat_rows<T>, add_rows<T>};

const RowMovers* row_movers(DType compute) {
  return compute == DType::Float32 ? &kRowMovers<float> : &kRowMovers<double>;
}

const KernelRegistration registration(DeviceKind::Cpu, {{kRowMoversKey, row_movers}});

}  // namespace
}  // namespace gs::cpu
