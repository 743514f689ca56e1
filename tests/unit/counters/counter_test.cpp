// Each expected count is worked out from the rules in docs/counters.md.
#include "observers/counter.h"

#include <fmt/format.h>

#include "vgpu/harness.h"

namespace kvet::observers {
namespace {

using Flops = Counts::Flops;
using Pair = std::pair<std::uint64_t, std::uint64_t>;

class Counting : public vgpu::OnEachTarget {
 protected:
  Counting() {
    auto owned = std::make_unique<Counter>();
    counter_ = owned.get();
    device.add_observer(std::move(owned));
  }

  // As in run_body, with 8 KiB of shared memory at %s. %a0 and %a1 are 64 KiB each.
  Counts count(std::string_view body, unsigned threads = 32, unsigned blocks = 1) {
    const auto module = device.load_module(fmt::format(
        ".version 8.8 .target sm_100 .address_size 64 .file 1 \"k.cu\"\n"
        ".entry test(.param .u64 a0, .param .u64 a1) {{ .shared .align 1024 .b8 tile[8192];"
        ".reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<20>, %t, %s; .reg .b64 %d<8>, %a<2>;\n"
        ".loc 1 1 1\n mov.u32 %t, %tid.x; mov.u32 %s, tile; ld.param.u64 %a0, [a0];"
        "ld.param.u64 %a1, [a1];\n.loc 1 2 1\n{}\n.loc 1 1 1\n ret; }}",
        body));
    const std::array pointers = {first_.data(), second_.data()};
    EXPECT_TRUE(is_clean(device.launch(
        module->kernels().at(0), {{blocks}, {threads}, 0, std::as_bytes(std::span(pointers))})));
    launch = counter_->take();
    return launch.lines.at({"k.cu", 2});
  }

  // Lane %t reads `type` at `stride` bytes from the last. Gives the sectors, and the ideal.
  Pair sectors(std::string_view type, unsigned stride, unsigned offset = 0) {
    const Counts counts = count(fmt::format(
        "mad.wide.u32 %d1, %t, {}, %a0; ld.global.{}, [%d1+{}];", stride, type, offset));
    return {counts.read_sectors, counts.ideal_sectors};
  }

  // `index` leaves in %r1 the element that %t wants. Gives the wavefronts, and the ideal.
  Pair wavefronts(std::string_view index, unsigned bytes, std::string_view access) {
    const Counts counts =
        count(fmt::format("{}; mad.lo.u32 %r2, %r1, {}, %s; {};", index, bytes, access));
    return {counts.wavefronts, counts.ideal_wavefronts};
  }

  LaunchCounts launch;

 private:
  Counter* counter_;
  std::span<std::byte> first_ = array<std::byte>(64 << 10);
  std::span<std::byte> second_ = array<std::byte>(64 << 10);
};
KVET_ON_EACH_TARGET(Counting);

constexpr const char* kWord = "u32 %r1";
constexpr const char* kFourWords = "v4.u32 {%r4, %r5, %r6, %r7}";
constexpr const char* kOwn = "mov.u32 %r1, %t";

TEST_P(Counting, ArithmeticByPrecision) {
  const Counts counts = count(
      "fma.rn.f32 %r1, %t, %t, %t; add.f32 %r2, %r1, %r1; ex2.approx.f32 %r3, %r2;"
      "max.f32 %r3, %r3, %r1; mul.f64 %d1, %d2, %d2; fma.rn.f16x2 %r4, %t, %t, %t;"
      "add.bf16 %h1, %h2, %h2; dp4a.s32.s32 %r5, %t, %t, %t; red.global.add.f32 [%a0], %r1;"
      "mad.lo.u32 %r6, %t, %t, %t; neg.f32 %r7, %r1; cvt.rn.f16.f32 %h3, %r1;"
      "set.lt.f32.f64 %r8, %d1, %d2; set.lt.f32.s32 %r9, %t, %t;",
      50, 2);
  EXPECT_EQ(counts.flops,
            (Flops{{"fp32", 600}, {"fp64", 200}, {"fp16", 400}, {"bf16", 100}, {"int8", 800}}));
  EXPECT_EQ(counts.function_values, 100);
  EXPECT_EQ(counts.atomics, 100);
  EXPECT_EQ(counts.warp_instructions, 14 * 4);
  EXPECT_EQ(counts.thread_instructions, 14 * 100);
}

TEST_P(Counting, OnlyLanesThatRunAnInstructionCount) {
  EXPECT_EQ(
      count("setp.lt.u32 %p1, %t, 5; @%p1 add.f32 %r1, %t, %t; @!%p1 add.f64 %d1, %d2, %d2;").flops,
      (Flops{{"fp32", 5}, {"fp64", 27}}));
  // Lane t goes round t + 1 times: 1 + 2 + ... + 32.
  const Counts loop = count(
      "mov.u32 %r1, 0; AGAIN: mul.f32 %r2, %r2, %r2; add.u32 %r1, %r1, 1;"
      "setp.le.u32 %p1, %r1, %t; @%p1 bra AGAIN;");
  EXPECT_EQ(loop.flops, (Flops{{"fp32", 528}}));
  EXPECT_EQ(loop.warp_instructions, 1 + 4 * 32);
}

TEST_P(Counting, EachLineHasItsOwn) {
  count("add.f32 %r1, %t, %t;\n.loc 1 7 1\n bar.sync 0; st.global.u32 [%a1], %r1;", 64);
  EXPECT_EQ(launch.lines.at({"k.cu", 2}).flops.at("fp32"), 64);
  EXPECT_EQ(launch.lines.at({"k.cu", 2}).written_bytes, 0);
  EXPECT_EQ(launch.lines.at({"k.cu", 7}).written_bytes, 256);
  EXPECT_EQ(launch.lines.at({"k.cu", 7}).written_sectors, 2);
}

TEST_P(Counting, SectorsOfARequest) {
  EXPECT_EQ(sectors(kWord, 4), Pair(4, 4));
  EXPECT_EQ(sectors(kWord, 4, 4), Pair(5, 4));
  EXPECT_EQ(sectors(kWord, 8), Pair(8, 4));
  EXPECT_EQ(sectors(kWord, 1024), Pair(32, 4));
  EXPECT_EQ(sectors(kWord, 0), Pair(1, 1));
  EXPECT_EQ(sectors("u16 %h1", 2), Pair(2, 2));
  EXPECT_EQ(sectors(kFourWords, 16), Pair(16, 16));
  EXPECT_EQ(sectors("v4.u64 {%d2, %d3, %d4, %d5}", 32), Pair(32, 32));
  const Counts reversed = count(
      "xor.b32 %r1, %t, 21; mad.wide.u32 %d1, %r1, 4, %a1; setp.lt.u32 %p1, %r1, 9;"
      "@%p1 st.u32 [%d1], %t;");
  EXPECT_EQ(Pair(reversed.written_bytes, reversed.written_sectors), Pair(36, 2));
}

TEST_P(Counting, ASectorIsDistinctOnceInALaunch) {
  device.configure({.threads = 2, .target = GetParam()});
  const Counts counts = count(
      "mad.wide.u32 %d1, %t, 4, %a0; ld.global.u32 %r1, [%d1]; ld.global.u32 %r2, [%d1+64];"
      "mov.u32 %r3, %ctaid.x; mad.wide.u32 %d2, %r3, 4, %a1; st.global.u32 [%d2], %r1;",
      32, 8000);
  EXPECT_EQ(counts.read_sectors, 8000 * 8);
  EXPECT_EQ(launch.distinct_read_sectors, 6);
  EXPECT_EQ(launch.distinct_written_sectors, 1000);
}

TEST_P(Counting, BanksOfWords) {
  constexpr const char* kLoad = "ld.shared.u32 %r3, [%r2]";
  EXPECT_EQ(wavefronts(kOwn, 4, kLoad), Pair(1, 1));
  EXPECT_EQ(wavefronts(kOwn, 8, kLoad), Pair(2, 1));
  EXPECT_EQ(wavefronts(kOwn, 128, kLoad), Pair(32, 1));
  EXPECT_EQ(wavefronts(kOwn, 132, kLoad), Pair(1, 1));
  EXPECT_EQ(wavefronts(kOwn, 0, kLoad), Pair(1, 1));
  // Four words of one bank, each broadcast to eight lanes.
  EXPECT_EQ(wavefronts("and.b32 %r1, %t, 3", 128, kLoad), Pair(4, 1));
  EXPECT_EQ(wavefronts(kOwn, 1, "st.shared.u8 [%r2], %h1"), Pair(1, 1));
  EXPECT_EQ(wavefronts(kOwn, 64,
                       "cvta.shared.u64 %d1, tile; mad.wide.u32 %d1, %t, 64, %d1;"
                       "st.u32 [%d1], %t"),
            Pair(16, 1));
}

TEST_P(Counting, BanksOfWideAccesses) {
  constexpr const char* kEight = "ld.shared.u64 %d1, [%r2]";
  const std::string sixteen = fmt::format("ld.shared.{}, [%r2]", kFourWords);
  EXPECT_EQ(wavefronts(kOwn, 8, kEight), Pair(2, 2));
  EXPECT_EQ(wavefronts(kOwn, 16, kEight), Pair(4, 2));
  EXPECT_EQ(wavefronts("shr.u32 %r1, %t, 1", 8, kEight), Pair(1, 1));
  EXPECT_EQ(wavefronts("and.b32 %r1, %t, 15", 8, kEight), Pair(2, 2));
  EXPECT_EQ(wavefronts(kOwn, 16, sixteen), Pair(4, 4));
  EXPECT_EQ(wavefronts(kOwn, 32, sixteen), Pair(8, 4));
  EXPECT_EQ(wavefronts(kOwn, 0, sixteen), Pair(2, 2));
  EXPECT_EQ(wavefronts("and.b32 %r1, %t, 1", 16, sixteen), Pair(2, 2));
  // Lanes of different quarters never conflict.
  EXPECT_EQ(wavefronts("shr.u32 %r1, %t, 3; mad.lo.u32 %r1, %r1, 8, %t", 16, sixteen), Pair(4, 4));
}

TEST_P(Counting, BanksOfMatrices) {
  constexpr const char* kFour = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r4,%r5,%r6,%r7}, [%r2]";
  EXPECT_EQ(wavefronts(kOwn, 128, kFour), Pair(32, 4));
  EXPECT_EQ(wavefronts(kOwn, 64, kFour), Pair(16, 4));
  EXPECT_EQ(wavefronts(kOwn, 144, kFour), Pair(4, 4));
  EXPECT_EQ(wavefronts("and.b32 %r3, %t, 7; mad.lo.u32 %r1, %t, 8, %r3", 16, kFour), Pair(4, 4));
  EXPECT_EQ(wavefronts(kOwn, 32, "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r4}, [%r2]"),
            Pair(2, 1));
}

TEST_P(Counting, TensorCores) {
  const Counts counts = count(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%r1,%r2,%r3,%r4}, {%t,%t,%t,%t},"
      "{%t,%t}, {%r1,%r2,%r3,%r4};"
      "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r1,%r2}, {%t,%t}, {%t}, {%r1,%r2};"
      "wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32 {%r1,%r2,%r3,%r4,%r5,%r6,%r7,%r8},"
      "{%t,%t,%t,%t}, {%t,%t,%t,%t}, {%r1,%r2,%r3,%r4,%r5,%r6,%r7,%r8};"
      "shr.u32 %r9, %s, 4; cvt.u64.u32 %d1, %r9;"
      "wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {%r1,%r2,%r3,%r4}, %d1, %d1, 0, 1, 1;",
      256);
  EXPECT_EQ(counts.tensor_flops, (Flops{{"bf16", 8 * 2 * 16 * 8 * 16},
                                        {"fp16_acc16", 8 * 2 * 16 * 8 * 8},
                                        {"tf32", 8 * 2 * 16 * 16 * 8},
                                        {"fp8", 2 * 2 * 64 * 8 * 32}}));
  EXPECT_EQ(std::tuple(counts.mma, counts.wmma, counts.wgmma), std::tuple(16, 8, 2));
  EXPECT_TRUE(counts.flops.empty());
  EXPECT_EQ(counts.wavefronts, 0);
}

// The descriptor in a register gives the shape and the types.
TEST_P(Counting, ProductsInTensorMemory) {
  constexpr unsigned k128By16 = 8 << 24 | 2 << 17;
  const Counts counts = count(fmt::format(
      "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile], 32;"
      "shr.u32 %r9, %s, 4; cvt.u64.u32 %d1, %r9; or.b64 %d1, %d1, 0x400000000000;"
      "setp.lt.u32 %p0, %t, 2;"
      "@%p0 tcgen05.mma.cta_group::1.kind::f16 [0], %d1, %d1, {}, 0;"
      "setp.eq.u32 %p0, %t, 0; @%p0 tcgen05.mma.cta_group::1.kind::f8f6f4 [0], %d1, %d1, {}, 0;"
      "@%p0 tcgen05.mma.cta_group::1.kind::mxf4.block_scale [0], %d1, %d1, {}, [16], [24], 0;"
      "tcgen05.dealloc.cta_group::1.sync.aligned.b32 0, 32;",
      k128By16 | 1 << 4 | 1 << 7 | 1 << 10, k128By16 | 1 << 4 | 5 << 7 | 5 << 10,
      k128By16 | 1 << 7 | 1 << 10 | 1 << 23));
  EXPECT_EQ(counts.tensor_flops, (Flops{{"bf16", 2 * 2 * 128 * 16 * 16},
                                        {"fp8", 2 * 128 * 16 * 32},
                                        {"fp4", 2 * 128 * 16 * 64}}));
  EXPECT_EQ(counts.tcgen05, 4);
  EXPECT_TRUE(counts.flops.empty());
  EXPECT_EQ(counts.wavefronts, counts.ideal_wavefronts);
}

TEST_P(Counting, AFragmentIsOneRequest) {
  const Counts counts = count(
      "wmma.store.d.sync.aligned.row.m16n16k16.global.f32 [%a1], {%t,%t,%t,%t,%t,%t,%t,%t}, 64;");
  EXPECT_EQ(counts.written_bytes, 1024);
  EXPECT_EQ(Pair(counts.written_sectors, counts.ideal_sectors), Pair(32, 32));
}

TEST_P(Counting, CopiesAndLocalMemory) {
  const Counts counts = count(
      ".shared .b64 full; .local .align 8 .b8 own[8]; st.local.v2.u32 [own], {%t, %t};"
      "mad.wide.u32 %d1, %t, 16, %a0; mad.lo.u32 %r1, %t, 32, %s;"
      "cp.async.cg.shared.global [%r1], [%d1], 16; cp.async.wait_all; setp.eq.u32 %p0, %t, 0;"
      "@%p0 mbarrier.init.shared.b64 [full], 1;"
      "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], 2048;"
      "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile+1024], [%a0],"
      "2048, [full]; @%p0 cp.async.bulk.global.shared::cta.bulk_group [%a1], [tile], 96;");
  EXPECT_EQ(counts.async_copy_bytes, 512);
  EXPECT_EQ(counts.bulk_copy_bytes, 2048 + 96);
  EXPECT_EQ(Pair(counts.read_bytes, counts.read_sectors), Pair(2560, 80));
  EXPECT_EQ(Pair(counts.written_bytes, counts.written_sectors), Pair(96, 3));
  EXPECT_EQ(Pair(counts.wavefronts, counts.ideal_wavefronts), Pair(8, 4));
  EXPECT_EQ(counts.local_bytes, 256);
}

}  // namespace
}  // namespace kvet::observers
