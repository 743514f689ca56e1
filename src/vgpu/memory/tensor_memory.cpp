#include "vgpu/memory/tensor_memory.h"

#include <algorithm>

namespace kvet::vgpu {
namespace {

std::uint32_t units_of(unsigned column, unsigned columns) {
  return ((1U << columns / TensorMemory::kUnit) - 1) << column / TensorMemory::kUnit;
}

std::optional<unsigned> first_outside(std::uint32_t units, unsigned column, unsigned columns) {
  constexpr unsigned kUnit = TensorMemory::kUnit;
  for (unsigned at = column; at < column + columns; at = (at / kUnit + 1) * kUnit) {
    if (at >= TensorMemory::kColumns || (units >> at / kUnit & 1) == 0) return at;
  }
  return std::nullopt;
}

}  // namespace

void TensorMemory::start() {
  allocations_.clear();
  taken_ = ever_taken_ = collectives = 0;
  may_allocate = true;
}

std::optional<unsigned> TensorMemory::allocate(unsigned columns, std::uint32_t site, unsigned warp,
                                               std::uint32_t fill) {
  for (unsigned column = 0; column + columns <= kColumns; column += kUnit) {
    if ((taken_ & units_of(column, columns)) != 0) continue;
    taken_ |= units_of(column, columns);
    ever_taken_ |= taken_;
    allocations_.push_back({column, columns, site, warp});
    words_.resize(std::size_t{kLanes} * kPitch);
    for (unsigned i = 0; i < kLanes; ++i) std::fill_n(lane(i) + column, columns, fill);
    return column;
  }
  return std::nullopt;
}

void TensorMemory::release(unsigned column, unsigned columns) {
  taken_ &= ~units_of(column, columns);
  std::erase_if(allocations_, [&](const Allocation& allocation) {
    return (taken_ & units_of(allocation.column, allocation.columns)) == 0;
  });
}

std::optional<unsigned> TensorMemory::find_gap(unsigned column, unsigned columns) const {
  return first_outside(taken_, column, columns);
}

bool TensorMemory::has_ever_had(unsigned column, unsigned columns) const {
  return !first_outside(ever_taken_, column, columns);
}

}  // namespace kvet::vgpu
