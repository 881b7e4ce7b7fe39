// An inspection as a folder of files, for `dump` and for SINTER_DUMP.
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "sinter/codegen/generate.hpp"
#include "sinter/codegen/inspect/page/page.hpp"
#include "sinter/codegen/inspect/source.hpp"
#include "sinter/graph/ir/graph.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

namespace fs = std::filesystem;

void check(const std::error_code& error, const fs::path& path) {
  if (error) fail(ErrorCode::io, "cannot write {}: {}", path.string(), error.message());
}

void write_whole(const fs::path& path, std::string_view text) {
  const fs::path partial = fs::path(path) += ".partial";
  std::ofstream file(partial, std::ios::binary);
  file << text;
  file.close();
  std::error_code error;
  if (file) {
    fs::rename(partial, path, error);
  } else {
    error.assign(errno == 0 ? EIO : errno, std::generic_category());
  }
  std::error_code ignored;
  if (error) fs::remove(partial, ignored);
  check(error, path);
}

void write_views(const Inspection& inspection, const fs::path& folder) {
  write_whole(folder / "report.txt", report(inspection));
  write_whole(folder / "changes.txt", show_graph(inspection, {.pass = "all", .changes_only = true}));
  write_whole(folder / "kernels.txt", show_graph(inspection));
  write_whole(folder / "kernels.dot", show_graph(inspection, {.format = GraphView::Format::dot}));
  const std::string json = to_json(inspection);
  write_whole(folder / "inspection.json", json);
  write_whole(folder / "page.html", page::render(json));
}

// Only one caller can make a folder, be the others threads or processes.
fs::path claim_folder(const fs::path& parent) {
  std::error_code error;
  fs::create_directories(parent, error);
  check(error, parent);
  for (std::size_t number = 0;; ++number) {
    fs::path folder = parent / fmt::format("compile-{}", number);
    if (fs::create_directory(folder, error)) return folder;
    if (error != std::errc::file_exists) check(error, folder);
  }
}

}  // namespace

void dump(const Graph& graph, const fs::path& folder, const InspectOptions& options) {
  const Inspection inspection = inspect(graph, options);
  std::error_code error;
  fs::create_directories(folder, error);
  check(error, folder);
  write_views(inspection, folder);
}

// A compile of its own, so that nothing here can change what the service runs.
void inspection::dump_if_asked(const ir::Graph& source, const CompileOptions& options) noexcept {
  const char* const parent = secure_getenv("SINTER_DUMP");
  if (parent == nullptr || *parent == '\0') return;
  try {
    const fs::path folder = claim_folder(parent);
    try {
      InspectOptions request{.compile = options, .name = folder.filename().string()};
      request.compile.target = resolve(options.target);
      request.compile.passes.after_pass = nullptr;
      write_views(inspect_source(source, request), folder);
    } catch (const std::exception& error) {
      write_whole(folder / "error.txt", fmt::format("{}\n", error.what()));
    }
  } catch (...) {
    return;  // there is nowhere left to say so
  }
}

}  // namespace sinter
