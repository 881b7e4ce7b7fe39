// `sinter passes`: the names that --after, --disable-pass and --disable-rule take.
#include "sinter/passes/pipeline.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/options.hpp"

namespace sinter::cli {

Status execute(const PassesCommand& /*command*/) {
  for (const passes::PassInfo& pass : passes::list_passes()) {
    print_line("{}: {}", pass.name, pass.purpose);
    for (const std::string& rule : pass.rules) print_line("  {}", rule);
  }
  return Status::success;
}

}  // namespace sinter::cli
