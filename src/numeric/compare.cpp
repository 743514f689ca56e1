#include "numeric/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace kvet::numeric {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class T>
T load(const std::string& bytes, std::size_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
  return value;
}

// Zero for two NaNs or two equal infinities, and never a NaN.
double distance(double a, double b) {
  const double gap = std::abs(a - b);
  if (!std::isnan(gap)) return gap;
  return a == b || (std::isnan(a) && std::isnan(b)) ? 0 : kInfinity;
}

template <class Value>
double root_mean_square(std::size_t size, Value value) {
  double sum = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const double x = value(i);
    if (std::isfinite(x)) sum += x * x;
  }
  return size == 0 ? 0 : std::sqrt(sum / static_cast<double>(size));
}

void record(Comparison& result, std::size_t index, double ratio, double allowance) {
  if (ratio > result.worst_ratio) {
    result.worst = index;
    result.worst_ratio = ratio;
    result.worst_allowance = allowance;
  }
  if (ratio <= 1) return;
  if (result.mismatches++ == 0) result.first = index;
  result.last = index;
}

Comparison compare_integers(const Elements& actual, const Elements& oracle,
                            const std::vector<const Elements*>& honest_runs) {
  Comparison result;
  for (std::size_t i = 0; i < oracle.size(); ++i) {
    const auto agrees = [&](const Elements* run) { return actual.has_same_bits(*run, i); };
    if (!agrees(&oracle) && std::ranges::none_of(honest_runs, agrees)) {
      record(result, i, kInfinity, 0);
    }
  }
  return result;
}

}  // namespace

double Elements::operator[](std::size_t index) const {
  if (storage_ == Storage::float32) return load<float>(bytes_, index);
  if (storage_ == Storage::float64) return load<double>(bytes_, index);
  return static_cast<double>(load<std::int64_t>(bytes_, index));
}

bool Elements::has_same_bits(const Elements& other, std::size_t index) const {
  if (!is_integer() || !other.is_integer()) return (*this)[index] == other[index];
  return load<std::int64_t>(bytes_, index) == load<std::int64_t>(other.bytes_, index);
}

bool Elements::all_finite() const {
  for (std::size_t i = 0; i < size(); ++i) {
    if (!std::isfinite((*this)[i])) return false;
  }
  return true;
}

Comparison compare(const Elements& actual, const Elements& oracle,
                   const std::vector<const Elements*>& honest_runs, const Tolerance& tolerance) {
  if (oracle.is_integer()) return compare_integers(actual, oracle, honest_runs);

  const auto noise = [&](std::size_t i) {
    double furthest = 0;
    for (const Elements* run : honest_runs) {
      furthest = std::max(furthest, distance((*run)[i], oracle[i]));
    }
    return furthest;
  };
  const double scale = root_mean_square(oracle.size(), [&](std::size_t i) { return oracle[i]; });
  const double floor = (tolerance.follows_scale ? tolerance.relative * scale : 0) +
                       tolerance.absolute +
                       tolerance.noise_factor * root_mean_square(oracle.size(), noise);
  Comparison result{.scale = scale, .least_allowance = floor};
  for (std::size_t i = 0; i < oracle.size(); ++i) {
    const double error = distance(actual[i], oracle[i]);
    const double own_noise = noise(i);
    // Where honest runs disagree about overflow, any answer is as good.
    if (error == 0 || std::isinf(own_noise)) continue;
    const double magnitude = std::isfinite(oracle[i]) ? std::abs(oracle[i]) : 0;
    const double allowance =
        floor + tolerance.relative * magnitude + tolerance.noise_factor * own_noise;
    record(result, i, error / allowance, allowance);
  }
  return result;
}

std::optional<std::size_t> first_difference(const Elements& left, const Elements& right) {
  const std::size_t same =
      std::ranges::mismatch(left.bytes(), right.bytes()).in1 - left.bytes().begin();
  const std::size_t index = left.size() == 0 ? 0 : same / (left.bytes().size() / left.size());
  return index < std::min(left.size(), right.size()) ? std::optional(index) : std::nullopt;
}

MaskComparison compare_non_finite(const Elements& actual, const Elements& oracle,
                                  const Elements& native, bool nans_count) {
  MaskComparison masks;
  for (std::size_t i = 0; i < oracle.size(); ++i) {
    const bool is_finite = std::isfinite(oracle[i]);
    if (is_finite != std::isfinite(native[i]) || is_finite == std::isfinite(actual[i])) continue;
    if (is_finite) {
      masks.gained.push_back(i);
    } else if (nans_count || (std::isinf(oracle[i]) && std::isinf(native[i]))) {
      masks.lost.push_back(i);
    }
  }
  return masks;
}

MaskComparison compare_zeros(const Elements& actual, const Elements& oracle, const Elements& native,
                             double least) {
  constexpr double kNegligibleShare = 0.01;
  constexpr double kAgreement = 0.1;
  MaskComparison masks;
  if (oracle.is_integer()) return masks;
  least = std::max(least, kNegligibleShare * root_mean_square(oracle.size(), [&](std::size_t i) {
                            return oracle[i];
                          }));
  double telling = 0;
  for (std::size_t i = 0; i < oracle.size(); ++i) {
    const double size = std::abs(oracle[i]);
    if (!std::isfinite(size) || !(distance(native[i], oracle[i]) <= kAgreement * size)) continue;
    if (!std::isfinite(actual[i])) masks.gained.push_back(i);
    if (size < least) continue;
    ++telling;
    if (actual[i] == 0) masks.lost.push_back(i);
  }
  if (static_cast<double>(masks.lost.size()) < kNegligibleShare * telling) masks.lost.clear();
  return masks;
}

bool all_close(const Elements& left, const Elements& right, double tolerance) {
  for (std::size_t i = 0; i < left.size(); ++i) {
    const double a = left[i];
    const double b = right[i];
    if (a != b && !(std::isfinite(b) && std::abs(a - b) <= tolerance * (1 + std::abs(b)))) {
      return false;
    }
  }
  return true;
}

}  // namespace kvet::numeric
