#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "support/text.h"
#include "verify/faults.h"
#include "verify/gates/gate.h"
#include "verify/tolerance.h"

namespace kvet::verify {
namespace {

std::string subscript(std::size_t flat, const std::vector<std::int64_t>& shape) {
  std::vector<std::size_t> index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) {
    index[axis] = flat % shape[axis];
  }
  return shape.empty() ? "" : fmt::format("{}", index);
}

std::optional<Finding> check_form(const Output& actual, const Output& wanted) {
  if (actual.dtype != wanted.dtype) {
    return Finding{.kind = "wrong-dtype",
                   .message = fmt::format("{} is {}, and the reference's is {}", wanted.name,
                                          actual.dtype, wanted.dtype)};
  }
  if (actual.shape != wanted.shape || actual.elements.size() != wanted.elements.size()) {
    return Finding{.kind = "wrong-shape",
                   .message = fmt::format("{} has the shape {}, and the reference's is {}",
                                          wanted.name, actual.shape, wanted.shape)};
  }
  return std::nullopt;
}

void point_at_writers(Finding& finding, const Trial& trial, const Output& output) {
  for (const Writer& writer : trial.actual.writers) {
    if (writer.address != output.address || writer.place.line == finding.place.line) continue;
    if (finding.place.line != 0) {
      finding.detail += fmt::format("It is also written at line {}.\n", finding.place.line);
    }
    finding.place = writer.place;
    finding.kernel = writer.kernel;
  }
  if (finding.place.line != 0) finding.detail += "The line shown is the one that stores it.\n";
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
                               oracle.name, found.scale, found.least_allowance)};
  }

  // A complex tensor has two elements for each entry.
  std::vector<std::int64_t> shape = oracle.shape;
  if (oracle.dtype.starts_with("complex")) shape.push_back(2);
  const double got = actual.elements[found.worst];
  Finding finding{
      .kind = "wrong-value",
      .message = fmt::format("{}{} is {:.7g}, and should be {:.7g}", oracle.name,
                             subscript(found.worst, shape), got, oracle.elements[found.worst]),
      .tensor = oracle.name,
      .count = static_cast<std::int64_t>(found.mismatches)};
  if (found.worst_allowance > 0) {
    finding.message += fmt::format(" within {:.2g}", found.worst_allowance);
  }
  if (found.mismatches > 1) {
    finding.detail = fmt::format("{} of {} elements are wrong, from {} to {}.\n", found.mismatches,
                                 oracle.elements.size(), subscript(found.first, shape),
                                 subscript(found.last, shape));
  }
  if (!trial.same_weights) {
    finding.detail +=
        "The solution's initial weights are not the reference's. With one seed, they match only if "
        "its constructor makes the same layers in the same order.\n";
  }
  point_at_writers(finding, trial, actual);
  if (depends_on_randomness(*trial.expected)) {
    finding.severity = Finding::Severity::gap;
    finding.kind = "random-problem";
    finding.message =
        "the reference uses random numbers in forward, and the solution does not reproduce them, "
        "so its values cannot be judged";
  }
  return finding;
}

std::vector<Finding> check_outputs(const Trial& trial) {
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
    std::optional<Finding> finding = check_form(actual[i], wanted[i]);
    if (!finding) finding = check_elements(trial, i);
    if (finding) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace

std::vector<Finding> judge_values(const Trial& trial) {
  if (!run_faults(trial.actual).empty()) return {};
  std::vector<Finding> findings = refused_calls(trial.actual);
  if (trial.expected == nullptr) {
    // A probe has no values, but a kernel that never starts cannot have made them.
    std::erase_if(findings, [](const Finding& finding) { return finding.kind != "launch-error"; });
    return findings;
  }
  const std::vector<Finding> wrong = check_outputs(trial);
  if (std::ranges::none_of(wrong, &Finding::is_failure)) {
    for (Finding& refusal : findings) refusal.severity = Finding::Severity::note;
  }
  findings.insert(findings.end(), wrong.begin(), wrong.end());
  return findings;
}

}  // namespace kvet::verify
