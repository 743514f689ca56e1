// div, rcp, sqrt, rsqrt, ex2, lg2, sin, cos and tanh. The hardware's tables are not published, so
// an approximate form gives a value within the manual's error bound, not the hardware's very bits.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/float_functions.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include "vgpu/instructions/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

// clang-format off
template <class T> T divide(T a, T b) { return a / b; }
template <class T> T reciprocal(T a) { return 1 / a; }
template <class T> T root(T a) { return std::sqrt(a); }
template <class T> T reciprocal_root(T a) { return 1 / std::sqrt(a); }
// clang-format on

// The hardware multiplies by a reciprocal, which underflows to zero for the largest divisors.
float divide_fast(float a, float b) { return a / (std::abs(b) > 0x1p126F ? b * kInfinity : b); }

// The fp64 forms with .ftz read and write only the high word.
template <double (*kFunction)(double)>
double on_high_word(double a) {
  constexpr uint64_t kHighWord = 0xffff'ffff'0000'0000;
  const double result = kFunction(to_float(numeric::kFp64.flushed(to_bits(a) & kHighWord)));
  const bool nan = std::isnan(a) || std::isnan(result);
  return to_float((nan ? numeric::kFp64.nan() : numeric::kFp64.flushed(to_bits(result))) &
                  kHighWord);
}

template <class T, class... Higher>
HWY_INLINE T polynomial(T x, double lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return static_cast<T>(lowest);
  } else {
    return static_cast<T>(lowest) + x * polynomial(x, higher...);
  }
}

// Adding this leaves the nearest integer in a float's low bits.
constexpr float kIntegerGrid = 0x1.8p23F;

// 2^x for x from -126 to 128, from Taylor's series about the nearest integer.
HWY_INLINE float normal_power_of_two(float x) {
  const float shifted = x + kIntegerGrid;
  const float fraction = polynomial(x - (shifted - kIntegerGrid), 1.0, 0.6931471805599453,
                                    0.2402265069591007, 0.05550410866482158, 0.009618129107628477,
                                    1.3333558146428443e-3, 1.5403530393381608e-4, 1.5252733804e-5);
  return to_float(to_bits(fraction) + (to_bits(shifted) << 23));
}

float power_of_two_ftz(float x) {
  const float power = normal_power_of_two(x < 128 ? x : 128);
  const float large_or_nan = std::isnan(x) ? to_float(kFloatNan) : power;
  return x < -126 ? 0 : large_or_nan;
}

// As on the hardware, a subnormal result is the square of a normal one.
float power_of_two(float x) {
  const bool tiny = x < -126;
  const float power = power_of_two_ftz(x * (tiny ? 0.5F : 1));
  return power * (tiny ? power : 1);
}

float logarithm(float x) {
  constexpr uint32_t kRootOfHalf = 0x3f35'04f3;
  const bool subnormal = x < 0x1p-126F;
  const uint32_t bits = to_bits(x * (subnormal ? 0x1p24F : 1));
  const int32_t exponent = static_cast<int32_t>(bits - kRootOfHalf) >> 23;
  const float near_one = to_float(bits - (static_cast<uint32_t>(exponent) << 23));
  const float s = (near_one - 1) / (near_one + 1);
  constexpr double kScale = 2.8853900817779268;  // 2 / ln 2, for the series of artanh
  const float result =
      s * polynomial(s * s, kScale, kScale / 3, kScale / 5, kScale / 7, kScale / 9) +
      (static_cast<float>(exponent) - (subnormal ? 24.0F : 0));
  const float if_positive = x < kInfinity ? result : x;
  const float otherwise = x == 0 ? -kInfinity : to_float(kFloatNan);
  return x > 0 ? if_positive : otherwise;
}

HWY_INLINE float sine_of_turns(double turns) {
  const double near = turns - std::nearbyint(turns);
  const double size = std::abs(near);
  const double x = std::copysign(size < 0.5 - size ? size : 0.5 - size, near) * 6.283185307179586;
  return static_cast<float>(x * polynomial(x * x, 1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040,
                                           1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800));
}

constexpr double kTurnsPerRadian = 0.15915494309189535;

float sine(float x) {
  return to_float(to_bits(sine_of_turns(std::abs(x) * kTurnsPerRadian)) ^ (to_bits(x) & kSign));
}

float cosine(float x) { return sine_of_turns(std::abs(x) * kTurnsPerRadian + 0.25); }

float hyperbolic_tangent(float x) {
  const float size = std::abs(x);
  const float bounded = size > 16 ? 16 : size;
  const float small =
      bounded * polynomial(bounded * bounded, 1.0, -1.0 / 3, 2.0 / 15, -17.0 / 315, 62.0 / 2835);
  const float large = 1 - 2 / (normal_power_of_two(bounded * 2.88539008F) + 1);
  return std::copysign(size >= 0.25F ? large : small, x);
}

// rcp, sqrt and div: IEEE's result, in the mode asked for or, if approximate, to nearest.
void emit_ieee(Builder& b, Form& form, FloatOperation operation, bool approximate) {
  const Type type =
      approximate ? type_among(b, {Type::kF32}) : type_among(b, {Type::kF32, Type::kF64});
  if (!approximate) {
    operation.rounding = static_cast<numeric::Rounding>(form.take_one({"rn", "rz", "rm", "rp"}));
  }
  operation.ftz = type == Type::kF32 && form.take("ftz");
  form.finish(operation.sources + 1);
  emit_float(b, operation);
}

template <auto kFp32, auto kFp64>
FloatOperation both_widths(std::size_t sources) {
  return {sources, kExact<kFp32>, kFlushing<kFp32>, kExact<kFp64>};
}

void decode_div(Builder& b) {
  Form form(b);
  if (form.take("approx")) return emit_ieee(b, form, fp32_operation<divide_fast>(2), true);
  emit_ieee(b, form, both_widths<divide<float>, divide<double>>(2), form.take("full"));
}

void decode_sqrt(Builder& b) {
  Form form(b);
  emit_ieee(b, form, both_widths<root<float>, root<double>>(1), form.take("approx"));
}

void decode_rcp(Builder& b) {
  Form form(b);
  const bool approximate = form.take("approx");
  if (approximate && b.type() == Type::kF64 && form.take("ftz")) {
    form.finish(2);
    return emit_uniformly(b, plain<on_high_word<reciprocal<double>>>, Type::kF64);
  }
  emit_ieee(b, form, both_widths<reciprocal<float>, reciprocal<double>>(1), approximate);
}

void emit_approximate(Builder& b, FloatOperation operation, std::initializer_list<Type> types) {
  Form form(b);
  type_among(b, types);
  form.take_one({"approx"});
  operation.ftz = operation.fp32_ftz != nullptr && form.take("ftz");
  form.finish(2);
  emit_float(b, operation);
}

void decode_rsqrt(Builder& b) {
  FloatOperation operation = both_widths<reciprocal_root<float>, reciprocal_root<double>>(1);
  if (b.has("ftz")) operation.fp64 = plain<on_high_word<reciprocal_root<double>>>;
  emit_approximate(b, operation, {Type::kF32, Type::kF64});
}

void decode_ex2(Builder& b) {
  emit_approximate(b, {1, kExact<power_of_two>, lanewise<power_of_two_ftz>},
                   {Type::kF32, Type::kF16, Type::kF16x2, Type::kBf16, Type::kBf16x2});
}

void decode_tanh(Builder& b) {
  emit_approximate(b, {1, kExact<hyperbolic_tangent>},
                   {Type::kF32, Type::kF16, Type::kF16x2, Type::kBf16, Type::kBf16x2});
}

template <auto kFunction>
void decode_fp32_function(Builder& b) {
  emit_approximate(b, fp32_operation<kFunction>(1), {Type::kF32});
}

}  // namespace

void add_float_functions(InstructionSet& set) {
  set.add("div", decode_div, has_float_type);
  set.add("rcp", decode_rcp);
  set.add("sqrt", decode_sqrt);
  set.add("rsqrt", decode_rsqrt);
  set.add("ex2", decode_ex2);
  set.add("tanh", decode_tanh);
  set.add("lg2", decode_fp32_function<logarithm>);
  set.add("sin", decode_fp32_function<sine>);
  set.add("cos", decode_fp32_function<cosine>);
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(float_functions)
#endif
