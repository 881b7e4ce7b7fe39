#include <doctest/doctest.h>

#include "sinter/graph/ops.hpp"

using namespace sinter;

TEST_CASE("a graph computes only when it is executed") {
  Graph cx;
  const GraphTensor x = cx.input("x", {cx.dim("batch"), 3});
  const GraphTensor y = sum(relu(x * 2 - 3), -1).retrieve("y");
  CHECK_THROWS_AS(y.value(), Error);
  x.set({{1, 2, 3}});
  cx.execute();
  CHECK(y.data() == std::vector<float>{4});
}
