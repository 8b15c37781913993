// Strided access to arrays on the CPU, and the CPU's `copy` and `fill`.
#include "kernels/devices/cpu/strided_access.h"

#include "kernels/devices/cpu/transposing_copy.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/memory_order.h"

namespace gs::cpu {

const Conversions& conversions() {
  static const Conversions* const table = Kernel<GetConversions>(kConversionsKey).on(Place())();
  return *table;
}

StridedAccessor::StridedAccessor(const Array& array, const Dims& shape)
    : data_(array.bytes()), dtype_(array.dtype()) {
  const size_t lead = shape.size() - array.ndim();
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    const bool repeats = axis < lead || array.shape()[axis - lead] == 1;
    const int64_t stride = repeats ? 0 : array.strides()[axis - lead];
    if (rank_ > 0 && stride == strides_[rank_ - 1] * sizes_[rank_ - 1]) {
      sizes_[rank_ - 1] *= shape[axis];
    } else {
      sizes_[rank_] = shape[axis];
      strides_[rank_++] = stride;
    }
  }
  if (rank_ == 0) {
    sizes_[0] = strides_[0] = 1;
    rank_ = 1;
  }
}

int64_t StridedAccessor::locate(int64_t position, int64_t* index) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < rank_; ++axis) {
    const bool carries = position >= sizes_[axis];
    index[axis] = carries ? position % sizes_[axis] : position;
    position = carries ? position / sizes_[axis] : 0;
    offset += index[axis] * strides_[axis];
  }
  return offset;
}

StridedAccessor::Run StridedAccessor::run_at(int64_t position) const {
  std::array<int64_t, kMaxRank> index;
  index[0] = 0;
  const int64_t offset = locate(position, index.data());
  return {data_ + offset * item_size(dtype_), strides_[0], sizes_[0] - index[0]};
}

StridedAccessor::Blocks StridedAccessor::blocks_at(int64_t position, int64_t count) const {
  const int64_t size = item_size(dtype_);
  if (count == sizes_[0] && rank_ > 1) {
    return {sizes_[1] - position / count % sizes_[1], strides_[1] * size};
  }
  return {(sizes_[0] - position % sizes_[0]) / count, count * strides_[0] * size};
}

void StridedAccessor::read(int64_t position, int64_t count, std::byte* buffer,
                           DType buffer_dtype) const {
  const Converter convert = converter(dtype_, buffer_dtype);
  for_runs(position, count, [&](const Run& run) {
    convert(run.data, run.stride, buffer, 1, run.length);
    buffer += run.length * item_size(buffer_dtype);
  });
}

void StridedAccessor::write(int64_t position, int64_t count, const std::byte* buffer,
                            DType buffer_dtype) const {
  const Converter convert = converter(buffer_dtype, dtype_);
  for_runs(position, count, [&](const Run& run) {
    convert(buffer, 1, run.data, run.stride, run.length);
    buffer += run.length * item_size(buffer_dtype);
  });
}

namespace {

// A copy takes a call for each run. If the last axis is short, as in a pixel shuffle, this returns
// an order that has a longer one last.
Dims order_with_long_runs(const Dims& shape) {
  constexpr int64_t kShortRun = 4;
  Dims order;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) order.push_back(axis);
  auto* longer = order.end();
  while (longer != order.begin() && shape[longer[-1]] <= kShortRun) --longer;
  if (longer == order.end() || longer == order.begin()) return {};
  std::rotate(longer - 1, longer, order.end());
  return order;
}

// Copies between two strided arrays, with no buffer.
void copy_runs(const StridedAccessor& source, const StridedAccessor& target, int64_t begin,
               int64_t end) {
  const Converter convert = converter(source.dtype(), target.dtype());
  StridedAccessor::Run into{};
  source.for_runs(begin, end - begin, [&](StridedAccessor::Run run) {
    while (run.length > 0) {
      if (into.length == 0) into = target.run_at(begin);
      const int64_t count = std::min(run.length, into.length);
      convert(run.data, run.stride, into.data, into.stride, count);
      run = {run.data + count * run.stride * item_size(source.dtype()), run.stride,
             run.length - count};
      into = {into.data + count * into.stride * item_size(target.dtype()), into.stride,
              into.length - count};
      begin += count;
    }
  });
}

}  // namespace

void copy(const Array& from, const Array& to) {
  constexpr int64_t kLeastRun = 8;
  if (to.numel() == 0) return;
  if (!(from.is_contiguous() && to.is_contiguous()) && copy_by_transposing(from, to)) return;
  const StridedAccessor source(from, to.shape());
  const StridedAccessor target(to, to.shape());
  const int64_t shortest = std::min(source.run_length(), target.run_length());
  if (shortest < kLeastRun && to.numel() >= 1024) {
    const Dims order = order_with_long_runs(to.shape());
    if (!order.empty()) return copy(permuted(from, order), permuted(to, order));
  }
  const bool direct = converter(from.dtype(), to.dtype()) != nullptr;
  const bool source_is_dense = from.is_contiguous() && from.numel() == to.numel();
  parallel_for(to.numel(), 4 * kTaskElements, [&](int64_t begin, int64_t end) {
    if (direct && to.is_contiguous()) {
      return source.read(begin, end - begin, to.bytes() + begin * item_size(to.dtype()),
                         to.dtype());
    }
    if (direct && source_is_dense) {
      return target.write(begin, end - begin, from.bytes() + begin * item_size(from.dtype()),
                          from.dtype());
    }
    if (direct && shortest >= 4 * kLeastRun) return copy_runs(source, target, begin, end);
    // With no direct converter, values go through a compute dtype that holds them exactly.
    const DType between = direct                        ? from.dtype()
                          : item_size(from.dtype()) < 4 ? DType::Float32
                                                        : DType::Int64;
    const int64_t block = kBlockBytes / item_size(between);
    alignas(64) std::array<std::byte, kBlockBytes> buffer;
    for (int64_t at = begin; at < end; at += block) {
      source.read(at, std::min(block, end - at), buffer.data(), between);
      target.write(at, std::min(block, end - at), buffer.data(), between);
    }
  });
}

void fill(const Array& to, Scalar value) {
  if (to.numel() == 0) return;
  alignas(8) std::array<std::byte, 8> element{};
  converter(value.data_dtype(), to.dtype())(static_cast<const std::byte*>(value.data()), 1,
                                            element.data(), 1, 1);
  if (!to.is_contiguous()) {
    const Dims order = memory_order(to.geometry());
    if (!order.empty()) return fill(permuted(to, order), value);
  }
  const Converter repeat = converter(to.dtype(), to.dtype());
  const StridedAccessor target(to, to.shape());
  parallel_for(to.numel(), 4 * kTaskElements, [&](int64_t begin, int64_t end) {
    target.for_runs(begin, end - begin, [&](const StridedAccessor::Run& run) {
      repeat(element.data(), 0, run.data, run.stride, run.length);
    });
  });
}

}  // namespace gs::cpu
