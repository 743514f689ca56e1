#include <cmath>

#include "instructions/reference.h"

namespace kvet::vgpu {
namespace {

// The manual's error bounds.
struct Approximation {
  std::string name;
  Scalar type;
  double (*function)(double);
  double relative;
  double absolute = 0;
  double range = INFINITY;  // beyond which the manual promises nothing
};

double reciprocal_root(double x) { return 1 / std::sqrt(x); }

const Approximation kApproximations[] = {
    {"rcp.approx", "f32", [](double x) { return 1 / x; }, 0x1p-23},
    {"sqrt.approx", "f32", std::sqrt, 0x1p-23},
    {"rsqrt.approx", "f32", reciprocal_root, std::exp2(-22.9)},
    {"rsqrt.approx", "f64", reciprocal_root, 0x1p-51},
    {"ex2.approx", "f32", std::exp2, 0x1p-22},
    {"lg2.approx", "f32", std::log2, 0x1p-22, 0x1p-22},
    {"sin.approx", "f32", std::sin, 0, std::exp2(-20.5), 315},
    {"cos.approx", "f32", std::cos, 0, std::exp2(-20.5), 315},
    {"tanh.approx", "f32", std::tanh, 0x1p-11},
    {"ex2.approx", "f16", std::exp2, std::exp2(-9.9)},
    {"ex2.approx.ftz", "bf16", std::exp2, 0x1p-7},
    {"tanh.approx", "f16", std::tanh, 0, std::exp2(-10.987)},
    {"tanh.approx", "bf16", std::tanh, 0, 0x1p-8}};

Column inputs_for(const Scalar& t) {
  Column inputs = t.all_or_samples();
  for (int i = -1240; i <= 1040; ++i) inputs.push_back(t.nearest(i / 8.0));
  return inputs;
}

bool is_close(const Approximation& approximation, bool ftz, Bits input, Bits result) {
  const Scalar& t = approximation.type;
  const auto x = static_cast<double>(t.real(ftz ? t.flush(input) : input));
  if (std::isfinite(x) && std::abs(x) > approximation.range) return true;
  const double truth = approximation.function(x);
  const Bits nearest = ftz ? t.flush(t.nearest(truth)) : t.nearest(truth);
  if (result == nearest) return true;
  // The manual's tables fix the results for zeros, infinities and NaNs.
  if (x == 0 || !std::isfinite(x) || (ftz && result != t.flush(result))) return false;
  const long double allowed = std::max<long double>(
      {approximation.relative * std::abs(truth), approximation.absolute, t.real(1)});
  return std::isfinite(truth) && std::abs(t.real(result) - truth) <= allowed;
}

TEST_P(Semantics, ApproximationsKeepTheManualsBoundsAndAgreeAcrossTargets) {
  const Settings own = device.settings();
  Settings portable = own;
  portable.target = VectorTarget::kPortable;
  for (const Approximation& approximation : kApproximations) {
    const Scalar& t = approximation.type;
    const Column inputs = inputs_for(t);
    for (const std::string option : {"", ".ftz"}) {
      if (!option.empty() && (t.bits != 32 || approximation.name == "tanh.approx")) continue;
      const std::string body = spell(approximation.name + option + "." + t.name, {t, t});
      const bool ftz = body.find("ftz") != std::string::npos;
      const Column results = results_of(body, {inputs});
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        ASSERT_TRUE(is_close(approximation, ftz, inputs[i], results[i]))
            << body << " on " << t.real(inputs[i]) << " gave " << t.real(results[i]);
      }
      device.configure(portable);
      EXPECT_TRUE(results_of(body, {inputs}) == results) << body;
      device.configure(own);
    }
  }
}

TEST_P(Semantics, ApproximateCornerCases) {
  const Scalar t = "f32";
  Column exponents;
  for (int i = -149; i <= 128; ++i) exponents.push_back(t.nearest(i));
  check("ex2.approx.f32 %r0, %r1;", {exponents},
        [&](const Row& r) { return t.nearest(std::exp2(t.real(r.a))); });
  exponents.pop_back();
  check("ex2.approx.f32 %r5, %r1; lg2.approx.f32 %r0, %r5;", {exponents},
        [](const Row& r) { return r.a; });
  check("div.full.f32 %r0, %r1, %r2;", {t.nearest(0x1p127), t.nearest(0x1p127)}, t.nearest(1));
  check("div.approx.f32 %r0, %r1, %r2;", {t.nearest(6), t.nearest(-4)}, t.nearest(-1.5));
  check("div.approx.f32 %r0, %r1, %r2;", {t.nearest(0x1p127), t.nearest(-0x1p127)}, 0x80000000);
  check("div.approx.ftz.f32 %r0, %r1, %r2;", {0x7f800000, t.nearest(0x1p127)}, 0x7fffffff);
  check("tanh.approx.f32 %r0, %r1;", Column{0x80000003}, 0x80000003);
  check("rcp.approx.ftz.f64 %d0, %d1;", Column{0x40080000'ffffffff}, 0x3fd55555'00000000);
  check("rcp.approx.ftz.f64 %d0, %d1;", Column{0x80000001'00000000}, 0xfff00000'00000000);
  check("rsqrt.approx.ftz.f64 %d0, %d1;", Column{0x40100000'00000001}, 0x3fe00000'00000000);
  check("rsqrt.approx.ftz.f64 %d0, %d1;", Column{0xbff00000'00000000}, 0x7fffffff'00000000);
}

}  // namespace
}  // namespace kvet::vgpu
