// The sizes of one run. Its inputs give some, and it finds the rest as it goes.
#pragma once

#include "sinter/graph/types/signature.hpp"

namespace sinter {

// The inputs' symbols, then the found sizes.
std::vector<Dim> all_symbols(const Signature& signature);

// How many sizes a run must have found before it can evaluate this.
std::size_t sizes_needed(const Signature& signature, const Dim& dim);
std::size_t sizes_needed(const Signature& signature, const Requirement& requirement);

// Throws for a false one of the requirements that need exactly `found` sizes.
void check_requirements(const Signature& signature, std::size_t found, const Bindings& bindings);

// Gives found size `number` its value, and checks it and the requirements that waited for it. An error cites
// `node`.
void find_size(const Signature& signature, std::size_t number, std::int64_t value, std::string_view node,
               Bindings& bindings);

// " with batch = 2, seq = 7", for the symbols of `dims`.
std::string describe_symbols(std::span<const Dim> dims, const Bindings& bindings);

// The most that sizes can be in a run, whatever it finds. For a graph that finds none, these are the sizes
// themselves. It allocates nothing, unless the graph finds more than 16.
class SizeLimits {
 public:
  // Both must outlive it. Only the inputs' symbols are read from `bindings`.
  SizeLimits(const Signature& signature, const Bindings& bindings);

  // Throws `unsupported` where no limit can be shown.
  std::int64_t of(const Dim& dim) const;
  Extents of(const Shape& shape) const;

 private:
  const Signature& signature_;
  const Bindings& bindings_;
  // The most that these inputs let each of the first `count_` found sizes be.
  std::size_t count_ = 0;
  std::array<std::int64_t, 16> first_limits_;
  std::vector<std::int64_t> later_limits_;
};

}  // namespace sinter
