#include "runtime/python/callbacks.h"

#include "runtime/autograd/custom.h"
#include "runtime/autograd/hooks.h"
#include "runtime/autograd/recompute.h"
#include "runtime/core/message.h"
#include "runtime/python/errors.h"
#include "runtime/python/tensor_object.h"
#include "runtime/python/values.h"

namespace gs::python {
namespace {

template <class Base>
class Holding : public Base {
 public:
  explicit Holding(PyObject* object) : object_(Object::share(object)) {}
  void* host_object() const final { return object_.get(); }

 protected:
  const Object& object() const { return object_; }

 private:
  Object object_;
};

// The collector may then find a cycle that goes through the graph behind them.
PyObject* to_tracked(const TensorList& tensors) {
  Object list(to_python(tensors));
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list.get()); ++i)
    track(PyList_GET_ITEM(list.get(), i));
  return list.release();
}

class Hook final : public Holding<GradientHook> {
 public:
  using Holding::Holding;

  Tensor apply(const Tensor& gradient) override {
    const Object result(PyObject_CallOneArg(function().get(), Object(to_python(gradient)).get()));
    if (result.get() == Py_None) return {};
    if (!is_tensor(result.get())) {
      fail<TypeError>("a hook must return a tensor or None, got {}", describe(result.get()));
    }
    return unwrap(result.get());
  }
  bool is_removed() const override { return function().get() == Py_None; }

 private:
  Object function() const { return object().attribute("_function"); }
};

class Layer final : public Holding<CustomFunction> {
 public:
  using Holding::Holding;

  Results forward() override {
    const Object made(PyObject_CallMethod(object().get(), "forward", nullptr));
    const auto part = [&](const char* name) {
      return read<TensorList>(made.attribute(name).get(), name);
    };
    Results results{.outputs = part("outputs"),
                    .constants = part("constants"),
                    .keeps_numbers = made.attribute("keeps_numbers").get() == Py_True,
                    .zero_fills = read<bool>(made.attribute("zero_fills").get(), "zero_fills")};
    const auto versions = read<Ints>(made.attribute("versions").get(), "versions");
    for (const Tensor& tensor : part("saved")) {
      results.saved.push_back({tensor, static_cast<uint64_t>(versions[results.saved.size()])});
    }
    return results;
  }

  TensorList backward(TensorList gradients, const TensorList& saved) override {
    const Object received(to_python(std::exchange(gradients, {})));
    const Object results(PyObject_CallMethod(object().get(), "backward", "OO", received.get(),
                                             Object(to_python(saved)).get()));
    return read<TensorList>(results.get(), "backward's results");
  }
};

class Recomputing final : public Holding<Recomputation> {
 public:
  using Holding::Holding;

 private:
  TensorList run() override {
    return read<TensorList>(Object(PyObject_CallNoArgs(object().get())).get(), "results");
  }
};

}  // namespace

void register_python_hook(const Tensor& tensor, PyObject* handle) {
  register_hook(tensor, make_ref<Hook>(handle));
}

PyObject* apply_layer(PyObject* name, PyObject* call, PyObject* inputs) {
  return to_tracked(apply_custom(intern_name(read<std::string_view>(name, "name")),
                                 make_ref<Layer>(call), read<TensorList>(inputs, "inputs")));
}

PyObject* recompute(PyObject* function, PyObject* arguments, PyObject* replays_random) {
  const auto recomputing = make_ref<Recomputing>(function);
  const Object results(to_tracked(recomputing->start(
      read<TensorList>(arguments, "arguments"), read<bool>(replays_random, "preserve_rng_state"))));
  return to_python(recomputing->side_effect());
}

}  // namespace gs::python
