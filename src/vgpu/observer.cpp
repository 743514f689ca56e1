#include "vgpu/observer.h"

#include "vgpu/execute/block.h"
#include "vgpu/memory/global_memory.h"

namespace kvet::vgpu {

std::uint64_t WarpEvent::block() const { return warp_->block->index; }

unsigned WarpEvent::warp() const { return warp_->index; }

LaneMask WarpEvent::live_lanes() const { return warp_->live; }

unsigned WarpEvent::issuer() const { return warp_->issuer; }

void WarpEvent::report(FindingKind kind, bool fatal, LaneMask lanes,
                       const std::function<void(Finding&)>& describe, bool crosses_blocks) const {
  Log& log = *warp_->block->log;
  if (log.fatal) return;
  if (issuer() < kWarpSize) lanes = 1U << issuer();
  if (!fatal) {
    Finding* const known = log.find(site_, kind);
    if (known != nullptr && (!crosses_blocks || known->crosses_blocks())) {
      known->count += std::popcount(lanes);
      return;
    }
    if (known == nullptr && !log.has_room_for(kind, crosses_blocks)) return;
  }
  Finding finding = warp_->locate(kind, site_, std::countr_zero(lanes));
  finding.fatal = fatal;
  finding.count = std::popcount(lanes);
  describe(finding);
  if (fatal) {
    log.fatal = std::move(finding);
  } else {
    log.add({site_, std::move(finding)});
  }
}

std::vector<std::unique_ptr<BlockWatcher>> Observer::watch_clusters(const LaunchContext& context) {
  std::vector<std::unique_ptr<BlockWatcher>> watchers(context.cluster_blocks);
  for (auto& watcher : watchers) watcher = watch_blocks(context);
  return watchers;
}

const char* TensorAccess::name_of(By by) {
  return std::array{"a tcgen05.ld", "a tcgen05.st", "a tcgen05.mma", "a tcgen05.cp",
                    "a tcgen05.dealloc"}[by];
}

std::string TensorAccess::wording() const {
  return std::string(name_of(by)) + (by == kRelease ? " frees" : writes ? " writes" : " reads");
}

AccessDetail Access::locate(const LaunchContext& context, unsigned lane) const {
  AccessDetail detail{.space = territory.is_shared ? ptx::Space::kShared : ptx::Space::kGlobal,
                      .kind = site.kind,
                      .bytes = site.bytes,
                      .offset = static_cast<std::int64_t>(origin + offsets[lane])};
  if (territory.is_shared) {
    const Window& window = context.program.shared;
    const std::size_t index = window.at_offset(detail.offset);
    const Window::Variable& variable = window.variables[index];
    detail.offset -= variable.offset;
    detail.region = {
        window.address_of(index),
        index == Window::kDynamic ? context.launch.dynamic_shared_bytes : variable.bytes,
        variable.label};
  } else {
    const std::optional<Allocation> allocation = context.memory.nearest(territory.address);
    detail.region = {territory.address, territory.bytes, allocation ? allocation->label : ""};
  }
  detail.address = detail.region->address + detail.offset;
  return detail;
}

}  // namespace kvet::vgpu
