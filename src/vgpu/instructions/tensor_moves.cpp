// tcgen05.ld, st and cp, with the waits and the fences. Each takes effect at once, and only
// watchers know that it may not have.
#include <fmt/format.h>

#include "vgpu/arithmetic/form.h"
#include "vgpu/arithmetic/plain.h"
#include "vgpu/execute/block.h"
#include "vgpu/execute/bulk_transfer.h"
#include "vgpu/execute/tensor_access.h"

namespace kvet::vgpu {
namespace {

using U32 = std::uint32_t;

struct Move {
  enum Shape : std::uint8_t { k32x32, k16x64, k16x128, k16x256, k16x32Twice };

  unsigned lanes() const { return shape == k32x32 ? 32 : 16; }
  unsigned columns() const {
    return registers * (shape == k32x32 || shape == k16x32Twice ? 1 : 2) * (packs ? 2 : 1);
  }
  // The lane and the column, counted in registers, of a thread's register.
  std::pair<unsigned, unsigned> place(unsigned thread, unsigned i) const {
    switch (shape) {
      case k32x32:
        return {thread, i};
      case k16x64:
        return {thread / 4 + thread % 2 * 8, 2 * i + thread / 2 % 2};
      case k16x128:
        return {thread / 4 + i % 2 * 8, i / 2 * 4 + thread % 4};
      case k16x256:
        return {thread / 4 + i / 2 % 2 * 8, i / 4 * 8 + thread % 4 * 2 + i % 2};
      default:
        return {thread % 16, i};
    }
  }

  Shape shape;
  std::uint8_t registers;
  bool packs;  // a register has the lower halves of two columns
  U32 split;   // from the columns of the first 16 threads to those of the others
};

// Operands: the registers, and then the address.
template <bool kIsStore>
const Op* move_registers(const Op* op, std::byte* /*registers*/, Warp& warp) {
  const auto move = std::bit_cast<Move>(op->immediate);
  const LongOperands operands = warp.long_operands(op);
  const U32* const addresses = operands.row<U32>(move.registers);
  const U32 address = addresses[std::countr_zero(warp.active)];
  const auto refuse = [&](std::string message) {
    return warp.fail(op, FindingKind::kTensorMemory, warp.active, std::move(message));
  };
  for (const unsigned thread : EachLane{warp.active}) {
    if (TensorMemory::column_of(addresses[thread]) != TensorMemory::column_of(address))
      return refuse("the threads of a warp name different columns of tensor memory");
  }
  // A GPU takes the quarter from the warp's number, and libraries leave it out of the address.
  const unsigned named = TensorMemory::lane_of(address) % TensorMemory::kLanes;
  const unsigned own = warp.index % kWarpgroupWarps * kWarpSize;
  if ((named >= kWarpSize && named - own >= kWarpSize) || named % move.lanes() != 0) {
    return refuse(
        fmt::format("warp {} names {} lanes of tensor memory from {} on, but can reach "
                    "only lanes {} to {}",
                    warp.index, move.lanes(), named, own, own + kWarpSize - 1));
  }
  TensorAccess access{.by = kIsStore ? TensorAccess::kStore : TensorAccess::kLoad,
                      .writes = kIsStore,
                      .rank = warp.block->rank,
                      .lane = own + named % kWarpSize,
                      .lanes = move.lanes(),
                      .column = TensorMemory::column_of(address),
                      .columns = move.columns()};
  TensorMemory* memory = nullptr;
  for (unsigned thread = 0; thread < kWarpSize; ++thread) {
    if (thread == 0 || (thread == 16 && move.split != 0)) {
      access.column += thread == 0 ? 0 : move.split;
      memory = touch(warp, *op, access);
      if (memory == nullptr) return nullptr;
    }
    for (unsigned i = 0; i < move.registers; ++i) {
      const auto [lane, column] = move.place(thread, i);
      U32* const word = memory->lane(access.lane + lane) + access.column + (column << move.packs);
      U32& value = operands.row<U32>(i)[thread];
      if (!kIsStore) {
        value = move.packs ? (word[0] & 0xFFFF) | word[1] << 16 : word[0];
      } else if (move.packs) {
        word[0] = value & 0xFFFF;
        word[1] = value >> 16;
      } else {
        word[0] = value;
      }
    }
  }
  return op + 1;
}

void decode_move(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  Form form(b);
  const bool is_store = form.take_one({"ld", "st"}) == 1;
  form.take("sync");
  form.take("aligned");
  Move move{static_cast<Move::Shape>(
      form.take_one({"32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"}))};
  const unsigned each = move.shape == Move::k16x256 ? 4 : move.shape == Move::k16x128 ? 2 : 1;
  const unsigned count =
      each << form.take_one({"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"});
  if (count > 128) throw Unsupported();
  move.registers = count;
  move.packs = form.take(is_store ? "unpack::16b" : "pack::16b");
  const bool is_split = move.shape == Move::k16x32Twice;
  form.finish(is_split ? 3 : 2);
  if (is_split) move.split = TensorMemory::column_of(b.operand(is_store ? 1 : 2).value);
  b.converge();
  if (!is_store) {
    const Value address = tensor_address(b, 1);
    return b.emit_long(Effect::kActs, move_registers<false>,
                       write_fragment(b, 0, Element::kS32, count), {&address, 1},
                       immediate_of(move));
  }
  std::vector<Value> sources = read_fragment(b, is_split ? 2 : 1, Element::kS32, count);
  sources.push_back(tensor_address(b, 0));
  b.emit_long(Effect::kActs, move_registers<true>, {}, sources, immediate_of(move));
}

struct Copy {
  std::uint8_t blocks;
  std::uint8_t pieces;
  std::uint8_t padded_bits;
  std::uint8_t lines;
  std::array<std::uint8_t, 4> sources;  // for each quarter, which 32 lines it gets
};

bool copy_to_block(Warp& warp, const Op& op, Copy copy, unsigned rank) {
  const Operands operands{&op, warp.registers};
  std::array<Line, TensorMemory::kLanes> lines;
  const SharedMatrix matrix{operands.row<std::uint64_t>(2)[warp.issuer], rank, copy.pieces,
                            copy.padded_bits};
  if (!fetch_lines(warp, op, matrix, std::span(lines).first(copy.lines))) return false;
  const TensorAccess access{.by = TensorAccess::kCopy,
                            .writes = true,
                            .rank = rank,
                            .lanes = TensorMemory::kLanes,
                            .column = TensorMemory::column_of(operands.row<U32>(1)[warp.issuer]),
                            .columns = 4U * copy.pieces};
  TensorMemory* const memory = touch(warp, op, access);
  for (unsigned lane = 0; lane < TensorMemory::kLanes && memory != nullptr; ++lane) {
    std::copy_n(lines[copy.sources[lane / 32] * 32 + lane % 32].data(), access.columns,
                memory->lane(lane) + access.column);
  }
  return memory != nullptr;
}

// Sources: the guard, the address and the descriptor.
const Op* copy_from_shared(const Op* op, std::byte* registers, Warp& warp) {
  const auto copy = std::bit_cast<Copy>(warp.program->accesses[AccessSite::index_of(*op)].detail);
  for (const unsigned lane : EachLane{warp.active & Operands{op, registers}.predicate(0)}) {
    const Issuing issuing(warp, lane);
    if (!check_peer(warp, *op, copy.blocks)) return nullptr;
    for (unsigned i = 0; i < copy.blocks; ++i) {
      if (!copy_to_block(warp, *op, copy, warp.block->rank ^ i)) return nullptr;
    }
  }
  return op + 1;
}

void decode_copy(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  Form form(b);
  form.take("cp");
  const auto blocks =
      static_cast<std::uint8_t>(form.take_one({"cta_group::1", "cta_group::2"}) + 1);
  const std::size_t shape = form.take_one({"128x256b", "128x128b", "64x128b", "32x128b"});
  Copy copy{blocks, 1, 0, 128, {0, 1, 2, 3}};
  if (shape == 0) copy.pieces = 2;
  if (shape == 2) {
    copy.lines = 64;
    copy.sources = {0, 1, 0, 1};
    if (form.take_one({"warpx2::02_13", "warpx2::01_23"}) == 1) copy.sources = {0, 0, 1, 1};
  } else if (shape == 3) {
    form.take_one({"warpx4"});
    copy.lines = 32;
    copy.sources = {};
  }
  if (form.take("b8x16")) copy.padded_bits = form.take_one({"b4x16_p64", "b6x16_p32"}) == 0 ? 4 : 6;
  form.finish(2, 0);
  b.emit_effect(Effect::kActs, copy_from_shared, {},
                {b.guard(), tensor_address(b, 0), b.source(1, ptx::Type::kB64)},
                add_tensor_core_access(b, immediate_of(copy)));
}

const Op* signal_order(const Op* op, std::byte* registers, Warp& warp) {
  warp.signal(op, {static_cast<Signal::Kind>(op->immediate),
                   warp.active & Operands{op, registers}.predicate(0)});
  return run_next(op, registers, warp);
}

template <Signal::Kind kKind>
void decode_order(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  if (kKind == Signal::kLoadsDone || kKind == Signal::kStoresDone) {
    b.converge();
  } else {
    b.program().has_tensor_fences = true;
  }
  b.emit_effect(Effect::kActs, signal_order, {}, {b.guard()}, kKind);
}

}  // namespace

void add_tensor_moves_family(InstructionSet& set, VectorTarget) {
  using ptx::Instruction;
  set.add("tcgen05", decode_move, [](const Instruction& i) { return i.has("ld") || i.has("st"); });
  set.add("tcgen05", decode_copy, [](const Instruction& i) { return i.has("cp"); });
  set.add("tcgen05", decode_order<Signal::kLoadsDone>,
          [](const Instruction& i) { return i.has("wait::ld"); });
  set.add("tcgen05", decode_order<Signal::kStoresDone>,
          [](const Instruction& i) { return i.has("wait::st"); });
  set.add("tcgen05", decode_order<Signal::kFenceBeforeSync>,
          [](const Instruction& i) { return i.has("fence::before_thread_sync"); });
  set.add("tcgen05", decode_order<Signal::kFenceAfterSync>,
          [](const Instruction& i) { return i.has("fence::after_thread_sync"); });
}

}  // namespace kvet::vgpu
