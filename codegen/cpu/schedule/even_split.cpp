#include "sinter/codegen/cpu/schedule/even_split.hpp"

#include <numeric>
#include <set>

#include "sinter/graph/types/dim_terms.hpp"

namespace sinter::cpu {
namespace {

// The lengths that can occur. `whole` is a multiple of its coefficients' common divisor, and beyond the
// square of `longest` no new length appears.
std::set<int> possible_lengths(const Dim& whole, std::int64_t longest) {
  std::int64_t step = whole.constant();
  for (const Dim::Term& term : whole.terms()) step = std::gcd(step, term.coefficient);
  std::set<int> lengths;
  if (step == 0) return lengths;
  const std::int64_t last = std::min(whole.bounds().high, longest * longest + step);
  for (std::int64_t count = step; count <= last; count += step) {
    const std::int64_t parts = (count + longest - 1) / longest;
    lengths.insert({static_cast<int>(count / parts), static_cast<int>((count + parts - 1) / parts)});
  }
  return lengths;
}

}  // namespace

Dim held(kernel::Builder& k, const Dim& count, std::int64_t most) {
  return count.is_static() ? count : k.as_index(k.index(count), most + 1);
}

EvenSplit::EvenSplit(kernel::Builder& k, const Dim& whole, std::int64_t longest)
    : k_(k), whole_(whole), parts_(ceil_div(whole, longest)), longest_(longest) {
  const Dim divisor = held(k, max(parts_, 1));
  const bool exact = whole % longest == 0;
  shorter_length_ = exact ? longest : held(k, held(k, whole) / divisor, longest);
  longer_parts_ = exact ? 0 : held(k, held(k, whole) % divisor);
  if (whole.is_static()) longest_ = shorter_length_.value() + (longer_parts_ == 0 ? 0 : 1);
}

Dim EvenSplit::start_of(const Dim& part) const {
  return held(k_, part * shorter_length_ + min(part, longer_parts_));
}

Stretch EvenSplit::operator[](const Dim& part) const {
  return {start_of(part), held(k_, shorter_length_ + min(max(longer_parts_ - part, 0), 1), longest_)};
}

Stretch EvenSplit::joined(const Stretch& parts) const {
  const Dim first = start_of(parts.first);
  return {first, held(k_, start_of(parts.first + parts.length) - first)};
}

void EvenSplit::with_static_length(const Dim& length, const std::function<void(int)>& body) const {
  const std::set<int> lengths = possible_lengths(whole_, longest_);
  const std::function<void(std::set<int>::const_reverse_iterator)> choose = [&](auto variant) {
    const auto next = std::next(variant);
    if (next == lengths.rend()) return body(*variant);
    k_.if_less(*next, length, [&] { body(*variant); }, [&] { choose(next); });
  };
  if (!lengths.empty()) choose(lengths.rbegin());
}

}  // namespace sinter::cpu
