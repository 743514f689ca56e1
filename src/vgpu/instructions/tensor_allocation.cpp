// tcgen05.alloc, dealloc and relinquish_alloc_permit. The blocks of a pair wait for each other.
#include <fmt/format.h>

#include "vgpu/execute/access.h"
#include "vgpu/execute/cluster.h"
#include "vgpu/execute/tensor_access.h"

namespace kvet::vgpu {
namespace {

using U32 = std::uint32_t;

U32 uniform(const Op* op, const Warp& warp, std::size_t operand) {
  return warp.row<U32>(op->slots[operand])[std::countr_zero(warp.active)];
}

const Op* refuse(const Op* op, Warp& warp, std::string message) {
  return warp.fail(op, FindingKind::kTensorMemory, warp.active, std::move(message));
}

const Op* check_count(const Op* op, std::byte* registers, Warp& warp) {
  const U32 columns = uniform(op, warp, 0);
  if (std::has_single_bit(columns) && columns >= TensorMemory::kUnit &&
      columns <= TensorMemory::kColumns) {
    return run_next(op, registers, warp);
  }
  return refuse(
      op, warp,
      fmt::format("{} columns of tensor memory: it comes in 32, 64, 128, 256 or 512", columns));
}

// Whether it has succeeded; then the count, and where to store the address.
const Op* try_to_allocate(const Op* op, std::byte* registers, Warp& warp) {
  Block& block = *warp.block;
  if (!block.tensor_memory.may_allocate)
    return refuse(op, warp, "a tcgen05.alloc comes after the block's relinquish_alloc_permit");
  const U32 fill = block.context.settings.fill_word_of(Unwritten::kShared);
  const std::optional<U32> column =
      block.tensor_memory.allocate(uniform(op, warp, 1), op->site, warp.index, fill);
  Operands{op, registers}.predicate(0) = column ? kAllLanes : 0;
  if (!column) {
    warp.note_vain_wait(op);
    return op + 1;
  }
  const unsigned lane = std::countr_zero(warp.active);
  Addresses addresses{};
  addresses[lane] = uniform(op, warp, 2) + static_cast<U32>(AccessSite::offset_of(*op));
  std::memcpy(&block.staged[lane * kPieceBytes], &*column, sizeof *column);
  return unstage_lanes(warp, *op, 1U << lane, addresses) ? op + 1 : nullptr;
}

// Sources: the address and the count.
const Op* release(const Op* op, std::byte* /*registers*/, Warp& warp) {
  const U32 address = uniform(op, warp, 0);
  const U32 columns = uniform(op, warp, 1);
  if (address % TensorMemory::kUnit != 0 || TensorMemory::lane_of(address) != 0) {
    return refuse(
        op, warp,
        fmt::format("a tcgen05.dealloc frees {:#x}, which no tcgen05.alloc gave", address));
  }
  TensorMemory* const memory = touch(warp, *op,
                                     {.by = TensorAccess::kRelease,
                                      .writes = true,
                                      .rank = warp.block->rank,
                                      .lanes = TensorMemory::kLanes,
                                      .column = address,
                                      .columns = columns});
  if (memory == nullptr) return nullptr;
  memory->release(address, columns);
  warp.block->cluster.note_progress();
  return op + 1;
}

const Op* relinquish(const Op* op, std::byte* registers, Warp& warp) {
  warp.block->tensor_memory.may_allocate = false;
  return run_next(op, registers, warp);
}

const Op* begin_collective(const Op* op, std::byte* /*registers*/, Warp& warp) {
  if (!check_peer(warp, *op, 2)) return nullptr;
  ++warp.block->tensor_memory.collectives;
  warp.block->cluster.note_progress();
  return op + 1;
}

const Op* test_peer(const Op* op, std::byte* registers, Warp& warp) {
  const Block& peer = warp.block->cluster.block(warp.block->rank ^ 1);
  const bool has_come = peer.tensor_memory.collectives >= warp.block->tensor_memory.collectives;
  if (!has_come) warp.note_vain_wait(op);
  Operands{op, registers}.predicate(0) = has_come ? kAllLanes : 0;
  return run_next(op, registers, warp);
}

void meet_peer(EffectBuilder& b) {
  if (blocks_of(b) == 1) return;
  b.emit_effect(Effect::kActs, begin_collective, {}, {});
  b.repeat_until([&] {
    const Value has_come = b.temporary(Width::kPredicate);
    b.emit_effect(Effect::kActs, test_peer, {has_come}, {});
    return has_come;
  });
}

void decode_allocation(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  b.converge();
  if (b.has("relinquish_alloc_permit")) return b.emit_effect(Effect::kActs, relinquish, {}, {});
  const Value columns = b.source(1, ptx::Type::kU32);
  b.emit_effect(Effect::kActs, check_count, {}, {columns});
  if (b.has("dealloc")) {
    meet_peer(b);
    return b.emit_effect(Effect::kActs, release, {}, {tensor_address(b, 0), columns});
  }
  const EffectBuilder::Address to = b.address(b.operand(0), ptx::Space::kShared);
  const AccessSite site{.space = ptx::Space::kShared,
                        .kind = AccessKind::kWrite,
                        .bytes = sizeof(U32),
                        .is_staged = true,
                        .joins_lanes = true};
  b.repeat_until([&] {
    const Value has_room = b.temporary(Width::kPredicate);
    b.emit_effect(Effect::kActs, try_to_allocate, {has_room}, {columns, to.base},
                  b.add_access(site, to.offset));
    return has_room;
  });
  meet_peer(b);
}

}  // namespace

void add_tensor_allocation_family(InstructionSet& set, VectorTarget) {
  set.add("tcgen05", decode_allocation, [](const ptx::Instruction& i) {
    return i.has("alloc") || i.has("dealloc") || i.has("relinquish_alloc_permit");
  });
}

}  // namespace kvet::vgpu
