#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {

std::optional<Case> case_in_dtype(Inquiry& inquiry, const std::string& dtype,
                                  const std::string& inputs, const Variation& variation) {
  const std::optional<Contract::Names>& stated = inquiry.contract.dtypes;
  const bool is_own = dtype == inquiry.session.float_dtype();
  if (!is_own && stated && std::ranges::count(*stated, dtype) == 0) return std::nullopt;
  Case made = inquiry.outside(fmt::format("{} in {}", inputs, dtype), {variation});
  if (!is_own) made.dtype = dtype;
  made.own_terms = is_own || stated;
  return made;
}

void check_dtypes(Inquiry& inquiry) {
  if (inquiry.session.float_dtype().empty())
    return inquiry.does_not_apply("the problem has no float input");
  // Rounding to 16 bits makes ties, and only a plain index can be judged by its score.
  if (inquiry.footing.first.has_plain_integers && !inquiry.contract.dtypes) {
    return inquiry.does_not_apply(
        "the output holds integers, and 16-bit inputs would be full of ties");
  }
  std::vector<Case> cases;
  for (const std::string& dtype :
       inquiry.contract.dtypes.value_or(Contract::Names{"float16", "bfloat16", "float32"})) {
    if (dtype == inquiry.session.float_dtype()) continue;
    cases.push_back(
        case_in_dtype(inquiry, dtype, "inputs and weights", inquiry.varied_sign()).value());
  }
  if (cases.empty())
    return inquiry.does_not_apply("the contract asks for the problem's own dtype alone");
  inquiry.run_within_budget(inquiry.small(), cases);
}

}  // namespace kvet::verify
