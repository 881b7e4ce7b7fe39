// One fused group on its way to becoming a kernel: the kernel under construction, and what its arguments are.
#pragma once

#include "sinter/codegen/kernel/builder.hpp"
#include "sinter/codegen/kernel/minimal_filter.hpp"
#include "sinter/passes/fuse/plan.hpp"
#include "sinter/runtime/program.hpp"

namespace sinter::kernel {

using fusion::Index;

// What one of a kernel's buffer arguments must be bound to.
struct Binding {
  ir::Value value;
  // If not 0, `value` is a constant [depth..., columns], to be stored as
  // [columns / panel_width][depth / interleave][panel_width][interleave], padded with zeros.
  int panel_width = 0;
  // The columns are this many groups side by side, of which each starts a panel.
  int groups = 1;
  // If not empty, the leading axes of the depth are a kernel's, and each is transformed for its filter.
  std::vector<MinimalFilter> filters;
  int interleave = 1;
  // Whether the panels hold 16-bit floats as f32.
  bool widened = true;

  DType panel_dtype(DType dtype) const { return widened ? arithmetic_dtype(dtype) : dtype; }

  auto operator<=>(const Binding&) const = default;
};

// A kernel, and all that a launch of it needs.
struct LoweredGroup {
  Kernel kernel;
  std::vector<Binding> bindings;
  Step step;  // with neither `kernel` nor `buffers` yet
};

class Frame {
 public:
  Frame(const fusion::Plan& plan, const fusion::Group& group, std::span<const Dim> symbols)
      : plan_(plan), group_(group), builder_(symbols), counters_(fusion::counters_over(group.space)) {}

  const fusion::Plan& plan() const { return plan_; }
  const ir::Graph& graph() const { return plan_.graph; }
  const fusion::Group& group() const { return group_; }
  const fusion::Member& main_member() const { return *group_.find(main_node(plan_, group_)); }
  Builder& builder() { return builder_; }

  // The argument for a binding. The first request adds it.
  Buffer buffer(Binding binding);
  // Makes the elements of a constant matrix come from the panels that a matmul has it packed in.
  void read_from_panels(const Binding& layout) { panels_.emplace(layout.value, layout); }
  // Null for any other value.
  const Binding* panels_of(ir::Value value) const {
    return panels_.contains(value) ? &panels_.at(value) : nullptr;
  }
  // The number under which the kernel reports an index of `node` that is not below `extent`.
  int add_check(const ir::Node& node, const Dim& extent);
  // A member's own index at `point` of the group's space.
  Index index_of(const fusion::Member& member, const Index& point) const;

  // `lanes` is how many elements an instruction takes, for the estimate of work.
  LoweredGroup finish(int lanes) &&;

 private:
  const fusion::Plan& plan_;
  const fusion::Group& group_;
  Builder builder_;
  Index counters_;
  std::vector<Binding> bindings_;
  std::vector<Buffer> buffers_;
  std::map<ir::Value, Binding> panels_;
  std::vector<IndexCheck> checks_;
};

}  // namespace sinter::kernel
