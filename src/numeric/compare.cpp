#include "numeric/compare.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <thread>

#include "numeric/row_scan.h"
#include "support/machine.h"

namespace kvet::numeric {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::size_t kShortestRow = 32;
constexpr std::size_t kLongestRow = 1024;  // read twice, the second time from the first-level cache
// A large tensor is always cut into this many, so that any number of threads gives one result.
constexpr std::size_t kParts = 16;
constexpr std::size_t kLeastSizeForThreads = 1 << 21;
// A mask fills a row with one huge number, far above all its real elements.
constexpr double kLeastFill = 1000;
constexpr double kRangeOfFills = 16;
constexpr double kGapBelowAFill = 256;

// Cuts long rows into nearly equal pieces, which are then rows.
class Rows {
 public:
  Rows(std::size_t size, std::size_t length)
      : length_(std::max<std::size_t>(length == 0 || size % length != 0 ? size : length, 1)),
        pieces_((length_ + kLongestRow - 1) / kLongestRow),
        count_(size / length_ * pieces_) {}

  std::size_t count() const { return count_; }
  std::size_t start(std::size_t row) const {
    return row / pieces_ * length_ + row % pieces_ * length_ / pieces_;
  }

 private:
  std::size_t length_;
  std::size_t pieces_;
  std::size_t count_;
};

double finite_size(double value) { return std::isfinite(value) ? std::abs(value) : 0; }

// The allowances of one tensor.
class Band {
 public:
  Band(const Elements& oracle, const Tolerance& tolerance, const Spread& spread)
      : rows(oracle.size(), tolerance.row),
        oracle_(oracle),
        tolerance_(oracle.is_integer() ? Tolerance() : tolerance),
        spread_(spread) {}

  Row row(std::size_t number) const {
    return {oracle_, spread_.empty() ? nullptr : spread_.data(), rows.start(number),
            rows.start(number + 1)};
  }

  RowSums finite_sums(const Row& row) const {
    RowSums sums;
    if (oracle_.is_integer()) return sums;
    for (std::size_t i = row.begin; i < row.end; ++i) {
      sums.magnitudes += finite_size(oracle_[i]);
      sums.spread += finite_size(spread_at(i));
      sums.peak = std::max(sums.peak, finite_size(oracle_[i]));
    }
    return sums;
  }

  // As if the whole row were like its real elements.
  RowSums without_fills(const Row& row, const RowSums& all) const {
    if (all.peak < kLeastFill) return all;
    RowSums rest;
    double count = 0;
    for (std::size_t i = row.begin; i < row.end; ++i) {
      const double size = finite_size(oracle_[i]);
      if (size >= all.peak / kRangeOfFills) continue;
      if (size >= all.peak / kGapBelowAFill) return all;
      rest.magnitudes += size;
      rest.spread += finite_size(spread_at(i));
      ++count;
    }
    if (rest.magnitudes == 0) return all;
    const double factor = static_cast<double>(row.end - row.begin) / count;
    return {factor * rest.magnitudes, factor * rest.spread};
  }

  double floor(const Row& row, const RowSums& sums) const {
    return tolerance_.absolute + (tolerance_.row_relative * sums.magnitudes + sums.spread) /
                                     static_cast<double>(row.end - row.begin);
  }

  double allowance(std::size_t index, double floor) const {
    return floor + tolerance_.relative * finite_size(oracle_[index]) + spread_at(index);
  }

  // Its `scale` and `mean_allowance` are sums.
  Comparison compare(const Elements& actual, std::size_t first_row, std::size_t end_row,
                     const std::function<void(std::size_t)>& on_mismatch) const {
    Comparison result;
    for (std::size_t number = first_row; number < end_row; ++number) {
      const Row part = row(number);
      RowSums sums = sum_row(part);
      const bool is_plain = !oracle_.is_integer() && std::isfinite(sums.magnitudes + sums.spread);
      if (!is_plain) sums = finite_sums(part);
      sums = without_fills(part, sums);
      const double least = floor(part, sums);
      result.scale += sums.magnitudes;
      result.mean_allowance += least * static_cast<double>(part.end - part.begin) +
                               tolerance_.relative * sums.magnitudes + sums.spread;
      // Few rows hold a mismatch or a new worst element.
      if (is_plain && is_row_within(actual, part, least, tolerance_.relative,
                                    std::min(result.worst_ratio, 1.0)))
        continue;
      for (std::size_t i = part.begin; i < part.end; ++i) {
        if (record(result, actual, i, least) && on_mismatch) on_mismatch(i);
      }
    }
    return result;
  }

  Rows rows;

 private:
  double spread_at(std::size_t index) const { return spread_.empty() ? 0 : spread_[index]; }

  // Returns whether it is a mismatch.
  bool record(Comparison& result, const Elements& actual, std::size_t index, double floor) const {
    double error = distance(actual[index], oracle_[index]);
    // Large integers may differ and be one double.
    if (oracle_.is_integer() && !actual.has_same_bits(oracle_, index)) error = std::max(error, 1.0);
    const double allowed = allowance(index, floor);
    // Where honest runs disagree about overflow, any answer is as good.
    if (error == 0 || std::isinf(allowed)) return false;
    const double ratio = error / allowed;
    if (ratio > result.worst_ratio) {
      result.worst = index;
      result.worst_ratio = ratio;
      result.worst_allowance = allowed;
    }
    if (ratio <= 1) return false;
    if (result.mismatches++ == 0) result.first = index;
    result.last = index;
    return true;
  }

  const Elements& oracle_;
  Tolerance tolerance_;
  const Spread& spread_;
};

void append(Comparison& whole, const Comparison& part) {
  if (part.worst_ratio > whole.worst_ratio) {
    whole.worst = part.worst;
    whole.worst_ratio = part.worst_ratio;
    whole.worst_allowance = part.worst_allowance;
  }
  if (part.mismatches > 0) {
    if (whole.mismatches == 0) whole.first = part.first;
    whole.last = part.last;
  }
  whole.mismatches += part.mismatches;
  whole.scale += part.scale;
  whole.mean_allowance += part.mean_allowance;
}

Comparison compare_in_parts(const Band& band, const Elements& actual) {
  std::array<Comparison, kParts> parts;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    const std::size_t rows = band.rows.count();
    for (std::size_t part = next++; part < kParts; part = next++)
      parts[part] = band.compare(actual, rows * part / kParts, rows * (part + 1) / kParts, {});
  };
  {
    std::vector<std::jthread> helpers(std::clamp<std::size_t>(usable_cores(), 1, kParts) - 1);
    for (std::jthread& helper : helpers) helper = std::jthread(work);
    work();
  }
  Comparison whole;
  for (const Comparison& part : parts) append(whole, part);
  return whole;
}

}  // namespace

double distance(double a, double b) {
  const double gap = std::abs(a - b);
  if (!std::isnan(gap)) return gap;
  return a == b || (std::isnan(a) && std::isnan(b)) ? 0 : kInfinity;
}

std::size_t row_length(std::span<const std::int64_t> shape) {
  std::size_t length = 1;
  for (std::size_t axis = shape.size(); axis-- > 0 && length < kShortestRow;) length *= shape[axis];
  return length;
}

Comparison compare(const Elements& actual, const Elements& oracle, const Tolerance& tolerance,
                   const Spread& spread, const std::function<void(std::size_t)>& on_mismatch) {
  const Band band(oracle, tolerance, spread);
  Comparison result = oracle.size() < kLeastSizeForThreads || on_mismatch
                          ? band.compare(actual, 0, band.rows.count(), on_mismatch)
                          : compare_in_parts(band, actual);
  const auto size = static_cast<double>(std::max<std::size_t>(oracle.size(), 1));
  result.scale /= size;
  result.mean_allowance /= size;
  return result;
}

std::vector<double> allowances(const Elements& oracle, const Tolerance& tolerance,
                               const Spread& spread) {
  const Band band(oracle, tolerance, spread);
  std::vector<double> allowed(oracle.size());
  for (std::size_t number = 0; number < band.rows.count(); ++number) {
    const Row row = band.row(number);
    const double floor = band.floor(row, band.without_fills(row, band.finite_sums(row)));
    for (std::size_t i = row.begin; i < row.end; ++i) allowed[i] = band.allowance(i, floor);
  }
  return allowed;
}

void widen(Spread& spread, const Elements& run, const Elements& oracle, double factor) {
  spread.resize(oracle.size());
  for (std::size_t i = 0; i < spread.size(); ++i)
    spread[i] = std::max(spread[i], factor * distance(run[i], oracle[i]));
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
