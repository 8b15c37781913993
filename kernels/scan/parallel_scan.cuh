// The CUDA loop of a scan that is parallel along its lines.
//
// A line is cut into chunks. If there are several, a first launch finds each one's total. The
// second combines the totals before a chunk, and scans the chunk from there. Only the shape decides
// the order of the operations. A scan has:
//   Total                   what a run of elements does to the running value; `Total{}` is none
//   lift(at, position)      the total of one element
//   combine(a, b)           an associative merge, of which `a` comes first on the line
//   State, state_after(t)   the running value, and that after the line's first elements
//   step(state, at, position)   takes one element, and writes its result
#pragma once

#include "kernels/loops/cuda/groups.cuh"
#include "kernels/scan/scan_math.h"

namespace gs::cuda {

struct ScanLayout {
  math::Lines lines;
  int64_t count;  // The number of lines.
  bool reverse;
  // The threads that take a chunk: a warp, or one if neighbouring lines lie side by side in memory.
  int width;
  int64_t chunk_length;
  int64_t chunks;
};

// One thread's share of one chunk. At each round, a thread takes `kRun` consecutive elements.
template <class Scan>
class ChunkWork {
 public:
  using Total = typename Scan::Total;

  __device__ ChunkWork(const Scan& scan, const ScanLayout& layout)
      : scan_(scan), layout_(layout), group_(layout.width) {
    // Neighbouring groups take the same chunk of neighbouring lines.
    const int64_t chunk = group_.index() / layout.count;
    line_ = group_.index() - chunk * layout.count;
    chunk_ = chunk;
    start_ = layout.lines.start(line_);
    begin_ = chunk * layout.chunk_length;
    end_ = begin_ + layout.chunk_length < layout.lines.length ? begin_ + layout.chunk_length
                                                              : layout.lines.length;
  }

  __device__ bool has_chunk() const { return chunk_ < layout_.chunks; }

  __device__ void store_total(Total* totals) const {
    Total total{};
    GS_UNROLL(1)
    for (int64_t round = begin_; round < end_; round += int64_t{kRun} * group_.width()) {
      advance(total, total_of_run(round + int64_t{kRun} * group_.member()));
    }
    if (group_.member() == 0) totals[group_.index()] = total;
  }

  __device__ void scan(const Total* totals) const {
    Total before{};
    GS_UNROLL(1)
    for (int64_t round = 0; round < chunk_; round += group_.width()) {
      const int64_t earlier = round + group_.member();
      advance(before, earlier < chunk_ ? totals[earlier * layout_.count + line_] : Total{});
    }
    if (group_.width() == 1) return scan_run(before, begin_, end_);
    GS_UNROLL(1)
    for (int64_t round = begin_; round < end_; round += int64_t{kRun} * group_.width()) {
      const int64_t first = round + int64_t{kRun} * group_.member();
      scan_run(advance(before, total_of_run(first)), first, first + kRun);
    }
  }

 private:
  static constexpr int kRun = 8;

  __device__ int64_t offset_of(int64_t position) const {
    const math::Lines& lines = layout_.lines;
    return start_ + (layout_.reverse ? lines.length - 1 - position : position) * lines.inner;
  }
  __device__ Total total_of_run(int64_t first) const {
    Total total{};
    for (int64_t position = first; position < first + kRun && position < end_; ++position) {
      total = scan_.combine(total, scan_.lift(offset_of(position), position));
    }
    return total;
  }
  __device__ void scan_run(const Total& before, int64_t first, int64_t last) const {
    auto state = scan_.state_after(before);
    for (int64_t position = first; position < last && position < end_; ++position) {
      scan_.step(state, offset_of(position), position);
    }
  }

  // Adds the totals of all threads of the group to `carried`, in order, and returns what comes
  // before this thread's. The threads swap the totals of ever larger blocks of neighbours.
  __device__ Total advance(Total& carried, Total own) const {
    Total before{};
    GS_UNROLL(1)
    for (int distance = 1; distance < group_.width(); distance *= 2) {
      const Total other = shuffle_xor(own, distance);
      const bool follows = (group_.member() & distance) != 0;
      if (follows) before = scan_.combine(other, before);
      own = scan_.combine(follows ? other : own, follows ? own : other);
    }
    before = scan_.combine(carried, before);
    carried = scan_.combine(carried, own);
    return before;
  }

  const Scan& scan_;
  const ScanLayout& layout_;
  ThreadGroup group_;
  int64_t line_;
  int64_t chunk_;
  int64_t start_;
  int64_t begin_;
  int64_t end_;
};

template <class Scan>
__global__ void __launch_bounds__(kThreads)
    scan_kernel(Scan scan, ScanLayout layout, typename Scan::Total* totals, bool finds_totals) {
  const ChunkWork<Scan> work(scan, layout);
  if (work.has_chunk()) finds_totals ? work.store_total(totals) : work.scan(totals);
}

// Scans `count` lines. It cuts them into chunks only if they are too few to fill the GPU.
template <class Scan>
void scan_lines(const Scan& scan, math::Lines lines, int64_t count, bool reverse, Place place) {
  using Total = typename Scan::Total;
  constexpr int64_t kEnoughThreads = int64_t{1} << 17;
  constexpr int64_t kLeastPerThread = 64;
  // Each chunk goes through the totals of all before it.
  constexpr int64_t kMostTotalsPerThread = 256;
  const int width = lines.inner >= 8 || lines.length <= kLeastPerThread ? 1 : kWarp;
  const int64_t wanted =
      std::min({divide_up(kEnoughThreads, count * width),
                divide_up(lines.length, kLeastPerThread * width), kMostTotalsPerThread * width});
  const int64_t chunk_length = divide_up(lines.length, wanted);
  const ScanLayout layout{lines, count,        reverse,
                          width, chunk_length, divide_up(lines.length, chunk_length)};
  const int64_t units = count * layout.chunks;
  const Array totals({layout.chunks > 1 ? units : 0, int64_t{sizeof(Total)}}, DType::UInt8, place);
  for (const bool finds_totals : {true, false}) {
    if (finds_totals && layout.chunks == 1) continue;
    launch(Device::use(place), units * width, scan_kernel<Scan>, scan, layout,
           pointer<Total>(totals), finds_totals);
  }
}

}  // namespace gs::cuda
