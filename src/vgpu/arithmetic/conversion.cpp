// cvt, one lane at a time. instructions/convert.cpp vectorises the common forms.
#include <algorithm>
#include <cmath>

#include "vgpu/arithmetic/form.h"
#include "vgpu/arithmetic/plain.h"
#include "vgpu/arithmetic/rare_forms.h"

namespace kvet::vgpu {
namespace {

using numeric::FloatFormat;
using numeric::Rounding;
using ptx::Type;
using std::uint32_t, std::uint64_t;
using Integer = __int128_t;  // holds any signed or unsigned value

FloatFormat format_of(Type type) {
  switch (type) {
    case Type::kF16:
      return numeric::kFp16;
    case Type::kBf16:
      return numeric::kBf16;
    case Type::kTf32:
      return numeric::kTf32;
    case Type::kE4m3:
      return numeric::kE4m3;
    case Type::kE5m2:
      return numeric::kE5m2;
    case Type::kF64:
      return numeric::kFp64;
    default:
      return numeric::kFp32;
  }
}

Integer read_integer(Type type, uint64_t bits) {
  const unsigned unused = 64 - ptx::bits_of(type);
  if (ptx::is_signed(type)) return static_cast<std::int64_t>(bits << unused) >> unused;
  return bits << unused >> unused;
}

Integer clamp_to(unsigned bits, bool is_signed, Integer value) {
  const Integer limit = Integer{1} << (is_signed ? bits - 1 : bits);
  return std::clamp(value, is_signed ? -limit : 0, limit - 1);
}

struct Range {
  std::uint8_t bits = 32;
  bool is_signed = false;
  bool nan_is_zero = false;  // otherwise it sets the top bit alone
};

template <class Result>
Result truncate(Range range, double value) {
  const uint64_t top = uint64_t{1} << (range.bits - 1);
  if (std::isnan(value)) return range.nan_is_zero ? 0 : top;
  const auto half = static_cast<double>(top);
  if (range.is_signed) {
    return value >= half ? top - 1 : static_cast<std::int64_t>(std::max(value, -half));
  }
  return value >= 2 * half ? 2 * top - 1 : static_cast<uint64_t>(std::max(value, 0.0));
}

uint64_t float_to_float(const Conversion& how, double value) {
  if (how.sat) value = value > 0 ? std::min(value, 1.0) : 0;
  if (how.relu && value <= 0) value = 0;
  const FloatFormat format = format_of(how.to);
  if (how.satfinite) {
    const double largest = numeric::decode(format, format.largest());
    value = std::clamp(value, -largest, largest);
  }
  if (how.to == Type::kF64 && std::isnan(value)) return kDoubleNan;
  const uint64_t bits = numeric::encode(format, value, how.rounding);
  if (how.to == Type::kTf32) return bits << (32 - format.bits());
  return how.ftz && how.to == Type::kF32 ? format.flushed(bits) : bits;
}

uint64_t convert(const Conversion& how, uint64_t bits) {
  if (ptx::is_float(how.from)) {
    if (how.ftz && how.from == Type::kF32) bits = numeric::kFp32.flushed(bits);
    double value = numeric::decode(format_of(how.from), bits);
    if (how.to_integral) value = numeric::round_to_integer(value, how.rounding);
    return float_to_float(how, value);
  }
  Integer value = read_integer(how.from, bits);
  if (!ptx::is_float(how.to)) {
    return how.sat ? clamp_to(ptx::bits_of(how.to), ptx::is_signed(how.to), value) : value;
  }
  if (how.sat) value = std::clamp<Integer>(value, 0, 1);
  return numeric::encode_scaled(format_of(how.to), value < 0, value < 0 ? -value : value, 0,
                                how.rounding);
}

template <class Result, class Source>
Result convert_one(Conversion how, Source a) {
  return convert(how, a);
}

uint32_t convert_two(Conversion how, uint32_t high, uint32_t low) {
  return convert(how, high) << ptx::bits_of(how.to) | convert(how, low);
}

uint32_t convert_packed(Conversion how, uint32_t a) {
  return convert_two(how, a >> ptx::bits_of(how.from), a);
}

bool is_scalar(Type type) {
  return is_one_of(type, {Type::kF16, Type::kBf16, Type::kF32, Type::kF64}) ||
         ((ptx::is_signed(type) || ptx::is_unsigned(type)) && !is_packed(type));
}

bool is_fp8_pair(Type type) { return type == Type::kE4m3x2 || type == Type::kE5m2x2; }
bool is_half_pair(Type type) { return type == Type::kF16x2 || type == Type::kBf16x2; }

bool exists(Type to, Type from) {
  if (is_fp8_pair(to)) return from == Type::kF32 || is_half_pair(from);
  if (is_half_pair(to)) return from == Type::kF32 || is_fp8_pair(from);
  return to == Type::kTf32 ? from == Type::kF32 : is_scalar(to) && is_scalar(from);
}

struct Packing {
  std::uint8_t bits = 16;
  bool is_signed = false;
};

uint32_t pack_saturated(Packing packing, std::int32_t a, std::int32_t b, uint32_t rest) {
  uint64_t packed = rest;
  for (const std::int32_t value : {a, b}) {
    const uint64_t field = clamp_to(packing.bits, packing.is_signed, value);
    packed = packed << packing.bits | (field & ((uint64_t{1} << packing.bits) - 1));
  }
  return packed;
}

}  // namespace

Conversion read_conversion(Builder& b) {
  Form form(b);
  Conversion how{.from = element_of(b.type(1)), .to = element_of(b.type(0))};
  const bool from_float = ptx::is_float(how.from);
  const bool to_float = ptx::is_float(how.to);
  std::optional<Rounding> rounding = from_float ? form.take_integer_rounding() : std::nullopt;
  how.to_integral = rounding.has_value();
  if (!rounding && to_float) rounding = form.take_rounding();
  if (!rounding && how.to == Type::kTf32 && form.take("rna")) rounding = Rounding::kNearestAway;
  how.rounding = rounding.value_or(Rounding::kNearestEven);
  how.ftz = (how.from == Type::kF32 || how.to == Type::kF32) && form.take("ftz");
  how.sat = form.take("sat");
  how.relu = from_float && to_float && form.take("relu");
  how.satfinite = from_float && to_float && form.take("satfinite");
  form.finish(is_packed(b.type(0)) && !is_packed(b.type(1)) ? 3 : 2, 2);
  if (!exists(b.type(0), b.type(1))) throw Unsupported("this pair of types");
  if (from_float && !to_float && !how.to_integral) throw Unsupported("no modifier such as .rzi");
  return how;
}

Term convert_exactly(Builder& b, const Conversion& how) {
  const Value a = b.source(1, b.type(1));
  const uint64_t immediate = immediate_of(how);
  if (is_packed(b.type(1))) return {b, plain<convert_packed>, Width::k32, {a}, immediate};
  if (is_packed(b.type(0))) {
    return {b, plain<convert_two>, Width::k32, {a, b.source(2, b.type(1))}, immediate};
  }
  static constexpr Handler kByWidth[2][2] = {
      {plain<convert_one<uint32_t, uint32_t>>, plain<convert_one<uint32_t, uint64_t>>},
      {plain<convert_one<uint64_t, uint32_t>>, plain<convert_one<uint64_t, uint64_t>>}};
  const Handler handler =
      kByWidth[width_of(how.to) == Width::k64][width_of(how.from) == Width::k64];
  return {b, handler, width_of(how.to), {a}, immediate};
}

Term truncated(const Term& fp64, const Conversion& how) {
  const Range range{static_cast<std::uint8_t>(ptx::bits_of(how.to)), ptx::is_signed(how.to),
                    how.from != Type::kF64 && ptx::bits_of(how.to) != 64};
  const Width width = width_of(how.to);
  return fp64.then(width == Width::k64 ? plain<truncate<uint64_t>> : plain<truncate<uint32_t>>,
                   width, {}, immediate_of(range));
}

void decode_cvt_pack(Builder& b) {
  Form form(b);
  form.take("pack");
  form.take_one({"sat"});
  Packing packing;
  // Fields of 2 and 4 bits are not types that a register can have, so they come as modifiers.
  const std::optional<std::size_t> small = form.take_any({"u2", "s2", "u4", "s4"});
  if (small) {
    packing = {static_cast<std::uint8_t>(*small < 2 ? 2 : 4), *small % 2 == 1};
  } else {
    const Type type = type_among(b, {Type::kU8, Type::kS8, Type::kU16, Type::kS16});
    packing = {static_cast<std::uint8_t>(ptx::bits_of(type)), ptx::is_signed(type)};
  }
  const bool has_rest = packing.bits < 16;
  form.finish(has_rest ? 4 : 3, has_rest && !small ? 3 : 2);
  const Type type = type_among(b, {Type::kS32}, small ? 0 : 1);
  const Value rest = has_rest ? b.source(3, Type::kB32) : b.constant(0, Width::k32);
  b.emit(plain<pack_saturated>, {b.result(0, Type::kU32)},
         {b.source(1, type), b.source(2, type), rest}, immediate_of(packing));
}

}  // namespace kvet::vgpu
