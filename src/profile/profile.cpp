#include "profile/profile.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "sol/sol.h"
#include "support/errors.h"
#include "verify/baseline.h"
#include "verify/faults.h"

namespace kvet::profile {
namespace {

using verify::Execution;
using verify::Finding;
using verify::KernelLaunch;
using verify::TritonKernel;

// There are few calls, so each can be larger than a case of `kvet verify`, with less of it edge.
constexpr double kCountedWork = 4 * verify::kCaseWork;

class Profiler {
 public:
  Profiler(verify::Inquiry& inquiry, Profile& profile)
      : inquiry_(inquiry), session_(inquiry.session), profile_(profile) {}

  void run(const sol::Policy& policy) {
    inquiry_.footing.work = kCountedWork;
    const bool runs = verify::find_sizes_that_work(inquiry_);
    take_sizes();
    keep_fault(inquiry_.ledger.findings());
    if (runs) count(policy, true);
  }

  void take_sizes() {
    profile_.sizes = session_.named(inquiry_.footing.sizes);
    profile_.declared_sizes = session_.named(inquiry_.shrinker.declared());
  }

  void count(const sol::Policy& policy, bool with_shapes) {
    const problem::Sizes& sizes = inquiry_.footing.sizes;
    session_.options().progress("counting");
    const Execution execution = counted_call(sizes);
    const std::vector<Finding> faults = verify::run_faults(execution);
    keep_fault(faults);
    if (!faults.empty() || execution.counts.size() != execution.launches.size()) return;
    profile_.is_counted = true;
    add_kernels(execution);
    add_what_is_not_counted(execution);
    add_choices();
    if (with_shapes) add_shapes(execution);
    const auto& compilers = session_.candidate().compilers();
    profile_.compilers.assign(compilers.begin(), compilers.end());
    try {
      profile_.bounds = sol::bound_at(session_.reference(), sizes, profile_.gpu, policy);
    } catch (const verify::ReferenceFailed& failure) {
      profile_.notes.push_back(fmt::format("The problem has no bound here: {}", failure.what()));
    }
  }

 private:
  // A failure outranks a gap.
  void keep_fault(const std::vector<Finding>& findings) {
    for (const Finding& finding : findings) {
      if (profile_.fault ? finding.is_failure() && profile_.fault->is_gap()
                         : finding.is_failure() || finding.is_gap())
        profile_.fault = finding;
    }
  }

  // The model has been called before, so what it prepares in its first call is left out.
  Execution counted_call(const problem::Sizes& sizes) {
    const verify::Case& inputs = inquiry_.footing.usual;
    const verify::Draw drawn = session_.draw(sizes, inputs).value();
    verify::Conditions conditions = session_.conditions_for(sizes, inputs);
    session_.execute(drawn, conditions);
    session_.candidate().take_choices();
    conditions.count = conditions.count_operators = true;
    return session_.execute(drawn, conditions);
  }

  void add_kernels(const Execution& execution) {
    std::vector<observers::LaunchCounts> sums;
    for (std::size_t i = 0; i < execution.launches.size(); ++i) {
      const KernelLaunch& launch = execution.launches[i];
      const std::size_t index = std::ranges::find(symbols_, launch.symbol) - symbols_.begin();
      if (index == symbols_.size()) {
        symbols_.push_back(launch.symbol);
        sums.emplace_back();
        profile_.kernels.push_back({.name = launch.kernel});
      }
      sums[index] += execution.counts[i];
      profile_.kernels[index].launches += launch.count;
    }
    for (std::size_t index = 0; index < sums.size(); ++index)
      add_counts(profile_.kernels[index], sums[index]);
  }

  void add_counts(Kernel& kernel, const observers::LaunchCounts& sum) {
    constexpr double kSector = observers::kSectorBytes;
    kernel.work.distinct_read_bytes = kSector * static_cast<double>(sum.distinct_read_sectors);
    kernel.work.distinct_written_bytes =
        kSector * static_cast<double>(sum.distinct_written_sectors);
    std::map<std::pair<std::string, int>, Line> lines;
    for (const auto& [source, counts] : sum.lines) {
      verify::Place place{source.first, static_cast<int>(source.second)};
      if (place.line > 0) place = session_.candidate().source_map().locate(place, kernel.name);
      Line& line = lines[{place.file, place.line}];
      line.place = place;
      line.counts += counts;
      kernel.work.counts += counts;
    }
    for (auto& [place, line] : lines) kernel.lines.push_back(std::move(line));
  }

  void add_what_is_not_counted(const Execution& execution) {
    profile_.operators = execution.operators;
    profile_.library_calls = execution.library_calls;
  }

  void add_choices() {
    std::set<std::string> named;
    for (const verify::TunerChoice& choice : session_.candidate().take_choices()) {
      if (choice.offered.size() < 2 || !named.insert(choice.kernel).second) continue;
      profile_.notes.push_back(
          fmt::format("{} was counted with {}. On a GPU its autotuner may choose another of {}.",
                      choice.kernel, choice.chosen, choice.offered.size()));
    }
  }

  // A grid, a block and its shared memory may all follow the problem's sizes.
  void add_shapes(const Execution& counted) {
    session_.options().progress("finding the launches at the declared sizes");
    const problem::Sizes& declared = inquiry_.shrinker.declared();
    const bool is_shrunk = inquiry_.footing.sizes != declared;
    const Execution probed =
        is_shrunk && session_.can_probe() ? session_.candidate().probe(declared, {}) : Execution();
    const Execution& whole = is_shrunk ? probed : counted;
    for (std::size_t index = 0; index < symbols_.size(); ++index) {
      Kernel& kernel = profile_.kernels[index];
      kernel.shapes = shapes_in(whole, symbols_[index]);
      kernel.has_declared_shapes = !kernel.shapes.empty();
      if (kernel.shapes.empty()) kernel.shapes = shapes_in(counted, symbols_[index]);
    }
    std::set<std::string> others;
    for (const KernelLaunch& launch : probed.launches) {
      if (std::ranges::count(symbols_, launch.symbol) == 0) others.insert(launch.kernel);
    }
    if (!others.empty()) {
      profile_.notes.push_back(
          fmt::format("At the declared sizes it launches {}, which did not run at these; "
                      "--full-size counts those.",
                      fmt::join(others, ", ")));
    }
    if (const std::vector<Finding> faults = verify::run_faults(probed); !faults.empty()) {
      profile_.notes.push_back("A probe at the declared sizes did not end: " +
                               faults.front().message);
    }
  }

  std::vector<Shape> shapes_in(const Execution& execution, const std::string& symbol) {
    std::vector<Shape> shapes;
    for (const KernelLaunch& launch : execution.launches) {
      Shape shape{launch};
      if (launch.symbol != symbol || shape.threads() < 1 ||
          shape.threads() > cudart::kMaxBlockThreads)
        continue;
      shape.resources = resources_of(execution, shape);
      if (shape.resources) {
        shape.occupancy = occupancy_of(cudart::gpu_model(profile_.arch), shape.threads(),
                                       shape.resources->registers, shape.shared_bytes());
      }
      shapes.push_back(std::move(shape));
    }
    std::ranges::stable_sort(shapes, std::greater{}, [](const Shape& shape) {
      return static_cast<double>(shape.blocks()) * shape.threads() * shape.launch.count;
    });
    return shapes;
  }

  std::optional<toolchain::KernelResources> resources_of(const Execution& execution,
                                                         const Shape& shape) {
    const KernelLaunch& launch = shape.launch;
    for (const TritonKernel& kernel : execution.triton_kernels) {
      if (kernel.name == launch.symbol && kernel.threads == shape.threads() &&
          kernel.shared_bytes == launch.shared_bytes)
        return session_.candidate().assemble(kernel).resources;
    }
    for (const verify::Candidate::Extension& extension : session_.candidate().builds()) {
      const toolchain::Resources& all = session_.launcher().resources_of(extension.build);
      if (const auto found = all.find(launch.symbol); found != all.end()) return found->second;
    }
    return std::nullopt;
  }

  verify::Inquiry& inquiry_;
  verify::Session& session_;
  Profile& profile_;
  std::vector<std::string> symbols_;  // of Profile::kernels
};

}  // namespace

Work Profile::total() const {
  Work sum;
  for (const Kernel& kernel : kernels) {
    sum.counts += kernel.work.counts;
    sum.distinct_read_bytes += kernel.work.distinct_read_bytes;
    sum.distinct_written_bytes += kernel.work.distinct_written_bytes;
  }
  return sum;
}

Profile count_after_gates(verify::Inquiry& inquiry, const sol::Gpu& gpu) {
  Profile profile{.solution = inquiry.session.launcher().solution().name(),
                  .arch = inquiry.session.options().arch,
                  .gpu = gpu};
  Profiler profiler(inquiry, profile);
  profiler.take_sizes();
  if (inquiry.footing.first.ran) profiler.count({}, false);
  return profile;
}

Profile count_solution(const Installation& installation, const verify::StagedWorkload& workload,
                       const sol::Gpu& gpu, const sol::Policy& policy) {
  const verify::Options& options = workload.options;
  verify::Launcher launcher(installation, options);
  Profile profile{.solution = launcher.solution().name(),
                  .uuid = workload.uuid,
                  .arch = options.arch,
                  .gpu = gpu};
  options.progress("starting PyTorch");
  verify::Session session(launcher);
  const verify::GateSet gates(verify::gates_named({"values"}));
  verify::Examiner examiner(session, gates);
  verify::Ledger ledger(gates);
  verify::Inquiry inquiry(examiner, ledger, gates);
  try {
    Profiler(inquiry, profile).run(policy);
  } catch (const verify::ReferenceFailed& failure) {
    if (!failure.hit_limit && inquiry.footing.sizes == session.shrinker().declared()) {
      throw InputError(fmt::format(
          "the problem's own code fails, so the solution was not counted: {}", failure.what()));
    }
    profile.fault = {.severity = Finding::Severity::gap,
                     .kind = "reference",
                     .message = fmt::format("the reference could not run: {}", failure.what())};
  }
  return profile;
}

}  // namespace kvet::profile
