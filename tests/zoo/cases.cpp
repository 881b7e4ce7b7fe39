#include "sinter/tests/zoo/cases.hpp"

#include <cmath>

#include "sinter/graph/ir/graph.hpp"
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/modules/weights/safetensors.hpp"
#include "sinter/tests/support/skip.hpp"

namespace sinter::test {
namespace {

Tensor formula(const std::string& name, const Extents& extents) {
  std::int64_t seed = 0;
  for (std::int64_t place = 0; place < std::ssize(name); ++place) seed += (place + 1) * name[place];
  const bool is_scale = extents.size() == 1 && (name.ends_with("weight") || name.ends_with("running_var"));
  Tensor tensor(DType::f32, extents);
  std::int64_t i = 0;
  for (float& value : tensor.mutable_data()) {
    value = static_cast<float>((7 * i * i + seed / 97 * i + seed) % 97 - 48 + (is_scale ? 128 : 0)) / 128;
    ++i;
  }
  return tensor;
}

}  // namespace

zoo::Config tiny_cases() { return zoo::Config("tests/zoo/tiny_expected.json"); }

NamedTensors formula_weights(const zoo::Config& record) {
  const zoo::Config shapes = record.section("weights");
  NamedTensors weights;
  for (const std::string& key : shapes.keys()) weights.emplace(key, formula(key, shapes.integers(key)));
  return weights;
}

void write_model(const std::filesystem::path& folder, const zoo::Config& record) {
  std::filesystem::create_directories(folder);
  write_file(folder / "config.json", record.text("config"));
  safetensors::save(folder / "model.safetensors", formula_weights(record));
}

zoo::Config published_case(const std::string& name) {
  return zoo::Config("tests/zoo/published_expected.json").section(name);
}

std::filesystem::path published_folder(const std::string& name) {
  std::filesystem::path folder = ".cache/models/" + name;
  if (!std::filesystem::exists(folder / "model.safetensors"))
    skip_suite("there is no model at " + folder.string() + "; `tools/fetch-model " + name + "` downloads it");
  return folder;
}

NamedTensors inputs_of(const zoo::Config& record) {
  NamedTensors inputs;
  for (const std::string& name : record.section("inputs").keys()) {
    const zoo::Config input = record.section("inputs").section(name);
    const Extents shape = input.integers("shape");
    inputs.emplace(name,
                   input.has("values") ? Tensor::of(shape, input.integers("values")) : formula(name, shape));
  }
  return inputs;
}

NamedTensors execute(Graph& graph, const NamedTensors& inputs) {
  for (const auto& [name, value] : inputs) graph.find(name).set(value);
  graph.execute();
  NamedTensors outputs;
  for (const Port& output : graph.ir().signature().outputs)
    outputs.emplace(output.name, graph.find(output.name).value());
  return outputs;
}

double relative_error(const Tensor& actual, const zoo::Config& expected) {
  REQUIRE(actual.extents() == expected.integers("shape"));
  const std::vector<double> values = expected.numbers("values");
  const std::int64_t step = expected.size("step");
  double largest = 0;
  for (std::int64_t i = 0; i < actual.size(); i += step) {
    const double error = std::abs(actual.as_double(i) - values.at(i / step));
    if (std::isnan(error) || error > largest) largest = error;
  }
  return largest / expected.number("largest");
}

void check_outputs(Graph& graph, const zoo::Config& record, double tolerance) {
  const NamedTensors outputs = execute(graph, inputs_of(record));
  const zoo::Config expected = record.section("outputs");
  REQUIRE(outputs.size() == expected.keys().size());
  for (const std::string& name : expected.keys()) {
    CAPTURE(name);
    CHECK(relative_error(outputs.at(name), expected.section(name)) <= tolerance);
  }
}

}  // namespace sinter::test
