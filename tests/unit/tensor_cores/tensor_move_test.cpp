// tcgen05.ld, st and cp.
#include "tensor_cores/tensor_memory.h"

namespace kvet::vgpu {
namespace {

class TensorMoves : public WithTensorMemory {
 protected:
  static Memories numbered(unsigned blocks = 1) {
    Memories memories(blocks);
    memories.tensor = counting<U32>(memories.tensor.size());
    return memories;
  }
};
KVET_ON_EACH_TARGET(TensorMoves);

// As the manual draws them: which thread and register hold a lane's column.
struct Shape {
  const char* name;
  const char* split;
  unsigned lanes;
  unsigned columns;
  std::pair<U32, U32> (*holder)(U32 lane, U32 column);
};
constexpr Shape kShapes[] = {
    {"32x32b.x8", "", 32, 8, [](U32 lane, U32 column) { return std::pair(lane, column); }},
    {"16x64b.x8", "", 16, 16,
     [](U32 lane, U32 column) {
       return std::pair(lane % 8 * 4 + column % 2 * 2 + lane / 8, column / 2);
     }},
    {"16x128b.x4", "", 16, 16,
     [](U32 lane, U32 column) {
       return std::pair(lane % 8 * 4 + column % 4, column / 4 * 2 + lane / 8);
     }},
    {"16x256b.x2", "", 16, 16,
     [](U32 lane, U32 column) {
       return std::pair(lane % 8 * 4 + column % 8 / 2, column / 8 * 4 + lane / 8 * 2 + column % 2);
     }},
    {"16x32bx2.x8", ", 8", 16, 16,
     [](U32 lane, U32 column) { return std::pair(lane + column / 8 * 16, column % 8); }}};

TEST_P(TensorMoves, EachShapeSwapsRegistersWithItsPartOfTheWarpsLanes) {
  constexpr unsigned kFirstColumn = 5;
  for (const Shape& shape : kShapes) {
    const unsigned first_lane = 32 - shape.lanes;
    const Registers loaded('l', 1024, kLanes, kF32);
    const Registers stored('s', 1024, kLanes, kF32);
    const std::span<U32> after = transform(
        numbered(),
        fmt::format("{0} {1} tcgen05.ld.sync.aligned.{2}.b32 {3}, [%r13+{4}]{5};"
                    "tcgen05.wait::ld.sync.aligned; {6}"
                    "tcgen05.st.sync.aligned.{2}.b32 [%r13+{4}]{5}, {7};"
                    "tcgen05.wait::st.sync.aligned;",
                    loaded.declare(), stored.load(0), shape.name, loaded.list(),
                    first_lane << 16 | kFirstColumn, shape.split, loaded.store(1), stored.list()));
    EXPECT_TRUE(each_is(after, [&](U32 i) {
      const U32 lane = i / kColumns % 32 - first_lane;
      const U32 column = i % kColumns - kFirstColumn;
      if (lane >= shape.lanes || column >= shape.columns) return i;
      const auto [thread, index] = shape.holder(lane, column);
      const U32 held = (i / kColumns / 32 * 32 + thread) * 8 + index;
      EXPECT_EQ(output[held], i) << shape.name;
      return held;
    })) << shape.name;
  }
}

TEST_P(TensorMoves, ARegisterHoldsTheLowerHalvesOfTwoColumns) {
  Memories before = numbered();
  for (U32& word : before.tensor) word |= 0xABCD0000;
  const std::span<U32> after =
      transform(before,
                "tcgen05.ld.sync.aligned.32x32b.x1.pack::16b.b32 {%r1}, [%r13+2];"
                "tcgen05.wait::ld.sync.aligned; st.global.u32 [%w1], %r1;"
                "tcgen05.st.sync.aligned.32x32b.x1.unpack::16b.b32 [%r13+8], {%r1};"
                "tcgen05.wait::st.sync.aligned;");
  for (U32 lane = 0; lane < kLanes; ++lane) {
    const U32 first = lane * kColumns;
    EXPECT_EQ(output[lane], (first + 3) << 16 | (first + 2));
    EXPECT_EQ(after[first + 8] & 0xFFFF, first + 2);
    EXPECT_EQ(after[first + 9] & 0xFFFF, first + 3);
  }
}

TEST_P(TensorMoves, ACopyGivesEachLaneALineOfItsOwnBlock) {
  struct Copy {
    const char* name;
    unsigned columns;
    U32 (*line)(U32 lane);
  };
  const Copy copies[] = {
      {"128x256b", 8, [](U32 lane) { return lane; }},
      {"128x128b", 4, [](U32 lane) { return lane; }},
      {"64x128b.warpx2::02_13", 4, [](U32 lane) { return lane % 64; }},
      {"64x128b.warpx2::01_23", 4, [](U32 lane) { return lane / 64 * 32 + lane % 32; }},
      {"32x128b.warpx4", 4, [](U32 lane) { return lane % 32; }}};
  for (const unsigned blocks : {1, 2}) {
    cluster = {blocks};
    Memories before(blocks);
    std::memcpy(before.shared.data(), counting<U32>(before.shared.size() / 4).data(),
                before.shared.size());
    for (const Copy& copy : copies) {
      const std::span<U32> after = transform(
          before,
          fmt::format("or.b64 %d1, %d10, {}; @%p2 tcgen05.cp.cta_group::{}.{} [%r12+8], %d1; {} {}",
                      matrix_descriptor(2048, 128), blocks, copy.name, commit(), kAwaitFull));
      EXPECT_TRUE(each_is(after, [&](U32 i) {
        const U32 column = i % kColumns - 8;
        if (column >= copy.columns) return 0U;
        return i / kColumns / kLanes * Memories::kSharedBytes / 4 + column / 4 * 512 +
               copy.line(i / kColumns % kLanes) * 4 + column % 4;
      })) << copy.name;
    }
  }
}

TEST_P(TensorMoves, ACopyWidensPackedElementsToBytes) {
  Memories before(1);
  before.shared[0] = 0xE1;
  before.shared[1] = 0x5B;
  before.shared[2] = 0x82;
  const auto first_word = [&](std::string_view packing) {
    return transform(before,
                     fmt::format("or.b64 %d1, %d10, {};"
                                 "@%p2 tcgen05.cp.cta_group::1.128x128b.b8x16.{} [%r12], "
                                 "%d1; {} {}",
                                 matrix_descriptor(0, 128), packing, commit(), kAwaitFull))[0];
  };
  EXPECT_EQ(first_word("b4x16_p64"), 0x050B0E01U << 2);
  EXPECT_EQ(first_word("b6x16_p32"), 0x20252F21U);
}

}  // namespace
}  // namespace kvet::vgpu
