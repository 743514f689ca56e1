#include "support/text.h"
#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {

// On a CPU, a reference that moves its result there cannot be told from one that does not.
bool may_return_to_host(Session& session) {
  return std::ranges::any_of(
      lines_of(session.launcher().problem().text()),
      [](std::string_view line) { return contains(line.substr(0, line.find('#')), ".cpu()"); });
}

void check_residency(Inquiry& inquiry) {
  if (may_return_to_host(inquiry.session))
    inquiry.does_not_apply("the problem itself moves tensors to the host");
}

std::vector<Finding> judge_residency(const Trial& trial) {
  const Outputs& wanted = trial.expected->native();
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
