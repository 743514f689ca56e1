#include "vgpu/finding.h"

#include <array>

namespace kvet::vgpu {

std::string_view name_of(FindingKind kind) {
  constexpr std::array kNames = {"out-of-bounds",   "misaligned",      "use-after-free",
                                 "invalid-address", "invalid-call",    "trap",
                                 "assert",          "deadlock",        "out-of-memory",
                                 "budget",          "unsupported",     "race",
                                 "warp-race",       "same-value-race", "divergent-barrier",
                                 "skipped-barrier", "member-mask",     "unwritten-read",
                                 "absent-lane",     "async-race",      "tensor-memory",
                                 "unfenced-race"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string_view name_of(AccessKind kind) {
  constexpr std::array kNames = {"read", "write", "atomic"};
  return kNames.at(static_cast<std::size_t>(kind));
}

}  // namespace kvet::vgpu
