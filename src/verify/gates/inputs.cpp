#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {
namespace {

Finding change_to(const char* kind, const std::string& name, const Execution& actual) {
  Finding finding{
      .kind = kind,
      .message = fmt::format("the solution changes its {}, which the reference leaves alone", name),
      .tensor = name};
  if (const auto address = actual.addresses.find(name); address != actual.addresses.end()) {
    point_at_writers(finding, actual, address->second);
  }
  return finding;
}

bool is_parameter(const std::string& name) { return name.starts_with("parameter "); }

}  // namespace

std::vector<Finding> judge_inputs(const Trial& trial) {
  const SideEffects& allowed = trial.expected->effects;
  const SideEffects& made = trial.actual.effects;
  std::vector<Finding> findings;
  // The two models may name their arguments differently.
  if (made.changed_inputs.size() > allowed.changed_inputs.size()) {
    for (const std::string& name : made.changed_inputs) {
      if (std::ranges::count(allowed.changed_inputs, name) > 0) continue;
      findings.push_back(change_to("changed-input", name, trial.actual));
    }
  }
  const bool reference_trains = std::ranges::any_of(allowed.state_changes, [](const auto& entry) {
    return entry.second && is_parameter(entry.first);
  });
  std::vector<std::string> stale;
  for (const auto& [name, changed] : made.state_changes) {
    // A buffer that the reference lacks is the solution's own workspace.
    const auto twin = allowed.state_changes.find(name);
    const bool may_change = twin != allowed.state_changes.end()
                                ? twin->second
                                : !is_parameter(name) || reference_trains;
    if (changed && !may_change)
      findings.push_back(change_to("changed-parameter", name, trial.actual));
    if (!changed && twin != allowed.state_changes.end() && twin->second) stale.push_back(name);
  }
  if (!stale.empty()) {
    findings.push_back(
        {.severity = Finding::Severity::note,
         .kind = "stale-buffer",
         .message = fmt::format("the reference updates its {}{}, and the solution does not",
                                stale.back(), stale.size() > 1 ? " and others" : ""),
         .tensor = stale.back()});
  }
  return findings;
}

}  // namespace kvet::verify
