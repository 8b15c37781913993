// The routines of primitives.h, for one instruction set.
#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/devices/cpu/transpose_simd.h"
#include "kernels/loops/cpu/nest/primitives.h"
#include "kernels/loops/cpu/reduce_simd.h"
#include "kernels/math/simd/uniform.h"
#include "runtime/tensor/device.h"

namespace gs::cpu {
namespace {

using Rows = NestPrimitives::Rows;

constexpr int64_t kLongestBand = 256;

template <class T>
const T* values_of(Rows rows) {
  return reinterpret_cast<const T*>(rows.data);
}

// Combines one vector into consecutive elements.
template <class Op, class T, class Wide>
[[gnu::always_inline]] inline void combine_into(Wide* to, typename Lanes<T>::Value value) {
  using L = Lanes<T>;
  if constexpr (std::same_as<T, Wide>) {
    L::store(to, Op::combine(L::load(to), value));
  } else {
    std::array<T, L::kCount> lanes;
    L::store(lanes.data(), value);
    for (int64_t i = 0; i < L::kCount; ++i) to[i] = Op::combine(to[i], Wide{lanes[i]});
  }
}

// Halves the number of vectors until lane i of the first holds the reduction of all of vector i.
template <class Op, class T, size_t Size>
[[gnu::always_inline]] inline void reduce_square(math::Batch<T>* vectors) {
  using Square = detail::Square<T, Lanes<T>::kCount>;
#pragma GCC unroll 8
  for (size_t i = 0; i < Size; ++i) {
    auto a = std::bit_cast<typename Square::Row>(vectors[i]);
    auto b = std::bit_cast<typename Square::Row>(vectors[i + Size]);
    Square::template exchange<Size>(a, b, std::make_index_sequence<Lanes<T>::kCount>());
    vectors[i] = Op::combine(std::bit_cast<math::Batch<T>>(a), std::bit_cast<math::Batch<T>>(b));
  }
  if constexpr (Size > 1) reduce_square<Op, T, Size / 2>(vectors);
}

// Reduces as many short rows as a vector has lanes, which is quicker than one after another.
// `columns` is a multiple of that number.
template <class Op, class T>
math::Batch<T> reduce_band(const T* from, int64_t stride, int64_t columns) {
  using L = Lanes<T>;
  std::array<math::Batch<T>, L::kCount> vectors;
#pragma GCC unroll 16
  for (int64_t i = 0; i < L::kCount; ++i) vectors[i] = L::load(from + i * stride);
  for (int64_t j = L::kCount; j < columns; j += L::kCount) {
#pragma GCC unroll 16
    for (int64_t i = 0; i < L::kCount; ++i) {
      vectors[i] = Op::combine(vectors[i], L::load(from + i * stride + j));
    }
  }
  reduce_square<Op, T, L::kCount / 2>(vectors.data());
  return vectors[0];
}

template <class Op, class T, class Wide>
void accumulate(Rows block, int64_t rows, int64_t columns, std::byte* to_bytes, int64_t row_stride,
                int64_t column_stride) {
  using L = Lanes<T>;
  const T* from = values_of<T>(block);
  auto* to = reinterpret_cast<Wide*>(to_bytes);
  if (column_stride == 0) {
    if (row_stride == 0 && block.stride == columns) columns *= std::exchange(rows, 1);
    if constexpr (std::floating_point<T>) {
      const bool has_bands = row_stride == 1 && columns % L::kCount == 0 && columns <= kLongestBand;
      for (; has_bands && rows >= L::kCount; rows -= L::kCount, to += L::kCount) {
        combine_into<Op, T>(to, reduce_band<Op>(from, block.stride, columns));
        from += L::kCount * block.stride;
      }
    }
    for (int64_t i = 0; i < rows; ++i, from += block.stride, to += row_stride) {
      const T value = columns <= kPairwiseLength ? reduce_short_row<Op>(from, columns)
                                                 : reduce_row<Op>(from, columns);
      *to = Op::combine(*to, Wide{value});
    }
    return;
  }
  const int64_t whole = column_stride == 1 ? columns & -L::kCount : 0;
  // Rows that share their target are combined in registers first, up to four at a time.
  for (int64_t i = 0, taken = 0; i < rows; i += taken) {
    const T* const a = from + i * block.stride;
    const T* const b = a + block.stride;
    Wide* const target = to + i * row_stride;
    taken = row_stride != 0 || rows - i < 2 ? 1 : rows - i < 4 ? 2 : 4;
    const auto pair = [&](int64_t j) { return Op::combine(L::load(a + j), L::load(b + j)); };
    for (int64_t j = 0; taken == 1 && j < whole; j += L::kCount) {
      combine_into<Op, T>(target + j, L::load(a + j));
    }
    for (int64_t j = 0; taken == 2 && j < whole; j += L::kCount) {
      combine_into<Op, T>(target + j, pair(j));
    }
    for (int64_t j = 0; taken == 4 && j < whole; j += L::kCount) {
      combine_into<Op, T>(target + j, Op::combine(pair(j), pair(j + 2 * block.stride)));
    }
    for (int64_t k = 0; k < taken; ++k) {
      for (int64_t j = whole; j < columns; ++j) {
        Wide& sum = target[j * column_stride];
        sum = Op::combine(sum, Wide{a[k * block.stride + j]});
      }
    }
  }
}

template <class T>
void scan_across_rows(Rows a_rows, Rows b_rows, int64_t rows, int64_t columns, std::byte* h_bytes,
                      int64_t row_stride, bool reversed, bool continues) {
  using L = Lanes<T>;
  for (int64_t step = 0; step < rows; ++step) {
    const int64_t row = reversed ? rows - 1 - step : step;
    const T* const a = values_of<T>(a_rows) + row * a_rows.stride;
    const T* const b = values_of<T>(b_rows) + row * b_rows.stride;
    T* const h = reinterpret_cast<T*>(h_bytes) + row * row_stride;
    const bool is_first = step == 0 && !continues;
    if (is_first) std::fill_n(h, columns, T{0});
    const T* const before = is_first ? h : reversed ? h + row_stride : h - row_stride;
    int64_t j = 0;
    for (; j + L::kCount <= columns; j += L::kCount) {
      L::store(h + j, L::load(a + j) * L::load(before + j) + L::load(b + j));
    }
    for (; j < columns; ++j) h[j] = a[j] * before[j] + b[j];
  }
}

// Scans `Count` rows at once. It transposes squares of them in registers, so that a vector holds
// one step of each row. Every step is then rounded as in a plain loop, and no product of several
// factors is formed, which could overflow where the recurrence does not.
template <class T, size_t Count, bool Reversed>
void scan_band(Rows a_rows, Rows b_rows, int64_t columns, T* h, int64_t row_stride,
               bool continues) {
  constexpr auto kCount = static_cast<int64_t>(Count);
  const T* const a = values_of<T>(a_rows);
  const T* const b = values_of<T>(b_rows);
  std::array<T, Count> last{};
  for (int64_t i = 0; continues && i < kCount; ++i) {
    last[i] = h[i * row_stride + (Reversed ? columns : -1)];
  }
  int64_t done = 0;
  if constexpr (Count * sizeof(T) >= 16) {
    using Square = detail::Square<T, Count>;
    typename Square::Row state;
    std::memcpy(&state, last.data(), sizeof state);
    for (; done + kCount <= columns; done += kCount) {
      const int64_t first = Reversed ? columns - done - kCount : done;
      typename Square::Row factors[Count];  // NOLINT(*-avoid-c-arrays): see Square.
      typename Square::Row terms[Count];    // NOLINT(*-avoid-c-arrays)
      Square::load_transposed(a + first, a_rows.stride, factors);
      Square::load_transposed(b + first, b_rows.stride, terms);
#pragma GCC unroll 16
      for (size_t step = 0; step < Count; ++step) {
        const size_t j = Reversed ? Count - 1 - step : step;
        terms[j] = state = factors[j] * state + terms[j];
      }
      Square::template transpose_rows<Count / 2>(terms);
      Square::store(terms, h + first, row_stride);
    }
    std::memcpy(last.data(), &state, sizeof state);
  }
  for (; done < columns; ++done) {
    const int64_t j = Reversed ? columns - 1 - done : done;
    for (int64_t i = 0; i < kCount; ++i) {
      last[i] = a[i * a_rows.stride + j] * last[i] + b[i * b_rows.stride + j];
      h[i * row_stride + j] = last[i];
    }
  }
}

template <class T, size_t Count = Lanes<T>::kCount>
void scan_along_rows(Rows a, Rows b, int64_t rows, int64_t columns, std::byte* h,
                     int64_t row_stride, bool reversed, bool continues) {
  constexpr auto kBytes = static_cast<int64_t>(Count * sizeof(T));
  for (; rows >= static_cast<int64_t>(Count); rows -= Count) {
    (reversed ? scan_band<T, Count, true> : scan_band<T, Count, false>)(a, b, columns,
                                                                        reinterpret_cast<T*>(h),
                                                                        row_stride, continues);
    a.data += a.stride * kBytes;
    b.data += b.stride * kBytes;
    h += row_stride * kBytes;
  }
  if constexpr (Count > 1) {
    scan_along_rows<T, Count / 2>(a, b, rows, columns, h, row_stride, reversed, continues);
  }
}

template <class T>
void repeat(const std::byte* from, int64_t stride, int64_t rows, int64_t columns,
            std::byte* to_bytes) {
  using Vector [[gnu::vector_size(sizeof(math::Batch<float>))]] = T;
  auto* to = reinterpret_cast<T*>(to_bytes);
  for (int64_t row = 0; row < rows; ++row, to += columns) {
    const Vector value = Vector{} + reinterpret_cast<const T*>(from)[row * stride];
    for (int64_t i = 0; i < columns; i += sizeof value / sizeof(T)) {
      std::memcpy(to + i, &value, sizeof value);
    }
  }
}

// Transposes between `Count` vectors that each hold one component of consecutive items, and the
// same number that hold the items one after another.
template <class T, size_t Count, bool Splits>
struct Interleaving {
  static constexpr size_t kLanes = Lanes<T>::kCount;
  using Vector [[gnu::vector_size(kLanes * sizeof(T))]] = T;

  // The position, in all the source vectors together, of a lane of result vector `to`.
  static constexpr size_t origin(size_t to, size_t lane) {
    const size_t at = to * kLanes + lane;
    return Splits ? lane * Count + to : at % Count * kLanes + at / Count;
  }

  template <size_t To, size_t From, size_t... Lane>
  [[gnu::always_inline]] static Vector gather(const Vector* from,
                                              std::index_sequence<Lane...> lanes) {
    if constexpr (From == 1) {
      return __builtin_shufflevector(from[0], from[1], origin(To, Lane) % (2 * kLanes)...);
    } else {
      return __builtin_shufflevector(
          gather<To, From - 1>(from, lanes), from[From],
          (origin(To, Lane) / kLanes == From ? kLanes + origin(To, Lane) % kLanes : Lane)...);
    }
  }

  // `stride` is the distance between the components' own arrays.
  [[gnu::always_inline]] static void run(const T* from, T* to, int64_t stride, int64_t items) {
    constexpr auto kStep = static_cast<int64_t>(kLanes);
    for (int64_t next = 0; next < items; next += kStep) {
      const int64_t i = std::min(next, items - kStep);
      const auto apart = [&](int64_t k) { return k * stride + i; };
      const auto together = [&](int64_t k) { return i * int64_t{Count} + k * kStep; };
      Vector vectors[Count];  // NOLINT(*-avoid-c-arrays): see Square.
#pragma GCC unroll 4
      for (int64_t k = 0; k < int64_t{Count}; ++k) {
        std::memcpy(&vectors[k], from + (Splits ? together(k) : apart(k)), sizeof(Vector));
      }
      const auto store = [&](int64_t k, Vector vector) {
        std::memcpy(to + (Splits ? apart(k) : together(k)), &vector, sizeof vector);
      };
      const Vector* const loaded = vectors;
      [&]<size_t... K>(std::index_sequence<K...>) {
        (store(K, gather<K, Count - 1>(loaded, std::make_index_sequence<kLanes>())), ...);
      }
      (std::make_index_sequence<Count>());
    }
  }
};

template <class T>
void transpose_block(Rows block, int64_t rows, int64_t columns, std::byte* to_bytes,
                     int64_t to_stride, NestPrimitives::Series series) {
  const auto each = [&](const auto& run) {
    for (int64_t i = 0; i < series.count; ++i) {
      run(values_of<T>(block) + i * series.from_step,
          reinterpret_cast<T*>(to_bytes) + i * series.to_step);
    }
  };
  const auto interleaves = [&]<size_t Count>(std::integral_constant<size_t, Count>) {
    if (columns == Count && block.stride == Count && rows >= Lanes<T>::kCount) {
      each([=](const T* from, T* to) {
        Interleaving<T, Count, true>::run(from, to, to_stride, rows);
      });
    } else if (rows == Count && to_stride == Count && columns >= Lanes<T>::kCount) {
      each([=](const T* from, T* to) {
        Interleaving<T, Count, false>::run(from, to, block.stride, columns);
      });
    } else {
      return false;
    }
    return true;
  };
  const bool is_done = [&]<size_t... Count>(std::index_sequence<Count...>) {
    return (interleaves(std::integral_constant<size_t, Count>()) || ...);
  }
  (std::index_sequence<2, 3, 4>());
  if (is_done) return;
  each([=](const T* from, T* to) { transpose(from, block.stride, rows, columns, to, to_stride); });
}

template <class T>
void generate(RandomState start, int64_t first, int64_t stride, int64_t count,
              std::byte* to_bytes) {
  auto* const to = reinterpret_cast<T*>(to_bytes);
  if constexpr (std::floating_point<T>) {
    math::fill_uniform(start.seed, start.position + first, stride, count, to);
  } else {
    using Vector [[gnu::vector_size(sizeof(math::Batch<double>))]] = int64_t;
    constexpr int64_t kLanes = Lanes<double>::kCount;
    Vector next{};
    for (int64_t lane = 0; lane < kLanes; ++lane) next[lane] = first + lane * stride;
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes, next += kLanes * stride) {
      std::memcpy(to + i, &next, sizeof next);
    }
    for (; i < count; ++i) to[i] = first + i * stride;
  }
}

// `Real` and `Bits` are types of the same size as T, for the routines that only move values.
template <class T, class Wide, class Real, class Bits>
constexpr NestPrimitives kPrimitives{
    Lanes<Real>::kCount,
    {accumulate<Sum, T, T>, accumulate<Max, T, T>, accumulate<Min, T, T>},
    {accumulate<Sum, T, Wide>, accumulate<Max, T, Wide>, accumulate<Min, T, Wide>},
    scan_across_rows<Real>,
    scan_along_rows<Real>,
    repeat<Bits>,
    transpose_block<Real>,
    generate<T>,
};

const NestPrimitives* primitives_of(DType dtype) {
  if (dtype == DType::Int64) return &kPrimitives<int64_t, int64_t, double, int64_t>;
  return dtype == DType::Float32 ? &kPrimitives<float, double, float, int32_t>
                                 : &kPrimitives<double, double, double, int64_t>;
}

const KernelRegistration registration(DeviceKind::Cpu, {{kNestPrimitivesKey, primitives_of}});

}  // namespace
}  // namespace gs::cpu
