#include "sinter/modules/nn/layers/convolution.hpp"

#include <cmath>

#include "sinter/graph/types/format.hpp"
#include "sinter/modules/nn/init.hpp"
#include "sinter/modules/nn/layers/checks.hpp"

namespace sinter::nn {
namespace {

std::string kind(std::string_view family, int rank) { return fmt::format("{}{}d", family, rank); }

GraphTensor with_batch(std::string_view family, int rank, const GraphTensor& x,
                       const std::function<GraphTensor(const GraphTensor&)>& op) {
  if (x.rank() == rank + 2) return op(x);
  if (x.rank() == rank + 1) return squeeze(op(unsqueeze(x, 0)), 0);
  reject_input(kind(family, rank), fmt::format("needs {} axes, or {} without a batch", rank + 2, rank + 1),
               x);
}

// The bound of the initial values of a weight with these extents, and of its bias.
double initial_bound(const Extents& weight) {
  return 1 / std::sqrt(element_count(std::span(weight).subspan(1)));
}

Tensor initial_weight(Graph& graph, int rank, std::int64_t in, std::int64_t out, const PerAxis& kernel,
                      const ConvLayerOptions& options, Location location) {
  const std::string layer = kind("Conv", rank);
  checked_size(layer, "the number of groups", options.groups, location);
  for (const std::int64_t channels : {in, out}) {
    if (checked_size(layer, "a number of channels", channels, location) % options.groups != 0)
      reject_setting(layer, fmt::format("{} groups cannot share {} channels", options.groups, channels),
                     location);
  }
  const std::vector<int>& sizes = kernel.values;
  if (sizes.size() != 1 && std::ssize(sizes) != rank)
    reject_setting(layer, fmt::format("the kernel has {} sizes", sizes.size()), location);
  Extents extents{out, in / options.groups};
  for (int axis = 0; axis < rank; ++axis)
    extents.push_back(
        checked_size(layer, "the kernel's size", sizes[sizes.size() == 1 ? 0 : axis], location));
  return init::uniform(graph, extents, initial_bound(extents), checked_dtype(layer, options.dtype, location));
}

}  // namespace

template <int Rank>
Conv<Rank>::Conv(Graph& graph, std::int64_t in, std::int64_t out, const PerAxis& kernel,
                 const ConvLayerOptions& options, Location location)
    : Module(Builtin{kind("Conv", Rank)}),
      weight_(parameter(graph, "weight", initial_weight(graph, Rank, in, out, kernel, options, location),
                        location)),
      options_{{}, options.stride, options.padding, options.dilation, options.groups} {
  if (!options.bias) return;
  const double bound = initial_bound(evaluate(weight_.shape()));
  options_.bias = parameter(graph, "bias", init::uniform(graph, {out}, bound, options.dtype), location);
}

template <int Rank>
GraphTensor Conv<Rank>::forward(const GraphTensor& x) const {
  return with_batch("Conv", Rank, x,
                    [&](const GraphTensor& batch) { return conv(batch, weight_, options_); });
}

template <int Rank>
MaxPool<Rank>::MaxPool(PerAxis size, PoolOptions options)
    : Module(Builtin{kind("MaxPool", Rank)}), size_(std::move(size)), options_(std::move(options)) {}

template <int Rank>
GraphTensor MaxPool<Rank>::forward(const GraphTensor& x) const {
  return with_batch("MaxPool", Rank, x,
                    [&](const GraphTensor& batch) { return max_pool(batch, size_, options_); });
}

template <int Rank>
AvgPool<Rank>::AvgPool(PerAxis size, PoolOptions options)
    : Module(Builtin{kind("AvgPool", Rank)}), size_(std::move(size)), options_(std::move(options)) {}

template <int Rank>
GraphTensor AvgPool<Rank>::forward(const GraphTensor& x) const {
  return with_batch("AvgPool", Rank, x,
                    [&](const GraphTensor& batch) { return avg_pool(batch, size_, options_); });
}

template <int Rank>
AdaptiveAvgPool<Rank>::AdaptiveAvgPool(PerAxis sizes)
    : Module(Builtin{kind("AdaptiveAvgPool", Rank)}), sizes_(std::move(sizes)) {}

template <int Rank>
GraphTensor AdaptiveAvgPool<Rank>::forward(const GraphTensor& x) const {
  return with_batch("AdaptiveAvgPool", Rank, x,
                    [&](const GraphTensor& batch) { return adaptive_avg_pool(batch, sizes_); });
}

template class Conv<1>;
template class Conv<2>;
template class Conv<3>;
template class MaxPool<1>;
template class MaxPool<2>;
template class MaxPool<3>;
template class AvgPool<1>;
template class AvgPool<2>;
template class AvgPool<3>;
template class AdaptiveAvgPool<1>;
template class AdaptiveAvgPool<2>;
template class AdaptiveAvgPool<3>;

}  // namespace sinter::nn
