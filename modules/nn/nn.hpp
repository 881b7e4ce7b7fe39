// Neural networks: modules, the layers that PyTorch has under the same names, and losses.
#pragma once

#include "sinter/graph/gradient.hpp"
#include "sinter/modules/nn/init.hpp"
#include "sinter/modules/nn/layers/activations.hpp"
#include "sinter/modules/nn/layers/attention.hpp"
#include "sinter/modules/nn/layers/convolution.hpp"
#include "sinter/modules/nn/layers/decoding.hpp"
#include "sinter/modules/nn/layers/linear.hpp"
#include "sinter/modules/nn/layers/normalization.hpp"
#include "sinter/modules/nn/layers/recurrent.hpp"
#include "sinter/modules/nn/layers/sequential.hpp"
#include "sinter/modules/nn/layers/transformer.hpp"
#include "sinter/modules/nn/losses.hpp"
