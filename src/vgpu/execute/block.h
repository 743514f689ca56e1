#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "vgpu/execute/launch_context.h"
#include "vgpu/execute/log.h"
#include "vgpu/execute/warp.h"

namespace kvet::vgpu {

class Cluster;

// One resident block: its warps, shared memory and barriers. It is used again for later blocks of
// the launch, and may move between host threads.
class Block {
 public:
  static constexpr unsigned kBarriers = 16;

  enum class Outcome : std::uint8_t {
    kFinished,
    kFailed,     // the log holds a fatal finding
    kPaused,     // it has run a good while; call run() again
    kNeedsTurn,  // set Cluster::has_turn once no earlier block is running
    kStalled,    // it seems to wait for another block
    kAbandoned,  // a probe met a deadlock, which its made-up data may have caused
  };

  // Who watches an access op within its Span.
  struct Watch {
    Territory territory;
    std::uint64_t origin = 0;    // the span's start, within the territory
    std::uint32_t watchers = 0;  // a bit for each
  };

  Block(const LaunchContext& context, Cluster& cluster, unsigned rank,
        std::vector<std::unique_ptr<BlockWatcher>> watchers);
  Block(const Block&) = delete;  // its warps point to it
  Block& operator=(const Block&) = delete;

  void start(std::uint64_t block_index);
  Outcome run();
  bool is_finished() const { return live_ == 0; }
  // A finding about the loop that the block last paused or stalled in.
  Finding locate_pause(FindingKind kind) const;

  // Says what a warp waits for in vain, as a fatal finding. False if none does.
  bool report_vain_wait();

  // Something that its warps may be waiting for has happened.
  void wake() { spinning_ = 0; }
  // These two take any warp's index.
  bool is_running(unsigned warp) const;
  std::uint32_t products_committed_by(unsigned warp) const;
  std::size_t digest_of_registers() const;
  bool is_at_cluster_barrier() const;
  void pass_cluster_barrier();

  void arrive(const Warp& warp, unsigned expected_warps, std::uint32_t votes);
  std::uint64_t clock(const Warp& warp) const { return instructions + warp.granted - warp.fuel; }

  const LaunchContext& context;
  Cluster& cluster;
  const unsigned rank;
  Dim3 id;
  std::uint64_t index = 0;
  std::uint64_t instructions = 0;
  std::uint64_t slept = 0;  // nanoseconds
  bool has_polled = false;
  Log* log = nullptr;
  std::vector<std::byte> shared;
  TensorMemory tensor_memory;
  const std::uint32_t undefined_word;
  std::vector<std::unique_ptr<BlockWatcher>> watchers;
  std::vector<Watch> watches;  // one for each access op, if there are watchers
  alignas(64) std::array<std::uint32_t, kWarpSize> scratch{};  // for use within one op
  alignas(64) std::array<std::byte, 16 * kWarpSize> staged{};  // and within one instruction

 private:
  struct Barrier {
    std::uint32_t arrived = 0;  // a bit for each warp
    unsigned arrivals = 0;
    unsigned expected = 0;  // 0 is every warp
    std::uint32_t votes = 0;
    std::uint32_t voters = 0;
  };
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };

  Outcome pause();
  void run_warp(Warp& warp);
  void begin_warp(Warp& warp);
  void end_warp(Warp& warp);
  void release_if_complete(unsigned barrier_id);
  Outcome report_deadlock();
  Outcome report_leak();
  std::uint32_t bit_of(const Warp& warp) const { return 1U << (&warp - warps_.data()); }

  std::vector<Warp> warps_;  // in the order that they run; the masks below count in that order
  std::array<std::uint8_t, kWarpSize> positions_{};  // in that order, by index
  std::uint32_t live_ = 0;
  std::uint32_t ready_ = 0;
  std::uint32_t spinning_ = 0;  // since the block last made progress
  std::uint32_t need_turn_ = 0;
  std::uint32_t round_ = 0;  // those yet to run in this round
  std::uint32_t barriers_in_use_ = 0;
  std::uint64_t pause_at_ = 0;
  const Warp* paused_ = nullptr;
  std::array<Barrier, kBarriers> barriers_;
  std::vector<Span> spans_;
  // A warp holds a register file only while it is under way, so that warps that never meet at a
  // barrier all use the same one, which stays in the cache.
  std::vector<std::vector<CacheLine>> register_files_;
  std::vector<std::byte*> free_registers_;
};

}  // namespace kvet::vgpu
