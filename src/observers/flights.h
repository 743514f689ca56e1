#pragma once

#include <array>
#include <deque>
#include <unordered_map>
#include <vector>

#include "observers/happens_before.h"
#include "vgpu/observer.h"

namespace kvet::observers {

// An asynchronous access whose stamps say Stamp::kInFlight. When a thread has waited for it, it
// lands: they become that thread's, at that moment.
struct Flight {
  std::array<Stamp*, vgpu::kWarpSize> cells;  // the first of each piece
  std::ptrdiff_t to_earlier = 0;              // from a read's cell to where it may be displaced
  Stamp stamp{};                              // of lane 0, or of the one issuer
  vgpu::LaneMask pieces = 0;
  vgpu::LaneMask issuers = 0;
  std::uint32_t commits = 0;  // since it was issued; of tcgen05, its warp's before that
  std::uint8_t cells_of_piece = 1;
  bool has_one_issuer = false;
};

// One cluster's flights, and the groups, mbarriers and cluster barrier that threads wait for.
class Flights {
 public:
  Flights(ClusterClock& clock, std::span<const vgpu::AccessSite> sites);

  void start();
  void finish(unsigned rank);
  Flight& add(unsigned warp, const vgpu::AccessSite& site);
  void on_signal(unsigned warp, const vgpu::Signal& signal);
  // The site of a wgmma that `is_wanted` and that the warp has not waited for, or kNone.
  std::uint32_t find_product(unsigned warp,
                             const std::function<bool(std::uint32_t)>& is_wanted) const;

  // How many tcgen05.commit the warp has made, and when a thread had first waited for one, or 0.
  std::size_t tensor_commits(unsigned warp) const {
    return warps_.empty() ? 0 : warps_[warp].tensor_commits;
  }
  std::uint32_t landing_of_commit(unsigned warp, std::size_t commit) const {
    return warps_.empty() || commit >= warps_[warp].landings.size() ? 0
                                                                    : warps_[warp].landings[commit];
  }

 private:
  using Queue = std::deque<Flight>;
  enum Line : std::uint8_t { kCopies, kBulkReads, kBulkWrites, kProducts, kTensorReads, kLines };

  struct WarpState {
    std::array<Queue, kLines> queues;
    std::uint32_t committed_products = 0;
    std::uint32_t tensor_commits = 0;
    Times landings;  // of those
    bool is_at_cluster_barrier = false;
  };
  // Several mbarriers may cover one flight of tcgen05, so it stays in its queue until it lands.
  struct Commit {
    unsigned warp;
    std::uint32_t number;
  };
  // Phases of an mbarrier, or of the cluster's barrier.
  struct Phases {
    void complete();

    Times current;
    Times completed;
    std::vector<Flight> tracked;  // by the current phase
    std::vector<Flight> due;      // at the first wait that succeeds
    std::vector<Commit> tracked_commits;
    std::vector<Commit> due_commits;
  };

  void land(const Flight& flight, vgpu::LaneMask issuers, unsigned warp);
  void commit(Queue& queue, vgpu::LaneMask lanes);
  bool wait(Queue& queue, vgpu::LaneMask lanes, std::int64_t most_commits, unsigned warp);
  void wait_for_products(unsigned warp, std::uint32_t pending);
  void on_group_signal(unsigned warp, const vgpu::Signal& signal);
  std::uint32_t land_commit(Commit commit);
  void deliver(unsigned warp, Phases& phases);
  void pass(unsigned warp, Phases& phases);
  void complete_cluster_barrier();

  ClusterClock& clock_;
  std::span<const vgpu::AccessSite> sites_;
  std::vector<WarpState> warps_;
  std::vector<Times> warpgroups_;  // by their first warp: when their groups landed
  std::unordered_map<std::uint32_t, Phases> mbarriers_;
  Phases cluster_barrier_;
  bool is_used_ = false;  // since the start
};

}  // namespace kvet::observers
