// Printing tensors. The expected texts are NumPy 2.4's.
#include <cmath>
#include <numeric>

#include <doctest/doctest.h>

#include "sinter/graph/formatters.hpp"
#include "sinter/graph/ops.hpp"

namespace sinter {
namespace {

std::string text(DType dtype, Extents extents, const std::vector<double>& values) {
  return to_string(Tensor::of<double>(std::move(extents), values).cast(dtype));
}

// Of 0, 1, 2, ...
std::string counting(DType dtype, const Extents& extents) {
  std::vector<double> values(element_count(extents));
  std::iota(values.begin(), values.end(), 0);
  return text(dtype, extents, values);
}

TEST_CASE("numbers line up, with the digits that their dtype needs") {
  CHECK(text(DType::f32, {3}, {1, 2, 3}) == "[1. 2. 3.]");
  CHECK(text(DType::f32, {2, 2}, {0.1, -20, 3.25, -0.0}) ==
        "[[  0.1  -20.  ]\n"
        " [  3.25  -0.  ]]");
  CHECK(text(DType::f32, {2}, {0.33333333, 100.66667}) == "[  0.33333334 100.66667   ]");
  CHECK(text(DType::f16, {2}, {0.1, 3.1415927}) == "[0.1  3.14]");
  CHECK(text(DType::f32, {4}, {1.5, NAN, HUGE_VAL, -HUGE_VAL}) == "[ 1.5  nan  inf -inf]");
  CHECK(text(DType::f32, {1}, {NAN}) == "[nan]");
  CHECK(text(DType::i8, {3}, {-128, 0, 5}) == "[-128    0    5]");
  CHECK(text(DType::boolean, {2}, {1, 0}) == "[ True False]");
  CHECK(text(DType::boolean, {1}, {1}) == "[ True]");
  CHECK(text(DType::f64, {2}, {1.0 / 3, 0.5}) == "[0.33333333 0.5       ]");
  CHECK(to_string(Tensor::of<std::uint64_t>({2}, {1, ~0ULL})) ==
        "[                   1 18446744073709551615]");
}

TEST_CASE("floats that are large, small or far apart take exponents") {
  CHECK(text(DType::f32, {2}, {1, 1000}) == "[   1. 1000.]");
  CHECK(text(DType::f32, {3}, {0, 1, 1001}) == "[0.000e+00 1.000e+00 1.001e+03]");
  CHECK(text(DType::f32, {1}, {0.0001}) == "[0.0001]");
  CHECK(text(DType::f32, {2}, {-1.5e-05, NAN}) == "[-1.5e-05      nan]");
  CHECK(text(DType::f32, {1}, {1000000}) == "[1.e+06]");
  CHECK(text(DType::f64, {1}, {1000000}) == "[1000000.]");
  CHECK(text(DType::f64, {2}, {1e-300, 2.5}) == "[1.0e-300 2.5e+000]");
}

TEST_CASE("a scalar has no brackets, and an empty tensor has nothing else") {
  CHECK(text(DType::f32, {}, {2}) == "2.0");
  CHECK(text(DType::f32, {}, {0.1}) == "0.1");
  CHECK(text(DType::f32, {}, {1.5e-07}) == "1.5e-07");
  CHECK(text(DType::f64, {}, {1e+16}) == "1e+16");
  CHECK(text(DType::f32, {}, {-HUGE_VAL}) == "-inf");
  CHECK(text(DType::i64, {}, {-7}) == "-7");
  CHECK(text(DType::boolean, {}, {1}) == "True");
  CHECK(text(DType::f32, {2, 0}, {}) == "[]");
}

TEST_CASE("long rows wrap, and large tensors lose their middles") {
  CHECK(counting(DType::i64, {2, 2, 2}) ==
        "[[[0 1]\n"
        "  [2 3]]\n"
        "\n"
        " [[4 5]\n"
        "  [6 7]]]");
  CHECK(counting(DType::f32, {2, 20}) ==
        "[[ 0.  1.  2.  3.  4.  5.  6.  7.  8.  9. 10. 11. 12. 13. 14. 15. 16. 17.\n"
        "  18. 19.]\n"
        " [20. 21. 22. 23. 24. 25. 26. 27. 28. 29. 30. 31. 32. 33. 34. 35. 36. 37.\n"
        "  38. 39.]]");
  CHECK(counting(DType::i64, {1001}) == "[   0    1    2 ...  998  999 1000]");
  CHECK(counting(DType::i64, {7, 150}) ==
        "[[   0    1    2 ...  147  148  149]\n"
        " [ 150  151  152 ...  297  298  299]\n"
        " [ 300  301  302 ...  447  448  449]\n"
        " ...\n"
        " [ 600  601  602 ...  747  748  749]\n"
        " [ 750  751  752 ...  897  898  899]\n"
        " [ 900  901  902 ... 1047 1048 1049]]");
  CHECK(counting(DType::i64, {501, 1, 2}) ==
        "[[[   0    1]]\n"
        "\n"
        " [[   2    3]]\n"
        "\n"
        " [[   4    5]]\n"
        "\n"
        " ...\n"
        "\n"
        " [[ 996  997]]\n"
        "\n"
        " [[ 998  999]]\n"
        "\n"
        " [[1000 1001]]]");
}

TEST_CASE("fmt prints tensors, with a graph's value once there is one") {
  Graph graph;
  const GraphTensor x = graph.input("x", {graph.dim("n")}).set({1, 2});
  const GraphTensor y = (x / 4).named("y").retrieve();
  CHECK(fmt::format("{}", y) == "y: f32[n]");
  graph.execute();
  CHECK(fmt::format("{}", y) == "y: f32[n]\n[0.25 0.5 ]");
  CHECK(fmt::format("{} {}", y.value(), y.dtype()) == "[0.25 0.5 ] f32");
}

}  // namespace
}  // namespace sinter
