#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "vgpu/finding.h"
#include "vgpu/vector_target.h"

namespace kvet::vgpu {

inline constexpr std::uint32_t kMaxBlockThreads = 1024;
inline constexpr std::uint32_t kMaxClusterBlocks = 16;
inline constexpr std::uint32_t kMaxSharedBytes = 256 << 10;
inline constexpr std::size_t kMaxFindings = 32;  // of a kind in one launch, besides a fatal one
inline constexpr std::size_t kMaxWriters = 256;
inline constexpr std::size_t kMaxOutputBytes = 8 << 20;  // of printf in one launch

// Where a kernel can read a value that nothing has written. A set of these has a bit for each.
enum class Unwritten : std::uint8_t { kGlobal, kShared, kLocal, kStray, kAbsentLane };

enum class BlockOrder : std::uint8_t {
  kAscending,
  kReversed,  // the blocks, and the order of warps that the seed gives
  kShuffled,  // the blocks, by the seed
};

struct Settings {
  std::uint8_t fill_of(Unwritten source) const {
    return (filled >> static_cast<unsigned>(source) & 1) != 0 ? fill : 0;
  }
  std::uint32_t fill_word_of(Unwritten source) const { return fill_of(source) * 0x01010101U; }

  std::uint64_t seed = 0;  // orders the warps of a block; 0 is ascending
  BlockOrder order = BlockOrder::kAscending;
  unsigned threads = 0;        // on the host; 0 is one for each core
  std::uint8_t fill = 0;       // every byte of an unwritten value
  std::uint8_t filled = 0xFF;  // the set of Unwritten that hold `fill`; the others hold zero
  bool atomics_keep_subnormals = false;  // which no GPU's do in global memory
  std::uint64_t memory_limit = 0;        // on live global bytes; 0 is none
  // Checks addressing alone. New allocations are read-only zero pages, exempt from the limit;
  // global writes are checked and dropped; only a few blocks run, each for a bounded time.
  bool probe = false;
  unsigned architecture = 90;          // whose tensor cores round the sums
  unsigned multiprocessors = 132;      // bounds how many blocks are resident at once
  std::uint64_t heap_bytes = 8 << 20;  // for malloc in device code
  VectorTarget target = default_target();
};

struct Launch {
  Dim3 grid;
  Dim3 block;
  std::uint32_t dynamic_shared_bytes = 0;
  std::span<const std::byte> parameters;       // laid out as Kernel::parameters says
  std::uint64_t instruction_budget = 0;        // in warp instructions; 0 is no limit
  bool cooperative = false;                    // gives cooperative groups what grid.sync() needs
  Dim3 cluster;                                // in blocks; each side divides the grid's
  std::span<const std::uint64_t> only_blocks;  // if any, just their clusters run
};

// A store or atomic instruction that wrote to a global allocation.
struct Writer {
  std::uint64_t allocation = 0;  // its address
  SourceLine source;
};

struct LaunchResult {
  std::uint64_t warp_instructions = 0;
  std::vector<Finding> findings;        // lowest block first; a fatal one comes last
  std::string output;                   // of printf
  std::vector<Writer> writers;          // at most kMaxWriters, by address and then by instruction
  std::vector<std::uint64_t> writable;  // allocations that its code could write through a parameter
  bool has_atomics = false;
  std::optional<SourceLine> tf32;      // its first instruction of that type
  std::uint64_t abandoned_blocks = 0;  // those that a probe gave up on

  const Finding* fatal() const {
    return !findings.empty() && findings.back().fatal ? &findings.back() : nullptr;
  }
};

}  // namespace kvet::vgpu
