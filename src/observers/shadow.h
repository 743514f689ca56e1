#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "observers/stamp.h"

namespace kvet::observers {

// The last accesses to a run of cells. A cell is the kernel's narrowest write, or 4 bytes.
inline constexpr std::size_t kPageCells = 1024;
using Page = std::array<Stamp, kPageCells>;

// Each cell keeps its last write, its last read, and one more access that no barrier yet covers.
// Any thread differs from one of those two readers, so that its write is seen to race.
enum Plane : std::uint8_t { kLastWrite, kLastRead, kEarlier, kPlanes };

class Shadows;

// One allocation's pages, made as they are touched.
class Shadow {
 public:
  Shadow(Shadows& owner, std::uint64_t cells)
      : owner_(owner), pages_((cells / kPageCells + 1) * kPlanes) {}

  Stamp* find(std::uint64_t page, Plane plane) const {
    return pages_[page * kPlanes + plane].load(std::memory_order_acquire);
  }
  Stamp* obtain(std::uint64_t page, Plane plane);

 private:
  Shadows& owner_;
  std::vector<std::atomic<Stamp*>> pages_;
};

// The shadows of one launch. Safe on any thread, but for clear().
class Shadows {
 public:
  Shadow& of(std::uint64_t allocation, std::uint64_t cells);
  // Keeps the pages for the next launch, since fresh ones cost more than the checks.
  void clear();

 private:
  friend class Shadow;
  Page& take_page();

  std::mutex mutex_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Shadow> shadows_;
  std::vector<std::unique_ptr<Page>> pages_;
  std::size_t pages_in_use_ = 0;
};

}  // namespace kvet::observers
