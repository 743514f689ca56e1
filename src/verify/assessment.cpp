#include "verify/assessment.h"

#include <algorithm>

#include "verify/kinds.h"

namespace kvet::verify {

bool Assessment::failed() const { return std::ranges::any_of(findings, &Finding::is_failure); }

bool Assessment::has_gap() const { return std::ranges::any_of(findings, &Finding::is_gap); }

bool Assessment::has(std::string_view kind) const {
  return std::ranges::find(findings, kind, &Finding::kind) != findings.end();
}

bool Assessment::shows(const Finding& finding) const {
  const auto is_it = [&](const Finding& own) {
    return own.is_failure() && own.has_same_cause(finding);
  };
  return std::ranges::any_of(findings, is_it) || std::ranges::any_of(conduct, is_it);
}

bool Assessment::has_right_outputs() const {
  return ran && !skipped && !has_gap() && std::ranges::none_of(findings, concerns_outputs);
}

}  // namespace kvet::verify
