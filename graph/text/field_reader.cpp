#include "sinter/graph/text/field_reader.hpp"

#include "sinter/graph/ir/limits.hpp"
#include "sinter/graph/text/number.hpp"
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter::text {
namespace {

// Far beyond any real size. Algebra on a Dim recurses on its depth, and a product of sums multiplies out.
constexpr int max_depth = 64;
constexpr std::size_t max_factors = 4096;

std::string too_many_factors() {
  return fmt::format("this size expands to more than {} factors", max_factors);
}

std::size_t count_factors(const Dim& dim) {
  std::size_t count = 0;
  for (const Dim::Term& term : dim.terms()) count += term.factors.size();
  return count;
}

}  // namespace

void FieldReader::store(std::size_t position, std::string_view word, DType dtype, void* element) const {
  if (!parse_number(word, dtype, static_cast<std::byte*>(element))) {
    scanner_.fail_at(position, fmt::format("{:.40} is not a value of {}", quote(word), dtype));
  }
}

void FieldReader::read_element(DType dtype, std::byte* element) {
  const std::size_t position = scanner_.position();
  store(position, scanner_.number_word("a value"), dtype, element);
}

template <typename ReadItem>
void FieldReader::read_list(ReadItem read_item) {
  const auto skip_line_ends = [](Scanner& scanner) {
    while (scanner.accept("\n")) {
    }
  };
  // If it is missing, the error belongs on this line and not on the next.
  const auto accept_end = [&] {
    Scanner ahead = scanner_;
    skip_line_ends(ahead);
    if (!ahead.accept("]")) return false;
    scanner_ = ahead;
    return true;
  };
  scanner_.expect("[");
  if (accept_end()) return;
  do {
    skip_line_ends(scanner_);
    read_item();
  } while (scanner_.accept(","));
  if (!accept_end()) scanner_.fail_expecting("',' or ']'");
}

void FieldReader::read(bool& value) { read_element(DType::boolean, reinterpret_cast<std::byte*>(&value)); }

void FieldReader::read(double& value) { read_element(DType::f64, reinterpret_cast<std::byte*>(&value)); }

void FieldReader::read(int& value) {
  const std::size_t position = scanner_.position();
  store(position, scanner_.integer_word("an integer"), DType::i32, &value);
}

void FieldReader::read(std::int64_t& value) {
  const std::size_t position = scanner_.position();
  store(position, scanner_.integer_word("an integer"), DType::i64, &value);
}

void FieldReader::read(DType& dtype) {
  for (const DType each : all_dtypes) {
    if (!scanner_.accept_word(to_string(each))) continue;
    dtype = each;
    return;
  }
  scanner_.fail_expecting(fmt::format("a dtype ({})", fmt::join(all_dtypes, ", ")));
}

void FieldReader::read(Dim& dim) { dim = read_sum(0); }

void FieldReader::read(std::vector<int>& list) {
  list.clear();
  read_list([&] { read(list.emplace_back()); });
}

void FieldReader::read(Shape& shape) {
  shape.clear();
  read_list([&] {
    if (shape.size() == ir::most_axes)
      scanner_.fail_at(scanner_.position(), fmt::format("a shape has more than {} axes", ir::most_axes),
                       ErrorCode::unsupported);
    read(shape.emplace_back());
  });
}

void FieldReader::read(TensorType& type) {
  read(type.dtype);
  read(type.shape);
}

void FieldReader::read(Tensor& tensor) {
  const std::size_t position = scanner_.position();
  const auto type = read<TensorType>();
  if (!std::ranges::all_of(type.shape, [](const Dim& dim) { return dim.is_static() && dim.value() >= 0; })) {
    scanner_.fail_at(position, "a tensor's sizes must be fixed, and not negative");
  }
  scanner_.citing(position, [&] { return byte_count(type); });
  if (scanner_.at("...")) {
    scanner_.fail_at(scanner_.position(), "the values were left out when this text was printed for display");
  }
  if (scanner_.accept_word("from")) {
    tensor = resolve(type);
  } else {
    tensor = type.rank() == 0 && !scanner_.at("[") ? read_scalar(type.dtype) : read_elements(type);
  }
}

Tensor FieldReader::read_scalar(DType dtype) {
  Tensor scalar(dtype, {});
  read_element(dtype, scalar.mutable_bytes().data());
  return scalar;
}

// Memory grows with the text that was read, whatever size the type claims.
Tensor FieldReader::read_elements(const TensorType& type) {
  const std::size_t position = scanner_.position();
  const std::size_t width = size_of(type.dtype);
  std::vector<std::byte> bytes;
  read_list([&] {
    bytes.resize(bytes.size() + width);
    read_element(type.dtype, &bytes[bytes.size() - width]);
  });
  const Extents extents = evaluate(type.shape);
  if (bytes.size() / width != element_count(extents)) {
    scanner_.fail_at(position, fmt::format("{} has {} elements, but {} are given", type,
                                           element_count(extents), bytes.size() / width));
  }
  return Tensor(TensorView{type.dtype, extents, bytes.data()});
}

Tensor FieldReader::resolve(const TensorType& type) {
  const std::size_t position = scanner_.position();
  const std::string key = scanner_.name("the key of a stored tensor");
  return scanner_.citing(position, [&] {
    if (!resolver_) {
      fail(ErrorCode::invalid_argument, "{} is stored outside the text, and no resolver was given",
           quote(key));
    }
    Tensor tensor = resolver_(key, type);
    if (tensor.type() != type)
      fail(ErrorCode::invalid_file, "{} is {}, not {}", quote(key), tensor.type(), type);
    return tensor;
  });
}

void FieldReader::read_symbol_declaration() {
  const std::size_t position = scanner_.position();
  const std::string name = scanner_.name("the name of a size");
  if (symbols_.contains(name)) {
    scanner_.fail_at(position,
                     fmt::format("the size {} must be declared once, before its first use", quote(name)));
  }
  Interval bounds;
  if (!scanner_.at_statement_end()) {
    read(bounds.low);
    scanner_.expect("..");
    if (!scanner_.at_statement_end()) read(bounds.high);
  }
  symbols_[name] = {scanner_.citing(position, [&] { return Dim::symbol(name, bounds); }), position};
}

void FieldReader::check_symbols(const std::vector<Dim>& defined) const {
  for (const auto& [name, symbol] : symbols_) {
    if (std::ranges::find(defined, symbol.dim) != defined.end()) continue;
    scanner_.fail_at(symbol.first_mention,
                     fmt::format("the size {} is not an axis of any input", quote(name)));
  }
}

Dim FieldReader::read_sum(int depth) {
  Dim sum = read_product(depth);
  while (scanner_.at("+") || scanner_.at("-")) {
    const std::size_t position = scanner_.position();
    const bool subtracts = scanner_.at("-");
    scanner_.expect(subtracts ? "-" : "+");
    const Dim term = read_product(depth);
    if (count_factors(sum) > max_factors) scanner_.fail_at(position, too_many_factors());
    sum = scanner_.citing(position, [&] { return subtracts ? sum - term : sum + term; });
  }
  return sum;
}

Dim FieldReader::read_product(int depth) {
  Dim product = read_factor(depth);
  while (true) {
    const std::size_t position = scanner_.position();
    if (scanner_.accept("*")) {
      const Dim factor = read_factor(depth);
      if (count_factors(product) * count_factors(factor) > max_factors) {
        scanner_.fail_at(position, too_many_factors());
      }
      product = scanner_.citing(position, [&] { return product * factor; });
    } else if (const bool divides = scanner_.accept("/"); divides || scanner_.accept("%")) {
      const Dim divisor = read_factor(++depth);  // a/b/c nests as (a/b)/c does
      if (divisor == 0) scanner_.fail_at(position, "division by zero");
      product = scanner_.citing(position, [&] { return divides ? product / divisor : product % divisor; });
    } else {
      return product;
    }
  }
}

Dim FieldReader::read_factor(int depth) {
  const std::size_t position = scanner_.position();
  if (depth > max_depth)
    scanner_.fail_at(position, fmt::format("this size is nested more than {} deep", max_depth));
  if (scanner_.at_digit()) return read<std::int64_t>();
  if (scanner_.accept("-")) {
    const Dim operand = read_factor(depth + 1);
    return scanner_.citing(position, [&] { return -operand; });
  }
  if (scanner_.accept("(")) {
    Dim inner = read_sum(depth + 1);
    scanner_.expect(")");
    return inner;
  }
  const std::string name = scanner_.name("a size");
  if ((name == "min" || name == "max") && scanner_.accept("(")) {
    const Dim left = read_sum(depth + 1);
    scanner_.expect(",");
    const Dim right = read_sum(depth + 1);
    scanner_.expect(")");
    return name == "min" ? min(left, right) : max(left, right);
  }
  if (!symbols_.contains(name)) {
    symbols_[name] = {scanner_.citing(position, [&] { return Dim::symbol(name); }), position};
  }
  return symbols_[name].dim;
}

}  // namespace sinter::text
