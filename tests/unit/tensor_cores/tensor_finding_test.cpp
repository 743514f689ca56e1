// Mistakes with tensor memory, each beside the code that lacks it.
#include <fmt/ranges.h>

#include "observers/unwritten_reads.h"
#include "tensor_cores/tensor_memory.h"

namespace kvet::vgpu {
namespace {

using enum FindingKind;

constexpr const char* kLoad = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r1}, [%r13];";
constexpr const char* kStore = "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r13], {%t};";
constexpr const char* kAwaitLoads = "tcgen05.wait::ld.sync.aligned;";
constexpr const char* kAwaitStores = "tcgen05.wait::st.sync.aligned;";
constexpr const char* kFenceBefore = "tcgen05.fence::before_thread_sync;";
constexpr const char* kFenceAfter = "tcgen05.fence::after_thread_sync;";
constexpr const char* kSync = "bar.sync 0;";
constexpr const char* kWriteTile = "st.shared.u32 [%r11], 1;";
constexpr const char* kAllocate =
    "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile], ";
constexpr const char* kFree = "tcgen05.dealloc.cta_group::1.sync.aligned.b32 ";

class TensorFindings : public WithTensorMemory {
 protected:
  static constexpr U32 kHalves128By16 = 8 << 24 | 2 << 17 | 1 << 4;

  // The tile times itself, into the first 16 columns.
  static std::string multiply(unsigned thread = 0, U32 descriptor = kHalves128By16) {
    return fmt::format(
        "bfe.u32 %r2, %r10, 4, 14; cvt.u64.u32 %d1, %r2; or.b64 %d1, %d1, {};"
        "setp.eq.u32 %p3, %t, {}; @%p3 tcgen05.mma.cta_group::1.kind::f16 [%r12], %d1, %d1, {}, 0;",
        matrix_descriptor(128, 256), thread, descriptor);
  }
  std::string product() const { return multiply() + commit() + kAwaitFull; }

  LaunchResult run_steps(std::initializer_list<std::string> steps, unsigned threads = kLanes) {
    return run_with_columns(fmt::format("{}", fmt::join(steps, "")), {}, threads);
  }
  LaunchResult run_warp(std::initializer_list<std::string> steps) {
    return run_with_tile(fmt::format("{}", fmt::join(steps, "")), 32);
  }
};
KVET_ON_EACH_TARGET(TensorFindings);

TEST_P(TensorFindings, ColumnsMustBeAllocated) {
  const auto load_two = [&](unsigned column) {
    return run_steps(
        {fmt::format("tcgen05.ld.sync.aligned.32x32b.x2.b32 {{%r1, %r2}}, [%r13+{}];", column)});
  };
  EXPECT_TRUE(is_clean(load_two(62)));
  EXPECT_TRUE(ends_with(load_two(63), kTensorMemory, "column 64 of tensor memory, which is not"));
  EXPECT_TRUE(ends_with(run_steps({multiply(0, kHalves128By16 + (8 << 17))}), kTensorMemory,
                        "the block has columns 0 to 63"));
  EXPECT_TRUE(ends_with(run_steps({"@%p1 ", kFree, "%r12, 64;"}), kTensorMemory, "has none"));
}

TEST_P(TensorFindings, AUseOfFreedColumnsIsFoundAndTheLaunchGoesOn) {
  const LaunchResult result = run_warp({kAllocate, "32; mov.u32 %r13, 0;", kStore, kAwaitStores,
                                        kFree, "0, 32;", kLoad, "st.global.u32 [%w1], %r1;"});
  EXPECT_TRUE(finds(result, kTensorMemory, "which a tcgen05.dealloc has freed"));
  EXPECT_EQ(output[7], 7);
}

TEST_P(TensorFindings, ABlockFreesAllThatItAllocates) {
  EXPECT_TRUE(is_clean(run_warp({kAllocate, "64;", kFree, "0, 64;"})));
  EXPECT_TRUE(ends_with(run_warp({kAllocate, "64;"}), kTensorMemory, "without freeing all 64"));
  EXPECT_TRUE(ends_with(run_warp({kAllocate, "64;", kFree, "0, 32;"}), kTensorMemory, "without"));
  EXPECT_TRUE(ends_with(run_warp({kAllocate, "96;"}), kTensorMemory, "it comes in 32, 64"));
}

TEST_P(TensorFindings, NothingIsAllocatedAfterThePermitIsGivenUp) {
  const char* const relinquish = "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;";
  EXPECT_TRUE(is_clean(run_warp({kAllocate, "32;", relinquish, kFree, "0, 32;"})));
  EXPECT_TRUE(ends_with(run_warp({relinquish, kAllocate, "32;"}), kTensorMemory, "relinquish"));
}

TEST_P(TensorFindings, AnAllocationWaitsForRoom) {
  EXPECT_TRUE(
      is_clean(run_warp({kAllocate, "512;", kFree, "0, 512;", kAllocate, "32;", kFree, "0, 32;"})));
  EXPECT_TRUE(ends_with(run_warp({kAllocate, "512;", kAllocate, "32;"}), kDeadlock,
                        "waits for free tensor memory"));
}

TEST_P(TensorFindings, APairNeedsTwoBlocks) {
  EXPECT_TRUE(
      ends_with(run_warp({"tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [tile], 32;"}),
                kTensorMemory, "an even number of blocks"));
}

TEST_P(TensorFindings, AWarpReachesOnlyItsOwnLanes) {
  EXPECT_TRUE(is_clean(run_steps({kLoad}, 256)));
  EXPECT_TRUE(ends_with(run_steps({"@%p1 add.u32 %r13, %r13, 0x400000;", kLoad}), kTensorMemory,
                        "can reach only lanes 0 to 31"));
}

TEST_P(TensorFindings, SumsAreLoadedAfterTheCommitsWait) {
  EXPECT_TRUE(is_clean(run_steps({product(), kLoad})));
  EXPECT_TRUE(finds(run_steps({multiply(), commit(), kSync, kLoad, kSync, kAwaitFull}), kAsyncRace,
                    "no wait for the mbarrier of a tcgen05.commit"));
  EXPECT_TRUE(finds(run_steps({commit(), multiply(), kAwaitFull, kSync, kLoad}), kAsyncRace,
                    "a tcgen05.mma may still be writing"));
}

TEST_P(TensorFindings, OneWarpsWaitServesThoseThatSynchroniseWithIt) {
  const auto load_after = [&](const char* sync) {
    return run_steps(
        {multiply(), commit(), "@!%p1 bra WAITED;", kAwaitFull, "WAITED:", sync, kLoad});
  };
  EXPECT_TRUE(is_clean(load_after(kSync)));
  const LaunchResult result = load_after("");
  ASSERT_FALSE(result.findings.empty());
  EXPECT_TRUE(result.findings[0].kind == kRace || result.findings[0].kind == kAsyncRace);
}

TEST_P(TensorFindings, ASecondCommitMustNotOvertakeTheFirstsWait) {
  EXPECT_TRUE(
      ends_with(run_steps({multiply(), commit(), product()}), kDeadlock, "two phases ahead"));
}

TEST_P(TensorFindings, TheIssuingWarpDoesNotOutrunThoseThatOnlyWait) {
  EXPECT_TRUE(is_clean(
      run_steps({"mov.u32 %r5, 0; STEP: and.b32 %r6, %r5, 1;", multiply(), commit(),
                 "WAIT: mbarrier.try_wait.parity.shared.b64 %p9, [full], %r6; @!%p9 bra WAIT;"
                 "add.u32 %r5, %r5, 1; setp.lt.u32 %p5, %r5, 4; @%p5 bra STEP;"})));
}

TEST_P(TensorFindings, FactorsStayUntilTheCommitsWait) {
  EXPECT_TRUE(is_clean(run_steps({product(), kWriteTile})));
  EXPECT_TRUE(finds(run_steps({multiply(), commit(), kSync, kWriteTile, kSync, kAwaitFull}),
                    kAsyncRace, "may still be reading"));
}

TEST_P(TensorFindings, ADescriptorOfWgmmaIsRefused) {
  EXPECT_TRUE(ends_with(run_steps({"cvt.u64.u32 %d1, %r10; shr.u64 %d1, %d1, 4;"
                                   "@%p0 tcgen05.cp.cta_group::1.32x128b.warpx4 [%r12], %d1;"}),
                        kTrap, "bits 46 to 48"));
}

TEST_P(TensorFindings, StoredFactorsNeedAProxyFence) {
  EXPECT_TRUE(is_clean(run_steps({kWriteTile, "fence.proxy.async;", kSync, product()})));
  EXPECT_TRUE(finds(run_steps({kWriteTile, kSync, product()}), kAsyncRace, "fence.proxy.async"));
}

TEST_P(TensorFindings, SumsStayUntilTheyAreLoaded) {
  EXPECT_TRUE(is_clean(run_steps({kLoad, kAwaitLoads, kSync, product()})));
  EXPECT_TRUE(finds(run_steps({kLoad, kSync, product()}), kAsyncRace, "no tcgen05.wait::ld"));
  EXPECT_TRUE(finds(run_steps({kLoad, "st.global.u32 [%w1], %r1;", kSync, product()}),
                    kUnfencedRace, "lacks the tcgen05.wait::ld"));
}

TEST_P(TensorFindings, ColumnsThatNothingHasWrittenAreTraced) {
  device.add_observer(observers::make_unwritten_read_tracer());
  device.configure({.threads = 1, .fill = 0xFF, .target = GetParam()});
  EXPECT_TRUE(is_clean(run_steps({kStore, kAwaitStores, kLoad})));
  EXPECT_TRUE(finds(run_steps({kLoad}), kUnwrittenRead, "column 0 of tensor memory"));
}

TEST_P(TensorFindings, AStoreNeedsItsWait) {
  EXPECT_TRUE(is_clean(run_steps({kStore, kAwaitStores, kSync, product()})));
  EXPECT_TRUE(finds(run_steps({kStore, kSync, product()}), kAsyncRace, "no tcgen05.wait::st"));
}

TEST_P(TensorFindings, AStoreThatOnlyLoadsFollowMayLackItsWait) {
  const auto hand_over = [&](const char* wait) {
    return run_steps({"setp.ge.u32 %p4, %t, 128; @!%p4 ", kStore, wait, kSync, "@%p4 ", kLoad,
                      "@%p4 ", kAwaitLoads, kSync, product()},
                     256);
  };
  EXPECT_TRUE(is_clean(hand_over(kAwaitStores)));
  EXPECT_TRUE(finds(hand_over(""), kUnfencedRace, "lacks the tcgen05.wait::st"));
}

TEST_P(TensorFindings, TwoWarpgroupsShareTheLanes) {
  const std::string second_loads = fmt::format("@%p4 {}", kLoad);
  const std::string first_stores =
      fmt::format("setp.ge.u32 %p4, %t, 128; @!%p4 {} {}", kStore, kAwaitStores);
  // So that the stores and their waits come first, with nothing to order them.
  const char* const dawdle =
      "@!%p4 bra ON; mov.u32 %r3, 0; SPIN: add.u32 %r3, %r3, 1; setp.lt.u32 %p5, %r3, 20000;"
      "@%p5 bra SPIN; ON:";
  EXPECT_TRUE(is_clean(run_steps({first_stores, kSync, second_loads}, 256)));
  EXPECT_TRUE(finds(run_steps({first_stores, dawdle, second_loads}, 256), kRace,
                    "nothing orders that wait"));
}

TEST_P(TensorFindings, TwoWarpsUnfinishedProductsNeedBothFences) {
  const auto hand_over = [&](const char* before, const char* after) {
    return run_steps(
        {multiply(32), before, kSync, after, product(), "setp.eq.u32 %p2, %t, 32;", kSync, commit(),
         "{ AGAIN: mbarrier.try_wait.parity.shared.b64 %p9, [full], 1; @!%p9 bra AGAIN; }"});
  };
  EXPECT_TRUE(is_clean(hand_over(kFenceBefore, kFenceAfter)));
  EXPECT_TRUE(finds(hand_over("", kFenceAfter), kAsyncRace, "tcgen05.fence on both sides"));
  EXPECT_TRUE(finds(hand_over(kFenceBefore, ""), kAsyncRace, "tcgen05.fence on both sides"));
}

TEST_P(TensorFindings, AFenceAfterAWaitIsMissedOnlyWhereOthersAreUsed) {
  const auto hand_over = [&](const char* before, const char* after) {
    return run_steps({kStore, kAwaitStores, before, kSync, after, product()});
  };
  EXPECT_TRUE(is_clean(hand_over(kFenceBefore, kFenceAfter)));
  EXPECT_TRUE(is_clean(hand_over("", "")));
  EXPECT_TRUE(finds(hand_over("", kFenceAfter), kUnfencedRace, "lack a tcgen05.fence"));
  EXPECT_TRUE(finds(hand_over(kFenceBefore, ""), kUnfencedRace, "lack a tcgen05.fence"));
}

TEST_P(TensorFindings, AnInstructionDescriptorMustSuitItsInstruction) {
  const auto with = [&](U32 change) { return run_steps({multiply(0, kHalves128By16 ^ change)}); };
  EXPECT_TRUE(ends_with(with(4 << 24), kTrap, "192 rows and 16 columns"));
  EXPECT_TRUE(ends_with(with(2 << 7), kTrap, "types that this kind does not have"));
  EXPECT_TRUE(ends_with(with(1 << 2), kTrap, "a sparse matrix"));
}

}  // namespace
}  // namespace kvet::vgpu
