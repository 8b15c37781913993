// The update gate, which keeps an optimizer from applying gradients that a fault has corrupted.
//
// On the CPU a bad label throws during `forward`, so the optimizer's step never runs. On a GPU the
// host learns of the label only at its next synchronization, when the step is already queued. So
// each GPU has a flag, the gate, which a fault closes and which every update kernel checks:
//
//   update 7           finds the gate open, writes, and records 7 as the last update applied
//   cross_entropy      meets the bad label, and closes the gate
//   updates 8 and 9    find the gate closed, and write nothing
//   loss.item()        throws, counts the updates after 7 as skipped, and opens the gate
//
// The optimizer can then ask how many of a tensor's updates were skipped, to correct its step
// count.
#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "kernels/devices/cuda/fault_record.h"
#include "kernels/devices/cuda/mapped.h"

namespace gs::cuda {

// Each GPU has one gate, which must be constructed while that GPU is current.
class UpdateGate {
 public:
  // `record` is the GPU's fault record, at its host address.
  UpdateGate(cudaStream_t stream, FaultRecord& record);

  // Numbers the next update of the memory at `block`, and returns the argument for its kernel.
  UpdateTicket issue(const void* block);
  // Returns how many updates of `block` were skipped because of faults that were thrown since the
  // last call for it.
  int64_t take_skipped(const void* block);
  // Drops what is known about a block that is being freed.
  void forget(const void* block) noexcept;

  // Queues a write that closes the gate if a fault is pending on any GPU, and otherwise opens it.
  void refresh();
  // Counts every update that was not applied as skipped. Call it when a fault is thrown and the
  // stream is idle, and then call `refresh`.
  void settle(bool another_is_pending);

 private:
  // What is known about the updates of one block.
  struct Target {
    std::vector<uint64_t> unconfirmed;  // The updates that are not yet known to have been applied.
    int64_t skipped = 0;
  };

  void drop_applied(Target& target) const;

  cudaStream_t stream_;
  // The flag lies in device memory, because every thread of an update reads it.
  unsigned* is_closed_ = nullptr;
  Mapped<uint64_t> last_applied_;

  std::mutex mutex_;
  uint64_t issued_ = 0;
  std::unordered_map<const void*, Target> targets_;
};

}  // namespace gs::cuda
