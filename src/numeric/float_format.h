#pragma once

#include <cstdint>

// Binary floating-point formats, and exact conversions between them. Everything here is integer
// arithmetic, so the host's rounding mode has no effect.
namespace kvet::numeric {

enum class Rounding : std::uint8_t { kNearestEven, kTowardZero, kDown, kUp, kNearestAway };

struct FloatFormat {
  int exponent_bits = 0;
  int fraction_bits = 0;
  bool has_infinity = true;  // if not, only the pattern of all ones is not finite: it is NaN
  bool has_nan = true;       // if not, that pattern is the largest number, and stands for both

  constexpr int bits() const { return 1 + exponent_bits + fraction_bits; }
  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr std::uint64_t sign() const { return std::uint64_t{1} << (bits() - 1); }
  constexpr std::uint64_t smallest_normal() const { return std::uint64_t{1} << fraction_bits; }
  constexpr std::uint64_t one() const { return bias() * smallest_normal(); }
  constexpr std::uint64_t nan() const { return sign() - 1; }  // PTX's canonical NaN
  // What overflow gives: NaN in a format that has no infinity.
  constexpr std::uint64_t infinity() const {
    return has_infinity ? sign() - smallest_normal() : nan();
  }
  constexpr std::uint64_t largest() const { return has_nan ? infinity() - 1 : nan(); }
  constexpr bool is_nan(std::uint64_t value) const {
    return (value & nan()) > (has_infinity ? infinity() : largest());
  }
  // A subnormal becomes the zero of its sign.
  constexpr std::uint64_t flushed(std::uint64_t value) const {
    return (value & nan()) < smallest_normal() ? value & sign() : value;
  }
  constexpr bool operator==(const FloatFormat&) const = default;
};

inline constexpr FloatFormat kFp64{11, 52};
inline constexpr FloatFormat kFp32{8, 23};
inline constexpr FloatFormat kTf32{8, 10};  // a register holds it in the high 19 of 32 bits
inline constexpr FloatFormat kFp16{5, 10};
inline constexpr FloatFormat kBf16{8, 7};
inline constexpr FloatFormat kE5m2{5, 2};
inline constexpr FloatFormat kE4m3{4, 3, false};
inline constexpr FloatFormat kE3m2{3, 2, false, false};
inline constexpr FloatFormat kE2m3{2, 3, false, false};
inline constexpr FloatFormat kE2m1{2, 1, false, false};

// The exact value of the low format.bits() of `bits`.
double decode(FloatFormat format, std::uint64_t bits);

// `value`, rounded once. Any NaN gives format.nan().
std::uint64_t encode(FloatFormat format, double value, Rounding rounding = Rounding::kNearestEven);

// magnitude * 2^exponent, rounded once.
std::uint64_t encode_scaled(FloatFormat format, bool negative, std::uint64_t magnitude,
                            int exponent, Rounding rounding);

// ue8m0, the low 8 bits: a power of two or NaN, with no sign and no zero. What is too large gives
// NaN.
double decode_power(std::uint32_t bits);
std::uint32_t encode_power(double value, bool rounds_up);

// The integer that `rounding` picks, with the sign of `value`.
double round_to_integer(double value, Rounding rounding);

}  // namespace kvet::numeric
