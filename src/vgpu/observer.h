#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "vgpu/finding.h"
#include "vgpu/op.h"

namespace kvet::vgpu {

// The warp and instruction that an event comes from.
class WarpEvent {
 public:
  WarpEvent(Warp& warp, std::uint32_t site) : warp_(warp), site_(site) {}

  std::uint32_t site() const { return site_; }  // one number for each instruction of the kernel
  std::uint64_t block() const;                  // counted with x fastest
  unsigned warp() const;

  // Counts `lanes` toward this instruction's finding of this kind. For a new finding, `describe`
  // adds the message and details about the lowest lane. A fatal one ends the launch.
  void report(FindingKind kind, bool fatal, LaneMask lanes,
              const std::function<void(Finding&)>& describe) const;

 private:
  Warp& warp_;
  std::uint32_t site_;
};

// One memory instruction of one warp.
struct Access {
  ptx::Space space;  // as written, so it may be generic
  AccessKind kind;
  std::uint32_t bytes;  // for each lane
  LaneMask lanes;
  std::span<const std::uint64_t, kWarpSize> addresses;
};

// Lanes of an access that missed valid memory in the same way.
struct BadAccess {
  FindingKind kind;
  bool fatal;  // if not, reads gave the fill pattern and writes were dropped
  LaneMask lanes;
  std::function<AccessDetail()> locate;  // the lowest lane's access, and what it missed
};

// Watches launches. Events of different blocks arrive on different threads at once.
class Observer {
 public:
  virtual ~Observer() = default;

  // Asked once a launch. Saying yes takes every access off its fast path.
  virtual bool watches_every_access() const { return false; }
  virtual void on_access(const WarpEvent& /*event*/, const Access& /*access*/) {}
  virtual void on_bad_access(const WarpEvent& /*event*/, const BadAccess& /*access*/) {}
};

}  // namespace kvet::vgpu
