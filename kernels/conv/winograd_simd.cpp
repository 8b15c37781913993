// Winograd convolution and its gradients. For a 4x4 patch d, a filter g and a tile's gradient y:
//
//   tile = A^T ((G g G^T) * (B^T d B)) A        gradient of g = G^T ((A y A^T) * (B^T d B)) G
//
// where * is elementwise. Summed over channels, or over tiles, each of the 16 elements is a matrix
// product. The images are transposed to have their channels last, so that every transform works on
// vectors of channels.
#include "kernels/conv/winograd_simd.h"

#include <atomic>
#include <vector>

#include "kernels/conv/padded_input_simd.h"
#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/transpose_simd.h"
#include "kernels/loops/cpu/reduce_simd.h"
#include "kernels/matmul/micro_kernel_simd.h"
#include "runtime/tensor/copy.h"

namespace gs::cpu {
namespace {

using L = Lanes<float>;
using Value = L::Value;
template <size_t N>
using Values = std::array<Value, N>;

constexpr int64_t kElements = 16;
constexpr int64_t kPanel = kTileColumns<float>;
// The samples that are transposed together have about this many elements, and stay in the cache.
constexpr int64_t kChunkElements = 1 << 17;

// Applies a function of `In` values that gives `Out` to the columns of a square, and then to its
// rows.
template <size_t In, size_t Out>
[[gnu::always_inline]] inline void transform(const auto& load, const auto& line,
                                             const auto& store) {
  std::array<Values<Out>, In> columns;
#pragma GCC unroll 4
  for (size_t x = 0; x < In; ++x) {
    Values<In> column;
#pragma GCC unroll 4
    for (size_t y = 0; y < In; ++y) column[y] = load(y * In + x);
    columns[x] = line(column);
  }
#pragma GCC unroll 4
  for (size_t y = 0; y < Out; ++y) {
    Values<In> row;
#pragma GCC unroll 4
    for (size_t x = 0; x < In; ++x) row[x] = columns[x][y];
    const Values<Out> result = line(row);
#pragma GCC unroll 4
    for (size_t x = 0; x < Out; ++x) store(y * Out + x, result[x]);
  }
}

// clang-format off
constexpr auto kBT = [](const Values<4>& d) { return Values<4>{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; };
constexpr auto kAT = [](const Values<4>& m) { return Values<2>{m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; };
constexpr auto kA = [](const Values<2>& y) { return Values<4>{y[0], y[0] + y[1], y[0] - y[1], math::neg(y[1])}; };
constexpr auto kG = [](const Values<3>& g) { return Values<4>{g[0], (g[0] + g[2] + g[1]) * 0.5F, (g[0] + g[2] - g[1]) * 0.5F, g[2]}; };
constexpr auto kGT = [](const Values<4>& u) { return Values<3>{u[0] + (u[1] + u[2]) * 0.5F, (u[1] - u[2]) * 0.5F, u[3] + (u[1] + u[2]) * 0.5F}; };
// clang-format on

// The tiles of a convolution, numbered through the samples.
struct Tiling {
  explicit Tiling(const ConvSizes& sizes)
      : sizes(sizes),
        across((sizes.windows.width.count + 1) / 2),
        per_sample((sizes.windows.height.count + 1) / 2 * across) {}

  // With few tiles or channels the transforms cost more than they save.
  bool is_worthwhile(const Array& out) const {
    const auto suits = [](const math::WindowAxis& axis) {
      return axis.size == 3 && axis.stride == 1 && axis.dilation == 1 && axis.count >= 4;
    };
    const auto fills = [](int64_t channels) { return channels >= 32 && channels % L::kCount == 0; };
    const math::WindowAxis& depth = sizes.windows.depth;
    return kHasFastMicroKernel && compute_dtype(out.dtype()) == DType::Float32 &&
           sizes.groups == 1 && depth.input == 1 && depth.size == 1 && depth.count == 1 &&
           depth.before == 0 && suits(sizes.windows.height) && suits(sizes.windows.width) &&
           fills(sizes.channels) && fills(sizes.filters) && sizes.samples * per_sample >= 48;
  }
  // How many samples are transposed together, if that is to give at least `tiles` tiles.
  int64_t chunk(int64_t tiles) const {
    const int64_t elements = sizes.windows.plane() * (sizes.channels + sizes.filters);
    return std::min(sizes.samples,
                    std::max(kChunkElements / elements, (tiles + per_sample - 1) / per_sample));
  }

  const ConvSizes& sizes;
  int64_t across;
  int64_t per_sample;
};

// Some samples of the input or the output, with their channels last.
class Pixels {
 public:
  Pixels(const Tiling& tiling, bool is_input, int64_t samples)
      : tiling_(tiling),
        samples_(samples),
        channels_(is_input ? tiling.sizes.channels : tiling.sizes.filters),
        height_(is_input ? tiling.sizes.windows.height.input : tiling.sizes.windows.height.count),
        width_(is_input ? tiling.sizes.windows.width.input : tiling.sizes.windows.width.count),
        top_(is_input ? tiling.sizes.windows.height.before : 0),
        left_(is_input ? tiling.sizes.windows.width.before : 0),
        memory_(samples * plane() * channels_) {}

  int64_t channels() const { return channels_; }
  void read(const float* images, int64_t first) const {
    for_parts(first, [&](int64_t planar, float* own, int64_t count) {
      transpose(images + planar, plane(), channels_, count, own, channels_);
    });
  }
  void write(float* images, int64_t first) const {
    for_parts(first, [&](int64_t planar, const float* own, int64_t count) {
      transpose(own, channels_, count, channels_, images + planar, plane());
    });
  }

  // Returns the pixels of a tile's square of this side, with `outside` for those in the padding.
  template <int64_t Side>
  std::array<float*, Side * Side> square(int64_t tile, float* outside) const {
    const int64_t top = tile % tiling_.per_sample / tiling_.across * 2 - top_;
    const int64_t left = tile % tiling_.across * 2 - left_;
    float* const sample = memory_.data() + tile / tiling_.per_sample * plane() * channels_;
    std::array<float*, Side * Side> pixels;
#pragma GCC unroll 16
    for (int64_t i = 0; i < Side * Side; ++i) {
      const int64_t y = top + i / Side;
      const int64_t x = left + i % Side;
      const bool is_inside = y >= 0 && y < height_ && x >= 0 && x < width_;
      pixels[i] = is_inside ? sample + (y * width_ + x) * channels_ : outside;
    }
    return pixels;
  }

 private:
  int64_t plane() const { return height_ * width_; }
  void for_parts(int64_t first, const auto& visit) const {
    const int64_t part = even_part(plane(), 64, L::kCount);
    const int64_t parts = (plane() + part - 1) / part;
    parallel_for(samples_ * parts, kTaskElements / part / channels_,
                 [&](int64_t begin, int64_t end) {
                   for (int64_t i = begin; i < end; ++i) {
                     const int64_t sample = i / parts * plane() * channels_;
                     const int64_t at = i % parts * part;
                     visit(first * plane() * channels_ + sample + at,
                           memory_.data() + sample + at * channels_, std::min(part, plane() - at));
                   }
                 });
  }

  const Tiling& tiling_;
  int64_t samples_;
  int64_t channels_;
  int64_t height_;
  int64_t width_;
  int64_t top_;
  int64_t left_;
  Scratch<float> memory_;
};

// Sixteen matrices, one for each element of a transformed tile. They and their rows are padded, so
// that they do not map to the same cache sets.
class Matrices {
 public:
  Matrices(int64_t rows, int64_t columns)
      : stride_(columns % 256 == 0 ? columns + 16 : columns),
        spacing_((rows * stride_ + 31) / 32 * 32 + 16),
        memory_(kElements * spacing_) {}

  int64_t stride() const { return stride_; }
  int64_t spacing() const { return spacing_; }
  float* at(int64_t element, int64_t row = 0) const {
    return memory_.data() + element * spacing_ + row * stride_;
  }

 private:
  int64_t stride_;
  int64_t spacing_;
  Scratch<float> memory_;
};

// Transforms the squares of the tiles from `first` on into the rows [begin, end) of `to`.
template <int64_t Side>
[[gnu::flatten]] void transform_tiles(const Pixels& from, const auto& line, int64_t first,
                                      int64_t begin, int64_t end, const Matrices& to) {
  const int64_t channels = from.channels();
  const int64_t spacing = to.spacing();
  std::vector<float> zeros(channels);
  for (int64_t row = begin; row < end; ++row) {
    const auto pixels = from.square<Side>(first + row, zeros.data());
    float* const start = to.at(0, row);
    for (int64_t c = 0; c < channels; c += L::kCount) {
      transform<Side, 4>([&](size_t i) { return L::load(pixels[i] + c); }, line,
                         [&](size_t i, Value value) { L::store(start + i * spacing + c, value); });
    }
  }
}

// The transformed filters: for each element and each panel of filters, one row for each channel.
class Filters {
 public:
  // With `flips`, the weight's filters are this convolution's channels, and its taps are reversed.
  Filters(const ConvSizes& sizes, const float* weight, bool flips)
      : channels_(sizes.channels),
        panels_((sizes.filters + kPanel - 1) / kPanel),
        elements_(panels_ * channels_, kPanel) {
    constexpr int64_t kAtOnce = 32;
    parallel_for(sizes.filters / L::kCount, 2, [&](int64_t begin, int64_t end) {
      int64_t zeros = 0;
      for (int64_t f = begin * L::kCount; f < end * L::kCount; f += L::kCount) {
        for (int64_t c = 0; c < channels_; c += kAtOnce) {
          const int64_t count = std::min(kAtOnce, channels_ - c);
          alignas(64) std::array<float, kAtOnce * 9 * L::kCount> taps;
          for (int64_t i = 0; flips && i < count; ++i) {
            transpose(weight + ((c + i) * sizes.filters + f) * 9, 9, L::kCount, 9,
                      &taps[i * 9 * L::kCount], L::kCount);
          }
          if (!flips) {
            transpose(weight + (f * channels_ + c) * 9, channels_ * 9, L::kCount, count * 9,
                      taps.data(), L::kCount);
          }
          zeros += add(taps.data(), flips, count, panel(0, f / kPanel) + c * kPanel + f % kPanel);
        }
      }
      zeros_ += zeros;
    });
  }

  // Whether zeros are too many to be chance, as in a masked or an identity filter.
  bool has_zeros() const { return zeros_ * 64 > panels_ * kPanel * channels_ * 9; }
  float* panel(int64_t element, int64_t index) const {
    return elements_.at(element, index * channels_);
  }

 private:
  // Transforms the taps of `count` channels, and returns how many of them are zero.
  [[gnu::flatten]] int64_t add(const float* taps, bool flips, int64_t count, float* to) const {
    const int64_t spacing = elements_.spacing();
    Value zeros(0.0F);
    for (int64_t c = 0; c < count; ++c, taps += 9 * L::kCount, to += kPanel) {
      const auto load = [&](size_t i) {
        const Value tap = L::load(taps + (flips ? 8 - i : i) * L::kCount);
        zeros += math::where(tap == Value(0.0F), Value(1.0F), Value(0.0F));
        return tap;
      };
      transform<3, 4>(load, kG, [&](size_t i, Value value) { L::store(to + i * spacing, value); });
    }
    return static_cast<int64_t>(reduce_lanes<Sum, float>(zeros));
  }

  int64_t channels_;
  int64_t panels_;
  Matrices elements_;
  std::atomic<int64_t> zeros_ = 0;
};

// Writes the outputs of `count` tiles from `first` on, and returns whether all are finite.
[[gnu::flatten]] bool write_tiles(const Matrices& sums, const float* bias, int64_t first,
                                  int64_t count, const Pixels& to) {
  const int64_t filters = to.channels();
  const int64_t spacing = sums.spacing();
  std::vector<float> unused(filters);
  Value probe(0.0F);
  for (int64_t row = 0; row < count; ++row) {
    const auto pixels = to.square<2>(first + row, unused.data());
    const float* const start = sums.at(0, row);
    for (int64_t f = 0; f < filters; f += L::kCount) {
      const Value offset = bias != nullptr ? L::load(bias + f) : Value(0.0F);
      transform<4, 2>([&](size_t i) { return L::load(start + i * spacing + f); }, kAT,
                      [&](size_t i, Value value) {
                        probe |= value - value;
                        L::store(pixels[i] + f, value + offset);
                      });
    }
  }
  return xsimd::all(probe == Value(0.0F));
}

void multiply_by_filters(const Matrices& patches, const Filters& filters, const ConvSizes& sizes,
                         int64_t count, const Matrices& sums) {
  std::array<int64_t, kTileRows> rows;
  for (int64_t i = 0; i < kTileRows; ++i) rows[i] = i * patches.stride();
  const int64_t depth = even_part(sizes.channels, kTileDepth);
  for (int64_t element = 0; element < kElements; ++element) {
    for (int64_t f = 0; f < sizes.filters; f += kPanel) {
      for (int64_t c = 0; c < sizes.channels; c += depth) {
        for (int64_t i = 0; i < count; i += kTileRows) {
          float* const tile = sums.at(element, i) + f;
          micro_kernel({patches.at(element, i) + c, rows.data(), kMultiples<1>.data(),
                        filters.panel(element, f / kPanel) + c * kPanel, kMultiples<kPanel>.data(),
                        std::min(depth, sizes.channels - c), c > 0 ? tile : nullptr, sums.stride(),
                        tile, sums.stride()},
                       std::min(kTileRows, count - i), std::min(kPanel, sizes.filters - f));
        }
      }
    }
  }
}

bool convolve(const ConvSizes& sizes, const Array& x, const Array& weight, bool flips,
              const Array& bias, const Array& out) {
  const Tiling tiling(sizes);
  if (!tiling.is_worthwhile(out)) return false;
  const Filters filters(sizes, dense(weight, DType::Float32).data<float>(), flips);
  if (filters.has_zeros()) return false;
  const Array input = dense(x, DType::Float32);
  const Staged result(out, DType::Float32);
  // Filters that do not fit the cache are read again for each block of tiles.
  const int64_t most = sizes.channels * sizes.filters > 64 * 64 ? 8 * kTileRows : 4 * kTileRows;
  const int64_t chunk = tiling.chunk(most);
  std::atomic<bool> is_finite = true;
  parallel_if_many((sizes.samples + chunk - 1) / chunk, [&](int64_t index) {
    const int64_t samples = std::min(chunk, sizes.samples - index * chunk);
    const Pixels from(tiling, true, samples);
    const Pixels to(tiling, false, samples);
    from.read(input.data<float>(), index * chunk);
    const int64_t tiles = samples * tiling.per_sample;
    parallel_for(tiles, even_part(tiles, most, kTileRows), [&](int64_t begin, int64_t end) {
      const Matrices patches(end - begin, sizes.channels);
      const Matrices sums(end - begin, sizes.filters);
      transform_tiles<4>(from, kBT, begin, 0, end - begin, patches);
      multiply_by_filters(patches, filters, sizes, end - begin, sums);
      if (!write_tiles(sums, bias.defined() ? bias.data<float>() : nullptr, begin, end - begin,
                       to)) {
        is_finite = false;
      }
    });
    to.write(result.data<float>(), index * chunk);
  });
  if (is_finite) result.finish();
  return is_finite;
}

// Adds `patches^T given` to `sums`, or sets `sums` to it, for one element.
void add_products(const Matrices& patches, const Matrices& given, const ConvSizes& sizes,
                  int64_t element, int64_t count, bool adds, const Matrices& sums) {
  TileOffsets columns;
  TileOffsets rows;
  multiples(patches.stride(), count, columns);
  multiples(given.stride(), count, rows);
  for (int64_t f = 0; f < sizes.filters; f += kPanel) {
    for (int64_t c = 0; c < sizes.channels; c += kTileRows) {
      float* const tile = sums.at(element, c) + f;
      micro_kernel(
          {patches.at(element) + c, kMultiples<1>.data(), columns.data(), given.at(element) + f,
           rows.data(), count, adds ? tile : nullptr, sums.stride(), tile, sums.stride()},
          std::min(kTileRows, sizes.channels - c), std::min(kPanel, sizes.filters - f));
    }
  }
}

// Turns the sums into the gradient of the weight, and returns whether that is finite.
bool write_weight_grad(const Matrices& sums, const ConvSizes& sizes, float* out) {
  std::atomic<bool> is_finite = true;
  parallel_for(sizes.channels / L::kCount, 1, [&](int64_t index, int64_t /*end*/) {
    const int64_t first = index * L::kCount;
    Value probe(0.0F);
    for (int64_t f = 0; f < sizes.filters; f += L::kCount) {
      alignas(64) std::array<float, L::kCount * 9 * L::kCount> taps;
      for (int64_t c = 0; c < L::kCount; ++c) {
        transform<4, 3>([&](int64_t i) { return L::load(sums.at(i, first + c) + f); }, kGT,
                        [&](int64_t i, Value value) {
                          probe |= value - value;
                          L::store(&taps[(c * 9 + i) * L::kCount], value);
                        });
      }
      transpose(taps.data(), L::kCount, L::kCount * 9, L::kCount,
                out + (f * sizes.channels + first) * 9, sizes.channels * 9);
    }
    if (!xsimd::all(probe == Value(0.0F))) is_finite = false;
  });
  return is_finite;
}

}  // namespace

bool winograd_conv(const ConvSizes& sizes, const Array& x, const Array& weight, const Array& bias,
                   const Array& out) {
  return convolve(sizes, x, weight, false, bias, out);
}

bool winograd_input_grad(const ConvSizes& back, const Array& y, const Array& weight,
                         const Array& out) {
  return convolve(back, y, weight, true, {}, out);
}

bool winograd_weight_grad(const ConvSizes& sizes, const Array& x, const Array& y,
                          const Array& out) {
  constexpr int64_t kMostTiles = 128;
  // Each block adds to the sums in float32, so their number is kept from growing without bound.
  constexpr int64_t kMostBlocks = 1 << 11;
  const Tiling tiling(sizes);
  if (!tiling.is_worthwhile(out) || sizes.samples * tiling.per_sample > kMostBlocks * kMostTiles) {
    return false;
  }
  const Array input = dense(x, DType::Float32);
  const Array output = dense(y, DType::Float32);
  const Matrices sums(sizes.channels, sizes.filters);
  const Matrices patches(kMostTiles, sizes.channels);
  const Matrices given(kMostTiles, sizes.filters);
  const int64_t chunk = tiling.chunk(kMostTiles);
  for (int64_t sample = 0; sample < sizes.samples; sample += chunk) {
    const int64_t samples = std::min(chunk, sizes.samples - sample);
    const Pixels from(tiling, true, samples);
    const Pixels to(tiling, false, samples);
    from.read(input.data<float>(), sample);
    to.read(output.data<float>(), sample);
    const int64_t tiles = samples * tiling.per_sample;
    const int64_t block = even_part(tiles, kMostTiles);
    for (int64_t first = 0; first < tiles; first += block) {
      const int64_t count = std::min(block, tiles - first);
      parallel_for(count, 32, [&](int64_t begin, int64_t end) {
        transform_tiles<4>(from, kBT, first, begin, end, patches);
        transform_tiles<2>(to, kA, first, begin, end, given);
      });
      parallel_tasks(kElements, [&](int64_t element) {
        add_products(patches, given, sizes, element, count, sample + first > 0, sums);
      });
    }
  }
  const Staged result(out, DType::Float32);
  if (!write_weight_grad(sums, sizes, result.data<float>())) return false;
  result.finish();
  return true;
}

}  // namespace gs::cpu
