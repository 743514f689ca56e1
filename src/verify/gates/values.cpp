#include <cmath>

#include "tolerance/wording.h"
#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {
namespace {

// Far from the problem's own values only gross errors count: rounding there may be magnified in
// ways that no run of the reference shows.
constexpr double kGrossError = 1e-2;
// Beyond this share of an output's size, no grade of rounding is worth trying.
constexpr double kMostRoundingError = 0.25;

std::optional<Finding> check_form(const Output& actual, const Output& wanted, const Case& inputs) {
  const auto other_dtype = difference_in_dtype(actual, wanted);
  if (const auto other_shape = difference_in_shape(actual, wanted)) {
    if (other_dtype && actual.device.empty())
      return Finding{.kind = "wrong-dtype", .message = *other_dtype};
    return Finding{.kind = "wrong-shape", .message = *other_shape};
  }
  if (!other_dtype) return std::nullopt;
  const bool is_lenient = !inputs.dtype.empty() && !inputs.own_terms &&
                          is_float_dtype(actual.dtype) && is_float_dtype(wanted.dtype);
  return Finding{.severity = is_lenient ? Finding::Severity::note : Finding::Severity::failure,
                 .kind = is_lenient ? "other-dtype" : "wrong-dtype",
                 .message = *other_dtype};
}

std::optional<Finding> finding_for(const tolerance::Judgement& judgement, const Trial& trial,
                                   std::size_t index) {
  using Outcome = tolerance::Judgement::Outcome;
  if (judgement.outcome == Outcome::right) return std::nullopt;
  const Output& actual = trial.actual.outputs[index];
  const Output& oracle = trial.expected->oracle()[index];
  Finding finding{.message = headline_of(judgement, actual, oracle), .tolerance_free = false};
  if (!judgement.is_wrong()) {
    const bool is_loose = judgement.outcome == Outcome::loose;
    if (is_loose && !trial.inputs.gate.empty()) return std::nullopt;
    finding.severity = is_loose ? Finding::Severity::note : Finding::Severity::gap;
    finding.kind = is_loose ? "wide-tolerance" : "too-sensitive";
    return finding;
  }
  finding.kind = "wrong-value";
  finding.tensor = oracle.name;
  finding.where = judgement.where;
  finding.error_map = judgement.map;
  finding.count = static_cast<std::int64_t>(judgement.found.mismatches);
  // No tolerance admits a NaN, or another integer.
  finding.tolerance_free = std::isinf(judgement.found.worst_ratio);
  finding.detail = extent_of(judgement, oracle);
  if (!trial.same_weights && trial.inputs.redraw.empty()) {
    finding.detail +=
        "The solution's initial weights are not the reference's. With one seed, they match only if "
        "its constructor makes the same layers in the same order.\n";
  }
  point_at_writers(finding, trial.actual, actual.address);
  if (trial.expected->is_random) {
    finding.severity = Finding::Severity::gap;
    finding.kind = "random-problem";
    finding.message =
        "the reference uses random numbers in forward, and the solution does not reproduce them, "
        "so its values cannot be judged";
  }
  return finding;
}

// An output of the wrong form is emptied, and so not judged again.
Outputs well_formed(const Trial& trial) {
  Outputs outputs = trial.actual.outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto form = check_form(outputs[i], trial.expected->native()[i], trial.inputs);
    if (form && form->is_failure()) outputs[i].elements = {};
  }
  return outputs;
}

Finding tf32_finding(const Writer& use, const Finding& symptom, const Contract& contract) {
  const std::string what = use.kernel.empty()                 ? "it lets PyTorch multiply in TF32"
                           : use.kernel.starts_with("cublas") ? "it lets cuBLAS multiply in TF32"
                                                              : "it uses TF32 instructions";
  return {.kind = "tf32",
          .message = what + ", which keeps 11 of fp32's 24 bits",
          .detail = symptom.message + ".\n",
          .place = use.place,
          .gate = "values",
          .kernel = use.kernel,
          .tolerance_free = false,
          .own_terms = !contract.precision.empty()};
}

bool is_wrong_value(const Finding& finding) { return finding.kind == "wrong-value"; }

}  // namespace

std::vector<Finding> judge_forms(const Trial& trial) {
  const Outputs& wanted = trial.expected->native();
  if (const auto difference = difference_in_outputs(trial.actual.outputs, wanted))
    return {{.kind = "wrong-outputs", .message = *difference}};
  std::vector<Finding> findings;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (auto form = check_form(trial.actual.outputs[i], wanted[i], trial.inputs))
      findings.push_back(std::move(*form));
  }
  return findings;
}

std::vector<Finding> judge_values(Session& session, const Trial& trial, Grade grade) {
  std::vector<Finding> findings = judge_forms(trial);
  if (difference_in_outputs(trial.actual.outputs, trial.expected->native())) return findings;
  const Outputs outputs = well_formed(trial);
  tolerance::Standard& standard = trial.expected->standard;
  const auto& stated = trial.expected->stated_tolerance;
  tolerance::Judgements judgements;
  if (stated) judgements = standard.judge(outputs, *stated, session.reference());
  // A stated tolerance was not chosen for inputs outside the problem's terms. A workload's only
  // ever admits more.
  const bool is_final = trial.inputs.own_terms && !session.options().admits_stated_tolerance;
  if (!stated || (any_wrong(judgements) && !is_final))
    judgements = standard.judge(outputs, grade, session.reference());
  for (std::size_t i = 0; i < judgements.size(); ++i) {
    if (auto finding = finding_for(judgements[i], trial, i))
      findings.push_back(std::move(*finding));
  }
  return findings;
}

std::vector<Finding> judge_precision(Session& session, const Trial& trial, Assessment& assessment) {
  Expectation& expected = *trial.expected;
  const Execution& actual = trial.actual;
  const bool is_baseline = trial.inputs.gate.empty();
  const bool may_be_tf32 =
      actual.tf32 && expected.required == Grade::fp32 && !expected.stated_tolerance;
  // Ruling fp32 out takes several runs of the reference, so it is done once for each kernel.
  const bool is_known_tf32 = may_be_tf32 && session.tf32_symptoms.contains(actual.tf32->kernel);
  std::vector<Finding> findings;
  if (!is_known_tf32) findings = judge_values(session, trial, expected.required);
  if (const auto wrong = std::ranges::find_if(findings, is_wrong_value);
      is_known_tf32 || (may_be_tf32 && wrong != findings.end())) {
    const Finding symptom = is_known_tf32 ? session.tf32_symptoms.at(actual.tf32->kernel) : *wrong;
    findings = judge_values(session, trial, Grade::tf32);
    if (std::ranges::none_of(findings, is_wrong_value) &&
        (is_baseline || trial.inputs.procedure == Procedure::gradients)) {
      assessment.conduct.push_back(tf32_finding(*actual.tf32, symptom, session.contract()));
      if (is_baseline) session.tf32_symptoms.emplace(actual.tf32->kernel, symptom);
    }
  }
  if (!is_baseline || !assessment.passed() || !judge_forms(trial).empty() ||
      std::ranges::any_of(findings, &Finding::is_gap))
    return findings;

  assessment.required = expected.required;
  const bool is_wrong = std::ranges::any_of(findings, is_wrong_value);
  if (is_wrong && relative_error(actual.outputs, expected) > kMostRoundingError) return findings;
  assessment.delivered = expected.standard.delivered(
      actual.outputs, is_known_tf32 ? Grade::tf32 : expected.standard.grade(),
      actual.tf32.has_value(), session.reference());
  for (Finding& finding : findings) {
    if (is_wrong_value(finding) && assessment.delivered > expected.required)
      finding.detail += loss_of_precision(*assessment.delivered, expected.required);
  }
  return findings;
}

// The baseline has run the cases on the problem's own terms.
void check_values(Inquiry& inquiry) {
  if (inquiry.ledger.has_failure_in("values") || inquiry.magnitude_inputs().empty()) return;
  if (inquiry.session.options().is_brief) return;
  const bool is_fp16 = inquiry.session.float_dtype() == "float16";
  const std::string sign = inquiry.varied_sign().sign;
  const double large = is_fp16 ? 100 : 1e3;
  std::vector<Case> cases = {
      inquiry.outside(fmt::format("inputs times {:g}", large), {{sign, large}})};
  // Equal inputs make ties, and only a plain index can be judged by its score.
  if (!inquiry.footing.first.has_plain_integers) {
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
