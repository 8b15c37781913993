// Attention in memory that is linear in the sequence lengths. Where it can, it is one op in each
// direction. Otherwise it takes a block of queries at a time, under gradient checkpointing, so the
// attention weights of only one block exist at once.
#include <algorithm>
#include <limits>

#include "generated/ops_for_composites.h"
#include "kernels/attention/query_blocks.h"
#include "kernels/copy/as_dtype.h"
#include "runtime/autograd/hooks/recompute.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/composites/replayed_gradient.h"
#include "runtime/tensor/random.h"

namespace gs::composites {
namespace {

// The CPU's kernel has a lane for each query, so it needs this many to fill its vectors.
constexpr int64_t kLeastFused = 8;

Tensor swap_heads_and_positions(const Tensor& x) { return ops::transpose(x, {0, 2, 1, 3}); }

Tensor widened(const Tensor& x) { return as_dtype(x, compute_dtype(x.dtype())); }

// Whether a GPU can multiply the three tensors as they are.
bool suits_gpu(const Tensor& query, const Tensor& key, const Tensor& value) {
  return !query.place().is_cpu() && !is_float8(query.dtype()) && key.dtype() == query.dtype() &&
         value.dtype() == query.dtype();
}

struct Problem {
  Tensor query;  // [batch, heads, length, depth], as are the next two.
  Tensor key;
  Tensor value;
  Tensor mask;  // Absent, or with four axes that broadcast to the scores.
  double dropout;
  bool causal;
  double scale;

  int64_t queries() const { return query.shape()[2]; }
  int64_t keys() const { return key.shape()[2]; }

  // Computes attention for `count` queries from `first` on. If causal, it skips the keys that none
  // of them attends to.
  Tensor attend(int64_t first, int64_t count) const {
    const int64_t seen = causal ? std::min(first + count, keys()) : keys();
    const auto cut = [](const Tensor& x, int64_t axis, int64_t whole, int64_t start,
                        int64_t length) {
      return x.defined() && x.shape()[axis] == whole && length < whole
                 ? ops::narrow(x, axis, start, length)
                 : x;
    };
    const bool hides_any = causal && first + 1 < seen;
    return ops::_attention_block(cut(query, 2, queries(), first, count),
                                 cut(key, 2, keys(), 0, seen), cut(value, 2, keys(), 0, seen),
                                 cut(cut(mask, 2, queries(), first, count), 3, keys(), 0, seen),
                                 dropout, hides_any ? std::optional(first) : std::nullopt, scale);
  }
};

class Block final : public Recomputation {
 public:
  Block(Problem problem, int64_t first, int64_t count)
      : problem_(std::move(problem)), first_(first), count_(count) {}

 private:
  TensorList run() override { return {problem_.attend(first_, count_)}; }

  Problem problem_;
  int64_t first_;
  int64_t count_;
};

Tensor attend_in_blocks(const Tensor& query, const Tensor& key, const Tensor& value,
                        const Tensor& mask, double dropout, bool causal, double scale) {
  const bool recording = should_record(query, key, value, mask);
  // The CPU's products read a cache of half-precision keys and values as it is.
  const bool reads_narrow = !recording && query.place().is_cpu();
  const bool keeps_dtype = suits_gpu(query, key, value);
  const auto prepared = [&](const Tensor& x, bool may_be_narrow) {
    const bool stays = keeps_dtype || (may_be_narrow && !is_float8(x.dtype()));
    return swap_heads_and_positions(stays ? x : widened(x));
  };
  Problem problem{prepared(query, false),
                  prepared(key, reads_narrow),
                  prepared(value, reads_narrow),
                  mask,
                  dropout,
                  causal,
                  scale};
  // An empty tensor may have any length, and so any number of blocks.
  const bool is_empty = query.numel() == 0 || key.numel() == 0;
  const int64_t size = query.place().is_cpu() || dropout != 0
                           ? attention::dropout_block_size(problem.queries())
                           : attention::gpu_block_size(problem.queries(), problem.keys());
  // A single block runs without checkpointing.
  if (problem.queries() <= size || is_empty) {
    return swap_heads_and_positions(problem.attend(0, problem.queries()));
  }

  // Every block reads these, so they are made contiguous once. The copy also keeps the
  // recomputation from holding the caller's own tensors.
  for (Tensor* each : {&problem.query, &problem.key, &problem.value}) *each = ops::assign(*each);
  TensorList blocks;
  for (int64_t first = 0; first < problem.queries(); first += size) {
    const int64_t count = std::min(size, problem.queries() - first);
    blocks.push_back(recording
                         ? make_ref<Block>(problem, first, count)
                               ->start(mask.defined() ? TensorList{mask} : TensorList{}, true)[0]
                         : problem.attend(first, count));
  }
  return swap_heads_and_positions(ops::concat(blocks, 2));
}

// Gives a node its inputs, of which the mask gets no gradient.
void connect_and_save(Node& node, const Tensor& query, const Tensor& key, const Tensor& value,
                      const Tensor& mask) {
  for (const Tensor* each : {&query, &key, &value}) {
    node.connect(*each);
    node.save_input(node.edges().size() - 1, *each);
  }
  node.skip();
  node.save_input(3, mask);
}

// Its inputs are the query, the key, the value and the bias. Its outputs are the kernel's.
class FusedAttentionNode final : public Node {
 public:
  FusedAttentionNode(bool causal, double scale)
      : Node("scaled_dot_product_attention"), causal_(causal), scale_(scale) {}

  void backward(Gradients& grads) override {
    if (is_grad_enabled()) {
      return give_replayed(
          grads, {saved_input(0), saved_input(1), saved_input(2)}, [&](const TensorList& each) {
            return attend_in_blocks(each[0], each[1], each[2], saved_input(3), 0, causal_, scale_);
          });
    }
    auto gradients = ops::_flash_attention_backward(grads.output(0), saved_input(0), saved_input(1),
                                                    saved_input(2), saved_input(3), saved_output(0),
                                                    saved_output(1), causal_, scale_);
    for (size_t i = 0; i < gradients.size(); ++i) grads.give(i, std::move(gradients[i]));
  }

 private:
  bool causal_;
  double scale_;
};

Tensor attend_fused(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                    bool causal, double scale) {
  const Tensor bias = mask.defined() && !is_float(mask.dtype())
                          ? ops::where(mask, 0.0, -std::numeric_limits<double>::infinity())
                          : mask;
  const auto [result, statistics] = ops::_flash_attention(query, key, value, bias, causal, scale);
  if (!should_record(query, key, value)) return result;
  const auto node = make_ref<FusedAttentionNode>(causal, scale);
  connect_and_save(*node, query, key, value, bias);
  attach(*node, TensorList{result, statistics});
  node->save_outputs({result, statistics});
  // The caller gets a copy, which it may write to. A narrow result is copied by its cast.
  return result.dtype() == query.dtype() ? ops::assign(result) : result;
}

// Its inputs are the query, the key, the value and the mask. It saves no result, and repeats
// dropout's masks from the states at which the forward pass drew them.
class GemmAttentionNode final : public Node {
 public:
  GemmAttentionNode(double dropout, bool causal, double scale, std::vector<RandomState> draws)
      : Node("scaled_dot_product_attention"),
        dropout_(dropout),
        causal_(causal),
        scale_(scale),
        draws_(std::move(draws)) {}

  void backward(Gradients& grads) override {
    const TensorList inputs{saved_input(0), saved_input(1), saved_input(2)};
    const Tensor mask = saved_input(3);
    if (is_grad_enabled()) {
      return give_replayed(grads, inputs, [&](const TensorList& each) {
        const RandomTape replay(draws_, RandomTape::Mode::Replay);
        return attend_in_blocks(each[0], each[1], each[2], mask, dropout_, causal_, scale_);
      });
    }
    const RandomTape replay(draws_, RandomTape::Mode::Replay);
    auto gradients = ops::_gemm_attention_backward(grads.output(0), inputs[0], inputs[1], inputs[2],
                                                   mask, dropout_, causal_, scale_);
    for (size_t i = 0; i < gradients.size(); ++i) grads.give(i, std::move(gradients[i]));
  }

 private:
  double dropout_;
  bool causal_;
  double scale_;
  std::vector<RandomState> draws_;
};

// Returns a tensor of [batch, length, heads, depth] whose heads lie one after the other in memory.
Tensor stored_by_head(const Tensor& x) {
  const Tensor swapped = swap_heads_and_positions(x);
  return swapped.is_contiguous() ? x : swap_heads_and_positions(ops::assign(swapped));
}

Tensor attend_on_gpu(Tensor query, Tensor key, Tensor value, const Tensor& mask, double dropout,
                     bool causal, double scale) {
  // For several sequences the kernels need such copies, so the backward pass is spared its own.
  if (should_record(query, key, value) && query.shape()[0] > 1) {
    if (query.shape()[2] == key.shape()[2]) query = stored_by_head(query);
    key = stored_by_head(key);
    value = stored_by_head(value);
  }
  std::vector<RandomState> draws;
  const RandomTape tape(draws, RandomTape::Mode::Record);
  Tensor result = ops::_gemm_attention(query, key, value, mask, dropout, causal, scale);
  if (!should_record(query, key, value)) return result;
  const auto node = make_ref<GemmAttentionNode>(dropout, causal, scale, draws);
  connect_and_save(*node, query, key, value, mask);
  attach(*node, TensorList{result});
  return result;
}

}  // namespace

Tensor _attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                  double dropout, bool causal, double scale) {
  const DType compute = compute_dtype(query.dtype());
  const bool has_kernel =
      !should_record(mask) && query.ndim() == 4 && query.numel() > 0 && value.numel() > 0;
  if (has_kernel && suits_gpu(query, key, value)) {
    return attend_on_gpu(query, key, value, mask, dropout, causal, scale);
  }
  const bool fuses = has_kernel && query.place().is_cpu() && dropout == 0 &&
                     query.shape()[1] >= kLeastFused && compute_dtype(key.dtype()) == compute &&
                     compute_dtype(value.dtype()) == compute;
  return as_dtype(fuses ? attend_fused(query, key, value, mask, causal, scale)
                        : attend_in_blocks(query, key, value, mask, dropout, causal, scale),
                  query.dtype());
}

}  // namespace gs::composites
