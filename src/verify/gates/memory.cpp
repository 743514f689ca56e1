#include "verify/gates/gate.h"

namespace kvet::verify {

std::vector<Finding> judge_memory(const Trial& trial) {
  std::vector<Finding> findings;
  for (const DeviceFinding& event : trial.actual.device_findings) {
    // After a gap, an address may come from a value that was never computed.
    if (event.finding.kind == "unsupported") break;
    if (event.finding.memory) findings.push_back(event.finding);
  }
  return findings;
}

}  // namespace kvet::verify
