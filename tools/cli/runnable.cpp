#include "sinter/tools/cli/runnable.hpp"

#include <charconv>
#include <cstdlib>

#include "sinter/codegen/artifact/stored_graph.hpp"
#include "sinter/codegen/cache.hpp"
#include "sinter/runtime/artifact/file.hpp"
#include "sinter/runtime/artifact/load.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/model.hpp"

namespace sinter::cli {
namespace {

bool changes_graph(const ModelOptions& model) {
  return !model.dims.empty() || !model.extra_outputs.empty() || !model.gradients.empty();
}

CacheOptions cache_options(LogLevel least) {
  CacheOptions cache{.log = [least](LogLevel level, std::string_view message) {
    if (level >= least) notice("{}", message);
  }};
  const char* const limit = secure_getenv("SINTER_CACHE_MB");
  if (limit == nullptr || *limit == '\0') return cache;
  const std::string_view text = limit;
  std::uint32_t megabytes = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  if (error != std::errc() || stop != text.data() + text.size())
    throw UsageError(fmt::format("SINTER_CACHE_MB takes a whole number of megabytes, not '{}'", text));
  cache.max_bytes = std::uint64_t{megabytes} * 1'000'000;
  return cache;
}

}  // namespace

Runnable::Runnable(const ModelOptions& model, const NamedTensors& inputs, BackendOptions backend)
    : name_(model.path.string()), backend_(std::move(backend)) {
  if (is_artifact(model.path) && !backend_.reference) {
    artifact::Contents contents = artifact::read_contents(model.path);
    const artifact::Variant& first = contents.variants.front();
    Target& target = backend_.compile.target;
    const bool other_target = backend_.names_target && target.cuda_options().has_value() != first.is_cuda();
    if (first.is_cuda() && !other_target) {
      CudaOptions cuda = target.cuda_options().value_or(CudaOptions());
      cuda.tf32 |= first.tf32;
      target = Target::cuda(cuda);
    }
    if (!other_target && !backend_.changes_code && !changes_graph(model)) {
      graph_ = Graph(artifact::restore_outline(contents, name_));
      stored_ = std::move(contents);
      return;
    }
    notice("the options call for other code than {} holds, so its graph is compiled again", name_);
  }
  graph_ = load_model(model, inputs);
}

Executable Runnable::executable(LogLevel least) {
  if (stored_) return artifact::instantiate(*stored_, name_);
  if (!backend_.use_cache) return compile(std::move(graph_), backend_.compile);
  return compile(std::move(graph_), backend_.compile, cache_options(least));
}

std::vector<Tensor> Runnable::run(std::span<const Tensor> inputs) {
  if (backend_.reference) return run_once(std::move(graph_), inputs, backend_);
  return executable().make_context(backend_.context).run(inputs);
}

}  // namespace sinter::cli
