#include "tolerance/standard.h"

#include <cmath>

#include "tolerance/error_place.h"
#include "tolerance/ranking.h"

namespace kvet::tolerance {
namespace {

using Outcome = Judgement::Outcome;

constexpr int kNoisyRuns = 8;
// The reference's own error is one sample of real rounding, with no margin in it.
constexpr double kNativeMargin = 2;

// Shares of an element's size plus its row's, unless so many least errors are more.
constexpr double kWideError = 0.005;
constexpr double kMeaninglessError = 0.05;
constexpr double kLeastErrorsInEither = 16;
constexpr double kProductErrorsOfAGradient = 4;
// An output that is zero but for rounding has no scale. KernelBench's tolerance stands in for one.
constexpr double kNearZero = 1e-4;
constexpr double kNearZeroIn16Bits = 1e-2;

bool is_comparable(const Output& actual, const Output& wanted) {
  return actual.elements.size() == wanted.elements.size() &&
         actual.elements.is_integer() == wanted.elements.is_integer();
}

template <class Compare>
void locate_errors(Judgement& judgement, const Output& oracle, Compare compare) {
  const std::size_t parts = oracle.dtype.starts_with("complex") ? 2 : 1;
  std::vector<std::int64_t> shape = oracle.shape;
  if (!shape.empty()) shape.back() *= static_cast<std::int64_t>(parts);
  ErrorPlace place(shape);
  ErrorMapper mapper(shape);
  compare([&](std::size_t index) {
    place.add(index);
    if (!shape.empty()) mapper.add(index);
  });
  judgement.where = shape.empty() ? "everywhere" : place.text();
  if (!shape.empty()) judgement.map = mapper.map();
}

}  // namespace

Standard::Standard(Outputs native, Terms terms)
    : native_(std::move(native)), terms_(std::move(terms)) {
  std::vector<std::string> dtypes;
  for (const Output& output : native_) {
    if (!output.device.empty()) dtypes.push_back(output.dtype);  // a Python float has no say
  }
  grade_ = grade_of(terms_.input_dtypes, dtypes);
}

bool Standard::add_oracle(Reruns& reruns) {
  if (std::exchange(has_sought_oracle_, true)) return false;
  std::vector<std::string> dtypes;
  if (terms_.may_widen) dtypes.emplace_back("float64");
  if (terms_.may_widen && grade_ > Grade::fp32) dtypes.emplace_back("float32");
  // As it is written, it still tells where its indices come from.
  const auto is_integer = [](const Output& output) { return output.elements.is_integer(); };
  if (std::ranges::any_of(native_, is_integer)) dtypes.emplace_back();
  for (const std::string& dtype : dtypes) {
    std::optional<Rerun> run = reruns.rerun(dtype, {}, 0);
    if (!run || !have_same_shapes(run->outputs, native_)) continue;
    for (std::size_t i = 0; i < native_.size(); ++i) {
      Output& output = run->outputs[i];
      output.dtype = native_[i].dtype;
      if (!is_ranking(output)) output.scores.reset();
    }
    wide_ = std::move(run->outputs);
    oracle_dtype_ = dtype;
    has_jumps_ = run->has_jumps;
    spreads_.clear();
    return true;
  }
  return false;
}

Standard::Spreads& Standard::spreads_for(Grade grade) {
  const auto [entry, is_new] = spreads_.try_emplace(grade);
  Spreads& spreads = entry->second;
  spreads.outputs.resize(native_.size());
  if (is_new) add_native(spreads);
  return spreads;
}

void Standard::add_native(Spreads& spreads) const {
  for (std::size_t i = 0; wide_ && trusts_native_ && i < native_.size(); ++i) {
    if (oracle()[i].scores) continue;
    numeric::widen(spreads.outputs[i], native_[i].elements, oracle()[i].elements,
                   native_[i].elements.is_integer() ? 1 : kNativeMargin);
  }
}

void Standard::trust_native(bool trusts) {
  trusts_native_ = trusts;
  for (auto& [grade, spreads] : spreads_) add_native(spreads);
}

// At a jump, noise must go the same way as the kernel's rounding, so each run has an opposite.
bool Standard::add_run(Grade grade, Reruns& reruns) {
  Spreads& spreads = spreads_for(grade);
  if (spreads.runs >= (has_jumps_ ? 2 : 1) * kNoisyRuns) return false;
  const int number = spreads.runs++;
  const int seed = number < kNoisyRuns ? number + 1 : kNoisyRuns - number - 1;
  const auto run = reruns.rerun(oracle_dtype_, noise_for(grade, terms_.margin), seed);
  if (!run || !have_same_shapes(run->outputs, native_)) return true;
  has_jumps_ |= run->has_jumps;
  for (std::size_t i = 0; i < native_.size(); ++i) {
    const Output& noisy = run->outputs[i];
    const std::optional<Scores>& scores = oracle()[i].scores;
    if (!scores) {
      numeric::widen(spreads.outputs[i], noisy.elements, oracle()[i].elements);
    } else if (noisy.scores && noisy.scores->elements.size() == scores->elements.size()) {
      numeric::widen(spreads.outputs[i], noisy.scores->elements, scores->elements);
    }
  }
  return true;
}

numeric::Tolerance Standard::floor_of(std::size_t output, Grade grade) const {
  const Output& wanted = native_[output];
  const FloatType stored = float_type(wanted.dtype);
  const double least = least_relative_error(grade);
  double slack = output < terms_.absolute_slack.size() ? terms_.absolute_slack[output] : 0;
  double share = terms_.relative_slack;
  // A backward pass may reach a row of exact zeros as the difference of large terms.
  if (terms_.are_gradients) {
    share += std::max(grade < Grade::fp16 ? kLeastErrorsInEither * least : 0,
                      kProductErrorsOfAGradient * noise_for(grade, 1).product);
  }
  if (share > 0) slack += share * oracle()[output].elements.root_mean_square();
  // A sum of few terms can lose the most that cutting both factors short does.
  const double cut = noise_for(grade, 1).shortfall;
  return {.relative = least + stored.unit + terms_.relative_slack + 2 * cut,
          .row_relative = least,
          .absolute = stored.underflow + slack,
          .row = numeric::row_length(wanted.shape)};
}

numeric::Comparison Standard::compare(const Output& actual, std::size_t output, Grade grade,
                                      const std::function<void(std::size_t)>& on_mismatch) {
  const Output& wanted = oracle()[output];
  const numeric::Spread& spread = spreads_for(grade).outputs[output];
  if (wanted.scores) return compare_ranking(actual.elements, wanted, spread, on_mismatch);
  return numeric::compare(actual.elements, wanted.elements, floor_of(output, grade), spread,
                          on_mismatch);
}

// The chance that the remaining runs widen a smooth result's tolerance so much is below 1e-7.
bool Standard::is_beyond_hope(const Judgement& judgement, int runs) const {
  const double ratio = judgement.found.worst_ratio;
  return !has_jumps_ && ((runs >= 2 && ratio > 1000) || (runs >= 4 && ratio > 30));
}

Judgements Standard::judge_briefly(const Outputs& actual, Grade grade, Reruns& reruns) {
  Judgements judgements(native_.size());
  const auto judge_again = [&](const auto& compare_output) {
    for (std::size_t i = 0; i < native_.size(); ++i) {
      if (!judgements[i].is_wrong()) continue;
      judgements[i].found = compare_output(i);
      if (judgements[i].found.mismatches == 0) judgements[i].outcome = Outcome::right;
    }
    return any_wrong(judgements);
  };
  for (std::size_t i = 0; i < native_.size(); ++i) {
    if (is_comparable(actual[i], native_[i])) judgements[i].outcome = Outcome::wrong;
  }
  const auto with_native = [&](std::size_t i) {
    return numeric::compare(actual[i].elements, native_[i].elements, floor_of(i, grade));
  };
  if (trusts_native_ && !judge_again(with_native)) return judgements;

  add_oracle(reruns);
  const Judgements before = judgements;
  const auto may_yet_pass = [&](const Judgement& judgement) {
    return judgement.is_wrong() && !is_beyond_hope(judgement, spreads_for(grade).runs);
  };
  while (judge_again([&](std::size_t i) { return compare(actual[i], i, grade); }) &&
         std::ranges::any_of(judgements, may_yet_pass) && add_run(grade, reruns)) {
  }
  for (std::size_t i = 0; i < native_.size(); ++i) {
    if (before[i].is_wrong() && !judgements[i].is_wrong())
      judgements[i].outcome = strength_of(actual[i], i, grade);
  }
  return judgements;
}

numeric::Tolerance Standard::share_of(double share, std::size_t output, Grade grade) const {
  numeric::Tolerance tolerance = floor_of(output, grade);
  share = std::max(share, kLeastErrorsInEither * least_relative_error(grade));
  tolerance.relative += share;
  tolerance.row_relative += share;
  return tolerance;
}

bool Standard::is_all_rounding(std::size_t output) const {
  const numeric::Elements& wanted = oracle()[output].elements;
  if (wanted.is_integer()) return wanted.root_mean_square() == 0;
  const numeric::Comparison own =
      numeric::compare(native_[output].elements, wanted, {.row_relative = 1});
  return own.scale == 0 || own.mismatches > kShareBesideAPole * wanted.size();
}

numeric::Tolerance Standard::widest_meaningful(std::size_t output, Grade grade) const {
  numeric::Tolerance tolerance = share_of(kMeaninglessError, output, grade);
  if (is_all_rounding(output))
    tolerance.absolute += grade < Grade::fp16 ? kNearZero : kNearZeroIn16Bits;
  return tolerance;
}

// A result that is close to the oracle or to the reference's own needs no wide tolerance.
Outcome Standard::strength_of(const Output& actual, std::size_t output, Grade grade) const {
  const Output& wanted = oracle()[output];
  if (wanted.scores) return Outcome::right;
  const auto is_within = [&](const numeric::Tolerance& tolerance) {
    const auto is_near = [&](const Output& other) {
      return numeric::compare(actual.elements, other.elements, tolerance).mismatches <=
             kShareBesideAPole * wanted.elements.size();
    };
    return is_near(wanted) || (trusts_native_ && is_near(native_[output]));
  };
  if (is_within(share_of(kWideError, output, grade))) return Outcome::right;
  // A count may be off by one in many places, where its terms lie at a threshold.
  if (wanted.elements.is_integer() || is_within(share_of(kMeaninglessError, output, grade)))
    return Outcome::loose;
  return is_within(widest_meaningful(output, grade)) ? Outcome::right : Outcome::too_sensitive;
}

Judgements Standard::judge(const Outputs& actual, Grade grade, Reruns& reruns) {
  Judgements judgements = judge_briefly(actual, grade, reruns);
  for (std::size_t i = 0; i < judgements.size(); ++i) {
    if (!judgements[i].is_wrong()) continue;
    locate_errors(judgements[i], oracle()[i],
                  [&](const auto& on_mismatch) { compare(actual[i], i, grade, on_mismatch); });
  }
  return judgements;
}

Judgements Standard::judge(const Outputs& actual, const StatedTolerance& stated, Reruns& reruns) {
  add_oracle(reruns);
  Outputs integers = actual;
  for (Output& output : integers) {
    if (!output.elements.is_integer()) output.elements = {};
  }
  Judgements judgements = judge(integers, grade_, reruns);
  for (std::size_t i = 0; i < native_.size(); ++i) {
    if (actual[i].elements.is_integer() || !is_comparable(actual[i], native_[i])) continue;
    const auto compare_output = [&](const std::function<void(std::size_t)>& on_mismatch) {
      return numeric::compare(actual[i].elements, oracle()[i].elements,
                              {.relative = stated.rtol, .absolute = stated.atol}, {}, on_mismatch);
    };
    judgements[i].found = compare_output({});
    if (judgements[i].found.mismatches == 0) continue;
    judgements[i].outcome = Outcome::wrong;
    locate_errors(judgements[i], oracle()[i], compare_output);
  }
  return judgements;
}

std::optional<Grade> Standard::delivered(const Outputs& actual, Grade finest, bool has_tf32,
                                         Reruns& reruns) {
  const auto fails = [](const Judgement& judgement) {
    return judgement.outcome >= Outcome::too_sensitive;
  };
  for (const Grade grade : {Grade::fp64, Grade::fp32, Grade::tf32, Grade::fp16, Grade::bf16}) {
    if (grade < finest || (grade == Grade::tf32 && !has_tf32)) continue;
    if (std::ranges::none_of(judge_briefly(actual, grade, reruns), fails)) return grade;
  }
  return std::nullopt;
}

void Standard::complete(Grade grade, Reruns& reruns) {
  add_oracle(reruns);
  while (add_run(grade, reruns)) {
  }
}

std::vector<double> Standard::allowances(std::size_t output, Grade grade) {
  const Output& wanted = oracle()[output];
  return numeric::allowances(
      wanted.elements, floor_of(output, grade),
      wanted.scores ? numeric::Spread() : spreads_for(grade).outputs[output]);
}

numeric::Comparison Standard::survey(std::size_t output, Grade grade) {
  return compare(oracle()[output], output, grade);
}

}  // namespace kvet::tolerance
