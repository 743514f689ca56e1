#include "vgpu/execute/tensor_access.h"

#include <fmt/format.h>

#include <algorithm>

#include "vgpu/execute/bulk_transfer.h"
#include "vgpu/execute/cluster.h"
#include "vgpu/matrix/descriptor.h"
#include "vgpu/matrix/packed_bits.h"

namespace kvet::vgpu {
namespace {

constexpr unsigned kMostPieces = 512;
constexpr unsigned kWideAtoms = 1;  // a swizzle of 128 bytes that moves 32 at a time

std::string describe_allocations(const TensorMemory& memory) {
  std::string text;
  for (const TensorMemory::Allocation& allocation : memory.allocations()) {
    text += fmt::format("{} {} to {}", text.empty() ? "columns" : " and", allocation.column,
                        allocation.column + allocation.columns - 1);
  }
  return text.empty() ? "none" : text;
}

// Piece `index` of a matrix: line after line or, if it is transposed, k after k.
std::uint32_t address_of_piece(const SharedMatrix& matrix, const MatrixDescriptor& layout,
                               unsigned index, unsigned across) {
  const unsigned line = index / across;
  if (matrix.descriptor >> 61 == kWideAtoms) {
    const unsigned piece = index % across;
    std::uint32_t address = layout.start + piece % 8 * kPieceBytes + piece / 8 * layout.leading +
                            line % 4 * 128 + line / 4 * layout.stride;
    swizzle_wide_atoms(address, 32);
    return address;
  }
  std::uint32_t address =
      line % 8 * layout.pitch + (layout.is_transposed ? layout.start_of(index % across, line / 8)
                                                      : layout.start_of(line / 8, index % across));
  swizzle(address, layout.pitch, layout.base);
  return address;
}

template <unsigned kBytes>
void transpose(const std::byte* pieces, unsigned across, std::span<Line> lines) {
  for (unsigned k = 0; k < sizeof(Line) / kBytes; ++k) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      std::memcpy(reinterpret_cast<std::byte*>(&lines[i]) + k * kBytes,
                  pieces + k * across * kPieceBytes + i * kBytes, kBytes);
    }
  }
}

}  // namespace

TensorMemory* touch(Warp& warp, const Op& op, const TensorAccess& access) {
  TensorMemory& memory = warp.block->cluster.block(access.rank).tensor_memory;
  const std::optional<unsigned> gap = memory.find_gap(access.column, access.columns);
  // Freed columns keep their values until another block takes them, so the launch can go on.
  if (gap && access.by != TensorAccess::kRelease &&
      memory.has_ever_had(access.column, access.columns)) {
    WarpEvent(warp, op.site)
        .report(FindingKind::kTensorMemory, false, warp.active, [&](Finding& finding) {
          finding.message =
              fmt::format("{} column {} of tensor memory, which a tcgen05.dealloc has freed",
                          access.wording(), *gap);
        });
  } else if (gap) {
    warp.fail(&op, FindingKind::kTensorMemory, warp.active,
              fmt::format("{} column {} of tensor memory, which is not allocated: {} has {}",
                          access.wording(), *gap,
                          access.rank == warp.block->rank ? "the block" : "its peer",
                          describe_allocations(memory)));
    return nullptr;
  }
  for (const auto& watcher : warp.block->watchers)
    watcher->on_tensor_access({warp, op.site}, access, memory);
  return &memory;
}

bool check_peer(Warp& warp, const Op& op, unsigned blocks) {
  const unsigned peer = warp.block->rank ^ 1;
  const bool exists = peer < warp.block->context.cluster_blocks;
  if (blocks == 1 || (exists && !warp.block->cluster.block(peer).is_finished())) return true;
  warp.fail(&op, FindingKind::kTensorMemory, warp.active,
            exists ? "cta_group::2 needs the block's peer, which has exited"
                   : "cta_group::2 needs a cluster with an even number of blocks");
  return false;
}

bool fetch_lines(Warp& warp, const Op& op, const SharedMatrix& matrix, std::span<Line> lines) {
  const unsigned bytes = matrix.element_bytes;
  const unsigned mode = matrix.descriptor >> 61;
  if ((matrix.descriptor >> 46 & 7) != 1) {
    warp.fail(&op, FindingKind::kTrap, warp.active,
              "a matrix descriptor does not have 1 in bits 46 to 48, where those of tcgen05 differ "
              "from those of wgmma");
    return false;
  }
  if (mode != (bytes == 4 ? kWideAtoms : mode & 6)) {
    warp.fail(
        &op, FindingKind::kTrap, warp.active,
        fmt::format("a matrix descriptor has swizzle mode {}, which does not suit a matrix of "
                    "this type and order",
                    mode));
    return false;
  }
  const MatrixDescriptor layout(matrix.descriptor, bytes != 0);
  const unsigned across =
      bytes == 0 ? matrix.pieces : (lines.size() * bytes + kPieceBytes - 1) / kPieceBytes;
  const unsigned count = across * (bytes == 0 ? lines.size() : sizeof(Line) / bytes);
  std::array<std::byte, kMostPieces * kPieceBytes> pieces;
  for (unsigned first = 0; first < count; first += kWarpSize) {
    const unsigned together = std::min(count - first, kWarpSize);
    Addresses addresses;
    for (unsigned i = 0; i < together; ++i)
      addresses[i] =
          Window::in_block(address_of_piece(matrix, layout, first + i, across), matrix.rank);
    if (!stage_lanes(warp, op, kAllLanes >> (kWarpSize - together), addresses,
                     &pieces[first * kPieceBytes])) {
      return false;
    }
  }
  for (unsigned i = 0; i < count && matrix.padded_bits != 0; ++i)
    spread_to_containers(&pieces[i * kPieceBytes], matrix.padded_bits);
  if (bytes != 0) {
    (bytes == 1   ? transpose<1>
     : bytes == 2 ? transpose<2>
                  : transpose<4>)(pieces.data(), across, lines);
    return true;
  }
  for (std::size_t i = 0; i < lines.size(); ++i)
    std::memcpy(&lines[i], &pieces[i * across * kPieceBytes], across * kPieceBytes);
  return true;
}

std::uint64_t add_tensor_core_access(EffectBuilder& b, std::uint64_t detail) {
  const std::uint64_t access =
      add_piece_access(b, ptx::Space::kShared, AccessKind::kRead, Queue::kTensor);
  b.program().accesses.back().detail = detail;
  return access;
}

Value tensor_address(EffectBuilder& b, std::size_t operand) {
  const ptx::Operand& address = b.operand(operand);
  if (address.kind != ptx::Operand::Kind::kAddress) return b.source(address, ptx::Type::kB32);
  return b.resized(whole_address(b, operand, ptx::Space::kShared), Width::k32);
}

unsigned blocks_of(const Builder& b) { return b.has("cta_group::2") ? 2 : 1; }

}  // namespace kvet::vgpu
