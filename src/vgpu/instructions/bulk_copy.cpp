// cp.async.bulk and cp.reduce.async.bulk, with or without a tensor map, and st.bulk. A copy takes
// effect at once, and only watchers know that it may not have.
#include <fmt/format.h>

#include <algorithm>

#include "vgpu/execute/block.h"
#include "vgpu/execute/bulk_transfer.h"
#include "vgpu/execute/mbarrier.h"
#include "vgpu/execute/queues.h"
#include "vgpu/words.h"

namespace kvet::vgpu {
namespace {

using ptx::Space;
using ptx::Type;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

// With a tensor map, its address stands for the global one, and a corner follows.
enum BulkOperand : std::uint8_t { kGuard, kFrom, kTo, kBytes, kMbarrier, kBlocks, kCorner };
enum BulkAccess : std::uint8_t { kSource, kDestination, kCompletion, kMap };

// In the source's AccessSite::detail.
struct BulkForm {
  std::uint8_t rank;  // 0 without a tensor map
  bool is_to_global;
  bool is_multicast;
  bool reduces;
  bool tells_pair;    // the mbarrier may be the peer's
  std::uint8_t rows;  // that are gathered or scattered, each with an index of its own; or 1
  std::uint16_t unused;

  unsigned indices() const { return rank == 0 ? 0 : rank + rows - 1; }
};

constexpr unsigned kMapPieces = sizeof(TensorMap) / kPieceBytes;
constexpr LaneMask kMapLanes = (1U << kMapPieces) - 1;

Addresses pieces_of_map(U64 address) {
  Addresses addresses{};
  for (unsigned i = 0; i < kMapPieces; ++i) addresses[i] = address + i * kPieceBytes;
  return addresses;
}

bool is_valid(const TensorMap& map, unsigned rank) {
  if (map.rank != rank || map.element_bits() == 0 || map.swizzle > 3) return false;
  for (unsigned i = 0; i < rank; ++i) {
    if (map.box[i] - 1U >= 256 || map.steps[i] == 0) return false;
  }
  if (map.is_padded() && map.box[0] != TensorMap::kPaddedBox) return false;
  return map.shared_line_bytes() % kPieceBytes == 0 && box_bytes(map) <= kMaxSharedBytes;
}

Type type_of(const TensorMap& map) {
  using enum Type;
  return std::array{kU8,  kU16,  kU32, kS32, kU64, kS64, kF16, kF32,
                    kF64, kBf16, kF32, kF32, kF32, kU8,  kU8,  kU8}[static_cast<std::size_t>(
      map.element)];
}

// What one lane asks for. Whatever returns false has stopped the warp.
class BulkCopy {
 public:
  BulkCopy(Warp& warp, const Op& op, BulkForm form, unsigned lane)
      : warp_(warp),
        op_(op),
        issuing_(warp, lane),
        operands_(warp.long_operands(&op)),
        form_(form) {}

  bool run() {
    if (form_.rank != 0) {
      const Addresses map = pieces_of_map(operand(form_.is_to_global ? kTo : kFrom));
      if (!stage_lanes(warp_, later_access(op_, kMap), kMapLanes, map,
                       reinterpret_cast<std::byte*>(&map_)))
        return false;
      // A probe drops the stores by which a kernel makes its own maps.
      if (warp_.block->context.settings.probe && !is_valid(map_, form_.rank)) return true;
      if (!check_box()) return false;
    } else if (operand<U32>(kBytes) % kPieceBytes != 0) {
      return fail(FindingKind::kMisaligned,
                  fmt::format("a bulk copy of {} bytes: the size must be a multiple of 16",
                              operand<U32>(kBytes)));
    }
    if (!form_.is_multicast) return copy(operand(kTo), operand(kMbarrier));
    for (const unsigned rank : EachLane{operand<U32>(kBlocks) & 0xFFFF}) {
      const unsigned told =
          form_.tells_pair ? (rank & ~1U) | (operand(kMbarrier) >> Window::kRankShift & 1) : rank;
      if (!copy(Window::in_block(operand(kTo), rank), Window::in_block(operand(kMbarrier), told)))
        return false;
    }
    return true;
  }

 private:
  template <class T = U64>
  T operand(unsigned index) const {
    return operands_.row<T>(index)[warp_.issuer];
  }

  bool fail(FindingKind kind, std::string message) {
    warp_.fail(&op_, kind, 1U << warp_.issuer, std::move(message));
    return false;
  }

  bool check_box() {
    if (!is_valid(map_, form_.rank)) {
      return fail(FindingKind::kTrap,
                  fmt::format("this is no tensor map of {} dimensions", form_.rank));
    }
    const U32 line_bytes = map_.shared_line_bytes();
    if (map_.interleave != 0 || (map_.swizzle != 0 && line_bytes != kPieceBytes << map_.swizzle)) {
      return fail(FindingKind::kUnsupported,
                  "kvet cannot copy a box that is interleaved, or is not as wide as its swizzle");
    }
    if (map_.atom == 2 || (map_.is_padded() && form_.is_to_global)) {
      return fail(FindingKind::kUnsupported,
                  "kvet lacks the swizzle that flips 8 bytes, and stores of padded types");
    }
    if (form_.rows != 1 && map_.box[1] != 1) {
      return fail(FindingKind::kTrap,
                  fmt::format("a gather or a scatter needs a box of one row, not {}", map_.box[1]));
    }
    for (unsigned i = 0; i < form_.indices(); ++i) corner_[i] = operand<std::int32_t>(kCorner + i);
    if (form_.is_to_global && std::ranges::min(corner_) < 0) {
      return fail(FindingKind::kTrap,
                  fmt::format("a tensor store begins at index {}", std::ranges::min(corner_)));
    }
    if (map_.is_padded() && corner_[0] % TensorMap::kPaddedBox != 0) {
      return fail(FindingKind::kMisaligned,
                  fmt::format("a copy of a padded type begins {} elements into a row, which is no "
                              "multiple of 128",
                              corner_[0]));
    }
    if (const auto start = map_.bytes_of(corner_[0]); start % kPieceBytes != 0) {
      return fail(
          FindingKind::kMisaligned,
          fmt::format("a tensor copy begins {} bytes into a row, which is no multiple of 16",
                      start));
    }
    if (const U64 past = operand(form_.is_to_global ? kFrom : kTo) % 128; past != 0) {
      return fail(
          FindingKind::kMisaligned,
          fmt::format("a tensor copy's shared memory is {} bytes past a multiple of 128", past));
    }
    return true;
  }

  bool copy(U64 to, U32 mbarrier) {
    Update update = nullptr;
    if (form_.reduces) {
      const auto [function, index, run] = warp_.program->sites[op_.site];
      const ptx::Instruction& instruction = function->body[index];
      update = update_for(instruction, form_.rank != 0 ? type_of(map_) : instruction.types[0]);
      if (update == nullptr)
        return fail(FindingKind::kTrap, "there is no such reduction for this type");
    }
    BulkTransfer transfer(warp_, op_, update);
    const U32 bytes = form_.rank != 0 ? box_bytes(map_) * form_.rows : operand<U32>(kBytes);
    const bool is_done = form_.rank != 0
                             ? copy_boxes(transfer, form_.is_to_global ? operand(kFrom) : to)
                             : transfer.copy(operand(kFrom), to, bytes);
    return is_done && (form_.is_to_global ||
                       deliver_bytes(warp_, later_access(op_, kCompletion), mbarrier, bytes));
  }

  bool copy_boxes(BulkTransfer& transfer, U32 shared) const {
    if (form_.rows == 1) return transfer.copy_box(map_, corner_.data(), shared);
    for (unsigned i = 0; i < form_.rows; ++i) {
      const std::array corner = {corner_[0], corner_[1 + i]};
      if (!transfer.copy_box(map_, corner.data(), shared + i * map_.shared_line_bytes()))
        return false;
    }
    return true;
  }

  Warp& warp_;
  const Op& op_;
  const Issuing issuing_;
  const LongOperands operands_;
  const BulkForm form_;
  TensorMap map_;
  std::array<std::int32_t, TensorMap::kMaxRank> corner_{};
};

// CUTLASS has a whole warp ask for each store. Doing it once leaves the same memory.
LaneMask without_repeats(const BulkForm& form, LongOperands operands, LaneMask lanes) {
  if (!form.is_to_global || form.reduces || lanes == 0) return lanes;
  const unsigned first = std::countr_zero(lanes);
  for (const unsigned lane : EachLane{lanes & (lanes - 1)}) {
    const auto is_same = [&](const auto* row) { return row[lane] == row[first]; };
    bool repeats = is_same(operands.row<U64>(kFrom)) && is_same(operands.row<U64>(kTo)) &&
                   is_same(operands.row<U32>(kBytes));
    for (unsigned i = 0; i < form.indices(); ++i)
      repeats &= is_same(operands.row<U32>(kCorner + i));
    if (repeats) lanes &= ~(1U << lane);
  }
  return lanes;
}

const Op* copy_in_bulk(const Op* op, std::byte* /*registers*/, Warp& warp) {
  const auto form =
      std::bit_cast<BulkForm>(warp.program->accesses[AccessSite::index_of(*op)].detail);
  const LongOperands operands = warp.long_operands(op);
  const LaneMask lanes = warp.active & *operands.row<LaneMask>(kGuard);
  for (const unsigned lane : EachLane{without_repeats(form, operands, lanes)}) {
    if (!BulkCopy(warp, *op, form, lane).run()) return nullptr;
  }
  return op + 1;
}

void refuse_other_modes(const Builder& b) {
  for (const std::string_view modifier : b.instruction().modifiers) {
    if (modifier.starts_with("im2col") || modifier == "cp_mask") {
      throw Unsupported(fmt::format("its {} is missing", modifier));
    }
  }
}

void decode_bulk(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  if (b.has("prefetch") || emit_group_instruction(b, Queue::kBulk)) return;
  refuse_other_modes(b);
  if (b.has("cas") || b.has("exch")) throw Unsupported();
  const Space to = space_of(b.instruction());
  const Space from = to == Space::kShared && b.has("global") ? Space::kGlobal : Space::kShared;
  BulkForm form{
      0, to != Space::kShared, b.has("multicast::cluster"), b.has("reduce"), b.has("cta_group::2"),
      1};
  if (b.has("tile::gather4") || b.has("tile::scatter4")) form.rows = 4;
  const Value zero = b.constant(0, Width::k64);
  std::vector<Value> sources = {
      b.guard(), whole_address(b, 1, from), whole_address(b, 0, to), zero, zero, zero};
  std::size_t next = 2;
  if (b.has("tensor")) {
    const auto& map = b.operand(form.is_to_global ? 0 : 1).elements;
    if (map.size() != 2 || map[1].elements.size() - 1 >= TensorMap::kMaxRank) throw Unsupported();
    if (form.rows != 1 && map[1].elements.size() != form.rows + 1U) throw Unsupported();
    form.rank = map[1].elements.size() - (form.rows - 1);
    for (const ptx::Operand& index : map[1].elements)
      sources.push_back(b.source(index, Type::kS32));
  } else {
    if (form.reduces) b.type();
    sources[kBytes] = b.source(next++, Type::kU32);
  }
  if (!form.is_to_global) sources[kMbarrier] = whole_address(b, next++, Space::kShared);
  if (form.is_multicast) sources[kBlocks] = b.source(next, Type::kB16);
  if (form.reduces) emit_ordering(b, to, false);

  const U64 first = add_piece_access(b, from, AccessKind::kRead,
                                     from == Space::kShared ? Queue::kBulk : Queue::kNone);
  b.program().accesses.back().detail = std::bit_cast<U64>(form);
  add_piece_access(b, to, form.reduces ? AccessKind::kAtomic : AccessKind::kWrite, Queue::kBulk);
  for (AccessSite& site : std::span(b.program().accesses).last(2))
    site.ends_on_mbarrier = !form.is_to_global;
  add_mbarrier_access(b, 0);
  add_piece_access(b, Space::kGeneric, AccessKind::kRead);
  b.emit_long(Effect::kActs, copy_in_bulk, {}, sources, first);
}

// Sources: the guard, the address and the size.
const Op* store_zeros(const Op* op, std::byte* registers, Warp& warp) {
  constexpr U64 kStep = 8;
  const Operands operands{op, registers};
  warp.block->staged = {};
  for (const unsigned lane : EachLane{warp.active & operands.predicate(0)}) {
    const Issuing issuing(warp, lane);
    const U64 bytes = operands.row<U64>(2)[lane];
    if (bytes % kStep != 0 || bytes > kMaxSharedBytes) {
      return warp.fail(op, FindingKind::kMisaligned, warp.active,
                       fmt::format("an st.bulk of {} bytes: the size must be a multiple of 8, and "
                                   "fit shared memory",
                                   bytes));
    }
    for (U64 done = 0; done < bytes; done += kStep * kWarpSize) {
      Addresses addresses;
      for (unsigned i = 0; i < kWarpSize; ++i)
        addresses[i] = operands.row<U64>(1)[lane] + done + i * kStep;
      const U64 count = std::min<U64>((bytes - done) / kStep, kWarpSize);
      if (!unstage_lanes(warp, *op, kAllLanes >> (kWarpSize - count), addresses)) return nullptr;
    }
  }
  return op + 1;
}

void decode_bulk_store(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  const Value address = whole_address(b, 0, Space::kShared);
  const U64 access = add_piece_access(b, Space::kShared, AccessKind::kWrite);
  b.program().accesses.back().bytes = 8;
  b.emit_effect(Effect::kActs, store_zeros, {}, {b.guard(), address, b.source(1, Type::kU64)},
                access);
}

// Sources: the guard, the map's address and the value. The access's detail holds the field's size
// above its offset.
const Op* replace_field(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  const U64 detail = warp.program->accesses[AccessSite::index_of(*op)].detail;
  for (const unsigned lane : EachLane{warp.active & operands.predicate(0)}) {
    const Issuing issuing(warp, lane);
    const Addresses map = pieces_of_map(operands.row<U64>(1)[lane]);
    std::byte* const staged = warp.block->staged.data();
    if (!stage_lanes(warp, *op, kMapLanes, map, staged)) return nullptr;
    std::memcpy(staged + (detail & 0xFF), operands.row<U64>(2) + lane, detail >> 8);
    if (!unstage_lanes(warp, later_access(*op, 1), kMapLanes, map)) return nullptr;
  }
  return op + 1;
}

void decode_replace(EffectBuilder& b) {
  const std::size_t last = b.instruction().operands.size() - 1;
  const U64 ordinal = last == 2 ? b.operand(1).value : 0;
  if (ordinal >= TensorMap::kMaxRank - (b.has("global_stride") ? 1 : 0)) throw Unsupported();
  Value value = b.resized(b.source(last, b.type()), Width::k64);
  const auto field = [&](std::size_t offset, U64 bytes) {
    return bytes << 8 | (offset + ordinal * bytes);
  };
  U64 detail = 0;
  if (b.has("global_address")) detail = field(offsetof(TensorMap, address), 8);
  if (b.has("global_stride")) detail = field(offsetof(TensorMap, strides), 8);
  if (b.has("global_dim")) detail = field(offsetof(TensorMap, sizes), 4);
  if (b.has("box_dim")) detail = field(offsetof(TensorMap, box), 2);
  if (b.has("element_stride")) detail = field(offsetof(TensorMap, steps), 1);
  if (b.has("interleave_layout")) detail = field(offsetof(TensorMap, interleave), 1);
  if (b.has("swizzle_mode") && b.operand(last).value <= 3)
    detail = field(offsetof(TensorMap, swizzle), 1);
  if (b.has("swizzle_atomicity") && b.operand(last).value <= 3)
    detail = field(offsetof(TensorMap, atom), 1);
  if (b.has("fill_mode") && b.operand(last).value <= 1)
    detail = field(offsetof(TensorMap, fills_with_nan), 1);
  if (b.has("rank")) {
    detail = field(offsetof(TensorMap, rank), 1);
    value = b.compute(b.primitives().add_immediate, Width::k64, {value}, 1);
  }
  // PTX numbers the types otherwise than the driver does.
  constexpr std::array<U64, 16> kElements = {0, 1, 2, 3, 4, 5, 6, 7, 10, 8, 9, 11, 12, 13, 14, 15};
  if (b.has("elemtype") && static_cast<U64>(b.operand(last).value) < kElements.size()) {
    detail = field(offsetof(TensorMap, element), 1);
    value = b.constant(kElements[b.operand(last).value], Width::k64);
  }
  if (detail == 0) throw Unsupported();
  const Space space = space_of(b.instruction());
  const Value address = whole_address(b, 0, space);
  const U64 first = add_piece_access(b, space, AccessKind::kRead);
  b.program().accesses.back().detail = detail;
  add_piece_access(b, space, AccessKind::kWrite);
  b.emit_effect(Effect::kActs, replace_field, {}, {b.guard(), address, value}, first);
}

// Sources: from where, and to where.
const Op* publish_map(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  const unsigned lane = std::countr_zero(warp.active);
  const Issuing issuing(warp, lane);
  BulkTransfer transfer(warp, *op);
  return transfer.copy(operands.row<U64>(0)[lane], operands.row<U64>(1)[lane], sizeof(TensorMap))
             ? op + 1
             : nullptr;
}

void decode_tensormap(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  if (b.has("replace")) return decode_replace(b);
  if (!b.has("cp_fenceproxy")) throw Unsupported();
  b.converge();
  const Value from = whole_address(b, 1, Space::kShared);
  const Value to = whole_address(b, 0, Space::kGlobal);
  const U64 first = add_piece_access(b, Space::kShared, AccessKind::kRead);
  b.program().accesses.back().joins_lanes = true;
  add_piece_access(b, Space::kGlobal, AccessKind::kWrite);
  b.program().accesses.back().joins_lanes = true;
  b.emit_effect(Effect::kActs, publish_map, {}, {from, to}, first);
}

}  // namespace

void add_bulk_copy_family(InstructionSet& set, VectorTarget) {
  set.add("cp", decode_bulk, [](const ptx::Instruction& i) { return i.has("bulk"); });
  set.add("st", decode_bulk_store, [](const ptx::Instruction& i) { return i.has("bulk"); });
  set.add("tensormap", decode_tensormap);
}

}  // namespace kvet::vgpu
