#include "observers/race_detector.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "observers/happens_before.h"
#include "observers/member_masks.h"
#include "observers/shadow.h"
#include "observers/wording.h"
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

const char* verb_for(AccessKind kind) {
  return std::array{"reads", "writes", "atomically updates"}[static_cast<int>(kind)];
}

std::string explain_race(const vgpu::Finding& finding, Distance distance) {
  const vgpu::AccessDetail& access = *finding.access;
  const char* whom = std::array{"", "another lane of its warp", "a thread of another warp",
                                "a thread of another block"}[static_cast<int>(distance)];
  const char* missing =
      std::array{"", "no __syncwarp() between them", "no __syncthreads() between them",
                 "nothing to order the two blocks"}[static_cast<int>(distance)];
  return fmt::format("a thread {} offset {} of {}, which {} {}, with {}{}", verb_for(access.kind),
                     access.offset, name_region(*access.region), whom,
                     verb_for(*finding.other->access), missing,
                     finding.kind == FindingKind::kSameValueRace ? "; the value is the same" : "");
}

class RaceWatcher final : public vgpu::BlockWatcher {
 public:
  RaceWatcher(const vgpu::LaunchContext& context, RaceState& state)
      : context_(context),
        sites_(context.program.accesses.data()),
        state_(state),
        clock_(state.releases),
        last_shadows_(context.program.accesses.size()) {}

  void on_start(std::uint64_t block) override {
    if (clock_.start(block)) std::ranges::fill(shared_, Stamp{});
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
    const bool is_shared = access.territory.is_shared;
    const bool is_read = access.site.kind == AccessKind::kRead;
    const Stamp warp = clock_.stamp(access.index, event.warp());
    if (!check_row(access, warp)) {
      if (is_shared) {
        is_read ? check<true, true>(access, warp) : check<true, false>(access, warp);
      } else {
        is_read ? check<false, true>(access, warp) : check<false, false>(access, warp);
      }
    }
    if (has_conflicts_) report(event, access, warp);

    const Scope scope = scope_of(access.site, is_shared);
    if (scope == Scope::kNone) return;
    const bool is_device_wide = !is_shared && scope == Scope::kDevice;
    if (access.site.fences) clock_.fence(event.warp());
    if (!is_read) clock_.release(event.warp(), is_device_wide);
    if (access.site.acquires) clock_.acquire(event.warp(), is_device_wide);
  }

  // Shuffles and votes promise no order, but bring their lanes together as __syncwarp does.
  void on_exchange(const vgpu::WarpEvent& event, const vgpu::Exchange& exchange) override {
    if (!clock_.has_unordered_accesses(event.warp())) return;
    each_member_mask(exchange, [&](LaneMask lanes, LaneMask /*mask*/) {
      clock_.meet(event.warp(), lanes, lanes == event.live_lanes());
    });
  }
  void on_arrival(const vgpu::WarpEvent& event, const vgpu::Arrival& arrival) override {
    if (arrival.is_counted) clock_.arrive(event.warp(), arrival.barrier);
  }
  void on_release(unsigned barrier, std::uint32_t warps) override { clock_.leave(barrier, warps); }
  void on_device_fence(const vgpu::WarpEvent& event) override { clock_.fence(event.warp()); }

 private:
  struct Conflict {
    LaneMask lanes = 0;
    Stamp other{};  // the lowest lane's
  };
  static constexpr std::array kKinds = {FindingKind::kRace, FindingKind::kWarpRace,
                                        FindingKind::kSameValueRace};

  // `volatile` on shared data is the old way to rely on lockstep, and orders nothing. Only a
  // kernel that waits for such a word uses it as a flag.
  Scope scope_of(const AccessSite& site, bool is_shared) const {
    const bool is_data = is_shared && site.is_volatile && !context_.program.spins_on_shared_memory;
    return is_data ? Scope::kNone : site.scope;
  }

  Planes shared_planes(const Access& access, unsigned shift) {
    const std::size_t cells = (access.territory.bytes >> shift) + 1;
    shared_.resize(cells * kPlanes);
    return {shared_.data(), shared_.data() + cells, shared_.data() + 2 * cells};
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
    return {Stamp::of(clock_.barrier_time(), 0, 0, 0).bits,
            is_shared ? 0 : Stamp::of(0, 0, Stamp::kBlocks - 1, 0).bits};
  }

  // Returns whether the access is a whole warp's, to consecutive cells, and is settled.
  bool check_row(const Access& access, Stamp warp) {
    const bool is_shared = access.territory.is_shared;
    const unsigned shift = state_.cell_shift[is_shared ? 1 : 0];
    const unsigned size_shift = std::countr_zero(access.site.bytes);
    if (access.lanes != vgpu::kAllLanes || size_shift < shift ||
        access.site.kind == AccessKind::kAtomic)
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

  template <bool kIsShared, bool kIsRead>
  void check(const Access& access, Stamp warp) {
    const unsigned shift = state_.cell_shift[kIsShared];
    const unsigned cells = std::max(access.site.bytes >> shift, 1U);
    const std::uint64_t origin = access.origin;
    const std::uint32_t* const offsets = access.offsets;
    const StampFilter filter = filter_for(kIsShared);
    const auto is_open = [=](Stamp old, Stamp own) { return filter.is_open(old, own); };

    Planes planes{};
    Shadow* shadow = nullptr;
    std::uint64_t page = ~std::uint64_t{0};
    if constexpr (kIsShared) {
      planes = shared_planes(access, shift);
    } else {
      shadow = &shadow_for(access, shift);
    }
    const auto keep_if_farther = [&](std::uint64_t cell, Stamp displaced, Stamp own) {
      if (!kIsShared && planes[kEarlier] == nullptr)
        planes[kEarlier] = shadow->obtain(page, kEarlier);
      const Stamp kept = read_stamp(planes[kEarlier][cell]);
      if (!is_open(kept, own) || displaced.separation(own) >= kept.separation(own)) {
        write_stamp(planes[kEarlier][cell], displaced);
      }
    };
    const bool is_atomic = access.site.kind == AccessKind::kAtomic;
    for (const unsigned lane : vgpu::EachLane{access.lanes}) {
      std::uint64_t cell = (origin + offsets[lane]) >> shift;
      if constexpr (!kIsShared) {
        if (cell / kPageCells != page) {
          page = cell / kPageCells;
          planes = {
              shadow->obtain(page, kLastWrite),
              kIsRead ? shadow->obtain(page, kLastRead) : shadow->find(page, kLastRead),
              kIsRead || is_atomic ? shadow->obtain(page, kEarlier) : shadow->find(page, kEarlier)};
        }
        cell %= kPageCells;
      }
      const Stamp own{warp.bits + lane};
      for (const std::uint64_t end = std::min(cell + cells, kIsShared ? cell + cells : kPageCells);
           cell < end; ++cell) {
        const Stamp written = read_stamp(planes[kLastWrite][cell]);
        Stamp stamp = own;
        if (is_open(written, own)) {
          stamp = judge(access, written, own);
          if (is_atomic) keep_if_farther(cell, written, own);
        }
        if constexpr (kIsRead) {
          if (planes[kEarlier] != nullptr && written.bits != 0 &&
              sites_[written.access()].kind == AccessKind::kAtomic) {
            const Stamp earlier = read_stamp(planes[kEarlier][cell]);
            if (is_open(earlier, own)) judge(access, earlier, own);
          }
          const Stamp read = read_stamp(planes[kLastRead][cell]);
          if (is_open(read, own)) keep_if_farther(cell, read, own);
          write_stamp(planes[kLastRead][cell], own);
        } else {
          for (const Plane plane : {kLastRead, kEarlier}) {
            if (planes[plane] == nullptr) continue;
            const Stamp old = read_stamp(planes[plane][cell]);
            if (is_open(old, own)) judge(access, old, own);
          }
          write_stamp(planes[kLastWrite][cell], stamp);
          // Later atomics do not conflict with this one, but do with the store before it.
          if (is_atomic && written.bits != 0 &&
              sites_[written.access()].kind == AccessKind::kWrite) {
            if (!kIsShared) planes[kLastRead] = shadow->obtain(page, kLastRead);
            write_stamp(planes[kLastRead][cell], written);
          }
        }
      }
    }
  }

  // Whether the lane's store leaves what is there, or what `old` stores in this very instruction.
  static bool stores_same_value(const Access& access, Stamp old, Stamp own) {
    if (access.site.kind != AccessKind::kWrite) return false;
    const unsigned lane = own.lane();
    const bool is_simultaneous = old.access() == own.access() && old.separation(own) < 32 &&
                                 (access.lanes >> old.lane() & 1) != 0 &&
                                 access.offsets[old.lane()] == access.offsets[lane];
    for (unsigned word = 0; word * 4 < access.site.bytes; ++word) {
      const void* there = access.memory + access.offsets[lane] + 4 * word;
      if (is_simultaneous) there = access.words[word] + old.lane();
      if (std::memcmp(access.words[word] + lane, there, std::min(access.site.bytes, 4U)) != 0) {
        return false;
      }
    }
    return true;
  }

  // Notes a conflict with `old`, if there is one. Gives the stamp that a write leaves.
  [[gnu::noinline]] Stamp judge(const Access& access, Stamp old, Stamp own) {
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
    if (is_read && distance <= old.spread()) return own;

    const bool is_harmless =
        earlier.kind != AccessKind::kAtomic && stores_same_value(access, old, own);
    Conflict& conflict = conflicts_[is_harmless ? 2 : distance == Distance::kSameWarp ? 1 : 0];
    if (conflict.lanes == 0) conflict.other = old;
    conflict.lanes |= 1U << own.lane();
    has_conflicts_ = true;
    return is_harmless ? own.spread_over(std::max(distance, old.spread())) : own;
  }

  void report(const vgpu::WarpEvent& event, const Access& access, Stamp warp) {
    for (std::size_t i = 0; i < kKinds.size(); ++i) {
      const Conflict conflict = std::exchange(conflicts_[i], {});
      if (conflict.lanes == 0) continue;
      event.report(kKinds[i], false, conflict.lanes, [&](vgpu::Finding& finding) {
        const unsigned lane = std::countr_zero(conflict.lanes);
        const Distance distance = conflict.other.distance({warp.bits + lane});
        const AccessSite& other = sites_[conflict.other.access()];
        finding.access = access.locate(context_, lane);
        finding.other = {.source = context_.line_of(other.site),
                         .thread = context_.thread_at(conflict.other.thread()),
                         .access = other.kind};
        if (distance != Distance::kSameGrid) {
          finding.other->block = finding.block;
        } else if (context_.launch.grid.volume() <= Stamp::kBlocks) {
          finding.other->block = context_.block_at(conflict.other.block());
        }
        finding.message = explain_race(finding, distance);
      });
    }
    has_conflicts_ = false;
  }

  const vgpu::LaunchContext& context_;
  const AccessSite* sites_;
  RaceState& state_;
  BlockClock clock_;
  std::vector<Stamp> shared_;
  std::vector<std::pair<std::uint64_t, Shadow*>> last_shadows_;  // of each access op
  std::array<Conflict, kKinds.size()> conflicts_;
  bool has_conflicts_ = false;
};

class RaceDetector final : public vgpu::Observer {
 public:
  void on_launch(const vgpu::LaunchContext& context) override {
    state_.shadows.clear();
    state_.releases = {};
    state_.writable = context.writable_allocations();
    state_.cell_shift = {2, 2};
    for (const AccessSite& site : context.program.accesses) {
      if (site.kind == AccessKind::kRead || site.space == ptx::Space::kLocal) continue;
      const auto narrow = [&](unsigned& shift) {
        shift = std::min<unsigned>(shift, std::countr_zero(site.bytes));
      };
      if (site.space != ptx::Space::kShared) narrow(state_.cell_shift[0]);
      if (site.space != ptx::Space::kGlobal) narrow(state_.cell_shift[1]);
    }
  }

  std::unique_ptr<vgpu::BlockWatcher> watch_blocks(const vgpu::LaunchContext& context) override {
    // A probe's made-up data sends threads to one place that real data would not.
    return context.settings.probe ? nullptr : std::make_unique<RaceWatcher>(context, state_);
  }

 private:
  RaceState state_;
};

}  // namespace

std::unique_ptr<vgpu::Observer> make_race_detector() { return std::make_unique<RaceDetector>(); }

}  // namespace kvet::observers
