#include <fmt/ranges.h>

#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {
namespace {

constexpr std::size_t kMostNamesShown = 6;

Case with_other_weights(Inquiry& inquiry, std::string name, std::string redraw) {
  Case inputs = inquiry.outside(std::move(name), {inquiry.varied_sign()});
  inputs.own_terms = true;
  inputs.weight_seed = 1;
  inputs.redraw = std::move(redraw);
  return inputs;
}

std::string listed(std::vector<std::string> names) {
  if (names.size() > kMostNamesShown) {
    names.resize(kMostNamesShown);
    names.emplace_back("and more");
  }
  return fmt::to_string(fmt::join(names, ", "));
}

void explain_redraw(Inquiry& inquiry, const Redraw& redraw) {
  std::vector<std::string> names;
  for (const auto& [name, key] : redraw.reference) {
    if (name.find("running_") == std::string::npos) names.push_back(name);
  }
  for (Finding& finding : inquiry.ledger.findings()) {
    if (finding.gate != inquiry.gate() || !finding.is_failure()) continue;
    finding.detail +=
        fmt::format("These start as constants, and were given other values: {}.\n", listed(names));
    if (!redraw.dropped.empty())
      finding.detail += fmt::format("The solution has nothing like {}.\n", listed(redraw.dropped));
  }
}

}  // namespace

void check_parameters(Inquiry& inquiry) {
  const problem::Sizes& sizes = inquiry.small();
  const Case each =
      with_other_weights(inquiry, "weights from another seed, and constant ones redrawn", "each");
  if (!inquiry.session.draw(sizes, each) || inquiry.session.reference().tensors().empty()) {
    return inquiry.does_not_apply("the problem has no parameters");
  }
  const Redraw redraw = inquiry.session.last_redraw();
  if (inquiry.examiner.assess(sizes, each).has_right_outputs()) {
    inquiry.run(sizes, each);
    return;
  }
  if (!inquiry.run(sizes, with_other_weights(inquiry, "weights from another seed", ""))
           .has_right_outputs())
    return;
  // A namesake may be an unused copy of the reference's layer, beside the one that the kernel
  // reads.
  const Case alike = with_other_weights(
      inquiry, "weights from another seed, and equal constant ones redrawn alike", "alike");
  const bool is_excused =
      !redraw.names_agree && inquiry.examiner.assess(sizes, alike).has_right_outputs();
  inquiry.run(sizes, is_excused ? alike : each);
  explain_redraw(inquiry, redraw);
}

}  // namespace kvet::verify
