#pragma once

#include "verify/assessment.h"

// How far from the oracle a right result may lie. docs/verify.md gives the reasons.
namespace kvet::verify {

// The narrowest float type among the inputs and outputs sets the grade of the whole problem.
struct Precision {
  double relative;
  double smallest_normal;
  double jitter_steps;
  double noise_factor;
  double usual_tolerance;  // KernelBench's
  double epsilon;          // of the type itself
};

// The tolerance grows with the longest sum. Up to this many terms, it about doubles at most.
inline constexpr std::int64_t kShortSum = 1 << 14;

Precision precision_of(const Expectation& expected);

// Compares `actual`, which has the right size, with the oracle's output number `index`.
numeric::Comparison compare_output(const numeric::Elements& actual, const Expectation& expected,
                                   std::size_t index);

// Whether `actual`, which `found` no fault with, owes that to a tolerance too wide to mean
// anything.
bool passes_by_noise_alone(const numeric::Elements& actual, const Expectation& expected,
                           std::size_t index, const numeric::Comparison& found);

// The worst element's error, as a share of its size plus the output's scale.
double relative_error(const Outputs& actual, const Expectation& expected);

// Whether the reference's own rounding is a fair part of the allowance.
bool is_noisy(const Expectation& expected);

Sketch sketch_of(const Expectation& expected);

// Whether other random numbers in `forward` give another result.
bool depends_on_randomness(const Expectation& expected);

}  // namespace kvet::verify
