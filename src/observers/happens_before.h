#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "observers/stamp.h"
#include "vgpu/op.h"

// Which earlier accesses a thread is sure to see. Wherever this is coarser than PTX's memory model,
// it orders more, so that it may miss a race but never invents one.
namespace kvet::observers {

// For each warp of a block, or each lane of a warp: its accesses before this time are ordered.
using Times = std::array<std::uint32_t, 32>;

// What blocks have released to the whole device. A thread that reads any flag is taken to acquire
// all releases so far. Only the block that has the turn touches this, so it needs no lock.
class Releases {
 public:
  std::uint64_t count() const { return count_; }
  void add(std::uint32_t block, const Times& times);
  bool covers(Stamp access, std::uint64_t acquired) const;

 private:
  struct Release {
    std::uint64_t number;
    Times times;
  };
  std::unordered_map<std::uint32_t, std::vector<Release>> by_block_;
  std::uint64_t count_ = 0;
};

// The clock of one place for blocks. It runs on from block to block, so that nothing needs
// clearing.
class BlockClock {
 public:
  explicit BlockClock(Releases& releases) : releases_(releases) {}

  // Returns whether the clock went back, so that old stamps must be forgotten.
  bool start(std::uint64_t block);
  bool is_spent() const { return now_ == Stamp::kLastTime; }
  Stamp stamp(std::uint32_t access, unsigned warp) {
    last_access_[warp] = latest_access_ = now_;
    return Stamp::of(now_, access, block_, warp * vgpu::kWarpSize);
  }

  // Accesses of this block before this time are ordered for all its threads.
  std::uint32_t barrier_time() const { return barrier_time_; }
  bool is_ordered(Stamp earlier, Stamp later) const;

  bool has_unordered_accesses(unsigned warp) const {
    return last_access_[warp] >= std::max(barrier_time_, known_[warp][warp]);
  }
  void meet(unsigned warp, vgpu::LaneMask lanes, bool whole_warp);
  void arrive(unsigned warp, unsigned barrier);  // at one that only some warps wait for
  void leave(unsigned barrier, std::uint32_t warps);
  void fence(unsigned warp);
  void release(unsigned warp, bool to_device);
  void acquire(unsigned warp, bool from_device);

 private:
  std::uint32_t tick();
  Times seen_by(unsigned warp);

  Releases& releases_;
  std::uint32_t block_ = 0;
  std::uint32_t now_ = 1;
  std::uint32_t latest_access_ = 0;
  std::uint32_t barrier_time_ = 1;
  Times last_access_{};
  std::array<Times, 32> known_{};                   // by the warp that knows
  std::vector<std::array<Times, 32>> lanes_known_;  // by warp and lane, once part of a warp meets
  std::array<Times, 16> arrived_{};                 // by barrier
  std::uint32_t counted_barriers_ = 0;
  Times released_{};  // within the block
  Times fenced_{};
  bool has_fenced_ = false;
  std::uint64_t acquired_ = 0;  // of the device's releases
};

}  // namespace kvet::observers
