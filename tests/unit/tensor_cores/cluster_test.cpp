// Clusters and distributed shared memory.
#include "tensor_cores/watched.h"

namespace kvet::vgpu {
namespace {

class Clusters : public Watched {
 protected:
  Clusters() { cluster = {2}; }

  static constexpr const char* kPeer =
      "mov.u32 %r1, %cluster_ctarank; xor.b32 %r1, %r1, 1; mapa.shared::cluster.u32 %r12, %r11, "
      "%r1;";
};
KVET_ON_EACH_TARGET(Clusters);

TEST_P(Clusters, BlocksKnowTheirPlaces) {
  cluster = {2, 3};
  ASSERT_TRUE(is_clean(run_body(
      "mov.u32 %r1, %ctaid.y; mad.lo.u32 %r1, %r1, 4, %i; mad.wide.u32 %d1, %r1, 4, %a0; mov.u32 "
      "%r2, %cluster_ctarank;"
      "mov.u32 %r3, %clusterid.x; mad.lo.u32 %r2, %r3, 10, %r2; mov.u32 %r3, %clusterid.y; "
      "mad.lo.u32 %r2, %r3, 100, %r2;"
      "mov.u32 %r3, %cluster_nctarank; mad.lo.u32 %r2, %r3, 1000, %r2; st.global.u32 [%d1], %r2;",
      {4, 6}, {1}, {output})));
  EXPECT_TRUE(each_is(output.first(24), [](U32 i) {
    return 6000 + i / 12 * 100 + i % 4 / 2 * 10 + i / 4 % 3 * 2 + i % 2;
  }));
  EXPECT_THROW(run_body("", {3, 3}, {1}), std::invalid_argument);
}

TEST_P(Clusters, APeersMemoryNeedsAClusterBarrierOnEitherSide) {
  const auto exchange = [&](std::string_view before, std::string_view after) {
    return run_with_tile(
        fmt::format("add.u32 %r2, %i, 1; st.shared.u32 [%r11], %r2; {} {}"
                    "ld.shared::cluster.u32 %r3, [%r12]; st.global.u32 [%w1], %r3; {}",
                    before, kPeer, after));
  };
  for (const BlockOrder order : {BlockOrder::kAscending, BlockOrder::kReversed}) {
    reconfigure(device, [&](Settings& settings) { settings.order = order; });
    EXPECT_TRUE(is_clean(exchange(kClusterSync, kClusterSync)));
    EXPECT_TRUE(each_is(output.first(128), [](U32 i) { return (i ^ 64) + 1; }));
    EXPECT_TRUE(finds(exchange("bar.sync 0;", kClusterSync), FindingKind::kRace, "another block"));
    EXPECT_TRUE(finds(exchange(kClusterSync, ""), FindingKind::kRace, "may have exited"));
  }
  EXPECT_TRUE(finds(
      run_body(
          fmt::format(
              ".shared .b32 word; mov.u32 %r11, word; {} red.shared::cluster.add.u32 [%r12], 1; {}",
              kPeer, kClusterSync),
          {2}, {1}),
      FindingKind::kRace, "may not have started"));
}

TEST_P(Clusters, OnlyClusterInstructionsReachAPeer) {
  run_with_tile(fmt::format(
      "st.shared.u32 [%r11], %i; {} {} ld.shared.u32 %r3, [%r12]; st.global.u32 [%w1], %r3;",
      kClusterSync, kPeer));
  EXPECT_TRUE(each_is(output.first(128), [](U32 i) { return i; }));
}

TEST_P(Clusters, AMulticastReachesEveryBlockOfItsMask) {
  EXPECT_TRUE(is_clean(run_with_tile(fmt::format(
      "mov.u32 %r1, %cluster_ctarank; mad.lo.u32 %r2, %r1, 128, %r10; mad.wide.u32 %d1, %r1, 128, "
      "%a0; mov.b16 %h1, 3;"
      "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], 256;"
      "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[%r2], [%d1], 128, [full], %h1;"
      "{} ld.shared.u32 %r3, [%r11]; st.global.u32 [%w1], %r3;",
      kAwaitFull))));
  EXPECT_TRUE(each_is(output.first(128), [](U32 i) { return i % 64; }));
}

TEST_P(Clusters, AnAsynchronousStoreSignalsThePeer) {
  EXPECT_TRUE(is_clean(run_with_tile(
      fmt::format("{} mapa.shared::cluster.u32 %r13, full, %r1; @%p0 "
                  "mbarrier.arrive.expect_tx.shared.b64 _, [full], 256;"
                  "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%r12], %i, [%r13];"
                  "{} ld.shared.u32 %r3, [%r11]; st.global.u32 [%w1], %r3;",
                  kPeer, kAwaitFull))));
  EXPECT_TRUE(each_is(output.first(128), [](U32 i) { return i ^ 64; }));
}

TEST_P(Clusters, ABarrierThatOneBlockCannotReachIsADeadlock) {
  EXPECT_TRUE(
      ends_with(run_with_tile(fmt::format("setp.lt.u32 %p1, %i, 64; @%p1 bra MEET; {} MEET: {}",
                                          kAwaitFull, kClusterSync)),
                FindingKind::kDeadlock));
}

// Each block counts itself as done, and then every block whose work it takes over.
TEST_P(Clusters, LaunchControlHandsEachClusterOutOnce) {
  const std::string body = fmt::format(
      ".shared .align 16 .b8 response[16]; .shared .b64 full; .reg .b128 %q;"
      "mov.u32 %r1, %cluster_ctarank; setp.eq.u32 %p0, %r1, 0; mov.u32 %r2, %i; mov.u32 %r3, 0;"
      "mbarrier.init.shared.b64 [full], 1;"
      "WORK: mad.wide.u32 %d1, %r2, 4, %a0; ld.global.u32 %r4, [%d1];"
      "add.u32 %r4, %r4, 1; st.global.u32 [%d1], %r4;"
      "mbarrier.arrive.expect_tx.shared.b64 _, [full], 16; fence.proxy.async; {}"
      "@%p0 clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"
      ".multicast::cluster::all.b128 [response], [full];"
      "AGAIN: mbarrier.try_wait.parity.shared.b64 %p9, [full], %r3; @!%p9 bra AGAIN;"
      "xor.b32 %r3, %r3, 1; ld.shared.b128 %q, [response];"
      "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p1, %q; @!%p1 bra DONE;"
      "clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {{%r2, _, _, _}}, %q;"
      "add.u32 %r2, %r2, %r1; st.global.u32 [%w1], 1; bra WORK; DONE: {}",
      kClusterSync, kClusterSync);
  for (const BlockOrder order : {BlockOrder::kAscending, BlockOrder::kReversed}) {
    reconfigure(device, [&](Settings& settings) { settings.order = order; });
    const std::span<U32> done = array(std::vector<U32>(24));
    const std::span<U32> took_over = array(std::vector<U32>(24));
    ASSERT_TRUE(is_clean(run_body(body, {24}, {1}, {done, took_over})));
    EXPECT_TRUE(each_is(done, [](U32) { return 1; }));
    EXPECT_EQ(std::ranges::count(took_over, 1) > 0, order != BlockOrder::kAscending);
  }
}

}  // namespace
}  // namespace kvet::vgpu
