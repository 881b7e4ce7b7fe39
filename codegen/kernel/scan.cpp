#include "sinter/codegen/kernel/scan.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"

namespace sinter::kernel {

using ir::ScanKind;

StretchVariable::StretchVariable(const Stretch& initial) {
  for (const Value& part : initial) parts_.push_back(part.builder->variable(part));
}

Stretch StretchVariable::get() const {
  Stretch stretch(parts_.size());
  std::ranges::transform(parts_, stretch.begin(), &Variable::get);
  return stretch;
}

void StretchVariable::set(const Stretch& stretch) const {
  for (std::size_t i = 0; i < parts_.size(); ++i) parts_[i].set(stretch[i]);
}

Stretch select(Value condition, const Stretch& a, const Stretch& b) {
  Stretch chosen(a.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = select(condition, a[i], b[i]);
  return chosen;
}

Scanner::Scanner(Frame& frame)
    : frame_(frame),
      member_(frame.main_member()),
      node_(frame.graph()[member_.value]),
      op_(*node_.as<ir::Scan>()),
      dtype_(is_float(node_.type.dtype) ? DType::f64 : node_.type.dtype) {}

// Adding -0 changes nothing, where adding +0 would change a -0.
Stretch Scanner::empty(int lanes) const {
  Builder& k = frame_.builder();
  const auto filled = [&](double number) { return k.splat(k.constant(dtype_, number), lanes); };
  if (op_.kind == ScanKind::linear) return {filled(-0.0), filled(1)};
  return {filled(op_.kind == ScanKind::sum ? -0.0 : 1)};
}

Stretch Scanner::element(Site& site, const Index& point) const {
  Builder& k = frame_.builder();
  for (const fusion::Member& member : frame_.group().members) {
    if (member.value < member_.value) site.compute(member, point);
  }
  const Lanes& lanes = site.lanes();
  const auto operand = [&](ir::Value value) {
    return k.splat(convert(site.element(value, point), dtype_), lanes.count);
  };
  Stretch stretch{operand(node_.operands.back())};
  if (op_.kind == ScanKind::linear) {
    // The first factor has nothing to multiply, so not even a NaN there may show.
    const Value is_first = equal(k.index(point[op_.axis]), k.index(in_turn(0, length())));
    stretch.push_back(select(is_first, 1, operand(node_.input(0))));
  }
  return lanes.mask ? select(*lanes.mask, stretch, empty()) : stretch;
}

Stretch Scanner::join(const Stretch& earlier, const Stretch& later) const {
  if (op_.kind == ScanKind::linear) return {fma(later[1], earlier[0], later[0]), earlier[1] * later[1]};
  return {op_.kind == ScanKind::sum ? earlier[0] + later[0] : earlier[0] * later[0]};
}

// Each round doubles the stretch that a lane covers.
Stretch Scanner::scan_lanes(Stretch stretch) const {
  const int lanes = stretch.front().lanes();
  for (int distance = 1; distance < lanes; distance *= 2) {
    std::vector<int> pattern(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const int source = op_.reverse ? lane + distance : lane - distance;
      pattern[lane] = source >= 0 && source < lanes ? source : lanes + lane;
    }
    Stretch earlier = empty(lanes);
    for (std::size_t i = 0; i < earlier.size(); ++i)
      earlier[i] = frame_.builder().shuffle(stretch[i], earlier[i], pattern);
    stretch = join(earlier, stretch);
  }
  return stretch;
}

Stretch Scanner::last_lane(Stretch stretch) const {
  for (Value& part : stretch) part = extract(part, op_.reverse ? 0 : part.lanes() - 1, 1);
  return stretch;
}

void Scanner::finish(Site& site, const Index& point, const Stretch& so_far) const {
  site.provide(member_, convert(so_far.front(), arithmetic_dtype(node_.type.dtype)));
  site.finish_members(point);
}

}  // namespace sinter::kernel
