#include "observers/happens_before.h"

#include <algorithm>

namespace kvet::observers {
namespace {

constexpr std::size_t kMostReleasesOfABlock = 16;

}  // namespace

void join(std::span<std::uint32_t> into, std::span<const std::uint32_t> other) {
  for (std::size_t i = 0; i < other.size(); ++i) into[i] = std::max(into[i], other[i]);
}

void Releases::add(std::uint32_t block, const BlockTimes& times) {
  std::vector<Release>& releases = by_block_[block];
  BlockTimes all = releases.empty() ? BlockTimes{} : releases.back().times;
  join(all, times);
  if (!releases.empty() && all == releases.back().times) return;
  if (releases.size() == kMostReleasesOfABlock) {
    releases[0].times = releases[1].times;
    releases.erase(releases.begin() + 1);
  }
  releases.push_back({count_++, all});
}

bool Releases::covers(Stamp access, std::uint64_t acquired) const {
  const auto releases = by_block_.find(access.block());
  return releases != by_block_.end() &&
         std::ranges::any_of(releases->second, [&](const Release& release) {
           return release.number < acquired && access.time() < release.times[access.warp()];
         });
}

ClusterClock::ClusterClock(Releases& releases, unsigned blocks, unsigned block_warps)
    : releases_(releases),
      block_warps_(block_warps),
      blocks_(blocks),
      last_access_(blocks * block_warps),
      known_(warps() * warps()),
      released_(warps()),
      fenced_(warps()),
      proxy_fenced_(warps()) {}

bool ClusterClock::start() {
  const bool rewinds = now_ > Stamp::kInFlight / 4;
  if (rewinds) {
    now_ = 1;
    latest_access_ = 0;
    for (Times* times : {&last_access_, &known_, &released_, &fenced_, &proxy_fenced_}) {
      std::ranges::fill(*times, 0);
    }
    for (Block& block : blocks_) block.arrived = {};
    lanes_known_.clear();
  }
  // What one block knows of another since then shows that the other has started.
  if (blocks_.size() > 1) latest_access_ = now_;
  start_time_ = tick();
  for (Block& block : blocks_) {
    block.barrier_time = start_time_;
    block.counted_barriers = 0;
  }
  has_fenced_ = false;
  acquired_ = 0;
  return rewinds;
}

std::uint32_t ClusterClock::tick() {
  if (latest_access_ == now_ && !is_spent()) ++now_;
  return now_;
}

void ClusterClock::publish(unsigned warp, Times& into) {
  into.resize(warps());
  join(into, known_by(warp));
  const unsigned rank = warp / block_warps_;
  for (std::uint32_t& time : std::span(into).subspan(rank * block_warps_, block_warps_)) {
    time = std::max(time, barrier_time(rank));
  }
  into[warp] = tick();
}

void ClusterClock::learn(unsigned warp, const Times& from) { join(known_by(warp), from); }

bool ClusterClock::is_ordered(Stamp earlier, Stamp later) const {
  const unsigned of = warp_of(earlier);
  if (of == kOutside) return acquired_ > 0 && releases_.covers(earlier, acquired_);
  const unsigned by = warp_of(later);
  if (knows(by, of, earlier.time() + 1)) return true;
  return of == by && !lanes_known_.empty() &&
         earlier.time() < lanes_known_[by][later.lane()][earlier.lane()];
}

// Any fence so far will do, if its thread was sure to see the write.
bool ClusterClock::is_proxy_fenced(Stamp write) const {
  return write.time() < start_time_ || write.time() < proxy_fenced_[warp_of(write)];
}

void ClusterClock::meet(unsigned warp, vgpu::LaneMask lanes, bool whole_warp) {
  if (whole_warp) {
    known_by(warp)[warp] = tick();
    return;
  }
  lanes_known_.resize(warps());
  BlockTimes together{};
  for (const unsigned lane : vgpu::EachLane{lanes}) join(together, lanes_known_[warp][lane]);
  for (const unsigned lane : vgpu::EachLane{lanes}) together[lane] = tick();
  for (const unsigned lane : vgpu::EachLane{lanes}) lanes_known_[warp][lane] = together;
}

void ClusterClock::arrive(unsigned warp, unsigned barrier) {
  Block& block = blocks_[warp / block_warps_];
  block.counted_barriers |= 1U << barrier;
  publish(warp, block.arrived[barrier]);
}

void ClusterClock::leave(unsigned rank, unsigned barrier, std::uint32_t warps) {
  Block& block = blocks_[rank];
  Times& arrived = block.arrived[barrier];
  const unsigned first = rank * block_warps_;
  if ((block.counted_barriers >> barrier & 1) == 0) {
    block.barrier_time = tick();
    if (blocks_.size() == 1) return;
    for (unsigned i = 0; i < block_warps_; ++i) publish(first + i, arrived);  // of other blocks
  }
  for (const unsigned warp : vgpu::EachLane{warps}) learn(first + warp, arrived);
  arrived.clear();
  block.counted_barriers &= ~(1U << barrier);
}

void ClusterClock::fence(unsigned warp) {
  publish(warp, fenced_);
  has_fenced_ = true;
}

// Within a cluster, memory takes writes in order, so a flag needs no fence before it.
void ClusterClock::release(unsigned warp, bool to_device) {
  publish(warp, released_);
  if (!to_device || !has_fenced_) return;
  scratch_.clear();
  publish(warp, scratch_);
  for (unsigned rank = 0; rank < blocks_.size(); ++rank) {
    BlockTimes seen{};
    for (unsigned i = 0, at = rank * block_warps_; i < block_warps_; ++i, ++at) {
      seen[i] = std::min(scratch_[at], fenced_[at]);
    }
    releases_.add(blocks_[rank].id, seen);
  }
}

void ClusterClock::acquire(unsigned warp, bool from_device) {
  learn(warp, released_);
  if (from_device) acquired_ = releases_.count();
}

}  // namespace kvet::observers
