#include "verify/gates/procedures.h"
#include "verify/kinds.h"

namespace kvet::verify {

// check_synchronisation makes the cases. A deadlock is among the faults that end a run.
std::vector<Finding> judge_barriers(const Execution& actual) {
  std::vector<Finding> findings;
  for (const DeviceFinding& event : actual.device_findings) {
    if (is_barrier_fault(event.finding) && !event.fatal && !event.ambiguous)
      findings.push_back(event.finding);
  }
  return findings;
}

}  // namespace kvet::verify
