// The SIMD reductions and broadcasts that all rowwise kernels share, for one instruction set.
#include <algorithm>
#include <cstring>

#include "kernels/loops/cpu/reduce_simd.h"
#include "kernels/loops/cpu/rowwise.h"

namespace gs::cpu {
namespace {

template <class Op, class T>
void reduce_rows(const std::byte* from, int64_t rows, int64_t length, std::byte* to) {
  reduce_each_row<Op>(reinterpret_cast<const T*>(from), rows, length, reinterpret_cast<T*>(to));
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

// Reduces `length` values or vectors that lie `stride` apart. A long column is reduced pairwise.
template <class Op, class T>
auto reduce_column(const auto& load, const T* from, int64_t length, int64_t stride)
    -> decltype(load(from)) {
  if (length > 64) {
    const int64_t half = length / 2;
    return Op::combine(reduce_column<Op>(load, from, half, stride),
                       reduce_column<Op>(load, from + half * stride, length - half, stride));
  }
  auto a = load(from);
  decltype(a) b(Op::template kIdentity<T>);
  int64_t i = 1;
  for (; i + 1 < length; i += 2) {
    a = Op::combine(a, load(from + i * stride));
    b = Op::combine(b, load(from + (i + 1) * stride));
  }
  return Op::combine(i < length ? Op::combine(a, load(from + i * stride)) : a, b);
}

template <class Op, class T>
void reduce_interleaved(const std::byte* from_bytes, int64_t rows, int64_t length,
                        std::byte* to_bytes) {
  using L = Lanes<T>;
  const auto* const from = reinterpret_cast<const T*>(from_bytes);
  auto* const to = reinterpret_cast<T*>(to_bytes);
  const auto vector = [](const T* at) { return L::load(at); };
  const auto value = [](const T* at) { return *at; };
  int64_t row = 0;
  for (; row + L::kCount <= rows; row += L::kCount) {
    L::store(to + row, reduce_column<Op>(vector, from + row, length, rows));
  }
  for (; row < rows; ++row) to[row] = reduce_column<Op>(value, from + row, length, rows);
}

template <class T>
void repeat_interleaved(const std::byte* from, int64_t rows, int64_t length, std::byte* to) {
  const size_t total = rows * length * sizeof(T);
  size_t done = rows * sizeof(T);
  std::memcpy(to, from, done);
  for (; done < total; done *= 2) std::memcpy(to + done, to, std::min(done, total - done));
}

template <class T>
constexpr RowPrimitives kRowPrimitives{
    {reduce_rows<Sum, T>, reduce_rows<Max, T>, reduce_rows<Min, T>},
    repeat_rows<T>,
    add_rows<T>,
    {reduce_interleaved<Sum, T>, reduce_interleaved<Max, T>, reduce_interleaved<Min, T>},
    repeat_interleaved<T>,
};

const RowPrimitives* row_primitives(DType compute) {
  return compute == DType::Float32 ? &kRowPrimitives<float> : &kRowPrimitives<double>;
}

const KernelRegistration registration(DeviceKind::Cpu, {{kRowPrimitivesKey, row_primitives}});

}  // namespace
}  // namespace gs::cpu
