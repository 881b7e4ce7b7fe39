// Binds a decoder's past inputs and present outputs to a cache, as LoadOptions::cache asks.
#pragma once

#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/onnx/proto.hpp"

namespace sinter::onnx {

// Before the import: gives every past input the cache's length and batch, in all the `shapes` of `inputs`
// that share those sizes.
void fit_shapes_to_cache(const proto::Graph& model, const std::vector<proto::ValueInfo>& inputs,
                         const CacheOptions& options, std::vector<std::optional<Shape>>& shapes);

// After it: the same graph with state for each past and present, and an append for the concat between them.
Graph bind_cache(const ir::Graph& decoder, const CacheOptions& options);

}  // namespace sinter::onnx
