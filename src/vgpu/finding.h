#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ptx/types.h"

namespace kvet::vgpu {

struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  std::uint64_t volume() const { return std::uint64_t{x} * y * z; }
  // Of the element with this index, counted with x fastest.
  Dim3 position(std::uint64_t index) const {
    if (index < x) return {static_cast<std::uint32_t>(index), 0, 0};
    const std::uint64_t row = index / x;
    return {static_cast<std::uint32_t>(index % x), static_cast<std::uint32_t>(row % y),
            static_cast<std::uint32_t>(row / y)};
  }
  bool operator==(const Dim3&) const = default;
};

enum class FindingKind : std::uint8_t {
  kOutOfBounds,
  kMisaligned,
  kUseAfterFree,
  kInvalidAddress,
  kInvalidCall,
  kTrap,
  kAssert,
  kDeadlock,
  kOutOfMemory,
  kBudget,
  kUnsupported,
  kRace,
  kWarpRace,       // between lanes of one warp
  kSameValueRace,  // the write changes nothing
  kDivergentBarrier,
  kSkippedBarrier,
  kMemberMask,
  kUnwrittenRead,
  kAbsentLane,
  kAsyncRace,     // with an asynchronous operation: a wait or a proxy fence is missing
  kTensorMemory,  // a misuse or a leak
  kUnfencedRace,  // it lacks a tcgen05.fence or a wait that libraries leave out too
};

enum class AccessKind : std::uint8_t { kRead, kWrite, kAtomic };

std::string_view name_of(FindingKind kind);  // "out-of-bounds"
std::string_view name_of(AccessKind kind);   // "read", "write" or "atomic"

// An allocation, or a variable in shared or local memory.
struct Region {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::string label;
};

struct AccessDetail {
  ptx::Space space = ptx::Space::kGlobal;
  AccessKind kind = AccessKind::kRead;
  std::uint64_t address = 0;
  std::uint32_t bytes = 0;
  std::optional<Region> region;  // the nearest one; `offset` and `distance` refer to it
  std::int64_t offset = 0;       // from the region's start
  std::int64_t distance = 0;     // from the region's end or, if negative, from its start
};

struct SourceLine {
  std::string file;  // empty if the PTX has no line information
  std::uint32_t line = 0;
  std::uint32_t ptx_line = 0;
};

// The second party to a race or to a divergent barrier.
struct Counterpart {
  SourceLine source;
  std::optional<Dim3> block;
  Dim3 thread;
  std::optional<AccessKind> access;
};

// One for each instruction and kind. It describes the first occurrence in the lowest block, but
// a race between blocks takes the place of one within a block.
struct Finding {
  FindingKind kind = FindingKind::kUnsupported;
  std::string message;
  bool fatal = false;       // it ended the launch
  std::uint64_t count = 1;  // of occurrences, one for each thread
  std::string kernel;       // demangled
  SourceLine source;
  Dim3 block{0, 0, 0};
  Dim3 thread{0, 0, 0};
  std::optional<AccessDetail> access;
  std::optional<Counterpart> other;
  bool is_ambiguous = false;  // right code may compile to the same instructions

  bool crosses_blocks() const { return other && other->block != block; }
};

}  // namespace kvet::vgpu
