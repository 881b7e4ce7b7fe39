// Printing a tensor's values.
#include "sinter/graph/types/tensor.hpp"

namespace sinter {

std::string to_string(const Tensor& tensor) { return to_string(tensor.type()); }

}  // namespace sinter
