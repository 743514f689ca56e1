#include "vgpu/observer.h"

#include "vgpu/execute/block.h"

namespace kvet::vgpu {

std::uint64_t WarpEvent::block() const { return warp_.block->index; }

unsigned WarpEvent::warp() const { return warp_.index; }

void WarpEvent::report(FindingKind kind, bool fatal, LaneMask lanes,
                       const std::function<void(Finding&)>& describe) const {
  Log& log = *warp_.block->log;
  if (log.fatal) return;
  if (!fatal) {
    if (Finding* known = log.find(site_, kind)) {
      known->count += std::popcount(lanes);
      return;
    }
    if (log.entries.size() == kMaxFindings) return;
  }
  Finding finding = warp_.locate(kind, site_, std::countr_zero(lanes));
  finding.fatal = fatal;
  finding.count = std::popcount(lanes);
  describe(finding);
  if (fatal) {
    log.fatal = std::move(finding);
  } else {
    log.entries.push_back({site_, std::move(finding)});
  }
}

}  // namespace kvet::vgpu
