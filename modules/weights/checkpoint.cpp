#include "sinter/modules/weights/checkpoint.hpp"

#include <cmath>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/graph/types/state_store.hpp"

namespace sinter::checkpoint {
namespace {

// It rises only when a reader of the version before would misunderstand a file.
constexpr std::string_view version_key = "sinter.checkpoint_version";
constexpr std::string_view version = "1";

// One tensor of a StateDict, with all the keys that it stands under.
struct Member {
  GraphTensor tensor;
  std::string slot;  // its name in the State
  std::vector<std::string> keys;
  std::optional<Tensor> value;

  StateStore* store() const { return &StateStore::of(GraphState::of(tensor).state); }
};

std::vector<Member> members_of(const StateDict& state, const std::string& prefix) {
  std::vector<Member> members;
  std::map<std::pair<StateStore*, std::string>, std::size_t> positions;
  std::set<std::string_view> names;
  for (const auto& [name, tensor] : state) {
    const ir::Node& node = GraphState::of(tensor).graph[GraphState::cell_of(tensor).source];
    if (!node.is_state()) {
      fail(ErrorCode::invalid_argument, "checkpoint: {} is not from Graph::state or Graph::parameter",
           quote(name));
    }
    if (!names.insert(name).second)
      fail(ErrorCode::invalid_argument, "checkpoint: the key {} is used twice", quote(name));
    Member member{tensor, node.name};
    const auto [position, added] = positions.try_emplace({member.store(), member.slot}, members.size());
    if (added) members.push_back(std::move(member));
    members[position->second].keys.push_back(prefix + name);
  }
  return members;
}

// Each State is read or set in one go, so that no run on another thread comes between two of its tensors.
std::map<StateStore*, std::vector<Member*>> by_store(std::vector<Member>& members) {
  std::map<StateStore*, std::vector<Member*>> groups;
  for (Member& member : members) groups[member.store()].push_back(&member);
  return groups;
}

void read_values(std::vector<Member>& members) {
  for (const auto& [store, group] : by_store(members)) {
    const StateStore::Lock lock(*store, false);
    for (Member* member : group) member->value = store->find(member->slot).host();
  }
}

void set_values(std::vector<Member>& members) {
  std::erase_if(members, [](const Member& member) { return !member.value; });
  for (const auto& [store, group] : by_store(members)) {
    NamedTensors values;
    for (const Member* member : group) values.emplace(member->slot, *member->value);
    GraphState::of(group.front()->tensor).state.set(values);
  }
  for (const Member& member : members)
    GraphState::of(member.tensor).graph.set_initial(GraphState::cell_of(member.tensor).source, *member.value);
}

bool overflows(const Tensor& stored, const Tensor& converted) {
  if (stored.dtype() == converted.dtype() || size_of(converted.dtype()) > size_of(stored.dtype()))
    return false;
  for (std::int64_t i = 0; i < stored.size(); ++i) {
    if (std::isinf(converted.as_double(i)) && !std::isinf(stored.as_double(i))) return true;
  }
  return false;
}

// Finds the members' values in a file, and notes all that does not fit.
class Matcher {
 public:
  explicit Matcher(const safetensors::Reader& file) : file_(file) {}

  void find_value(Member& member) {
    std::vector<std::string> sources = member.keys;
    std::erase_if(sources, [&](const std::string& key) { return !file_.contains(key); });
    if (sources.empty()) sources = tied_in_file(member.keys);
    if (sources.empty()) missing.insert(missing.end(), member.keys.begin(), member.keys.end());
    for (const std::string& source : sources) {
      used.insert(source);
      const std::optional<Tensor> value = read(source, member.tensor.type());
      if (value && member.value && *value != *member.value) {
        misfits.push_back(
            fmt::format("{} differs from {}, with which it is tied", quote(source), quote(sources.front())));
      }
      if (!member.value) member.value = value;
    }
  }

  std::set<std::string> used;
  std::vector<std::string> missing;
  std::vector<std::string> misfits;

 private:
  // For each name of a tied tensor that was left out, the metadata gives the name that was kept.
  std::vector<std::string> tied_in_file(const std::vector<std::string>& keys) const {
    std::vector<std::string> kept;
    for (const std::string& key : keys) {
      const auto found = file_.metadata().find(key);
      if (found != file_.metadata().end() && file_.contains(found->second)) kept.push_back(found->second);
    }
    return kept;
  }

  std::optional<Tensor> read(const std::string& key, const TensorType& wanted) {
    const TensorType type = file_.type(key);
    const bool converts = type.dtype == wanted.dtype || (is_float(type.dtype) && is_float(wanted.dtype));
    if (!converts || type.shape != wanted.shape) {
      misfits.push_back(fmt::format("{} is {}, but must be {}", quote(key), type, wanted));
      return std::nullopt;
    }
    const Tensor stored = file_.get(key);
    Tensor value = stored.cast(wanted.dtype);
    if (overflows(stored, value))
      misfits.push_back(fmt::format("{} holds a number too large for {}", quote(key), wanted.dtype));
    return value;
  }

  const safetensors::Reader& file_;
};

std::string line_listing(std::string_view heading, std::vector<std::string> keys) {
  for (std::string& key : keys) key = quote(key);
  return keys.empty() ? "" : fmt::format("\n  {}: {}", heading, fmt::join(keys, ", "));
}

}  // namespace

StateDict join(const std::vector<std::pair<std::string, StateDict>>& parts) {
  StateDict joined;
  for (const auto& [part, state] : parts) {
    for (const auto& [name, tensor] : state)
      joined.emplace_back(part.empty() ? name : fmt::format("{}.{}", part, name), tensor);
  }
  return joined;
}

void save(const std::filesystem::path& path, const StateDict& state,
          const safetensors::SaveOptions& options) {
  std::vector<Member> members = members_of(state, "");
  read_values(members);
  safetensors::SaveOptions complete = options;
  complete.metadata[std::string(version_key)] = version;
  complete.metadata.emplace("format", "pt");  // Hugging Face's mark for PyTorch's names and layouts
  NamedTensors tensors;
  for (const Member& member : members) {
    tensors.emplace(member.keys.front(), *member.value);
    for (const std::string& key : std::span(member.keys).subspan(1))
      complete.metadata.emplace(key, member.keys.front());
  }
  safetensors::save(path, tensors, complete);
}

Loaded load(const std::filesystem::path& path, const StateDict& state, const LoadOptions& options) {
  const std::string prefix = options.part.empty() ? "" : options.part + '.';
  std::vector<Member> members = members_of(state, prefix);
  const safetensors::Reader file(path);
  if (const auto found = file.metadata().find(version_key);
      found != file.metadata().end() && found->second != version) {
    fail(ErrorCode::unsupported, "{} is a checkpoint of version {}, and this Sinter reads version {}",
         path.string(), quote(found->second), version);
  }

  Matcher matcher(file);
  for (Member& member : members) matcher.find_value(member);
  Loaded loaded{matcher.missing, file.names(), file.metadata()};
  std::erase_if(loaded.unexpected, [&](const std::string& key) {
    return !key.starts_with(prefix) || matcher.used.contains(key);
  });

  std::string problems =
      line_listing("missing", loaded.missing) + line_listing("unexpected", loaded.unexpected);
  if (!matcher.misfits.empty() || (options.strict && !problems.empty())) {
    for (const std::string& misfit : matcher.misfits) problems += fmt::format("\n  {}", misfit);
    fail(ErrorCode::invalid_file, "{} does not fit, so nothing was loaded:{}", path.string(), problems);
  }
  set_values(members);
  return loaded;
}

}  // namespace sinter::checkpoint
