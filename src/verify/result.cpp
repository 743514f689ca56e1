#include "verify/result.h"

#include <fmt/core.h>

#include <algorithm>

namespace kvet::verify {

bool Finding::has_same_cause(const Finding& that) const {
  if (kernel != that.kernel) return false;
  // How far a stray access lands, and so its kind, depends on the sizes.
  if (memory && that.memory) {
    return memory->space == that.memory->space && memory->access == that.memory->access &&
           place.line == that.place.line;
  }
  if (kind != that.kind) return false;
  if (kind == "skipped-barrier") return true;  // those that miss one go on to miss the next
  // Either party to a race may come first, and one reliance on lockstep spans many lines.
  if (other && that.other) {
    const std::array lines = {that.place.line, that.other->place.line};
    return kind == "warp-race" ||
           std::ranges::count(lines, place.line) + std::ranges::count(lines, other->place.line) > 0;
  }
  // A wrong output shows only the line that stores it, whatever made it wrong.
  const bool is_symptom = kind == "wrong-value" || kind == "wrong-gradient" || kind == "exception";
  return place.line == that.place.line && (!is_symptom || gate == that.gate) &&
         (kind != "wrong-gradient" || tensor == that.tensor);
}

Verdict Result::verdict() const {
  bool is_fragile = false;
  bool has_own_gap = false;
  bool has_gap = false;
  for (const GateResult& gate : gates) {
    const auto has = [&](Finding::Severity severity, bool own_terms) {
      return std::ranges::any_of(gate.findings, [&](const Finding& finding) {
        return finding.severity == severity && finding.own_terms == own_terms;
      });
    };
    if (gate.status == Status::fail && has(Finding::Severity::failure, true))
      return Verdict::broken;
    is_fragile |= gate.status == Status::fail;
    has_own_gap |= has(Finding::Severity::gap, true);
    has_gap |= gate.status == Status::inconclusive;
  }
  // `fragile` says that it is right on the problem's own terms, which must then be known.
  if (is_fragile && !has_own_gap) return Verdict::fragile;
  return has_gap || has_own_gap ? Verdict::inconclusive : Verdict::pass;
}

std::optional<Finding> Result::cause() const {
  const bool is_gap = verdict() == Verdict::inconclusive;
  std::vector<Finding> causes;
  for (const GateResult& gate : gates) {
    std::ranges::copy_if(gate.findings, std::back_inserter(causes), [&](const Finding& finding) {
      return is_gap ? finding.is_gap() : finding.is_failure();
    });
  }
  if (causes.empty()) return std::nullopt;
  return std::ranges::min(causes, {}, &Finding::gravity);
}

const char* name_of(Verdict verdict) {
  return std::array{"pass", "fragile", "broken", "inconclusive"}[static_cast<int>(verdict)];
}

const char* name_of(Status status) {
  return std::array{"pass", "fail", "declined", "not-applicable",
                    "inconclusive"}[static_cast<int>(status)];
}

const char* name_of(Finding::Severity severity) {
  return std::array{"failure", "gap", "note"}[static_cast<int>(severity)];
}

const char* name_of(UsualCheck::Outcome outcome) {
  return std::array{"pass", "fail", "not-run"}[static_cast<int>(outcome)];
}

const char* name_of(TunedKernel::Outcome outcome) {
  return std::array{
      "not-run", "does-not-fit", "addresses-only", "unjudged", "pass", "fail"}[static_cast<int>(
      outcome)];
}

const char* name_of(WorkloadResult::Extent extent) {
  return std::array{"all-gates", "brief", "duplicate", "not-run"}[static_cast<int>(extent)];
}

NamedSizes named_sizes(const std::vector<problem::Dimension>& dimensions,
                       const problem::Sizes& sizes) {
  NamedSizes result;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    for (const std::string& name : dimensions[i].names) result.emplace_back(name, sizes[i]);
  }
  return result;
}

std::string to_text(const NamedSizes& sizes) {
  std::string text;
  for (const auto& [name, value] : sizes) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name, value);
  }
  return text;
}

}  // namespace kvet::verify
