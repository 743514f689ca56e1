#pragma once

#include <bit>
#include <cstdint>

namespace kvet::vgpu {

// The 16-byte pieces of each 128 bytes of shared memory change places, by the address's next bits.
// `span` is 16 for no swizzle, or 32, 64 or 128.
template <class Addresses>
void swizzle(Addresses& address, std::uint32_t span, std::uint32_t base = 0) {
  address ^= ((((address >> 7) - base) << 4) & (span - 16));
}

// The same within 128 bytes, for atoms of 32 or 64.
inline void swizzle_wide_atoms(std::uint32_t& address, std::uint32_t atom) {
  address ^= (address >> 7) * atom & 127;
}

// Where a factor of wgmma or tcgen05.mma lies in shared memory. Each unit is 8 lines of 16 bytes,
// `pitch` apart.
struct MatrixDescriptor {
  MatrixDescriptor(std::uint64_t bits, bool is_transposed)
      : start((bits & 0x3FFF) << 4),
        leading((bits >> 16 & 0x3FFF) << 4),
        stride((bits >> 32 & 0x3FFF) << 4),
        base(bits >> 49 & 7),
        pitch(bits >> 62 == 0 ? 16 : 256 >> (bits >> 62)),
        is_transposed(is_transposed) {}

  // Of the unit for rows or columns 8 * index and on, at this depth along k.
  std::uint32_t start_of(unsigned index, unsigned depth) const {
    if (pitch == 16) return start + index * stride + depth * leading;
    if (!is_transposed) return start + index * stride + depth * 16;
    return start + (index * 16 & (pitch - 1)) + (index * 16 >> std::countr_zero(pitch)) * leading +
           depth * stride;
  }

  std::uint32_t start;
  std::uint32_t leading;
  std::uint32_t stride;
  std::uint32_t base;
  std::uint32_t pitch;
  bool is_transposed;  // a line runs along m or n, not along k
};

}  // namespace kvet::vgpu
