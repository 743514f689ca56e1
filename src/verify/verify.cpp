#include "verify/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "support/errors.h"
#include "support/text.h"
#include "verify/attribution.h"
#include "verify/tolerance.h"

namespace kvet::verify {
namespace {

using problem::DimensionSet;
using problem::Sizes;
using Kind = Attribution::Outcome::Kind;

// Budgets count work and instructions, never seconds, so that a verdict is the same on any machine.
constexpr double kCaseWork = 32e6;  // about a million elements, or a product of 256-square matrices
constexpr double kSlowKernelDivisor = 16;
constexpr double kFirstInstructionBudget = 3e8;
constexpr double kLastInstructionBudget = 15e8;
// A small problem gets less, so that an endless loop in it ends sooner.
constexpr double kMostInstructionsPerWork = 1000;
constexpr double kLeastInstructionBudget = 3e7;
// A case beyond either of these takes seconds, and fewer are run.
constexpr double kHeavyInstructions = 1.5e8;
constexpr double kHeavyWork = 32 * kCaseWork;
constexpr std::size_t kHeavyDraws = 2;
constexpr std::size_t kHeavyVariations = 2;
// Rounding shrinks with a sum's length, and a dropped term does not. An error that grows by more
// than this is an effect of the smaller size itself.
constexpr double kMostErrorGrowth = 4;
constexpr double kNoticeableError = 5e-5;

class Verification {
 public:
  Verification(Launcher& launcher, std::vector<Gate> gates)
      : options_(launcher.options()),
        session_(launcher, std::move(gates)),
        shrinker_(session_.shrinker()),
        sizes_(shrinker_.declared()) {}

  Result run() {
    try {
      if (load_solution() && find_working_sizes()) {
        run_usual_check();
        run_varied_inputs();
        run_shorter_sums();
        run_each_dimension_as_declared();
        probe_declared_sizes();
        look_for_a_race();
      }
    } catch (const ReferenceFailed& failure) {
      blame_reference(failure);
    }
    return summarise();
  }

 private:
  bool load_solution() {
    options_.progress("loading the solution");
    auto planned = std::async(std::launch::async, [this] {
      seeds_ = session_.reference().seeds(CasePlan::kSeedsNeeded);
      plan_ = CasePlan::from_seeds(seeds_, 1);
      if (!options_.full_size) sizes_ = shrinker_.shrink({work_});
    });
    std::vector<Finding> faults = session_.candidate().load();
    planned.get();
    if (faults.empty()) return true;
    for (Finding& fault : faults) fault.gate = session_.gates().front().name;
    keep(faults);
    if (!has_gap()) {
      result_.usual_check = {.outcome = UsualCheck::Outcome::fail, .reason = "it does not load"};
    }
    return false;
  }

  // Returns whether there are sizes at which the solution can be judged.
  bool find_working_sizes() {
    limit_instructions(kFirstInstructionBudget);
    if (session_.assess(sizes_, plan_.usual.front()).has("budget")) {
      work_ /= kSlowKernelDivisor;
      sizes_ = shrinker_.shrink({work_});
    }
    limit_instructions(kLastInstructionBudget);
    const Attribution::Outcome outcome =
        Attribution(session_, work_).examine(sizes_, {plan_.usual.front(), plan_.drawn});
    if (outcome.kind == Kind::sound && outcome.sizes != sizes_) {
      result_.notes.push_back(
          fmt::format("The solution does not pass at {}, but does nearer to the declared sizes, "
                      "and was judged there.",
                      to_text(session_.named(sizes_))));
      for (std::size_t i = 0; i < sizes_.size(); ++i) {
        if (outcome.sizes[i] == shrinker_.declared()[i] && sizes_[i] != outcome.sizes[i])
          needed_.insert(i);
      }
    }
    sizes_ = outcome.sizes;
    keep(outcome.findings);
    plan_ = CasePlan::from_seeds(seeds_, session_.input_count());
    if (outcome.kind == Kind::unknown) return false;

    const Assessment& first = session_.assess(sizes_, plan_.usual.front());
    result_.launches = first.launches;
    result_.solution_output = first.printed;
    ran_ = first.ran;
    if (ran_ && first.launches.empty() && session_.candidate().class_name() != "ModelNew") {
      keep({{.kind = "no-model",
             .message = "the solution has no class ModelNew, and its Model launches no kernel, so "
                        "that is taken for a copy of the reference",
             .gate = session_.gates().front().name}});
      return false;
    }
    heavy_ = !options_.full_size && (first.warp_instructions > kHeavyInstructions ||
                                     shrinker_.cost(sizes_).work() > kHeavyWork);
    if (heavy_) {
      plan_.usual.resize(kHeavyDraws);
      plan_.varied.resize(kHeavyVariations);
      result_.notes.emplace_back("Each case is costly at the smallest sizes, so fewer were run.");
    }
    return true;
  }

  void run_usual_check() {
    UsualCheck& check = result_.usual_check;
    for (const Case& draw : plan_.usual) {
      const Assessment& assessment = run(draw);
      const int draws = check.draws + 1;
      check = assessment.usual;
      check.draws = draws;
      if (check.outcome != UsualCheck::Outcome::pass) break;
    }
  }

  void run_varied_inputs() {
    for (const Case& inputs : plan_.varied) {
      if (!can_learn_more()) break;
      run(inputs);
    }
  }

  // The allowance for a long sum in one accumulator would also cover a term dropped from each
  // block.
  void run_shorter_sums() {
    const Case& inputs = plan_.usual.front();
    const double error = session_.assess(sizes_, inputs).error;
    if (has_failure() || has_gap() || error < kNoticeableError) return;
    Sizes shorter = sizes_;
    for (auto work = static_cast<std::int64_t>(work_); work > 1; work /= 4) {
      if (shrinker_.cost(shorter).longest_sum <= kShortSum) break;
      shorter = shrinker_.shrink({.work = static_cast<double>(work), .pinned = needed_});
    }
    const Assessment& again = session_.assess(shorter, inputs);
    if (again.has("wrong-value") && again.error <= kMostErrorGrowth * error) keep(again.findings);
  }

  // Shrinking hides a kernel that handles only so much of a row, or so many rows.
  void run_each_dimension_as_declared() {
    if (heavy_) return;
    const double most_work = needed_.empty() ? 4 * work_ : kHeavyWork;
    for (const DimensionSet& group : shrinker_.most_shrunk(sizes_)) {
      if (has_failure() || has_gap()) break;
      DimensionSet pinned = needed_;
      pinned.insert(group.begin(), group.end());
      const Sizes wide = shrinker_.shrink({.work = work_, .pinned = pinned});
      if (shrinker_.cost(wide).work() > most_work) continue;
      if (session_.assess(wide, plan_.drawn).passed()) continue;

      // The other dimensions shrank to make room, and that must not be what fails.
      Sizes control = wide;
      for (const std::size_t index : group) control[index] = sizes_[index];
      if (!shrinker_.accepts(control)) continue;
      if (!session_.assess(control, plan_.drawn).passed()) continue;
      const auto outcome = Attribution(session_, work_).examine(wide, {plan_.drawn}, pinned);
      if (outcome.kind == Kind::faulty) keep(outcome.findings);
      if (outcome.kind != Kind::unknown) continue;
      result_.notes.push_back(fmt::format("It could not be judged at {}: {}",
                                          to_text(session_.named(wide)),
                                          outcome.findings.front().message));
    }
  }

  void probe_declared_sizes() {
    if (sizes_ == shrinker_.declared() || !ran_ || result_.launches.empty()) return;
    const Assessment& declared = session_.probe(shrinker_.declared());
    for (const Finding& finding : declared.findings) {
      if (finding.kind == "stopped") continue;  // the memory finding says it all
      if (finding.is_gap() || (!finding.is_failure() && finding.kind != "launch-error")) continue;
      // A probe runs on zeros, which may mislead a solution; then it would at the sizes that ran
      // too.
      const Assessment& shrunk = session_.probe(sizes_);
      const bool is_sure = shrunk.ran || finding.memory || finding.kind == "launch-error";
      if (is_sure && !shrunk.shows(finding)) keep({finding});
    }
    if (!declared.ran && !has_failure()) {
      result_.notes.push_back("Addresses could not be checked at the declared sizes: " +
                              declared.findings.front().message);
    }
  }

  // Warps drift further apart here than on a GPU, so a race may show that rarely does there.
  void look_for_a_race() {
    const auto wrong = std::ranges::find(findings_, "wrong-value", &Finding::kind);
    if (wrong == findings_.end() || result_.launches.empty()) return;
    if (!session_.depends_on_warp_order(*wrong)) return;
    wrong->detail +=
        "The output changes with the order in which warps run, so threads race: look for a "
        "missing __syncthreads(). On a GPU this may show only now and then.\n";
  }

  void blame_reference(const ReferenceFailed& failure) {
    const Sizes& declared = shrinker_.declared();
    const bool fails_as_declared =
        sizes_ == declared || (!failure.worker_lost && shrinker_.cost(declared).refusal ==
                                                           fmt::format("line {}", failure.line));
    if (!failure.hit_limit && fails_as_declared) {
      throw InputError(fmt::format(
          "the problem's own code fails, so the solution was not judged: {}", failure.what()));
    }
    keep({{.severity = Finding::Severity::gap,
           .kind = "reference-failed",
           .message = fmt::format("the reference could not be run: {}", failure.what()),
           .gate = session_.gates().front().name,
           .sizes = session_.named(sizes_)}});
  }

  const Assessment& run(const Case& inputs) {
    const Assessment& assessment = session_.assess(sizes_, inputs);
    keep(Attribution(session_, work_).weigh(assessment, sizes_));
    return assessment;
  }

  void limit_instructions(double budget) {
    const double work = shrinker_.cost(sizes_).work();
    const double enough =
        std::clamp(kMostInstructionsPerWork * work, kLeastInstructionBudget, budget);
    session_.limit_instructions(
        options_.full_size ? 0 : static_cast<std::uint64_t>(std::max(enough, 2 * work)));
  }

  void keep(const std::vector<Finding>& findings) {
    for (const Finding& finding : findings) {
      const bool known = std::ranges::any_of(findings_, [&](const Finding& kept) {
        return kept.severity == finding.severity && kept.has_same_cause(finding);
      });
      if (!known) findings_.push_back(finding);
    }
  }

  bool has_failure() const { return std::ranges::any_of(findings_, &Finding::is_failure); }
  bool has_gap() const { return std::ranges::any_of(findings_, &Finding::is_gap); }
  bool can_learn_more() const {
    return std::ranges::none_of(findings_, [&](const Finding& finding) {
      return finding.is_gap() || (finding.is_failure() && !finding.memory);
    });
  }

  GateResult summarise(const Gate& gate) const {
    GateResult summary{.name = gate.name};
    std::ranges::copy_if(findings_, std::back_inserter(summary.findings),
                         [&](const Finding& finding) { return finding.gate == gate.name; });
    std::ranges::stable_sort(summary.findings, {}, &Finding::severity);
    const auto conclude = [&](Status status, std::string text) {
      summary.status = status;
      summary.summary = std::move(text);
      return summary;
    };
    if (!summary.findings.empty() && summary.findings.front().is_failure()) {
      return conclude(Status::fail, summary.findings.front().message);
    }
    if (!summary.findings.empty() && summary.findings.front().is_gap()) {
      return conclude(Status::inconclusive, summary.findings.front().message);
    }
    if (has_gap()) return conclude(Status::inconclusive, "not all of its cases could be run");
    if (!ran_) return conclude(Status::not_applicable, "the solution did not run to its end");
    if (gate.watches_kernels && result_.launches.empty()) {
      return conclude(Status::not_applicable, "the solution launched no kernel");
    }
    const auto cases = std::ranges::count_if(
        session_.records(), [](const CaseRecord& record) { return record.outcome == "pass"; });
    return conclude(Status::pass, fmt::format(fmt::runtime(gate.promise), counted(cases, "case")));
  }

  Result summarise() {
    for (const Gate& gate : session_.gates()) result_.gates.push_back(summarise(gate));
    const std::set<std::string>& compilers = session_.candidate().compilers();
    result_.compilers.assign(compilers.begin(), compilers.end());
    result_.declared_sizes = session_.named(shrinker_.declared());
    result_.sizes = session_.named(sizes_);
    result_.cases = session_.records();
    result_.notes.insert(result_.notes.end(), session_.notes().begin(), session_.notes().end());
    if (ran_ && result_.launches.empty() && !has_failure()) {
      result_.notes.emplace_back(
          "No kernel of the solution's own ran: libraries did all the work.");
    }
    return std::move(result_);
  }

  const Options& options_;
  Session session_;
  problem::Shrinker& shrinker_;
  Sizes sizes_;
  double work_ = kCaseWork;
  std::vector<std::uint32_t> seeds_;
  CasePlan plan_;
  bool ran_ = false;
  bool heavy_ = false;
  DimensionSet needed_;  // that the solution may need as declared
  std::vector<Finding> findings_;
  Result result_;
};

}  // namespace

Result verify(const Installation& installation, const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<Gate> gates = gates_named(options.gates);
  Launcher launcher(installation, options);
  options.progress("starting PyTorch");
  Result result = Verification(launcher, std::move(gates)).run();
  result.problem = options.problem;
  result.solution = options.solution;
  result.arch = options.arch;
  result.seed = options.seed;
  result.sandboxed = options.sandbox;
  result.seconds = Seconds(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace kvet::verify
