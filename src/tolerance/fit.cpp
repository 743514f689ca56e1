#include "tolerance/fit.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <numbers>

namespace kvet::tolerance {
namespace {

constexpr double kPublishedFactor = 1.5;
constexpr int kStepBits = 8;
// An rtol is two digits times a power of ten.
constexpr int kLeastRtolExponent = -17;
constexpr int kGreatestRtolExponent = -2;

double cut_to(int mantissa_bits, double value) {
  const int dropped = 52 - mantissa_bits;
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) >> dropped << dropped);
}

double decimal(int digits, int exponent) {
  return std::strtod(fmt::format("{}e{}", digits, exponent).c_str(), nullptr);
}

double rounded_up(double value) {
  if (value <= 0 || !std::isfinite(value)) return value;
  const int exponent = static_cast<int>(std::floor(std::log10(value))) - 1;
  int digits = 10;
  while (decimal(digits, exponent) < value) ++digits;
  return decimal(digits, exponent);
}

// Between the two nearest ranks, as NumPy has it.
double atol_at(std::span<const Envelope> cases, double rtol, double percentile) {
  std::vector<double> atols;
  for (const Envelope& envelope : cases) atols.push_back(envelope.least_atol(rtol));
  std::ranges::sort(atols);
  const double rank = percentile / 100 * static_cast<double>(atols.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  return std::lerp(atols[below], atols[std::min(below + 1, atols.size() - 1)], rank - below);
}

StatedTolerance tightest(std::span<const Envelope> cases, double percentile, double factor) {
  Envelope all;
  for (const Envelope& envelope : cases) all.add(envelope);
  const auto at = [&](double rtol) {
    return StatedTolerance{rounded_up(factor * atol_at(cases, rtol / factor, percentile)), rtol};
  };
  StatedTolerance best = at(0);
  for (int exponent = kLeastRtolExponent; exponent <= kGreatestRtolExponent; ++exponent) {
    for (int digits = 10; digits < 100; digits += digits / 10) {
      const StatedTolerance other = at(decimal(digits, exponent));
      if (all.looseness(other) < all.looseness(best)) best = other;
    }
  }
  return best;
}

}  // namespace

void Envelope::add(double size, double error) {
  ++octaves_[cut_to(0, size)];
  add_step(cut_to(kStepBits, size), error);
}

void Envelope::add(const Envelope& other) {
  for (const auto& [size, count] : other.octaves_) octaves_[size] += count;
  for (const auto& [size, error] : other.steps_) add_step(size, error);
}

// Whatever admits an error also admits a lesser one of a larger element.
void Envelope::add_step(double size, double error) {
  auto next = steps_.upper_bound(size);
  if (next != steps_.begin() && std::prev(next)->second >= error) return;
  while (next != steps_.end() && next->second <= error) next = steps_.erase(next);
  steps_[size] = error;
}

double Envelope::least_atol(double rtol) const {
  double atol = 0;
  for (const auto& [size, error] : steps_) atol = std::max(atol, error - rtol * size);
  return atol;
}

double Envelope::looseness(const StatedTolerance& stated) const {
  double sum = 0;
  for (const auto& [size, count] : octaves_) {
    const double width = stated.atol + stated.rtol * std::numbers::sqrt2 * size;
    sum += count * std::log(width + std::numeric_limits<double>::min());
  }
  return sum;
}

Envelope errors_of(const Outputs& actual, const Outputs& oracle) {
  Envelope envelope;
  for (std::size_t output = 0; output < oracle.size(); ++output) {
    const numeric::Elements& wanted = oracle[output].elements;
    for (std::size_t i = 0; !wanted.is_integer() && i < wanted.size(); ++i) {
      const double error = std::abs(actual[output].elements[i] - wanted[i]);
      if (std::isfinite(error)) envelope.add(std::abs(wanted[i]), error);
    }
  }
  return envelope;
}

Cover cover_of(Standard& completed, std::size_t output, Grade grade) {
  const numeric::Elements& oracle = completed.oracle()[output].elements;
  const numeric::Elements& native = completed.native()[output].elements;
  Cover cover;
  if (oracle.is_integer()) return cover;
  const std::vector<double> allowed = completed.allowances(output, grade);
  // Of the whole output's scale, since one pair cannot follow each row's.
  numeric::Tolerance widest = completed.widest_meaningful(output, grade);
  widest.absolute += widest.row_relative * oracle.root_mean_square();
  for (std::size_t i = 0; i < allowed.size(); ++i) {
    const double own_error = std::abs(native[i] - oracle[i]);
    if (!std::isfinite(own_error)) continue;
    if (allowed[i] <= widest.absolute + widest.relative * std::abs(oracle[i])) {
      cover.envelope.add(std::abs(native[i]), allowed[i] + own_error);
    } else {
      cover.left_out += 1 / static_cast<double>(allowed.size());
    }
  }
  return cover;
}

StatedTolerance tightest_cover(const Envelope& envelope) {
  return tightest({&envelope, 1}, 100, 1);
}

StatedTolerance published_rule(std::span<const Envelope> cases, double percentile) {
  return {.atol = rounded_up(kPublishedFactor * atol_at(cases, 0, percentile))};
}

StatedTolerance mixed_rule(std::span<const Envelope> cases, double percentile) {
  return tightest(cases, percentile, kPublishedFactor);
}

std::size_t cases_needed_for(double percentile) {
  constexpr double kRoundingOfTheQuotient = 1e-6;
  return static_cast<std::size_t>(std::ceil(100 / (100 - percentile) - kRoundingOfTheQuotient));
}

}  // namespace kvet::tolerance
