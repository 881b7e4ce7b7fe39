// Random expressions, built both as Dims and as plain integers. Index arithmetic rests on their agreement.
#include <random>

#include <doctest/doctest.h>

#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"

using namespace sinter;

namespace {

constexpr int point_count = 24;
// Keeps every product of two values inside 64 bits.
constexpr std::int64_t largest_value = 1'000'000;

// An expression, with its true value at each sample point. There is none where a divisor is 0.
struct Sample {
  Dim dim;
  std::string spelling;
  std::array<std::optional<std::int64_t>, point_count> values;
};

std::int64_t floored_quotient(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
}

// '<' and '>' stand for min and max.
std::optional<std::int64_t> calculate(char op, std::int64_t a, std::int64_t b) {
  if (b == 0 && (op == '/' || op == '%')) return std::nullopt;
  switch (op) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return floored_quotient(a, b);
    case '%': return a - b * floored_quotient(a, b);
    case '<': return std::min(a, b);
    default: return std::max(a, b);
  }
}

Dim calculate(char op, const Dim& a, const Dim& b) {
  switch (op) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    case '%': return a % b;
    case '<': return min(a, b);
    default: return max(a, b);
  }
}

Sample combine(char op, const Sample& a, const Sample& b) {
  Sample result{calculate(op, a.dim, b.dim),
                op == '<' || op == '>'
                    ? fmt::format("{}({},{})", op == '<' ? "min" : "max", a.spelling, b.spelling)
                    : fmt::format("({}{}{})", a.spelling, op, b.spelling)};
  for (int p = 0; p < point_count; ++p) {
    if (a.values[p] && b.values[p]) result.values[p] = calculate(op, *a.values[p], *b.values[p]);
    if (result.values[p] && std::abs(*result.values[p]) > largest_value) result.values[p].reset();
  }
  return result;
}

Sample number(std::int64_t value) {
  Sample sample{value, std::to_string(value)};
  sample.values.fill(value);
  return sample;
}

// Symbols with each kind of bounds, counters over them, and points that give them all values.
class World {
 public:
  World(unsigned seed, bool with_counters) : random_(seed) {
    add_symbol("a", {});
    add_symbol("b", {1, Interval::unbounded});
    add_symbol("c", {0, 5});
    add_symbol("d", {2, 9});
    if (!with_counters) return;
    add_counter("i", leaves_[1]);
    add_counter("j", number(between(2, 8)));
    add_counter("k", combine('*', leaves_[1], leaves_[3]));
    add_counter("l", combine('-', leaves_[1], leaves_[4]));
  }

  const Bindings& point(int p) const { return points_[p]; }
  const Sample& symbol() { return leaves_[between(0, std::ssize(leaves_) - 1)]; }

  Sample expression(int depth) {
    if (depth == 0 || between(0, 7) == 0) return between(0, 2) == 0 ? number(between(-6, 12)) : symbol();
    const Sample left = expression(depth - 1);
    const Sample right = expression(static_cast<int>(between(0, depth - 1)));
    return combine("++-**//%%<>"[between(0, 10)], left, right);
  }

  // (g*x + s) over g*d, which the division rules look for and plain chance seldom builds.
  Sample shared_factor_division() {
    const Sample g = expression(static_cast<int>(between(0, 1)));
    const Sample multiple = combine('*', g, expression(1));
    const Sample offset = between(0, 1) == 0 ? symbol() : combine('%', expression(1), g);
    const Sample divisor = combine('*', g, expression(static_cast<int>(between(0, 1))));
    return combine("/%"[between(0, 1)], combine('+', multiple, offset), divisor);
  }

  // An index split by a divisor and joined again, as a pair of reshapes leaves it.
  Sample split_and_joined() {
    const Sample x = expression(2);
    const Sample d = expression(1);
    const Sample joined = combine('+', combine('*', combine('/', x, d), d), combine('%', x, d));
    const Sample scaled = combine('*', joined, expression(0));
    return combine('+', scaled, expression(1));
  }

  Sample any() {
    const std::int64_t kind = between(0, 4);
    if (kind == 0) return shared_factor_division();
    return kind == 1 ? split_and_joined() : expression(static_cast<int>(kind));
  }

 private:
  // Not a standard distribution, whose values differ between standard libraries.
  std::int64_t between(std::int64_t low, std::int64_t high) { return low + random_() % (high - low + 1); }

  // Favours the ends, where a bound that is off by one shows.
  void assign(int p, std::int64_t low, std::int64_t high) {
    const std::int64_t value = std::clamp(between(low - 2, high + 2), low, high);
    leaves_.back().values[p] = value;
    points_[p].set(leaves_.back().spelling, value);
  }

  void add_symbol(const std::string& name, Interval bounds) {
    leaves_.push_back({Dim::symbol(name, bounds), name});
    for (int p = 0; p < point_count; ++p) assign(p, bounds.low, std::min<std::int64_t>(bounds.high, 13));
  }

  void add_counter(const std::string& name, Sample extent) {
    leaves_.push_back({counter(name, extent.dim), name});
    for (int p = 0; p < point_count; ++p) assign(p, 0, *extent.values[p] - 1);
  }

  std::mt19937 random_;
  std::vector<Sample> leaves_;
  std::array<Bindings, point_count> points_;
};

// Calls `check` with many expressions in each of many worlds.
void for_many(bool with_counters, const std::function<void(World&, const Sample&)>& check) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    World world(seed, with_counters);
    for (int i = 0; i < 60; ++i) check(world, world.any());
  }
}

void require_values(const World& world, const Sample& sample, const Dim& dim) {
  for (int p = 0; p < point_count; ++p) {
    if (!sample.values[p] || dim.evaluate(world.point(p)) == *sample.values[p]) continue;
    FAIL(fmt::format("{} is {}, but its form {} gives {}", sample.spelling, *sample.values[p], dim,
                     dim.evaluate(world.point(p))));
  }
}

// Returns whether `low <= high` was proved.
bool require_sound_proof(const Sample& low, const Sample& high) {
  if (!provably_at_most(low.dim, high.dim)) return false;
  for (int p = 0; p < point_count; ++p) {
    if (!low.values[p] || !high.values[p] || *low.values[p] <= *high.values[p]) continue;
    FAIL(fmt::format("{} <= {} was proved, but {} > {}", low.spelling, high.spelling, *low.values[p],
                     *high.values[p]));
  }
  return true;
}

Dim parse_dim(const std::string& spelling) {
  const ir::Graph graph = text::parse(
      "dim b 1..; dim c 0..5; dim d 2..9; x = input f32[a,b,c,d]\n"
      "y = dim_value of=" +
      spelling + "; return y");
  return graph[graph.outputs()[0].value].as<ir::DimValue>()->dim;
}

}  // namespace

TEST_CASE("a simplified Dim has the value of the expression that it came from") {
  for_many(true, [](World& world, const Sample& sample) { require_values(world, sample, sample.dim); });
}

TEST_CASE("a Dim's values lie within its bounds") {
  for_many(true, [](World&, const Sample& sample) {
    const Interval bounds = sample.dim.bounds();
    for (const std::optional<std::int64_t>& value : sample.values) {
      if (!value || (bounds.low <= *value && *value <= bounds.high)) continue;
      FAIL(fmt::format("{} is {}, outside {}..{}", sample.spelling, *value, bounds.low, bounds.high));
    }
  });
}

TEST_CASE("what provably_at_most proves is true") {
  int proofs = 0;
  for_many(true, [&](World& world, const Sample& sample) {
    const Sample other = world.expression(1);
    for (const int slack : {-1, 0, 1}) {
      const Sample shifted = combine('+', other, number(slack));
      proofs += require_sound_proof(sample, shifted) + require_sound_proof(shifted, sample);
    }
  });
  CHECK(proofs > 1000);  // a prover that proves nothing would pass the rest
}

TEST_CASE("merging remainders keeps the value") {
  int merged = 0;
  for_many(true, [&](World& world, const Sample& sample) {
    const Dim dim = merge_remainders(sample.dim);
    merged += dim != sample.dim;
    require_values(world, sample, dim);
  });
  CHECK(merged > 300);
}

TEST_CASE("substituting a symbol's own value keeps the value") {
  for_many(true, [](World& world, const Sample& sample) {
    const Sample& symbol = world.symbol();
    for (int p = 0; p < 4; ++p) {
      const Dim dim = sample.dim.substitute([&](std::string_view name) {
        return name == symbol.spelling ? std::optional<Dim>(*symbol.values[p]) : std::nullopt;
      });
      if (mentions(dim, symbol.spelling)) FAIL(to_string(dim), " still mentions ", symbol.spelling);
      Sample at_point{sample.dim, sample.spelling};
      at_point.values[p] = sample.values[p];
      require_values(world, at_point, dim);
    }
  });
}

TEST_CASE("a stride is the change for one step of its symbol") {
  for_many(true, [](World& world, const Sample& sample) {
    const std::string& name = world.symbol().spelling;
    const std::optional<Dim> stride = stride_of(sample.dim, name);
    if (!stride) return;
    Bindings next = world.point(0);
    next.set(name, *next.find(name) + 1);
    REQUIRE(sample.dim.evaluate(next) - sample.dim.evaluate(world.point(0)) == stride->evaluate(next));
  });
}

TEST_CASE("a printed Dim parses back to the same form") {
  for_many(false, [](World&, const Sample& sample) {
    const Dim parsed = parse_dim(to_string(sample.dim));
    if (parsed != sample.dim || parsed.hash() != sample.dim.hash()) {
      FAIL(fmt::format("{} prints as {}, which parses as {}", sample.spelling, sample.dim, parsed));
    }
  });
}
