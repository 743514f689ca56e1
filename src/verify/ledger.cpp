#include "verify/ledger.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.h"
#include "verify/kinds.h"

namespace kvet::verify {
namespace {

bool is_any(const Finding& finding, std::initializer_list<std::string_view> kinds) {
  return std::ranges::count(kinds, finding.kind) > 0;
}

bool races_at(const Finding& race, int line) {
  return race.place.line == line || (race.other && race.other->place.line == line);
}

std::string unjudged_cases(const CaseCounts& counts) {
  std::vector<std::string> parts;
  if (counts.skipped > 0) parts.push_back(fmt::format("{} skipped", counts.skipped));
  if (counts.omitted > 0)
    parts.push_back(fmt::format("{} left out for their cost", counts.omitted));
  return parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", "));
}

}  // namespace

void Ledger::keep(Finding finding) {
  if (!gates_.has(finding.gate)) return;
  const bool is_known = std::ranges::any_of(findings_, [&](const Finding& kept) {
    return kept.severity == finding.severity && kept.has_same_cause(finding) &&
           (kept.own_terms || !finding.own_terms);
  });
  if (is_known) return;
  // The same fault has now shown on the problem's own terms.
  std::erase_if(findings_, [&](const Finding& kept) {
    return kept.severity == finding.severity && kept.has_same_cause(finding);
  });
  findings_.push_back(std::move(finding));
}

void Ledger::keep_all(const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) keep(finding);
}

const Finding* Ledger::find_failure(const std::function<bool(const Finding&)>& wanted) const {
  const auto found = std::ranges::find_if(
      findings_, [&](const Finding& finding) { return finding.is_failure() && wanted(finding); });
  return found == findings_.end() ? nullptr : &*found;
}

const Finding* Ledger::known(const Finding& finding) const {
  return find_failure([&](const Finding& kept) { return kept.has_same_cause(finding); });
}

bool Ledger::has_failure_in(std::string_view gate) const {
  return find_failure([&](const Finding& finding) { return finding.gate == gate; }) != nullptr;
}

bool Ledger::has_gap_in(std::string_view gate) const {
  return std::ranges::any_of(findings_,
                             [&](const Finding& f) { return f.is_gap() && f.gate == gate; });
}

bool Ledger::explains(const Finding& root, const Finding& finding) const {
  if (finding.own_terms && !root.own_terms) return false;
  const bool same_case = root.case_name == finding.case_name;
  const bool same_kernel = root.kernel == finding.kernel;
  const bool is_disorder = is_race(root) || is_barrier_fault(root);
  if (finding.kind == "stopped") return root.memory.has_value();
  if (is_any(finding, {"wrong-value", "exception"}) && finding.gate == gates_.first()) {
    const auto varies = [](const Finding& other) { return other.kind == "order-dependent"; };
    return (same_case && root.memory && (same_kernel || finding.kernel.empty())) ||
           (same_case &&
            (is_unwritten(root) || is_any(root, {"launch-error", "narrow-accumulator",
                                                 "remembered-output", "right-only-at-first"}))) ||
           (finding.own_terms &&
            ((is_disorder && (finding.is_right_in_order || find_failure(varies) != nullptr)) ||
             root.kind == "late-work"));
  }
  if (is_any(finding, {"order-dependent", "unrepeatable"})) {
    return is_disorder || is_any(root, {"changed-parameter", "late-work", "right-only-at-first"});
  }
  if (finding.kind == "unwritten-stray") return root.memory && same_kernel;
  if (finding.kind == "unwritten-read")
    return is_race(root) && same_kernel && races_at(root, finding.place.line);
  if (finding.kind == "unwritten-output")
    return is_any(root, {"launch-error", "late-work"}) || (root.memory && same_kernel);
  if (is_race(finding)) return root.kind.ends_with("-barrier") && same_kernel;
  if (finding.kind == "right-only-at-first") return root.kind == "changed-parameter";
  if (finding.kind == "aliases-input") return root.kind == "changed-input";
  return false;
}

void Ledger::link_causes() {
  std::map<const Finding*, const Finding*> causes;
  for (const Finding& finding : findings_) {
    if (!finding.is_failure()) continue;
    causes[&finding] = find_failure(
        [&](const Finding& root) { return &root != &finding && explains(root, finding); });
  }
  for (Finding& finding : findings_) {
    for (const Finding* root = causes[&finding]; root != nullptr; root = causes[root])
      finding.caused_by = root->gate;
  }
}

GateResult Ledger::summary_of(const Gate& gate) {
  const Tally& tally = tallies_[gate.name];
  const CaseCounts& counts = tally.counts;
  GateResult summary{.name = gate.name, .id = gate.id, .counts = counts};
  std::ranges::copy_if(findings_, std::back_inserter(summary.findings),
                       [&](const Finding& finding) { return finding.gate == gate.name; });
  std::ranges::stable_sort(summary.findings, {}, [](const Finding& finding) {
    return std::tuple(finding.severity, !finding.caused_by.empty(), !finding.own_terms);
  });
  const auto conclude = [&](Status status, std::string text) {
    summary.status = status;
    summary.summary = std::move(text);
    return summary;
  };
  if (!summary.findings.empty() && summary.findings.front().severity != Finding::Severity::note) {
    const Finding& first = summary.findings.front();
    if (first.is_gap()) return conclude(Status::inconclusive, first.message);
    return conclude(Status::fail, first.caused_by.empty()
                                      ? first.message
                                      : "a consequence of the fault under " + first.caused_by);
  }
  if (tally.is_cut_short)
    return conclude(Status::inconclusive, "not all of its cases could be run");
  if (!tally.why_not.empty()) return conclude(Status::not_applicable, tally.why_not);
  if (!tally.hidden_by.empty()) {
    return conclude(Status::not_applicable,
                    "the fault under " + tally.hidden_by + " spoils its cases");
  }
  if (counts.declined > 0) {
    return conclude(Status::declined,
                    fmt::format("it refuses {} of {}: {}", counts.declined,
                                counted(counts.declined + counts.passed, "case"), tally.refusal));
  }
  if (counts.passed == 0) {
    return conclude(Status::not_applicable,
                    "the problem allows none of its cases" + unjudged_cases(counts));
  }
  return conclude(Status::pass,
                  fmt::format("{} in {}{}", gate.promise, counted(counts.passed, "case"),
                              unjudged_cases(counts)));
}

}  // namespace kvet::verify
