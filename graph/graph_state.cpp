#include "sinter/graph/graph_state.hpp"

#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/state_store.hpp"

namespace sinter {
namespace {

std::string first_origin(const ir::Node& node) {
  return node.origins.empty() ? describe(node) : node.origins.front();
}

}  // namespace

GraphState& GraphState::of(const Graph& graph) {
  if (!graph.state_) fail(ErrorCode::invalid_argument, "this Graph has been moved from");
  return *graph.state_;
}

TensorCell& GraphState::cell_of(const GraphTensor& tensor) {
  if (!tensor.cell_) fail(ErrorCode::invalid_argument, "this GraphTensor has been moved from");
  return *tensor.cell_;
}

std::string GraphState::place(Location location) const {
  if (!origin.empty()) return origin;
  const std::string_view path = location.file_name();
  return fmt::format("{}:{}{}{}", path.substr(path.find_last_of('/') + 1), location.line(),
                     module_path.empty() ? "" : ", in ", module_path);
}

GraphTensor GraphState::handle(ir::Value value) {
  return GraphTensor(std::make_shared<TensorCell>(
      TensorCell{shared_from_this(), value, value, std::make_shared<TensorFamily>(TensorFamily{value})}));
}

GraphTensor GraphState::view(ir::Value value, const GraphTensor& base) {
  const std::shared_ptr<TensorFamily>& family = cell_of(base).family;
  return GraphTensor(
      std::make_shared<TensorCell>(TensorCell{shared_from_this(), value, value, family, family->version}));
}

ir::Value GraphState::value_of(const GraphTensor& tensor, Location location) const {
  const TensorCell& cell = cell_of(tensor);
  if (cell.state.get() != this) {
    fail(ErrorCode::invalid_argument, "the operands belong to different graphs ({})", place(location));
  }
  if (cell.version != cell.family->version) {
    fail(ErrorCode::version_mismatch,
         "version mismatch: the tensor made at {} is at version {}, but {} was changed in place at {}, to "
         "version {} (used at {})",
         first_origin(graph[cell.source]), cell.version,
         cell.source == cell.family->base ? "a view of it" : "its base", cell.family->changed_at,
         cell.family->version, place(location));
  }
  return cell.value;
}

ir::Value GraphState::operand(const GraphTensor& tensor, Location location) {
  const ir::Value value = value_of(tensor, location);
  const bool detaches = no_grad_depth > 0 && is_float(tensor.dtype());
  return detaches ? builder(location).make(ir::Detach{}, {value}) : value;
}

GraphTensor GraphState::make(ir::Op op, std::span<const GraphTensor> operands, Location location) {
  std::vector<ir::Value> values;
  values.reserve(operands.size());
  for (const GraphTensor& each : operands) values.push_back(operand(each, location));
  const bool aliases = is_view(op) || op.is<ir::Detach>();
  const ir::Value value = builder(location).make(std::move(op), std::move(values));
  return aliases ? view(value, operands.front()) : handle(value);
}

// The output function of SplitMix64.
std::uint64_t scramble_seed(std::uint64_t seed) {
  std::uint64_t bits = seed + 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

std::uint64_t GraphState::take_seed() { return scramble_seed(scramble_seed(seed) + ++seeds_taken); }

GraphTensor GraphState::random_key(Location location) {
  // Odd, so the keys repeat only after 2^64 runs, and unrelated to the spacing of one run's streams.
  constexpr std::uint64_t step = 0xD1342543DE82EF95;
  if (const std::optional<ir::Value> existing = graph.find_input(random_key_name)) return handle(*existing);
  GraphTensor key = as_graph().state(std::string(random_key_name),
                                     Tensor::of<std::uint64_t>({}, {scramble_seed(seed)}), location);
  key.update(Operand(key, location) + step, location);
  return key;
}

GraphState::Snapshot GraphState::snapshot(const std::function<bool(const std::string&)>& folds) const {
  std::set<std::string_view> updated;
  for (const ir::Output& update : graph.outputs(ir::Output::Role::update)) updated.insert(update.name);
  StateStore& store = StateStore::of(state);
  const StateStore::Lock lock(store, false);
  Snapshot result;
  // Only draws that are used take a number, so that an unused one changes no other.
  std::map<std::int64_t, std::int64_t> streams;
  result.graph = transform(graph, [&](ir::Graph& target, ir::Node node) {
    if (auto* bits = node.op.as<ir::RandomBits>(); bits != nullptr && bits->stream != 0)
      bits->stream = streams.try_emplace(bits->stream, std::ssize(streams) + 1).first->second;
    if (!node.is_state()) return target.add(std::move(node));
    StateSlot& slot = store.find(node.name);
    if (folds && !updated.contains(node.name) && !changing_state.contains(node.name) && folds(node.name)) {
      node.op = ir::Constant{slot.host()};
      result.folded.push_back({node.name, slot.stamp()});
    } else {
      node.op = ir::Input{.initial = slot.host()};
    }
    return target.add(std::move(node));
  });
  return result;
}

void reject(ErrorCode code, std::string_view op, std::string_view problem, const GraphTensor& x,
            Location location) {
  fail(code, "{}: {}: {} ({})", op, problem, x.type(), GraphState::of(x).place(location));
}

int resolve_axis(std::string_view op, const GraphTensor& x, int axis, int rank, Location location) {
  if (axis < -rank || axis >= rank)
    reject(ErrorCode::invalid_argument, op, fmt::format("there is no axis {}", axis), x, location);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace sinter
