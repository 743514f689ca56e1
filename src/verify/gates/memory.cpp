#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {

std::vector<Finding> judge_memory(const Execution& actual) {
  std::vector<Finding> findings;
  for (const DeviceFinding& event : actual.device_findings) {
    // After a gap, an address may come from a value that was never computed.
    if (event.finding.kind == "unsupported") break;
    if (event.finding.memory) findings.push_back(event.finding);
  }
  return findings;
}

void probe_declared_sizes(Inquiry& inquiry) {
  const problem::Sizes& sizes = inquiry.footing.sizes;
  if (sizes == inquiry.shrinker.declared() || inquiry.footing.first.launches.empty()) return;
  const Assessment& declared = inquiry.examiner.probe(inquiry.shrinker.declared());
  for (const Finding& finding : declared.findings) {
    if (finding.kind == "stopped") continue;  // the memory finding says it all
    if (finding.is_gap() || (!finding.is_failure() && finding.kind != "launch-error")) continue;
    // A probe runs on zeros, which may mislead a solution; then it would at the sizes that ran too.
    const Assessment& shrunk = inquiry.examiner.probe(sizes);
    const bool is_sure = shrunk.ran || finding.memory || finding.kind == "launch-error";
    if (is_sure && !shrunk.shows(finding)) inquiry.ledger.keep(finding);
  }
  if (!declared.ran &&
      inquiry.ledger.find_failure([](const Finding&) { return true; }) == nullptr) {
    inquiry.result.notes.push_back("Addresses could not be checked at the declared sizes: " +
                                   declared.findings.front().message);
  }
}

}  // namespace kvet::verify
