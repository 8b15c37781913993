#include "runtime/tensor/shape.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "runtime/base/message.h"

namespace gs {
namespace {

// Decides whether a distance is a sum of strides, where each stride may be taken up to `count`
// times.
class StepSearch {
 public:
  void add_axes(const Geometry& geometry) {
    for (size_t axis = 0; axis < geometry.shape.size(); ++axis) {
      const int64_t size = std::abs(geometry.strides[axis]);
      if (size == 0 || geometry.shape[axis] == 1) continue;
      Step* same =
          std::find_if(steps_.begin(), steps_.end(), [&](const Step& s) { return s.size == size; });
      (same != steps_.end() ? *same : steps_.emplace_back(Step{size})).count +=
          geometry.shape[axis] - 1;
    }
  }

  bool may_reach(int64_t distance) {
    std::sort(steps_.begin(), steps_.end(),
              [](const Step& a, const Step& b) { return a.size < b.size; });
    int64_t reach = 0;
    int64_t divisor = 0;
    for (Step& step : steps_) {
      step.smaller_reach = std::exchange(reach, reach + step.size * step.count);
      step.divisor = divisor = std::gcd(divisor, step.size);
    }
    return search(steps_.size(), distance);
  }

 private:
  struct Step {
    int64_t size;
    int64_t count = 0;
    int64_t smaller_reach = 0;  // How far the smaller steps go together.
    int64_t divisor = 0;        // The greatest common divisor of this step and the smaller ones.
  };

  // The largest step is chosen first, since with nested strides the smaller ones leave it only one
  // or two choices.
  bool search(size_t steps, int64_t distance) {
    if (steps == 0) return distance == 0;
    const Step& step = steps_[steps - 1];
    if (distance % step.divisor != 0) return false;
    for (int64_t taken = std::min(step.count, distance / step.size);
         taken >= 0 && distance - taken * step.size <= step.smaller_reach; --taken) {
      if (--budget_ < 0 || search(steps - 1, distance - taken * step.size)) return true;
    }
    return false;
  }

  SmallVector<Step, 8> steps_;
  int budget_ = 4096;
};

}  // namespace

Padding::Padding(std::string_view word) {
  std::string upper(word);
  for (char& letter : upper)
    letter = letter >= 'a' && letter <= 'z' ? char(letter - 'a' + 'A') : letter;
  same_ = upper == "SAME";
  if (!same_ && upper != "VALID") {
    fail<ValueError>("a padding is numbers, 'SAME' or 'VALID', got '{}'", word);
  }
}

Geometry Geometry::contiguous(const Dims& shape) {
  Geometry geometry{shape, shape, 0};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    geometry.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return geometry;
}

bool Geometry::is_contiguous() const {
  int64_t expected = 1;
  bool dense = true;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) dense = false;
    expected *= shape[axis];
  }
  return dense || expected == 0;
}

Extent Geometry::extent() const {
  Extent extent{offset, offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {};
    const int64_t reach = (shape[axis] - 1) * strides[axis];
    (reach < 0 ? extent.low : extent.high) += reach;
  }
  return extent;
}

bool Geometry::may_overlap(const Geometry& other) const {
  const Extent own = extent();
  const Extent others = other.extent();
  if (!own.intersects(others)) return false;
  // They share an element if strides up from this geometry's lowest element, and down from the
  // other's highest, add up to the distance between those two.
  StepSearch search;
  search.add_axes(*this);
  search.add_axes(other);
  return search.may_reach(others.high - own.low);
}

bool Geometry::may_overlap_itself() const {
  if (is_contiguous()) return false;
  SmallVector<std::pair<int64_t, int64_t>, kMaxRank> steps;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) steps.emplace_back(std::abs(strides[axis]), shape[axis]);
  }
  std::sort(steps.begin(), steps.end());
  int64_t reach = 0;
  for (const auto& [stride, size] : steps) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (size_t i = 0; i < dims.size(); ++i) {
    if (i > 0) text += ", ";
    text += std::to_string(dims[i]);
  }
  return text + "]";
}

int64_t checked_numel(const Dims& shape) {
  if (shape.size() > kMaxRank) {
    fail<ValueError>("a tensor has at most {} axes, got {}", kMaxRank, shape.size());
  }
  // Zero sizes count as one here, so that no stride or byte count can overflow later.
  constexpr int64_t kLimit = INT64_MAX / 16;
  int64_t extent = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail<ValueError>("shape {} has a negative size", shape);
    if (size == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(extent, size, &extent) || extent > kLimit) {
      fail<ValueError>("shape {} has too many elements", shape);
    }
  }
  return empty ? 0 : extent;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  const size_t lead = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = result[lead + axis];
    if (size == 1) {
      size = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != size) {
      fail<ValueError>("shapes {} and {} do not broadcast", a, b);
    }
  }
  return result;
}

bool broadcasts_to(const Dims& from, const Dims& to) {
  if (from.size() > to.size()) return false;
  const size_t lead = to.size() - from.size();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[lead + axis]) return false;
  }
  return true;
}

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto bound = static_cast<int64_t>(std::max<size_t>(rank, 1));
  if (axis < -bound || axis >= bound) {
    fail<IndexError>("axis {} is out of range for {} axes", axis, rank);
  }
  return static_cast<size_t>(axis < 0 ? axis + bound : axis);
}

AxisSet normalize_axes(const std::optional<Ints>& axes, size_t rank) {
  if (!axes) return {(1ULL << rank) - 1};
  AxisSet set;
  for (const int64_t axis : *axes) {
    const size_t index = normalize_axis(axis, rank);
    if (set[index]) fail<ValueError>("axis {} names one axis twice", *axes);
    set[index] = true;
  }
  return rank == 0 ? AxisSet{} : set;
}

}  // namespace gs
