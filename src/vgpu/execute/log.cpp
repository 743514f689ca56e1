#include "vgpu/execute/log.h"

#include <algorithm>
#include <utility>

#include "vgpu/launch.h"

namespace kvet::vgpu {

Finding* Log::find(std::uint32_t site, FindingKind kind) {
  for (Entry& entry : entries) {
    if (entry.site == site && entry.finding.kind == kind) return &entry.finding;
  }
  return nullptr;
}

bool Log::has_room_for(FindingKind kind) const {
  const auto kind_of = [](const Entry& entry) { return entry.finding.kind; };
  return std::cmp_less(std::ranges::count(entries, kind, kind_of), kMaxFindings);
}

void Log::append(Log&& later) {
  instructions += later.instructions;
  abandoned_blocks += later.abandoned_blocks;
  for (Entry& entry : later.entries) {
    if (Finding* known = find(entry.site, entry.finding.kind)) {
      known->count += entry.finding.count;
    } else if (has_room_for(entry.finding.kind)) {
      entries.push_back(std::move(entry));
    }
  }
  if (!fatal) fatal = std::move(later.fatal);
  output.append(later.output, 0, kMaxOutputBytes - output.size());
  later = {};
}

}  // namespace kvet::vgpu
