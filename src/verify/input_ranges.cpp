#include "verify/input_ranges.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace kvet::verify {

void check_input_names(const Contract& contract, const std::vector<Input>& inputs) {
  std::vector<std::string> known;
  for (const Input& input : inputs) {
    if (input.holds_magnitudes || input.is_float) known.push_back(input.name);
  }
  for (const auto& [name, stated] : contract.input_ranges) {
    if (std::ranges::count(known, name) > 0) continue;
    throw contract.refusal(
        stated.line,
        fmt::format("Model.forward has no input \"{}\" whose values can vary; it has {}", name,
                    known.empty() ? "none" : fmt::to_string(fmt::join(known, ", "))));
  }
}

Case over_stated_ranges(const Contract& contract, const std::vector<Input>& inputs,
                        std::uint32_t seed) {
  Case spanning{"inputs that span the contract's ranges", seed, {}};
  for (const Input& input : inputs)
    spanning.variations.push_back(
        {.pattern = contract.input_ranges.contains(input.name) ? "range" : ""});
  spanning.varied = true;
  return spanning;
}

}  // namespace kvet::verify
