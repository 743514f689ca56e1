#pragma once

#include "tensor_cores/watched.h"

namespace kvet::vgpu {

class WithTensorMemory : public Watched {
 protected:
  static constexpr unsigned kLanes = 128;
  static constexpr unsigned kColumns = 64;

  // Besides what run_with_tile() gives: kColumns of tensor memory at %r12, of which the warp's
  // lanes begin at %r13. %p1 holds in warp 0, and %p2 in the cluster's first thread.
  LaunchResult run_with_columns(std::string_view body, const std::vector<Argument>& more = {},
                                unsigned threads = kLanes) {
    return run_with_tile(
        fmt::format(
            ".shared .b32 place; setp.lt.u32 %p1, %t, 32; setp.eq.u32 %p2, %i, 0;"
            "@%p1 tcgen05.alloc.cta_group::{0}.sync.aligned.shared::cta.b32 [place], {1}; {2}"
            "ld.shared.u32 %r12, [place]; and.b32 %r13, %t, 96; mad.lo.u32 %r13, %r13, 65536, %r12;"
            "{3} {2} @%p1 tcgen05.dealloc.cta_group::{0}.sync.aligned.b32 %r12, {1};",
            cluster.x, kColumns, sync(), body),
        threads, 1, more);
  }

  std::string sync() const { return cluster.x == 1 ? "bar.sync 0;" : kClusterSync; }

  // By the first thread, on `full` in each block.
  std::string commit() const {
    return cluster.x == 1
               ? "@%p2 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 "
                 "[full];"
               : "mov.b16 %h0, 3; @%p2 tcgen05.commit.cta_group::2.mbarrier::arrive::one"
                 ".shared::cluster.multicast::cluster.b64 [full], %h0;";
  }

  // What each block holds: its tensor memory lane after lane, and the shared array `image`.
  struct Memories {
    static constexpr unsigned kSharedBytes = 20 << 10;

    explicit Memories(unsigned blocks)
        : tensor(blocks * kLanes * kColumns), shared(blocks * kSharedBytes) {}

    U32& word(unsigned block, unsigned lane, unsigned column) {
      return tensor.at((block * kLanes + lane) * kColumns + column);
    }

    std::vector<U32> tensor;
    std::vector<std::uint8_t> shared;
  };

  // Runs `body` on these contents, and gives those of tensor memory after it. %d10 is the start
  // field of a descriptor for `image`.
  std::span<U32> transform(const Memories& before, std::string_view body) {
    const std::span<U32> tensor = array(before.tensor);
    const Registers lane('t', kLanes * kColumns, kLanes, kF32);
    const std::string fill_shared = fmt::format(
        ".shared .align 1024 .b8 image[{0}]; mov.u32 %r1, %ctaid.x; mad.wide.u32 %d1, %r1, {0}, "
        "%a3;"
        "mad.wide.u32 %d1, %t, 16, %d1; mov.u32 %r14, image; mad.lo.u32 %r1, %t, 16, %r14;"
        "add.u32 %r2, %r14, {0}; FILL: ld.global.v2.b64 {{%d2, %d3}}, [%d1];"
        "st.shared.v2.b64 [%r1], {{%d2, %d3}}; add.u64 %d1, %d1, 2048; add.u32 %r1, %r1, 2048;"
        "setp.lt.u32 %p3, %r1, %r2; @%p3 bra FILL; fence.proxy.async;"
        "bfe.u32 %r1, %r14, 4, 14; cvt.u64.u32 %d10, %r1;",
        Memories::kSharedBytes);
    EXPECT_TRUE(is_clean(run_with_columns(
        fmt::format("{0} {1} tcgen05.st.sync.aligned.32x32b.x64.b32 [%r13], {2};"
                    "tcgen05.wait::st.sync.aligned; {3} {4}"
                    "tcgen05.ld.sync.aligned.32x32b.x64.b32 {2}, [%r13];"
                    "tcgen05.wait::ld.sync.aligned; {5}",
                    fill_shared, lane.load(2), lane.list(), sync(), body, lane.store(2)),
        {tensor, array(before.shared)})));
    return tensor;
  }

  // All but the start. The offsets are in bytes.
  static constexpr U64 matrix_descriptor(U64 leading, U64 stride, U64 swizzle = 0) {
    return leading / 16 << 16 | stride / 16 << 32 | U64{1} << 46 | swizzle << 61;
  }
};

}  // namespace kvet::vgpu
