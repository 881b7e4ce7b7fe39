#include "sinter/graph/types/suggest.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "sinter/graph/types/printable.hpp"

namespace sinter {
namespace {

// The comparison takes the product of two lengths, and nobody types a name this long.
constexpr std::size_t longest_name = 256;

// Case, and the choice between `-` and `_`, are the easiest things to get wrong.
std::string folded(std::string_view name) {
  std::string text(name);
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    if (c == '_') c = '-';
  }
  return text;
}

// Insertions, deletions, changes, and swaps of two neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view name, std::span<const std::string> known) {
  if (name.size() > longest_name) return {};
  const std::string typed = folded(name);
  const std::size_t most_edits = (typed.size() + 1) / 3;
  const std::string* best = nullptr;
  std::pair<std::size_t, std::size_t> best_rank;
  for (const std::string& candidate : known) {
    if (candidate.size() > longest_name) continue;
    const std::string text = folded(candidate);
    const std::size_t edits = edit_distance(typed, text);
    const bool is_part = typed.size() >= 3 && text.find(typed) != std::string::npos;
    if (edits > most_edits && !is_part) continue;
    // A part of a name is a better clue than all but the slightest slip.
    const std::pair rank{is_part ? std::min<std::size_t>(edits, 2) : edits, edits};
    if (best == nullptr || rank < best_rank) {
      best = &candidate;
      best_rank = rank;
    }
  }
  return best == nullptr ? "" : " Did you mean '" + printable(*best) + "'?";
}

}  // namespace sinter
