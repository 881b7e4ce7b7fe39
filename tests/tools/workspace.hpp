// A temporary folder in which a test runs the built `sinter` program, as a user would.
#pragma once

#include <filesystem>
#include <optional>

#include "sinter/graph/types/tensor.hpp"

namespace sinter::test {

using Words = std::initializer_list<std::string_view>;

struct Outcome {
  int status = 0;  // 128 + N if signal N ended the program
  std::string out;
  std::string err;
};

// A terminal takes standard error as well, and both come back as `out`.
enum class Sink { file, closed_pipe, full_device, terminal };

// What one run of the program may take: of address space, and of the processors' time.
struct Allowance {
  int megabytes = 0;
  int seconds = 0;
};

// Enough to start the program and read a small model.
inline constexpr Allowance little{.megabytes = 500, .seconds = 5};

class Workspace {
 public:
  // The program's compile cache, in place of the user's.
  static constexpr std::string_view cache_folder = ".cache";

  Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  std::filesystem::path path(std::string_view name) const { return folder_ / name; }
  // Makes the folders on the way.
  void write(std::string_view name, std::string_view contents) const;
  std::string read(std::string_view name) const;
  void save(std::string_view name, const Tensor& tensor) const;
  Tensor load(std::string_view name) const;

  // Holds later runs to it, except on a terminal or with sanitizers, which need far more of both.
  void allow(Allowance allowance) { allowance_ = allowance; }

  // `arguments` are separated by spaces, except between backquotes. `sink` takes standard output.
  Outcome sinter(const std::string& arguments, Sink sink = Sink::file) const;
  // The same, requiring status 0.
  Outcome succeeds(const std::string& arguments) const;
  // Checks the status, that the message has each of `words`, and that no result was printed.
  void fails(const std::string& arguments, int status, Words words) const;

 private:
  std::filesystem::path folder_;
  std::optional<Allowance> allowance_;
};

void check_contains(const std::string& text, Words words);
void check_lacks(const std::string& text, Words words);

// The flag for each target that this build has.
std::vector<std::string> target_flags();

// y = 2 * table[ids] * mask, for ids and mask of [batch,seq] with seq at most 8, and a table of 5 rows.
inline constexpr std::string_view lookup_graph = R"(
ids = input i64[batch,seq]
mask = input f32[batch,seq]
require seq <= 8 "the model has 8 positions"
table = constant f32[5] [10,11,12,13,14]
rows = gather table ids axis=0
doubled = mul rows 2
y = mul doubled mask
return y
)";

}  // namespace sinter::test
