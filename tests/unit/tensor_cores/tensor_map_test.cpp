// Copies by tensor map.
#include "vgpu/tensor_map.h"

#include "tensor_cores/watched.h"

namespace kvet::vgpu {
namespace {

// The tensor is 10 rows of 30 words, 32 apart.
class TensorMaps : public Watched {
 protected:
  TensorMaps() {
    map[0] = {.address = reinterpret_cast<U64>(input.data()),
              .strides = {128},
              .sizes = {30, 10},
              .box = {8, 8},
              .steps = {1, 1},
              .rank = 2,
              .element = TensorMap::Element::kU32};
  }

  // Leaves the first `words` of the tile in `output`.
  LaunchResult load(int x, int y, unsigned words = 64, std::string_view before = "",
                    unsigned offset = 0, unsigned counted_bytes = 0) {
    return run_with_tile(
        fmt::format(
            "{} @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], {};"
            "@%p0 cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes "
            "[tile+{}], [%a2, {{{}, {}}}], [full];"
            "{} ld.shared.u32 %r1, [%r11]; st.global.u32 [%w1], %r1;",
            before, counted_bytes == 0 ? 4 * words : counted_bytes, offset, x, y, kAwaitFull),
        words, 1, {map});
  }

  LaunchResult store(std::string_view instruction, int x, int y) {
    return run_with_tile(fmt::format("st.shared.u32 [%r11], 5000; fence.proxy.async; bar.sync 0;"
                                     "@%p0 {}.bulk_group [%a2, {{{}, {}}}], [tile];",
                                     instruction, x, y),
                         64, 1, {map});
  }

  std::span<TensorMap> map = array<TensorMap>(1);
};
KVET_ON_EACH_TARGET(TensorMaps);

TEST_P(TensorMaps, WhatLiesOutsideTheTensorIsFilled) {
  ASSERT_TRUE(is_clean(load(24, -2)));
  EXPECT_TRUE(each_is(output.first(64), [](U32 i) {
    return i / 8 < 2 || i % 8 >= 6 ? 0 : (i / 8 - 2) * 32 + 24 + i % 8;
  }));
  map[0].fills_with_nan = 1;
  ASSERT_TRUE(is_clean(load(-4, 0)));
  EXPECT_TRUE(std::isnan(std::bit_cast<float>(output[3])));
  EXPECT_EQ(output[13], 33);
}

TEST_P(TensorMaps, StepsSkipRows) {
  map[0].steps[1] = 2;
  ASSERT_TRUE(is_clean(load(4, 1, 32)));
  EXPECT_TRUE(each_is(output.first(32), [](U32 i) { return (1 + i / 8 * 2) * 32 + 4 + i % 8; }));
}

// As in the manual's tables, piece i of line j of 128 bytes goes to place i ^ j, modulo the span.
TEST_P(TensorMaps, Swizzles) {
  map[0].sizes[0] = 32;
  for (const unsigned mode : {1, 2, 3}) {
    const unsigned width = 4 << mode;
    map[0].swizzle = mode;
    map[0].box[0] = width;
    ASSERT_TRUE(is_clean(load(0, 0, 8 * width)));
    EXPECT_TRUE(each_is(output.first(8 * width), [&](U32 i) {
      const U32 from = i ^ (i / 32 % (width / 4) * 4);
      return from / width * 32 + from % width;
    }));
  }
}

TEST_P(TensorMaps, StoresAndReductionsStopAtTheTensorsEdge) {
  const auto is_inside = [](U32 i) {
    return i / 32 >= 6 && i / 32 < 10 && i % 32 >= 24 && i % 32 < 30;
  };
  ASSERT_TRUE(is_clean(store("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.tile", 24, 6)));
  EXPECT_TRUE(each_is(input, [&](U32 i) { return is_inside(i) ? i + 5000 : i; }));
  ASSERT_TRUE(is_clean(store("cp.async.bulk.tensor.2d.global.shared::cta", 24, 6)));
  EXPECT_TRUE(each_is(input, [&](U32 i) { return is_inside(i) ? 5000 : i; }));
}

TEST_P(TensorMaps, AKernelCanMakeItsOwn) {
  map[0] = {};
  std::string making =
      "setp.lt.u32 %p1, %t, 32; @%p1 st.shared.u32 [%r11+2048], 0; bar.warp.sync -1;";
  for (const char* field :
       {"global_address.shared::cta.b1024.b64 [tile+2048], %a0", "rank.b1024.b32 [%d1], 1",
        "elemtype.b1024.b32 [%d1], 2", "global_stride.b1024.b64 [%d1], 0, 128",
        "global_dim.b1024.b32 [%d1], 0, 32", "global_dim.b1024.b32 [%d1], 1, 32",
        "box_dim.b1024.b32 [%d1], 0, 16", "box_dim.b1024.b32 [%d1], 1, 4",
        "element_stride.b1024.b32 [%d1], 0, 1", "element_stride.b1024.b32 [%d1], 1, 1",
        "swizzle_mode.b1024.b32 [%d1], 0"}) {
    making += fmt::format("cvta.shared.u64 %d1, tile+2048; @%p0 tensormap.replace.tile.{};", field);
  }
  making +=
      "@%p1 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
      "[%a2], [tile+2048], 128;";
  ASSERT_TRUE(is_clean(load(16, 3, 64, making)));
  EXPECT_TRUE(each_is(output.first(64), [](U32 i) { return (3 + i / 16) * 32 + 16 + i % 16; }));
}

TEST_P(TensorMaps, ASwizzleMovesWiderAtoms) {
  map[0].sizes[0] = map[0].box[0] = 32;
  map[0].swizzle = 3;
  map[0].atom = 1;
  ASSERT_TRUE(is_clean(load(0, 0, 256)));
  EXPECT_TRUE(each_is(output.first(256), [](U32 i) { return i ^ (i / 32 % 4 * 8); }));
  map[0].atom = 3;
  ASSERT_TRUE(is_clean(load(0, 0, 256)));
  EXPECT_TRUE(each_is(output.first(256), [](U32 i) { return i ^ (i / 32 % 2 * 16); }));
}

TEST_P(TensorMaps, PackedElementsStayPackedOrArePadded) {
  map[0].sizes[0] = map[0].box[0] = 128;
  map[0].box[1] = 4;
  map[0].element = TensorMap::Element::kU4;
  ASSERT_TRUE(is_clean(load(0, 1)));
  EXPECT_TRUE(each_is(output.first(64), [](U32 i) { return (1 + i / 16) * 32 + i % 16; }));
  // The mbarrier counts the bytes without their padding.
  for (const unsigned words : {2, 3}) {
    map[0].element = words == 2 ? TensorMap::Element::kU4Padded : TensorMap::Element::kU6Padded;
    ASSERT_TRUE(is_clean(load(0, 1, 128, "", 0, 128 * words)));
    EXPECT_TRUE(each_is(output.first(128), [&](U32 i) {
      return i % 4 < words ? (1 + i / 32) * 32 + i % 32 / 4 * words + i % 4 : 0;
    }));
  }
  EXPECT_TRUE(ends_with(load(64, 0), FindingKind::kMisaligned, "no multiple of 128"));
}

TEST_P(TensorMaps, FourRowsAreGatheredAndScattered) {
  const auto gather_and_scatter = [&] {
    return run_with_tile(
        fmt::format("@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], 128;"
                    "@%p0 cp.async.bulk.tensor.2d.shared::cta.global.tile::gather4"
                    ".mbarrier::complete_tx::bytes [tile], [%a2, {{8, 7, 2, 10, 7}}], [full];"
                    "{} ld.shared.u32 %r1, [%r11]; st.global.u32 [%w1], %r1;"
                    "@%p0 cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group"
                    " [%a2, {{0, 1, 0, 5, 11}}], [tile];",
                    kAwaitFull),
        32, 1, {map});
  };
  EXPECT_TRUE(ends_with(gather_and_scatter(), FindingKind::kTrap, "a box of one row"));
  map[0].box[1] = 1;
  ASSERT_TRUE(is_clean(gather_and_scatter()));
  EXPECT_TRUE(each_is(output.first(32), [](U32 i) {
    return i / 8 == 2 ? 0 : (i / 8 == 1 ? 2 : 7) * 32 + 8 + i % 8;
  }));
  EXPECT_EQ(std::tuple(input[32 + 3], input[3], input[5 * 32 + 3], input[11 * 32 + 3]),
            std::tuple(7 * 32 + 11, 2 * 32 + 11, 0, 11 * 32 + 3));
}

TEST_P(TensorMaps, BothBlocksOfAPairTellOneMbarrier) {
  cluster = {2};
  ASSERT_TRUE(is_clean(run_with_tile(
      fmt::format("mov.u32 %r1, %cluster_ctarank; mapa.shared::cluster.u32 %r2, full, 0;"
                  "@%p0 cp.async.bulk.tensor.2d.cta_group::2.shared::cluster.global"
                  ".mbarrier::complete_tx::bytes [tile], [%a2, {{0, %r1}}], [%r2];"
                  "setp.ne.u32 %p1, %i, 0; @%p1 bra TOLD;"
                  "mbarrier.arrive.expect_tx.shared.b64 _, [full], 512; {} TOLD: {}"
                  "ld.shared.u32 %r1, [%r11]; st.global.u32 [%w1], %r1;",
                  kAwaitFull, kClusterSync),
      64, 1, {map})));
  EXPECT_TRUE(each_is(output.first(128), [](U32 i) { return (i / 64 + i % 64 / 8) * 32 + i % 8; }));
}

TEST_P(TensorMaps, MistakesAreNamed) {
  EXPECT_TRUE(ends_with(load(1, 0), FindingKind::kMisaligned, "4 bytes into a row"));
  EXPECT_TRUE(ends_with(load(0, 0, 64, "", 16), FindingKind::kMisaligned,
                        "16 bytes past a multiple of 128"));
  map[0].sizes[1] = 40;  // more rows than there are
  EXPECT_TRUE(finds(load(0, 28), FindingKind::kOutOfBounds, "just past the end"));
  map[0].rank = 3;
  EXPECT_TRUE(ends_with(load(0, 0), FindingKind::kTrap, "no tensor map of 2 dimensions"));
}

}  // namespace
}  // namespace kvet::vgpu
