#include "numeric/float_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace kvet::numeric {
namespace {

// Whether a directed mode moves an inexact value of this sign away from zero.
bool points_outward(Rounding rounding, bool negative) {
  return rounding == (negative ? Rounding::kDown : Rounding::kUp);
}

bool is_nearest(Rounding rounding) {
  return rounding == Rounding::kNearestEven || rounding == Rounding::kNearestAway;
}

// magnitude / 2^shift, for a magnitude above zero.
std::uint64_t shift_rounding(std::uint64_t magnitude, int shift, bool negative, Rounding rounding) {
  if (shift <= 0) return magnitude << -shift;
  if (shift > 64) return points_outward(rounding, negative) ? 1 : 0;
  const std::uint64_t kept = shift == 64 ? 0 : magnitude >> shift;
  const std::uint64_t dropped = magnitude << (64 - shift);
  constexpr std::uint64_t kHalf = std::uint64_t{1} << 63;
  switch (rounding) {
    case Rounding::kNearestEven:
      return kept + (dropped > kHalf - (kept & 1));
    case Rounding::kNearestAway:
      return kept + (dropped >= kHalf);
    default:
      return kept + (dropped != 0 && points_outward(rounding, negative));
  }
}

struct Scaled {
  std::uint64_t magnitude;
  int exponent;
};

Scaled split_finite(FloatFormat format, std::uint64_t bits) {
  const int field = static_cast<int>((bits & format.nan()) >> format.fraction_bits);
  const std::uint64_t fraction = bits & (format.smallest_normal() - 1);
  return {field == 0 ? fraction : fraction | format.smallest_normal(),
          std::max(field, 1) - format.bias() - format.fraction_bits};
}

}  // namespace

double decode(FloatFormat format, std::uint64_t bits) {
  if (format == kFp64) return std::bit_cast<double>(bits);
  if (format.is_nan(bits)) return std::numeric_limits<double>::quiet_NaN();
  double value = std::numeric_limits<double>::infinity();
  if ((bits & format.nan()) <= format.largest()) {
    const auto [magnitude, exponent] = split_finite(format, bits);
    const auto scale = std::bit_cast<double>((kFp64.bias() + exponent) * kFp64.smallest_normal());
    value = static_cast<double>(static_cast<std::int64_t>(magnitude)) * scale;
  }
  return (bits & format.sign()) != 0 ? -value : value;
}

std::uint64_t encode(FloatFormat format, double value, Rounding rounding) {
  if (std::isnan(value)) return format.nan();
  const bool negative = std::signbit(value);
  if (std::isinf(value)) return (negative ? format.sign() : 0) | format.infinity();
  const auto [magnitude, exponent] = split_finite(kFp64, std::bit_cast<std::uint64_t>(value));
  return encode_scaled(format, negative, magnitude, exponent, rounding);
}

std::uint64_t encode_scaled(FloatFormat format, bool negative, std::uint64_t magnitude,
                            int exponent, Rounding rounding) {
  const std::uint64_t sign = negative ? format.sign() : 0;
  if (magnitude == 0) return sign;
  const int leading = exponent + static_cast<int>(std::bit_width(magnitude)) - 1;
  const int field = std::max(leading + format.bias(), 1);
  if (field < (1 << format.exponent_bits)) {
    const int shift = field - format.bias() - format.fraction_bits - exponent;
    // The significand's leading one, and any carry out of it, add to the exponent field.
    const std::uint64_t bits = (field - 1) * format.smallest_normal() +
                               shift_rounding(magnitude, shift, negative, rounding);
    if (bits <= format.largest()) return sign | bits;
  }
  const bool to_infinity = is_nearest(rounding) || points_outward(rounding, negative);
  return sign | (to_infinity ? format.infinity() : format.largest());
}

double decode_power(std::uint32_t bits) {
  const int field = static_cast<int>(bits & 0xFF);
  return field == 0xFF ? std::numeric_limits<double>::quiet_NaN()
                       : std::ldexp(1, field - kFp32.bias());
}

std::uint32_t encode_power(double value, bool rounds_up) {
  if (!std::isfinite(value)) return 0xFF;
  if (value == 0) return 0;
  int exponent = 0;
  const bool is_exact = std::abs(std::frexp(value, &exponent)) == 0.5;
  return std::clamp(exponent - (rounds_up && !is_exact ? 0 : 1) + kFp32.bias(), 0, 0xFF);
}

double round_to_integer(double value, Rounding rounding) {
  if (value == 0 || !(std::abs(value) < 0x1p52)) return value;
  const auto [magnitude, exponent] = split_finite(kFp64, std::bit_cast<std::uint64_t>(value));
  const std::uint64_t whole = shift_rounding(magnitude, -exponent, value < 0, rounding);
  return std::copysign(static_cast<double>(static_cast<std::int64_t>(whole)), value);
}

}  // namespace kvet::numeric
