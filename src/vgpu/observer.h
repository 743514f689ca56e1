#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "vgpu/allocation.h"
#include "vgpu/finding.h"
#include "vgpu/op.h"

namespace kvet::vgpu {

struct AccessSite;
struct Exchange;
struct LaunchContext;

// The warp and instruction that an event comes from.
class WarpEvent {
 public:
  WarpEvent(Warp& warp, std::uint32_t site) : warp_(&warp), site_(site) {}

  std::uint32_t site() const { return site_; }  // one number for each instruction of the kernel
  std::uint64_t block() const;                  // counted with x fastest
  unsigned warp() const;
  LaneMask live_lanes() const;

  // Counts `lanes` toward this instruction's finding of this kind. For a new finding, `describe`
  // adds the message and details about the lowest lane. A fatal one ends the launch.
  void report(FindingKind kind, bool fatal, LaneMask lanes,
              const std::function<void(Finding&)>& describe) const;

 private:
  Warp* warp_;
  std::uint32_t site_;
};

// A global allocation, or the whole of a block's shared memory.
struct Territory {
  bool is_shared = false;
  MemoryKind kind = MemoryKind::kDevice;
  std::uint64_t address = 0;  // of an allocation
  std::uint64_t bytes = 0;
};

// One memory instruction of one warp, within one territory, before it takes effect.
struct Access {
  const AccessSite& site;
  std::uint32_t index;  // of `site`, in Program::accesses
  LaneMask lanes;
  const Territory& territory;
  std::uint64_t origin;                         // within the territory
  const std::uint32_t* offsets;                 // each lane's, from the origin
  const std::byte* memory;                      // at the origin; not to be read in a probe
  std::array<const std::uint32_t*, 4> words{};  // the rows that a store writes

  // The allocation or variable, and the lane's place in it.
  AccessDetail locate(const LaunchContext& context, unsigned lane) const;
};

// Lanes of an access that missed valid memory in the same way.
struct BadAccess {
  FindingKind kind;
  bool fatal;  // if not, reads gave the fill pattern and writes were dropped
  LaneMask lanes;
  std::function<AccessDetail()> locate;  // the lowest lane's access, and what it missed
};

// Lanes that came to a block barrier by one instruction.
struct Arrival {
  unsigned barrier;
  LaneMask lanes;
  bool is_counted;  // it waits for so many threads, and not for the whole block
};

// Watches the blocks that run, one after another, in one place of a launch.
class BlockWatcher {
 public:
  virtual ~BlockWatcher() = default;

  virtual void on_start(std::uint64_t /*block*/) {}
  // The answer holds until the instruction reaches another territory. Yes costs it its fastest
  // path.
  virtual bool watches(const AccessSite& /*site*/, const Territory& /*territory*/) { return false; }
  virtual void on_access(const WarpEvent& /*event*/, const Access& /*access*/) {}
  // A shuffle, a vote, __syncwarp or the like.
  virtual void on_exchange(const WarpEvent& /*event*/, const Exchange& /*exchange*/) {}
  virtual void on_arrival(const WarpEvent& /*event*/, const Arrival& /*arrival*/) {}
  // `warps` has a bit for each that was waiting.
  virtual void on_release(unsigned /*barrier*/, std::uint32_t /*warps*/) {}
  virtual void on_device_fence(const WarpEvent& /*event*/) {}
};

// Watches launches, which take turns. Events of different blocks arrive on different threads at
// once, but one BlockWatcher is only ever called by one at a time.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void on_launch(const LaunchContext& /*context*/) {}
  virtual std::unique_ptr<BlockWatcher> watch_blocks(const LaunchContext& /*context*/) {
    return nullptr;
  }
  virtual void on_bad_access(const WarpEvent& /*event*/, const BadAccess& /*access*/) {}
};

}  // namespace kvet::vgpu
