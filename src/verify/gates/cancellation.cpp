#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {
namespace {

// Small terms beside large ones may be lost in any order of summation: this is a few rounding
// steps of what the output is when nothing cancels.
constexpr double kLostToRounding = 4e-6;
// About 2,000 standard deviations in fp32, where the squares in E[x^2] - E[x]^2 keep no digits of
// the variance, while x - E[x] keeps twelve bits.
constexpr double kLargeMean = 0.7;

std::vector<Case> cancelling_cases(Inquiry& inquiry) {
  std::vector<Case> cases = {
      inquiry.outside("inputs whose mean dwarfs their spread",
                      {{.pattern = "offset", .value = kLargeMean}}),
      inquiry.outside("inputs that repeat 1, 1e-7, -1, 1e-7", {{.pattern = "cancelling"}})};
  for (Case& inputs : cases) {
    inputs.gate = "cancellation";
    inputs.absolute_slack = inquiry.slack(inquiry.small(), kLostToRounding);
  }
  return cases;
}

}  // namespace

bool loses_to_cancellation(Inquiry& inquiry) {
  return inquiry.gates.has("cancellation") &&
         inquiry.examiner.assess(inquiry.small(), cancelling_cases(inquiry).front()).failed();
}

void check_cancellation(Inquiry& inquiry) {
  if (inquiry.magnitude_inputs().empty())
    return inquiry.does_not_apply("the problem has no float input");
  if (inquiry.footing.first.has_plain_integers) {
    return inquiry.does_not_apply(
        "the output holds integers, and these inputs would be full of ties");
  }
  // A kernel that overflows on large inputs would fail here for that reason again.
  if (inquiry.ledger.has_failure_in("values")) return inquiry.hidden_by("values");
  inquiry.run_within_budget(inquiry.small(), cancelling_cases(inquiry));
}

}  // namespace kvet::verify
