// The layout pass.
#include <doctest/doctest.h>

#include "sinter/tests/passes/check_rewrite.hpp"

namespace sinter::test {
namespace {

const std::string image =
    "x = input f32[2,4,5,3]; w = input f32[1,1,3,6]; s = input f32[6,1,1];"
    "c = conv x w strides=[1,1] dilations=[1,1] before=[0,0] after=[0,0] groups=1;";
const std::string channels_first = image + "p = permute c [0,3,1,2];";

TEST_CASE("a convolution's permute sinks through elementwise ops, slices and reductions") {
  check_rewrite_on_finite_values(
      passes::layout,
      channels_first + "a = mul p s; b = slice a axis=1 start=1 size=4 step=1; m = max b [1,3]; return m",
      image +
          "r = reshape s [1,6,1,1]; t = permute r [0,2,3,1]; a = mul c t;"
          "b = slice a axis=3 start=1 size=4 step=1; m = max b [2,3]; p = permute m [0,3,1,2]; return "
          "p");
}

TEST_CASE("pixels that become tokens stay channels-last") {
  check_rewrite_on_finite_values(
      passes::layout, channels_first + "f = reshape p [2,6,20]; t = permute f [0,2,1]; e = exp t; return e",
      image + "f = reshape c [2,20,6]; e = exp f; return e");
  check_unchanged(passes::layout, channels_first + "f = reshape p [2,3,40]; return f");
}

TEST_CASE("layout keeps the order that an argmax counts in, and other permutes") {
  check_unchanged(passes::layout, channels_first + "m = argmax p [1,2]; return m");
  check_unchanged(passes::layout, "x = input f32[2,4,5,3]; p = permute x [0,3,1,2]; e = exp p; return e");
}

}  // namespace
}  // namespace sinter::test
