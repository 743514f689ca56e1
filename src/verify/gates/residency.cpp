#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {

std::vector<Finding> judge_residency(const Trial& trial) {
  const Outputs& wanted = trial.expected->native;
  std::vector<Finding> findings;
  for (std::size_t i = 0; i < std::min(wanted.size(), trial.actual.outputs.size()); ++i) {
    const Output& output = trial.actual.outputs[i];
    if (wanted[i].device.empty() || output.device == "cuda" || output.elements.size() == 0)
      continue;
    findings.push_back(
        {.kind = "misplaced-output",
         .message = fmt::format(
             "{} is {}, and the inputs are on the GPU", output.name,
             output.device.empty() ? "a Python number" : "on the device " + output.device),
         .tensor = output.name});
  }
  return findings;
}

}  // namespace kvet::verify
