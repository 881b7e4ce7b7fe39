// One block's part of a matrix product: where it lies, how its operands are read and how its results are
// written. All that concerns the edges of the matrices is here.
#pragma once

#include "sinter/codegen/kernel/contraction.hpp"

namespace sinter::cuda {

// Either operand is seen as positions by steps: the left one's positions are the result's rows, the right
// one's are its columns, and steps run along the depth.
enum class Side { left, right };
enum class Along { depth, width };

// A vector of neighbouring columns, summed over one slice of the depth. It is placed within the block.
struct PartialSums {
  Dim slice;
  Dim row;
  Dim column;
  kernel::Value sums;
};

// The low and then the high half of each u32, in a lane of its own.
kernel::Value unpair(kernel::Value pairs);

class ProductBlock {
 public:
  struct Size {
    int rows = 0;
    int columns = 0;
    int depth = 0;   // read at a time
    int slices = 1;  // partial sums for each result
    int threads = 0;
  };

  // Makes the kernel, which has no blocks where `selected` is 0.
  static void launch(kernel::Frame& frame, const Size& size, const Dim& selected,
                     const std::function<void(const ProductBlock&)>& body);
  // The axis along which an operand's neighbours in memory lie.
  static Along contiguous_axis(const kernel::Product& product, Side side);

  kernel::Builder& builder() const { return frame_.builder(); }
  const kernel::Product& product() const { return product_; }
  const Size& size() const { return size_; }
  const Dim& thread() const { return thread_; }

  // A vector of an operand as it is stored, from the block's `position` and the product's `step` on. Lanes
  // beyond the depth are 0, and those beyond the result's edge are arbitrary. The depth must not be 0.
  // 16-bit floats come in pairs, as u32, since taking them apart would mean waiting for the load.
  kernel::Value fetch(Side side, const Dim& position, const Dim& step, Along axis, int lanes) const;
  // The elements of a fetched vector, in the product's arithmetic dtype.
  kernel::Value decode(Side side, kernel::Value fetched) const;

  // The elements of shared memory that `finish` needs.
  std::int64_t finishing_space() const { return std::int64_t{size_.slices} * pass_rows() * pitch(); }
  // Adds up the slices in `shared`, which no thread may still be reading, and runs the epilogue with
  // neighbouring threads on neighbouring columns. Only threads where `contributes` is true give their parts.
  void finish(kernel::Buffer shared, std::span<const PartialSums> parts,
              std::optional<kernel::Value> contributes = std::nullopt) const;

 private:
  ProductBlock(kernel::Frame& frame, const Size& size) : frame_(frame), product_(frame), size_(size) {}

  DType dtype_on(Side side) const {
    return (side == Side::left ? product_.left() : product_.right()).dtype();
  }
  int pitch() const;
  int pass_rows() const;
  Dim place_of(const Dim& slice, const Dim& row, const Dim& column) const;
  void finish_vector(kernel::Buffer shared, const Dim& pass, const Dim& vector) const;

  kernel::Frame& frame_;
  kernel::Product product_;
  Size size_;
  Dim batch_;
  Dim first_row_;
  Dim first_column_;
  Dim thread_;
};

}  // namespace sinter::cuda
