#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ptx/module.h"
#include "vgpu/memory/window.h"
#include "vgpu/module.h"
#include "vgpu/op.h"

namespace kvet::vgpu {

// A basic block, assembled twice. When all live lanes run together they write whole rows; when only
// some do, a row that outlives the segment is written in their lanes alone.
//
// Segments are numbered so that a loop's body precedes its exits, a join follows its branches, and
// a function precedes its callers. Running the lowest number first therefore reconverges a warp.
struct Segment {
  std::uint32_t converged = 0;  // indices into Program::ops
  std::uint32_t diverged = 0;
  bool only_exits = false;
};

// What the op that ends a segment keeps in its slots.
enum EndSlot : std::uint8_t {
  kCondition,
  kTaken,  // segment numbers
  kNotTaken,
  kTakenOp,  // signed distances in bytes from this op, in converged code
  kNotTakenOp,
  kInstructions,  // how many PTX instructions the segment stands for
  kOwnSegment,
};

// The threads with whose like accesses an access does not race.
enum class Scope : std::uint8_t { kNone, kBlock, kDevice };

// What an asynchronous access belongs to. Each thread commits and awaits them apart.
// They stand for cp.async, cp.async.bulk, wgmma and tcgen05.
enum class Queue : std::uint8_t { kNone, kCopy, kBulk, kMatrix, kTensor };

// A load, store or atomic op. Its immediate holds, from the top: how to scale an index, the op's
// place in Program::accesses, and an offset.
struct AccessSite {
  static constexpr unsigned kMaxShift = 15;

  ptx::Space space = ptx::Space::kGlobal;
  AccessKind kind = AccessKind::kRead;
  std::uint32_t bytes = 0;
  std::uint64_t detail = 0;        // for the op's own use
  std::uint32_t used_bytes = ~0U;  // a bit for each
  std::uint32_t site = 0;          // Program::sites
  Scope scope = Scope::kNone;
  bool is_volatile = false;
  bool acquires = false;              // what it reads may tell its thread to go ahead
  bool fences = false;                // as if a device-wide fence came first
  bool may_meet_shared_write = true;  // between the same two barriers
  bool is_staged = false;             // it writes Block::staged, not rows, and orders nothing
  bool joins_lanes = false;           // the warp meets after it, as it has before
  bool has_one_issuer = false;        // its lanes are pieces of what Warp::issuer asked for
  bool reaches_peers = true;          // if not, it ignores the rank in a shared address
  Queue queue = Queue::kNone;
  bool ends_on_mbarrier = false;  // and not with its queue's group

  bool uses_bytes_from(std::uint64_t first) const {
    return (used_bytes & ((1U << bytes) - 1)) >> first != 0;
  }

  static std::uint64_t immediate(std::uint32_t index, std::int32_t offset) {
    return std::uint64_t{index} << 32 | static_cast<std::uint32_t>(offset);
  }
  static std::uint64_t scaling(unsigned shift, bool is_unsigned) {
    return std::uint64_t{shift} << 60 | std::uint64_t{is_unsigned} << 59;
  }
  static unsigned shift_of(const Op& op) { return op.immediate >> 60; }
  static bool is_unsigned(const Op& op) { return (op.immediate >> 59 & 1) != 0; }
  static std::uint32_t index_of(const Op& op) { return op.immediate << 5 >> 37; }
  static std::int64_t offset_of(const Op& op) { return static_cast<std::int32_t>(op.immediate); }
};

struct Site {
  const ptx::Function* function = nullptr;
  std::uint32_t instruction = 0;   // may be one past the end
  std::uint32_t run = ptx::kNone;  // with Program::is_tallied, the first site of its straight run
};

struct Failure {
  FindingKind kind = FindingKind::kUnsupported;
  std::string message;
};

// The registers of a recursive function, which each call saves.
struct SavedRegisters {
  std::vector<Slot> rows32;
  std::vector<Slot> rows64;
  std::vector<Slot> predicates;
};

// A kernel parameter or a constant whose address is kept in 32 bits, as Triton's compiler does.
// That address is Window::spaced_address() of its place in Program::short_addressed.
struct ShortAddressed {
  std::uint64_t address = 0;  // of a constant
  std::uint32_t parameter = ptx::kNone;

  bool operator==(const ShortAddressed&) const = default;
};

// A kernel and all that it calls, decoded for one vector target.
struct Program {
  std::vector<Op> setup;  // fills the rows that stay the same for a whole launch
  std::vector<Op> ops;
  std::vector<Slot> long_operands;
  std::vector<Segment> segments;
  std::uint32_t entry = 0;
  std::uint32_t register_bytes = 0;

  std::vector<Site> sites;
  std::vector<AccessSite> accesses;
  std::vector<Failure> failures;
  std::vector<SavedRegisters> saved_registers;  // by position in the call graph
  Window shared;
  Window local;
  std::vector<std::uint32_t> addressed_parameters;  // indices into Kernel::parameters
  std::vector<ShortAddressed> short_addressed;
  bool takes_turns = false;  // blocks may communicate, by atomics for example
  bool spins_on_shared_memory = false;
  bool cancels_clusters = false;   // by clusterlaunchcontrol
  bool has_tensor_fences = false;  // tcgen05.fence, which CUTLASS and Triton do without
  // Where in Launch::parameters the pointers lie that it writes through. There may be others.
  std::vector<std::uint32_t> written_parameters;
  bool may_write_anywhere = false;
  bool is_tallied = false;  // it calls BlockWatcher::on_run and on_guarded
};

std::unique_ptr<Program> decode(const Kernel& kernel, VectorTarget target, bool is_tallied);

}  // namespace kvet::vgpu
