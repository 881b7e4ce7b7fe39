// The statements of graph text.
#include <unordered_map>

#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/text/field_reader.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/graph/types/suggest.hpp"

namespace sinter::text {
namespace {

using ir::Value;

// Leaves passes room to number new nodes.
constexpr std::int64_t max_id = std::int64_t{1} << 62;

// A node, or else the place of a number, whose dtype is not known until its neighbours are.
using Operand = std::variant<Value, Scanner>;

// Whether the op has a bare attribute that, like an operand, starts with a word.
bool takes_bare_type(const ir::Attributes& attributes) {
  return std::ranges::any_of(attributes, [](const ir::Attribute& attribute) {
    return attribute.key.empty() && (std::holds_alternative<TensorType*>(attribute.field) ||
                                     std::holds_alternative<Tensor*>(attribute.field));
  });
}

std::string list_keys(const ir::Attributes& attributes) {
  std::vector<std::string_view> keys;
  for (const ir::Attribute& attribute : attributes) {
    if (!attribute.key.empty()) keys.push_back(attribute.key);
  }
  return keys.empty() ? "" : fmt::format(". It has: {}", fmt::join(keys, ", "));
}

template <typename Table>
std::vector<std::string> sorted_keys(const Table& table) {
  std::vector<std::string> keys;
  keys.reserve(table.size());
  for (const auto& entry : table) keys.emplace_back(entry.first);
  std::ranges::sort(keys);
  return keys;
}

// The UTF-8 of U+0300 to U+033F starts with this byte.
bool has_combining_accent(const std::string& name) { return name.find('\xCC') != std::string::npos; }

// A problem, and after it a hint that starts with a space, if there is one.
std::string with_hint(const std::string& problem, const std::string& hint) {
  return hint.empty() ? problem : problem + '.' + hint;
}

std::string describe_undefined(const std::string& name, const std::vector<std::string>& defined) {
  const bool is_ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
  const bool may_be_respelled =
      has_combining_accent(name) || (!is_ascii && std::ranges::any_of(defined, has_combining_accent));
  return with_hint(quote(name) + " is not defined before here",
                   may_be_respelled ? " Names are compared byte by byte, and this text has combining accents"
                                    : did_you_mean(name, defined));
}

class Parser {
 public:
  Parser(std::string_view text, const ParseOptions& options)
      : options_(options), scanner_(text, options.source_name), fields_(scanner_, options.resolver) {
    for (const ir::Op& op : ir::all_ops()) ops_.emplace(ir::name_of(op), op);
  }

  ir::Graph parse() && {
    skip_empty_statements();
    if (accept_keyword("sinter")) parse_version();
    while (!accept_keyword("return")) parse_statement();
    parse_outputs();
    if (!scanner_.at_end()) scanner_.fail_expecting("nothing after the return statement");
    fields_.check_symbols(all_symbols(graph_.signature()));
    scanner_.citing(0, [&] { ir::verify(graph_); });
    return std::move(graph_);
  }

 private:
  // No word is reserved: `dim = ...` defines a node.
  bool accept_keyword(std::string_view word) { return !scanner_.at_key() && scanner_.accept_word(word); }

  void skip_empty_statements() {
    while (scanner_.accept("\n") || scanner_.accept(";")) {
    }
  }

  void end_statement() {
    if (!scanner_.at_statement_end()) scanner_.fail_expecting("the end of the statement");
    skip_empty_statements();
  }

  void parse_version() {
    const std::size_t position = scanner_.position();
    const auto version = fields_.read<std::int64_t>();
    if (version < 1) scanner_.fail_at(position, "format versions start at 1");
    if (version > format_version) {
      scanner_.fail_at(position,
                       fmt::format("this text has format version {}, but this Sinter reads up to version {}. "
                                   "Use a newer Sinter",
                                   version, format_version),
                       ErrorCode::unsupported);
    }
    end_statement();
  }

  void parse_statement() {
    if (scanner_.at_end()) scanner_.fail_expecting("a return statement");
    if (accept_keyword("dim")) {
      fields_.read_symbol_declaration();
    } else if (accept_keyword("require")) {
      parse_requirement();
    } else if (accept_keyword("effect")) {
      graph_.add_output("", parse_reference(), ir::Output::Role::effect);
    } else if (accept_keyword("update")) {
      parse_update();
    } else {
      parse_node();
    }
    end_statement();
  }

  void parse_requirement() {
    Requirement requirement{.left = fields_.read<Dim>()};
    if (scanner_.accept("<=")) {
      requirement.relation = Requirement::Relation::at_most;
    } else if (!scanner_.accept("==")) {
      scanner_.fail_expecting("'==' or '<='");
    }
    fields_.read(requirement.right);
    requirement.reason = scanner_.at("\"") ? scanner_.name("a reason") : "a requirement of the graph fails";
    graph_.require(std::move(requirement));
  }

  void parse_update() {
    const std::size_t position = scanner_.position();
    const std::string name = scanner_.name("a state's name");
    scanner_.expect("=");
    const Value value = parse_reference();
    const std::size_t count = graph_.outputs().size();
    scanner_.citing(position, [&] { graph_.add_output(name, value, ir::Output::Role::update); });
    if (graph_.outputs().size() == count) scanner_.fail_at(position, quote(name) + " is updated twice");
  }

  void parse_outputs() {
    if (!scanner_.at_statement_end()) {
      parse_output();
      while (scanner_.accept(",")) parse_output();
    }
    end_statement();
  }

  void parse_output() {
    std::optional<std::string> name;
    if (scanner_.at_key()) {
      name = scanner_.name("a name");
      scanner_.expect("=");
    }
    const Value value = parse_reference();
    graph_.add_output(name.value_or(graph_[value].name), value);
  }

  void parse_node() {
    const std::size_t start = scanner_.position();
    ir::Node node;
    if (scanner_.accept("%")) {
      node.id = parse_id();
    } else {
      node.name = scanner_.name("a statement");
      if (node.name.empty()) scanner_.fail_at(start, "a name cannot be empty");
      if (by_name_.contains(node.name)) scanner_.fail_at(start, quote(node.name) + " is already defined");
    }
    const std::string label = node.name;
    scanner_.expect("=");

    const std::size_t op_position = scanner_.position();
    node.op = parse_op();
    const ir::Attributes attributes = ir::attributes_of(node.op);
    node.operands = parse_operands(takes_bare_type(attributes));
    parse_attributes(ir::name_of(node.op), attributes);
    while (scanner_.accept("@")) parse_annotation(node, !label.empty());

    if (by_id_.contains(node.id)) scanner_.fail_at(start, fmt::format("the id {} is already taken", node.id));
    const Value value = scanner_.citing(op_position, [&] { return add(std::move(node)); });
    if (!label.empty()) by_name_[label] = value;
  }

  Value add(ir::Node node) {
    const Value value = graph_.add(std::move(node));
    by_id_[graph_[value].id] = value;
    return value;
  }

  std::int64_t parse_id() {
    const std::size_t position = scanner_.position();
    const auto id = fields_.read<std::int64_t>();
    if (id < 0 || id > max_id) scanner_.fail_at(position, fmt::format("an id must lie in 0..{}", max_id));
    return id;
  }

  ir::Op parse_op() {
    const std::size_t position = scanner_.position();
    const std::string name = scanner_.name("an op");
    const auto found = ops_.find(name);
    if (found == ops_.end())
      scanner_.fail_at(position,
                       with_hint("there is no op " + quote(name), did_you_mean(name, sorted_keys(ops_))));
    return found->second;
  }

  Value parse_reference() {
    const std::size_t position = scanner_.position();
    if (scanner_.accept("%")) {
      const std::int64_t id = parse_id();
      if (!by_id_.contains(id)) scanner_.fail_at(position, fmt::format("%{} is not defined before here", id));
      return by_id_[id];
    }
    const std::string name = scanner_.name("a node");
    if (!by_name_.contains(name)) scanner_.fail_at(position, describe_undefined(name, sorted_keys(by_name_)));
    return by_name_[name];
  }

  bool at_number() const {
    for (const char* word : {"inf", "nan", "true", "false"}) {
      if (Scanner(scanner_).accept_word(word)) return !by_name_.contains(word);
    }
    return scanner_.at_digit() || scanner_.at("-") || scanner_.at(".");
  }

  bool at_type() const {
    Scanner ahead = scanner_;
    ahead.name("a dtype");
    return ahead.at("[");
  }

  std::vector<Value> parse_operands(bool type_follows) {
    std::vector<Operand> operands;
    while (!scanner_.at_key()) {
      if (at_number()) {
        operands.emplace_back(scanner_);
        scanner_.number_word("a number");
      } else if (scanner_.at("%") || (scanner_.at_name() && !(type_follows && at_type()))) {
        operands.emplace_back(parse_reference());
      } else {
        break;
      }
    }
    // The last node, so that `where c x 0` takes the dtype of `x`.
    std::optional<DType> dtype;
    for (const Operand& operand : operands) {
      if (const Value* value = std::get_if<Value>(&operand)) dtype = graph_.type(*value).dtype;
    }
    std::vector<Value> values;
    values.reserve(operands.size());
    for (Operand& operand : operands) {
      Scanner* number = std::get_if<Scanner>(&operand);
      values.push_back(number == nullptr ? std::get<Value>(operand) : add_scalar(*number, dtype));
    }
    return values;
  }

  Value add_scalar(Scanner& number, std::optional<DType> dtype) {
    if (!dtype) number.fail_at(number.position(), "a number needs a tensor operand to take its dtype from");
    return add({.op = ir::Constant{FieldReader(number, options_.resolver).read_scalar(*dtype)}});
  }

  void parse_attributes(std::string_view op, const ir::Attributes& attributes) {
    std::vector<bool> given(attributes.size());
    while (!scanner_.at_statement_end() && !scanner_.at("@")) {
      const std::size_t position = scanner_.position();
      std::string key;
      if (scanner_.at_key()) {
        key = scanner_.name("a key");
        scanner_.expect("=");
      }
      std::size_t index = 0;
      while (index < attributes.size() && (attributes[index].key != key || given[index])) ++index;
      if (index == attributes.size()) {
        if (key.empty()) scanner_.fail_expecting(fmt::format("key=value or the end of the {} statement", op));
        const bool known = std::ranges::find(attributes, key, &ir::Attribute::key) != attributes.end();
        scanner_.fail_at(
            position, known ? quote(key) + " is given twice"
                            : fmt::format("{} has no attribute {}{}", op, quote(key), list_keys(attributes)));
      }
      given[index] = true;
      std::visit([&](auto* field) { fields_.read(*field); }, attributes[index].field);
    }
  }

  // The label gives either the name or the id, and an annotation may give the other.
  void parse_annotation(ir::Node& node, bool labelled_by_name) {
    if (scanner_.accept_word("from")) {
      scanner_.expect("=");
      node.origins.push_back(scanner_.name("an origin"));
    } else if (labelled_by_name && scanner_.accept_word("id")) {
      scanner_.expect("=");
      node.id = parse_id();
    } else if (!labelled_by_name && scanner_.accept_word("name")) {
      scanner_.expect("=");
      node.name = scanner_.name("a name");
    } else {
      scanner_.fail_expecting(labelled_by_name ? "'from' or 'id'" : "'from' or 'name'");
    }
  }

  const ParseOptions& options_;
  Scanner scanner_;
  FieldReader fields_;
  std::unordered_map<std::string_view, ir::Op> ops_;
  std::unordered_map<std::string, Value> by_name_;
  std::unordered_map<std::int64_t, Value> by_id_;
  ir::Graph graph_;
};

}  // namespace

ir::Graph parse(std::string_view text, const ParseOptions& options) { return Parser(text, options).parse(); }

}  // namespace sinter::text
