#pragma once

#include "vgpu/execute/warp.h"
#include "vgpu/matrix/tensor_product.h"

// All of a tcgen05.mma but its vector arithmetic: where the factors and the sums lie.
namespace kvet::vgpu {

// Of a long op, whose access has the ProductKind as its detail.
enum ProductOperand : std::uint8_t {
  kProductGuard,
  kProductSums,
  kProductA,
  kProductB,
  kProductDescriptor,
  kProductAdds,
  kProductScalesOfA,
  kProductScalesOfB,
  kProductIdleLanes,  // a word for each quarter of each block
  kProductOperands = kProductIdleLanes + 8,
};

// Adds the product of these lines to the rows of tensor memory that are not null.
using StripMultiplier = void (*)(const TensorProduct&, std::span<const Line> a,
                                 std::span<const Line> b, std::span<std::uint32_t* const> rows);

// Returns false, and stops the warp, if the launch must end.
bool issue_products(Warp& warp, const Op& op, StripMultiplier multiply);

}  // namespace kvet::vgpu
