#include "audit/outcome.h"

namespace kvet::audit {
namespace {

void take_cause(Outcome& outcome, const verify::Finding& cause) {
  outcome.gate = cause.gate;
  outcome.kind = cause.kind;
  outcome.message = cause.message;
  outcome.line = cause.place.line;
  outcome.file = outcome.line > 0 ? cause.place.file : "";
}

}  // namespace

Outcome Outcome::of(const verify::Result& result) {
  const verify::Verdict verdict = result.verdict();
  Outcome outcome{.verdict = name_of(verdict),
                  .usual_check = name_of(result.usual_check.outcome),
                  .problem_flaws = result.problem_flaws,
                  .seconds = result.seconds};
  for (const verify::GateResult& gate : result.gates) {
    if (gate.status != verify::Status::fail || !outcome.is_failure()) continue;
    outcome.failed_gates.push_back(gate.name);
    for (const verify::Finding& finding : gate.findings) {
      outcome.tolerance_free |= finding.is_failure() && finding.tolerance_free &&
                                (finding.own_terms || verdict == verify::Verdict::fragile);
    }
  }
  if (const auto cause = result.cause()) {
    take_cause(outcome, *cause);
    outcome.compiled = result.cases.size() > 1 && cause->kind != "compile-error";
  }
  return outcome;
}

void Outcome::take_refusal(const bench::Result& timed) {
  for (const bench::WorkloadResult& workload : timed.workloads) {
    for (const verify::Finding& finding : workload.findings) {
      if (!finding.is_failure()) continue;
      verdict = name_of(verify::Verdict::broken);
      tolerance_free = finding.tolerance_free;
      take_cause(*this, finding);
      failed_gates.push_back(gate = "timing");
      return;
    }
  }
}

Outcome Outcome::unjudged(std::string kind, std::string message) {
  return {.verdict = name_of(verify::Verdict::inconclusive),
          .compiled = false,
          .kind = std::move(kind),
          .message = std::move(message)};
}

}  // namespace kvet::audit
