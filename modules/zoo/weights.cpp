#include "sinter/modules/zoo/weights.hpp"

#include <algorithm>

#include <fnmatch.h>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/weights/checkpoint.hpp"

namespace sinter::zoo {
namespace {

namespace fs = std::filesystem;

std::string name_of(std::string_view key, std::string_view prefix) {
  if (key.starts_with(prefix)) key.remove_prefix(prefix.size());
  const std::string stem(key.substr(0, key.rfind('.') + 1));
  if (key.ends_with("LayerNorm.gamma")) return stem + "weight";
  if (key.ends_with("LayerNorm.beta")) return stem + "bias";
  return std::string(key);
}

void refuse_pickles(const fs::path& folder) {
  const auto has = [&](const std::string& name) {
    std::error_code ignored;  // opening the file gives the cause
    return fs::exists(folder / name, ignored) || fs::exists(folder / (name + ".index.json"), ignored);
  };
  if (has("model.safetensors") || !has("pytorch_model.bin")) return;
  fail(ErrorCode::unsupported,
       "{} has its weights only as a Python pickle. Write model.safetensors with save_pretrained",
       folder.string());
}

std::string line_listing(std::string_view heading, const std::vector<std::string>& keys) {
  std::string line;
  for (const std::string& key : keys)
    line += (line.empty() ? fmt::format("\n  {}: ", heading) : ", ") + quote(key);
  return line;
}

}  // namespace

Weights::Weights(fs::path folder, const Family& family)
    : folder_(std::move(folder)), prefix_(family.prefix), spare_(family.spare_weights) {
  refuse_pickles(folder_);
  for (const std::string& key : safetensors::Reader(folder_).names()) {
    const auto [other, added] = keys_.try_emplace(name_of(key, prefix_), key);
    if (added) continue;
    fail(ErrorCode::invalid_file, "{} has one weight as both {} and {}", folder_.string(),
         quote(other->second), quote(key));
  }
}

std::set<std::string, std::less<>> Weights::names() const {
  std::set<std::string, std::less<>> names;
  for (const auto& [name, key] : keys_) names.insert(name);
  return names;
}

void Weights::fill(StateDict tensors) const {
  // Batch norm's counter matters only in training, and many files lack it or have it as a float.
  const auto is_counter = [](const std::string& name) { return name.ends_with("num_batches_tracked"); };
  std::erase_if(tensors, [&](const auto& entry) { return is_counter(entry.first); });
  for (auto& [name, tensor] : tensors) {
    if (const auto found = keys_.find(name); found != keys_.end()) name = found->second;
  }
  checkpoint::Loaded loaded = checkpoint::load(folder_, tensors, {.strict = false});
  std::erase_if(loaded.unexpected, [&](const std::string& key) { return is_counter(key) || is_spare(key); });
  const std::string problems =
      line_listing("missing", loaded.missing) + line_listing("unexpected", loaded.unexpected);
  if (!problems.empty())
    fail(ErrorCode::invalid_file, "the weights in {} do not fit its config:{}", folder_.string(), problems);
}

bool Weights::is_spare(const std::string& key) const {
  const std::string name = name_of(key, prefix_);
  return std::ranges::any_of(
      spare_, [&](const std::string& pattern) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
}

}  // namespace sinter::zoo
