// shfl, vote, match, redux, elect, activemask and bar.warp.sync.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/warp.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include <algorithm>

#include "numeric/float_format.h"
#include "vgpu/effect_builder.h"
#include "vgpu/execute/block.h"
#include "vgpu/instructions/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

using ptx::Type;
using U32 = std::uint32_t;

// Runs a Collective at once if every member is here, and otherwise waits for the rest.
const Op* exchange(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  const LaneMask* const members = operands.row<LaneMask>(kWaitMembers);
  if (!warp.is_converged()) {
    LaneMask wanted = 0;
    for (const unsigned lane : EachLane{warp.active}) wanted |= members[lane];
    if ((wanted & warp.live & ~warp.active) != 0) return warp.wait_for_members(op);
  }
  U32* const computed = warp.block->scratch.data();
  const Exchange met{warp.active, operands.row<U32>(kWaitA), operands.row<U32>(kWaitB), members,
                     computed,    warp.block->undefined_word};
  for (const auto& watcher : warp.block->watchers) watcher->on_exchange({warp, op->site}, met);
  reinterpret_cast<Collective>(op->immediate)(met);
  U32* const result = operands.row<U32>(kWaitResult);
  select_rows(result, warp.active, computed, result);
  return op + 1;
}

// Lane i gets a[b[i]].
void permute(const Exchange& exchange) {
  const Tag<U32> d;
  const hn::RebindToSigned<Tag<U32>> signed_d;
  KVET_UNROLL
  for (unsigned lane = 0; lane < kWarpSize; lane += kStep<U32>) {
    const auto from = hn::And(hn::Load(d, exchange.b + lane), hn::Set(d, kWarpSize - 1));
    const auto takes_part = hn::TestBit(hn::Set(d, exchange.lanes), hn::Shl(hn::Set(d, 1), from));
#if HWY_TARGET <= HWY_AVX2 && HWY_ARCH_X86
    const auto within = hn::IndicesFromVec(d, hn::And(from, hn::Set(d, kStep<U32> - 1)));
    auto value = hn::TableLookupLanes(hn::Load(d, exchange.a), within);
    KVET_UNROLL
    for (int first = kStep<U32>; first < int{kWarpSize}; first += kStep<U32>) {
      const auto is_later = hn::Gt(hn::BitCast(signed_d, from), hn::Set(signed_d, first - 1));
      value = hn::IfThenElse(hn::RebindMask(d, is_later),
                             hn::TableLookupLanes(hn::Load(d, exchange.a + first), within), value);
    }
#else
    const auto value = hn::GatherIndex(d, exchange.a, hn::BitCast(signed_d, from));
#endif
    hn::Store(hn::IfThenElse(takes_part, value, hn::Set(d, exchange.undefined)), d,
              exchange.result + lane);
  }
}

// Gives each lane kReduce(its members), working that out once for each distinct mask.
template <U32 (*kReduce)(const Exchange&, LaneMask)>
void per_mask(const Exchange& exchange) {
  LaneMask last = 0;
  U32 value = 0;
  for (const unsigned lane : EachLane{exchange.lanes}) {
    const LaneMask members = exchange.members[lane] & exchange.lanes;
    if (members != last) value = members == 0 ? 0 : kReduce(exchange, members);
    last = members;
    exchange.result[lane] = value;
  }
}

U32 ballot(const Exchange& exchange, LaneMask members) {
  LaneMask votes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) votes |= (exchange.a[lane] & 1) << lane;
  return votes & members;
}
U32 all_vote(const Exchange& e, LaneMask members) { return ballot(e, members) == members; }
U32 any_votes(const Exchange& e, LaneMask members) { return ballot(e, members) != 0; }
U32 all_agree(const Exchange& e, LaneMask members) {
  return all_vote(e, members) | (any_votes(e, members) ^ 1);
}
U32 lowest_member(const Exchange&, LaneMask members) { return std::countr_zero(members); }

LaneMask matching(const Exchange& exchange, unsigned own) {
  LaneMask lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const bool same = exchange.a[lane] == exchange.a[own] && exchange.b[lane] == exchange.b[own];
    lanes |= LaneMask{same} << lane;
  }
  return lanes;
}
U32 match_all(const Exchange& exchange, LaneMask members) {
  return (members & ~matching(exchange, std::countr_zero(members))) == 0 ? members : 0;
}
void match_any(const Exchange& exchange) {
  for (const unsigned lane : EachLane{exchange.lanes}) {
    exchange.result[lane] = matching(exchange, lane) & exchange.members[lane] & exchange.lanes;
  }
}

template <U32 (*kCombine)(U32, U32)>
U32 fold(const Exchange& exchange, LaneMask members) {
  U32 value = exchange.a[std::countr_zero(members)];
  for (const unsigned lane : EachLane{members & (members - 1)}) {
    value = kCombine(value, exchange.a[lane]);
  }
  return value;
}
// clang-format off
U32 sum(U32 a, U32 b) { return a + b; }
U32 both(U32 a, U32 b) { return a & b; }
U32 either(U32 a, U32 b) { return a | b; }
U32 differing(U32 a, U32 b) { return a ^ b; }
template <class T> U32 least(U32 a, U32 b) { return std::min<T>(a, b); }
template <class T> U32 greatest(U32 a, U32 b) { return std::max<T>(a, b); }
// clang-format on

enum FloatReduction : U32 { kGreatest = 1, kAbsolute = 2, kKeepsNan = 4 };  // in row b

U32 float_extreme(const Exchange& exchange, LaneMask members) {
  constexpr numeric::FloatFormat kFormat = numeric::kFp32;
  const U32 mode = exchange.b[std::countr_zero(members)];
  const auto rank = [](U32 bits) { return bits >> 31 != 0 ? ~bits : bits | 1U << 31; };
  U32 best = kFormat.nan();
  for (const unsigned lane : EachLane{members}) {
    const U32 value = exchange.a[lane] & ((mode & kAbsolute) != 0 ? ~kFormat.sign() : ~0U);
    if (kFormat.is_nan(value)) {
      if ((mode & kKeepsNan) != 0) return kFormat.nan();
    } else if (kFormat.is_nan(best) || (rank(value) > rank(best)) == ((mode & kGreatest) != 0)) {
      best = value;
    }
  }
  return best;
}

void meet(const Exchange&) {}

enum ShuffleMode : std::uint8_t { kUp, kDown, kButterfly, kIndex };

// Results: the lane to read, and whether it was in range. Sources: the instruction's b and c.
template <ShuffleMode kMode>
void shuffle_source(Operands operands) {
  using I32 = std::int32_t;
  const Tag<I32> d;
  const auto low_bits = hn::Set(d, kWarpSize - 1);
  LaneMask in_range = 0;
  for (unsigned first = 0; first < kWarpSize; first += kStep<I32>) {
    const auto lane = hn::Iota(d, first);
    const auto b = hn::And(hn::Load(d, operands.row<I32>(2) + first), low_bits);
    const auto c = hn::Load(d, operands.row<I32>(3) + first);
    const auto segment = hn::And(hn::ShiftRight<8>(c), low_bits);
    const auto lowest = hn::And(lane, segment);
    const auto bound = hn::Or(lowest, hn::AndNot(segment, hn::And(c, low_bits)));
    const auto from = kMode == kUp          ? hn::Sub(lane, b)
                      : kMode == kDown      ? hn::Add(lane, b)
                      : kMode == kButterfly ? hn::Xor(lane, b)
                                            : hn::Or(lowest, hn::AndNot(segment, b));
    const auto is_valid = hn::Not(kMode == kUp ? hn::Lt(from, bound) : hn::Gt(from, bound));
    hn::Store(hn::IfThenElse(is_valid, from, lane), d, operands.row<I32>(0) + first);
    in_range |= bits_of_mask(d, is_valid) << first;
  }
  operands.predicate(1) = in_range;
}

void is_own_lane(Operands operands) {
  LaneMask lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    lanes |= LaneMask{operands.row<U32>(1)[lane] == lane} << lane;
  }
  operands.predicate(0) = lanes;
}

const Op* active_mask(const Op* op, std::byte* registers, Warp& warp) {
  fill_row(Operands{op, registers}.row<U32>(0), warp.active);
  return run_next(op, registers, warp);
}

EffectBuilder& unguarded(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  b.branch_on_guard();
  return b;
}

Value emit_active_mask(EffectBuilder& b) {
  const Value lanes = b.temporary(Width::k32);
  b.emit_effect(Effect::kVaries, active_mask, {lanes}, {});
  return lanes;
}

// The member mask is the last operand. The forms without .sync take whichever lanes are here.
Value emit_exchange(EffectBuilder& b, Collective collective, Value first = {}, Value second = {}) {
  const Value members = b.has("sync") ? b.source(b.instruction().operands.size() - 1, Type::kB32)
                                      : emit_active_mask(b);
  const Value result = b.temporary(Width::k32);
  b.emit_effect(Effect::kWaits, exchange, {result},
                {first == Value() ? members : first, second == Value() ? members : second, members},
                reinterpret_cast<std::uint64_t>(collective));
  return result;
}

// Writes `d` or `d|p`.
void write_pair(EffectBuilder& b, Value value, Value predicate) {
  const ptx::Operand& results = b.operand(0);
  const bool is_pair = results.kind == ptx::Operand::Kind::kPair;
  b.copy(b.result(is_pair ? results.elements[0] : results, Type::kB32), value);
  if (is_pair) b.copy(b.result(results.elements[1], Type::kPred), predicate);
}

void decode_shfl(Builder& builder) {
  EffectBuilder& b = unguarded(builder);
  const Handler find_source = b.has("up")     ? rowwise<shuffle_source<kUp>>
                              : b.has("down") ? rowwise<shuffle_source<kDown>>
                              : b.has("bfly") ? rowwise<shuffle_source<kButterfly>>
                              : b.has("idx")  ? rowwise<shuffle_source<kIndex>>
                                              : nullptr;
  const Value from = b.temporary(Width::k32);
  const Value in_range = b.temporary(Width::kPredicate);
  b.emit_effect(Effect::kPerLane, find_source, {from, in_range},
                {b.source(2, Type::kB32), b.source(3, Type::kB32)});
  write_pair(b, emit_exchange(b, permute, b.source(1, Type::kB32), from), in_range);
}

void decode_vote(Builder& builder) {
  EffectBuilder& b = unguarded(builder);
  const Value votes =
      b.compute(b.primitives().select[static_cast<int>(Width::k32)], Width::k32,
                {b.constant(1, Width::k32), b.constant(0, Width::k32), b.source(1, Type::kPred)});
  if (b.has("ballot")) {
    return b.copy(b.result(0, Type::kB32), emit_exchange(b, per_mask<ballot>, votes));
  }
  if (!b.has("all") && !b.has("any") && !b.has("uni")) throw Unsupported();
  const Collective collective = b.has("all")   ? per_mask<all_vote>
                                : b.has("any") ? per_mask<any_votes>
                                               : per_mask<all_agree>;
  const Value outcome = emit_exchange(b, collective, votes);
  b.emit(b.primitives().equals, {b.result(0, Type::kPred)}, {outcome}, 1);
}

void decode_match(Builder& builder) {
  EffectBuilder& b = unguarded(builder);
  const Primitives& ops = b.primitives();
  const Value value = b.source(1, b.type());
  const Value low = b.resized(value, Width::k32);
  const Value high = value == low ? low : b.compute(ops.high_half, Width::k32, {value});
  const Value lanes = emit_exchange(b, b.has("all") ? per_mask<match_all> : match_any, low, high);
  const Value none = b.compute(ops.equals, Width::kPredicate, {lanes}, 0);
  write_pair(b, lanes, b.compute(ops.negate, Width::kPredicate, {none}));
}

Collective reduction_for(const Builder& b) {
  const bool is_signed = b.type() == Type::kS32;
  if (b.type() == Type::kF32 && (b.has("min") || b.has("max"))) return per_mask<float_extreme>;
  if (b.has("add")) return per_mask<fold<sum>>;
  if (b.has("and")) return per_mask<fold<both>>;
  if (b.has("or")) return per_mask<fold<either>>;
  if (b.has("xor")) return per_mask<fold<differing>>;
  if (b.has("min")) return is_signed ? per_mask<fold<least<int>>> : per_mask<fold<least<U32>>>;
  if (b.has("max"))
    return is_signed ? per_mask<fold<greatest<int>>> : per_mask<fold<greatest<U32>>>;
  throw Unsupported();
}

void decode_redux(Builder& builder) {
  EffectBuilder& b = unguarded(builder);
  const U32 mode = b.has("max") * kGreatest | b.has("abs") * kAbsolute | b.has("NaN") * kKeepsNan;
  const Value value = b.resized(b.source(1, b.type()), Width::k32);
  b.copy(b.result(0, Type::kB32),
         emit_exchange(b, reduction_for(b), value, b.constant(mode, Width::k32)));
}

void decode_elect(Builder& builder) {
  EffectBuilder& b = unguarded(builder);
  const Value leader = emit_exchange(b, per_mask<lowest_member>);
  const Value is_leader = b.temporary(Width::kPredicate);
  b.emit_effect(Effect::kPerLane, rowwise<is_own_lane>, {is_leader}, {leader});
  write_pair(b, leader, is_leader);
}

void decode_activemask(Builder& builder) {
  EffectBuilder& b = unguarded(builder);
  b.copy(b.result(0, Type::kB32), emit_active_mask(b));
}

void decode_warp_barrier(Builder& builder) { emit_exchange(unguarded(builder), meet); }

}  // namespace

void add_warp(InstructionSet& set) {
  set.add("shfl", decode_shfl);
  set.add("vote", decode_vote);
  set.add("match", decode_match);
  set.add("redux", decode_redux);
  set.add("elect", decode_elect);
  set.add("activemask", decode_activemask);
  set.add("bar", decode_warp_barrier, [](const ptx::Instruction& i) { return i.has("warp"); });
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(warp)
#endif
