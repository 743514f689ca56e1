#include "instructions/reference.h"

namespace kvet::vgpu {
namespace {

const std::vector<Scalar> kIntegers{"u16", "s16", "u32", "s32", "u64", "s64"};

// Unsigned, since the largest products do not fit a signed 128 bits.
Exact high_product(const Scalar& type, const Row& r) {
  return static_cast<__uint128_t>(type.integer(r.a)) * type.integer(r.b) >> type.bits;
}

TEST_P(Semantics, IntegerArithmetic) {
  for (const Scalar& t : kIntegers) {
    const Table pairs = t.bits == 16 ? product({t.all_or_samples(), t.corners()}) : operands(t, 2);
    const auto binary = [&](const std::string& name, Exact (*function)(Exact, Exact)) {
      check(spell(name + "." + t.name, {t, t, t}), pairs,
            [&](const Row& r) { return function(t.integer(r.a), t.integer(r.b)); });
    };
    binary("add", [](Exact a, Exact b) { return a + b; });
    binary("sub", [](Exact a, Exact b) { return a - b; });
    binary("mul.lo", [](Exact a, Exact b) -> Exact { return Bits(a) * Bits(b); });
    binary("min", [](Exact a, Exact b) { return std::min(a, b); });
    binary("max", [](Exact a, Exact b) { return std::max(a, b); });
    binary("div", [](Exact a, Exact b) { return b == 0 ? -1 : a / b; });
    binary("rem", [](Exact a, Exact b) { return b == 0 ? -1 : a % b; });
    check(spell("mul.hi." + t.name, {t, t, t}), pairs,
          [&](const Row& r) { return high_product(t, r); });
    if (!t.is_signed) continue;
    check(spell("neg." + t.name, {t, t}), {t.all_or_samples()},
          [&](const Row& r) { return -t.integer(r.a); });
    check(spell("abs." + t.name, {t, t}), {t.all_or_samples()},
          [&](const Row& r) { return std::max(t.integer(r.a), -t.integer(r.a)); });
  }
}

TEST_P(Semantics, IntegerMultiplyAdd) {
  for (const Scalar& t : kIntegers) {
    const Table triples = operands(t, 3);
    check(spell("mad.lo." + t.name, {t, t, t, t}), triples,
          [](const Row& r) { return r.a * r.b + r.c; });
    check(spell("mad.hi." + t.name, {t, t, t, t}), triples,
          [&](const Row& r) { return Bits(high_product(t, r)) + r.c; });
    check(spell("sad." + t.name, {t, t, t, t}), triples, [&](const Row& r) {
      const Exact difference = t.integer(r.a) - t.integer(r.b);
      return r.c + std::max(difference, -difference);
    });
    if (t.bits == 64) continue;
    const Scalar wide = t.bits == 16 ? "b32" : "b64";
    check(spell("mul.wide." + t.name, {wide, t, t}), triples,
          [&](const Row& r) { return t.integer(r.a) * t.integer(r.b); });
    check(spell("mad.wide." + t.name, {wide, t, t, wide}), operands(wide, 3),
          [&](const Row& r) { return t.integer(r.a) * t.integer(r.b) + r.c; });
  }
}

// A warp whose operands are all below 2^52 divides in doubles.
TEST_P(Semantics, DivisionOfSmall64BitIntegers) {
  constexpr Bits kTop = (Bits{1} << 52) - 1;
  Column values{0,          1,         2, 3, kTop, kTop - 1, kTop / 2, kTop / 3, kTop / 3 + 1,
                1ULL << 26, 1ULL << 32};
  for (const Bits value : Scalar("u64").samples(41)) values.push_back(value & kTop);
  for (const std::string type : {"u64", "s64"}) {
    check("div." + type + " %d0, %d1, %d2;", product({values, values}),
          [](const Row& r) { return r.b == 0 ? ~Bits{0} : r.a / r.b; });
    check("rem." + type + " %d0, %d1, %d2;", product({values, values}),
          [](const Row& r) { return r.b == 0 ? ~Bits{0} : r.a % r.b; });
  }
}

TEST_P(Semantics, SaturatingAnd24BitIntegers) {
  const Scalar t = "s32";
  const Table triples = operands(t, 3);
  check("add.sat.s32 %r0, %r1, %r2;", triples,
        [&](const Row& r) { return t.clamp(t.integer(r.a) + t.integer(r.b)); });
  check("sub.sat.s32 %r0, %r1, %r2;", triples,
        [&](const Row& r) { return t.clamp(t.integer(r.a) - t.integer(r.b)); });
  check("mad.hi.sat.s32 %r0, %r1, %r2, %r3;", triples,
        [&](const Row& r) { return t.clamp(t.integer(high_product(t, r)) + t.integer(r.c)); });
  check("max.relu.s32 %r0, %r1, %r2;", triples,
        [&](const Row& r) { return std::max({t.integer(r.a), t.integer(r.b), Exact{0}}); });
  check("mul24.lo.s32 %r0, %r1, %r2;", {0x12ffffff, 3}, 0xfffffffd);
  check("mul24.hi.u32 %r0, %r1, %r2;", {0xffffffff, 0xffffff}, 0xfffffe00);
  check("mad24.lo.u32 %r0, %r1, %r2, %r3;", {0x1000002, 3, 4}, 10);
  check("mad24.hi.sat.s32 %r0, %r1, %r2, %r3;", {0x7fffff, 0x7fffff, 0x7fffffff}, 0x7fffffff);
}

TEST_P(Semantics, CarryChains) {
  const Table words = product(Table(4, {0, 1, 0x7fffffff, 0xffffffff, Bits{1} << 63, ~Bits{0}}));
  const auto join = [](Bits low, Bits high) { return __uint128_t{high} << 64 | low; };
  check("add.cc.u64 %d5, %d1, %d3; addc.u64 %d0, %d2, %d4;", words,
        [&](const Row& r) { return (join(r.a, r.b) + join(r.c, r.d)) >> 64; });
  check("sub.cc.s64 %d1, %d1, %d3; subc.s64 %d0, %d2, %d4;", words,
        [&](const Row& r) { return (join(r.a, r.b) - join(r.c, r.d)) >> 64; });
  check("sub.cc.u64 %d5, %d1, %d3; subc.cc.u64 %d5, %d2, %d4; subc.u32 %r0, 0, 0;", words,
        [&](const Row& r) { return join(r.a, r.b) < join(r.c, r.d) ? -1 : 0; });
  check(
      "mad.lo.cc.u32 %r5, %r1, %r2, %r3; madc.hi.cc.u32 %r5, %r1, %r2, %r4; addc.u32 %r6, 0, 0;"
      "mov.b64 %d0, {%r5, %r6};",
      words, [](const Row& r) {
        const Scalar t = "u32";
        return (t.integer(r.a) * t.integer(r.b) + t.integer(r.c) + (t.integer(r.d) << 32)) >> 32;
      });
}

TEST_P(Semantics, PackedIntegers) {
  check("add.u16x2 %r0, %r1, %r2;", {0x0001ffff, 0x00020002}, 0x00030001);
  check("min.s16x2 %r0, %r1, %r2;", {0x80000005, 0x00010004}, 0x80000004);
  check("max.u16x2 %r0, %r1, %r2;", {0x80000005, 0x00010004}, 0x80000005);
  check("min.relu.s16x2 %r0, %r1, %r2;", {0x80000005, 0x00010004}, 0x00000004);
  check("dp4a.u32.u32 %r0, %r1, %r2, %r3;", {0xff020304, 0xff010101, 1}, 255 * 255 + 10);
  check("dp4a.s32.u32 %r0, %r1, %r2, %r3;", {0xff020304, 0xff010101, 1000}, 1000 - 255 + 9);
  check("dp2a.lo.s32.s32 %r0, %r1, %r2, %r3;", {0xffff0100, 0x0505fe03, 0}, 770);
  check("dp2a.hi.u32.u32 %r0, %r1, %r2, %r3;", {0xffff0100, 0x0205fe03, 0}, 2 * 65535 + 5 * 256);
}

TEST_P(Semantics, VideoInstructions) {
  check("vadd4.u32.u32.u32.sat %r0, %r1, %r2, %r3;", {0xff801001, 0x01800102, 0}, 0xffff1103);
  check("vsub2.s32.s32.s32.sat %r0, %r1, %r2, %r3;", {0x80000005, 0x00010007, 0}, 0x8000fffe);
  check("vabsdiff4.u32.u32.u32.add %r0, %r1, %r2, %r3;", {0x0a000005, 0x01000207, 100}, 113);
  check("vavrg2.s32.s32.s32 %r0, %r1, %r2, %r3;", {0xffff0001, 0xfffe0002, 0}, 0xfffe0002);
  check("vset4.s32.s32.lt %r0, %r1, %r2, %r3;", {0xff000102, 0x00000201, 0}, 0x01000100);
  check("vmax4.u32.u32.u32 %r0.b20, %r1.b0123, %r2, %r3;", {0x01020304, 0, 0xaabbccdd}, 0xaa03cc01);
  check("vadd.s32.s32.u32.min %r0, %r1.b1, %r2.h1, %r3;", {0xfe00, 0x00070000, 9}, 5);
  check("vadd.u32.u32.u32.sat %r0.b1, %r1, %r2, %r3;", {200, 100, 0x11223344}, 0x1122ff44);
  check("vshr.s32.s32.u32.clamp.add %r0, %r1, %r2, %r3;", {0x80000000, 40, 3}, 2);
  check("vshl.u32.u32.u32.wrap %r0, %r1, %r2;", {3, 33}, 6);
  check("vmad.u32.u32.u32.po.shr7 %r0, %r1.h1, %r2.b0, %r3;", {0x01000000, 0x303, 127}, 7);
  check("vmad.s32.s32.u32 %r0, -%r1.b0, %r2, %r3;", {0xfe, 5, 1}, 11);
  check("vmad.s32.s32.u32.sat %r0, %r1, %r2, -%r3;", {0x80000000, 1, 1}, 0x80000000);
}

TEST_P(Semantics, ARegisterMayHaveAnOffset) { check("mul.lo.u32 %r0, %r1+1, %r2-2;", {6, 5}, 21); }

TEST_P(Semantics, IntegerComparisons) {
  const std::pair<std::string, std::string> relations[] = {
      {"eq", "="},  {"ne", "<>"}, {"lt", "<"},  {"le", "<="}, {"gt", ">"},
      {"ge", ">="}, {"lo", "<"},  {"ls", "<="}, {"hi", ">"},  {"hs", ">="}};
  for (const Scalar& t : kIntegers) {
    for (const auto& relation : std::span(relations).first(t.is_signed ? 6 : 10)) {
      check(spell("setp." + relation.first + "." + t.name, {"pred", t, t}), operands(t, 2),
            [&](const Row& r) {
              const Exact difference = t.integer(r.a) - t.integer(r.b);
              const char order = difference < 0 ? '<' : difference == 0 ? '=' : '>';
              return relation.second.find(order) != std::string::npos;
            });
    }
  }
}

TEST_P(Semantics, CombinedComparisonsAndSelections) {
  const Table small = product(Table(3, {0, 1, 0xffffffff}));
  check("setp.eq.and.b32 %p0, %r1, %r2, !%p3;", small,
        [](const Row& r) { return r.a == r.b && r.c == 0; });
  check("setp.lt.or.u32 %p3|%p4, %r1, %r2, %p3; mov.pred %p0, %p4;", small,
        [](const Row& r) { return r.a >= r.b || r.c != 0; });
  check("setp.lt.xor.u32 %p0|_, %r1, %r2, %p3;", small,
        [](const Row& r) { return (r.a < r.b) != (r.c != 0); });
  check("set.gt.u32.u32 %r0, %r1, %r2;", small, [](const Row& r) { return r.a > r.b ? -1 : 0; });
  check("set.gt.f32.u32 %r0, %r1, %r2;", small,
        [](const Row& r) { return r.a > r.b ? 0x3f800000 : 0; });
  check("slct.b64.s32 %d0, %d1, %d2, %r3;", small,
        [](const Row& r) { return r.c <= 1 ? r.a : r.b; });
  for (const Scalar& t : kIntegers) {
    check(spell("selp." + t.name, {t, t, t, "pred"}), product({t.corners(), t.corners(), {0, 1}}),
          [](const Row& r) { return r.c != 0 ? r.a : r.b; });
  }
}

// A 16-bit sum leaves its carry above the value, where nothing may see it.
TEST_P(Semantics, NarrowValuesIgnoreTheirUpperBits) {
  const std::string overflow = "add.u16 %h5, %h1, %h1;";
  check(overflow + "shr.u16 %h0, %h5, 1;", Column{0x8001}, 1);
  check(overflow + "setp.eq.b16 %p0, %h5, 2;", Column{0x8001}, 1);
  check(overflow + "div.u16 %h0, %h5, 2;", Column{0x8001}, 1);
  check(overflow + "cvt.u64.u16 %d0, %h5;", Column{0x8001}, 2);
  check(overflow + "cvt.rp.f32.u16 %r0, %h5;", Column{0x8001}, 0x40000000);
  check(overflow + "cnot.b16 %h0, %h5;", Column{0x8000}, 1);
}

TEST_P(Semantics, AnUnknownFormIsANamedGap) {
  for (const std::string instruction :
       {"add.novel.s32 %r0, %r1, %r2", "add.sat.u32 %r0, %r1, %r2", "add.s32 %r0, %r1",
        "add.s32.s32 %r0, %r1, %r2", "mul.s32 %r0, %r1, %r2", "mul.wide.s64 %d0, %d1, %d2",
        "add.rn.rz.f32 %r0, %r1, %r2", "add.ftz.f64 %d0, %d1, %d2", "add.rz.f16 %h0, %h1, %h2",
        "fma.rn.oob.f16 %h0, %h1, %h2, %h3", "sin.approx.f64 %d0, %d1",
        "setp.ltu.s32 %p0, %r1, %r2", "selp.ftz.f32 %r0, %r1, %r2, %p1", "cvt.s32.f32 %r0, %r1",
        "and.b128 %d0, %d1, %d2", "cvt.rs.f16x2.f32 %r0, %r1, %r2, %r3",
        "cvt.rn.satfinite.s2f6x2.f32 %h0, %r1, %r2"}) {
    const LaunchResult result = run_body(instruction + ";", {1}, {1});
    ASSERT_NE(result.fatal(), nullptr) << instruction;
    EXPECT_EQ(result.fatal()->kind, FindingKind::kUnsupported);
    EXPECT_NE(result.fatal()->message.find(instruction.substr(0, instruction.find(' '))),
              std::string::npos)
        << result.fatal()->message;
  }
}

}  // namespace
}  // namespace kvet::vgpu
