// Elementwise calls that a GPU holds back, to run many of them in one launch.
//
// An optimizer calls the same few ops for each of hundreds of tensors. Within a multi-tensor scope
// those calls are sorted into groups, each of which has one kernel and no call that depends on
// another. A call joins the first such group that comes after all those that it depends on:
//
//   adam(master 1)           starts group 0
//   copy(master 1 to p1)     reads what group 0 writes, and starts group 1
//   adam(master 2)           depends on nothing, and joins group 0
//   copy(master 2 to p2)     joins group 1
//
// The groups are launched in order when the scope ends, or as soon as any thread has other work for
// the GPU. So every kernel sees what it would have seen had each call been launched at once.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "kernels/devices/cuda/fault_record.h"
#include "runtime/dispatch/elementwise.h"

namespace gs::cuda {

class Device;

// One operand of one call.
struct CallOperand {
  enum class Kind : uint8_t { Number, Repeated, Contiguous };

  union {
    double number;
    void* data;  // One element that is broadcast, or all elements.
  };
  DType dtype;
  Kind kind;
};

// The argument of a multi-tensor kernel. It fills the 32 KiB that CUDA allows, which saves
// allocating and uploading a table.
struct MultiTensorArguments {
  static constexpr int kMostCalls = 256;
  static constexpr int kMostOperands = 1792;
  static constexpr int64_t kElementsPerBlock = 4096;

  UpdateTicket ticket;
  int calls;
  std::array<uint32_t, kMostCalls> first_blocks;
  std::array<int64_t, kMostCalls> counts;
  // Those of each call in turn, with the inputs first.
  std::array<CallOperand, kMostOperands> operands;
};

struct MultiTensorKernel {
  using Function = void (*)(MultiTensorArguments);

  Function function;
  // The kernels of a user's ops are known only to the copy of the CUDA runtime in their own module.
  void (*launch)(Device&, int64_t blocks, int threads, Function, const MultiTensorArguments&);
};

// Holds a task back, or returns false and does nothing. It takes a task only within a multi-tensor
// scope, and only if each array is contiguous or is a single broadcast element.
bool try_to_defer(const ElementwiseTask& task, MultiTensorKernel kernel);

// The calls that one GPU is holding back.
class DeferredLaunches {
 public:
  bool has_any() const { return has_any_.load(std::memory_order_acquire); }
  // Returns false and does nothing if an array partly overlaps one of an earlier call, or if the
  // earlier calls are keeping much memory from being freed. The caller's own launch then queues
  // them.
  bool add(const ElementwiseTask& task, MultiTensorKernel kernel);
  // Queues all calls. The device must be current.
  void launch(Device& device);

 private:
  struct Call {
    int64_t count;
    const void* updated;  // The block by which the update gate knows the call.
  };
  struct Group {
    MultiTensorKernel kernel;
    bool is_update;
    std::vector<Call> calls;
    std::vector<CallOperand> operands;
  };
  // A range of memory, and the first groups in which a new call may read it and write it.
  struct Use {
    const std::byte* end;
    size_t readable_from = 0;
    size_t writable_from = 0;
  };

  // Returns null if the array overlaps a range that is not the same as its own.
  Use* use_of(const Array& array);
  bool holds_too_much();
  static void launch_group(Device& device, const Group& group);

  // Each launch asks for the device's stream, which calls `launch` again.
  std::recursive_mutex mutex_;
  bool is_launching_ = false;
  std::atomic<bool> has_any_ = false;
  std::vector<Group> groups_;
  std::map<const std::byte*, Use> uses_;  // The key is the start of the range.
  std::map<const Storage*, Ref<Storage>> held_;
  size_t unchecked_bytes_ = 0;  // What has been added to `held_` since `holds_too_much` looked.
};

}  // namespace gs::cuda
