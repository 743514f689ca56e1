// The tensor core, which multiplies tiles in shared memory. Both back ends have this interface,
// whose functions the whole block calls together:
//
//   Core core;
//   Core::Sum sum = core.sum(slot);  // zeros. At most kSlots are in use at once
//   core.begin();                    // from here on it sees what any thread has written
//   core.add(sum, left, right);      // sum[r][c] += left(r, k) * right(c, k), over k
//   core.finish();                   // from here on the tiles may be written again
//   Strip strip = core.take(sum);
#pragma once

#include "strip.cuh"

namespace kvet::gated_delta {

constexpr int kSlots = 4;
constexpr int kBlockBytes = 128;  // of 8 x 8 values

// A tile whose rows, or whose columns, become those of the product.
template <bool kIsTransposed>
struct Factor {
  static constexpr unsigned kOuterStride = kBlockBytes * (kIsTransposed ? 1 : 8);
  static constexpr unsigned kInnerStride = kBlockBytes * (kIsTransposed ? 8 : 1);  // along k

  unsigned address;
};

__device__ inline Factor<false> rows(const Tile& tile) { return {shared_address(&tile)}; }
__device__ inline Factor<true> columns(const Tile& tile) { return {shared_address(&tile)}; }

// Which sixteens of k a product covers.
struct Steps {
  int first = 0;
  int count = kParts;
};

}  // namespace kvet::gated_delta

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ / 100 == 10
#include "core_tcgen05.cuh"
#else
#include "core_mma.cuh"
#endif
