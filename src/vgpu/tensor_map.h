#pragma once

#include <array>
#include <cstdint>

namespace kvet::vgpu {

// What the 128 opaque bytes of a CUtensorMap hold here. The driver API and tensormap.replace write
// it, and cp.async.bulk.tensor reads it. Dimension 0 is the innermost.
struct TensorMap {
  static constexpr unsigned kMaxRank = 5;
  static constexpr unsigned kPaddedBox = 128;  // the only width that a padded type's box can have

  enum class Element : std::uint8_t {  // numbered as CUtensorMapDataType is
    kU8,
    kU16,
    kU32,
    kS32,
    kU64,
    kS64,
    kF16,
    kF32,
    kF64,
    kBF16,
    kF32Ftz,
    kTF32,
    kTF32Ftz,
    kU4,
    kU4Padded,  // in shared memory, 16 elements take 16 bytes
    kU6Padded,
  };

  unsigned element_bits() const {  // 0 for any other type
    constexpr std::array<std::uint8_t, 16> kBits{8,  16, 32, 32, 64, 64, 16, 32,
                                                 64, 16, 32, 32, 32, 4,  4,  6};
    const auto index = static_cast<std::size_t>(element);
    return index < kBits.size() ? kBits[index] : 0;
  }
  std::int64_t bytes_of(std::int64_t elements) const { return elements * element_bits() / 8; }
  bool is_padded() const { return element > Element::kU4; }
  unsigned shared_line_bytes() const { return is_padded() ? box[0] : bytes_of(box[0]); }

  std::uint64_t address = 0;
  std::uint64_t scratch = 0;  // CUTLASS and Triton clear bits here, to work around a driver's fault
  std::array<std::uint64_t, kMaxRank - 1> strides{};  // in bytes, of dimensions 1 and up
  std::array<std::uint32_t, kMaxRank> sizes{};
  std::array<std::uint16_t, kMaxRank> box{};
  std::array<std::uint8_t, kMaxRank> steps{};  // between the elements that a box takes
  std::uint8_t rank = 0;
  Element element = Element::kU8;
  std::uint8_t interleave = 0;      // as CUtensorMapInterleave
  std::uint8_t swizzle = 0;         // as CUtensorMapSwizzle: none, then 32, 64 and 128 bytes
  std::uint8_t fills_with_nan = 0;  // outside the tensor; otherwise with zeros
  std::uint8_t atom = 0;            // of a swizzle of 128 bytes: 16, 32, 32 with a flip, or 64
  std::array<std::uint8_t, 39> unused{};
};

static_assert(sizeof(TensorMap) == 128);

}  // namespace kvet::vgpu
