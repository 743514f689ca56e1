#include "verify/usual_check.h"

#include <algorithm>

#include "verify/faults.h"

namespace kvet::verify {

UsualCheck usual_check_of(const Expectation& expected, const Execution& actual) {
  using Outcome = UsualCheck::Outcome;
  const double tolerance = expected.standard.grade() < Grade::fp16 ? 1e-4 : 1e-2;
  const auto conclude = [&](Outcome outcome, const char* reason) {
    return UsualCheck{outcome, 1, tolerance, reason};
  };
  const std::vector<Finding> faults = run_faults(actual);
  if (std::ranges::any_of(faults, &Finding::is_gap)) {
    return conclude(Outcome::not_run, "kvet could not run the solution");
  }
  if (!faults.empty()) return conclude(Outcome::fail, "a run-time error");

  // The harness does not seed again between the two models, so they see different random numbers.
  const Outputs& wanted = expected.reseeded ? *expected.reseeded : expected.native();
  if (wanted.size() != actual.outputs.size()) return conclude(Outcome::fail, "wrong outputs");
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const Output& output = actual.outputs[i];
    if (output.shape != wanted[i].shape || output.elements.size() != wanted[i].elements.size()) {
      return conclude(Outcome::fail, "a wrong shape");
    }
    if (output.dtype != wanted[i].dtype) return conclude(Outcome::fail, "a wrong dtype");
    if (output.address == 0 && !output.shape.empty() && output.elements.size() > 0) {
      return conclude(Outcome::fail, "an output that is not on the GPU");
    }
    if (!numeric::all_close(wanted[i].elements, output.elements, tolerance)) {
      return conclude(Outcome::fail, "a mismatch");
    }
  }
  return conclude(Outcome::pass, "");
}

}  // namespace kvet::verify
