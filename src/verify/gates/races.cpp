#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"
#include "verify/kinds.h"

namespace kvet::verify {

std::vector<Finding> judge_races(const Execution& actual) {
  std::vector<Finding> findings;
  for (const DeviceFinding& event : actual.device_findings) {
    if (!is_race(event.finding)) continue;
    findings.push_back(event.finding);
    if (is_harmless_race(event.finding.kind)) findings.back().severity = Finding::Severity::note;
  }
  // The barrier that mends a race across warps mends it within each warp too.
  const auto lines_of_race = [](const Finding& race) {
    return std::set{race.place.line, race.other ? race.other->place.line : 0};
  };
  std::erase_if(findings, [&, all = findings](const Finding& finding) {
    return finding.kind == "warp-race" && std::ranges::any_of(all, [&](const Finding& wider) {
             return wider.kind == "race" && wider.kernel == finding.kernel &&
                    lines_of_race(wider) == lines_of_race(finding);
           });
  });
  return findings;
}

Assessment watch_synchronisation(Session& session, const problem::Sizes& sizes,
                                 const Case& inputs) {
  session.start_afresh();
  const std::optional<Draw> drawn = session.draw(sizes, inputs);
  if (!drawn) return {.skipped = true};
  Assessment assessment =
      assessment_of(session.execute_from_start(*drawn, session.conditions_for(sizes, inputs)));
  // Whatever else goes wrong, under poison perhaps, is for other gates to find.
  std::erase_if(assessment.findings, [&](const Finding& finding) {
    return finding.is_gap() ? inputs.poisoned : !is_race(finding) && !is_barrier_fault(finding);
  });
  assessment.skipped = !assessment.ran && assessment.findings.empty();
  return assessment;
}

// Races follow from happens-before, so one run finds all on its path. The second takes other
// branches. Poison keeps a store of zero from looking as if it changed nothing.
void check_synchronisation(Inquiry& inquiry) {
  Case first = inquiry.footing.plain;
  first.name = "inputs as drawn, watched for races";
  first.procedure = Procedure::watch;
  first.watched = true;
  Case second = first;
  second.name = "other inputs in the opposite order, watched for races";
  second.variations = inquiry.footing.mixed.variations;
  second.seed += 1;
  second.poisoned = false;
  second.reversed = true;
  inquiry.run_attributed(first);
  if (!inquiry.footing.heavy || inquiry.tally().counts.skipped > 0) inquiry.run_attributed(second);
}

}  // namespace kvet::verify
