#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {

void check_layout(Inquiry& inquiry) {
  struct Layout {
    const char* name;
    const char* words;
    int least_dimensions;
  };
  constexpr Layout kLayouts[] = {
      {"transposed", "with its last two dimensions swapped in memory", 2},
      {"offset", "starting one element into its storage", 1},
      {"sliced", "as a slice of a wider tensor", 1},
      {"broadcast", "expanded along its first dimension", 1}};
  const std::vector<Input>& inputs = inquiry.session.inputs();
  const std::optional<Contract::Names>& stated = inquiry.contract.layouts;
  std::vector<Case> cases;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (const Layout& layout : kLayouts) {
      if (inputs[i].dimensions < layout.least_dimensions) continue;
      if (stated && std::ranges::count(*stated, layout.name) == 0) continue;
      // Equal rows make ties, which an index may break either way, and variances of zero.
      const bool repeats_rows = layout.name == std::string_view("broadcast");
      if (repeats_rows && inquiry.footing.first.has_integers) continue;
      Case& made =
          cases.emplace_back(inquiry.outside(fmt::format("{} {}", inputs[i].name, layout.words),
                                             inquiry.only(i, {.layout = layout.name})));
      made.own_terms = stated.has_value();
      if (repeats_rows) made.absolute_slack = inquiry.slack(inquiry.small(), 1e-2);
    }
  }
  if (cases.empty()) {
    return inquiry.does_not_apply(stated ? "the contract asks for contiguous inputs alone"
                                         : "no input has a layout");
  }
  // Ignoring strides is one fault, and assuming alignment another.
  const auto is_offset = [](const Case& made) {
    return std::ranges::count(made.variations, "offset", &Variation::layout) > 0;
  };
  inquiry.run_within_budget(inquiry.small(), cases, [&](const Case& a, const Case& b) {
    return is_offset(a) == is_offset(b);
  });
}

}  // namespace kvet::verify
