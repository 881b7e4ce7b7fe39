// With one of these macros defined, this must not compile. With none, it must.
#include "sinter/modules/nn/nn.hpp"

using namespace sinter;

void build(Graph& cx, const Shaped<2, 3>& x, const Shaped<dynamic, 3, 4>& stacks) {
#if defined(MATMUL)
  matmul(x, x);
#elif defined(BATCHES)
  matmul(Shaped<5, 2, 3>(x.detach()), Shaped<6, 3, 4>(stacks));
#elif defined(SEQUENTIAL)
  nn::Sequential(nn::Linear<3, 4>(cx), nn::ReLU(), nn::Linear<5, 2>(cx))(x);
#elif defined(INPUT)
  nn::Sequential(nn::ReLU(), nn::Linear<4, 2>(cx))(x);
#elif defined(CONVERSION)
  const Shaped<2, 4> wider = x;
#else
  const Shaped<dynamic, 2, 4> product = matmul(x, stacks);
  nn::Sequential(nn::Linear<4, 5>(cx), nn::ReLU(), nn::Linear<5, 2>(cx))(product);
#endif
}
