#pragma once

#include <array>
#include <utility>

#include "vgpu/arithmetic/updates.h"
#include "vgpu/effect_builder.h"
#include "vgpu/execute/access.h"
#include "vgpu/tensor_map.h"

namespace kvet::vgpu {

// While this lives, findings and accesses belong to one lane.
class Issuing {
 public:
  Issuing(Warp& warp, unsigned lane) : warp_(warp) { warp.issuer = lane; }
  ~Issuing() { warp_.issuer = kWarpSize; }
  Issuing(const Issuing&) = delete;
  Issuing& operator=(const Issuing&) = delete;

 private:
  Warp& warp_;
};

// An op that stands for a later one of the consecutive accesses of `op`.
inline Op later_access(const Op& op, unsigned distance) {
  return {.site = op.site,
          .immediate = AccessSite::immediate(AccessSite::index_of(op) + distance, 0)};
}

// An operand as 64 bits, with its offset added, and without any corner.
Value whole_address(EffectBuilder& b, std::size_t index, ptx::Space space);
// The immediate of an op by which one thread moves many pieces.
std::uint64_t add_piece_access(EffectBuilder& b, ptx::Space space, AccessKind kind,
                               Queue queue = Queue::kNone);

// Moves 16-byte pieces, 32 at a time, by an op's first access and its second. Whatever returns
// false has stopped the warp.
class BulkTransfer {
 public:
  // With `update` it reduces.
  BulkTransfer(Warp& warp, const Op& op, Update update = nullptr);

  bool copy(std::uint64_t from, std::uint64_t to, std::uint32_t bytes);
  // The box of `map` at `corner`, to or from `shared`.
  bool copy_box(const TensorMap& map, const std::int32_t* corner, std::uint32_t shared);

 private:
  // One line of a box, or zeros if `from` is 0.
  bool load_padded(const TensorMap& map, std::uint64_t from, std::uint32_t to);
  bool add(std::uint64_t from, std::uint64_t to, std::uint32_t length);
  bool flush();
  bool load(LaneMask used, const std::uint32_t* lengths);
  bool store(LaneMask used, const std::uint32_t* lengths);

  Warp& warp_;
  const Op reads_;
  const Op writes_;
  const Update update_;
  const bool is_to_global_;
  std::uint16_t padding_ = 0;  // outside a tensor
  bool rounds_to_tf32_ = false;
  unsigned count_ = 0;
  Addresses from_{};
  Addresses to_{};
  std::array<std::uint32_t, kWarpSize> lengths_{};  // within the tensor
};

// How many elements a box has along each dimension, and how many bytes without padding.
std::array<std::uint32_t, TensorMap::kMaxRank> box_extents(const TensorMap& map);
std::uint64_t box_bytes(const TensorMap& map);

}  // namespace kvet::vgpu
