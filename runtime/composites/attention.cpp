// Attention in memory that is linear in the sequence lengths. It takes a block of queries at a
// time, under gradient checkpointing, so the attention weights of only one block exist at once.
#include <algorithm>

#include "generated/ops_for_composites.h"
#include "runtime/autograd/hooks/recompute.h"
#include "runtime/autograd/nodes/history.h"

namespace gs::composites {
namespace {

// Up to this many queries run as a single block, without checkpointing.
constexpr int64_t kMaxSingleBlock = 256;
constexpr int64_t kBlock = 128;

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

}  // namespace

Tensor _attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                  double dropout, bool causal, double scale) {
  Problem problem{query, key, value, mask, dropout, causal, scale};
  // An empty tensor may have any length, and so any number of blocks.
  const bool is_empty = query.numel() == 0 || key.numel() == 0;
  if (problem.queries() <= kMaxSingleBlock || is_empty) return problem.attend(0, problem.queries());

  const bool recording = should_record(query, key, value, mask);
  // Every block reads these, so they are made contiguous once. The copy also keeps the
  // recomputation from holding the caller's own tensors.
  for (Tensor* each : {&problem.query, &problem.key, &problem.value}) *each = ops::assign(*each);
  TensorList blocks;
  for (int64_t first = 0; first < problem.queries(); first += kBlock) {
    const int64_t count = std::min(kBlock, problem.queries() - first);
    blocks.push_back(recording
                         ? make_ref<Block>(problem, first, count)
                               ->start(mask.defined() ? TensorList{mask} : TensorList{}, true)[0]
                         : problem.attend(first, count));
  }
  return ops::concat(blocks, 2);
}

}  // namespace gs::composites
