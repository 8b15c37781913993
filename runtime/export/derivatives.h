// The derivatives of an exported op, as gradsmith/c_api.h defines them.
//
// The first step is the op's own node, and so one kernel if it is the only step. Otherwise the node
// records its work, and the engine takes each further step.
#pragma once

#include <vector>

#include "runtime/autograd/nodes/node.h"
#include "runtime/export/export_call.h"
#include "runtime/tensor/random.h"

namespace gs::exports {

// The positions in a derivative's values.
inline size_t seed_position(const OpInfo& op) { return op.args.size(); }
inline size_t result_position(const OpInfo& op, size_t result) {
  return seed_position(op) + 1 + result;
}

// While it lives, one call of the op draws from the stream of `seed`, and not from the library's.
class SeededDraws {
 public:
  SeededDraws(const OpInfo& op, uint64_t seed) : tape_(starts_, RandomTape::Mode::Replay) {
    // No tensor is large enough to reach the next draw's part of the stream.
    for (uint64_t draw = 0; draw < op.exported->draws; ++draw)
      starts_.push_back({seed, draw << 48});
  }

 private:
  std::vector<RandomState> starts_;
  RandomTape tape_;
};

// The node of a call, recorded without running its kernel.
struct Recording {
  // Makes the float arguments whose bits `wanted` has leaves. Only those get an edge.
  Recording(const OpInfo& op, const Values& values, uint64_t seed, uint64_t wanted,
            ExportCall::Mode mode);

  TensorList results;
  Ref<Node> node;  // Null if no result has a gradient.
  // These have a bit for each position, as in GsInference.
  uint64_t differentiable = 0;
  uint64_t saved = 0;
};

struct Step {
  bool is_forward;
  std::span<const int64_t> outputs;
  std::span<const int64_t> values;
};

// Throws ValueError unless the steps fit the op, and these numbers of values and outputs.
std::vector<Step> read_steps(const OpInfo& op, std::span<const int64_t> words, size_t values,
                             size_t outputs);

void differentiate(const OpInfo& op, Values values, uint64_t seed, std::span<const Step> steps,
                   std::span<const Array> outputs);

}  // namespace gs::exports
