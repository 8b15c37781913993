// Keeps an optimizer's kernels from applying gradients that a fault has spoilt.
//
// On the CPU a bad label raises in the forward pass, so the step after it never runs. On a GPU the
// host learns of the label only at its next wait, when the step has long been queued:
//
//   update 7           writes, and notes "7" as the last update that was applied
//   cross_entropy      meets the label, and shuts the gate
//   updates 8 and 9    find it shut, and write nothing
//   loss.item()        raises, counts the updates after 7 as skipped, and opens the gate
#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "kernels/devices/cuda/fault_record.h"
#include "kernels/devices/cuda/mapped.h"

namespace gs::cuda {

// One for each device, made while that is current.
class UpdateGate {
 public:
  // `record` is the device's, at its address on the host.
  UpdateGate(cudaStream_t stream, FaultRecord& record);

  // For the next update of the memory at `block`.
  UpdateTicket issue(const void* block);
  // How many updates of it were skipped, because of faults raised since this was last asked.
  int64_t take_skipped(const void* block);
  void forget(const void* block) noexcept;

  // From here in the stream, the gate is shut exactly if a fault is pending on any device.
  void refresh();
  // For when a fault is raised, and the stream is idle. `refresh` must follow.
  void settle(bool another_is_pending);

 private:
  struct Target {
    std::vector<uint64_t> unconfirmed;  // The numbers of its updates, until seen to be applied.
    int64_t skipped = 0;
  };

  void drop_applied(Target& target) const;

  cudaStream_t stream_;
  // On the device, because every thread of an update reads it.
  unsigned* is_shut_ = nullptr;
  Mapped<uint64_t> last_applied_;

  std::mutex mutex_;
  uint64_t issued_ = 0;
  std::unordered_map<const void*, Target> targets_;
};

}  // namespace gs::cuda
