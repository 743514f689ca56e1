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
    {"float8", {0x1p-2, 0x1p-6, 1, 2, 1e-2, 0x1p-3}},
    {"bfloat16", {0x1p-6, 0x1p-126, 1, 4, 1e-2, 0x1p-7}},
    {"float16", {0x1p-9, 0x1p-14, 1, 4, 1e-2, 0x1p-10}},
    {"float32", {1e-4, 0x1p-126, 8, 8, 1e-4, 0x1p-23}},
    {"float64", {1e-10, 0x1p-1022, 8, 8, 1e-4, 0x1p-52}},
};
constexpr const Precision& kFp32 = kGrades[3].precision;

// A sum of K terms in one fp32 accumulator may be off by K * 2^-25 of its size. Terms of one sign
// round with a bias and so come near that, though not within a factor of four.
constexpr double kErrorPerTerm = 0x1p-27;
constexpr double kLongestSumCounted = 1 << 21;

// Of the output's scale, or in units of the precision's own tolerance if that is more.
constexpr double kWidestAllowance = 0.05;
constexpr double kWidestInRelativeUnits = 16;

// A contract's grades. TF32 has the digits of fp16, and the range of fp32.
struct Allowed {
  const char* name;
  double relative;
  double epsilon;
};
constexpr Allowed kAllowedGrades[] = {
    {"tf32", 0x1p-9, 0x1p-10}, {"fp16", 0x1p-9, 0x1p-10}, {"bf16", 0x1p-6, 0x1p-7}};

constexpr std::size_t kSketchValues = 256;

Precision eased(Precision precision, const std::string& grade) {
  for (const Allowed& allowed : kAllowedGrades) {
    if (grade != allowed.name || allowed.relative <= precision.relative) continue;
    precision.relative = allowed.relative;
    precision.jitter_steps = allowed.epsilon / precision.epsilon;
    precision.noise_factor = 4;
  }
  return precision;
}

numeric::Tolerance tolerance_of(const Expectation& expected, std::size_t index) {
  const double slack = index < expected.absolute_slack.size() ? expected.absolute_slack[index] : 0;
  if (const auto& stated = expected.stated_tolerance) {
    return {.relative = stated->rtol + expected.relative_slack,
            .absolute = stated->atol + slack,
            .follows_scale = false};
  }
  const Precision precision = precision_of(expected);
  const double terms = std::min<double>(expected.longest_sum, kLongestSumCounted);
  const double long_sum = precision.relative >= kFp32.relative ? terms * kErrorPerTerm : 0;
  return {.relative = precision.relative + long_sum + expected.relative_slack,
          .absolute = precision.smallest_normal + slack,
          .noise_factor = precision.noise_factor};
}

}  // namespace

Precision precision_of(const Expectation& expected) {
  std::vector<std::string> dtypes = expected.input_dtypes;
  for (const Output& output : expected.native) dtypes.push_back(output.dtype);
  for (const Grade& grade : kGrades) {
    const auto is_grade = [&](const std::string& dtype) { return dtype.starts_with(grade.dtype); };
    if (std::ranges::any_of(dtypes, is_grade))
      return eased(grade.precision, expected.least_precision);
  }
  return eased(kFp32, expected.least_precision);
}

numeric::Comparison compare_output(const numeric::Elements& actual, const Expectation& expected,
                                   std::size_t index) {
  std::vector<const numeric::Elements*> honest_runs = {&expected.native[index].elements};
  for (const Outputs& run : expected.jittered) honest_runs.push_back(&run[index].elements);
  return numeric::compare(actual, expected.oracle()[index].elements, honest_runs,
                          tolerance_of(expected, index));
}

bool passes_by_noise_alone(const numeric::Elements& actual, const Expectation& expected,
                           std::size_t index, const numeric::Comparison& found) {
  if (expected.stated_tolerance) return false;
  const Precision precision = precision_of(expected);
  const double widest =
      found.scale * std::max(kWidestAllowance, kWidestInRelativeUnits * precision.relative);
  // An output that is zero but for rounding has no scale, and a small allowance is all it can have.
  if (found.least_allowance <= std::max(widest, precision.usual_tolerance)) return false;
  const auto differs_from = [&](const Outputs& outputs) {
    return numeric::compare(actual, outputs[index].elements, {}, tolerance_of(expected, index))
        .mismatches;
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

bool is_noisy(const Expectation& expected) {
  for (std::size_t i = 0; i < expected.native.size(); ++i) {
    const numeric::Comparison found = compare_output(expected.oracle()[i].elements, expected, i);
    if (found.least_allowance > 4 * tolerance_of(expected, i).relative * found.scale) return true;
  }
  return false;
}

Sketch sketch_of(const Expectation& expected) {
  Sketch sketch;
  for (std::size_t i = 0; i < expected.oracle().size(); ++i) {
    const numeric::Elements& oracle = expected.oracle()[i].elements;
    const numeric::Comparison found = compare_output(oracle, expected, i);
    sketch.scales.push_back(found.scale);
    // A stride that shares no factor with the usual sizes.
    const std::size_t stride = oracle.size() / kSketchValues / 6 * 6 + 1;
    for (std::size_t at = 0; at < oracle.size(); at += stride) sketch.values.push_back(oracle[at]);
    sketch.values.push_back(found.scale);
    sketch.allowances.resize(sketch.values.size(), found.least_allowance);
  }
  return sketch;
}

bool depends_on_randomness(const Expectation& expected) {
  for (std::size_t i = 0; expected.reseeded && i < expected.reseeded->size(); ++i) {
    if (compare_output((*expected.reseeded)[i].elements, expected, i).mismatches > 0) return true;
  }
  return false;
}

}  // namespace kvet::verify
