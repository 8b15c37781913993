// Writes the tables of nest_program.h for a plan.
#pragma once

#include <vector>

#include "kernels/loops/cuda/nest_program.h"
#include "kernels/loops/nest_plan.h"

namespace gs::cuda {

class NestTables {
 public:
  explicit NestTables(const NestPlan& plan);

  // The threads of the largest box. It is 0 if no stage is live.
  int threads() const { return threads_; }
  // The global memory that a block needs for scratch slots.
  int64_t scratch_bytes() const { return scratch_bytes_; }
  // Puts the tables into the arguments. If they do not fit, it uploads them to the array that it
  // returns, which the caller must keep until the launch.
  Array pass_in(NestArguments& args) const;

 private:
  void place_scratch();
  void add_stage(const nest::Stage& stage, uint16_t functor);
  NestAccess& add_access(const NestStage& stage, size_t slot);
  void add_read(const NestStage& stage, const nest::Read& read);
  void add_write(const NestStage& stage, const nest::Write& write);

  const NestPlan& plan_;
  // For each scratch slot, which memory it lies in, and its offset there.
  std::vector<std::pair<NestAccess::Kind, int64_t>> homes_;
  int64_t scratch_bytes_ = 0;
  int threads_ = 0;
  std::vector<NestLoop> loops_;
  std::vector<NestStage> stages_;
  std::vector<NestAccess> accesses_;
  std::vector<NestStep> steps_;
};

}  // namespace gs::cuda
