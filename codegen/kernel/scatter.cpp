#include "sinter/codegen/kernel/scatter.hpp"

#include <numeric>

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/elements.hpp"

namespace sinter::kernel {
namespace {

AxisSet axes_between(const Shape& space, int first, int last) {
  std::vector<int> axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return {space, std::move(axes)};
}

}  // namespace

Scatterer::Scatterer(Frame& frame)
    : frame_(frame),
      node_(frame.graph()[frame.main_member().value]),
      op_(*node_.as<ir::Scatter>()),
      indices_shape_(frame.graph().type(node_.input(1)).shape),
      before_(axes_between(node_.type.shape, 0, op_.axis)),
      after_(axes_between(node_.type.shape, op_.axis + 1, node_.type.rank())),
      entries_(op_.elements ? indices_shape_[op_.axis] : element_count(indices_shape_)),
      listed_lines_(op_.elements ? indices_shape_ : node_.type.shape) {
  listed_lines_[op_.axis] = 1;
}

void Scatterer::if_listed(const Index& point, const Builder::Body& body) const {
  if (element_count(listed_lines_) == 0) return;
  Builder& k = frame_.builder();
  std::optional<Value> listed;
  for (int axis = 0; axis < std::ssize(point); ++axis) {
    if (axis == op_.axis || listed_lines_[axis] == node_.type.shape[axis]) continue;
    const Value inside = k.index(point[axis]) < k.index(listed_lines_[axis]);
    listed = listed ? *listed & inside : inside;
  }
  if (listed) {
    k.branch(*listed, body);
  } else {
    body();
  }
}

Index Scatterer::update_index(Index point, const Dim& entry) const {
  const Index place = op_.elements ? Index{entry} : fusion::delinearize(entry, indices_shape_);
  point.insert(point.erase(point.begin() + op_.axis), place.begin(), place.end());
  return point;
}

Value Scatterer::destination(Site& site, const Index& point, const Dim& entry) const {
  const Index index = op_.elements ? update_index(point, entry) : fusion::delinearize(entry, indices_shape_);
  return site.checked_index(node_, site.element(node_.input(1), index), length());
}

Value Scatterer::updated(Value element, Site& site, const Index& point, const Dim& entry) const {
  const Value update = site.element(node_.input(2), update_index(point, entry));
  switch (op_.combine) {
    case ir::Combine::add: return element + update;
    case ir::Combine::mul: return element * update;
    case ir::Combine::max: return maximum(element, update);
    case ir::Combine::min: return minimum(element, update);
    case ir::Combine::replace: break;
  }
  return update;
}

void Scatterer::finish(Site& site, const Index& point, Value element) const {
  site.provide(frame_.main_member(), element);
  site.finish_members(point);
}

}  // namespace sinter::kernel
