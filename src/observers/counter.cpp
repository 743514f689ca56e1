#include "observers/counter.h"

#include <algorithm>

#include "observers/access_patterns.h"
#include "observers/instruction_work.h"
#include "vgpu/execute/launch_context.h"
#include "vgpu/execute/source_line.h"

namespace kvet::observers {

using vgpu::AccessKind;
using vgpu::LaneMask;

// There may be thousands of these at once, so each keeps only what is cheap.
class Counter::Watcher final : public vgpu::BlockWatcher {
 public:
  explicit Watcher(Counter& counter)
      : counter_(counter), tallies_(counter.program_->sites.size()), uses_(counter.roles_.size()) {}

  ~Watcher() override {
    const std::lock_guard lock(counter_.mutex_);
    for (std::size_t site = 0; site < tallies_.size(); ++site) {
      Tally& sum = counter_.tallies_[site];
      sum.warps += tallies_[site].warps;
      sum.threads += tallies_[site].threads;
      sum.guarded_threads += tallies_[site].guarded_threads;
    }
    for (std::size_t access = 0; access < uses_.size(); ++access) hand_in(access);
    for (const auto& [site, counts] : products_) counter_.products_[site] += counts;
  }

  void on_tensor_product(const vgpu::WarpEvent& event,
                         const vgpu::TensorProduct& product) override {
    add_work(products_[event.site()], product);
  }

  void on_run(const vgpu::WarpEvent& event, LaneMask lanes) override {
    Tally& tally = tallies_[event.site()];
    ++tally.warps;
    tally.threads += std::popcount(lanes);
  }

  void on_guarded(const vgpu::WarpEvent& event, LaneMask lanes) override {
    tallies_[event.site()].guarded_threads += std::popcount(lanes);
  }

  bool watches(const vgpu::AccessSite& site, const vgpu::Territory& /*territory*/) override {
    return counter_.roles_[&site - counter_.program_->accesses.data()].counts;
  }

  void on_access(const vgpu::WarpEvent& /*event*/, const vgpu::Access& access) override {
    access.territory.is_shared ? count_shared(access) : count_global(access);
  }

 private:
  struct Use {
    std::uint64_t global_lanes = 0;
    std::uint64_t sectors = 0;
    std::uint64_t ideal_sectors = 0;
    std::uint64_t shared_lanes = 0;
    std::uint64_t wavefronts = 0;
    std::uint64_t ideal_wavefronts = 0;
    std::uint64_t allocation = 0;  // the last that it reached
    ByteSet* touched = nullptr;
  };

  // Conflicts do not change when all addresses move by whole units, so the origin is left out.
  void count_shared(const vgpu::Access& access) {
    Use& use = uses_[access.index];
    const Role& role = counter_.roles_[access.index];
    use.shared_lanes += std::popcount(access.lanes);
    if (!role.has_banks) return;
    const BankUse banks = banks_of(access.offsets, access.lanes, access.site.bytes, role.may_pair);
    use.wavefronts += banks.wavefronts;
    use.ideal_wavefronts += banks.ideal;
  }

  void count_global(const vgpu::Access& access) {
    Use& use = uses_[access.index];
    use.global_lanes += std::popcount(access.lanes);
    const std::uint64_t start = access.territory.address % kSectorBytes + access.origin;
    for (const unsigned lane : vgpu::EachLane{access.lanes})
      request_.push_back(start + access.offsets[lane]);
    if (counter_.roles_[access.index].continues) return;

    if (use.allocation != access.territory.address) {
      use.allocation = access.territory.address;
      use.touched = &counter_.touched(access.territory, access.site.kind == AccessKind::kRead);
    }
    const auto [sectors, ideal] = sectors_of(request_, access.site.bytes);
    use.sectors += sectors.size();
    use.ideal_sectors += ideal;
    if (sectors.back() - sectors.front() < sectors.size()) {
      use.touched->add(sectors.front(), sectors.size());
    } else {
      for (const std::uint64_t sector : sectors) use.touched->add(sector, 1);
    }
    request_.clear();
  }

  void hand_in(std::size_t access) {
    const Use& use = uses_[access];
    const vgpu::AccessSite& site = counter_.program_->accesses[access];
    const Role& role = counter_.roles_[access];
    Counts& counts = counter_.traffic_[access];
    const bool is_read = site.kind == AccessKind::kRead;
    (is_read ? counts.read_bytes : counts.written_bytes) += use.global_lanes * site.bytes;
    (is_read ? counts.read_sectors : counts.written_sectors) += use.sectors;
    counts.ideal_sectors += use.ideal_sectors;
    if (site.kind == AccessKind::kAtomic) counts.atomics += use.global_lanes;
    counts.shared_bytes += use.shared_lanes * site.bytes;
    counts.wavefronts += use.wavefronts;
    counts.ideal_wavefronts += use.ideal_wavefronts;
    if (role.copied != nullptr)
      counts.*role.copied += (use.global_lanes + use.shared_lanes) * site.bytes;
  }

  Counter& counter_;
  std::vector<Tally> tallies_;
  std::vector<Use> uses_;
  std::map<std::uint32_t, Counts> products_;
  std::vector<std::uint64_t> request_;  // the addresses, from the allocation's first sector
};

Counter::Role Counter::role_of(const vgpu::Program& program, std::size_t access) {
  const vgpu::AccessSite& site = program.accesses[access];
  const auto is_of_this = [&](std::size_t other) {
    return other < program.accesses.size() && program.accesses[other].site == site.site;
  };
  const vgpu::Site& place = program.sites[site.site];
  if (place.instruction >= place.function->body.size()) return {};
  const ptx::Instruction& instruction = place.function->body[place.instruction];
  const std::string& opcode = instruction.opcode;
  const bool is_first = !is_of_this(access - 1);
  if (opcode == "cp") {
    // After its source and its destination come a bulk copy's mbarrier and tensor map.
    const bool is_bulk = instruction.has("bulk");
    if (is_of_this(access - 2) || (instruction.has("mbarrier") && !is_bulk)) return {};
    const auto copied = is_bulk ? &Counts::bulk_copy_bytes : &Counts::async_copy_bytes;
    return {.counts = true, .has_banks = !is_bulk, .copied = is_first ? copied : nullptr};
  }
  if (opcode == "ldmatrix" || opcode == "stmatrix") return {.counts = true, .has_banks = true};
  // Which lane moves which element is the GPU's secret, unless it uses ldmatrix.
  if (opcode == "wmma")
    return {.counts = true, .has_banks = site.is_staged, .continues = is_of_this(access + 1)};
  if (opcode != "ld" && opcode != "ldu" && opcode != "st" && opcode != "atom" && opcode != "red")
    return {};
  const bool is_async = instruction.has("async");  // whose second access is to an mbarrier
  return {.counts = is_first || !is_async,
          .has_banks = true,
          .may_pair = site.kind == AccessKind::kRead,
          .continues = !is_async && is_of_this(access + 1)};
}

ByteSet& Counter::touched(const vgpu::Territory& territory, bool is_read) {
  const std::lock_guard lock(mutex_);
  return touched_.try_emplace({territory.address, is_read}, territory.bytes / kSectorBytes + 2)
      .first->second;
}

void Counter::on_launch(const vgpu::LaunchContext& context) {
  module_ = &context.kernel.module->source();
  program_ = &context.program;
  roles_.resize(program_->accesses.size());
  for (std::size_t access = 0; access < roles_.size(); ++access)
    roles_[access] = role_of(*program_, access);
  tallies_.assign(program_->sites.size(), {});
  traffic_.assign(roles_.size(), {});
  products_.clear();
  touched_.clear();
}

std::unique_ptr<vgpu::BlockWatcher> Counter::watch_blocks(const vgpu::LaunchContext& /*context*/) {
  return std::make_unique<Watcher>(*this);
}

LaunchCounts Counter::take() {
  LaunchCounts result;
  std::size_t access = 0;
  for (std::uint32_t index = 0; index < tallies_.size(); ++index) {
    const vgpu::Site& site = program_->sites[index];
    if (site.run == ptx::kNone || tallies_[site.run].warps == 0) continue;
    const vgpu::SourceLine source = vgpu::source_line(*module_, *program_, {&index, 1});
    Counts& counts = result.lines[{source.file, source.line}];
    const Tally& run = tallies_[site.run];
    counts.warp_instructions += run.warps;
    counts.thread_instructions += run.threads;
    const ptx::Instruction& instruction = site.function->body[site.instruction];
    add_work(counts, instruction,
             instruction.guard == ptx::kNone ? run.threads : tallies_[index].guarded_threads);
    if (const auto products = products_.find(index); products != products_.end())
      counts += products->second;
    for (; access < traffic_.size() && program_->accesses[access].site <= index; ++access) {
      if (program_->accesses[access].site == index) counts += traffic_[access];
    }
  }
  for (const auto& [key, sectors] : touched_)
    (key.second ? result.distinct_read_sectors : result.distinct_written_sectors) +=
        sectors.count();
  tallies_.clear();
  touched_.clear();
  return result;
}

}  // namespace kvet::observers
