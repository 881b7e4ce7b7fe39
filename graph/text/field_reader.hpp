// Reads the values in graph text: numbers, sizes, types and tensors.
#pragma once

#include "sinter/graph/text/scanner.hpp"
#include "sinter/graph/text/text.hpp"

namespace sinter::text {

class FieldReader {
 public:
  FieldReader(Scanner& scanner, const TensorResolver& resolver) : scanner_(scanner), resolver_(resolver) {}

  // One overload for each type that an ir::Attribute may point to.
  void read(bool& value);
  void read(int& value);
  void read(std::int64_t& value);
  void read(double& value);
  void read(DType& dtype);
  void read(Dim& dim);
  void read(std::vector<int>& list);
  void read(Shape& shape);
  void read(TensorType& type);
  void read(Tensor& tensor);
  template <typename T>
  void read(std::optional<T>& field) {
    read(field.emplace());
  }

  template <typename T>
  T read() {
    T value{};
    read(value);
    return value;
  }

  // A number, as a tensor of rank 0.
  Tensor read_scalar(DType dtype);
  // `name low..high`, which must come before the symbol's first use.
  void read_symbol_declaration();
  // Fails at the first mention of a symbol that is not among `defined`.
  void check_symbols(const std::vector<Dim>& defined) const;

 private:
  struct Symbol {
    Dim dim;
    std::size_t first_mention;
  };

  void read_element(DType dtype, std::byte* element);
  void store(std::size_t position, std::string_view word, DType dtype, void* element) const;
  template <typename ReadItem>
  void read_list(ReadItem read_item);
  Tensor read_elements(const TensorType& type);
  Tensor resolve(const TensorType& type);

  Dim read_sum(int depth);
  Dim read_product(int depth);
  Dim read_factor(int depth);

  Scanner& scanner_;
  const TensorResolver& resolver_;
  std::map<std::string, Symbol> symbols_;
};

}  // namespace sinter::text
