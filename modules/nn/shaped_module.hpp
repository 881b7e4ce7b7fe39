// Modules whose types say what they do to a shape, so that a Shaped tensor stays one and a Sequential is
// checked.
#pragma once

#include "sinter/modules/nn/module.hpp"
#include "sinter/modules/nn/shaped.hpp"

namespace sinter::nn {

// A module whose result has its input's shape.
class SameShape : public Module {
 public:
  using Module::operator();
  template <std::int64_t... Sizes>
  Shaped<Sizes...> operator()(const Shaped<Sizes...>& x, Location location = Location::current()) const {
    return Shaped<Sizes...>(Module::operator()(x, location), location);
  }

 protected:
  SameShape() = default;
  explicit SameShape(Builtin builtin) : Module(std::move(builtin)) {}
};

// A module from [..., In] to [..., Out].
template <std::int64_t In, std::int64_t Out, std::derived_from<Module> Base = Module>
class Mapping : public Base {
 public:
  static constexpr std::int64_t in_features = In;
  static constexpr std::int64_t out_features = Out;

  using Base::Base;
  using Base::operator();
  template <std::int64_t... Sizes>
  auto operator()(const Shaped<Sizes...>& x, Location location = Location::current()) const {
    constexpr bool fits =
        sizeof...(Sizes) > 0 && detail::sizes_agree(detail::from_end(Shaped<Sizes...>::sizes, 1), In);
    static_assert(fits, "module: the input's last size is not the module's input size");
    constexpr auto sizes = [] {
      auto result = Shaped<Sizes...>::sizes;
      if (!result.empty()) result.back() = Out;
      return result;
    }();
    return typename detail::ShapedFrom<sizes>::Type(Module::operator()(x, location), location);
  }
};

}  // namespace sinter::nn
