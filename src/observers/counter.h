#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "observers/counts.h"
#include "observers/footprints.h"
#include "vgpu/observer.h"

namespace kvet::observers {

// Counts each launch's arithmetic and memory traffic, by source line.
class Counter final : public vgpu::Observer {
 public:
  bool tallies() const override { return true; }
  void on_launch(const vgpu::LaunchContext& context) override;
  std::unique_ptr<vgpu::BlockWatcher> watch_blocks(const vgpu::LaunchContext& context) override;

  // Of the last launch, whose module must still be loaded.
  LaunchCounts take();

 private:
  class Watcher;

  // How an access op is counted.
  struct Role {
    bool counts = false;
    bool has_banks = false;  // bulk copies and wgmma read shared memory by paths of their own
    bool may_pair = false;
    bool continues = false;  // the next op is part of the same request
    std::uint64_t Counts::* copied = nullptr;
  };
  struct Tally {
    std::uint64_t warps = 0;  // these two count for the whole run that begins here
    std::uint64_t threads = 0;
    std::uint64_t guarded_threads = 0;
  };

  static Role role_of(const vgpu::Program& program, std::size_t access);
  ByteSet& touched(const vgpu::Territory& territory, bool is_read);

  const ptx::Module* module_ = nullptr;
  const vgpu::Program* program_ = nullptr;
  std::vector<Role> roles_;  // by access

  std::mutex mutex_;                          // guards the rest
  std::vector<Tally> tallies_;                // by site
  std::vector<Counts> traffic_;               // by access
  std::map<std::uint32_t, Counts> products_;  // of tcgen05, by site
  // A member for each sector, by allocation and by whether it was read.
  std::map<std::pair<std::uint64_t, bool>, ByteSet> touched_;
};

}  // namespace kvet::observers
