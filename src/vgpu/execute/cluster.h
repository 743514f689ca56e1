#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "vgpu/execute/block.h"

namespace kvet::vgpu {

// Blocks that are resident together and take turns on one host thread. Most launches have one in
// each cluster. It is used again for later clusters of the launch.
class Cluster {
 public:
  using Outcome = Block::Outcome;

  explicit Cluster(const LaunchContext& context);
  Cluster(const Cluster&) = delete;  // its blocks point to it
  Cluster& operator=(const Cluster&) = delete;

  void start(std::uint64_t index);
  // Gives each block a slice. It stalls only while it has the turn.
  Outcome run(Log& into);
  Finding locate_pause(FindingKind kind) const { return paused_->locate_pause(kind); }
  std::uint64_t instructions() const;

  Block& block(unsigned rank) const { return *blocks_[rank]; }
  bool complete_barrier();  // if every thread has arrived or exited
  // A warp has done more than wait, or has changed what others may wait for.
  void note_work() { idle_rounds_ = 0; }
  void note_progress();

  bool has_turn = false;
  // If set, it may give a cluster that has not started, and now never will.
  std::function<std::optional<std::uint64_t>()> cancel_next;
  std::set<std::pair<std::uint64_t, std::uint32_t>> writers;  // allocation and site

 private:
  bool is_stuck();
  Outcome report_deadlock();

  const LaunchContext& context_;
  std::vector<std::unique_ptr<Block>> blocks_;
  const Block* paused_ = nullptr;
  unsigned idle_rounds_ = 0;
  std::size_t digest_ = 0;
  bool has_progressed_ = false;
};

}  // namespace kvet::vgpu
