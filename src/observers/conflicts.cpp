#include "observers/conflicts.h"

#include <cstring>
#include <utility>

#include "observers/wording.h"
#include "vgpu/execute/launch_context.h"

namespace kvet::observers {
namespace {

using vgpu::Access;
using vgpu::AccessKind;
using vgpu::AccessSite;
using vgpu::FindingKind;
using vgpu::LaneMask;
using Distance = Stamp::Distance;

const char* verb_for(const vgpu::AccessSite& site) {
  return std::array{"reads", "writes", "atomically updates"}[static_cast<int>(site.kind)];
}

const char* subject_for(const vgpu::AccessSite& site) {
  return std::array{"a thread", "a cp.async", "a bulk copy", "a wgmma",
                    "a tcgen05.mma or cp"}[static_cast<int>(site.queue)];
}

std::string describe_access(const vgpu::Finding& finding, const vgpu::AccessSite& site) {
  return fmt::format("{} {} offset {} of {}", subject_for(site), verb_for(site),
                     finding.access->offset, name_region(*finding.access->region));
}

std::string explain_race(const vgpu::Finding& finding, const vgpu::AccessSite& own,
                         const vgpu::AccessSite& other, Stamp::Distance distance) {
  const auto apart = static_cast<std::size_t>(distance);
  const std::string whom =
      distance == Stamp::Distance::kSameWarp && other.queue == vgpu::Queue::kNone
          ? "another lane of its warp"
          : fmt::format("{} of another {}", subject_for(other),
                        std::array{"", "lane", "warp", "block"}[apart]);
  const char* missing =
      std::array{"", "no __syncwarp() between them", "no __syncthreads() between them",
                 "nothing to order the two blocks"}[apart];
  return fmt::format("{}, which {} {}, with {}", describe_access(finding, own), whom,
                     verb_for(other), missing);
}

std::string explain_missing_wait(const vgpu::Finding& finding, const vgpu::AccessSite& own,
                                 const vgpu::AccessSite& other) {
  const char* wait =
      other.ends_on_mbarrier
          ? "wait for an mbarrier that counts its bytes"
          : std::array{"", "cp.async.wait_group", "cp.async.bulk.wait_group", "wgmma.wait_group",
                       "wait for the mbarrier of a tcgen05.commit"}[static_cast<int>(other.queue)];
  return fmt::format("{}, which {} may still be {}: no {} has covered it",
                     describe_access(finding, own), subject_for(other),
                     other.kind == vgpu::AccessKind::kRead ? "reading" : "writing", wait);
}

std::string explain_missing_proxy_fence(const vgpu::Finding& finding, const vgpu::AccessSite& own) {
  return fmt::format("{}, which a thread writes, with no fence.proxy.async between them",
                     describe_access(finding, own));
}

}  // namespace

bool stores_same_value(const Access& access, Stamp old, Stamp own, unsigned lane) {
  if (access.site.kind != AccessKind::kWrite) return false;
  const bool is_simultaneous = old.access() == own.access() && !access.site.has_one_issuer &&
                               old.distance(own) == Distance::kSameWarp &&
                               (access.lanes >> old.lane() & 1) != 0 &&
                               access.offsets[old.lane()] == access.offsets[lane];
  for (unsigned word = 0; word * 4 < access.site.bytes; ++word) {
    const void* there = access.memory + access.offsets[lane] + 4 * word;
    if (is_simultaneous) there = access.written(old.lane(), word);
    if (std::memcmp(access.written(lane, word), there, std::min(access.site.bytes, 4U)) != 0) {
      return false;
    }
  }
  return true;
}

bool Conflicts::absorb(const Access& access, unsigned lane) {
  if (access.site.kind == AccessKind::kRead) return !any_;
  LaneMask& harmless = conflicts_[kHarmless].lanes;
  if ((harmless >> (lane - 1) & 1) == 0 || access.site.bytes != 4 ||
      conflicts_[kApart].lanes != 0 ||
      std::memcmp(access.written(lane, 0), access.written(lane - 1, 0), 4) != 0) {
    return false;
  }
  harmless |= 1U << lane;
  return true;
}

void Conflicts::note(Hazard hazard, Stamp old, Stamp own, unsigned lane) {
  Conflict& conflict = conflicts_[hazard];
  const bool is_first_across_blocks =
      hazard == kApart && old.distance(own) == Distance::kSameGrid && !conflict.crosses_blocks();
  if (conflict.lanes == 0 || is_first_across_blocks) conflict = {0, own, old};
  conflict.lanes |= 1U << lane;
  any_ = true;
}

void Conflicts::report(const vgpu::LaunchContext& context, const vgpu::WarpEvent& event,
                       const Access& access) {
  constexpr std::array kKinds = {FindingKind::kRace, FindingKind::kWarpRace,
                                 FindingKind::kSameValueRace, FindingKind::kAsyncRace,
                                 FindingKind::kAsyncRace};
  if (conflicts_[kApart].lanes != 0) conflicts_[kNoProxyFence] = {};  // a fence would not mend it
  for (std::size_t hazard = 0; hazard < kHazards; ++hazard) {
    const Conflict conflict = std::exchange(conflicts_[hazard], {});
    if (conflict.lanes == 0) continue;
    const auto describe = [&](vgpu::Finding& finding) {
      const Distance distance = conflict.other.distance(conflict.own);
      const AccessSite& other = context.program.accesses[conflict.other.access()];
      finding.access = access.locate(context, std::countr_zero(conflict.lanes));
      finding.other = {.source = context.line_of(other.site),
                       .thread = context.thread_at(conflict.other.thread()),
                       .access = other.kind};
      if (distance != Distance::kSameGrid) {
        finding.other->block = finding.block;
      } else if (context.launch.grid.volume() <= Stamp::kBlocks) {
        finding.other->block = context.block_at(conflict.other.block());
      }
      finding.message =
          conflict.other.is_in_flight() ? explain_missing_wait(finding, access.site, other)
          : hazard == kNoProxyFence     ? explain_missing_proxy_fence(finding, access.site)
                                        : explain_race(finding, access.site, other, distance);
      if (hazard == kHarmless) finding.message += "; the value is the same";
    };
    event.report(kKinds[hazard], false, conflict.lanes, describe, conflict.crosses_blocks());
  }
  any_ = false;
}

}  // namespace kvet::observers
