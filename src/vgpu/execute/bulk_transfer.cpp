#include "vgpu/execute/bulk_transfer.h"

#include <algorithm>
#include <cstring>

#include "vgpu/execute/block.h"
#include "vgpu/matrix/descriptor.h"

namespace kvet::vgpu {
namespace {

constexpr std::uint16_t kNanOfEveryFormat = 0x7FF7;

void round_to_tf32(std::span<std::byte> words) {
  for (std::size_t at = 0; at < words.size(); at += 4) {
    std::uint32_t bits;
    std::memcpy(&bits, &words[at], 4);
    if ((~bits & 0x7F800000) != 0) bits = (bits + 0xFFF + (bits >> 13 & 1)) & ~0x1FFFU;
    std::memcpy(&words[at], &bits, 4);
  }
}

std::uint32_t swizzled(const TensorMap& map, std::uint32_t address) {
  if (map.swizzle == 3 && map.atom != 0) {
    swizzle_wide_atoms(address, map.atom == 1 ? 32 : 64);
  } else {
    swizzle(address, kPieceBytes << map.swizzle);
  }
  return address;
}

}  // namespace

std::array<std::uint32_t, TensorMap::kMaxRank> box_extents(const TensorMap& map) {
  std::array<std::uint32_t, TensorMap::kMaxRank> extents{map.box[0], 1, 1, 1, 1};
  for (unsigned i = 1; i < map.rank; ++i)
    extents[i] = (map.box[i] + map.steps[i] - 1) / map.steps[i];
  return extents;
}

std::uint64_t box_bytes(const TensorMap& map) {
  std::uint64_t elements = 1;
  for (const std::uint32_t extent : box_extents(map)) elements *= extent;
  return map.bytes_of(elements);
}

Value whole_address(EffectBuilder& b, std::size_t index, ptx::Space space) {
  ptx::Operand operand = b.operand(index);
  if (operand.elements.size() > 1) operand.elements.resize(1);
  const EffectBuilder::Address address = b.address(operand, space);
  return b.compute(b.primitives().add_immediate, Width::k64, {b.resized(address.base, Width::k64)},
                   address.offset);
}

std::uint64_t add_piece_access(EffectBuilder& b, ptx::Space space, AccessKind kind, Queue queue) {
  return b.add_access({.space = space,
                       .kind = kind,
                       .bytes = kPieceBytes,
                       .is_staged = true,
                       .has_one_issuer = true,
                       .queue = queue},
                      0);
}

BulkTransfer::BulkTransfer(Warp& warp, const Op& op, Update update)
    : warp_(warp),
      reads_(later_access(op, 0)),
      writes_(later_access(op, 1)),
      update_(update),
      is_to_global_(warp.program->accesses[AccessSite::index_of(writes_)].space !=
                    ptx::Space::kShared) {}

bool BulkTransfer::copy(std::uint64_t from, std::uint64_t to, std::uint32_t bytes) {
  for (std::uint64_t done = 0; done < bytes; done += kPieceBytes) {
    if (!add(from + done, to + done, kPieceBytes)) return false;
  }
  return flush();
}

bool BulkTransfer::copy_box(const TensorMap& map, const std::int32_t* corner,
                            std::uint32_t shared) {
  padding_ = map.fills_with_nan ? kNanOfEveryFormat : 0;
  rounds_to_tf32_ =
      map.element == TensorMap::Element::kTF32 || map.element == TensorMap::Element::kTF32Ftz;
  const auto extents = box_extents(map);
  const std::uint32_t line_bytes = map.bytes_of(extents[0]);
  const std::uint32_t lines = box_bytes(map) / line_bytes;
  for (std::uint32_t line = 0; line < lines; ++line) {
    std::uint64_t start = map.address;
    std::int64_t end = map.bytes_of(map.sizes[0]);
    for (unsigned i = 1, rest = line; i < map.rank; rest /= extents[i++]) {
      const std::int64_t index = corner[i] + std::int64_t{rest % extents[i]} * map.steps[i];
      if (index < 0 || index >= map.sizes[i]) end = 0;
      start += index * map.strides[i - 1];
    }
    const std::int64_t first = map.bytes_of(corner[0]);
    if (map.is_padded()) {
      const bool is_inside = first >= 0 && first < end;
      if (!load_padded(map, is_inside ? start + first : 0, shared + line * map.box[0]))
        return false;
      continue;
    }
    for (std::uint32_t done = 0; done < line_bytes; done += kPieceBytes) {
      const std::int64_t at = first + done;
      const auto length = at < 0 ? 0 : std::clamp<std::int64_t>(end - at, 0, kPieceBytes);
      const std::uint32_t place = swizzled(map, shared + line * line_bytes + done);
      if (!(is_to_global_ ? add(place, start + at, length) : add(start + at, place, length)))
        return false;
    }
  }
  return flush();
}

bool BulkTransfer::load_padded(const TensorMap& map, std::uint64_t from, std::uint32_t to) {
  constexpr unsigned kPieces = TensorMap::kPaddedBox / kPieceBytes;
  std::array<std::byte, TensorMap::kPaddedBox> packed{};
  for (unsigned i = 0; i < kPieces; ++i) {
    from_[i] = from + i * kPieceBytes;
    to_[i] = swizzled(map, to + i * kPieceBytes);
  }
  const LaneMask sources = from == 0 ? 0 : (1U << map.element_bits()) - 1;
  if (!stage_lanes(warp_, reads_, sources, from_, packed.data())) return false;
  auto& staged = warp_.block->staged;
  staged = {};
  const std::size_t bytes = map.bytes_of(kPieceBytes);
  for (unsigned i = 0; i < kPieces; ++i)
    std::memcpy(&staged[i * kPieceBytes], &packed[i * bytes], bytes);
  return unstage_lanes(warp_, writes_, (1U << kPieces) - 1, to_);
}

bool BulkTransfer::add(std::uint64_t from, std::uint64_t to, std::uint32_t length) {
  from_[count_] = from;
  to_[count_] = to;
  lengths_[count_] = length;
  return ++count_ < kWarpSize || flush();
}

bool BulkTransfer::flush() {
  if (count_ == 0) return true;
  LaneMask used = 0;
  bool has_partial = false;
  for (unsigned i = 0; i < count_; ++i) {
    used |= LaneMask{lengths_[i] != 0} << i;
    has_partial |= lengths_[i] % kPieceBytes != 0;
  }
  const std::uint32_t* const lengths = has_partial ? lengths_.data() : nullptr;
  const bool goes_on =
      is_to_global_ || update_ != nullptr ? store(used, lengths) : load(used, lengths);
  count_ = 0;
  return goes_on;
}

bool BulkTransfer::load(LaneMask used, const std::uint32_t* lengths) {
  auto& staged = warp_.block->staged;
  const LaneMask all = kAllLanes >> (kWarpSize - count_);
  if (used != all || lengths != nullptr) {
    for (std::size_t at = 0; at < staged.size(); at += 2) std::memcpy(&staged[at], &padding_, 2);
  }
  if (!stage_lanes(warp_, reads_, used, from_, staged.data(), lengths)) return false;
  if (rounds_to_tf32_) round_to_tf32(staged);
  return unstage_lanes(warp_, writes_, all, to_);
}

bool BulkTransfer::store(LaneMask used, const std::uint32_t* lengths) {
  auto& staged = warp_.block->staged;
  if (!stage_lanes(warp_, reads_, used, from_, staged.data())) return false;
  if (update_ == nullptr) return unstage_lanes(warp_, writes_, used, to_, lengths);
  Targets targets;
  if (!resolve(warp_, writes_, used, to_, targets, lengths)) return false;
  for (const unsigned i : EachLane{targets.writable}) {
    update_(targets.host[i], &staged[kPieceBytes * i], nullptr, lengths_[i],
            warp_.block->context.settings.atomics_keep_subnormals);
  }
  return true;
}

}  // namespace kvet::vgpu
