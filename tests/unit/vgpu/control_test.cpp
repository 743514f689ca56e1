// Branches, calls, and the runtime's device functions.
#include <fmt/format.h>

#include <array>
#include <random>

#include "vgpu/expect.h"

namespace kvet::vgpu {
namespace {

using Control = OnEachTarget;
KVET_ON_EACH_TARGET(Control);

// Jumps anywhere, and writes some registers once and some often, to try what the decoder infers.
struct RandomProgram {
  static constexpr unsigned kRegisters = 20;
  static constexpr unsigned kPredicates = 3;
  static constexpr U32 kJumps = 12;

  enum Kind : std::uint8_t { kAdd, kMove, kConstant, kCompare, kWiden, kLoad, kJump, kKinds };
  struct Step {
    unsigned kind, to, a, b, guard, target;
  };

  explicit RandomProgram(unsigned seed) : steps(40) {
    std::mt19937 random(seed);
    const auto below = [&](std::size_t limit) { return static_cast<unsigned>(random() % limit); };
    for (Step& step : steps) {
      step = {below(kKinds),     below(kRegisters),      below(kRegisters),
              below(kRegisters), below(2 * kPredicates), below(steps.size())};
    }
  }

  std::string text() const {
    std::string ptx =
        ".reg .b32 %jumps, %x, %sum; .reg .b64 %y; mov.u32 %jumps, 0; mov.u32 %r0, %t;"
        "and.b32 %x, %t, 5; setp.eq.u32 %p0, %x, 1;";
    for (unsigned i = 0; i < steps.size(); ++i) {
      const auto [kind, to, a, b, guard, target] = steps[i];
      const std::string when = guard < kPredicates ? fmt::format("@%p{} ", guard) : "";
      const std::array<std::string, kKinds> forms = {
          fmt::format("{}mad.lo.u32 %r{}, %r{}, 3, %r{};", when, to, a, b),
          fmt::format("{}mov.u32 %r{}, %r{};", when, to, a),
          fmt::format("{}mov.u32 %r{}, {};", when, to, target),
          fmt::format("{}setp.lt.u32 %p{}, %r{}, %r{};", when, to % kPredicates, a, b),
          fmt::format("mov.b64 %y, {{%r{}, %t}}; {}mov.b64 {{_, %r{}}}, %y;", a, when, to),
          fmt::format("and.b32 %r{0}, %r{0}, 63; mul.wide.u32 %d{0}, %r{0}, 4;"
                      "add.s64 %d{0}, %a1, %d{0}; {1}ld.global.u32 %r{2}, [%d{0}+4];",
                      a, when, to),
          fmt::format("add.u32 %jumps, %jumps, 1; setp.lt.and.u32 %p9, %jumps, {}, !%p{};"
                      "@%p9 bra L{};",
                      kJumps, to % kPredicates, target)};
      ptx += fmt::format("L{}: {}\n", i, forms[kind]);
    }
    ptx += "mov.u32 %sum, 0;";
    for (unsigned r = 0; r < kRegisters; r += 2)
      ptx += fmt::format("mad.lo.u32 %sum, %sum, 31, %r{};", r);
    return ptx + "st.global.u32 [%w0], %sum;";
  }

  U32 interpret(U32 thread) const {
    std::array<U32, kRegisters> r{thread};
    std::array<bool, kPredicates> p{(thread & 5) == 1};
    U32 jumps = 0;
    for (unsigned next = 0; next < steps.size();) {
      const auto [kind, to, a, b, guard, target] = steps[next++];
      if (kind == kJump && ++jumps < kJumps && !p[to % kPredicates]) next = target;
      if (kind == kLoad) r[a] &= 63;
      if (guard < kPredicates && !p[guard]) continue;
      if (kind == kAdd) r[to] = r[a] * 3 + r[b];
      if (kind == kMove) r[to] = r[a];
      if (kind == kConstant) r[to] = target;
      if (kind == kCompare) p[to % kPredicates] = r[a] < r[b];
      if (kind == kWiden) r[to] = thread;
      if (kind == kLoad) r[to] = r[a] + 1;
    }
    U32 sum = 0;
    for (unsigned i = 0; i < kRegisters; i += 2) sum = sum * 31 + r[i];
    return sum;
  }

  std::vector<Step> steps;
};

TEST_P(Control, RandomFlowGraphsAgreeWithRunningEachThreadAlone) {
  const auto table = array(counting<U32>(65));
  const auto out = array<U32>(50);
  for (unsigned seed = 0; seed < 150; ++seed) {
    const RandomProgram program(seed);
    ASSERT_TRUE(is_clean(run_body(program.text(), {1}, {50}, {out, table}))) << seed;
    ASSERT_TRUE(each_is(out, [&](U32 t) { return program.interpret(t); })) << program.text();
  }
}

TEST_P(Control, LanesReconvergeWhereverTheCompilerPutTheBlocks) {
  const auto in_loop = array<U32>(32);
  const auto after = array<U32>(32);
  ASSERT_TRUE(is_clean(run_body(R"(
            mov.u32 %r1, 0; mov.u32 %r3, -1; bra top;
      done: activemask.b32 %r2; st.u32 [%w1], %r2; ret;
      top:  activemask.b32 %r2; setp.lt.u32 %p3, %r1, 4; @%p3 and.b32 %r3, %r3, %r2;
            add.u32 %r1, %r1, 1; add.u32 %r4, %r1, %t; and.b32 %r4, %r4, 3;
            setp.eq.and.u32 %p1, %r4, 0, %p3; @%p1 bra top;
            setp.eq.u32 %p1, %r4, 1; @%p1 bra cold;
      join: st.u32 [%w0], %r3; add.u32 %r5, %t, 5; setp.lt.u32 %p2, %r1, %r5; @%p2 bra top;
            bra done;
      cold: st.u32 [%w1], 0; bra join;)",
                                {1}, {32}, {in_loop, after})));
  EXPECT_TRUE(each_is(in_loop, [](U32) { return kAllLanes; }));
  EXPECT_TRUE(each_is(after, [](U32) { return kAllLanes; }));
}

TEST_P(Control, IndexedBranchesPickTheirTarget) {
  const auto out = array<U32>(3);
  const char* body = R"(targets: .branchtargets a, b, a; brx.idx %t, targets;
      a: st.u32 [%w0], 7; ret; b: st.u32 [%w0], 8;)";
  ASSERT_TRUE(is_clean(run_body(body, {1}, {3}, {out})));
  EXPECT_TRUE(each_is(out, [](U32 t) { return 7 + t % 2; }));
  EXPECT_TRUE(ends_with(run_body(body, {1}, {4}, {out}), FindingKind::kInvalidAddress));
}

TEST_P(Control, RecursionKeepsEachCallsRegistersAndLocals) {
  const auto out = array<U32>(40);
  ASSERT_TRUE(is_clean(run_body(R"(rem.u32 %r1, %t, 11;
      { .param .b32 in; .param .b32 back; st.param.b32 [in], %r1; call (back), fib, (in);
        ld.param.b32 %r2, [back]; } st.u32 [%w0], %r2;)",
                                {1}, {40}, {out}, R"(
      .func (.param .b32 result) fib(.param .b32 argument) {
        .local .u32 kept; .reg .b32 n, a, b; .reg .pred small;
        ld.param.b32 n, [argument]; st.param.b32 [result], n; setp.lt.u32 small, n, 2; @small ret;
        { .param .b32 in; .param .b32 back; sub.u32 a, n, 1; st.param.b32 [in], a;
          call (back), fib, (in); ld.param.b32 a, [back]; st.local.u32 [kept], a; }
        { .param .b32 in; .param .b32 back; sub.u32 b, n, 2; st.param.b32 [in], b;
          call (back), fib, (in); ld.param.b32 b, [back]; }
        ld.local.u32 a, [kept]; add.u32 a, a, b; st.param.b32 [result], a; ret; })")));
  constexpr std::array kFibonacci = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55};
  EXPECT_TRUE(each_is(out, [&](U32 t) { return kFibonacci[t % 11]; }));
}

TEST_P(Control, EndlessRecursionOverflowsTheStack) {
  EXPECT_TRUE(ends_with(run_body("call f;", {1}, {2}, {}, ".func f() { call f; ret; }"),
                        FindingKind::kOutOfBounds, "stack overflow"));
}

TEST_P(Control, EachLaneMayCallADifferentFunction) {
  const char* functions = R"(
      .func (.reg .u32 y) twice(.reg .u32 x) { add.u32 y, x, x; ret; }
      .func (.reg .u32 y) square(.reg .u32 x) { mul.lo.u32 y, x, x; ret; }
      .global .u64 table[3] = {twice, square};)";
  const char* body = R"(mov.u64 %d1, table; cvt.u32.u64 %r1, %a1; rem.u32 %r1, %t, %r1;
      mad.wide.u32 %d1, %r1, 8, %d1; ld.global.u64 %d2, [%d1];
      type: .callprototype (.reg .u32 _) _ (.reg .u32 _); call (%r2), %d2, (%t), type;
      activemask.b32 %r3; and.b32 %r2, %r2, %r3; st.u32 [%w0], %r2;)";
  const auto out = array<U32>(32);
  ASSERT_TRUE(is_clean(run_body(body, {1}, {32}, {out, 2}, functions)));
  EXPECT_TRUE(each_is(out, [](U32 t) { return t % 2 == 0 ? 2 * t : t * t; }));
  EXPECT_TRUE(
      ends_with(run_body(body, {1}, {32}, {out, 3}, functions), FindingKind::kInvalidAddress));
}

TEST_P(Control, AStructurePassedByValueCanBeIndexed) {
  const auto out = array<U32>(8);
  ASSERT_TRUE(is_clean(run_body(R"({ .param .align 4 .b8 s[8]; st.param.b32 [s], 0x03020100;
      st.param.v2.b8 [s+4], {4, 5}; st.param.b8 [s+7], 7; st.param.b8 [s+6], 6;
      call (%r1), pick, (s, %t); } st.u32 [%w0], %r1;)",
                                {1}, {8}, {out}, R"(
      .func (.reg .u32 y) pick(.param .align 4 .b8 bytes[8], .reg .u32 i) { .reg .u64 p;
        mov.u64 p, bytes; mad.wide.u32 p, i, 1, p; ld.local.u8 y, [p]; ret; })")));
  EXPECT_TRUE(each_is(out, [](U32 t) { return t; }));
}

TEST_P(Control, AllocaGivesEachThreadItsOwnSize) {
  const auto out = array<U32>(32);
  ASSERT_TRUE(is_clean(run_body(R"(stacksave.u64 %d1; mad.wide.u32 %d2, %t, 4, 4;
      alloca.u64 %d3, %d2, 16; alloca.u64 %d4, 4; add.u64 %d3, %d3, %d2;
      st.local.u32 [%d3-4], %t; st.local.u32 [%d4], 99; ld.local.u32 %r1, [%d3-4];
      stackrestore.u64 %d1; st.u32 [%w0], %r1;)",
                                {1}, {32}, {out})));
  EXPECT_TRUE(each_is(out, [](U32 t) { return t; }));
}

std::string text_variable(std::string_view name, std::string_view text) {
  std::string bytes;
  for (const char character : text) bytes += fmt::format("{}, ", int{character});
  return fmt::format(".global .b8 {}[{}] = {{{}0}};", name, text.size() + 1, bytes);
}

TEST_P(Control, PrintfWritesInThreadOrder) {
  const LaunchResult result =
      run_body(R"(.local .align 8 .b8 list[32];
      st.local.u32 [list], %i; st.local.f64 [list+8], 2.5; cvta.global.u64 %d1, word;
      st.local.u64 [list+16], %d1; st.local.u64 [list+24], -3;
      cvta.global.u64 %d2, format; cvta.local.u64 %d3, list; call (%r1), vprintf, (%d2, %d3);)",
               {2}, {2}, {},
               text_variable("format", "%02d %.2f %-3s|%lld%%%n\n") + text_variable("word", "ab") +
                   ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);");
  ASSERT_TRUE(is_clean(result));
  EXPECT_EQ(result.output,
            "00 2.50 ab |-3%%n\n01 2.50 ab |-3%%n\n02 2.50 ab |-3%%n\n03 2.50 ab |-3%%n\n");
}

TEST_P(Control, AFailedAssertionNamesItsThread) {
  const LaunchResult result = run_body(
      R"(cvta.global.u64 %d1, what; cvta.global.u64 %d2, file;
      setp.gt.u32 %p1, %i, 70; @%p1 call __assertfail, (%d1, %d2, 12, %d2, 1);)",
      {4}, {64}, {},
      text_variable("what", "i <= 70") + text_variable("file", "k.cu") +
          ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d,"
          ".param .b64 e);");
  ASSERT_TRUE(ends_with(result, FindingKind::kAssert, "k.cu:12: k.cu: Assertion `i <= 70` failed"));
  EXPECT_EQ(result.fatal()->block.x, 1);
  EXPECT_EQ(result.fatal()->thread.x, 7);
}

TEST_P(Control, DeviceMallocHasALimitAndFreeIsChecked) {
  const char* functions = R"(.extern .func (.param .b64 p) malloc(.param .b64 n);
      .extern .func free(.param .b64 p);)";
  const auto out = array<U32>(4);
  reconfigure(device, [](Settings& settings) { settings.heap_bytes = 30; });
  ASSERT_TRUE(is_clean(run_body(R"(call (%d1), malloc, (8); setp.ne.u64 %p1, %d1, 0;
      @%p1 st.u32 [%d1+4], 5; mov.u32 %r1, 0; @%p1 ld.u32 %r1, [%d1+4]; st.u32 [%w0], %r1;
      call free, (%d1);)",
                                {1}, {4}, {out}, functions)));
  EXPECT_TRUE(each_is(out, [](U32 t) { return t < 3 ? 5 : 0; }));
  EXPECT_TRUE(ends_with(run_body("call free, (%a0);", {1}, {1}, {out}, functions),
                        FindingKind::kInvalidCall));
}

TEST_P(Control, WhatIsLackingIsNamedOnlyIfItRuns) {
  const char* body = "setp.eq.u32 %p1, %t, 40;\n\n@%p1 frobnicate.u32 %r1, %r2;";
  EXPECT_TRUE(is_clean(run_body(body, {1}, {40})));
  EXPECT_TRUE(ends_with(run_body(body, {1}, {41}), FindingKind::kUnsupported,
                        "frobnicate.u32 (PTX line 3)"));
  EXPECT_TRUE(ends_with(run_body("call _Z6absentv;", {1}, {1}, {}, ".extern .func _Z6absentv();"),
                        FindingKind::kUnsupported, "function absent"));
  EXPECT_TRUE(ends_with(run_body("trap;", {1}, {1}), FindingKind::kTrap));
}

TEST_P(Control, MalformedOperandsAreRefused) {
  for (const char* body :
       {"ld.global.u32 %r1;", "ld.global.v2.u32 %r1, [%a0];", "mov.u32 %p1, %r1;",
        "st.global.u32 %a0, 1;", "shfl.sync.b32 %r1, %r2, 0, 0, 0;", "atom.add.b16 %h1, [%a0], 1;",
        "bar.sync;", "mov.b32 %r1, {%h1, %h2, %h3};", "ld.global.u64 %r1, [%p1];",
        "call %d1, %d2, %d3;"}) {
    EXPECT_NE(run_body(body, {1}, {1}).fatal(), nullptr) << body;
  }
}

}  // namespace
}  // namespace kvet::vgpu
