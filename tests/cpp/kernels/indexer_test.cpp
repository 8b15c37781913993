#include "kernels/devices/cuda/indexer.h"

#include <random>

#include "tests/cpp/harness/catch.h"

namespace gs::cuda {
namespace {

TEST_CASE("a GPU's divisor is exact on both sides of 32 bits") {
  std::mt19937_64 random(0);
  constexpr int64_t kEdge = int64_t{1} << 32;
  std::vector<int64_t> values{1,     2,         3,         7,         641,   65535,
                              65536, kEdge / 2, kEdge - 2, kEdge - 1, kEdge, kEdge + 1};
  while (values.size() < 100)
    values.push_back(1 + static_cast<int64_t>(random() >> (20 + random() % 44)));
  for (const int64_t limit : {int64_t{1000}, kEdge - 1, kEdge, kEdge + 1, kEdge << 12}) {
    for (const int64_t value : values) {
      const FastDivisor divisor(value, limit);
      const int64_t multiple = (limit - 1) / value * value;
      for (const int64_t dividend :
           {int64_t{0}, limit - 1, multiple, std::max<int64_t>(multiple - 1, 0),
            static_cast<int64_t>(random() % limit)}) {
        REQUIRE(divisor.quotient(dividend) == dividend / value);
      }
    }
  }
}

TEST_CASE("a layout of over 2^32 elements finds each offset") {
  const Dims shape{3, 70'001, 1, 70'003};
  const Geometry whole = Geometry::contiguous(shape);
  const Geometry reversed_rows{{70'001, 1, 1}, {-5, 9, 9}};
  const Indexer<3> indexer(shape, {&whole, &reversed_rows, nullptr});
  for (const int64_t position :
       {int64_t{0}, int64_t{70'003}, int64_t{1} << 32, numel_of(shape) - 1}) {
    REQUIRE(indexer.offsets(position) ==
            std::array<int64_t, 3>{position, position / 70'003 % 70'001 * -5, 0});
  }
}

}  // namespace
}  // namespace gs::cuda
