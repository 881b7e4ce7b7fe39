#include "sinter/examples/server/tensor_json.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include <nlohmann/json.hpp>

#include "sinter/examples/server/refusal.hpp"

namespace server {
namespace {

using nlohmann::json;
using sinter::DType;

// The elements in row-major order, unless `data` has another shape.
std::optional<std::vector<const json*>> flatten(const json& data, const sinter::Extents& extents) {
  if (!data.is_array()) return std::nullopt;
  const std::int64_t length = static_cast<std::int64_t>(data.size());
  const bool nested = length > 0 && data[0].is_array();
  std::vector<const json*> level = {&data};
  for (const std::int64_t extent : nested ? extents : sinter::Extents{count_up_to(extents, length)}) {
    std::vector<const json*> next;
    for (const json* array : level) {
      if (!array->is_array() || array->size() != static_cast<std::size_t>(extent)) return std::nullopt;
      for (const json& element : *array) next.push_back(&element);
    }
    level = std::move(next);
  }
  return level;
}

template <typename T>
std::optional<T> read_element(const json& value) {
  if constexpr (std::is_same_v<T, bool>) {
    if (value.is_boolean()) return value.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    if (value.is_number_unsigned()) {
      if (std::in_range<T>(value.get<std::uint64_t>())) return value.get<T>();
    } else if (value.is_number_integer() && std::in_range<T>(value.get<std::int64_t>())) {
      return value.get<T>();
    }
  } else if (value.is_number()) {
    using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;
    const T rounded(value.get<Wide>());
    if (std::isfinite(static_cast<Wide>(rounded))) return rounded;
  }
  return std::nullopt;
}

}  // namespace

std::string_view datatype_name(DType dtype) {
  switch (dtype) {
    case DType::boolean: return "BOOL";
    case DType::i8: return "INT8";
    case DType::i16: return "INT16";
    case DType::i32: return "INT32";
    case DType::i64: return "INT64";
    case DType::u8: return "UINT8";
    case DType::u16: return "UINT16";
    case DType::u32: return "UINT32";
    case DType::u64: return "UINT64";
    case DType::f16: return "FP16";
    case DType::bf16: return "BF16";
    case DType::f32: return "FP32";
    case DType::f64: break;
  }
  return "FP64";
}

std::int64_t count_up_to(const sinter::Extents& extents, std::int64_t most) {
  if (std::ranges::count(extents, 0) > 0) return 0;
  std::int64_t count = 1;
  for (const std::int64_t extent : extents) {
    if (extent > most / count) return most + 1;
    count *= extent;
  }
  return count;
}

sinter::Tensor read_values(const json& data, const sinter::Port& port, const sinter::Extents& extents) {
  const auto elements = flatten(data, extents);
  if (!elements) {
    malformed("the data of input {} do not fill its shape, {}", port.name,
              to_string(sinter::to_shape(extents)));
  }
  sinter::Tensor tensor(port.type.dtype, extents);
  sinter::with_element_type(port.type.dtype, [&]<typename T>(T) {
    const std::span<T> values = tensor.mutable_data<T>();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::optional<T> value = read_element<T>(*(*elements)[i]);
      if (!value) malformed("element {} of input {} is no {}", i, port.name, datatype_name(port.type.dtype));
      values[i] = *value;
    }
  });
  return tensor;
}

json write_values(const sinter::Tensor& tensor, const std::string& name) {
  json data = json::array();
  sinter::with_element_type(tensor.dtype(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      for (const T value : tensor.data<T>()) data.push_back(value);
    } else {
      for (std::int64_t i = 0; i < tensor.size(); ++i) {
        const double value = tensor.as_double(i);
        if (!std::isfinite(value))
          malformed("output {} holds {}, which JSON lacks: ask for binary_data", name, value);
        data.push_back(value);
      }
    }
  });
  return data;
}

}  // namespace server
