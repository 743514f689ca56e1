#include "verify/mutation/trials.h"

#include <algorithm>

#include "verify/verify.h"

namespace kvet::verify {
namespace {

using Outcome = Fate::Outcome;

// Thrown through the gates, to stop them at a mutant's first failure.
struct Decided : std::exception {};

// In a new process, since the last mutant may have spoiled counters and workspaces.
void plant(Session& session, const Mutant& mutant) {
  session.restart_candidate();
  session.candidate().alter(mutant.alteration);
}

std::vector<Finding> all_findings(const Assessment& assessment) {
  std::vector<Finding> findings = assessment.findings;
  findings.insert(findings.end(), assessment.conduct.begin(), assessment.conduct.end());
  return findings;
}

bool is_hang(const Finding& finding) {
  return finding.kind == "budget" || finding.kind == "time-limit";
}

// A root cause comes before its consequences, and any failure before a gap.
std::optional<Fate> gravest_of(const std::vector<Finding>& findings) {
  const auto gravest = std::ranges::min_element(findings, {}, [](const Finding& finding) {
    return std::pair(finding.severity, !finding.caused_by.empty());
  });
  if (gravest == findings.end() || gravest->severity == Finding::Severity::note)
    return std::nullopt;
  if (gravest->is_failure()) return Fate{Outcome::caught, *gravest};
  return Fate{is_hang(*gravest) ? Outcome::hang : Outcome::inconclusive, *gravest};
}

Fate survival(const Recording& recording, const Mutant& mutant) {
  return {recording.reaches(mutant.run) ? Outcome::survived : Outcome::not_reached};
}

}  // namespace

ContractTrial::ContractTrial(Session& session, const GateSet& gates)
    : session_(session),
      recording_(session, Recording::Schedules::of_the_session),
      examiner_(session, gates, recording_.recorder()),
      ledger_(gates),
      inquiry_(examiner_, ledger_, gates),
      original_(run_gates(inquiry_)) {
  session.trusted_sizes = recording_.passed_sizes();
}

// What the solution itself is faulted for says nothing about a mutant.
std::optional<Fate> ContractTrial::fate_in(std::vector<Finding> findings) const {
  std::erase_if(findings, [&](const Finding& finding) {
    return std::ranges::any_of(inquiry_.ledger.findings(), [&](const Finding& known) {
      return known.severity == finding.severity && known.has_same_cause(finding) &&
             (known.own_terms || !finding.own_terms);
    });
  });
  return gravest_of(findings);
}

// The gates would stop before its last draw. Returns the fate of a mutant that never ends.
std::optional<Fate> ContractTrial::run_usual_check(Examiner& examiner, Mutant& mutant) {
  using Usual = UsualCheck::Outcome;
  // A check that rejects the solution too tells no mutant from it.
  const bool can_tell = original_.usual_check.outcome == Usual::pass;
  for (const auto& [sizes, inputs] : recording_.usual_draws()) {
    if (sizes != inquiry_.footing.sizes) continue;
    const Assessment& assessment = examiner.assess(sizes, inputs);
    const bool hangs = std::ranges::any_of(assessment.findings, is_hang);
    if (can_tell) mutant.usual_check = hangs ? Usual::fail : assessment.usual.outcome;
    if (hangs) return fate_in(assessment.findings);
    if (mutant.usual_check != Usual::pass) break;
  }
  return std::nullopt;
}

void ContractTrial::judge(Mutant& mutant) {
  plant(session_, mutant);
  Ledger ledger(inquiry_.gates);
  const Examiner::Runner play = recording_.player(mutant.run);
  Examiner examiner(session_, inquiry_.gates,
                    [&](Session& session, const problem::Sizes& sizes, const Case& inputs) {
                      if (fate_in(ledger.findings())) throw Decided();
                      return play(session, sizes, inputs);
                    });
  std::optional<Fate> fate = run_usual_check(examiner, mutant);
  if (!fate) {
    Inquiry inquiry(examiner, ledger, inquiry_.gates);
    try {
      run_gates(inquiry);
    } catch (const Decided&) {
      ledger.link_causes();
    }
    fate = fate_in(ledger.findings());
  }
  mutant.fate = fate.value_or(survival(recording_, mutant));
}

DeepTrial::DeepTrial(Session& session, const std::vector<Origin>& cases)
    : session_(session), recording_(session, Recording::Schedules::by_case) {
  session.restart_candidate();
  session.candidate().alter({});
  Examiner examiner(session, gates_, recording_.recorder());
  std::set<problem::Sizes> sizes;
  for (const Origin& origin : cases) {
    const Assessment& assessment = examiner.assess(origin.sizes, origin.inputs);
    const std::optional<Fate> fate = gravest_of(all_findings(assessment));
    if (fate && fate->outcome == Outcome::caught && summary_.failed++ == 0)
      summary_.first_failure = fate->finding;
    if (fate || !assessment.ran || assessment.skipped) continue;
    passed_.push_back(origin);
    sizes.insert(origin.sizes);
  }
  summary_.cases = passed_.size();
  summary_.sizes = sizes.size();
  recording_.measure_coverage();
}

Fate DeepTrial::judge(const Mutant& mutant) {
  plant(session_, mutant);
  Examiner examiner(session_, gates_, recording_.player(mutant.run));
  for (const auto& [sizes, inputs] : passed_) {
    const std::optional<Fate> fate = gravest_of(all_findings(examiner.assess(sizes, inputs)));
    if (fate && fate->outcome != Outcome::inconclusive) return *fate;
  }
  return survival(recording_, mutant);
}

}  // namespace kvet::verify
