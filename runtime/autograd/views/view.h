// Views: tensors that share the storage of a base tensor, and whose history follows the base's.
//
// In each example, `x` is a trainable leaf with the values [1, 2, 3].
//
// Epochs. A base keeps no list of its views, so a write cannot update them. It increments the
// base's epoch instead, and each view compares epochs when it is next used (`refresh_view`):
//
//   base = x * 1                            the base is at epoch 0
//   head, tail = base[:1], base[1:]         both views note epoch 0
//   base[2:].scale_(10)                     the base gets a new history, and epoch 1
//   (head.sum() + tail.sum()).backward()    x.grad is [1, 1, 10]
//
// The write hit `tail`, so `tail` gets a new node on top of the base's new history. It missed
// `head` (`writes_missed`), so `head` keeps its node, and with it any hooks. An epoch is not a
// storage's version: the version counts every write, and the epoch only those that replace the
// history.
//
// Severed views. A write to a base whose history is hidden cannot extend that history:
//
//   base = x * 1
//   view = base[:2]                         the view has a history
//   base.stop_gradient = True               the base's history is hidden
//   base.scale_(10)                         it is dropped, and severed_epoch = 1
//   view.sum().backward()                   raises RuntimeError
//
// The view holds [10, 20], which its history does not describe, and treating it as a constant would
// lose a gradient silently. Its epoch is below `severed_epoch`, so it gets an `error_edge` for
// good.
//
// A base that moves. `set_tensor` gives a base new storage, while its views stay on the old one:
//
//   base = x * 1
//   view, other = base[:2], base[1:]
//   base.set_tensor(zeros([5]))             old_bases gets the old storage, history and epoch
//   view.scale_(10)                         `base_of` makes that old base the view's base
//   other.sum().backward()                  `other` adopts it too, so x.grad is [0, 10, 1]
//
// The two views still see each other's writes, in values and in gradients, and `base` sees neither.
#pragma once

#include <optional>

#include "runtime/autograd/nodes/history.h"
#include "runtime/dispatch/op.h"

namespace gs {
namespace detail {

using Reshape = std::optional<Geometry> (*)(const void* context, const Geometry& input);
Tensor make_view(const OpInfo& op, const Tensor& input, Reshape reshape, const void* context);

}  // namespace detail

// Runs a view op. `reshape` maps the input's geometry to the view's. It may return nullopt for an
// input that is not contiguous, and the result is then a view of a copy. If the op has no gradient,
// the result shares the input's storage but has no base.
template <class Function>
Tensor make_view(const OpInfo& op, const Tensor& input, const Function& reshape) {
  return detail::make_view(
      op, input,
      [](const void* context, const Geometry& geometry) -> std::optional<Geometry> {
        return (*static_cast<const Function*>(context))(geometry);
      },
      &reshape);
}

// The tensor whose history a write to `tensor` changes: a view's base, or else the tensor itself.
const Tensor& base_of(const Tensor& tensor);
// Where the tensor would lie if its base were contiguous, as the base's gradient is.
Geometry geometry_in_base(const Tensor& tensor);

}  // namespace gs
