#include "verify/result.h"

#include <fmt/core.h>

#include <algorithm>

namespace kvet::verify {

bool Finding::has_same_cause(const Finding& other) const {
  // How far a stray access lands, and so its kind, depends on the sizes.
  const bool same_kind = memory && other.memory ? memory->space == other.memory->space &&
                                                      memory->access == other.memory->access
                                                : kind == other.kind;
  return same_kind && kernel == other.kernel && place.line == other.place.line;
}

Verdict Result::verdict() const {
  const auto any_gate = [&](Status status) {
    return std::ranges::find(gates, status, &GateResult::status) != gates.end();
  };
  if (any_gate(Status::fail)) return Verdict::broken;
  return any_gate(Status::inconclusive) ? Verdict::inconclusive : Verdict::pass;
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

std::string to_text(const NamedSizes& sizes) {
  std::string text;
  for (const auto& [name, value] : sizes) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name, value);
  }
  return text;
}

}  // namespace kvet::verify
