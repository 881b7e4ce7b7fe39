// The search for the node that makes a NaN or an infinity.
#include "sinter/tests/codegen/suspects.hpp"

namespace sinter::test {
namespace {

std::string search(const std::string& text) {
  const Model model = with_inputs("x = input f32[2,2] pinned=f32[2,2] [1,-4,100,0]\n" + text);
  const std::optional<NonFinite> found = find_non_finite(model.graph, model.inputs);
  return found ? found->message : "none";
}

// The same mask, as models spell it.
constexpr std::array masks = {
    "mask = constant f32[2] [-inf,0]\n",
    "keep = constant f32[2] [0,1]; mask = log keep\n",
    "least = constant f32[2] [-3e38,0]; mask = add least least\n",
};

TEST_CASE("the first node is named, with its origin, its element and its operands") {
  CHECK(search("y = tanh x; return y") == "none");
  CHECK(search("a = abs x; r = sqrt x @from=\"/block/Sqrt\"; s = add a r; y = log s; return y") ==
        "sqrt 'r' (/block/Sqrt) makes NaN in 1 of 4 elements, first at [0,1], from -4. It reaches the output "
        "'y'");
  CHECK(search("d = constant f32[2,1] [1,0]; q = div x d; y = slice q axis=1 size=1; return y") ==
        "div 'q' makes inf in 1 of 4 elements, first at [1,0], from 100 and 0. It reaches the output 'y'");
  CHECK(search("b = mul x 1000; y = cast b to=f16; return y").starts_with("cast 'y' makes inf in 1 of 4"));
}

TEST_CASE("a mask is no fault, and hides none") {
  for (const std::string mask : masks) {
    CAPTURE(mask);
    CHECK(search(mask + "s = add x mask; y = softmax s axis=1; return y") == "none");
    CHECK(search(mask + "s = add x mask; p = softmax s axis=1; q = sub p 0.5; y = sqrt q; return y")
              .starts_with("sqrt 'y' makes NaN in 2 of 4"));
    // It overflows in a tensor that holds the mask's infinities too.
    CHECK(search(mask +
                 "t = permute x [1,0]; s = add t mask; b = mul s 1e37; y = softmax b axis=1; return y") ==
          "mul 'b' makes inf in 1 of 4 elements, first at [0,1], from 100 and 1e+37. It becomes NaN in "
          "softmax 'y'. "
          "It reaches the output 'y'");
    CHECK(search(mask + "masked = add x mask; y = exp x; return masked, y").starts_with("exp 'y' makes inf"));
  }
}

TEST_CASE("a NaN that comes of an infinity names both") {
  CHECK(
      search("mask = constant f32[2,1] [-inf,0]; s = add x mask; y = softmax s axis=1; return y") ==
      "softmax 'y' makes NaN in 2 of 4 elements, first at [0,0], because constant 'mask' holds an infinity. "
      "It reaches the output 'y'");
  CHECK(search("p = abs x; l = log p; y = mul p l; return y") ==
        "log 'l' makes -inf in 1 of 4 elements, first at [1,1], from 0. It becomes NaN in mul 'y'. "
        "It reaches the output 'y'");
}

TEST_CASE("one that reaches an output comes before one that does not") {
  const std::string hidden = "r = sqrt x; positive = less 0 x; safe = where positive r 0\n";
  CHECK(search(hidden + "return safe") ==
        "sqrt 'r' makes NaN in 1 of 4 elements, first at [0,1], from -4. It reaches no output");
  CHECK(search(hidden + "y = div 1 safe; return y").starts_with("div 'y' makes inf in 2 of 4"));
}

TEST_CASE("a weight, the state and a gradient are searched too") {
  CHECK(search("w = constant f32[2,2] [1,2,nan,4]; y = matmul x w; return y") ==
        "constant 'w' holds NaN in 1 of 4 elements, first at [1,0]. It reaches the output 'y'");
  CHECK(search("u = input f32[] pinned=f32[] inf; y = mul x u; return y").starts_with("input 'u' holds inf"));
  CHECK(search("s = state f32[2,2] [0,0,0,0]; e = exp x; update s = e; return s").ends_with("the state 's'"));
  const std::string gradient = search(
      "a = abs x; r = sqrt a @from=\"norm\"; sweep = backward r a; slope = gradient sweep a; return r, "
      "slope");
  CHECK_MESSAGE(gradient.find("(gradient of sqrt (norm)) makes") != std::string::npos, gradient);
}

}  // namespace
}  // namespace sinter::test
