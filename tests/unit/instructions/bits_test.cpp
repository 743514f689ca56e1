#include "instructions/reference.h"

namespace kvet::vgpu {
namespace {

const Column kCounts{0, 1, 5, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 260, 0xffffffff};

bool bit(Bits value, Bits index) { return (value >> index & 1) != 0; }

// The manual defines these instructions a bit at a time.
Bits bit_by_bit(unsigned bits, const std::function<bool(unsigned)>& function) {
  Bits result = 0;
  for (unsigned i = 0; i < bits; ++i) result |= Bits{function(i)} << i;
  return result;
}

TEST_P(Semantics, Logic) {
  for (const Scalar t : {"pred", "b16", "b32", "b64"}) {
    const Table pairs = t.bits == 1 ? product({{0, 1}, {0, 1}}) : operands(t, 2);
    check(spell("and." + t.name, {t, t, t}), pairs, [](const Row& r) { return r.a & r.b; });
    check(spell("or." + t.name, {t, t, t}), pairs, [](const Row& r) { return r.a | r.b; });
    check(spell("xor." + t.name, {t, t, t}), pairs, [](const Row& r) { return r.a ^ r.b; });
    check(spell("not." + t.name, {t, t}), pairs, [](const Row& r) { return ~r.a; });
    if (t.bits == 1) continue;
    check(spell("cnot." + t.name, {t, t}), pairs, [](const Row& r) { return r.a == 0; });
  }
  for (Bits table = 0; table < 256; table += 5) {
    check("lop3.b32 %r0, %r1, %r2, %r3, " + std::to_string(table) + ";",
          {0xf0f0f0f0, 0xcccccccc, 0xaaaaaaaa}, table * 0x01010101);
  }
  const Table truths = product(Table(2, {0, 1}));
  check("lop3.or.b32 _|%p4, %r1, 0, 0, 0xf0, %p2; mov.pred %p0, %p4;", truths,
        [](const Row& r) { return r.a | r.b; });
  check("lop3.and.b32 %r1|%p2, %r1, 0, 0, 0xf0, %p2; mov.pred %p0, %p2;", truths,
        [](const Row& r) { return r.a & r.b; });
}

TEST_P(Semantics, Shifts) {
  for (const Scalar t : {"b16", "b32", "b64", "s16", "s32", "s64", "u32"}) {
    for (const bool left : {false, true}) {
      if (left && t.name[0] != 'b') continue;
      const std::string start = (left ? "shl." : "shr.") + t.name + " " + t.reg(0) + "," + t.reg(1);
      const auto expected = [&](const Row& r) -> Exact {
        const Bits count = std::min<Bits>(r.b, t.bits);
        return left ? __uint128_t{r.a} << count : t.integer(r.a) >> count;
      };
      check(start + ", %r2;", product({t.samples(20), kCounts}), expected);
      for (const Bits count : {0U, 3U, t.bits - 1, t.bits}) {
        check(start + "," + std::to_string(count) + ";", product({t.corners(), {count}}), expected);
      }
    }
  }
  const Table funnels = product({Scalar("b32").corners(), Scalar("b32").corners(), kCounts});
  const auto both = [](const Row& r) { return r.b << 32 | r.a; };
  const auto clamped = [](const Row& r) { return std::min<Bits>(r.c, 32); };
  const std::string rest = ".b32 %r0, %r1, %r2, %r3;";
  check("shf.l.wrap" + rest, funnels, [&](const Row& r) { return both(r) << r.c % 32 >> 32; });
  check("shf.r.wrap" + rest, funnels, [&](const Row& r) { return both(r) >> r.c % 32; });
  check("shf.l.clamp" + rest, funnels, [&](const Row& r) { return both(r) << clamped(r) >> 32; });
  check("shf.r.clamp" + rest, funnels, [&](const Row& r) { return both(r) >> clamped(r); });
}

TEST_P(Semantics, BitFields) {
  for (const Scalar t : {"u32", "s32", "u64", "s64"}) {
    check(spell("bfe." + t.name, {t, t, "u32", "u32"}), product({t.corners(), kCounts, kCounts}),
          [&](const Row& r) {
            const Bits position = r.b % 256;
            const Bits length = r.c % 256;
            const bool sign = t.is_signed && length > 0 &&
                              bit(r.a, std::min<Bits>(position + length, t.bits) - 1);
            return bit_by_bit(t.bits, [&](unsigned i) {
              return i < length && position + i < t.bits ? bit(r.a, position + i) : sign;
            });
          });
  }
  for (const Scalar t : {"b32", "b64"}) {
    const Column patterns{0, t.cut(0xfedc'ba98'7654'3211), t.cut(-1)};
    check(spell("bfi." + t.name, {t, t, t, "u32", "u32"}),
          product({patterns, patterns, kCounts, kCounts}), [&](const Row& r) {
            return bit_by_bit(t.bits, [&](unsigned i) {
              const Bits offset = i - r.c % 256;
              return offset < r.d % 256 ? bit(r.a, offset) : bit(r.b, i);
            });
          });
  }
  const Table counts = product({kCounts, kCounts});
  check("bmsk.clamp.b32 %r0, %r1, %r2;", counts, [](const Row& r) {
    return bit_by_bit(32, [&](unsigned i) { return i >= r.a && i - r.a < r.b; });
  });
  check("bmsk.wrap.b32 %r0, %r1, %r2;", counts, [](const Row& r) {
    return bit_by_bit(32, [&](unsigned i) { return i - r.a % 32 < r.b % 32; });
  });
  check("szext.wrap.s32 %r0, %r1, %r2;", {0x1f8, 36}, 0xfffffff8);
  check("szext.wrap.s32 %r0, %r1, %r2;", {0xffffffff, 32}, 0);
  check("szext.clamp.s32 %r0, %r1, %r2;", {0x800001f8, 36}, 0x800001f8);
  check("szext.clamp.u32 %r0, %r1, %r2;", {0x1f8, 4}, 8);
}

TEST_P(Semantics, BitCounts) {
  const auto length = [](Bits value) {
    int bits = 0;
    for (; value != 0; value /= 2) ++bits;
    return bits;
  };
  for (const Scalar t : {"b32", "b64"}) {
    const Table values{t.samples(200)};
    check(spell("clz." + t.name, {"u32", t}), values,
          [&](const Row& r) { return t.bits - length(r.a); });
    check(spell("popc." + t.name, {"u32", t}), values,
          [](const Row& r) { return __builtin_popcountll(r.a); });
    check(spell("brev." + t.name, {t, t}), values, [&](const Row& r) {
      return bit_by_bit(t.bits, [&](unsigned i) { return bit(r.a, t.bits - 1 - i); });
    });
  }
  for (const Scalar t : {"u32", "s32", "u64", "s64"}) {
    const auto top = [&](const Row& r) {
      return length(std::max(t.integer(r.a), ~t.integer(r.a))) - 1;
    };
    check(spell("bfind." + t.name, {"u32", t}), {t.samples(200)}, top);
    check(spell("bfind.shiftamt." + t.name, {"u32", t}), {t.samples(200)},
          [&](const Row& r) { return top(r) < 0 ? -1 : static_cast<int>(t.bits) - 1 - top(r); });
  }
  check("fns.b32 %r0, %r1, 3, 1;", Column{0xaaaaaaaa}, 3);
  check("fns.b32 %r0, %r1, 2, -1;", Column{0xaaaaaaaa}, 1);
  check("fns.b32 %r0, %r1, 2, 3;", Column{0xaaaaaaaa}, 7);
  check("fns.b32 %r0, %r1, 2, 0;", Column{0xaaaaaaaa}, 0xffffffff);
  check("fns.b32 %r0, %r1, 2, -2;", Column{0xaaaaaaaa}, 0xffffffff);
}

TEST_P(Semantics, BytePermutes) {
  check("prmt.b32 %r0, %r1, %r2, %r3;",
        product({{0x83027f81}, {0x07f685c4}, Scalar("b16").all_or_samples()}), [](const Row& r) {
          return bit_by_bit(32, [&](unsigned i) {
            const Bits selector = r.c >> (i / 8 * 4);
            return bit(r.b << 32 | r.a, selector % 8 * 8 + (bit(selector, 3) ? 7 : i % 8));
          });
        });
  const std::pair<std::string, Column> modes[] = {
      {"f4e", {0x03020100, 0x04030201, 0x05040302, 0x06050403}},
      {"b4e", {0x05060700, 0x06070001, 0x07000102, 0x00010203}},
      {"rc8", {0x00000000, 0x01010101, 0x02020202, 0x03030303}},
      {"ecl", {0x03020100, 0x03020101, 0x03020202, 0x03030303}},
      {"ecr", {0x00000000, 0x01010100, 0x02020100, 0x03020100}},
      {"rc16", {0x01000100, 0x03020302, 0x01000100, 0x03020302}}};
  for (const auto& mode : modes) {
    check("prmt.b32." + mode.first + " %r0, 0x03020100, 0x07060504, %r1;", {{0, 1, 2, 3, 13}},
          [&](const Row& r) { return mode.second[r.a % 4]; });
  }
}

}  // namespace
}  // namespace kvet::vgpu
