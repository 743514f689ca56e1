// The common forms of cvt. arithmetic/conversion.cpp does all the others.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/convert.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include "vgpu/instructions/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

using numeric::Rounding;

template <class To, class From>
To cast(From a) {
  return static_cast<To>(a);
}

template <class To, class From>
To cast_float(From a) {
  return canonical(static_cast<To>(a));
}

template <unsigned kBits, class T>
T extend(uint32_t a) {
  return static_cast<T>(a << (32 - kBits)) >> (32 - kBits);
}

template <Rounding kRounding, class T>
T integral(T a) {
  if constexpr (kRounding == Rounding::kNearestEven) return std::nearbyint(a);
  if constexpr (kRounding == Rounding::kTowardZero) return std::trunc(a);
  return kRounding == Rounding::kDown ? std::floor(a) : std::ceil(a);
}

template <class T>
constexpr std::array<Handler, 4> kIntegral{
    kExact<integral<Rounding::kNearestEven, T>>, kExact<integral<Rounding::kTowardZero, T>>,
    kExact<integral<Rounding::kDown, T>>, kExact<integral<Rounding::kUp, T>>};

int32_t truncate_float(float a) {
  const auto inside = static_cast<int32_t>(std::abs(a) < 0x1p31F ? a : 0);
  return inside | (a >= 0x1p31F ? INT32_MAX : 0) | (a <= -0x1p31F ? INT32_MIN : 0);
}

int32_t truncate_double(double a) {
  const double above = a > INT32_MIN ? a : INT32_MIN;  // also for NaN, as the manual asks
  return static_cast<int32_t>(above < INT32_MAX ? above : INT32_MAX);
}

float saturate(float a) {
  const float positive = a > 0 ? a : 0;
  return positive < 1 ? positive : 1;
}

float rectify(float a) { return a <= 0 ? 0 : a; }
float flush_float(float a) { return flush(a); }

uint32_t flush_halves(uint32_t a) {
  return a & ((a & 0x7c00) == 0 ? 0xffff'8000 : ~0U) & ((a & 0x7c00'0000) == 0 ? 0x8000'ffff : ~0U);
}

// The gap between the exponent biases of fp32 and fp16, in fp32's exponent field.
constexpr uint32_t kRebias = (127 - 15) << 23;

template <unsigned kPart>
uint32_t from_fp16(uint32_t word) {
  const uint32_t half = word >> (16 * kPart);
  const auto magnitude = static_cast<int32_t>(half & 0x7fff);
  const uint32_t normal = (magnitude << 13) + (magnitude == 0x7c00 ? 2 * kRebias : kRebias);
  const uint32_t subnormal = to_bits(static_cast<float>(magnitude) * 0x1p-24F);
  const uint32_t number = (magnitude < 0x400 ? subnormal : normal) | (half << 16 & kSign);
  return magnitude > 0x7c00 ? kFloatNan : number;
}

uint32_t to_fp16(uint32_t bits) {
  const auto magnitude = static_cast<int32_t>(bits & ~kSign);
  // Floats near 0.5 lie as far apart as fp16's subnormals, so the addition does the rounding.
  const uint32_t subnormal = to_bits(to_float(bits & ~kSign) + 0.5F) - to_bits(0.5F);
  const uint32_t normal = (magnitude - kRebias + 0xfff + (bits >> 13 & 1)) >> 13;
  const uint32_t bounded = normal < 0x7c00 ? normal : 0x7c00;
  const uint32_t number = (magnitude < 0x3880'0000 ? subnormal : bounded) | (bits >> 16 & 0x8000);
  return magnitude > static_cast<int32_t>(kExponent) ? 0x7fff : number;
}

template <unsigned kPart>
uint32_t from_bf16(uint32_t word) {
  return kPart == 0 ? word << 16 : word & 0xffff'0000;
}

uint32_t to_bf16(uint32_t bits) {
  const uint32_t number = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return std::isnan(to_float(bits)) ? 0x7fff : number;
}

template <uint32_t (*kNarrow)(uint32_t)>
uint32_t to_pair(uint32_t low, uint32_t high) {
  return kNarrow(low) | kNarrow(high) << 16;
}

uint32_t high_word(uint64_t a) { return a >> 32; }
uint64_t join_words(uint32_t low, uint32_t high) { return low | uint64_t{high} << 32; }

Term between_integers(Builder& b, Type to, Type from) {
  if (ptx::bits_of(to) <= ptx::bits_of(from)) return Term::source(b, 1, to);
  const Term word = extended_source(b, 1, from);
  return width_of(to) == Width::k64 ? widened_integer(word, ptx::is_signed(from)) : word;
}

std::optional<Term> integer_to_float(Builder& b, const Conversion& how) {
  if (how.sat || how.rounding != Rounding::kNearestEven ||
      !is_one_of(how.to, {Type::kF32, Type::kF64})) {
    return std::nullopt;
  }
  const Handler handler =
      how.from == Type::kU64
          ? by_width(how.to, plain<cast<float, uint64_t>>, plain<cast<double, uint64_t>>)
      : how.from == Type::kS64
          ? by_width(how.to, plain<cast<float, int64_t>>, plain<cast<double, int64_t>>)
      : how.from == Type::kU32
          ? by_width(how.to, lanewise<cast<float, uint32_t>>, lanewise<cast<double, uint32_t>>)
          : by_width(how.to, lanewise<cast<float, int32_t>>, lanewise<cast<double, int32_t>>);
  return extended_source(b, 1, how.from).then(handler, width_of(how.to));
}

Term float_source(Builder& b, std::size_t index, const Conversion& how) {
  const Term source = Term::source(b, index, how.from);
  return how.ftz && how.from == Type::kF32 ? flushed(source, how.from) : unpacked(source, how.from);
}

Term made_integral(const Term& value, const Conversion& how) {
  const auto mode = static_cast<std::size_t>(how.rounding);
  return value.then(by_width(how.from, kIntegral<float>[mode], kIntegral<double>[mode]));
}

Term float_to_integer(Builder& b, const Conversion& how) {
  Term value = float_source(b, 1, how);
  if (how.rounding != Rounding::kTowardZero) value = made_integral(value, how);
  if (how.to == Type::kS32) {
    return value.then(by_width(how.from, lanewise<truncate_float>, lanewise<truncate_double>),
                      Width::k32);
  }
  if (how.from != Type::kF64) value = value.then(lanewise<cast_float<double, float>>, Width::k64);
  return truncated(value, how);
}

bool is_common_between_floats(const Conversion& how) {
  const auto is_common = [](Type type) {
    return is_one_of(type, {Type::kF16, Type::kBf16, Type::kF32, Type::kF64});
  };
  if (!is_common(how.from) || !is_common(how.to) || how.satfinite) return false;
  if (how.to_integral ? how.from != how.to : how.rounding != Rounding::kNearestEven) return false;
  // From fp64 through fp32 to 16 bits would round twice.
  if (how.from == Type::kF64 && ptx::bits_of(how.to) == 16) return false;
  return how.to != Type::kF64 || !(how.sat || how.relu);
}

Term float_to_float(Builder& b, std::size_t index, const Conversion& how) {
  Term value = float_source(b, index, how);
  if (how.to_integral) value = made_integral(value, how);
  if (width_of(how.from) != width_of(how.to)) {
    value = value.then(
        by_width(how.to, lanewise<cast_float<float, double>>, lanewise<cast_float<double, float>>),
        width_of(how.to));
  }
  if (how.ftz && how.from != Type::kF32) value = flushed(value, Type::kF32);
  return how.sat ? saturated(value) : how.relu ? rectified(value) : value;
}

std::optional<Term> convert_quickly(Builder& b, const Conversion& how) {
  if (!ptx::is_float(how.from)) {
    if (ptx::is_float(how.to)) return integer_to_float(b, how);
    return how.sat ? std::nullopt : std::optional(between_integers(b, how.to, how.from));
  }
  if (!ptx::is_float(how.to)) return float_to_integer(b, how);
  if (!is_common_between_floats(how)) return std::nullopt;
  if (!is_packed(b.type())) return packed(float_to_float(b, 1, how), how.to);
  return packed(float_to_float(b, 2, how), float_to_float(b, 1, how), b.type());
}

void decode_cvt(Builder& b) {
  if (b.has("pack")) return decode_cvt_pack(b);
  const Conversion how = read_conversion(b);
  const std::optional<Term> quick = convert_quickly(b, how);
  (quick ? *quick : convert_exactly(b, how)).store(b.type());
}

}  // namespace

Term extended_source(Builder& b, std::size_t index, Type type) {
  const Term source = Term::source(b, index, type);
  const bool is_signed = ptx::is_signed(type);
  switch (ptx::bits_of(type)) {
    case 8:
      return source.then(is_signed ? lanewise<extend<8, int32_t>> : lanewise<extend<8, uint32_t>>);
    case 16:
      return source.then(is_signed ? lanewise<extend<16, int32_t>>
                                   : lanewise<extend<16, uint32_t>>);
    default:
      return source;
  }
}

Term widened_integer(const Term& narrow, bool is_signed) {
  return narrow.then(
      is_signed ? lanewise<cast<int64_t, int32_t>> : lanewise<cast<uint64_t, uint32_t>>,
      Width::k64);
}

Term unpacked(const Term& value, Type type, unsigned part) {
  if (element_of(type) == Type::kF16) {
    return value.then(part == 0 ? lanewise<from_fp16<0>> : lanewise<from_fp16<1>>);
  }
  if (element_of(type) == Type::kBf16) {
    return value.then(part == 0 ? lanewise<from_bf16<0>> : lanewise<from_bf16<1>>);
  }
  if (type != Type::kF32x2) return value;
  return value.then(part == 0 ? plain<cast<uint32_t, uint64_t>> : plain<high_word>, Width::k32);
}

Term packed(const Term& value, Type type) {
  if (type == Type::kF16) return value.then(lanewise<to_fp16>);
  return type == Type::kBf16 ? value.then(lanewise<to_bf16>) : value;
}

Term packed(const Term& low, const Term& high, Type type) {
  const Handler handler = type == Type::kF16x2    ? lanewise<to_pair<to_fp16>>
                          : type == Type::kBf16x2 ? lanewise<to_pair<to_bf16>>
                                                  : plain<join_words>;
  return low.then(handler, width_of(type), {high.value()});
}

Term flushed(const Term& value, Type type) {
  return value.then(type == Type::kF32 ? lanewise<flush_float> : lanewise<flush_halves>);
}

Term saturated(const Term& fp32) { return fp32.then(lanewise<saturate>); }
Term rectified(const Term& fp32) { return fp32.then(lanewise<rectify>); }

void add_convert(InstructionSet& set) {
  set.add("cvt", decode_cvt);
  set.add("cvt", decode_small_pair, has_small_pair);
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(convert)
#endif
