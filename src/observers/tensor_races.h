#pragma once

#include <array>
#include <utility>
#include <vector>

#include "observers/flights.h"
#include "observers/happens_before.h"
#include "vgpu/observer.h"

namespace kvet::observers {

// Races in one cluster's tensor memory. Every access there is asynchronous: it is done once a wait
// has covered it, and is ordered for the threads that are sure to know of that wait.
class TensorRaces {
 public:
  TensorRaces(const vgpu::LaunchContext& context, ClusterClock& clock, const Flights& flights)
      : context_(context), clock_(clock), flights_(flights) {}

  void start();
  void on_signal(unsigned warp, vgpu::Signal::Kind kind);
  void on_write(unsigned warp) {  // to shared or global memory
    if (!histories_.empty() && std::exchange(histories_[warp].has_unused_loads, false))
      histories_[warp].loads_used.push_back(clock_.mark(warp));
  }
  void on_access(const vgpu::WarpEvent& event, unsigned warp, const vgpu::TensorAccess& access);

 private:
  static constexpr unsigned kCellLanes = 16;

  struct Use {
    bool exists() const { return site != ptx::kNone; }
    bool operator==(const Use&) const = default;

    std::uint32_t site = ptx::kNone;
    std::uint32_t waits = 0;   // or commits, that its warp had made before it
    std::uint32_t fences = 0;  // the same
    std::uint32_t issued = 0;  // the time of a load or a store
    std::uint16_t warp = 0;
    std::uint8_t lane = 0;
    vgpu::TensorAccess::By by = vgpu::TensorAccess::kLoad;
  };
  struct Cell {
    Use write;
    std::array<Use, 2> reads;  // the last, and the last by another warp
  };
  // When the warp did each of these.
  struct History {
    Times loads_done;
    Times loads_used;  // its first write after a load, presumably of what that gave
    Times stores_done;
    Times fences;  // before_thread_sync
    Times fenced;  // by warp, what it knew at its last after_thread_sync
    bool has_unused_loads = false;
  };
  enum class Gap : std::uint8_t { kNone, kWait, kSync, kPipelineFence, kQueued, kFence };

  Gap gap_between(const Use& earlier, const Use& later) const;
  Gap gap_while_running(const Use& earlier, const Use& later, Gap otherwise) const;
  bool has_fenced(unsigned warp, unsigned of, std::uint32_t time) const;
  void report(const vgpu::WarpEvent& event, const vgpu::TensorAccess& access, unsigned column,
              const Use& earlier, bool has_written, Gap gap) const;

  const vgpu::LaunchContext& context_;
  ClusterClock& clock_;
  const Flights& flights_;
  std::vector<Cell> cells_;  // by block, lanes and column; empty until the first access
  std::vector<History> histories_;
};

}  // namespace kvet::observers
