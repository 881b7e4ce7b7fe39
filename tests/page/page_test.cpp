// The page that `sinter dump --format html` writes, as a user sees it in Chromium.
#include "sinter/codegen/inspect/page/page.hpp"

#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include "sinter/tests/page/browser.hpp"
#include "sinter/tests/support/skip.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

using Json = nlohmann::json;

// Eight layers that each compile to two kernels: a matmul, and a softmax that is spelled out in five ops. The
// matmul is 2*8*16*16 = 4,096 operations, and each tensor between kernels is 8*16*4 = 512 bytes.
std::string layers_graph(bool with_origins) {
  std::string text = "x0 = input f32[8,16]\n";
  for (int layer = 0; layer < 8; ++layer) {
    const auto from = [&](std::string_view module) {
      return with_origins ? fmt::format(R"(@from="/net/layer.{}/{}/Op")", layer, module) : "";
    };
    std::vector<int> weights(256);
    for (int index = 0; index < 256; ++index) weights[index] = (index * index + layer) % 11;
    text += fmt::format(R"(
      w{0} = constant f32[16,16] [{2}]
      h{0} = matmul x{0} w{0} {3}
      m{0} = max h{0} [0] {4}
      d{0} = sub h{0} m{0} {4}
      e{0} = exp d{0} {4}
      s{0} = sum e{0} [0] {4}
      x{1} = div e{0} s{0} {4}
    )",
                        layer, layer + 1, fmt::join(weights, ","), from("dense"), from("norm"));
  }
  return text + "return y=x8\n";
}

// Starting the browser takes longer than any case, so they share one.
struct Session {
  Workspace folder;
  Browser browser;

  explicit Session(const std::filesystem::path& chromium) : browser(chromium, folder.path("browser")) {}
};

Session& session() {
  const auto chromium = find_chromium();
  if (!chromium)
    skip_suite("Chromium is not installed. Run tools/setup --browser, or name it in SINTER_CHROMIUM");
  static Session shared(*chromium);
  return shared;
}

// A case also fails if its page raised any error, or asked for anything but its own file.
struct Page {
  const Workspace& folder = session().folder;
  Browser& browser = session().browser;

  Page() = default;
  Page(const Page&) = delete;
  Page& operator=(const Page&) = delete;
  ~Page() {
    CHECK(Json(browser.complaints).dump() == "[]");
    CHECK_MESSAGE(browser.requests.size() == 1, Json(browser.requests).dump());
  }

  void open(const std::string& graph, const std::string& flags = "", const std::string& fragment = "") {
    folder.write("model.sg", graph);
    folder.succeeds("dump model.sg --format html -o page.html " + flags);
    browser.open(folder.path("page.html"), fragment);
  }

  Json inspection_of(const std::string& graph) const {
    folder.write("model.sg", graph);
    return Json::parse(folder.succeeds("dump model.sg --format json").out);
  }

  void show(const Json& inspection) {
    folder.write("page.html", page::render(inspection.dump()));
    browser.open(folder.path("page.html"));
  }

  void search(const std::string& query) {
    browser.press("/");
    browser.type(query);
  }

  std::string pass() { return browser.text("#passes [aria-current=true] .name"); }
  double width(const std::string& selector) {
    return browser.evaluate(
        fmt::format("document.querySelector('{}').getBoundingClientRect().width", selector));
  }

  // Pairs of cards that overlap, and edges that do not point downwards.
  int layout_faults() {
    return browser.evaluate(R"((() => {
      const boxes = [...document.querySelectorAll('.card .body')].map((body) => body.getBoundingClientRect());
      const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
      const rises = (line) => line.getPointAtLength(0).y >= line.getPointAtLength(line.getTotalLength()).y;
      return boxes.flatMap((a, index) => boxes.slice(0, index).filter((b) => meet(a, b))).length +
             [...document.querySelectorAll('.edge .line')].filter(rises).length;
    })())");
  }
};

TEST_CASE_FIXTURE(Page, "repeated layers start collapsed, and open and close") {
  open(layers_graph(true));
  CHECK(pass() == "fuse");
  CHECK(browser.text(".card .title") == "x0|matmul|softmax|net/layer.1 – 7|y");
  CHECK(browser.text(".pile .aside") == "× 7");
  CHECK(browser.count(".edge") == 4);

  browser.click(".pile");
  CHECK(browser.text(".handle .title") == "net/layer.0|net/layer.1");
  CHECK(browser.text(".pile .title") == "net/layer.2 – 7");
  browser.click(".handle");
  CHECK(browser.text(".pile .title") == "net/layer.0|net/layer.2 – 7");

  browser.click("#expand");
  CHECK(browser.count(".pile") == 0);
  CHECK(browser.count(".card.kernel") == 16);
  browser.press("e");
  CHECK(browser.count(".card.kernel") == 2);
}

TEST_CASE_FIXTURE(Page, "layers are found in a graph that names none") {
  open(layers_graph(false), "", "#pass=import");
  CHECK(browser.text(".card .title") == "x0|matmul|max|sub|exp|sum|div|repeat 2 – 8|y");
}

TEST_CASE_FIXTURE(Page, "stepping through the passes shows what each changed") {
  open(layers_graph(true));
  browser.click("[data-pass=import]");
  CHECK(browser.count(".card:is(.added, .changed, .removed)") == 0);
  for (int steps = 0; pass() != "recognize" && steps < 20; ++steps) browser.press("]");
  REQUIRE(pass() == "recognize");
  check_contains(browser.text("#details"), {"softmax", "× 8"});
  check_contains(browser.text(".card.removed .title"), {"− max", "− sub", "− exp", "− sum"});
  check_contains(browser.text(".card:is(.added, .changed) .title"), {"softmax"});
  CHECK(layout_faults() == 0);

  browser.click("#removed");
  CHECK(browser.count(".card.removed") == 0);
  browser.click("#next-change");
  check_contains(browser.text("#details h2"), {"softmax"});
  check_contains(browser.text("#details .origin"), {"/net/layer.0/norm/Op"});

  // The selection follows the node into its kernel.
  browser.click("[data-pass=fuse]");
  check_contains(browser.text("#details h2"), {"kernel 1"});
  browser.press("[");
  CHECK(pass() != "fuse");
  check_contains(browser.text(".card.selected .title"), {"softmax"});
}

TEST_CASE_FIXTURE(Page, "a search opens the layer that holds its hit") {
  open(layers_graph(true));
  search("SOFTMAX");
  CHECK(browser.count("#hits .link") == 8);
  CHECK(browser.text(".card.hit .title") == "softmax|net/layer.1 – 7");

  browser.type(" layer.5/");
  CHECK(browser.count("#hits .link") == 1);
  browser.press("Enter");
  CHECK(browser.text(".pile .title") == "net/layer.1 – 4|net/layer.6 – 7");
  check_contains(browser.text("#details h2"), {"kernel 11"});
  CHECK_NOTHROW(browser.middle(".card.selected"));

  search("#1");
  CHECK(browser.count("#hits .link") == 1);
  browser.click("#hits .link");
  CHECK(browser.text("#details h2 small") == "kernel 1");
  search("no-such-op");
  CHECK(browser.text("#hits") == "0 found after fuse");
}

TEST_CASE_FIXTURE(Page, "a kernel shows its origins, its kernel IR and its generated code") {
  open(layers_graph(true));
  browser.click("[data-key='kernel:0']");
  check_contains(browser.text("#details .origin"), {"/net/layer.0/dense/Op"});
  check_contains(browser.text("#details .facts"), {"4.1 kFLOP", "shared with 7 other kernels"});
  browser.click("[data-listing=kernel_ir]");
  check_contains(browser.text(".listing"), {"task_begin", "store"});
  browser.click("[data-listing=llvm]");
  check_contains(browser.text(".listing"), {"define ", "ret void"});
  browser.press("c");
  CHECK(browser.text("#details [aria-selected=true]") == "Assembly");
  check_contains(browser.text(".listing"), {"ret"});
  check_lacks(browser.text(".listing"), {"ret void", "\\x09"});

  browser.press("ArrowDown");
  CHECK(browser.text("#details h2 small") == "kernel 1");
  browser.press("ArrowDown");
  browser.press("Enter");
  CHECK(browser.text("#details h2 small") == "kernel 2");
  browser.press("Escape");
  CHECK(browser.count(".card.selected") == 0);
}

TEST_CASE_FIXTURE(Page, "the graph pans and zooms") {
  open(layers_graph(true));
  const Browser::Point start = browser.middle(".card.kernel");
  browser.drag(start, {start.x + 50, start.y + 30});
  CHECK(browser.middle(".card.kernel").x == doctest::Approx(start.x + 50));
  CHECK(browser.middle(".card.kernel").y == doctest::Approx(start.y + 30));
  CHECK(browser.count(".card.selected") == 0);
  browser.scroll(start, 30, false);
  CHECK(browser.middle(".card.kernel").y == doctest::Approx(start.y));

  // What is under the pointer stays there.
  const double before = width(".card.kernel");
  const Browser::Point pointer = browser.middle(".card.kernel");
  browser.scroll(pointer, -40, true);
  CHECK(width(".card.kernel") > 1.2 * before);
  CHECK(std::abs(browser.middle(".card.kernel").y - pointer.y) < 1);

  browser.press("e");
  browser.press("f");
  CHECK_NOTHROW(browser.middle("[data-key='kernel:0']"));
  CHECK_NOTHROW(browser.middle("[data-key='kernel:15']"));
}

TEST_CASE_FIXTURE(Page, "the arena's chart has each tensor that passes between kernels") {
  open(layers_graph(true));
  browser.click("[data-view=arena]");
  CHECK(browser.count(".plot.use rect") == 16);
  CHECK(browser.count(".plot.places rect") == 15);
  check_contains(browser.text("#arena .caption"), {"15 tensors of 7.5 KiB", "at most 1 KiB at once"});
  browser.click(".places [data-kernel='4']");
  CHECK(browser.text("#details h2 small") == "kernel 4");
  browser.click("[data-view=graph]");
  CHECK(browser.text(".handle .title") == "net/layer.0|net/layer.2");
}

TEST_CASE_FIXTURE(Page, "a profile is shown as shares of the run and of the machine's limits") {
  Json inspection = inspection_of(layers_graph(true));
  std::vector<double> kernel_ms;
  for (int layer = 0; layer < 8; ++layer) kernel_ms.insert(kernel_ms.end(), {0.001, 0.004});
  inspection["profile"] = {{"threads", 1},
                           {"run_ms", 0.04},
                           {"peak_gflops", 8.192},
                           {"peak_gbs", 20.48},
                           {"kernel_ms", kernel_ms}};
  show(inspection);

  // In 1 µs the matmul does 4,096 operations and moves 512 + 1,024 + 512 bytes.
  browser.click("[data-key='kernel:0']");
  CHECK(browser.text(".gauge b") == "1 µs|4.1 GFLOP/s|2.05 GB/s");
  CHECK(browser.text(".gauge small") == "2.5% of the run|50% of peak arithmetic|10% of memory bandwidth");

  browser.press("2");
  CHECK(browser.text("tbody td:nth-child(3)") == "32 µs80%|8 µs20%");
  browser.click("#merge");
  CHECK(browser.count("tbody tr") == 16);
  browser.click("[data-column='#']");
  browser.click("tbody tr:nth-child(3)");
  CHECK(browser.text("#details h2 small") == "kernel 2");
}

TEST_CASE_FIXTURE(Page, "every pass of a backward graph is laid out without overlaps") {
  open(layers_graph(true), "--grad x0,w0,w3,w7", "#pass=import");
  browser.press("e");
  for (int left = browser.count("#passes button"); left > 0; --left) {
    CAPTURE(pass());
    CHECK(browser.count(".card") > 30);
    CHECK(layout_faults() == 0);
    browser.press("]");
  }
  CHECK(pass() == "fuse");
  check_contains(browser.text(".card .aside"), {"∇ "});

  // A saved value's edge is too long to follow, and shows only while an end of it is selected.
  const std::string shown =
      "[...document.querySelectorAll('.distant .line')].some((e) => e.checkVisibility())";
  CHECK(browser.count(".edge.distant") > 0);
  CHECK(browser.evaluate(shown) == false);
  search("#1");
  browser.press("Enter");
  CHECK(browser.evaluate(shown) == true);
}

TEST_CASE_FIXTURE(Page, "state, updates and strided sizes are written on the cards") {
  open(R"(
    x = input f32[batch_size,height,3]
    w = state f32[1,3,1] [1,2,3]
    half = conv x w strides=[2] dilations=[1] before=[0] after=[0]
    next = mul w 0.5
    update w = next
    return half
  )",
       "", "#pass=import");
  CHECK(browser.text(".card.matmul .detail") == "f32[batch,⌈height/2⌉,1]");
  CHECK(browser.text(".card .note") == "[1,3,1]|[1,3,1] 0.5");
  CHECK(browser.text(".card.port .aside") == "input|output|update");
  browser.click("[data-pass=fuse]");
  CHECK(browser.text(".card.port .aside") == "input|output|update");
}

TEST_CASE_FIXTURE(Page,
                  "a GPU's launches for one group of nodes share a card" * doctest::skip(!SINTER_WITH_CUDA)) {
  open("x = input f32[rows,64]\nw = input f32[64,64]\ny = matmul x w\nreturn y\n", "--target cuda");
  CHECK(browser.text(".card .title") == "x|w|matmul|y");
  browser.click(".card.kernel");
  check_contains(browser.text("#details"), {"Launches", "few rows", "64x64 tiles"});
  browser.click("[data-listing=cuda]");
  check_contains(browser.text(".listing"), {"thread_index()"});
}

TEST_CASE_FIXTURE(Page, "a graph with no kernels still has its page") {
  open("c = constant f32[2] [1,2]\nreturn c\n", "--target reference",
       "#pass=none&view=arena&select=kernel:3");
  CHECK(browser.text(".card .title") == "c");
  CHECK(browser.count("#views button:not([hidden])") == 1);
  for (const char* key : {"2", "3", "n", "c", "e", "Enter", "ArrowDown", "ArrowUp", "["}) browser.press(key);
  check_contains(browser.text("#details"), {"result", "f32[2]"});
}

TEST_CASE_FIXTURE(Page, "the theme switches, and the keys are listed") {
  open(layers_graph(true));
  const std::string background = "getComputedStyle(document.body).backgroundColor";
  const Json light = browser.evaluate(background);
  browser.click("#theme");
  CHECK(browser.evaluate(background) != light);
  browser.press("?");
  check_contains(browser.text("dialog[open]"), {"Previous or next pass"});
}

TEST_CASE_FIXTURE(Page, "a model's names stay text") {
  open(R"sg(
    "<!--<script>" = input f32[4] @from="</script><img id=planted src=x>"
    "a\"b'\x1b[31m\x00\x0a" = exp "<!--<script>" @from="]]>&amp;\xe2\x80\xae\xff</SCRIPT >"
    return "</title><b id=planted>"="a\"b'\x1b[31m\x00\x0a"
  )sg",
       "", "#pass=import");
  CHECK(browser.text(".card .title") == "<!--<script>|exp|</title><b id=planted>");
  browser.click(".card.port");
  CHECK(browser.text("#details .origin") == "</script><img id=planted src=x>");
  search(R"(a"b'\x1b)");
  browser.press("Enter");
  check_contains(browser.text("#details"), {R"(a"b'\x1b[31m\x00\x0a)", R"(]]>&amp;\u{202e})", "</SCRIPT >"});
  CHECK(browser.count("#planted, img") == 0);
}

// Except the few strings that are the page's own vocabulary.
void append_to_strings(Json& value, const std::string& suffix) {
  if (value.is_string() && value != "input" && value != "constant" && value != "fuse") {
    value = value.get<std::string>() + suffix;
  }
  if (!value.is_structured()) return;
  for (Json& part : value) append_to_strings(part, suffix);
}

TEST_CASE_FIXTURE(Page, "no string of an inspection becomes markup in any view") {
  const std::string markup = R"("'></script><!--<script><b id=planted>)";
  Json inspection = inspection_of(layers_graph(true));
  append_to_strings(inspection, markup);
  inspection["sizes"][markup] = 1;
  inspection["passes"].back()["rules"] = {{markup, 1}, {"__proto__", 2}};
  show(inspection);
  CHECK(browser.evaluate("document.title") == "model.sg" + markup + " · Sinter");
  check_contains(browser.text("#details"), {markup + "=1", "__proto__"});
  browser.click("[data-key='kernel:0']");
  for (const char* key : {"c", "2", "3", "1", "[", "/", "b"}) {
    browser.press(key);
    check_contains(browser.text("#details"), {markup});
    CHECK(browser.count("#planted") == 0);
  }
}

TEST_CASE_FIXTURE(Page, "the page's policy refuses requests, and any script but its own") {
  open(layers_graph(true));
  CHECK(browser.evaluate("fetch('data:,text').then(() => 'fetched', () => 'refused')") == "refused");
  CHECK(browser.evaluate(R"(
    document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}));
    'ran' in window)") == false);
  browser.press("f");
  check_contains(Json(browser.complaints).dump(), {"default-src 'none'", "script-src"});
  browser.complaints.clear();
}

}  // namespace
}  // namespace sinter::test
