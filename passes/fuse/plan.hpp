// The result of fusion: which nodes each kernel computes, and at which index.
#pragma once

#include "sinter/passes/fuse/indexing.hpp"

namespace sinter::fusion {

// What sets a kernel's loop nest.
enum class Family {
  host,       // there is none: its only member is a HostCall or a Truncate, for which the run stops
  pointwise,  // nothing: one element at a time
  rows,       // reductions, all over the same axes
  matmul,     // its first member; the rest are its epilogue
  attention,  // likewise
  scan,       // one scan; the other members come before or after it, element by element
  sort,       // one argsort, over the ranks that are used; the other members are its epilogue
  scatter,    // one scatter, likewise
};

std::string_view to_string(Family family);

// A root: a node that is computed once for each of its elements. Every other node is part of the expression
// of the roots that use it.
struct Member {
  ir::Value value;
  Index index;           // its element at each point of the group's space
  bool per_row = false;  // it has one element for each row, not for each point
  int stage = 0;         // how many reductions must finish, one after another, before it can be computed
  bool stored = false;   // another kernel or the caller reads it
};

// A member's use of an input, a constant or a root.
struct Read {
  ir::Value reader;
  ir::Value source;
  Dim offset;           // in `source`, at each point of the group's space
  bool regular = true;  // false if `offset` does not tell the whole story, as for a gather or a matmul
};

// One kernel.
struct Group {
  Family family = Family::pointwise;
  Shape space;                  // its points, indexed by `counters_over(space)`
  std::vector<int> reduced;     // the axes that a row runs along
  std::vector<Member> members;  // each after those that it reads
  std::vector<Read> reads;
  std::vector<ir::Value> nodes;  // the members and the expressions' nodes, in the graph's order

  const Member* find(ir::Value value) const;
};

struct Plan {
  ir::Graph graph;  // its only composites are attention and exact GELU, and each output is a root of its own
  ir::ValueMap<int> uses;  // a view counts as all of its own users
  ir::ValueMap<bool> is_root;
  std::vector<Group> groups;  // in launch order

  // Whether kernels find `value` in memory, unless it is a member of their own.
  bool in_memory(ir::Value value) const;
};

// A constant of one element, which kernels hold as a literal.
bool is_literal(const ir::Node& node);

// Roughly the vector instructions that one of `node`'s elements takes, unless it is a contraction.
int element_cost(const ir::Node& node);

// The node under any views of `value` that are not roots, and the index there.
std::pair<ir::Value, Index> resolve_views(const Plan& plan, ir::Value value, Index index);

// Whether `member` may be stored over `source`: the kernel has read each element before it would overwrite
// it.
bool may_overwrite(const Plan& plan, const Group& group, const Member& member, ir::Value source);

// The node that a kernel is named after.
ir::Value main_node(const Plan& plan, const Group& group);

// Each kernel's nodes, inputs and outputs.
std::string to_string(const Plan& plan);

}  // namespace sinter::fusion
