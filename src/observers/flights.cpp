#include "observers/flights.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace kvet::observers {
namespace {

using vgpu::kWarpgroupWarps;
using vgpu::LaneMask;
using vgpu::Signal;

// Beyond this many in one queue the oldest lands by itself, as it would long since on a GPU.
constexpr std::size_t kMostFlights = 4096;

void restamp(Stamp* cells, unsigned count, Stamp from, Stamp to) {
  for (Stamp& cell : std::span(cells, count)) {
    const std::atomic_ref bits(cell.bits);
    const std::uint64_t old = bits.load(std::memory_order_relaxed);
    if ((old & ~Stamp::kSpreadBits) != from.bits) continue;
    bits.store(to.bits | (old & Stamp::kSpreadBits), std::memory_order_relaxed);
  }
}

}  // namespace

Flights::Flights(ClusterClock& clock, std::span<const vgpu::AccessSite> sites)
    : clock_(clock), sites_(sites) {}

void Flights::start() {
  if (!std::exchange(is_used_, false)) return;
  for (unsigned rank = 0; rank < clock_.warps() / clock_.block_warps(); ++rank) finish(rank);
  for (auto& [address, phases] : mbarriers_) {
    phases.complete();
    for (const Flight& flight : phases.due) land(flight, flight.issuers, 0);
  }
  mbarriers_.clear();
  for (WarpState& warp : warps_) {
    warp.tensor_commits = 0;
    warp.landings.clear();
  }
  cluster_barrier_ = {};
  for (Times& times : warpgroups_) times.clear();
}

void Flights::finish(unsigned rank) {
  for (unsigned i = 0; i < clock_.block_warps() && !warps_.empty(); ++i) {
    const unsigned warp = rank * clock_.block_warps() + i;
    for (Queue& queue : warps_[warp].queues) wait(queue, vgpu::kAllLanes, -1, warp);
    warps_[warp].committed_products = 0;
  }
}

Flight& Flights::add(unsigned warp, const vgpu::AccessSite& site) {
  is_used_ = true;
  warps_.resize(clock_.warps());
  const Line line = site.queue == vgpu::Queue::kCopy       ? kCopies
                    : site.queue == vgpu::Queue::kMatrix   ? kProducts
                    : site.queue == vgpu::Queue::kTensor   ? kTensorReads
                    : site.kind == vgpu::AccessKind::kRead ? kBulkReads
                                                           : kBulkWrites;
  Queue& queue = warps_[warp].queues[line];
  if (queue.size() == kMostFlights) {
    land(queue.front(), queue.front().issuers, warp);
    queue.pop_front();
  }
  Flight& flight = queue.emplace_back();
  if (line == kTensorReads) flight.commits = warps_[warp].tensor_commits;
  return flight;
}

void Flights::land(const Flight& flight, LaneMask issuers, unsigned warp) {
  const unsigned warps = clock_.block_warps();
  const Stamp landed{clock_.stamp(flight.stamp.access(), warp / warps, warp % warps).bits +
                     flight.stamp.lane()};
  for (const unsigned piece :
       vgpu::EachLane{flight.has_one_issuer ? flight.pieces : flight.pieces & issuers}) {
    const unsigned lane = flight.has_one_issuer ? 0 : piece;
    const Stamp from{flight.stamp.bits + lane};
    const Stamp to{landed.bits + lane};
    restamp(flight.cells[piece], flight.cells_of_piece, from, to);
    if (flight.to_earlier != 0)
      restamp(flight.cells[piece] + flight.to_earlier, flight.cells_of_piece, from, to);
  }
}

void Flights::commit(Queue& queue, LaneMask lanes) {
  for (std::size_t i = 0, count = queue.size(); i < count; ++i) {
    const LaneMask committing = queue[i].issuers & lanes;
    if (committing == 0) continue;
    if (committing != queue[i].issuers) {
      queue.push_back(queue[i]);
      queue.back().issuers &= ~lanes;
    }
    queue[i].issuers = committing;
    ++queue[i].commits;
  }
}

// Returns whether anything landed.
bool Flights::wait(Queue& queue, LaneMask lanes, std::int64_t most_commits, unsigned warp) {
  bool has_landed = false;
  for (Flight& flight : queue) {
    if (flight.commits <= most_commits || (flight.issuers & lanes) == 0) continue;
    land(flight, flight.issuers & lanes, warp);
    flight.issuers &= ~lanes;
    has_landed = true;
  }
  while (!queue.empty() && queue.front().issuers == 0) queue.pop_front();
  return has_landed;
}

// The first warp of a warpgroup to wait for a group lands all of it.
void Flights::wait_for_products(unsigned warp, std::uint32_t pending) {
  const unsigned in_block = warp % clock_.block_warps();
  const unsigned first = warp - in_block % kWarpgroupWarps;
  const unsigned end = std::min(first + kWarpgroupWarps, warp - in_block + clock_.block_warps());
  const std::int64_t needed = std::int64_t{warps_[warp].committed_products} - pending;
  bool has_landed = false;
  for (unsigned peer = first; peer < end; ++peer) {
    has_landed |= wait(warps_[peer].queues[kProducts], vgpu::kAllLanes,
                       std::max<std::int64_t>(warps_[peer].committed_products - needed, 0), warp);
  }
  warpgroups_.resize(clock_.warps());
  Times& landings = warpgroups_[first];
  landings.resize(clock_.warps());
  if (has_landed) landings[warp] = clock_.tick();
  clock_.learn(warp, landings);
}

void Flights::on_group_signal(unsigned warp, const Signal& signal) {
  auto& queues = warps_[warp].queues;
  const bool of_products = signal.queue == vgpu::Queue::kMatrix;
  if (of_products && signal.kind == Signal::kWait) return wait_for_products(warp, signal.value);
  warps_[warp].committed_products += of_products;
  const Line first = of_products                          ? kProducts
                     : signal.queue == vgpu::Queue::kCopy ? kCopies
                                                          : kBulkReads;
  const Line last =
      first == kBulkReads && signal.kind != Signal::kWaitToReuse ? kBulkWrites : first;
  for (Queue& queue : std::span(queues).subspan(first, last - first + 1)) {
    if (signal.kind == Signal::kCommit) {
      commit(queue, signal.lanes);
    } else {
      wait(queue, signal.lanes, signal.kind == Signal::kHandOver ? -1 : std::int64_t{signal.value},
           warp);
    }
  }
}

void Flights::Phases::complete() {
  completed.resize(std::max(completed.size(), current.size()));
  join(completed, current);
  due.insert(due.end(), tracked.begin(), tracked.end());
  tracked.clear();
  due_commits.insert(due_commits.end(), tracked_commits.begin(), tracked_commits.end());
  tracked_commits.clear();
}

// It lands as its issuer's, so that whoever waits for any later commit can learn of it.
std::uint32_t Flights::land_commit(Commit commit) {
  WarpState& issuer = warps_[commit.warp];
  if (commit.number < issuer.landings.size()) return issuer.landings[commit.number];
  Queue& queue = issuer.queues[kTensorReads];
  for (; !queue.empty() && queue.front().commits <= commit.number; queue.pop_front())
    land(queue.front(), queue.front().issuers, commit.warp);
  issuer.landings.resize(commit.number + 1, clock_.mark(commit.warp));
  return issuer.landings.back();
}

// The flights of the instruction that has just run are the last in their queues.
void Flights::deliver(unsigned warp, Phases& phases) {
  for (const Line line : {kBulkReads, kBulkWrites}) {
    Queue& queue = warps_[warp].queues[line];
    for (; !queue.empty() && sites_[queue.back().stamp.access()].ends_on_mbarrier;
         queue.pop_back()) {
      phases.tracked.push_back(queue.back());
    }
  }
  clock_.publish(warp, phases.current);
}

void Flights::pass(unsigned warp, Phases& phases) {
  if (!phases.due.empty()) {
    for (const Flight& flight : phases.due) land(flight, flight.issuers, warp);
    phases.due.clear();
    phases.completed[warp] = clock_.tick();
  }
  for (const Commit commit : phases.due_commits)
    phases.completed[commit.warp] = std::max(phases.completed[commit.warp], land_commit(commit));
  phases.due_commits.clear();
  clock_.learn(warp, phases.completed);
}

// Warps that have exited count as arrived.
void Flights::complete_cluster_barrier() {
  for (unsigned warp = 0; warp < warps_.size(); ++warp) {
    if (!std::exchange(warps_[warp].is_at_cluster_barrier, false))
      clock_.publish(warp, cluster_barrier_.current);
  }
  cluster_barrier_.complete();
}

void Flights::on_signal(unsigned warp, const Signal& signal) {
  is_used_ = true;
  warps_.resize(clock_.warps());
  if (signal.queue != vgpu::Queue::kNone) return on_group_signal(warp, signal);
  const auto mbarrier = [&]() -> Phases& {
    return mbarriers_[vgpu::Window::in_block(signal.value, signal.rank)];
  };
  switch (signal.kind) {
    case Signal::kProxyFence:
      return clock_.proxy_fence(warp);
    case Signal::kArrive:
      return clock_.publish(warp, mbarrier().current);
    case Signal::kDeliver:
      return deliver(warp, mbarrier());
    case Signal::kCommitTensor:
      ++warps_[warp].tensor_commits;
      return;
    case Signal::kTrack:
      mbarrier().tracked_commits.push_back({warp, warps_[warp].tensor_commits - 1});
      return clock_.publish(warp, mbarrier().current);
    case Signal::kComplete:
      return mbarrier().complete();
    case Signal::kPass:
      return pass(warp, mbarrier());
    case Signal::kClusterArrive:
      warps_[warp].is_at_cluster_barrier = true;
      return clock_.publish(warp, cluster_barrier_.current);
    case Signal::kClusterComplete:
      return complete_cluster_barrier();
    case Signal::kClusterPass:
      return pass(warp, cluster_barrier_);
    default:
      return;
  }
}

std::uint32_t Flights::find_product(unsigned warp,
                                    const std::function<bool(std::uint32_t)>& is_wanted) const {
  if (warps_.empty()) return ptx::kNone;
  for (const Flight& flight : warps_[warp].queues[kProducts]) {
    const std::uint32_t site = sites_[flight.stamp.access()].site;
    if (flight.issuers != 0 && is_wanted(site)) return site;
  }
  return ptx::kNone;
}

}  // namespace kvet::observers
