#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "vgpu/allocation.h"
#include "vgpu/finding.h"
#include "vgpu/memory/tensor_memory.h"
#include "vgpu/program.h"

namespace kvet::vgpu {

struct Exchange;
struct LaunchContext;
struct TensorProduct;

// The warp and instruction that an event comes from.
class WarpEvent {
 public:
  WarpEvent(Warp& warp, std::uint32_t site) : warp_(&warp), site_(site) {}

  std::uint32_t site() const { return site_; }  // one number for each instruction of the kernel
  std::uint64_t block() const;                  // counted with x fastest
  unsigned warp() const;
  LaneMask live_lanes() const;
  unsigned issuer() const;  // the lane, if AccessSite::has_one_issuer

  // Counts `lanes` toward this instruction's finding of this kind. For a new finding, `describe`
  // adds the message and details about the lowest lane. A fatal one ends the launch.
  void report(FindingKind kind, bool fatal, LaneMask lanes,
              const std::function<void(Finding&)>& describe, bool crosses_blocks = false) const;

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
  unsigned rank = 0;  // of the block whose shared memory it is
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
  const std::byte* staged = nullptr;            // or else 16 bytes for each lane

  const void* written(unsigned lane, unsigned word) const {
    if (site.is_staged) return staged + 16 * lane + 4 * word;
    return words[word] + lane;
  }
  // The allocation or variable, and the lane's place in it.
  AccessDetail locate(const LaunchContext& context, unsigned lane) const;
};

// A rectangle of a block's tensor memory, before an instruction takes effect there.
struct TensorAccess {
  enum By : std::uint8_t { kLoad, kStore, kProduct, kCopy, kRelease };

  static const char* name_of(By by);  // "a tcgen05.ld"
  std::string wording() const;        // "a tcgen05.ld reads"

  By by;
  bool writes = false;
  bool adds = false;  // to what is there
  unsigned rank = 0;
  unsigned lane = 0;  // these two are multiples of 16
  unsigned lanes = 0;
  unsigned column = 0;
  unsigned columns = 0;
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

// What threads do about asynchronous operations, mbarriers and their cluster.
struct Signal {
  enum Kind : std::uint8_t {
    kCommit,       // to `queue`
    kWait,         // until at most `value` of its groups are pending
    kWaitToReuse,  // the same, but only until they have read their sources
    kHandOver,     // all of them, committed or not, to an mbarrier that it arrives on next
    kProxyFence,
    kReadProduct,  // of the wgmma that is instruction `value` of the same function
    // These are of tcgen05.
    kLoadsDone,
    kStoresDone,
    kFenceBeforeSync,
    kFenceAfterSync,
    kCommitTensor,
    // These are about the mbarrier at offset `value` in block `rank`.
    kArrive,
    kDeliver,   // it now tracks the bulk accesses just made
    kTrack,     // or what the tcgen05.commit just made covers
    kComplete,  // its phase
    kPass,      // a wait for it succeeds
    kClusterArrive,
    kClusterComplete,
    kClusterPass,
    kWholeWarp,         // these lanes meet at an instruction for all 32
    kPartialWarpgroup,  // a warp of its four has made no such wgmma, and never will
  };

  Kind kind;
  LaneMask lanes;
  Queue queue = Queue::kNone;
  std::uint32_t value = 0;
  unsigned rank = 0;
};

// Watches the blocks that run, one after another, in one place of a launch.
class BlockWatcher {
 public:
  virtual ~BlockWatcher() = default;

  virtual void on_start(std::uint64_t /*block*/) {}
  virtual void on_finish() {}
  // The answer holds until the instruction reaches another territory. Yes costs it its fastest
  // path.
  virtual bool watches(const AccessSite& /*site*/, const Territory& /*territory*/) { return false; }
  virtual void on_access(const WarpEvent& /*event*/, const Access& /*access*/) {}
  virtual void on_tensor_access(const WarpEvent& /*event*/, const TensorAccess& /*access*/,
                                const TensorMemory& /*memory*/) {}
  virtual void on_tensor_product(const WarpEvent& /*event*/, const TensorProduct& /*product*/) {}
  // A shuffle, a vote, __syncwarp or the like.
  virtual void on_exchange(const WarpEvent& /*event*/, const Exchange& /*exchange*/) {}
  virtual void on_arrival(const WarpEvent& /*event*/, const Arrival& /*arrival*/) {}
  // `warps` has a bit for each that was waiting.
  virtual void on_release(unsigned /*barrier*/, std::uint32_t /*warps*/) {}
  virtual void on_device_fence(const WarpEvent& /*event*/) {}
  virtual void on_signal(const WarpEvent& /*event*/, const Signal& /*signal*/) {}
  // If an observer tallies: these lanes begin a straight run of instructions (see Site::run), and
  // these pass the guard of one.
  virtual void on_run(const WarpEvent& /*event*/, LaneMask /*lanes*/) {}
  virtual void on_guarded(const WarpEvent& /*event*/, LaneMask /*lanes*/) {}
};

// Watches launches, which take turns. Events of different blocks arrive on different threads at
// once, but one BlockWatcher is only ever called by one at a time.
class Observer {
 public:
  virtual ~Observer() = default;

  // Yes has each kernel decoded again, with ops that tell which instructions run.
  virtual bool tallies() const { return false; }
  virtual void on_launch(const LaunchContext& /*context*/) {}
  virtual std::unique_ptr<BlockWatcher> watch_blocks(const LaunchContext& /*context*/) {
    return nullptr;
  }
  // One for each block of a cluster, by rank. Only one of them is called at a time.
  virtual std::vector<std::unique_ptr<BlockWatcher>> watch_clusters(const LaunchContext& context);
  virtual void on_bad_access(const WarpEvent& /*event*/, const BadAccess& /*access*/) {}
};

}  // namespace kvet::vgpu
