#include "observers/race_detector.h"

#include <algorithm>
#include <utility>

#include "observers/conflicts.h"
#include "observers/flights.h"
#include "observers/happens_before.h"
#include "observers/member_masks.h"
#include "observers/remote_visits.h"
#include "observers/shadow.h"
#include "observers/tensor_races.h"
#include "vgpu/execute/launch_context.h"

namespace kvet::observers {
namespace {

using vgpu::Access;
using vgpu::AccessKind;
using vgpu::AccessSite;
using vgpu::FindingKind;
using vgpu::LaneMask;
using vgpu::Scope;
using Distance = Stamp::Distance;
using enum Conflicts::Hazard;

// What all blocks of a launch share.
struct RaceState {
  Shadows shadows;
  Releases releases;
  std::vector<std::uint64_t> writable;
  std::array<unsigned, 2> cell_shift{};  // in global, and in shared memory
};

// Blocks on other host threads may touch a global cell at the same moment.
Stamp read_stamp(Stamp& cell) {
  return {std::atomic_ref(cell.bits).load(std::memory_order_relaxed)};
}
void write_stamp(Stamp& cell, Stamp stamp) {
  std::atomic_ref(cell.bits).store(stamp.bits, std::memory_order_relaxed);
}

// What the blocks of a cluster share.
struct ClusterState {
  ClusterState(const vgpu::LaunchContext& context, RaceState& launch)
      : clock(launch.releases, context.cluster_blocks, context.warps),
        flights(clock, context.program.accesses),
        visits(clock, context.cluster_blocks),
        tensor_races(context, clock, flights),
        shared(context.cluster_blocks) {}

  ClusterClock clock;
  Flights flights;
  RemoteVisits visits;
  TensorRaces tensor_races;
  std::vector<std::vector<Stamp>> shared;  // by rank
};

class RaceWatcher final : public vgpu::BlockWatcher {
 public:
  RaceWatcher(const vgpu::LaunchContext& context, RaceState& state,
              std::shared_ptr<ClusterState> cluster, unsigned rank)
      : context_(context),
        sites_(context.program.accesses.data()),
        state_(state),
        cluster_(std::move(cluster)),
        clock_(cluster_->clock),
        rank_(rank),
        last_shadows_(context.program.accesses.size()) {}

  void on_start(std::uint64_t block) override {
    if (rank_ == 0) {
      cluster_->flights.start();
      cluster_->visits.start();
      cluster_->tensor_races.start();
      if (clock_.start()) {
        for (std::vector<Stamp>& stamps : cluster_->shared) std::ranges::fill(stamps, Stamp{});
      }
    }
    clock_.name_block(rank_, block);
  }

  void on_finish() override {
    cluster_->flights.finish(rank_);
    if (!clock_.is_spent()) cluster_->visits.finish(rank_);
  }

  bool watches(const AccessSite& site, const vgpu::Territory& territory) override {
    if (&site - sites_ >= Stamp::kAccesses || territory.kind == vgpu::MemoryKind::kHeap)
      return false;
    if (site.kind != AccessKind::kRead || site.acquires) return true;
    if (territory.is_shared) return site.may_meet_shared_write;
    return context_.program.may_write_anywhere || territory.kind == vgpu::MemoryKind::kVariable ||
           std::ranges::count(state_.writable, territory.address) > 0;
  }

  void on_access(const vgpu::WarpEvent& event, const Access& access) override {
    if (clock_.is_spent()) return;
    const AccessSite& site = access.site;
    const bool is_shared = access.territory.is_shared;
    const bool is_read = site.kind == AccessKind::kRead;
    warp_ = warp_of(event);
    Stamp stamp = clock_.stamp(access.index, rank_, event.warp());
    if (is_shared && access.territory.rank != rank_) {
      const LaneMask lanes = site.has_one_issuer ? 1U << event.issuer() : access.lanes;
      cluster_->visits.visit(event, lanes, warp_, stamp, access.territory.rank);
    }
    if (site.has_one_issuer) stamp.bits += event.issuer();
    if (site.queue != vgpu::Queue::kNone) stamp.bits |= Stamp::kInFlightBits;
    if (!check_row(access, stamp)) {
      if (is_shared) {
        is_read ? check<true, true>(access, stamp) : check<true, false>(access, stamp);
      } else {
        is_read ? check<false, true>(access, stamp) : check<false, false>(access, stamp);
      }
    }
    if (conflicts_.any()) conflicts_.report(context_, event, access);
    if (site.kind == AccessKind::kWrite) cluster_->tensor_races.on_write(warp_);
    if (site.joins_lanes) clock_.meet(warp_, vgpu::kAllLanes, true);

    const Scope scope = scope_of(site, is_shared);
    if (scope == Scope::kNone) return;
    const bool is_device_wide = !is_shared && scope == Scope::kDevice;
    if (site.fences) clock_.fence(warp_);
    if (!is_read) clock_.release(warp_, is_device_wide);
    if (site.acquires) clock_.acquire(warp_, is_device_wide);
  }

  void on_tensor_access(const vgpu::WarpEvent& event, const vgpu::TensorAccess& access,
                        const vgpu::TensorMemory& /*memory*/) override {
    if (!clock_.is_spent()) cluster_->tensor_races.on_access(event, warp_of(event), access);
  }

  // Shuffles and votes promise no order, but bring their lanes together as __syncwarp does.
  void on_exchange(const vgpu::WarpEvent& event, const vgpu::Exchange& exchange) override {
    if (!clock_.has_unordered_accesses(warp_of(event))) return;
    each_member_mask(exchange, [&](LaneMask lanes, LaneMask /*mask*/) {
      clock_.meet(warp_of(event), lanes, lanes == event.live_lanes());
    });
  }
  void on_arrival(const vgpu::WarpEvent& event, const vgpu::Arrival& arrival) override {
    if (arrival.is_counted) clock_.arrive(warp_of(event), arrival.barrier);
  }
  void on_release(unsigned barrier, std::uint32_t warps) override {
    clock_.leave(rank_, barrier, warps);
  }
  void on_device_fence(const vgpu::WarpEvent& event) override { clock_.fence(warp_of(event)); }

  void on_signal(const vgpu::WarpEvent& event, const vgpu::Signal& signal) override {
    if (signal.kind == vgpu::Signal::kReadProduct) return check_product(event, signal);
    if (signal.kind == vgpu::Signal::kWholeWarp)
      return clock_.meet(warp_of(event), signal.lanes, true);
    if (signal.kind >= vgpu::Signal::kLoadsDone && signal.kind <= vgpu::Signal::kCommitTensor &&
        !clock_.is_spent()) {
      cluster_->tensor_races.on_signal(warp_of(event), signal.kind);
    }
    cluster_->flights.on_signal(warp_of(event), signal);
  }

 private:
  unsigned warp_of(const vgpu::WarpEvent& event) const {
    return rank_ * context_.warps + event.warp();
  }

  void check_product(const vgpu::WarpEvent& event, const vgpu::Signal& signal) const {
    const auto& sites = context_.program.sites;
    const std::uint32_t maker =
        cluster_->flights.find_product(warp_of(event), [&](std::uint32_t site) {
          return sites[site].function == sites[event.site()].function &&
                 sites[site].instruction == signal.value;
        });
    if (maker == ptx::kNone) return;
    event.report(FindingKind::kAsyncRace, false, signal.lanes, [&](vgpu::Finding& finding) {
      finding.message = "a thread reads the result of a wgmma that no wgmma.wait_group has covered";
      finding.other = {context_.line_of(maker), finding.block, finding.thread};
    });
  }

  // `volatile` on shared data is the old way to rely on lockstep, and orders nothing. Only a
  // kernel that waits for such a word uses it as a flag.
  Scope scope_of(const AccessSite& site, bool is_shared) const {
    const bool is_data = is_shared && site.is_volatile && !context_.program.spins_on_shared_memory;
    return is_data ? Scope::kNone : site.scope;
  }

  Planes shared_planes(const Access& access, unsigned shift) {
    const std::size_t cells = (access.territory.bytes >> shift) + 1;
    std::vector<Stamp>& stamps = cluster_->shared[access.territory.rank];
    stamps.resize(cells * kPlanes);
    return {stamps.data(), stamps.data() + cells, stamps.data() + 2 * cells};
  }

  Shadow& shadow_for(const Access& access, unsigned shift) {
    auto& [allocation, shadow] = last_shadows_[access.index];
    if (allocation != access.territory.address) {
      allocation = access.territory.address;
      shadow = &state_.shadows.of(allocation, access.territory.bytes >> shift);
    }
    return *shadow;
  }

  StampFilter filter_for(bool is_shared) const {
    return {Stamp::of(clock_.barrier_time(rank_), 0, 0, 0).bits,
            is_shared ? Stamp::of(clock_.start_time(), 0, 0, 0).bits : 1};
  }

  // Returns whether the access is a whole warp's, to consecutive cells, and is settled.
  bool check_row(const Access& access, Stamp warp) {
    const bool is_shared = access.territory.is_shared;
    const unsigned shift = state_.cell_shift[is_shared ? 1 : 0];
    const unsigned size_shift = std::countr_zero(access.site.bytes);
    if (access.lanes != vgpu::kAllLanes || size_shift < shift ||
        access.site.kind == AccessKind::kAtomic || access.site.has_one_issuer ||
        warp.is_in_flight())
      return false;
    std::uint32_t gaps = 0;
    for (unsigned lane = 0; lane < vgpu::kWarpSize; ++lane) {
      gaps |= (access.offsets[lane] - access.offsets[0]) ^ (lane << size_shift);
    }
    if (gaps != 0) return false;

    const Plane target = access.site.kind == AccessKind::kRead ? kLastRead : kLastWrite;
    std::uint64_t cell = (access.origin + access.offsets[0]) >> shift;
    Planes planes{};
    if (is_shared) {
      planes = shared_planes(access, shift);
    } else {
      const std::uint64_t page = cell / kPageCells;
      cell %= kPageCells;
      if (cell + (vgpu::kWarpSize << (size_shift - shift)) > kPageCells) return false;
      Shadow& shadow = shadow_for(access, shift);
      shadow.obtain(page, target);
      planes = {shadow.find(page, kLastWrite), shadow.find(page, kLastRead),
                shadow.find(page, kEarlier)};
    }
    for (Stamp*& plane : planes) plane += plane == nullptr ? 0 : cell;
    return stamp_row(planes, target, warp, size_shift - shift, filter_for(is_shared));
  }

  // Where a lane's access begins in each plane.
  template <bool kIsShared, bool kIsRead>
  struct Cursor {
    Stamp* obtain(Plane plane) {
      if (!kIsShared && planes[plane] == nullptr) planes[plane] = shadow->obtain(page, plane);
      return planes[plane];
    }
    std::uint64_t seek(std::uint64_t cell, bool is_atomic) {
      if (kIsShared) return cell;
      if (cell / kPageCells != page) {
        page = cell / kPageCells;
        planes = {
            shadow->obtain(page, kLastWrite),
            kIsRead ? shadow->obtain(page, kLastRead) : shadow->find(page, kLastRead),
            kIsRead || is_atomic ? shadow->obtain(page, kEarlier) : shadow->find(page, kEarlier)};
      }
      return cell % kPageCells;
    }

    Planes planes{};
    Shadow* shadow = nullptr;
    std::uint64_t page = ~std::uint64_t{0};
  };

  template <bool kIsShared, bool kIsRead>
  void check(const Access& access, Stamp first) {
    const AccessSite& site = access.site;
    const unsigned shift = state_.cell_shift[kIsShared];
    const unsigned cells = std::max(site.bytes >> shift, 1U);
    const StampFilter filter = filter_for(kIsShared);
    Cursor<kIsShared, kIsRead> cursor;
    if constexpr (kIsShared) {
      cursor.planes = shared_planes(access, shift);
    } else {
      cursor.shadow = &shadow_for(access, shift);
    }
    Flight* const flight = first.is_in_flight() ? &take_off(access, first, cells) : nullptr;
    if (kIsShared && kIsRead && flight != nullptr) {
      flight->to_earlier = cursor.planes[kEarlier] - cursor.planes[kLastRead];
    }
    for (const unsigned lane : vgpu::EachLane{access.lanes}) {
      if (flight == nullptr && conflicts_.absorb_repeat(access, lane)) continue;
      const std::uint64_t cell = cursor.seek((access.origin + access.offsets[lane]) >> shift,
                                             site.kind == AccessKind::kAtomic);
      const unsigned count = kIsShared ? cells : std::min<std::uint64_t>(cells, kPageCells - cell);
      const Stamp own{first.bits + (site.has_one_issuer ? 0 : lane)};
      if (flight != nullptr) {
        flight->cells[lane] =
            cursor.planes[kIsRead ? kLastRead : kLastWrite] + (cell + count - cells);
      }
      // The cells of a wide access mostly have one history, so that one can stand for all.
      const bool are_alike = kIsShared && count > 1 && have_one_history(cursor.planes, cell, count);
      for (unsigned i = 0; i < (are_alike ? 1 : count); ++i) {
        check_cell(access, filter, cursor, cell + i, own, lane);
      }
      if (are_alike) copy_history(cursor.planes, cell, count);
    }
  }

  Flight& take_off(const Access& access, Stamp first, unsigned cells) {
    Flight& flight = cluster_->flights.add(warp_, access.site);
    flight.stamp = first;
    flight.pieces = access.lanes;
    flight.has_one_issuer = access.site.has_one_issuer;
    flight.issuers = flight.has_one_issuer ? 1U << first.lane() : access.lanes;
    flight.cells_of_piece = cells;
    return flight;
  }

  template <bool kIsShared, bool kIsRead>
  [[gnu::always_inline]] void check_cell(const Access& access, StampFilter filter,
                                         Cursor<kIsShared, kIsRead>& cursor, std::uint64_t cell,
                                         Stamp own, unsigned lane) {
    const Planes& planes = cursor.planes;
    const auto is_open = [&](Stamp old) {
      return filter.is_open(old, own) && !clock_.is_known(old, warp_);
    };
    const auto keep_if_farther = [&](Stamp displaced) {
      Stamp& place = cursor.obtain(kEarlier)[cell];
      const Stamp kept = read_stamp(place);
      if (!is_open(kept) || displaced.separation(own) >= kept.separation(own))
        write_stamp(place, displaced);
    };
    const bool is_atomic = !kIsRead && access.site.kind == AccessKind::kAtomic;
    const Stamp written = read_stamp(planes[kLastWrite][cell]);
    Stamp stamp = own;
    if (is_open(written)) {
      stamp = judge(access, written, own, lane);
      if (is_atomic && !written.is_in_flight()) keep_if_farther(written);
    }
    if constexpr (kIsRead) {
      if (own.is_in_flight() && lacks_proxy_fence(written))
        conflicts_.note(kNoProxyFence, written, own, lane);
      if (written.bits != 0 && sites_[written.access()].kind == AccessKind::kAtomic) {
        const Stamp earlier = read_stamp(planes[kEarlier][cell]);
        if (is_open(earlier)) judge(access, earlier, own, lane);
      }
      const Stamp read = read_stamp(planes[kLastRead][cell]);
      if (is_open(read)) keep_if_farther(read);
      write_stamp(planes[kLastRead][cell], own);
    } else {
      for (const Plane plane : {kLastRead, kEarlier}) {
        if (planes[plane] == nullptr) continue;
        const Stamp old = read_stamp(planes[plane][cell]);
        if (is_open(old)) judge(access, old, own, lane);
      }
      write_stamp(planes[kLastWrite][cell], stamp);
      // Later atomics do not conflict with this one, but do with the store before it.
      if (is_atomic && written.bits != 0 && !written.is_in_flight() &&
          sites_[written.access()].kind == AccessKind::kWrite) {
        write_stamp(cursor.obtain(kLastRead)[cell], written);
      }
    }
  }

  // Libraries hand what cp.async has written to wgmma with no fence, so only stores need one.
  bool lacks_proxy_fence(Stamp written) const {
    return sites_[written.access()].queue == vgpu::Queue::kNone && !clock_.is_proxy_fenced(written);
  }

  // Notes a conflict with `old`, if there is one. Gives the stamp that a write leaves.
  [[gnu::noinline]] Stamp judge(const Access& access, Stamp old, Stamp own, unsigned lane) {
    const AccessSite& earlier = sites_[old.access()];
    const bool is_read = access.site.kind == AccessKind::kRead;
    if (is_read && earlier.kind == AccessKind::kRead) return own;
    const Distance distance = old.distance(own);
    const bool is_shared = access.territory.is_shared;
    const Scope needed = distance == Distance::kSameGrid ? Scope::kDevice : Scope::kBlock;
    if (std::min(scope_of(earlier, is_shared), scope_of(access.site, is_shared)) >= needed)
      return own;
    if (clock_.is_ordered(old, own)) return own;
    // The reader may well be one of the many that wrote this value.
    if (is_read && distance <= old.spread() && !old.is_in_flight()) return own;

    const bool is_harmless =
        earlier.kind != AccessKind::kAtomic && stores_same_value(access, old, own, lane);
    conflicts_.note(is_harmless                       ? kHarmless
                    : old.is_in_flight()              ? kNoWait
                    : distance == Distance::kSameWarp ? kInWarp
                                                      : kApart,
                    old, own, lane);
    return is_harmless ? own.spread_over(std::max(distance, old.spread())) : own;
  }

  const vgpu::LaunchContext& context_;
  const AccessSite* sites_;
  RaceState& state_;
  const std::shared_ptr<ClusterState> cluster_;
  ClusterClock& clock_;
  const unsigned rank_;
  unsigned warp_ = 0;  // within the cluster, of the access at hand
  std::vector<std::pair<std::uint64_t, Shadow*>> last_shadows_;  // of each access op
  Conflicts conflicts_;
};

class RaceDetector final : public vgpu::Observer {
 public:
  void on_launch(const vgpu::LaunchContext& context) override {
    state_.shadows.clear();
    state_.releases = {};
    state_.writable = context.writable_allocations();
    state_.cell_shift = {4, 4};
    for (const AccessSite& site : context.program.accesses) {
      if (site.space == ptx::Space::kLocal || site.space == ptx::Space::kParam ||
          site.space == ptx::Space::kConst)
        continue;
      const unsigned bytes = site.kind == AccessKind::kRead ? std::max(site.bytes, 4U) : site.bytes;
      const auto narrow = [&](unsigned& shift) {
        shift = std::min<unsigned>(shift, std::countr_zero(bytes));
      };
      if (site.space != ptx::Space::kShared) narrow(state_.cell_shift[0]);
      if (site.space != ptx::Space::kGlobal) narrow(state_.cell_shift[1]);
    }
  }

  std::vector<std::unique_ptr<vgpu::BlockWatcher>> watch_clusters(
      const vgpu::LaunchContext& context) override {
    // A probe's made-up data sends threads to one place that real data would not.
    if (context.settings.probe) return {};
    const auto cluster = std::make_shared<ClusterState>(context, state_);
    std::vector<std::unique_ptr<vgpu::BlockWatcher>> watchers(context.cluster_blocks);
    for (unsigned rank = 0; rank < watchers.size(); ++rank) {
      watchers[rank] = std::make_unique<RaceWatcher>(context, state_, cluster, rank);
    }
    return watchers;
  }

 private:
  RaceState state_;
};

}  // namespace

std::unique_ptr<vgpu::Observer> make_race_detector() { return std::make_unique<RaceDetector>(); }

}  // namespace kvet::observers
