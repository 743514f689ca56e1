#include "verify/tolerance.h"

#include <algorithm>

namespace kvet::verify {
namespace {

struct Grade {
  const char* dtype;
  Precision precision;
};

// The narrowest first.
constexpr Grade kGrades[] = {
    {"float8", {0x1p-2, 0x1p-6, 1, 2, 1e-2}},    {"bfloat16", {0x1p-6, 0x1p-126, 1, 4, 1e-2}},
    {"float16", {0x1p-9, 0x1p-14, 1, 4, 1e-2}},  {"float32", {1e-4, 0x1p-126, 8, 8, 1e-4}},
    {"float64", {1e-10, 0x1p-1022, 8, 8, 1e-4}},
};
constexpr const Precision& kFp32 = kGrades[3].precision;

// A sum of K terms in one fp32 accumulator may be off by K * 2^-25 of its size. Terms of one sign
// round with a bias and so come near that, though not within a factor of four.
constexpr double kErrorPerTerm = 0x1p-27;
constexpr double kLongestSumCounted = 1 << 21;

// Of the output's scale, or in units of the precision's own tolerance if that is more.
constexpr double kWidestAllowance = 0.05;
constexpr double kWidestInRelativeUnits = 16;

numeric::Tolerance tolerance_of(const Expectation& expected) {
  const Precision precision = precision_of(expected);
  const double terms = std::min<double>(expected.longest_sum, kLongestSumCounted);
  const double long_sum = precision.relative >= kFp32.relative ? terms * kErrorPerTerm : 0;
  return {.relative = precision.relative + long_sum,
          .absolute = precision.smallest_normal,
          .noise_factor = precision.noise_factor};
}

}  // namespace

Precision precision_of(const Expectation& expected) {
  std::vector<std::string> dtypes = expected.input_dtypes;
  for (const Output& output : expected.native) dtypes.push_back(output.dtype);
  for (const Grade& grade : kGrades) {
    const auto is_grade = [&](const std::string& dtype) { return dtype.starts_with(grade.dtype); };
    if (std::ranges::any_of(dtypes, is_grade)) return grade.precision;
  }
  return kFp32;
}

numeric::Comparison compare_output(const numeric::Elements& actual, const Expectation& expected,
                                   std::size_t index) {
  std::vector<const numeric::Elements*> honest_runs = {&expected.native[index].elements};
  for (const Outputs& run : expected.jittered) honest_runs.push_back(&run[index].elements);
  return numeric::compare(actual, expected.oracle()[index].elements, honest_runs,
                          tolerance_of(expected));
}

bool passes_by_noise_alone(const numeric::Elements& actual, const Expectation& expected,
                           std::size_t index, const numeric::Comparison& found) {
  const Precision precision = precision_of(expected);
  const double widest =
      found.scale * std::max(kWidestAllowance, kWidestInRelativeUnits * precision.relative);
  // An output that is zero but for rounding has no scale, and a small allowance is all it can have.
  if (found.least_allowance <= std::max(widest, precision.usual_tolerance)) return false;
  const auto differs_from = [&](const Outputs& outputs) {
    return numeric::compare(actual, outputs[index].elements, {}, tolerance_of(expected)).mismatches;
  };
  return differs_from(expected.oracle()) > 0 && differs_from(expected.native) > 0;
}

double relative_error(const Outputs& actual, const Expectation& expected) {
  double worst = 0;
  for (std::size_t i = 0; i < std::min(actual.size(), expected.oracle().size()); ++i) {
    const numeric::Elements& oracle = expected.oracle()[i].elements;
    if (oracle.is_integer() || oracle.size() != actual[i].elements.size()) continue;
    worst = std::max(worst,
                     numeric::compare(actual[i].elements, oracle, {}, {.relative = 1}).worst_ratio);
  }
  return worst;
}

bool depends_on_randomness(const Expectation& expected) {
  for (std::size_t i = 0; expected.reseeded && i < expected.reseeded->size(); ++i) {
    if (compare_output((*expected.reseeded)[i].elements, expected, i).mismatches > 0) return true;
  }
  return false;
}

}  // namespace kvet::verify
