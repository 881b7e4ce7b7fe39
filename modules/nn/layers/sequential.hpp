// Layers that are applied one after another.
#pragma once

#include "sinter/modules/nn/shaped_module.hpp"

namespace sinter {
namespace detail {

// What the types of some layers tell of the last axis, as they are applied in turn.
struct Chain {
  std::int64_t in = dynamic;
  std::int64_t out = dynamic;
  bool only_last_axis = true;  // whether the other axes stay as they are
  bool fits = true;

  template <typename Layer>
  constexpr void append() {
    if constexpr (requires { Layer::in_features, Layer::out_features; }) {
      fits = fits && sizes_agree(out, Layer::in_features);
      if (!mapped_) in = Layer::in_features;
      out = Layer::out_features;
      mapped_ = true;
    } else if constexpr (!std::derived_from<Layer, nn::SameShape>) {
      out = dynamic;
      only_last_axis = false;
    }
  }

 private:
  bool mapped_ = false;
};

template <typename... Layers>
inline constexpr Chain chain_of = [] {
  Chain chain;
  (chain.append<Layers>(), ...);
  if (!chain.only_last_axis) chain.in = chain.out = dynamic;
  return chain;
}();

}  // namespace detail

namespace nn {

// A module that can be called with one tensor, and gives one.
template <typename T>
concept Layer =
    std::derived_from<T, ModuleBase> && std::is_invocable_r_v<GraphTensor, const T&, const GraphTensor&>;

// Its layers are named 0, 1, 2 and so on. `Sequential(layers...)` has the type `Sequential<In, Out>` if the
// layers' types tell those sizes, and any of them converts to `Sequential<>`. One that is given only another
// Sequential is a copy of that.
template <std::int64_t In = dynamic, std::int64_t Out = dynamic>
class Sequential;

template <>
class Sequential<> : public Module {
 public:
  template <Layer... Layers>
    requires(sizeof...(Layers) != 1 || !(std::derived_from<Layers, Sequential> && ...))
  explicit Sequential(const Layers&... layers) : Module(Builtin{"Sequential"}) {
    static_assert(detail::chain_of<Layers...>.fits,
                  "Sequential: a layer's input size is not the output size of the layer before it");
    (append(layers), ...);
  }

  void append(const Layer auto& layer) {
    add_step(layer, [layer](const GraphTensor& x) -> GraphTensor { return layer(x); });
  }

 protected:
  GraphTensor forward(const GraphTensor& x) const override;

 private:
  void add_step(const ModuleBase& layer, std::function<GraphTensor(const GraphTensor&)> step);
};

template <std::int64_t In, std::int64_t Out>
class Sequential : public Mapping<In, Out, Sequential<>> {
 public:
  template <Layer... Layers>
  explicit Sequential(const Layers&... layers) : Mapping<In, Out, Sequential<>>(layers...) {
    constexpr detail::Chain chain = detail::chain_of<Layers...>;
    static_assert(detail::sizes_agree(chain.in, In) && detail::sizes_agree(chain.out, Out),
                  "Sequential: its layers' sizes are not those of its type");
  }
};

template <Layer... Layers>
explicit Sequential(const Layers&...)
    -> Sequential<detail::chain_of<Layers...>.in, detail::chain_of<Layers...>.out>;

}  // namespace nn
}  // namespace sinter
