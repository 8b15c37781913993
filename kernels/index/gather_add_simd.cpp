// Sums the messages along a graph's edges on the CPU, without storing them.
//
// The edges are sorted by destination, so that one thread sums each row of the result, in the
// order of its edges and while it is in the cache.
#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "kernels/math/fault.h"
#include "kernels/math/simd/batch.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"

namespace gs::cpu::kernels {
namespace {

// A node with more edges than this has the sum of each such block added in float64.
constexpr int64_t kBlock = 128;
constexpr int64_t kEdgesAhead = 4;
constexpr int64_t kElementsPerTask = 1 << 16;

template <class T>
struct Edge {
  const T* row;
  T weight;
};

template <class T>
struct Graph {
  // The edges that reach node i are those from `starts[i]` to `starts[i + 1]`.
  std::vector<int64_t> starts;
  std::vector<Edge<T>> edges;
  int64_t width;
};

int64_t checked(int64_t node, int64_t nodes) {
  if (node < 0 || node >= nodes) throw_fault(Fault::Index, node, nodes);
  return node;
}

template <class T>
Graph<T> by_destination(const Array& x, const T* weights, const Array& sources,
                        const Array& destinations, int64_t rows) {
  const int64_t count = sources.numel();
  const std::span targets(destinations.data<int64_t>(), count);
  Graph<T> graph{std::vector<int64_t>(rows + 2), std::vector<Edge<T>>(count), x.shape()[1]};
  for (const int64_t node : targets) ++graph.starts[checked(node, rows) + 2];
  std::partial_sum(graph.starts.begin(), graph.starts.end(), graph.starts.begin());
  for (int64_t i = 0; i < count; ++i) {
    const int64_t source = checked(sources.data<int64_t>()[i], x.shape()[0]);
    graph.edges[graph.starts[targets[i] + 1]++] = {x.data<T>() + source * graph.width,
                                                   weights == nullptr ? T{1} : weights[i]};
  }
  return graph;
}

template <class T>
void sum_edges(const Graph<T>& graph, int64_t begin, int64_t end, T* to) {
  using L = Lanes<T>;
  const int64_t width = graph.width;
  std::fill_n(to, width, T{0});
  for (int64_t e = begin; e < end; ++e) {
    const auto [from, weight] = graph.edges[e];
    const T* const next = graph.edges[std::min(e + kEdgesAhead, std::ssize(graph.edges) - 1)].row;
    const typename L::Value factor(weight);
    int64_t i = 0;
    for (; i + L::kCount <= width; i += L::kCount) {
      __builtin_prefetch(next + i);
      L::store(to + i, L::load(to + i) + factor * L::load(from + i));
    }
    for (; i < width; ++i) to[i] += weight * from[i];
  }
}

template <class T>
void sum_node(const Graph<T>& graph, int64_t node, T* to) {
  const int64_t end = graph.starts[node + 1];
  if (end - graph.starts[node] <= kBlock) return sum_edges(graph, graph.starts[node], end, to);
  std::vector<double> sums(graph.width);
  for (int64_t begin = graph.starts[node]; begin < end; begin += kBlock) {
    sum_edges(graph, begin, std::min(begin + kBlock, end), to);
    for (int64_t i = 0; i < graph.width; ++i) sums[i] += to[i];
  }
  for (int64_t i = 0; i < graph.width; ++i) to[i] = static_cast<T>(sums[i]);
}

}  // namespace

void gather_add(const Array& x, const Array& weight, const Array& sources,
                const Array& destinations, int64_t rows, const Array& out) {
  if (x.shape()[1] == 0) return;
  const DType dtype = compute_dtype(out.dtype());
  const Array table = dense(x, dtype);
  const Array factors = weight.defined() ? dense(weight, dtype) : Array();
  const Staged result(out, dtype);
  visit_float_compute(dtype, [&]<class T>(T) {
    const Graph<T> graph =
        by_destination<T>(table, factors.defined() ? factors.data<T>() : nullptr,
                          dense(sources, DType::Int64), dense(destinations, DType::Int64), rows);
    const int64_t per_node = (sources.numel() / std::max<int64_t>(rows, 1) + 1) * graph.width;
    parallel_for(rows, kElementsPerTask / (per_node + 1) + 1, [&](int64_t begin, int64_t end) {
      for (int64_t node = begin; node < end; ++node) {
        sum_node(graph, node, result.data<T>() + node * graph.width);
      }
    });
  });
  result.finish();
}

}  // namespace gs::cpu::kernels
