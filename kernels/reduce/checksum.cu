// The CUDA back end's checksum of a storage, and a comparison of two checksums that does not wait
// for the device.
#include "kernels/devices/cuda/backend.h"
#include "kernels/loops/cuda/reduce.cuh"

namespace gs::cuda {
namespace {

// A reducer that hashes each word together with its position, and sums the hashes.
struct Hash {
  struct State {
    uint64_t sum;
  };

  __device__ static State identity() { return {0}; }
  __device__ static State lift(int64_t word, int64_t index) {
    uint64_t mixed =
        static_cast<uint64_t>(word) + static_cast<uint64_t>(index) * 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return {mixed ^ mixed >> 31};
  }
  __device__ static State combine(State a, State b) { return {a.sum + b.sum}; }
  __device__ int64_t finish(State state) const { return static_cast<int64_t>(state.sum); }
};

__global__ void compare_kernel(const int64_t* a, const int64_t* b, FaultSink sink) {
  if (thread_position() == 0 && *a != *b) report(sink, Fault::Mismatch);
}

}  // namespace

Array checksum(const Storage& storage) {
  Array result({}, DType::Int64, storage.place());
  const auto hash_as = [&]<class Word>(Word) {
    reduce_dense(Hash(), reinterpret_cast<const Word*>(storage.data()),
                 {1, static_cast<int64_t>(storage.bytes() / sizeof(Word)), 1}, result);
  };
  storage.bytes() % sizeof(int64_t) == 0 ? hash_as(int64_t{}) : hash_as(uint8_t{});
  return result;
}

void expect_same(const Array& a, const Array& b, const std::function<std::string()>& complaint) {
  Device& device = Device::use(a.place());
  FaultSink sink = device.fault_sink("");
  sink.site.op = intern_name(complaint());
  launch(device, 1, compare_kernel, pointer<const int64_t>(a), pointer<const int64_t>(b), sink);
}

}  // namespace gs::cuda
