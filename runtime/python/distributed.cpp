#include "runtime/python/distributed.h"

#include <algorithm>

#include "runtime/autograd/history.h"
#include "runtime/autograd/setters.h"
#include "runtime/core/interceptor.h"
#include "runtime/core/message.h"
#include "runtime/program/undo_log.h"
#include "runtime/python/errors.h"
#include "runtime/python/library_ops.h"
#include "runtime/python/tensor_object.h"
#include "runtime/python/values.h"

namespace gs::python {
namespace {

thread_local constinit bool is_local = false;

Object from_package(const char* module, const char* name) {
  return import(message("gradsmith.distributed.{}", module).c_str()).attribute(name);
}

const Tensor& checked(PyObject* object) {
  if (!is_tensor(object)) fail<TypeError>("takes a tensor, got {}", describe(object));
  return unwrap(object);
}

// The rules need the tensors and the flags, and no other argument.
Object list_of(const Values& values) {
  Object list(PyList_New(0));
  for (const Value& value : values) {
    Object item = Object::share(Py_None);
    if (const auto* tensor = value.get_if<Tensor>()) item = Object(to_python(*tensor));
    if (const auto* tensors = value.get_if<TensorList>()) item = Object(to_python(*tensors));
    if (const auto* number = value.get_if<Scalar>()) item = Object(to_python(*number));
    check(PyList_Append(list.get(), item.get()));
  }
  return list;
}

void take_tensors(const Object& list, Values& values) {
  for (Py_ssize_t i = 0; i < std::ssize(values); ++i) {
    const Object item(PySequence_GetItem(list.get(), i));
    if (values[i].get_if<TensorList>() != nullptr) {
      values[i] = read<TensorList>(item.get(), "tensors");
    } else if (values[i].get_if<Tensor>() != nullptr) {
      values[i] = item.get() == Py_None ? Tensor() : checked(item.get());
    }
  }
}

class Redistribution final : public Interceptor {
 public:
  Values intercept(const OpInfo& op, Values args, const Continuation& next) override {
    if (!has_distributed(tensors_in(args))) return proceed(op, std::move(args), next);
    const TensorList targets = program::targets_of(op, args);
    const Locally locally;
    const Object call = prepare(op, args);
    Values results = proceed(op, std::move(args), next);
    for (const Tensor& target : targets) note_write_elsewhere(op.name, target);
    const Suspension unseen;
    take_tensors(Object(PyObject_CallMethod(call.get(), "finish", "(O)", list_of(results).get())),
                 results);
    return results;
  }

  // The process has one place for an interceptor, which the log may have taken.
  void install() { inner_ = gs::detail::process_interceptor.exchange(this); }
  void remove() { set_process_interceptor(inner_); }

 private:
  static Object prepare(const OpInfo& op, Values& args) {
    const Suspension unseen;
    const Object names(PyList_New(0));
    for (const ArgInfo& arg : op.args) {
      check(PyList_Append(names.get(), Object(to_python(arg.name)).get()));
    }
    const char* const rule = op.body == Body::Elementwise ? "elementwise" : op.shard;
    Object call(PyObject_CallFunction(from_package("_dispatch", "Call").get(), "sOKO", rule,
                                      names.get(), static_cast<unsigned long long>(op.targets),
                                      list_of(args).get()));
    take_tensors(call.attribute("arguments"), args);
    return call;
  }

  Values proceed(const OpInfo& op, Values args, const Continuation& next) const {
    return inner_ != nullptr ? inner_->intercept(op, std::move(args), next) : next(std::move(args));
  }

  Interceptor* inner_ = nullptr;
};

Redistribution& redistribution() {
  static auto* const instance = new Redistribution;
  return *instance;
}

Tensor converted(const Tensor& value, const Layout* like) {
  const Locally locally;
  const Suspension unseen;
  PyObject* const layout = like != nullptr ? static_cast<PyObject*>(like->host_object()) : Py_None;
  return checked(
      Object(PyObject_CallFunctionObjArgs(from_package("_resharding", "part_for").get(),
                                          Object(to_python(value)).get(), layout, nullptr))
          .get());
}

}  // namespace

Layout::Layout(PyObject* described, Dims whole_shape)
    : described_(Object::share(described)), shape_(std::move(whole_shape)) {
  if (count_++ == 0) redistribution().install();
}

Layout::~Layout() {
  if (--count_ == 0) redistribution().remove();
}

Locally::Locally() : outer_(std::exchange(is_local, true)) {}

Locally::~Locally() { is_local = outer_; }

namespace {

Layout* stored_layout(const Tensor& tensor) {
  const AutogradMeta* const meta = tensor.defined() ? autograd_of(tensor) : nullptr;
  return meta != nullptr && meta->rare ? static_cast<Layout*>(meta->rare->layout.get()) : nullptr;
}

}  // namespace

Layout* detail::find_layout(const Tensor& tensor) {
  return is_local ? nullptr : stored_layout(tensor);
}

void note_write_elsewhere(const char* op, const Tensor& target) {
  const Layout* const layout = stored_layout(target);
  if (layout == nullptr || target.numel() > 0 || numel_of(layout->shape()) == 0) return;
  target.array().storage().note_write({op, current_line()});
}

bool has_distributed(const TensorList& tensors) {
  return Layout::is_in_use() && std::any_of(tensors.begin(), tensors.end(), detail::find_layout);
}

Tensor whole(const Tensor& tensor) {
  return layout_of(tensor) != nullptr ? converted(tensor, nullptr) : tensor;
}

Tensor local_part(const Tensor& value, const Tensor& like) {
  const Layout* const layout = layout_of(like);
  return layout != nullptr && value.defined() ? converted(value, layout) : whole(value);
}

Tensor with_layout(const Tensor& local, Layout* layout) {
  if (layout == nullptr || !local.defined()) return local;
  const Locally locally;
  const Suspension unseen;
  const GradMode keeps_history(true);
  Tensor view = ops::_index(local, {});
  set_layout(view, layout);
  return view;
}

void set_layout(const Tensor& tensor, Layout* layout) {
  if (layout == nullptr && stored_layout(tensor) == nullptr) return;
  ensure_autograd(tensor).ensure_rare().layout =
      layout != nullptr ? Ref<Callback>::share(layout) : Ref<Callback>();
}

void set_tensor_and_layout(const Tensor& target, const Tensor& source) {
  const Layout* const old = layout_of(target);
  if ((old == nullptr) != (layout_of(source) == nullptr)) {
    fail<TypeError>("only one of the two tensors is distributed; set_value takes both kinds");
  }
  if (old == nullptr) return set_tensor(target, source);
  const auto layout = Ref<Layout>::share(layout_of(source));
  const bool differs =
      check(PyObject_RichCompareBool(static_cast<PyObject*>(old->host_object()),
                                     static_cast<PyObject*>(layout->host_object()), Py_NE)) != 0;
  set_tensor(target, source);
  set_layout(target, layout.get());
  // The gradient's local part may still fit, and stand for other elements.
  if (differs) clear_grad(target, false);
}

PyObject* get_layout(PyObject* tensor) {
  const Layout* const layout = stored_layout(checked(tensor));
  return Py_NewRef(layout != nullptr ? static_cast<PyObject*>(layout->host_object()) : Py_None);
}

void attach_layout(PyObject* tensor, PyObject* described, PyObject* shape) {
  set_layout(checked(tensor), make_ref<Layout>(described, read<Ints>(shape, "shape")).get());
}

PyObject* call_locally(PyObject* function) {
  const Locally locally;
  const Suspension unseen;
  return PyObject_CallNoArgs(function);
}

void protect_if_shared(PyObject* tensor, PyObject* others) {
  Array& array = checked(tensor).impl()->array;
  for (const Tensor& other : read<TensorList>(others, "others")) {
    if (!other.defined() || !array.shares_storage(other.array())) continue;
    array = Array(Ref<Storage>::share(&array.storage()), array.geometry(), array.dtype(), true);
  }
}

}  // namespace gs::python
