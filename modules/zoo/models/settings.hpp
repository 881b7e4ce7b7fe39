// Settings that several families read in the same way.
#pragma once

#include "sinter/graph/graph.hpp"
#include "sinter/modules/zoo/config.hpp"

namespace sinter::zoo {

using Activation = GraphTensor (*)(const GraphTensor&);

// By the name that `transformers` gives it.
Activation read_activation(const Config& config, std::string_view key, const std::string& fallback);
// A number of heads, which must divide `whole`.
std::int64_t read_heads(const Config& config, std::string_view key, std::int64_t fallback,
                        std::int64_t whole);
double read_positive(const Config& config, std::string_view key, std::optional<double> fallback = {});
// How many classes a classifier tells apart.
std::int64_t read_label_count(const Config& config);

}  // namespace sinter::zoo
