// Printing a tensor's values, as NumPy's `str` does under its default options.
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "sinter/graph/types/tensor.hpp"

namespace sinter {
namespace {

constexpr std::size_t line_width = 75;
constexpr std::int64_t most_shown_in_full = 1000;
constexpr std::int64_t shown_at_each_end = 3;
constexpr int most_decimals = 8;
// Floats take an exponent if one is smaller than this, or two differ by more than that factor.
constexpr double least_positional = 1e-4;
constexpr double widest_positional_ratio = 1000;

using Words = std::vector<std::string>;

double round_to(DType dtype, double value) { return Tensor::scalar(dtype, value).as_double(0); }

// From here up, a float takes an exponent, since its last digits before the point would mean nothing.
double positional_limit(DType dtype, bool alone) {
  if (dtype == DType::f64) return alone ? 1e16 : 1e8;
  return dtype == DType::f32 ? 1e6 : 1e3;
}

// How many digits after the point tell a finite value from its dtype's others, in each notation.
struct Decimals {
  int scientific;
  int positional;
};

Decimals decimals_needed(DType dtype, double value) {
  for (int count = 0;; ++count) {
    const std::string text = fmt::format("{:.{}e}", value, count);
    double parsed = 0;
    std::from_chars(text.data(), text.data() + text.size(), parsed);
    if (round_to(dtype, parsed) == value)
      return {count, std::max(count - std::stoi(text.substr(text.find('e') + 1)), 0)};
  }
}

std::string non_finite_word(double value) {
  if (std::isnan(value)) return "nan";
  return value < 0 ? "-inf" : "inf";
}

// For digits that have a point.
std::string without_final_zeros(const std::string& digits) {
  return digits.substr(0, digits.find_last_not_of('0') + 1);
}

std::size_t count_decimals(const std::string& digits) { return digits.size() - digits.find('.') - 1; }

std::string lone_float(DType dtype, double value) {
  if (!std::isfinite(value)) return non_finite_word(value);
  const Decimals decimals = decimals_needed(dtype, value);
  const double size = std::abs(value);
  if (size != 0 && (size < least_positional || size >= positional_limit(dtype, true)))
    return fmt::format("{:.{}e}", value, decimals.scientific);
  return fmt::format("{:.{}f}", value, std::max(decimals.positional, 1));
}

bool needs_exponents(DType dtype, const std::vector<double>& finite) {
  double least = HUGE_VAL;
  double greatest = 0;
  for (const double value : finite) {
    if (value != 0) least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
  }
  return greatest >= positional_limit(dtype, false) || least < round_to(dtype, least_positional) ||
         round_to(dtype, greatest / least) > widest_positional_ratio;
}

// Each has only the digits that it needs, and then spaces, so that the points line up.
Words positional_words(DType dtype, const std::vector<double>& finite) {
  Words words;
  words.reserve(finite.size());
  std::size_t longest = 0;
  for (const double value : finite) {
    const int decimals = std::min(decimals_needed(dtype, value).positional, most_decimals);
    words.push_back(without_final_zeros(fmt::format("{:#.{}f}", value, decimals)));
    longest = std::max(longest, count_decimals(words.back()));
  }
  for (std::string& word : words) word.append(longest - count_decimals(word), ' ');
  return words;
}

// All have as many digits as the longest needs, both after the point and in the exponent.
Words scientific_words(DType dtype, const std::vector<double>& finite) {
  std::size_t decimals = 0;
  std::size_t exponent_length = 0;
  for (const double value : finite) {
    const std::string text =
        fmt::format("{:#.{}e}", value, std::min(decimals_needed(dtype, value).scientific, most_decimals));
    const std::size_t mark = text.find('e');
    decimals = std::max(decimals, count_decimals(without_final_zeros(text.substr(0, mark))));
    exponent_length = std::max(exponent_length, text.size() - mark);
  }
  Words words;
  words.reserve(finite.size());
  for (const double value : finite) {
    std::string& word = words.emplace_back(fmt::format("{:#.{}e}", value, decimals));
    const std::size_t mark = word.find('e');
    if (word.size() - mark < exponent_length) word.insert(mark + 2, 1, '0');
  }
  return words;
}

Words float_words(const Tensor& tensor, const std::vector<std::int64_t>& positions) {
  std::vector<double> finite;
  for (const std::int64_t position : positions) {
    if (const double value = tensor.as_double(position); std::isfinite(value)) finite.push_back(value);
  }
  const DType dtype = tensor.dtype();
  Words words =
      needs_exponents(dtype, finite) ? scientific_words(dtype, finite) : positional_words(dtype, finite);
  for (std::int64_t i = 0; i < std::ssize(positions); ++i) {
    if (const double value = tensor.as_double(positions[i]); !std::isfinite(value))
      words.insert(words.begin() + i, non_finite_word(value));
  }
  return words;
}

std::string lone_element(const Tensor& tensor, std::int64_t position) {
  if (is_float(tensor.dtype())) return lone_float(tensor.dtype(), tensor.as_double(position));
  if (tensor.dtype() == DType::boolean) return tensor.as_integer(position) != 0 ? "True" : "False";
  if (tensor.dtype() == DType::u64) return std::to_string(tensor.data<std::uint64_t>()[position]);
  return std::to_string(tensor.as_integer(position));
}

// The elements at `positions`, in one width.
Words aligned_words(const Tensor& tensor, const std::vector<std::int64_t>& positions) {
  Words words(positions.size());
  if (is_float(tensor.dtype())) {
    words = float_words(tensor, positions);
  } else {
    std::ranges::transform(positions, words.begin(), [&](std::int64_t i) { return lone_element(tensor, i); });
  }
  std::size_t width = tensor.dtype() == DType::boolean ? std::string_view("False").size() : 0;
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
  return words;
}

// Nested brackets round the elements that are shown.
class Layout {
 public:
  explicit Layout(const Tensor& tensor) : tensor_(tensor), words_(aligned_words(tensor, shown_positions())) {}

  std::string text() && {
    write_axis(0);
    return std::move(text_);
  }

 private:
  bool is_abridged(std::int64_t extent) const {
    return tensor_.size() > most_shown_in_full && extent > 2 * shown_at_each_end;
  }

  // The index that is shown after `index`.
  std::int64_t next(std::int64_t index, std::int64_t extent) const {
    return is_abridged(extent) && index + 1 == shown_at_each_end ? extent - shown_at_each_end : index + 1;
  }

  std::vector<std::int64_t> shown_positions() const {
    std::vector<std::int64_t> positions{0};
    for (const std::int64_t extent : tensor_.extents()) {
      std::vector<std::int64_t> inner;
      for (const std::int64_t outer : positions) {
        for (std::int64_t i = 0; i < extent; i = next(i, extent)) inner.push_back(outer * extent + i);
      }
      positions = std::move(inner);
    }
    return positions;
  }

  void write_axis(int axis) {
    const std::int64_t extent = tensor_.extents()[axis];
    text_ += '[';
    for (std::int64_t i = 0; i < extent; i = next(i, extent)) {
      if (is_abridged(extent) && i == extent - shown_at_each_end) {
        constexpr std::string_view gap = "...";
        separate(axis, gap.size());
        text_ += gap;
      }
      if (i > 0) separate(axis, words_.front().size());
      if (axis + 1 < tensor_.rank()) {
        write_axis(axis + 1);
      } else {
        text_ += words_[written_++];
      }
    }
    text_ += ']';
  }

  // A row goes on while a word of `length` leaves room for every closing bracket. Outer axes are set apart by
  // one more line each.
  void separate(int axis, std::size_t length) {
    const int inner_axes = tensor_.rank() - axis - 1;
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (inner_axes == 0 && column + 1 + length + tensor_.rank() <= line_width) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(std::max(inner_axes, 1), '\n').append(axis + 1, ' ');
  }

  const Tensor& tensor_;
  Words words_;
  std::size_t written_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (tensor.size() == 0) return "[]";
  return tensor.rank() == 0 ? lone_element(tensor, 0) : Layout(tensor).text();
}

}  // namespace sinter
