#include "sinter/graph/types/dim_ranges.hpp"

#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/tests/graph/expect.hpp"

using namespace sinter;

TEST_CASE("narrowed bounds hold every value, and are exact where the symbols are known") {
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
  const std::vector<Interval> ranges{{0, 0}, {0, 3}, {2, 2}, {1, 9}, {5, 7}, {8, 8}};
  std::int64_t faults = 0;
  for (const Dim& dim : {a * b - a, (a - 5) / 3, a / b, (a - 6) / b, a % b, (a - 6) % b, a / (b - 4),
                         a % (b - 4), ceil_div(a + b, 4) * 4, min(a, b + 1) - max(a - b, 2)}) {
    for (const Interval x : ranges) {
      for (const Interval y : ranges) {
        const Interval bounds = bounds_within(dim, [&](const Dim::Atom& s) { return s.name == "a" ? x : y; });
        if (x.low == x.high && y.low == y.high && bounds.low != bounds.high) ++faults;
        for (std::int64_t i = x.low; i <= x.high; ++i) {
          for (std::int64_t j = y.low; j <= y.high; ++j) {
            const std::int64_t value = dim.evaluate({{"a", i}, {"b", j}});
            if (value < bounds.low || value > bounds.high) ++faults;
          }
        }
      }
    }
    CAPTURE(dim);
    CHECK(faults == 0);
  }
}

TEST_CASE("each of many found sizes is limited by the one before") {
  Signature signature;
  Dim last = Dim::symbol("n");
  for (int i = 0; i < 20; ++i) {
    const Dim symbol = Dim::symbol(std::string(i + 1, 'c'));
    signature.found_sizes.push_back({symbol, last + 1});
    last = symbol;
  }
  const Bindings bindings{{"n", 100}};
  CHECK(SizeLimits(signature, bindings).of(last / 2) == 60);
}
