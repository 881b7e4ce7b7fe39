// constant-fold, cse, dce and fold-weights.
#include <doctest/doctest.h>

#include "sinter/tests/passes/check_rewrite.hpp"

namespace sinter::test {
namespace {

using passes::constant_fold;
using passes::cse;
using passes::fold_weights;

TEST_CASE("a transposed and cast weight is folded") {
  check_rewrite(
      constant_fold,
      "x = input f32[n,3]; w = constant f16[2,3] [1,2,3,4,5,6]; t = permute w [1,0]; c = cast t to=f32;"
      "y = matmul x c; return y",
      "x = input f32[n,3]; w = constant f32[3,2] [1,4,2,5,3,6]; y = matmul x w; return y");
}

TEST_CASE("a tied embedding is looked up in the transpose that the matmul takes") {
  const std::string inputs = "x = input f32[n,3]; b = input bool[2,n]; i = cast b to=i64; ";
  check_rewrite(constant_fold,
                inputs +
                    "w = constant f32[2,3] [1,2,3,4,5,6]; e = gather w i; t = permute w [1,0]; y = matmul x "
                    "t; return e, y",
                inputs +
                    "t = constant f32[3,2] [1,4,2,5,3,6]; g = gather t i axis=1; e = permute g [1,2,0]; y = "
                    "matmul x t; return e, y");
}

TEST_CASE("folding sees through a small iota or broadcast, and expands no large one") {
  check_rewrite(constant_fold, "i = iota length=3; y = mul i 2; return y",
                "y = constant i64[3] [0,2,4]; return y");
  check_rewrite(constant_fold, "c = constant f32[2] [1,2]; b = broadcast c [3,2]; y = sum b [0]; return y",
                "y = constant f32[1,2] [3,6]; return y");
  check_unchanged(constant_fold, "c = constant f32[] 1; y = broadcast c [3]; i = iota length=3; return y, i");
  check_unchanged(constant_fold, "i = iota length=100000; y = mul i 2; return y",
                  "fold-constants: it would expand a large broadcast or iota");
  check_rewrite(constant_fold,
                "x = input f32[n]; c = constant f32[] 3; b = broadcast c [n,5000]; y = mul b 2; return y",
                "x = input f32[n]; c = constant f32[] 6; y = broadcast c [n,5000]; return y");
}

TEST_CASE("an outer product is not expanded") {
  std::string values = "0";
  for (int i = 1; i < 100; ++i) values += "," + std::to_string(i);
  check_unchanged(constant_fold,
                  "a = constant f32[100,1] [" + values + "]; b = constant f32[100] [" + values +
                      "]; y = add a b; return y",
                  "fold-constants: the result outgrows its operands");
}

TEST_CASE("what fails, or depends on a symbol, is left to the run") {
  const std::string data = "dim n 0..1; x = input f32[n]; d = constant f32[2] [1,2]; ";
  check_unchanged(constant_fold, data + "i = constant i64[] 2; y = gather d i; return y",
                  "fold-constants: its evaluation fails");
  check_unchanged(constant_fold, data + "y = slice d start=n size=1; z = dim_value of=n; return y, z");
}

TEST_CASE("equal nodes merge, in either order of commutative operands") {
  const std::string inputs = "a = input f32[4]; b = input f32[4]; ";
  check_rewrite(cse, inputs + "p = add a b; q = add b a; r = mul p 2; s = mul 2 q; y = sub r s; return y, s",
                inputs + "p = add a b; r = mul p 2; y = sub r r; return y, r");
  check_unchanged(cse, inputs + "p = sub a b; q = sub b a; return p, q");
  check_unchanged(cse, inputs + "p = add a 0; q = add a -0; return p, q");
  check_unchanged(cse, inputs + "p = slice a size=2; q = slice a start=1 size=2; return p, q");
  check_unchanged(cse, "a = constant i32[] 0; b = constant f32[] 0; return a, b");
}

TEST_CASE("dce keeps unused inputs, and the requirements of dead nodes") {
  check_rewrite(passes::dce, "a = input f32[n]; b = input f32[m]; s = add a b; y = neg a; return y",
                "a = input f32[n]; b = input f32[m]; require n == m; y = neg a; return y");
}

const std::string linear = "x = input f32[n,2]; w = constant f32[2,2] [1,2,3,4]; p = matmul x w; ";
const std::string biased = linear + "b = constant f32[2] [10,20]; a = add b p; ";

TEST_CASE("a scale goes into the weight and the bias") {
  check_rewrite(fold_weights, linear + "y = div p 4; return y",
                "x = input f32[n,2]; w = constant f32[2,2] [0.25,0.5,0.75,1]; y = matmul x w; return y");
  check_rewrite(fold_weights, biased + "s = constant f32[1,2] [2,-1]; y = mul s a; return y",
                "x = input f32[n,2]; w = constant f32[2,2] [2,-2,6,-4]; p = matmul x w;"
                "b = constant f32[2] [20,-20]; y = add p b; return y");
  check_rewrite(fold_weights,
                linear + "a = add p 1; s = constant f32[2] [2,3]; m = mul a s; y = add m 5; return y",
                "x = input f32[n,2]; w = constant f32[2,2] [2,6,6,12]; p = matmul x w;"
                "b = constant f32[2] [7,8]; y = add p b; return y");
}

TEST_CASE("a batch norm goes into a convolution's weight and bias") {
  const std::string image = "x = input f32[n,5,2];";
  const std::string conv = "c = conv x w strides=[2] dilations=[1] before=[1] after=[1] groups=2;";
  const std::string start = image + "w = constant f32[2,1,2] [1,2,3,4];" + conv;
  check_rewrite(fold_weights,
                start +
                    "b = constant f32[2] [-1,-2]; a = sub c b; s = constant f32[1,1,2] [2,-1]; m = mul a s;"
                    "t = constant f32[2] [10,20]; y = add m t; return y",
                image + "w = constant f32[2,1,2] [2,-2,6,-4];" + conv +
                    "b = constant f32[2] [12,18]; y = add c b; return y");
  check_unchanged(fold_weights, start + "s = constant f32[3,1] [2,3,4]; y = mul c s; return y");
}

TEST_CASE("a scale stays where folding it would change the result") {
  for (const char* factor : {"0", "inf", "nan"}) {
    check_unchanged(fold_weights, linear + "y = mul p " + factor + "; return y",
                    "fold-scale: a factor is zero or not finite");
  }
  const std::string range = "fold-scale: a product would overflow or go subnormal";
  check_unchanged(fold_weights, linear + "y = mul p 1e38; return y", range);
  check_unchanged(fold_weights, linear + "y = div p 1e38; return y", range);
  check_unchanged(fold_weights, biased + "y = mul a 5e37; return y", range);
  check_unchanged(fold_weights, linear + "y = mul p 2; return y, p",
                  "fold-scale: the unscaled result has another use");
  check_unchanged(fold_weights, linear + "m = mul p 2; y = matmul m w; return y",
                  "fold-scale: the weight is shared");
  check_unchanged(fold_weights,
                  "x = input f16[n,1]; w = constant f16[1,2] [1,2]; p = matmul x w; y = mul p 3; return y",
                  "fold-scale: a 16-bit weight would lose precision");
  check_unchanged(fold_weights, linear + "y = div 2 p; return y");
  check_unchanged(fold_weights, linear + "rows = constant f32[2,1] [2,3]; y = mul p rows; return y");
}

TEST_CASE("consecutive biases merge") {
  check_rewrite(fold_weights, biased + "c = constant f32[2] [1,2]; y = sub a c; return y",
                linear + "b = constant f32[2] [9,18]; y = add p b; return y");
  check_unchanged(fold_weights, biased + "y = sub 1 a; return y");
  check_unchanged(fold_weights, biased + "y = add a 1; return y, a");
  check_unchanged(fold_weights, linear + "a = add p 3e38; y = add a 3e38; return y",
                  "merge-biases: the sum is not finite");
}

const std::string siblings = linear + "v = constant f32[2,1] [5,6]; q = matmul x v; ";

TEST_CASE("sibling matmuls become one, with one bias before the slices") {
  const std::string users = "y = reshape a [2*n]; z = reshape q [n]; return y, z";
  const std::string merged = "x = input f32[n,2]; w = constant f32[2,3] [1,2,5,3,4,6]; p = matmul x w; ";
  check_rewrite(fold_weights, biased + "v = constant f32[2,1] [5,6]; q = matmul x v; " + users,
                merged + "b = constant f32[3] [10,20,-0]; m = add p b; a = slice m axis=1 size=2;" +
                    "q = slice m axis=1 start=2 size=1;" + users);
  check_rewrite(fold_weights, siblings + "y = reshape p [2*n]; z = reshape q [n]; return y, z",
                merged + "a = slice p axis=1 size=2; q = slice p axis=1 start=2 size=1;" + users);
}

TEST_CASE("siblings with an epilogue of their own stay apart") {
  check_unchanged(fold_weights, siblings + "gate = sigmoid q; y = mul p gate; return y");
  check_unchanged(fold_weights, siblings + "gate = sigmoid q; y = reshape p [2*n]; return y, gate");
  check_unchanged(fold_weights, siblings + "return p, q");
}

}  // namespace
}  // namespace sinter::test
