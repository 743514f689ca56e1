#include "vgpu/execute/log.h"

#include "vgpu/launch.h"

namespace kvet::vgpu {

Finding* Log::find(std::uint32_t site, FindingKind kind) {
  for (Entry& entry : entries) {
    if (entry.site == site && entry.finding.kind == kind) return &entry.finding;
  }
  return nullptr;
}

void Log::append(Log&& later) {
  instructions += later.instructions;
  abandoned_blocks += later.abandoned_blocks;
  for (Entry& entry : later.entries) {
    if (Finding* known = find(entry.site, entry.finding.kind)) {
      known->count += entry.finding.count;
    } else if (entries.size() < kMaxFindings) {
      entries.push_back(std::move(entry));
    }
  }
  if (!fatal) fatal = std::move(later.fatal);
  output.append(later.output, 0, kMaxOutputBytes - output.size());
  later = {};
}

}  // namespace kvet::vgpu
