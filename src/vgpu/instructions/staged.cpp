// ldmatrix, stmatrix, movmatrix and cp.async. A copy takes effect at once, and only watchers know
// that it may not have.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/staged.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include "vgpu/arithmetic/form.h"
#include "vgpu/execute/queues.h"
#include "vgpu/instructions/pieces-inl.h"
#include "vgpu/matrix/form.h"
#include "vgpu/matrix/packed_bits.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

using ptx::Space;
using U32 = std::uint32_t;

constexpr unsigned kMatrixBytes = 8 * kPieceBytes;

template <bool kTransposes>
HWY_INLINE void move_matrix(const std::byte* from, std::byte* to) {
  if constexpr (kTransposes) return transpose_matrix(from, to);
  const WordTag d;
  KVET_UNROLL
  for (unsigned lane = 0; lane < kWarpSize; lane += kWordStep) {
    hn::Store(hn::Load(d, reinterpret_cast<const U32*>(from) + lane), d,
              reinterpret_cast<U32*>(to) + lane);
  }
}

// Operands: the matrices, then the address.
template <unsigned kCount, bool kTransposes, bool kIsStore>
HWY_FLATTEN const Op* access_matrices(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  const NarrowAddress address(operands, kCount, warp);
  const LaneMask lanes = kAllLanes >> (kWarpSize - 8 * kCount) & warp.active;
  std::byte* const staged = warp.block->staged.data();
  if (!kIsStore && !read_pieces<kPieceBytes>(warp, *op, address, lanes, staged)) return nullptr;
  KVET_UNROLL
  for (unsigned i = 0; i < kCount; ++i) {
    std::byte* const row = operands.row<std::byte>(i);
    move_matrix<kTransposes>(kIsStore ? row : staged + i * kMatrixBytes,
                             kIsStore ? staged + i * kMatrixBytes : row);
  }
  if (kIsStore && !write_pieces<kPieceBytes>(warp, *op, address, lanes)) return nullptr;
  return run_next(op, registers, warp);
}

template <bool kIsStore>
void emit_matrix_access(EffectBuilder& b, std::vector<Value> operands, Value rows,
                        std::int32_t offset, bool transposes) {
  static constexpr Handler kHandlers[3][2] = {
      {access_matrices<1, false, kIsStore>, access_matrices<1, true, kIsStore>},
      {access_matrices<2, false, kIsStore>, access_matrices<2, true, kIsStore>},
      {access_matrices<4, false, kIsStore>, access_matrices<4, true, kIsStore>}};
  const AccessSite site{.space = Space::kShared,
                        .kind = kIsStore ? AccessKind::kWrite : AccessKind::kRead,
                        .bytes = kPieceBytes,
                        .is_staged = true,
                        .joins_lanes = true};
  const std::size_t count = operands.size();
  operands.push_back(rows);
  const std::span<const Value> all(operands);
  b.emit_effect(Effect::kActs, kHandlers[count / 2][transposes], all.first(kIsStore ? 0 : count),
                all.subspan(kIsStore ? 0 : count), b.add_access(site, offset));
}

std::vector<Value> load_matrices(EffectBuilder& b, Value rows, std::int32_t offset, unsigned count,
                                 bool transposes) {
  std::vector<Value> matrices(count);
  for (Value& matrix : matrices) matrix = b.temporary(Width::k32);
  emit_matrix_access<false>(b, matrices, rows, offset, transposes);
  return matrices;
}

// Matrices of bytes move as those of 16 bits do, untransposed, with one of these on each register.
void spread_elements(Operands operands) {
  std::byte* const row = operands.row<std::byte>(0);
  std::memmove(row, operands.row<std::byte>(1), kMatrixBytes);
  for (unsigned i = 0; i < kMatrixBytes; i += kPieceBytes)
    spread_to_bytes(row + i, operands.immediate(), 0);
}

// Of 16 lines in two registers, lane 4g + t gets byte g, or g + 8, of lines 4t to 4t + 3.
void transpose_loaded_bytes(Operands operands) {
  std::array<std::byte, kMatrixBytes> row;
  for (unsigned i = 0; i < kMatrixBytes; ++i) {
    const unsigned line = i % 16;
    row[i] = operands.row<std::byte>(
        1 + line / 8)[line % 8 * kPieceBytes + i / 16 + operands.immediate()];
  }
  std::memcpy(operands.row<std::byte>(0), row.data(), row.size());
}

// Lane 4g + t holds byte g, and then byte g + 8, of lines 2t and 2t + 1.
void transpose_stored_bytes(Operands operands) {
  std::array<std::byte, kMatrixBytes> row;
  for (unsigned i = 0; i < kMatrixBytes; ++i) {
    const unsigned line = i / 4 % 4 * 2 + i % 2;
    row[line * kPieceBytes + i / 16 + i / 2 % 2 * 8] = operands.row<std::byte>(1)[i];
  }
  std::memcpy(operands.row<std::byte>(0), row.data(), row.size());
}

void emit_byte_load(EffectBuilder& b, Form& form, unsigned count, bool transposes) {
  const auto packing =
      form.take("b8x16") ? form.take_any({"b4x16_p64", "b6x16_p32"}) : std::nullopt;
  form.take_one({transposes ? "m16n16" : "m8n16"});
  form.finish(2, packing ? 0 : 1);
  if (transposes) count *= 2;
  if (count > 4) throw Unsupported();
  const EffectBuilder::Address address = b.address(b.operand(1), Space::kShared);
  std::vector<Value> rows = load_matrices(b, address.base, address.offset, count, false);
  const auto apply = [&](Handler handler, std::initializer_list<Value> sources,
                         unsigned immediate) {
    const Value result = b.temporary(Width::k32);
    b.emit_effect(Effect::kVaries, handler, {result}, sources, immediate);
    return result;
  };
  for (unsigned i = 0; i < count && packing; ++i)
    rows[i] = apply(rowwise<spread_elements>, {rows[i]}, packing == 0 ? 4 : 6);
  const std::vector<Value> results = write_fragment(b, 0, Element::kU8, count);
  for (unsigned i = 0; i < count; ++i) {
    b.copy(results[i], transposes ? apply(rowwise<transpose_loaded_bytes>,
                                          {rows[i & ~1U], rows[i | 1]}, i % 2 * 8)
                                  : rows[i]);
  }
}

template <bool kIsStore>
void decode_matrix_access(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  Form form(b);
  for (const char* modifier : {"sync", "aligned", "shared", "shared::cta"}) form.take(modifier);
  const unsigned count = 1U << form.take_one({"x1", "x2", "x4"});
  const bool transposes = form.take("trans");
  const bool has_bytes = !form.take("m8n8");
  b.converge();
  if (has_bytes && !kIsStore) return emit_byte_load(b, form, count, transposes);
  if (has_bytes && !(form.take("m16n8") && transposes)) throw Unsupported();
  form.finish(2);
  type_among(b, {has_bytes ? ptx::Type::kB8 : ptx::Type::kB16});
  const EffectBuilder::Address address = b.address(b.operand(kIsStore ? 0 : 1), Space::kShared);
  std::vector<Value> rows = kIsStore ? read_fragment(b, 1, Element::kF16, count)
                                     : write_fragment(b, 0, Element::kF16, count);
  for (unsigned i = 0; i < count && has_bytes; ++i) {
    const Value lines = b.temporary(Width::k32);
    b.emit_effect(Effect::kVaries, rowwise<transpose_stored_bytes>, {lines}, {rows[i]});
    rows[i] = lines;
  }
  emit_matrix_access<kIsStore>(b, rows, address.base, address.offset, transposes && !has_bytes);
}

void transpose_row(Operands operands) {
  transpose_matrix(operands.row<std::byte>(1), operands.row<std::byte>(0));
}

void decode_movmatrix(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  b.converge();
  b.emit_effect(Effect::kVaries, rowwise<transpose_row>, {b.result(0, ptx::Type::kB32)},
                {b.source(1, ptx::Type::kB32)});
}

// The first half of cp.async. Sources: how many bytes to read, the address and the guard.
template <class Address, unsigned kBytes>
HWY_FLATTEN const Op* fetch(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  const LaneMask lanes = warp.active & operands.predicate(1 + Address::kOperands);
  const Address address(operands, 1, warp);
  const U32* const lengths = operands.row<U32>(0);
  const WordTag d;
  LaneMask whole = 0;
  LaneMask empty = 0;
  KVET_UNROLL
  for (unsigned lane = 0; lane < kWarpSize; lane += kWordStep) {
    const WordVector length = hn::Load(d, lengths + lane);
    whole |= bits_of_mask(d, hn::Eq(length, hn::Set(d, kBytes))) << lane;
    empty |= bits_of_mask(d, hn::Eq(length, hn::Zero(d))) << lane;
  }
  auto& staged = warp.block->staged;
  if ((lanes & ~whole) != 0) staged = {};
  if ((lanes & whole) != 0 &&
      !read_pieces<kBytes>(warp, *op, address, lanes & whole, staged.data()))
    return nullptr;
  if (const LaneMask partial = lanes & ~whole & ~empty; partial != 0) [[unlikely]] {
    std::array<U32, kWarpSize> clamped;
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      clamped[lane] = std::min(lengths[lane], kBytes);
    return stage_lanes(warp, *op, partial, each_address(address), staged.data(), clamped.data())
               ? op + 1
               : nullptr;
  }
  return run_next(op, registers, warp);
}

// The second half. Sources: the address and the guard.
template <unsigned kBytes>
HWY_FLATTEN const Op* deposit(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  const LaneMask lanes = warp.active & operands.predicate(1);
  if (!write_pieces<kBytes>(warp, *op, NarrowAddress(operands, 0, warp), lanes)) return nullptr;
  return run_next(op, registers, warp);
}

// For 4, 8 and 16 bytes.
template <class Address>
constexpr std::array<Handler, 3> kFetches = {fetch<Address, 4>, fetch<Address, 8>,
                                             fetch<Address, 16>};
constexpr std::array<Handler, 3> kDeposits = {deposit<4>, deposit<8>, deposit<16>};

Value bytes_to_fetch(EffectBuilder& b, U32 bytes) {
  const Value all = b.constant(bytes, Width::k32);
  if (b.instruction().operands.size() <= (b.has("L2::cache_hint") ? 4 : 3)) return all;
  if (!b.is_predicate(b.operand(3))) return b.source(3, ptx::Type::kU32);
  return b.compute(b.primitives().select[static_cast<int>(Width::k32)], Width::k32,
                   {b.constant(0, Width::k32), all, b.source(3, ptx::Type::kPred)});
}

void decode_async_copy(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  if (emit_group_instruction(b, Queue::kCopy)) return;
  const std::int64_t bytes = b.operand(2).is_literal() ? b.operand(2).value : 0;
  if (bytes != 4 && bytes != 8 && bytes != 16) throw Unsupported();
  const EffectBuilder::Address to = b.address(b.operand(0), Space::kShared);
  const EffectBuilder::Address from = b.address(b.operand(1), Space::kGlobal);
  if (to.space != Space::kShared || b.width(from.base) != Width::k64) throw Unsupported();
  const Value guard = b.guard();
  AccessSite site{.space = Space::kGlobal, .bytes = static_cast<U32>(bytes), .is_staged = true};
  b.emit_effect(
      Effect::kActs, kFetches<WideAddress>[bytes / 8], {},
      {bytes_to_fetch(b, bytes), from.base, guard}, b.add_access(site, from.offset));
  site.space = Space::kShared;
  site.kind = AccessKind::kWrite;
  site.queue = Queue::kCopy;
  b.emit_effect(Effect::kActs, kDeposits[bytes / 8], {}, {to.base, guard},
                b.add_access(site, to.offset));
}

}  // namespace

void add_staged(InstructionSet& set) {
  set.add("ldmatrix", decode_matrix_access<false>);
  set.add("stmatrix", decode_matrix_access<true>);
  set.add("movmatrix", decode_movmatrix);
  set.add("cp", decode_async_copy);
  set.primitives.load_matrices = load_matrices;
  for (std::size_t size = 0; size < kDeposits.size(); ++size) {
    set.primitives.indexed_accesses.emplace_back(kFetches<WideAddress>[size],
                                                 kFetches<IndexedAddress>[size]);
  }
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(staged)
#endif
