#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace kvet::vgpu {

// A block's tensor memory: words in 128 lanes, allocated by the column. An address has the lane
// above the column, in 16 bits each.
class TensorMemory {
 public:
  static constexpr unsigned kLanes = 128;
  static constexpr unsigned kColumns = 512;
  static constexpr unsigned kUnit = 32;  // of allocation, in columns

  struct Allocation {
    unsigned column;
    unsigned columns;
    std::uint32_t site;
    unsigned warp;
  };

  static unsigned lane_of(std::uint32_t address) { return address >> 16; }
  static unsigned column_of(std::uint32_t address) { return address & 0xFFFF; }

  void start();
  // The lowest columns that are free, which then hold `fill`; or nothing, if there is no room.
  std::optional<unsigned> allocate(unsigned columns, std::uint32_t site, unsigned warp,
                                   std::uint32_t fill);
  void release(unsigned column, unsigned columns);
  // The first of these columns that is not allocated.
  std::optional<unsigned> find_gap(unsigned column, unsigned columns) const;
  bool has_ever_had(unsigned column, unsigned columns) const;
  const std::vector<Allocation>& allocations() const { return allocations_; }

  std::uint32_t* lane(unsigned index) { return &words_[index * kPitch]; }
  const std::uint32_t* lane(unsigned index) const { return &words_[index * kPitch]; }

  bool may_allocate = true;
  std::uint32_t collectives = 0;  // allocations and releases begun together with the peer

 private:
  static constexpr unsigned kPitch = kColumns + 16;  // so that a column spreads over the cache

  std::vector<std::uint32_t> words_;  // empty until the first allocation
  std::vector<Allocation> allocations_;
  std::uint32_t taken_ = 0;  // a bit for each unit
  std::uint32_t ever_taken_ = 0;
};

}  // namespace kvet::vgpu
