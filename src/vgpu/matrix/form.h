#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "numeric/tensor_sum.h"
#include "vgpu/builder.h"

// This folder holds what mma, wmma, wgmma and tcgen05.mma share and is compiled once.
//
// All work on tiles of 16 x 8 sums. Lane 4g + t holds the sums of rows g and g + 8 in columns
// 2t and 2t + 1. Factors come in units of 8 rows of A, or 8 columns of B, by 4 words along k: lane
// 4g + t holds word t of row or column g. One instruction takes up to four units along k.
namespace kvet::vgpu {

enum class Element : std::uint8_t {
  kF16,
  kBf16,
  kTf32,
  kE4m3,
  kE5m2,
  kF32,
  kF64,
  kS8,
  kU8,
  kS4,
  kU4,
  kB1,
  kS32,
  kE2m1,  // only tcgen05 has these
  kE2m3,
  kE3m2,
};

inline unsigned bits_of(Element element) {
  static constexpr std::array<unsigned, 16> kBits = {16, 16, 32, 8, 8,  32, 64, 8,
                                                     8,  4,  4,  1, 32, 4,  6,  6};
  return kBits[static_cast<std::size_t>(element)];
}

// Of a word of floats of 8, 16 or 32 bits.
inline std::uint32_t sign_bits_of(Element element) {
  return bits_of(element) == 8 ? 0x80808080 : bits_of(element) == 16 ? 0x80008000 : 0x80000000;
}

// Of a float other than kF64.
inline const numeric::FloatFormat& format_of(Element element) {
  using namespace numeric;
  static constexpr std::array kFormats = {kFp16, kBf16, kTf32, kE4m3, kE5m2, kFp32};
  if (element >= Element::kE2m1)
    return element == Element::kE2m1 ? kE2m1 : element == Element::kE2m3 ? kE2m3 : kE3m2;
  return kFormats[static_cast<std::size_t>(element)];
}

struct Shape {
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;
};

// What the mnemonic says. These throw Unsupported if it holds anything that kvet lacks.
Shape shape_of(const ptx::Instruction& instruction);
std::vector<Element> elements_of(const ptx::Instruction& instruction);

// How many units make up k.
unsigned depth_of(Element element, unsigned k);

// It fits an immediate.
struct MatrixForm {
  explicit MatrixForm(const ptx::Instruction& instruction);
  explicit MatrixForm(std::uint64_t immediate) {
    std::memcpy(static_cast<void*>(this), &immediate, sizeof *this);
  }

  bool has_small_floats() const { return a <= Element::kE5m2; }
  unsigned a_rows() const { return has_8_rows ? depth : 2 * depth; }  // of registers, in a tile
  unsigned sum_rows(Element type) const { return has_8_rows || type == Element::kF16 ? 2 : 4; }

  Element a;
  Element b;
  Element c;
  Element d;
  std::uint8_t depth;
  std::uint8_t tiles = 1;                                        // of a wgmma, along n
  numeric::Rounding rounding = numeric::Rounding::kNearestEven;  // of f64
  bool has_8_rows : 1 = false;
  bool is_warpgroup : 1 = false;
  bool saturates : 1 = false;
  bool counts_differences : 1 = false;  // xor.popc, not and.popc
  bool negates : 1 = false;
  bool a_is_shared : 1 = false;
  bool transposes_a : 1 = false;
  bool transposes_b : 1 = false;
};

// The order in which an architecture sums products of small floats. A slab is one unit's worth of
// k, or for 8-bit floats half of that: two bytes of each word.
struct Schedule {
  static constexpr unsigned kMaxSlabs = 4;

  Schedule(const MatrixForm& form, unsigned architecture);

  unsigned unit_of(unsigned slab) const {
    return runs_as_fp16 ? slab & (depth - 1) : slabs == depth ? slab : slab / 2;
  }
  unsigned shift_of(unsigned slab) const {
    return slabs == depth ? 0 : 16 * (runs_as_fp16 ? slab >> (depth - 1) : slab % 2);
  }

  numeric::TensorSum sum;
  unsigned depth;  // 1 or 2
  unsigned slabs;
  unsigned slabs_per_sum;
  bool runs_as_fp16;  // from zero, and then c is added in the ordinary way
};

inline Schedule::Schedule(const MatrixForm& form, unsigned architecture)
    : sum{architecture >= 90 ? 25 : 24, format_of(form.a), format_of(form.b), format_of(form.d)},
      depth(form.depth),
      slabs(depth),
      slabs_per_sum(architecture >= 90 ? depth : 1),
      runs_as_fp16(false) {
  if (bits_of(form.a) != 8) return;
  slabs *= 2;
  if (architecture >= 120) {
    slabs_per_sum = slabs;
  } else if (architecture >= 90 && !form.is_warpgroup) {
    runs_as_fp16 = true;
    sum.a = sum.b = numeric::kFp16;
  } else {
    slabs_per_sum = form.is_warpgroup ? slabs : 2;
    sum.aligned_bits = 13;
    if (form.d == Element::kF32) sum.result.fraction_bits = 13;
  }
}

// The registers of a vector operand, which must have `count`.
std::vector<Value> read_fragment(Builder& b, std::size_t operand, Element type, std::size_t count);
std::vector<Value> write_fragment(Builder& b, std::size_t operand, Element type, std::size_t count);

}  // namespace kvet::vgpu
