// Graph text on disk: `model.sg`, with its large constants in `model.sg.data`.
#pragma once

#include <filesystem>

#include "sinter/graph/ir/graph.hpp"

namespace sinter::cli {

ir::Graph load_graph_file(const std::filesystem::path& path);
void save_graph_file(const ir::Graph& graph, const std::filesystem::path& path);

}  // namespace sinter::cli
