// bfi, bfind, bmsk, brev, clz, fns, lop3, popc and szext.
#include <algorithm>
#include <bit>

#include "vgpu/arithmetic/form.h"
#include "vgpu/arithmetic/plain.h"
#include "vgpu/arithmetic/rare_forms.h"

namespace kvet::vgpu {
namespace {

using ptx::Type;
using std::int32_t, std::uint32_t, std::uint64_t;

constexpr uint32_t kNotFound = ~uint32_t{0};

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);

template <class T>
T low_ones(uint32_t count) {
  return count >= kBits<T> ? ~T{0} : (T{1} << count) - 1;
}

template <class T>
uint32_t count_ones(T a) {
  return std::popcount(a);
}

template <class T>
uint32_t count_leading_zeros(T a) {
  return std::countl_zero(a);
}

void emit_count(Builder& b, Type type, Handler narrow, Handler wide, uint64_t immediate = 0) {
  b.emit(width_of(type) == Width::k64 ? wide : narrow, {b.result(0, Type::kU32)},
         {b.source(1, type)}, immediate);
}

void decode_popc(Builder& b) {
  Form(b).finish(2);
  emit_count(b, untyped_type(b, 32), plain<count_ones<uint32_t>>, plain<count_ones<uint64_t>>);
}

void decode_clz(Builder& b) {
  Form(b).finish(2);
  emit_count(b, untyped_type(b, 32), plain<count_leading_zeros<uint32_t>>,
             plain<count_leading_zeros<uint64_t>>);
}

struct Find {
  bool is_signed = false;
  bool shift_amount = false;
};

template <class T>
uint32_t find_leading(Find find, T a) {
  if (find.is_signed && a >> (kBits<T> - 1) != 0) a = ~a;
  if (a == 0) return kNotFound;
  return find.shift_amount ? std::countl_zero(a) : std::bit_width(a) - 1;
}

void decode_bfind(Builder& b) {
  Form form(b);
  const Type type = integer_type(b, 32);
  const Find find{ptx::is_signed(type), form.take("shiftamt")};
  form.finish(2);
  emit_count(b, type, plain<find_leading<uint32_t>>, plain<find_leading<uint64_t>>,
             immediate_of(find));
}

template <class T>
T reverse(T a) {
  T mask = ~T{0};
  for (uint32_t half = kBits<T> / 2; half > 0; half /= 2) {
    mask ^= mask << half;
    a = (a >> half & mask) | (a & mask) << half;
  }
  return a;
}

void decode_brev(Builder& b) {
  Form(b).finish(2);
  const Type type = untyped_type(b, 32);
  emit_uniformly(b, type == Type::kB64 ? plain<reverse<uint64_t>> : plain<reverse<uint32_t>>, type);
}

template <class T>
T insert(T field, T base, uint32_t position, uint32_t length) {
  position &= 0xff;
  if (position >= kBits<T>) return base;
  const T mask = low_ones<T>(length & 0xff) << position;
  return (base & ~mask) | (field << position & mask);
}

void decode_bfi(Builder& b) {
  Form(b).finish(5);
  const Type type = untyped_type(b, 32);
  b.emit(type == Type::kB64 ? plain<insert<uint64_t>> : plain<insert<uint32_t>>,
         {b.result(0, type)},
         {b.source(1, type), b.source(2, type), b.source(3, Type::kU32), b.source(4, Type::kU32)});
}

uint32_t find_nth(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : kNotFound;
  const int32_t step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if ((mask >> position & 1) == 0) continue;
    offset -= step;
    if (offset == 0) return position;
  }
  return kNotFound;
}

void decode_fns(Builder& b) {
  Form(b).finish(4);
  emit_uniformly(b, plain<find_nth>, type_among(b, {Type::kB32}));
}

struct Count {
  bool wraps = false;
  bool is_signed = false;

  uint32_t limit(uint32_t bits) const { return wraps ? bits % 32 : std::min(bits, 32U); }
};

uint32_t make_mask(Count count, uint32_t position, uint32_t length) {
  return low_ones<uint64_t>(count.limit(length)) << count.limit(position);
}

uint32_t extend(Count count, uint32_t a, uint32_t length) {
  const uint32_t mask = low_ones<uint32_t>(count.limit(length));
  const bool negative = count.is_signed && (a & (mask ^ mask >> 1)) != 0;
  return negative ? a | ~mask : a & mask;
}

void emit_counted(Builder& b, Handler handler, Type type) {
  Form form(b);
  const Count count{form.take_one({"clamp", "wrap"}) == 1, ptx::is_signed(type)};
  form.finish(3);
  emit_uniformly(b, handler, type, immediate_of(count));
}

void decode_bmsk(Builder& b) { emit_counted(b, plain<make_mask>, type_among(b, {Type::kB32})); }

void decode_szext(Builder& b) {
  emit_counted(b, plain<extend>, type_among(b, {Type::kU32, Type::kS32}));
}

uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  const auto choose = [](uint32_t bits, uint32_t one, uint32_t zero) {
    return (bits & one) | (~bits & zero);
  };
  const auto by_c = [&](unsigned row) {
    return choose(c, -(table >> (row + 1) & 1), -(table >> row & 1));
  };
  return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
}

// p = (d != 0) and q, or with an immediate of 1, p = (d != 0) or q.
const Op* combine_nonzero(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  LaneMask nonzero = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    nonzero |= LaneMask{operands.row<uint32_t>(1)[lane] != 0} << lane;
  }
  const LaneMask other = operands.predicate(2);
  operands.predicate(0) = operands.immediate() != 0 ? nonzero | other : nonzero & other;
  return run_next(op, registers, warp);
}

void decode_lop3(Builder& b) {
  Form form(b);
  const Type type = type_among(b, {Type::kB32});
  const std::optional<std::size_t> combination = form.take_any({"and", "or"});
  form.finish(combination ? 6 : 5);
  if (!combination) return emit_uniformly(b, plain<look_up>, type);
  const ptx::Operand& pair = b.operand(0);
  if (pair.kind != ptx::Operand::Kind::kPair) throw Unsupported("no predicate result");
  const Value bits =
      b.compute(plain<look_up>, Width::k32,
                {b.source(1, type), b.source(2, type), b.source(3, type), b.source(4, type)});
  const Value other = b.source(5, Type::kPred);
  b.emit(combine_nonzero, {b.result(pair.elements[1], Type::kPred)}, {bits, other}, *combination);
  b.copy(b.result(pair.elements[0], type), bits);
}

}  // namespace

void add_bit_fields(InstructionSet& set) {
  set.add("bfi", decode_bfi);
  set.add("bfind", decode_bfind);
  set.add("bmsk", decode_bmsk);
  set.add("brev", decode_brev);
  set.add("clz", decode_clz);
  set.add("fns", decode_fns);
  set.add("lop3", decode_lop3);
  set.add("popc", decode_popc);
  set.add("szext", decode_szext);
}

}  // namespace kvet::vgpu
