// Which of Winograd's filters a convolution takes, by an estimate of the cycles that one image costs.
#include <cmath>

#include "sinter/codegen/cpu/schedule/convolution/convolution.hpp"
#include "sinter/codegen/cpu/schedule/tile_shape.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// The limits that docs/numerics.md states. With fewer channels or features, the transforms cost what they
// save.
constexpr std::int64_t least_channels = 16;
constexpr std::int64_t most_taps = 5;
// What an image's symbolic side is taken to be.
constexpr std::int64_t typical_side = 224;

constexpr double fmas_per_cycle = 2;
// A register tile with fewer rows waits for its FMAs' results.
constexpr double least_rows = 4;
// Weights come from memory once a run, and the transformed ones are several times as large.
constexpr double weight_bytes_per_cycle = 6;
// For each vector that goes into or comes out of the products.
constexpr double transform_cycles = 3;
// Its rounding errors are larger, so it must win clearly.
constexpr double required_share = 0.85;

std::int64_t typical(const Dim& size) {
  Bindings sizes;
  for (const Dim& symbol : size.symbols())
    sizes.set(*symbol.symbol_name(), std::clamp(typical_side, symbol.bounds().low, symbol.bounds().high));
  return std::max<std::int64_t>(size.evaluate(sizes), 1);
}

bool applies(const Frame& frame, const Product& product) {
  const ir::Conv& conv = *product.convolution();
  if (!frame.graph()[product.node().input(1)].is<ir::Constant>() || product.dtype() != DType::f32 ||
      conv.strides.size() > 2 || element_count(product.left().shape()) == 0) {
    return false;
  }
  const Shape& weight = product.right().shape();
  for (std::size_t axis = 0; axis < conv.strides.size(); ++axis) {
    if (conv.strides[axis] != 1 || conv.dilations[axis] != 1 || weight[axis].value() > most_taps)
      return false;
  }
  return std::min(weight.end()[-2].value(), product.columns().value()) >= least_channels;
}

std::vector<MinimalFilter> filters_for(int taps) {
  if (taps == 1) return {{}};
  std::vector<MinimalFilter> filters;
  for (const int size : {4, 6}) {
    if (size > taps) filters.push_back({size - taps + 1, taps});
  }
  return filters;
}

class CostModel {
 public:
  CostModel(const Product& product, const Machine& machine)
      : result_(product.node().type.shape),
        channels_(static_cast<double>(product.right().shape().end()[-2].value())),
        lanes_(machine.lanes()) {
    const int panel = winograd_tile(product, machine).columns();
    features_ = static_cast<double>(ceil_div(product.columns(), panel).value() * panel);
  }

  double direct(std::span<const MinimalFilter> filters) const {
    double taps = 1;
    double pixels = 1;
    for (std::size_t axis = 0; axis < filters.size(); ++axis) {
      taps *= filters[axis].taps;
      pixels *= side(axis);
    }
    return taps * product(pixels);
  }

  double winograd(std::span<const MinimalFilter> filters) const {
    double products = 1;
    double patches = 1;
    for (std::size_t axis = 0; axis < filters.size(); ++axis) {
      products *= filters[axis].size();
      patches *= std::ceil(side(axis) / filters[axis].outputs);
    }
    return products * (product(patches) + patches * (channels_ + features_) / lanes_ * transform_cycles);
  }

 private:
  double side(std::size_t axis) const { return static_cast<double>(typical(result_[axis + 1])); }

  // Of `rows` rows by one [channels, features] matrix.
  double product(double rows) const {
    return channels_ * features_ *
           std::max(std::max(rows, least_rows) / lanes_ / fmas_per_cycle,
                    sizeof(float) / weight_bytes_per_cycle);
  }

  const Shape& result_;
  double channels_;
  double features_ = 0;
  double lanes_;
};

}  // namespace

// A small image is one block, so wider panels would leave it too few tasks.
TileShape winograd_tile(const Product& product, const Machine& machine) {
  constexpr int widest_panel = 48;
  const TileShape best = best_tile(machine, DType::f32, product.columns());
  return best.columns() <= widest_panel ? best : tile_of_width(machine, DType::f32, best.vectors / 2);
}

std::vector<MinimalFilter> choose_winograd(const Frame& frame, const Product& product,
                                           const Machine& machine) {
  if (!applies(frame, product)) return {};
  std::vector<std::vector<MinimalFilter>> candidates{{}};
  for (std::size_t axis = 0; axis < product.convolution()->strides.size(); ++axis) {
    for (const std::vector<MinimalFilter>& start : std::exchange(candidates, {})) {
      for (const MinimalFilter& filter :
           filters_for(static_cast<int>(product.right().shape()[axis].value()))) {
        candidates.push_back(start);
        candidates.back().push_back(filter);
      }
    }
  }
  const CostModel cycles(product, machine);
  std::vector<MinimalFilter> best =
      std::ranges::min(candidates, {}, [&](const auto& filters) { return cycles.winograd(filters); });
  if (cycles.winograd(best) > required_share * cycles.direct(best)) best.clear();
  return best;
}

}  // namespace sinter::cpu
