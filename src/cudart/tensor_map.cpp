#include "cudart/tensor_map.h"

#include <algorithm>

#include "cudart/refusal.h"

namespace kvet::cudart {
namespace {

using vgpu::TensorMap;

constexpr int kLastElement = 15;
constexpr int kInterleave32 = 2;
constexpr int kSwizzle32 = 1;
constexpr int kSwizzle128 = 3;
constexpr int kLastSwizzle = 6;
constexpr int kLastPromotion = 3;
constexpr unsigned kLeastInterleavedRank = 3;
constexpr std::uint64_t kMostElements = std::uint64_t{1} << 32;
constexpr std::uint64_t kStrideLimit = std::uint64_t{1} << 40;
constexpr unsigned kLargestBox = 256;
constexpr unsigned kLargestStep = 8;
constexpr unsigned kTensorAlignment = 16;

void check_range(const std::string& name, std::int64_t value, std::int64_t least,
                 std::int64_t most) {
  if (value >= least && value <= most) return;
  refuse(Error::kInvalidValue, "{} is {}, and must be from {} to {}", name, value, least, most);
}

unsigned alignment_of(const TensorMap& map) {
  return map.interleave == kInterleave32 || map.is_padded() ? 2 * kTensorAlignment
                                                            : kTensorAlignment;
}

TensorMap with_modes(const TiledTensor& tensor) {
  check_range("tensorDataType", tensor.element, 0, kLastElement);
  check_range("interleave", tensor.interleave, 0, kInterleave32);
  check_range("swizzle", tensor.swizzle, 0, kLastSwizzle);
  check_range("l2Promotion", tensor.promotion, 0, kLastPromotion);
  check_range("oobFill", tensor.fill, 0, 1);
  check_range("tensorRank", tensor.rank, tensor.interleave == 0 ? 1 : kLeastInterleavedRank,
              TensorMap::kMaxRank);
  const TensorMap map{.rank = static_cast<std::uint8_t>(tensor.rank),
                      .element = static_cast<TensorMap::Element>(tensor.element),
                      .interleave = static_cast<std::uint8_t>(tensor.interleave),
                      .swizzle = static_cast<std::uint8_t>(std::min(tensor.swizzle, kSwizzle128)),
                      .fills_with_nan = tensor.fill != 0,
                      .atom = static_cast<std::uint8_t>(std::max(tensor.swizzle - kSwizzle128, 0))};
  if (tensor.interleave == kInterleave32 && tensor.swizzle != kSwizzle32) {
    refuse(Error::kInvalidValue, "an interleave of 32 bytes needs a swizzle of 32 bytes");
  }
  if (map.fills_with_nan && (map.element < TensorMap::Element::kF16 || map.element_bits() < 8)) {
    refuse(Error::kInvalidValue, "a tensor of integers cannot be filled with NaN");
  }
  return map;
}

void set_dimension(TensorMap& map, const TiledTensor& tensor, unsigned i) {
  check_range(fmt::format("globalDim[{}]", i), tensor.sizes[i], 1, kMostElements);
  check_range(fmt::format("boxDim[{}]", i), tensor.box[i], 1, kLargestBox);
  check_range(fmt::format("elementStrides[{}]", i), tensor.steps[i], 1, kLargestStep);
  if (tensor.sizes[i] == kMostElements) {
    refuse_unsupported("kvet's tensor maps have fewer than 2^32 elements in a dimension");
  }
  map.sizes.at(i) = tensor.sizes[i];
  map.box.at(i) = tensor.box[i];
  map.steps.at(i) = i == 0 && map.interleave == 0 ? 1 : tensor.steps[i];
  if (i == 0) return;
  const std::uint64_t stride = tensor.strides[i - 1];
  if (stride % alignment_of(map) != 0 || stride >= kStrideLimit) {
    refuse(Error::kInvalidValue,
           "globalStrides[{}] is {} bytes, and must be a multiple of {} below 2^40", i - 1, stride,
           alignment_of(map));
  }
  map.strides.at(i - 1) = stride;
}

void check_box_row(const TensorMap& map) {
  if (map.is_padded() && (map.box[0] != map.kPaddedBox || map.sizes[0] % map.kPaddedBox != 0)) {
    refuse(Error::kInvalidValue,
           "with a padded type, boxDim[0] must be 128 and divide globalDim[0]");
  }
  const unsigned bytes = map.shared_line_bytes();
  if (bytes % kTensorAlignment != 0) {
    refuse(Error::kInvalidValue, "a row of the box has {} bytes, and must have a multiple of {}",
           bytes, kTensorAlignment);
  }
  if (const unsigned span = kTensorAlignment << map.swizzle; map.swizzle != 0 && bytes > span) {
    refuse(Error::kInvalidValue, "a row of the box has {} bytes, more than the swizzle's {}", bytes,
           span);
  }
}

}  // namespace

void set_tensor_address(TensorMap& map, const void* address) {
  if (reinterpret_cast<std::uintptr_t>(address) % alignment_of(map) != 0) {
    refuse(Error::kInvalidValue, "globalAddress is not aligned to {} bytes", alignment_of(map));
  }
  map.address = reinterpret_cast<std::uintptr_t>(address);
}

TensorMap encode_tensor_map(const TiledTensor& tensor) {
  TensorMap map = with_modes(tensor);
  set_tensor_address(map, tensor.address);
  required(tensor.sizes, "globalDim");
  required(tensor.box, "boxDim");
  required(tensor.steps, "elementStrides");
  if (map.rank > 1) required(tensor.strides, "globalStrides");
  for (unsigned i = 0; i < map.rank; ++i) set_dimension(map, tensor, i);
  if (map.interleave == 0) check_box_row(map);
  return map;
}

}  // namespace kvet::cudart
