#include "vgpu/execute/plan.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "support/machine.h"

namespace kvet::vgpu {
namespace {

constexpr unsigned kRandomProbeBlocks = 4;
constexpr std::uint64_t kProbeBlockInstructions = 4'000'000;
constexpr std::uint64_t kProbeLaunchInstructions = 20'000'000;
constexpr std::uint64_t kBatchesWanted = 256;
constexpr std::uint64_t kMaxBatchWarps = 2048;
constexpr std::uint64_t kClustersTakenOver = 4;
constexpr std::uint64_t kLongestStride = 1 << 16;
constexpr unsigned kMultiprocessorWarps = 64;
constexpr unsigned kMultiprocessorBlocks = 32;

// The grid's corners, and a few blocks drawn by the seed.
std::vector<std::uint64_t> sample_blocks(Dim3 grid, std::uint64_t seed) {
  std::set<std::uint64_t> blocks;
  for (const std::uint64_t z : {0U, grid.z - 1}) {
    for (const std::uint64_t y : {0U, grid.y - 1}) {
      for (const std::uint64_t x : {0U, grid.x - 1}) blocks.insert((z * grid.y + y) * grid.x + x);
    }
  }
  std::mt19937_64 random(seed);
  for (unsigned i = 0; i < kRandomProbeBlocks; ++i) blocks.insert(random() % grid.volume());
  return {blocks.begin(), blocks.end()};
}

std::vector<std::uint64_t> clusters_of(const LaunchContext& context,
                                       std::span<const std::uint64_t> blocks) {
  const Dim3 size = context.launch.cluster;
  const Dim3 grid = context.clusters();
  std::set<std::uint64_t> clusters;
  for (const std::uint64_t block : blocks) {
    const Dim3 at = context.block_at(block);
    clusters.insert((std::uint64_t{at.z / size.z} * grid.y + at.y / size.y) * grid.x +
                    at.x / size.x);
  }
  return {clusters.begin(), clusters.end()};
}

}  // namespace

Plan::Plan(const LaunchContext& context)
    : blocks(context.clusters().volume()),
      order(context.settings.order),
      seed(context.settings.seed) {
  const Settings& settings = context.settings;
  if (settings.probe) {
    sample = sample_blocks(context.clusters(), settings.seed);
    blocks = sample.size();
    block_allowance = std::min(kProbeBlockInstructions, kProbeLaunchInstructions / blocks);
  } else if (!context.launch.only_blocks.empty()) {
    sample = clusters_of(context, context.launch.only_blocks);
    blocks = sample.size();
  } else if (!context.program.takes_turns) {
    batch_size =
        std::clamp<std::uint64_t>(blocks / kBatchesWanted, 1, kMaxBatchWarps / context.warps);
    // A GPU may or may not grant such requests, so the order of blocks chooses.
    lets_cancel = context.program.cancels_clusters && order != BlockOrder::kAscending;
    if (lets_cancel) batch_size = kClustersTakenOver + 1;
  }
  batches = (blocks + batch_size - 1) / batch_size;
  resident_blocks = std::uint64_t{std::max(settings.multiprocessors, 1U)} *
                    std::min(kMultiprocessorBlocks, kMultiprocessorWarps / context.warps);
  resident_blocks = (resident_blocks + context.cluster_blocks - 1) / context.cluster_blocks;
  // A block may wait for an earlier one, and on a GPU that one has started by then.
  window = context.program.takes_turns ? std::max<std::uint64_t>(resident_blocks / 2, 1) : blocks;
  if (batches > 1) {
    threads =
        std::min<std::uint64_t>(settings.threads != 0 ? settings.threads : usable_cores(), batches);
  }
}

std::uint64_t Plan::reordered(std::uint64_t position) const {
  const std::uint64_t first = position - position % window;
  const std::uint64_t count = std::min(window, blocks - first);
  if (order == BlockOrder::kReversed) return first + count - 1 - (position - first);
  std::uint64_t stride = count * 5 / 8 % kLongestStride + 1;
  while (std::gcd(stride, count) != 1) ++stride;
  return first + ((position - first) * stride + seed % count) % count;
}

}  // namespace kvet::vgpu
