// Values as bytes. A number takes 8, least significant first. A string or a list is its length and then its
// items, an optional value is a list of at most one, and a struct is its fields in order. SharedBytes are an
// offset and a size: the bytes themselves lie apart, each once, in the data.
#pragma once

#include <tuple>

#include "sinter/runtime/shared_bytes.hpp"

namespace sinter::artifact {

// `Fields<T>::of(value)` ties the fields of a struct.
template <typename T>
struct Fields;

// It names every field, so a struct cannot gain one without a change here.
#define SINTER_FIELDS(Type, ...)    \
  template <>                       \
  struct Fields<Type> {             \
    static auto of(auto& value) {   \
      auto& [__VA_ARGS__] = value;  \
      return std::tie(__VA_ARGS__); \
    }                               \
  }

class Encoder {
 public:
  template <typename T>
  void put(const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      put_number(static_cast<std::uint64_t>(value));
    } else {
      std::apply([this](const auto&... fields) { (this->put(fields), ...); }, Fields<T>::of(value));
    }
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }
  template <typename T>
  void put(const std::optional<T>& item) {
    put(item.has_value());
    if (item) put(*item);
  }
  template <typename T>
  void put(const std::shared_ptr<const T>& item) {
    put(item != nullptr);
    if (item) put(*item);
  }
  void put(const std::string& text);
  void put(const SharedBytes& bytes);
  void put(const Dim& dim);
  void put(const Tensor& tensor);

  const std::string& bytes() const { return bytes_; }
  // In pieces, which last as long as the SharedBytes do. Each of those starts at an aligned offset.
  std::span<const std::string_view> data() const { return data_; }

 private:
  struct ByContents {
    bool operator()(std::string_view a, std::string_view b) const {
      return a.size() != b.size() ? a.size() < b.size() : a.data() != b.data() && a < b;
    }
  };

  void put_number(std::uint64_t number);

  std::string bytes_;
  std::vector<std::string_view> data_;
  std::uint64_t data_size_ = 0;
  std::map<std::string_view, std::uint64_t, ByContents> offsets_;
};

// Each `get` throws `invalid_file` rather than read past the end.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}
  // The data lasts as long as `owner`.
  Decoder(std::string_view bytes, std::string_view data, std::shared_ptr<const void> owner)
      : bytes_(bytes), data_(data), owner_(std::move(owner)) {}

  template <typename T>
  T take() {
    T value{};
    get(value);
    return value;
  }

  template <typename T>
  void get(T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      value = static_cast<T>(take_number());
    } else {
      std::apply([this](auto&... fields) { (this->get(fields), ...); }, Fields<T>::of(value));
    }
  }
  template <typename T>
  void get(std::vector<T>& items) {
    for (std::uint64_t count = take_number(); count > 0; --count) items.push_back(take<T>());
  }
  template <typename T>
  void get(std::optional<T>& item) {
    if (take<bool>()) item = take<T>();
  }
  template <typename T>
  void get(std::shared_ptr<const T>& item) {
    if (take<bool>()) item = std::make_shared<const T>(take<T>());
  }
  void get(std::string& text);
  void get(SharedBytes& bytes);
  void get(DType& dtype);
  void get(Dim& dim);
  void get(Tensor& tensor);

 private:
  std::string_view take_bytes(std::uint64_t size);
  std::uint64_t take_number();
  Dim take_factor();

  std::string_view bytes_;
  std::string_view data_;
  std::shared_ptr<const void> owner_;
  int depth_ = 0;  // of the Dim that is being read
};

// The zeros that bring `size` bytes up to the alignment of memory.
std::string_view padding_after(std::uint64_t size);

}  // namespace sinter::artifact
