// Warp-wide operations and block barriers.
#include <fmt/format.h>

#include "vgpu/expect.h"

namespace kvet::vgpu {
namespace {

class Sync : public OnEachTarget {
 protected:
  // What each thread leaves in %r0.
  std::span<U32> results(const std::string& body, U32 threads = 32) {
    const auto out = array<U32>(threads);
    EXPECT_TRUE(is_clean(run_body(body + "st.u32 [%w0], %r0;", {1}, {threads}, {out}))) << body;
    return out;
  }
};
KVET_ON_EACH_TARGET(Sync);

TEST_P(Sync, ShufflesFollowCudasRulesForEveryWidth) {
  for (const U32 width : {4U, 32U}) {
    for (const U32 step : {1U, 3U, 19U}) {
      const auto shuffle = [&](const char* mode, U32 clamp) {
        return results(
            fmt::format("shfl.sync.{}.b32 %r0|%p1, %t, {}, {}, -1; @!%p1 add.u32 %r0, %r0, 100;",
                        mode, step, (32 - width) << 8 | clamp));
      };
      EXPECT_TRUE(
          each_is(shuffle("up", 0), [&](U32 t) { return t % width >= step ? t - step : t + 100; }));
      EXPECT_TRUE(each_is(shuffle("down", 31),
                          [&](U32 t) { return t % width + step < width ? t + step : t + 100; }));
      EXPECT_TRUE(each_is(shuffle("bfly", 31), [&](U32 t) {
        return (t ^ step) / width <= t / width ? t ^ step : t + 100;
      }));
      EXPECT_TRUE(each_is(shuffle("idx", 31), [&](U32 t) { return t - t % width + step % width; }));
    }
  }
}

TEST_P(Sync, MembersMayArriveByDifferentInstructions) {
  EXPECT_TRUE(each_is(results(R"(and.b32 %r1, %t, 1; setp.eq.u32 %p1, %r1, 0; @%p1 bra even;
      add.u32 %r2, %t, 100; shfl.sync.bfly.b32 %r0, %r2, 1, 31, -1; bra done;
      even: add.u32 %r3, %t, 200; shfl.sync.bfly.b32 %r4, %r3, 1, 31, -1; mov.u32 %r0, %r4; done:)"),
                      [](U32 t) { return (t ^ 1) + (t % 2 == 0 ? 100 : 200); }));
}

TEST_P(Sync, LanesWithAnotherMaskDoNotEndAWait) {
  EXPECT_TRUE(each_is(results(R"(.shared .u32 s; setp.ge.u32 %p1, %t, 16; @%p1 bra upper;
      bar.warp.sync -1; ld.shared.u32 %r0, [s]; bra done;
      upper: setp.ge.u32 %p2, %t, 24; @%p2 bra last; bar.warp.sync 0xFFFF0000; bra join;
      last: bar.warp.sync 0xFFFF0000;
      join: st.shared.u32 [s], 9; mov.u32 %r0, 9; bar.warp.sync -1; done:)"),
                      [](U32) { return 9; }));
}

TEST_P(Sync, ExitedLanesAreNotWaitedFor) {
  EXPECT_TRUE(each_is(results(R"(setp.lt.u32 %p1, %t, 8; @!%p1 bra leave;
      redux.sync.add.u32 %r0, %t, -1; bra done; leave: st.u32 [%w0], 1; exit; done:)",
                              20),
                      [](U32 t) { return t < 8 ? 28 : 1; }));
}

TEST_P(Sync, VotesAndMatchesKeepToTheirMembers) {
  const std::string halves = R"(setp.lt.u32 %p1, %t, 16; selp.b32 %r9, 0xFFFF, 0xFFFF0000, %p1;
      setp.lt.u32 %p2, %t, 20; shr.u32 %r8, %t, 3;)";
  const auto expect = [&](const std::string& body, U32 lower, U32 upper) {
    EXPECT_TRUE(each_is(results(halves + body), [&](U32 t) { return t < 16 ? lower : upper; }))
        << body;
  };
  const std::string as_number = "selp.u32 %r0, 1, 0, %p0;";
  expect("vote.sync.ballot.b32 %r0, %p2, %r9;", 0xFFFF, 0xF0000);
  expect("vote.sync.all.pred %p0, %p2, %r9;" + as_number, 1, 0);
  expect("vote.sync.any.pred %p0, !%p2, %r9;" + as_number, 0, 1);
  expect("vote.sync.uni.pred %p0, !%p2, %r9;" + as_number, 1, 0);
  expect("selp.b64 %d1, 0, 0x100000000, %p2; match.all.sync.b64 %r0|%p0, %d1, %r9;", 0xFFFF, 0);
  expect("elect.sync %r0|%p0, %r9;", 0, 16);
  expect("sub.s32 %r1, %t, 20; redux.sync.min.s32 %r0, %r1, %r9;", -20, -4);
  expect("sub.s32 %r1, %t, 20; redux.sync.min.u32 %r0, %r1, %r9;", -20, 0);
  expect("redux.sync.or.b32 %r0, %t, %r9;", 15, 31);
  expect("selp.f32 %r1, -2.0, 0f7FC00000, %p2; redux.sync.max.abs.f32 %r0, %r1, %r9;", 0x40000000,
         0x40000000);
  expect("selp.f32 %r1, -2.0, 0f7FC00000, %p2; redux.sync.max.NaN.f32 %r0, %r1, %r9;", 0xC0000000,
         0x7FFFFFFF);
  EXPECT_TRUE(each_is(results(halves + "match.any.sync.b32 %r0, %r8, -1;"),
                      [](U32 t) { return 0xFFU << (t & 24); }));
  EXPECT_TRUE(each_is(results(halves + "elect.sync _|%p0, %r9;" + as_number),
                      [](U32 t) { return t % 16 == 0; }));
}

TEST_P(Sync, ABarrierWaitsForEveryThreadThatHasNotExited) {
  for (const U64 seed : {0, 1, 2}) {
    reconfigure(device, [&](Settings& settings) { settings.seed = seed; });
    EXPECT_TRUE(each_is(results(R"(.shared .u32 s[100]; setp.ge.u32 %p1, %t, 100; @%p1 exit;
        mov.u32 %r1, s; mad.lo.u32 %r2, %t, 4, %r1; and.b32 %r3, %t, 1; setp.eq.u32 %p2, %r3, 0;
        @%p2 bra even; st.shared.u32 [%r2], %t; barrier.sync 0; bra done;
        even: st.shared.u32 [%r2], %t; barrier.sync 0;
        done: mad.lo.s32 %r2, %t, -4, %r1; ld.shared.u32 %r0, [%r2+396];)",
                                200),
                        [](U32 t) { return t < 100 ? 99 - t : 0; }));
  }
}

TEST_P(Sync, BarriersReduce) {
  const auto reduce = [&](const char* barrier) {
    return results(fmt::format("setp.lt.u32 %p1, %t, 45; setp.lt.u32 %p2, %t, 70; mov.u32 %r0, 0;"
                               "{}; @%p0 mov.u32 %r0, 1;",
                               barrier),
                   70)[69];
  };
  EXPECT_EQ(reduce("bar.red.popc.u32 %r0, 0, !%p1"), 25);
  EXPECT_EQ(reduce("bar.red.and.pred %p0, 1, %p1"), 0);
  EXPECT_EQ(reduce("bar.red.and.pred %p0, 1, 96, %p2"), 1);
  EXPECT_EQ(reduce("bar.red.or.pred %p0, 1, %p1"), 1);
  EXPECT_EQ(reduce("bar.red.or.pred %p0, 1, !%p2"), 0);
}

TEST_P(Sync, AProducerAndAConsumerTakeTurnsAtCountedBarriers) {
  EXPECT_TRUE(each_is(results(R"(.shared .u32 s; mov.u32 %r0, 0; mov.u32 %r1, 1;
      setp.ge.u32 %p1, %t, 64; @%p1 bra done; setp.ge.u32 %p1, %t, 32; @%p1 bra produce;
      consume: bar.sync 1, 64; ld.shared.u32 %r2, [s]; bar.arrive 2, 64; mad.lo.u32 %r0, %r0, 10, %r2;
        setp.lt.u32 %p2, %r2, 4; @%p2 bra consume; bra done;
      produce: st.shared.u32 [s], %r1; bar.arrive 1, 64; bar.sync 2, 64; add.u32 %r1, %r1, 1;
        setp.le.u32 %p2, %r1, 4; @%p2 bra produce;
      done: bar.sync 0;)",
                              96),
                      [](U32 t) { return t < 32 ? 1234 : 0; }));
}

TEST_P(Sync, WaitsThatCanNeverEndAreDeadlocks) {
  const auto split = [&](U32 at, const char* lower, const char* upper) {
    return run_body(fmt::format("setp.lt.u32 %p1, %t, {}; @%p1 bra lower; {}; ret; lower: {};", at,
                                upper, lower),
                    {2}, {64});
  };
  EXPECT_TRUE(ends_with(split(32, "bar.sync 0", "bar.sync 1"), FindingKind::kDeadlock, "2 warps"));
  EXPECT_TRUE(ends_with(split(5, "barrier.sync 0", "barrier.sync 1"), FindingKind::kDeadlock,
                        "different barriers"));
  EXPECT_TRUE(ends_with(split(8, "bar.warp.sync -1", "bar.sync 0"), FindingKind::kDeadlock,
                        "lanes 0x000000ff wait for the member mask 0xffffffff"));
  EXPECT_TRUE(ends_with(run_body("bar.sync 0, 96;", {1}, {64}), FindingKind::kDeadlock));
  EXPECT_TRUE(ends_with(run_body("bar.sync 16;", {1}, {64}), FindingKind::kTrap));
}

}  // namespace
}  // namespace kvet::vgpu
