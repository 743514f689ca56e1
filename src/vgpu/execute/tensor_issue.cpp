#include "vgpu/execute/tensor_issue.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "vgpu/execute/block.h"
#include "vgpu/execute/bulk_transfer.h"
#include "vgpu/execute/tensor_access.h"

namespace kvet::vgpu {
namespace {

constexpr unsigned kMostColumns = 256;

ProductKind kind_of_product(const Warp& warp, const Op& op) {
  ProductKind kind;
  std::memcpy(static_cast<void*>(&kind), &warp.program->accesses[AccessSite::index_of(op)].detail,
              sizeof kind);
  return kind;
}

// What one lane asks for. Whatever returns false has stopped the warp.
class ProductIssue {
 public:
  ProductIssue(Warp& warp, const Op& op, unsigned lane, StripMultiplier multiply)
      : warp_(warp),
        op_(op),
        issuing_(warp, lane),
        operands_(warp.long_operands(&op)),
        multiply_(multiply),
        product_(kind_of_product(warp, op), operand(kProductDescriptor)),
        adds_((*operands_.row<LaneMask>(kProductAdds) >> lane & 1) != 0) {}

  bool run() {
    const unsigned blocks = product_.kind.blocks;
    if (!check_descriptors() || !check_peer(warp_, op_, blocks)) return false;
    for (const auto& watcher : warp_.block->watchers)
      watcher->on_tensor_product({warp_, op_.site}, product_);
    const unsigned first = warp_.block->rank / blocks * blocks;
    const unsigned share = product_.n / blocks;
    for (unsigned i = 0; i < blocks; ++i) {
      if (!fetch(kProductB, first + i, std::span(b_).subspan(i * share, share))) return false;
    }
    for (unsigned i = 0; i < blocks; ++i) {
      const std::span rows = std::span(a_).first(product_.m / blocks);
      if (product_.kind.a_is_shared && !fetch(kProductA, first + i, rows)) return false;
      for (unsigned quarter = 0; quarter < kWarpgroupWarps; ++quarter) {
        if (!run_strip(first + i, quarter)) return false;
      }
    }
    return true;
  }

 private:
  template <class T = std::uint32_t>
  T operand(unsigned index) const {
    return operands_.row<T>(index)[warp_.issuer];
  }

  bool check_descriptors() {
    const unsigned lane = TensorMemory::lane_of(operand(kProductSums));
    if (!product_.fault.empty()) {
      warp_.fail(&op_, FindingKind::kTrap, warp_.active,
                 fmt::format("the instruction descriptor {:#010x} names {}",
                             operand(kProductDescriptor), product_.fault));
    } else if (lane != 0 && (lane != 16 || !product_.uses_half_the_lanes())) {
      warp_.fail(&op_, FindingKind::kTensorMemory, warp_.active,
                 fmt::format("the sums of a tcgen05.mma of {} rows cannot begin at lane {}",
                             product_.m, lane));
    } else {
      return true;
    }
    return false;
  }

  bool fetch(ProductOperand factor, unsigned rank, std::span<Line> lines) {
    const bool is_a = factor == kProductA;
    const bool is_transposed = is_a ? product_.transposes_a : product_.transposes_b;
    return fetch_lines(warp_, op_,
                       {.descriptor = operand<std::uint64_t>(factor),
                        .rank = rank,
                        .padded_bits = product_.padded_bits(is_a ? product_.a : product_.b),
                        .element_bytes = is_transposed ? product_.container_bytes() : 0},
                       lines);
  }

  // `place` names the block and the lanes. The scales of 32 lines fill a column.
  bool read_scales(TensorAccess place, ProductOperand address, unsigned first,
                   std::span<std::uint32_t> words) {
    place.column = TensorMemory::column_of(operand(address)) + first / kWarpSize;
    place.columns = (words.size() + kWarpSize - 1) / kWarpSize;
    const TensorMemory* const memory = touch(warp_, op_, place);
    for (std::size_t i = 0; i < words.size() && memory != nullptr; ++i)
      words[i] = memory->lane(place.lane + i % kWarpSize)[place.column + i / kWarpSize];
    return memory != nullptr;
  }

  bool read_rows(TensorAccess place, std::span<Line> lines) {
    place.column = TensorMemory::column_of(operand(kProductA));
    place.columns = Line().size();
    const TensorMemory* const memory = touch(warp_, op_, place);
    for (std::size_t i = 0; i < lines.size() && memory != nullptr; ++i)
      std::copy_n(memory->lane(place.lane + i) + place.column, place.columns, lines[i].data());
    return memory != nullptr;
  }

  void prepare_sums(std::span<std::uint32_t> words) const {
    if (!adds_) std::ranges::fill(words, 0);
    if (product_.kind.shift == 0) return;
    const numeric::FloatFormat& format = format_of(product_.d);
    for (std::uint32_t& word : words)
      word =
          numeric::encode(format, std::ldexp(numeric::decode(format, word), -product_.kind.shift));
  }

  bool run_strip(unsigned rank, unsigned quarter) {
    const Strip strip = product_.strip(quarter, TensorMemory::lane_of(operand(kProductSums)));
    TensorAccess place{
        .by = TensorAccess::kProduct, .rank = rank, .lane = strip.lane, .lanes = strip.rows};
    const std::span a = std::span(a_).subspan(strip.row, strip.rows);
    const std::span b = std::span(b_).subspan(strip.column, strip.columns);
    if (!product_.kind.a_is_shared && !read_rows(place, a)) return false;
    std::array<std::uint32_t, kWarpSize> scales_of_a;
    std::array<std::uint32_t, kMostColumns> scales_of_b;
    if (product_.kind.scales != 0 &&
        !(read_scales(place, kProductScalesOfA, strip.row, scales_of_a) &&
          read_scales(place, kProductScalesOfB, 0, std::span(scales_of_b).first(b.size())))) {
      return false;
    }
    place.writes = true;
    place.adds = adds_;
    place.column = TensorMemory::column_of(operand(kProductSums));
    place.columns = strip.columns;
    TensorMemory* const memory = touch(warp_, op_, place);
    if (memory == nullptr) return false;

    const LaneMask idle =
        operand(kProductIdleLanes + rank % product_.kind.blocks * kWarpgroupWarps + quarter);
    std::array<std::uint32_t*, kWarpSize> all_rows{};
    const std::span rows = std::span(all_rows).first(strip.rows);
    for (unsigned i = 0; i < strip.rows; ++i) {
      if ((idle >> (strip.lane + i) % kWarpSize & 1) != 0) continue;
      rows[i] = memory->lane(strip.lane + i) + place.column;
      prepare_sums({rows[i], strip.columns});
    }
    // A probe's memory reads as zeros, so most of its products add nothing.
    if (warp_.block->context.settings.probe && std::ranges::count(a, Line{}) == std::ssize(a))
      return true;
    if (product_.has_modelled_sums()) {
      multiply_(product_, a, b, rows);
    } else {
      multiply_exactly(product_, {a, scales_of_a.data()}, {b, scales_of_b.data()}, rows);
    }
    return true;
  }

  Warp& warp_;
  const Op& op_;
  const Issuing issuing_;
  const LongOperands operands_;
  const StripMultiplier multiply_;
  const TensorProduct product_;
  const bool adds_;
  std::array<Line, TensorMemory::kLanes> a_;
  std::array<Line, kMostColumns> b_;
};

}  // namespace

bool issue_products(Warp& warp, const Op& op, StripMultiplier multiply) {
  const LaneMask lanes = warp.active & *warp.long_operands(&op).row<LaneMask>(kProductGuard);
  for (const unsigned lane : EachLane{lanes}) {
    if (!ProductIssue(warp, op, lane, multiply).run()) return false;
  }
  return true;
}

}  // namespace kvet::vgpu
