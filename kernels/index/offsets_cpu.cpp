// Computes and checks the offsets of a selection on the CPU.
#include "kernels/index/offsets_cpu.h"

#include <algorithm>
#include <random>
#include <span>

#include "kernels/math/fault.h"
#include "kernels/math/long_sums.h"

namespace gs::cpu {
namespace {

// Returns the offset of every element of a geometry, in row-major order.
Offsets offsets_of(const Geometry& geometry) {
  Offsets offsets(numel_of(geometry.shape), geometry.offset);
  int64_t done = 1;
  for (size_t axis = geometry.shape.size(); axis-- > 0; done *= geometry.shape[axis]) {
    for (int64_t i = done; i < done * geometry.shape[axis]; ++i) {
      offsets[i] = offsets[i - done] + geometry.strides[axis];
    }
  }
  return offsets;
}

// Returns the offsets, within the axes that a mask indexes, of its true elements.
Array offsets_of_mask(const Array& mask, int64_t count, Geometry axes) {
  const Array flags = dense(mask, DType::Bool);
  const auto* flag = flags.data<uint8_t>();
  // The loop body has no branch, which a random mask would mispredict half of the time. So it may
  // write one offset too many.
  const Array offsets({count + 1}, DType::Int64);
  auto* const offset = offsets.data<int64_t>();
  if (axes.is_contiguous()) axes = Geometry::contiguous({flags.numel()});
  const int64_t length = axes.shape.back();
  const int64_t stride = axes.strides.back();
  axes.shape.back() = 1;
  int64_t found = 0;
  for (const int64_t row : offsets_of(axes)) {
    for (int64_t i = 0; i < length && found <= count; ++i) {
      offset[found] = row + i * stride;
      found += flag[i] != 0 ? 1 : 0;
    }
    flag += length;
  }
  shapes::expect_same_masks(found == count);
  return offsets.with_geometry(Geometry::contiguous({count}));
}

// Returns the position that an index names. A negative one counts from the end.
int64_t checked(int64_t index, int64_t size) {
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(size)) [[likely]] {
    return index;
  }
  if (index >= 0 || index < -size) throw_fault(Fault::Index, index, size);
  return index + size;
}

}  // namespace

SelectionOffsets::SelectionOffsets(const Geometry& x, const ArrayList& indices, const Ints& axes,
                                   bool in_front)
    : selection_(x, indices, axes, in_front), shape_(selection_.shape()) {
  for (size_t i = 0; i < indices.size(); ++i) {
    // As in NumPy, an index that broadcasts to nothing may be out of range, unless it is 0-d.
    if (numel_of(selection_.index_shape) == 0 && indices[i].ndim() > 0) continue;
    const Geometry& own = selection_.addressed[i];
    if (indices[i].dtype() == DType::Bool) {
      parts_.push_back({offsets_of_mask(indices[i], selection_.shapes[i][0], own), {}, 1});
    } else {
      parts_.push_back({dense(indices[i], DType::Int64), own.shape[0], own.strides[0]});
    }
  }
  // Any index into an empty axis is out of range.
  if (numel_of(shape_) == 0 || numel_of(x.shape) == 0) {
    check();
    return;
  }
  tuples_ = numel_of(selection_.index_shape);
  for (const Part& part : parts_) readers_.emplace_back(part.indices, selection_.index_shape);
  before_ = offsets_of(selection_.before);
  find_runs();
  if (before_.size() > 1) hold_offsets();
}

void SelectionOffsets::find_runs() {
  Geometry rest = selection_.after;
  for (; !rest.shape.empty(); rest.shape.pop_back(), rest.strides.pop_back()) {
    if (length_ == 1) stride_ = rest.strides.back();
    if (rest.shape.back() != 1 && rest.strides.back() != stride_ * length_) break;
    length_ *= rest.shape.back();
  }
  runs_ = offsets_of(rest);
}

void SelectionOffsets::check() const {
  for (const auto& [indices, size, stride] : parts_) {
    if (!size || held_.defined()) continue;
    for (const int64_t index : std::span(indices.data<int64_t>(), indices.numel())) {
      checked(index, *size);
    }
  }
}

void SelectionOffsets::hold_offsets() {
  if (held_.defined()) return;
  const Array all({tuples()}, DType::Int64);
  for (int64_t first = 0; first < tuples(); first += kBlock) {
    offsets(first, std::min(kBlock, tuples() - first), all.data<int64_t>() + first);
  }
  held_ = all;
}

const int64_t* SelectionOffsets::offsets(int64_t first, int64_t count, int64_t* buffer) const {
  if (held_.defined()) return held_.data<int64_t>() + first;
  for (int64_t done = 0, length = 0; done < count; done += length) {
    // Along a run, the indices that stay the same add up to one number.
    SmallVector<StridedAccessor::Run, 4> runs;
    int64_t fixed = 0;
    length = count - done;
    for (size_t i = 0; i < parts_.size(); ++i) {
      const StridedAccessor::Run& run = runs.emplace_back(readers_[i].run_at(first + done));
      length = std::min(length, run.length);
      const int64_t index = *reinterpret_cast<const int64_t*>(run.data);
      const auto& [indices, size, stride] = parts_[i];
      if (run.stride == 0) fixed += size ? checked(index, *size) * stride : index;
    }
    int64_t* const sum = buffer + done;
    bool is_first = true;
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (runs[i].stride == 0) continue;
      const auto* const index = reinterpret_cast<const int64_t*>(runs[i].data);
      const auto add_to = [sum, index, length, &part = parts_[i]](const auto& before) {
        const int64_t stride = part.stride;
        const int64_t size = part.size.value_or(0);
        if (!part.size) {
          for (int64_t at = 0; at < length; ++at) sum[at] = before(at) + index[at];
          return;
        }
#pragma GCC unroll 4
        for (int64_t at = 0; at < length; ++at)
          sum[at] = before(at) + checked(index[at], size) * stride;
      };
      std::exchange(is_first, false) ? add_to([fixed](int64_t /*at*/) { return fixed; })
                                     : add_to([sum](int64_t at) { return sum[at]; });
    }
    if (is_first) std::fill_n(sum, length, fixed);
  }
  return buffer;
}

Array SelectionOffsets::last_duplicates() const {
  Array result({tuples()}, DType::Int64);
  if (tuples() == 0) return result;
  auto* const last = result.data<int64_t>();
  const std::span<const int64_t> offset(held_.data<int64_t>(), tuples());
  int64_t least = offset[0];
  int64_t most = offset[0];
  for (const int64_t each : offset) least = std::min(least, each), most = std::max(most, each);
  // Unless the offsets are far apart, a table of them is faster than a sort.
  if ((most - least) / 16 <= tuples()) {
    const Array table({most - least + 1}, DType::Int64);
    auto* const latest = table.data<int64_t>();
    for (int64_t i = 0; i < tuples(); ++i) latest[offset[i] - least] = i;
    for (int64_t i = 0; i < tuples(); ++i) last[i] = latest[offset[i] - least];
    return result;
  }
  std::vector<std::pair<int64_t, int64_t>> sorted(tuples());
  for (int64_t i = 0; i < tuples(); ++i) sorted[i] = {offset[i], i};
  std::sort(sorted.begin(), sorted.end());
  for (int64_t i = tuples(); i-- > 0;) {
    const bool repeats = i + 1 < tuples() && sorted[i].first == sorted[i + 1].first;
    last[sorted[i].second] = repeats ? last[sorted[i + 1].second] : sorted[i].second;
  }
  return result;
}

Offsets SelectionOffsets::frequent_tuples() const {
  constexpr int64_t kSpacing = 256;
  constexpr int64_t kLeastSamples = kMostFloat32Terms / kSpacing / 2;
  if (tuples() <= kMostFloat32Terms) return {};
  std::vector<std::pair<int64_t, int64_t>> sample(tuples() / kSpacing);
  std::minstd_rand random;  // The seed is fixed, so that results are reproducible.
  for (int64_t i = 0; i < std::ssize(sample); ++i) {
    const int64_t tuple = i * kSpacing + static_cast<int64_t>(random() % kSpacing);
    sample[i] = {offset_of(tuple), tuple};
  }
  std::sort(sample.begin(), sample.end());
  Offsets frequent;
  for (int64_t first = 0, end = 0; first < std::ssize(sample); first = end) {
    while (end < std::ssize(sample) && sample[end].first == sample[first].first) ++end;
    if (end - first >= kLeastSamples) frequent.push_back(sample[first].second);
  }
  return frequent;
}

}  // namespace gs::cpu
