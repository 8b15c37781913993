#include "python/native/autograd/inspection.h"

#include <array>
#include <unordered_map>

#include "python/native/base/values.h"
#include "runtime/autograd/engine/graph.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/profiler.h"

namespace gs::python {
namespace {

constexpr std::array kPhases{"wrapper", "forward", "node", "backward", "engine"};
constexpr std::array kRoles{"input", "result", "kept"};

void append(const Object& list, PyObject* item) {
  check(PyList_Append(list.get(), Object(item).get()));
}

std::vector<Edge> edges_of(PyObject* tensors) {
  std::vector<Edge> edges;
  for (const Tensor& tensor : read<TensorList>(tensors, "tensors")) {
    edges.push_back(tensor.defined() ? gradient_edge(tensor) : Edge());
  }
  return edges;
}

Object describe_edges(const Graph& graph, std::span<const Edge> edges) {
  Object list(PyList_New(0));
  for (const Edge& edge : edges) {
    const uint32_t index = edge ? graph.find(edge.node.get()) : Graph::kAbsent;
    append(list,
           index == Graph::kAbsent ? Py_NewRef(Py_None) : Py_BuildValue("II", index, edge.output));
  }
  return list;
}

std::string type_of(DType dtype, const Dims& shape, Place place) {
  const std::string text = message("{} {}", dtype, shape);
  return place.is_cpu() ? text : message("{} on gpu:{}", text, int{place.index});
}

std::string type_of(const Output& output) {
  return type_of(output.dtype, output.shape, output.place);
}

// Describes a saved tensor. If its array has been freed or dropped, the type comes from the graph.
std::string type_of(const Saved& saved, const Node& node) {
  if (const Array& array = saved.array; array.defined()) {
    return type_of(array.dtype(), array.shape(), array.place());
  }
  if (saved.role == Saved::Role::Output) return type_of(node.outputs()[saved.index]);
  if (saved.role == Saved::Role::Other || !node.needs_grad(saved.index)) return "";
  const Edge& edge = node.edges()[saved.index];
  return type_of(edge.node->outputs()[edge.output]);
}

// Returns (role, index, type, state, the write that made it stale).
PyObject* describe_saved(const Saved& saved, const Node& node) {
  const char* state = saved.state == Saved::State::Freed ? "freed" : "dropped";
  std::string write;
  if (saved.state == Saved::State::Array) {
    const bool is_stale = saved.array.storage().version() != saved.version;
    state = is_stale ? "stale" : "held";
    if (is_stale) write = to_string(saved.array.storage().last_write());
  }
  return Py_BuildValue("sIsss", kRoles[static_cast<size_t>(saved.role)], saved.index,
                       type_of(saved, node).c_str(), state, write.c_str());
}

PyObject* describe_node(const Graph& graph, Node& node) {
  const Object outputs(PyList_New(0));
  for (const Output& output : node.outputs()) append(outputs, to_python(type_of(output)));
  const Object saved(PyList_New(0));
  for (const Saved& each : node.saved()) {
    if (each.state != Saved::State::Number) append(saved, describe_saved(each, node));
  }
  const std::string line = node.site().line != 0 ? describe_line(node.site().line) : "";
  return Py_BuildValue("ssOOOO", node.site().op, line.c_str(), node.is_leaf() ? Py_True : Py_False,
                       outputs.get(), describe_edges(graph, node.edges()).get(), saved.get());
}

}  // namespace

void start_profiler() { profiler::start(); }

PyObject* stop_profiler() {
  // The strings are shared, since millions of events have only a few hundred names.
  std::unordered_map<const char*, Object> strings;
  const auto shared = [&](const char* text) {
    Object& known = strings[text];
    if (known.get() == nullptr) known = Object(PyUnicode_FromString(text));
    return known.get();
  };
  Object list(PyList_New(0));
  for (const profiler::Event& event : profiler::stop()) {
    append(list,
           Py_BuildValue("OOiLL", shared(event.name),
                         shared(kPhases[static_cast<size_t>(event.phase)]), event.thread,
                         static_cast<long long>(event.begin), static_cast<long long>(event.end)));
  }
  return list.release();
}

PyObject* describe_graph(PyObject* roots, PyObject* marked) {
  const std::vector<Edge> starts = edges_of(roots);
  const Graph graph(starts, 0);
  const Object nodes(PyList_New(0));
  for (uint32_t index = 0; index < graph.size(); ++index) {
    check_interrupt();
    append(nodes, describe_node(graph, graph.node(index)));
  }
  return Py_BuildValue("OO", nodes.get(), describe_edges(graph, edges_of(marked)).get());
}

}  // namespace gs::python
