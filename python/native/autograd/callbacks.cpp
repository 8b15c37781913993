#include "python/native/autograd/callbacks.h"

#include <optional>
#include <unordered_map>

#include "python/native/autograd/garbage_collection.h"
#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/hooks/custom_function.h"
#include "runtime/autograd/hooks/hooks.h"
#include "runtime/autograd/hooks/recompute.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"

namespace gs::python {
namespace {

// Adds a Python object to a kind of callback, in a way that the garbage collector can see.
template <class Base>
class PythonCallback : public Base {
 public:
  explicit PythonCallback(PyObject* object) : held_(object) {}
  void* embedder_object() const final { return object().get(); }

 protected:
  const Object& object() const { return held_.object(); }
  void replace(Object object) { held_.replace(std::move(object)); }

 private:
  HeldByGraph held_;
};

// Converts tensors to a Python list, and has the garbage collector track them, so that it can find
// a cycle through their graph.
PyObject* to_tracked(const TensorList& tensors) {
  Object list(to_python(tensors));
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list.get()); ++i)
    track(PyList_GET_ITEM(list.get(), i));
  return list.release();
}

class Hook final : public PythonCallback<GradientHook> {
 public:
  Hook(PyObject* handle, const Tensor& tensor)
      : PythonCallback(handle), removed_(Object::share(handle).attribute("_removed")) {
    if (DistributedLayout* const layout = layout_of(tensor))
      layout_ = Ref<DistributedLayout>::share(layout);
  }

  Tensor apply(const Tensor& local) override {
    const Tensor gradient = with_layout(local, layout_.get());
    const Object result(PyObject_CallOneArg(function().get(), Object(to_python(gradient)).get()));
    if (result.get() == Py_None) return {};
    if (!is_tensor(result.get())) {
      fail<TypeError>("a hook must return a tensor or None, got {}", describe(result.get()));
    }
    return local_part(unwrap(result.get()), gradient);
  }
  bool is_removed() const override { return check(PyObject_IsTrue(removed_.get())) != 0; }

  // A weak reference is enough from here on, since the tensor's Python object holds the handle too,
  // where the collector can see it.
  void hold_weakly() override {
    if (is_weak_ || is_removed()) return;
    Object weak(PyWeakref_NewRef(object().get(), nullptr));
    is_weak_ = true;
    replace(std::move(weak));
  }
  bool is_lost() const override { return is_weak_ && !is_removed() && handle().get() == Py_None; }

 private:
  Object handle() const {
    return is_weak_ ? Object(PyObject_CallNoArgs(object().get())) : Object::share(object().get());
  }
  Object function() const { return handle().attribute("_function"); }

  Object removed_;
  Ref<DistributedLayout> layout_;
  bool is_weak_ = false;
};

// Refuses to let a backward function read tensors that have been overwritten since its forward.
class StaleReads final : public Interceptor {
 public:
  explicit StaleReads(const TensorList& stale) {
    for (const Tensor& each : stale) stale_.push_back(each.array());
  }

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override {
    // Views and composites read no values themselves.
    if (is_fused(op.body) || op.body == Body::Kernel) {
      for (size_t i = 0; i < args.size(); ++i) {
        for (const Tensor& input : tensors_in({&args[i], 1})) {
          (op.targets >> i & 1) != 0 ? forget(input) : see_host_read(input);
        }
      }
    }
    return next(std::move(args));
  }

  void see_host_read(const Tensor& tensor) override {
    for (const Array& each : stale_) {
      if (!each.shares_storage(tensor.array())) continue;
      fail<RuntimeError>(
          "backward reads a tensor ({} {}) that forward kept inside an object, and {} has since "
          "overwritten it; use an out-of-place op there, or keep a clone",
          each.dtype(), each.shape(), each.storage().last_write());
    }
  }

 private:
  // A tensor that backward itself writes to is its own state, such as a running sum, and is exempt.
  void forget(const Tensor& target) {
    std::erase_if(stale_, [&](const Array& each) { return each.shares_storage(target.array()); });
  }

  ArrayList stale_;
};

// Notes the tensors that need a gradient, and that ops would pass one to.
class DifferentiatedOperands final : public Interceptor {
 public:
  bool has(const Tensor& tensor) const { return seen_.contains(tensor.impl()); }

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override {
    if (op.differentiable && !op.flat) {
      for (const Tensor& each : tensors_in(args)) {
        if (requires_grad(each)) seen_.try_emplace(each.impl(), each);
      }
    }
    return next(std::move(args));
  }

 private:
  std::unordered_map<const TensorImpl*, Tensor> seen_;
};

class PyLayerCall final : public PythonCallback<CustomFunction> {
 public:
  using PythonCallback::PythonCallback;

  Results forward() override {
    const Object made(PyObject_CallMethod(object().get(), "forward", nullptr));
    const auto part = [&](const char* name) {
      return read<TensorList>(made.attribute(name).get(), name);
    };
    Results results{.outputs = part("outputs"),
                    .constants = part("constants"),
                    .keeps_objects = made.attribute("keeps_objects").get() == Py_True,
                    .zero_fills = read<bool>(made.attribute("zero_fills").get(), "zero_fills")};
    if (has_distributed(results.outputs)) fail<TypeError>("a PyLayer gives no distributed tensor");
    const auto versions = read<Ints>(made.attribute("versions").get(), "versions");
    for (const char* const name : {"saved", "attributes"}) {
      for (const Tensor& tensor : part(name)) {
        const auto version = static_cast<uint64_t>(versions[results.saved.size()]);
        results.saved.push_back({tensor, version, name == std::string_view("attributes")});
      }
    }
    return results;
  }

  TensorList backward(TensorList gradients, const TensorList& saved) override {
    const auto stale = read<TensorList>(
        Object(PyObject_CallMethod(object().get(), "overwritten", nullptr)).get(), "overwritten");
    StaleReads stale_reads(stale);
    std::optional<InterceptorScope> scope;
    if (!stale.empty()) scope.emplace(stale_reads);
    const Object received(to_python(std::exchange(gradients, {})));
    const Object results(PyObject_CallMethod(object().get(), "backward", "OO", received.get(),
                                             Object(to_python(saved)).get()));
    return read<TensorList>(results.get(), "backward's results");
  }

  bool hides_output() const override {
    return Object(PyObject_CallMethod(object().get(), "hides_output", nullptr)).get() == Py_True;
  }
};

class PythonRecomputation final : public PythonCallback<Recomputation> {
 public:
  using PythonCallback::PythonCallback;

 private:
  TensorList run() override {
    return read<TensorList>(Object(PyObject_CallNoArgs(object().get())).get(), "results");
  }
};

}  // namespace

void register_python_hook(PyObject* tensor, PyObject* handle) {
  if (Recorder* const recorder = Recorder::current()) recorder->fail_unsupported("a gradient hook");
  register_hook(unwrap(tensor), make_ref<Hook>(handle, unwrap(tensor)));
  track(tensor);
  if (is_leaf(unwrap(tensor))) return;
  const Object joined(PyObject_CallMethod(handle, "_join", "(O)", kept_by(tensor)));
}

PyObject* apply_layer(PyObject* name, PyObject* call, PyObject* inputs) {
  if (DistributedLayout::is_in_use() && has_distributed(read<TensorList>(inputs, "inputs"))) {
    fail<TypeError>("a PyLayer takes no distributed tensor; use unshard_dtensor or local_value()");
  }
  return to_tracked(apply_custom(intern_name(read<std::string_view>(name, "name")),
                                 make_ref<PyLayerCall>(call), read<TensorList>(inputs, "inputs")));
}

PyObject* operands_with_history(PyObject* function) {
  Recorder* const recorder = Recorder::current();
  if (recorder == nullptr) fail<RuntimeError>("no program is being recorded");
  TensorList earlier = recorder->results();
  DifferentiatedOperands operands;
  const InterceptorScope scope(operands);
  const Object none(PyObject_CallNoArgs(function));
  // The recorder learns of a parameter only when an op uses it.
  for (const TensorList* more : {&recorder->inputs(), &recorder->state()}) {
    earlier.insert(earlier.end(), more->begin(), more->end());
  }
  std::erase_if(earlier,
                [&](const Tensor& each) { return !operands.has(recorder->stand_in_for(each)); });
  return to_python(earlier);
}

PyObject* recompute(PyObject* function, PyObject* arguments, PyObject* replays_random) {
  const auto recomputation = make_ref<PythonRecomputation>(function);
  const Object results(to_tracked(recomputation->start(
      read<TensorList>(arguments, "arguments"), read<bool>(replays_random, "preserve_rng_state"))));
  return to_python(recomputation->side_effect());
}

}  // namespace gs::python
