#pragma once

#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "observers/stamp.h"
#include "vgpu/op.h"

// Which earlier accesses a thread is sure to see. Wherever this is coarser than PTX's memory model,
// it orders more, so that it may miss a race but never invents one.
namespace kvet::observers {

// For each warp of a block, or each lane of a warp: its accesses before this time are ordered.
using BlockTimes = std::array<std::uint32_t, 32>;
// The same for each warp of a cluster. These are numbered block after block.
using Times = std::vector<std::uint32_t>;

// What blocks have released to the whole device. A thread that reads any flag is taken to acquire
// all releases so far. Only the block that has the turn touches this, so it needs no lock.
class Releases {
 public:
  std::uint64_t count() const { return count_; }
  void add(std::uint32_t block, const BlockTimes& times);
  bool covers(Stamp access, std::uint64_t acquired) const;

 private:
  struct Release {
    std::uint64_t number;
    BlockTimes times;
  };
  std::unordered_map<std::uint32_t, std::vector<Release>> by_block_;
  std::uint64_t count_ = 0;
};

// The clock of one place for clusters. It runs on from one to the next, so that nothing needs
// clearing.
class ClusterClock {
 public:
  static constexpr unsigned kOutside = ~0U;

  ClusterClock(Releases& releases, unsigned blocks, unsigned block_warps);

  // Returns whether the clock went back, so that old stamps must be forgotten.
  bool start();
  void name_block(unsigned rank, std::uint64_t block) {
    blocks_[rank].index = block;
    blocks_[rank].id = block % Stamp::kBlocks;
  }
  std::uint64_t block_of(unsigned rank) const { return blocks_[rank].index; }
  bool is_spent() const { return now_ == Stamp::kInFlight - 1; }

  unsigned warps() const { return last_access_.size(); }
  unsigned block_warps() const { return block_warps_; }
  unsigned warp_of(Stamp stamp) const {
    for (unsigned rank = 0; rank < blocks_.size(); ++rank) {
      if (blocks_[rank].id == stamp.block()) return rank * block_warps_ + stamp.warp();
    }
    return kOutside;
  }
  Stamp stamp(std::uint32_t access, unsigned rank, unsigned warp_in_block) {
    last_access_[rank * block_warps_ + warp_in_block] = latest_access_ = now_;
    return Stamp::of(now_, access, blocks_[rank].id, warp_in_block * vgpu::kWarpSize);
  }

  std::uint32_t start_time() const { return start_time_; }
  // Accesses of a block before this time are ordered for all its threads.
  std::uint32_t barrier_time(unsigned rank) const { return blocks_[rank].barrier_time; }
  std::uint32_t known(unsigned by, unsigned of) const { return known_[by * warps() + of]; }
  // Whether every lane of the warp is sure to see it, for a reason other than a barrier.
  bool is_known(Stamp earlier, unsigned by) const {
    const unsigned of = warp_of(earlier);
    return of != kOutside && earlier.time() < known(by, of);
  }
  // Whether it is sure to know of all that warp `of` did before this time.
  bool knows(unsigned by, unsigned of, std::uint32_t time) const {
    const unsigned rank = by / block_warps_;
    return time <= known(by, of) || (of / block_warps_ == rank && time <= barrier_time(rank));
  }
  bool is_ordered(Stamp earlier, Stamp later) const;
  bool is_proxy_fenced(Stamp write) const;

  bool has_unordered_accesses(unsigned warp) const {
    return last_access_[warp] >= std::max(barrier_time(warp / block_warps_), known(warp, warp));
  }
  void meet(unsigned warp, vgpu::LaneMask lanes, bool whole_warp);
  void arrive(unsigned warp, unsigned barrier);  // at one that only some warps wait for
  void leave(unsigned rank, unsigned barrier, std::uint32_t warps);
  void fence(unsigned warp);
  void proxy_fence(unsigned warp) { publish(warp, proxy_fenced_); }
  void release(unsigned warp, bool to_device);
  void acquire(unsigned warp, bool from_device);

  // For what else threads synchronise through.
  void publish(unsigned warp, Times& into);
  void learn(unsigned warp, const Times& from);
  std::uint32_t tick();  // gives a time that is later than every access so far
  // The same, after an event of this warp's that nobody knows of yet.
  std::uint32_t mark(unsigned warp) {
    last_access_[warp] = latest_access_ = now_;
    return tick();
  }

 private:
  struct Block {
    std::uint64_t index = 0;
    std::uint32_t id = 0;
    std::uint32_t barrier_time = 1;
    std::uint32_t counted_barriers = 0;
    std::array<Times, 16> arrived;  // by barrier
  };

  std::span<std::uint32_t> known_by(unsigned warp) { return {&known_[warp * warps()], warps()}; }

  Releases& releases_;
  const unsigned block_warps_;
  std::vector<Block> blocks_;
  std::uint32_t now_ = 1;
  std::uint32_t start_time_ = 1;
  std::uint32_t latest_access_ = 0;
  Times last_access_;
  Times known_;  // by the warp that knows
  std::vector<std::array<BlockTimes, 32>>
      lanes_known_;  // by warp and lane, once part of a warp meets
  Times released_;   // within the cluster
  Times fenced_;
  Times proxy_fenced_;
  Times scratch_;
  bool has_fenced_ = false;
  std::uint64_t acquired_ = 0;  // of the device's releases
};

// Raises each of `into` to at least its counterpart.
void join(std::span<std::uint32_t> into, std::span<const std::uint32_t> other);

}  // namespace kvet::observers
