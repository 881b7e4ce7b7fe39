#include "sinter/codegen/inspect/diagnose/comparison.hpp"

#include <cmath>

#include "sinter/graph/types/format.hpp"

namespace sinter::diagnose {
namespace {

bool agree(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance.absolute + tolerance.relative * std::abs(expected);
}

}  // namespace

Comparison compare(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (actual.type() != expected.type()) {
    return {.fault = fmt::format("is {}, expected {}", actual.type(), expected.type())};
  }
  Comparison result;
  std::int64_t wrong = 0;
  std::int64_t first = 0;
  for (std::int64_t i = 0; i < actual.size(); ++i) {
    const double got = actual.as_double(i);
    const double wanted = expected.as_double(i);
    if (std::isfinite(got) && std::isfinite(wanted)) {
      result.largest_difference = std::max(result.largest_difference, std::abs(got - wanted));
    }
    const bool right = is_float(actual.dtype()) ? agree(got, wanted, tolerance)
                                                : actual.as_integer(i) == expected.as_integer(i);
    if (!right && wrong++ == 0) first = i;
  }
  if (wrong > 0) {
    result.fault = fmt::format("{} of {} elements differ; {} is {}, expected {}", wrong, actual.size(),
                               format_index(actual.extents(), first), format_element(actual, first),
                               format_element(expected, first));
  }
  return result;
}

std::vector<std::int64_t> non_finite_elements(const Tensor& tensor) {
  std::vector<std::int64_t> places;
  const auto collect = [&]<typename T>(std::span<const T> elements) {
    for (std::size_t i = 0; i < elements.size(); ++i) {
      if (!std::isfinite(elements[i])) places.push_back(static_cast<std::int64_t>(i));
    }
  };
  if (tensor.dtype() == DType::f64) {
    collect(tensor.data<double>());
  } else if (is_float(tensor.dtype())) {
    collect(tensor.cast(DType::f32).data<float>());
  }
  return places;
}

std::string format_index(const Extents& extents, std::int64_t index) {
  Extents indices(extents.size());
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    indices[axis] = index % extents[axis];
    index /= extents[axis];
  }
  return fmt::format("[{}]", fmt::join(indices, ","));
}

std::string format_element(const Tensor& tensor, std::int64_t index, int digits) {
  if (std::isnan(tensor.as_double(index))) return "nan";  // whose sign means nothing
  if (is_float(tensor.dtype())) return fmt::format("{:.{}g}", tensor.as_double(index), digits);
  const std::int64_t value = tensor.as_integer(index);
  if (tensor.dtype() == DType::boolean) return value != 0 ? "true" : "false";
  return tensor.dtype() == DType::u64 ? std::to_string(static_cast<std::uint64_t>(value))
                                      : std::to_string(value);
}

}  // namespace sinter::diagnose
