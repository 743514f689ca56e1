#pragma once

#include <fmt/format.h>

#include "support/text.h"
#include "vgpu/finding.h"

namespace kvet::observers {

inline std::string count_bytes(std::uint64_t bytes) { return counted(bytes, "byte"); }

inline std::string name_region(const vgpu::Region& region) {
  if (region.label.empty()) return fmt::format("an allocation of {}", count_bytes(region.bytes));
  return fmt::format("{} ({})", region.label, count_bytes(region.bytes));
}

}  // namespace kvet::observers
