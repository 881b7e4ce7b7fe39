// A random graph grows by moves, each of which applies a few ops to a tensor that it has so far.
#pragma once

#include "sinter/graph/gradient.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/tests/support/graphs/random_graph.hpp"
#include "sinter/tests/support/graphs/random_leaves.hpp"

namespace sinter::test {

class Grower {
 public:
  explicit Grower(std::uint64_t seed) : random_(seed), leaves_(graph_, random_) {}

  RandomGraph grow();

 private:
  using Move = GraphTensor (Grower::*)(const GraphTensor& x);
  using Gradients = std::vector<std::pair<GraphTensor, GraphTensor>>;  // each after its tensor
  static const std::vector<Move> all_moves;
  static const std::vector<Move> chains;

  // random_graph.cpp
  GraphTensor inner(const GraphTensor& x);
  GraphTensor objective();
  Gradients differentiate();
  void update(const GraphTensor& state, const Gradients& gradients);

  // moves.cpp
  GraphTensor as_float(const GraphTensor& x);
  GraphTensor as_number(const GraphTensor& x);
  static GraphTensor with_rank(GraphTensor x, int least);
  static GraphTensor spelled_softmax(const GraphTensor& x, int axis);
  Shape shrunk(Shape shape);
  GraphTensor partner(const GraphTensor& x);
  std::vector<GraphTensor> with_partner(const GraphTensor& x);
  GraphTensor matrix(Shape shape, DType dtype);
  GraphTensor elementwise(const GraphTensor& x);
  GraphTensor arithmetic(const GraphTensor& operand);
  GraphTensor choose(const GraphTensor& x);
  GraphTensor convert(const GraphTensor& x);
  GraphTensor count(const GraphTensor& operand);
  GraphTensor regroup(const GraphTensor& x);
  GraphTensor shuffle(const GraphTensor& x);
  GraphTensor stretch(const GraphTensor& x);
  GraphTensor cut(const GraphTensor& x);
  GraphTensor views(const GraphTensor& operand);
  GraphTensor join(const GraphTensor& operand);
  GraphTensor look_up(const GraphTensor& operand);
  GraphTensor reduce(const GraphTensor& operand);
  GraphTensor multiply(const GraphTensor& operand);
  GraphTensor normalize(const GraphTensor& operand);
  GraphTensor activate(const GraphTensor& operand);
  GraphTensor attend(const GraphTensor& operand);

  // line_moves.cpp
  GraphTensor surround(const GraphTensor& x);
  GraphTensor slide(const GraphTensor& x);
  GraphTensor pool(const GraphTensor& operand);
  GraphTensor convolve(const GraphTensor& operand);
  GraphTensor scan(const GraphTensor& operand);
  GraphTensor order(const GraphTensor& operand);
  GraphTensor place(const GraphTensor& operand);
  GraphTensor draw(const GraphTensor& operand);

  // chains.cpp
  GraphTensor undo(const GraphTensor& operand);
  GraphTensor classify(const GraphTensor& operand);
  GraphTensor decide(const GraphTensor& operand);
  GraphTensor dense(const GraphTensor& operand);
  GraphTensor respond(const GraphTensor& operand);

  // near_misses.cpp
  GraphTensor squarish(const GraphTensor& operand);
  GraphTensor miss_softmax(const GraphTensor& operand);
  GraphTensor miss_norm(const GraphTensor& operand);
  GraphTensor miss_gelu(const GraphTensor& operand);
  GraphTensor adjust_scores(const GraphTensor& scores);
  GraphTensor miss_attention(const GraphTensor& operand);
  GraphTensor multiply_narrow(const GraphTensor& operand);

  Random random_;
  Graph graph_;
  RandomLeaves leaves_;
  std::vector<GraphTensor> pool_;
  std::vector<GraphTensor> inner_;  // the links of chains, which a fused gradient would skip
};

}  // namespace sinter::test
