#include "runtime/tensor/shape.h"

#include <random>
#include <set>

#include "kernels/view/views.h"
#include "tests/cpp/harness/catch.h"

namespace gs::testing {
namespace {

std::set<int64_t> elements_of(const Geometry& geometry) {
  std::set<int64_t> offsets{geometry.offset};
  for (size_t axis = 0; axis < geometry.shape.size(); ++axis) {
    std::set<int64_t> next;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < geometry.shape[axis]; ++i)
        next.insert(offset + i * geometry.strides[axis]);
    }
    offsets = std::move(next);
  }
  return offsets;
}

bool overlap(const Geometry& a, const Geometry& b) {
  const std::set<int64_t> first = elements_of(a);
  const std::set<int64_t> second = elements_of(b);
  return std::any_of(first.begin(), first.end(), [&](int64_t at) { return second.contains(at); });
}

// An int or a slice on each axis of a 3 x 4 x 5 tensor.
Geometry random_part(std::mt19937_64& random) {
  const auto below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
  const Dims shape{3, 4, 5};
  Ints items;
  for (const int64_t size : shape) {
    const int64_t step = (1 + below(3)) * (below(2) == 0 ? 1 : -1);
    const int64_t start = below(size);
    const int64_t stop = step > 0 ? start + 1 + below(size) : start - size - 1 - below(size);
    const Ints item =
        below(3) == 0 ? Ints{views::kInteger, below(size)} : Ints{views::kSlice, start, stop, step};
    items.append(item.begin(), item.end());
  }
  return views::index(Geometry::contiguous(shape), items);
}

TEST_CASE("the overlap test is exact for parts of a tensor that ints and slices cut") {
  std::mt19937_64 random(1);
  int overlapping = 0;
  for (int i = 0; i < 20000; ++i) {
    const Geometry a = random_part(random);
    const Geometry b = random_part(random);
    overlapping += overlap(a, b) ? 1 : 0;
    if (a.may_overlap(b) == overlap(a, b)) continue;
    FAIL(to_string(a.shape) << to_string(a.strides) << a.offset << " and " << to_string(b.shape)
                            << to_string(b.strides) << b.offset);
  }
  CHECK(overlapping > 200);
}

TEST_CASE("the overlap test is exact for any two small layouts") {
  std::mt19937_64 random(2);
  const auto any_layout = [&] {
    Geometry geometry{{}, {}, static_cast<int64_t>(random() % 40)};
    for (uint64_t axes = random() % 4; axes > 0; --axes) {
      geometry.shape.push_back(static_cast<int64_t>(random() % 5));
      geometry.strides.push_back(static_cast<int64_t>(random() % 25) - 12);
    }
    return geometry;
  };
  int overlapping = 0;
  for (int i = 0; i < 20000; ++i) {
    const Geometry a = any_layout();
    const Geometry b = any_layout();
    overlapping += overlap(a, b) ? 1 : 0;
    REQUIRE(a.may_overlap(b) == overlap(a, b));
  }
  CHECK(overlapping > 200);
}

TEST_CASE("columns and alternate elements of a large tensor are told apart") {
  const Geometry even{{100000, 500}, {1000, 2}, 0};
  CHECK_FALSE(even.may_overlap({{100000, 500}, {1000, 2}, 1}));
  CHECK_FALSE(even.may_overlap({{100000}, {1000}, 7}));
  CHECK(even.may_overlap({{100000}, {1000}, 8}));
}

}  // namespace
}  // namespace gs::testing
