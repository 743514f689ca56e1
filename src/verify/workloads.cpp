#include "verify/workloads.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "verify/reference.h"
#include "verify/verify.h"

namespace kvet::verify {
namespace {

using Extent = WorkloadResult::Extent;

// What shrinking aims at. A workload that cannot shrink is best taken near it.
constexpr double kElementsOfACase = 2e6;
// Of those that cannot shrink. Beyond the first a case takes seconds, and beyond the second the
// oracle needs more than a worker's memory.
constexpr double kMostElementsForAllGates = 48e6;
constexpr double kMostElementsByDefault = 256e6;
constexpr int kMostWorkloadsWithCases = 3;
constexpr std::array<std::string_view, 7> kBriefGates = {
    "values", "memory", "races", "barriers", "resources", "inputs", "residency"};
constexpr const char* kInvalidReference = "invalid-reference";

// Two workloads that differ only in their uuids have the same.
std::string essence_of(const StagedWorkload& workload) {
  auto row = nlohmann::json::parse(workload.json);
  row.erase("uuid");
  return row.dump();
}

Options briefly(Options options, bool with_integrity) {
  std::vector<std::string> gates;
  for (const Gate& gate : gates_for(options)) {
    const std::string_view name = gate.name;
    if (std::ranges::count(kBriefGates, name) > 0 || (with_integrity && name == "integrity"))
      gates.emplace_back(name);
  }
  if (gates.empty()) return options;
  options.gates = std::move(gates);
  options.is_brief = true;
  return options;
}

void add_gates_left_out(Result& result, const Options& asked) {
  std::vector<GateResult> all;
  for (const Gate& gate : gates_for(asked)) {
    const auto found = std::ranges::find(result.gates, gate.name, &GateResult::name);
    all.push_back(found != result.gates.end() ? *found
                                              : GateResult{.name = gate.name,
                                                           .status = Status::not_applicable,
                                                           .summary = "left out for its cost",
                                                           .id = gate.id,
                                                           .counts = {.omitted = 1}});
  }
  result.gates = std::move(all);
  result.notes.emplace_back(
      "Its inputs are too large for every gate, even when shrunk, so each workload ran briefly, "
      "with no other signs, scales or shapes. --all-gates runs the rest, which takes long.");
}

WorkloadResult summary_of(const Result& result, Extent extent) {
  WorkloadResult summary{.extent = extent,
                         .verdict = result.verdict(),
                         .usual_check = result.usual_check,
                         .cause = result.cause()};
  if (result.cases.size() <= 1) summary.extent = Extent::not_run;
  bool has_run_whole = false;
  for (const CaseRecord& record : result.cases) {
    if (record.sizes != result.declared_sizes || !record.own_terms || record.outcome == "skipped")
      continue;
    summary.was_probed |= record.name.starts_with("addresses alone");
    has_run_whole |= record.name.starts_with("inputs as drawn");
  }
  for (std::size_t i = 0; i < result.sizes.size() && !has_run_whole; ++i) {
    if (result.sizes[i] != result.declared_sizes[i]) summary.reduced.push_back(result.sizes[i]);
  }
  summary.was_probed &= !summary.reduced.empty();
  return summary;
}

void merge_gate(GateResult& into, const GateResult& other) {
  const auto rank = [](Status status) {
    return status == Status::fail             ? 3
           : status == Status::inconclusive   ? 2
           : status != Status::not_applicable ? 1
                                              : 0;
  };
  if (rank(other.status) > rank(into.status)) {
    into.status = other.status;
    into.summary = other.summary;
  }
  for (const auto count : {&CaseCounts::passed, &CaseCounts::failed, &CaseCounts::declined,
                           &CaseCounts::skipped, &CaseCounts::omitted})
    into.counts.*count += other.counts.*count;
  for (const Finding& finding : other.findings) {
    const auto is_same = [&](const Finding& kept) {
      return kept.has_same_cause(finding) && kept.gravity() == finding.gravity();
    };
    if (std::ranges::none_of(into.findings, is_same)) into.findings.push_back(finding);
  }
  std::ranges::stable_sort(into.findings, {}, &Finding::gravity);
}

void merge(Result& into, const Result& other) {
  for (const GateResult& gate : other.gates) {
    const auto own = std::ranges::find(into.gates, gate.name, &GateResult::name);
    if (own != into.gates.end()) merge_gate(*own, gate);
  }
  into.cases.insert(into.cases.end(), other.cases.begin(), other.cases.end());
  for (const std::string& note : other.notes) {
    if (std::ranges::count(into.notes, note) == 0) into.notes.push_back(note);
  }
  if (into.usual_check.outcome != UsualCheck::Outcome::fail &&
      other.usual_check.outcome == UsualCheck::Outcome::fail)
    into.usual_check = other.usual_check;
}

// A solution may keep its kernel for the workloads where it wins, and leave the rest to PyTorch.
void excuse_missing_kernel(Result& result) {
  for (GateResult& gate : result.gates) {
    const auto missing = std::ranges::find(gate.findings, "no-kernel", &Finding::kind);
    if (missing == gate.findings.end()) continue;
    missing->severity = Finding::Severity::note;
    missing->message = "PyTorch's own operators do all of this workload, though not of others";
    if (std::ranges::any_of(gate.findings, &Finding::is_failure)) continue;
    gate.status = Status::pass;
    gate.summary = missing->message;
  }
}

class WorkloadRuns {
 public:
  WorkloadRuns(const Installation& installation, const Staging& staging)
      : installation_(installation), staging_(staging) {}

  Result run() {
    add(principal_of(staging_));
    for (const StagedWorkload& workload : staging_.workloads()) add(workload);
    if (std::ranges::any_of(runs_, [](const Run& run) { return !run.result.launches.empty(); })) {
      for (Run& run : runs_) excuse_missing_kernel(run.result);
    }
    const std::size_t first = principal_.value_or(0);
    Result result = runs_[first].result;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      if (i != first) merge(result, runs_[i].result);
    }
    for (const StagedWorkload& workload : staging_.workloads())
      result.workloads.push_back(summary_for(workload));
    return result;
  }

 private:
  struct Run {
    std::size_t workload;
    Extent extent;
    Result result;
  };

  bool fails_to_load() const { return principal_ && runs_[*principal_].result.cases.size() == 1; }

  void add(const StagedWorkload& workload) {
    if (fails_to_load() || !run_of_.try_emplace(essence_of(workload), runs_.size()).second) return;
    const Options& asked = workload.options;
    const bool is_costly = workload.fixed_elements > kMostElementsForAllGates &&
                           asked.gates.empty() && !asked.full_size;
    const bool is_cut = (principal_ || is_costly) && !asked.all_gates_for_each;
    Options options = is_cut ? briefly(asked, !principal_) : asked;
    options.progress = staging_.progress_of(workload);
    options.spares = spares_;
    if (failures_ >= kMostWorkloadsWithCases) options.case_folder.clear();
    Result result = judged(workload, options);
    if (!principal_ && !result.cases.empty()) {
      principal_ = runs_.size();
      if (is_cut) add_gates_left_out(result, asked);
    }
    failures_ += result.verdict() == Verdict::broken ? 1 : 0;
    for (GateResult& gate : result.gates) {
      for (Finding& finding : gate.findings) finding.workload = workload.index;
    }
    runs_.push_back(
        {workload.index, options.is_brief ? Extent::brief : Extent::all_gates, std::move(result)});
  }

  Result judged(const StagedWorkload& workload, const Options& options) const try {
    if (workload.fixed_elements <= kMostElementsByDefault || options.full_size)
      return verify(installation_, options);
    return unjudged(options, "too-large",
                    fmt::format("its inputs have {:.0f} million elements that cannot shrink, which "
                                "is too many to run by default; try --full-size",
                                workload.fixed_elements / 1e6));
  } catch (const InvalidReference& error) {
    return unjudged(options, kInvalidReference, error.what());
  }

  WorkloadResult summary_for(const StagedWorkload& workload) const {
    const auto own = run_of_.find(essence_of(workload));
    const Run& run = runs_[own == run_of_.end() ? principal_.value() : own->second];
    WorkloadResult summary = summary_of(run.result, run.extent);
    if (run.workload != workload.index && summary.extent != Extent::not_run)
      summary.extent = Extent::duplicate;
    summary.index = workload.index;
    summary.uuid = workload.uuid;
    summary.axes = {workload.axes.begin(), workload.axes.end()};
    return summary;
  }

  const Installation& installation_;
  const Staging& staging_;
  std::shared_ptr<SpareWorkers> spares_ = std::make_shared<SpareWorkers>();
  std::vector<Run> runs_;
  std::map<std::string, std::size_t> run_of_;  // by essence
  std::optional<std::size_t> principal_;       // the first run that judged anything
  int failures_ = 0;
};

}  // namespace

Result unjudged(const Options& options, const char* kind, const std::string& why) {
  Result result{.problem = options.problem_name,
                .solution = options.solution_name,
                .arch = options.arch,
                .seed = options.seed,
                .sandboxed = options.sandbox};
  const Finding gap{.severity = Finding::Severity::gap,
                    .kind = kind,
                    .message = why,
                    .gate = gates_for(options).first()};
  result.gates.push_back({gap.gate, Status::inconclusive, why, {gap}});
  return result;
}

const StagedWorkload& principal_of(const Staging& staging) {
  return *std::ranges::max_element(staging.workloads(), {}, [](const StagedWorkload& workload) {
    const bool fits = workload.can_shrink || workload.elements <= kElementsOfACase;
    return fits ? workload.elements : -workload.elements;
  });
}

Result verify_workloads(const Installation& installation, const Staging& staging) {
  const auto start = std::chrono::steady_clock::now();
  Result result = WorkloadRuns(installation, staging).run();
  result.notes.insert(result.notes.end(), staging.warnings().begin(), staging.warnings().end());
  result.seconds = Seconds(std::chrono::steady_clock::now() - start).count();
  return result;
}

Result verify_subject(const Installation& installation, const Options& options) {
  const Staging staging(options);
  if (!staging.has_definition()) return verify(installation, options);
  Result result = verify_workloads(installation, staging);
  if (std::ranges::all_of(result.workloads, [](const WorkloadResult& workload) {
        return workload.cause && workload.cause->kind == kInvalidReference;
      }))
    throw InputError(result.workloads.front().cause->message);
  return result;
}

}  // namespace kvet::verify
