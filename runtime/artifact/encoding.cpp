#include "sinter/runtime/artifact/encoding.hpp"

#include <bit>
#include <cstring>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/memory.hpp"
#include "sinter/runtime/artifact/contents.hpp"

namespace sinter::artifact {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers and weights are stored as they lie");

using Kind = Dim::Atom::Kind;

// Far beyond any model's sizes, and well within a small thread's stack.
constexpr int deepest_dim = 1000;

}  // namespace

SINTER_FIELDS(Interval, low, high);

std::string_view padding_after(std::uint64_t size) {
  static constexpr std::array<char, memory_alignment> zeros{};
  return {zeros.data(), -size % zeros.size()};
}

void Encoder::put_number(std::uint64_t number) {
  bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void Encoder::put(const std::string& text) {
  put(text.size());
  bytes_ += text;
}

void Encoder::put(const SharedBytes& bytes) {
  const auto [entry, added] = offsets_.try_emplace(bytes.text(), data_size_);
  if (added) {
    data_.push_back(bytes.text());
    data_.push_back(padding_after(bytes.size()));
    data_size_ += bytes.size() + data_.back().size();
  }
  put(entry->second);
  put(bytes.size());
}

void Encoder::put(const Dim& dim) {
  put(dim.constant());
  put(dim.terms().size());
  for (const Dim::Term& term : dim.terms()) {
    put(term.coefficient);
    put(term.factors.size());
    for (const AtomRef& atom : term.factors) {
      put(atom->kind);
      put(atom->bounds);
      if (atom->kind == Kind::symbol) {
        put(atom->name);  // a run binds no counter, so none has a limit
      } else {
        put(atom->left);
        put(atom->right);
      }
    }
  }
}

void Encoder::put(const Tensor& tensor) {
  put(tensor.dtype());
  put(tensor.extents());
  put(std::string(SharedBytes(tensor).text()));
}

std::string_view Decoder::take_bytes(std::uint64_t size) {
  if (size > bytes_.size()) fail(ErrorCode::invalid_file, "a table ends early");
  const std::string_view taken = bytes_.substr(0, size);
  bytes_.remove_prefix(size);
  return taken;
}

std::uint64_t Decoder::take_number() {
  std::uint64_t number = 0;
  std::memcpy(&number, take_bytes(sizeof number).data(), sizeof number);
  return number;
}

void Decoder::get(std::string& text) { text = take_bytes(take_number()); }

void Decoder::get(SharedBytes& bytes) {
  const std::uint64_t offset = take_number();
  const std::uint64_t size = take_number();
  if (offset > data_.size() || size > data_.size() - offset || offset % memory_alignment != 0)
    fail(ErrorCode::invalid_file, "it has no block of {} bytes at offset {}", size, offset);
  bytes = {std::as_bytes(std::span(data_.substr(offset, size))), owner_};
}

void Decoder::get(DType& dtype) {
  const std::uint64_t number = take_number();
  if (number >= all_dtypes.size()) fail(ErrorCode::invalid_file, "there is no dtype {}", number);
  dtype = all_dtypes[number];
}

Dim Decoder::take_factor() {
  const auto kind = take<Kind>();
  const auto bounds = take<Interval>();
  if (kind == Kind::symbol) return Dim::symbol(take<std::string>(), bounds);
  if (kind < Kind::symbol || kind > Kind::maximum) fail(ErrorCode::invalid_file, "a size is malformed");
  Dim left = take<Dim>();
  return make_atom(kind, std::move(left), take<Dim>(), bounds);
}

// The form is rebuilt as it was, with no algebra that could choose another.
void Decoder::get(Dim& dim) {
  if (++depth_ > deepest_dim) fail(ErrorCode::invalid_file, "a size is nested over {} deep", deepest_dim);
  const auto constant = take<std::int64_t>();
  std::vector<Dim::Term> terms;
  for (std::uint64_t count = take_number(); count > 0; --count) {
    Dim::Term term{.coefficient = take<std::int64_t>()};
    for (std::uint64_t factors = take_number(); factors > 0; --factors)
      term.factors.push_back(take_factor().terms().front().factors.front());
    std::ranges::sort(term.factors, [](const AtomRef& a, const AtomRef& b) { return compare(a, b) < 0; });
    terms.push_back(std::move(term));
  }
  dim = Dim::from_terms(std::move(terms), constant);
  --depth_;
}

void Decoder::get(Tensor& tensor) {
  const TensorType type{take<DType>(), to_shape(take<Extents>())};
  tensor = restore_tensor(type, SharedBytes(take<std::string>()));
}

}  // namespace sinter::artifact
