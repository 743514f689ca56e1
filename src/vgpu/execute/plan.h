#pragma once

#include <cstdint>
#include <vector>

#include "vgpu/execute/launch_context.h"

namespace kvet::vgpu {

// Which blocks a launch runs, and in what batches. Results depend on this, so only `threads` may
// depend on the host. Where a launch has clusters, each counts here as one block.
struct Plan {
  explicit Plan(const LaunchContext& context);

  std::uint64_t block(std::uint64_t position) const {
    if (!sample.empty()) return sample[position];
    return order == BlockOrder::kAscending ? position : reordered(position);
  }
  std::uint64_t reordered(std::uint64_t position) const;

  std::vector<std::uint64_t> sample;  // the blocks of a probe or of Launch::only_blocks, ascending
  std::uint64_t blocks = 0;
  std::uint64_t batch_size = 1;
  std::uint64_t batches = 0;
  bool lets_cancel = false;           // a cluster may take over the rest of its batch
  std::uint64_t resident_blocks = 0;  // the most that a GPU could hold at once
  std::uint64_t block_allowance = ~std::uint64_t{0};  // instructions, before a probe gives up
  unsigned threads = 1;
  BlockOrder order;
  std::uint64_t seed;
  std::uint64_t window = 0;  // blocks change places only within this many
};

}  // namespace kvet::vgpu
