// The cases that tools/zoo_reference.py records from `transformers`, and their folders.
#pragma once

#include "sinter/modules/zoo/zoo.hpp"
#include "sinter/tests/modules/fixtures.hpp"

namespace sinter::test {

zoo::Config tiny_cases();
// A tiny case's weights, under the keys that `transformers` saves them by.
NamedTensors formula_weights(const zoo::Config& record);
// Writes a tiny case's config.json and weights.
void write_model(const std::filesystem::path& folder, const zoo::Config& record);

// By their names in tools/fetch-model.
zoo::Config published_case(const std::string& name);
// Skips the suite where the model has not been downloaded.
std::filesystem::path published_folder(const std::string& name);

NamedTensors inputs_of(const zoo::Config& record);
// Of the graph's outputs, by name.
NamedTensors execute(Graph& graph, const NamedTensors& inputs);
// The largest error at the recorded elements, as a share of the expected tensor's largest magnitude.
double relative_error(const Tensor& actual, const zoo::Config& expected);
// The graph has the recorded outputs and no others, each within `tolerance` by that measure.
void check_outputs(Graph& graph, const zoo::Config& record, double tolerance);

}  // namespace sinter::test
