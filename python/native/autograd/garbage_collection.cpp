#include "python/native/autograd/garbage_collection.h"

#include <new>
#include <unordered_map>
#include <unordered_set>

#include "python/native/base/errors.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/nodes/ownership.h"
#include "runtime/base/fork_safe_mutex.h"

namespace gs::python {
namespace {

constexpr long kOldestGeneration = 2;
// These limit the search in a young collection, which must not cost as much as a full one.
constexpr size_t kYoungReferences = 4096;
constexpr size_t kReferencesPerYoungCallback = 64;

struct State {
  std::list<const HeldByGraph*> held;  // Newest first.
  size_t searches = 0;
  bool is_searching = false;
  // The group is a Python list of its tensors. Each of `members` owns a reference to it.
  PyObject* group = nullptr;
  std::unordered_set<PyObject*> members;
};

// The state is never freed, since graphs may outlive static objects.
State& state() {
  static auto* const state = new State;
  return *state;
}

// This guards `held`. A daemon thread that Python ends at exit frees its graphs without the GIL.
constinit ForkSafeMutex mutex;

// Trial deletion, over Python's objects and the graph's together. An object with more references
// than the search has found is alive, and so is all that it leads to. What the search leaves out
// therefore counts as alive.
class GarbageSearch {
 public:
  explicit GarbageSearch(bool is_full) : is_full_(is_full) {
    // The search skips the globals of modules. Every function leads to them, and they lead to most
    // of the heap.
    PyObject* module = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(PyImport_GetModuleDict(), &at, nullptr, &module) != 0;) {
      if (PyModule_Check(module)) globals_.insert(PyModule_GetDict(module));
    }
  }

  void start_from(PyObject* object) {
    if (is_of_interest(object)) index_of(object);
    budget_ += kReferencesPerYoungCallback;
  }

  std::vector<PyObject*> unreachable_tensors() {
    // NOLINTNEXTLINE(modernize-loop-convert): the loop adds vertices.
    for (size_t index = 0; index < vertices_.size(); ++index) {
      if (!is_spent()) expand(vertices_[index].object);
      first_reference_.push_back(references_.size());
    }
    std::vector<size_t> alive;
    for (size_t index = 0; index < vertices_.size(); ++index) {
      if (vertices_[index].unexplained != 0) alive.push_back(index);
    }
    while (!alive.empty()) {
      const size_t index = alive.back();
      alive.pop_back();
      for (size_t i = first_reference_[index]; i < first_reference_[index + 1]; ++i) {
        if (vertices_[references_[i]].unexplained++ == 0) alive.push_back(references_[i]);
      }
    }
    std::vector<PyObject*> tensors;
    for (const auto& [object, unexplained] : vertices_) {
      PyObject* const* const own = std::get_if<PyObject*>(&object);
      if (unexplained == 0 && own != nullptr && is_tensor(*own) && unwrap(*own).impl()->autograd) {
        tensors.push_back(*own);
      }
    }
    return tensors;
  }

 private:
  using AnyObject = std::variant<PyObject*, GraphObject>;
  struct Vertex {
    AnyObject object;
    Py_ssize_t unexplained;  // References that come from outside the search.
  };

  bool is_spent() const { return !is_full_ && references_.size() >= budget_; }

  bool is_of_interest(PyObject* object) const {
    if (PyObject_GC_IsTracked(object) == 0) return is_tensor(object);
    if (PyDict_CheckExact(object)) return !globals_.contains(object);
    return is_full_ || !PyType_Check(object);
  }

  size_t index_of(const void* address, AnyObject object, Py_ssize_t count) {
    const auto [entry, is_new] = indices_.try_emplace(address, vertices_.size());
    if (is_new) vertices_.push_back({object, count});
    return entry->second;
  }
  size_t index_of(PyObject* object) { return index_of(object, object, Py_REFCNT(object)); }
  size_t index_of(GraphObject object) {
    return index_of(&counted(object), object, counted(object).use_count());
  }

  void note_reference(size_t index) {
    references_.push_back(index);
    --vertices_[index].unexplained;
  }

  static int visit(PyObject* object, void* self) noexcept try {
    auto& search = *static_cast<GarbageSearch*>(self);
    if (search.is_of_interest(object)) search.note_reference(search.index_of(object));
    return search.is_spent() ? 1 : 0;
  } catch (const std::bad_alloc&) {
    static_cast<GarbageSearch*>(self)->is_out_of_memory_ = true;
    return 1;
  }

  void expand(AnyObject object) {
    std::visit([this](auto each) { expand_one(each); }, object);
    if (is_out_of_memory_) throw std::bad_alloc();
  }
  void expand_one(PyObject* object) {
    if (is_tensor(object)) note_reference(index_of(GraphObject(unwrap(object).impl())));
    Py_TYPE(object)->tp_traverse(object, visit, this);
  }
  void expand_one(GraphObject object) {
    if (const auto* const callback = std::get_if<const Callback*>(&object)) {
      if (void* const held_object = (*callback)->embedder_object())
        visit(static_cast<PyObject*>(held_object), this);
    }
    held_.clear();
    list_references(object, held_);
    for (const GraphObject each : held_) note_reference(index_of(each));
  }

  bool is_full_;
  bool is_out_of_memory_ = false;
  size_t budget_ = kYoungReferences;
  std::unordered_set<const PyObject*> globals_;
  std::unordered_map<const void*, size_t> indices_;
  std::vector<Vertex> vertices_;
  // The references of vertex i are those from first_reference_[i] up to first_reference_[i + 1].
  std::vector<size_t> references_;
  std::vector<size_t> first_reference_{0};
  std::vector<GraphObject> held_;
};

std::vector<PyObject*> search(bool is_full) {
  std::vector<PyObject*> starts;
  {
    const std::lock_guard lock(mutex);
    const size_t youngest = state().searches++;
    for (const HeldByGraph* const each : state().held) {
      if (!is_full && each->birth() != youngest) break;
      starts.push_back(each->object().get());
    }
  }
  if (starts.empty()) return {};
  GarbageSearch search(is_full);
  for (PyObject* const each : starts) search.start_from(each);
  return search.unreachable_tensors();
}

void form_group(bool is_full) {
  std::vector<PyObject*> tensors;
  state().is_searching = true;
  try {
    tensors = search(is_full);
  } catch (const std::bad_alloc&) {
    tensors.clear();  // The collection goes ahead without a group.
  }
  state().is_searching = false;
  if (tensors.empty()) return;

  const Object group(PyList_New(0));
  for (PyObject* const tensor : tensors) check(PyList_Append(group.get(), tensor));
  state().members = {tensors.begin(), tensors.end()};
  state().group = group.get();
  for (PyObject* const tensor : tensors) {
    Py_INCREF(group.get());
    // Tracking it again moves it to the youngest generation, which every collection covers.
    PyObject_GC_UnTrack(tensor);
    PyObject_GC_Track(tensor);
  }
}

void dissolve_group() {
  PyObject* const group = std::exchange(state().group, nullptr);
  for (size_t count = std::exchange(state().members, {}).size(); count > 0; --count) {
    Py_DECREF(group);
  }
}

// Python calls this before and after each collection, as an item of `gc.callbacks`.
PyObject* around_collection(PyObject* /*unused*/, PyObject* args) {
  return guarded(nullptr, [&] {
    const char* phase = nullptr;
    PyObject* info = nullptr;
    if (PyArg_ParseTuple(args, "sO", &phase, &info) == 0) throw PythonError();
    dissolve_group();
    const long generation =
        PyLong_AsLong(Object(PyMapping_GetItemString(info, "generation")).get());
    // At exit, there may be no table of modules any more.
    if (phase == std::string_view("start") && generation > 0 && Py_IsInitialized() != 0) {
      form_group(generation == kOldestGeneration);
    }
    Py_RETURN_NONE;
  });
}

void watch_collections() {
  static PyMethodDef definition{"find_cycles_through_graphs", around_collection, METH_VARARGS,
                                nullptr};
  static bool is_watching = false;
  if (is_watching) return;
  const Object callbacks = import("gc").attribute("callbacks");
  const Object function(PyCFunction_New(&definition, nullptr));
  if (!std::exchange(is_watching, true)) check(PyList_Append(callbacks.get(), function.get()));
}

std::vector<const Callback*> callbacks_of_group(PyObject* group) {
  std::vector<const TensorImpl*> handles;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(group); ++i) {
    handles.push_back(unwrap(PyList_GET_ITEM(group, i)).impl());
  }
  return callbacks_owned_by(handles, SIZE_MAX);
}

}  // namespace

HeldByGraph::HeldByGraph(PyObject* object) : object_(Object::share(object)) {
  watch_collections();
  const std::lock_guard lock(mutex);
  birth_ = state().searches;
  entry_ = state().held.insert(state().held.begin(), this);
}

HeldByGraph::~HeldByGraph() {
  const std::lock_guard lock(mutex);
  state().held.erase(entry_);
}

int traverse_graph(PyObject* tensor, visitproc visit, void* arg) try {
  if (state().is_searching) return 0;  // The search follows the graph itself, node by node.
  PyObject* const group = state().group;
  // The collector empties a group that it frees.
  const bool is_member =
      group != nullptr && PyList_GET_SIZE(group) > 0 && state().members.contains(tensor);
  if (is_member) {
    Py_VISIT(group);
    if (tensor != PyList_GET_ITEM(group, 0)) return 0;  // The first member reports for all.
  }
  for (const Callback* callback :
       is_member ? callbacks_of_group(group) : callbacks_owned_by(unwrap(tensor))) {
    Py_VISIT(static_cast<PyObject*>(callback->embedder_object()));
  }
  return 0;
} catch (const std::bad_alloc&) {
  return 0;  // What is not visited only stays alive.
}

}  // namespace gs::python
