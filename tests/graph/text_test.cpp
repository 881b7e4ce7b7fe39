// Printing and parsing graph text.
#include "sinter/graph/text/text.hpp"

#include <cstring>
#include <fstream>
#include <random>
#include <set>

#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/tests/graph/expect.hpp"

using namespace sinter;
using text::parse;
using text::print;

namespace {

std::string contents(const char* path) {
  std::ifstream file(path);
  REQUIRE(file.good());
  std::string text;
  std::getline(file, text, '\0');
  return text;
}

std::string canonical(const std::string& text) { return print(parse(text), {.canonical = true}); }

std::string repeat(std::string_view part, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += part;
  return text;
}

ir::Graph parse_after_input(const std::string& statement) {
  return parse("x = input f32[n,3]\n" + statement + "\nreturn x");
}

Dim parse_size(const std::string& size) {
  return parse_after_input("y = dim_value of=" + size)[ir::Value{1}].as<ir::DimValue>()->dim;
}

// Compares the graphs themselves, since their text would hide whatever the printer drops.
void check_round_trip(const ir::Graph& graph) {
  const ir::Graph parsed = parse(print(graph));
  REQUIRE(parsed.size() == graph.size());
  for (const ir::Value value : graph.values()) {
    const auto fields = [&](const ir::Graph& of) {
      const ir::Node& node = of[value];
      return std::tie(node.op, node.operands, node.origins, node.name, node.id, node.type);
    };
    CHECK_MESSAGE((fields(parsed) == fields(graph)), describe(graph[value]));
  }
  CHECK((parsed.outputs() == graph.outputs()));
  CHECK(std::ranges::equal(parsed.requirements(), graph.requirements(), [](const auto& a, const auto& b) {
    return to_string(a) == to_string(b) && a.reason == b.reason;
  }));
  CHECK(std::ranges::equal(parsed.signature().symbols(), graph.signature().symbols(), {}, &Dim::bounds,
                           &Dim::bounds));
}

}  // namespace

TEST_CASE("a file of version 1 parses, prints as it was, and runs") {
  const std::string file = contents("tests/graph/version1.sg");
  const ir::Graph graph = parse(file);
  CHECK(print(graph) == file);
  const State state = initial_state(graph);
  const auto outputs =
      reference::evaluate(graph, std::vector{Tensor::of<std::int64_t>({1, 3}, {0, 1, 2})}, state);
  CHECK(outputs[0] == Tensor::of<float>({2, 1}, {4, 0.5}));
  CHECK(outputs[1] == Tensor::of<float>({2, 2}, {0, 4, 0.5, 0}));
  CHECK(state.get("table.grad") == Tensor::of<float>({3, 2}, {1, 1, 1, 2, 2, 1}));
}

TEST_CASE("the samples in the reference parse, and it lists every op") {
  const std::string page = contents("docs/graph-text.md");
  const std::string opening = "```sg\n";
  int samples = 0;
  for (std::size_t at = page.find(opening); at != std::string::npos; at = page.find(opening, at), ++samples) {
    at += opening.size();
    check_round_trip(parse(page.substr(at, page.find("```", at) - at)));
  }
  CHECK(samples >= 3);
  for (const ir::Op& op : ir::all_ops()) {
    const std::string name(ir::name_of(op));
    CHECK_MESSAGE(page.find('`' + name + '`') != std::string::npos, name);
  }
}

TEST_CASE("every op survives a round trip") {
  std::string text = R"(
    x = input f32[n,4]; i = input i64[2] pinned=i64[2] [3,-1]; b = less x 0; t = permute x [1,0]
    c = constant bool[2] [true,false]; o = iota length=n/2; d = dim_value of=max(n,3)%5; k = cast x to=i32
    r = reshape x [2*n,2]; e = broadcast x [3,n,4]; s = slice x axis=1 start=3 size=2 step=-2
    j = concat x x x axis=1; g = gather x i axis=1; h = gather_elements x k axis=1; m = matmul x t
    w = where b x -inf; p = softmax x axis=1; l = layer_norm x axis=1 epsilon=1e-12; q = rms_norm x epsilon=0.1
    u = gelu x approximate=true; a = attention x x x scale=0.30000000000000004
    key = state u64[] 7; bits = random_bits key [n,2] stream=3; ls = log_softmax x axis=1
    pd = pad x 1.5 axis=1 start=1 size=9 step=2; wi = windows x axis=1 size=2 stride=2 dilation=3
    cs = cumsum x axis=1; cp = cumprod x reverse=true; li = linear_scan x x; so = argsort x axis=1 descending=true
    im = input f32[1,n,4]; ke = input f32[3,2,6]
    cv = conv im ke strides=[2] dilations=[3] before=[n] after=[7] groups=2
    call = host_call x i f64[n,2]; tr = truncate x d size=kept; effect call; effect tr
    st = detach x; sw = backward p x; gr = gradient sw x; re = replace_gradient sw x gr
    up = upstream st; cu = custom_gradient up x up; next = add key 1; update key = next
  )";
  for (const ir::Op& op : ir::all_ops()) {
    const std::string name(ir::name_of(op));
    const auto* each = op.as<ir::Elementwise>();
    if (op.is<ir::Reduce>()) text.append("_" + name).append(" = " + name).append(" x [0,1]\n");
    if (op.is<ir::Scatter>())
      text.append("_" + name).append(" = " + name).append(" x k x axis=1 elements=true\n");
    if (each == nullptr || each->function == ir::Function::where) continue;
    const char* operand = accepts(each->function, DType::f32) ? " x" : " k";
    text.append("_" + name).append(" = " + name).append(repeat(operand, arity(each->function)) + '\n');
  }
  const ir::Graph graph = parse(text + "return a");
  std::set<std::string_view> names;
  for (const ir::Value value : graph.values()) names.insert(ir::name_of(graph[value].op));
  for (const ir::Op& op : ir::all_ops())
    CHECK_MESSAGE(names.contains(ir::name_of(op)), std::string(ir::name_of(op)));
  check_round_trip(graph);
}

TEST_CASE("any bits of any dtype survive a round trip") {
  std::mt19937 random(1);
  ir::Graph graph;
  for (const DType dtype : all_dtypes) {
    Tensor tensor(dtype, {4096});
    for (std::byte& byte : tensor.mutable_bytes())
      byte = std::byte(random() % (dtype == DType::boolean ? 2 : 256));
    graph.add(ir::Constant{tensor}, {});
    graph.add(ir::Constant{Tensor(dtype, {2, 0})}, {});
    graph.add(
        ir::Constant{
            Tensor::of<double>({7}, {-0.0, HUGE_VAL, -HUGE_VAL, NAN, -NAN, 1e-45, 5e-324}).cast(dtype)},
        {});
  }
  for (const DType dtype : {DType::f16, DType::bf16}) {
    Tensor all(dtype, {1 << 16});
    for (std::size_t i = 0; i < all.bytes().size(); ++i)
      all.mutable_bytes()[i] = std::byte(i % 2 == 0 ? i >> 1 : i >> 9);
    graph.add(ir::Constant{all}, {});
  }
  check_round_trip(graph);
}

TEST_CASE("any name survives a round trip") {
  std::vector<std::string> names{"dim", "return", "require", "sinter", "inf",         "nan",    "true",
                                 "f32", "min",    "from",    "state",  "update",      "effect", "%1",
                                 "7",   "a b",    "a.b",     "größe",  "\xEF\xBB\xBF"};
  for (int byte = 0; byte < 256; ++byte) names.push_back({static_cast<char>(byte), '_'});
  for (const std::string& name : names) {
    ir::Graph graph;
    const Dim size = Dim::symbol(name.front() == '\0' ? '_' + name : name, {1, 9});
    const ir::Value x =
        graph.add({.op = ir::Input{{DType::f32, {size, 2}}}, .origins = {name, ""}, .name = name, .id = 9});
    const ir::Value y = graph.add({.op = ir::Permute{{1, 0}}, .operands = {x}, .name = name, .id = 4});
    graph.add(ir::Iota{min(size, 3) * (size / 2)}, {});
    graph.require({size, Requirement::Relation::at_most, 8, name});
    for (const ir::Value value : {x, y}) {
      for (const std::string& output : {name, std::string()}) graph.add_output(output, value);
    }
    check_round_trip(graph);

    ir::Graph stateful;
    const ir::Value state = stateful.add({.op = ir::Input{.initial = Tensor()}, .name = name});
    stateful.add_output(name, state, ir::Output::Role::update);
    stateful.add_output("", state, ir::Output::Role::effect);
    check_round_trip(stateful);
  }
}

TEST_CASE("a number as an operand takes the dtype beside it") {
  CHECK(canonical("x = input i8[2]; b = less 3 x; y = where b x -1; return y") ==
        canonical("x = input i8[2]; t = constant i8[] 3; m = constant i8[] -1; b = less t x; y = where b x "
                  "m; return y"));
  CHECK_ERROR(parse("x = input i8[]; y = mul x 0.5; return y"), invalid_file,
              "1:27: \"0.5\" is not a value of i8");
  CHECK_ERROR(parse("y = add 1 2; return y"), invalid_file, "needs a tensor operand");
}

TEST_CASE("canonical text depends on structure alone") {
  const std::string text = canonical("x = input f32[2]; a = exp x; b = neg x; c = sub b a; return c");
  CHECK(text == "sinter 1\nx = input f32[2]\n%1 = neg x\n%2 = exp x\n%3 = sub %1 %2\nreturn %3\n");
  CHECK(canonical("x = input f32[2] @id=5; %9 = neg x @from=f; p = exp x; q = sub %9 p; return y=q") == text);
  CHECK(canonical("x = input f32[2]; a = exp x; b = neg x; c = sub a b; return c") != text);
  CHECK(canonical("x = input f32[2]; a = exp x; b = neg x; c = sub b a; dead = abs x; return c") != text);
  CHECK(canonical("s = state f32[] 1; a = neg s; update s = a; return") !=
        canonical("s = state f32[] 1; a = neg s; effect a; return"));
  CHECK(canonical("x = input f32[n,m]; require n == m \"why\"; require n <= 4; return x") ==
        canonical("x = input f32[n,m]; require n <= 4; require m == n; return x"));
}

TEST_CASE("sizes follow the usual precedence") {
  const Dim n = Dim::symbol("n");
  CHECK(parse_size("2+3*4-10/3%2") == 13);
  CHECK(parse_size("10-3-2") == 5);
  CHECK(parse_size("-7/2") == -4);
  CHECK(parse_size("( n + 1 ) * max( n , 2 )") == (n + 1) * max(n, 2));
}

TEST_CASE("comments, blank lines, tabs, CRLF and a byte order mark change nothing") {
  CHECK(print(parse("\xEF\xBB\xBF# top\r\n\r\n sinter\t1\r\nx=input\tf32 [ 2 ] # a; b\r\n;;y = exp "
                    "x\r\nreturn y # end")) == print(parse("x = input f32[2]; y = exp x; return y")));
}

TEST_CASE("a list may run over several lines") {
  CHECK(print(parse("w = constant f32[2,2] [\r\n  1, 2,  # first row\r\n\r\n  3, 4\r\n]\r\nreturn w")) ==
        print(parse("w = constant f32[2,2] [1,2,3,4]; return w")));
  CHECK_ERROR(parse("w = constant f32[2] [1,2\nreturn w"), invalid_file, "1:25: expected ',' or ']'");
}

TEST_CASE("the caret allows for wide characters and for accents, and the column counts characters") {
  CHECK_THROWS_WITH(parse("重み = 3"), "<text>:1:6: expected an op, found \"3\"\n  重み = 3\n         ^");
  CHECK_THROWS_WITH(parse("u\u0308 = 3"), "<text>:1:6: expected an op, found \"3\"\n  u\u0308 = 3\n      ^");
}

TEST_CASE("large tensors go to a sink and come back through a resolver") {
  const ir::Graph graph = parse("a = constant f32[3] [1,2,3]; b = constant f32[2] [4,5]; return a, b");
  NamedTensors stored;
  const std::string text = print(graph, {.inline_limit = 2, .sink = [&](const Tensor& tensor) {
                                           return stored.emplace("the key", tensor).first->first;
                                         }});
  CHECK(text == "sinter 1\na = constant f32[3] from \"the key\"\nb = constant f32[2] [4,5]\nreturn a, b\n");
  const text::ParseOptions options{
      .resolver = [&](std::string_view key, const TensorType&) { return stored.at(std::string(key)); }};
  CHECK(print(parse(text, options)) == print(graph));
  CHECK_ERROR(parse(text), invalid_argument, "2:26: \"the key\" is stored outside the text");
  stored["the key"] = Tensor();
  CHECK_ERROR(parse(text, options), invalid_file, "\"the key\" is f32[], not f32[3]");
  CHECK_ERROR(parse(print(graph, {.inline_limit = 2, .elide = true})), invalid_file, "left out");
}

TEST_CASE("an error points at its place") {
  CHECK_THROWS_WITH(parse("x = input f32[2]\r\n\tö = exp y\r\nreturn x", {.source_name = "model.sg"}),
                    "model.sg:2:10: \"y\" is not defined before here\n"
                    "   ö = exp y\n"
                    "           ^");
  CHECK_ERROR(parse_after_input("y = matmul x x; z = add x y y"), invalid_argument,
              "2:21: add: takes 2 operands");
  CHECK_ERROR(parse_after_input("s = state f32[] 0; update s = x"), shape_mismatch,
              "2:27: state 's' is f32[]");
  CHECK_ERROR(parse_after_input("update x = x"), invalid_argument, "2:8: there is no state 'x'");
  CHECK_ERROR(parse_after_input("y = reshape x [m,3]"), invalid_file, "2:16: the size \"m\" is not an axis");
  CHECK_ERROR(parse_after_input("c = constant i8[900] [" + repeat("1,", 899) + "x]"), invalid_file,
              "\n  ..." + repeat("1,", 30) + "x]\n" + repeat(" ", 65) + "^");
}

TEST_CASE("malformed text is refused with its cause") {
  CHECK_ERROR(parse("sinter 2\nsomething new"), unsupported, "format version 2");
  CHECK_ERROR(parse(std::string_view("\xFF\xFEx\0", 4)), invalid_file, "the text is UTF-16");
  CHECK_ERROR(parse(""), invalid_file, "1:1: expected a return statement");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"x = exp x", "\"x\" is already defined"},
      {"%0 = exp x", "the id 0 is already taken"},
      {"y = exp %4", "%4 is not defined"},
      {"y = exp x @id=9223372036854775807", "an id must lie in"},
      {"y = exp x @name=z", "expected 'from' or 'id'"},
      {"y = expo x", "there is no op \"expo\""},
      {"y = softmax x dim=1", "softmax has no attribute \"dim\". It has: axis"},
      {"y = softmax x axis=1 axis=0", "\"axis\" is given twice"},
      {"y = softmax x axis=4294967296", "is not a value of i32"},
      {"y = softmax x [1]", "expected key=value"},
      {"y = cast x to=float", "expected a dtype"},
      {"y = permute x [1 0]", "expected ',' or ']'"},
      {"y = constant f32[1000000000000] [1]", "but 1 are given"},
      {"y = constant f32[n] [1]", "must be fixed"},
      {"y = constant u8[] 256", "is not a value of u8"},
      {"y = constant f16[] 1e6", "is not a value of f16"},
      {"\"y = exp x", "no closing quote"},
      {R"("\n" = exp x)", "unknown escape"},
      {"dim n 1..4", "before its first use"},
      {"require n < 4", "expected '==' or '<='"},
      {"y = iota length=n/0", "division by zero"},
      {"y = iota length=" + repeat("(", 100'000), "nested more than 64 deep"},
      {"y = iota length=" + repeat("-", 100'000), "nested more than 64 deep"},
      {"y = iota length=n" + repeat("/(n+2)", 100'000), "nested more than 64 deep"},
      {"y = iota length=1" + repeat("*(a+b+c+d+e+f+g+h)", 30), "more than 4096 factors"},
      {"y =\xC2\xA0 exp x", "no-break space"},
      {"y = exp\u200B x", "zero-width space"},
      {"y = add x \u22121", "typographic minus"},
      {"y = exp x @from=\u201Ca b\u201D", "curly quotes"},
      {"\x1B[32my = exp x", "colour codes"},
      {"\u00FC = exp x; y = exp u\u0308", "combining accents"},
      {"u\u0308 = exp x; y = exp \u00FC", "combining accents"},
      {"y = sofmax x", "Did you mean 'softmax'?"},
      {"hidden = exp x; y = exp hiden", "Did you mean 'hidden'?"},
      {"y = exp x\rz = exp y", "not in CR alone"},

      {"s = state f32[] 0; update s = s; update s = s", "\"s\" is updated twice"},
      {"s = state f32[] 0; update s s", "expected '='"},
      {"s = state f32[n] [1]", "must be fixed"},
      {"effect y", "\"y\" is not defined"},
      {"return x", "nothing after the return statement"},
  };
  for (const auto& each : cases) CHECK_ERROR(parse_after_input(each.first), invalid_file, each.second);
}

TEST_CASE("damaged text either parses to a graph that prints again, or throws an Error with a place") {
  const std::string file = contents("tests/graph/version1.sg");
  std::mt19937 random(1);
  for (std::size_t trial = 0; trial < 4000; ++trial) {
    std::string text = file;
    if (trial < file.size()) {
      text.resize(trial);
    } else {
      const char byte = trial % 4 == 0 ? static_cast<char>(random()) : file[random() % file.size()];
      text[random() % text.size()] = byte;
    }
    std::optional<ir::Graph> graph;
    try {
      graph = parse(text);
    } catch (const Error& error) {
      REQUIRE(std::string_view(error.what()).starts_with("<text>:"));
    }
    if (graph) check_round_trip(*graph);
  }
}
