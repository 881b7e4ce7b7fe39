#include "sinter/codegen/inspect/listing.hpp"

#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"

namespace sinter {
namespace {

// A comment line that says which steps launch the kernel.
std::string heading(const Program& program, std::size_t number, Listing kind) {
  const auto first = std::ranges::find(program.steps, number, &Step::kernel);
  return fmt::format("{} kernel {}: {}, from {}; launches: {}\n", kind == Listing::llvm ? ';' : '#', number,
                     first->name, quote(first->origin),
                     std::ranges::count(program.steps, number, &Step::kernel));
}

}  // namespace

std::string listing(const Graph& graph, Listing kind, const CompileOptions& options) {
  verify(graph.ir());
  const fusion::Plan plan = fusion::fuse(passes::optimize(graph.ir(), options.passes), options.passes);
  if (kind == Listing::fusion) return to_string(plan);

  const cpu::Machine machine = cpu::describe_machine(options.target.isa());
  const LoweredProgram lowered = cpu::lower(plan, machine);
  std::string text;
  for (std::size_t number = 0; number < lowered.kernels.size(); ++number) {
    const kernel::Kernel& kernel = lowered.kernels[number];
    text += (number == 0 ? "" : "\n") + heading(lowered.program, number, kind);
    if (kind == Listing::kernels) text += to_string(kernel);
    if (kind == Listing::llvm) text += cpu::llvm_listing(kernel, number, machine);
    if (kind == Listing::assembly) text += cpu::assembly_listing(kernel, number, machine);
  }
  return text;
}

}  // namespace sinter
