#pragma once

#include <span>

#include "vgpu/effect_builder.h"
#include "vgpu/execute/warp.h"
#include "vgpu/matrix/tensor_product.h"
#include "vgpu/observer.h"

// How the tcgen05 instructions reach tensor memory and shared memory. Whatever returns false or
// null has stopped the warp.
namespace kvet::vgpu {

// Checks that the columns are allocated, and tells the watchers.
TensorMemory* touch(Warp& warp, const Op& op, const TensorAccess& access);

// Checks that the block has a peer that is still running, if `blocks` is 2.
bool check_peer(Warp& warp, const Op& op, unsigned blocks);

// A matrix in the shared memory of block `rank`.
struct SharedMatrix {
  std::uint64_t descriptor = 0;
  unsigned rank = 0;
  unsigned pieces = 2;         // of 16 bytes, in each line
  unsigned padded_bits = 0;    // see TensorProduct
  unsigned element_bytes = 0;  // if it is transposed
};

// By the op's access, for Warp::issuer.
bool fetch_lines(Warp& warp, const Op& op, const SharedMatrix& matrix, std::span<Line> lines);

// The immediate of an op that calls fetch_lines().
std::uint64_t add_tensor_core_access(EffectBuilder& b, std::uint64_t detail);
Value tensor_address(EffectBuilder& b, std::size_t operand);
unsigned blocks_of(const Builder& b);  // by its cta_group

}  // namespace kvet::vgpu
