#include "sinter/runtime/dlpack.hpp"

#include "sinter/tests/graph/expect.hpp"

using namespace sinter;

TEST_CASE("a DLPack tensor is viewed where it lies") {
  std::array<float, 8> memory{0, 0, 1, 2, 3, 4, 5, 6};
  std::array<std::int64_t, 3> shape{2, 1, 3};
  std::array<std::int64_t, 3> strides{3, 77, 1};
  DLTensor theirs{memory.data(), {kDLCPU, 0}, 3, {kDLFloat, 32, 1}, shape.data(), nullptr, 8};
  CHECK(mutable_view_of(theirs).data == &memory[2]);
  theirs.strides = strides.data();
  CHECK(Tensor(view_of(theirs)) == Tensor::of<float>({2, 1, 3}, {1, 2, 3, 4, 5, 6}));
  theirs.device = {kDLCUDA, 0};
  CHECK(view_of(theirs).memory == Memory::device);

  const auto changed = [&](auto change) {
    DLTensor copy = theirs;
    change(copy);
    return view_of(copy);
  };
  CHECK_ERROR(changed([](DLTensor& t) { t.device.device_type = kDLMetal; }), unsupported, "device type 8");
  CHECK_ERROR(changed([](DLTensor& t) { t.dtype.lanes = 4; }), unsupported, "4 lanes");
  CHECK_ERROR(changed([](DLTensor& t) { t.dtype.code = kDLComplex; }), unsupported, "code 5");
  CHECK_ERROR(changed([](DLTensor& t) { t.shape = nullptr; }), invalid_argument, "no shape");
  strides = {1, 1, 2};
  CHECK_ERROR(view_of(theirs), unsupported, "[2,1,3] has strides [1,1,2]");
  shape[0] = 0;
  CHECK(view_of(theirs).extents[0] == 0);
  shape[0] = -1;
  CHECK_ERROR(view_of(theirs), shape_mismatch, "negative");
}

TEST_CASE("a tensor goes to DLPack without a copy, under the specification's type codes") {
  const std::map<DType, std::pair<int, int>> codes{{DType::i16, {0, 16}},  {DType::u64, {1, 64}},
                                                   {DType::f16, {2, 16}},  {DType::f64, {2, 64}},
                                                   {DType::bf16, {4, 16}}, {DType::boolean, {6, 8}}};
  for (const auto& [dtype, code] : codes) {
    Tensor ours(dtype, {2, 3, 4});
    const void* data = ours.bytes().data();
    DLManagedTensor* managed = to_dlpack(std::move(ours));
    const DLTensor& theirs = managed->dl_tensor;
    CHECK(theirs.data == data);
    CHECK(std::pair<int, int>(theirs.dtype.code, theirs.dtype.bits) == code);
    CHECK(Extents(theirs.strides, theirs.strides + theirs.ndim) == Extents{12, 4, 1});
    CHECK(Tensor(view_of(theirs)) == Tensor(dtype, {2, 3, 4}));
    managed->deleter(managed);
  }
}

TEST_CASE("what a DLPack consumer writes reaches no other tensor") {
  const Tensor kept = Tensor::of<float>({1}, {1});
  DLManagedTensor* managed = to_dlpack(kept);
  *static_cast<float*>(managed->dl_tensor.data) = 2;
  managed->deleter(managed);
  CHECK(kept.data()[0] == 1);
}
