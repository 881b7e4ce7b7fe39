#include "sinter/modules/zoo/models/settings.hpp"

#include <map>
#include <ranges>

#include <fmt/ranges.h>

#include "sinter/graph/ops.hpp"

namespace sinter::zoo {

Activation read_activation(const Config& config, std::string_view key, const std::string& fallback) {
  const Activation tanh_gelu = [](const GraphTensor& x) { return gelu(x, {.approximate = true}); };
  const Activation silu = [](const GraphTensor& x) { return swish(x); };
  const std::map<std::string, Activation> known = {
      {"gelu", [](const GraphTensor& x) { return gelu(x); }},
      {"gelu_fast", tanh_gelu},
      {"gelu_new", tanh_gelu},
      {"gelu_pytorch_tanh", tanh_gelu},
      {"relu", [](const GraphTensor& x) { return relu(x); }},
      {"silu", silu},
      {"swish", silu},
  };
  const auto found = known.find(config.text(key, fallback));
  if (found == known.end())
    config.refuse(key, fmt::format("Sinter has only {}", fmt::join(std::views::keys(known), ", ")));
  return found->second;
}

std::int64_t read_heads(const Config& config, std::string_view key, std::int64_t fallback,
                        std::int64_t whole) {
  const std::int64_t heads = config.size(key, fallback);
  if (whole % heads != 0) config.reject(key, fmt::format("a divisor of {}", whole));
  return heads;
}

double read_positive(const Config& config, std::string_view key, std::optional<double> fallback) {
  const double value = config.number(key, fallback);
  if (value <= 0) config.reject(key, "above 0");
  return value;
}

std::int64_t read_label_count(const Config& config) {
  const std::int64_t named = std::ssize(config.section("id2label").keys());
  return config.size("num_labels", named > 0 ? named : 2);
}

}  // namespace sinter::zoo
