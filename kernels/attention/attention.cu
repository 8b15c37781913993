// Attention and its gradients on CUDA, as batched GEMMs around the kernels of softmax.cuh. For each
// block of queries:
//
//   forward    scores = q k^T        weights = softmax(scores)       out = weights v
//   backward   scores = q k^T        for_weights = gradient v^T      weights, for_scores = ...
//              for_q = for_scores k  for_k += for_scores^T q         for_v += weights^T gradient
//
// The factors of every GEMM keep the inputs' dtype, so half precision runs on the tensor cores. The
// scores, the softmax and all sums are in float32.
#include <vector>

#include "kernels/attention/softmax.cuh"
#include "kernels/matmul/matmul.cuh"
#include "kernels/view/views.h"
#include "runtime/tensor/copy.h"

namespace gs::cuda::kernels {
namespace {

using attention::QueryBlock;

// The tensor cores' kernels prefer rows that start at a multiple of 16 bytes, and the softmax
// stores whole vectors.
constexpr int64_t kRowAlignment = 8;

// An array of [batch, length, heads, depth], as the matrices [batch * key heads, length * group,
// depth]. The heads of a group share their keys, so their queries are rows of one GEMM.
class ByHead {
 public:
  // It holds a copy of `x` unless the matrices are a view of it.
  static ByHead to_read(const Array& x, int64_t key_heads) {
    ByHead made(x, key_heads);
    const auto view = views::reshape(made.split_.geometry(), made.matrices_shape());
    made.matrices_ = view ? x.with_geometry(*view) : made.as_matrices(clone(made.split_));
    return made;
  }
  // It holds new memory, which `finish` copies to `out`.
  static ByHead to_write(const Array& out, int64_t key_heads, DType dtype) {
    ByHead made(out, key_heads);
    made.matrices_ = Array(made.matrices_shape(), dtype, out.place());
    return made;
  }

  // The rows of `count` positions from `first` on.
  Array rows(int64_t first, int64_t count) const {
    const int64_t group = split_.shape()[3];
    return matrices_.with_geometry(
        views::sliced(matrices_.geometry(), 1, first * group, (first + count) * group, 1));
  }
  Array queries_of(const QueryBlock& block) const { return rows(block.first, block.count); }
  Array keys_of(const QueryBlock& block) const { return rows(0, block.keys); }
  void finish() const {
    copy_array(matrices_.with_geometry(Geometry::contiguous(split_.shape())), split_);
  }

 private:
  ByHead(const Array& x, int64_t key_heads) {
    const Dims& size = x.shape();
    const Dims& stride = x.strides();
    const int64_t group = size[2] / key_heads;
    split_ = x.with_geometry({{size[0], key_heads, size[1], group, size[3]},
                              {stride[0], stride[2] * group, stride[1], stride[2], stride[3]},
                              x.geometry().offset});
  }
  Dims matrices_shape() const {
    const Dims& size = split_.shape();
    return {size[0] * size[1], size[2] * size[3], size[4]};
  }
  Array as_matrices(const Array& contiguous) const {
    return contiguous.with_geometry(Geometry::contiguous(matrices_shape()));
  }

  Array split_;  // The array as [batch, key heads, length, group, depth].
  Array matrices_;
};

// What the forward and the backward pass share. It draws dropout's masks when it is made.
class Problem {
 public:
  Problem(const Array& query, const Array& key, const Array& mask, double dropout, bool causal,
          double scale)
      : batch_(query.shape()[0]),
        heads_(query.shape()[2]),
        key_heads_(key.shape()[2]),
        dtype_(query.dtype()),
        place_(query.place()),
        causal_(causal),
        scale_(scale),
        kept_factor_(dropout < 1 ? 1 / (1 - dropout) : 1) {
    const int64_t queries = query.shape()[1];
    const int64_t keys = key.shape()[1];
    const int64_t size = attention::gpu_block_size(queries, keys);
    for (int64_t first = 0; first < queries; first += size) {
      blocks_.emplace_back(first, size, queries, keys, causal);
    }
    if (mask.defined()) {
      mask_ = mask.with_geometry(views::expand(mask.geometry(), {batch_, heads_, queries, keys}));
    }
    if (dropout == 0) return;
    dropout_block_ = attention::dropout_block_size(queries);
    for (int64_t first = 0; first < queries; first += dropout_block_) {
      const QueryBlock block(first, dropout_block_, queries, keys, causal);
      const int64_t count = batch_ * heads_ * block.count * block.keys;
      dropout_.push_back({math::Bernoulli(count, 1 - dropout), block.count, block.keys});
    }
  }

  int64_t key_heads() const { return key_heads_; }
  const std::vector<QueryBlock>& blocks() const { return blocks_; }

  // Returns `a b^T` in the compute dtype, with the shape of a block's scores.
  Array scores(const Array& a, const Array& b, const QueryBlock& block) const {
    Array result = like_scores(block, compute_dtype(dtype_));
    scaled_matmul(1, a, b, {}, false, true, result);
    return result;
  }
  // Returns where a kernel writes what it computes from `scores`, as a factor of the next GEMM.
  Array factor_from(const Array& scores, const QueryBlock& block) const {
    return scores.dtype() == dtype_ ? scores : like_scores(block, dtype_);
  }

  // Launches one of the kernels of softmax.cuh on a block.
  template <class... Params>
  void launch_rows(const QueryBlock& block, void (*kernel)(ScoreRows, Params...),
                   const std::type_identity_t<Params>&... pointers) const {
    ScoreRows all{.rows = batch_ * heads_ * block.count,
                  .key_heads = key_heads_,
                  .group = heads_ / key_heads_,
                  .block = block,
                  .row_stride = padded(block),
                  .width = group_width<float>(block.keys),
                  .causal = causal_,
                  .scale = scale_,
                  .dropout_block = dropout_block_,
                  .kept_factor = kept_factor_};
    if (mask_.defined()) {
      all.mask = elements_of(mask_);
      std::copy_n(mask_.strides().begin(), 4, all.mask_strides.begin());
    }
    if (dropout_block_ != 0) {
      std::copy_n(dropout_.begin() + block.first / dropout_block_,
                  divide_up(block.count, dropout_block_), all.dropout.begin());
    }
    launch(Device::use(place_), all.rows * all.width, kernel, all, pointers...);
  }

 private:
  static int64_t padded(const QueryBlock& block) {
    return divide_up(block.keys, kRowAlignment) * kRowAlignment;
  }
  Array like_scores(const QueryBlock& block, DType dtype) const {
    const Array whole({batch_ * key_heads_, block.count * heads_ / key_heads_, padded(block)},
                      dtype, place_);
    return whole.with_geometry(views::sliced(whole.geometry(), 2, 0, block.keys, 1));
  }

  int64_t batch_;
  int64_t heads_;
  int64_t key_heads_;
  DType dtype_;
  Place place_;
  bool causal_;
  double scale_;
  double kept_factor_;
  Array mask_;
  std::vector<QueryBlock> blocks_;
  int64_t dropout_block_ = 0;
  std::vector<DropoutMask> dropout_;
};

}  // namespace

void gemm_attention(const Array& query, const Array& key, const Array& value, const Array& mask,
                    double dropout_p, bool causal, double scale, const Array& out) {
  const Problem problem(query, key, mask, dropout_p, causal, scale);
  const ByHead q = ByHead::to_read(query, problem.key_heads());
  const ByHead k = ByHead::to_read(key, problem.key_heads());
  const ByHead v = ByHead::to_read(value, problem.key_heads());
  const ByHead result = ByHead::to_write(out, problem.key_heads(), out.dtype());
  for (const QueryBlock& block : problem.blocks()) {
    const Array scores = problem.scores(q.queries_of(block), k.keys_of(block), block);
    const Array weights = problem.factor_from(scores, block);
    visit_float_rows(out.dtype(), [&]<class Stored>(Stored, DType /*dtype*/) {
      problem.launch_rows(block, attention_weights_kernel<Stored>,
                          pointer<ComputeType<Stored>>(scores), pointer<Stored>(weights));
    });
    scaled_matmul(1, weights, v.keys_of(block), {}, false, false, result.queries_of(block));
  }
  result.finish();
}

void gemm_attention_backward(const Array& gradient, const Array& query, const Array& key,
                             const Array& value, const Array& mask, double dropout_p, bool causal,
                             double scale, const Array& for_query, const Array& for_key,
                             const Array& for_value) {
  const Problem problem(query, key, mask, dropout_p, causal, scale);
  const DType dtype = query.dtype();
  const ByHead g = ByHead::to_read(gradient, problem.key_heads());
  const ByHead q = ByHead::to_read(query, problem.key_heads());
  const ByHead k = ByHead::to_read(key, problem.key_heads());
  const ByHead v = ByHead::to_read(value, problem.key_heads());
  // The blocks' shares of two gradients are added up before they are rounded.
  const DType of_sums = problem.blocks().size() > 1 ? compute_dtype(dtype) : dtype;
  const ByHead for_q = ByHead::to_write(for_query, problem.key_heads(), dtype);
  const ByHead for_k = ByHead::to_write(for_key, problem.key_heads(), of_sums);
  const ByHead for_v = ByHead::to_write(for_value, problem.key_heads(), of_sums);

  // The last block sees the most keys, so it goes first and starts the sums.
  const QueryBlock& last = problem.blocks().back();
  for (const ByHead* sums : {&for_k, &for_v}) {
    fill_array(sums->rows(last.keys, key.shape()[1] - last.keys), 0);
  }
  for (size_t i = problem.blocks().size(); i-- > 0;) {
    const QueryBlock& block = problem.blocks()[i];
    const Array scores = problem.scores(q.queries_of(block), k.keys_of(block), block);
    const Array for_weights = problem.scores(g.queries_of(block), v.keys_of(block), block);
    const Array weights = problem.factor_from(scores, block);
    const Array for_scores = problem.factor_from(for_weights, block);
    visit_float_rows(dtype, [&]<class Stored>(Stored, DType /*dtype*/) {
      using T = ComputeType<Stored>;
      problem.launch_rows(block, attention_slopes_kernel<Stored>, pointer<T>(scores),
                          pointer<T>(for_weights), pointer<Stored>(weights),
                          pointer<Stored>(for_scores));
    });
    const auto add_to = [&](const ByHead& sums, double factor, const Array& a, const ByHead& b) {
      const Array out = sums.keys_of(block);
      scaled_matmul(factor, a, b.queries_of(block), &block == &last ? Array() : out, true, false,
                    out);
    };
    scaled_matmul(scale, for_scores, k.keys_of(block), {}, false, false, for_q.queries_of(block));
    add_to(for_k, scale, for_scores, q);
    add_to(for_v, 1, weights, g);
  }
  for (const ByHead* each : {&for_q, &for_k, &for_v}) each->finish();
}

}  // namespace gs::cuda::kernels
