// Moves, loads, stores, atomics and special registers.
#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "vgpu/expect.h"

namespace kvet::vgpu {
namespace {

using Data = OnEachTarget;
KVET_ON_EACH_TARGET(Data);
using Results = std::vector<U64>;

TEST_P(Data, MovPacksAndUnpacks) {
  const std::vector<Results> in = {{0x1122334455667788}, {0xFFFFFFFFAABBCCDD}};
  EXPECT_EQ(evaluate("mov.b64 %d0, {%r1, %r2};", "%d0", in), Results{0xAABBCCDD55667788});
  EXPECT_EQ(evaluate("mov.b32 %r0, {%h2, %h1};", "%r0", in), Results{0x7788CCDD});
  EXPECT_EQ(evaluate("mov.b64 {_, %r0}, %d1;", "%r0", in), Results{0x11223344});
  EXPECT_EQ(
      evaluate("mov.b64 {%h3, %h4, %h5, %h6}, %d1; mov.b64 %d0, {%h6, %h5, %h4, %h3};", "%d0", in),
      Results{0x7788556633441122});
  EXPECT_EQ(evaluate(".reg .b128 %q; mov.b128 %q, {%d1, %d2}; mov.b128 {_, %d0}, %q;", "%d0", in),
            in[1]);
  EXPECT_EQ(evaluate("mov.v2.b32 {%r1, %r2}, {%r2, %r1}; mov.b64 %d0, {%r1, %r2};", "%d0", in),
            Results{0x55667788AABBCCDD});
}

TEST_P(Data, NarrowLoadsExtendByTheirSign) {
  const std::vector<Results> in = {{0x80F08081}};
  const auto load = [&](std::string_view type, std::string_view result) {
    return evaluate(fmt::format("ld.global.{} {}, [%row+8];", type, result), result, in).at(0);
  };
  EXPECT_EQ(load("s8", "%h0"), 0xFF81);
  EXPECT_EQ(load("u8", "%r0"), 0x81);
  EXPECT_EQ(load("s16", "%d0"), 0xFFFFFFFFFFFF8081);
  EXPECT_EQ(load("u32", "%d0"), 0x80F08081);
  EXPECT_EQ(load("s32", "%d0"), 0xFFFFFFFF80F08081);
}

// Each pattern takes a different path. The first warp finds the memory and the later ones reuse it.
TEST_P(Data, EveryWidthAndPatternPassesThroughEverySpace) {
  constexpr U32 kThreads = 100;
  struct Shape {
    const char* type;
    const char* registers;
    U32 bytes;
  };
  struct Pattern {
    U32 factor;  // thread t reads element t * factor % 128
    U32 skip;    // unless t & skip
  };
  const auto input = array(counting<std::uint16_t>(128 * 16));
  for (const auto [type, registers, bytes] : {Shape{"u8", "%h1", 1},
                                              {"b16", "%h1", 2},
                                              {"v4.u8", "{%h1,%h2,%h3,%h4}", 4},
                                              {"f64", "%d1", 8},
                                              {"v4.b32", "{%r1,%r2,%r3,%r4}", 16},
                                              {"v8.f32", "{%r1,%r2,%r3,%r4,%r5,%r6,%r7,%r8}", 32},
                                              {"v4.b64", "{%d1,%d2,%d3,%d4}", 32}}) {
    for (const auto [factor, skip] : {Pattern{1, 0}, {0, 0}, {7, 0}, {1, 2}, {0, 5}, {1, 64}}) {
      const auto output = array<std::uint8_t>(kThreads * bytes);
      const std::string body = fmt::format(
          R"(.shared .align 32 .b8 s[4096]; .local .align 32 .b8 l[64];
          and.b32 %r9, %t, {skip}; setp.eq.u32 %p1, %r9, 0;
          mul.lo.u32 %r9, %t, {factor}; and.b32 %r9, %r9, 127; mad.wide.u32 %d9, %r9, {bytes}, %a0;
          @%p1 ld.global.nc.L1::no_allocate.{type} {regs}, [%d9];
          mov.u32 %r10, s; mad.lo.u32 %r10, %t, {bytes}, %r10;
          @%p1 st.shared.{type} [%r10], {regs};
          cvt.u64.u32 %d10, %r10; cvta.shared.u64 %d10, %d10; ld.{type} {regs}, [%d10];
          mov.u64 %d11, l; and.b32 %r9, %r9, 1; mad.wide.u32 %d11, %r9, 32, %d11;
          @%p1 st.local.{type} [%d11], {regs}; ld.local.{type} {regs}, [%d11];
          cvta.local.u64 %d11, %d11; ld.{type} {regs}, [%d11];
          mad.wide.u32 %d9, %t, {bytes}, %a1; @%p1 st.{type} [%d9], {regs};)",
          fmt::arg("skip", skip), fmt::arg("factor", factor), fmt::arg("bytes", bytes),
          fmt::arg("type", type), fmt::arg("regs", registers));
      ASSERT_TRUE(is_clean(run_body(body, {1}, {kThreads}, {input, output}))) << body;
      const auto expected = [&, factor = factor, skip = skip, bytes = bytes](U32 i) {
        const U32 t = i / bytes;
        return (t & skip) != 0 ? std::byte()
                               : std::as_bytes(input)[t * factor % 128 * bytes + i % bytes];
      };
      EXPECT_TRUE(each_is(output, expected)) << body;
    }
  }
}

TEST_P(Data, AnAddressKeepsTheIndexThatItWasMadeFrom) {
  const auto table = array(counting<U32>(200));
  const auto out = array<U32>(64);
  const auto read = [&](const std::string& body) {
    EXPECT_TRUE(
        is_clean(run_body(body + "st.u32 [%w0], %r0;", {1}, {64}, {out, table.subspan(100)})));
    return out;
  };
  EXPECT_TRUE(each_is(read(R"(sub.s32 %r1, %t, 40; cvt.s64.s32 %d1, %r1; shl.b64 %d2, %d1, 2;
      add.s64 %d3, %d2, %a1; ld.global.u32 %r0, [%d3+4];)"),
                      [](U32 t) { return t + 61; }));
  EXPECT_TRUE(each_is(read(R"(mov.u32 %r1, %t; mad.wide.u32 %d1, %r1, 4, %a1; add.u32 %r1, %r1, 1;
      ld.global.u32 %r0, [%d1];)"),
                      [](U32 t) { return t + 100; }));
  // The address is used a turn of the loop after it was made.
  EXPECT_TRUE(each_is(read(R"(mov.u32 %r1, 0; again: add.u32 %r2, %r1, %t; setp.eq.u32 %p1, %r1, 3;
      @%p1 bra done; mad.wide.u32 %d1, %r2, 4, %a1; add.u32 %r1, %r1, 1; bra again;
      done: ld.global.u32 %r0, [%d1];)"),
                      [](U32 t) { return t + 102; }));
  // The base is the same for a whole launch, but not in every lane.
  EXPECT_TRUE(each_is(read(R"(mov.u32 %r1, %laneid; mad.wide.u32 %d1, %r1, 4, %a1;
      mad.wide.u32 %d2, %t, 4, %d1; ld.global.u32 %r0, [%d2];)"),
                      [](U32 t) { return t + t % 32 + 100; }));
}

TEST_P(Data, FreshMemoryHoldsTheFillByte) {
  reconfigure(device, [](Settings& settings) { settings.fill = 0xA5; });
  const auto shared = array<U32>(128);
  const auto local = array<U32>(128);
  EXPECT_TRUE(each_is(shared, [](U32) { return 0xA5A5A5A5; }));
  std::ranges::fill(shared, 0);
  std::ranges::fill(local, 0);
  ASSERT_TRUE(is_clean(run_body(R"(.shared .u32 s; .local .u32 l;
      ld.shared.u32 %r1, [s]; st.global.u32 [%w0], %r1; ld.local.u32 %r1, [l];
      st.global.u32 [%w1], %r1; bar.sync 0; st.shared.u32 [s], 1; st.local.u32 [l], 1;)",
                                {2}, {64}, {shared, local})));
  EXPECT_TRUE(each_is(shared, [](U32) { return 0xA5A5A5A5; }));
  EXPECT_TRUE(each_is(local, [](U32) { return 0xA5A5A5A5; }));
}

TEST_P(Data, ModuleVariablesHoldTheirInitialisers) {
  const auto out = array<U32>(3);
  ASSERT_TRUE(is_clean(run_body(R"(ld.global.u64 %d1, [pointer]; ld.u32 %r1, [%d1];
      mov.u64 %d2, table; mad.wide.u32 %d2, %t, 4, %d2; ld.const.u32 %r2, [%d2];
      ld.u32 %r3, [zero]; add.u32 %r1, %r1, %r2; add.u32 %r1, %r1, %r3; st.u32 [%w0], %r1;)",
                                {1}, {3}, {out}, R"(.const .u32 table[3] = {1, 2};
      .global .u32 values[2] = {10, 20}; .global .u32 zero;
      .global .u64 pointer = generic(values) + 4;)")));
  EXPECT_EQ(std::vector(out.begin(), out.end()), (std::vector<U32>{21, 22, 20}));
}

TEST_P(Data, AKernelParameterHasAnAddress) {
  const auto out = array<U32>(8);
  ASSERT_TRUE(is_clean(run_body(R"(mov.u64 %d1, a1; mad.wide.u32 %d1, %t, 1, %d1;
      ld.param.u8 %r1, [%d1]; st.u32 [%w0], %r1;)",
                                {1}, {8}, {out, 0x0807060504030201})));
  EXPECT_TRUE(each_is(out, [](U32 i) { return i + 1; }));
}

TEST_P(Data, IsspacepKnowsEachSpace) {
  for (const char* space : {"global", "const", "shared", "local"}) {
    for (const char* asked : {"global", "const", "shared", "local"}) {
      const auto body =
          fmt::format(".{0} .u32 v; cvta.{0}.u64 %d2, v; isspacep.{1} %p0, %d2;", space, asked);
      EXPECT_EQ(evaluate(body, "%p0", {{0}}).at(0), std::string_view(space) == asked) << body;
    }
  }
}

TEST_P(Data, EveryThreadOfAThreeDimensionalLaunchKnowsItsPlace) {
  const auto out = array<U32>(2 * 3 * 4 * 5 * 3 * 7);
  std::string body = "mov.u32 %r0, 0;";
  for (const char* id : {"ctaid.z", "ctaid.y", "ctaid.x", "tid.z", "tid.y", "tid.x"}) {
    body +=
        fmt::format("mov.u32 %r1, %n{0}; mov.u32 %r2, %{0}; mad.lo.u32 %r0, %r0, %r1, %r2;", id);
  }
  body += "mad.wide.u32 %d0, %r0, 4, %a0; mov.u32 %r3, %lanemask_le; st.u32 [%d0], %r3;";
  ASSERT_TRUE(is_clean(run_body(body, {2, 3, 4}, {5, 3, 7}, {out})));
  EXPECT_TRUE(each_is(out, [](U32 i) { return (U64{2} << (i % 105 % 32)) - 1; }));
}

TEST_P(Data, AtomicsUpdateMemoryAndReturnWhatWasThere) {
  struct Case {
    const char* instruction;
    U64 before, operand, after;
  };
  for (const Case& c : {
           Case{"add.u32 %r0, [%d9], %r1", 0x1FFFFFFFF, 2, 0x100000001},
           {"add.u64 %d0, [%d9], %d1", 0xFFFFFFFF, 2, 0x100000001},
           {"min.s32 %r0, [%d9], %r1", 5, 0xFFFFFFFF, 0xFFFFFFFF},
           {"min.u32 %r0, [%d9], %r1", 5, 0xFFFFFFFF, 5},
           {"max.s64 %d0, [%d9], %d1", ~U64{0}, 3, 3},
           {"inc.u32 %r0, [%d9], %r1", 7, 7, 0},
           {"dec.u32 %r0, [%d9], %r1", 0, 7, 7},
           {"and.b64 %d0, [%d9], %d1", 0x300000003, 0x100000002, 0x100000002},
           {"xor.b32 %r0, [%d9], %r1", 6, 3, 5},
           {"exch.b64 %d0, [%d9], %d1", 6, 0x900000009, 0x900000009},
           {"cas.b32 %r0, [%d9], %r1, 9", 6, 6, 9},
           {"cas.b32 %r0, [%d9], %r1, 9", 6, 5, 6},
           {"cas.b16 %h0, [%d9], %h1, 9", 0x70006, 6, 0x70009},
           {"add.f32 %r0, [%d9], %r1", 0x3F800000, 0x40000000, 0x40400000},
           {"add.f64 %d0, [%d9], %d1", std::bit_cast<U64>(0.5), std::bit_cast<U64>(2.0),
            std::bit_cast<U64>(2.5)},
           {"add.noftz.f16 %h0, [%d9], %h1", 0x6800, 0x3C00, 0x6800},  // 2048 + 1 is a tie
           {"add.noftz.bf16x2 %r0, [%d9], %r1", 0x3F804000, 0x3F803F80, 0x40004040},
           {"max.noftz.v2.f16 {%h0, %h5}, [%d9], {%h1, %h1}", 0x7E008000, 0, 0},
       }) {
    for (const char* place : {"mov.u64 %d9, %a1;", ".shared .u64 s; cvta.shared.u64 %d9, s;"}) {
      const auto out = array<U64>(2);
      const std::string_view text = c.instruction;
      const std::size_t result = text.find('%');
      const int bits = text[result + 1] == 'd' ? 64 : text[result + 1] == 'r' ? 32 : 16;
      const std::string body = fmt::format(
          "{} st.u64 [%d9], %a2; mov.u64 %d1, %a3; cvt.u32.u64 %r1, %d1; cvt.u16.u64 %h1, %d1;"
          "atom.{}; st.b{} [%a0], {}; ld.u64 %d2, [%d9]; st.u64 [%a0+8], %d2;",
          place, text, bits, text.substr(result, 3));
      ASSERT_TRUE(is_clean(run_body(body, {1}, {1}, {out, array<U64>(1), c.before, c.operand})));
      EXPECT_EQ(out[0], c.before & ~U64{0} >> (64 - bits)) << body;
      EXPECT_EQ(out[1], c.after) << body;
    }
  }
}

TEST_P(Data, FloatAtomicsFlushSubnormalsOnlyInGlobalMemory) {
  const auto out = array<U32>(2);
  ASSERT_TRUE(is_clean(run_body(R"(.shared .f32 s; red.shared.add.f32 [s], 0f00000001;
      red.global.add.f32 [%a0], 0f00000001; ld.shared.u32 %r1, [s]; st.u32 [%a0+4], %r1;)",
                                {1}, {32}, {out})));
  EXPECT_EQ(out[0], 0);
  EXPECT_EQ(out[1], 32);
}

TEST_P(Data, GuardedVectorReductionsCountOnlyTheirLanes) {
  const auto sums = array<float>(4);
  ASSERT_TRUE(is_clean(run_body(R"(setp.ge.u32 %p1, %t, 10;
      @!%p1 red.global.v4.f32.add [%a0], {0.0, 1.0, 2.0, 3.0};)",
                                {3}, {64}, {sums})));
  EXPECT_TRUE(each_is(sums, [](U32 i) { return 30 * i; }));
}

TEST_P(Data, AddressesOfParametersAndConstantsFitIn32Bits) {
  const auto out = array<U32>(3);
  ASSERT_TRUE(is_clean(run_body(
      "mov.b32 %r1, a1; cvt.u64.u32 %d1, %r1; cvta.param.u64 %d2, %d1; ld.u32 %r2, [%d2];"
      "ld.param.u32 %r3, [%r1+4]; mov.b32 %r4, table; add.u32 %r4, %r4, 4; ld.const.u32 %r5, [%r4];"
      "st.global.v2.u32 [%a0], {%r2, %r3}; st.global.u32 [%a0+8], %r5;",
      {1}, {1}, {out, U64{2} << 32 | 1}, ".const .u32 table[2] = {9, 3};")));
  EXPECT_TRUE(each_is(out, [](U32 i) { return i + 1; }));
}

}  // namespace
}  // namespace kvet::vgpu
