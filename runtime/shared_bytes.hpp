// Bytes that never change, wherever they lie: in a tensor, a string or a mapped file.
#pragma once

#include <string>

#include "sinter/graph/types/tensor.hpp"

namespace sinter {

class SharedBytes {
 public:
  SharedBytes() = default;
  // `bytes` last as long as `owner` does.
  SharedBytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}
  explicit SharedBytes(const Tensor& tensor)
      : SharedBytes(tensor.bytes(), std::make_shared<Tensor>(tensor)) {}
  explicit SharedBytes(std::string text) {
    const auto owner = std::make_shared<const std::string>(std::move(text));
    *this = {std::as_bytes(std::span(*owner)), owner};
  }

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }
  std::size_t size() const { return bytes_.size(); }

 private:
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace sinter
