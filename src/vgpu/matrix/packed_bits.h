#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace kvet::vgpu {

// A piece of 16 bytes that begins with 16 elements of 4 or 6 bits becomes a byte for each, with the
// element `shift` bits up.
inline void spread_to_bytes(std::byte* piece, unsigned bits, unsigned shift) {
  __uint128_t packed;
  std::memcpy(&packed, piece, sizeof packed);
  for (unsigned i = 0; i < sizeof packed; ++i, packed >>= bits)
    piece[i] = static_cast<std::byte>((packed & ((1U << bits) - 1)) << shift);
}

// As a tensor core takes them: either kind has its sign in bit 5.
inline void spread_to_containers(std::byte* piece, unsigned bits) {
  spread_to_bytes(piece, bits, 6 - bits);
}

}  // namespace kvet::vgpu
