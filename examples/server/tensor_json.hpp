// The protocol's names for element types, and tensors' values as JSON.
#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "sinter/runtime/executable.hpp"

namespace server {

// Such as `FP32`.
std::string_view datatype_name(sinter::DType dtype);

// The number of elements in `extents`, or more than `most` if it is more.
std::int64_t count_up_to(const sinter::Extents& extents, std::int64_t most);

// `data` is flat, or nested as the shape is. Throws a Refusal for anything else, and for a value that the
// type cannot hold.
sinter::Tensor read_values(const nlohmann::json& data, const sinter::Port& port,
                           const sinter::Extents& extents);

// A flat array. Throws a Refusal for an infinity or a NaN, which JSON lacks.
nlohmann::json write_values(const sinter::Tensor& tensor, const std::string& name);

}  // namespace server
