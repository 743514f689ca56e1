#include <bit>
#include <cfenv>
#include <cmath>

#include "instructions/reference.h"

namespace kvet::vgpu {
namespace {

using Real = long double;

struct Operation {
  std::string name;
  unsigned sources;
  Real (*function)(Real, Real, Real);
};

const Operation kOperations[] = {
    {"add", 2, [](Real a, Real b, Real) { return a + b; }},
    {"sub", 2, [](Real a, Real b, Real) { return a - b; }},
    {"mul", 2, [](Real a, Real b, Real) { return a * b; }},
    {"fma", 3, [](Real a, Real b, Real c) { return std::fma(a, b, c); }},
    {"div", 2, [](Real a, Real b, Real) { return a / b; }},
    {"rcp", 1, [](Real a, Real, Real) { return 1 / a; }},
    {"sqrt", 1, [](Real a, Real, Real) { return std::sqrt(a); }}};

// Brackets the true result between two long doubles. If they round apart, the true result lies
// strictly between them and one of them is the boundary, so the other one decides.
Bits correctly_rounded(const Operation& operation, const Scalar& t, const Row& r, int mode) {
  const auto under = [&, a = t.real(r.a), b = t.real(r.b), c = t.real(r.c)](int direction) {
    std::fesetround(direction);
    const volatile Real result = operation.function(a, b, c);
    std::fesetround(FE_TONEAREST);
    return Real{result};
  };
  if (mode != FE_TONEAREST) return t.rounded(under(mode), mode);
  const Real low = under(FE_DOWNWARD);
  const Real high = under(FE_UPWARD);
  if (!(low < high)) return t.nearest(high);
  const Bits from_low = t.nearest(low);
  const Bits from_high = t.nearest(high);
  return from_low == from_high || t.real(from_low) + t.real(from_high) == 2 * high ||
                 std::isinf(t.real(from_high))
             ? from_low
             : from_high;
}

Row flushed(const Scalar& t, const Row& r) { return {t.flush(r.a), t.flush(r.b), t.flush(r.c), 0}; }

std::string spell_uniform(const std::string& start, const Scalar& t, unsigned sources) {
  return spell(start + "." + t.name, std::vector(sources + 1, t));
}

TEST_P(Semantics, FloatArithmeticInEveryRoundingMode) {
  for (const Scalar t : {"f32", "f64"}) {
    for (const Operation& operation : kOperations) {
      const Table inputs = operands(t, operation.sources);
      for (const Mode& mode : kModes) {
        const std::string start = operation.name + "." + mode.name;
        const auto exact = [&](const Row& r) {
          return correctly_rounded(operation, t, r, mode.host);
        };
        check(spell_uniform(start, t, operation.sources), inputs, exact);
        if (t.bits == 64) continue;
        check(spell_uniform(start + ".ftz", t, operation.sources), inputs,
              [&](const Row& r) { return t.flush(exact(flushed(t, r))); });
        if (&operation - kOperations > 3) continue;
        check(spell_uniform(start + ".sat", t, operation.sources), inputs,
              [&](const Row& r) { return t.nearest(saturate(t.real(exact(r)))); });
      }
    }
  }
}

TEST_P(Semantics, ARoundingModeEndsWithItsInstruction) {
  check("add.rp.f32 %r5, %r1, %r2; add.f32 %r0, %r5, %r2;", {0x3f800000, 0x00800000}, 0x3f800001);
}

TEST_P(Semantics, HalfArithmeticOnEveryValue) {
  for (const Scalar t : {"f16", "bf16"}) {
    const Table pairs = product({t.all_or_samples(), t.corners()});
    // A long double holds these results with over twice the bits, so rounding twice does no harm.
    for (const Operation& operation : std::span(kOperations).first(3)) {
      check(spell_uniform(operation.name, t, 2), pairs, [&](const Row& r) {
        return t.nearest(operation.function(t.real(r.a), t.real(r.b), 0));
      });
    }
    const auto fused = [&](const Row& r) {
      return correctly_rounded(kOperations[3], t, r, FE_TONEAREST);
    };
    check(spell_uniform("fma.rn", t, 3), operands(t, 3), fused);
    // A product of 1.5 is often a tie, which the smallest addend must break.
    check(spell_uniform("fma.rn", t, 3), product({t.all_or_samples(), {t.nearest(1.5)}, {1}}),
          fused);
    check(spell_uniform("fma.rn.relu", t, 3), operands(t, 3),
          [&](const Row& r) { return t.real(fused(r)) <= 0 ? 0 : fused(r); });
    check(spell_uniform("neg", t, 1), {t.all_or_samples()},
          [](const Row& r) { return r.a ^ 0x8000; });
    check(spell_uniform("abs", t, 1), {t.all_or_samples()},
          [](const Row& r) { return r.a & 0x7fff; });
  }
  const Scalar t = "f16";
  check("mul.ftz.sat.f16 %h0, %h1, %h2;", operands(t, 2), [&](const Row& r) {
    return t.flush(t.nearest(saturate(t.real(t.flush(r.a)) * t.real(t.flush(r.b)))));
  });
}

TEST_P(Semantics, PackedFloatsAgreeWithTheirElements) {
  const std::tuple<std::string, Scalar, unsigned> forms[] = {
      {"add.ftz", "f16", 2},    {"sub.sat", "f16", 2},      {"mul", "bf16", 2},
      {"fma.rn", "f16", 3},     {"fma.rn.relu", "bf16", 3}, {"min", "f16", 2},
      {"max.NaN", "bf16", 2},   {"neg.ftz", "f16", 1},      {"abs", "bf16", 1},
      {"ex2.approx", "f16", 1}, {"tanh.approx", "bf16", 1}, {"fma.rz.ftz", "f32", 3},
      {"add.rm", "f32", 2},     {"sub", "f32", 2},          {"mul.rn.ftz", "f32", 2}};
  for (const auto& [start, t, sources] : forms) {
    Table inputs = operands(t, sources);
    const Column elements = results_of(spell_uniform(start, t, sources), inputs);
    const auto pair_up = [bits = t.bits](const Column& column) {
      Column pairs;
      for (std::size_t i = 1; i < column.size(); ++i)
        pairs.push_back(column[i] << bits | column[i / 2]);
      return pairs;
    };
    for (Column& column : inputs) column = pair_up(column);
    const std::vector<Scalar> registers(sources + 1, t.bits == 16 ? "b32" : "b64");
    EXPECT_TRUE(results_of(spell(start + "." + t.name + "x2", registers), inputs) ==
                pair_up(elements))
        << start << "." << t.name;
  }
  check("add.f32.f16 %r0, %h1, %r2;", {0x3c00, 0x40000000}, 0x40400000);
  check("fma.rn.f32.bf16 %r0, %h1, %h2, %r3;", {0x4000, 0x4040, 0x3f800000}, 0x40e00000);
}

Real extreme(bool max, Real a, Real b) {
  if (a == 0 && b == 0) return std::signbit(a) == max ? b : a;
  return max ? std::fmax(a, b) : std::fmin(a, b);
}

TEST_P(Semantics, FloatMinAndMax) {
  for (const Scalar t : {"f16", "bf16", "f32", "f64"}) {
    for (const bool max : {false, true}) {
      const std::string name = max ? "max" : "min";
      const auto plain = [&](const Row& r) {
        return t.nearest(extreme(max, t.real(r.a), t.real(r.b)));
      };
      const Table pairs = operands(t, 2);
      check(spell_uniform(name, t, 2),
            t.bits == 16 ? product({t.all_or_samples(), t.corners()}) : pairs, plain);
      if (t.bits == 64) continue;
      check(spell_uniform(name + ".NaN", t, 2), pairs, [&](const Row& r) {
        return std::isunordered(t.real(r.a), t.real(r.b)) ? t.nearest(NAN) : plain(r);
      });
      check(spell_uniform(name + ".xorsign.abs", t, 2), pairs, [&](const Row& r) {
        const Real size = extreme(max, std::abs(t.real(r.a)), std::abs(t.real(r.b)));
        return t.nearest((r.a ^ r.b) >> (t.bits - 1) != 0 ? -size : size);
      });
      if (t.name == "bf16") continue;
      check(spell_uniform(name + ".ftz", t, 2), pairs,
            [&](const Row& r) { return plain(flushed(t, r)); });
      if (t.bits == 16) continue;
      check(spell_uniform(name, t, 3), operands(t, 3),
            [&](const Row& r) { return plain({plain(r), r.c, 0, 0}); });
    }
  }
}

TEST_P(Semantics, FloatComparisons) {
  // The orders that satisfy each; '?' is unordered.
  const std::pair<std::string, std::string> relations[] = {
      {"eq", "="},   {"ne", "<>"},   {"lt", "<"},    {"le", "<="},  {"gt", ">"},
      {"ge", ">="},  {"equ", "=?"},  {"neu", "<>?"}, {"ltu", "<?"}, {"leu", "<=?"},
      {"gtu", ">?"}, {"geu", ">=?"}, {"num", "<=>"}, {"nan", "?"}};
  for (const Scalar t : {"f16", "bf16", "f32", "f64"}) {
    const Table pairs = operands(t, 2);
    for (const auto& relation : relations) {
      const auto holds = [&](const Row& r) {
        const Real a = t.real(r.a);
        const Real b = t.real(r.b);
        return relation.second.find(a < b    ? '<'
                                    : a == b ? '='
                                    : a > b  ? '>'
                                             : '?') != std::string::npos;
      };
      const std::string start = "setp." + relation.first;
      check(spell(start + "." + t.name, {"pred", t, t}), pairs, holds);
      if (t.name != "f32" && t.name != "f16") continue;
      check(spell(start + ".ftz." + t.name, {"pred", t, t}), pairs,
            [&](const Row& r) { return holds(flushed(t, r)); });
    }
  }
  check("set.lt.f16x2.f16x2 %r0, %r1, %r2;", {0x3c004000, 0x40003c00}, 0x3c000000);
  check("set.gt.u32.bf16x2 %r0, %r1, %r2;", {0x3f804000, 0x40003f80}, 0x0000ffff);
  check("set.eq.bf16.f32 %h0, %r1, %r2;", {0, 0x80000000}, 0x3f80);
  check("setp.lt.f16x2 %p4|%p5, %r1, %r2; not.pred %p4, %p4; and.pred %p0, %p4, %p5;",
        {0x3c004000, 0x40003c00}, 1);
  check("slct.b32.f32 %r0, 1, 2, %r1;", Column{0x80000000}, 1);
  check("slct.b32.f32 %r0, 1, 2, %r1;", Column{0x7fc00000}, 2);
  check("slct.ftz.b32.f32 %r0, 1, 2, %r1;", Column{0x80000001}, 1);
}

TEST_P(Semantics, FloatClassesAndSigns) {
  for (const Scalar t : {"f32", "f64"}) {
    const Table values = operands(t, 2);
    const auto test = [&](const std::string& name, const Column& classes) {
      check(spell("testp." + name + "." + t.name, {"pred", t}), values, [&](const Row& r) {
        const Bits found = t.bits == 32 ? std::fpclassify(static_cast<float>(t.real(r.a)))
                                        : std::fpclassify(std::bit_cast<double>(r.a));
        return std::ranges::count(classes, found);
      });
    };
    test("finite", {FP_ZERO, FP_SUBNORMAL, FP_NORMAL});
    test("infinite", {FP_INFINITE});
    test("number", {FP_ZERO, FP_SUBNORMAL, FP_NORMAL, FP_INFINITE});
    test("notanumber", {FP_NAN});
    test("normal", {FP_ZERO, FP_NORMAL});
    test("subnormal", {FP_SUBNORMAL});
    const Bits sign = t.nearest(-0.0);
    check(spell_uniform("copysign", t, 2), values,
          [&](const Row& r) { return (r.a & sign) | (r.b & ~sign); });
    check(spell_uniform("neg", t, 1), values, [&](const Row& r) { return r.a ^ sign; });
    check(spell_uniform("abs", t, 1), values, [&](const Row& r) {
      return t.bits == 64 && std::isnan(t.real(r.a)) ? r.a : r.a & ~sign;
    });
  }
  check("neg.ftz.f32 %r0, %r1;", Column{1}, 0x80000000);
}

}  // namespace
}  // namespace kvet::vgpu
