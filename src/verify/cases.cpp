#include "verify/cases.h"

namespace kvet::verify {

CasePlan CasePlan::from_seeds(const std::vector<std::uint32_t>& seeds, std::size_t input_count) {
  constexpr int kUsualDraws = 5;
  std::size_t next = 0;
  CasePlan plan;
  for (int draw = 1; draw <= kUsualDraws; ++draw) {
    plan.usual.push_back({.name = "inputs as drawn, draw " + std::to_string(draw),
                          .seed = seeds.at(next++),
                          .usual = true,
                          .poisoned = false});
  }
  plan.drawn = {.name = "inputs as drawn, fresh memory full of NaNs", .seed = seeds.at(next++)};

  const auto vary = [&](const char* name, std::vector<Variation> variations) {
    plan.varied.push_back({.name = name,
                           .seed = seeds.at(next++),
                           .variations = std::move(variations),
                           .varied = true});
  };
  vary("inputs of both signs, times 10", {{"mixed", 10}});
  vary("inputs of both signs, times 0.01", {{"mixed", 0.01}});
  vary("negative inputs", {{"negative", 1}});
  vary("inputs of both signs", {{"mixed", 1}});
  vary("inputs as drawn, times 10", {{"drawn", 10}});
  if (input_count > 1) {
    vary("inputs that differ in sign and scale", {{"negative", 3}, {"drawn", 0.1}, {"mixed", 1}});
  }
  return plan;
}

}  // namespace kvet::verify
