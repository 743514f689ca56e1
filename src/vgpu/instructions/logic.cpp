// and, or, xor, not, cnot, shl, shr, shf, bfe and prmt.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/logic.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include "vgpu/instructions/terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

template <Logic kLogic, class T>
T combine(T a, T b) {
  return kLogic == Logic::kAnd ? a & b : kLogic == Logic::kOr ? a | b : a ^ b;
}

template <Logic kLogic>
void combine_predicates(Operands operands) {
  operands.predicate(0) = combine<kLogic>(operands.predicate(1), operands.predicate(2));
}

template <Logic kLogic>
constexpr std::array<Handler, 3> kByWidth{rowwise<combine_predicates<kLogic>>,
                                          lanewise<combine<kLogic, uint32_t>>,
                                          lanewise<combine<kLogic, uint64_t>>};

template <class T>
T invert(T a) {
  return ~a;
}

void invert_predicate(Operands operands) { operands.predicate(0) = ~operands.predicate(1); }

template <class T>
T is_zero(T a) {
  return a == 0 ? 1 : 0;
}

Type logic_type(const Builder& b) { return b.type() == Type::kPred ? b.type() : untyped_type(b); }

template <Logic kLogic>
void decode_logic(Builder& b) {
  Form(b).finish(3);
  emit_uniformly(b, logic_handler(kLogic, width_of(logic_type(b))), b.type());
}

void decode_not(Builder& b) {
  Form(b).finish(2);
  emit_uniformly(b, not_handler(width_of(logic_type(b))), b.type());
}

void decode_cnot(Builder& b) {
  Form(b).finish(2);
  const Type type = untyped_type(b);
  extended_source(b, 1, type)
      .then(by_width(type, lanewise<is_zero<uint32_t>>, lanewise<is_zero<uint64_t>>))
      .store(type);
}

template <class T>
constexpr T kBits = 8 * sizeof(T);

// A shift by the whole width or more moves every bit out.
template <class T>
T shift_left(T a, T count) {
  return a << (count % kBits<T>)&(count < kBits<T> ? ~T{0} : 0);
}

template <class T>
T shift_right(T a, T count) {
  return a >> (count % kBits<T>)&(count < kBits<T> ? ~T{0} : 0);
}

template <class T>
T shift_right_signed(T a, T count) {
  const T sign = -(a >> (kBits<T> - 1));
  return shift_right<T>(a ^ sign, count) ^ sign;
}

// Most shifts are by a literal that is less than the width.
template <class T, bool kLeft>
void shift_by_immediate(Operands operands) {
  const Tag<T> d;
  const T* const a = operands.row<T>(1);
  T* const result = operands.row<T>(0);
  const int count = static_cast<int>(operands.immediate());
  KVET_UNROLL
  for (unsigned lane = 0; lane < kWarpSize; lane += kStep<T>) {
    const auto value = hn::Load(d, a + lane);
    hn::Store(kLeft ? hn::ShiftLeftSame(value, count) : hn::ShiftRightSame(value, count), d,
              result + lane);
  }
}

void emit_shift(Builder& b, const Term& value, Handler by_immediate, Handler by_lane) {
  const Type type = b.type();
  const ptx::Operand& literal = b.operand(2);
  if (literal.kind == ptx::Operand::Kind::kInteger &&
      literal.literal_bits(Type::kU32) < ptx::bits_of(type)) {
    return value.then(by_immediate, {}, literal.literal_bits(Type::kU32)).store(type);
  }
  Term count = Term::source(b, 2, Type::kU32);
  if (width_of(type) == Width::k64) count = widened_integer(count, false);
  value.then(by_lane, {count.value()}).store(type);
}

void decode_shl(Builder& b) {
  Form(b).finish(3);
  const Type type = untyped_type(b);
  emit_shift(b, Term::source(b, 1, type),
             by_width(type, rowwise<shift_by_immediate<uint32_t, true>>,
                      rowwise<shift_by_immediate<uint64_t, true>>),
             by_width(type, lanewise<shift_left<uint32_t>>, lanewise<shift_left<uint64_t>>));
}

void decode_shr(Builder& b) {
  Form(b).finish(3);
  const Type type = ptx::is_untyped(b.type()) ? untyped_type(b) : integer_type(b);
  const Term value = extended_source(b, 1, type);
  if (ptx::is_signed(type)) {
    return emit_shift(b, value,
                      by_width(type, rowwise<shift_by_immediate<int32_t, false>>,
                               rowwise<shift_by_immediate<int64_t, false>>),
                      by_width(type, lanewise<shift_right_signed<uint32_t>>,
                               lanewise<shift_right_signed<uint64_t>>));
  }
  emit_shift(b, value,
             by_width(type, rowwise<shift_by_immediate<uint32_t, false>>,
                      rowwise<shift_by_immediate<uint64_t, false>>),
             by_width(type, lanewise<shift_right<uint32_t>>, lanewise<shift_right<uint64_t>>));
}

template <bool kLeft, bool kWraps>
uint32_t funnel_shift(uint32_t low, uint32_t high, uint32_t count) {
  count = kWraps ? count % 32 : count < 32 ? count : 32;
  const uint32_t left = kLeft ? count : 32 - count;
  return shift_left(high, left) | shift_right(low, 32 - left);
}

void decode_shf(Builder& b) {
  static constexpr Handler kHandlers[2][2] = {
      {lanewise<funnel_shift<false, false>>, lanewise<funnel_shift<false, true>>},
      {lanewise<funnel_shift<true, false>>, lanewise<funnel_shift<true, true>>}};
  Form form(b);
  const std::size_t left = form.take_one({"r", "l"});
  const std::size_t wraps = form.take_one({"clamp", "wrap"});
  form.finish(4);
  emit_uniformly(b, kHandlers[left][wraps], type_among(b, {Type::kB32}));
}

template <class T, bool kSigned>
T extract(T a, uint32_t position_operand, uint32_t length_operand) {
  const T position = position_operand & 0xff;
  const T length = length_operand & 0xff;
  const T mask = ~shift_left(~T{0}, length);
  if constexpr (!kSigned) return shift_right(a, position) & mask;
  const T sign = -(shift_right_signed<T>(a, position + length - 1) & 1 & mask);
  return (shift_right_signed(a, position) & mask) | (sign & ~mask);
}

void decode_bfe(Builder& b) {
  Form(b).finish(4);
  const Type type = integer_type(b, 32);
  const Handler handler =
      ptx::is_signed(type)
          ? by_width(type, lanewise<extract<uint32_t, true>>, plain<extract<uint64_t, true>>)
          : by_width(type, lanewise<extract<uint32_t, false>>, plain<extract<uint64_t, false>>);
  b.emit(handler, {b.result(0, type)},
         {b.source(1, type), b.source(2, Type::kU32), b.source(3, Type::kU32)});
}

uint32_t pick_byte(uint32_t a, uint32_t b, uint32_t selector) {
  const uint32_t byte = ((selector & 4) != 0 ? b : a) >> (selector % 4 * 8) & 0xff;
  return (selector & 8) != 0 ? -(byte >> 7) & 0xff : byte;
}

uint32_t permute(uint32_t a, uint32_t b, uint32_t selectors) {
  return pick_byte(a, b, selectors) | pick_byte(a, b, selectors >> 4) << 8 |
         pick_byte(a, b, selectors >> 8) << 16 | pick_byte(a, b, selectors >> 12) << 24;
}

// A named mode is a table of four sets of selectors.
struct PermuteMode {
  uint64_t table;
};

uint32_t selectors_of(PermuteMode mode, uint32_t row) { return mode.table >> (row % 4 * 16); }

void decode_prmt(Builder& b) {
  static constexpr std::array<uint64_t, 6> kTables{0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                                   0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                                   0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  Form form(b);
  const auto mode = form.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  form.finish(4);
  const Type type = type_among(b, {Type::kB32});
  Term selectors = Term::source(b, 3, type);
  if (mode) selectors = selectors.then(plain<selectors_of>, {}, kTables[*mode]);
  Term::source(b, 1, type)
      .then(lanewise<permute>, {b.source(2, type), selectors.value()})
      .store(type);
}

}  // namespace

Handler logic_handler(Logic logic, Width width) {
  static constexpr std::array kHandlers{kByWidth<Logic::kAnd>, kByWidth<Logic::kOr>,
                                        kByWidth<Logic::kXor>};
  return kHandlers[static_cast<std::size_t>(logic)][static_cast<std::size_t>(width)];
}

Handler not_handler(Width width) {
  if (width == Width::kPredicate) return rowwise<invert_predicate>;
  return width == Width::k64 ? lanewise<invert<uint64_t>> : lanewise<invert<uint32_t>>;
}

void add_logic(InstructionSet& set) {
  set.add("and", decode_logic<Logic::kAnd>);
  set.add("or", decode_logic<Logic::kOr>);
  set.add("xor", decode_logic<Logic::kXor>);
  set.add("not", decode_not);
  set.add("cnot", decode_cnot);
  set.add("shl", decode_shl);
  set.add("shr", decode_shr);
  set.add("shf", decode_shf);
  set.add("bfe", decode_bfe);
  set.add("prmt", decode_prmt);
  add_bit_fields(set);
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(logic)
#endif
