#include <fmt/ranges.h>

#include <cmath>

#include "support/text.h"
#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"
#include "verify/tolerance.h"

namespace kvet::verify {
namespace {

// Far from the problem's own values only gross errors count: rounding there may be magnified in
// ways that no run of the reference shows.
constexpr double kGrossError = 1e-2;

std::optional<Finding> check_form(const Output& actual, const Output& wanted, const Case& inputs) {
  if (actual.shape != wanted.shape || actual.elements.size() != wanted.elements.size()) {
    if (actual.dtype != wanted.dtype && actual.device.empty()) {
      return Finding{.kind = "wrong-dtype",
                     .message = fmt::format("{} is {}, and the reference's is {}", wanted.name,
                                            actual.dtype, wanted.dtype)};
    }
    return Finding{.kind = "wrong-shape",
                   .message = fmt::format("{} has the shape {}, and the reference's is {}",
                                          wanted.name, actual.shape, wanted.shape)};
  }
  if (actual.dtype == wanted.dtype) return std::nullopt;
  const bool is_lenient =
      !inputs.dtype.empty() && !inputs.own_terms && is_float_dtype(actual.dtype);
  return Finding{.severity = is_lenient ? Finding::Severity::note : Finding::Severity::failure,
                 .kind = is_lenient ? "other-dtype" : "wrong-dtype",
                 .message = fmt::format("{} is {}, and the reference's is {}", wanted.name,
                                        actual.dtype, wanted.dtype)};
}

std::optional<Finding> check_elements(const Trial& trial, std::size_t index) {
  const Output& actual = trial.actual.outputs[index];
  const Output& oracle = trial.expected->oracle()[index];
  const numeric::Comparison found = compare_output(actual.elements, *trial.expected, index);
  if (found.mismatches == 0) {
    if (!passes_by_noise_alone(actual.elements, *trial.expected, index, found)) return std::nullopt;
    return Finding{
        .severity = Finding::Severity::gap,
        .kind = "too-sensitive",
        .message = fmt::format("the reference magnifies rounding so much that {}, of scale {:.2g}, "
                               "can be checked only to within {:.2g}",
                               oracle.name, found.scale, found.least_allowance),
        .tolerance_free = false};
  }

  Finding finding{.kind = "wrong-value",
                  .message = fmt::format(
                      "{} is {:.7g}, and should be {:.7g}", element_name(oracle, found.worst),
                      actual.elements[found.worst], oracle.elements[found.worst]),
                  .tensor = oracle.name,
                  .count = static_cast<std::int64_t>(found.mismatches),
                  // No tolerance admits a NaN, or another integer.
                  .tolerance_free = std::isinf(found.worst_ratio)};
  if (found.worst_allowance > 0) {
    finding.message += fmt::format(" within {:.2g}", found.worst_allowance);
  }
  if (found.mismatches > 1) {
    finding.detail = fmt::format("{} of {} elements are wrong, from {} to {}.\n", found.mismatches,
                                 oracle.elements.size(), element_name(oracle, found.first),
                                 element_name(oracle, found.last));
  }
  if (!trial.same_weights && trial.inputs.redraw.empty()) {
    finding.detail +=
        "The solution's initial weights are not the reference's. With one seed, they match only if "
        "its constructor makes the same layers in the same order.\n";
  }
  point_at_writers(finding, trial.actual, actual.address);
  if (depends_on_randomness(*trial.expected)) {
    finding.severity = Finding::Severity::gap;
    finding.kind = "random-problem";
    finding.message =
        "the reference uses random numbers in forward, and the solution does not reproduce them, "
        "so its values cannot be judged";
  }
  return finding;
}

std::vector<Finding> check_outputs(const Trial& trial, bool with_elements) {
  const Outputs& wanted = trial.expected->native;
  const Outputs& actual = trial.actual.outputs;
  if (!std::ranges::equal(actual, wanted, {}, &Output::name, &Output::name)) {
    const auto names = [](const Outputs& outputs) {
      std::string list;
      for (const Output& output : outputs) list += (list.empty() ? "" : ", ") + output.name;
      return fmt::format("{} ({})", counted(outputs.size(), "value"), list.substr(0, 200));
    };
    return {{.kind = "wrong-outputs",
             .message =
                 fmt::format("it returns {}, and the reference {}", names(actual), names(wanted))}};
  }
  std::vector<Finding> findings;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const std::optional<Finding> form = check_form(actual[i], wanted[i], trial.inputs);
    if (form) findings.push_back(*form);
    if (!with_elements || (form && form->is_failure())) continue;
    if (auto finding = check_elements(trial, i)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace

std::vector<Finding> judge_forms(const Trial& trial) { return check_outputs(trial, false); }

std::vector<Finding> judge_values(const Trial& trial) { return check_outputs(trial, true); }

// The baseline has run the cases on the problem's own terms.
void check_values(Inquiry& inquiry) {
  if (inquiry.ledger.has_failure_in("values") || inquiry.magnitude_inputs().empty()) return;
  const bool is_fp16 = inquiry.session.float_dtype() == "float16";
  const std::string sign = inquiry.varied_sign().sign;
  const double large = is_fp16 ? 100 : 1e3;
  std::vector<Case> cases = {
      inquiry.outside(fmt::format("inputs times {:g}", large), {{sign, large}})};
  // Equal inputs make ties, which an index may break either way.
  if (!inquiry.footing.first.has_integers) {
    cases.push_back(inquiry.outside("inputs of zero", {{.pattern = "constant"}}));
    const double huge = is_fp16 ? -1e3 : -1e6;
    // A variance that cancels would fail here too, and is that gate's to report.
    if (!loses_to_cancellation(inquiry)) {
      cases.push_back(inquiry.outside(fmt::format("inputs of {:g}", huge),
                                      {{.pattern = "constant", .value = huge}}));
    }
    if (!is_fp16) cases.push_back(inquiry.outside("inputs times 1e-6", {{sign, 1e-6}}));
  }
  for (Case& inputs : cases) {
    inputs.relative_slack = kGrossError;
    inputs.absolute_slack = inquiry.slack(inquiry.small(), kGrossError);
  }
  inquiry.run_within_budget(inquiry.small(), cases);
  // Another gate's fault out there leaves the cases on its own terms standing.
  inquiry.tally().hidden_by.clear();
}

}  // namespace kvet::verify
