// Views: tensors that share their base's storage and follow its history.
#pragma once

#include <optional>

#include "runtime/autograd/nodes/history.h"
#include "runtime/dispatch/op.h"

namespace gs {
namespace detail {

using Reshape = std::optional<Geometry> (*)(const void* context, const Geometry& input);
Tensor make_view(const OpInfo& op, const Tensor& input, Reshape reshape, const void* context);

}  // namespace detail

// `reshape` maps a geometry to the view's. It may give nullopt for one that is not contiguous,
// and the result is then a view of a copy. An op without a gradient gives an alias with no base.
template <class Function>
Tensor make_view(const OpInfo& op, const Tensor& input, const Function& reshape) {
  return detail::make_view(
      op, input,
      [](const void* context, const Geometry& geometry) -> std::optional<Geometry> {
        return (*static_cast<const Function*>(context))(geometry);
      },
      &reshape);
}

// The tensor whose history a write to `tensor` changes.
const Tensor& base_of(const Tensor& tensor);
// Where a tensor lies in a contiguous tensor of its base's shape.
Geometry geometry_in_base(const Tensor& tensor);

}  // namespace gs
