#include "observers/barrier_checker.h"

#include "vgpu/expect.h"

namespace kvet::vgpu {
namespace {

class Barriers : public OnEachTarget {
 protected:
  Barriers() { device.add_observer(observers::make_barrier_checker()); }

  // %p1 holds in the threads from `first` on.
  LaunchResult split_at(int first, const std::string& body) {
    return run_body("setp.ge.u32 %p1, %t, " + std::to_string(first) + ";" + body, {1}, {64},
                    {output});
  }

  std::span<U32> output = array<U32>(64);
};
KVET_ON_EACH_TARGET(Barriers);

TEST_P(Barriers, WhatMayBeAnEarlyReturnIsLeftForTheSourceToSettle) {
  const auto result = split_at(40, "@%p1 ret; bar.sync 0; st.global.u32 [%w0], 1;");
  ASSERT_EQ(result.findings.size(), 1);
  EXPECT_TRUE(result.findings[0].is_ambiguous);
}

TEST_P(Barriers, GoingRoundOneIsAFault) {
  const auto result = split_at(40, "@%p1 bra after; bar.sync 0; after: st.global.u32 [%w0], 1;");
  EXPECT_EQ(result.findings.at(0).kind, FindingKind::kSkippedBarrier);
  EXPECT_FALSE(result.findings.at(0).is_ambiguous);
  EXPECT_GE(result.findings.at(0).other->thread.x, 40);
}

TEST_P(Barriers, TwoPlacesMayMeetOnlyIfTheBarrierIsNotAligned) {
  const auto result = split_at(32, "@%p1 bra other; bar.sync 0; ret; other: bar.sync 0;");
  EXPECT_EQ(result.findings.at(0).kind, FindingKind::kDivergentBarrier);
  EXPECT_TRUE(
      is_clean(split_at(32, "@%p1 bra other; barrier.sync 0; ret; other: barrier.sync 0;")));
  EXPECT_TRUE(
      is_clean(split_at(32, "@%p1 bra other; bar.sync 1, 64; ret; other: bar.sync 1, 64;")));
}

TEST_P(Barriers, AMemberMaskMustHoldItsOwnLane) {
  const std::string shuffle =
      "shfl.sync.bfly.b32 %r1, %t, 1, 31, 0xFFFF; st.global.u32 [%w0], %r1;";
  EXPECT_TRUE(is_clean(split_at(16, "@%p1 ret;" + shuffle)));
  EXPECT_EQ(split_at(32, "@%p1 ret;" + shuffle).findings.at(0).kind, FindingKind::kMemberMask);
}

TEST_P(Barriers, AMemberMaskMayNameLanesThatHaveExited) {
  EXPECT_TRUE(is_clean(split_at(20, "@%p1 ret; bar.warp.sync -1; st.global.u32 [%w0], 1;")));
}

}  // namespace
}  // namespace kvet::vgpu
