#include "observers/tensor_races.h"

#include <fmt/format.h>

#include <algorithm>

#include "vgpu/execute/launch_context.h"

namespace kvet::observers {
namespace {

using vgpu::TensorAccess;
using vgpu::TensorMemory;

bool is_by_tensor_core(TensorAccess::By by) {
  return by == TensorAccess::kProduct || by == TensorAccess::kCopy;
}

std::uint32_t time_at(const Times& times, std::size_t index) {
  return index < times.size() ? times[index] : 0;
}

}  // namespace

void TensorRaces::start() {
  cells_.clear();
  histories_.clear();
}

void TensorRaces::on_signal(unsigned warp, vgpu::Signal::Kind kind) {
  histories_.resize(clock_.warps());
  History& history = histories_[warp];
  if (kind == vgpu::Signal::kFenceAfterSync) return clock_.publish(warp, history.fenced);
  const std::uint32_t now = clock_.mark(warp);
  if (kind == vgpu::Signal::kFenceBeforeSync || kind == vgpu::Signal::kCommitTensor)
    return history.fences.push_back(now);
  // Libraries take a warp that has stored its results to be done with what it loaded for them.
  history.loads_done.push_back(now);
  if (kind == vgpu::Signal::kStoresDone) history.stores_done.push_back(now);
}

bool TensorRaces::has_fenced(unsigned warp, unsigned of, std::uint32_t time) const {
  return time <= time_at(histories_[warp].fenced, of);
}

// The tensor core runs what one thread issues in order, and what two issue if both fence. CUTLASS's
// attention also counts on loads and stores to keep the order in which they are issued. A load
// is over in practice once its results are written out.
TensorRaces::Gap TensorRaces::gap_while_running(const Use& earlier, const Use& later,
                                                Gap otherwise) const {
  if (earlier.by == TensorAccess::kLoad && later.by == TensorAccess::kRelease) return Gap::kNone;
  if (earlier.by == TensorAccess::kLoad && is_by_tensor_core(later.by)) {
    const Times& uses = histories_[earlier.warp].loads_used;
    const auto use = std::ranges::upper_bound(uses, earlier.issued);
    if (use != uses.end() &&
        (earlier.warp == later.warp || clock_.knows(later.warp, earlier.warp, *use)))
      return Gap::kQueued;
  }
  if (is_by_tensor_core(earlier.by) != is_by_tensor_core(later.by)) return otherwise;
  if (!is_by_tensor_core(earlier.by)) {
    const bool follows =
        earlier.warp == later.warp || clock_.knows(later.warp, earlier.warp, earlier.issued);
    return follows ? Gap::kQueued : otherwise;
  }
  const std::uint32_t fence = time_at(histories_[earlier.warp].fences, earlier.fences);
  if (fence != 0 && has_fenced(later.warp, earlier.warp, fence)) return Gap::kNone;
  return otherwise == Gap::kWait ? Gap::kPipelineFence : otherwise;
}

TensorRaces::Gap TensorRaces::gap_between(const Use& earlier, const Use& later) const {
  const bool is_own = earlier.warp == later.warp;
  const bool of_core = is_by_tensor_core(earlier.by);
  if (is_own && (of_core ? is_by_tensor_core(later.by) : later.by == TensorAccess::kStore))
    return Gap::kNone;
  const History& history = histories_[earlier.warp];
  const std::uint32_t done =
      of_core
          ? flights_.landing_of_commit(earlier.warp, earlier.waits)
          : time_at(earlier.by == TensorAccess::kLoad ? history.loads_done : history.stores_done,
                    earlier.waits);
  if (done == 0) return gap_while_running(earlier, later, Gap::kWait);
  if (is_own && !of_core) return Gap::kNone;
  if (!clock_.knows(later.warp, earlier.warp, done))
    return gap_while_running(earlier, later, Gap::kSync);
  if (later.by == TensorAccess::kRelease || !context_.program.has_tensor_fences) return Gap::kNone;
  const bool has_fence_before = earlier.fences < history.fences.size();
  return has_fence_before && has_fenced(later.warp, earlier.warp, done) ? Gap::kNone : Gap::kFence;
}

void TensorRaces::on_access(const vgpu::WarpEvent& event, unsigned warp,
                            const TensorAccess& access) {
  constexpr unsigned kRows = TensorMemory::kLanes / kCellLanes;
  cells_.resize(std::size_t{context_.cluster_blocks} * kRows * TensorMemory::kColumns);
  histories_.resize(clock_.warps());
  History& history = histories_[warp];
  history.has_unused_loads |= access.by == TensorAccess::kLoad;
  const std::size_t waits = is_by_tensor_core(access.by)       ? flights_.tensor_commits(warp)
                            : access.by == TensorAccess::kLoad ? history.loads_done.size()
                                                               : history.stores_done.size();
  const Use own{event.site(),
                static_cast<std::uint32_t>(waits),
                static_cast<std::uint32_t>(history.fences.size()),
                is_by_tensor_core(access.by) ? 0 : clock_.mark(warp),
                static_cast<std::uint16_t>(warp),
                static_cast<std::uint8_t>(event.issuer() % vgpu::kWarpSize),
                access.by};
  // Neighbouring cells mostly have one history.
  Cell judged;
  Gap after_write = Gap::kNone;
  const auto judge = [&](const Use& earlier, Use& last, unsigned column, bool has_written) {
    if (earlier == last || !earlier.exists()) return;
    last = earlier;
    const Gap gap = gap_between(earlier, own);
    if (has_written) after_write = gap;
    if (gap != Gap::kNone) report(event, access, column, earlier, has_written, gap);
  };
  for (unsigned lane = access.lane; lane < access.lane + access.lanes; lane += kCellLanes) {
    Cell* const row = &cells_[(access.rank * kRows + lane / kCellLanes) * TensorMemory::kColumns];
    for (unsigned column = access.column; column < access.column + access.columns; ++column) {
      Cell& cell = row[column];
      judge(cell.write, judged.write, column, true);
      if (access.writes) {
        for (unsigned i = 0; i < 2; ++i) judge(cell.reads[i], judged.reads[i], column, false);
        cell = {access.by == TensorAccess::kRelease ? Use() : own};
      } else {
        // The load ends after the store that it follows, and so stands for both.
        if (after_write == Gap::kQueued) cell.write = {};
        if (cell.reads[0].warp != warp) cell.reads[1] = cell.reads[0];
        cell.reads[0] = own;
      }
    }
  }
}

void TensorRaces::report(const vgpu::WarpEvent& event, const TensorAccess& access, unsigned column,
                         const Use& earlier, bool has_written, Gap gap) const {
  using vgpu::FindingKind;
  const FindingKind kind = gap == Gap::kSync     ? FindingKind::kRace
                           : gap >= Gap::kQueued ? FindingKind::kUnfencedRace
                                                 : FindingKind::kAsyncRace;
  event.report(kind, false, 1, [&](vgpu::Finding& finding) {
    const char* const wait = is_by_tensor_core(earlier.by)
                                 ? "wait for the mbarrier of a tcgen05.commit"
                             : has_written ? "tcgen05.wait::st"
                                           : "tcgen05.wait::ld";
    const char* const verb = has_written ? "writes" : "reads";
    const std::string cause =
        gap == Gap::kWait ? fmt::format("may still be {}: no {} has covered it",
                                        has_written ? "writing" : "reading", wait)
        : gap == Gap::kSync
            ? fmt::format(
                  "{}: a {} has covered it, but nothing orders that wait before this thread", verb,
                  wait)
        : gap == Gap::kQueued
            ? fmt::format(
                  "{}: it is issued first, but lacks the {} that the PTX manual asks for "
                  "between them",
                  verb, wait)
        : gap == Gap::kPipelineFence
            ? fmt::format(
                  "of another warp {}, with neither a {} nor a tcgen05.fence on both sides "
                  "of a synchronisation",
                  verb, wait)
            : fmt::format(
                  "{}: the threads wait and synchronise, but lack a tcgen05.fence that the "
                  "PTX manual asks for around that",
                  verb);
    finding.message = fmt::format("{} column {} of tensor memory, which {} {}", access.wording(),
                                  column, TensorAccess::name_of(earlier.by), cause);
    const unsigned warps = clock_.block_warps();
    finding.other = {
        .source = context_.line_of(earlier.site),
        .block = context_.block_at(clock_.block_of(earlier.warp / warps)),
        .thread = context_.thread_at(earlier.warp % warps * vgpu::kWarpSize + earlier.lane),
        .access = has_written ? vgpu::AccessKind::kWrite : vgpu::AccessKind::kRead};
  });
}

}  // namespace kvet::observers
