#include "runtime/files/tensor_file.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <numeric>

#include "runtime/base/error.h"
#include "runtime/files/checksum.h"
#include "runtime/files/ranges.h"
#include "runtime/files/writer.h"
#include "tests/cpp/harness/catch.h"

namespace gs::files {
namespace {

// A file that is removed at the end of the test.
class Scratch final : public Sink {
 public:
  ~Scratch() override { unlink(path.c_str()); }

  void write(std::span<const std::byte> bytes) override {
    std::ofstream(path, std::ios::binary | std::ios::app)
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }
  bool can_rewrite() const override { return false; }
  void rewrite_start(std::span<const std::byte> /*bytes*/) override {}

  const std::string path =
      std::filesystem::temp_directory_path() / ("gradsmith_test_" + std::to_string(getpid()));
};

Array counting(const Dims& shape) {
  Array array(shape, DType::Int32);
  std::iota(array.data<int32_t>(), array.data<int32_t>() + array.numel(), 0);
  return array;
}

std::vector<int32_t> values_of(const Array& array) {
  return {array.data<int32_t>(), array.data<int32_t>() + array.numel()};
}

template <class Call>
std::string value_error_of(const Call& call) {
  try {
    call();
  } catch (const ValueError& error) {
    return error.what();
  }
  return "none";
}

TEST_CASE("the checksum is XXH3") { CHECK(checksum_text(checksum({})) == "2d06800538d394c2"); }

TEST_CASE("every run of a strided array's elements is copied in row-major order") {
  const Array view = counting({24}).with_geometry({{3, 2, 4}, {-1, 12, 3}, 2});
  std::vector<int32_t> all(24);
  for (int32_t i = 0; i < 24; ++i) all[i] = 2 - i / 8 + i / 4 % 2 * 12 + i % 4 * 3;
  for (int64_t first = 0; first < 24; ++first) {
    for (int64_t end = first; end <= 24; ++end) {
      const Array run({end - first}, DType::Int32);
      copy_range(view, first, run);
      REQUIRE(values_of(run) == std::vector(all.begin() + first, all.begin() + end));
    }
  }
}

TEST_CASE("a tensor file is read with no Python, even once its name is gone") {
  Scratch scratch;
  write_tensors({{"z", counting({2}), "I8"}, {"a", counting({2, 2}), "I32"}}, {{"k", "v"}},
                scratch);
  const TensorFile file(scratch.path);
  std::filesystem::remove(scratch.path);
  CHECK(file.names() == std::vector<std::string>{"z", "a"});
  CHECK(file.metadata("k") == "v");
  CHECK(!file.metadata("other"));
  CHECK(file.read("z").dtype() == DType::Int8);
  CHECK(values_of(file.read("z", {}, DType::Int32).array()) == std::vector{0, 1});
  CHECK(values_of(file.read("a").array()) == std::vector{0, 1, 2, 3});
  CHECK(value_error_of([&] { file.read("b"); }) == "'" + scratch.path + "' has no tensor 'b'");
  CHECK_THROWS_AS(TensorFile(scratch.path), ValueError);
}

TEST_CASE("a file that shrinks while it is open is an error that names it") {
  Scratch scratch;
  write_tensors({{"a", counting({1 << 20}), "I32"}}, {}, scratch);
  const TensorFile file(scratch.path);
  std::filesystem::resize_file(scratch.path, 1 << 21);
  CHECK(value_error_of([&] { file.read("a"); }) ==
        "'" + scratch.path + "' is damaged: it is truncated");
}

TEST_CASE("nothing is written for a name that is taken, or a tensor with no values") {
  Scratch scratch;
  const Array array = counting({1});
  CHECK_THROWS_AS(write_tensors({{"a", array, "I32"}, {"a", array, "I32"}}, {}, scratch),
                  ValueError);
  array.storage().mark_as_placeholder();
  CHECK_THROWS_AS(write_tensors({{"a", array, "I32"}}, {}, scratch), RuntimeError);
  CHECK(!std::filesystem::exists(scratch.path));
}

}  // namespace
}  // namespace gs::files
