#include "sinter/tests/support/ways.hpp"

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tests/support/guarded_buffer.hpp"

namespace sinter::test {
namespace {

ir::Graph with_inputs_built_in(const ir::Graph& graph, std::span<const Tensor> inputs) {
  const Bindings bindings = reference::bind_inputs(graph, inputs);
  ir::SymbolBounds sizes;
  for (const Dim& symbol : graph.signature().symbols()) {
    sizes.emplace(*symbol.symbol_name(), Interval{symbol.evaluate(bindings), symbol.evaluate(bindings)});
  }
  auto next = inputs.begin();
  return ir::transform(ir::specialize(graph, sizes), [&](ir::Graph& target, ir::Node node) {
    if (node.is<ir::Input>()) node.op = ir::Constant{*next++};
    return target.add(std::move(node));
  });
}

PassOptions pass_options(const Way& way) {
  PassOptions options{.verify = true};
  if (way.passes) return options;
  for (const passes::PassInfo& pass : passes::list_passes()) options.disabled_passes.insert(pass.name);
  return options;
}

std::string types_of(std::span<const Tensor> tensors) {
  std::vector<TensorType> types(tensors.size());
  std::ranges::transform(tensors, types.begin(), &Tensor::type);
  return fmt::format("{}", fmt::join(types, ", "));
}

}  // namespace

std::string to_string(const Way& way) {
  return fmt::format("{}, passes {}, values as {}, {} thread(s)",
                     way.target ? to_string(way.target->isa()) : "reference", way.passes ? "on" : "off",
                     way.constants ? "constants" : "inputs", way.threads);
}

std::vector<Way> each_target() {
  std::vector<Way> ways = {Way{}};
  for (const Isa isa : all_isas) ways.push_back({Target::cpu(isa)});
  return ways;
}

std::vector<Way> all_ways() {
  std::vector<Way> ways;
  for (const bool constants : {false, true}) {
    for (const bool passes : {true, false}) {
      for (const Way& way : each_target()) ways.push_back({way.target, passes, constants});
    }
  }
  return ways;
}

std::vector<Way> each_target_and_one_more(std::size_t turn) {
  std::vector<Way> rest = all_ways();
  std::erase_if(rest, [](const Way& way) { return !way.target || (way.passes && !way.constants); });
  std::vector<Way> ways = each_target();
  ways.push_back(rest[turn % rest.size()]);
  return ways;
}

Runner::Runner(ir::Graph graph, const Way& way) : way_(way), source_(std::move(graph)) {
  if (!way_.constants) prepare(source_);
}

void Runner::prepare(ir::Graph graph) {
  if (way_.target) {
    executable_ = compile(Graph(std::move(graph)), {*way_.target, pass_options(way_)});
    context_ = executable_->make_context({.threads = way_.threads});
  } else {
    prepared_ = passes::optimize(std::move(graph), pass_options(way_));
  }
}

std::vector<Tensor> Runner::run(std::span<const Tensor> inputs) {
  if (way_.constants) prepare(with_inputs_built_in(source_, std::exchange(inputs, {})));
  return way_.target ? run_guarded(inputs) : reference::evaluate(prepared_, inputs);
}

std::vector<Tensor> Runner::run_guarded(std::span<const Tensor> inputs) {
  std::deque<GuardedBuffer> buffers;
  std::vector<TensorView> input_views;
  std::vector<Extents> input_shapes;
  for (const Tensor& input : inputs) {
    const std::span<std::byte> bytes = buffers.emplace_back(input.bytes().size()).bytes();
    std::ranges::copy(input.bytes(), bytes.begin());
    input_views.push_back({input.dtype(), input.extents(), bytes.data()});
    input_shapes.push_back(input.extents());
  }
  const std::vector<Extents> output_shapes = executable_->output_shapes(input_shapes);
  std::vector<MutableTensorView> output_views;
  for (const Extents& shape : output_shapes) {
    const DType dtype = executable_->signature().outputs[output_views.size()].type.dtype;
    output_views.push_back(
        {dtype, shape, buffers.emplace_back(element_count(shape) * size_of(dtype)).bytes().data()});
  }

  context_->run(input_views, output_views);

  if (std::ranges::any_of(buffers, &GuardedBuffer::underrun)) {
    fail(ErrorCode::internal, "the run wrote before the start of a buffer");
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (Tensor(input_views[i]) != inputs[i]) fail(ErrorCode::internal, "the run changed input {}", i);
  }
  std::vector<Tensor> outputs;
  outputs.reserve(output_views.size());
  for (const MutableTensorView& view : output_views) {
    outputs.emplace_back(TensorView{view.dtype, view.extents, view.data});
  }
  return outputs;
}

std::vector<Trial> trials_of(const ir::Graph& graph, std::span<const std::vector<Tensor>> runs) {
  std::vector<Trial> trials;
  trials.reserve(runs.size());
  for (const std::vector<Tensor>& inputs : runs) trials.push_back({inputs, Expectation(graph, inputs)});
  return trials;
}

Comparison compare_ways(const ir::Graph& graph, std::span<const Trial> trials, std::span<const Way> ways) {
  Comparison total;
  for (const Way& way : ways) {
    try {
      Runner runner(graph, way);
      for (const Trial& trial : trials) {
        const Comparison one = trial.expected.compare(runner.run(trial.inputs));
        if (!one.agrees())
          total.faults += fmt::format("{}, on {}:\n", to_string(way), types_of(trial.inputs));
        total += one;
        if (!one.agrees()) break;
      }
    } catch (const Error& error) {
      total.faults += fmt::format("{}: {}\n", to_string(way), error.what());
    }
  }
  return total;
}

}  // namespace sinter::test
