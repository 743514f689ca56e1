// tcgen05.mma, with the manual's layouts and descriptors written out.
#include <cmath>

#include "tensor_cores/tensor_memory.h"

namespace kvet::vgpu {
namespace {

constexpr Coding kE2m1{"e2m1", 4, numeric::kE2m1};
constexpr Coding kE2m3{"e2m3", 6, numeric::kE2m3};
constexpr Coding kE3m2{"e3m2", 6, numeric::kE3m2};

enum Placement : std::uint8_t { kPlain, kSwizzled, kTransposed, kInTensorMemory };

struct ProductCase {
  std::string_view kind = "kind::f16";
  Coding a = kF16;
  Coding b = a;
  Coding d = kF32;
  unsigned m = 128;
  unsigned n = 32;
  unsigned blocks = 1;
  Placement a_layout = kPlain;
  Placement b_layout = kPlain;
  unsigned scales = 0;  // for each line
  unsigned scale_byte = 0;
  bool has_power_scales = true;
  bool adds = true;
  bool negates = false;
  unsigned shift = 0;
  U32 idle_lanes = 0;  // of the first 32

  bool keeps_weights() const { return kind.starts_with("ws"); }
  bool is_packed() const { return kind.starts_with("kind::mxf4"); }
  unsigned k() const { return is_packed() ? 64 : 256 / std::max(a.bits, 8U); }

  U32 code_of(Coding type) const {
    if (is_packed() || type.name == "bf16" || type.name == "e5m2" || type.name == "s8") return 1;
    return type.name == "tf32"   ? 2
           : type.name == "e2m3" ? 3
           : type.name == "e3m2" ? 4
           : type.name == "e2m1" ? 5
                                 : 0;
  }

  U32 descriptor() const {
    const U32 common = code_of(a) << 7 | code_of(b) << 10 | U32{negates} << 13 |
                       U32{a_layout == kTransposed} << 15 | U32{b_layout == kTransposed} << 16 |
                       n / 8 << 17 | m / 16 << 24;
    if (scales != 0)
      return common | scale_byte << 4 | U32{has_power_scales} << 23 | scale_byte << 29;
    return common | (d.name == "f16" ? 0 : d.name == "f32" ? 1 : 2) << 4;
  }
};

class TensorProducts : public WithTensorMemory {
 protected:
  // The sums begin at column 0, and A at byte 0.
  static constexpr unsigned kColumnOfA = 32;
  static constexpr unsigned kColumnOfScales[] = {40, 48};
  static constexpr unsigned kByteOfB = 16 << 10;

  testing::AssertionResult is_right(const ProductCase& c) {
    cluster = {c.blocks};
    Matrix a = Matrix::random(c.m, c.k(), c.a, 1);
    Matrix b = Matrix::random(c.n, c.k(), c.b, 2);
    const Matrix sums = Matrix::random(c.m, c.n, c.d, 3);
    Memories memories(c.blocks);
    place_factor(memories, c, a, c.a, c.a_layout, 0);
    place_factor(memories, c, b, c.b, c.b_layout, kByteOfB);
    for (unsigned i = 0; i < sums.values.size(); ++i)
      sum_at(memories, c, i / c.n, i % c.n) = c.d.encode(sums.values[i]);
    if (c.scales != 0) {
      scale(memories, c, a, kColumnOfScales[0], c.m / c.blocks);
      scale(memories, c, b, kColumnOfScales[1], c.n);
    }
    const std::span<U32> after = transform(memories, instruction(c) + commit() + kAwaitFull);
    for (unsigned row = 0; row < c.m; ++row) {
      if (row < 32 && (c.idle_lanes >> row & 1) != 0) continue;
      for (unsigned column = 0; column < c.n; ++column) {
        double sum = c.adds ? sums(row, column) / (1 << c.shift) : 0;
        for (unsigned k = 0; k < c.k(); ++k) sum += (c.negates ? -1 : 1) * a(row, k) * b(column, k);
        sum_at(memories, c, row, column) = c.d.encode(sum);
      }
    }
    return each_is(after, [&](U32 i) { return memories.tensor[i]; });
  }

 private:
  static std::string instruction(const ProductCase& c) {
    std::string middle;
    if (c.scales != 0)
      middle = fmt::format("[%r12+{}], [%r12+{}],", kColumnOfScales[0], kColumnOfScales[1]);
    if (c.idle_lanes != 0) middle = fmt::format("{{{}, 0, 0, 0}},", c.idle_lanes);
    return fmt::format(
        "add.u64 %d1, %d10, {}; add.u64 %d2, %d10, {}; setp.ne.u32 %p3, {:d}, 0;"
        "@%p2 tcgen05.mma.cta_group::{}.{} [%r12], {}, %d2, {}, {} %p3{};",
        descriptor_of(c.a, c.a_layout), descriptor_of(c.b, c.b_layout) + kByteOfB / 16, c.adds,
        c.blocks, c.kind,
        c.a_layout == kInTensorMemory ? fmt::format("[%r12+{}]", kColumnOfA) : "%d1",
        c.descriptor(), middle, c.shift == 0 ? "" : fmt::format(", {}", c.shift));
  }

  static U64 descriptor_of(Coding type, Placement layout) {
    if (layout == kSwizzled) return matrix_descriptor(0, 1024, 2);
    if (layout == kTransposed && type.bits == 32) return matrix_descriptor(1024, 512, 1);
    return matrix_descriptor(128, layout == kTransposed ? 512 : 256);
  }

  static unsigned bit_of(const ProductCase& c, Coding type, Placement layout, unsigned line,
                         unsigned k) {
    const unsigned per_piece = c.k() / 2;
    if (layout == kPlain)
      return 8 * (line / 8 * 256 + k / per_piece * 128 + line % 8 * 16) + k % per_piece * type.bits;
    if (layout == kSwizzled)
      return 8 * (line * 128 + (k / per_piece ^ line % 8) * 16) + k % per_piece * type.bits;
    if (type.bits == 32) return 8 * (line / 32 * 1024 + k * 128 + (line % 32 * 4 ^ k % 4 * 32));
    return 8 * (line / per_piece * 512 + k * 16) + line % per_piece * type.bits;
  }

  static unsigned lane_of(const ProductCase& c, unsigned row) {
    return c.m == 64 && !c.keeps_weights() ? row / 16 * 32 + row % 16 : row % (c.m / c.blocks);
  }

  // Each block of a pair has half of the lines.
  static void place_factor(Memories& memories, const ProductCase& c, const Matrix& lines,
                           Coding type, Placement layout, unsigned start) {
    const unsigned share = lines.rows / c.blocks;
    for (unsigned i = 0; i < lines.values.size(); ++i) {
      const unsigned line = i / c.k();
      const unsigned k = i % c.k();
      const U64 bits = type.encode(lines.values[i]);
      if (layout == kInTensorMemory) {
        const unsigned at = k * 256 / c.k();
        memories.word(line / share, lane_of(c, line), kColumnOfA + at / 32) |=
            bits << (at % 32 + (type.bits == 4 && !c.is_packed() ? 2 : 0));
        continue;
      }
      const unsigned at = bit_of(c, type, layout, line % share, k);
      std::size_t byte = line / share * Memories::kSharedBytes + start + at / 8;
      for (U64 rest = bits << at % 8; rest != 0; rest >>= 8) memories.shared.at(byte++) |= rest;
    }
  }

  static U32& sum_at(Memories& memories, const ProductCase& c, unsigned row, unsigned column) {
    const unsigned rows = c.m / c.blocks;
    const unsigned width = c.keeps_weights() || c.blocks == 2 ? c.n * rows / kLanes : c.n;
    return memories.word(row / rows, lane_of(c, row) + column / width * rows, column % width);
  }

  // Every quarter of tensor memory has the scales of all the `share` lines that its block needs.
  static void scale(Memories& memories, const ProductCase& c, Matrix& lines, unsigned column,
                    unsigned share) {
    const unsigned length = c.k() / c.scales;
    for (unsigned line = 0; line < lines.rows; ++line) {
      for (unsigned part = 0; part < c.scales; ++part) {
        const int step = static_cast<int>(line + line / 32 + part) % 3;
        const double factor = c.has_power_scales ? std::ldexp(1, step - 1) : 0.5 + step;
        const U32 bits = c.has_power_scales ? 126 + step : kE4m3.encode(factor);
        for (unsigned k = 0; k < length; ++k) lines(line, part * length + k) *= factor;
        for (unsigned quarter = 0; quarter < 4 * c.blocks; ++quarter) {
          if (share != lines.rows && quarter / 4 != line / share) continue;
          memories.word(quarter / 4, quarter % 4 * 32 + line % 32, column + line % share / 32) |=
              bits << 8 * (c.scale_byte + part);
        }
      }
    }
  }
};
KVET_ON_EACH_TARGET(TensorProducts);

TEST_P(TensorProducts, EachKindAndType) {
  EXPECT_TRUE(is_right({}));
  EXPECT_TRUE(is_right({.d = kF16}));
  EXPECT_TRUE(is_right({.a = kBf16}));
  EXPECT_TRUE(is_right({.kind = "kind::tf32", .a = kTf32}));
  EXPECT_TRUE(is_right({.kind = "kind::i8", .a = kU8, .b = kS8, .d = kS32}));
  EXPECT_TRUE(is_right({.kind = "kind::f8f6f4", .a = kE4m3, .b = kE5m2}));
  EXPECT_TRUE(is_right({.kind = "kind::f8f6f4", .a = kE2m3, .b = kE2m1}));
  EXPECT_TRUE(is_right({.kind = "kind::f8f6f4", .a = kE5m2, .b = kE3m2, .d = kF16}));
}

TEST_P(TensorProducts, EachLayoutOfTheSums) {
  EXPECT_TRUE(is_right({.m = 64, .n = 8}));
  EXPECT_TRUE(is_right({.m = 256, .blocks = 2}));
  EXPECT_TRUE(is_right({.m = 128, .n = 64, .blocks = 2}));
  EXPECT_TRUE(is_right({.kind = "ws.kind::f16", .m = 32, .n = 64}));
  EXPECT_TRUE(is_right({.kind = "ws.kind::f16", .m = 64, .n = 64}));
}

TEST_P(TensorProducts, EachLayoutOfTheFactors) {
  EXPECT_TRUE(is_right({.a_layout = kSwizzled, .b_layout = kTransposed}));
  EXPECT_TRUE(is_right({.m = 256, .blocks = 2, .a_layout = kTransposed, .b_layout = kSwizzled}));
  EXPECT_TRUE(is_right({.kind = "kind::f8f6f4", .a = kE4m3, .a_layout = kTransposed}));
  EXPECT_TRUE(is_right(
      {.kind = "kind::tf32", .a = kTf32, .a_layout = kTransposed, .b_layout = kTransposed}));
  EXPECT_TRUE(is_right({.a_layout = kInTensorMemory}));
  EXPECT_TRUE(is_right({.m = 64, .a_layout = kInTensorMemory}));
  EXPECT_TRUE(is_right({.m = 256, .blocks = 2, .a_layout = kInTensorMemory}));
  EXPECT_TRUE(is_right({.kind = "kind::f8f6f4", .a = kE2m1, .a_layout = kInTensorMemory}));
}

TEST_P(TensorProducts, BlockScales) {
  EXPECT_TRUE(is_right({.kind = "kind::mxf8f6f4.block_scale",
                        .a = kE4m3,
                        .b = kE2m1,
                        .scales = 1,
                        .scale_byte = 3}));
  EXPECT_TRUE(is_right({.kind = "kind::mxf4.block_scale.block32",
                        .a = kE2m1,
                        .m = 256,
                        .blocks = 2,
                        .scales = 2,
                        .scale_byte = 2}));
  EXPECT_TRUE(is_right({.kind = "kind::mxf4nvf4.block_scale.scale_vec::4X",
                        .a = kE2m1,
                        .scales = 4,
                        .has_power_scales = false}));
}

TEST_P(TensorProducts, WhatBecomesOfTheSumsSoFar) {
  EXPECT_TRUE(is_right({.adds = false}));
  EXPECT_TRUE(is_right({.negates = true}));
  EXPECT_TRUE(is_right({.shift = 2}));
  EXPECT_TRUE(is_right({.adds = false, .idle_lanes = 0x80000006}));
}

}  // namespace
}  // namespace kvet::vgpu
