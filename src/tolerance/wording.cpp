#include "tolerance/wording.h"

#include <fmt/ranges.h>

#include "support/text.h"

namespace kvet::tolerance {

std::optional<std::string> difference_in_outputs(const Outputs& actual, const Outputs& wanted) {
  if (std::ranges::equal(actual, wanted, {}, &Output::name, &Output::name)) return std::nullopt;
  const auto names = [](const Outputs& outputs) {
    std::string list;
    for (const Output& output : outputs) list += (list.empty() ? "" : ", ") + output.name;
    return fmt::format("{} ({})", counted(outputs.size(), "value"), list.substr(0, 200));
  };
  return fmt::format("it returns {}, and the reference {}", names(actual), names(wanted));
}

std::optional<std::string> difference_in_shape(const Output& actual, const Output& wanted) {
  if (actual.shape == wanted.shape && actual.elements.size() == wanted.elements.size())
    return std::nullopt;
  return fmt::format("{} has the shape {}, and the reference's is {}", wanted.name, actual.shape,
                     wanted.shape);
}

std::optional<std::string> difference_in_dtype(const Output& actual, const Output& wanted) {
  if (actual.dtype == wanted.dtype) return std::nullopt;
  return fmt::format("{} is {}, and the reference's is {}", wanted.name, actual.dtype,
                     wanted.dtype);
}

std::string headline_of(const Judgement& judgement, const Output& actual, const Output& oracle) {
  const numeric::Comparison& found = judgement.found;
  if (!judgement.is_wrong()) {
    if (oracle.elements.is_integer())
      return fmt::format("rounding decides many elements of {}, which are not checked exactly",
                         oracle.name);
    return fmt::format(
        "the reference magnifies rounding {}that {}, of scale {:.2g}, can be checked only to "
        "within {:.2g}",
        judgement.outcome == Judgement::Outcome::loose ? "so " : "so much ", oracle.name,
        found.scale, found.mean_allowance);
  }
  const int digits = oracle.dtype == "float64" || oracle.elements.is_integer() ? 17 : 8;
  return fmt::format(
      "{} is {:.{}g}, and should be {:.{}g}{}", element_name(oracle, found.worst),
      actual.elements[found.worst], digits, oracle.elements[found.worst], digits,
      found.worst_allowance > 0 ? fmt::format(" within {:.2g}", found.worst_allowance) : "");
}

std::string extent_of(const Judgement& judgement, const Output& oracle) {
  const std::size_t wrong = judgement.found.mismatches;
  if (oracle.elements.size() == 1) return "";
  return fmt::format("{} of {} elements {} wrong: {}.\n", wrong, oracle.elements.size(),
                     wrong == 1 ? "is" : "are", judgement.where);
}

std::string loss_of_precision(Grade delivered, Grade required) {
  return fmt::format("Its errors are of {} grade, where {} is required.\n", name_of(delivered),
                     name_of(required));
}

std::string remark_on_oracle(const Standard& standard) {
  if (standard.oracle_dtype() == "float64") return "";
  return standard.oracle_dtype().empty()
             ? "The reference cannot run in fp64. Its own result stood in for the oracle."
             : "The reference cannot run in fp64, so the oracle is its result in fp32.";
}

}  // namespace kvet::tolerance
