// The property test: any graph gives what the numerics admit, under every schedule.
//
// SINTER_FIRST_SEED and SINTER_SEED_COUNT choose the graphs. With SINTER_TAKE_TURNS=1 each runs in one way
// only.
#include <charconv>
#include <cstdlib>
#include <random>

#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tests/compiled/agreement.hpp"
#include "sinter/tests/support/shrink.hpp"

namespace sinter::test {
namespace {

// With no code to generate, many more graphs fit in the time.
constexpr std::uint64_t uncompiled_seeds = 1500;

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets the environment
  if (value == nullptr) return otherwise;
  const std::string_view text = value;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) {
    fail(ErrorCode::invalid_argument, "{} must be a whole number, not '{}'", name, text);
  }
  return number;
}

bool takes_turns() { return setting("SINTER_TAKE_TURNS", 0) != 0; }

Comparison compare_runs(const ir::Graph& graph, const Runs& runs, std::span<const Way> ways) {
  return compare_ways(graph, trials_of(graph, runs), ways);
}

// The faults and text of a small part that fails in the first way that the whole does.
std::string shrunk_report(const RandomGraph& failed, std::span<const Way> ways) {
  while (ways.size() > 1 && compare_runs(failed.graph, failed.runs, ways.first(1)).agrees())
    ways = ways.subspan(1);
  const RandomGraph small = shrink(failed, [&](const ir::Graph& part, const std::vector<Tensor>& inputs) {
    return !compare_runs(part, {inputs}, ways.first(1)).agrees();
  });
  return compare_runs(small.graph, small.runs, ways).faults + text::print(small.graph, {.elide = true});
}

// A graph with gradients is larger, so it gets fewer instruction sets, and one way without backward fusion.
std::vector<Way> ways_for(const ir::Graph& graph, std::uint64_t seed) {
  std::vector<Way> ways = each_target_and_one_more(seed);
  if (!gradient::has_requests(graph)) return ways;
  const std::vector<Target> targets = all_targets();
  const Way unfused{.target = targets[(seed / 2 + 1) % targets.size()], .backward_fusion = false};
  return {Way{targets[seed / 2 % targets.size()]}, seed % 4 == 0 ? ways.back() : unfused};
}

// Three graphs in four run as users would run them, and the fourth without passes or with its values built
// in.
Way way_in_turn(std::uint64_t seed) {
  std::mt19937_64 turn(~seed);  // unrelated to the draws that made the graph
  const std::vector<Target> targets = all_targets();
  if (turn() % 4 == 0) return each_target_and_one_more(turn()).back();
  return {.target = targets[turn() % targets.size()], .backward_fusion = turn() % 4 != 0};
}

// Returns the share of elements that were skipped.
double check_seed(std::uint64_t seed, const RandomGraph& random, std::span<const Way> ways) {
  const Comparison result = compare_runs(random.graph, random.runs, ways);
  CHECK_MESSAGE(result.agrees(),
                fmt::format("SINTER_FIRST_SEED={} SINTER_SEED_COUNT=1 SINTER_TAKE_TURNS={:d}\n{}", seed,
                            takes_turns(), shrunk_report(random, ways)));
  return result.skipped_share();
}

TEST_CASE("generated code agrees with the reference evaluator on random graphs") {
  const std::uint64_t first = setting("SINTER_FIRST_SEED", 0);
  const std::uint64_t count = setting("SINTER_SEED_COUNT", 180);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    // The report of a crash names the subcase.
    SUBCASE(fmt::format("seed {}", seed).c_str()) {
      const RandomGraph random = random_graph(seed);
      check_seed(seed, random, takes_turns() ? std::vector{way_in_turn(seed)} : ways_for(random.graph, seed));
    }
  }
}

TEST_CASE("the passes keep the values of random graphs") {
  const std::uint64_t first = setting("SINTER_FIRST_SEED", 0);
  const std::uint64_t count = setting("SINTER_SEED_COUNT", uncompiled_seeds);
  double skipped = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const RandomGraph random = random_graph(seed);
    const bool unfused = gradient::has_requests(random.graph) && seed % 2 == 0;
    skipped +=
        check_seed(seed, random, std::array{Way{}, Way{.constants = !unfused, .backward_fusion = !unfused}});
  }
  // One graph may be skipped almost whole, so a few seeds say nothing of the rest.
  CHECK(skipped <= 2 + 0.05 * static_cast<double>(count));
}

TEST_CASE("a failure shrinks to the nodes that cause it") {
  const auto sums_an_exp = [](const ir::Graph& graph, const std::vector<Tensor>&) {
    return std::ranges::any_of(graph.values(), [&](ir::Value value) {
      return graph[value].is(ir::Reduction::sum) && graph[graph[value].input(0)].is(ir::Function::exp);
    });
  };
  int failures = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const RandomGraph random = random_graph(seed);
    if (gradient::has_requests(random.graph) || !sums_an_exp(random.graph, {})) continue;
    ++failures;
    const RandomGraph small = shrink(random, sums_an_exp);
    CHECK(sums_an_exp(small.graph, {}));
    CHECK_MESSAGE(small.graph.size() - small.graph.inputs().size() == 2, text::print(small.graph));
  }
  CHECK(failures > 5);
}

TEST_CASE("random graphs meet each rule of backward fusion") {
  std::set<std::string> met;
  const PassOptions options{.after_pass = [&](const PassReport& report, const ir::Graph&) {
    for (const auto& [rule, count] : report.rewrites) met.insert(rule);
  }};
  for (std::uint64_t seed = 0; seed < uncompiled_seeds; ++seed) {
    const ir::Graph graph = random_graph(seed).graph;
    if (gradient::has_requests(graph)) passes::optimize(graph, options);
  }
  const std::vector<passes::PassInfo> list = passes::list_passes();
  const auto pass = std::ranges::find(list, "backward-fusion", &passes::PassInfo::name);
  REQUIRE((pass != list.end() && !pass->rules.empty()));
  for (const std::string& rule : pass->rules) CHECK_MESSAGE(met.contains(rule), rule);
}

}  // namespace
}  // namespace sinter::test
