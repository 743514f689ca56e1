// Integer add, sub, mul, mad, div, rem, abs, neg, min and max.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/integer.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include "vgpu/instructions/terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

// clang-format off
template <class T> T add(T a, T b) { return a + b; }
template <class T> T subtract(T a, T b) { return a - b; }
template <class T> T multiply(T a, T b) { return a * b; }
template <class T> T multiply_add(T a, T b, T c) { return a * b + c; }
template <class T> T negate(T a) { return -a; }
template <class T> T minimum(T a, T b) { return a < b ? a : b; }
template <class T> T maximum(T a, T b) { return a > b ? a : b; }
// clang-format on

template <class T>
T absolute(T a) {
  return static_cast<std::make_signed_t<T>>(a) < 0 ? -a : a;
}

template <class T, class Wide>
T multiply_high(T a, T b) {
  return static_cast<Wide>(a) * b >> (8 * sizeof(T));
}

uint32_t multiply_high_16(uint32_t a, uint32_t b) { return a * b >> 16; }

template <class Half, class D, class V>
HWY_INLINE V multiply_halves(D d, V a, V b) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::Set(d, hn::GetLane(a) * hn::GetLane(b));
  } else {
    const hn::Repartition<Half, D> halves;
    return hn::MulEven(hn::BitCast(halves, a), hn::BitCast(halves, b));
  }
}

// Compilers shuffle a great deal when they vectorise this themselves.
template <class T, bool kAdds>
void multiply_wide(Operands operands) {
  using Wide = hwy::MakeWide<T>;
  const Tag<Wide> d;
  const hn::Rebind<T, Tag<Wide>> half;
  const T* const a = operands.row<T>(1);
  const T* const b = operands.row<T>(2);
  const Wide* const addend = operands.row<Wide>(3);
  Wide* const result = operands.row<Wide>(0);
  KVET_UNROLL
  for (unsigned lane = 0; lane < kWarpSize; lane += kStep<Wide>) {
    auto product = multiply_halves<T>(d, hn::PromoteTo(d, hn::Load(half, a + lane)),
                                      hn::PromoteTo(d, hn::Load(half, b + lane)));
    if constexpr (kAdds) product = hn::Add(product, hn::Load(d, addend + lane));
    hn::Store(product, d, result + lane);
  }
}

// No vector unit divides integers. A double's quotient truncates to the exact one for operands
// below 2^52; adding this constant then leaves it in the low bits.
constexpr double kIntegerGrid = 0x1p52;

template <class T>
double exactly(T value) {
  if constexpr (std::is_same_v<T, int32_t>) {
    return value;
  } else {
    return __builtin_bit_cast(double,
                              uint64_t{value} | __builtin_bit_cast(uint64_t, kIntegerGrid)) -
           kIntegerGrid;
  }
}

// The manual leaves division by zero unspecified; here it gives all ones.
template <class T, bool kRemainder>
std::make_unsigned_t<T> divide_small(T a, T b) {
  using Unsigned = std::make_unsigned_t<T>;
  constexpr double kOffset = std::is_signed_v<T> ? 1.5 * kIntegerGrid : kIntegerGrid;
  const double shifted = __builtin_trunc(exactly(a) / exactly(b)) + kOffset;
  const Unsigned quotient = __builtin_bit_cast(uint64_t, shifted) & ((uint64_t{1} << 52) - 1);
  const Unsigned result = kRemainder ? Unsigned(a) - quotient * Unsigned(b) : quotient;
  return result | (b == 0 ? ~Unsigned{0} : 0);
}

template <class T, bool kRemainder>
uint64_t divide_large(T a, T b) {
  if (b == 0) return ~uint64_t{0};
  if (std::is_signed_v<T> && b == T(-1)) return kRemainder ? 0 : -static_cast<uint64_t>(a);
  return kRemainder ? a % b : a / b;
}

template <class T, bool kRemainder>
const Op* divide_64(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  uint64_t seen = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    seen |= operands.row<uint64_t>(1)[lane] | operands.row<uint64_t>(2)[lane];
  }
  return seen >> 52 == 0 ? lanewise<divide_small<uint64_t, kRemainder>>(op, registers, warp)
                         : plain<divide_large<T, kRemainder>>(op, registers, warp);
}

// For operations that depend on the sign. 16-bit sources are extended, and then treated as 32-bit.
struct BySign {
  Handler u32, s32, u64, s64;

  Term apply(Builder& b, Type type) const {
    const Handler handler =
        ptx::is_signed(type) ? by_width(type, s32, s64) : by_width(type, u32, u64);
    return extended_source(b, 1, type).then(handler, {extended_source(b, 2, type).value()});
  }
};

void emit_by_sign(Builder& b, const BySign& handlers) {
  Form(b).finish(3);
  handlers.apply(b, integer_type(b)).store(b.type());
}

void emit_by_width(Builder& b, std::size_t operands, Handler narrow, Handler wide) {
  Form(b).finish(operands);
  emit_uniformly(b, by_width(integer_type(b), narrow, wide), b.type());
}

void decode_add(Builder& b) {
  emit_by_width(b, 3, lanewise<add<uint32_t>>, lanewise<add<uint64_t>>);
}

void decode_sub(Builder& b) {
  emit_by_width(b, 3, lanewise<subtract<uint32_t>>, lanewise<subtract<uint64_t>>);
}

void decode_neg(Builder& b) {
  emit_by_width(b, 2, lanewise<negate<uint32_t>>, lanewise<negate<uint64_t>>);
}

void decode_abs(Builder& b) {
  Form(b).finish(2);
  const Type type = type_among(b, {Type::kS16, Type::kS32, Type::kS64});
  extended_source(b, 1, type)
      .then(by_width(type, lanewise<absolute<uint32_t>>, lanewise<absolute<uint64_t>>))
      .store(type);
}

void decode_min(Builder& b) {
  emit_by_sign(b, {lanewise<minimum<uint32_t>>, lanewise<minimum<int32_t>>,
                   lanewise<minimum<uint64_t>>, lanewise<minimum<int64_t>>});
}

void decode_max(Builder& b) {
  emit_by_sign(b, {lanewise<maximum<uint32_t>>, lanewise<maximum<int32_t>>,
                   lanewise<maximum<uint64_t>>, lanewise<maximum<int64_t>>});
}

template <bool kRemainder>
void decode_division(Builder& b) {
  emit_by_sign(
      b, {lanewise<divide_small<uint32_t, kRemainder>>, lanewise<divide_small<int32_t, kRemainder>>,
          divide_64<uint64_t, kRemainder>, divide_64<int64_t, kRemainder>});
}

void emit_high_product(Builder& b, Type type, bool adds) {
  static constexpr BySign kHalfWords{lanewise<multiply_high_16>, lanewise<multiply_high_16>};
  static constexpr BySign kWords{
      lanewise<multiply_high<uint32_t, uint64_t>>, lanewise<multiply_high<int32_t, int64_t>>,
      plain<multiply_high<uint64_t, __uint128_t>>, plain<multiply_high<int64_t, __int128_t>>};
  Term term = (ptx::bits_of(type) == 16 ? kHalfWords : kWords).apply(b, type);
  if (adds) {
    term = term.then(by_width(type, lanewise<add<uint32_t>>, lanewise<add<uint64_t>>),
                     {b.source(3, type)});
  }
  term.store(type);
}

template <bool kAdds>
void emit_wide_product(Builder& b) {
  const Type type = type_among(b, {Type::kU16, Type::kS16, Type::kU32, Type::kS32});
  const Type wide = ptx::bits_of(type) == 16 ? Type::kB32 : Type::kB64;
  const Handler short_product =
      kAdds ? lanewise<multiply_add<uint32_t>> : lanewise<multiply<uint32_t>>;
  const Handler handler = wide == Type::kB32   ? short_product
                          : type == Type::kS32 ? rowwise<multiply_wide<int32_t, kAdds>>
                                               : rowwise<multiply_wide<uint32_t, kAdds>>;
  const std::array sources{extended_source(b, 1, type).value(), extended_source(b, 2, type).value(),
                           kAdds ? b.source(3, wide) : Value{}};
  Term(b, handler, width_of(wide), std::span(sources).first(kAdds ? 3 : 2)).store(wide);
}

template <bool kAdds>
void decode_product(Builder& b) {
  Form form(b);
  const std::size_t half = form.take_one({"lo", "hi", "wide"});
  form.finish(kAdds ? 4 : 3);
  const Type type = integer_type(b);
  if (half == 1) return emit_high_product(b, type, kAdds);
  if (half == 2) return emit_wide_product<kAdds>(b);
  emit_uniformly(
      b,
      kAdds ? by_width(type, lanewise<multiply_add<uint32_t>>, lanewise<multiply_add<uint64_t>>)
            : by_width(type, lanewise<multiply<uint32_t>>, lanewise<multiply<uint64_t>>),
      type);
}

bool is_common_form(const ptx::Instruction& instruction) {
  return has_no_float_type(instruction) && !is_rare_integer_form(instruction);
}

}  // namespace

void add_integer(InstructionSet& set) {
  set.add("add", decode_add, is_common_form);
  set.add("sub", decode_sub, is_common_form);
  set.add("mul", decode_product<false>, has_no_float_type);
  set.add("mad", decode_product<true>, is_common_form);
  set.add("div", decode_division<false>, has_no_float_type);
  set.add("rem", decode_division<true>);
  set.add("abs", decode_abs, has_no_float_type);
  set.add("neg", decode_neg, has_no_float_type);
  set.add("min", decode_min, is_common_form);
  set.add("max", decode_max, is_common_form);
  add_rare_integer_forms(set);
  add_video_forms(set);
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(integer)
#endif
