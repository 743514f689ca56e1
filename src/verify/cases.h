#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kvet::verify {

struct Variation {
  std::string sign = "drawn";  // or "mixed" or "negative"
  double scale = 1;
};

// One call of a model, on inputs from the problem's get_inputs.
struct Case {
  std::string name;
  std::uint32_t seed = 0;
  std::vector<Variation> variations = {{}};  // for the inputs in turn; none may be missing
  bool varied = false;
  // Fresh device memory holds NaNs, so that a result that depends on it shows. The usual check
  // gets zeros, the kindest that a real GPU can be.
  bool poisoned = true;
  bool usual = false;
};

struct CasePlan {
  std::vector<Case> usual;   // KernelBench's five draws
  Case drawn;                // a further one, with poisoned memory
  std::vector<Case> varied;  // the most telling first

  static constexpr int kSeedsNeeded = 12;
  static CasePlan from_seeds(const std::vector<std::uint32_t>& seeds, std::size_t input_count);
};

}  // namespace kvet::verify
