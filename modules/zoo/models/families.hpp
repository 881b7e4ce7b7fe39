// The zoo's own families, one a file.
#pragma once

#include "sinter/modules/zoo/zoo.hpp"

namespace sinter::zoo {

Family bert_family();
Family gpt2_family();
Family llama_family();
Family resnet_family();

}  // namespace sinter::zoo
