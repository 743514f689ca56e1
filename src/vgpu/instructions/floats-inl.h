// One lane of floating-point arithmetic, written so that compilers vectorise it. Only operations
// that IEEE 754 defines exactly are used, so every vector target gives the same bits.
#if defined(KVET_VGPU_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KVET_VGPU_FLOATS_INL_H
#undef KVET_VGPU_FLOATS_INL_H
#else
#define KVET_VGPU_FLOATS_INL_H
#endif

#include <cmath>
#include <limits>

#include "vgpu/instructions/terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {

inline constexpr uint32_t kSign = 0x8000'0000;
inline constexpr uint32_t kExponent = 0x7f80'0000;
inline constexpr uint32_t kFloatNan = 0x7fff'ffff;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE uint32_t to_bits(float value) { return __builtin_bit_cast(uint32_t, value); }
HWY_INLINE uint64_t to_bits(double value) { return __builtin_bit_cast(uint64_t, value); }
HWY_INLINE float to_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
HWY_INLINE double to_float(uint64_t bits) { return __builtin_bit_cast(double, bits); }

HWY_INLINE float canonical(float value) { return std::isnan(value) ? to_float(kFloatNan) : value; }
HWY_INLINE double canonical(double value) {
  return std::isnan(value) ? to_float(kDoubleNan) : value;
}

HWY_INLINE float flush(float value) {
  const uint32_t bits = to_bits(value);
  return to_float(bits & ((bits & kExponent) == 0 ? kSign : ~uint32_t{0}));
}

// An operation as an instruction does it: with a canonical NaN, and with or without .ftz.
template <auto kFunction>
struct Finished;

template <class T, class... Sources, T (*kFunction)(Sources...)>
struct Finished<kFunction> {
  static T exact(Sources... sources) { return canonical(kFunction(sources...)); }
  static T flushing(Sources... sources) { return flush(exact(flush(sources)...)); }
};

template <auto kFunction>
inline constexpr Handler kExact = lanewise<Finished<kFunction>::exact>;
template <auto kFunction>
inline constexpr Handler kFlushing = lanewise<Finished<kFunction>::flushing>;

// How to do one float instruction. 16-bit types are worked on as fp32.
struct FloatOperation {
  std::size_t sources = 1;
  Handler fp32 = nullptr;
  Handler fp32_ftz = nullptr;
  Handler fp64 = nullptr;
  numeric::Rounding rounding = numeric::Rounding::kNearestEven;
  bool ftz = false;
  bool sat = false;
  bool relu = false;
  bool reads_nan_signs = false;
  uint64_t immediate = 0;
};

template <auto kFunction>
FloatOperation fp32_operation(std::size_t sources) {
  return {sources, kExact<kFunction>, kFlushing<kFunction>};
}

// float_arithmetic.cpp. With a second type, as in add.f32.f16, all sources but the last have it.
void emit_float(Builder& b, const FloatOperation& operation);

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
