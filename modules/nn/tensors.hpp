// The tensors inside a module's arguments and result, as the flat lists that hooks see.
#pragma once

#include <ranges>
#include <tuple>

#include "sinter/graph/graph.hpp"

namespace sinter::nn {

using Tensors = std::vector<GraphTensor>;

// Visits the tensors in `value`, looking inside optionals, tuples, containers, and structs whose `tensors()`
// returns a `std::tie` of their members. Anything else holds none.
template <typename T, typename Visit>
void for_each_tensor(T& value, const Visit& visit) {
  if constexpr (std::derived_from<T, GraphTensor>) {
    visit(value);
  } else if constexpr (requires { value.tensors(); }) {
    auto members = value.tensors();
    for_each_tensor(members, visit);
  } else if constexpr (requires { value.has_value(), *value; }) {
    if (value.has_value()) for_each_tensor(*value, visit);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply([&](auto&... members) { (for_each_tensor(members, visit), ...); }, value);
  } else if constexpr (std::ranges::range<T>) {
    for (auto&& element : value) for_each_tensor(element, visit);
  }
}

template <typename T>
Tensors collect_tensors(T& value) {
  Tensors tensors;
  for_each_tensor(value, [&](const GraphTensor& tensor) { tensors.push_back(tensor); });
  return tensors;
}

// There are as many `tensors` as `value` holds.
template <typename T>
void replace_tensors(T& value, const Tensors& tensors) {
  auto next = tensors.begin();
  for_each_tensor(value, [&]<typename Held>(Held& tensor) { tensor = Held(*next++); });
}

}  // namespace sinter::nn
