#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "vgpu/matrix/form.h"

// What a tcgen05.mma computes. Its mnemonic gives the kind, and a descriptor in a register the
// rest.
namespace kvet::vgpu {

// All of k, for one row of A or one column of B.
using Line = std::array<std::uint32_t, 8>;

// It fits an immediate.
struct ProductKind {
  enum Family : std::uint8_t { kF16, kTf32, kF8F6F4, kI8, kMxF8F6F4, kMxF4 };

  Family family = kF16;
  std::uint8_t blocks = 1;  // that work together
  std::uint8_t scales = 0;  // for each line
  std::uint8_t shift = 0;   // the sums so far are divided by 2^shift
  bool a_is_shared = false;
  bool keeps_weights = false;  // .ws
};

// The sums that one quarter of a block's tensor memory holds.
struct Strip {
  unsigned lane;
  unsigned row;  // among the block's
  unsigned rows;
  unsigned column;  // of the product
  unsigned columns;
};

struct TensorProduct {
  TensorProduct(ProductKind kind, std::uint32_t descriptor);

  unsigned k() const { return kind.family == ProductKind::kMxF4 ? 64 : 32 / container_bytes(); }
  unsigned container_bytes() const { return std::max(bits_of(a) / 8, 1U); }
  // How wide the elements are that shared memory holds 16 to a piece, with padding; or 0.
  unsigned padded_bits(Element type) const {
    return kind.family != ProductKind::kMxF4 && bits_of(type) < 8 ? bits_of(type) : 0;
  }
  bool uses_half_the_lanes() const { return m == 64 && !kind.keeps_weights; }
  Strip strip(unsigned quarter, unsigned first_lane) const;
  // Whether recordings or published models say how its sums are rounded.
  bool has_modelled_sums() const {
    return kind.scales == 0 && a <= Element::kE5m2 && b <= Element::kE5m2;
  }

  ProductKind kind;
  std::string fault;  // why a GPU refuses the descriptor, if it does
  Element a = Element::kF16;
  Element b = Element::kF16;
  Element d = Element::kF32;
  unsigned m;
  unsigned n;
  bool transposes_a;
  bool transposes_b;
  bool negates;
  bool saturates;
  bool has_power_scales;  // ue8m0, not ue4m3
  unsigned a_scale_byte;
  unsigned b_scale_byte;
};

// A strip's factors, with the word of tensor memory that scales each line.
struct ScaledLines {
  std::span<const Line> lines;
  const std::uint32_t* scales;
};

// For the other products: each sum is exact, and is then rounded once. A null row is left out.
void multiply_exactly(const TensorProduct& product, ScaledLines a, ScaledLines b,
                      std::span<std::uint32_t* const> rows);

}  // namespace kvet::vgpu
