// atom and red. Lanes go in ascending order, and only the block that has the turn touches global
// memory with these, so they need no host atomics and always sum in the same order.
#include <algorithm>
#include <bit>
#include <cstring>

#include "numeric/float_format.h"
#include "vgpu/execute/access.h"
#include "vgpu/execute/block.h"
#include "vgpu/words.h"

namespace kvet::vgpu {
namespace {

using numeric::FloatFormat;
using ptx::Type;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

// Changes `bytes` of memory by the operands `b` and `c`, which are laid out as that memory is.
using Update = void (*)(std::byte* memory, const std::byte* b, const std::byte* c, U32 bytes,
                        bool keeps_subnormals);

template <class T, T (*kCombine)(T, T)>
void each_element(std::byte* memory, const std::byte* b, const std::byte*, U32 bytes, bool) {
  for (U32 at = 0; at < bytes; at += sizeof(T)) {
    T old;
    T operand;
    std::memcpy(&old, memory + at, sizeof(T));
    std::memcpy(&operand, b + at, sizeof(T));
    const T updated = kCombine(old, operand);
    std::memcpy(memory + at, &updated, sizeof(T));
  }
}

// clang-format off
template <class T> T sum(T a, T b) { return a + b; }
template <class T> T least(T a, T b) { return std::min(a, b); }
template <class T> T greatest(T a, T b) { return std::max(a, b); }
// clang-format on
U32 both(U32 a, U32 b) { return a & b; }
U32 either(U32 a, U32 b) { return a | b; }
U32 differing(U32 a, U32 b) { return a ^ b; }
U32 increment(U32 a, U32 b) { return a >= b ? 0 : a + 1; }
U32 decrement(U32 a, U32 b) { return a == 0 || a > b ? b : a - 1; }

U32 float_sum(U32 a, U32 b) {
  const auto bits = std::bit_cast<U32>(std::bit_cast<float>(a) + std::bit_cast<float>(b));
  return numeric::kFp32.is_nan(bits) ? numeric::kFp32.nan() : bits;
}

U32 flushed_sum(U32 a, U32 b) {
  return numeric::kFp32.flushed(float_sum(numeric::kFp32.flushed(a), numeric::kFp32.flushed(b)));
}

// The manual has subnormals flushed in global memory alone.
void add_floats(std::byte* memory, const std::byte* b, const std::byte* c, U32 bytes,
                bool keeps_subnormals) {
  if (keeps_subnormals) return each_element<U32, float_sum>(memory, b, c, bytes, keeps_subnormals);
  each_element<U32, flushed_sum>(memory, b, c, bytes, keeps_subnormals);
}

template <const FloatFormat& kFormat>
std::uint16_t half_sum(std::uint16_t a, std::uint16_t b) {
  return numeric::encode(kFormat, numeric::decode(kFormat, a) + numeric::decode(kFormat, b));
}

template <const FloatFormat& kFormat, bool kGreatest>
std::uint16_t half_extreme(std::uint16_t a, std::uint16_t b) {
  if (kFormat.is_nan(a)) return kFormat.is_nan(b) ? kFormat.nan() : b;
  if (kFormat.is_nan(b)) return a;
  const auto rank = [](std::uint16_t bits) { return bits >= 0x8000 ? 0x7FFF - bits : bits; };
  return (rank(a) > rank(b)) == kGreatest ? a : b;
}

void exchange(std::byte* memory, const std::byte* b, const std::byte*, U32 bytes, bool) {
  std::memcpy(memory, b, bytes);
}

void compare_and_swap(std::byte* memory, const std::byte* b, const std::byte* c, U32 bytes, bool) {
  if (std::memcmp(memory, b, bytes) == 0) std::memcpy(memory, c, bytes);
}

template <class T>
Update integer_update(const Builder& b) {
  if (b.has("add")) return each_element<std::make_unsigned_t<T>, sum>;
  if (b.has("min")) return each_element<T, least>;
  return b.has("max") ? each_element<T, greatest> : nullptr;
}

template <const FloatFormat& kFormat>
Update half_update(const Builder& b) {
  if (b.has("add")) return each_element<std::uint16_t, half_sum<kFormat>>;
  if (b.has("min")) return each_element<std::uint16_t, half_extreme<kFormat, false>>;
  return b.has("max") ? each_element<std::uint16_t, half_extreme<kFormat, true>> : nullptr;
}

Update update_for(const Builder& b) {
  if (b.has("exch")) return exchange;
  if (b.has("cas")) return compare_and_swap;
  if (ptx::bits_of(b.type()) >= 32) {
    if (b.has("and")) return each_element<U32, both>;
    if (b.has("or")) return each_element<U32, either>;
    if (b.has("xor")) return each_element<U32, differing>;
  }
  switch (b.type()) {
    case Type::kU32:
      if (b.has("inc")) return each_element<U32, increment>;
      return b.has("dec") ? each_element<U32, decrement> : integer_update<U32>(b);
    case Type::kS32:
      return integer_update<std::int32_t>(b);
    case Type::kU64:
      return integer_update<U64>(b);
    case Type::kS64:
      return integer_update<std::int64_t>(b);
    case Type::kF32:
      if (!b.has("add")) return nullptr;
      return b.has("noftz") ? each_element<U32, float_sum> : add_floats;
    case Type::kF64:
      return b.has("add") ? each_element<double, sum> : nullptr;
    case Type::kF16:
    case Type::kF16x2:
      return half_update<numeric::kFp16>(b);
    case Type::kBf16:
    case Type::kBf16x2:
      return half_update<numeric::kBf16>(b);
    default:
      return nullptr;
  }
}

// Up to 16 bytes travel as two 64-bit rows, so that an op has room for all its operands. The
// guard is folded into the address: see decode().
enum AtomicOperand : std::uint8_t { kOldLow, kOldHigh, kAddress, kBLow, kBHigh, kCLow, kCHigh };
constexpr U64 kGuardedOff = 0x8000'0000'0000'0001;

const Op* atomic(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  const AccessSite& site = warp.program->accesses[AccessSite::index_of(*op)];
  const U64 address_mask = site.space == ptx::Space::kShared ? ~U32{0} : ~U64{0};
  Addresses addresses{};
  LaneMask lanes = 0;
  for (const unsigned lane : EachLane{warp.active}) {
    const U64 base = operands.row<U64>(kAddress)[lane];
    addresses[lane] = (base + AccessSite::offset_of(*op)) & address_mask;
    lanes |= LaneMask{base != kGuardedOff} << lane;
  }
  Targets targets;
  if (!resolve(warp, *op, lanes, addresses, targets)) return nullptr;
  if (targets.local != 0) {
    return warp.fail(op, FindingKind::kInvalidAddress, targets.local,
                     "an atomic operation on local memory");
  }
  const auto update = reinterpret_cast<Update>(site.detail);
  const LaneMask unflushed =
      warp.block->context.settings.atomics_keep_subnormals ? kAllLanes : targets.shared;
  const U64 fill = warp.block->context.settings.fill_of(Unwritten::kStray) * 0x0101010101010101U;
  for (const unsigned lane : EachLane{lanes}) {
    const U64 b[] = {operands.row<U64>(kBLow)[lane], operands.row<U64>(kBHigh)[lane]};
    const U64 c[] = {operands.row<U64>(kCLow)[lane], operands.row<U64>(kCHigh)[lane]};
    U64 old[] = {fill, fill};
    if ((targets.valid >> lane & 1) != 0) {
      if (site.bytes == 4) {
        std::memcpy(old, targets.host[lane], 4);
      } else {
        std::memcpy(old, targets.host[lane], site.bytes);
      }
    }
    if ((targets.writable >> lane & 1) != 0) {
      update(targets.host[lane], reinterpret_cast<const std::byte*>(b),
             reinterpret_cast<const std::byte*>(c), site.bytes, (unflushed >> lane & 1) != 0);
    }
    operands.row<U64>(kOldLow)[lane] = old[0];
    operands.row<U64>(kOldHigh)[lane] = old[1];
  }
  return op + 1;
}

void decode(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  const Primitives& ops = b.primitives();
  const bool returns = b.instruction().opcode == "atom";
  const std::size_t first = returns ? 1 : 0;
  const unsigned length = vector_length(b.instruction());
  const unsigned bytes = ptx::bytes_of(b.type()) * length;
  const Update update = update_for(b);
  if (update == nullptr || bytes > 16 || b.has("async")) throw Unsupported();

  const Value zero = b.constant(0, Width::k32);
  const auto rows_of = [&](std::size_t index) -> std::array<Value, 2> {
    Words words = pack(b, b.operand(index), b.type(), length);
    words.resize(4, zero);
    return {b.compute(ops.join_halves, Width::k64, {words[0], words[1]}),
            b.compute(ops.join_halves, Width::k64, {words[2], words[3]})};
  };
  const auto operand_b = rows_of(first + 1);
  const auto operand_c = b.has("cas") ? rows_of(first + 2) : operand_b;
  const EffectBuilder::Address address = b.address(b.operand(first), space_of(b.instruction()));
  Value base = b.resized(address.base, Width::k64);
  if (b.instruction().guard != ptx::kNone) {
    base = b.compute(ops.select[static_cast<int>(Width::k64)], Width::k64,
                     {base, b.constant(kGuardedOff, Width::k64), b.guard()});
  }
  const bool is_awaited = returns && b.is_read_elsewhere(b.operand(0));
  emit_ordering(b, address.space, is_awaited);
  const std::array old = {b.temporary(Width::k64), b.temporary(Width::k64)};
  b.emit_effect(Effect::kActs, atomic, {old[0], old[1]},
                {base, operand_b[0], operand_b[1], operand_c[0], operand_c[1]},
                b.add_access({.space = address.space,
                              .kind = AccessKind::kAtomic,
                              .bytes = bytes,
                              .detail = reinterpret_cast<U64>(update),
                              .acquires = is_awaited},
                             address.offset));
  if (!returns) return;
  Words words;
  for (const Value row : old) {
    words.push_back(b.compute(ops.low_half, Width::k32, {row}));
    words.push_back(b.compute(ops.high_half, Width::k32, {row}));
  }
  unpack(b, b.operand(0), b.type(), length, words);
}

}  // namespace

void add_atomic_family(InstructionSet& set, VectorTarget) {
  set.add("atom", decode);
  set.add("red", decode);
}

}  // namespace kvet::vgpu
