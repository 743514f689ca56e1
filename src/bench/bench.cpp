#include "bench/bench.h"

#include <fmt/core.h>

#include "bench/measurement.h"
#include "bench/screen.h"
#include "gpu/card_lock.h"
#include "gpu/clock_lock.h"
#include "sol/sol.h"
#include "support/errors.h"
#include "support/text.h"
#include "verify/devices.h"

namespace kvet::bench {
namespace {

using verify::Finding;
using verify::StagedWorkload;

// A solution runs in the namespace that its problem left.
constexpr std::string_view kReferenceAsSolution = "class ModelNew(Model):\n    pass\n";

class Bench {
 public:
  Bench(const Installation& installation, const verify::Staging& staging, const Settings& settings)
      : installation_(installation),
        staging_(staging),
        settings_(settings),
        workloads_(staging.workloads()),
        baseline_(settings.baseline.value_or(staging.baseline())),
        result_{.problem = staging.problem_name(),
                .solution = staging.solution_name(),
                .baseline = baseline_.empty() ? "the reference" : baseline_.string(),
                .allows_tf32 = settings.allows_tf32 || allows_tf32(first().contract)} {}

  Result run() {
    find_card();
    write_file(folder_.path() / "reference.py", kReferenceAsSolution);
    baseline_for(workloads_.front());  // a bad one is refused before any work
    look_before_timing();
    if (!settings_.rehearses) {
      first().progress("waiting to have the GPU alone");
      turn_.emplace(card(), gpu::CardLock::Use::alone);
    }
    if (!card().is_stand_in && barriers_.empty()) prepare_hardware();
    for (std::size_t i = 0; i < workloads_.size(); ++i) result_.workloads.push_back(time(i));
    return std::move(result_);
  }

 private:
  const verify::Options& first() const { return workloads_.front().options; }
  const gpu::Card& card() const { return result_.card; }

  void find_card() try {
    result_.card = settings_.rehearses ? gpu::stand_in(first().arch)
                                       : verify::on_the_card(first()).card.value();
    if (!card().is_stand_in) {
      gpu_ = settings_.gpu.empty() ? sol::find_gpu(installation_, card().name)
                                   : sol::load_gpu(installation_, settings_.gpu);
    } else if (workloads_.size() > 1) {
      workloads_ = workloads_.first(1);
      result_.notes.emplace_back(
          "A rehearsal runs the first workload alone; --workload picks another.");
    }
  } catch (const EnvironmentError& error) {
    throw InputError(fmt::format(
        "kvet bench needs an NVIDIA GPU, and none answers ({}).\nWithout one, `kvet sol PROBLEM "
        "SOLUTION --gpu NAME` gives the bound and the solution's counts, and `kvet bench "
        "--rehearse` "
        "makes every check but takes no time.",
        error.what()));
  }

  verify::Options for_timing(verify::Options options) const {
    options.card = card();
    if (!options.is_arch_given) options.arch = card().arch;
    options.is_timed = true;
    options.full_size = !card().is_stand_in;
    if (settings_.allows_tf32 && !allows_tf32(options.contract))
      options.contract.precision = "tf32";
    return options;
  }

  verify::Options baseline_for(const StagedWorkload& workload) const {
    if (!baseline_.empty()) return for_timing(staging_.with_solution(workload, baseline_));
    verify::Options options = for_timing(workload.options);
    options.solution = folder_.path() / "reference.py";
    options.solution_name = result_.baseline;
    options.origins.clear();
    options.origin_names.clear();
    return options;
  }

  void look_before_timing() {
    barriers_ = scan_sources(first());
    if (!barriers_.empty() || !settings_.screens) return;
    verify::Options options = for_timing(first());
    options.progress = [show = options.progress](const std::string& step) {
      show("screening: " + step);
    };
    Screening screening = screen(installation_, options);
    if (card().is_stand_in) rehearsal_sizes_ = screening.sizes;
    if (status_after(screening.findings, Status::timed) == Status::inconclusive) {
      result_.notes.push_back("It could not be screened on the virtual GPU: " +
                              screening.findings.front().message);
      // It may be right at the declared sizes, which a rehearsal does not run.
      if (!card().is_stand_in || screening.findings.front().kind != "size-specific") return;
    }
    barriers_ = std::move(screening.findings);
  }

  void prepare_hardware() {
    try {
      monitor_.emplace(card().uuid);
      monitor_->read();
      if (const unsigned others = monitor_->processes().value_or(0); others > 0) {
        result_.notes.push_back(fmt::format(
            "The GPU is shared with other programs ({} at the start), which may slow any call.",
            others));
      }
    } catch (const EnvironmentError& error) {
      monitor_.reset();
      result_.notes.push_back(fmt::format("Clocks could not be read: {}", error.what()));
    }
    if (settings_.lock_clocks) lock_clocks(*settings_.lock_clocks);
    if (!gpu_) {
      return result_.notes.push_back(
          fmt::format("kvet has no data on the {}, so there is no bound and no score; see --gpu.",
                      card().name));
    }
    result_.bounds_gpu = gpu_->name;
    first().progress("working out the bounds");
    bounds_ = sol::bound_workloads(installation_, workloads_, *gpu_, {.tf32 = result_.allows_tf32});
  }

  void lock_clocks(const std::string& text) {
    if (!gpu_) throw InputError("--lock-clocks needs the GPU's data file; name one with --gpu");
    const sol::Clocks asked = sol::parse_clocks(*gpu_, text);
    lock_.emplace(
        installation_.package / "bin" / "kvet", card().uuid,
        gpu::Clocks{static_cast<unsigned>(asked.sm_mhz), static_cast<unsigned>(asked.memory_mhz)});
    result_.locked_clocks = lock_->held();
    const bool holds_memory = lock_->held().memory_mhz > 0;
    gpu_ = gpu_->at({asked.sm_mhz, holds_memory ? asked.memory_mhz : 0});
    if (!holds_memory && asked.memory_mhz > 0)
      result_.notes.emplace_back(
          "This GPU cannot lock its memory clock, so the bound has the usual one.");
  }

  WorkloadResult time(std::size_t index) {
    const StagedWorkload& workload = workloads_[index];
    WorkloadResult result{.uuid = workload.uuid, .axes = workload.axes, .findings = barriers_};
    result.status = status_after(barriers_, Status::timed);
    if (!barriers_.empty()) return result;
    Contest contest{for_timing(workload.options), baseline_for(workload), rehearsal_sizes_};
    contest.solution.progress = staging_.progress_of(workload);
    contest.solution.spares = spares_;
    contest.baseline.spares = baseline_spares_;
    measure(installation_, contest, settings_, monitor_ ? &*monitor_ : nullptr, result);
    if (index >= bounds_.size()) return result;
    if (const auto& bounds = bounds_[index].bounds) {
      give_score(result, bounds->sol_ms(), bounds->floor_ms);
    } else {
      result.notes.push_back("It has no bound: " + bounds_[index].obstacle);
    }
    return result;
  }

  const Installation& installation_;
  const verify::Staging& staging_;
  const Settings& settings_;
  std::span<const StagedWorkload> workloads_;
  fs::path baseline_;
  Result result_;
  std::optional<gpu::CardLock> turn_;
  TemporaryFolder folder_;
  std::vector<Finding> barriers_;  // to timing any workload
  verify::NamedSizes rehearsal_sizes_;
  std::shared_ptr<verify::SpareWorkers> spares_ = std::make_shared<verify::SpareWorkers>();
  std::shared_ptr<verify::SpareWorkers> baseline_spares_ = std::make_shared<verify::SpareWorkers>();
  std::optional<sol::Gpu> gpu_;
  std::vector<sol::WorkloadBounds> bounds_;
  std::optional<gpu::Monitor> monitor_;
  std::optional<gpu::ClockLock> lock_;
};

}  // namespace

Result run(const Installation& installation, const verify::Staging& staging,
           const Settings& settings) {
  return Bench(installation, staging, settings).run();
}

}  // namespace kvet::bench
