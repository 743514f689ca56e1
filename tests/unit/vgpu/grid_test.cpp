// Progress and determinism across blocks and host threads; budgets; probes.
#include <fmt/format.h>

#include <bit>
#include <cfenv>

#include "vgpu/expect.h"

namespace kvet::vgpu {
namespace {

class Grids : public OnEachTarget {
 protected:
  Grids() { use_threads(3); }
  void use_threads(unsigned threads) {
    reconfigure(device, [&](Settings& settings) { settings.threads = threads; });
  }
};
KVET_ON_EACH_TARGET(Grids);

// Long enough that host threads are started, and uneven, so that blocks finish out of order.
const std::string kWork =
    R"(mov.u32 %r19, %ctaid.x; mul.lo.u32 %r19, %r19, 77; rem.u32 %r19, %r19, 300;
    work: sub.s32 %r19, %r19, 1; setp.gt.s32 %p8, %r19, 0; @%p8 bra work;)";

TEST_P(Grids, FloatAtomicsSumInOneOrderOnAnyNumberOfThreads) {
  const auto sum_with = [&](unsigned threads, U64 seed) {
    use_threads(threads);
    reconfigure(device, [&](Settings& settings) { settings.seed = seed; });
    const auto sum = array<U32>(1);
    const LaunchResult result = run_body(kWork + R"(add.u32 %r1, %i, 1; cvt.rn.f32.u32 %r1, %r1;
        sin.approx.f32 %r1, %r1; red.global.add.f32 [%a0], %r1;)",
                                         {60}, {128}, {sum});
    EXPECT_TRUE(is_clean(result));
    return std::pair(sum[0], result.warp_instructions);
  };
  const auto alone = sum_with(1, 5);
  EXPECT_EQ(sum_with(2, 5), alone);
  EXPECT_EQ(sum_with(7, 5), alone);
  EXPECT_NE(sum_with(1, 6).first, alone.first);
}

TEST_P(Grids, ASpinLockIsPassedBetweenLanesWarpsAndBlocks) {
  const auto memory = array<U32>(2);
  ASSERT_TRUE(is_clean(run_body(R"(
      spin: atom.global.cas.b32 %r1, [%a0], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra spin;
      ld.global.u32 %r2, [%a0+4]; add.u32 %r2, %r2, 1; st.global.u32 [%a0+4], %r2;
      membar.gl; atom.global.exch.b32 %r3, [%a0], 0; bar.sync 0;)",
                                {3}, {40}, {memory})));
  EXPECT_EQ(memory[1], 120);
}

TEST_P(Grids, AWarpMayWaitForALaterWarp) {
  const auto out = array<U32>(64);
  ASSERT_TRUE(is_clean(run_body(R"(.shared .u32 flag; setp.eq.u32 %p1, %t, 63;
      @%p1 st.volatile.shared.u32 [flag], 4;
      spin: ld.volatile.shared.u32 %r1, [flag]; setp.eq.u32 %p2, %r1, 0; @%p2 bra spin;
      st.u32 [%w0], %r1;)",
                                {1}, {64}, {out})));
  EXPECT_TRUE(each_is(out, [](U32) { return 4; }));
}

TEST_P(Grids, ResidentBlocksMeetAtAGridBarrier) {
  const std::string arrive = kWork + R"(.shared .u32 seen; st.u32 [%w0], %i; bar.sync 0;
      setp.eq.u32 %p1, %t, 0; @%p1 red.release.gpu.add.u32 [%a2], 1;)";
  const std::string leave = R"(xor.b32 %r2, %i, 1023; mad.wide.u32 %d1, %r2, 4, %a0;
      ld.u32 %r2, [%d1]; st.u32 [%w1], %r2;)";
  const char* one_spins = R"(@!%p1 bra met;
      spin: ld.acquire.gpu.u32 %r1, [%a2]; setp.lt.u32 %p2, %r1, 16; @%p2 bra spin; met: bar.sync 0;)";
  const char* block_spins = R"(spin: bar.sync 0; @!%p1 bra read; ld.volatile.u32 %r1, [%a2];
      st.shared.u32 [seen], %r1; read: bar.sync 0; ld.shared.u32 %r1, [seen];
      setp.lt.u32 %p2, %r1, 16; @%p2 bra spin;)";
  for (const char* wait : {one_spins, block_spins}) {
    const auto out = array<U32>(1024);
    ASSERT_TRUE(is_clean(run_body(fmt::format("{}{}{}", arrive, wait, leave), {16}, {64},
                                  {array<U32>(1024), out, array<U32>(1)})));
    EXPECT_TRUE(each_is(out, [](U32 i) { return 1023 - i; }));
  }
  // A GPU hangs too if the blocks do not all fit at once.
  reconfigure(device, [](Settings& settings) { settings.multiprocessors = 1; });
  instruction_budget = 200'000;
  EXPECT_TRUE(
      ends_with(run_body(arrive + one_spins, {16}, {512}, {array<U32>(8192), 0, array<U32>(1)}),
                FindingKind::kBudget));
}

TEST_P(Grids, EachBlockMayWaitForTheOneBefore) {
  const auto prefix = array<U32>(201);
  prefix[0] = 1;
  ASSERT_TRUE(is_clean(run_body(kWork + R"(
      spin: ld.relaxed.gpu.u32 %r1, [%w0]; setp.eq.u32 %p1, %r1, 0; @%p1 bra spin;
      add.u32 %r1, %r1, %i; st.release.gpu.u32 [%w0+4], %r1;)",
                                {200}, {1}, {prefix})));
  EXPECT_TRUE(each_is(prefix, [](U32 i) { return 1 + i * (i - 1) / 2; }));
}

TEST_P(Grids, TheBudgetEndsAnEndlessLoopAtOnePlace) {
  instruction_budget = 100'000;
  const auto small = array<U32>(1);
  std::vector<U64> counts;
  for (const unsigned threads : {1, 4}) {
    use_threads(threads);
    const LaunchResult result = run_body(kWork + R"(setp.lt.u32 %p1, %i, 1283; @%p1 ret;
        .loc 1 9 0
        spin: ld.u32 %r1, [%a0+4]; bra spin;)",
                                         {40}, {64}, {small}, ".file 1 \"loop.cu\"\n");
    ASSERT_TRUE(ends_with(result, FindingKind::kBudget));
    EXPECT_EQ(result.fatal()->source.line, 9);
    EXPECT_EQ(result.fatal()->block.x, 20);
    EXPECT_EQ(result.warp_instructions, instruction_budget);
    counts.push_back(result.findings.at(0).count);
  }
  EXPECT_EQ(counts[0], counts[1]);
}

TEST_P(Grids, TheBudgetEndsEveryKindOfLongRun) {
  instruction_budget = 50'000;
  EXPECT_TRUE(ends_with(run_body("spin: bra spin;", {1}, {1}), FindingKind::kBudget));
  EXPECT_TRUE(ends_with(run_body("spin: bar.sync 0; bra spin;", {1}, {64}), FindingKind::kBudget));
  EXPECT_TRUE(ends_with(run_body("st.u32 [%a0], 1;", {1U << 30, 65535}, {1}, {array<U32>(1)}),
                        FindingKind::kBudget));
  EXPECT_TRUE(ends_with(run_body("call f, (60);", {1}, {1}, {}, R"(.func f(.reg .u32 n) {
      .reg .pred p; setp.eq.u32 p, n, 0; @p ret; sub.u32 n, n, 1; call f, (n); call f, (n); ret; })"),
                        FindingKind::kBudget));
}

TEST_P(Grids, TheBudgetEndsDivergedLoopsThatMeetAtABarrier) {
  instruction_budget = 100'000;
  EXPECT_TRUE(ends_with(run_body(R"(setp.lt.u32 %p1, %t, 16; @%p1 bra low;
      high: barrier.sync 0; bra high;
      low: barrier.sync 0; bra low;)",
                                 {1}, {32}),
                        FindingKind::kBudget));
}

TEST_P(Grids, VolatileReadsThatMakeProgressKeepAWarpTogether) {
  const auto masks = array<U32>(32);
  for (U64 items = 60 * 32 + 1; items < 80 * 32; items += 32) {
    ASSERT_TRUE(is_clean(run_body(R"(mov.u32 %r1, %t; cvt.u32.u64 %r2, %a1;
        next: ld.volatile.u32 %r3, [%w0]; add.u32 %r1, %r1, 32;
        setp.lt.u32 %p1, %r1, %r2; @%p1 bra next;
        activemask.b32 %r3; st.u32 [%w0], %r3;)",
                                  {1}, {32}, {masks, items})));
    EXPECT_TRUE(each_is(masks, [](U32) { return kAllLanes; })) << items;
  }
}

TEST_P(Grids, ALoopThatWatchesTheClockEnds) {
  EXPECT_TRUE(is_clean(run_body(R"(mov.u64 %d1, %clock64; wait: nanosleep.u32 1000;
      mov.u64 %d2, %clock64; sub.u64 %d2, %d2, %d1; setp.lt.u64 %p1, %d2, 1000000; @%p1 bra wait;)",
                                {1}, {32})));
}

TEST_P(Grids, TheHostsFloatModesNeitherEnterNorChange) {
  const auto out = array<U32>(1);
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  run_body("cvt.rn.f32.u32 %r1, %n; add.f32 %r1, %r1, 0f30000000; st.u32 [%a0], %r1;", {1}, {1},
           {out});
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(mode, FE_UPWARD);
  EXPECT_EQ(out[0], std::bit_cast<U32>(1.0F));
}

TEST_P(Grids, WritersNameEachStoreAndAllocation) {
  const auto first = array<U32>(64);
  const auto second = array<U32>(64);
  const LaunchResult result =
      run_body(R"(.loc 1 3 0
      ld.u32 %r1, [%w2]; st.u32 [%w0], %r1;
      .loc 1 4 0
      red.add.u32 [%w1], 1;)",
               {2}, {32}, {first, second, array<U32>(64)}, ".file 1 \"k.cu\"\n");
  ASSERT_EQ(result.writers.size(), 2);
  for (const Writer& writer : result.writers) {
    EXPECT_EQ(writer.allocation, Argument(writer.source.line == 3 ? first : second).bits);
  }
}

TEST_P(Grids, AProbeChecksAHugeLaunchWithoutItsMemory) {
  constexpr U64 kElements = U64{3} << 30;
  const auto real = array<U32>(1);
  reconfigure(device, [](Settings& settings) {
    settings.probe = true;
    settings.memory_limit = 1 << 20;
  });
  const auto huge = array<U32>(kElements);
  ASSERT_NE(huge.data(), nullptr);
  const Dim3 grid{kElements / 256};
  EXPECT_TRUE(
      is_clean(run_body("ld.u32 %r1, [%w0]; st.u32 [%w0], 1; red.add.u32 [%w0], 1;"
                        "st.u32 [%a1], 1;",
                        grid, {256}, {huge, real})));
  EXPECT_EQ(real[0], 0);

  const LaunchResult overflow =
      run_body("mad.wide.s32 %d1, %i, 4, %a0; st.u32 [%d1], 1;", grid, {256}, {huge});
  ASSERT_TRUE(ends_with(overflow, FindingKind::kOutOfBounds, "before the start"));
  EXPECT_EQ(overflow.fatal()->access->region->bytes, 4 * kElements);
}

TEST_P(Grids, AProbeAbandonsBlocksThatDoNotEnd) {
  reconfigure(device, [](Settings& settings) { settings.probe = true; });
  const LaunchResult stuck = run_body("bar.sync 0, 64;", {2, 2, 2}, {32});
  EXPECT_TRUE(is_clean(stuck));
  EXPECT_EQ(stuck.abandoned_blocks, 8);
  // Unused arithmetic counts toward the allowance but takes no time.
  std::string body = "spin: ld.volatile.u32 %r1, [%a0];";
  for (int i = 0; i < 200; ++i) body += "add.u32 %r2, %r1, 1;";
  const LaunchResult spinning = run_body(body + "bra spin;", {1}, {32}, {array<U32>(1)});
  EXPECT_TRUE(is_clean(spinning));
  EXPECT_EQ(spinning.abandoned_blocks, 1);
}

}  // namespace
}  // namespace kvet::vgpu
