#include <fmt/format.h>

#include <cfenv>
#include <cmath>

#include "instructions/reference.h"

namespace kvet::vgpu {
namespace {

const std::vector<Scalar> kIntegerTypes{"u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"};
const std::vector<Scalar> kFloats{"f16", "bf16", "f32", "f64"};

std::string cvt(const std::string& modifiers, const Scalar& to, const Scalar& from) {
  return spell("cvt" + modifiers + "." + to.name + "." + from.name, {to, from});
}

// Also the floats about each power of two, where integer types end.
Column floats_of(const Scalar& t) {
  Column values = t.all_or_samples();
  for (int exponent = -1; exponent <= 64; ++exponent) {
    for (const int sign : {1, -1}) {
      const Bits power = t.nearest(std::ldexp(sign, exponent));
      values.insert(values.end(), {power - 1, power, power + 1});
    }
  }
  return values;
}

// The ties of a 16-bit type, and their neighbours in a wider one.
Column ties_of(const Scalar& narrow, const Scalar& wide) {
  Column values = wide.all_or_samples();
  for (const Bits bits : narrow.all_or_samples()) {
    const Bits tie = wide.nearest((narrow.real(bits) + narrow.real(bits + 1)) / 2);
    values.insert(values.end(), {tie - 1, tie, wide.cut(tie + 1)});
  }
  values.push_back(wide.nearest(65520));
  return values;
}

TEST_P(Semantics, ConversionsBetweenIntegers) {
  for (const Scalar& from : kIntegerTypes) {
    const Table inputs{from.all_or_samples()};
    for (const Scalar& to : kIntegerTypes) {
      check(cvt("", to, from), inputs, [&](const Row& r) { return to.integer(from.integer(r.a)); });
      check(cvt(".sat", to, from), inputs,
            [&](const Row& r) { return to.clamp(from.integer(r.a)); });
    }
  }
  check("cvt.s32.s8 %r0, %r1;", Column{0x1280}, 0xffffff80);
  check("cvt.s64.s32 %d0, %d1;", Column{0x1'80000000}, 0xffffffff'80000000);
  check("cvt.s16.u32 %d0, %r1;", Column{0x18000}, 0xffffffff'ffff8000);
  check("cvt.u16.s8 %r0, %r1;", Column{0x80}, 0xff80);
  check("cvt.pack.sat.s16.s32 %r0, %r1, %r2;", {70000, 0xfffffffe}, 0x7ffffffe);
  check("cvt.pack.sat.u8.s32.b32 %r0, %r1, %r2, %r3;", {300, 0xfffffffe, 0x1234abcd}, 0xabcdff00);
  check("cvt.pack.sat.s4.s32.b32 %r0, %r1, %r2, %r3;", {9, 0xffffff00, 0x1234abcd}, 0x34abcd78);
}

TEST_P(Semantics, ConversionsFromIntegersToFloats) {
  for (const Scalar& from : kIntegerTypes) {
    const Table inputs{from.all_or_samples()};
    for (const Scalar& to : kFloats) {
      for (const Mode& mode : kModes) {
        check(cvt("." + mode.name, to, from), inputs, [&](const Row& r) {
          return to.rounded(static_cast<long double>(from.integer(r.a)), mode.host);
        });
      }
    }
  }
}

TEST_P(Semantics, ConversionsFromFloatsToIntegers) {
  for (const Scalar& from : kFloats) {
    const Table inputs{floats_of(from)};
    for (const Scalar& to : kIntegerTypes) {
      for (const Mode& mode : kModes) {
        check(cvt("." + mode.name + "i", to, from), inputs, [&](const Row& r) {
          const long double value = round_to_integer(from.real(r.a), mode.host);
          if (!std::isnan(value)) return to.clamp(Exact(std::clamp(value, -0x1p70L, 0x1p70L)));
          return to.integer(from.bits == 64 || to.bits == 64 ? Bits{1} << (to.bits - 1) : 0);
        });
      }
    }
  }
  check("cvt.rpi.ftz.s32.f32 %r0, %r1;", Column{1}, 0);
  check("cvt.rpi.ftz.u64.f32 %d0, %r1;", Column{1}, 0);
}

TEST_P(Semantics, ConversionsBetweenFloats) {
  for (const Scalar& from : kFloats) {
    for (const Scalar& to : kFloats) {
      const Table inputs{to.bits == 16 && from.bits > 16 ? ties_of(to, from) : floats_of(from)};
      if (to.bits > from.bits) {
        check(cvt("", to, from), inputs, [&](const Row& r) {
          const bool keeps_payload = from.name == "bf16" && to.bits == 32;
          return keeps_payload ? r.a << 16 : to.nearest(from.real(r.a));
        });
        continue;
      }
      for (const Mode& mode : kModes) {
        const bool integral = to.name == from.name;
        check(cvt("." + mode.name + (integral ? "i" : ""), to, from), inputs, [&](const Row& r) {
          const long double value = from.real(r.a);
          return to.rounded(integral ? round_to_integer(value, mode.host) : value, mode.host);
        });
      }
    }
  }
}

TEST_P(Semantics, ConversionModifiers) {
  const Scalar single = "f32";
  const Table singles{floats_of(single)};
  for (const Scalar t : {"f16", "f32", "f64"}) {
    check(cvt(".sat", t, t), {floats_of(t)},
          [&](const Row& r) { return t.nearest(saturate(t.real(r.a))); });
  }
  for (const Scalar t : {"f16", "bf16"}) {
    const long double largest = t.real(t.nearest(INFINITY) - 1);
    check(cvt(".rn.satfinite", t, single), singles,
          [&](const Row& r) { return t.nearest(std::clamp(single.real(r.a), -largest, largest)); });
    for (const Mode& mode : std::span(kModes).first(2)) {
      const auto rectified = [&](Bits a) {
        return single.real(a) <= 0 ? 0 : t.rounded(single.real(a), mode.host);
      };
      check("cvt." + mode.name + ".relu." + t.name + "x2.f32 %r0, %r1, %r2;", operands(single, 2),
            [&](const Row& r) { return rectified(r.a) << 16 | rectified(r.b); });
    }
  }
  check("cvt.ftz.f32.f32 %r0, %r1;", Column{0x807fffff}, 0x80000000);
  check("cvt.ftz.f64.f32 %d0, %r1;", Column{1}, 0);
  check("cvt.rn.ftz.f32.f64 %r0, %d1;", Column{0xb800000000000000}, 0x80000000);
  check("cvt.rp.ftz.f32.f64 %r0, %d1;", Column{1}, 0);
  check("cvt.rn.sat.f32.s32 %r0, %r1;", Column{7}, 0x3f800000);
  check("cvt.rna.tf32.f32 %r0, %r1;", Column{0x3f801000}, 0x3f802000);
  check("cvt.rn.tf32.f32 %r0, %r1;", Column{0x3f801000}, 0x3f800000);
  check("cvt.rz.tf32.f32 %r0, %r1;", Column{0xbf803fff}, 0xbf802000);
  check("cvt.rna.satfinite.tf32.f32 %r0, %r1;", Column{0x7f7fffff}, 0x7f7fe000);
}

// The magnitudes of a format of up to 8 bits, in order of their codes.
std::vector<long double> fp8_values(int fraction_bits, int bias, int count) {
  std::vector<long double> values;
  values.reserve(count);
  const int unit = 1 << fraction_bits;
  for (int code = 0; code < count; ++code) {
    values.push_back(std::ldexp(code < unit ? code : unit + code % unit,
                                std::max(code / unit, 1) - bias - fraction_bits));
  }
  return values;
}

Bits nearest_code(const std::vector<long double>& values, long double value) {
  if (std::isnan(value)) return 0x7f;
  const long double size = std::min(std::abs(value), values.back());
  Bits code = std::ranges::lower_bound(values, size) - values.begin();
  if (code > 0) {
    const long double middle = (values[code - 1] + values[code]) / 2;
    if (size < middle || (size == middle && code % 2 == 1)) --code;
  }
  return code | (std::signbit(value) ? 0x80 : 0);
}

TEST_P(Semantics, Fp8Conversions) {
  const Scalar half = "f16";
  const Scalar single = "f32";
  for (const std::string name : {"e4m3x2", "e5m2x2"}) {
    const auto values = name == "e4m3x2" ? fp8_values(3, 7, 0x7f) : fp8_values(2, 15, 0x7c);
    check("mov.b32 %r5, {0x3c00, %h1}; cvt.rn.satfinite." + name + ".f16x2 %h0, %r5;",
          {half.all_or_samples()}, [&](const Row& r) {
            return nearest_code(values, half.real(r.a)) << 8 | nearest_code(values, 1);
          });
    check("cvt.rn.satfinite." + name + ".f32 %h0, %r1, %r2;", operands(single, 2),
          [&](const Row& r) {
            return nearest_code(values, single.real(r.a)) << 8 |
                   nearest_code(values, single.real(r.b));
          });
    const auto widened = [&](Bits code) {
      const Bits index = code & 0x7f;
      const long double size = index < values.size() ? values[index]
                               : index == 0x7c       ? INFINITY
                                                     : NAN;
      return half.nearest((code & 0x80) != 0 ? -size : size);
    };
    check("cvt.rn.f16x2." + name + " %r0, %h1;", {half.all_or_samples()},
          [&](const Row& r) { return widened(r.a >> 8) << 16 | widened(r.a); });
  }
}

TEST_P(Semantics, Fp6AndFp4Conversions) {
  const Scalar half = "f16";
  const std::pair<std::string, std::vector<long double>> formats[] = {
      {"e2m1x2", {0, 0.5, 1, 1.5, 2, 3, 4, 6}},
      {"e2m3x2", fp8_values(3, 1, 32)},
      {"e3m2x2", fp8_values(2, 3, 32)}};
  for (const auto& [name, values] : formats) {
    const Bits sign = values.size();
    const unsigned apart = sign == 8 ? 4 : 8;
    const std::string pair = fmt::format(".reg .b{} %pair;", 2 * apart);
    const auto narrowed = [&](long double value) {
      const Bits code = nearest_code(values, value);
      return code % sign + code / 0x80 * sign;
    };
    check(fmt::format("{} cvt.f32.f16 %r5, %h1; cvt.rn.satfinite.{}.f32 %pair, %r5, 0fBF800000;"
                      "cvt.u32.u{} %r0, %pair;",
                      pair, name, 2 * apart),
          {half.all_or_samples()},
          [&](const Row& r) { return narrowed(half.real(r.a)) << apart | narrowed(-1); });
    for (const bool relu : {false, true}) {
      const auto widened = [&](Bits code) {
        const long double size = values[code % sign];
        return half.nearest((code & sign) == 0 ? size : relu ? 0 : -size);
      };
      check(fmt::format("{} cvt.u{}.u32 %pair, %r1; cvt.rn{}.f16x2.{} %r0, %pair;", pair, 2 * apart,
                        relu ? ".relu" : "", name),
            {half.samples(512)},
            [&](const Row& r) { return widened(r.a >> apart) << 16 | widened(r.a); });
    }
  }
}

TEST_P(Semantics, PowersOfTwo) {
  constexpr Bits kThree = 0x40400000, kOne = 0x3f800000, kLargest = 0x7f7fffff, kNan = 0x7fc00000;
  check("cvt.rz.ue8m0x2.f32 %h0, %r1, %r2;", {kThree, 0}, 0x8000);
  check("cvt.rp.ue8m0x2.f32 %h0, %r1, %r2;", {kThree, kOne}, 0x817f);
  check("cvt.rp.ue8m0x2.f32 %h0, %r1, %r2;", {kLargest, kNan}, 0xffff);
  check("cvt.rp.satfinite.ue8m0x2.f32 %h0, %r1, %r2;", {kLargest, kNan}, 0xfeff);
  check("cvt.rp.ue8m0x2.bf16x2 %h0, %r1;", Column{0x40403f00}, 0x817e);
  check("cvt.rn.bf16x2.ue8m0x2 %r0, %h1;", Column{0x8100}, 0x40800040);
  check("cvt.rn.bf16x2.ue8m0x2 %r0, %h1;", Column{0xfffe}, 0x7fff7f00);
}

}  // namespace
}  // namespace kvet::vgpu
