#include "observers/happens_before.h"

#include <algorithm>

namespace kvet::observers {
namespace {

constexpr std::size_t kMostReleasesOfABlock = 16;

void join(Times& into, const Times& other) {
  for (std::size_t i = 0; i < into.size(); ++i) into[i] = std::max(into[i], other[i]);
}

}  // namespace

void Releases::add(std::uint32_t block, const Times& times) {
  std::vector<Release>& releases = by_block_[block];
  Times all = releases.empty() ? Times{} : releases.back().times;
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

bool BlockClock::start(std::uint64_t block) {
  const bool rewinds = now_ > Stamp::kLastTime / 4;
  if (rewinds) {
    now_ = 1;
    latest_access_ = 0;
    last_access_ = released_ = fenced_ = {};
    known_ = {};
    arrived_ = {};
    lanes_known_.clear();
  }
  block_ = block % Stamp::kBlocks;
  barrier_time_ = tick();
  counted_barriers_ = 0;
  has_fenced_ = false;
  acquired_ = 0;
  return rewinds;
}

// Gives a time that is later than every access so far.
std::uint32_t BlockClock::tick() {
  if (latest_access_ == now_ && !is_spent()) ++now_;
  return now_;
}

Times BlockClock::seen_by(unsigned warp) {
  Times seen = known_[warp];
  for (std::uint32_t& time : seen) time = std::max(time, barrier_time_);
  seen[warp] = tick();
  return seen;
}

bool BlockClock::is_ordered(Stamp earlier, Stamp later) const {
  if (earlier.block() != block_) return acquired_ > 0 && releases_.covers(earlier, acquired_);
  const unsigned warp = later.warp();
  if (earlier.time() < std::max(barrier_time_, known_[warp][earlier.warp()])) return true;
  return earlier.warp() == warp && !lanes_known_.empty() &&
         earlier.time() < lanes_known_[warp][later.lane()][earlier.lane()];
}

void BlockClock::meet(unsigned warp, vgpu::LaneMask lanes, bool whole_warp) {
  if (whole_warp) {
    known_[warp][warp] = tick();
    return;
  }
  lanes_known_.resize(known_.size());
  Times together{};
  for (const unsigned lane : vgpu::EachLane{lanes}) join(together, lanes_known_[warp][lane]);
  for (const unsigned lane : vgpu::EachLane{lanes}) together[lane] = tick();
  for (const unsigned lane : vgpu::EachLane{lanes}) lanes_known_[warp][lane] = together;
}

void BlockClock::arrive(unsigned warp, unsigned barrier) {
  counted_barriers_ |= 1U << barrier;
  join(arrived_[barrier], seen_by(warp));
}

void BlockClock::leave(unsigned barrier, std::uint32_t warps) {
  if ((counted_barriers_ >> barrier & 1) == 0) {
    barrier_time_ = tick();
    return;
  }
  for (const unsigned warp : vgpu::EachLane{warps}) join(known_[warp], arrived_[barrier]);
  arrived_[barrier] = {};
  counted_barriers_ &= ~(1U << barrier);
}

void BlockClock::fence(unsigned warp) {
  join(fenced_, seen_by(warp));
  has_fenced_ = true;
}

// Within a block, memory takes writes in order, so a flag needs no fence before it.
void BlockClock::release(unsigned warp, bool to_device) {
  Times seen = seen_by(warp);
  join(released_, seen);
  if (!to_device || !has_fenced_) return;
  for (std::size_t i = 0; i < seen.size(); ++i) seen[i] = std::min(seen[i], fenced_[i]);
  releases_.add(block_, seen);
}

void BlockClock::acquire(unsigned warp, bool from_device) {
  join(known_[warp], released_);
  if (from_device) acquired_ = releases_.count();
}

}  // namespace kvet::observers
