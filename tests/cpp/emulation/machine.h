// A machine with two GPUs, played by the host so that tests can run the CUDA back end's source.
// It is stricter than a GPU, and ends the process where one would silently go wrong.
#pragma once

#include <cuda_runtime.h>

#include <deque>
#include <map>
#include <vector>

namespace emulation {

inline constexpr int kDevices = 2;
// The second is older, and has no bfloat16 in cuBLAS.
constexpr int major_of(int device) { return device == 0 ? 9 : 7; }

extern thread_local constinit int current_device;

[[noreturn]] void die(const char* complaint);

// Runs every thread of a grid, one block at a time.
void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& thread);

// A device's memory and its pool. Touching it is a crash, unless its own stream is running.
class Memory {
 public:
  Memory();

  size_t capacity() const { return capacity_; }
  size_t reserved() const { return reserved_; }
  size_t peak_reserved() const { return peak_reserved_; }
  void reset_peak() { peak_reserved_ = 0; }
  void trim() { reserved_ = used_ + releasing_; }

  // These two are the host's side of a call. Null if there is no room.
  std::byte* take(size_t bytes);
  size_t give_up(std::byte* block);
  // And these two the stream's. New memory reads as NaN, and a write beside a block is found.
  void begin_use(std::byte* block, size_t bytes) const;
  void end_use(std::byte* block, size_t bytes);

  bool holds(const void* first, size_t bytes) const;

  // Opens the memory for as long as it lives.
  class Access {
   public:
    explicit Access(Memory& memory) : memory_(&memory) {
      if (memory_->accesses_++ == 0) memory_->set_accessible(true);
    }
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access() {
      if (--memory_->accesses_ == 0) memory_->set_accessible(false);
    }

   private:
    Memory* memory_;
  };

 private:
  void set_accessible(bool accessible) const;

  int accesses_ = 0;
  size_t capacity_;
  std::byte* start_;
  std::map<std::byte*, size_t> gaps_;
  size_t used_ = 0;
  size_t releasing_ = 0;
  size_t reserved_ = 0;
  size_t peak_reserved_ = 0;
  std::map<const std::byte*, size_t> blocks_;
};

// Work runs as late as it may: when something waits for it, or when the queue is full.
class Stream {
 public:
  Stream(int device, Memory& memory) : device_(device), memory_(&memory) {}

  int device() const { return device_; }
  uint64_t queued() const { return done_ + queue_.size(); }
  bool has_reached(uint64_t mark) const { return done_ >= mark; }

  void push(std::function<void()> work);
  void run_until(uint64_t mark);

 private:
  int device_;
  Memory* memory_;
  uint64_t done_ = 0;
  std::deque<std::function<void()>> queue_;
};

struct Event {
  int device;
  std::map<Stream*, uint64_t> marks{};  // How far each stream that it captured must have run.
};

}  // namespace emulation
